//! From what the threads counted to the locks of a recording.

use super::layout::{
    CALIBRATION, HOLD_SLEPT, READ, RUNS, Run, SEATS, TALLIES, THINK_SLEPT, Tally, WAIT_SLEPT,
    WAITED,
};
use super::memory::Snapshot;
use super::rarities::Rarities;
use super::recording::{LockKind, RecordedLock, Spread};
use super::rows::LockRow;
use super::samples::{
    Overhead, Weighted, distribution, effective_instances, pairs, samples, undisturbed,
};
use super::sharing::neighbours;
use std::collections::{HashMap, HashSet};

/// The most callers that are listed for a lock.
const MOST_CALLERS: usize = 8;
/// Reading the clock can matter only to a thread that takes a lock more often than this.
const QUICK_CYCLE_NS: f64 = 2000.0;
/// The share by which timed acquisitions may be longer than the others, and still stand for them.
const MOST_EXCESS: f64 = 0.3;

/// One thread's use of one group.
struct Use<'a> {
    tally: &'a Tally,
    /// Its runs that have samples, in order.
    runs: Vec<&'a Run>,
}

impl<'a> Use<'a> {
    fn thread(&self) -> u32 {
        self.tally.seat
    }

    /// Each run stands for the acquisitions that are nearer to it than to another.
    fn weighted(&self) -> impl Iterator<Item = Weighted<'a>> {
        let end = |run: &Run| run.position as f64 + run.samples().len() as f64;
        let between =
            self.runs.windows(2).map(move |two| (end(two[0]) + two[1].position as f64) / 2.0);
        let bounds: Vec<_> =
            [0.0].into_iter().chain(between).chain([self.tally.acquisitions as f64]).collect();
        self.runs.iter().enumerate().map(move |(index, &run)| Weighted {
            run,
            weight: ((bounds[index + 1] - bounds[index]) / run.samples().len() as f64).max(1.0),
            thread: self.thread(),
            group: self.tally.group as usize,
        })
    }

    /// The acquisitions and the nanoseconds from the start of each run to that of the next.
    fn stretches(&self) -> Vec<(f64, f64)> {
        let starts = self.runs.iter().map(|run| (run.position, run.began_ns));
        let last = self.runs.last().map(|run| {
            (run.position.saturating_add(run.samples().len() as u64), self.tally.last_ns)
        });
        let marks: Vec<_> =
            starts.chain(last).map(|(count, ns)| (count as f64, ns as f64)).collect();
        let all = marks.windows(2).map(|two| (two[1].0 - two[0].0, two[1].1 - two[0].1));
        all.filter(|&(count, ns)| count > 0.0 && ns > 0.0).collect()
    }
}

/// The uses of each group.
fn uses_by_group(snapshot: &Snapshot) -> HashMap<usize, Vec<Use<'_>>> {
    let mut uses: Vec<_> =
        snapshot.tallies.iter().map(|tally| Use { tally, runs: Vec::new() }).collect();
    for run in snapshot.runs.iter().filter(|run| run.length > 0) {
        uses.get_mut(run.tally as usize).into_iter().for_each(|one| one.runs.push(run));
    }
    let mut by_group = HashMap::<_, Vec<_>>::new();
    uses.into_iter()
        .skip(1)
        .for_each(|one| by_group.entry(one.tally.group as usize).or_default().push(one));
    by_group
}

/// One seat's part in a row.
#[derive(Default)]
struct LockPart {
    /// The threads that have had the seat.
    threads: u32,
    hold_ns: f64,
    acquisitions: f64,
    wait_ns: f64,
    /// When it made its first acquisition, and its last timed one.
    span_ns: (u64, u64),
}

fn threads(uses: &[&Use]) -> HashMap<u32, LockPart> {
    let mut threads = HashMap::new();
    for one in uses {
        let Tally { acquisitions, wait_ns, first_ns, last_ns, .. } = *one.tally;
        let none = LockPart { span_ns: (first_ns, first_ns), ..LockPart::default() };
        let part = threads.entry(one.thread()).or_insert(none);
        part.acquisitions += acquisitions as f64;
        part.wait_ns += wait_ns as f64;
        part.threads = part.threads.max(one.tally.threads);
        let runs: Vec<_> = one.weighted().collect();
        part.hold_ns +=
            samples(&runs).map(|(sample, weight)| f64::from(sample.hold) * weight).sum::<f64>();
        part.span_ns = (first_ns.min(part.span_ns.0), last_ns.max(part.span_ns.1));
    }
    threads
}

