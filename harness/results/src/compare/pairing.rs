//! Finds which result of a new run is which of an old one.

use crate::{Record, Run, Source, Status};
use std::collections::HashMap;

/// The measured results of two runs, sorted by whether the other run has them too.
pub(super) struct Pairing<'a> {
    /// The old and the new result of each contender, for each point of the new run.
    pub points: Vec<Vec<[&'a Record; 2]>>,
    pub only_old: Vec<&'a Record>,
    pub only_new: Vec<&'a Record>,
}

fn is_measured(record: &Record) -> bool {
    record.source == Source::Measured && record.status != Status::Planned
}

impl<'a> Pairing<'a> {
    /// Pairs results that have the same identity; then, of the rest, those that differ only in shapes.
    pub fn of(old: &'a Run, new: &'a Run) -> Self {
        // Hosts number their CPUs differently, so a placement's name stands for them.
        let same_host = old.host.topology == new.host.topology
            && old.host.allowed_cpus == new.host.allowed_cpus;
        let key = |record: &Record, with_shapes: bool| {
            let place =
                if same_host { format!("{:?}", record.cpus) } else { record.placement.clone() };
            let Record { id, threads, memory_node, params, shapes, .. } = record;
            let shapes = shapes
                .keys()
                .filter(|_| with_shapes)
                .map(|name| (name, record.shape_identity(name)));
            let shapes: Vec<_> = shapes.collect();
            format!("{id} {threads} {place} {memory_node:?} {params:?} {shapes:?}")
        };
        let mut unpaired: Vec<_> =
            old.results.iter().filter(|record| is_measured(record)).map(Some).collect();
        let mut partners = vec![None; new.results.len()];
        for with_shapes in [true, false] {
            let keyed = |slot: &'_ Option<&Record>| slot.map(|record| key(record, with_shapes));
            let mut slots: HashMap<_, _> =
                unpaired.iter_mut().filter_map(|slot| Some((keyed(slot)?, slot))).collect();
            for (record, partner) in new.results.iter().zip(&mut partners) {
                if is_measured(record) && partner.is_none() {
                    *partner = slots.remove(&key(record, with_shapes)).and_then(Option::take);
                }
            }
        }

        let (mut partners, mut points, mut only_new) =
            (partners.into_iter(), Vec::new(), Vec::new());
        for point in new.points() {
            let mut pairs = Vec::new();
            for (record, partner) in point.iter().zip(&mut partners) {
                match partner {
                    Some(before) => pairs.push([before, record]),
                    None if is_measured(record) => only_new.push(record),
                    None => {}
                }
            }
            points.push(pairs);
        }
        Pairing { points, only_old: unpaired.into_iter().flatten().collect(), only_new }
    }
}
