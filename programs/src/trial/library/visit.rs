//! One call of a thread's on one mutex, which follows the protocol in the locks crate's `switch.rs`.

use crate::board::{GROUPS, Spared};
use crate::contenders::{Contender, Seat};
use crate::host_mutex::{HostMutex, Standing, Word};
use crate::process::{Process, Thread, ThreadSlot};
use crate::switch::{Kind, OWN, Switch};
use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::sync::atomic::Ordering::{Relaxed, Release};

pub struct Visit<'a> {
    mutex: &'a HostMutex,
    thread: &'static Thread,
    /// The seat that it has taken, once it has needed one.
    seat: Option<u16>,
    /// One for this call only, if the thread has none free. The mutex then ends with its own lock.
    spare: &'a mut MaybeUninit<Seat>,
    needs_spare: bool,
}

/// Releases `mutex` if a contender guards it, and says whether one did.
#[inline(always)]
pub fn release_contender(mutex: &HostMutex, slot: &ThreadSlot) -> bool {
    let noted = slot.get().and_then(|thread| thread.noted_word(mutex));
    let word = noted.or_else(|| mutex.is_special().is_none().then(|| holders_word(mutex)));
    let Some(word) = word.filter(|word| word.kind() != OWN) else { return false };
    let process = Process::get();
    process.end_hold(word.seat);
    let placed = process.placed(word.kind());
    let lock = placed.map(|placed| (&placed.contender, process.lock_of(mutex, placed)));
    if let Some(((contender, lock), (seat, is_seated))) =
        lock.zip(process.seat(word.seat, word.kind()))
    {
        // SAFETY: the word names the lock that is held, and the seat that took it.
        unsafe { (contender.give)(contender, lock, seat) };
        // Release: the seat's thread may use it again.
        is_seated.store(false, Release);
    }
    true
}

/// Gives `mutex`, which the caller holds, its own lock.
pub fn change_holder_to_own(mutex: &HostMutex, slot: &ThreadSlot) {
    let word = holders_word(mutex);
    if word.kind() != OWN {
        Process::get().end_hold(word.seat);
        Visit::make(mutex, slot, |visit| {
            visit.seat = Some(word.seat);
            visit.change_to_own(word.kind());
            OWN
        });
    }
}

/// Gives the mutexes that `forker` holds their own locks, before the child can start another thread.
pub fn renew_held(forker: &Thread) {
    forker.held().for_each(|mutex| _ = holders_word(mutex));
    forker.vacate();
}

/// The word of a `mutex` that the caller holds. If it was taken before a fork, its queues may have
/// threads that were left behind, so it starts again as a new mutex under its own lock.
#[inline(always)]
fn holders_word(mutex: &HostMutex) -> Word {
    #[cold]
    fn renew(mutex: &HostMutex, word: Word) -> Word {
        if Process::get().is_alone() {
            if word.kind() != OWN {
                mutex.clear_own();
                mutex.own_lock();
            }
            mutex.set_word(Word::new(OWN, Process::get().forks(), Standing::NEW, 0));
        }
        mutex.word()
    }
    let word = mutex.word();
    if word.forks() == Process::get().forks() { word } else { renew(mutex, word) }
}

