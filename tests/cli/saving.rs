//! A run whose folder is taken from it.

use super::signals::eventually;
use super::*;
use std::process::{Child, Stdio};

/// A child that is killed if the test fails, since a stopped one would otherwise stay for ever.
struct Running(Child);

impl Running {
    fn signal(&self, signal: i32) {
        // SAFETY: takes no pointers, and the process is our own unreaped child.
        assert_eq!(unsafe { libc::kill(self.0.id() as i32, signal) }, 0);
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[test]
fn a_run_whose_folder_is_deleted_keeps_its_points_and_spares_the_next_run() {
    let dir = scratch();
    let (out, log) = (dir.path().join("out"), dir.path().join("stderr"));
    // There are far more points than the run can finish before it is stopped.
    let locks = (1..=1000).map(|count| count.to_string()).collect::<Vec<_>>().join(",");
    let words = "--threads 1 --rounds 1 --quick --time 100ms --out out";
    let mut first = contend(dir.path(), &format!("run mutex/ticket --set locks={locks} {words}"));
    first.env("TMPDIR", dir.path()).stdout(Stdio::null());
    let mut first = Running(first.stderr(std::fs::File::create(&log).unwrap()).spawn().unwrap());
    let before = eventually("a point", || saved(&out).filter(|run| !results(run).is_empty()));
    first.signal(libc::SIGSTOP);
    eventually("the folder deleted", || std::fs::remove_dir_all(&out).ok());
    succeed(&mut contend(dir.path(), &format!("run mutex/std {words}")));
    let files =
        || ["results.json", "index.html"].map(|name| std::fs::read(out.join(name)).unwrap());
    let second = files();

    first.signal(libc::SIGCONT);
    assert_eq!(first.0.wait().unwrap().code(), Some(1));
    assert!(files() == second);
    let message = std::fs::read_to_string(log).unwrap();
    assert!(message.contains("'out' was deleted"), "{message}");
    let rescued = message.rsplit('\'').nth(1).unwrap();
    succeed(contend(dir.path(), "report").arg(rescued));
    let kept: Value = serde_json::from_slice(&std::fs::read(rescued).unwrap()).unwrap();
    assert!(results(&kept).len() > results(&before).len());
    assert!(results(&kept).starts_with(results(&before)));
}

#[test]
fn a_report_that_does_not_fit_leaves_the_old_one() {
    let dir = scratch();
    std::fs::write(dir.path().join("page.html"), "old").unwrap();
    let mut command = limited(dir.path(), "-f 8", &format!("report {FORMAT_1} -o page.html"));
    assert!(text(&command.output().unwrap().stderr).contains("cannot write 'page.html'"));
    assert_eq!(std::fs::read_to_string(dir.path().join("page.html")).unwrap(), "old");
    assert_eq!(dir.path().read_dir().unwrap().count(), 1);
}

#[test]
fn a_recording_that_cannot_be_written_is_kept_elsewhere() {
    let dir = scratch();
    let mut command = contend(dir.path(), "record --out out -- sh -c");
    let output = command.arg("rmdir out && touch out").env("TMPDIR", dir.path()).output().unwrap();
    let message = text(&output.stderr);
    assert!(
        output.status.code() == Some(1) && message.contains("the recording is in"),
        "{message}"
    );
    succeed(contend(dir.path(), "report").arg(message.rsplit('\'').nth(1).unwrap()));
}
