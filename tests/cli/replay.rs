//! `contend run --replay`, and stored recordings.

use super::*;

/// The first release that recorded wrote this file, of `programs/known.c`. Every later release must
/// open it, so it is never changed.
pub const RECORDING_1: &str =
    concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/recording-1/recording.json");

/// Saves that recording in the folder `rec`, with only one lock, as `change` leaves it.
fn with_lock(name: &str, change: impl FnOnce(&mut Value)) -> tempfile::TempDir {
    let dir = scratch();
    let mut recording: Value =
        serde_json::from_slice(&std::fs::read(RECORDING_1).unwrap()).unwrap();
    let locks = recording["locks"].as_array_mut().unwrap();
    locks.retain(|lock| lock["name"] == name);
    change(&mut locks[0]);
    std::fs::create_dir(dir.path().join("rec")).unwrap();
    std::fs::write(dir.path().join("rec/recording.json"), recording.to_string()).unwrap();
    dir
}

#[test]
fn the_recording_chooses_the_suite_the_baseline_and_the_threads() {
    for (lock, baseline, reads) in [
        ("", "mutex/pthread", None),
        (":flag_lock", "mutex/pthread-spin", None),
        (":map_lock", "rwlock/pthread", Some(75.0)),
    ] {
        let run = json(&mut contend(
            scratch().path(),
            &format!("run --dry-run --replay {RECORDING_1}{lock}"),
        ));
        let first = &results(&run)[0];
        assert!(
            first["id"] == baseline && first["threads"] == 4 && results(&run).len() > 3,
            "{first}"
        );
        assert_eq!(first["params"]["reads"].as_f64().map(f64::round), reads);
        assert!(run["warnings"].to_string().contains("It leaves out the program's other locks"));
    }
}

#[test]
fn a_replay_does_the_recorded_work_in_the_recorded_roles() {
    let pairs = [[0, 1000, 1], [4000, 1000, 1], [0, 1000, 1], [0, 9000, 0]];
    let dir = with_lock("map_lock", |lock| lock["pairs"] = serde_json::json!(pairs));
    let words = "run rwlock/pthread --replay rec:1 --threads 1 --rounds 1 --time 200ms";
    let run = json(&mut contend(dir.path(), words));
    let [result] = results(&run) else { panic!("{run}") };
    assert!(result["params"]["hold"] == 3000 && result["params"]["think"] == 1000, "{result}");
    let rate = |role: &str| result["roles"][role]["ops_per_sec"]["mean"].as_f64().unwrap();
    // Roles that were drawn at random would not come out so evenly.
    assert!((rate("read") / rate("write") - 3.0).abs() < 0.02, "{result}");
}

#[test]
fn a_replay_weighs_splitting_and_a_shorter_hold() {
    for (lock, baseline) in [("dear_mu", "mutex/pthread"), ("map_lock", "rwlock/pthread")] {
        let dir = with_lock(lock, |lock| lock["pairs"] = serde_json::json!([[10_000, 40_000, 0]]));
        let plan = json(&mut contend(dir.path(), "run --dry-run --replay rec"));
        let has = |id: &str| results(&plan).iter().any(|result| result["id"] == id);
        assert!(has(&format!("{baseline}:shards=16")) && has(&format!("{baseline}:hold=0.5")));
        assert_eq!(has("mutex/pthread-adaptive"), lock == "dear_mu");

        let tune = format!("--tune {baseline}:shards=4 --tune {baseline}:hold=0.25");
        let words = format!(
            "run {baseline} {tune} --replay rec --threads 2 --rounds 1 --time 100ms --quick --out out"
        );
        let run = json(&mut contend(dir.path(), &words));
        let [usual, split, short] = results(&run) else { panic!("{run}") };
        let hold_ns = |result: &Value| result["achieved"]["hold"].as_f64().unwrap();
        assert!(split["status"] == "ok" && hold_ns(short) < 0.8 * hold_ns(usual), "{run}");
        let report = text(&succeed(&mut contend(dir.path(), "report out")).stdout);
        assert!(report.contains("splitting the lock 4") && !report.contains("no lock"), "{report}");
    }
    assert!(
        refusal(scratch().path(), "run mutex --tune mutex/pthread:shards=2")
            .contains("needs --replay")
    );
}

#[test]
fn a_replay_that_is_unlike_its_program_is_warned_of() {
    let dir = with_lock("dear_mu", |lock| lock["per_sec"] = 1e6.into());
    let run = json(&mut contend(dir.path(), "run mutex/pthread --replay rec --rounds 1 --quick"));
    assert!(run["warnings"].to_string().contains("does not contend as the program did"), "{run}");
}

#[test]
fn a_recording_is_reported_again() {
    let dir = scratch();
    let printed = text(&succeed(&mut contend(dir.path(), &format!("report {RECORDING_1}"))).stdout);
    let words = printed.split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(
        words.contains("1. dear_mu One mutex. Taken by flush. dear_mu is held for"),
        "{printed}"
    );
    assert!(printed.lines().all(|line| line.chars().count() <= 72), "{printed}");
}

#[test]
fn a_damaged_recording_or_a_wrong_request_is_refused_with_the_cause() {
    let dir = with_lock("dear_mu", |_| {});
    for (words, cause) in [
        ("--replay rec:absent", "a name such as 'dear_mu'"),
        ("--replay rec:2", "a number from 1 to 1"),
        ("--replay nowhere", "'nowhere' cannot be read"),
        ("--replay rec counter", "only mutex and rwlock"),
        ("--replay rec --set hold=1us", "the recording gives `hold`"),
        (&format!("--replay {FORMAT_1}"), "not a recording"),
    ] {
        let message = refusal(dir.path(), &format!("run {words}"));
        assert!(message.contains(cause), "{words}: {message}");
    }
    let file = dir.path().join("rec/recording.json");
    let whole = std::fs::read_to_string(&file).unwrap();
    for (damaged, cause) in [
        (whole[..whole.len() / 2].to_owned(), "is cut short"),
        (whole.replace("\"format\":1", "\"format\":2"), "has format 2"),
        (whole.replace("\"busy_threads\":4", "\"busy_threads\":0"), "impossible number of threads"),
        (whole.replace("\"pairs\":[[", "\"pairs\":[[-"), "has been edited"),
        (String::new(), "is empty"),
    ] {
        std::fs::write(&file, damaged).unwrap();
        let message = refusal(dir.path(), "run --replay rec");
        assert!(message.contains(cause), "{cause}: {message}");
    }
}

#[test]
fn control_characters_in_a_name_or_a_command_are_spelled_out() {
    let dir = with_lock("dear_mu", |lock| lock["name"] = "a\u{1b}[2J\n# b".into());
    let file = dir.path().join("rec/recording.json");
    let changed = std::fs::read_to_string(&file).unwrap();
    std::fs::write(file, changed.replace("\"command\":[", "\"command\":[\"c\\u001b\\n# d\","))
        .unwrap();
    for words in
        ["report rec", "report rec --format md", "run --dry-run --replay rec", "run --replay rec:9"]
    {
        let output = contend(dir.path(), words).output().unwrap();
        let printed = text(&[output.stdout, output.stderr].concat());
        assert!(printed.contains("u{1b}") && !printed.contains('\u{1b}'), "{words}: {printed}");
        assert!(!printed.contains("\n# "), "{words}: {printed}");
    }
}
