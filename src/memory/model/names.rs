//! Remembers what was placed where, and sums up traffic by those names.

use super::coherence::{LINE_BYTES, Line, Traffic};
use crate::memory::fields::Fields;
use contend_harness::input::distinct;
use rustc_hash::FxHashMap;
use std::cell::RefCell;
use std::collections::BTreeMap;

/// One placed array.
struct Region {
    name: &'static str,
    bytes: usize,
    stride: usize,
    /// The name, offset and size of each shared word of an element.
    fields: Vec<(&'static str, usize, usize)>,
}

/// What was placed while a workload was built, by address.
#[derive(Default)]
pub struct Names(BTreeMap<usize, Region>);

thread_local! {
    static RECORDING: RefCell<Option<Names>> = const { RefCell::new(None) };
}

/// Notes that `placed` is called `name`, if a model's workload is being built.
pub fn name_lines<T: Fields>(name: &'static str, placed: &[T]) {
    RECORDING.with_borrow_mut(|names| {
        let (Some(names), Some(first)) = (names, placed.first()) else { return };
        let (start, mut fields) = (placed.as_ptr().addr(), Vec::new());
        first.fields(&mut |name, address, size| fields.push((name, address - start, size)));
        names.0.insert(
            start,
            Region { name, bytes: size_of_val(placed), stride: size_of::<T>(), fields },
        );
    });
}

/// The traffic of all lines that have the same name and fields.
#[derive(Clone, Debug)]
pub struct LineTraffic {
    /// The name under which the lines were placed.
    pub name: &'static str,
    /// The fields in use on one of the lines.
    pub fields: Vec<&'static str>,
    pub traffic: Traffic,
}

impl Names {
    /// Runs `build`, and gives the names of all that it placed.
    pub fn record<R>(build: impl FnOnce() -> R) -> (R, Names) {
        RECORDING.set(Some(Names::default()));
        (build(), RECORDING.take().unwrap_or_default())
    }

    /// The name of the line at `address`, and its fields at `offsets`. A line that was
    /// not placed is on some thread's stack.
    fn describe(
        &self,
        address: usize,
        offsets: impl Iterator<Item = usize>,
    ) -> (&'static str, Vec<&'static str>) {
        let found = self
            .0
            .range(..=address)
            .next_back()
            .filter(|(start, region)| address < *start + region.bytes);
        let Some((start, region)) = found else { return ("stack", Vec::new()) };
        let field = |offset: usize| {
            let within = (address + offset - start) % region.stride;
            region
                .fields
                .iter()
                .find(|(_, at, size)| (*at..at + size).contains(&within))
                .map(|field| field.0)
        };
        let mut fields = distinct(offsets.filter_map(field));
        fields.sort_unstable();
        (region.name, fields)
    }

    /// Sums up the traffic of `lines` in order of name, leaving out lines that never moved.
    pub(super) fn traffic(&self, lines: &FxHashMap<usize, Line>) -> Vec<LineTraffic> {
        let mut sums = BTreeMap::<_, Traffic>::new();
        for (number, line) in lines.iter().filter(|(_, line)| line.traffic.transfers != [0; 4]) {
            sums.entry(self.describe(number * LINE_BYTES, line.offsets()))
                .or_default()
                .add(&line.traffic);
        }
        sums.into_iter()
            .map(|((name, fields), traffic)| LineTraffic { name, fields, traffic })
            .collect()
    }
}
