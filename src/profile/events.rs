//! perf's sampling events, and the ring buffers that they write to.

use super::records::{REGISTERS, SAMPLE_TYPE, STACK_BYTES};
use perf_event::{Builder, Counter, events::Software};
use std::io;
use std::os::fd::AsRawFd;
use std::sync::atomic::{AtomicU64, Ordering};

/// The time between samples: close to a millisecond, but in step with no timer.
const PERIOD_NS: u64 = 997_009;
/// The size of each CPU's ring, which is within what the kernel lets any user lock.
const RING_BYTES: usize = 256 << 10;
/// `PERF_EVENT_IOC_SET_OUTPUT`.
const SET_OUTPUT: libc::Ioctl = libc::_IO(b'$' as u32, 5);
/// Where `data_head` is in `struct perf_event_mmap_page`; `data_tail` follows it.
const HEAD_OFFSET: usize = 1024;

/// An event for each thread on each CPU, since only those can be both inherited and mapped.
pub struct Events {
    counters: Vec<Counter>,
    rings: Vec<memmap2::MmapRaw>,
    kernel: bool,
}

fn open(thread: u32, cpu: usize, kernel: bool, at_exec: bool) -> io::Result<Counter> {
    let mut builder =
        Builder::new().kind(Software::CPU_CLOCK).observe_pid(thread as i32).one_cpu(cpu);
    builder.inherit(true).exclude_kernel(!kernel).sample_period(PERIOD_NS).enable_on_exec(at_exec);
    builder.mmap(true).comm(true).comm_exec(true).task(true).sample_id_all(true);
    builder.sample_regs_user(REGISTERS).sample_stack_user(STACK_BYTES);
    builder.attrs_mut().sample_type = SAMPLE_TYPE;
    builder.build()
}

impl Events {
    /// Samples `threads`, either now or from when a child of theirs runs a program.
    pub fn open(threads: &[u32], at_exec: bool) -> io::Result<Self> {
        contend_harness::raise_descriptor_limit();
        let online = std::fs::read_to_string("/sys/devices/system/cpu/online")?;
        let cpus = contend_harness::input::parse_cpus(&online).map_err(io::Error::other)?;
        // SAFETY: takes no pointers.
        let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
        let mut events = Events {
            counters: Vec::new(),
            rings: Vec::new(),
            kernel: open(0, cpus[0], true, false).is_ok(),
        };
        for cpu in cpus {
            let mut output: Option<std::os::fd::RawFd> = None;
            for &thread in threads {
                let counter = match open(thread, cpu, events.kernel, at_exec) {
                    Err(error) if error.raw_os_error() == Some(libc::ESRCH) => continue,
                    opened => opened?,
                };
                match output {
                    Some(output) => {
                        // SAFETY: both descriptors are open.
                        if unsafe { libc::ioctl(counter.as_raw_fd(), SET_OUTPUT, output) } < 0 {
                            return Err(io::Error::last_os_error());
                        }
                    }
                    None => {
                        events.rings.push(
                            memmap2::MmapOptions::new()
                                .len(page + RING_BYTES)
                                .map_raw(counter.as_raw_fd())?,
                        );
                        output = Some(counter.as_raw_fd());
                    }
                }
                events.counters.push(counter);
            }
        }
        if !at_exec {
            events.counters.iter_mut().try_for_each(Counter::enable)?;
        }
        Ok(events)
    }

    /// Every record that has arrived, header and all.
    pub fn drain(&mut self) -> Vec<Vec<u8>> {
        let mut records = Vec::new();
        for ring in &self.rings {
            // SAFETY: the mapping begins with the control page, whose two words these are.
            let [head, tail] = unsafe { &*ring.as_ptr().add(HEAD_OFFSET).cast::<[AtomicU64; 2]>() };
            // Acquire: reveals the records. Relaxed: only we write the tail.
            let (start, end) =
                (tail.load(Ordering::Relaxed) as usize, head.load(Ordering::Acquire) as usize);
            let mut bytes = Vec::with_capacity(end - start);
            let first = (end - start).min(RING_BYTES - start % RING_BYTES);
            for (offset, length) in [(start % RING_BYTES, first), (0, end - start - first)] {
                // SAFETY: within the data that ends the mapping, where the kernel writes nothing until the tail moves.
                bytes.extend(unsafe {
                    std::slice::from_raw_parts(
                        ring.as_ptr().add(ring.len() - RING_BYTES + offset),
                        length,
                    )
                });
            }
            // Release: we have finished reading them.
            tail.store(end as u64, Ordering::Release);
            let mut rest = &bytes[..];
            while let [_, _, _, _, _, _, low, high, ..] = *rest {
                let (record, later) = rest
                    .split_at(usize::from(u16::from_ne_bytes([low, high])).clamp(8, rest.len()));
                records.push(record.to_vec());
                rest = later;
            }
        }
        records
    }

    /// Stops sampling. If the kernel could not be sampled, gives the periods that have passed in
    /// all, since the clock runs there too.
    pub fn stop(&mut self) -> Option<u64> {
        let ran =
            |counter: &mut Counter| counter.disable().and_then(|()| counter.read()).unwrap_or(0);
        let ns: u64 = self.counters.iter_mut().map(ran).sum();
        (!self.kernel).then_some(ns / PERIOD_NS)
    }
}
