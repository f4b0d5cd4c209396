//! What an algorithm says about itself.

/// An algorithm's entry in `contend list`.
#[derive(Clone, Copy, Debug)]
pub struct About {
    /// The second half of its id.
    pub name: &'static str,
    /// How it works, in a line.
    pub summary: &'static str,
    /// What it promises.
    pub guarantees: &'static [Guarantee],
}

impl About {
    /// The entry of what a program adds through the library, which brings its own name.
    pub const ADDED: About = About { name: "", summary: "added by this program", guarantees: &[] };
    /// The entry of what a shared library adds, which is named after its file.
    pub const PLUGIN: About = About { summary: "your own, from a shared library", ..Self::ADDED };
}

/// A promise that an algorithm makes. A thread *waits* from its first spin or sleep.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Guarantee {
    /// A writer is alone in its critical section.
    Exclusion,
    /// Nobody overtakes a thread that waits, but for readers among themselves.
    Fifo,
    /// Each other thread overtakes it at most once.
    BoundedBypass,
    /// The lock stays on a NUMA node, but for at most about 64 holds while another node waits.
    NumaBatch,
    /// Readers and writers take turns: a reader waits for at most one writer.
    PhaseFair,
    /// No new writer overtakes a reader that waits.
    ReadersFirst,
    /// No new reader overtakes a writer that waits.
    WritersFirst,
    /// Writers exclude each other, and a read never returns half a write.
    Consistent,
    /// A thread that sleeps is always woken.
    NoLostWakeup,
    /// One thread flushes at a time.
    OneLeader,
    /// Every commit is logged once.
    ExactlyOnce,
    /// It is acknowledged only after its flush.
    Durable,
    /// A read includes every addition that finished before it began.
    Exact,
    /// It misses at most a stated number of them.
    Bounded,
}

impl Guarantee {
    /// What is given up by an algorithm that promises only this, as the clause that follows "but".
    pub fn weakness(self) -> Option<&'static str> {
        match self {
            Self::Consistent => {
                Some("its readers do not keep writers out, so they retry or read a copy")
            }
            Self::Bounded => Some("its reads miss recent increments"),
            _ => None,
        }
    }

    /// Its name in `contend list`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Exclusion => "exclusion",
            Self::Fifo => "fifo",
            Self::BoundedBypass => "bounded-bypass",
            Self::NumaBatch => "numa-batch",
            Self::PhaseFair => "phase-fair",
            Self::ReadersFirst => "readers-first",
            Self::WritersFirst => "writers-first",
            Self::Consistent => "consistent",
            Self::NoLostWakeup => "no-lost-wakeup",
            Self::OneLeader => "one-leader",
            Self::ExactlyOnce => "exactly-once",
            Self::Durable => "durable",
            Self::Exact => "exact",
            Self::Bounded => "bounded",
        }
    }
}
