//! One count of transfers, from events that overlap.

use super::{FILL_CCX, FILL_FAR, FILL_NEAR, FILL_NODE, INVALIDATED, Transfer};
use super::{LOAD_LOCAL, LOAD_REMOTE, RFO_LOCAL, RFO_REMOTE};
use contend_results::Figures;

/// The events of a family count different transfers, and so may be added. Two families may count
/// the same one, as a locked instruction is both a load and a store.
const FAMILIES: [&[&Transfer]; 4] = [
    &[&LOAD_LOCAL, &LOAD_REMOTE],
    &[&RFO_LOCAL, &RFO_REMOTE],
    &[&FILL_CCX, &FILL_NODE, &FILL_NEAR, &FILL_FAR],
    &[&INVALIDATED],
];

/// The transfers in `counts`, by the family that counted most. One that has an unknown count is left out.
pub fn transfers_per_op(counts: &Figures) -> Option<f64> {
    let total = |family: &[&Transfer]| {
        let counted: Vec<_> = family.iter().filter_map(|event| counts.get(event.name)).collect();
        counted.first()?;
        counted.into_iter().copied().sum::<Option<f64>>()
    };
    FAMILIES.into_iter().filter_map(total).reduce(f64::max)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn loads_and_stores_are_never_added_and_half_a_family_is_no_count() {
        let total = |counts: &[(&str, Option<f64>)]| {
            transfers_per_op(&counts.iter().map(|&(name, count)| (name.into(), count)).collect())
        };
        let loads = [("load_hitm_local", Some(1.0)), ("load_hitm_remote", Some(0.5))];
        assert_eq!(total(&[loads[0], loads[1], ("rfo_hitm_local", Some(1.2))]), Some(1.5));
        assert_eq!(total(&[loads[0], ("load_hitm_remote", None)]), None);
        assert_eq!(total(&[("cycles", Some(900.0)), ("rfo_l2_miss", Some(3.0))]), None);
    }
}
