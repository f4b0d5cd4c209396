//! The records in a perf ring buffer, as `linux/perf_event.h` lays them out.

use std::ops::Range;

/// The fields of each sample: IP, TID, TIME, REGS_USER and STACK_USER.
pub const SAMPLE_TYPE: u64 = 1 | 1 << 1 | 1 << 2 | 1 << 12 | 1 << 13;
/// The stack that each sample copies: enough for the few small frames between a spin and its
/// caller.
pub const STACK_BYTES: u32 = 1024;
/// The frame pointer, the link register if there is one, and the stack pointer.
pub const REGISTERS: u64 = if cfg!(target_arch = "aarch64") { 0b111 << 29 } else { 0b11 << 6 };

/// Some code in a process.
#[derive(Clone, Debug, PartialEq)]
pub struct Mapping {
    pub addresses: Range<u64>,
    pub file_offset: u64,
    pub path: String,
}

pub struct Sample {
    pub pid: u32,
    pub in_kernel: bool,
    pub address: u64,
    /// The values of the registers, in the order of [`REGISTERS`].
    pub registers: Vec<u64>,
    /// A copy of the stack, from the stack pointer up.
    pub stack: Vec<u64>,
}

pub enum Record {
    Sample(Sample),
    Map { pid: u32, mapping: Mapping },
    Fork { parent: u32, child: u32 },
    Exec { pid: u32 },
    Exit { pid: u32 },
    Lost(u64),
}

impl Record {
    /// The record and its time, if it is of a kind that matters.
    pub fn parse(bytes: &[u8]) -> Option<(u64, Record)> {
        const KERNEL_MODE: u16 = 1;
        const BY_EXEC: u16 = 1 << 13;
        let half = |index: usize| Some(u32::from_ne_bytes(*bytes.get(4 * index..)?.first_chunk()?));
        let word = |index: usize| Some(u64::from_ne_bytes(*bytes.get(8 * index..)?.first_chunk()?));
        let words = |range: Range<usize>| range.map(word).collect::<Option<Vec<_>>>();
        let (flags, last) =
            (u16::from_ne_bytes(*bytes.get(4..)?.first_chunk()?), word(bytes.len() / 8 - 1)?);
        let record = match half(0)? {
            1 => {
                let path =
                    String::from_utf8_lossy(bytes.get(40..)?.split(|&byte| byte == 0).next()?)
                        .into();
                Record::Map {
                    pid: half(2)?,
                    mapping: Mapping {
                        addresses: word(2)?..word(2)? + word(3)?,
                        file_offset: word(4)?,
                        path,
                    },
                }
            }
            2 => Record::Lost(word(2)?),
            3 if flags & BY_EXEC != 0 => Record::Exec { pid: half(2)? },
            4 if half(2) == half(4) => Record::Exit { pid: half(2)? },
            7 => Record::Fork { child: half(2)?, parent: half(3)? },
            9 => {
                // A kernel thread has no registers, and so no stack. The last word says how much of that is real.
                let stack_at = 5 + if word(4)? == 0 { 0 } else { REGISTERS.count_ones() as usize };
                let stack =
                    words(stack_at + 1..stack_at + 1 + word(stack_at)?.min(last) as usize / 8)?;
                let sample = Sample {
                    pid: half(4)?,
                    in_kernel: flags & 7 == KERNEL_MODE,
                    address: word(1)?,
                    registers: words(5..stack_at)?,
                    stack,
                };
                return Some((word(3)?, Record::Sample(sample)));
            }
            _ => return None,
        };
        Some((last, record))
    }
}

/// A line of `/proc/PID/maps`, if it is of code.
pub fn executable_mapping(line: &str) -> Option<Mapping> {
    let [addresses, permissions, offset, _, _, path] = line.splitn(6, ' ').collect::<Vec<_>>()[..]
    else {
        return None;
    };
    let hex = |text| u64::from_str_radix(text, 16).ok();
    let (start, end) = addresses.split_once('-').filter(|_| permissions.contains('x'))?;
    Some(Mapping {
        addresses: hex(start)?..hex(end)?,
        file_offset: hex(offset)?,
        path: path.trim_start().into(),
    })
}