/// The threads of `uses` that did a real part of the acquiring, the holding or the waiting, and the most of them at one time.
fn busy_threads(uses: &[&Use]) -> (HashSet<u32>, usize) {
    /// A thread that has less than this share of a typical thread's part only looked in.
    const LEAST_SHARE: f64 = 0.05;
    let mut threads = threads(uses);
    let least = |amount: fn(&LockPart) -> f64| {
        let amounts = || threads.values().map(amount);
        LEAST_SHARE * amounts().map(|one| one * one).sum::<f64>() / amounts().sum::<f64>().max(1.0)
    };
    let (acquisitions, wait_ns) = (least(|part| part.acquisitions), least(|part| part.wait_ns));
    let hold_ns = least(|part| part.hold_ns);
    threads.retain(|_, part| {
        part.acquisitions >= acquisitions || part.wait_ns > wait_ns || part.hold_ns > hold_ns
    });
    let ends = |part: &LockPart| [(part.span_ns.0, false), (part.span_ns.1, true)];
    let mut changes: Vec<_> = threads.values().flat_map(ends).collect();
    changes.sort_unstable();
    let at_once = changes.iter().scan(0, |count: &mut usize, &(_, leaves)| {
        *count = if leaves { *count - 1 } else { *count + 1 };
        Some(*count)
    });
    (threads.into_keys().collect(), at_once.max().unwrap_or(1))
}

/// A thread's acquisitions a second over `stretches`, without those in which it stood idle.
fn rate_in_use(mut stretches: Vec<(f64, f64)>) -> Option<f64> {
    /// A stretch that is so much slower than the median, and so long, has a pause in it.
    const PAUSE: (f64, f64) = (20.0, 100e6);
    stretches.sort_by(|a, b| (a.1 / a.0).total_cmp(&(b.1 / b.0)));
    let mut rest = stretches.iter().map(|one| one.0).sum::<f64>() / 2.0;
    let &(count, ns) = stretches.iter().find(|one| {
        rest -= one.0;
        rest <= 0.0
    })?;
    stretches.retain(|one| one.1 / one.0 < PAUSE.0 * ns / count || one.1 < PAUSE.1);
    let (count, ns) = stretches.iter().fold((0.0, 0.0), |a, b| (a.0 + b.0, a.1 + b.1));
    Some(1e9 * count / ns)
}

/// Those of a `row`'s `runs` whose thinks end at the next request for any lock of the row: the ones
/// from after its groups were joined, or failing that the busiest group's. Also whether the
/// thinks of the latter are too long, since the other groups had much of the work.
fn with_true_thinks<'a>(row: &LockRow, runs: &[Weighted<'a>]) -> (Vec<Weighted<'a>>, bool) {
    let those =
        |keep: &dyn Fn(&Weighted) -> bool| runs.iter().copied().filter(keep).collect::<Vec<_>>();
    let weight = |runs: &[Weighted]| samples(runs).map(|(_, weight)| weight).sum::<f64>();
    let joined = those(&|one| one.group == row.groups[0] && one.run.began_ns >= row.joined_ns);
    if weight(&joined) >= 0.5 * weight(runs) {
        return (joined, false);
    }
    let each = row.groups.iter().map(|&group| those(&|one| one.group == group));
    let busiest = each.max_by(|a, b| weight(a).total_cmp(&weight(b))).unwrap_or_default();
    let are_too_long = weight(&busiest) < 0.8 * weight(runs);
    (busiest, are_too_long)
}

/// The functions that `name` finds in the stacks of `runs`, the most frequent first.
fn callers(runs: &[Weighted], name: &mut impl FnMut(usize) -> Option<String>) -> Vec<String> {
    let (mut by_stack, mut stack) = (HashMap::<_, f64>::new(), 0);
    for (sample, weight) in samples(runs) {
        // A sample that has a stack stands for those after it that have none.
        stack = if sample.stack == 0 { stack } else { sample.stack };
        *by_stack.entry(stack).or_default() += weight;
    }
    let mut by_name = HashMap::<_, f64>::new();
    for (caller, weight) in
        by_stack.into_iter().filter_map(|(stack, weight)| Some((name(stack.into())?, weight)))
    {
        *by_name.entry(caller).or_default() += weight;
    }
    let mut callers: Vec<_> = by_name.into_iter().collect();
    callers.sort_by(|a, b| b.1.total_cmp(&a.1).then_with(|| a.0.cmp(&b.0)));
    callers.into_iter().take(MOST_CALLERS).map(|(caller, _)| caller).collect()
}

