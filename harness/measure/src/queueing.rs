//! How long a queue of requests takes to settle, and whether it ever does.
//!
//! Every slice starts with an empty queue, which needs about three relaxation times to settle. That
//! time is taken as M/M/1's: the time of one operation over (1 − √load)², where the load is the
//! share of time that the workers, or the lock, were busy. If three rounds show that it is longer
//! than the warm-up and half the window, the point's slices are lengthened. It is *unsteady* if in
//! the end that is over one and a half times their whole length.
//!
//! A slice has fallen behind if its workers end, on average, over 2% of its length behind their
//! arrivals. A stall does that to a few slices, and a long queue to many. A contender is
//! *saturated* if four in five of its slices fell behind, and it also completed fewer requests than
//! were offered, beyond both the chance of arrivals and the scatter of its slices. So is one that
//! in four slices of five left some worker half a slice behind. From two in five, it is unsteady.

use super::protocol::Round;
use crate::plan::Point;
use contend_results::LEAST_ROUNDS;
use contend_results::stats::{mean_and_variance, student};
use contend_round::arrivals::Served;
use contend_round::orders::Lengths;
use contend_round::slice::Slice;

/// A warm-up lasts this many of the queue's relaxation times.
const RELAXATIONS: f64 = 3.0;
/// A slice has fallen behind when its workers have, on average, by this share of its length.
const BEHIND: f64 = 0.02;
/// A worker is starved when it has fallen behind by this share.
const STARVED: f64 = 0.5;
/// Shares of a contender's slices.
const NEARLY_ALL: f64 = 0.8;
const OFTEN: f64 = 0.4;

/// How long a queue takes to settle in `slices` of `point`, where `per_sec` requests arrive.
///
/// Every slice starts with an empty queue, which is shorter than the steady one for about the
/// relaxation time of M/M/1: the service time over (1 - √load)² (Morse, 1955).
pub(super) fn settling_ns(point: &Point, per_sec: f64, slices: &[&Slice]) -> f64 {
    let sum = |part: fn(&Served) -> u64| {
        slices.iter().map(|slice| part(&slice.observed.served)).sum::<u64>() as f64
    };
    let busy_share = 1.0 - sum(|served| served.idle_ns) / sum(|served| served.span_ns).max(1.0);
    let relaxation_ns =
        |load: f64, per_sec: f64| 1e9 * load / per_sec / (1.0 - load.sqrt()).powi(2);
    // Requests queue at each worker, and workers at the lock. That is no fuller than its holds
    // would make it, nor than M/M/1 is with so many busy workers in it.
    let (threads, held_share) = (point.threads() as f64, point.pace().serial_ns * per_sec / 1e9);
    let lock_load = if held_share < 1.0 {
        held_share.min(1.0 - 1.0 / (1.0 + busy_share * threads))
    } else {
        0.0
    };
    RELAXATIONS
        * relaxation_ns(busy_share, per_sec / threads).max(relaxation_ns(lock_load, per_sec))
}

/// Whether the first `rounds` show that the queue of `contender` would settle, but not in these `lengths`.
pub(super) fn needs_longer_slices(
    point: &Point,
    rounds: &[Round],
    contender: usize,
    lengths: Lengths,
) -> bool {
    point.offer.filter(|_| rounds.len() == LEAST_ROUNDS).is_some_and(|offer| {
        let slices: Vec<_> =
            rounds.iter().flat_map(|round| round.throughput_of(contender)).collect();
        settling_ns(point, offer.per_sec, &slices) > lengths.warm_ns + lengths.window_ns / 2.0
            && Backlog::of(&slices, offer.per_sec) != Backlog::Growing
    })
}

/// How a contender bore its load.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Backlog {
    /// It kept up.
    Bounded,
    /// It fell behind too often for its latency to have settled, and too seldom to be sure that it never would.
    Doubtful,
    /// It cannot keep up.
    Growing,
}

impl Backlog {
    /// Judges the `slices` in which `per_sec` requests were offered. A stall puts a few slices behind,
    /// and a long queue many. Only a growing one also leaves the contender short of what was offered.
    pub fn of(slices: &[&Slice], per_sec: f64) -> Self {
        let share_of_slices = |applies: fn(&[f64]) -> bool| {
            let count =
                slices.iter().filter(|slice| applies(&slice.observed.served.behind)).count();
            count as f64 / slices.len().max(1) as f64
        };
        let behind = share_of_slices(|lags| lags.iter().sum::<f64>() > BEHIND * lags.len() as f64);
        let starving = share_of_slices(|lags| lags.iter().any(|&lag| lag > STARVED));

        let shortfalls: Vec<_> =
            slices.iter().map(|slice| 1.0 - slice.ops_per_sec() / per_sec).collect();
        let (shortfall, variance) = mean_and_variance(&shortfalls);
        // How far the number of arrivals strays by chance, and how far the slices' scatter allows.
        let chance = (slices.iter().map(|slice| slice.window_ns).sum::<f64>() * per_sec / 1e9)
            .sqrt()
            .recip();
        let scatter = student(slices.len() as f64 - 1.0, 0.02).filter(|_| slices.len() > 2);
        let scatter = scatter.map_or(0.0, |t| t * variance.sqrt());

        if starving >= NEARLY_ALL || (behind >= NEARLY_ALL && shortfall > scatter.max(2.0 * chance))
        {
            Backlog::Growing
        } else if starving >= OFTEN || (behind >= OFTEN && shortfall > 2.0 * chance) {
            Backlog::Doubtful
        } else {
            Backlog::Bounded
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Judges slices of 100 ms at 20,000 requests a second, each with its requests done and its workers' lags.
    fn backlog(slices: &[(u64, &[f64])]) -> Backlog {
        let slice = |&(ops, lags): &(u64, &[f64])| {
            let mut slice = crate::made_up::slice(100e6, 1, ops);
            slice.observed.served.behind = lags.to_vec();
            slice
        };
        let slices: Vec<_> = slices.iter().map(slice).collect();
        Backlog::of(&slices.iter().collect::<Vec<_>>(), 20e3)
    }

    #[test]
    fn saturation_is_falling_behind_and_short_in_nearly_all_slices() {
        let (short, even) = ((1700, &[0.15][..]), (2000, &[0.0][..]));
        assert_eq!([&[short][..], &[short; 5]].map(backlog), [Backlog::Growing; 2]);
        assert_eq!(backlog(&[short, short, short, even, even]), Backlog::Doubtful);
        assert_eq!(backlog(&[(200, &[0.9]), even, even, even, even]), Backlog::Bounded);
    }

    #[test]
    fn a_long_queue_that_does_not_grow_is_no_saturation() {
        assert_eq!(
            backlog(&[1950, 2040, 1980, 2010, 1970].map(|ops| (ops, &[0.05][..]))),
            Backlog::Bounded
        );
    }

    #[test]
    fn one_starved_thread_among_many_is_saturation() {
        let lags = [[0.0; 99].as_slice(), &[0.9]].concat();
        assert_eq!(backlog(&[(1990, &lags)]), Backlog::Growing);
    }
}
