//! Turns a recorded lock into the workload of a run, and says how far that run may be believed.
//!
//! | Default | From the recording |
//! |---|---|
//! | The suite and the baseline | `mutex/pthread`, `mutex/pthread-adaptive`, `mutex/pthread-spin` or `rwlock/pthread`, as the lock was. A marked lock gets `mutex/s_lock`, or `rwlock/lwlock` if it had readers. |
//! | `--threads` | The most threads that used the lock at one time, without those that hardly did |
//! | `locks` | For a row of many, the number of equally busy locks on which threads would meet as often, up to 4,096. `rwlock` has only one. |
//! | `layout` | `inline`, since a recorded hold already has the time of its own cache misses |
//!
//! Each thread goes through the recorded runs in a shuffled order, from a place of its own. Readers
//! stay readers, and what slept sleeps. A think that would outweigh all the others together, or
//! that is over 100 ms, is cut short, with a warning. Results show the work as `recorded:` and its
//! mean.
//!
//! Two warnings come from the run itself:
//!
//! - If the baseline's rate differs from the program's by a factor of more than 1.3, at the
//!   recorded thread count, the replay does not contend as the program did.
//! - If the lock is held for 85% of the time or more, no algorithm can gain much. The remedy is a
//!   shorter hold, fewer acquisitions or more locks.

use super::layout::{LONG_HOLD_NS, RUN_LENGTH};
use super::recording::{LockKind, Pair, RecordedLock, Recording};
use contend_measure::{Request, add_variants};
use contend_report::ProgramWarning;
use contend_report::format::{counted, listed, nanoseconds, printable};
use contend_results::input::{ThreadCount, same_name};
use contend_results::{Error, Record, Result, Run};
use contend_round::shape::{Draw, Shape};
use contend_round::{Suite, remedy};
use std::path::Path;

/// The suites that can replay a lock.
const SUITES: [&str; 2] = ["mutex", "rwlock"];
/// The least number of pairs in a replayed sequence. A shorter recording is repeated.
const LEAST_PAIRS: usize = 1 << 12;
/// The most locks that are replayed. Threads hardly meet on so many, and more would not fit a cache.
const MOST_LOCKS: f64 = 4096.0;
/// A lock that is held for this share of the time leaves little for another algorithm to gain.
pub const SATURATED: f64 = 0.85;
/// A replay whose rate is off by this factor does not contend as its program did.
const UNLIKE: f64 = 1.3;

/// One lock of a recording, as a workload.
pub struct Replay {
    program: String,
    /// The CPUs that the program had.
    cpus: usize,
    lock: RecordedLock,
    holds: Shape,
    thinks: Shape,
    /// How many thinks and holds were cut short.
    cut: usize,
    /// A thread's time from one rare long hold to the next, if it has any.
    spacing_ns: Option<f64>,
}

fn refusal<T>(message: String) -> Result<T> {
    Err(Error::Input(format!("--replay: {message}")))
}

/// The path and the lock in `DIR[:LOCK]`. Either may have colons of its own.
fn split(reference: &str) -> (&Path, Option<&str>) {
    let splits =
        reference.rmatch_indices(':').map(|(at, _)| (&reference[..at], Some(&reference[at + 1..])));
    let mut ways = [(reference, None)].into_iter().chain(splits);
    let (path, lock) = ways.find(|(path, _)| Path::new(path).exists()).unwrap_or((reference, None));
    (Path::new(path), lock)
}

fn choose<'a>(recording: &'a Recording, wanted: Option<&str>) -> Result<&'a RecordedLock, String> {
    let locks = &recording.locks;
    let found = match wanted.map(str::trim) {
        _ if locks.is_empty() => {
            return Err(format!("no lock was seen in {}", recording.program()));
        }
        None => locks.first(),
        Some(name) => (locks.iter().find(|lock| lock.name == name))
            .or_else(|| locks.get(name.parse::<usize>().ok()?.checked_sub(1)?)),
    };
    found.map_or_else(
        || {
            let names: Vec<_> =
                locks.iter().take(5).map(|lock| format!("'{}'", printable(&lock.name))).collect();
            Err(format!(
                "there is no lock '{}'. Give a number from 1 to {}, or a name such as {}",
                wanted.unwrap_or_default(),
                locks.len(),
                listed(&names).replace(" and '", " or '")
            ))
        },
        Ok,
    )
}

