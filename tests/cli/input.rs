//! Values are read as people type them, and bad ones are refused before any measuring.

use super::*;

#[test]
fn loose_spellings_mean_the_same() {
    let dir = scratch();
    let plan = |arguments: &[&str]| {
        json(contend(dir.path(), "run --dry-run").args(arguments))["results"].clone()
    };
    assert_eq!(
        plan(&["MUTEX/Ticket", "--threads", "1, 2, 4", "--hold", "1.5 µs", "--think", "0"]),
        plan(&["mutex/ticket", "--threads=1,2,4", "--set=hold=1500ns", "--think=0ns"]),
    );
}

#[test]
fn cpus_are_read_as_other_tools_write_them() {
    for cpus in ["0-7:2", "0 2 4 6"] {
        let words = "run mutex/ticket --dry-run --topology pu:8 --cpus";
        let plan = json(contend(scratch().path(), words).arg(cpus));
        assert_eq!(results(&plan)[0]["cpus"], serde_json::json!([0, 2, 4, 6]), "{cpus}");
    }
}

#[test]
fn bad_input_is_named_and_leaves_nothing_behind() {
    for (arguments, cause) in [
        ("mutex/tiket", "did you mean 'mutex/ticket'"),
        ("--cpus 99999", "CPU 99999 does not exist"),
        ("--cpus 00000003", "mask, write 0-1; for CPU 3, write 3"),
        ("--hold 50", "no unit"),
        ("--hold -5ns", "not a duration"),
        ("mutex --set lnes=2", "did you mean 'lines'"),
        ("mutex --set lines", "KEY=VALUE"),
        ("mutex --set lines=1e12", "1 to 65536"),
        ("mutex --set lines=65536 --set locks=16777216", "GiB"),
        ("rwlock --set reads=101", "0 to 100%"),
        ("mutex --hold 90%:100ns+1%:50us", "add up to 91%"),
        ("mutex --think 2us..1us", "backwards"),
        ("mutex --think @missing.txt", "'missing.txt' cannot be read"),
        ("mutex --rate 0", "not a rate from 1"),
        ("mutex --goal p50", "throughput, p99, cpu"),
        ("mutex --tune mutex/cna:spins=1", "no knob 'spins'. It has batch"),
        ("mutex --tune mutex/s_lock:spins_per_delay=5000", "max_spins_per_delay is 1000"),
        ("counter --tune mutex/cna:batch=1", "not selected"),
        ("mutex/cna:batch=4", "give --tune mutex/cna:batch=4"),
        ("--threads 0", "from 1 to"),
        ("--threads 1000000", "from 1 to"),
        ("--rounds 0", "--rounds"),
        ("--time 0", "--time"),
        ("--budget 0", "--budget"),
        ("--budget 20", "no unit"),
        ("--time 60s --rounds 10000", "days"),
        ("--placement near", "compact"),
        ("relbuffers --set pool=1e9 --threads 1", "GiB"),
        ("freelist --set pool=16 --threads 8", "at least 32"),
        ("commit --set flush=fdatasync --set log_dir=missing", "cannot keep a log"),
        ("commit --set log_dir=.", "only with"),
        ("--event no-such-event", "no-such-event"),
        ("--threads 1,024", "write 1024"),
        ("--memory-node 999", "node 999"),
        ("mutex --baseline rwlock/std", "not selected"),
        ("--out /proc/nowhere", "cannot write"),
        ("--out /proc/nowhere --dry-run", "cannot write"),
        ("--dry-run --topology missing.xml", "cannot be read"),
        ("--topology pu:2", "--dry-run"),
    ] {
        let dir = scratch();
        let output = contend(dir.path(), &format!("run {arguments}")).output().unwrap();
        assert_eq!(output.status.code(), Some(2), "{arguments}");
        assert!(text(&output.stderr).contains(cause), "{arguments}: {}", text(&output.stderr));
        assert_eq!((output.stdout.len(), dir.path().read_dir().unwrap().count()), (0, 0));
    }
}

