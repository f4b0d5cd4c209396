//! The command line as a value, to which a program can add contenders.

use crate::{Commit, Counter, Lock, RwLock};
use contend_measure::serve_if_round;
use contend_round::{Section, SectionSource, Suite};
use contend_suites::{Added, Closures, set_section, suite_named};
use std::process::ExitCode;
use std::sync::Arc;

/// The `contend` command, with the built-in contenders and any that are added.
#[derive(Default)]
pub struct Program {
    added: Vec<Added>,
    section: Option<Section>,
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

    /// Has every lock of the `mutex` and `rwlock` suites guard your own critical section, which
    /// results call `name`. `hold` is then 0 unless it is given.
    ///
    /// `new` makes the data of each lock, which is never dropped. A writer calls `write` with it,
    /// and a reader calls `read`. Both also get a random number, with which to choose a key.
    ///
    /// # Safety
    /// Each lock that is added, by this program or as a plugin, must really exclude. One that does
    /// not is still reported, but two threads will have had `&mut T` at once by then.
    pub unsafe fn section<T: Send + Sync + 'static>(
        mut self,
        name: &str,
        new: impl Fn() -> T + Send + Sync + 'static,
        write: impl Fn(&mut T, u64) + Send + Sync + 'static,
        read: Option<fn(&T, u64)>,
    ) -> Self {
        let source = SectionSource::Linked(Arc::new(Closures { new, write, read }));
        self.section = Some(Section { name: name.into(), source, reads: read.is_some() });
        self
    }

    /// Runs the command that the process's arguments give, and returns its exit status.
    ///
    /// Each round starts this executable again, so call this first thing in `main`,
    /// and add the same things every time.
    pub fn main(self) -> ExitCode {
        let catalog = match self.catalog() {
            Ok(catalog) => catalog,
            Err(error) => return contend_cli::fail(&error),
        };
        serve_if_round(&catalog);
        contend_cli::main(&catalog)
    }

    fn catalog(self) -> contend_results::Result<Vec<Suite>> {
        let mut catalog = contend_suites::catalog();
        for Added { suite, contender } in self.added {
            suite_named(&mut catalog, suite).add(contender)?;
        }
        self.section.iter().for_each(|section| set_section(&mut catalog, section));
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
