//! The symbols of an executable or a library, and the names of places in it.

use blazesym::symbolize::source::{Elf, Source};
use blazesym::symbolize::{CodeInfo, Input, Sym, Symbolizer};
use framehop::ExplicitModuleSectionInfo;
use object::{Object, ObjectSection, ObjectSegment};
use std::cell::RefCell;
use std::collections::HashMap;
use std::fs::File;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::rc::Rc;
use std::sync::Arc;

/// A function or a variable, and the address at which it starts.
type Symbol = (Rc<str>, u64);

/// What is needed of an executable or a library. Addresses are as the file states them.
#[derive(Default)]
pub struct Image {
    pub name: Rc<str>,
    /// The file is kept open, since its path may lead through a process that ends.
    symbols: Option<(File, Symbolizer)>,
    known: RefCell<HashMap<u64, Option<Symbol>>>,
    /// Whether the file itself names its static functions.
    has_symbol_table: bool,
    /// Each segment's place in the file, and its address.
    pub segments: Vec<(Range<u64>, u64)>,
    pub unwinding: ExplicitModuleSectionInfo<Arc<[u8]>>,
}

/// Where an address is.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Place {
    pub image: Rc<str>,
    pub function: Option<Rc<str>>,
    /// The address as the file states it, which is what `addr2line` takes, if the file could be read.
    pub address: Option<u64>,
    /// The path of its source, and the line in that, if they were looked up and are known.
    pub source: Option<(Rc<str>, u32)>,
}

impl Place {
    /// Whether it is in the C, C++ or Rust library, which only takes locks and sleeps for its callers.
    pub fn is_library(&self) -> bool {
        let named = |start| self.function.as_ref().is_some_and(|name| name.starts_with(start));
        let is_under = |part| self.source.as_ref().is_some_and(|(path, _)| path.contains(part));
        ["libc.so", "libc-", "libpthread", "libstdc++", "libc++", "libgomp", "libomp", "ld-musl"]
            .iter()
            .any(|start| self.image.starts_with(start))
            || named("std::")
            || named("<std::")
            || named("__gthread_")
            || is_under("/include/c++/")
            || is_under("/rustc/")
    }

    /// Its source file's name and its line, as in `cache.cc:41`.
    pub fn location(&self) -> Option<String> {
        let (path, line) = self.source.as_ref()?;
        Some(format!("{}:{line}", path.rsplit('/').next()?))
    }

    /// The function's name or, failing that, the file and the address in it.
    pub fn label(&self) -> String {
        match (&self.function, self.address) {
            (Some(function), _) => function.to_string(),
            (None, Some(address)) => format!("{}+{address:#x}", self.image),
            (None, None) => format!("unknown, in {}", self.image),
        }
    }
}

/// `symbol` as its Rust or C++ source has it, without parameters or a library's version.
fn demangled(symbol: &str) -> String {
    let symbol = symbol.split('@').next().unwrap_or(symbol);
    let options = cpp_demangle::DemangleOptions::new().no_params().no_return_type();
    let of_rust = rustc_demangle::try_demangle(symbol).ok().map(|name| format!("{name:#}"));
    // A C function such as `f` would be read as the name of a type.
    let of_cpp = || {
        cpp_demangle::Symbol::new(symbol)
            .ok()
            .filter(|_| symbol.starts_with("_Z"))?
            .demangle_with_options(&options)
            .ok()
    };
    of_rust.or_else(of_cpp).unwrap_or_else(|| symbol.into())
}

impl Image {
    /// The image of the file called `name`, which has no symbols if that `file` is missing or damaged.
    pub fn new(name: Rc<str>, file: Option<File>) -> Self {
        let parsed = file.and_then(|file| Image::parse(file, name.clone()));
        parsed.unwrap_or(Image { name, ..Image::default() })
    }

    /// What the file's symbols say of `address`, or else its debug information if it is to use `debug_syms`.
    /// That may be in a separate file.
    fn look_up(&self, address: u64, debug_syms: bool) -> Option<Sym<'_>> {
        let (file, symbolizer) = self.symbols.as_ref()?;
        let file = Elf { debug_syms, ..Elf::new(format!("/proc/self/fd/{}", file.as_raw_fd())) };
        symbolizer.symbolize_single(&Source::Elf(file), Input::VirtOffset(address)).ok()?.into_sym()
    }

    /// Whether its static functions have no names.
    pub fn is_stripped(&self) -> bool {
        let first = self.unwinding.text_svma.as_ref().map(|text| text.start);
        !self.has_symbol_table && first.and_then(|address| self.look_up(address, true)).is_none()
    }

    /// The function or variable that has the `address` which the file states, and where it starts.
    pub fn symbol_at(&self, address: u64) -> Option<Symbol> {
        // Symbols come first, since debug information gives a local C++ function no class. One that
        // has no size would stand for all that follows it.
        let find = |debug| {
            self.look_up(address, debug).filter(|one| one.size.is_some() || one.code_info.is_some())
        };
        let named = |symbol: Sym| (demangled(&symbol.name).into(), symbol.addr);
        let look =
            || find(false).or_else(|| (!self.has_symbol_table).then(|| find(true))?).map(named);
        self.known.borrow_mut().entry(address).or_insert_with(look).clone()
    }

    /// The function that the `address` which the file states is in.
    pub fn place(&self, address: u64) -> Place {
        Place {
            image: self.name.clone(),
            function: self.symbol_at(address).map(|(name, _)| name),
            address: (!self.segments.is_empty()).then_some(address),
            source: None,
        }
    }

    /// The functions that were inlined at `address`, the innermost first, and then the one that has
    /// them. Each has its source, if there is debug information.
    pub fn frames(&self, address: u64) -> Vec<Place> {
        let outer = self.place(address);
        let Some(Sym { code_info, inlined, .. }) = self.look_up(address, true) else {
            return vec![outer];
        };
        let source = |code: &CodeInfo| Some((code.to_path().to_string_lossy().into(), code.line?));
        let inlined = inlined.iter().rev().map(|inner| Place {
            function: Some(demangled(&inner.name).into()),
            source: inner.code_info.as_ref().and_then(source),
            ..outer.clone()
        });
        inlined
            .chain([Place { source: code_info.as_deref().and_then(source), ..outer.clone() }])
            .collect()
    }

    fn parse(opened: File, name: Rc<str>) -> Option<Self> {
        let cache = object::ReadCache::new(&opened);
        let file = object::File::parse(&cache).ok()?;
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
        let segment = |segment: object::Segment<_>| {
            let (offset, size) = segment.file_range();
            (offset..offset + size, segment.address())
        };
        let has_symbol_table = file.symbol_table().is_some();
        let segments = file.segments().map(segment).collect();
        let symbolizer =
            Symbolizer::builder().enable_auto_reload(false).enable_demangling(false).build();
        let symbols = Some((opened, symbolizer));
        Some(Image {
            name,
            symbols,
            known: Default::default(),
            has_symbol_table,
            segments,
            unwinding,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_read_as_their_source_has_them() {
        let symbols = [
            "_ZN5Table6insertEv",
            "_ZN4core3fmt5write17h0123456789abcdefE",
            "f",
            "read@@GLIBC_2.2.5",
        ];
        assert_eq!(symbols.map(demangled), ["Table::insert", "core::fmt::write", "f", "read"]);
    }
}
