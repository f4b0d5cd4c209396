//! How a workload becomes a contender.

use contend_locks::about::{About, Guarantee};
use contend_round::{Contender, Knob, Tuning, Workload, instantiate};

/// A workload that can say which algorithm it runs.
pub trait Entry: Workload {
    const ABOUT: About;
    /// Whether it is a yardstick rather than a choice.
    const CONTROL: bool = false;
    /// How it promises less than others of its suite, if its guarantees do not say.
    const WEAKER_CONTRACT: Option<&'static str> = None;

    /// The constants that `--tune` can set.
    fn knobs() -> Vec<Knob> {
        Vec::new()
    }

    fn contender(default: bool) -> Contender {
        Contender {
            name: Self::ABOUT.name.into(),
            summary: Self::ABOUT.summary.into(),
            guarantees: Self::ABOUT.guarantees.iter().map(|guarantee| guarantee.name()).collect(),
            default,
            control: Self::CONTROL,
            helper: Self::HELPER,
            foreign: false,
            plugin: None,
            optimistic: Self::ABOUT.guarantees.contains(&Guarantee::Consistent),
            weaker_contract: Self::WEAKER_CONTRACT
                .or_else(|| Self::ABOUT.guarantees.iter().find_map(|one| one.weakness())),
            caveat: None,
            knobs: Self::knobs(),
            tuning: Tuning::default(),
            bytes: Self::bytes,
            build: instantiate::<Self>,
        }
    }
}
