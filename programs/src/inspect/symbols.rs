//! Turns a process's addresses into places in its files, and stacks into callers.

use super::processes::{Mapping, code_mappings, mapped_file};
use super::unwind::{Cache, Unwinder};
use crate::inspect::image::{Image, Place};
use contend_report::NoSymbols;
use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;

/// The files read so far, by path and inode.
#[derive(Default)]
pub struct Images {
    by_file: HashMap<(String, u64), Rc<Image>>,
    cache: Cache,
}

/// The code of one process.
#[derive(Clone, Default)]
pub struct AddressSpace {
    /// The mapped files, newest last, each with what to take from its addresses to get the file's.
    mappings: Vec<(Range<u64>, u64, Rc<Image>)>,
    unwinder: Unwinder,
}

impl Images {
    /// Reads any separate debug files now, which would take long while samples are arriving.
    pub fn prepare(&self) {
        self.by_file.values().for_each(|image| _ = image.is_stripped());
    }

    /// Why some code in the file called `name` has no function.
    pub fn why_unnamed(&self, name: &str) -> NoSymbols {
        let image = self.by_file.values().find(|image| &*image.name == name);
        match image.filter(|image| !image.segments.is_empty()) {
            Some(image) if image.is_stripped() => NoSymbols::Stripped,
            Some(_) => NoSymbols::Uncovered,
            None if name.ends_with("(deleted)") => NoSymbols::Replaced,
            None => NoSymbols::Unreadable,
        }
    }
}

impl AddressSpace {
    /// Adds a `mapping` that `thread` has.
    pub fn map(&mut self, images: &mut Images, thread: u32, mapping: Mapping) {
        let Mapping { addresses, file_offset, path, inode } = mapping.clone();
        let image = images.by_file.entry((path, inode)).or_insert_with_key(|(path, _)| {
            let name: Rc<str> = path
                .rsplit('/')
                .next()
                .filter(|name| !name.is_empty())
                .unwrap_or("anonymous")
                .into();
            let file = path.starts_with('/').then(|| mapped_file(thread, &mapping)).flatten();
            Image::new(name, file).into()
        });
        // The mapping starts on a page, which may hold the end of the segment before.
        let last_byte = file_offset + (addresses.end - addresses.start);
        let overlap = |bytes: &Range<u64>| {
            bytes.end.min(last_byte).saturating_sub(bytes.start.max(file_offset))
        };
        let segment = image.segments.iter().max_by_key(|(bytes, _)| overlap(bytes));
        let stated =
            segment.map_or(0, |(bytes, address)| (address + file_offset).wrapping_sub(bytes.start));
        let bias = addresses.start.wrapping_sub(stated);
        self.unwinder.add(addresses.clone(), bias, image);
        self.mappings.push((addresses, bias, image.clone()));
    }

    /// The code of the process that `thread` belongs to, as it is now.
    pub fn of(images: &mut Images, thread: u32) -> Self {
        let mut space = AddressSpace::default();
        code_mappings(thread).into_iter().for_each(|mapping| space.map(images, thread, mapping));
        space
    }

    /// The file that has `address`, and the address as that states it.
    pub fn locate(&self, address: u64) -> Option<(&Rc<Image>, u64)> {
        let (_, bias, image) =
            self.mappings.iter().rfind(|(addresses, ..)| addresses.contains(&address))?;
        Some((image, address.wrapping_sub(*bias)))
    }

    pub fn place(&self, address: u64) -> Place {
        let unknown = || Place { image: "unknown".into(), ..Place::default() };
        self.locate(address).map_or_else(unknown, |(image, stated)| image.place(stated))
    }

    /// The addresses of which [`Self::stack`] gives the places.
    pub fn unwind(&self, images: &mut Images, registers: &[u64], stack: &[u8]) -> Vec<u64> {
        self.unwinder.addresses(&mut images.cache, registers, stack)
    }

    /// Where a thread with these `registers` was, and then its callers, as far as the copy of its `stack` reaches.
    pub fn stack(&self, images: &mut Images, registers: &[u64], stack: &[u8]) -> Vec<Place> {
        self.unwind(images, registers, stack)
            .into_iter()
            .map(|address| self.place(address))
            .collect()
    }
}
