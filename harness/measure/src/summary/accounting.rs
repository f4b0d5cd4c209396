//! Accounts for every nanosecond of an operation.
//!
//! The scheduler's accounts divide a thread's time into user, kernel, asleep and preempted. What is
//! known best is then taken out first: the given work, the contender's cost when it ran alone, and
//! the sampled share of spinning. The user time that is left is what moving cache lines added.
//!
//! The worker that runs alone uses the same state, so a lock that is sized for all its threads
//! costs what it does. Meanwhile the other CPUs are kept as busy as the contender keeps them, with
//! work that touches no memory. `lock` also has the harness's loop, which `mutex/none` shows, and
//! all of a `--section` or a PostgreSQL structure, simulated misses included.
//!
//! **Where all are known, the parts add up, because `bounce` is a remainder.** It therefore takes
//! whatever else slows a contender's code only in company: a sibling thread's use of the core, a
//! cache that went cold during a sleep, or the misses of an earlier store that stall the think.
//! Where readings disagree, the better-known part is served first, and none is negative. With all
//! threads on one CPU, `bounce` is 0 and the remainder goes to `lock`.
//!
//! `ns_per_op_margin` has half of each part's 95% interval. It allows for how rounds differ, for
//! the number of samples and ticks, and for an error of at least 1% in the work. One round gives no
//! margins, and `--quick` gives no parts. A part that no sample, tick or solo measured is `null`,
//! and so is the remainder.
//!
//! The tick comes only a few hundred times a second, so `kernel` is the least precise part, and its
//! margin is in `bounce`'s too. Two things help:
//!
//! - Threads that mostly sleep meet few ticks. With a think of 5 µs or more, user time is then the
//!   think's known length over its share of the samples, if that has the smaller margin.
//! - A call that sets a timer puts off the tick until it has returned, so the kernel's own accounts
//!   miss most of it. `catcache` times those calls itself. The timer calls of your own code may be
//!   counted as `lock`.
//!
//! Where transfer events are trusted, `transfers_per_op` is the sum of the load events, of the
//! store events or of the fills, whichever is greatest. `ns_per_transfer` is `bounce` over that. It
//! is only a guide to what one costs: transfers also happen while a thread spins, and `bounce`
//! takes other time too.
//!
//! Where the workers are on several sockets, `cross_socket_transfers_per_op` is the greater of
//! `load_hitm_remote` and `rfo_hitm_remote`, or on Arm `remote_access`. It is `null` on AMD, whose
//! events do not say which socket supplied a line. Either total is `null` if a trusted event that
//! it needs has no count.

use super::counts::Usage;
use super::perturbation::Passes;
use super::series::Series;
use super::work::{Given, GivenWork};
use crate::plan::Point;
use contend_results::stats::student;
use contend_results::{Attribution, Figures, Method, Part, Parts, Record};
use contend_round::host::activity::Activity;
use contend_round::host::counters::sampler::Samples;
use contend_round::metering::{ASLEEP_NS, CPU_NS};
use contend_round::slice::Slice;

/// A solo that is asleep for this share of its time makes system calls.
const LEAST_ASLEEP: f64 = 0.01;
/// Fewer ticks in the kernel than this, in the short time of a solo, may all be interrupts.
const LEAST_KERNEL_TICKS: f64 = 3.0;

/// What was measured of one contender. Times are for each operation.
#[derive(Clone, Copy, Debug, Default)]
struct Evidence {
    /// The threads over their throughput.
    total_ns: f64,
    cpu_ns: f64,
    /// The part of the total that threads cannot have had a CPU for, since they outnumber the CPUs.
    without_cpu_ns: f64,
    /// `None` where the kernel cannot tell a sleeping thread from a preempted one.
    asleep_ns: Option<f64>,
    /// The kernel's share of the CPU time.
    kernel_share: f64,
    work: GivenWork,
    /// The share of blocked work that is on the CPU, going to sleep and waking.
    blocked_on_cpu: f64,
    /// The user time beyond the given work, when one worker ran alone.
    solo_ns: Option<f64>,
    /// What an open loop adds to that, which is no part of the contender.
    pacer_ns: f64,
    /// The share of user time that was spent waiting.
    spin_share: f64,
    /// Whether all threads were on one CPU, so that no cache line could move.
    one_cpu: bool,
}

