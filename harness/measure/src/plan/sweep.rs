//! Chooses the thread counts and placements to run, and what each is worth.
//!
//! Points are measured in order of worth, so that a run has something to say whenever it stops:
//!
//! | Order | Points |
//! |---|---|
//! | 1 | Each suite at its most threads that have a CPU each; then its further workloads |
//! | 2 | The same threads on one socket and on two: as many as a socket has cores |
//! | 3 | The thread counts that you or a PostgreSQL suite name, or else 1 and 2 |
//! | 4 | All cores, and 8, 32 and 128 threads |
//! | 5 | Refinements of those curves |
//! | 6 | Two threads at each distance and with memory on another socket; and, from eight CPUs up, four threads a CPU |

use super::request::Request;
use contend_results::input::{ThreadCount, distinct};
use contend_results::{Cpu, Distance, Result, limits};
use contend_round::Experiment;
use contend_round::Placement::{self, Caches, Compact, Smt, Spread, TwoSockets};
use contend_round::host::topology::count_distinct;

/// A host with fewer CPUs gets no point with more threads than CPUs, which would take most of its run.
const LEAST_CPUS_TO_CROWD: usize = 8;

/// What a point is for. Points are measured in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Worth {
    /// A suite's first workload at its most telling thread count, the greatest with a CPU for each.
    Telling,
    /// The same of a further workload, such as the one that a patch hurts.
    OtherSide,
    /// One of two points with the same threads, on one socket and on two.
    Crossing,
    /// One that the user or the suite asks for.
    Asked,
    /// A step of a curve, with its rank. From here on, a plan that is short of time leaves points out.
    Curve(usize),
    /// A finer step, which is measured only if a curve changes around it.
    Refinement,
    /// A special case: two threads at some distance, remote memory, or more threads than CPUs.
    Aside,
}

impl Worth {
    /// What the same point is worth in a workload that is not its suite's first.
    pub(super) fn in_further_workload(self) -> Self {
        match self {
            Worth::Telling => Worth::OtherSide,
            Worth::Crossing => Worth::Asked,
            other => other,
        }
    }
}

/// A set of CPUs to run on.
#[derive(Clone, Debug)]
pub(crate) struct CpuChoice {
    /// Every planned placement that gives this set.
    pub placements: Vec<Placement>,
    /// The CPU of each thread, in the first placement's order.
    pub cpus: Vec<Cpu>,
    pub worth: Worth,
}

impl CpuChoice {
    /// How many different CPUs it uses.
    pub fn cpu_count(&self) -> usize {
        count_distinct(&self.cpus, |cpu| cpu.id)
    }

    /// The one of `cpus` for a helper thread: the nearest with a core to itself; failing
    /// that, one without a worker; failing that, the last worker's.
    pub fn helper_cpu(&self, cpus: &[Cpu]) -> Cpu {
        let shares =
            |cpu: &Cpu, key: fn(&Cpu) -> usize| self.cpus.iter().any(|ours| key(ours) == key(cpu));
        let free = cpus.iter().filter(|cpu| !shares(cpu, |cpu| cpu.id));
        let best = free
            .min_by_key(|cpu| (shares(cpu, |cpu| cpu.core), Distance::between(cpu, &self.cpus[0])));
        *best.unwrap_or(&self.cpus[self.cpus.len() - 1])
    }
}

/// The placement that keeps threads on `cpus` farthest apart.
fn widest(cpus: &[Cpu]) -> Placement {
    match (count_distinct(cpus, |cpu| cpu.socket), count_distinct(cpus, |cpu| cpu.cache)) {
        (1, 2..) => Caches,
        _ => Spread,
    }
}

fn sorted_ids(cpus: &[Cpu]) -> Vec<usize> {
    let mut ids: Vec<_> = cpus.iter().map(|cpu| cpu.id).collect();
    ids.sort_unstable();
    ids
}

/// The cores among `cpus` that have the same `key` as the first.
fn cores_sharing(cpus: &[Cpu], key: fn(&Cpu) -> usize) -> usize {
    let near: Vec<_> = cpus.iter().filter(|cpu| key(cpu) == key(&cpus[0])).copied().collect();
    count_distinct(&near, |cpu| cpu.core)
}

/// The thread counts that are `asked` for on a host of so many `cpus`, with their worth.
fn asked_counts(asked: Vec<usize>, cpus: usize) -> Vec<(usize, Worth)> {
    let roomy = asked.iter().filter(|&&threads| threads <= cpus).max();
    let telling = roomy.or(asked.iter().min()).copied();
    let worth = |threads| if Some(threads) == telling { Worth::Telling } else { Worth::Asked };
    asked.into_iter().map(|threads| (threads, worth(threads))).collect()
}

