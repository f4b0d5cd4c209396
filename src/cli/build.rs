//! Notes the compiler and the commit, which every result carries.

use std::path::Path;
use std::process::Command;

fn output(program: &str, arguments: &[&str]) -> Option<String> {
    let output = Command::new(program).args(arguments).output().ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

fn main() {
    let rustc = std::env::var("RUSTC").unwrap_or("rustc".into());
    if let Some(version) = output(&rustc, &["--version"]) {
        println!("cargo::rustc-env=CONTEND_COMPILER={version}");
    }
    println!("cargo::rerun-if-changed=build.rs");
    // An unpacked copy may lie inside somebody else's repository.
    if !Path::new("../../.git").exists() {
        return;
    }
    // An edit in any of these makes the commit "dirty".
    for folder in ["src", "programs", "suites", "locks", "harness"] {
        println!("cargo::rerun-if-changed=../../{folder}");
    }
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
