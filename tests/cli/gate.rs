//! `--fail-on-regression`, within one run and between two.

use super::plugins::{build, build_faulty};
use super::*;

/// The exit status and the message of the command with these `words`.
fn outcome(dir: &Path, words: &str) -> (Option<i32>, String) {
    let output = contend(dir, words).output().unwrap();
    (output.status.code(), text(&output.stderr))
}

#[test]
fn one_run_fails_a_plugin_that_is_broken() {
    let dir = scratch();
    build(dir.path(), "spin", "old.so", &[]);
    build_faulty(dir.path(), "new.so", "contend_lock_release", "__builtin_trap();");
    let run = "run mutex/old mutex/new --plugin old.so --plugin new.so --threads 1 --quick --rounds 3 --fail-on-regression 5";
    let (status, message) = outcome(dir.path(), run);
    assert!(status == Some(1) && message.contains("mutex/new"), "{message}");
    let (status, message) = outcome(dir.path(), &format!("{run} --baseline mutex/new"));
    assert!(status == Some(2) && message.contains("baseline mutex/new is broken"), "{message}");
    for others in ["", " mutex/ttas"] {
        let alone = format!("run mutex/old{others} --plugin old.so --fail-on-regression 5");
        assert!(refusal(dir.path(), &alone).contains("besides the baseline"));
    }
}

#[test]
fn a_broken_plugin_fails_although_the_old_run_lacks_it() {
    let dir = scratch();
    build_faulty(dir.path(), "new.so", "contend_lock_release", "__builtin_trap();");
    let run = "run mutex/ttas --threads 1 --quick --rounds 3";
    succeed(&mut contend(dir.path(), &format!("{run} --out a")));
    outcome(dir.path(), &format!("{run} --plugin new.so --out b"));
    let (status, message) =
        outcome(dir.path(), "compare a b --only ttas,new --fail-on-regression 5");
    assert!(status == Some(1) && message.contains("mutex/new is broken"), "{message}");
}

#[test]
fn contenders_that_both_saturate_do_not_pass() {
    let dir = scratch();
    let run =
        "run mutex/ttas mutex/ticket --threads 1 --hold 100us --rate 1M --quick --rounds 3 --out a";
    for words in [run, "compare a a"] {
        let (status, message) = outcome(dir.path(), &format!("{words} --fail-on-regression 5"));
        assert!(status == Some(2) && message.contains("Lower --rate"), "{message}");
    }
}

#[test]
fn a_run_that_lacks_the_plugin_fails_unless_others_are_named() {
    let dir = scratch();
    let mut run = format_1();
    let [kept, own] = [1, 2].map(|index| results(&run)[index]["id"].as_str().unwrap().to_owned());
    let old = run.to_string().replace(&format!("\"{own}\""), "\"mutex/mine\"");
    std::fs::write(dir.path().join("old.json"), old).unwrap();
    run["results"].as_array_mut().unwrap().retain(|one| one["id"] != *own);
    std::fs::write(dir.path().join("new.json"), run.to_string()).unwrap();
    let gate = |more: &str| {
        outcome(dir.path(), &format!("compare old.json new.json --fail-on-regression 5{more}"))
    };
    for more in ["", " --only mine", " --only mutex/mi*"] {
        let (status, message) = gate(more);
        assert!(status == Some(1) && message.contains("mutex/mine"), "{message}");
    }
    assert_eq!(gate(&format!(" --only {kept}")).0, Some(0));
    let (status, message) = gate(" --only yours");
    assert!(status == Some(2) && message.contains("neither run has 'yours'"), "{message}");
}
