//! Contenders that a user adds: plugins, and locks written in Rust.

use super::entry::Entry;
use super::{mutex, rwlock};
use crate::mutex::user::{Lock, User};
use crate::plugin::{Inspected, Offer, Plugin};
use crate::rwlock::store::Under;
use contend_harness::{Contender, Result, Suite};
use std::path::PathBuf;

/// `catalog`, with the contenders in the libraries at `paths`.
pub fn with_plugins(catalog: &[Suite], paths: &[PathBuf]) -> Result<Vec<Suite>> {
    let mut catalog = catalog.to_vec();
    for path in paths {
        let library = Inspected::read("--plugin", path)?;
        for offer in library.offers()? {
            let caveat =
                matches!(offer, Offer::Mutex { tries: false } | Offer::RwLock { tries: false });
            let caveat = caveat.then(|| format!(
                "The plugin '{}' lacks a try function, so its `spin` includes acquiring a lock that \
                 was free. contend.h declares the optional ones.",
                library.name
            ));
            for (suite, contender) in entries(offer) {
                let suite = suite_named(&mut catalog, suite);
                suite.add(Contender {
                    name: library.name.clone(),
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

/// The suites that a plugin's `offer` enters, each with its contender there.
fn entries(offer: Offer) -> Vec<(&'static str, Contender)> {
    match offer {
        Offer::Mutex { .. } => vec![("mutex", mutex::Load::<Plugin>::contender(true))],
        Offer::RwLock { .. } => vec![("rwlock", rwlock::Load::<Under<Plugin>>::contender(true))],
    }
}

/// The built-in suite called `name`.
pub fn suite_named<'a>(catalog: &'a mut [Suite], name: &str) -> &'a mut Suite {
    catalog.iter_mut().find(|suite| suite.name == name).expect("it is built in")
}

/// A user's lock as a default contender of the `mutex` suite.
pub fn user_mutex<L: Lock>(name: &str) -> Contender {
    Contender { name: name.into(), foreign: true, ..mutex::Load::<User<L>>::contender(true) }
}
