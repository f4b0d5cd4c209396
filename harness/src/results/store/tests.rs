use super::*;
use crate::results::Record;
use crate::{Build, Topology};
use std::fs;

fn begin(seed: u64) -> Run {
    let topology = Topology::described("pu:1".as_ref()).unwrap();
    Run { seed, ..Run::begin(Vec::new(), &topology, Build::default()) }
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
    drop(Store::claim(store.dir(), &mut second).unwrap());
    add_point(&mut run);
    let error = store.save(&run).unwrap_err();
    assert_eq!(store.save_report("page").unwrap_err().to_string(), error.to_string());
    assert_rescued(&error, "was deleted", &run);
    assert_holds(store.dir(), &second);
    assert!(!store.dir().join(REPORT).exists());
}

#[test]
fn a_folder_deleted_after_the_last_point_loses_nothing() {
    let (_scratch, store, mut run) = claimed();
    add_point(&mut run);
    store.save(&run).unwrap();
    fs::remove_dir_all(store.dir()).unwrap();
    assert_rescued(&store.save_report("page").unwrap_err(), "was deleted", &run);
}

#[test]
fn a_moved_folder_is_followed() {
    let (scratch, store, mut run) = claimed();
    let moved = scratch.path().canonicalize().unwrap().join("moved");
    fs::rename(store.dir(), &moved).unwrap();
    let mut second = begin(2);
    drop(Store::claim(store.dir(), &mut second).unwrap());
    add_point(&mut run);
    assert_eq!(store.save(&run).unwrap(), moved.join(RESULTS));
    assert_holds(&moved, &run);
    assert_holds(store.dir(), &second);
}

#[test]
fn another_runs_results_in_the_folder_are_kept() {
    let (_scratch, store, run) = claimed();
    let (results, second) = (store.dir().join(RESULTS), begin(2_000_000));
    fs::write(&results, serde_json::to_vec(&second).unwrap()).unwrap();
    assert_rescued(&store.save(&run).unwrap_err(), "another run", &run);
    assert_holds(&results, &second);
}