impl Visit<'_> {
    /// Lets `act` work on `mutex`. It gives the lock that the thread then has, or the mutex's own if it has none.
    #[inline(always)]
    pub fn make(mutex: &HostMutex, slot: &ThreadSlot, act: impl FnOnce(&mut Visit) -> Kind) {
        let spare = &mut MaybeUninit::uninit();
        let mut visit =
            Visit { mutex, thread: Thread::of(slot), seat: None, spare, needs_spare: false };
        visit.thread.forget_last();
        let kind = act(&mut visit);
        match visit.seat {
            Some(seat) if kind != OWN => {
                let word = Word::new(kind, Process::get().forks(), mutex.word().standing, seat);
                mutex.set_word(word);
                visit.thread.note_last(mutex, word);
            }
            // Release: as in `release_contender`.
            Some(seat) => {
                Process::get().seat(seat, OWN).iter().for_each(|own| own.1.store(false, Release))
            }
            None => visit.change_to_own(kind),
        }
    }

    /// Counts an acquisition under the lock `kind`, and changes to the one that is wanted. Gives the
    /// lock that the thread then has.
    #[inline(always)]
    pub fn follow_orders(&mut self, kind: Kind, caller: *const c_void) -> Kind {
        let (process, word) = (Process::get(), self.mutex.word());
        let is_in_order = (word.standing, word.forks()) == (Standing::TRIED, process.forks());
        if is_in_order && kind == process.wanted() && !process.is_asked(self.mutex) {
            self.thread.count(|tally| &tally.acquisitions);
            return kind;
        }
        self.bring_into_order(kind, caller)
    }

    #[cold]
    #[inline(never)]
    fn bring_into_order(&mut self, kind: Kind, caller: *const c_void) -> Kind {
        unsafe extern "C" {
            safe fn trial_group(mutex: &HostMutex, caller: *const c_void) -> u32;
        }
        let (process, mut standing) = (Process::get(), self.mutex.word().standing);
        // Relaxed, on both: the flag is this thread's own, and a choice means something by itself.
        let is_in_plugin = self.thread.is_in_plugin.load(Relaxed);
        let is_chosen = || match trial_group(self.mutex, caller) as usize {
            0 => true,
            group => process.board.chosen[group % GROUPS].load(Relaxed) != 0,
        };
        if process.is_asked(self.mutex) {
            return self.spare_as_timed(kind);
        } else if standing == Standing::NEW && !is_in_plugin && is_chosen() {
            self.thread.is_in_plugin.store(true, Relaxed);
            standing = if process.set_up(self.mutex) { Standing::TRIED } else { Standing::NO_ROOM };
            self.thread.is_in_plugin.store(false, Relaxed);
        }
        self.write(kind, standing);
        let why = match standing {
            Standing::NEW if is_in_plugin => return kind,
            Standing::NEW => Spared::NotChosen,
            Standing::TIMED => Spared::Timed,
            Standing::NO_ROOM => Spared::NoRoom,
            _ => {
                self.thread.count(|tally| &tally.acquisitions);
                let wanted = process.wanted();
                self.find_seat();
                let may_change = self.seat.is_some() && !is_in_plugin;
                return if may_change { self.try_change(kind, wanted) } else { kind };
            }
        };
        self.thread.count(|tally| &tally.spared[why as usize]);
        kind
    }

    /// Gives the mutex, which the thread holds under `kind`, its own lock for good.
    pub fn spare_as_timed(&mut self, kind: Kind) -> Kind {
        if Process::get().is_asked(self.mutex) {
            Process::get().forget_request();
        }
        self.change_to_own(kind);
        self.write(OWN, Standing::TIMED);
        self.thread.count(|tally| &tally.spared[Spared::Timed as usize]);
        OWN
    }

    #[inline(always)]
    fn write(&self, kind: Kind, standing: Standing) {
        self.mutex.set_word(Word::new(
            kind,
            Process::get().forks(),
            standing,
            self.seat.unwrap_or(0),
        ));
    }

    /// Takes a seat, if it has none. Once it has gone without, it keeps to the spare.
    #[inline(always)]
    fn find_seat(&mut self) {
        if self.seat.is_none() && !self.needs_spare {
            self.seat = self.thread.sit(self.mutex);
            self.needs_spare = self.seat.is_none();
        }
    }

    /// Does `step` to the contender of this `kind`, if there is one. One that `is_new` begins a hold.
    #[inline(always)]
    fn on_contender<R>(
        &mut self,
        kind: Kind,
        is_new: bool,
        step: impl FnOnce(&Contender, *mut u8, *mut Seat) -> R,
    ) -> Option<R> {
        let process = Process::get();
        let placed = process.placed(kind)?;
        let lock = process.lock_of(self.mutex, placed);
        self.find_seat();
        let seat = match self.seat.and_then(|seat| process.seat(seat, kind)) {
            Some((seat, _)) => seat,
            None if is_new => self.spare.write(Seat::BLANK),
            None => self.spare.as_mut_ptr(),
        };
        if !placed.contender.is_foreign() {
            return Some(step(&placed.contender, lock, seat));
        }
        // Relaxed: the flag is this thread's own.
        let was_in_plugin = self.thread.is_in_plugin.load(Relaxed);
        self.thread.is_in_plugin.store(true, Relaxed);
        let result = step(&placed.contender, lock, seat);
        self.thread.is_in_plugin.store(was_in_plugin, Relaxed);
        Some(result)
    }
}

// SAFETY, of each call of a contender's: `on_contender` gives it its own lock, and a seat of this visit's.
impl Switch for Visit<'_> {
    #[inline(always)]
    fn current(&self) -> Kind {
        self.mutex.word().kind()
    }

    #[inline(always)]
    fn set_current(&mut self, kind: Kind) {
        self.write(kind, self.mutex.word().standing);
    }

    #[inline(always)]
    fn take(&mut self, kind: Kind) {
        // contend waits for those who are still taking the last slice's lock. Relaxed: it only polls.
        let tally = self.thread.tally.filter(|_| self.mutex.word().standing == Standing::TRIED);
        tally.inspect(|tally| tally.taking.store(kind + 1, Relaxed));
        if kind == OWN {
            if tally.is_some() && self.mutex.is_own_taken() {
                self.thread.count(|tally| &tally.waits);
            }
            self.mutex.own_lock();
        } else {
            self.on_contender(kind, true, |own, lock, seat| unsafe { (own.take)(own, lock, seat) });
        }
        tally.inspect(|tally| tally.taking.store(0, Relaxed));
    }

    #[inline(always)]
    fn try_take(&mut self, kind: Kind) -> bool {
        if kind == OWN {
            return self.mutex.own_try_lock() == 0;
        }
        let taken = self
            .on_contender(kind, true, |own, lock, seat| unsafe { (own.try_take)(own, lock, seat) });
        taken.unwrap_or(false)
    }

    #[inline(always)]
    fn give(&mut self, kind: Kind) {
        if kind == OWN {
            self.mutex.own_unlock();
        } else {
            self.on_contender(kind, false, |own, lock, seat| unsafe {
                (own.give)(own, lock, seat)
            });
        }
    }
}
