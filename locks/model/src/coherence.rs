//! One cache line under MESI: who has it, who waits for it, and what moving it has cost.
//!
//! - A core's siblings share their copy of a line.
//! - A transfer is a miss that involves another core. A read counts once, at the distance of the
//!   nearest copy. A write counts once, at that of the farthest. A fetch from memory is no
//!   transfer.
//! - A compare-and-swap takes the line even if it fails, and so does a prefetch for writing.
//! - A field that never changes, such as a pointer to a table, is read like any other word if its
//!   line is written.
//! - A spinner makes no traffic while it has the line and nobody changes it. Sleeps, futexes and
//!   semaphores block a thread.
//! - Rough, fixed costs with seeded jitter decide who gets where first. They are never reported.

use contend_results::{Cpu, Distance};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;

pub(super) const LINE_BYTES: usize = 64;

/// The two choices that move the counts, and that real processors make differently.
#[derive(Clone, Copy, Debug)]
pub struct Rules {
    pub arbitration: Arbitration,
    /// Whether a read takes a modified line away, rather than sharing it.
    pub read_takes_dirty: bool,
}

/// Who gets a line that several cores want.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Arbitration {
    /// The core that asked first gets the line.
    Fifo,
    /// Among the first few cores to ask, the one nearest to the line gets it.
    Nearest,
}

impl Rules {
    pub const ALL: [Rules; 4] = [
        Rules { arbitration: Arbitration::Fifo, read_takes_dirty: false },
        Rules { arbitration: Arbitration::Fifo, read_takes_dirty: true },
        Rules { arbitration: Arbitration::Nearest, read_takes_dirty: false },
        Rules { arbitration: Arbitration::Nearest, read_takes_dirty: true },
    ];
}

/// One access to a word.
#[derive(Clone, Copy)]
pub(super) struct Access {
    pub thread: usize,
    pub cpu: Cpu,
    /// The word's offset within its line.
    pub offset: usize,
    pub write: bool,
}

/// A line's moves while traffic was being counted.
#[derive(Clone, Debug, Default)]
pub struct Traffic {
    /// The number of transfers at each [`Distance`].
    pub transfers: [u64; 4],
    /// The transfers for a word that no other core had used meanwhile, which are false sharing.
    pub needless: u64,
    /// The number of transfers from each socket to each other one, or to itself.
    pub between_sockets: BTreeMap<(usize, usize), u64>,
}

impl Traffic {
    pub fn add(&mut self, other: &Traffic) {
        self.transfers.iter_mut().zip(other.transfers).for_each(|(ours, theirs)| *ours += theirs);
        self.needless += other.needless;
        for (&sockets, count) in &other.between_sockets {
            *self.between_sockets.entry(sockets).or_default() += count;
        }
    }
}

/// When a word was last written, and last used by each of two different cores.
#[derive(Clone, Copy, Default)]
struct History {
    written: u64,
    used: [(usize, u64); 2],
}

#[derive(Default)]
pub(super) struct LineState {
    /// A CPU of each core that has a copy. Siblings share theirs.
    holders: Vec<Cpu>,
    modified: bool,
    /// Whether any thread has ever written to the line.
    pub written: bool,
    pub busy: bool,
    pub queue: Vec<Access>,
    /// The threads that spin on the line, and whether each does so by writing.
    pub watchers: Vec<(usize, bool)>,
    pub traffic: Traffic,
    /// Whether the line was first used while traffic was being counted.
    pub cold: bool,
    /// The history of each word in the line, by its offset.
    words: BTreeMap<usize, History>,
    /// When each core last used the line, and last wrote it.
    cores: FxHashMap<usize, (u64, u64)>,
    accesses: u64,
}

impl LineState {
    /// Whether `cpu` can read, or write, without asking anybody.
    pub fn allows(&self, cpu: &Cpu, write: bool) -> bool {
        (!write || self.holders.len() == 1)
            && self.holders.iter().any(|holder| holder.core == cpu.core)
    }

    /// The offsets that have been used.
    pub fn offsets(&self) -> impl Iterator<Item = usize> {
        self.words.keys().copied()
    }

    /// Notes an access that the line allows.
    pub fn touch(&mut self, access: Access) {
        self.accesses += 1;
        let (now, core) = (self.accesses, access.cpu.core);
        let word = self.words.entry(access.offset).or_default();
        word.used = [(core, now), word.used[usize::from(word.used[0].0 == core)]];
        let (used, wrote) = self.cores.entry(core).or_default();
        *used = now;
        if access.write {
            (self.modified, self.written, word.written, *wrote) = (true, true, now, now);
        }
    }

    /// Whether the word itself has been used elsewhere, so that any layout would move it.
    fn truly_shared(&self, access: Access) -> bool {
        let word = self.words.get(&access.offset).copied().unwrap_or_default();
        let (used, wrote) = self.cores.get(&access.cpu.core).copied().unwrap_or_default();
        match access.write {
            true => word.used.iter().any(|&(core, when)| core != access.cpu.core && when > wrote),
            // Or another core's read has taken away what this one wrote.
            false => {
                word.written > used
                    || (word.written > 0
                        && word
                            .used
                            .iter()
                            .any(|&(core, when)| core != access.cpu.core && when > used))
            }
        }
    }

    /// Takes the next request from the queue.
    pub fn next_request(&mut self, rules: Rules) -> Option<Access> {
        /// Real interconnects favour neighbours, but starve nobody for long.
        const LOOKAHEAD: usize = 4;
        let oldest_first =
            rules.arbitration == Arbitration::Fifo || self.accesses.is_multiple_of(8);
        let distance = |access: &Access| {
            self.holders.last().map(|holder| Distance::between(holder, &access.cpu))
        };
        let candidates =
            self.queue.iter().take(if oldest_first { 1 } else { LOOKAHEAD }).enumerate();
        let (position, _) = candidates.min_by_key(|(_, access)| distance(access))?;
        Some(self.queue.remove(position))
    }

    /// Gives `access` the line, and says how far that had to reach. A line that nobody
    /// has comes from memory, which is no transfer.
    pub fn grant(&mut self, access: Access, rules: Rules, count: bool) -> Option<Distance> {
        let cpu = access.cpu;
        if self.allows(&cpu, access.write) {
            return None;
        }
        self.cold |= count && self.holders.is_empty();
        let others = self.holders.iter().filter(|holder| holder.core != cpu.core);
        let distance = |holder: &&Cpu| Distance::between(holder, &cpu);
        // A write waits for the farthest copy to be dropped; a read is served by the nearest.
        let source =
            if access.write { others.max_by_key(distance) } else { others.min_by_key(distance) }
                .copied();
        if let Some(source) = source.filter(|_| count) {
            self.traffic.transfers[distance(&&source) as usize] += 1;
            self.traffic.needless += u64::from(!self.truly_shared(access));
            *self.traffic.between_sockets.entry((source.socket, cpu.socket)).or_default() += 1;
        }
        if access.write || (self.modified && rules.read_takes_dirty) {
            self.holders.clear();
        }
        self.modified = false;
        self.holders.push(cpu);
        source.map(|source| distance(&&source))
    }
}
