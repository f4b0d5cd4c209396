//! Contenders that a user adds: plugins, and locks written in Rust.

use super::entry::Entry;
use super::{mutex, rwlock};
use crate::mutex::user::{Lock, User};
use crate::plugin::{Inspected, Plugin, inspect};
use crate::rwlock::store::Under;
use contend_harness::{Contender, Result, Suite};
use std::path::PathBuf;

/// `catalog`, with the locks in the libraries at `paths`.
pub fn with_plugins(catalog: &[Suite], paths: &[PathBuf]) -> Result<Vec<Suite>> {
    let mut catalog = catalog.to_vec();
    for path in paths {
        let Inspected { name, plugin, shared } = inspect(path)?;
        let entries = [
            Some(("mutex", mutex::Load::<Plugin>::contender(true))),
            shared.then(|| ("rwlock", rwlock::Load::<Under<Plugin>>::contender(true))),
        ];
        for (suite, contender) in entries.into_iter().flatten() {
            let suite = catalog
                .iter_mut()
                .find(|candidate| candidate.name == suite)
                .expect("it is built in");
            suite.add(Contender {
                name: name.clone(),
                foreign: true,
                plugin: Some(plugin.clone()),
                ..contender
            })?;
        }
    }
    Ok(catalog)
}

/// A user's lock as a default contender of the `mutex` suite.
pub fn user_mutex<L: Lock>(name: &str) -> Contender {
    Contender { name: name.into(), foreign: true, ..mutex::Load::<User<L>>::contender(true) }
}
