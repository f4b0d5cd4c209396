//! Builds the library that `contend record` carries and preloads. Where that fails, as it does
//! without glibc, the rest of the program is still built, and `record` gives the reason.

use std::path::{Path, PathBuf};

fn build(library: &Path) -> Result<(), String> {
    let compiler = cc::Build::new().opt_level(2).debug(false).try_get_compiler();
    let mut command = compiler.map_err(|error| error.to_string())?.to_command();
    command.current_dir("src/record/recorder").arg("recorder.c").arg("-o").arg(library);
    command.args(["-std=gnu11", "-shared", "-fPIC", "-fvisibility=hidden"]);
    // Binding at load time keeps the loader from running under the program's locks.
    command.args(["-fasynchronous-unwind-tables", "-Wl,-z,now,--version-script=versions.map"]);
    // The unwinder is a private copy, so it shares no lock with the program's.
    command.args(["-Wl,--wrap=_dl_find_object,--wrap=dl_iterate_phdr", "-lgcc_eh", "-lgcc"]);
    // Linking with the C library itself would ask for this one's versions of its functions.
    command.args(["-nodefaultlibs", "-Wl,--no-as-needed", "-l:libdl.so.2", "-l:libpthread.so.0"]);
    let output = command.env("LC_ALL", "C").output().map_err(|error| error.to_string())?;
    let complaints = String::from_utf8_lossy(&output.stderr);
    let complaint = complaints
        .lines()
        .find(|line| line.contains("error") || line.contains("cannot"))
        .unwrap_or("the compiler failed");
    if output.status.success() { Ok(()) } else { Err(complaint.into()) }
}

fn main() -> std::io::Result<()> {
    println!("cargo::rerun-if-changed=src/record/recorder");
    let library =
        PathBuf::from(std::env::var_os("OUT_DIR").expect("cargo sets it")).join("recorder.so");
    if let Err(reason) = build(&library) {
        println!("cargo::warning=`contend record` is left out: {reason}");
        println!("cargo::rustc-env=CONTEND_NO_RECORDER={reason}");
        std::fs::write(library, [])?;
    }
    Ok(())
}
