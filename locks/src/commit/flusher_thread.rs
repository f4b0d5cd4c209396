//! A thread that does nothing but flush: committers send it a request over a crossbeam
//! channel, and it answers each once the batch is durable.
//!
//! Guarantees: durability, and commits are logged in order of arrival.
//! Costs: two wake-ups for a lone commit, and a CPU for the flusher. Results say which it
//! took; its time is in no worker's shares or counters.

use super::{GUARANTEES, Log, Lsn, MAX_BATCH, Protocol, Settings};
use crate::about::About;
use crate::memory::{Context, Fields, Memory, Native};
use contend_round::Knob;
use crossbeam::channel::{Receiver, Sender, bounded, unbounded};

/// A request is where to send the answer. `None` dismisses the flusher.
type Request = Option<&'static Reply>;

/// The channel to the flusher.
pub struct FlusherThread {
    requests: (Sender<Request>, Receiver<Request>),
    max_batch: usize,
}

/// The channel on which the flusher answers one thread.
pub struct Reply(Sender<Lsn>, Receiver<Lsn>);

impl Fields for FlusherThread {}
impl Fields for Reply {}

const OPEN: &str = "both ends of a channel are kept together";

impl Protocol for FlusherThread {
    type Memory = Native;
    type Handle = &'static Reply;

    const ABOUT: About = About {
        name: "flusher-thread",
        summary: "a dedicated thread flushes what a crossbeam channel brings it",
        guarantees: GUARANTEES,
    };
    const HELPER: bool = true;

    fn knobs() -> Vec<Knob> {
        vec![MAX_BATCH]
    }

    fn new(context: &Context, _: Settings) -> Self {
        FlusherThread { requests: unbounded(), max_batch: context.knob(&MAX_BATCH) as usize }
    }

    fn handle(context: &Context, _: usize) -> Self::Handle {
        let (sender, receiver) = bounded(1);
        context.place("reply", Reply(sender, receiver))
    }

    #[inline]
    fn commit(&self, &mut reply: &mut Self::Handle, _: &impl Log) -> Lsn {
        self.requests.0.send(Some(reply)).expect(OPEN);
        Native::contended();
        reply.1.recv().expect(OPEN)
    }

    fn serve(&self, log: &impl Log) {
        let mut batch = Vec::new();
        while let Some(first) = self.requests.1.recv().expect(OPEN) {
            let waiting = std::iter::once(first).chain(self.requests.1.try_iter().flatten());
            batch.extend(waiting.take(self.max_batch).map(|reply| (reply, log.append())));
            log.flush(log.end());
            batch.drain(..).for_each(|(reply, lsn)| reply.0.send(lsn).expect(OPEN));
        }
    }

    fn dismiss(&self) {
        self.requests.0.send(None).expect(OPEN);
    }
}
