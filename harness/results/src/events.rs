//! The perf events of a run, and how far each is believed.

use serde::{Deserialize, Serialize};

/// An event beyond the standard ones, or a standard one that the host refused.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct EventNotes {
    /// Its key in `counters_per_op`.
    pub name: String,
    /// What it counts; only a transfer event has this.
    pub meaning: Option<String>,
    /// Whether it is known to count cache-line transfers.
    pub transfers: bool,
    /// How far it is believed.
    pub trust: Trust,
    /// What it read in the self-check.
    pub evidence: Option<String>,
    /// A sentence that says why it could not be opened, or could not be checked.
    pub reason: Option<String>,
    /// What `perf stat -e` takes for it: one code, or one for each kind of core.
    #[serde(default)]
    pub codes: Vec<String>,
}

/// How far an event is believed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Trust {
    /// It passed the self-check, or needs none.
    Trusted,
    /// The event is believed at points where it counted something.
    UnlessZero,
    /// It failed the self-check, and was not counted.
    Untrusted,
    /// The host refused it.
    #[default]
    Unavailable,
}
