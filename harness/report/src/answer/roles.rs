//! Whose the long waits are, where operations have two roles, as readers and writers do.

use crate::document::Paragraph;
use crate::format::{self, whole_nanoseconds};
use crate::overview::Sweep;
use crate::tone::Tone;
use contend_results::{Record, Run};

/// One role's waits stand out if they are so many times the other's.
const FACTOR: u64 = 10;
/// A shorter wait starves nobody, whatever the other role's is.
const LONG_NS: u64 = 100_000;

/// One figure of two roles' waits, which is far longer for the first.
struct UnevenWaits<'a> {
    record: &'a Record,
    figure: &'static str,
    roles: [(&'a str, u64); 2],
}

fn uneven(record: &Record) -> Option<UnevenWaits<'_>> {
    let mut timed = (record.observed.roles.iter())
        .filter_map(|(name, role)| Some((name.as_str(), role.wait_ns?)));
    let (a, b) = (timed.next().filter(|_| record.threads > 1)?, timed.next()?);
    [(a, b), (b, a)].into_iter().find_map(|((slow, long), (quick, short))| {
        // A role may be so starved that it has too few waits for a median.
        let longest = long.p50.is_none().then_some(long.max);
        let figures = [
            ("a median", long.p50, short.p50),
            ("a p99", long.p99, short.p99),
            ("a longest", longest, Some(short.max)),
        ];
        figures.into_iter().find_map(|(figure, long, short)| {
            let roles = [(slow, long?), (quick, short?)];
            (long? >= LONG_NS.max(short?.saturating_mul(FACTOR))).then_some(UnevenWaits {
                record,
                figure,
                roles,
            })
        })
    })
}

/// A line about the most uneven waits of `sweep`. With more threads than CPUs the scheduler has a
/// hand in them, so those come second.
pub fn long_waits(run: &Run, sweep: &Sweep) -> Option<Paragraph> {
    let records = sweep.points.iter().flat_map(|point| point.iter());
    let all: Vec<_> = records.filter(|record| !record.control).filter_map(uneven).collect();
    let UnevenWaits { record, figure, roles: [(slow, long), (quick, short)] } =
        all.iter().max_by_key(|one| (!one.record.is_crowded(), one.roles[0].1))?;
    let is_alike = |one: &&UnevenWaits| {
        (one.record.point, one.roles[0].0) == (record.point, slow) && one.record.id != record.id
    };
    let alike: Vec<_> = all.iter().filter(is_alike).map(|one| one.record.name().into()).collect();
    let also = if alike.is_empty() {
        String::new()
    } else {
        format!(" So are those of {}.", format::listed(&alike))
    };
    let text = format!(
        "With {}, the long waits of {} are for {slow}s: {figure} of {}, against {} for {quick}s.{also}",
        sweep.setting(run, record),
        record.name(),
        whole_nanoseconds(*long),
        whole_nanoseconds(*short),
    );
    Some(Paragraph::new(text, Tone::Plain).at(record.point))
}
