//! How long a queue of requests takes to settle, and whether it ever does.

use super::pilot::Finding;
use crate::plan::Point;
use crate::round::orders::Lengths;
use crate::round::slice::Slice;

/// A warm-up lasts this many of the queue's relaxation times.
const RELAXATIONS: f64 = 3.0;
/// From this load up a contender is plainly saturated, and a short slice shows that.
const HOPELESS_LOAD: f64 = 1.1;
/// A slice has fallen behind when its workers have on average by this share of its length, or any
/// one of them has by the second.
const BEHIND: (f64, f64) = (0.02, 0.5);

/// The `closed`-loop finding for a contender that does `capacity` operations a second when it is never
/// idle, changed to suit the point's offered rate. No warm-up is longer than `longest_ns` for that.
pub(super) fn allow_for_queue(
    point: &Point,
    closed: Finding,
    capacity: f64,
    longest_ns: f64,
) -> Finding {
    let Some(offer) = point.offer else { return closed };
    let pace = point.pace();
    let service_ns = (1e9 / capacity).max(pace.serial_ns + pace.parallel_ns);
    settled(closed, service_ns, offer.per_sec / capacity, longest_ns)
}

/// Every slice starts with an empty queue, which is shorter than the steady one for about the
/// relaxation time of M/M/1: the service time over (1 - √load)² (Morse, 1955).
fn settled(closed: Finding, service_ns: f64, load: f64, longest_ns: f64) -> Finding {
    let needed_ns = RELAXATIONS * service_ns / (1.0 - load.sqrt()).max(0.0).powi(2);
    let queue_ns = if load < HOPELESS_LOAD { needed_ns.min(longest_ns) } else { 0.0 };
    let warm_ns = closed.lengths.warm_ns.max(queue_ns);
    Finding {
        lengths: Lengths { warm_ns, window_ns: closed.lengths.window_ns.max(queue_ns) },
        steady: if needed_ns <= warm_ns { closed.steady } else { Some(false) },
    }
}

/// How a contender bore its load. A stall puts a few slices behind, and too much load nearly all.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Backlog {
    /// It kept up, or the loop was closed.
    Bounded,
    /// It fell behind too often for its latency to have settled, and too seldom to be sure that it never would.
    Doubtful,
    /// It cannot keep up.
    Growing,
}

impl Backlog {
    pub fn of<'a>(slices: impl Iterator<Item = &'a Slice>) -> Self {
        let fell_behind = |slice: &Slice| {
            let behind = &slice.observed.served.behind;
            behind.iter().sum::<f64>() > BEHIND.0 * behind.len() as f64
                || behind.iter().any(|&share| share > BEHIND.1)
        };
        let behind: Vec<_> = slices.map(fell_behind).collect();
        match behind.iter().filter(|&&fell| fell).count() as f64 / behind.len().max(1) as f64 {
            0.8.. => Backlog::Growing,
            0.4.. => Backlog::Doubtful,
            _ => Backlog::Bounded,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fuller_queue_warms_up_for_longer_and_a_full_one_is_unsteady() {
        let closed =
            Finding { lengths: Lengths { warm_ns: 5e6, window_ns: 40e6 }, steady: Some(true) };
        let at = |load| {
            let Finding { lengths, steady } = settled(closed, 100e3, load, 500e6);
            ((lengths.warm_ns / 1e6).round(), steady)
        };
        assert_eq!([0.5, 0.9].map(at), [(5.0, Some(true)), (114.0, Some(true))]);
        assert_eq!([0.99, 1.05, 1.2].map(at), [500.0, 500.0, 5.0].map(|ms| (ms, Some(false))));
    }

    #[test]
    fn only_falling_behind_in_nearly_all_slices_is_saturation() {
        let backlog = |slices: &[&[f64]]| {
            let slice = |behind: &&[f64]| {
                let mut slice = Slice::default();
                slice.observed.served.behind = behind.to_vec();
                slice
            };
            Backlog::of(slices.iter().map(slice).collect::<Vec<_>>().iter())
        };
        assert_eq!(backlog(&[&[0.1, 0.0], &[0.05, 0.05]]), Backlog::Growing);
        assert_eq!(backlog(&[&[0.1, 0.0], &[0.05, 0.05], &[0.0, 0.0]]), Backlog::Doubtful);
        assert_eq!(backlog(&[&[0.9, 0.9], &[0.01, 0.02], &[0.0, 0.0]]), Backlog::Bounded);
        assert_eq!(backlog(&[&[]]), Backlog::Bounded);
        // One starved thread among many moves the average little.
        assert_eq!(backlog(&[&[[0.0; 99].as_slice(), &[0.9]].concat()]), Backlog::Growing);
    }
}
