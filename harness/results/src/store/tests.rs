use super::*;
use crate::{Record, made_up};
use journal::JOURNAL;
use std::fs;

fn begin(seed: u64) -> Run {
    Run { seed, complete: false, ..made_up::run(Vec::new()) }
}

/// Claims the folder `out` in a new temporary one.
fn claimed() -> (tempfile::TempDir, Store, Run) {
    let (scratch, mut run) = (tempfile::tempdir().unwrap(), begin(1));
    let store = Store::claim(&scratch.path().join("out"), &mut run).unwrap();
    (scratch, store, run)
}

fn add_point(run: &mut Run) {
    let (id, point) = ("toy/lock".into(), run.results.len());
    run.results.push(Record { id, point, threads: 1, cpus: vec![0], ..Record::default() });
}

#[track_caller]
fn assert_holds(path: &Path, run: &Run) {
    let [found, expected] =
        [&load(path).unwrap(), run].map(|run| serde_json::to_value(run).unwrap());
    // The host's measured figures need not survive a trip through decimal to the last bit.
    for (field, value) in expected.as_object().unwrap() {
        assert!(field == "host" || found[field] == *value, "{field}");
    }
}

/// Checks that `error` gives the `cause` and names a file that holds `run`, which it removes.
#[track_caller]
fn assert_rescued(error: &Error, cause: &str, run: &Run) {
    let Error::Host(message) = error else { panic!("{error:?}") };
    assert!(message.contains(cause), "{message}");
    let path = Path::new(message.rsplit('\'').nth(1).unwrap());
    assert_holds(path, run);
    fs::remove_file(path).unwrap();
}

#[test]
fn a_deleted_folder_loses_nothing_and_its_successor_is_untouched() {
    let (_scratch, store, mut run) = claimed();
    fs::remove_dir_all(store.dir()).unwrap();
    let mut second = begin(2);
    drop(Store::claim(&store.dir(), &mut second).unwrap());
    add_point(&mut run);
    let error = store.append(&run, run.results.len() - 1).unwrap_err();
    assert_eq!(store.save(&run).unwrap_err().to_string(), error.to_string());
    assert_eq!(store.save_report(&run, "page").unwrap_err().to_string(), error.to_string());
    assert_rescued(&error, "was deleted", &run);
    assert_holds(&store.dir(), &second);
    assert!(!store.dir().join(REPORT).exists());
}

#[test]
fn a_folder_deleted_after_the_last_point_loses_nothing() {
    let (_scratch, store, mut run) = claimed();
    add_point(&mut run);
    store.save(&run).unwrap();
    fs::remove_dir_all(store.dir()).unwrap();
    assert_rescued(&store.save_report(&run, "page").unwrap_err(), "was deleted", &run);
}

#[test]
fn a_moved_folder_is_followed() {
    let (scratch, store, mut run) = claimed();
    let moved = scratch.path().canonicalize().unwrap().join("moved");
    let first = store.dir();
    fs::rename(&first, &moved).unwrap();
    let mut second = begin(2);
    drop(Store::claim(&first, &mut second).unwrap());
    add_point(&mut run);
    store.save(&run).unwrap();
    assert_eq!(store.save_report(&run, "page").unwrap(), moved.join(REPORT));
    assert_holds(&moved, &run);
    assert_holds(&first, &second);
}

#[test]
fn another_runs_results_in_the_folder_are_kept() {
    let (_scratch, store, run) = claimed();
    let (results, second) = (store.dir().join(RESULTS), begin(2_000_000));
    fs::write(&results, serde_json::to_vec(&second).unwrap()).unwrap();
    // The clock of a file system ticks only every few milliseconds.
    File::open(&results).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
    assert_rescued(&store.save(&run).unwrap_err(), "another run", &run);
    assert_holds(&results, &second);
}

/// Adds so many `points`, and checks the saved results after each.
#[track_caller]
fn append_points(store: &Store, run: &mut Run, points: usize) {
    for _ in 0..points {
        add_point(run);
        store.append(run, run.results.len() - 1).unwrap();
        assert_holds(&store.dir(), run);
    }
}

/// Has `store` take its results for so large that the next point goes to the journal.
fn pretend_large(store: &Store) {
    store.rewritten.set((Instant::now(), usize::MAX));
}

#[test]
fn appending_follows_the_other_fields_and_any_full_save() {
    let (_scratch, store, mut run) = claimed();
    for length in [5000, 0, 10] {
        run.warnings = vec!["{".repeat(length)];
        append_points(&store, &mut run, 1);
    }
    pretend_large(&store);
    append_points(&store, &mut run, 3);
    run.results[4].reason = Some("changed".into());
    store.save(&run).unwrap();
    pretend_large(&store);
    append_points(&store, &mut run, 3);
    run.complete = true;
    append_points(&store, &mut run, 1);
}