/// The recording and the lock that `reference` names, as `DIR[:LOCK]`, or why there is none.
pub fn named_lock(reference: &str) -> Result<(Recording, RecordedLock), String> {
    let (path, wanted) = split(reference);
    let recording = Recording::load(path).map_err(|error| error.to_string())?;
    let lock = choose(&recording, wanted)?.clone();
    Ok((recording, lock))
}

/// The longest that one of `times` is replayed as, within `most_ns`. One long pause, as between two
/// phases of a program, would otherwise be most of the workload.
fn longest_ns(times: impl Iterator<Item = u64>, most_ns: f64) -> f64 {
    let mut times: Vec<_> = times.map(|ns| ns as f64).collect();
    times.sort_by(f64::total_cmp);
    let usual = &times[..times.len() - times.len().div_ceil(1000).min(times.len() - 1)];
    let limit_ns = usual.iter().sum::<f64>().max(10.0 * usual[usual.len() - 1]);
    limit_ns.max(1e6).min(most_ns)
}

/// The runs of `pairs` in a shuffled order, with some repeated until the pairs' number is a power of two.
/// In their own order, a slice would meet one phase of the program, or one thread's job, and the next another.
fn filled(pairs: &[Pair]) -> Vec<Pair> {
    let length = pairs.len().next_power_of_two().max(LEAST_PAIRS);
    let runs: Vec<_> = pairs.chunks(RUN_LENGTH).collect();
    let extra = (length % pairs.len()).div_ceil(RUN_LENGTH);
    let spaced = (0..extra).map(|index| runs[index * runs.len() / extra]);
    let whole = runs.iter().copied().cycle().take(length / pairs.len() * runs.len());
    let mut filled: Vec<_> =
        whole.chain(spaced).flatten().chain(pairs).copied().take(length).collect();
    // A rare long hold is repeated or is not, which would decide the mean.
    let is_long = |pair: &Pair| pair.1 as f64 >= LONG_HOLD_NS;
    let long_ns = |all: &[Pair]| {
        all.iter().filter(|pair| is_long(pair)).map(|pair| pair.1 as f64).sum::<f64>()
            / all.len() as f64
    };
    let scale = long_ns(pairs) / long_ns(&filled);
    filled
        .iter_mut()
        .filter(|pair| is_long(pair))
        .for_each(|pair| pair.1 = (pair.1 as f64 * scale) as u64);
    fastrand::Rng::with_seed(1).shuffle(filled.as_chunks_mut::<RUN_LENGTH>().0);
    filled
}

/// Spaces the holds of `pairs` that are both long and rare evenly, and gives the time from one to the
/// next, if there are any. A window of a few such times then has its share of them, and not a chance one.
fn space_rare_holds(pairs: &mut [Pair]) -> Option<f64> {
    /// More than so many are not rare, and less than this share of the time does not matter.
    const RARE: (usize, f64) = (100, 0.05);
    let least_ns = (pairs.iter().map(|pair| pair.1).max()? / 4).max(LONG_HOLD_NS as u64);
    let (rare, mut usual): (Vec<Pair>, Vec<_>) = pairs.iter().partition(|pair| pair.1 >= least_ns);
    let time_ns = |pairs: &[Pair]| pairs.iter().map(|pair| (pair.0 + pair.1) as f64).sum::<f64>();
    if rare.len() > RARE.0 || time_ns(&rare) <= RARE.1 * time_ns(pairs) {
        return None;
    }
    rare.iter()
        .enumerate()
        .for_each(|(index, &pair)| usual.insert(index * pairs.len() / rare.len(), pair));
    pairs.copy_from_slice(&usual);
    Some(time_ns(pairs) / rare.len() as f64)
}