/// Takes up to `wanted_ns` out of the `sources`, emptying each before the next.
fn take<const N: usize>(wanted_ns: f64, sources: [&mut f64; N]) -> f64 {
    sources.into_iter().fold(0.0, |taken_ns, source| {
        let part_ns = (wanted_ns - taken_ns).clamp(0.0, *source);
        *source -= part_ns;
        taken_ns + part_ns
    })
}

impl Evidence {
    /// Makes `part` unknown, since nothing sampled it. Its time fell to the remainder, which is then unknown too.
    fn forget(&self, part: Part, parts: &mut Parts) {
        let remainder = if self.one_cpu { Part::Lock } else { Part::Bounce };
        parts.extend([(part, None), (remainder, None)]);
    }

    /// The shares of CPU time that the `parts` have, if all are known.
    fn cpu_shares(&self, parts: &Parts) -> Option<Figures> {
        let mut on_cpu = parts.clone();
        on_cpu.retain(|part, _| part.is_on_cpu());
        for (part, given) in [(Part::Think, self.work.think), (Part::Hold, self.work.hold)] {
            let busy_ns = parts[&part].map(|ns| (ns - given.blocked_ns).max(0.0));
            // What work that blocks does on a CPU is the kernel's, as a profiler would see it.
            let waking_ns = given.blocked_ns * self.blocked_on_cpu;
            on_cpu.insert(part, busy_ns);
            on_cpu.insert(Part::Kernel, on_cpu[&Part::Kernel].map(|ns| ns + waking_ns));
        }
        let shares = shares(&on_cpu, self.cpu_ns.max(f64::MIN_POSITIVE));
        shares.values().all(Option::is_some).then_some(shares)
    }

    fn parts(&self) -> Parts {
        // The accounts of a starved thread are partly estimated, and the work is surely done.
        // But work is timed apart, perhaps while the CPU was slow, so it cannot pass what the CPUs had.
        let cpu = self.cpu_ns.max(self.work.busy_ns()).min(self.total_ns - self.without_cpu_ns);
        let mut asleep = self.asleep_ns.unwrap_or(f64::MAX).clamp(0.0, self.total_ns - cpu);
        let preempted = self.total_ns - cpu - asleep;
        let (mut user, mut kernel) = (cpu * (1.0 - self.kernel_share), cpu * self.kernel_share);
        let sampled_spin = user * self.spin_share;
        // Where the work as timed is more than there is room for, think and hold shrink alike.
        let room = (cpu / self.work.busy_ns().max(f64::MIN_POSITIVE)).min(1.0);
        // Ticks are few, so whatever is known better may also come out of the kernel's part.
        let [think, hold] =
            [self.work.think, self.work.hold].map(|Given { busy_ns, blocked_ns }| {
                let waking_ns = blocked_ns * self.blocked_on_cpu;
                take(room * busy_ns, [&mut user, &mut kernel])
                    + take(waking_ns, [&mut kernel, &mut user])
                    + take(blocked_ns - waking_ns, [&mut asleep, &mut kernel, &mut user])
            });
        let mut lock = take(self.solo_ns.unwrap_or(0.0), [&mut user, &mut kernel]);
        let think = think + take(self.pacer_ns, [&mut user]);
        let spin = take(sampled_spin, [&mut user]);
        if self.one_cpu {
            lock += std::mem::take(&mut user);
        }
        let (user_is_known, off_is_known) =
            (self.one_cpu || self.solo_ns.is_some(), self.asleep_ns.is_some());
        Parts::from([
            (Part::Think, Some(think)),
            (Part::Hold, Some(hold)),
            (Part::Lock, user_is_known.then_some(lock)),
            (Part::Bounce, user_is_known.then_some(user)),
            (Part::Spin, Some(spin)),
            (Part::Asleep, off_is_known.then_some(asleep)),
            (Part::Kernel, Some(kernel)),
            (Part::Preempted, off_is_known.then_some(preempted)),
        ])
    }
}