#[test]
fn appending_writes_bytes_in_proportion_to_the_points() {
    let (_scratch, store, mut run) = claimed();
    let size = |name| store.dir().join(name).metadata().unwrap().len();
    let results_bytes = size(RESULTS);
    pretend_large(&store);
    let [early, late] = [(); 2].map(|()| {
        append_points(&store, &mut run, 5);
        size(JOURNAL)
    });
    assert_eq!((size(RESULTS), late), (results_bytes, 2 * early));
}

#[test]
fn a_slow_reader_and_a_hard_link_keep_what_they_had() {
    let (scratch, store, mut run) = claimed();
    let (results, link) = (store.dir().join(RESULTS), scratch.path().join("link"));
    append_points(&store, &mut run, 3);
    let (reader, expected) = (File::open(&results).unwrap(), fs::read_to_string(&results).unwrap());
    append_points(&store, &mut run, 3);
    assert_eq!(io::read_to_string(reader).unwrap(), expected);

    fs::hard_link(&results, &link).unwrap();
    let linked = run.clone();
    append_points(&store, &mut run, 3);
    assert_holds(&link, &linked);
}

#[test]
fn a_deleted_or_emptied_copy_is_written_again() {
    let (_scratch, store, mut run) = claimed();
    append_points(&store, &mut run, 3);
    fs::remove_file(store.dir().join(RESULTS)).unwrap();
    append_points(&store, &mut run, 3);
    fs::write(store.dir().join(RESULTS), "").unwrap();
    append_points(&store, &mut run, 3);
}

#[test]
fn a_killed_run_keeps_its_journal_up_to_a_torn_line_and_resumes_without_it() {
    let (scratch, store, mut run) = claimed();
    append_points(&store, &mut run, 2);
    pretend_large(&store);
    append_points(&store, &mut run, 3);

    // It is a new folder because a child that another test is starting may share the old one's
    // lock for a moment.
    let killed = scratch.path().join("killed");
    fs::create_dir(&killed).unwrap();
    fs::copy(store.dir().join(RESULTS), killed.join(RESULTS)).unwrap();
    let torn = fs::read_to_string(store.dir().join(JOURNAL)).unwrap() + r#"[5,[{"id"#;
    fs::write(killed.join(JOURNAL), &torn).unwrap();
    assert_holds(&killed, &run);
    let store = Store::resume(&killed, &mut run).unwrap();
    assert_eq!((run.results.len(), fs::read_dir(&killed).unwrap().count()), (5, 1));

    // A crash between rewriting the results and removing the journal leaves its points in both.
    fs::write(killed.join(JOURNAL), torn).unwrap();
    assert_holds(&killed, &run);
    append_points(&store, &mut run, 3);
}

#[test]
fn a_large_run_is_written_again_when_either_of_its_files_is_deleted() {
    for deleted in [RESULTS, JOURNAL] {
        let (_scratch, store, mut run) = claimed();
        store.rewritten.set((Instant::now(), usize::MAX));
        add_point(&mut run);
        store.append(&run, run.results.len() - 1).unwrap();
        fs::remove_file(store.dir().join(deleted)).unwrap();
        add_point(&mut run);
        store.append(&run, run.results.len() - 1).unwrap();
        assert_holds(&store.dir(), &run);
    }
}

#[test]
fn the_journal_keeps_points_in_any_order_and_the_latest_visit_of_each() {
    let (_scratch, store, mut run) = claimed();
    pretend_large(&store);
    for (point, spent_ns) in [(7, 1.0), (2, 1.0), (7, 3.0)] {
        let mut record =
            Record { id: "toy/lock".into(), point, threads: 1, cpus: vec![0], ..Record::default() };
        record.throughput.point_ns = Some(spent_ns);
        run.add_point(vec![record]);
        store.append(&run, point).unwrap();
        assert_holds(&store.dir(), &run);
    }
    assert_eq!(run.results.iter().map(|record| record.point).collect::<Vec<_>>(), [2, 7]);

    // A crash may leave the journal beside results that are newer.
    let journal = fs::read(store.dir().join(JOURNAL)).unwrap();
    run.results[1].throughput.point_ns = Some(9.0);
    store.save(&run).unwrap();
    fs::write(store.dir().join(JOURNAL), journal).unwrap();
    assert_holds(&store.dir(), &run);
}