/// Whether waits of over a millisecond, which took `long_wait_ns`, must have had another cause than
/// holds like those that were timed.
fn is_unexplained(long_wait_ns: u64, hold: &Spread, acquisitions: u64, threads: usize) -> bool {
    /// Less than this is one or two preemptions, which any program meets.
    const LEAST_NS: f64 = 50e6;
    let most_from_holds_ns = hold.mean * acquisitions as f64 * threads as f64;
    long_wait_ns as f64 > most_from_holds_ns.max(LEAST_NS) * 2.0
}

/// The lock of one `row`, if anybody asked for it.
fn lock(
    snapshot: &Snapshot,
    row: &LockRow,
    uses: &[&Use],
    overhead: Overhead,
    name_caller: &mut impl FnMut(usize) -> Option<String>,
) -> Option<RecordedLock> {
    let kind = *LockKind::ALL.get(row.kind as usize)?;
    let groups = || row.groups.iter().map(|&index| &snapshot.groups[index]);
    let total = |count: fn(&Tally) -> u64| {
        uses.iter().map(|one| count(one.tally)).fold(0, u64::saturating_add)
    };
    let acquisitions =
        groups().map(|one| one.untallied).fold(total(|one| one.acquisitions), u64::saturating_add);
    if uses.is_empty() && acquisitions == 0 {
        return None;
    }
    // A request is counted before it is granted.
    let unfinished_waits = total(|one| (one.waiting > 0).into());
    let acquisitions = acquisitions.saturating_sub(unfinished_waits);
    let runs: Vec<_> = uses.iter().flat_map(|one| one.weighted()).collect();
    let (paced, thinks_are_too_long) = with_true_thinks(row, &runs);
    let paced = if thinks_are_too_long { Vec::new() } else { paced };
    let (busy, busy_threads) = busy_threads(uses);
    let is_paced = |one: &&&Use| {
        busy.contains(&one.thread())
            && paced.first().is_some_and(|run| run.group == one.tally.group as usize)
    };
    let stretches = uses.iter().filter(is_paced).flat_map(|one| one.stretches()).collect();
    let cycle_ns = rate_in_use(stretches).map(|each| 1e9 / each);
    let per_sec = cycle_ns.map(|ns| 1e9 / ns * busy_threads as f64);
    let sampled =
        |ns: &dyn Fn(&_) -> f64| samples(&runs).map(|(one, weight)| ns(one) * weight).sum::<f64>();
    let rarities =
        Rarities::of(&runs, row.groups.iter().map(|&group| &snapshot.long_holds[group]), overhead);
    let usual = undisturbed(&runs).filter(|(one, _)| !rarities.has_hold_of(one));
    let rare = rarities.holds.iter().flatten().map(|long| (long.each_ns, long.count, long.flags));
    let holds: Vec<_> =
        usual.map(|(one, weight)| (overhead.hold_ns(one), weight, one.flags)).chain(rare).collect();
    let alone_ns: f64 =
        holds.iter().filter(|hold| hold.2 & READ == 0).map(|hold| hold.0 * hold.1).sum();
    let instances = groups().map(|one| one.locks).fold(0, u64::saturating_add).max(1);
    let effective_instances = effective_instances(&runs).map(|count| count.min(instances as f64));
    let held_share = per_sec.zip(effective_instances).map(|(per_sec, instances)| {
        (alone_ns / sampled(&|_| 1.0) * per_sec / 1e9 / instances).min(1.0)
    });
    let hold_ns = distribution(
        holds.iter().map(|&(ns, weight, flags)| (ns, weight, flags & HOLD_SLEPT != 0)),
    );
    let thinks = samples(&paced).filter_map(|(one, weight)| {
        Some((overhead.think_ns(one)?, weight, one.flags & THINK_SLEPT != 0))
    });
    let think_ns = distribution(thinks.filter(|think| !rarities.is_pause(think.0)));
    // Counts give a thread's cycle without any clock in it. The timed parts should fit into that.
    let room_ns =
        cycle_ns.zip(hold_ns.zip(think_ns)).map(|(ns, (hold, think))| ns - hold.p50 - think.p50);
    let acquire_ns = sampled(&|one| overhead.acquire_ns(one)) / sampled(&|_| 1.0);
    let excess = cycle_ns
        .filter(|&ns| ns < QUICK_CYCLE_NS)
        .zip(room_ns)
        .map(|(ns, room_ns)| (acquire_ns - room_ns) / ns);
    let long_wait_ns = groups().map(|one| one.long_wait_ns).fold(0, u64::saturating_add);
    let unexplained_wait_ns = hold_ns
        .filter(|hold| is_unexplained(long_wait_ns, hold, acquisitions, busy_threads))
        .map(|_| long_wait_ns);
    let perturbed =
        unexplained_wait_ns.is_none() && excess.is_some_and(|excess| excess > MOST_EXCESS);
    let total_wait_ns = match kind {
        LockKind::Marked => {
            let most_ns = room_ns.filter(|_| excess > Some(0.0)).unwrap_or(acquire_ns);
            (most_ns * acquisitions as f64) as u64
        }
        _ => overhead.waits_ns(total(|one| one.wait_ns), total(|one| one.contended)),
    };
    // Reading the clock stretches every part of a timed cycle, so they shrink together until they fit.
    let taking_ns = overhead.taking_ns(&runs).filter(|_| kind != LockKind::Marked).map(|ns| {
        let timed_ns = hold_ns.zip(think_ns).map(|(hold, think)| ns + hold.mean + think.mean);
        let counted_ns = cycle_ns.map(|ns| ns - total_wait_ns as f64 / acquisitions.max(1) as f64);
        let fit =
            counted_ns.zip(timed_ns).filter(|(counted, timed)| *counted > 0.0 && counted < timed);
        (10.0 * ns * fit.map_or(1.0, |(counted, timed)| counted / timed)).round() / 10.0
    });
    Some(RecordedLock {
        name: row.name.clone(),
        kind,
        first_used: row.first_used.clone(),
        location: row.location.clone(),
        cost_share: None,
        taking_ns,
        shares_line_with: None,
        knee_threads: None,
        callers: callers(&runs, name_caller),
        instances,
        more_instances: groups().any(|one| one.more_locks != 0),
        effective_instances,
        threads: threads(uses)
            .values()
            .map(|part| part.threads as usize)
            .sum::<usize>()
            .max(busy_threads),
        busy_threads,
        acquisitions,
        reads: total(|one| one.reads.saturating_sub((one.waiting > 1).into())).min(acquisitions),
        contended: (kind != LockKind::Marked).then(|| total(|one| one.contended).min(acquisitions)),
        failed_attempts: total(|one| one.failures),
        total_wait_ns,
        total_wait_is_estimated: kind == LockKind::Marked
            || total(|one| one.is_estimated.into()) > 0,
        unfinished_waits,
        unexplained_wait_ns,
        per_sec,
        held_share: held_share.filter(|_| unexplained_wait_ns.is_none()),
        hold_ns,
        think_ns,
        perturbed,
        pairs: pairs(&paced, overhead, &rarities),
    })
}

