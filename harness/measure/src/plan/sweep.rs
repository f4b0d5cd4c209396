//! Chooses the thread counts and placements to run.

use super::request::Request;
use contend_results::input::distinct;
use contend_results::{Cpu, Distance, Result};
use contend_round::Placement;
use contend_round::host::topology::count_distinct;

/// A set of CPUs to run on.
#[derive(Clone, Debug)]
pub(crate) struct CpuChoice {
    /// Every planned placement that gives this set.
    pub placements: Vec<Placement>,
    /// The CPU of each thread, in the first placement's order.
    pub cpus: Vec<Cpu>,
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

    fn sorted_ids(&self) -> Vec<usize> {
        let mut ids: Vec<_> = self.cpus.iter().map(|cpu| cpu.id).collect();
        ids.sort_unstable();
        ids
    }
}

/// The placement that keeps threads on `cpus` farthest apart.
pub(super) fn widest(cpus: &[Cpu]) -> Placement {
    match (count_distinct(cpus, |cpu| cpu.socket), count_distinct(cpus, |cpu| cpu.cache)) {
        (1, 2..) => Placement::Caches,
        _ => Placement::Spread,
    }
}

/// How much longer than on two CPUs a suite's default plan may take.
pub(super) fn budget_scale(cpus: usize) -> f64 {
    (1.0 + cpus.saturating_sub(2) as f64 / 4.0).min(20.0)
}

/// Thread counts in falling order of interest. The first group is never trimmed.
fn thread_tiers(cpus: &[Cpu]) -> Vec<Vec<usize>> {
    let all = cpus.len();
    let cores = count_distinct(cpus, |cpu| cpu.core);
    let cores_sharing = |key: fn(&Cpu) -> usize| {
        let near: Vec<_> = cpus.iter().filter(|cpu| key(cpu) == key(&cpus[0])).copied().collect();
        count_distinct(&near, |cpu| cpu.core)
    };
    let series = |first: usize, factor: usize| {
        std::iter::successors(Some(first), |n| Some(n * factor)).take_while(|&n| n < all).collect()
    };
    vec![
        vec![1, all.min(2), all],
        vec![cores, cores_sharing(|cpu| cpu.socket)],
        series(8, 4),
        series(4, 4),
        vec![cores_sharing(|cpu| cpu.cache)],
        vec![(4 * all).min(contend_results::limits::THREADS)],
        series(6, 2),
    ]
}

/// The cpu_choices to run, in order of thread count: all that `request` names, and as
/// many others as `cost` fits into `budget`.
pub(super) fn cpu_choices(
    cpus: &[Cpu],
    request: &Request,
    budget: f64,
    cost: impl Fn(&CpuChoice) -> f64,
) -> Result<Vec<CpuChoice>> {
    let explicit = !request.cpus.is_empty();
    let tiers = match &request.threads[..] {
        [] if explicit => {
            vec![vec![contend_results::input::ThreadCount::PerCpu(1).resolve(cpus.len())?]]
        }
        [] => thread_tiers(cpus),
        named => vec![distinct(
            named.iter().map(|count| count.resolve(cpus.len())).collect::<Result<Vec<_>>>()?,
        )],
    };
    let (placements, named_placements) = match &request.placements[..] {
        _ if explicit => (vec![Placement::Explicit], true),
        [] => (Placement::NAMED.to_vec(), false),
        named => (distinct(named.iter().copied()), true),
    };

    let mut chosen: Vec<(Vec<usize>, CpuChoice)> = Vec::new();
    let mut spent = 0.0;
    for (tier, counts) in tiers.iter().enumerate() {
        for &placement in &placements {
            for &threads in counts {
                let cpu_choice = CpuChoice {
                    placements: vec![placement],
                    cpus: placement.assign(cpus, threads),
                };
                let ids = cpu_choice.sorted_ids();
                if let Some((_, twin)) = chosen.iter_mut().find(|(other, _)| *other == ids) {
                    twin.placements = distinct(twin.placements.iter().copied().chain([placement]));
                    continue;
                }
                // With two threads, each placement isolates one distance.
                let required =
                    tier == 0 && (named_placements || placement == placements[0] || threads == 2);
                let wanted = placement != Placement::Caches || widest(cpus) == placement;
                if required || (wanted && spent + cost(&cpu_choice) <= budget) {
                    spent += cost(&cpu_choice);
                    chosen.push((ids, cpu_choice));
                }
            }
        }
    }
    chosen.sort_by_key(|(ids, _)| ids.len());
    Ok(chosen.into_iter().map(|(_, cpu_choice)| cpu_choice).collect())
}
