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
    /// Whether records of it may have been lost.
    has_lost: bool,
    /// Its blocked time by the order of each wait's length, and by what it was for if its stack was taken.
    blocked: HashMap<u32, HashMap<Option<Wait>, u64>>,
}

impl Thread {
    /// Ends its present state at `now_ns`, having found that to be `state`.
    fn account(&mut self, state: State, now_ns: u64, totals: &mut Totals) {
        let ns = now_ns.saturating_sub(std::mem::replace(&mut self.since_ns, now_ns));
        *match state {
            State::Running => &mut totals.running,
            State::Preempted => &mut totals.preempted,
            State::Blocked(wait) => {
                self.blocked.entry(ns.max(1).ilog(8)).or_default().entry(wait).or_default()
            }
            State::Unknown => &mut totals.unseen,
        } += ns;
    }

    /// Adds all its time to `totals`. Waits that have no stack are taken to be like its others of that length.
    fn end(mut self, now_ns: u64, totals: &mut Totals) {
        self.account(self.state.clone(), now_ns, totals);
        for mut waits in self.blocked.into_values() {
            let unsampled_ns = waits.remove(&None).unwrap_or(0);
            let sampled_ns: u64 = waits.values().sum();
            totals.unseen += if sampled_ns == 0 { unsampled_ns } else { 0 };
            for (wait, ns) in waits.into_iter().filter_map(|(wait, ns)| Some((wait?, ns))) {
                *totals.waits.entry(wait).or_default() +=
                    ns + (unsampled_ns as f64 * ns as f64 / sampled_ns as f64) as u64;
            }
        }
    }
}

/// The live threads, and the time of all so far.
#[derive(Default)]
pub struct Timeline {
    threads: HashMap<u32, Thread>,
    /// The number of live threads in each process.
    sizes: HashMap<u32, usize>,
    totals: Totals,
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
            Thread { pid, state, since_ns: now_ns, has_lost: false, blocked: HashMap::new() }
        });
    }

    /// Notes that `thread` is in `state` from now on.
    pub fn change(&mut self, thread: u32, state: State, now_ns: u64) {
        let Some(thread) = self.threads.get_mut(&thread) else { return };
        let before = match std::mem::replace(&mut thread.state, state) {
            // Only a running thread can leave its CPU.
            State::Unknown if thread.state != State::Running && !thread.has_lost => State::Running,
            before => before,
        };
        thread.account(before, now_ns, &mut self.totals);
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
        let Some(thread) = self.threads.remove(&thread) else { return };
        let pid = thread.pid;
        thread.end(now_ns, &mut self.totals);
        self.sizes.entry(pid).and_modify(|size| *size -= 1);
        if self.sizes.get(&pid) == Some(&0) {
            self.sizes.remove(&pid);
        }
    }

    /// Forgets what each blocked thread waits for, since the end of any wait may have been lost.
    pub fn forget_waits(&mut self) {
        for thread in self.threads.values_mut() {
            if let State::Blocked(_) = thread.state {
                (thread.state, thread.has_lost) = (State::Unknown, true);
            }
        }
    }

    /// Ends every thread's account at `now_ns`.
    pub fn finish(mut self, now_ns: u64) -> Totals {
        self.threads.into_values().for_each(|thread| thread.end(now_ns, &mut self.totals));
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
    fn waits_without_stacks_are_shared_out_by_their_length() {
        let (mut timeline, wait) = (Timeline::default(), ("pthread", "f".to_owned()));
        timeline.start(1, 1, State::Blocked(Some(wait.clone())), 0);
        timeline.change(1, State::Blocked(None), 10);
        timeline.change(1, State::Blocked(None), 30);
        assert_eq!(
            timeline.finish(5030),
            Totals { waits: [(wait, 30)].into(), unseen: 5000, ..Totals::default() }
        );
    }

    #[test]
    fn a_wait_whose_end_may_be_lost_is_nobodys() {
        let mut timeline = Timeline::default();
        timeline.start(1, 1, State::Blocked(Some(("pthread", "f".into()))), 0);
        timeline.forget_waits();
        assert_eq!(timeline.finish(9), Totals { unseen: 9, ..Totals::default() });
    }
}
