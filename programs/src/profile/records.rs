//! What the profiler takes from the records in a perf ring buffer.

use crate::inspect::processes::Mapping;
use linux_perf_event_reader::{
    BranchSampleFormat, ContextSwitchRecord, CpuMode, Endianness, EventRecord, Mmap2FileId,
    RawData, RawEventRecord, ReadFormat, RecordIdParseInfo, RecordParseInfo, RecordType,
    SampleFormat, SampleRecord, TaskWasPreempted,
};
use std::ops::Range;

/// The fields of each sample. Its period tells a context switch from a tick of the clock.
pub const SAMPLE_FORMAT: SampleFormat = SampleFormat::TID
    .union(SampleFormat::TIME)
    .union(SampleFormat::PERIOD)
    .union(SampleFormat::REGS_USER)
    .union(SampleFormat::STACK_USER);
/// The stack that each sample copies: enough for the few small frames between a wait and its caller.
pub const STACK_BYTES: u32 = 1024;
/// perf's numbers for the frame pointer, the link register if there is one, the stack pointer and
/// the instruction pointer; or for the last alone, where stacks are not unwound.
const REGISTER_NUMBERS: Range<u64> = if cfg!(target_arch = "x86_64") {
    6..9
} else if cfg!(target_arch = "aarch64") {
    29..33
} else if cfg!(target_arch = "powerpc64") {
    32..33
} else {
    0..1
};
/// Those registers, as a mask.
pub const REGISTERS: u64 = (1 << REGISTER_NUMBERS.end) - (1 << REGISTER_NUMBERS.start);

/// How the records of our events are laid out. Each that is no sample ends with its thread and its time.
const LAYOUT: RecordParseInfo = RecordParseInfo {
    endian: Endianness::NATIVE,
    sample_format: SAMPLE_FORMAT,
    branch_sample_format: BranchSampleFormat::empty(),
    read_format: ReadFormat::empty(),
    common_data_offset_from_end: Some(16),
    sample_regs_user: REGISTERS,
    user_regs_count: REGISTERS.count_ones() as u8,
    sample_regs_intr: 0,
    intr_regs_count: 0,
    id_parse_info: RecordIdParseInfo {
        nonsample_record_id_offset_from_end: None,
        sample_record_id_offset_from_start: None,
    },
    nonsample_record_time_offset_from_end: Some(8),
    sample_record_time_offset_from_start: Some(8),
};

/// Where a thread was in user mode.
pub struct Sample {
    pub in_kernel: bool,
    /// The values of the [`REGISTERS`], of which the last is the instruction pointer. A kernel thread has none.
    pub registers: Vec<u64>,
    /// A copy of the stack, from the stack pointer up.
    pub stack: Vec<u8>,
}

/// Something that happened to a thread.
pub struct PerfRecord {
    /// When, by the monotonic clock.
    pub time_ns: u64,
    pub pid: u32,
    pub thread: u32,
    pub event: ThreadEvent,
}

/// What a [`PerfRecord`] tells.
pub enum ThreadEvent {
    /// The thread has had another period of CPU time.
    Tick(Sample),
    /// The thread is about to leave its CPU.
    Leaving(Sample),
    /// The thread has left its CPU, though it could have run.
    Preempted,
    /// The thread has left its CPU to wait for something.
    Blocked,
    /// The thread has a CPU again.
    Resumed,
    Map(Mapping),
    /// The thread is new, and was started in the process `parent`.
    Started {
        parent: u32,
    },
    Exec,
    Exit,
    /// So many records did not fit in the ring.
    Lost(u64),
}

fn sampled(record: SampleRecord) -> ThreadEvent {
    let registers =
        record.user_regs.iter().flat_map(|all| REGISTER_NUMBERS.map(|number| all.get(number)));
    let stack =
        record.user_stack.and_then(|(copy, filled)| copy.get(0..copy.len().min(filled as usize)));
    let sample = Sample {
        in_kernel: record.cpu_mode == CpuMode::Kernel,
        registers: registers.flatten().collect(),
        stack: stack.map(|copy| copy.as_slice().into()).unwrap_or_default(),
    };
    if record.period == Some(1) { ThreadEvent::Leaving(sample) } else { ThreadEvent::Tick(sample) }
}

impl PerfRecord {
    /// Reads the record whose header starts `bytes`, if it is of a kind that matters.
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let ([k0, k1, k2, k3, m0, m1, _, _], body) =
            bytes.split_first_chunk().map(|(head, body)| (*head, body))?;
        let kind = RecordType(u32::from_ne_bytes([k0, k1, k2, k3]));
        let raw =
            RawEventRecord::new(kind, u16::from_ne_bytes([m0, m1]), RawData::Single(body), LAYOUT);
        let common = raw.common_data().ok()?;
        let mut ids = (common.pid?, common.tid?);
        let event = match raw.parse().ok()? {
            EventRecord::Sample(sample) => sampled(sample),
            EventRecord::ContextSwitch(ContextSwitchRecord::In { .. }) => ThreadEvent::Resumed,
            EventRecord::ContextSwitch(ContextSwitchRecord::Out { preempted, .. }) => {
                match preempted {
                    TaskWasPreempted::Yes => ThreadEvent::Preempted,
                    TaskWasPreempted::No => ThreadEvent::Blocked,
                }
            }
            EventRecord::Mmap2(map) => ThreadEvent::Map(Mapping {
                addresses: map.address..map.address + map.length,
                file_offset: map.page_offset,
                path: String::from_utf8_lossy(&map.path.as_slice()).into(),
                inode: match map.file_id {
                    Mmap2FileId::InodeAndVersion(file) => file.inode ^ file.inode_generation << 32,
                    Mmap2FileId::BuildId(_) => 0,
                },
            }),
            EventRecord::Fork(fork) => {
                ids = (fork.pid, fork.tid);
                ThreadEvent::Started { parent: fork.ppid as u32 }
            }
            EventRecord::Exit(exit) => {
                ids = (exit.pid, exit.tid);
                ThreadEvent::Exit
            }
            EventRecord::Comm(comm) if comm.is_execve => ThreadEvent::Exec,
            EventRecord::Lost(lost) => ThreadEvent::Lost(lost.count),
            _ => return None,
        };
        Some(PerfRecord {
            time_ns: raw.timestamp()?,
            pid: ids.0 as u32,
            thread: ids.1 as u32,
            event,
        })
    }
}
