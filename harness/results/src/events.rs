//! The perf events of a run, and how far each is believed.

use serde::{Deserialize, Serialize};

/// An event beyond the standard ones.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct EventNotes {
    /// Its key in `counters_per_op`.
    pub name: String,
    /// What it counts; a user's event has none.
    pub meaning: Option<String>,
    /// Whether it is known to count cache-line transfers.
    pub transfers: bool,
    /// How far it is believed.
    pub trust: Trust,
    /// What it read in the self-check.
    pub evidence: Option<String>,
}

/// How far an event is believed.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Trust {
    /// It passed the self-check, or needs none.
    Trusted,
    /// The event is believed at points where it counted something.
    UnlessZero,
    /// It failed the self-check, and was not counted.
    Untrusted,
    /// The host refused it.
    Unavailable,
}