/// Half the 95% interval of one sum over another, from how the rounds of `series` differ.
/// `of_slice` gives a slice's part in each sum. A single round has no interval.
fn margin_over_rounds(series: &Series, of_slice: impl Fn(&Slice) -> (f64, f64)) -> Option<f64> {
    let sum = |slices: &[&Slice]| {
        slices.iter().map(|slice| of_slice(slice)).fold((0.0, 0.0), |a, b| (a.0 + b.0, a.1 + b.1))
    };
    let rounds: Vec<_> = series.rounds.iter().map(|(_, slices)| sum(slices)).collect();
    let ((over, under), count) = (sum(&series.all().collect::<Vec<_>>()), rounds.len() as f64);
    let t = student(count - 1.0, 0.05).filter(|_| under > 0.0)?;
    let squares: f64 = rounds.iter().map(|round| (round.0 - round.1 * over / under).powi(2)).sum();
    Some(t * (squares * count / (count - 1.0)).sqrt() / under)
}

/// Half the 95% interval of a share that was sampled. With few hits it reaches as far up as
/// Poisson's does; with none, the share is taken to be none but for one sample.
fn margin_of_share(hits: f64, trials: f64) -> f64 {
    let few = if hits > 0.0 { 2.7 } else { 1.0 };
    let spread = (hits * (1.0 - hits / trials.max(1.0))).max(0.0).sqrt();
    ((1.96 * spread + few) / trials.max(1.0)).min(1.0)
}

/// The kernel's share of the CPU time of an operation, and its margin.
///
/// Threads that mostly sleep meet few ticks. If their `think` is long, it is a better ruler: its
/// length is known, and the samples say what share of user time it is.
fn kernel_share(usage: Usage, cpu_ns: f64, think_ns: f64, samples: Samples) -> (f64, f64) {
    /// The samples outside the lock include the harness's loop, which is nothing beside this.
    const LONG_THINK_NS: f64 = 5e3;
    let by_ticks = (usage.kernel_share(), margin_of_share(usage.kernel_ticks, usage.ticks));
    let (thinking, all) =
        (samples[Activity::Outside as usize] as f64, samples.iter().sum::<u64>() as f64);
    if think_ns < LONG_THINK_NS || thinking == 0.0 {
        return by_ticks;
    }
    let user = think_ns * all / thinking / cpu_ns;
    let margin = user * margin_of_share(all - thinking, all) * all / thinking;
    if margin < by_ticks.1 { ((1.0 - user).max(0.0), margin) } else { by_ticks }
}

/// The share of the workers' wall time in `slice` that the scheduler's account `name` has.
fn share_of(Slice { metered, .. }: &Slice, name: &str) -> f64 {
    metered.counts.get(name).copied().flatten().unwrap_or(0.0) / metered.wall_ns.max(1.0)
}

/// The margin of the time for each operation that has this `share` of a slice's wall time.
fn time_margin(series: &Series, share: impl Fn(&Slice) -> f64) -> Option<f64> {
    margin_over_rounds(series, |slice| {
        (share(slice) * slice.window_ns * slice.done.len() as f64, slice.total().ops as f64)
    })
}

/// The margin of the CPU time for each operation, less any spinning until the next request.
fn cpu_margin(point: &Point, series: &Series) -> Option<f64> {
    let spins_when_idle = point.offer.is_some_and(|offer| !offer.asleep);
    time_margin(series, |slice| {
        let idle = slice.observed.served.idle_share();
        share_of(slice, CPU_NS) - if spins_when_idle { idle } else { 0.0 }
    })
}

/// What is learnt from one worker running alone.
#[derive(Clone, Copy)]
struct Solo {
    /// The user time of an operation, beyond its given work.
    cost_ns: f64,
    margin_ns: Option<f64>,
    /// The share of its blocked work that was on the CPU.
    blocked_on_cpu: f64,
}