#[test]
fn a_name_that_resembles_none_gets_the_choices_and_no_guess() {
    for (words, choices) in [
        ("run mutex --set spins_per_delay=50", "--set takes hold, think, lines, layout, locks"),
        ("run mutex/xyz", "The contenders of mutex are s_lock, s_lock-18, lwlock"),
        ("run mutex --baseline fastest", "Give a suite (mutex, rwlock"),
        ("explain ./program", "`contend profile` samples a program"),
    ] {
        let output = contend(scratch().path(), words).output().unwrap();
        let message = text(&output.stderr);
        assert_eq!(output.status.code(), Some(2), "{words}");
        assert!(message.contains(choices) && !message.contains("did you mean"), "{message}");
    }
}

#[test]
fn a_large_host_is_planned_within_an_hour() {
    let dir = scratch();
    let mut command = contend(dir.path(), "run --control --dry-run --topology");
    let plan = json(command.arg("pack:2 numa:1 l3:8 core:8 pu:2"));
    assert!(plan["estimated_seconds"].as_f64().unwrap() < 3600.0);
    let planned = |result: &Value| result["status"] == "planned" && result["ops_per_sec"].is_null();
    assert!(results(&plan).iter().all(planned));
    for (threads, placement) in [(1, "compact"), (2, "spread"), (2, "smt"), (256, "compact")] {
        let at = |result: &Value| result["threads"] == threads && result["placement"] == placement;
        assert!(results(&plan).iter().any(at), "{threads} {placement}");
    }
}

#[test]
fn every_listed_contender_can_be_selected() {
    let dir = scratch();
    let list = json(&mut contend(dir.path(), "list"));
    let ids: Vec<_> = list["contenders"]
        .as_array()
        .unwrap()
        .iter()
        .map(|one| one["id"].as_str().unwrap())
        .collect();
    let plan = json(contend(dir.path(), "run --dry-run --threads 1").args(&ids));
    let mut planned: Vec<_> =
        results(&plan).iter().map(|one| one["id"].as_str().unwrap()).collect();
    planned.sort_by_key(|id| ids.iter().position(|listed| listed == id));
    planned.dedup();
    assert_eq!(planned, ids);
    let table = text(&succeed(&mut contend(dir.path(), "list")).stdout);
    assert!(ids.iter().all(|id| table.contains(id)));
}

#[test]
fn a_huge_file_is_refused_by_its_size_wherever_it_is_given() {
    let dir = scratch();
    std::fs::File::create(dir.path().join("huge")).unwrap().set_len(5_000_000_000).unwrap();
    for words in [
        "report huge",
        "compare huge huge",
        "run --replay huge",
        "run mutex --hold @huge",
        "run mutex --plugin huge",
        "run --dry-run --topology huge",
        "pgbench --pg . --workload huge",
        "pgbench --pg . --setup huge",
    ] {
        let message = refusal(dir.path(), words);
        assert!(message.contains("is over the limit of"), "{words}: {message}");
    }
}

#[test]
fn a_damaged_recording_is_not_taken_for_results() {
    let (dir, whole) = (scratch(), std::fs::read_to_string(replay::RECORDING_1).unwrap());
    std::fs::write(dir.path().join("copy"), whole.replace("\"machine\":", "\"other\":")).unwrap();
    assert!(refusal(dir.path(), "report copy").contains("missing field `machine`"));
    assert!(refusal(dir.path(), "compare copy copy").contains("is a recording"));
}

#[test]
fn too_few_open_files_are_blamed_on_their_limit() {
    for words in ["run mutex/ticket --threads 1 --rounds 1 --quick", "record true"] {
        let message = text(&limited(scratch().path(), "-n 6", words).output().unwrap().stderr);
        assert!(message.contains("`ulimit -n` allows only 6"), "{words}: {message}");
    }
}
