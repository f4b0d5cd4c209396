//! Makes the memory that recorded processes share, and reads it.
//!
//! It is read as a file, not through a mapping, so a process that writes it meanwhile can give a stale figure
//! but cannot break anything here.

use super::layout::{
    CaughtByClass, GROUPS, Group, Header, Layout, MODULES, Module, RUNS, Run, SEATS, STACKS, Seat,
    Stack, TALLIES, Tally,
};
use crate::launch::share_with;
use bytemuck::Pod;
use std::fs::File;
use std::io;
use std::mem::offset_of;
use std::os::unix::fs::FileExt;
use std::process::Command;

/// The memory of one recording. Every child of this process inherits its descriptor.
pub struct SharedMemory(File);

/// What the threads have counted and timed. The items at index 0 are blank.
pub struct Snapshot {
    pub header: Header,
    pub groups: Vec<Group>,
    pub tallies: Vec<Tally>,
    pub runs: Vec<Run>,
    pub seats: Vec<Seat>,
    /// By group.
    pub long_holds: Vec<CaughtByClass>,
}

/// The time on the recorder's clock.
pub fn now_ns() -> u64 {
    let now = rustix::time::clock_gettime(rustix::time::ClockId::Monotonic);
    now.tv_sec as u64 * 1_000_000_000 + now.tv_nsec as u64
}

impl SharedMemory {
    /// New memory, for `command` to write.
    pub fn new(command: &mut Command) -> io::Result<Self> {
        share_with(command, "CONTEND_RECORDING", size_of::<Layout>()).map(SharedMemory)
    }

    fn read<T: Pod>(&self, offset: usize, count: usize) -> io::Result<Vec<T>> {
        let mut items = vec![T::zeroed(); count];
        self.0.read_exact_at(bytemuck::cast_slice_mut(&mut items), offset as u64)?;
        Ok(items)
    }

    fn item<T: Pod>(&self, offset: usize, index: usize) -> io::Result<T> {
        Ok(self.read(offset + index * size_of::<T>(), 1)?[0])
    }

    pub fn header(&self) -> io::Result<Header> {
        self.item(offset_of!(Layout, header), 0)
    }

    pub fn groups(&self) -> io::Result<Vec<Group>> {
        self.read(offset_of!(Layout, groups), GROUPS)
    }

    /// The module at `index`, once it has been written.
    pub fn module(&self, index: usize) -> Option<Module> {
        let module: Module = self.item(offset_of!(Layout, modules), index % MODULES).ok()?;
        (module.slot.ready != 0).then_some(module)
    }

    /// The stack at `index`, once it has been written.
    pub fn stack(&self, index: usize) -> Option<Stack> {
        let stack: Stack = self.item(offset_of!(Layout, stacks), index % STACKS).ok()?;
        (stack.slot.ready != 0).then_some(stack)
    }

    /// Has the locks of `group` counted with those of `other` from now on.
    pub fn join(&self, group: usize, other: usize) -> io::Result<()> {
        let offset = offset_of!(Layout, joined) + group * size_of::<u32>();
        self.0.write_all_at(&(other as u32).to_ne_bytes(), offset as u64)
    }

    /// Its header, for the slow clock.
    pub fn map_header(&self) -> io::Result<memmap2::MmapRaw> {
        memmap2::MmapOptions::new().len(size_of::<Header>()).map_raw(&self.0)
    }

    /// The seats that threads have had.
    pub fn seats(&self) -> io::Result<Vec<Seat>> {
        self.read(offset_of!(Layout, seats), used(self.header()?.seats, SEATS))
    }

    pub fn snapshot(&self) -> io::Result<Snapshot> {
        let header = self.header()?;
        // In this order, each tally has counted all of its runs, and each group all of its tallies.
        let runs = self.read(offset_of!(Layout, runs), used(header.runs, RUNS))?;
        let tallies = self.read(offset_of!(Layout, tallies), used(header.tallies, TALLIES))?;
        let long_holds = self.read(offset_of!(Layout, long_holds), GROUPS)?;
        Ok(Snapshot {
            header,
            runs,
            tallies,
            long_holds,
            seats: self.seats()?,
            groups: self.groups()?,
        })
    }
}

/// The length of a pool of at `most` so many items, of which so many have been `taken`.
fn used(taken: u64, most: usize) -> usize {
    (taken.saturating_add(1) as usize).min(most)
}
