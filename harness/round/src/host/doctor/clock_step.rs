//! Measures the step of the clock, to which every wait is rounded.
//!
//! The kernel states a resolution of 1 ns whatever the counter beneath it. So this times loops of
//! every length, and looks for times that never occur.

use crate::host::finding::Finding;
use std::hint::black_box;
use std::time::Instant;

/// A step of this many nanoseconds is a large part of a short wait or a hand-off.
const COARSE_NS: u64 = 20;

pub(super) fn check() -> Finding {
    const CHECK: &str = "clock step";
    let time_loop = |turns: u32| {
        let start = Instant::now();
        (0..turns % 1000).for_each(|turn| _ = black_box(turn));
        start.elapsed().as_nanos() as u64
    };
    match step_ns((0..8000).map(time_loop).collect()) {
        Some(ns) if ns < COARSE_NS => {
            Finding::ok(CHECK, format!("The clock steps by {ns} ns or less."))
        }
        ns => Finding::warning(
            CHECK,
            ns.map_or("The clock is very coarse.".into(), |ns| {
                format!("The clock steps by about {ns} ns.")
            }),
            "Each wait and hand-off time is rounded to that. Throughput is not affected.",
            "Disregard differences of one step between them.",
        ),
    }
}

/// The widest gap between the `times`, without the tenths at either end, where they are sparse.
fn step_ns(mut times: Vec<u64>) -> Option<u64> {
    times.sort_unstable();
    let tenth = times.len() / 10;
    let gaps = times[tenth..times.len() - tenth].windows(2).map(|pair| pair[1] - pair[0]);
    gaps.max().filter(|&gap| gap > 0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_step_is_found_despite_interrupts() {
        let found = |step: u64| {
            let rounded = (20..400).map(|ns| ns / step * step);
            step_ns(rounded.chain([9000, 70_000]).collect())
        };
        assert_eq!([1, 40, 1000].map(found), [Some(1), Some(40), None]);
    }
}
