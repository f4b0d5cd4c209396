//! A queue node for each thread, which all locks share, as a kernel has one for each CPU.

use crate::memory::{Context, Fields, Fixed, Memory, fields};

/// The nodes, by their threads' numbers.
pub type Nodes<N> = &'static [&'static N];

/// Where a lock's threads find the nodes. The originals have a global for that.
pub struct NodeTable<M, N: 'static>(Fixed<M, &'static Vec<&'static N>>);

fields!([M, N] NodeTable<M, N>: ; 0);

impl<M: Memory, N: Fields> NodeTable<M, N> {
    /// The table of what `make` gives for each thread's number, on that thread's NUMA node.
    pub fn new(context: &Context, make: impl Fn(usize) -> N) -> Self {
        let place = |thread| context.place_near(thread, "queue node", make(thread));
        NodeTable(context.common(|| (0..context.threads).map(place).collect::<Vec<_>>()).into())
    }

    /// The nodes. The table lies on a lock's line, so a thread reads it once and keeps a `copy`.
    #[inline(always)]
    pub fn get(&self, copy: &mut Option<Nodes<N>>) -> Nodes<N> {
        copy.get_or_insert_with(|| (*self.0).as_slice())
    }
}
