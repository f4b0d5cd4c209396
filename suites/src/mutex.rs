//! The `mutex` suite: lock, write shared data and work, unlock, think.

use super::common::{HOLD, think};
use super::data::{CALL_COST, LAYOUT, LINES, call_cost, no_lost_updates, transfer_ns};
use super::entry::Entry;
use super::section::{Guarded, code_of};
use super::wait_stats::{self, DELAYS, SLEEPS, SPINS};
use crate::plugin::LockPlugin;
use contend_locks::about::About;
use contend_locks::memory::{Cell, Context, Data, Inline, Line, Memory};
use contend_locks::mutex::Mutex;
use contend_results::Params;
use contend_round::{
    Contender, Done, Kind, Knob, Pace, Parameter, Probe, Role, SectionCode, Setup, Suite, Work,
    Workload, instantiate, remedy,
};
use crossbeam::utils::CachePadded;

pub fn suite(contenders: Vec<Contender>) -> Suite {
    const LOCKS: Parameter = Parameter {
        name: "locks",
        kind: Kind::Count(1, 1 << 24),
        default: "1",
        help: "locks, each with its own data; every operation picks one at random",
    };
    Suite {
        name: "mutex",
        summary: "Threads take a lock, write shared data and work, then think outside it.",
        parameters: const { &[HOLD, think("exp:200ns"), LINES, LAYOUT, LOCKS] },
        metrics: &[SPINS, DELAYS, SLEEPS, CALL_COST],
        contenders,
        vet: |_, _| Ok(Vec::new()),
        pace: |params, _| Pace {
            serial_ns: params.number("hold") + transfer_ns(params),
            parallel_ns: params.number("think"),
            setup_ns: params.number("locks") * (300.0 + 50.0 * params.number("lines")),
        },
        load: Some(instantiate::<MutexWorkload<LockPlugin>>),
        section: None,
        experiment: None,
    }
}

type Word<L> = <<L as Mutex>::Memory as Memory>::Cell;

/// Locks, and the data of each.
pub struct MutexWorkload<L: Mutex> {
    /// The locks, if their data is apart; and otherwise none.
    apart: &'static [CachePadded<L>],
    /// The locks, if their data is inline; and otherwise none.
    inline: &'static [CachePadded<Inline<L, Word<L>>>],
    locks: usize,
    data: &'static [Line<Word<L>>],
    lines: usize,
    /// Lines from one lock's data to the next's: an even number, so that two never
    /// share a pair that the prefetcher moves together.
    stride: usize,
    /// The user's section, and its data for each lock; or none.
    code: Option<&'static dyn SectionCode>,
    sections: &'static [Guarded],
    is_plugin: bool,
}

/// One lock, and what it protects.
struct Target<L: Mutex> {
    lock: &'static L,
    data: Data<'static, Word<L>>,
    section: Option<&'static Guarded>,
}

impl<L: Mutex> MutexWorkload<L> {
    /// The same locks, with new data.
    fn with_own_data(&self, setup: &Setup) -> Self {
        let data = Line::place(&Context::new(setup), self.locks * self.stride);
        let each = |code| (0..self.locks).map(move |_| Guarded::new(setup, code));
        MutexWorkload {
            data,
            sections: Vec::leak(self.code.into_iter().flat_map(each).collect()),
            ..*self
        }
    }

    #[inline(always)]
    fn target(&self, index: usize) -> Target<L> {
        let data = Data::of(&self.data[index * self.stride..][..self.lines]);
        let (lock, first) = match self.inline.get(index).map(|padded| &**padded) {
            Some(Inline { lock, data }) => (lock, lock.inline_data().unwrap_or(data)),
            None => (&*self.apart[index], data.first),
        };
        Target { lock, data: Data { first, ..data }, section: self.sections.get(index) }
    }

    /// The writes that all the data shows.
    fn writes(&self) -> u64 {
        let of_lock = |index| {
            let Data { first, rest } = self.target(index).data;
            first.writes.get() + rest.iter().map(|line| line.0.writes.get()).sum::<u64>()
        };
        (0..self.locks).map(of_lock).sum()
    }
}

pub struct MutexWorker<L: Mutex> {
    target: Target<L>,
    load: MutexWorkload<L>,
    rng: fastrand::Rng,
    handle: L::Handle,
}

