//! The memory that recorded processes share with contend, as `recorder/layout.h` has and explains it.
//! The recorder refuses memory of another size, so the two cannot differ unnoticed.

use bytemuck::{Pod, Zeroable};

pub const MODULES: usize = 1 << 10;
pub const STACKS: usize = 1 << 14;
pub const GROUPS: usize = 1 << 13;
pub const SEATS: usize = 1 << 16;
pub const TALLIES: usize = 1 << 18;
pub const RUNS: usize = 1 << 17;
pub const RUN_LENGTH: usize = 32;
pub const MODULE_SHIFT: u32 = 48;
pub const TICK_NS: u64 = 2_000_000;
pub const LONG_HOLD_NS: f64 = 100_000.0;

/// The kind of the group in which the recorder times itself. It follows those of real locks.
pub const CALIBRATION: u32 = 5;
/// Group `1 + kind` has the locks of that kind which found the table of groups full.
pub const OVERFLOW_GROUPS: std::ops::RangeInclusive<usize> = 1..=1 + CALIBRATION as usize;

/// Flags of a [`Sample`].
pub const READ: u16 = 1;
pub const HOLD_SLEPT: u16 = 2;
pub const THINK_SLEPT: u16 = 4;
pub const NO_THINK: u16 = 8;
pub const WAITED: u16 = 16;
pub const WAIT_SLEPT: u16 = 32;

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Slot {
    pub key: u64,
    pub ready: u64,
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Module {
    pub slot: Slot,
    pub path: [u8; 1008],
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Stack {
    pub slot: Slot,
    pub frames: [u64; 8],
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Group {
    pub slot: Slot,
    pub variable: u64,
    pub locks: u64,
    pub untallied: u64,
    pub long_wait_ns: u64,
    pub kind: u32,
    pub made: u32,
    pub first_used: u32,
    pub threads: u32,
    pub is_array: u32,
    pub more_locks: u32,
    pub name: [u8; 64],
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Tally {
    pub acquisitions: u64,
    pub reads: u64,
    pub contended: u64,
    pub wait_ns: u64,
    pub failures: u64,
    pub countdown: u64,
    pub first_ns: u64,
    pub last_ns: u64,
    pub released_ns: u64,
    pub asleep_ns: u64,
    pub preempted_ns: u64,
    pub group: u32,
    pub kind: u32,
    pub run: u32,
    pub seat: u32,
    pub threads: u32,
    pub waiting: u32,
    pub is_estimated: u32,
    pub own_ns: u32,
    pub untimed_waits: u32,
    pub wait_weight: u32,
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Sample {
    pub think: f32,
    pub acquire: f32,
    pub release: f32,
    pub hold: f32,
    pub lock: u32,
    pub stack: u16,
    pub flags: u16,
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Run {
    pub position: u64,
    pub began_ns: u64,
    pub tally: u32,
    pub length: u32,
    pub samples: [Sample; RUN_LENGTH],
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Header {
    pub programs: u64,
    pub groups: u64,
    pub tallies: u64,
    pub runs: u64,
    pub seats: u64,
    pub deep_bindings: u64,
    pub counting_ps: u64,
    pub unused: [u64; 9],
    pub ticks_ns: [u64; 2],
    pub unused_too: [u64; 14],
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Seat {
    pub awaited: u64,
    pub own_ns: u64,
    pub unused: [u64; 6],
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct CaughtHolds {
    pub thousandths: u64,
    pub ns: u64,
}

/// A group's long holds, by the flags [`READ`] and [`HOLD_SLEPT`], and by their class of length.
pub type CaughtByClass = [[CaughtHolds; 8]; 4];

/// The whole of it, which is never built: only its offsets and its size are used.
#[repr(C)]
pub struct Layout {
    pub header: Header,
    pub joined: [u32; GROUPS],
    pub groups: [Group; GROUPS],
    pub modules: [Module; MODULES],
    pub stacks: [Stack; STACKS],
    pub seats: [Seat; SEATS],
    pub tallies: [Tally; TALLIES],
    pub runs: [Run; RUNS],
    pub long_holds: [CaughtByClass; GROUPS],
    pub variables: [u32; STACKS],
    pub seen: [u64; 1 << 16],
}

impl Run {
    /// The samples that have been written.
    pub fn samples(&self) -> &[Sample] {
        &self.samples[..RUN_LENGTH.min(self.length as usize)]
    }
}

/// The bytes of a C string.
pub fn until_nul(bytes: &[u8]) -> &[u8] {
    bytes.split(|&byte| byte == 0).next().unwrap_or_default()
}