impl Replay {
    /// Opens the lock that `reference` names, as `DIR[:LOCK]`.
    pub fn open(reference: &str) -> Result<Self> {
        let (recording, lock) = named_lock(reference).or_else(refusal)?;
        if lock.pairs.is_empty() {
            let cause = match lock.think_ns {
                Some(_) => "`record --json` prints none, so give the recording's folder",
                None if lock.acquisitions < 2 * lock.threads as u64 => {
                    "its threads each took it only once"
                }
                None => "no think between two of its holds was timed, so record for longer",
            };
            return refusal(format!(
                "'{}' has no thinks to replay: {cause}. Name another lock after a colon",
                lock.name
            ));
        }
        let most_think_ns = longest_ns(lock.pairs.iter().map(|pair| pair.0), 100e6);
        // A long hold is no pause, since other threads wait through it.
        let most_hold_ns = 1e9;
        let is_cut = |pair: &&Pair| pair.0 as f64 > most_think_ns || pair.1 as f64 > most_hold_ns;
        let mut pairs = filled(&lock.pairs);
        let spacing_ns = space_rare_holds(&mut pairs);
        let draw = |ns: u64, most_ns: f64, flags: u8, slept: u8| Draw {
            ns: (ns as f64).min(most_ns),
            asleep: flags & slept != 0 && ns > 0,
            is_read: flags & Pair::READ != 0,
        };
        let holds =
            pairs.iter().map(|&Pair(_, ns, flags)| draw(ns, most_hold_ns, flags, Pair::HOLD_SLEPT));
        // An operation is a hold and the think after it, which the next pair has.
        let thinks = (pairs.iter().cycle().skip(1).take(pairs.len())).map(|&Pair(ns, _, flags)| {
            draw(ns, most_think_ns, flags & !Pair::READ, Pair::THINK_SLEPT)
        });
        Ok(Replay {
            program: recording.program().into(),
            cpus: recording.cpus,
            holds: Shape::recorded(holds.collect()),
            thinks: Shape::recorded(thinks.collect()),
            cut: lock.pairs.iter().filter(is_cut).count(),
            spacing_ns,
            lock,
        })
    }

