//! Tells what a blocked thread waits for: a recorded lock, some other lock, a disk, or work to do.

use super::memory::SharedMemory;
use super::unseen::{Frames, FutexWait};
use super::watch::{Scheduled, own_cpu_time};
use crate::inspect::processes::stat_field;
use crate::inspect::symbols::{AddressSpace, Images};
use std::collections::HashMap;
use std::os::unix::fs::FileExt;
use std::time::Duration;

/// The bytes of the largest lock, within which its futexes lie.
const LOCK_BYTES: u64 = size_of::<libc::pthread_rwlock_t>() as u64;
/// The bytes of a stack that are unwound.
const STACK_BYTES: usize = 2048;

/// Why a thread is blocked.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Cause {
    /// It sleeps, or waits for work or for a message.
    Idle,
    /// It cannot be interrupted, as while it reads from a disk.
    Device,
    /// It waits for a lock that the recorder times.
    Recorded,
    /// It waits on a futex that may be another lock's. This is the index of that wait.
    Futex(usize),
    /// The kernel would not say.
    Hidden,
}

/// What has been learnt of the waits of a command's threads.
#[derive(Default)]
pub struct Causes {
    images: Images,
    spaces: HashMap<u32, AddressSpace>,
    pub waits: Vec<FutexWait>,
    /// The index of each wait, by the addresses of its stack.
    by_stack: HashMap<Vec<u64>, usize>,
    /// The last certain cause of a wait on each futex of each process, and the thread and its turn then.
    by_futex: HashMap<(u32, u64), (Cause, String, u64)>,
    /// The time that has gone to reading files, which is done once and is no measure of a sweep.
    pub reading: Duration,
}

/// A system call in which a thread is blocked, as `proc_pid_syscall(5)` has it.
struct Call {
    number: i64,
    arguments: [u64; 6],
    stack: u64,
    address: u64,
}

impl Call {
    fn parse(text: &str) -> Option<Self> {
        let mut words = text.split_whitespace();
        let number = words.next()?.parse().ok()?;
        let numbers = words.map(|word| u64::from_str_radix(word.strip_prefix("0x")?, 16).ok());
        let numbers: Vec<_> = numbers.collect::<Option<_>>()?;
        let (&arguments, &[stack, address]) = numbers.split_first_chunk()? else { return None };
        Some(Call { number, arguments, stack, address })
    }

    /// Whether it waits as the mutexes of glibc, Rust and libgomp do: without a limit, on a word that says "contended".
    fn is_like_a_mutex(&self) -> bool {
        let [_, operation, value, limit, ..] = self.arguments;
        let operation = operation as i32 & libc::FUTEX_CMD_MASK;
        limit == 0 && (value as i32 == 2 || (value as i32, operation) == (-1, libc::FUTEX_WAIT))
    }
}

impl Causes {
    /// Has the mappings of `pid` read again when they are next needed.
    pub fn forget_process(&mut self, pid: u32) {
        self.spaces.remove(&pid);
    }

    /// Why the thread of `pid` that has this `folder` is blocked, if it is. It has just been `scheduled` so.
    pub fn of_thread(
        &mut self,
        pid: u32,
        folder: &str,
        scheduled: Scheduled,
        memory: &SharedMemory,
    ) -> Option<Cause> {
        let text = std::fs::read_to_string(format!("{folder}/syscall"));
        if text.as_ref().is_ok_and(|text| text.starts_with("running")) {
            return None;
        }
        let call = text.as_deref().ok().and_then(Call::parse);
        let Some(call) = call.filter(|call| call.number == libc::SYS_futex) else {
            return match &*stat_field(folder, 0)? {
                "R" => None,
                "D" => Some(Cause::Device),
                "S" if text.is_err() => Some(Cause::Hidden),
                _ => Some(Cause::Idle),
            };
        };
        let futex = call.arguments[0];
        let is_awaited = |seat: &super::layout::Seat| futex.wrapping_sub(seat.awaited) < LOCK_BYTES;
        let is_recorded = memory.seats().ok()?.iter().any(is_awaited);
        let stack = (!is_recorded).then(|| read_stack(folder, call.stack));
        // If it has run meanwhile, what was read may be of different waits.
        if Scheduled::of(folder) != Some(scheduled) {
            return self
                .by_futex
                .get(&(pid, futex))
                .map(|known| known.0)
                .or(is_recorded.then_some(Cause::Recorded));
        }
        let cause =
            stack.map_or(Cause::Recorded, |stack| Cause::Futex(self.wait_of(pid, &call, &stack)));
        let earlier = self.by_futex.insert((pid, futex), (cause, folder.into(), scheduled.turns));
        if let (Cause::Futex(index), Some((Cause::Futex(other), thread, turns))) = (cause, earlier)
        {
            let is_mutex = call.is_like_a_mutex() && self.waits[other].is_like_a_mutex;
            self.waits[index].recurs |=
                is_mutex && thread != folder && has_run_since(&thread, turns);
            self.waits[index].shares_futex_with.insert(other);
        }
        Some(cause)
    }

    /// The index of the wait in `call`, whose thread has this `stack`.
    fn wait_of(&mut self, pid: u32, call: &Call, stack: &[u8]) -> usize {
        let Causes { images, spaces, waits, by_stack, reading, .. } = self;
        if spaces.get(&pid).is_none_or(|space| space.locate(call.address).is_none()) {
            let began = own_cpu_time();
            spaces.insert(pid, AddressSpace::of(images, pid));
            *reading += own_cpu_time() - began;
        }
        let space = &spaces[&pid];
        let (frame, link) = first_frame_record(space, call.stack, stack).unwrap_or_default();
        let registers = match cfg!(target_arch = "aarch64") {
            true => vec![frame, link, call.stack, call.address],
            false => vec![frame, call.stack, call.address],
        };
        let addresses = space.unwind(images, &registers, stack);
        let index = *by_stack.entry(addresses).or_insert_with_key(|addresses| {
            let located = addresses.iter().map_while(|&address| space.locate(address));
            let frames: Frames = located.map(|(image, address)| (image.clone(), address)).collect();
            waits.push(FutexWait::new(frames));
            waits.len() - 1
        });
        waits[index].is_like_a_mutex &= call.is_like_a_mutex();
        index
    }
}

/// Whether the thread that has this `folder` has run since it had so many `turns`.
fn has_run_since(folder: &str, turns: u64) -> bool {
    Scheduled::of(folder).is_some_and(|now| now.turns != turns)
}

/// As much as can be read of the stack that begins at `address`, in the thread that has this `folder`.
fn read_stack(folder: &str, address: u64) -> Vec<u8> {
    let mut stack = vec![0; STACK_BYTES];
    let count = std::fs::File::open(format!("{folder}/mem"))
        .and_then(|memory| memory.read_at(&mut stack, address));
    stack.truncate(count.unwrap_or(0));
    stack
}

/// The kernel gives no frame pointer, so this guesses it: the first place in the `stack`, which begins at
/// `top`, that has an address further up and then one in code. It gives that place and the latter.
fn first_frame_record(space: &AddressSpace, top: u64, stack: &[u8]) -> Option<(u64, u64)> {
    const LARGEST_FRAME: u64 = 1 << 16;
    let words: Vec<_> = stack.as_chunks().0.iter().map(|&word| u64::from_ne_bytes(word)).collect();
    let is_record = |&(two, at): &(&[u64], u64)| {
        two[0].wrapping_sub(at + 16) < LARGEST_FRAME && space.locate(two[1]).is_some()
    };
    words.windows(2).zip((top..).step_by(8)).find(is_record).map(|(two, at)| (at, two[1]))
}