/// The locks of `rows`, with no figure yet that depends on the whole command, and the time that threads slept in waits for them.
pub fn locks(
    snapshot: &Snapshot,
    rows: &[LockRow],
    mut name_caller: impl FnMut(usize) -> Option<String>,
) -> (Vec<RecordedLock>, f64) {
    let by_group = uses_by_group(snapshot);
    let is_calibration =
        |group: usize| snapshot.groups.get(group).is_some_and(|one| one.kind == CALIBRATION);
    let calibration =
        by_group.iter().filter(|(group, _)| is_calibration(**group)).flat_map(|(_, uses)| uses);
    let overhead = Overhead::of(&calibration.flat_map(Use::weighted).collect::<Vec<_>>());
    let of_row = |row: &LockRow| {
        let uses: Vec<_> =
            row.groups.iter().filter_map(|group| by_group.get(group)).flatten().collect();
        let lock = lock(snapshot, row, &uses, overhead, &mut name_caller)?;
        let runs: Vec<_> = uses.iter().flat_map(|one| one.weighted()).collect();
        Some(((lock.kind, runs), lock))
    };
    let (runs, mut locks): (Vec<_>, Vec<_>) = rows.iter().filter_map(of_row).unzip();
    for (index, neighbour) in neighbours(&runs).into_iter().enumerate() {
        locks[index].shares_line_with = neighbour.map(|other| locks[other].name.clone());
    }
    let slept_ns = |(lock, (kind, runs)): (&RecordedLock, &(LockKind, Vec<Weighted>))| {
        let time_ns = |flag: u16| {
            samples(runs)
                .filter(|(one, _)| one.flags & flag == flag)
                .map(|(one, weight)| f64::from(one.acquire) * weight)
                .sum::<f64>()
        };
        let waited = if *kind == LockKind::Marked { 0 } else { WAITED };
        lock.total_wait_ns as f64 * time_ns(waited | WAIT_SLEPT) / time_ns(waited).max(1.0)
    };
    let slept_ns = locks.iter().zip(&runs).map(slept_ns).sum();
    (locks, slept_ns)
}

