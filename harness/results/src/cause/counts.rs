//! The counts that bear on a gap, and whether they agree with its timing.
//!
//! Counts have no intervals, so one exceeds another only by a wide step. A count that is not
//! believed, or that too few slices have, is unknown in a result, and so is never cited.
//!
//! | Count | Cited when |
//! |---|---|
//! | Transfers, and those between sockets | Timing blames moving lines, or the loser has clearly more. A queue that spins may be waiting for them. |
//! | Hand-offs between sockets | No event counts the transfers between sockets, timing blames spinning or moving lines, and the loser has clearly more. |
//! | Context switches | Timing blames the kernel or sleep, and the loser has clearly more. These need no PMU. |
//! | Cycles | There is room for them. Where timing blames spinning, the share that was spent spinning follows. They are called "user cycles" if they leave out the kernel. |
//!
//! Counts have no intervals. "Clearly more" therefore means a quarter more, and at least 0.1 more
//! for each operation, or 0.01 for switches. "No more" means at most 5% more. The sentence begins
//! with "Counters disagree" in three cases:
//!
//! | Timing | Counters | A possible reason |
//! |---|---|---|
//! | It blames moving lines. | No more lines move, and the lock moves no further. | `bounce` is a remainder, and has taken other time; or each transfer takes longer. |
//! | It rules out moving lines, and blames no waiting. | Clearly more lines move. | The transfers overlap with other work. |
//! | The loser is clearly longer on a CPU. | It takes no more cycles. | Its clock is slower, or a hypervisor took the time. |

use super::gap::{Gap, Sink};
use crate::{Distance, Method, Part, Record};

/// A count is clearly more than another from this factor on.
const MORE: f64 = 1.25;
/// Up to this factor it is no more.
const NO_MORE: f64 = 1.05;
/// Fewer further transfers or hand-offs than this, in an operation, explain nothing.
const LEAST_MOVES: f64 = 0.1;
/// The same for context switches, which cost far more.
const LEAST_SWITCHES: f64 = 0.01;

/// The loser's figure, and the winner's.
pub type Pair = [f64; 2];

/// What was counted for each operation.
pub enum Count {
    /// Transfers between cores, and those between sockets if they are known.
    Transfers(Pair, Option<Pair>),
    /// Transfers between sockets, where there is no total that holds them.
    CrossSocketTransfers(Pair),
    /// Hand-offs between sockets, where no event counts the transfers.
    CrossSocketHandoffs(Pair),
    /// Context switches.
    Switches(Pair),
    /// Cycles, and the share of them that was spent spinning if that is blamed.
    Cycles(Pair, Option<Pair>),
}

/// What the counts say of the parts that timing blames.
#[derive(Clone, Copy, PartialEq)]
pub enum Finding {
    /// More lines cross sockets, which may be what the loser waits for.
    MoreCrossings,
    /// More lines move between cores.
    MoreTransfers,
    /// The lock itself crosses sockets more often.
    MoreFarHandoffs,
    /// Timing blames moving lines, but no more of them move, and none further.
    NoMoreTransfers,
    /// More lines move, but timing leaves no room for that.
    UntimedTransfers,
    /// The loser is longer on a CPU, but for no more cycles.
    NoMoreCycles,
}

/// The one or two counts that say most about a gap.
pub struct Counts {
    /// What follows from them, beyond their sizes.
    pub finding: Option<Finding>,
    /// The first bears out the finding.
    pub cited: Vec<Count>,
}

/// Whether the loser's count is clearly more, and more by `least` at that.
fn is_more([ours, theirs]: Pair, least: f64) -> bool {
    ours >= MORE * theirs && ours - theirs >= least
}

fn is_no_more([ours, theirs]: Pair) -> bool {
    ours <= NO_MORE * theirs
}

/// The hand-offs for each operation that went as far as `nearest`, or further.
fn handoffs(record: &Record, nearest: Distance) -> Option<f64> {
    let counts = record.observed.handoffs_per_op.as_ref();
    let counts = counts.filter(|_| !record.is_perturbed("handoffs_per_op"))?;
    Some(counts.range(nearest..).map(|(_, each)| each).sum())
}