impl<L: Mutex> Entry for MutexWorkload<L> {
    const ABOUT: About = L::ABOUT;
    const CONTROL: bool = L::SHARES_NOTHING;

    fn knobs() -> Vec<Knob> {
        L::knobs()
    }
}

impl<L: Mutex> Workload for MutexWorkload<L> {
    type Worker = MutexWorker<L>;

    fn new(setup: &Setup) -> Self {
        let context = &Context::new(setup);
        let [locks, lines] = ["locks", "lines"].map(|name| setup.params.count(name));
        let locks = locks * setup.tuning.get(&remedy::SHARDS) as usize;
        let inline = if context.is_inline() && !L::SHARES_NOTHING { locks } else { 0 };
        let load = MutexWorkload {
            apart: context.place_all("lock", (inline..locks).map(|_| L::new(context).into())),
            inline: context
                .place_all("lock", (0..inline).map(|_| Inline::new(L::new(context)).into())),
            locks,
            data: &[],
            lines,
            stride: lines.next_multiple_of(2),
            code: code_of(setup),
            sections: &[],
            is_plugin: setup.plugin.is_some(),
        };
        load.with_own_data(setup)
    }

    fn bytes(params: &Params, threads: usize) -> u64 {
        let copies = if L::SHARES_NOTHING { threads + 1 } else { 1 };
        let data = copies * params.count("lines").next_multiple_of(2) * size_of::<Line<Word<L>>>();
        let each = (data
            + size_of::<CachePadded<Inline<L, Word<L>>>>()
            + L::lines_allocated(threads) * size_of::<CachePadded<u8>>()) as u64;
        each.saturating_mul(params.count("locks") as u64)
    }

    fn worker(&self, index: usize, setup: &Setup) -> MutexWorker<L> {
        let context = &Context::new(setup);
        let load =
            if L::SHARES_NOTHING { self.with_own_data(setup) } else { MutexWorkload { ..*self } };
        MutexWorker {
            target: load.target(0),
            load,
            rng: fastrand::Rng::with_seed(setup.seed),
            handle: L::handle(context, index),
        }
    }

    #[inline(always)]
    fn operate<P: Probe>(worker: &mut MutexWorker<L>, hold: Work, probe: &mut P) -> Role {
        if !P::BARE && worker.load.locks > 1 {
            worker.target = worker.load.target(worker.rng.usize(..worker.load.locks));
        }
        let Target { lock, data: Data { first, rest }, section } = worker.target;
        let own = section.filter(|_| !P::BARE).map(|section| (section, worker.rng.u64(..)));
        let (own, rest) = (own.as_ref(), if P::BARE { &[] } else { rest });
        probe.request();
        // It captures by value, so that a combiner need not read this thread's stack.
        let observer = &mut *probe;
        let section = move || {
            observer.granted();
            observer.hold((!L::SHARES_NOTHING).then_some(&first.last_holder), || {
                // The work falls between the read and the write, so that any overlap of
                // two holders loses an update.
                let writes = first.writes.get();
                rest.iter().for_each(Line::bump);
                if let Some(&(section, random)) = own {
                    // SAFETY: the lock is held; or with no lock, the data is this thread's own.
                    unsafe { section.write(random) };
                }
                P::run(hold);
                first.writes.set(writes + 1);
            });
        };
        match P::SAMPLED {
            true => lock.with_marked(&mut worker.handle, section),
            false => lock.with(&mut worker.handle, section),
        }
        probe.released();
        Role::Writer
    }

    fn is_bare(worker: &MutexWorker<L>) -> bool {
        worker.load.locks == 1 && worker.load.lines == 1 && worker.load.code.is_none()
    }

    fn own_tallies(worker: &MutexWorker<L>) -> Vec<(&'static str, u64)> {
        wait_stats::tallies(L::stats(&worker.handle))
    }

    fn levels(&self, _: &[&MutexWorker<L>]) -> Vec<(&'static str, f64)> {
        call_cost(self.is_plugin)
    }

    fn check(&self, workers: &[&MutexWorker<L>], done: Done) -> Result<(), String> {
        let found = match L::SHARES_NOTHING {
            true => workers.iter().map(|worker| worker.load.writes()).sum(),
            false => self.writes(),
        };
        no_lost_updates(found, done.ops * self.lines as u64)
    }
}
