//! How far apart two CPUs are.

use super::Cpu;
use serde::{Deserialize, Serialize};

/// The nearest thing that two CPUs share.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Distance {
    /// A core: they are siblings, or one CPU.
    SameCore,
    /// A last-level cache.
    SameCache,
    /// A socket.
    SameSocket,
    /// Nothing.
    CrossSocket,
}

impl Distance {
    /// From near to far. A distance cast to `usize` is its index here.
    pub const ALL: [Self; 4] =
        [Self::SameCore, Self::SameCache, Self::SameSocket, Self::CrossSocket];

    /// The distance between `a` and `b`.
    pub fn between(a: &Cpu, b: &Cpu) -> Self {
        if a.socket != b.socket {
            Self::CrossSocket
        } else if a.cache != b.cache {
            Self::SameSocket
        } else if a.core != b.core {
            Self::SameCache
        } else {
            Self::SameCore
        }
    }

    /// Its name in prose and headings.
    pub fn words(self) -> &'static str {
        ["same core", "same cache", "same socket", "cross socket"][self as usize]
    }

    /// The positions in `cpus` of two different CPUs this far apart, which are `eligible`.
    pub(crate) fn pair(
        self,
        cpus: &[Cpu],
        eligible: impl Fn(&Cpu, &Cpu) -> bool,
    ) -> Option<[usize; 2]> {
        cpus.iter().enumerate().find_map(|(first, a)| {
            let second = cpus
                .iter()
                .position(|b| a.id != b.id && Self::between(a, b) == self && eligible(a, b))?;
            Some([first, second])
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Topology;

    #[test]
    fn each_level_of_the_machine_is_a_distance() {
        let cpus = Topology::described("pack:2 l3:2 core:2 pu:2".as_ref()).unwrap().cpus;
        let pairs = Distance::ALL.map(|distance| distance.pair(&cpus, |_, _| true).unwrap());
        assert_eq!(pairs, [[0, 1], [0, 2], [0, 4], [0, 8]]);
        assert_eq!(Distance::SameCore.pair(&[cpus[0], cpus[0], cpus[2]], |_, _| true), None);
    }
}
