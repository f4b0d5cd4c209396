# shellcheck shell=bash
# Gets system packages without changing any that is installed. Sourced by the other scripts.

have() { command -v "$1" >/dev/null 2>&1; }

# has_header c|c++ HEADER: whether there is a compiler for the language, and it finds the header.
has_header() { cc -x "$1" -E -include "$2" /dev/null >/dev/null 2>&1; }

# glibc_needed FILE: the newest version of glibc whose symbols an ELF file cannot do without.
glibc_needed() {
  readelf --wide --version-info "$1" | sed -n 's/.*Name: GLIBC_\([0-9.]*\) *Flags: none.*/\1/p' | sort -V | tail -n 1
}

# fail LINE...
fail() {
  printf '%s\n' "$@" >&2
  exit 2
}

# Prints a command and runs it as root. Fails if that cannot be had.
as_root() {
  if [ "$(id -u)" -ne 0 ]; then
    have sudo || return 1
    # Without a terminal, sudo could not ask for a password.
    if [ -t 0 ]; then set -- sudo "$@"; else set -- sudo -n "$@"; fi
  fi
  echo "+ $*" >&2
  "$@" >&2
}

# changes_nothing CHANGES COMMAND...: true if there are no CHANGES to installed packages, or the
# user allows them. Otherwise it says what COMMAND would do.
changes_nothing() {
  [ -n "$1" ] && [ "${UPGRADE:-}" != yes ] || return 0
  printf '%s\n' "Nothing was installed, because that would change packages that this host has:" "$1" \
    "If that is harmless here, add UPGRADE=yes to the make command, or run: sudo ${*:2}" >&2
  return 1
}

install_with_apt() {
  local name plan missing=()
  for name; do
    [ "$(dpkg-query -W -f '${db:Status-Status}' "$name" 2>/dev/null)" = installed ] || missing+=("$name")
  done
  [ ${#missing[@]} -gt 0 ] || return 0
  local install=(apt-get install -y -qq --no-install-recommends --no-remove "${missing[@]}")
  # One broken source fails the update, though the others may have all we need.
  as_root apt-get update -qq || true
  plan=$(LC_ALL=C "${install[@]}" --simulate) || return 1
  # An upgrade is listed with the installed version in brackets.
  changes_nothing "$(sed -n 's/^Inst \([^ ]*\) \[.*/  \1/p' <<<"$plan")" apt-get install "${missing[@]}" &&
    as_root env DEBIAN_FRONTEND=noninteractive "${install[@]}"
}

install_with_dnf() {
  local name plan missing=()
  for name; do rpm -q --whatprovides "$name" >/dev/null || missing+=("$name"); done
  [ ${#missing[@]} -gt 0 ] || return 0
  local install=(dnf install --setopt=install_weak_deps=False "${missing[@]}")
  # A declined transaction ends with a failure, so only its table tells whether there is one.
  plan=$(as_root env LC_ALL=C "${install[@]}" --assumeno 2>&1) || true
  grep -q '^Installing' <<<"$plan" || { echo "$plan" >&2; return 1; }
  # The table has a heading for each kind of change, and the packages are indented below it.
  changes_nothing "$(awk '/^[^ ]/ { changed = /^(Upgrading|Downgrading|Removing)/ }
    changed || /^ +replacing/' <<<"$plan")" dnf install "${missing[@]}" &&
    as_root "${install[@]}" -y -q
}

# install_packages "DEBIAN NAMES" "FEDORA NAMES": installs those that are missing, as root.
install_packages() {
  local names
  if have apt-get; then
    read -ra names <<<"$1"
    install_with_apt "${names[@]}"
  elif have dnf; then
    read -ra names <<<"$2"
    install_with_dnf "${names[@]}"
  else
    return 1
  fi
}

# unpack_packages FOLDER ARCHITECTURE STATUS PACKAGE...: downloads Debian's packages, with whatever
# they need that the dpkg file STATUS lacks, and unpacks them in FOLDER unless that exists.
# It needs no root, and touches nothing of the system's.
unpack_packages() {
  local into=$1 state=$1.apt package
  [ ! -d "$into" ] || return 0
  local apt=(apt-get -qq -o "APT::Architecture=$2" -o "APT::Architectures=$2" -o Debug::NoLocking=1
    -o "Dir::State::Lists=$state/lists" -o "Dir::Cache=$state" -o "Dir::State::status=$3"
    -o "APT::Sandbox::User=$(id -un)" -c "$state/no-hooks.conf")
  rm -rf "$state" "$into.new"
  mkdir -p "$state/lists/partial" "$state/archives/partial" "$into.new"
  # The system's hooks would rewrite its own caches.
  printf '#clear APT::Update::%s;\n' Pre-Invoke Post-Invoke Post-Invoke-Success >"$state/no-hooks.conf"
  "${apt[@]}" update || true
  "${apt[@]}" install -y --download-only --reinstall --no-install-recommends "${@:4}" >/dev/null || return 1
  for package in "$state"/archives/*.deb; do dpkg -x "$package" "$into.new" || return 1; done
  rm -rf "$state"
  mv "$into.new" "$into"
}
