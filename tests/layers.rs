//! Each part of the source uses only the parts below it, as `docs/architecture.md` has them.

use std::path::{Path, PathBuf};

fn files(path: &Path) -> Vec<PathBuf> {
    match path.read_dir() {
        Ok(entries) => entries.flat_map(|entry| files(&entry.unwrap().path())).collect(),
        Err(_) => vec![path.into()],
    }
}

/// Checks that the code under `path`, apart from its tests and comments, has none of `forbidden`.
fn assert_free_of(path: &str, forbidden: &[String]) {
    for file in files(&Path::new(env!("CARGO_MANIFEST_DIR")).join(path)) {
        let text = std::fs::read_to_string(&file).unwrap();
        let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap().lines();
        for line in
            code.filter(|line| !file.ends_with("tests.rs") && !line.trim().starts_with("//"))
        {
            let found = forbidden.iter().find(|word| line.contains(word.as_str()));
            assert_eq!(found, None, "{}: {line}", file.display());
        }
    }
}

fn modules(names: &[&str]) -> Vec<String> {
    names.iter().map(|name| format!("crate::{name}")).collect()
}

#[test]
fn no_layer_of_the_harness_uses_one_above_it() {
    let layers = ["results", "host", "round", "plan", "measure"];
    for (index, layer) in layers.iter().enumerate() {
        assert_free_of(&format!("harness/src/{layer}"), &modules(&layers[index + 1..]));
    }
    assert_free_of("harness/src/results", &["hwloc".into(), "std::thread".into()]);
}

#[test]
fn algorithms_know_no_suite_and_their_traits_no_postgres() {
    for folder in ["memory", "mutex", "rwlock", "commit", "counter", "postgres"] {
        assert_free_of(&format!("src/{folder}"), &modules(&["suites", "report", "cli"]));
    }
    for file in ["mutex/mod", "rwlock/mod", "rwlock/store", "commit/mod", "counter/mod"] {
        assert_free_of(&format!("src/{file}.rs"), &modules(&["postgres"]));
    }
}

#[test]
fn reports_know_no_suite_and_no_command() {
    assert_free_of("src/report", &modules(&["cli", "suites", "pgbench", "profile", "explain"]));
}
