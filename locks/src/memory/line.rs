//! The data that a lock protects.

use super::context::Context;
use super::fields::{Fields, fields};
use super::traits::Cell;
use contend_round::LastHolder;

/// What is in use of one cache line of data: a count of the writes to it, in a `D`.
pub struct Datum<D> {
    pub writes: D,
    /// The thread that held the lock last. Only the first line's is used.
    pub last_holder: LastHolder,
}

/// A [`Datum`] that has a cache line to itself.
#[cfg_attr(target_arch = "powerpc64", repr(align(128)))]
#[cfg_attr(not(target_arch = "powerpc64"), repr(align(64)))]
pub struct Line<D>(pub Datum<D>);

/// A lock with the first of its data straight after it, as in a `Mutex<T>`.
#[repr(C)]
pub struct Inline<L, D> {
    pub lock: L,
    pub data: Datum<D>,
}

/// All the data of one lock.
pub struct Data<'a, D> {
    pub first: &'a Datum<D>,
    pub rest: &'a [Line<D>],
}

impl<D> Fields for Datum<D> {}

impl<D: Fields> Fields for Line<D> {
    fn fields(&self, visit: &mut dyn FnMut(&'static str, usize, usize)) {
        super::visit_field("writes", &self.0.writes, visit);
    }
}

fields!([L: Fields, D] Inline<L, D>: lock, data);

impl<D: Cell> Datum<D> {
    pub fn zero() -> Self {
        Datum { writes: D::new(0), last_holder: LastHolder::default() }
    }
}

impl<D: Cell> Line<D> {
    /// Places `count` adjacent lines.
    pub fn place(context: &Context, count: usize) -> &'static [Self] {
        context.place_all("protected data", (0..count).map(|_| Line(Datum::zero())))
    }

    #[inline(always)]
    pub fn bump(&self) {
        self.0.writes.set(self.0.writes.get() + 1);
    }
}

impl<D: Cell> Clone for Line<D> {
    fn clone(&self) -> Self {
        let Datum { writes, last_holder } = &self.0;
        Line(Datum { writes: D::new(writes.get()), last_holder: last_holder.clone() })
    }
}

impl<L, D: Cell> Inline<L, D> {
    pub fn new(lock: L) -> Self {
        Inline { lock, data: Datum::zero() }
    }
}

impl<'a, D> Data<'a, D> {
    /// The data that is in `lines`, of which there is at least one.
    #[inline(always)]
    pub fn of(lines: &'a [Line<D>]) -> Self {
        Data { first: &lines[0].0, rest: &lines[1..] }
    }
}

impl<D: Cell> Data<'static, D> {
    /// Places `lock` and so many `lines` of data, in the layout that `context` asks for.
    pub fn place_with<L: Fields>(
        context: &Context,
        name: &'static str,
        lock: L,
        lines: usize,
    ) -> (&'static L, Self) {
        if !context.is_inline() {
            return (context.place(name, lock), Data::of(Line::place(context, lines)));
        }
        let Inline { lock, data } = context.place(name, Inline::new(lock));
        (lock, Data { first: data, rest: Line::place(context, lines - 1) })
    }
}

impl<D> Copy for Data<'_, D> {}

impl<D> Clone for Data<'_, D> {
    fn clone(&self) -> Self {
        *self
    }
}
