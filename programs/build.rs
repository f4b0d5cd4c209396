//! Builds the library that `contend record` carries and preloads.

use std::path::Path;

fn main() {
    println!("cargo::rerun-if-changed=src/record/recorder");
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
