//! Decides which slices count, from their labels and never from their rates.
//!
//! No rule here can leave a point without an interval. Each either leaves every round a slice of
//! every contender, or is dropped where it would leave too few rounds.
//!
//! **Lost time** is what something else took from the workers, by their own accounts. It is summed
//! over them, since any one can hold up all. Each is allowed 0.5% for interrupts, and 300 µs for
//! each of its own wake-ups. A slice does not count if it lost over 3% of its window more than its
//! contender's best slice of that round. One with a stall of its own shares the fate of the slice
//! before it, so that stalls keep their true share.
//!
//! **A round is busy** if even its best slices lost 20%, or if other programs took 20% of a
//! worker's CPU, by `/proc/stat`. That limit is 7% for workers that share CPUs. Busy rounds do not
//! count. If that would leave under three, or under a third, all count, and the point is
//! `disturbed` and has no verdict.
//!
//! **The core distance** is read around every slice on a virtual machine, whose CPUs move. Each
//! distance gets its own ratios, give or take a factor of 1.4. The commonest has the verdicts, and
//! others have a table of their own. If it has under a third of the rounds, or under five while two
//! are elsewhere, all distances are pooled. On bare metal, a change of distance shows a clock that
//! follows the load. That is the contender's own effect, so nothing is left out for it.
//!
//! Leaving out a slice that lost time narrows the interval beside a daemon, and removes a bias
//! against locks that queue.

use super::protocol::Round;
use contend_results::looks::FIRST_LOOK_ROUNDS;
use contend_results::{LEAST_ROUNDS, SetAside, median};
use contend_round::orders::Pass;
use contend_round::slice::Slice;
use std::collections::BTreeMap;

/// A slice is disturbed when its workers lost this share of its window.
pub(super) const DISTURBED_SHARE: f64 = 0.03;
/// A round is busy when they lost this share even in its best slices, or other programs had it of a CPU.
const BUSY_SHARE: f64 = 0.2;
/// Readings within this factor of a distance, either way, are of that distance.
const SAME_DISTANCE: f64 = 1.4;

/// A round, and those of its slices that count.
pub(super) type CountedRound<'a> = (&'a Round, Vec<&'a Slice>);

/// The slices of a point that count.
pub(super) struct Counted<'a> {
    /// Every round that was run.
    pub all: &'a [Round],
    pub rounds: Vec<CountedRound<'a>>,
    /// The core distance in those slices, unless they had several.
    pub distance_ns: Option<f64>,
    /// Whether the host was so busy that they support no verdict.
    pub disturbed: bool,
    /// The slices at each further distance that has enough rounds for an interval.
    pub elsewhere: Vec<Counted<'a>>,
}

fn is_near(ns: f64, distance_ns: f64) -> bool {
    (1.0 / SAME_DISTANCE..=SAME_DISTANCE).contains(&(ns / distance_ns))
}

/// The distances that `slices` are labelled with.
pub(super) fn distances<'a>(slices: impl IntoIterator<Item = &'a Slice>) -> Vec<f64> {
    slices.into_iter().flat_map(|slice| slice.distance_ns).flatten().collect()
}

/// The share of their windows that the throughput slices among `slices` lost.
pub(super) fn lost_share<'a>(slices: impl IntoIterator<Item = &'a Slice>) -> f64 {
    let counting = slices.into_iter().filter(|slice| slice.pass == Pass::Throughput);
    let add = |(lost, all), slice: &Slice| (lost + slice.lost_ns, all + slice.window_ns);
    let (lost_ns, timed_ns) = counting.fold((0.0, 1.0), add);
    lost_ns / timed_ns
}

/// The slices of `round` that `admit` lets in, less those that lost more time than their contender's
/// best did. There are none if that would leave out a contender.
fn least_disturbed(round: &Round, admit: impl Fn(&Slice) -> bool) -> Option<CountedRound<'_>> {
    let (mut labelled, mut best, mut share) = (Vec::new(), BTreeMap::new(), 0.0);
    for slice in round.turns.iter().flatten().filter(|slice| admit(slice)) {
        // A contender's own stall makes its slice longer, and so more likely to meet a disturbance.
        // Such a slice shares the fate of the one before it, so that stalls keep their true share.
        if slice.overrun_ns - slice.lost_ns < slice.window_ns / 4.0 {
            share = slice.lost_share();
        }
        if slice.pass == Pass::Throughput {
            best.entry(slice.contender)
                .and_modify(|best: &mut f64| *best = best.min(share))
                .or_insert(share);
        }
        labelled.push((slice, share));
    }
    let counts = |&(slice, share): &(&Slice, f64)| {
        slice.pass != Pass::Throughput || share <= best[&slice.contender] + DISTURBED_SHARE
    };
    let slices = labelled.into_iter().filter(counts).map(|(slice, _)| slice).collect();
    (best.len() == round.turns[0].len()).then_some((round, slices))
}

/// Whether so many rounds that are `kept` can stand for `all`.
fn are_enough(kept: usize, all: usize) -> bool {
    kept >= LEAST_ROUNDS.min(all) && 3 * kept >= all
}

/// The distances that `readings` gather at, commonest first.
fn usual_distances(mut readings: Vec<f64>) -> Vec<f64> {
    readings.sort_by(f64::total_cmp);
    let mut found = Vec::new();
    loop {
        let from = |start: usize| {
            let limit_ns = readings[start] * SAME_DISTANCE;
            &readings[start..readings.partition_point(|&ns| ns <= limit_ns)]
        };
        let Some(most) = (0..readings.len()).map(from).max_by_key(|near| near.len()) else {
            return found;
        };
        let distance_ns = most[most.len() / 2];
        readings.retain(|&ns| !is_near(ns, distance_ns));
        found.push(distance_ns);
    }
}

