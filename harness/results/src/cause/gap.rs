//! The difference between two contenders' operations, part by part.

use crate::{CONTROL_SUFFIX, Goal, Part, Record, Status};

/// A part is named only if it is at least this share of the gap.
const LEAST_SHARE: f64 = 0.2;
/// Where a thread waits for a CPU for this share of its time, it is the CPUs that are scarce.
const MUCH_PREEMPTED: f64 = 0.25;

/// A time and half its 95% interval.
#[derive(Clone, Copy)]
pub struct Amount {
    pub ns: f64,
    pub margin_ns: f64,
}

impl Amount {
    fn minus(self, other: Amount) -> Amount {
        Amount { ns: self.ns - other.ns, margin_ns: self.margin_ns.hypot(other.margin_ns) }
    }

    fn is_clear(self) -> bool {
        self.ns.abs() > self.margin_ns
    }
}

/// Something that time can be lost to.
#[derive(Clone, Copy, PartialEq)]
pub enum Sink {
    Part(Part),
    /// Both together. Samples divide the two, so their sum is known better than either.
    SpinOrBounce,
    /// CPUs with nothing to run, though there are more threads than CPUs.
    Idle,
}

impl Sink {
    /// What `record` loses to it in each operation.
    fn of(self, record: &Record) -> Option<Amount> {
        let part = |part| Sink::Part(part).of(record);
        let observed = &record.observed;
        match self {
            Sink::Part(part) => Some(Amount {
                ns: record.part_ns(part)?,
                margin_ns: (*observed.ns_per_op_margin.as_ref()?.get(&part)?)?,
            }),
            Sink::SpinOrBounce => {
                let (spin, bounce) = (part(Part::Spin)?, part(Part::Bounce)?);
                let unsampled = (bounce.margin_ns.powi(2) - spin.margin_ns.powi(2)).max(0.0).sqrt();
                let margin_ns = unsampled.max(part(Part::Kernel)?.margin_ns);
                Some(Amount { ns: spin.ns + bounce.ns, margin_ns })
            }
            Sink::Idle => {
                let rate = record.throughput.ops_per_sec?;
                let ns = 1e9 * record.cpu_count() as f64 / rate.value();
                let all = Amount { ns, margin_ns: ns * (rate.value() / rate.interval()[0]? - 1.0) };
                let on_cpu = Part::ALL.into_iter().filter(|part| part.is_on_cpu());
                on_cpu.map(part).try_fold(all, |rest, part| Some(rest.minus(part?)))
            }
        }
    }
}

/// The one or two parts that make most of a gap.
pub struct LargestParts {
    pub named: Vec<(Sink, Amount)>,
    pub remainder: Remainder,
}

/// How the largest parts of a gap compare with the whole of it.
pub enum Remainder {
    Small,
    /// They are under half of it.
    Large,
    /// They exceed it, and this part makes up for some of that, if any one clearly does.
    Saved(Option<(Sink, Amount)>),
}

/// How much longer a loser's operation takes than a winner's.
pub struct Gap {
    pub total_ns: f64,
    /// Whether it is in the time of CPUs, not of threads. With more threads than CPUs, all that a
    /// thread does on a CPU makes others wait for one, so that wait is an effect and never a cause.
    pub of_cpus: bool,
    /// Each difference that is known, and whether it is more than noise.
    differences: Vec<(Sink, Amount, bool)>,
}

