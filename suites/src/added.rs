//! Contenders that a user adds: plugins, and those written in Rust.

use super::entry::Entry;
use super::{commit, counter, mutex, pgss, rwlock};
use crate::plugin::{
    CommitPlugin, CounterPlugin, Inspected, LockPlugin, PluginEntries, PluginKind,
};
use contend_locks::rwlock::store::Under;
use contend_results::Result;
use contend_results::input::same_name;
use contend_round::{Contender, Section, Suite};
use std::path::PathBuf;

/// `catalog`, with the contenders in the libraries at `paths`.
pub fn with_plugins(catalog: &[Suite], paths: &[PathBuf]) -> Result<Vec<Suite>> {
    let mut catalog = catalog.to_vec();
    for path in paths {
        let library = Inspected::read("--plugin", path)?;
        for offer in library.offers()? {
            let caveat = matches!(
                offer,
                PluginKind::Mutex { tries: false } | PluginKind::RwLock { tries: false }
            );
            let caveat = caveat.then(|| format!(
                "The plugin '{}' lacks a try function, so its `spin` includes acquiring a lock that \
                 was free. contend.h declares the optional ones.",
                library.name
            ));
            for (suite, contender) in entries(offer) {
                let suite = suite_named(&mut catalog, suite);
                suite.add(Contender {
                    name: name_in(suite, &library.name),
                    foreign: true,
                    plugin: Some(library.plugin.clone()),
                    caveat: caveat.clone(),
                    ..contender
                })?;
            }
        }
    }
    Ok(catalog)
}

/// The name in `suite` of a plugin whose file has this `stem`. A `spinlock.so` for the `mutex`
/// suite also enters `pgss`, which has a `spinlock` of its own.
fn name_in(suite: &Suite, stem: &str) -> String {
    let is_taken = suite.contenders.iter().any(|one| !one.foreign && same_name(&one.name, stem));
    if is_taken { format!("{stem}-plugin") } else { stem.into() }
}

/// The suites that a plugin's `offer` enters, each with its contender there.
fn entries(offer: PluginKind) -> Vec<(&'static str, Contender)> {
    match offer {
        PluginKind::Mutex { .. } => vec![
            ("mutex", mutex::MutexWorkload::<LockPlugin>::contender(true)),
            ("pgss", pgss::PgssWorkload::<PluginEntries>::contender(true)),
        ],
        PluginKind::RwLock { .. } => {
            vec![("rwlock", rwlock::RwLockWorkload::<Under<LockPlugin>>::contender(true))]
        }
        PluginKind::Counter => {
            vec![("counter", counter::CounterWorkload::<CounterPlugin>::contender(true))]
        }
        PluginKind::Commit => {
            vec![("commit", commit::CommitWorkload::<CommitPlugin>::contender(true))]
        }
    }
}

/// Has every lock of `catalog` guard `section`.
pub fn set_section(catalog: &mut [Suite], section: &Section) {
    for suite in ["mutex", "rwlock"] {
        suite_named(catalog, suite).section = Some(section.clone());
    }
}

/// The built-in suite called `name`.
pub fn suite_named<'a>(catalog: &'a mut [Suite], name: &str) -> &'a mut Suite {
    catalog.iter_mut().find(|suite| suite.name == name).expect("it is built in")
}

/// A contender that a program adds to a suite's default selection.
pub struct Added {
    /// The name of the suite.
    pub suite: &'static str,
    pub contender: Contender,
}

impl Added {
    fn new<W: Entry>(suite: &'static str, name: &str) -> Self {
        Added {
            suite,
            contender: Contender { name: name.into(), foreign: true, ..W::contender(true) },
        }
    }

    pub fn mutex<L: contend_locks::mutex::user::Lock>(name: &str) -> Self {
        Self::new::<mutex::MutexWorkload<contend_locks::mutex::user::UserMutex<L>>>("mutex", name)
    }

    pub fn rwlock<L: contend_locks::rwlock::user::RwLock>(name: &str) -> Self {
        Self::new::<rwlock::RwLockWorkload<Under<contend_locks::rwlock::user::UserRwLock<L>>>>(
            "rwlock", name,
        )
    }

    pub fn counter<C: contend_locks::counter::user::Counter>(name: &str) -> Self {
        Self::new::<counter::CounterWorkload<contend_locks::counter::user::UserCounter<C>>>(
            "counter", name,
        )
    }

    pub fn commit<P: contend_locks::commit::user::Commit>(name: &str) -> Self {
        Self::new::<commit::CommitWorkload<contend_locks::commit::user::UserCommit<P>>>(
            "commit", name,
        )
    }
}