/// The share of the counted cycles that was spent spinning, if cycles raised the samples.
fn spun_cycles(record: &Record) -> Option<f64> {
    let observed = &record.observed;
    let kernel = (*observed.cpu_share.as_ref()?.get("kernel")?)?;
    let counted = if observed.user_mode_only { 1.0 - kernel } else { 1.0 };
    let is_sound =
        observed.attribution?.method == Method::Cycles && !record.is_perturbed("time_share");
    (is_sound && counted > 0.0).then_some(record.spin_share()? / counted)
}

impl Counts {
    /// Those that bear on the `gap` between `loser` and `winner`.
    pub fn of(gap: &Gap, loser: &Record, winner: &Record) -> Self {
        let pair = |of: &dyn Fn(&Record) -> Option<f64>| Some([of(loser)?, of(winner)?]);
        let counter = |name| pair(&|record| record.count_per_op(name));
        let more_moves = |counts: Option<Pair>| counts.filter(|&pair| is_more(pair, LEAST_MOVES));
        let named = gap.largest_parts().map(|parts| parts.named).unwrap_or_default();
        let blames = |sink| named.iter().any(|&(named, _)| named == sink);
        let blames_bounce = blames(Sink::Part(Part::Bounce));
        let blames_spin = blames(Sink::Part(Part::Spin)) || blames(Sink::SpinOrBounce);
        let blames_sleep = [Sink::Part(Part::Kernel), Sink::Part(Part::Asleep), Sink::Idle]
            .into_iter()
            .any(blames);

        let transfers = pair(&|record| record.observed.transfers_per_op);
        let crossings = pair(&|record| record.observed.cross_socket_transfers_per_op);
        let further = |distance| more_moves(pair(&|record| handoffs(record, distance)));
        let moves_more = more_moves(crossings).or(more_moves(transfers)).is_some();
        let far_handoffs = further(Distance::CrossSocket)
            .filter(|_| crossings.is_none() && !moves_more && (blames_bounce || blames_spin));
        let cycles = counter("cycles");
        // Cycles of user mode alone say nothing of time on a CPU.
        let runs_longer = !loser.observed.user_mode_only
            && counter("task_clock_ns").is_some_and(|ns| is_more(ns, 0.0));

        let finding = if runs_longer && cycles.is_some_and(is_no_more) {
            Some(Finding::NoMoreCycles)
        } else if far_handoffs.is_some() {
            Some(Finding::MoreFarHandoffs)
        } else if !moves_more {
            let is_refuted = transfers.is_some_and(is_no_more)
                && crossings.is_none_or(is_no_more)
                && further(Distance::SameSocket).is_none();
            (blames_bounce && is_refuted).then_some(Finding::NoMoreTransfers)
        } else if !blames_spin && gap.rules_out(Part::Bounce) {
            // Going to sleep and waking move lines too, in time that is not `bounce`.
            (!blames_sleep).then_some(Finding::UntimedTransfers)
        } else if more_moves(crossings).is_some() {
            Some(Finding::MoreCrossings)
        } else {
            Some(Finding::MoreTransfers)
        };

        let lines = far_handoffs.map(Count::CrossSocketHandoffs).or(match (transfers, crossings) {
            (Some(all), Some(far)) if far[0] > all[0] || far[1] > all[1] => {
                Some(Count::CrossSocketTransfers(far))
            }
            (Some(all), far) => Some(Count::Transfers(all, far)),
            (None, far) => far.map(Count::CrossSocketTransfers),
        });
        let lines =
            lines.filter(|_| finding.is_some() || blames_bounce || blames(Sink::SpinOrBounce));
        let switches = counter("context_switches")
            .filter(|&pair| blames_sleep && is_more(pair, LEAST_SWITCHES))
            .map(Count::Switches);
        let cycles =
            cycles.map(|all| Count::Cycles(all, pair(&spun_cycles).filter(|_| blames_spin)));
        let cited = match finding {
            Some(Finding::NoMoreCycles) => [cycles, None, None],
            Some(Finding::NoMoreTransfers | Finding::UntimedTransfers) => [lines, None, None],
            _ => [lines, switches, cycles],
        };
        Counts { finding, cited: cited.into_iter().flatten().take(2).collect() }
    }
}
