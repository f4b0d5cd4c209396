#!/usr/bin/env bash
# Runs ESLint and TypeScript's checker on the page's script and on its tests. Needs npm.
set -euo pipefail
cd "$(dirname "$0")/.."

tools=target/lint-js
files=(harness/report/src/templates/*.js tests/cli/page_checks.js)

mkdir -p "$tools"
npm install --silent --no-audit --no-fund --prefix "$tools" \
  eslint@9.39.1 @eslint/js@9.39.1 globals@16.5.0 typescript@5.9.3
cat >"$tools/eslint.config.cjs" <<'END'
module.exports = [
  require("@eslint/js").configs.recommended,
  { languageOptions: { sourceType: "script", globals: require("globals").browser } },
];
END

"$tools/node_modules/.bin/eslint" --max-warnings 0 --config "$tools/eslint.config.cjs" "${files[@]}"
for file in "${files[@]}"; do
  "$tools/node_modules/.bin/tsc" --noEmit --allowJs --checkJs --strict --target es2022 "$file"
done
