//! Sorts samples and waits into kinds of lock, symbols and callers.

use super::kinds::{self, CONDITION, KINDS, NO_LOCK};
use super::records::Sample;
use super::timeline::{Totals, Wait};
use crate::inspect::image::Place;
use crate::inspect::symbols::{AddressSpace, Images};
use contend_report::ProgramWarning;
use serde::Serialize;
use std::collections::{BTreeMap, HashMap};

/// Samples are kept apart by spans of this length, to show how their shares vary.
const SPAN_NS: u64 = 100_000_000;
/// A profile is cut into at most so many parts, each of which needs so many samples.
const MOST_PARTS: usize = 10;
const LEAST_SAMPLES_IN_PART: u64 = 100;

/// A count of samples for each of [`KINDS`].
type ByKind = BTreeMap<&'static str, u64>;

/// The samples of one process.
#[derive(Default)]
pub struct Tally {
    /// The samples in user mode, by their kind and their place without its address.
    places: HashMap<(&'static str, Place), u64>,
    /// The samples for each kind of lock and function that called it.
    callers: HashMap<Wait, u64>,
    spans: BTreeMap<u64, ByKind>,
}

impl Tally {
    pub fn add(
        &mut self,
        space: &AddressSpace,
        images: &mut Images,
        sample: &Sample,
        time_ns: u64,
    ) {
        let mut kind = "kernel";
        if let Some(&address) = sample.registers.last().filter(|_| !sample.in_kernel) {
            let place = space.place(address);
            let may_lock = kinds::kind(&place) != NO_LOCK || kinds::is_outline_atomic(&place);
            let wait = may_lock
                .then(|| kinds::of_running(&space.stack(images, &sample.registers, &sample.stack)))
                .flatten();
            kind = wait.as_ref().map_or(NO_LOCK, |wait| wait.0);
            wait.into_iter().for_each(|wait| *self.callers.entry(wait).or_default() += 1);
            *self.places.entry((kind, Place { address: None, ..place })).or_default() += 1;
        }
        *self.spans.entry(time_ns / SPAN_NS).or_default().entry(kind).or_default() += 1;
    }

    pub fn samples(&self) -> u64 {
        self.spans.values().flat_map(BTreeMap::values).sum()
    }

    pub fn merge(mut self, other: Tally) -> Tally {
        other
            .places
            .into_iter()
            .for_each(|(key, count)| *self.places.entry(key).or_default() += count);
        other
            .callers
            .into_iter()
            .for_each(|(key, count)| *self.callers.entry(key).or_default() += count);
        for (span, counts) in other.spans {
            add(self.spans.entry(span).or_default(), &counts);
        }
        self
    }
}

fn add(sum: &mut ByKind, counts: &ByKind) {
    counts.iter().for_each(|(kind, count)| *sum.entry(kind).or_default() += count);
}

/// Each kind's share of `counts`, after the kernel has been given this `inferred` share of the whole.
fn shares(counts: &ByKind, inferred: f64) -> BTreeMap<&'static str, f64> {
    let all = counts.values().sum::<u64>().max(1) as f64;
    let share = |kind| (1.0 - inferred) * counts.get(kind).copied().unwrap_or(0) as f64 / all;
    KINDS.map(|kind| (kind, share(kind) + if kind == "kernel" { inferred } else { 0.0 })).into()
}

/// Where the threads' time went.
#[derive(Serialize)]
pub struct Profile {
    pub samples: u64,
    /// The share of samples in each kind of code, or `null` with no samples.
    pub cpu_share: Option<BTreeMap<&'static str, f64>>,
    /// The same in each of up to ten successive parts of the profile.
    pub cpu_share_over_time: Vec<BTreeMap<&'static str, f64>>,
    /// The lifetimes of all threads, added up.
    pub thread_seconds: f64,
    /// How that divides into `running`, `preempted`, `blocked_on_locks`, `blocked_otherwise` and `unseen`.
    pub time_share: BTreeMap<&'static str, f64>,
    /// Whether the kernel let it be seen what blocked threads wait for.
    pub sees_blocked: bool,
    /// Whether the kernel's share is what the samples left over, and so is the same in every part.
    #[serde(skip)]
    pub kernel_is_inferred: bool,
    /// The functions that were sampled, the busiest first.
    pub symbols: Vec<Symbol>,
    /// The callers of each kind of lock, by their time on a CPU and blocked together.
    pub callers: Vec<Caller>,
    /// The callers that blocked for anything but a lock.
    pub other_waits: Vec<Caller>,
    pub warnings: Vec<ProgramWarning>,
}

/// One function's samples.
#[derive(Serialize)]
pub struct Symbol {
    pub name: String,
    pub kind: &'static str,
    /// Its share of all samples.
    pub share: f64,
}

/// The time that one function spent in one kind of lock or wait.
#[derive(Serialize)]
pub struct Caller {
    pub name: String,
    pub kind: &'static str,
    /// Its share of all samples.
    pub share: f64,
    /// Its time in the lock's own code, in user mode.
    pub cpu_seconds: f64,
    /// Its time blocked, if that could be seen.
    pub blocked_seconds: Option<f64>,
}

impl Caller {
    /// All the time that it lost.
    pub fn seconds(&self) -> f64 {
        self.cpu_seconds + self.blocked_seconds.unwrap_or(0.0)
    }
}

