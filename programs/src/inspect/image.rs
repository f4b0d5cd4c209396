//! The symbols of an executable or a library, and the names of places in it.

use framehop::ExplicitModuleSectionInfo;
use object::{Object, ObjectSection, ObjectSegment, ObjectSymbol, SymbolKind};
use std::cell::OnceCell;
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

/// What is needed of an executable or a library. Addresses are as the file states them.
#[derive(Default)]
pub struct Image {
    pub name: Rc<str>,
    /// Each function and variable, in order of address.
    symbols: Vec<Symbol>,
    /// Whether the file's static functions have no names.
    pub stripped: bool,
    /// Each segment's place in the file, and its address.
    pub segments: Vec<(Range<u64>, u64)>,
    pub unwinding: ExplicitModuleSectionInfo<Arc<[u8]>>,
}

struct Symbol {
    addresses: Range<u64>,
    mangled: Box<str>,
    /// Few names are ever wanted, and a large C++ library has a hundred thousand.
    name: OnceCell<Rc<str>>,
}

/// Where an address is.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Place {
    pub image: Rc<str>,
    pub function: Option<Rc<str>>,
    /// The address as the file states it, which is what `addr2line` takes, if the file could be read.
    pub address: Option<u64>,
}

impl Place {
    /// Whether it is in the C, C++ or Rust library, which only takes locks and sleeps for its callers.
    pub fn is_library(&self) -> bool {
        let named = |start| self.function.as_ref().is_some_and(|name| name.starts_with(start));
        ["libc.so", "libc-", "libpthread", "libstdc++", "ld-musl"]
            .iter()
            .any(|start| self.image.starts_with(start))
            || named("std::")
            || named("<std::")
            || named("__gthread_")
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

fn named<'a>(symbols: impl Iterator<Item = impl ObjectSymbol<'a>>) -> Vec<Symbol> {
    let mut named: Vec<_> = symbols
        .filter(|symbol| matches!(symbol.kind(), SymbolKind::Text | SymbolKind::Data))
        .filter(|symbol| symbol.size() > 0)
        .filter_map(|symbol| {
            let addresses = symbol.address()..symbol.address().saturating_add(symbol.size());
            Some(Symbol { addresses, mangled: symbol.name().ok()?.into(), name: OnceCell::new() })
        })
        .collect();
    named.sort_by_key(|symbol| symbol.addresses.start);
    named
}

/// The symbols in a distribution's separate debug file, if that is installed.
fn debug_symbols(file: &object::File) -> Option<Vec<Symbol>> {
    let id: String = file.build_id().ok()??.iter().map(|byte| format!("{byte:02x}")).collect();
    let bytes =
        std::fs::read(format!("/usr/lib/debug/.build-id/{}/{}.debug", id.get(..2)?, id.get(2..)?))
            .ok()?;
    Some(named(object::File::parse(&bytes[..]).ok()?.symbols()))
}

impl Image {
    /// The image of the file called `name`, which has no symbols if its `bytes` are missing or damaged.
    pub fn new(name: Rc<str>, bytes: Option<&[u8]>) -> Self {
        let parsed = bytes.and_then(|bytes| Image::parse(bytes, name.clone()));
        parsed.unwrap_or(Image { name, ..Image::default() })
    }

    /// The function or variable that has the `address` which the file states, and where it starts.
    pub fn symbol_at(&self, address: u64) -> Option<(Rc<str>, u64)> {
        let before = self.symbols.partition_point(|symbol| symbol.addresses.start <= address);
        let Symbol { addresses, mangled, name } = self.symbols[..before].last()?;
        let name = || name.get_or_init(|| demangled(mangled).into()).clone();
        addresses.contains(&address).then(|| (name(), addresses.start))
    }

    /// Where the `address` that the file states is.
    pub fn place(&self, address: u64) -> Place {
        let function = self.symbol_at(address).map(|(name, _)| name);
        Place {
            image: self.name.clone(),
            function,
            address: (!self.segments.is_empty()).then_some(address),
        }
    }

    fn parse(bytes: &[u8], name: Rc<str>) -> Option<Self> {
        let file = object::File::parse(bytes).ok()?;
        let full = Some(named(file.symbols()))
            .filter(|all| !all.is_empty())
            .or_else(|| debug_symbols(&file));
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
            symbols: full.unwrap_or_else(|| named(file.dynamic_symbols())),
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
