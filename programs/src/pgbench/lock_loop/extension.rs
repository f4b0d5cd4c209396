//! Builds the extension against one installation, in a cluster's own folder.

use crate::pgbench::cluster::{Cluster, as_owner};
use contend_results::{Error, Result};
use std::path::Path;
use std::process::Command;

/// Where the library is, from the data directory.
pub const LIBRARY: &str = "../contend_loop";

/// The loop is optimised even in a debugging build. conda-forge's headers ask for a file that glibc has dropped,
/// and the packager's compiler may know warnings that ours does not.
const MAKEFILE: &str = "MODULES = contend_loop
PG_CFLAGS = -O2 -idirafter .
PGXS := $(shell $(PG_CONFIG) --pgxs)
include $(PGXS)
override CFLAGS := $(filter-out -W%,$(CFLAGS))
";

/// An installation that has all that building needs.
pub struct Toolchain<'a> {
    programs: &'a Path,
    compiler: String,
}

fn printed(command: &mut Command) -> Option<String> {
    let output = command.output().ok().filter(|output| output.status.success())?;
    Some(String::from_utf8_lossy(&output.stdout).trim().into())
}

impl<'a> Toolchain<'a> {
    /// That of the installation whose `programs` are there, or an error that says what to install.
    pub fn of(programs: &'a Path) -> Result<Self> {
        let lacks = |what: &str, remedy: &str| {
            Error::Host(format!(
                "a lock's workload is built against each installation, but {what}; {remedy}"
            ))
        };
        let version =
            printed(Command::new(programs.join("postgres")).arg("--version")).unwrap_or_default();
        let major: String = version
            .chars()
            .skip_while(|c| !c.is_ascii_digit())
            .take_while(char::is_ascii_digit)
            .collect();
        let install = format!(
            "install postgresql-server-dev-{major} (Debian) or postgresql{major}-devel (RPM), or run `make install` in its source"
        );
        let config = |option| printed(Command::new(programs.join("pg_config")).arg(option));
        let headers = config("--includedir-server").ok_or_else(|| {
            lacks(&format!("'{}' has no pg_config", programs.display()), &install)
        })?;
        for file in [format!("{headers}/postgres.h"), config("--pgxs").unwrap_or_default()] {
            if !Path::new(&file).is_file() {
                return Err(lacks(&format!("'{file}' is missing"), &install));
            } else if file.contains(char::is_whitespace) {
                let what = format!("PostgreSQL's makefiles cannot take the space in '{file}'");
                return Err(lacks(&what, "move the installation to a path that has none"));
            }
        }
        let runs = |words: &str| {
            words
                .split(' ')
                .next()
                .and_then(|program| printed(Command::new(program).arg("--version")))
                .is_some()
        };
        // A packager's own compiler is seldom at hand.
        let compiler = config("--cc").into_iter().chain(["cc".into()]).find(|words| runs(words));
        let compiler = compiler.ok_or_else(|| lacks("there is no C compiler", "install gcc"))?;
        match runs("make") {
            true => Ok(Toolchain { programs, compiler }),
            false => Err(lacks("there is no `make`", "install make")),
        }
    }

    /// Builds [`LIBRARY`] for `cluster`.
    pub fn build(&self, cluster: &Cluster) -> Result<()> {
        let files = [
            ("Makefile", MAKEFILE),
            ("contend_loop.c", include_str!("contend_loop.c")),
            ("xlocale.h", "#include <locale.h>\n"),
        ];
        files.iter().try_for_each(|(name, text)| cluster.write(name, text.as_bytes()).map(drop))?;
        let mut make = as_owner(Command::new("make"), cluster.folder());
        make.env("CONTEND_PG_CONFIG", self.programs.join("pg_config")).env_remove("MAKEFLAGS");
        make.args(["--silent", "with_llvm=no", "PG_CONFIG=\"$$CONTEND_PG_CONFIG\""])
            .arg(format!("CC={}", self.compiler));
        cluster.run(make, || ()).map(drop)
    }
}
