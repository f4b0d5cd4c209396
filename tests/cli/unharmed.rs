//! A program does under `record` and `try` what it does alone.

use super::record::{counts, record, with_program};
use super::*;
use std::os::unix::process::CommandExt;

const WAYS: [&str; 2] = ["record --", "try futex --keep --"];

fn assert_unharmed(dir: &Path, job: &str) {
    let alone = Command::new(dir.join("program")).current_dir(dir).arg(job).output().unwrap();
    for way in WAYS {
        let output = contend(dir, &format!("{way} ./program {job}")).output().unwrap();
        let [found, wanted] = [&output, &alone].map(|one| (text(&one.stdout), one.status.code()));
        assert_eq!(found, wanted, "{way} {job}: {}", text(&output.stderr));
    }
}

#[test]
fn small_stacks_fibers_locked_memory_and_old_condition_variables_work() {
    // The loader's own lazy binding needs more stack than the program leaves.
    let dir = with_program("fragile", &["-Wl,-z,now"]);
    for job in ["small-stack", "fiber", "locked-memory", "old-condition"] {
        succeed(Command::new(dir.path().join("program")).arg(job));
        assert_unharmed(dir.path(), job);
    }
}

#[test]
fn sanitizers_keep_their_findings() {
    for sanitizer in ["-fsanitize=thread", "-fsanitize=address"] {
        // Not every compiler comes with their libraries.
        let library = format!("-print-file-name=lib{}san.so", &sanitizer[11..12]);
        if succeed(Command::new("cc").arg(library)).stdout.starts_with(b"/") {
            assert_unharmed(with_program("fragile", &[sanitizer]).path(), "inversion");
        }
    }
}

#[test]
fn a_signal_to_the_group_comes_once_and_sigpipe_stays_ignored() {
    let dir = with_program("fragile", &[]);
    for way in WAYS {
        let mut shell = Command::new("sh");
        let script = format!("trap '' PIPE; exec \"$0\" {way} ./program signals");
        shell.current_dir(dir.path()).process_group(0).args([
            "-c",
            &script,
            env!("CARGO_BIN_EXE_contend"),
        ]);
        assert_eq!(text(&succeed(&mut shell).stdout), "SIGPIPE is ignored: 1\n1 and 1\ndone\n");
    }
}

#[test]
fn a_crash_is_named() {
    let dir = with_program("fragile", &[]);
    for way in ["record", "try"] {
        let output =
            limited(dir.path(), "-c 0", &format!("{way} -- ./program crash")).output().unwrap();
        assert_eq!(output.status.code(), Some(139));
        assert!(text(&output.stderr).contains("crashed with SIGSEGV"), "{}", text(&output.stderr));
    }
}

#[test]
fn libraries_are_found_named_and_told_apart() {
    let dir = with_program("fragile", &["-Wl,--enable-new-dtags,-rpath,$ORIGIN"]);
    let source = "#include <pthread.h>\n static pthread_mutex_t NAME; void work(int count) \
        { while (count--) pthread_mutex_lock(&NAME), pthread_mutex_unlock(&NAME); }";
    std::fs::write(dir.path().join("library.c"), source).unwrap();
    for name in ["alpha", "beta"] {
        let words = format!("-shared -fPIC -DNAME={name}_mu library.c -o {name}.so");
        succeed(Command::new("cc").current_dir(dir.path()).args(words.split(' ')));
    }
    let recording = &record(dir.path(), "./program libraries");
    assert_eq!(
        ["alpha_mu", "beta_mu"].map(|name| counts(recording, name, ["acquisitions"])),
        [[1000], [1001]]
    );
    for way in WAYS {
        let output = succeed(&mut contend(dir.path(), &format!("{way} ./program deep-libraries")));
        assert!(text(&output.stderr).contains("RTLD_DEEPBIND"), "{}", text(&output.stderr));
    }
}
