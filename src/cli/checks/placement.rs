//! Workers and pages are where the plan put them, and the topology's distances are real.

use super::check::{Check, Procedure, Reading, Seen, Unit, near, needed, no_pair, suffix, unless};
use contend_results::Distance;
use contend_results::input::{distinct, format_cpus};
use contend_round::Topology;

pub fn checks(topology: &Topology) -> Vec<Check> {
    let mut checks = vec![pinning(topology), pages(topology), distances(topology)];
    checks.extend(Distance::ALL.map(|distance| handoffs(topology, distance)));
    checks
}

/// Every second CPU has a worker, counted from the last, which a scheduler would hardly choose.
fn pinning(topology: &Topology) -> Check {
    let cpus: Vec<_> = topology.given.iter().rev().step_by(2).copied().collect();
    let words = format!("mutex/none --cpus {} --quick --rounds 5 --time 200ms", format_cpus(&cpus));
    let least_share = |seen: &Seen| -> Reading {
        let record = &seen.undisturbed()?[0];
        let timed_ns: f64 = record.throughput.rounds.iter().filter_map(|one| one.timed_ns).sum();
        let user_ns = |cpu| unless(seen.cpu_times.get(cpu), "the kernel gives no times for CPUs");
        // A CPU is busy in warm-ups too, so it may have more than the timed windows.
        record
            .cpus
            .iter()
            .try_fold(1.0, |least: f64, cpu| Ok(least.min(user_ns(cpu)?.user_ns / timed_ns)))
    };
    Check::new(
        "pinning",
        "The least use of a planned CPU, by the kernel",
        (Unit::Ratio, 0.9..=1.0),
        match topology.given.len() {
            1 => Procedure::Impossible("it needs two CPUs".into()),
            _ => Procedure::Run(words, Box::new(least_share)),
        },
    )
}

fn pages(topology: &Topology) -> Check {
    let nodes = topology.nodes.clone();
    let listed: Vec<_> = nodes.iter().map(usize::to_string).collect();
    let words =
        format!("mutex/ticket --threads 1 --memory-node {} --quick --rounds 1", listed.join(","));
    // A busy host moves no page, so one round will do.
    let share_in_place = move |seen: &Seen| {
        let all = &seen.run.results;
        let found = all.iter().find_map(|record| record.memory_node);
        unless(found, "the kernel does not say where pages are")?;
        let in_place = all.iter().zip(&nodes).filter(|&(record, &node)| {
            record.memory_node == Some(node) && !record.observed.memory_misplaced
        });
        Ok(in_place.count() as f64 / nodes.len() as f64)
    };
    Check::new(
        "pages",
        "The share of nodes that got their pages",
        (Unit::Ratio, 1.0..=1.0),
        match topology.nodes.len() {
            0 | 1 => Procedure::Impossible("it needs two NUMA nodes".into()),
            _ => Procedure::Run(words, Box::new(share_in_place)),
        },
    )
}

/// A line may take about as long over two distances, as between sub-NUMA clusters, but not longer over the nearer.
fn distances(topology: &Topology) -> Check {
    let pairs: Vec<_> = Distance::ALL.into_iter().filter_map(|one| topology.pair_at(one)).collect();
    let cpus = format_cpus(&distinct(pairs.concat()));
    let least_step = |seen: &Seen| -> Reading {
        let classes = &needed(seen.run.latency.as_ref())?.classes;
        let medians: Vec<_> = classes.values().map(|class| class.median).collect();
        let least = medians.windows(2).map(|pair| pair[1] / pair[0]).reduce(f64::min);
        unless(least, "the threads hardly ran at once")
    };
    Check::new(
        "distances",
        "A distance's latency over the next nearer's",
        (Unit::Ratio, 0.9..=100.0),
        match pairs.len() {
            0 | 1 => Procedure::Impossible("it needs CPUs at two distances".into()),
            _ => {
                Procedure::Run(format!("mutex/none --cpus {cpus} --rounds 1"), Box::new(least_step))
            }
        },
    )
}

/// Two threads that never think take a ticket lock in turn.
fn handoffs(topology: &Topology, distance: Distance) -> Check {
    let method = topology.pair_at(distance).map_or(no_pair(distance), |[a, b]| {
        Procedure::run(
            format!("mutex/ticket --cpus {a},{b} --hold 10us --think 0 --rounds 5"),
            move |all| {
                let counts = needed(all[0].observed.handoffs_per_op.as_ref())?;
                Ok(counts.get(&distance).copied().unwrap_or(0.0))
            },
        )
    });
    Check::new(
        &format!("handoffs-{}", suffix(distance)),
        "Hand-offs there, for each operation",
        (Unit::Ratio, near(1.0, 0.05)),
        method,
    )
}