fn alone(point: &Point, record: &Record, throughput: &Series, solo: &Series) -> Option<Solo> {
    let usage = Usage::of(&solo.all().collect::<Vec<_>>()).filter(|_| solo.ops() > 0.0)?;
    let op_ns = solo.timed_ns() / solo.ops();
    let work = GivenWork::of(point, record, throughput, solo, op_ns);
    let cpu_ns = usage.cpu * op_ns;
    let calls_kernel =
        usage.kernel_ticks >= LEAST_KERNEL_TICKS || usage.asleep > Some(LEAST_ASLEEP);
    let (kernel_share, kernel_margin) = match calls_kernel {
        true => (usage.kernel_share(), margin_of_share(usage.kernel_ticks, usage.ticks)),
        false => (0.0, 0.0),
    };
    let asleep_ns = usage.asleep.map(|share| share * op_ns);
    let evidence = Evidence {
        total_ns: op_ns,
        cpu_ns,
        asleep_ns,
        kernel_share,
        work,
        one_cpu: true,
        ..Evidence::default()
    };
    let blocked_ns = (work.think.blocked_ns + work.hold.blocked_ns).max(1.0);
    let parts = evidence.parts();
    let cost_ns = parts[&Part::Lock]?;
    // Ticks divide only what the given work leaves.
    let by_ticks_ns = (cpu_ns * kernel_margin).min(cost_ns + parts[&Part::Kernel]?);
    Some(Solo {
        cost_ns,
        margin_ns: cpu_margin(point, solo).map(|ns| ns.hypot(by_ticks_ns)),
        blocked_on_cpu: (1.0 - asleep_ns.unwrap_or(op_ns - cpu_ns) / blocked_ns).clamp(0.0, 1.0),
    })
}

/// The share of user time that was sampled waiting, and its margin.
fn spin_share(record: &Record, passes: &Passes) -> (f64, f64) {
    let waiting = |samples: [u64; 4]| {
        (samples[Activity::Waiting as usize] as f64, samples.iter().sum::<u64>() as f64)
    };
    let (hits, all) = waiting(passes.sampling.observed().samples);
    let share = hits / all.max(1.0);
    let over_rounds = margin_over_rounds(&passes.sampling, |slice| waiting(slice.observed.samples))
        .filter(|_| passes.sampling.rounds.len() > 2);
    // If sampling changed the rate, all of the change may have been in the spinning.
    let rate = |series: &Series| series.ops().max(1.0) / series.timed_ns();
    let distortion = match record.is_perturbed("time_share") {
        true => (1.0 - share) * (rate(&passes.throughput) / rate(&passes.sampling) - 1.0).abs(),
        false => 0.0,
    };
    (share, margin_of_share(hits, all).max(over_rounds.unwrap_or(0.0)).max(distortion).min(1.0))
}

/// Each of the `parts` that has a share of its own, and `other` for the rest, over `total_ns`.
fn shares(parts: &Parts, total_ns: f64) -> Figures {
    let named = || parts.iter().filter_map(|(part, &ns)| Some((part.share_name()?, ns)));
    let sum_ns: Option<f64> = named().map(|(_, ns)| ns).sum();
    // Readings are not simultaneous, so they may pass their total slightly.
    let total_ns = total_ns.max(sum_ns.unwrap_or(0.0));
    let all = named().chain([("other", sum_ns.map(|ns| total_ns - ns))]);
    all.map(|(name, ns)| (name.into(), ns.map(|ns| ns / total_ns))).collect()
}

