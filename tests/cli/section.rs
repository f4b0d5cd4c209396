//! A user's own critical section.

use super::plugins::{build, build_source};
use super::*;

#[test]
fn a_section_replaces_the_hold_under_every_lock_that_can_guard_it() {
    let dir = scratch();
    build(dir.path(), "lru_section", "lru.so", &[]);
    let run = json(&mut contend(dir.path(), "run --section lru.so --threads 2 --rounds 1 --quick"));
    let ids: Vec<_> = results(&run).iter().map(|one| one["id"].as_str().unwrap()).collect();
    assert!(ids.contains(&"mutex/none") && ids.contains(&"rwlock/std"), "{ids:?}");
    assert!(!ids.contains(&"rwlock/seqlock") && run["warnings"].to_string().contains("seqlock"));
    for result in results(&run) {
        assert!(result["params"]["section"] == "lru" && result["params"]["hold"] == 0, "{result}");
    }
}

#[test]
fn writes_and_reads_are_really_called_with_their_own_data() {
    let dir = scratch();
    for (call, constant) in [("write", ""), ("read", "const")] {
        let source = format!(
            "#include <contend.h>\n#include <stdlib.h>\n\
             size_t contend_section_size(void) {{ return 1; }}\n\
             void contend_section_init(void *data) {{ *(char *)data = 7; }}\n\
             void contend_section_{call}({constant} void *data, uint64_t random) {{ if (*(char *)data == 7) abort(); }}\n{}",
            if call == "read" {
                "void contend_section_write(void *data, uint64_t random) {}"
            } else {
                ""
            }
        );
        build_source(dir.path(), &source, "aborts.so", &[]);
        let words = format!(
            "run mutex/std rwlock/std --section aborts.so --threads 1 --rounds 1 --quick --set reads=50 --out {call}"
        );
        assert_eq!(contend(dir.path(), &words).output().unwrap().status.code(), Some(1));
        let run = saved(&dir.path().join(call)).unwrap();
        let failed: Vec<_> = results(&run).iter().map(|one| one["status"] == "failed").collect();
        assert_eq!(failed, [call == "write", true]);
    }
}

#[test]
fn a_section_that_cannot_be_run_is_refused() {
    let dir = scratch();
    build(dir.path(), "lru_section", "lru.so", &[]);
    build(dir.path(), "spin", "lock.so", &[]);
    for (words, cause) in [
        ("run mutex --section lock.so", "does not export contend_section_write"),
        ("run mutex --plugin lru.so", "give it with --section"),
        ("run counter --section lru.so", "select mutex"),
        ("run rwlock/seqlock --section lru.so", "cannot guard"),
        ("explain mutex --section lru.so", "the model cannot see"),
    ] {
        let message = refusal(dir.path(), words);
        assert!(message.contains(cause), "{message}");
    }
}