/// What the recorder could not reach, or had no room for.
pub fn warnings(Snapshot { header, .. }: &Snapshot) -> Vec<String> {
    let warnings = [
        (header.deep_bindings > 0).then(|| {
            "The program opened a library with RTLD_DEEPBIND, whose calls go straight to the C library. \
             Its locks are missing from the table, and only blocking on them is seen."
                .into()
        }),
        (header.tallies >= TALLIES as u64 || header.seats >= SEATS as u64).then(|| {
            "So many threads took locks that the later ones' acquisitions were only counted. Their \
             waits and times are missing: record for a shorter time."
                .into()
        }),
        (header.runs >= RUNS as u64).then(|| {
            "The recorder ran out of room for timings, so holds and thinks describe only the earlier \
             part of the run: record for a shorter time."
                .into()
        }),
    ];
    warnings.into_iter().flatten().collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use bytemuck::Zeroable;

    #[test]
    fn threads_that_only_set_up_or_that_follow_each_other_are_not_busy_at_once() {
        let spans = [(100, 0, 90), (9000, 10, 40), (7000, 10, 80), (8000, 50, 80)];
        let tallies =
            spans.into_iter().zip(1..).map(|((acquisitions, first_ns, last_ns), seat)| Tally {
                acquisitions,
                first_ns,
                last_ns,
                seat,
                ..Tally::zeroed()
            });
        let tallies: Vec<_> = tallies.collect();
        let uses: Vec<_> = tallies.iter().map(|tally| Use { tally, runs: Vec::new() }).collect();
        let (busy, at_once) = busy_threads(&uses.iter().collect::<Vec<_>>());
        assert_eq!((busy.len(), at_once), (3, 2));
    }

    #[test]
    fn long_waits_that_the_timed_holds_cannot_explain_are_noticed() {
        let hold = |mean| Spread {
            mean,
            p10: 0.0,
            p50: 0.0,
            p90: 0.0,
            p99: 0.0,
            max: mean,
            slept: 0.0,
            slept_mean: 0.0,
            samples: 1,
        };
        // A flush in one of 100,000 holds, which no sample met; and a lock that is simply saturated.
        assert!(is_unexplained(1_000_000_000, &hold(10.0), 2_000_000, 2));
        assert!(!is_unexplained(7_000_000_000, &hold(1e6), 1000, 8));
        assert!(!is_unexplained(8_000_000, &hold(10.0), 1000, 2));
    }

    #[test]
    fn the_rate_has_stalls_in_it_and_no_pauses() {
        let steady = (1000.0, 1e6);
        assert_eq!(rate_in_use(vec![steady, steady, (1000.0, 5e9)]), Some(1e6));
        assert_eq!(rate_in_use(vec![steady, steady, (1000.0, 28e6)]), Some(1e5));
        assert_eq!(rate_in_use(Vec::new()), None);
    }

    #[test]
    fn the_weights_of_a_threads_samples_add_up_to_its_count() {
        let runs = [(0, 32), (32, 32), (1000, 5)].map(|(position, length)| Run {
            position,
            length,
            ..Run::zeroed()
        });
        let tally = &Tally { acquisitions: 1500, ..Tally::zeroed() };
        let runs: Vec<_> = Use { tally, runs: runs.iter().collect() }.weighted().collect();
        assert_eq!(runs[0].weight, 1.0);
        assert!((samples(&runs).map(|one| one.1).sum::<f64>() - 1500.0).abs() < 1e-9);
    }
}
