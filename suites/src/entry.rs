//! How a workload becomes a contender.

use contend_locks::about::{About, Guarantee};
use contend_results::Params;
use contend_round::{Contender, Instance, Knob, Setup, Tuning, Workload, instantiate};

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
        let mut contender = described(Self::ABOUT, Self::bytes, instantiate::<Self>, Self::knobs());
        (contender.default, contender.control, contender.helper) =
            (default, Self::CONTROL, Self::HELPER);
        contender.weaker_contract = Self::WEAKER_CONTRACT.or(contender.weaker_contract);
        contender
    }
}

/// The contender that `about` describes. It is apart so that it is compiled once.
#[inline(never)]
fn described(
    about: About,
    bytes: fn(&Params, usize) -> u64,
    build: fn(&Setup) -> Instance,
    knobs: Vec<Knob>,
) -> Contender {
    Contender {
        name: about.name.into(),
        summary: about.summary.into(),
        guarantees: about.guarantees.iter().map(|guarantee| guarantee.name()).collect(),
        default: false,
        control: false,
        helper: false,
        foreign: false,
        plugin: None,
        optimistic: about.guarantees.contains(&Guarantee::Consistent),
        weaker_contract: about.guarantees.iter().find_map(|one| one.weakness()),
        caveat: None,
        knobs,
        tuning: Tuning::default(),
        bytes,
        build,
    }
}