/// Gives `record` its `ns_per_op` and the same as shares, if it was sampled by `method`. Call it
/// after its other observations are in.
pub(super) fn add_parts(record: &mut Record, point: &Point, passes: &Passes, method: Method) {
    let throughput = &passes.throughput;
    let usage = Usage::of(&throughput.all().collect::<Vec<_>>());
    let (Some(usage), Some(total_ns), Some(_)) =
        (usage, record.thread_ns_per_op(), passes.sampling.all().next())
    else {
        return;
    };
    let solo = alone(point, record, throughput, &passes.solo);
    let open_solo = point.offer.and_then(|_| alone(point, record, throughput, &passes.open_solo));
    // Without an open solo, what the loop adds could not be told from moving cache lines.
    let solo = solo.filter(|_| point.offer.is_none() || open_solo.is_some());
    let pacer_ns =
        open_solo.zip(solo).map_or(0.0, |(open, closed)| (open.cost_ns - closed.cost_ns).max(0.0));
    // One thread has nobody to wait for, though a lock that cannot be tried is marked as if it had.
    let (spin_share, spin_margin) =
        if record.threads > 1 { spin_share(record, passes) } else { (0.0, 0.0) };
    let work = GivenWork::of(point, record, throughput, throughput, total_ns);
    let cpu_ns = usage.cpu * total_ns;
    let samples = passes.sampling.observed().samples;
    // At an offered rate, the think includes idling, whose length differs from slice to slice.
    let ruler_ns = if point.offer.is_none() { work.think.busy_ns } else { 0.0 };
    let (kernel_share, kernel_margin) = kernel_share(usage, cpu_ns, ruler_ns, samples);
    let evidence = Evidence {
        total_ns,
        cpu_ns,
        without_cpu_ns: total_ns * (1.0 - record.cpu_count() as f64 / record.threads as f64),
        asleep_ns: usage.asleep.map(|share| share * total_ns),
        kernel_share,
        work,
        blocked_on_cpu: solo.map_or(0.0, |solo| solo.blocked_on_cpu),
        solo_ns: solo.map(|solo| solo.cost_ns),
        pacer_ns,
        spin_share,
        one_cpu: record.cpu_count() == 1,
    };
    let mut parts = evidence.parts();
    if record.threads > 1 && samples == Samples::default() {
        evidence.forget(Part::Spin, &mut parts);
    }
    if usage.ticks == 0.0 && kernel_margin >= 1.0 {
        evidence.forget(Part::Kernel, &mut parts);
    }

    let cpu = cpu_margin(point, throughput);
    let with_cpu = |share: f64, margin: f64| cpu.map(|ns| (share * ns).hypot(margin));
    let kernel_ns = cpu_ns * kernel_margin;
    let spin_ns = evidence.cpu_ns * (1.0 - evidence.kernel_share) * spin_margin;
    let of_work = |part| parts[&part].map(|ns| work.error * ns);
    let work_ns = work.error * work.busy_ns();
    let rest =
        with_cpu((1.0 - evidence.kernel_share) * (1.0 - spin_share), kernel_ns.hypot(spin_ns));
    let solo_ns = solo.and_then(|solo| solo.margin_ns);
    let unshared_ns = open_solo.or(solo).and_then(|solo| solo.margin_ns);
    let (lock, bounce) = match evidence.one_cpu {
        true if point.offer.is_none() => (rest, Some(0.0)),
        true => (solo_ns, Some(0.0)),
        false => (solo_ns, rest.zip(unshared_ns).map(|(rest, unshared)| rest.hypot(unshared))),
    };
    let preempted_share =
        |slice: &Slice| 1.0 - share_of(slice, CPU_NS) - share_of(slice, ASLEEP_NS);
    let margins = [
        (Part::Think, of_work(Part::Think)),
        (Part::Hold, of_work(Part::Hold)),
        (Part::Lock, lock.map(|ns| ns.hypot(work_ns))),
        (Part::Bounce, bounce),
        (Part::Spin, with_cpu(spin_share, spin_ns)),
        (Part::Asleep, time_margin(throughput, |slice| share_of(slice, ASLEEP_NS))),
        (Part::Kernel, with_cpu(evidence.kernel_share, kernel_ns)),
        (Part::Preempted, time_margin(throughput, preempted_share)),
    ];
    let observed = &mut record.observed;
    observed.ns_per_transfer = parts[&Part::Bounce]
        .filter(|&ns| bounce.is_some_and(|margin| ns > margin))
        .zip(observed.transfers_per_op.filter(|&each| each > 0.0))
        .map(|(ns, transfers)| ns / transfers);
    observed.ns_per_op_margin =
        Some(margins.map(|(part, margin)| (part, parts[&part].and(margin))).into());
    let cpu_margin = spin_margin.max(kernel_margin);
    let (samples, time_margin) = (samples.iter().sum(), usage.cpu * cpu_margin);
    observed.attribution = Some(Attribution { method, samples, time_margin, cpu_margin });
    observed.time_share = Some(shares(&parts, total_ns));
    observed.cpu_share = evidence.cpu_shares(&parts);
    observed.ns_per_op = Some(parts);
}

