//! Builds the libraries that `contend record` and `contend try` carry and preload. Where that fails, as
//! it does without glibc, the rest of the program is still built, and those commands give the reason.

use std::env::var_os;
use std::path::{Path, PathBuf};
use std::process::Command;

/// Runs a compiler. The error is its first complaint.
fn compile(command: &mut Command) -> Result<(), String> {
    let output = command.env("LC_ALL", "C").output().map_err(|error| error.to_string())?;
    let complaints = String::from_utf8_lossy(&output.stderr);
    let complaint = complaints
        .lines()
        .find(|line| line.contains("error") || line.contains("cannot"))
        .unwrap_or("the compiler failed");
    if output.status.success() { Ok(()) } else { Err(complaint.into()) }
}

/// Makes `library` from the C in `source`, with `more` arguments.
fn link(source: &str, library: &Path, more: &[&std::ffi::OsStr]) -> Result<(), String> {
    let compiler = cc::Build::new().opt_level(2).debug(false).try_get_compiler();
    let mut command = compiler.map_err(|error| error.to_string())?.to_command();
    command.arg(source).args(more).arg("-o").arg(library);
    command.args([
        "-std=gnu11",
        "-shared",
        "-fPIC",
        "-fvisibility=hidden",
        "-fasynchronous-unwind-tables",
    ]);
    // Binding at load time keeps the loader from running under the program's locks.
    command.arg("-Wl,-z,now,--version-script=src/record/recorder/versions.map");
    // The unwinder is a private copy, so it shares no lock with the program's.
    command.arg("-Wl,--wrap=_dl_find_object,--wrap=dl_iterate_phdr,--wrap=_Unwind_Find_FDE");
    command.args(["-lgcc_eh", "-lgcc"]);
    // `dlopen`'s stand-in must end in a jump, whatever CFLAGS say.
    command.args(["-O2", "-foptimize-sibling-calls"]);
    // Linking with the C library itself would ask for this one's versions of its functions.
    command.args(["-nodefaultlibs", "-Wl,--no-as-needed", "-l:libdl.so.2", "-l:libpthread.so.0"]);
    compile(&mut command)
}

fn build_recorder(library: &Path) -> Result<(), String> {
    link("src/record/recorder/recorder.c", library, &[])
}

/// Cargo cannot make one package's library for another to carry, so this calls the compiler itself.
fn build_trial(library: &Path) -> Result<(), String> {
    let archive = library.with_extension("a");
    let mut rustc = Command::new(var_os("RUSTC").ok_or("cargo names no compiler")?);
    rustc.arg("--target").arg(var_os("TARGET").ok_or("cargo names no target")?);
    rustc
        .args(["src/trial/library/lib.rs", "--edition=2024", "--crate-type=staticlib", "-o"])
        .arg(&archive);
    compile(rustc.args([
        "-Copt-level=3",
        "-Ccodegen-units=1",
        "-Cpanic=abort",
        "-Cforce-unwind-tables",
    ]))?;
    // `trial.c` says why it stands in for these.
    let wrapped = "-Wl,--wrap=nanosleep,--wrap=clock_nanosleep,--wrap=stat64,--wrap=fstat64";
    let trimmed = "-Wl,--gc-sections,--exclude-libs=ALL,--strip-debug";
    link(
        "src/trial/library/trial.c",
        library,
        &[archive.as_ref(), wrapped.as_ref(), trimmed.as_ref()],
    )
}

fn main() -> std::io::Result<()> {
    for sources in ["src/record/recorder", "src/trial/library", "src/trial/board.rs"] {
        println!("cargo::rerun-if-changed={sources}");
    }
    for sources in
        ["about.rs", "memory", "mutex", "postgres/spinlock.rs", "switch.rs", "wait_stats.rs"]
    {
        println!("cargo::rerun-if-changed=../locks/src/{sources}");
    }
    let folder = PathBuf::from(var_os("OUT_DIR").expect("cargo sets it"));
    let builds: [(_, _, fn(&Path) -> _); 2] =
        [("record", "recorder", build_recorder), ("try", "trial", build_trial)];
    for (command, name, build) in builds {
        let library = folder.join(name).with_extension("so");
        if let Err(reason) = build(&library) {
            println!("cargo::warning=`contend {command}` is left out: {reason}");
            println!("cargo::rustc-env=CONTEND_NO_{}={reason}", name.to_uppercase());
            std::fs::write(library, [])?;
        }
    }
    Ok(())
}
