//! Workers and pages are where the plan put them, and the topology's distances are real.

use super::check::{Check, Procedure, Reading, Seen, Unit, near, needed, no_pair, suffix, unless};
use contend_results::input::format_cpus;
use contend_results::{CoreLatency, Distance};
use contend_round::{Topology, share_as_the_kernel_says};

pub fn checks(topology: &Topology) -> Vec<Check> {
    let mut checks = vec![pinning(topology), pages(topology), listed()];
    checks.extend(distances(topology));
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

fn listed() -> Check {
    let share = |topology: &Topology| {
        Ok(unless(share_as_the_kernel_says(topology), "the kernel does not list its topology"))
    };
    Check::new(
        "topology",
        "The share of CPUs placed as the kernel says",
        (Unit::Ratio, 1.0..=1.0),
        Procedure::Host(Box::new(share)),
    )
}

/// A line may take about as long over two distances, as between sub-NUMA clusters, but not longer over
/// the nearer. Leaving a core or a socket always costs: the results published with Nicolas Viennot's
/// `core-to-core-latency` have each at twice the time or more. A hypervisor's made-up ones cost nothing.
fn distances(topology: &Topology) -> [Check; 3] {
    use Distance::*;
    let present: Vec<_> =
        Distance::ALL.into_iter().filter(|&one| topology.pair_at(one).is_some()).collect();
    // An AMD socket's far caches may be as slow as another socket, so its nearest cores are the measure.
    let cores = [SameCache, SameSocket, CrossSocket].into_iter().find(|one| present.contains(one));
    let step = |near: Option<Distance>, far: Option<Distance>| {
        let is_step = |[near, far]: &[Distance; 2]| {
            near < far && present.contains(near) && present.contains(far)
        };
        Vec::from_iter(near.zip(far).map(<[_; 2]>::from).filter(is_step))
    };
    [
        (
            ("distances", "A distance's latency over the next nearer's", 0.9),
            present.windows(2).map(|pair| [pair[0], pair[1]]).collect(),
            "it needs CPUs at two distances",
        ),
        (
            ("distances-cores", "The latency between cores over that in one", 1.3),
            step(Some(SameCore), cores),
            "it needs two cores, and two CPUs of one",
        ),
        (
            ("distances-sockets", "The latency between sockets over that in one", 1.3),
            step(cores, Some(CrossSocket)),
            "it needs two sockets, and two cores of one",
        ),
    ]
    .map(|((name, subject, least), steps, need): (_, Vec<[Distance; 2]>, &str)| {
        let is_possible = !steps.is_empty();
        let least_step = move |latency: &CoreLatency| {
            let ns =
                |distance| unless(latency.classes.get(distance), "the threads hardly ran at once");
            steps.iter().try_fold(f64::INFINITY, |least, [near, far]| {
                Ok(least.min(ns(far)?.median / ns(near)?.median))
            })
        };
        let method = match is_possible {
            true => Procedure::Latency(Box::new(least_step)),
            false => Procedure::Impossible(need.into()),
        };
        Check::new(name, subject, (Unit::Ratio, least..=100.0), method)
    })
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