#[cfg(test)]
mod tests {
    use super::*;

    fn busy(think_ns: f64, hold_ns: f64) -> GivenWork {
        let given = |busy_ns| Given { busy_ns, blocked_ns: 0.0 };
        GivenWork { think: given(think_ns), hold: given(hold_ns), ..GivenWork::default() }
    }

    /// Think, hold, lock, bounce, spin, asleep, kernel and preempted.
    fn rounded(evidence: Evidence) -> Vec<Option<f64>> {
        evidence.parts().into_values().map(|ns| ns.map(f64::round)).collect()
    }

    fn contended() -> Evidence {
        Evidence {
            total_ns: 1000.0,
            cpu_ns: 500.0,
            without_cpu_ns: 0.0,
            asleep_ns: Some(100.0),
            kernel_share: 0.1,
            work: busy(200.0, 50.0),
            blocked_on_cpu: 0.0,
            solo_ns: Some(20.0),
            pacer_ns: 0.0,
            spin_share: 0.2,
            one_cpu: false,
        }
    }

    #[test]
    fn bounce_is_the_user_time_that_a_solo_does_not_need() {
        let expected = [200.0, 50.0, 20.0, 90.0, 90.0, 100.0, 50.0, 400.0];
        assert_eq!(rounded(contended()), expected.map(Some));
    }

    #[test]
    fn accounts_that_fall_short_of_the_work_do_not_shorten_it() {
        let parts = rounded(Evidence { cpu_ns: 220.0, asleep_ns: Some(780.0), ..contended() });
        assert_eq!((parts[0], parts[1], parts[5]), (Some(200.0), Some(50.0), Some(750.0)));
        let parts = rounded(Evidence { total_ns: 200.0, ..contended() });
        assert_eq!(parts[..2], [Some(160.0), Some(40.0)]);
    }

    #[test]
    fn work_that_was_timed_too_long_gets_no_more_than_the_cpus_had() {
        let (work, asleep_ns) = (busy(100.0, 400.0), Some(0.0));
        let four_on_one = Evidence { without_cpu_ns: 750.0, work, asleep_ns, ..contended() };
        let parts = rounded(Evidence { cpu_ns: 250.0, ..four_on_one });
        assert_eq!((parts[0], parts[1], parts[7]), (Some(50.0), Some(200.0), Some(750.0)));
    }

    #[test]
    fn an_open_loops_own_time_is_think() {
        let parts = rounded(Evidence { pacer_ns: 60.0, ..contended() });
        assert_eq!(parts[..4], [260.0, 50.0, 20.0, 30.0].map(Some));
    }

    #[test]
    fn on_one_cpu_nothing_bounces() {
        assert_eq!(
            rounded(Evidence { one_cpu: true, ..contended() })[2..4],
            [Some(110.0), Some(0.0)]
        );
    }

    #[test]
    fn a_sleeping_flush_is_hold_and_not_a_wait() {
        let hold = Given { busy_ns: 0.0, blocked_ns: 120.0 };
        let parts =
            rounded(Evidence { work: GivenWork { hold, ..busy(200.0, 0.0) }, ..contended() });
        assert_eq!((parts[1], parts[5], parts[6]), (Some(120.0), Some(0.0), Some(30.0)));
    }

    /// The shares that are not zero, as `name percent`.
    fn percent(shares: Figures) -> String {
        let each = shares.into_iter().map(|(name, share)| (name, (100.0 * share.unwrap()).round()));
        let shown = each.filter(|one| one.1 > 0.0).map(|(name, share)| format!("{name} {share}"));
        shown.collect::<Vec<_>>().join(", ")
    }

    #[test]
    fn shares_are_the_parts_over_their_time() {
        let (evidence, parts) = (contended(), contended().parts());
        let (time, cpu) = (shares(&parts, 1000.0), evidence.cpu_shares(&parts).unwrap());
        assert_eq!(percent(time), "asleep 10, held 5, kernel 5, other 51, outside 20, spin 9");
        assert_eq!(percent(cpu), "held 10, kernel 10, other 22, outside 40, spin 18");
    }

