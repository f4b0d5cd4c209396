//! Memory on a chosen NUMA node, handed out in whole cache lines and never freed.

use super::topology::memory_node_for;
use crossbeam::utils::CachePadded;
use hwlocality::memory::binding::{MemoryBindingFlags, MemoryBindingPolicy};
use hwlocality::memory::nodeset::NodeSet;
use std::alloc::Layout;
use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::mem::MaybeUninit;
use std::ptr::NonNull;
use std::sync::Arc;

/// The distance that keeps two things from sharing a line, or a prefetched pair.
const GRAIN: usize = align_of::<CachePadded<u8>>();
const CHUNK: usize = 256 << 10;
const PAGE: usize = 4096;

/// A bump allocator for one thread.
pub struct Arena {
    hwloc: Arc<hwlocality::Topology>,
    node: Option<usize>,
    /// Whether pages go to every node in turn, in place of `node`.
    interleaved: bool,
    /// Whether the kernel has refused to put some chunk where it was wanted.
    refused: Cell<bool>,
    /// The mapped chunks, of which the last is being filled.
    chunks: RefCell<Vec<Chunk>>,
    common: RefCell<Common>,
    /// The arenas for what is wanted on a particular node.
    elsewhere: RefCell<HashMap<usize, Arena>>,
}

/// A chunk that contenders take turns to occupy. The cache slice that is home to a line depends on
/// its physical address, and moves a lock's rate by several percent. Contenders that have the same
/// addresses have the same luck, which then cancels in their ratio.
#[derive(Default)]
struct Common {
    chunk: Option<Chunk>,
    /// The contender whose state is in the chunk, and to whom new allocations belong.
    occupant: Option<usize>,
    /// The chunk's contents for each contender that has made way.
    saved: HashMap<usize, Vec<MaybeUninit<u8>>>,
}

struct Chunk {
    memory: NonNull<[MaybeUninit<u8>]>,
    used: usize,
}

impl Chunk {
    fn take(&mut self, layout: Layout) -> Option<NonNull<u8>> {
        let base = self.memory.cast::<u8>();
        let start =
            (base.addr().get() + self.used).next_multiple_of(layout.align()) - base.addr().get();
        let end = Some(start + layout.size()).filter(|&end| end <= self.memory.len())?;
        self.used = end;
        // SAFETY: `start` is at most `end`, which was just found to be within the chunk.
        Some(unsafe { base.add(start) })
    }
}

fn whole_lines(layout: Layout) -> Layout {
    let grown = Layout::from_size_align(layout.size().max(1), layout.align().max(GRAIN));
    grown.expect("the planner limits sizes").pad_to_align()
}

impl Arena {
    /// An arena on `node` or, if that has no memory, on the nearest node that has.
    pub fn new(hwloc: Arc<hwlocality::Topology>, node: Option<usize>) -> Self {
        Arena {
            node: node.map(|node| memory_node_for(&hwloc, node)),
            hwloc,
            interleaved: false,
            refused: Cell::new(false),
            chunks: RefCell::default(),
            common: RefCell::default(),
            elsewhere: RefCell::default(),
        }
    }

    /// An arena whose pages go to every NUMA node in turn.
    pub fn interleaved(hwloc: Arc<hwlocality::Topology>) -> Self {
        Arena { interleaved: true, ..Arena::new(hwloc, None) }
    }

    /// Allocates on `node`, and out of sight of [`Self::locate`].
    pub fn allocate_on(&self, node: usize, layout: Layout) -> NonNull<u8> {
        let new = || Arena::new(self.hwloc.clone(), Some(node));
        self.elsewhere.borrow_mut().entry(node).or_insert_with(new).allocate(layout)
    }

    /// Puts back what `contender` has allocated, as it was when that last made way, and has its next
    /// allocations follow. With `None`, nobody's is in place, and allocations get addresses of their own.
    ///
    /// # Safety
    /// Nothing may touch what was allocated for a contender while it is not the occupant, nor during this call.
    pub unsafe fn occupy(&self, contender: Option<usize>) {
        let Common { chunk, occupant, saved } = &mut *self.common.borrow_mut();
        if *occupant == contender {
            return;
        }
        let chunk = chunk.get_or_insert_with(|| self.chunk(Layout::new::<[u8; CHUNK]>()));
        // SAFETY: the chunk is mapped for good, and by the caller's promise nobody else is using it.
        let memory = unsafe { chunk.memory.as_mut() };
        if let Some(leaving) = std::mem::replace(occupant, contender) {
            saved.insert(leaving, memory[..chunk.used].to_vec());
        }
        let contents = contender.and_then(|arriving| saved.remove(&arriving)).unwrap_or_default();
        memory[..contents.len()].copy_from_slice(&contents);
        chunk.used = contents.len();
    }

    /// A new chunk that has room for `layout`.
    fn chunk(&self, layout: Layout) -> Chunk {
        let memory = self.map(CHUNK.max(layout.size() + layout.align()));
        Chunk { memory: memory.unwrap_or_else(|| std::alloc::handle_alloc_error(layout)), used: 0 }
    }

