//! The figures that say why: waits, counters, the use of CPUs and hand-offs.

use super::counts::Usage;
use super::series::Series;
use crate::counted::CountedRound;
use contend_results::{
    Distance, EventNotes, HandoffTime, Percentiles, Rate, Record, RoleFigures, Status, Trust,
};
use contend_round::Role;
use contend_round::distribution::Distribution;
use contend_round::host::counters::TASK_CLOCK_NS;
use contend_round::observed::Observed;
use contend_round::orders::Offer;

/// The percentiles are of the `latency` pass, which may have missed the longest wait that `every_wait` saw.
pub(super) fn add_waits(
    record: &mut Record,
    throughput: &Series,
    latency: &Series,
    every_wait: &Series,
) {
    let Observed { mut waits, clocks, .. } = latency.observed();
    let every_wait = every_wait.observed();
    waits.iter_mut().zip(&every_wait.waits).for_each(|(ours, all)| ours.add_longest(all));
    record.observed.socket_wait_ns = Distribution::percentiles([&every_wait.socket_waits]);
    let percentiles = |waits: &[Distribution]| {
        let (figures, clocks) = Distribution::percentiles(waits).zip(clocks)?;
        Some(Percentiles { one_in: clocks.one_in, includes_release: clocks.inside_lock, ..figures })
    };
    record.observed.wait_ns = percentiles(&waits);
    if let Some([readers, writers]) = throughput.all().find_map(|slice| slice.roles.clone()) {
        let figures = |role: Role, count| RoleFigures {
            ops_per_sec: Rate::of(&throughput.by_round(count)),
            wait_ns: percentiles(std::slice::from_ref(&waits[role as usize])),
        };
        record.observed.roles.insert(readers, figures(Role::Reader, |done| done.ops - done.writes));
        record.observed.roles.insert(writers, figures(Role::Writer, |done| done.writes));
    }
}

/// Adds what the requests of an open loop met with. Call it after its counters are in.
pub(super) fn add_latency(record: &mut Record, offer: Offer, throughput: &Series) {
    if !record.load.saturated {
        let served = throughput.observed().served;
        record.load.latency_ns = served.latency.latency();
        record.load.pacer_late_ns = served.lateness.latency();
    }
    if !offer.asleep {
        // These would mostly count the spinning of workers that had nothing to do.
        for name in ["cycles", "instructions", TASK_CLOCK_NS, "user_ns", "system_ns"] {
            record.observed.counters_per_op.insert(name.into(), None);
        }
    }
}

/// Marks the events that failed their check, and those of the user's that no contender raised.
pub(super) fn distrust_zeros(records: &mut [Record], events: &[EventNotes]) {
    for EventNotes { name, trust, .. } in events {
        let most = records
            .iter()
            .filter_map(|record| *record.observed.counters_per_op.get(name)?)
            .reduce(f64::max);
        if *trust == Trust::Untrusted || (*trust == Trust::UnlessZero && most == Some(0.0)) {
            for record in records.iter_mut().filter(|record| record.status == Status::Ok) {
                record.observed.counters_per_op.insert(name.clone(), None);
                record.observed.untrusted.push(name.clone());
            }
        }
    }
}

/// The accounts are those of the throughput slices, which no signal disturbs.
pub(super) fn add_cpu_use(record: &mut Record, throughput: &Series) {
    let slices: Vec<_> = throughput.all().collect();
    let cpus = record.cpu_count();
    record.observed.cpu_use = Usage::of(&slices).filter(|usage| usage.ticks > 0.0).map(|usage| {
        let (busy, kernel) =
            ((usage.cpu * record.threads as f64 / cpus as f64).min(1.0), usage.kernel_share());
        let parts =
            [("user", busy * (1.0 - kernel)), ("system", busy * kernel), ("idle", 1.0 - busy)];
        parts.into_iter().map(|(name, share)| (name.into(), Some(share))).collect()
    });
}

pub(super) fn add_handoff_counts(record: &mut Record, counted: &Series) {
    let ops = counted.ops();
    record.observed.handoffs_per_op =
        counted.observed().handoffs.filter(|_| ops > 0.0).map(|counts| {
            Distance::ALL.into_iter().zip(counts.map(|count| count as f64 / ops)).collect()
        });
}

pub(super) fn add_handoff_times(record: &mut Record, timed: &Series) {
    /// Fewer timed hand-offs than this are chance meetings.
    const LEAST_TIMED: u64 = 10;
    let time = |distance: Distance| {
        record.observed.handoffs_per_op.as_ref()?.get(&distance).filter(|&&each| each > 0.0)?;
        let of_round = |(round, slices): &CountedRound| {
            let timed = Distribution::percentiles(
                slices.iter().map(|slice| &slice.observed.handoff_times[distance as usize]),
            )?;
            let floor = round.latency_ns.get(&distance).copied();
            (timed.samples >= LEAST_TIMED).then_some(HandoffTime {
                achieved: timed.p50?,
                floor,
                samples: timed.samples,
            })
        };
        // Both figures come from one round, the middle one, since the lines lie elsewhere in each.
        let mut times: Vec<_> = timed.rounds.iter().filter_map(of_round).collect();
        let over_floor = |time: &HandoffTime| time.achieved as f64 / time.floor.unwrap_or(1.0);
        times.sort_by(|a, b| over_floor(a).total_cmp(&over_floor(b)));
        Some((distance, *times.get(times.len() / 2)?))
    };
    record.observed.handoff_ns = Distance::ALL.into_iter().filter_map(time).collect();
}

#[cfg(test)]
mod tests {
    use super::*;
    use contend_results::Observations;

    #[test]
    fn a_users_event_that_never_counts_is_untrusted_not_zero() {
        let record = |counts: [f64; 2]| Record {
            status: Status::Ok,
            observed: Observations {
                counters_per_op: ["dead", "live"]
                    .map(String::from)
                    .into_iter()
                    .zip(counts.map(Some))
                    .collect(),
                ..Default::default()
            },
            ..Record::default()
        };
        let mut records = [record([0.0, 0.0]), record([0.0, 2.0])];
        let notes = |name: &str| EventNotes {
            name: name.into(),
            trust: Trust::UnlessZero,
            ..EventNotes::default()
        };
        distrust_zeros(&mut records, &[notes("dead"), notes("live")]);
        assert_eq!(records[0].observed.untrusted, ["dead"]);
        assert_eq!(
            records[0].observed.counters_per_op.values().collect::<Vec<_>>(),
            [&None, &Some(0.0)]
        );
    }
}
