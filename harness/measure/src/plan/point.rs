//! One point of a plan.

use super::effort::Effort;
use super::select::Entrant;
use super::sweep::{CpuChoice, Worth};
use super::timing::Timing;
use contend_results::{Cpu, Goal, LeftOut, OfferedLoad, Params, Record, Standing};
use contend_round::orders::Offer;
use contend_round::shape::Shapes;
use contend_round::{Pace, Placement, PluginFile, Suite};

/// A suite at one thread count, placement and set of parameters.
pub struct Point<'a> {
    /// The point's place in the plan.
    pub number: usize,
    /// The number of its workload among the plan's. A workload's points are together, by thread count.
    pub workload: usize,
    /// What it is for, which decides when it is measured.
    pub worth: Worth,
    /// Whether the run is to measure it. Any other is measured only to refine a curve.
    pub is_planned: bool,
    /// The point's suite.
    pub suite: &'a Suite,
    /// What is measured there. The baseline comes first.
    pub entrants: Vec<Entrant<'a>>,
    pub(crate) cpu_choice: CpuChoice,
    /// Where helper threads run, if some contender has one.
    pub(crate) helper_cpu: Option<Cpu>,
    pub(crate) memory_node: Option<usize>,
    /// The workload's parameters.
    pub params: Params,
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

    /// The shapes of the work that the entrant of `record` does.
    pub(crate) fn shapes_of(&self, record: &Record) -> std::borrow::Cow<'_, Shapes> {
        let entrant = self.entrants.iter().find(|entrant| entrant.id == record.id);
        entrant
            .map_or(contend_round::Tuning::NONE, |entrant| &entrant.contender.tuning)
            .reshaped(&self.shapes)
    }

    /// The CPU of each worker.
    pub fn cpus(&self) -> &[Cpu] {
        &self.cpu_choice.cpus
    }

    /// Whether `placement` is one of the planned rules that give those CPUs.
    pub fn is_placed_by(&self, placement: Placement) -> bool {
        self.cpu_choice.placements.contains(&placement)
    }

    /// Whether it is a step of a curve that the run may add. With a fixed number of rounds none is, so
    /// that the plan decides the whole run.
    pub(crate) fn is_spare(&self) -> bool {
        !self.is_planned && self.worth <= Worth::Refinement && self.effort.rounds.is_none()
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

    /// How a run lists it while it has no results.
    pub(crate) fn left_out(&self) -> LeftOut {
        LeftOut {
            point: self.number,
            suite: self.suite.name.into(),
            threads: self.threads(),
            placement: self.cpu_choice.placements[0].name().into(),
        }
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
