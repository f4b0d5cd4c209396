//! Follows each thread on and off its CPU, and adds up where its time went.

use std::collections::HashMap;

/// A kind of wait, and the function that asked for it.
pub type Wait = (&'static str, String);

/// What a thread is doing.
#[derive(Clone, Debug, PartialEq)]
pub enum State {
    Running,
    /// It is ready to run, and has no CPU.
    Preempted,
    /// It is blocked, for this if that is known. The state lasts until it has a CPU again.
    Blocked(Option<Wait>),
    /// No record has said yet, or some were lost.
    Unknown,
}

/// The time of all threads together, in nanoseconds.
#[derive(Default, Debug, PartialEq)]
pub struct Totals {
    pub running: u64,
    pub preempted: u64,
    pub waits: HashMap<Wait, u64>,
    /// Blocked for something that was not seen, or not seen at all.
    pub unseen: u64,
}

struct Thread {
    pid: u32,
    state: State,
    since_ns: u64,
}

/// The live threads, and the time of all so far.
#[derive(Default)]
pub struct Timeline {
    threads: HashMap<u32, Thread>,
    /// The number of live threads in each process.
    sizes: HashMap<u32, usize>,
    totals: Totals,
}

impl Totals {
    fn add(&mut self, state: State, ns: u64) {
        *match state {
            State::Running => &mut self.running,
            State::Preempted => &mut self.preempted,
            State::Blocked(Some(wait)) => self.waits.entry(wait).or_default(),
            State::Blocked(None) | State::Unknown => &mut self.unseen,
        } += ns;
    }
}

impl Timeline {
    /// Whether `pid` has a thread that is followed.
    pub fn follows(&self, pid: u32) -> bool {
        self.sizes.contains_key(&pid)
    }

    /// Starts to follow `thread` of `pid`, unless it already is.
    pub fn start(&mut self, pid: u32, thread: u32, state: State, now_ns: u64) {
        self.threads.entry(thread).or_insert_with(|| {
            *self.sizes.entry(pid).or_default() += 1;
            Thread { pid, state, since_ns: now_ns }
        });
    }

    /// Notes that `thread` is in `state` from now on.
    pub fn change(&mut self, thread: u32, state: State, now_ns: u64) {
        let Some(thread) = self.threads.get_mut(&thread) else { return };
        let before = match std::mem::replace(&mut thread.state, state) {
            // Only a running thread can leave its CPU.
            State::Unknown if thread.state != State::Running => State::Running,
            before => before,
        };
        self.totals
            .add(before, now_ns.saturating_sub(std::mem::replace(&mut thread.since_ns, now_ns)));
    }

    /// Notes that `thread` was seen on its CPU, which says something only if nothing else has.
    pub fn saw_running(&mut self, thread: u32) {
        if let Some(thread) =
            self.threads.get_mut(&thread).filter(|one| one.state == State::Unknown)
        {
            thread.state = State::Running;
        }
    }

    /// Stops following every thread of `pid`.
    pub fn end_process(&mut self, pid: u32, now_ns: u64) {
        let own = self.threads.iter().filter(|(_, thread)| thread.pid == pid).map(|(&id, _)| id);
        own.collect::<Vec<_>>().into_iter().for_each(|thread| self.end(thread, now_ns));
    }

    /// Stops following `thread`.
    pub fn end(&mut self, thread: u32, now_ns: u64) {
        let Some(Thread { pid, state, since_ns }) = self.threads.remove(&thread) else { return };
        self.totals.add(state, now_ns.saturating_sub(since_ns));
        self.sizes.entry(pid).and_modify(|size| *size -= 1);
        if self.sizes.get(&pid) == Some(&0) {
            self.sizes.remove(&pid);
        }
    }

    /// Forgets what each blocked thread waits for, since the end of any wait may have been lost.
    pub fn forget_waits(&mut self) {
        for thread in self.threads.values_mut() {
            if let State::Blocked(wait) = &mut thread.state {
                *wait = None;
            }
        }
    }

    /// Ends every thread's account at `now_ns`.
    pub fn finish(mut self, now_ns: u64) -> Totals {
        for Thread { state, since_ns, .. } in self.threads.into_values() {
            self.totals.add(state, now_ns.saturating_sub(since_ns));
        }
        self.totals
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_nanosecond_of_a_threads_life_is_counted_once() {
        let (mut timeline, wait) = (Timeline::default(), ("pthread", "f".to_owned()));
        timeline.start(1, 1, State::Unknown, 0);
        timeline.start(1, 2, State::Unknown, 0);
        timeline.change(1, State::Blocked(Some(wait.clone())), 10);
        timeline.change(1, State::Running, 50);
        timeline.change(1, State::Preempted, 55);
        timeline.end(1, 62);
        assert!(timeline.follows(1));
        let expected =
            Totals { running: 15, preempted: 7, waits: [(wait, 40)].into(), unseen: 100 };
        assert_eq!(timeline.finish(100), expected);
    }

    #[test]
    fn a_wait_whose_end_may_be_lost_is_nobodys() {
        let mut timeline = Timeline::default();
        timeline.start(1, 1, State::Blocked(Some(("pthread", "f".into()))), 0);
        timeline.forget_waits();
        assert_eq!(timeline.finish(9), Totals { unseen: 9, ..Totals::default() });
    }
}
