//! One count of transfers, from events that overlap.

use super::{FILL_CCX, FILL_FAR, FILL_NEAR, FILL_NODE, INVALIDATED, REMOTE, Transfer};
use super::{LOAD_LOCAL, LOAD_REMOTE, RFO_LOCAL, RFO_REMOTE};
use contend_results::{EventNotes, Figures, Trust};

/// The events of a family count different transfers, and so may be added. Two families may count
/// the same one, as a locked instruction is both a load and a store.
type Family = &'static [&'static Transfer];

const BETWEEN_CORES: [Family; 4] = [
    &[&LOAD_LOCAL, &LOAD_REMOTE],
    &[&RFO_LOCAL, &RFO_REMOTE],
    &[&FILL_CCX, &FILL_NODE, &FILL_NEAR, &FILL_FAR],
    &[&INVALIDATED],
];
/// AMD has none: its far fills go by the home of the memory, and not by who supplied the line.
const BETWEEN_SOCKETS: [Family; 3] = [&[&LOAD_REMOTE], &[&RFO_REMOTE], &[&REMOTE]];

/// The transfers between any cores in `counts`, as far as the `events` are trusted.
pub fn transfers_per_op(counts: &Figures, events: &[EventNotes]) -> Option<f64> {
    greatest(&BETWEEN_CORES, counts, events)
}

/// The same of only the transfers between sockets.
pub fn cross_socket_transfers_per_op(counts: &Figures, events: &[EventNotes]) -> Option<f64> {
    greatest(&BETWEEN_SOCKETS, counts, events)
}

/// The sum of the family that counted most, among those whose events are all trusted. If one of
/// those lacks a count there is no figure, since it would not compare with another contender's.
fn greatest(families: &[Family], counts: &Figures, events: &[EventNotes]) -> Option<f64> {
    // A user's event may have the name of a transfer event that failed its self-check.
    let is_proven = |notes: &&EventNotes| notes.transfers && notes.trust == Trust::Trusted;
    let total = |family: &Family| {
        let is_member = |notes: &&EventNotes| family.iter().any(|event| event.name == notes.name);
        let members: Vec<_> = events.iter().filter(is_member).collect();
        (!members.is_empty() && members.iter().all(is_proven))
            .then(|| members.iter().map(|notes| *counts.get(&notes.name)?).sum::<Option<f64>>())
    };
    let totals: Option<Vec<_>> = families.iter().filter_map(total).collect();
    totals?.into_iter().reduce(f64::max)
}

#[cfg(test)]
mod tests {
    use super::*;
    use Trust::*;

    /// The transfers between cores and between sockets.
    fn totals(read: &[(&str, Trust, Option<f64>)]) -> [Option<f64>; 2] {
        let notes = |&(name, trust, _): &(&str, Trust, _)| EventNotes {
            name: name.into(),
            transfers: trust != UnlessZero,
            trust,
            ..EventNotes::default()
        };
        let events: Vec<_> = read.iter().map(notes).collect();
        let counts = read.iter().map(|&(name, _, count)| (name.into(), count)).collect();
        [transfers_per_op, cross_socket_transfers_per_op].map(|total| total(&counts, &events))
    }

    #[test]
    fn loads_and_stores_are_never_added_and_half_a_family_is_no_count() {
        let with_remote = |trust, count| {
            totals(&[
                ("load_hitm_local", Trusted, Some(1.0)),
                ("load_hitm_remote", trust, count),
                ("rfo_hitm_local", Trusted, Some(0.5)),
                ("rfo_hitm_remote", Trusted, Some(0.25)),
            ])
        };
        assert_eq!(with_remote(Trusted, Some(0.5)), [Some(1.5), Some(0.5)]);
        assert_eq!(with_remote(Trusted, None), [None, None]);
        assert_eq!(with_remote(Untrusted, None), [Some(0.75), Some(0.25)]);
        assert_eq!(with_remote(UnlessZero, Some(9.0)), [Some(0.75), Some(0.25)]);
        assert_eq!(totals(&[("rfo_l2_miss", Trusted, Some(3.0))]), [None, None]);
    }

    #[test]
    fn a_far_fill_is_not_called_a_transfer_between_sockets() {
        let fills = ["fill_near_ccx", "fill_far_ccx"].map(|name| (name, Trusted, Some(1.0)));
        assert_eq!(totals(&fills), [Some(2.0), None]);
    }
}
