//! Data that readers and writers share. Most keep it in place under a lock; a seqlock
//! and copy on write cannot be expressed that way.

use super::RwLock;
use crate::about::About;
use crate::memory::{self, Cell, Context, Memory};
use crate::wait_stats::WaitStats;
use contend_round::Knob;

/// The data that a section is given.
pub type Data<'a, S> = memory::Data<'a, <S as DataStore>::Datum>;

/// A reference to some lines, and to what keeps them consistent. With `marked`, a wait
/// must be marked as in [`RwLock::read_marked`].
pub trait DataStore: Copy + Send + Sync + 'static {
    /// What a line keeps its count in.
    type Datum: Cell;
    /// The state that each thread keeps for the store.
    type Handle: Send;

    /// The store's entry in `contend list`.
    const ABOUT: About;
    /// How many copies of the data each thread may leave lying about.
    const COPIES: usize = 0;

    /// The constants that `--tune` can set.
    fn knobs() -> Vec<Knob> {
        Vec::new()
    }

    fn new(context: &Context, lines: usize) -> Self;

    /// Makes the handle of thread number `thread`, on that thread.
    fn handle(context: &Context, thread: usize) -> Self::Handle;

    /// Returns what `section` made of a consistent version. It may be run on others first.
    fn read<R: Send>(
        self,
        handle: &mut Self::Handle,
        marked: bool,
        section: impl FnMut(Data<Self>) -> R + Send,
    ) -> R;

    /// Has `section` change the latest version, while no other writer does.
    fn write(
        self,
        handle: &mut Self::Handle,
        marked: bool,
        section: impl FnOnce(Data<Self>) + Send,
    );

    /// Whether a read marks all of acquiring as a wait, as in [`RwLock::marks_every_read`].
    fn marks_every_read(self) -> bool {
        false
    }

    /// The first line's count, once no thread is using it.
    fn writes(self) -> u64;

    /// How the thread has waited, if this is built on PostgreSQL's locks.
    fn stats(_handle: &Self::Handle) -> Option<WaitStats> {
        None
    }
}

/// Lines under the lock `L`.
pub struct Under<L: RwLock> {
    lock: &'static L,
    data: memory::Data<'static, <L::Memory as Memory>::Cell>,
}

impl<L: RwLock> Copy for Under<L> {}

impl<L: RwLock> Clone for Under<L> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<L: RwLock> DataStore for Under<L> {
    type Datum = <L::Memory as Memory>::Cell;
    type Handle = L::Handle;

    const ABOUT: About = L::ABOUT;

    fn knobs() -> Vec<Knob> {
        L::knobs()
    }

    fn new(context: &Context, lines: usize) -> Self {
        let (lock, data) = memory::Data::place_with(context, "lock", L::new(context), lines);
        Under {
            lock,
            data: memory::Data { first: lock.inline_data().unwrap_or(data.first), ..data },
        }
    }

    fn handle(context: &Context, thread: usize) -> L::Handle {
        L::handle(context, thread)
    }

    #[inline(always)]
    fn read<R: Send>(
        self,
        handle: &mut L::Handle,
        marked: bool,
        mut section: impl FnMut(Data<Self>) -> R + Send,
    ) -> R {
        match marked {
            true => self.lock.read_marked(handle, || section(self.data)),
            false => self.lock.read(handle, || section(self.data)),
        }
    }

    #[inline(always)]
    fn write(self, handle: &mut L::Handle, marked: bool, section: impl FnOnce(Data<Self>) + Send) {
        match marked {
            true => self.lock.write_marked(handle, || section(self.data)),
            false => self.lock.write(handle, || section(self.data)),
        }
    }

    fn marks_every_read(self) -> bool {
        self.lock.marks_every_read()
    }

    fn writes(self) -> u64 {
        self.data.first.writes.get()
    }

    fn stats(handle: &L::Handle) -> Option<WaitStats> {
        L::stats(handle)
    }
}
