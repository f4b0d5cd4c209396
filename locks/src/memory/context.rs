//! What an algorithm is told when it is built.

use super::fields::Fields;
use super::placed::name_lines;
use contend_results::Cpu;
use contend_results::input::distinct;
use contend_round::{Knob, PluginFile, Setup};
use std::alloc::Layout;
use std::any::Any;
use std::cell::{Cell, RefCell};
use std::ptr::NonNull;

/// The surroundings of some locks, or of one thread's handle. For locks, memory is on
/// the node chosen for shared state; for a handle, on the thread's own.
pub struct Context<'a> {
    /// How many threads there are.
    pub threads: usize,
    /// The CPU of each thread.
    pub cpus: &'a [Cpu],
    /// A seed for random choices.
    pub seed: u64,
    setup: &'a Setup<'a>,
    serial: Cell<u32>,
    common: RefCell<Vec<&'static dyn Any>>,
}

/// The threads, grouped by something that their CPUs share.
#[derive(Clone)]
pub struct Domains {
    /// The number of each thread's group, from 0.
    pub of_thread: Vec<usize>,
    /// The first thread of each group.
    pub first: Vec<usize>,
}

impl<'a> Context<'a> {
    pub fn new(setup: &'a Setup<'a>) -> Self {
        let (cpus, seed) = (setup.cpus, setup.seed);
        Context {
            threads: cpus.len(),
            cpus,
            seed,
            setup,
            serial: Cell::new(0),
            common: RefCell::default(),
        }
    }

    /// The value of `knob`. Keep it in a thread's handle, where reading it moves no cache line.
    pub fn knob(&self, knob: &Knob) -> u32 {
        self.setup.tuning.get(knob)
    }

    /// The value of `knob`, if the user set it.
    pub fn given(&self, knob: &Knob) -> Option<u32> {
        self.setup.tuning.given(knob)
    }

    /// The value of a `knob` for which 0 stands for the `usual` one, which depends on the point.
    pub fn knob_or(&self, knob: &Knob, usual: usize) -> usize {
        match self.knob(knob) {
            0 => usual,
            value => value as usize,
        }
    }

    /// How many CPUs the host has, whether or not threads run on them.
    pub fn host_cpus(&self) -> usize {
        self.setup.host_cpus
    }

    /// Whether a lock's data starts on the lock's own cache line.
    pub fn is_inline(&self) -> bool {
        self.setup.params.is("layout", "inline")
    }

    /// The library that these locks are to come from.
    pub fn plugin(&self) -> Option<&'a PluginFile> {
        self.setup.plugin
    }

    /// Zeroed memory on lines of its own, for foreign code; near `thread`, if one is given.
    pub fn zeroed(&self, name: &'static str, bytes: usize, thread: Option<usize>) -> NonNull<u8> {
        let layout = Layout::array::<u8>(bytes).expect("the caller limits sizes");
        let memory =
            self.setup.allocate(name, layout, thread.and_then(|thread| self.cpus[thread].node));
        // SAFETY: the memory is ours, and has that length.
        unsafe { memory.write_bytes(0, bytes) };
        memory
    }

    /// The threads grouped by `key`.
    pub fn domains<K: PartialEq>(&self, key: impl Fn(&Cpu) -> K) -> Domains {
        let keys = distinct(self.cpus.iter().map(&key));
        let group = |cpu| keys.iter().position(|other| *other == key(cpu));
        let first = |wanted: &K| self.cpus.iter().position(|cpu| key(cpu) == *wanted);
        Domains {
            of_thread: self.cpus.iter().filter_map(group).collect(),
            first: keys.iter().filter_map(first).collect(),
        }
    }

    /// The threads grouped by NUMA node. A socket that shows no nodes is one.
    pub fn nodes(&self) -> &'static Domains {
        self.common(|| self.domains(|cpu| (cpu.socket, cpu.node)))
    }

    /// A number that differs for each call, where an algorithm would hash its lock's address.
    pub fn serial(&self) -> u32 {
        self.serial.replace(self.serial.get().wrapping_add(1))
    }

    /// The one `T` that all locks built here have in common, where C would have a global.
    pub fn common<T: 'static>(&self, make: impl FnOnce() -> T) -> &'static T {
        let known = self.common.borrow().iter().find_map(|value| value.downcast_ref());
        known.unwrap_or_else(|| {
            let made = &*Box::leak(Box::new(make()));
            self.common.borrow_mut().push(made);
            made
        })
    }

    /// Puts `value` on cache lines of its own. It is never moved or dropped, which is
    /// what lets queue nodes refer to each other safely.
    pub fn place<T: Fields>(&self, name: &'static str, value: T) -> &'static T {
        &self.place_all(name, std::iter::once(value))[0]
    }

    /// Puts `value` on cache lines of its own, on the NUMA node of thread number `thread`. It is
    /// never moved or dropped.
    pub fn place_near<T: Fields>(&self, thread: usize, name: &'static str, value: T) -> &'static T {
        &self.fill(self.cpus[thread].node, name, std::iter::once(value))[0]
    }

    /// Puts `values` in an array on cache lines of its own, with no padding between its elements.
    /// They are never moved or dropped.
    pub fn place_all<T: Fields>(
        &self,
        name: &'static str,
        values: impl ExactSizeIterator<Item = T>,
    ) -> &'static [T] {
        self.fill(None, name, values)
    }

    fn fill<T: Fields>(
        &self,
        node: Option<usize>,
        name: &'static str,
        values: impl ExactSizeIterator<Item = T>,
    ) -> &'static [T] {
        let capacity = values.len();
        let layout = Layout::array::<T>(capacity).expect("the planner limits sizes");
        let start = self.setup.allocate(name, layout, node).cast::<T>();
        let mut filled = 0;
        for value in values.take(capacity) {
            // SAFETY: the memory is ours and has room for `capacity` elements.
            unsafe { start.add(filled).write(value) };
            filled += 1;
        }
        // SAFETY: `filled` elements were just written, and the memory is never freed.
        let placed = unsafe { std::slice::from_raw_parts(start.as_ptr(), filled) };
        if let Some(first) = placed.first() {
            name_lines(name, first, size_of_val(placed));
        }
        placed
    }
}
