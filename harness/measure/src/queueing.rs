//! How long a queue of requests takes to settle, and whether it ever does.

use super::pilot::PilotFinding;
use crate::plan::Point;
use contend_results::stats::{mean_and_variance, student};
use contend_round::arrivals::OVERHEAD_NS;
use contend_round::orders::Lengths;
use contend_round::slice::Slice;

/// A warm-up lasts this many of the queue's relaxation times.
const RELAXATIONS: f64 = 3.0;
/// From this load up a contender is plainly saturated, and a short slice shows that.
const HOPELESS_LOAD: f64 = 1.1;
/// A slice has fallen behind when its workers have, on average, by this share of its length.
const BEHIND: f64 = 0.02;
/// A worker is starved when it has fallen behind by this share.
const STARVED: f64 = 0.5;
/// Shares of a contender's slices.
const NEARLY_ALL: f64 = 0.8;
const OFTEN: f64 = 0.4;

/// The `closed`-loop finding for a contender that does `capacity` operations a second when it is never
/// idle, changed to suit the point's offered rate. No warm-up is longer than `longest_ns` for that.
pub(super) fn allow_for_queue(
    point: &Point,
    closed: PilotFinding,
    capacity: f64,
    longest_ns: f64,
) -> PilotFinding {
    let Some(offer) = point.offer else { return closed };
    let pace = point.pace();
    let capacity = 1e9 / (1e9 / capacity + OVERHEAD_NS / point.threads() as f64);
    let service_ns = (1e9 / capacity).max(pace.serial_ns + pace.parallel_ns);
    settled(closed, service_ns, offer.per_sec / capacity, longest_ns)
}

/// Every slice starts with an empty queue, which is shorter than the steady one for about the
/// relaxation time of M/M/1: the service time over (1 - √load)² (Morse, 1955).
fn settled(closed: PilotFinding, service_ns: f64, load: f64, longest_ns: f64) -> PilotFinding {
    let needed_ns = RELAXATIONS * service_ns / (1.0 - load.sqrt()).max(0.0).powi(2);
    let queue_ns = if load < HOPELESS_LOAD { needed_ns.min(longest_ns) } else { 0.0 };
    let warm_ns = closed.lengths.warm_ns.max(queue_ns);
    PilotFinding {
        lengths: Lengths { warm_ns, window_ns: closed.lengths.window_ns.max(queue_ns) },
        steady: if needed_ns <= warm_ns { closed.steady } else { Some(false) },
    }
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

    #[test]
    fn a_fuller_queue_warms_up_for_longer_and_a_full_one_is_unsteady() {
        let closed =
            PilotFinding { lengths: Lengths { warm_ns: 5e6, window_ns: 40e6 }, steady: Some(true) };
        let at = |load| {
            let PilotFinding { lengths, steady } = settled(closed, 100e3, load, 500e6);
            ((lengths.warm_ns / 1e6).round(), steady)
        };
        assert_eq!([0.5, 0.9].map(at), [(5.0, Some(true)), (114.0, Some(true))]);
        assert_eq!([0.99, 1.05, 1.2].map(at), [500.0, 500.0, 5.0].map(|ms| (ms, Some(false))));
    }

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
