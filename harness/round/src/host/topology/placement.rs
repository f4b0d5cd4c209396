//! The orders in which threads are given CPUs.

use contend_results::input::{distinct, same_name};
use contend_results::{Cpu, Error, Result, refuse};
use std::collections::HashMap;
use std::str::FromStr;

/// A rule for choosing CPUs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Placement {
    /// One thread a core, filling a cache, then a socket, before the next.
    Compact,
    /// One thread a core, round-robin over sockets.
    Spread,
    /// All of a core's siblings before the next core.
    Smt,
    /// One thread a core, round-robin over a socket's caches, before the next socket.
    Caches,
    /// One thread a core, round-robin over the first two sockets.
    TwoSockets,
    /// The CPUs that `--cpus` names, in its order.
    Explicit,
}

impl Placement {
    /// The placements that `--placement` takes.
    pub const NAMED: [Placement; 5] =
        [Self::Compact, Self::Spread, Self::Smt, Self::Caches, Self::TwoSockets];

    /// The placement's name on the command line and in results.
    pub fn name(self) -> &'static str {
        match self {
            Self::Compact => "compact",
            Self::Spread => "spread",
            Self::Smt => "smt",
            Self::Caches => "caches",
            Self::TwoSockets => "two-sockets",
            Self::Explicit => "explicit",
        }
    }

    /// A CPU for each of `threads` threads, wrapping when `cpus` runs out.
    /// `cpus` is in the topology's order, or the user's for [`Self::Explicit`].
    pub fn assign(self, cpus: &[Cpu], threads: usize) -> Vec<Cpu> {
        let mut in_core = HashMap::new();
        let (mut in_cache, mut in_socket) = (HashMap::new(), HashMap::new());
        let sockets = distinct(cpus.iter().map(|cpu| cpu.socket));
        let is_beyond_two = |cpu: &Cpu| !sockets.iter().take(2).any(|&one| one == cpu.socket);
        let mut ranked: Vec<_> = cpus
            .iter()
            .map(|cpu| {
                let sibling = next_rank(&mut in_core, cpu.core);
                let cache_turn = next_rank(&mut in_cache, (cpu.cache, sibling));
                let socket_turn = next_rank(&mut in_socket, (cpu.socket, sibling));
                match self {
                    Self::Compact => ((sibling, 0, 0), *cpu),
                    Self::Spread => ((sibling, socket_turn, 0), *cpu),
                    Self::Caches => ((sibling, cpu.socket, cache_turn), *cpu),
                    Self::TwoSockets => ((is_beyond_two(cpu).into(), sibling, socket_turn), *cpu),
                    Self::Smt | Self::Explicit => ((0, 0, 0), *cpu),
                }
            })
            .collect();
        // Stable, so ties keep the order of `cpus`.
        ranked.sort_by_key(|&(rank, _)| rank);
        ranked.into_iter().map(|(_, cpu)| cpu).cycle().take(threads).collect()
    }
}

/// How many times `key` has been asked about before.
fn next_rank<K: std::hash::Hash + Eq>(seen: &mut HashMap<K, usize>, key: K) -> usize {
    *seen.entry(key).and_modify(|rank| *rank += 1).or_insert(0)
}

impl FromStr for Placement {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match Self::NAMED.into_iter().find(|placement| same_name(placement.name(), text)) {
            Some(placement) => Ok(placement),
            None => refuse!(
                "'{text}' is not a placement: use {}",
                Self::NAMED.map(Self::name).join(", ")
            ),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::host::topology::{Topology, count_distinct};

    fn ids(cpus: Vec<Cpu>) -> Vec<usize> {
        cpus.iter().map(|cpu| cpu.id).collect()
    }

    #[test]
    fn each_placement_has_its_order() {
        // Numbered as Intel servers are: sockets alternate, and siblings come last.
        let topology =
            Topology::described("pack:2 l3:1 core:2 pu:2(indexes=0,4,2,6,1,5,3,7)".as_ref())
                .unwrap();
        let order = |placement: Placement| ids(placement.assign(&topology.cpus, 10));
        assert_eq!(order(Placement::Compact), [0, 2, 1, 3, 4, 6, 5, 7, 0, 2]);
        assert_eq!(order(Placement::Spread), [0, 1, 2, 3, 4, 5, 6, 7, 0, 1]);
        assert_eq!(order(Placement::Smt), [0, 4, 2, 6, 1, 5, 3, 7, 0, 4]);
    }

    #[test]
    fn two_sockets_are_filled_before_a_third_is_used() {
        let topology = Topology::described("pack:4 core:2 pu:2".as_ref()).unwrap();
        assert_eq!(
            ids(Placement::TwoSockets.assign(&topology.cpus, 9)),
            [0, 4, 2, 6, 1, 5, 3, 7, 8]
        );
    }

    #[test]
    fn caches_alternate_within_a_socket() {
        let topology = Topology::described("pack:2 l3:2 core:2 pu:1".as_ref()).unwrap();
        assert_eq!(ids(Placement::Caches.assign(&topology.cpus, 6)), [0, 2, 1, 3, 4, 6]);
    }

    #[test]
    fn any_subset_of_cpus_uses_cores_before_siblings() {
        let topology = Topology::described("pack:3 l3:2 core:3 pu:4".as_ref()).unwrap();
        let mut rng = fastrand::Rng::with_seed(2);
        for _ in 0..200 {
            let cpus: Vec<_> =
                topology.cpus.iter().filter(|_| rng.u8(0..3) == 0).copied().collect();
            let cores = count_distinct(&cpus, |cpu| cpu.core);
            let sockets = count_distinct(&cpus, |cpu| cpu.socket);
            for placement in [Placement::Compact, Placement::Spread] {
                assert_eq!(count_distinct(&placement.assign(&cpus, cores), |cpu| cpu.core), cores);
                assert_eq!(
                    count_distinct(&placement.assign(&cpus, cpus.len()), |cpu| cpu.id),
                    cpus.len()
                );
            }
            assert_eq!(
                count_distinct(&Placement::Spread.assign(&cpus, sockets), |cpu| cpu.socket),
                sockets
            );
            assert!(Placement::Compact.assign(&cpus, cores).is_sorted_by_key(|cpu| cpu.cache));
        }
    }

    #[test]
    fn each_level_of_the_machine_is_a_distance() {
        let cpus = Topology::described("pack:2 l3:2 core:2 pu:2".as_ref()).unwrap().cpus;
        use contend_results::Distance;
        let pairs = Distance::ALL.map(|distance| distance.pair(&cpus, |_, _| true).unwrap());
        assert_eq!(pairs, [[0, 1], [0, 2], [0, 4], [0, 8]]);
        assert_eq!(Distance::SameCore.pair(&[cpus[0], cpus[0], cpus[2]], |_, _| true), None);
    }
}
