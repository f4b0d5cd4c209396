//! What the two suites of the buffer manager have in common.

use super::wait_stats;
use crate::postgres::buffers::{BYTES_PER_BUFFER, Pool, Session, Tag};
use contend_locks::memory::{Context, Memory};
use contend_results::{Error, Params, Result};
use contend_round::{Kind, Metric, Parameter, Per, Unobserved};

pub const fn pool(default: &'static str) -> Parameter {
    Parameter { name: "pool", kind: Kind::Count(16, 1 << 30), default, help: "buffers in the pool" }
}

pub const READ: Parameter = Parameter {
    name: "read",
    kind: Kind::Work,
    default: "1us",
    help: "reading a page in, on a miss",
};
pub const MISS_RATIO: Metric =
    Metric { name: "miss_ratio", tally: "misses", per: Per::Tally("reads") };

/// A thread pins two buffers at once, and the sweep needs some to choose from.
pub fn vet(params: &Params, threads: usize) -> Result<Vec<String>> {
    match params.count("pool") >= 4 * threads {
        true => Ok(Vec::new()),
        false => Err(Error::Input(format!(
            "{threads} threads need a pool of at least {} buffers",
            4 * threads
        ))),
    }
}

pub fn bytes(params: &Params) -> u64 {
    params.count("pool") as u64 * BYTES_PER_BUFFER
}

/// Reads `tags` at no cost, before anything is timed.
pub fn warm<M: Memory>(context: &Context, pool: &Pool<M>, tags: impl Iterator<Item = Tag>) {
    let mut session = Session::new(context, None);
    tags.for_each(|tag| _ = pool.read(&mut session, tag, &mut Unobserved::<false>));
}

pub fn tallies<M: Memory>(
    session: &Session<M>,
    own: &[(&'static str, u64)],
) -> Vec<(&'static str, u64)> {
    [&wait_stats::tallies(Some(session.backend.spinner.stats)), own].concat()
}

/// The pool's invariant, given that relations from `dropped` up are gone.
pub fn check<'a, M: Memory>(
    pool: &Pool<M>,
    dropped: usize,
    mut sessions: impl Iterator<Item = &'a Session<M>>,
) -> Result<(), String> {
    match sessions.any(|session| session.stats.wrong_page) {
        true => Err("a pinned buffer held another page".into()),
        false => pool.check(dropped),
    }
}
