//! One point of a plan.

use super::effort::Effort;
use super::select::Entrant;
use super::sweep::CpuChoice;
use super::timing::Timing;
use contend_results::{Cpu, Goal, OfferedLoad, Params, Record, Standing};
use contend_round::orders::Offer;
use contend_round::shape::Shapes;
use contend_round::{Pace, PluginFile, Suite};

/// A suite at one thread count, placement and set of parameters.
pub struct Point<'a> {
    /// The point's place in the plan.
    pub number: usize,
    /// The point's suite.
    pub suite: &'a Suite,
    /// What is measured there. The baseline comes first.
    pub entrants: Vec<Entrant<'a>>,
    pub(crate) cpu_choice: CpuChoice,
    /// Where helper threads run, if some contender has one.
    pub(crate) helper_cpu: Option<Cpu>,
    pub(crate) memory_node: Option<usize>,
    pub(crate) params: Params,
    /// The shapes of the parameters that are not constant.
    pub shapes: Shapes,
    /// The load, if the loop is open.
    pub(crate) offer: Option<Offer>,
    pub(crate) goal: Goal,
    pub(crate) timing: Timing,
    pub(crate) effort: Effort,
    /// Whether only throughput and counters are measured.
    pub(crate) quick: bool,
    /// The seed of its orders and draws.
    pub(crate) seed: u64,
}

impl Point<'_> {
    /// The number of workers.
    pub fn threads(&self) -> usize {
        self.cpu_choice.cpus.len()
    }

    /// The CPU of each worker.
    pub fn cpus(&self) -> &[Cpu] {
        &self.cpu_choice.cpus
    }

    /// The library of the user's critical section, if there is one.
    pub(crate) fn section_library(&self) -> Option<&PluginFile> {
        self.suite.section.as_ref()?.library()
    }

    pub(crate) fn pace(&self) -> Pace {
        (self.suite.pace)(&self.params, self.threads())
    }

    /// A few words that tell it from its neighbours in the plan.
    pub fn label(&self) -> String {
        let plural = if self.threads() == 1 { "" } else { "s" };
        let rate = self.offer.map(|offer| format!(", {}/s", offer.per_sec)).unwrap_or_default();
        format!(
            "{}, {} thread{plural}, {}{rate}",
            self.suite.name,
            self.threads(),
            self.cpu_choice.placements[0].name()
        )
    }

    /// The point's results, with no figures yet.
    pub(crate) fn planned(&self) -> Vec<Record> {
        let record = |entrant: &Entrant| Record {
            id: entrant.id.clone(),
            point: self.number,
            threads: self.threads(),
            placement: self.cpu_choice.placements[0].name().into(),
            same_placements: self.cpu_choice.placements[1..]
                .iter()
                .map(|other| other.name().into())
                .collect(),
            cpus: self.cpu_choice.cpus.iter().map(|cpu| cpu.id).collect(),
            memory_node: self.memory_node,
            params: self.params.clone(),
            shapes: self
                .shapes
                .iter()
                .map(|(name, shape)| (name.clone(), shape.text().into()))
                .collect(),
            shape_digests: self
                .shapes
                .iter()
                .filter_map(|(name, shape)| Some((name.clone(), shape.digest()?)))
                .collect(),
            control: entrant.control,
            weaker_contract: entrant.contender.weaker_contract.map(String::from),
            helper_cpu: self.helper_cpu.filter(|_| entrant.contender.helper).map(|cpu| cpu.id),
            load: OfferedLoad {
                offered_per_sec: self.offer.map(|offer| offer.per_sec),
                ..OfferedLoad::default()
            },
            standing: Standing { goal: self.goal, ..Standing::default() },
            ..Record::default()
        };
        self.entrants.iter().map(record).collect()
    }
}
