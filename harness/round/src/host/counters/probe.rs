//! Finds out which events this host will count and can be trusted on, and in which groups.

use super::event::{Event, SOFTWARE};
use super::findings;
use super::group::EventGroup;
use super::meter::TASK_CLOCK_NS;
use super::plan::{CounterPlan, may_count_kernel, raise_descriptor_limit};
use super::pmu::PMUS;
use super::proof::SelfCheck;
use super::spelling::codes;
use super::table::{self, Transfer};
use crate::host::counters::sampler::Sampler;
use crate::host::finding::Finding;
use crate::host::procfs::read_setting;
use crate::host::threads::PinnedThreads;
use contend_results::input::{distinct, same_name};
use contend_results::{Cpu, Distance, EventNotes, Trust};
use std::io;

/// What probing found.
pub struct Probed {
    pub plan: CounterPlan,
    /// The transfer events, the user's, and the standard ones that were refused.
    pub events: Vec<EventNotes>,
    pub findings: Vec<Finding>,
}

/// Tries events on a pinned that has a worker on each of `cpus`.
struct Prober<'a> {
    pinned: &'a PinnedThreads,
    cpus: &'a [Cpu],
    kernel: bool,
}

impl Probed {
    /// `pinned` has a worker on each of `cpus`. No point has more than `threads`.
    pub fn new(pinned: &PinnedThreads, cpus: &[Cpu], threads: usize, own: &[Event]) -> Self {
        let prober = Prober { pinned, cpus, kernel: may_count_kernel() };
        let standard = [
            Event::cycles(),
            Event::generic("instructions", 1, &PMUS),
            Event::generic("cache_misses", 3, &PMUS),
            Event::software(TASK_CLOCK_NS, 1),
        ];
        let (mut counted, mut refused) = (Vec::new(), Vec::new());
        let mut admit = |event: &Event| {
            let outcome = prober.run(std::slice::from_ref(event));
            outcome.map_err(|error| refused.push((event.name.clone(), error))).is_ok()
        };
        counted.extend(standard.iter().filter(|event| admit(event)).cloned());
        let has_pmu = counted.iter().any(|event| !event.is_software());

        let cpuinfo = read_setting("/proc/cpuinfo").unwrap_or_default();
        let transfers = if has_pmu { table::events(&cpuinfo, &PMUS) } else { Vec::new() };
        let mut events = Vec::new();
        for (transfer, event) in &transfers {
            let notes = prober.prove(transfer, event, &mut admit);
            counted.extend(
                notes.iter().filter(|notes| notes.trust == Trust::Trusted).map(|_| event.clone()),
            );
            events.extend(notes);
        }
        let mut findings = vec![findings::self_check(has_pmu, !transfers.is_empty(), &events)];
        let built_in = |name: &str| {
            let names = counted.iter().chain(&standard).map(|event| event.name.as_str());
            names
                .chain(["context_switches", "user_ns", "system_ns"])
                .any(|ours| same_name(ours, name))
        };
        for event in own.iter().filter(|event| !built_in(&event.name)).collect::<Vec<_>>() {
            let trust = if admit(event) { prober.trust_in_zero(event) } else { Trust::Unavailable };
            counted.extend((trust != Trust::Unavailable).then(|| event.clone()));
            events.retain(|notes| notes.name != event.name);
            events.push(notes_on(event, trust));
        }
        let lacking = standard.iter().filter(|event| !counted.contains(event));
        events.splice(0..0, lacking.map(|event| notes_on(event, Trust::Unavailable)));
        for notes in events.iter_mut().filter(|notes| notes.trust == Trust::Unavailable) {
            let refusal = refused.iter().rfind(|(name, _)| *name == notes.name);
            notes.reason = refusal.map(|(_, error)| findings::explain(error).0);
        }

        let (software, hardware) = counted.into_iter().partition(Event::is_software);
        let sampling = pinned.start_on([0], |thread| Sampler::choose(thread.cpu.id)).wait()[0];
        let groups = pack(hardware, |group| prober.run(group).is_ok());
        let plan = CounterPlan { groups, software, kernel: prober.kernel, sampling };
        findings.splice(0..0, findings::access(&refused, has_pmu, plan.kernel));
        findings.push(findings::sampling(sampling));

        let (needed, limit) = (plan.descriptors(threads), raise_descriptor_limit());
        findings.extend((needed > limit).then(|| findings::descriptors(needed, limit)));
        Probed { plan, events, findings }
    }
}

fn notes_on(event: &Event, trust: Trust) -> EventNotes {
    EventNotes {
        name: event.name.clone(),
        trust,
        codes: codes(event, &PMUS),
        ..EventNotes::default()
    }
}

/// Puts each event in the first group that `fits` with it.
fn pack(events: Vec<Event>, fits: impl Fn(&[Event]) -> bool) -> Vec<Vec<Event>> {
    let mut groups: Vec<Vec<Event>> = Vec::new();
    for event in events {
        match groups
            .iter_mut()
            .find(|group| fits(&[&group[..], std::slice::from_ref(&event)].concat()))
        {
            Some(group) => group.push(event),
            None => groups.push(vec![event]),
        }
    }
    groups
}