impl<'a> Counted<'a> {
    /// The slices of `all` that count, at a point that may be `crowded`.
    pub fn of(all: &'a [Round], crowded: bool) -> Self {
        let whole = || all.iter().filter_map(|round| least_disturbed(round, |_| true));
        let is_quiet = |(round, slices): &CountedRound| {
            // A rival gets less of a CPU that several workers share, and they cannot tell what it took.
            let others_share = round.others_share * if crowded { 3.0 } else { 1.0 };
            others_share.max(lost_share(slices.iter().copied())) <= BUSY_SHARE
        };
        let quiet: Vec<_> = whole().filter(is_quiet).collect();
        let disturbed = !are_enough(quiet.len(), all.len());
        let rounds = if disturbed { whole().collect() } else { quiet };
        let counted = |rounds, distance_ns| Counted {
            all,
            rounds,
            distance_ns,
            disturbed,
            elsewhere: Vec::new(),
        };

        let labels =
            rounds.iter().filter_map(|(_, slices)| median(distances(slices.iter().copied())));
        let usual = usual_distances(labels.collect());
        if usual.is_empty() {
            return counted(rounds, median(all.iter().filter_map(|round| round.distance_ns)));
        }
        let at = |distance_ns| {
            let is_there = |slice: &Slice| {
                slice.distance_ns.iter().flatten().all(|&ns| is_near(ns, distance_ns))
            };
            let there = rounds.iter().filter_map(|(round, _)| least_disturbed(round, is_there));
            counted(there.collect(), Some(distance_ns))
        };
        let mut each: Vec<_> = usual.into_iter().map(at).collect();
        each.sort_by_key(|one| std::cmp::Reverse(one.rounds.len()));
        // With so few rounds, Student's t would cost more than mixing the distances does.
        let are_few = each[0].rounds.len() < (FIRST_LOOK_ROUNDS - 1).min(rounds.len() - 1);
        if are_few || !are_enough(each[0].rounds.len(), rounds.len()) {
            return counted(rounds, None);
        }
        let commonest = each.remove(0);
        each.retain(|other| other.rounds.len() >= LEAST_ROUNDS);
        Counted { elsewhere: each, ..commonest }
    }

    /// How many throughput slices of `contender` do not count, and why.
    pub fn set_aside(&self, contender: usize) -> SetAside {
        let kept = self.rounds.iter().flat_map(|(_, slices)| slices);
        let kept =
            kept.filter(|slice| slice.contender == contender && slice.pass == Pass::Throughput);
        let taken = || self.all.iter().flat_map(|round| round.throughput_of(contender));
        let is_elsewhere = |slice: &&Slice| {
            self.distance_ns
                .is_some_and(|usual| distances([*slice]).iter().any(|&ns| !is_near(ns, usual)))
        };
        let other_distance = taken().filter(is_elsewhere).count();
        SetAside { disturbed: taken().count() - kept.count() - other_distance, other_distance }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A round of two turns of two contenders, at this distance.
    fn round(ns: f64) -> Round {
        let slice = |contender| Slice {
            contender,
            distance_ns: [Some(ns); 2],
            ..crate::made_up::slice(1e7, 2, 1000)
        };
        Round { turns: vec![vec![slice(0), slice(1)]; 2], ..Round::default() }
    }

    #[test]
    fn the_commoner_distance_leads_and_a_slice_that_had_both_counts_for_neither() {
        let mut rounds = [vec![round(29.0); 5], vec![round(120.0); 7]].concat();
        rounds[5].turns[0][0].distance_ns[0] = Some(29.0);
        let counted = Counted::of(&rounds, false);
        let sizes = |one: &Counted| (one.distance_ns, one.rounds.len());
        assert_eq!(
            [&counted, &counted.elsewhere[0]].map(sizes),
            [(Some(120.0), 7), (Some(29.0), 5)]
        );
        assert_eq!(counted.set_aside(0), SetAside { disturbed: 0, other_distance: 11 });
    }

    #[test]
    fn three_rounds_at_one_distance_do_not_stand_for_seven() {
        let counted = |near, far| {
            let rounds =
                [vec![round(29.0); near], vec![round(60.0); far], vec![round(120.0); far]].concat();
            Counted::of(&rounds, false).rounds.len()
        };
        assert_eq!([counted(3, 2), counted(5, 2)], [7, 5]);
    }

    #[test]
    fn a_slice_goes_for_the_time_that_it_lost_unless_it_is_the_best_or_has_a_stall() {
        let mut rounds = vec![round(60.0); 4];
        rounds[0].turns[0][1].lost_ns = 2e6;
        rounds[1].turns.iter_mut().for_each(|turn| turn[1].lost_ns = 2e6);
        let stalled = &mut rounds[2].turns[0][1];
        (stalled.window_ns, stalled.overrun_ns, stalled.lost_ns) = (3e7, 2e7, 2e6);
        rounds[3].others_share = 0.5;
        let counted = Counted::of(&rounds, false);
        assert_eq!((counted.rounds.len(), counted.disturbed), (3, false));
        assert_eq!([0, 1].map(|contender| counted.set_aside(contender).disturbed), [2, 3]);
    }
}