    /// Moves `value` to lines of its own, for good.
    pub fn place<T>(&self, value: T) -> &'static T {
        let place = self.allocate(Layout::new::<T>()).cast();
        // SAFETY: the memory is fresh, fits, and is never freed.
        unsafe {
            place.write(value);
            place.as_ref()
        }
    }

    pub fn allocate(&self, layout: Layout) -> NonNull<u8> {
        let layout = whole_lines(layout);
        if let Common { chunk: Some(chunk), occupant: Some(_), .. } = &mut *self.common.borrow_mut()
            && let Some(memory) = chunk.take(layout)
        {
            return memory;
        }
        let mut chunks = self.chunks.borrow_mut();
        loop {
            if let Some(memory) = chunks.last_mut().and_then(|chunk| chunk.take(layout)) {
                return memory;
            }
            chunks.push(self.chunk(layout));
        }
    }

    /// Allocates whole lines as an arena does, but on no particular node.
    pub fn allocate_on_heap(layout: Layout) -> NonNull<u8> {
        let layout = whole_lines(layout);
        // SAFETY: `whole_lines` never gives a size of zero.
        NonNull::new(unsafe { std::alloc::alloc(layout) })
            .unwrap_or_else(|| std::alloc::handle_alloc_error(layout))
    }

    /// Skips a random part of a page. Address randomisation moves only whole pages,
    /// and a fixed offset could alias the same way in every round.
    pub fn scatter(&self, seed: u64) {
        let lines = fastrand::Rng::with_seed(seed).usize(1..=PAGE / GRAIN);
        self.allocate(Layout::array::<u8>(lines * GRAIN).expect("at most a page"));
    }

    /// Where binding is refused, as in some containers, this falls back on first
    /// touch; [`Self::is_misplaced`] tells what happened.
    fn map(&self, bytes: usize) -> Option<NonNull<[MaybeUninit<u8>]>> {
        let wanted = match self.node {
            Some(node) => {
                let mut set = NodeSet::new();
                set.set(node);
                Some((set, MemoryBindingPolicy::Bind))
            }
            None if self.interleaved => {
                Some((self.hwloc.nodeset().clone_target(), MemoryBindingPolicy::Interleave))
            }
            None => None,
        };
        let bound = wanted.and_then(|(set, policy)| {
            // Without STRICT, hwloc answers a refusal with memory that is not bound.
            let flags = MemoryBindingFlags::NO_CPU_BINDING;
            let memory = self.hwloc.allocate_bound_memory(bytes, &set, policy, flags).ok();
            let kept = |memory| {
                self.hwloc.area_memory_binding::<_, NodeSet>(memory, MemoryBindingFlags::empty())
            };
            if !memory
                .as_deref()
                .is_some_and(|memory| kept(memory).is_ok_and(|(_, kept)| kept == Some(policy)))
            {
                self.refused.set(true);
            }
            memory
        });
        let mut memory =
            std::mem::ManuallyDrop::new(bound.or_else(|| self.hwloc.allocate_memory(bytes).ok())?);
        Some(NonNull::from(&mut memory[..]))
    }

    /// Whether any memory that was wanted on a node is elsewhere, or may be. No other thread may be
    /// using it.
    pub fn is_misplaced(&self) -> bool {
        let is_astray = match (self.node, self.locate()) {
            (Some(wanted), Some(found)) => found.iter().any(|&node| node != wanted),
            _ => self.refused.get(),
        };
        is_astray || self.elsewhere.borrow().values().any(Arena::is_misplaced)
    }

    /// The nodes that hold the pages touched so far, if the kernel will say.
    /// No other thread may be using the memory.
    pub fn locate(&self) -> Option<Vec<usize>> {
        let mut nodes = NodeSet::new();
        let (chunks, common) = (self.chunks.borrow(), self.common.borrow());
        for chunk in chunks.iter().chain(&common.chunk).filter(|chunk| chunk.used > 0) {
            // SAFETY: the chunk is mapped for good, and hwloc takes only its address.
            let memory = unsafe { chunk.memory.as_ref() };
            let found = self.hwloc.area_memory_location::<_, NodeSet>(
                &memory[..chunk.used],
                MemoryBindingFlags::empty(),
            );
            nodes |= &found.ok()?;
        }
        Some(nodes.iter_set().map(usize::from).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn allocations_never_share_a_line() {
        let arena = Arena::new(Arc::new(hwlocality::Topology::new().unwrap()), None);
        let mut rng = fastrand::Rng::with_seed(4);
        let mut spans: Vec<_> = (0..300)
            .map(|index| {
                let size = if index == 100 { 3 * CHUNK } else { rng.usize(0..5000) };
                let layout = Layout::from_size_align(size, 1 << rng.u32(0..10)).unwrap();
                let start = arena.allocate(layout).addr().get();
                assert!(start.is_multiple_of(layout.align().max(GRAIN)));
                (start, start + size.max(1))
            })
            .collect();
        spans.sort_unstable();
        assert!(spans.windows(2).all(|pair| pair[0].1 <= pair[1].0));
    }

    #[test]
    fn memory_for_a_node_that_cannot_have_it_is_known_to_be_misplaced() {
        let arena = Arena::new(Arc::new(hwlocality::Topology::new().unwrap()), None);
        arena.place(1);
        assert!(!arena.is_misplaced());
        // SAFETY: the memory is fresh, and has room for a byte.
        unsafe { arena.allocate_on(1000, Layout::new::<u8>()).write_volatile(1) };
        assert!(arena.is_misplaced());
    }

    #[test]
    fn contenders_have_the_same_addresses_and_keep_their_own_contents() {
        let arena = Arena::new(Arc::new(hwlocality::Topology::new().unwrap()), None);
        let build = |contender: Option<usize>, value: u64| {
            // SAFETY: each word is used only while its contender is the occupant.
            unsafe {
                arena.occupy(contender);
                let word = arena.allocate(Layout::new::<u64>()).cast::<u64>();
                word.write(value);
                (contender, word, value)
            }
        };
        let built = [build(Some(0), 10), build(Some(1), 11), build(None, 12)];
        assert!(built[0].1 == built[1].1 && built[0].1 != built[2].1);
        for (contender, word, value) in built.into_iter().cycle().take(7) {
            // SAFETY: as above.
            unsafe {
                arena.occupy(contender);
                assert_eq!(word.read(), value);
            }
        }
    }
}
