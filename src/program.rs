//! The command line as a value, to which a program can add contenders.

use crate::suites::{self, Added, suite_named};
use crate::{Commit, Counter, Lock, RwLock, cli};
use contend_harness::{ROUND_ARGUMENT, Suite, serve_round};
use std::process::ExitCode;

/// The `contend` command, with the built-in contenders and any that are added.
#[derive(Default)]
pub struct Program {
    added: Vec<Added>,
}

impl Program {
    /// The command with only its built-in contenders.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds `L` to the `mutex` suite's default selection, as `mutex/NAME`.
    ///
    /// The name must be new, and made of letters, digits, `-`, `_` and `.`;
    /// [`Self::main`] refuses any other.
    pub fn mutex<L: Lock>(mut self, name: &str) -> Self {
        self.added.push(Added::mutex::<L>(name));
        self
    }

    /// Adds `L` to the `rwlock` suite's default selection, as `rwlock/NAME`. Names are as for [`Self::mutex`].
    pub fn rwlock<L: RwLock>(mut self, name: &str) -> Self {
        self.added.push(Added::rwlock::<L>(name));
        self
    }

    /// Adds `C` to the `counter` suite's default selection, as `counter/NAME`. Names are as for [`Self::mutex`].
    pub fn counter<C: Counter>(mut self, name: &str) -> Self {
        self.added.push(Added::counter::<C>(name));
        self
    }

    /// Adds `P` to the `commit` suite's default selection, as `commit/NAME`. Names are as for [`Self::mutex`].
    pub fn commit<P: Commit>(mut self, name: &str) -> Self {
        self.added.push(Added::commit::<P>(name));
        self
    }

    /// Runs the command that the process's arguments give, and returns its exit status.
    ///
    /// Each round starts this executable again, so call this first thing in `main`,
    /// and add the same things every time.
    pub fn main(self) -> ExitCode {
        let catalog = match self.catalog() {
            Ok(catalog) => catalog,
            Err(error) => return cli::fail(&error),
        };
        if std::env::args_os().nth(1).is_some_and(|argument| argument == ROUND_ARGUMENT) {
            serve_round(&catalog);
        }
        cli::main(&catalog)
    }

    fn catalog(self) -> contend_harness::Result<Vec<Suite>> {
        let mut catalog = suites::catalog();
        for Added { suite, contender } in self.added {
            suite_named(&mut catalog, suite).add(contender)?;
        }
        Ok(catalog)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Default)]
    struct Unused;

    impl Lock for Unused {
        fn with<R>(&self, section: impl FnOnce() -> R) -> R {
            section()
        }
    }

    #[test]
    fn an_added_lock_needs_a_name_that_can_be_selected() {
        let add = |name| {
            Program::new()
                .mutex::<Unused>(name)
                .catalog()
                .map(drop)
                .map_err(|error| error.to_string())
        };
        assert_eq!(add("mine-v2.1"), Ok(()));
        assert!(add("S-Lock").unwrap_err().contains("already"));
        for bad in ["", "a,b", "a/b", "*", "x+control"] {
            assert!(add(bad).unwrap_err().contains("letters"), "{bad}");
        }
    }
}