    /// The contender that is most like the recorded lock.
    fn baseline(&self) -> &'static str {
        match self.lock.kind {
            LockKind::Mutex => "mutex/pthread",
            LockKind::Adaptive => "mutex/pthread-adaptive",
            LockKind::Spinlock => "mutex/pthread-spin",
            LockKind::Rwlock => "rwlock/pthread",
            LockKind::Marked if self.lock.reads > 0 => "rwlock/lwlock",
            LockKind::Marked => "mutex/s_lock",
        }
    }

    /// The number of locks over which threads spread their requests.
    fn locks(&self) -> f64 {
        let alone = if self.lock.threads > 1 { MOST_LOCKS } else { 1.0 };
        self.lock.effective_instances.unwrap_or(alone).round().min(MOST_LOCKS)
    }

    /// Lets the contenders of `catalog` take remedies, and adds the usual ones unless the `selectors` name contenders.
    pub fn add_remedies(&self, catalog: &mut [Suite], selectors: &[String]) -> Result<()> {
        for suite in catalog.iter_mut().filter(|suite| SUITES.contains(&suite.name)) {
            // A thread's handle on another reader-writer lock may serve only one.
            let can_split =
                |name: &str| suite.name == "mutex" || ["pthread", "lwlock"].contains(&name);
            for contender in
                suite.contenders.iter_mut().filter(|one| can_split(&one.name) && !one.control)
            {
                contender.knobs.extend([remedy::SHARDS, remedy::HOLD]);
                contender.default |=
                    self.lock.kind.is_mutex() && contender.name == "pthread-adaptive";
            }
        }
        let mut named = selectors.iter().flat_map(|list| list.split(','));
        if selectors.is_empty()
            || named.any(|one| same_name(one.trim().trim_end_matches("/*"), self.suite()))
        {
            for setting in ["shards=16", "hold=0.5"] {
                add_variants(catalog, &format!("{}:{setting}", self.baseline()))?;
            }
        }
        Ok(())
    }

    /// The suite of the recorded lock.
    fn suite(&self) -> &'static str {
        self.baseline().split('/').next().unwrap_or_default()
    }

    /// Gives `request` the recorded workload, and whatever else it leaves open.
    pub fn shape(&self, request: &mut Request) -> Result<()> {
        let own_suite = self.suite();
        if request.selectors.is_empty() {
            request.selectors.push(own_suite.into());
        }
        let named = request.selectors.iter().flat_map(|list| list.split(','));
        let suites: Vec<_> = named
            .filter_map(|one| one.split('/').next())
            .filter(|name| !name.trim().is_empty())
            .collect();
        if let Some(other) =
            suites.iter().find(|name| !SUITES.iter().any(|suite| same_name(suite, name)))
        {
            return refusal(format!(
                "only mutex and rwlock can replay a lock, and '{other}' is neither"
            ));
        }
        let runs = |suite: &str| suites.iter().any(|name| same_name(name, suite));
        let is_set = |key: &str| request.settings.iter().any(|(set, _)| same_name(set, key));
        if let Some(key) = ["hold", "think", "reads"].into_iter().find(|key| is_set(key)) {
            return refusal(format!("the recording gives `{key}`, so it cannot be set too"));
        }
        let holds = self.holds.sequence().unwrap_or_default();
        let reads = holds.iter().filter(|hold| hold.is_read).count() as f64 / holds.len() as f64;
        let settings = [
            (runs("rwlock"), "reads", ((1e4 * reads).round() / 100.0).to_string()),
            (runs("mutex") && !is_set("locks"), "locks", self.locks().to_string()),
            // A recorded hold has the time of its own cache misses, so the replay must add none.
            (!is_set("layout"), "layout", "inline".into()),
        ];
        let settings =
            settings.into_iter().filter(|one| one.0).map(|(_, key, value)| (key.into(), value));
        let has_baseline =
            |id: &String| id.split('/').next().is_some_and(|suite| same_name(suite, own_suite));
        if runs(own_suite) && !request.baselines.iter().any(has_baseline) {
            request.baselines.push(self.baseline().into());
        }
        request.settings.extend(settings);
        if request.threads.is_empty() {
            request.threads.push(ThreadCount::Exactly(self.lock.busy_threads as u64));
        }
        // That is three windows, each of which has three such holds if that takes no more than 100 ms.
        request.time_ns =
            request.time_ns.or(self.spacing_ns.map(|ns| (9.0 * ns).clamp(24e6, 300e6)));
        request.recorded =
            [("hold".into(), self.holds.clone()), ("think".into(), self.thinks.clone())].into();
        Ok(())
    }

    /// What a reader must know of any run of this workload.
    pub fn caveats(&self) -> Vec<String> {
        let RecordedLock { name, kind, .. } = &self.lock;
        let caveats = [
            Some(format!(
                "This replays {name} of {}. It leaves out the program's other locks and the cache lines \
                 that the section touches, and gives every thread the same mix of jobs.",
                self.program
            )),
            (*kind == LockKind::Marked).then(|| {
                format!(
                    "Marks do not say what kind of lock {name} is, so it is taken to be like {}. \
                     --baseline names another.",
                    self.baseline()
                )
            }),
            (self.baseline().starts_with("rwlock") && self.locks() > 1.0).then(|| {
                format!(
                    "The program spread its requests over about {} such locks, and rwlock replays them \
                     all on one.",
                    self.locks()
                )
            }),
            doubt_about_holds(&self.lock),
            (self.lock.pairs.len() < 100).then(|| {
                format!("It rests on only {}. Record for longer.", counted(self.lock.pairs.len(), "timed acquisition"))
            }),
            (self.cut > 0).then(|| {
                format!("It cuts short {}, which would be most of the replay.", counted(self.cut, "long pause"))
            }),
        ];
        caveats.into_iter().flatten().collect()
    }

    /// Says so if the `baseline` did not contend as the program did.
    fn unlike_recording(&self, baseline: &Record) -> Option<ProgramWarning> {
        let (replayed, recorded) = (baseline.throughput.ops_per_sec?.value(), self.lock.per_sec?);
        let is_comparable =
            baseline.threads == self.lock.busy_threads && baseline.load.offered_per_sec.is_none();
        (is_comparable && (replayed / recorded).ln().abs() > UNLIKE.ln()).then(|| {
            ProgramWarning::UnlikeRecording {
                baseline: baseline.name().into(),
                lock: self.lock.name.clone(),
                rates: [replayed, recorded],
                cpus: [baseline.cpu_count(), self.cpus.min(baseline.threads)],
            }
        })
    }

    /// Says so if the `baseline` was held for so much of the time that no algorithm could do much better.
    fn held_too_long(&self, baseline: &Record) -> Option<String> {
        let holds = self.holds.sequence()?;
        let has_readers = baseline.suite() == "rwlock";
        let alone = holds.iter().filter(|hold| !(has_readers && hold.is_read));
        let hold_ns = alone.map(|hold| hold.ns).sum::<f64>() / holds.len() as f64;
        let locks = if has_readers { 1.0 } else { baseline.params.number("locks") };
        let share = (hold_ns * baseline.throughput.ops_per_sec?.value() / 1e9 / locks).min(1.0);
        let (lock, hold_ns) = (self.lock.name.clone(), self.holds.mean_ns());
        let warning = ProgramWarning::HeldTooLong { lock, share, hold_ns };
        (share >= SATURATED && baseline.threads > 1)
            .then(|| format!("With {}, {warning}", counted(baseline.threads, "thread")))
    }

    /// What the finished `run` shows of the workload itself.
    pub fn findings(&self, run: &Run) -> Vec<String> {
        let baselines: Vec<_> = run.points().map(|point| &point[0]).collect();
        let is_like_program =
            |one: &&&Record| one.id == self.baseline() || self.lock.kind == LockKind::Marked;
        // The program's threads were not placed, so it is enough that one placement is like it.
        let at_its_count = baselines
            .iter()
            .filter(is_like_program)
            .filter(|one| one.threads == self.lock.busy_threads);
        let unlike: Option<Vec<_>> = at_its_count.map(|one| self.unlike_recording(one)).collect();
        let too_long = baselines.iter().find_map(|one| self.held_too_long(one));
        too_long
            .into_iter()
            .chain(unlike.iter().flatten().take(1).map(ToString::to_string))
            .collect()
    }
}

