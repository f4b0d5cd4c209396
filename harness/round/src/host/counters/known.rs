//! Counts code whose instructions and transfers are known, for `contend validate`.

use super::event::Event;
use super::group::EventGroup;
use super::pmu::PMUS;
use super::probe::Probed;
use super::table::total::transfers_per_op;
use crate::host::ping_pong::PingPong;
use crate::host::threads::{PinnedThread, PinnedThreads};
use crate::host::topology::Topology;
use contend_results::{EventNotes, Figures, Result, Trust, median};

/// Runs `turns` of a loop, and gives its instructions. It knows only x86-64 and arm64.
fn count_down(turns: u64) -> Option<u64> {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: it changes only the flags and its own register.
    unsafe {
        std::arch::asm!("2: dec {0}", "jnz 2b", inout(reg) turns => _, options(nomem, nostack));
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: as above.
    unsafe {
        std::arch::asm!("2: subs {0}, {0}, 1", "b.ne 2b", inout(reg) turns => _, options(nomem, nostack));
    }
    cfg!(any(target_arch = "x86_64", target_arch = "aarch64")).then_some(2 * turns)
}

/// What the PMU counts for each instruction of a known loop, if it counts instructions.
pub fn counts_per_instruction(topology: &Topology) -> Result<Option<f64>> {
    let count = |thread: &PinnedThread| {
        let event = Event::generic("instructions", 1, &PMUS);
        let group = EventGroup::open(&[event], thread.cpu.id, false).ok()?;
        let mut executed = None;
        let counts = group.count(|| executed = count_down(10_000_000))?;
        Some(counts[0] as f64 / executed? as f64)
    };
    Ok(PinnedThreads::on_this_host(topology, &topology.given_cpus()[..1])?.start(count).wait()[0])
}

/// What a run on all the CPUs that were given would note of its events.
pub fn probe_events(topology: &Topology) -> Result<Vec<EventNotes>> {
    let cpus = topology.given_cpus();
    Ok(Probed::new(&PinnedThreads::on_this_host(topology, &cpus)?, &cpus, 1, &[]).events)
}

/// The transfers that trusted events count for each turn of a ping-pong between the CPUs of `pair`.
/// There is no figure without such events, or if the two threads never ran at once.
pub fn transfers_per_turn(topology: &Topology, pair: [usize; 2]) -> Result<Option<f64>> {
    let cpus = topology.chosen_cpus(&pair)?;
    let pinned = PinnedThreads::on_this_host(topology, &cpus)?;
    let Probed { plan, events, .. } = Probed::new(&pinned, &cpus, 2, &[]);
    let is_trusted = |event: &&Event| {
        events.iter().any(|notes| notes.name == event.name && notes.trust == Trust::Trusted)
    };
    let lines = pinned.start_on([0], |thread| PingPong::place(&thread.arena)).wait()[0];
    let count_game = |event: Event| {
        lines.reset();
        let side = move |thread: &PinnedThread| {
            let group =
                EventGroup::open(std::slice::from_ref(&event), thread.cpu.id, false).ok()?;
            Some(group.count(|| _ = lines.play(thread.index == 0))?[0])
        };
        let both: Option<u64> = pinned.start(side).wait().into_iter().sum();
        both.filter(|_| !lines.was_abandoned()).map(|count| count as f64 / PingPong::TURNS as f64)
    };
    let count = |event: &Event| median((0..9).filter_map(|_| count_game(event.clone())));
    let counts: Figures = (plan.groups.iter().flatten().filter(is_trusted))
        .map(|event| (event.name.clone(), count(event)))
        .collect();
    Ok(transfers_per_op(&counts, &events))
}
