//! CPUs, and how far apart two of them are.

use serde::{Deserialize, Serialize};

/// One hardware thread. Two CPUs share a core, cache or socket exactly when
/// their numbers for it are equal.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cpu {
    /// The kernel's number.
    pub id: usize,
    /// Its core, counted from 0 across the machine.
    pub core: usize,
    /// Its last-level cache, counted from 0 across the machine.
    pub cache: usize,
    /// Its socket, counted from 0.
    pub socket: usize,
    /// The kernel's number for its NUMA node, if it has a usable one.
    pub node: Option<usize>,
    /// Its kind of core; a hybrid processor has several. A described machine has one.
    pub kind: usize,
}

/// The nearest thing that two CPUs share.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Distance {
    /// The two CPUs are siblings in one core, or are one CPU.
    SameCore,
    /// The two CPUs share a last-level cache, but no core.
    SameCache,
    /// The two CPUs share a socket, but no cache.
    SameSocket,
    /// The two CPUs are in different sockets.
    CrossSocket,
}

impl Distance {
    /// From near to far. A distance cast to `usize` is its index here.
    pub const ALL: [Self; 4] =
        [Self::SameCore, Self::SameCache, Self::SameSocket, Self::CrossSocket];

    /// The distance between `a` and `b`.
    #[inline]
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

    /// The distance's name in prose and headings.
    pub fn words(self) -> &'static str {
        ["same core", "same cache", "same socket", "cross socket"][self as usize]
    }

    /// The positions in `cpus` of two different CPUs this far apart, which are `eligible`.
    pub fn pair(self, cpus: &[Cpu], eligible: impl Fn(&Cpu, &Cpu) -> bool) -> Option<[usize; 2]> {
        cpus.iter().enumerate().find_map(|(first, a)| {
            let second = cpus
                .iter()
                .position(|b| a.id != b.id && Self::between(a, b) == self && eligible(a, b))?;
            Some([first, second])
        })
    }
}