/// Says why the timed holds of `lock` may not stand for all of them, if there is a reason.
pub fn doubt_about_holds(
    RecordedLock { name, unexplained_wait_ns, perturbed, .. }: &RecordedLock,
) -> Option<String> {
    match unexplained_wait_ns {
        Some(ns) => Some(format!(
            "Threads spent {} in long waits for {name} that its timed holds do not explain. Either its \
             holders were preempted, or it has rare long holds that the sample missed and a replay lacks. \
             `contend profile` shows which.",
            nanoseconds(*ns as f64)
        )),
        None => perturbed.then(|| {
            format!(
                "{name} is taken so often that timing it adds to its contention. Its recorded hold is too high."
            )
        }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn filling_keeps_every_run_and_the_mean() {
        for count in [1, 31, 100, 4096, 5000, 8191, 33_000] {
            let pairs: Vec<_> = (0..count).map(|index| Pair(index, 0, 0)).collect();
            let filled = filled(&pairs);
            let has_run =
                |run: &[Pair]| filled.chunks(RUN_LENGTH).any(|other| other.starts_with(run));
            assert!(
                filled.len().is_power_of_two() && pairs.chunks(RUN_LENGTH).all(has_run),
                "{count}"
            );
            assert!(count < 4096 || !filled.starts_with(&pairs), "{count}");
            let mean = filled.iter().map(|pair| pair.0).sum::<u64>() as f64 / filled.len() as f64;
            assert!(
                (mean - (count - 1) as f64 / 2.0).abs() <= 0.01 * count as f64,
                "{count}: {mean}"
            );
        }
    }

    #[test]
    fn filling_keeps_the_time_of_one_long_hold() {
        let mut pairs = vec![Pair(0, 0, 0); 20_000];
        pairs[77].1 = 10_000_000;
        let filled = filled(&pairs);
        assert_eq!(
            (filled.iter().map(|pair| pair.1).sum::<u64>() as f64 / filled.len() as f64).round(),
            500.0
        );
    }

    #[test]
    fn only_a_pause_that_outweighs_the_rest_is_cut() {
        let limit = |usual_ns, count| {
            longest_ns(std::iter::repeat_n(usual_ns, count).chain([5_000_000_000]), 1e9)
        };
        assert_eq!(
            [limit(500, 10_000), limit(2_000_000, 3), limit(0, 0)],
            [4_995_000.0, 20e6, 1e9]
        );
    }
}