    /// A thread that runs for a tenth of its time, of which a tenth is in the kernel.
    fn sleepy(think_ns: f64, hold_ns: f64) -> Evidence {
        let [think, hold] =
            [think_ns, hold_ns].map(|blocked_ns| Given { busy_ns: 0.0, blocked_ns });
        let work = GivenWork { think, hold, ..GivenWork::default() };
        Evidence { cpu_ns: 100.0, asleep_ns: Some(900.0), work, spin_share: 0.0, ..contended() }
    }

    #[test]
    fn a_sleeping_flush_is_holding_but_takes_no_cpu() {
        let (evidence, parts) = (sleepy(0.0, 900.0), sleepy(0.0, 900.0).parts());
        assert_eq!(percent(shares(&parts, 1000.0)), "held 90, kernel 1, other 9");
        assert_eq!(percent(evidence.cpu_shares(&parts).unwrap()), "kernel 10, other 90");
    }

    #[test]
    fn the_cpu_time_of_a_sleeping_flush_is_the_kernels() {
        let evidence = Evidence { kernel_share: 0.6, blocked_on_cpu: 0.05, ..sleepy(0.0, 900.0) };
        assert_eq!(percent(evidence.cpu_shares(&evidence.parts()).unwrap()), "kernel 60, other 40");
    }

    #[test]
    fn a_sleeping_think_is_no_wait() {
        let time = shares(&sleepy(600.0, 200.0).parts(), 1000.0);
        assert_eq!(percent(time), "asleep 10, held 20, kernel 1, other 9, outside 60");
    }

    #[test]
    fn without_samples_a_busy_thread_has_no_share_of_spinning() {
        let (evidence, mut parts) = (contended(), contended().parts());
        evidence.forget(Part::Spin, &mut parts);
        let time = shares(&parts, 1000.0);
        assert_eq!([time["spin"], time["other"], time["held"]], [None, None, Some(0.05)]);
        assert_eq!(evidence.cpu_shares(&parts), None);
    }

    #[test]
    fn a_long_think_measures_the_kernels_share_where_ticks_are_few() {
        let share = |ticks, think_ns| {
            let usage = Usage { cpu: 0.05, asleep: Some(0.95), ticks, kernel_ticks: 0.0 };
            kernel_share(usage, 20e3, think_ns, [80, 20, 0, 0]).0
        };
        assert_eq!([share(4.0, 10e3), share(4000.0, 10e3), share(4.0, 100.0)], [0.375, 0.0, 0.0]);
    }

    #[test]
    fn what_cannot_be_told_apart_is_unknown() {
        let parts = rounded(Evidence { solo_ns: None, asleep_ns: None, ..contended() });
        let known: Vec<_> = parts.iter().map(Option::is_some).collect();
        assert_eq!(known, [true, true, false, false, true, false, true, false]);
    }

    #[test]
    fn readings_that_disagree_still_add_up_and_no_part_is_negative() {
        let mut rng = fastrand::Rng::with_seed(12);
        for _ in 0..2000 {
            let mut up_to = |most: f64| most * rng.f64();
            let mut given = || Given { busy_ns: up_to(400.0), blocked_ns: up_to(400.0) };
            let evidence = Evidence {
                work: GivenWork { think: given(), hold: given(), ..GivenWork::default() },
                cpu_ns: up_to(1100.0),
                asleep_ns: Some(up_to(1100.0)),
                kernel_share: up_to(1.0),
                solo_ns: Some(up_to(500.0)),
                spin_share: up_to(1.0),
                blocked_on_cpu: up_to(1.0),
                ..contended()
            };
            let parts: Vec<_> = evidence.parts().into_values().flatten().collect();
            assert!(parts.iter().all(|&ns| ns >= 0.0), "{evidence:?}");
            assert!((parts.iter().sum::<f64>() - 1000.0).abs() < 1e-9, "{evidence:?}");
        }
    }
}
