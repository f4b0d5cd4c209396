//! Remembers what was placed where, so that a model can name the lines that move.

use super::fields::Fields;
use contend_results::input::distinct;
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

/// Notes that the array of so many `bytes` that begins with `first` is called `name`, if a model's
/// workload is being built.
pub(super) fn name_lines(name: &'static str, first: &dyn Fields, bytes: usize) {
    RECORDING.with_borrow_mut(|names| {
        let Some(names) = names else { return };
        let (start, mut fields) = (std::ptr::from_ref(first).addr(), Vec::new());
        first.fields(&mut |name, address, size| fields.push((name, address - start, size)));
        names.0.insert(start, Region { name, bytes, stride: size_of_val(first), fields });
    });
}

impl Names {
    /// Runs `build`, and gives the names of all that it placed.
    pub fn record<R>(build: impl FnOnce() -> R) -> (R, Names) {
        RECORDING.set(Some(Names::default()));
        (build(), RECORDING.take().unwrap_or_default())
    }

    /// The name of the line at `address`, and its fields at `offsets`. A line that was
    /// not placed is on some thread's stack.
    pub fn describe(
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
}
