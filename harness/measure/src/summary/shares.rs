//! Combines the scheduler's accounts and the samples into shares.

use super::counts::Usage;
use contend_results::{Attribution, Figures, Method};
use contend_round::host::activity::Activity;
use contend_round::host::counters::sampler::Samples;

/// The shares of wall time that workers spent in blocking calls that are no wait for the lock.
#[derive(Clone, Copy, Default)]
pub(crate) struct Blocked {
    /// While they held the lock.
    pub held: f64,
    /// Between operations.
    pub outside: f64,
}

/// `time_share`, `cpu_share` and how they were found.
pub(crate) fn attribute(
    usage: Usage,
    blocked: Blocked,
    samples: Samples,
    method: Method,
) -> (Option<Figures>, Option<Figures>, Attribution) {
    let count: u64 = samples.iter().sum();
    let kernel = usage.kernel_share();
    let user = |activity: Activity| {
        (1.0 - kernel) * samples[activity as usize] as f64 / count.max(1) as f64
    };
    let (spin, held, outside) =
        (user(Activity::Waiting), user(Activity::Holding), user(Activity::Outside));
    let sampled = samples.map(|hits| (1.0 - kernel) * margin(hits as f64, count as f64));
    let margin = sampled.into_iter().fold(margin(usage.kernel_ticks, usage.ticks), f64::max);
    let known = count > 0 && usage.ticks > 0.0;

    let on_cpu = [("spin", spin), ("kernel", kernel), ("held", held), ("outside", outside)];
    // Threads that hardly ran can lack samples; their wall time is accounted for all the same.
    let time_share = usage.asleep.filter(|_| known || usage.cpu < 0.1).map(|asleep| {
        // A blocking call is partly asleep and partly in the kernel, and is no wait in either.
        let wanted = blocked.held + blocked.outside;
        let from_asleep = wanted.min(asleep);
        let from_kernel = (wanted - from_asleep).min(usage.cpu * kernel);
        let found = if wanted > 0.0 { (from_asleep + from_kernel) / wanted } else { 0.0 };
        with_other(&[
            ("spin", usage.cpu * spin),
            ("asleep", asleep - from_asleep),
            ("kernel", usage.cpu * kernel - from_kernel),
            ("held", usage.cpu * held + found * blocked.held),
            ("outside", usage.cpu * outside + found * blocked.outside),
        ])
    });
    let margin = if known { margin } else { 1.0 };
    let attribution =
        Attribution { method, samples: count, time_margin: usage.cpu * margin, cpu_margin: margin };
    (time_share, known.then(|| with_other(&on_cpu)), attribution)
}

/// Half the 95% interval of a proportion (Agresti and Coull, 1998).
fn margin(hits: f64, trials: f64) -> f64 {
    let share = (hits + 2.0) / (trials + 4.0);
    1.96 * (share * (1.0 - share) / (trials + 4.0)).sqrt()
}

/// `parts`, and `other` to make 1. Readings are not simultaneous, so they may pass it slightly.
fn with_other(parts: &[(&str, f64)]) -> Figures {
    let sum: f64 = parts.iter().map(|(_, share)| share).sum();
    let all = parts.iter().copied().chain([("other", (1.0 - sum).max(0.0))]);
    all.map(|(name, share)| (name.into(), Some(share / sum.max(1.0)))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn percent(shares: Option<Figures>) -> Vec<(String, i32)> {
        let each =
            |(name, share): (String, Option<f64>)| (name, (100.0 * share.unwrap()).round() as i32);
        shares.unwrap().into_iter().map(each).filter(|&(_, percent)| percent > 0).collect()
    }

    fn named(shares: &[(&str, i32)]) -> Vec<(String, i32)> {
        shares.iter().map(|&(name, percent)| (name.into(), percent)).collect()
    }

    #[test]
    fn samples_divide_only_user_time() {
        let usage = Usage { cpu: 0.5, asleep: Some(0.3), ticks: 100.0, kernel_ticks: 20.0 };
        let (time, cpu, how) =
            attribute(usage, Blocked::default(), [100, 50, 200, 50], Method::Timer);
        // Other is the fifth spent preempted, and the lock's own path.
        let wall = [
            ("asleep", 30),
            ("held", 5),
            ("kernel", 10),
            ("other", 25),
            ("outside", 10),
            ("spin", 20),
        ];
        assert_eq!(percent(time), named(&wall));
        assert_eq!(
            percent(cpu),
            named(&[("held", 10), ("kernel", 20), ("other", 10), ("outside", 20), ("spin", 40)])
        );
        assert!((how.cpu_margin - 0.0785).abs() < 1e-3 && how.time_margin == how.cpu_margin / 2.0);
    }

    #[test]
    fn a_sleeping_flush_is_holding() {
        let usage = Usage { cpu: 0.08, asleep: Some(0.92), ticks: 8.0, kernel_ticks: 4.0 };
        let (time, ..) =
            attribute(usage, Blocked { held: 0.95, outside: 0.0 }, [10, 0, 0, 0], Method::CpuClock);
        assert_eq!(percent(time), named(&[("held", 95), ("kernel", 1), ("outside", 4)]));
    }

    #[test]
    fn a_sleeping_think_is_no_wait() {
        let usage = Usage { cpu: 0.05, asleep: Some(0.95), ticks: 8.0, kernel_ticks: 0.0 };
        let blocked = Blocked { held: 0.2, outside: 0.6 };
        let (time, ..) = attribute(usage, blocked, [10, 0, 0, 0], Method::CpuClock);
        assert_eq!(percent(time), named(&[("asleep", 15), ("held", 20), ("outside", 65)]));
    }

    #[test]
    fn without_samples_a_busy_thread_has_no_shares() {
        let usage = Usage { cpu: 1.0, asleep: Some(0.0), ticks: 100.0, kernel_ticks: 0.0 };
        let (time, cpu, _) = attribute(usage, Blocked::default(), [0; 4], Method::Cycles);
        assert_eq!((time, cpu), (None, None));
    }
}
