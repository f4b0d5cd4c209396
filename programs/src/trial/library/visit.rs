//! One call of a thread's on one mutex, which follows the protocol in the locks crate's `switch.rs`.

use crate::board::{GROUPS, Spared};
use crate::c_int;
use crate::contenders::{Contender, Seat};
use crate::holds::Hold;
use crate::host_mutex::{HostMutex, Standing, Word};
use crate::process::{Placed, Process, Thread, ThreadSlot};
use crate::switch::{Kind, OWN, Switch};
use std::ffi::c_void;
use std::sync::atomic::Ordering::Relaxed;

pub struct Visit<'a> {
    mutex: &'a HostMutex,
    thread: &'static Thread,
    seats: Seats<'a>,
}

enum Seats<'a> {
    Of(&'static Hold),
    /// One for this call only, since the thread has no hold free. The mutex then ends with its own lock.
    Spare(&'a mut Seat),
}

/// Counts an acquisition of a `mutex` that is left alone for this reason, if its `result` says that it was one.
#[cold]
pub fn spared(mutex: &HostMutex, thread: &Thread, why: Spared, result: c_int) -> c_int {
    if result == 0 {
        thread.holds.drop_stale(mutex);
        thread.count(|tally| &tally.spared[why as usize]);
    }
    result
}

/// Acquires any `mutex`, as `pthread_mutex_lock` does.
#[cold]
#[inline(never)]
pub fn lock(mutex: &HostMutex, thread: &'static Thread, caller: *const c_void) -> c_int {
    if let Some(why) = mutex.is_special() {
        return spared(mutex, thread, why, mutex.own_lock());
    }
    Visit::make(mutex, thread, &mut |visit| {
        let kind = visit.lock();
        Some(visit.follow_orders(kind, caller))
    });
    0
}

/// The hold of a `mutex` that the caller is about to give up, if a contender guards it.
#[inline(always)]
pub fn contenders_hold(mutex: &HostMutex) -> Option<&'static Hold> {
    let is_own = mutex.is_special().is_some() || holders_word(mutex).kind() == OWN;
    if is_own { None } else { Process::get().hold_of(mutex) }
}

/// Gives `mutex`, which the caller holds, its own lock.
pub fn change_holder_to_own(mutex: &HostMutex, slot: &ThreadSlot) {
    let thread = Thread::of(slot);
    if let Some(hold) = thread.holds.of(mutex).or_else(|| contenders_hold(mutex)) {
        hold.end();
        Visit { mutex, thread, seats: Seats::Of(hold) }.change_to_own(mutex.word().kind());
        hold.vacate();
    }
}

/// Gives the mutexes that `forker` holds their own locks, before the child can start another thread.
pub fn renew_held(forker: &Thread) {
    // One that the program has freed is only read.
    let is_tried = |mutex: &&HostMutex| mutex.word().standing() == Standing::TRIED;
    forker.holds.mutexes().filter(is_tried).for_each(|mutex| _ = holders_word(mutex));
    forker.holds.used().for_each(Hold::end);
    forker.holds.used().for_each(Hold::vacate);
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
            mutex.set_word(Word::new(OWN, Process::get().forks(), Standing::NEW));
        }
        mutex.word()
    }
    let word = mutex.word();
    if word.forks() == Process::get().forks() { word } else { renew(mutex, word) }
}

