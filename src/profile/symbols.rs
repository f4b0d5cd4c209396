//! Turns addresses into function names, and stacks into callers.

use super::records::{Mapping, Sample};
use framehop::{
    CacheNative, ExplicitModuleSectionInfo, MayAllocateDuringUnwind, Module, UnwindRegsNative,
    Unwinder, UnwinderNative,
};
use object::{Object, ObjectSection, ObjectSegment, ObjectSymbol, SymbolKind};
use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

/// What is needed of an executable or a library. Addresses are as the file states them.
#[derive(Default)]
struct Image {
    name: Rc<str>,
    /// Each function's addresses and name, in order of address.
    functions: Vec<(Range<u64>, Rc<str>)>,
    /// Whether the file's static functions have no names.
    stripped: bool,
    /// Each segment's place in the file, and its address.
    segments: Vec<(Range<u64>, u64)>,
    unwinding: ExplicitModuleSectionInfo<Arc<[u8]>>,
}

/// Where an address is.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Place {
    pub image: Rc<str>,
    pub function: Option<Rc<str>>,
    pub stripped: bool,
}

fn functions<'a>(
    symbols: impl Iterator<Item = impl ObjectSymbol<'a>>,
) -> Vec<(Range<u64>, Rc<str>)> {
    let code = symbols.filter(|symbol| symbol.kind() == SymbolKind::Text && symbol.size() > 0);
    let mut functions: Vec<_> = code
        .filter_map(|symbol| {
            let name = format!("{:#}", rustc_demangle::demangle(symbol.name().ok()?));
            Some((symbol.address()..symbol.address() + symbol.size(), name.into()))
        })
        .collect();
    functions.sort_by_key(|(addresses, _): &(Range<u64>, Rc<str>)| addresses.start);
    functions
}

/// The functions in a distribution's separate debug file, if that is installed.
fn debug_functions(file: &object::File) -> Option<Vec<(Range<u64>, Rc<str>)>> {
    let id: String = file.build_id().ok()??.iter().map(|byte| format!("{byte:02x}")).collect();
    let bytes =
        std::fs::read(format!("/usr/lib/debug/.build-id/{}/{}.debug", id.get(..2)?, id.get(2..)?))
            .ok()?;
    Some(functions(object::File::parse(&bytes[..]).ok()?.symbols()))
}

impl Image {
    fn read(pid: u32, path: &str, name: Rc<str>) -> Option<Self> {
        // The process may be in a container, or already gone.
        let bytes = std::fs::read(format!("/proc/{pid}/root{path}"))
            .or_else(|_| std::fs::read(path))
            .ok()?;
        let file = object::File::parse(&bytes[..]).ok()?;
        let full = Some(functions(file.symbols()))
            .filter(|all| !all.is_empty())
            .or_else(|| debug_functions(&file));
        let span = |name| {
            file.section_by_name(name)
                .map(|section| section.address()..section.address() + section.size())
        };
        let data = |name| Some(file.section_by_name(name)?.data().ok()?.into());
        let unwinding = ExplicitModuleSectionInfo {
            text_svma: span(".text"),
            got_svma: span(".got"),
            eh_frame_svma: span(".eh_frame"),
            eh_frame: data(".eh_frame"),
            eh_frame_hdr_svma: span(".eh_frame_hdr"),
            eh_frame_hdr: data(".eh_frame_hdr"),
            ..Default::default()
        };
        let segment = |segment: object::Segment| {
            let (offset, size) = segment.file_range();
            (offset..offset + size, segment.address())
        };
        let (stripped, segments) = (full.is_none(), file.segments().map(segment).collect());
        Some(Image {
            name,
            stripped,
            functions: full.unwrap_or_else(|| functions(file.dynamic_symbols())),
            segments,
            unwinding,
        })
    }
}

/// The files read so far, by path.
#[derive(Default)]
pub struct Images {
    by_path: HashMap<String, Rc<Image>>,
    cache: CacheNative<MayAllocateDuringUnwind>,
}

/// The code of one process.
#[derive(Clone, Default)]
pub struct AddressSpace {
    /// The mapped files, newest last, each with what to take from its addresses to get the file's.
    mappings: Vec<(Range<u64>, u64, Rc<Image>)>,
    unwinder: UnwinderNative<Arc<[u8]>, MayAllocateDuringUnwind>,
}

impl AddressSpace {
    pub fn map(
        &mut self,
        images: &mut Images,
        pid: u32,
        Mapping { addresses, file_offset, path }: Mapping,
    ) {
        let image = images.by_path.entry(path).or_insert_with_key(|path| {
            let name: Rc<str> = path
                .rsplit('/')
                .next()
                .filter(|name| !name.is_empty())
                .unwrap_or("anonymous")
                .into();
            let read =
                path.starts_with('/').then(|| Image::read(pid, path, name.clone())).flatten();
            read.unwrap_or(Image { name, ..Image::default() }).into()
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
        self.unwinder.add_module(Module::new(
            String::new(),
            addresses.clone(),
            bias,
            image.unwinding.clone(),
        ));
        self.mappings.push((addresses, bias, image.clone()));
    }

    pub fn place(&self, address: u64) -> Place {
        let Some((_, bias, image)) =
            self.mappings.iter().rfind(|(addresses, ..)| addresses.contains(&address))
        else {
            return Place { image: "unknown".into(), function: None, stripped: false };
        };
        let address = address.wrapping_sub(*bias);
        let before = &image.functions
            [..image.functions.partition_point(|(addresses, _)| addresses.start <= address)];
        let function = before
            .last()
            .filter(|(addresses, _)| addresses.contains(&address))
            .map(|(_, name)| name.clone());
        Place { image: image.name.clone(), function, stripped: image.stripped }
    }

    /// Where `sample` was, and then its callers, as far as its copy of the stack reaches.
    pub fn stack(&self, images: &mut Images, sample: &Sample) -> Vec<Place> {
        #[cfg(target_arch = "aarch64")]
        let start = sample
            .registers
            .first_chunk()
            .map(|&[frame, link, stack]| (UnwindRegsNative::new(link, stack, frame), stack));
        #[cfg(not(target_arch = "aarch64"))]
        let start = sample
            .registers
            .first_chunk()
            .map(|&[frame, stack]| (UnwindRegsNative::new(sample.address, stack, frame), stack));
        let Some((registers, top)) = start else { return Vec::new() };
        let mut read = |address: u64| {
            sample.stack.get(address.wrapping_sub(top) as usize / 8).copied().ok_or(())
        };
        let mut frames =
            self.unwinder.iter_frames(sample.address, registers, &mut images.cache, &mut read);
        std::iter::from_fn(|| frames.next().ok()?)
            .take(12)
            .map(|frame| self.place(frame.address_for_lookup()))
            .collect()
    }
}
