//! Sorts samples into kinds of lock, symbols and callers.

use super::records::Sample;
use super::symbols::{AddressSpace, Images, Place};
use serde::Serialize;
use std::collections::{BTreeMap, HashMap};

/// The keys of [`Profile::cpu_share`].
const KINDS: [&str; 5] = ["spin", "lwlock", "pthread", "kernel", "other"];

fn kind(function: Option<&str>) -> &'static str {
    // Without a Rust path, or a compiler's suffix such as `.part.0`.
    let name =
        function.and_then(|name| name.rsplit("::").next()?.split('.').next()).unwrap_or_default();
    let library = [
        "pthread_mutex_",
        "pthread_spin_",
        "pthread_rwlock_",
        "pthread_cond_",
        "lll_lock",
        "lll_mutex",
    ];
    match name {
        "s_lock" | "perform_spin_delay" | "finish_spin_delay" | "spin_delay" | "tas" => "spin",
        _ if name.starts_with("LWLock") => "lwlock",
        _ if library.iter().any(|part| name.contains(part)) => "pthread",
        _ => "other",
    }
}

/// The samples of one process.
#[derive(Default)]
pub struct Tally {
    kernel: u64,
    places: HashMap<Place, u64>,
    /// The samples for each kind of lock and function that called it.
    callers: HashMap<(&'static str, String), u64>,
}

impl Tally {
    pub fn add(&mut self, space: &AddressSpace, images: &mut Images, sample: &Sample) {
        if sample.in_kernel {
            return self.kernel += 1;
        }
        let place = space.place(sample.address);
        let lock = kind(place.function.as_deref());
        if lock != "other" {
            let stack = space.stack(images, sample);
            let outside: Vec<_> =
                stack.iter().skip_while(|frame| kind(frame.function.as_deref()) == lock).collect();
            let caller = match outside
                .iter()
                .enumerate()
                .find_map(|(depth, frame)| Some((depth, frame.function.as_ref()?)))
            {
                Some((0, name)) => name.to_string(),
                Some((_, name)) => format!("an unnamed function under {name}"),
                None => "unknown".into(),
            };
            *self.callers.entry((lock, caller)).or_default() += 1;
        }
        *self.places.entry(place).or_default() += 1;
    }

    pub fn samples(&self) -> u64 {
        self.kernel + self.places.values().sum::<u64>()
    }
}

/// Where the CPU time went. Every share is of all samples.
#[derive(Serialize)]
pub struct Profile {
    pub samples: u64,
    /// The share of each kind of code, or `null` with no samples.
    pub cpu_share: Option<BTreeMap<&'static str, f64>>,
    /// The functions that were sampled, the busiest first.
    pub symbols: Vec<Share>,
    /// The callers of each kind of lock, the busiest first.
    pub callers: Vec<Share>,
    pub warnings: Vec<String>,
}

/// One function's samples.
#[derive(Serialize)]
pub struct Share {
    pub name: String,
    pub kind: &'static str,
    pub share: f64,
}

impl Profile {
    /// Sums up the samples. `unseen` is the kernel's samples, where they had to be inferred.
    pub(super) fn new(
        tallies: impl Iterator<Item = Tally>,
        unseen: Option<u64>,
        lost: u64,
    ) -> Self {
        let (mut kernel, mut symbols, mut callers) =
            (unseen.unwrap_or(0), HashMap::new(), HashMap::new());
        let mut nameless = BTreeMap::<_, u64>::new();
        for tally in tallies {
            kernel += tally.kernel;
            tally
                .callers
                .into_iter()
                .for_each(|(caller, count)| *callers.entry(caller).or_default() += count);
            for (Place { image, function, stripped }, count) in tally.places {
                let name = function
                    .as_ref()
                    .map_or_else(|| format!("(unnamed, in {image})"), |name| name.to_string());
                *symbols.entry((kind(function.as_deref()), name)).or_default() += count;
                if stripped && function.is_none() {
                    *nameless.entry(image).or_default() += count;
                }
            }
        }
        symbols.extend((kernel > 0).then(|| (("kernel", "(the kernel)".into()), kernel)));
        let samples: u64 = symbols.values().sum();
        let share = |count: u64| count as f64 / samples as f64;
        let of_kind = |wanted| {
            (
                wanted,
                share(
                    symbols
                        .iter()
                        .filter(|((kind, _), _)| *kind == wanted)
                        .map(|(_, count)| count)
                        .sum(),
                ),
            )
        };
        let cpu_share = (samples > 0).then(|| KINDS.map(of_kind).into());

        let mut warnings: Vec<_> = nameless.into_iter().filter(|&(_, count)| share(count) >= 0.01).map(|(image, count)| {
            format!(
                "{image} is stripped, and {:.0}% of samples fell in its unnamed functions. Its locks' static \
                 functions are among those, so their shares are an undercount. Install its debug symbols.",
                100.0 * share(count)
            )
        }).collect();
        let others = [
            (unseen.is_some(), "The kernel could not be sampled, so its share is what remains of the CPU time. `sudo sysctl kernel.perf_event_paranoid=1` allows it.".into()),
            (lost > 0, format!("{lost} samples were lost, because the profiler got too little CPU.")),
            (samples < 400, format!("With {samples} samples, a share may be off by five points or more. Sample for longer.")),
        ];
        warnings
            .extend(others.into_iter().filter_map(|(applies, warning)| applies.then_some(warning)));
        let top = |counts: HashMap<(&'static str, String), u64>| {
            let mut all: Vec<_> = counts
                .into_iter()
                .map(|((kind, name), count)| Share { name, kind, share: share(count) })
                .collect();
            all.sort_by(|a, b| b.share.total_cmp(&a.share).then_with(|| a.name.cmp(&b.name)));
            all.truncate(50);
            all
        };
        Profile { samples, cpu_share, symbols: top(symbols), callers: top(callers), warnings }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn functions_are_sorted_by_whole_names() {
        let names = [
            "s_lock",
            "a::SpinLock<M>::s_lock",
            "tasks_lock",
            "LWLockAttemptLock.isra.0",
            "__GI___lll_lock_wait",
            "pthread_create",
        ];
        assert_eq!(
            names.map(|name| kind(Some(name))),
            ["spin", "spin", "other", "lwlock", "pthread", "other"]
        );
    }
}
