//! What can be measured: suites and their contenders.

use super::parameter::Parameter;
use crate::instance::Instance;
use crate::plugin_file::PluginFile;
use crate::section::Section;
use crate::tuning::{Knob, Tuning};
use crate::workload::Setup;
use contend_results::input::{ThreadCount, same_name};
use contend_results::{Params, Result, refuse};

/// A workload and its contenders.
#[derive(Clone)]
pub struct Suite {
    /// The first half of its contenders' ids.
    pub name: &'static str,
    /// One line for `contend list` and reports.
    pub summary: &'static str,
    /// The suite's parameters.
    pub parameters: &'static [Parameter],
    /// The figures that the suite derives from its workload's tallies.
    pub metrics: &'static [Metric],
    /// The suite's contenders. The first is its baseline.
    pub contenders: Vec<Contender>,
    /// Roughly how long an operation takes with so many threads, which sets the length of a slice.
    pub pace: fn(&Params, usize) -> Pace,
    /// Checks parameters for a thread count before anything is measured. It may refuse
    /// them, or give warnings.
    pub vet: fn(&Params, usize) -> Result<Vec<String>>,
    /// Builds a contender from the library at [`Setup::plugin`], if the suite takes those.
    pub load: Option<fn(&Setup) -> Instance>,
    /// The user's critical section, which its contenders then guard.
    pub section: Option<Section>,
    /// The experiment that it replays, if it does.
    pub experiment: Option<Experiment>,
}

/// A published experiment. By default it runs at a few chosen points, not over a sweep.
#[derive(Clone, Copy)]
pub struct Experiment {
    /// The experiment's default workloads, as changes to the parameters' defaults. What the user sets comes first.
    pub cases: &'static [&'static [(&'static str, &'static str)]],
    /// The experiment's default thread counts, as far as the host has CPUs.
    pub threads: &'static [ThreadCount],
    /// Where and on what the figures were measured.
    pub source: &'static str,
    /// The figures, headings first.
    pub figures: &'static [&'static [&'static str]],
}

/// The nominal duration of one operation, and of building a contender.
#[derive(Clone, Copy, Debug, Default)]
pub struct Pace {
    /// Nanoseconds that threads cannot overlap: a hold, a flush.
    pub serial_ns: f64,
    /// Nanoseconds that threads can overlap.
    pub parallel_ns: f64,
    /// Nanoseconds to build one contender's state.
    pub setup_ns: f64,
}

/// A figure derived from [`Workload::tallies`](crate::Workload::tallies).
/// One named after a parameter is that parameter's achieved value.
#[derive(Clone, Copy, Debug)]
pub struct Metric {
    /// The metric's key in results.
    pub name: &'static str,
    /// The tally to divide. A contender that lacks it has no such metric.
    pub tally: &'static str,
    /// What to divide by.
    pub per: Per,
}

/// The denominator of a [`Metric`].
#[derive(Clone, Copy, Debug)]
pub enum Per {
    /// Seconds of the counting window, for a tally that the threads share.
    Second,
    /// Nothing: it is one of the workload's [`levels`](crate::Workload::levels).
    Level,
    /// Completed operations, for a tally of each worker's own.
    Op,
    /// Another tally.
    Tally(&'static str),
    /// Another tally, where both are kept only under a probe that [`AUDITS`](crate::Probe::AUDITS).
    Audited(&'static str),
}

/// One algorithm in a suite.
#[derive(Clone)]
pub struct Contender {
    /// The second half of the contender's id.
    pub name: String,
    /// One line for `contend list`.
    pub summary: String,
    /// The guarantees that the algorithm gives.
    pub guarantees: Vec<&'static str>,
    /// Whether the suite's bare name selects it.
    pub default: bool,
    /// Whether it is a yardstick rather than a choice, and so never wins.
    pub control: bool,
    /// Whether it has a thread besides the workers.
    pub helper: bool,
    /// Whether it is a user's code, whose memory must stay in place outside its slices.
    pub foreign: bool,
    /// The library that it is loaded from. It then joins any selection from its suite.
    pub plugin: Option<PluginFile>,
    /// Whether readers may see a write under way, or a copy. A user's section is not safe then.
    pub optimistic: bool,
    /// How it promises less than others of its suite do, as the clause that follows "but".
    pub weaker_contract: Option<&'static str>,
    /// A sentence to read before trusting its figures.
    pub caveat: Option<String>,
    /// The constants that `--tune` can set.
    pub knobs: Vec<Knob>,
    /// The knobs that are set, if it is a variant. It then joins any selection from its suite.
    pub tuning: Tuning,
    /// Estimates its memory from the parameters and the thread count.
    pub bytes: fn(&Params, usize) -> u64,
    /// Builds its state for one round.
    pub build: fn(&Setup) -> Instance,
}

impl Contender {
    /// Its name, without the knobs that make it a variant.
    pub fn algorithm(&self) -> &str {
        match self.name.split_once(':') {
            Some((original, _)) if self.is_variant() => original,
            _ => &self.name,
        }
    }

    /// Whether `--tune` made it from another contender.
    pub fn is_variant(&self) -> bool {
        !self.tuning.0.is_empty()
    }
}

impl Suite {
    /// Adds a contender, if a selector could name it and nothing else.
    pub fn add(&mut self, contender: Contender) -> Result<()> {
        let name = &contender.name;
        let plain = |c: char| c.is_alphanumeric() || "-_.".contains(c);
        if contender.plugin.is_some()
            && (name.contains(char::is_control) || name.ends_with(contend_results::CONTROL_SUFFIX))
        {
            refuse!("{name:?} cannot be a contender's name: rename the file");
        } else if name.is_empty() || (contender.plugin.is_none() && !name.chars().all(plain)) {
            refuse!("the name '{name}' must be made of letters, digits, '-', '_' and '.'");
        } else if self.contenders.iter().any(|other| same_name(&other.name, name)) {
            refuse!("there is already a contender '{}'", self.id(&contender));
        }
        self.contenders.push(contender);
        Ok(())
    }

    /// The id of one of this suite's contenders, such as `mutex/ticket`.
    pub fn id(&self, contender: &Contender) -> String {
        format!("{}/{}", self.name, contender.name)
    }
}
