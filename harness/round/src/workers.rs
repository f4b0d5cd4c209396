//! The controller's end of some workers: it sends them commands, and collects their replies.

use super::worker::{Command, Reply, Shared, Worker};
use crate::host::threads::{PinnedThread, PinnedThreads};
use contend_results::{Cpu, Result};
use crossbeam::channel::{Receiver, Sender, unbounded};
use std::sync::Arc;

/// Workers that sleep between commands, and end when this is dropped.
pub(super) struct Workers {
    inboxes: Vec<Sender<Command>>,
    replies: Receiver<(usize, Reply)>,
}

impl Workers {
    /// Starts a thread on each of `cpus`, which `make` turns into a worker.
    pub fn spawn(
        hwloc: &Arc<hwlocality::Topology>,
        cpus: &[Cpu],
        shared: &Arc<Shared>,
        make: for<'a> fn(&'a PinnedThread, &'a Shared) -> Worker<'a>,
    ) -> Result<Self> {
        let (inboxes, commands): (Vec<_>, Vec<_>) = cpus.iter().map(|_| unbounded()).unzip();
        let ((reply, replies), shared) = (unbounded(), shared.clone());
        PinnedThreads::spawn(hwloc, cpus, shared.setup.habits)?.start(move |thread| {
            let worker = make(thread, &shared);
            for command in &commands[thread.index] {
                // The receiver is gone only if the controller is.
                let _ = reply.send((thread.index, worker.obey(command)));
            }
        });
        Ok(Workers { inboxes, replies })
    }

    pub fn send(&self, worker: usize, command: Command) {
        self.inboxes[worker].send(command).expect("a worker ends only by panicking");
    }

    pub fn send_to_all(&self, command: Command) {
        (0..self.inboxes.len()).for_each(|worker| self.send(worker, command));
    }

    /// Waits for `count` replies, calling `progress` as each arrives, and gives them in the
    /// workers' order.
    pub fn collect(&self, count: usize, mut progress: impl FnMut()) -> Vec<Reply> {
        let mut replies: Vec<_> = self.replies.iter().take(count).inspect(|_| progress()).collect();
        replies.sort_by_key(|&(worker, _)| worker);
        replies.into_iter().map(|(_, reply)| reply).collect()
    }

    /// Gives every worker `command`, and waits for their replies.
    pub fn ask_all(&self, command: Command) -> Vec<Reply> {
        self.send_to_all(command);
        self.collect(self.inboxes.len(), || ())
    }
}
