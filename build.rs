//! Builds the recorder, and notes the compiler and the commit, which every result carries.

use std::path::Path;
use std::process::Command;

fn output(program: &str, arguments: &[&str]) -> Option<String> {
    let output = Command::new(program).args(arguments).output().ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

/// Builds the library that `contend record` carries and preloads.
fn build_recorder() {
    let library =
        Path::new(&std::env::var_os("OUT_DIR").expect("cargo sets it")).join("recorder.so");
    let mut compiler = cc::Build::new().opt_level(2).debug(false).get_compiler().to_command();
    // The unwinder is a private copy, so it shares no lock with the program's. Binding at load
    // time keeps the loader from running under the program's locks.
    compiler.args(["-std=gnu11", "-shared", "-fPIC", "-fvisibility=hidden", "-static-libgcc"]);
    compiler.args(["-fasynchronous-unwind-tables", "-Wl,-z,now", "src/record/recorder/recorder.c"]);
    let status = compiler.args(["-ldl", "-lpthread", "-o"]).arg(library).status();
    assert!(status.is_ok_and(|status| status.success()), "cannot build the recorder: {compiler:?}");
}

fn main() {
    build_recorder();
    let rustc = std::env::var("RUSTC").unwrap_or("rustc".into());
    if let Some(version) = output(&rustc, &["--version"]) {
        println!("cargo::rustc-env=CONTEND_COMPILER={version}");
    }
    println!("cargo::rerun-if-changed=src");
    // An unpacked copy may lie inside somebody else's repository.
    if !Path::new(".git").exists() {
        return;
    }
    println!("cargo::rerun-if-changed=harness");
    if let Some(commit) =
        output("git", &["describe", "--always", "--dirty", "--abbrev=12", "--exclude=*"])
    {
        println!("cargo::rustc-env=CONTEND_COMMIT={commit}");
    }
    if let Some(log) = output("git", &["rev-parse", "--git-path", "logs/HEAD"])
        .filter(|log| Path::new(log).exists())
    {
        println!("cargo::rerun-if-changed={log}");
    }
}