impl Visit<'_> {
    /// Lets `act` work on `mutex`. It gives the lock that the thread then has, if it has one.
    #[inline(always)]
    pub fn make(
        mutex: &HostMutex,
        thread: &'static Thread,
        act: &mut dyn FnMut(&mut Visit) -> Option<Kind>,
    ) {
        // Apart, so that only this case has a seat on the program's stack.
        #[cold]
        #[inline(never)]
        fn with_spare(
            mutex: &HostMutex,
            thread: &'static Thread,
            act: &mut dyn FnMut(&mut Visit) -> Option<Kind>,
        ) {
            let mut spare = Seat::BLANK;
            let mut visit = Visit { mutex, thread, seats: Seats::Spare(&mut spare) };
            let kind = act(&mut visit);
            visit.finish(kind);
        }
        let Some(hold) = thread.holds.free() else { return with_spare(mutex, thread, act) };
        hold.occupy();
        let mut visit = Visit { mutex, thread, seats: Seats::Of(hold) };
        let kind = act(&mut visit);
        visit.finish(kind);
    }

    /// Goes on from having taken the lock `kind` of `mutex` with `hold`, and found another one current. Gives 0.
    #[cold]
    #[inline(never)]
    pub fn go_on(
        mutex: &HostMutex,
        thread: &'static Thread,
        hold: &'static Hold,
        kind: Kind,
    ) -> c_int {
        hold.occupy();
        let mut visit = Visit { mutex, thread, seats: Seats::Of(hold) };
        let kind = visit.settle(kind);
        visit.finish(Some(kind));
        0
    }

    /// Notes that the thread holds the mutex under the lock `kind`, if it does.
    fn finish(mut self, kind: Option<Kind>) {
        if kind.is_some() {
            self.thread.holds.drop_stale(self.mutex);
        }
        let grip = kind.and_then(|kind| self.grip(kind, false));
        match (&self.seats, grip) {
            (Seats::Of(hold), Some((placed, lock, _))) => {
                hold.grip.set((Some(placed), lock));
                hold.begin(self.mutex);
            }
            (Seats::Of(hold), None) => hold.vacate(),
            (Seats::Spare(_), _) => self.change_to_own(kind.unwrap_or(OWN)),
        }
    }

    /// Counts an acquisition under the lock `kind`, and changes to the one that is wanted. Gives the
    /// lock that the thread then has.
    pub fn follow_orders(&mut self, kind: Kind, caller: *const c_void) -> Kind {
        unsafe extern "C" {
            safe fn trial_group(mutex: &HostMutex, caller: *const c_void) -> u32;
        }
        let (process, mut standing) = (Process::get(), self.mutex.word().standing());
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
                let may_change = matches!(self.seats, Seats::Of(_)) && !is_in_plugin;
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

    /// Sets the word, unless it says so already.
    fn write(&self, kind: Kind, standing: Standing) {
        let word = Word::new(kind, Process::get().forks(), standing);
        if self.mutex.word() != word {
            self.mutex.set_word(word);
        }
    }

    /// The contender of this `kind`, if there is one, with its lock and a seat. One that `is_new` begins a hold.
    fn grip(&mut self, kind: Kind, is_new: bool) -> Option<(&'static Placed, *mut u8, *mut Seat)> {
        let placed = Process::get().placed(kind)?;
        let seat = match &mut self.seats {
            Seats::Of(hold) => hold.seat(kind),
            Seats::Spare(seat) if is_new => {
                **seat = Seat::BLANK;
                &raw mut **seat
            }
            Seats::Spare(seat) => &raw mut **seat,
        };
        Some((placed, Process::get().lock_of(self.mutex, placed), seat))
    }

    /// Does `step` to the contender of this `kind`, if there is one.
    fn on_contender<R>(
        &mut self,
        kind: Kind,
        is_new: bool,
        step: impl FnOnce(&Contender, *mut u8, *mut Seat) -> R,
    ) -> Option<R> {
        let (Placed { contender, .. }, lock, seat) = self.grip(kind, is_new)?;
        Some(self.thread.in_plugin_if(contender.is_foreign(), || step(contender, lock, seat)))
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
        self.write(kind, self.mutex.word().standing());
    }

    #[inline(always)]
    fn take(&mut self, kind: Kind) {
        // contend waits for those who are still taking the last slice's lock. Relaxed: it only polls.
        let tally = self.thread.tally.filter(|_| self.mutex.word().standing() == Standing::TRIED);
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