impl Prober<'_> {
    /// Runs `events` as a group on each kind of core that they all exist on. A group that
    /// fits only an empty PMU opens, and then never runs.
    fn run(&self, events: &[Event]) -> io::Result<()> {
        let exist_on = |cpu: &Cpu| {
            events.iter().all(|event| event.encodings.iter().any(|one| one.covers(cpu.id)))
        };
        let first_of_kind =
            events.iter().flat_map(|event| &event.encodings).filter_map(|encoding| {
                self.cpus.iter().position(|cpu| encoding.covers(cpu.id) && exist_on(cpu))
            });
        let workers = distinct(first_of_kind);
        // Where one member is missing the whole group is, so all must exist in the same places.
        let everywhere_alike = self.cpus.iter().all(|cpu| {
            exist_on(cpu)
                || events.iter().flat_map(|event| &event.encodings).all(|one| !one.covers(cpu.id))
        });
        if workers.is_empty() || !everywhere_alike {
            return Err(io::Error::other("it does not exist on these CPUs"));
        }
        let (events, kernel) = (events.to_vec(), self.kernel);
        let tried = self.pinned.start_on(workers, move |thread| {
            let counts = EventGroup::open(&events, thread.cpu.id, kernel)?
                .count(|| thread.calibration.work(1e5).run());
            counts.map(drop).ok_or(io::Error::from_raw_os_error(libc::EBUSY))
        });
        tried.wait().into_iter().collect()
    }

    /// Checks a transfer event on each kind of core. It has no notes if these CPUs are
    /// too near each other for it to count anything.
    fn prove(
        &self,
        transfer: &Transfer,
        event: &Event,
        admit: &mut impl FnMut(&Event) -> bool,
    ) -> Option<EventNotes> {
        let pairs_of = |encoding: &super::event::Encoding| -> Vec<_> {
            transfer
                .reach
                .iter()
                .filter_map(|distance| {
                    distance
                        .pair(self.cpus, |a, b| encoding.covers(a.id) && transfer.can_count(a, b))
                })
                .collect()
        };
        let kinds: Vec<_> = event
            .encodings
            .iter()
            .map(|one| (one, pairs_of(one)))
            .filter(|(_, pairs)| !pairs.is_empty())
            .collect();
        let notes = |trust| EventNotes {
            meaning: Some(transfer.meaning.into()),
            transfers: true,
            ..notes_on(event, trust)
        };
        if kinds.is_empty() {
            return None;
        } else if !admit(event) {
            return Some(notes(Trust::Unavailable));
        }
        let near_pair = Distance::SameCache.pair(self.cpus, |_, _| transfer.is_cross_socket());
        let nearby = near_pair.and_then(|pair| {
            let sides = SelfCheck::gather(self.pinned, pair, event).into_iter().flatten();
            sides.map(|side| side.shared).reduce(f64::max)
        });
        let best_of = |(encoding, pairs): (&super::event::Encoding, Vec<[usize; 2]>)| {
            let sides = pairs
                .into_iter()
                .flat_map(|pair| pair.into_iter().zip(SelfCheck::gather(self.pinned, pair, event)));
            let ours = sides.filter(|&(index, _)| encoding.covers(self.cpus[index].id));
            let checks = ours.filter_map(|(_, check)| Some(SelfCheck { nearby, ..check? }));
            checks.max_by_key(|check| check.convincing())
        };
        let worst =
            kinds.into_iter().map(best_of).min_by_key(|best| best.map(SelfCheck::convincing))?;
        let evidence = worst.map_or("the two cores hardly ran at once".into(), SelfCheck::evidence);
        let reason = worst.is_none().then(|| "The cores were too busy for the self-check.".into());
        let trust = if worst.is_some_and(SelfCheck::convincing) {
            Trust::Trusted
        } else {
            Trust::Untrusted
        };
        Some(EventNotes { evidence: Some(evidence), reason, ..notes(trust) })
    }

    /// A code that the PMU lacks opens and reads 0, as do the scheduler's events without
    /// privileges. So a user's event must be seen to count before its zeros are believed.
    fn trust_in_zero(&self, event: &Event) -> Trust {
        const MIGRATIONS: u64 = 4;
        let encoding = &event.encodings[0];
        match encoding.source == SOFTWARE && (self.kernel || encoding.config[0] != MIGRATIONS) {
            true => Trust::Trusted,
            false => Trust::UnlessZero,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_does_not_fit_gets_a_further_group() {
        // Four counters, of which two can count events with odd codes.
        let odd = |event: &&Event| event.encodings[0].config[0] % 2 == 1;
        let fits = |group: &[Event]| group.len() <= 4 && group.iter().filter(odd).count() <= 2;
        let events = [1, 3, 5, 2, 4, 6].map(|code| Event::raw(&code.to_string(), code, &[]));
        let names =
            |group: &Vec<Event>| group.iter().map(|event| event.name.clone()).collect::<String>();
        assert_eq!(pack(events.into(), fits).iter().map(names).collect::<Vec<_>>(), ["1324", "56"]);
    }
}