impl Gap {
    /// The gap in the goal of their `point`, if that is a mean.
    pub fn between(loser: &Record, winner: &Record, point: &[Record]) -> Option<Self> {
        let thread_gap_ns = loser.thread_ns_per_op()? - winner.thread_ns_per_op()?;
        let is_crowded = |record: &&Record| {
            // Where the wait for a CPU is unknown, having too few of them is taken to cause one.
            let preempted_ns = record.part_ns(Part::Preempted).unwrap_or(f64::MAX);
            record.is_crowded() && Some(preempted_ns / MUCH_PREEMPTED) > record.thread_ns_per_op()
        };
        let (total_ns, of_cpus) = match loser.standing.goal {
            Goal::P99 => return None,
            Goal::Cpu => (loser.standing.goal_ns?.value - winner.standing.goal_ns?.value, false),
            Goal::Throughput if [loser, winner].iter().any(is_crowded) => {
                (thread_gap_ns * loser.cpu_count() as f64 / loser.threads as f64, true)
            }
            Goal::Throughput => (thread_gap_ns, false),
        };
        // At an offered rate, the parts include readings of the CPU clock that the goal leaves out.
        if loser.standing.goal == Goal::Cpu && loser.load.offered_per_sec.is_some() {
            return Some(Gap { total_ns, of_cpus, differences: Vec::new() });
        }
        let counts = |part: &Part| match loser.standing.goal {
            Goal::Cpu => part.is_on_cpu() && ![Part::Think, Part::Hold].contains(part),
            _ => part.is_on_cpu() || !of_cpus,
        };
        let sinks = Part::ALL.into_iter().filter(counts).map(Sink::Part);
        let difference = |sink: Sink| {
            let ours = sink.of(loser)?;
            let difference = ours.minus(sink.of(winner)?);
            let controls = point
                .iter()
                .filter(|one| one.control && !one.is_remedy() && one.status == Status::Ok);
            let is_own = |control: &Record| match (sink.of(control), sink.of(&point[0])) {
                (Some(copy), Some(original)) if control.id.ends_with(CONTROL_SUFFIX) => {
                    // Within its margin, that noise is the baseline's own and says nothing of others.
                    let noise = copy.minus(original);
                    let applies =
                        noise.is_clear() || [&loser.id, &winner.id].contains(&&point[0].id);
                    !applies || difference.ns.abs() > noise.ns.abs()
                }
                (Some(yardstick), _) => {
                    difference.ns < 0.0 || ours.ns - yardstick.ns > ours.margin_ns
                }
                (None, _) => true,
            };
            Some((sink, difference, difference.is_clear() && controls.into_iter().all(is_own)))
        };
        let sinks = sinks.chain([Sink::SpinOrBounce]).chain(of_cpus.then_some(Sink::Idle));
        Some(Gap { total_ns, of_cpus, differences: sinks.filter_map(difference).collect() })
    }

    /// Whether any part of it was measured.
    pub fn has_parts(&self) -> bool {
        !self.differences.is_empty()
    }

    /// Whether `part` makes most of it, or may do so for all that is known.
    pub fn is_mostly(&self, part: Part) -> bool {
        let found = self.differences.iter().find(|(sink, ..)| *sink == Sink::Part(part));
        found.is_none_or(|(_, amount, _)| amount.ns > self.total_ns / 2.0)
    }

    /// Whether `part` is known to be too little of it to be named, even at the end of its margin.
    pub fn rules_out(&self, part: Part) -> bool {
        self.differences.iter().any(|&(sink, amount, _)| {
            sink == Sink::Part(part) && amount.ns + amount.margin_ns < LEAST_SHARE * self.total_ns
        })
    }

    /// The parts that make most of it, if any is beyond its margin.
    pub fn largest_parts(&self) -> Option<LargestParts> {
        let is_large = |&&(_, amount, clear): &&(Sink, Amount, bool)| {
            clear && amount.ns.abs() >= LEAST_SHARE * self.total_ns
        };
        let mut clear: Vec<_> = self
            .differences
            .iter()
            .filter(is_large)
            .map(|&(sink, amount, _)| (sink, amount))
            .collect();
        clear.sort_by(|a, b| b.1.ns.total_cmp(&a.1.ns));
        let sum = |parts: &[(Sink, Amount)]| parts.iter().map(|(_, amount)| amount.ns).sum::<f64>();
        let largest_without = |left_out: &[Sink]| -> Vec<_> {
            let is_kept =
                |(sink, amount): &(Sink, Amount)| !left_out.contains(sink) && amount.ns > 0.0;
            clear.iter().copied().filter(is_kept).take(2).collect()
        };
        let apart = largest_without(&[Sink::SpinOrBounce]);
        let together = largest_without(&[Sink::Part(Part::Spin), Sink::Part(Part::Bounce)]);
        let is_enough = sum(&apart) >= (0.6 * self.total_ns).min(sum(&together));
        let named = if is_enough { apart } else { together };
        let saving =
            clear.iter().rfind(|(sink, amount)| amount.ns < 0.0 && *sink != Sink::SpinOrBounce);
        let remainder = match sum(&named) / self.total_ns {
            1.15.. => Remainder::Saved(saving.copied()),
            ..0.5 => Remainder::Large,
            _ => Remainder::Small,
        };
        (!named.is_empty()).then_some(LargestParts { named, remainder })
    }
}