/// What the events could see.
pub(super) struct Coverage {
    /// The kernel's samples, where they had to be inferred.
    pub inferred: Option<u64>,
    pub sees_blocked: bool,
    pub lost: u64,
    pub period_ns: u64,
}

/// The most entries in any list.
const LONGEST_LIST: usize = 50;

fn is_lock((kind, _): &Wait) -> bool {
    ![NO_LOCK, CONDITION].contains(kind)
}

impl Profile {
    pub(super) fn new(tally: Tally, totals: Totals, coverage: Coverage, images: &Images) -> Self {
        let inferred = coverage.inferred.unwrap_or(0);
        let samples = tally.samples() + inferred;
        let share = |count: u64| count as f64 / samples.max(1) as f64;
        let sum = |spans: &[&ByKind]| {
            let mut sum = ByKind::new();
            spans.iter().for_each(|counts| add(&mut sum, counts));
            sum
        };
        let spans: Vec<_> = tally.spans.values().collect();
        let parts = spans.chunks(spans.len().div_ceil(MOST_PARTS).max(1)).map(sum);
        let parts = parts.filter(|counts| counts.values().sum::<u64>() >= LEAST_SAMPLES_IN_PART);
        let cpu_share = (samples > 0).then(|| shares(&sum(&spans), share(inferred)));

        let (mut by_name, mut nameless) = (HashMap::<_, u64>::new(), BTreeMap::<_, u64>::new());
        for ((kind, Place { image, function, .. }), count) in &tally.places {
            let name = function
                .as_ref()
                .map_or_else(|| format!("(unnamed, in {image})"), |name| name.to_string());
            *by_name.entry((*kind, name)).or_default() += count;
            *nameless.entry(image).or_default() += if function.is_none() { *count } else { 0 };
        }
        let kernel = cpu_share.as_ref().map(|shares| shares["kernel"]).filter(|&share| share > 0.0);
        let mut symbols: Vec<_> = (by_name.into_iter())
            .map(|((kind, name), count)| Symbol { name, kind, share: share(count) })
            .chain(kernel.map(|share| Symbol {
                name: "(the kernel)".into(),
                kind: "kernel",
                share,
            }))
            .collect();
        symbols.sort_by(|a, b| b.share.total_cmp(&a.share).then_with(|| a.name.cmp(&b.name)));
        symbols.truncate(LONGEST_LIST);

        let caller = |wait: &Wait| {
            let count = tally.callers.get(wait).copied().unwrap_or(0);
            let blocked_ns = totals.waits.get(wait).copied().unwrap_or(0);
            Caller {
                name: wait.1.clone(),
                kind: wait.0,
                share: share(count),
                cpu_seconds: (count * coverage.period_ns) as f64 / 1e9,
                blocked_seconds: coverage.sees_blocked.then_some(blocked_ns as f64 / 1e9),
            }
        };
        let ranked = |of_locks: bool| {
            let only_blocked =
                totals.waits.keys().filter(|wait| !tally.callers.contains_key(*wait));
            let waits =
                tally.callers.keys().chain(only_blocked).filter(|wait| is_lock(wait) == of_locks);
            let mut callers: Vec<_> = waits.map(caller).collect();
            callers.sort_by(|a, b| {
                b.seconds().total_cmp(&a.seconds()).then_with(|| a.name.cmp(&b.name))
            });
            callers.truncate(LONGEST_LIST);
            callers
        };
        let blocked_ns = |of_locks: bool| {
            totals
                .waits
                .iter()
                .filter(|(wait, _)| is_lock(wait) == of_locks)
                .map(|(_, ns)| ns)
                .sum()
        };
        let times = [
            ("running", totals.running),
            ("preempted", totals.preempted),
            ("blocked_on_locks", blocked_ns(true)),
            ("blocked_otherwise", blocked_ns(false)),
            ("unseen", totals.unseen),
        ];
        let thread_ns = times.iter().map(|(_, ns)| ns).sum::<u64>().max(1) as f64;

        let unnamed = nameless
            .into_iter()
            .filter(|&(image, count)| share(count) >= 0.01 && &**image != "[vdso]");
        let unnamed = unnamed.map(|(image, count)| ProgramWarning::Unnamed {
            file: image.to_string(),
            share: share(count),
            why: images.why_unnamed(image),
        });
        let unseen = [
            coverage.inferred.map(|_| ProgramWarning::KernelInferred),
            (coverage.lost > 0).then_some(ProgramWarning::LostRecords(coverage.lost)),
            (samples < 400).then_some(ProgramWarning::FewSamples(samples)),
        ];
        Profile {
            samples,
            cpu_share,
            cpu_share_over_time: parts.map(|counts| shares(&counts, share(inferred))).collect(),
            thread_seconds: thread_ns / 1e9,
            time_share: times.map(|(name, ns)| (name, ns as f64 / thread_ns)).into(),
            sees_blocked: coverage.sees_blocked,
            kernel_is_inferred: coverage.inferred.is_some(),
            symbols,
            callers: ranked(true),
            other_waits: ranked(false),
            warnings: unnamed.chain(unseen.into_iter().flatten()).collect(),
        }
    }
}