/// The thread counts of a curve on `cpus`, or those of an `experiment`, and the finer steps between.
fn own_counts(cpus: &[Cpu], experiment: Option<Experiment>) -> Vec<(usize, Worth)> {
    let all = cpus.len();
    let asked = match experiment {
        Some(Experiment { threads, .. }) => {
            let counts = threads.iter().filter_map(|count| count.resolve(all).ok());
            counts.filter(|&threads| threads <= all).collect()
        }
        None => Vec::new(),
    };
    let asked = if asked.is_empty() { vec![1, all.min(2), all] } else { asked };
    let within = asked.iter().min().copied().unwrap_or(1)..asked.iter().max().copied().unwrap_or(1);
    let series = |first: usize, factor: usize| {
        std::iter::successors(Some(first), move |n| Some(n * factor)).take_while(|&n| n < all)
    };
    let landmarks = [count_distinct(cpus, |cpu| cpu.core), cores_sharing(cpus, |cpu| cpu.socket)];
    let coarse = landmarks.into_iter().chain(series(8, 4)).enumerate().map(|(rank, threads)| {
        (threads, if experiment.is_some() { Worth::Refinement } else { Worth::Curve(rank) })
    });
    let fine = series(4, 2).chain(series(3, 2)).chain([cores_sharing(cpus, |cpu| cpu.cache)]);
    let steps = coarse.chain(fine.map(|threads| (threads, Worth::Refinement)));
    let mut counts = asked_counts(asked, all);
    counts.extend(steps.filter(|(threads, _)| within.contains(threads)));
    counts
}

/// Two sets of so many `threads`, on one socket of `cpus` and on two, if they have such.
fn crossing(cpus: &[Cpu], threads: Option<usize>) -> Vec<(Placement, usize, Worth)> {
    let on_two = match count_distinct(cpus, |cpu| cpu.socket) {
        1 => return Vec::new(),
        2 => Spread,
        _ => TwoSockets,
    };
    let pair = |threads| [Compact, on_two].map(|placement| (placement, threads, Worth::Crossing));
    threads.filter(|&threads| threads > 1).into_iter().flat_map(pair).collect()
}

/// The special cases of a default sweep on `cpus`.
fn asides(cpus: &[Cpu]) -> Vec<(Placement, usize, Worth)> {
    // With two threads, each placement isolates one distance.
    let mut cases = [Spread, Smt, Caches].map(|placement| (placement, cpus.len().min(2))).to_vec();
    let in_cache = cores_sharing(cpus, |cpu| cpu.cache);
    if widest(cpus) == Caches {
        cases.extend([Compact, Caches].map(|placement| (placement, in_cache)));
    }
    if cpus.len() >= LEAST_CPUS_TO_CROWD {
        cases.push((Compact, (4 * cpus.len()).min(limits::THREADS)));
    }
    cases.into_iter().map(|(placement, threads)| (placement, threads, Worth::Aside)).collect()
}

/// The sets among `cpus` for `request`, in order of thread count, of a suite that may replay an `experiment`.
pub(super) fn cpu_choices(
    cpus: &[Cpu],
    request: &Request,
    experiment: Option<Experiment>,
) -> Result<Vec<CpuChoice>> {
    let named = match &request.threads[..] {
        [] if !request.cpus.is_empty() => &[ThreadCount::PerCpu(1)],
        named => named,
    };
    let named = named.iter().map(|count| count.resolve(cpus.len())).collect::<Result<Vec<_>>>()?;
    let is_sweep = named.is_empty();
    let counts =
        if is_sweep { own_counts(cpus, experiment) } else { asked_counts(named, cpus.len()) };
    let (placements, others) = match &request.placements[..] {
        _ if !request.cpus.is_empty() => (vec![Placement::Explicit], &[][..]),
        [] if experiment.is_some() && !is_sweep => (vec![widest(cpus)], &[][..]),
        [] => (vec![Compact], &[Spread, Smt, Caches][..]),
        named => (distinct(named.iter().copied()), &[][..]),
    };
    let under = |&placement: &Placement| {
        counts.iter().map(move |&(threads, worth)| (placement, threads, worth))
    };
    let mut wanted: Vec<_> = placements.iter().flat_map(under).collect();
    let in_socket = cores_sharing(cpus, |cpu| cpu.socket);
    let threads = || counts.iter().map(|&(threads, _)| threads);
    if is_sweep && !others.is_empty() {
        wanted.extend(crossing(cpus, threads().max().min(Some(in_socket))));
        wanted.extend(asides(cpus).into_iter().filter(|_| experiment.is_none()));
    } else if !others.is_empty() {
        wanted.extend(crossing(cpus, threads().filter(|&threads| threads <= in_socket).max()));
        let differs = |&(placement, threads, _): &(Placement, usize, Worth)| {
            placement != Caches || threads == 2 || widest(cpus) == Caches
        };
        let elsewhere = others.iter().flat_map(under).filter(differs);
        wanted.extend(elsewhere.map(|(placement, threads, _)| (placement, threads, Worth::Aside)));
    }

    let mut chosen: Vec<(Vec<usize>, CpuChoice)> = Vec::new();
    for (placement, threads, worth) in wanted {
        let cpus = placement.assign(cpus, threads);
        let ids = sorted_ids(&cpus);
        match chosen.iter_mut().find(|(other, _)| *other == ids) {
            Some((_, twin)) => {
                twin.placements.push(placement);
                // A refinement may never be measured, so it cannot stand in for a point that is.
                twin.worth = match (twin.worth, worth) {
                    (Worth::Refinement, other) | (other, Worth::Refinement) => other,
                    (first, second) => first.min(second),
                };
            }
            None => chosen.push((ids, CpuChoice { placements: vec![placement], cpus, worth })),
        }
    }
    chosen.sort_by_key(|(ids, _)| ids.len());
    let with_twins = |(ids, mut choice): (Vec<usize>, CpuChoice)| {
        let is_twin = |other: &Placement| sorted_ids(&other.assign(cpus, ids.len())) == ids;
        choice.placements.extend(others.iter().copied().filter(is_twin));
        CpuChoice { placements: distinct(choice.placements), ..choice }
    };
    Ok(chosen.into_iter().map(with_twins).collect())
}
