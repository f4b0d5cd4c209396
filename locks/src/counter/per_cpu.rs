//! An atomic for each CPU, chosen by asking the kernel at each increment. It must be
//! atomic, since a thread can be moved or preempted after asking.
//!
//! Guarantees: exact reads, whose cost follows the number of CPUs and not of threads.
//! Costs: `sched_getcpu`, and a locked instruction on a line that is usually at hand.

use super::Counter;
use crate::about::About;
use crate::about::Guarantee::Exact;
use crate::memory::{Atomic, Context, Fixed, Memory, fields};
use std::sync::atomic::Ordering::Relaxed;

/// A shard for each of the host's CPUs.
pub struct PerCpu<M: Memory> {
    shards: Fixed<M, Vec<&'static M::U64>>,
    /// Each CPU's shard, by the kernel's number. A CPU that has none of its own uses the first.
    of_cpu: Fixed<M, Vec<&'static M::U64>>,
}

fields!(PerCpu: shards, of_cpu);

// Relaxed throughout: the count publishes no other data.
impl<M: Memory> Counter for PerCpu<M> {
    type Memory = M;
    type Handle = ();

    const ABOUT: About = About {
        name: "per-cpu",
        summary: "an atomic for each CPU, found by sched_getcpu",
        guarantees: &[Exact],
    };

    fn new(context: &Context) -> Self {
        let owners = context.domains(|cpu| cpu.id).first;
        let idle =
            (owners.len()..context.host_cpus()).map(|_| context.place("shard", M::U64::new(0)));
        let shards: Vec<_> = owners
            .iter()
            .map(|&thread| context.place_near(thread, "shard", M::U64::new(0)))
            .chain(idle)
            .collect();
        let mut of_cpu =
            vec![shards[0]; context.cpus.iter().map(|cpu| cpu.id + 1).max().unwrap_or(0)];
        owners
            .iter()
            .zip(&shards)
            .for_each(|(&thread, shard)| of_cpu[context.cpus[thread].id] = shard);
        PerCpu { shards: shards.into(), of_cpu: of_cpu.into() }
    }

    fn handle(_: &Context, _: usize) {}

    #[inline(always)]
    fn increment(&self, _: &mut ()) {
        self.of_cpu.get(M::current_cpu()).unwrap_or(&self.shards[0]).fetch_add(1, Relaxed);
    }

    fn total(&self) -> u64 {
        self.shards.iter().map(|shard| shard.load(Relaxed)).sum()
    }
}
