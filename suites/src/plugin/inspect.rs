//! Checks a library by reading it, so that none of its code runs in the parent.

use super::symbols::{
    self, COMMIT, COUNTER, LOCK, SECTION_READ, SECTION_WRITE, SHARED, TRY, TRY_SHARED,
};
use contend_results::{Error, Result, files, fingerprint, limits, refuse};
use contend_round::{PluginFile, Section, SectionSource};
use object::{Architecture, Object, ObjectKind, ObjectSymbol, SymbolIterator};
use std::collections::HashSet;
use std::path::Path;

const OURS: Architecture = if cfg!(target_arch = "aarch64") {
    Architecture::Aarch64
} else if cfg!(target_arch = "powerpc64") {
    Architecture::PowerPc64
} else if cfg!(target_arch = "riscv64") {
    Architecture::Riscv64
} else {
    Architecture::X86_64
};

/// What a library can be measured as.
#[derive(Clone, Copy, PartialEq)]
pub enum PluginKind {
    /// A mutex, which has a try function or not.
    Mutex { tries: bool },
    /// A reader-writer lock, which has both try functions or not.
    RwLock { tries: bool },
    /// A counter.
    Counter,
    /// A commit protocol.
    Commit,
}

/// A shared library for this host, whose functions are exported properly.
pub struct Inspected {
    /// The stem of the library's file name.
    pub name: String,
    pub plugin: PluginFile,
    /// The option and its value, with which each refusal begins.
    label: String,
    /// Those of contend's names that it exports.
    exports: Vec<&'static str>,
}

fn defined<'a>(symbols: SymbolIterator<'a, '_>) -> HashSet<&'a str> {
    symbols
        .filter(|symbol| !symbol.is_undefined())
        .filter_map(|symbol| symbol.name().ok())
        .collect()
}

/// Says why the function `name` is out of reach, if it is among a library's `symbols` at all.
fn obstacle(name: &str, symbols: &HashSet<&str>) -> Option<String> {
    let mangled = format!("{}{name}", name.len());
    if symbols.iter().any(|symbol| symbol.starts_with("_Z") && symbol.contains(&mangled)) {
        Some(format!(
            "has {name} under a C++ name: include contend.h and match its declaration, or add extern \"C\""
        ))
    } else if symbols.contains(name) {
        Some(format!(
            "hides {name}: include contend.h, which makes it visible, and drop any `static`"
        ))
    } else {
        None
    }
}

impl Inspected {
    /// Reads the library at `path`, which was given with `option`.
    pub fn read(option: &str, path: &Path) -> Result<Self> {
        let label = format!("{option} '{}'", path.display());
        let refuse = |why: String| Error::Input(format!("{label} {why}"));
        let unreadable =
            |error: std::io::Error| refuse(format!("cannot be read: {}", error.kind()));
        let absolute = path.canonicalize().map_err(unreadable)?;
        let bytes = if absolute.is_file() {
            files::read_bytes(&absolute, limits::LIBRARY_BYTES).map_err(refuse)?
        } else {
            Vec::new()
        };
        let library =
            object::File::parse(&bytes[..]).ok().filter(|file| file.kind() == ObjectKind::Dynamic);
        let library = library.ok_or_else(|| {
            refuse("is not a shared library; build it with `cc -shared -fPIC`".into())
        })?;
        if library.architecture() != OURS {
            let theirs = library.architecture();
            return Err(refuse(format!("is for {theirs:?}, and this host is {OURS:?}")));
        }
        let exported = defined(library.dynamic_symbols());
        let (exports, absent): (Vec<_>, Vec<_>) =
            symbols::all().partition(|name| exported.contains(name));
        // An optional function that is out of reach would be taken for one that was left out.
        let present = &defined(library.symbols()) | &exported;
        if let Some(why) = absent.iter().find_map(|name| obstacle(name, &present)) {
            return Err(refuse(why));
        }
        let absolute = absolute
            .into_os_string()
            .into_string()
            .map_err(|_| refuse("has a path that is not UTF-8".into()))?;
        Ok(Inspected {
            name: path.file_stem().unwrap_or_default().to_string_lossy().into(),
            plugin: PluginFile { path: absolute, fingerprint: fingerprint(&bytes) },
            label,
            exports,
        })
    }

    /// Refuses the library unless it exports all of `names`.
    fn require(&self, names: &[&str]) -> Result<()> {
        let missing: Vec<_> =
            names.iter().copied().filter(|name| !self.exports.contains(name)).collect();
        let hint = match self.exports.is_empty() {
            true => ", and include it: it gives the functions C names, and keeps them visible",
            false => "",
        };
        match missing.is_empty() {
            true => Ok(()),
            false => Err(Error::Input(format!(
                "{} does not export {}; see contend.h{hint}",
                self.label,
                missing.join(", ")
            ))),
        }
    }

    /// Whether the library exports `names`, which go together.
    fn has_all_or_none(&self, names: &[&str]) -> Result<bool> {
        let any = names.iter().any(|name| self.exports.contains(name));
        if any { self.require(names).map(|()| true) } else { Ok(false) }
    }

    /// Whether its lock must be told of every thread before any uses it.
    pub fn needs_its_threads(&self) -> bool {
        self.exports.contains(&symbols::NODE_INIT)
    }

    /// The library's critical section.
    pub fn section(self) -> Result<Section> {
        self.require(&[SECTION_WRITE])?;
        let reads = self.exports.contains(&SECTION_READ);
        Ok(Section { name: self.name, source: SectionSource::Library(self.plugin), reads })
    }

    /// All that the library can be measured as, which is at least one thing.
    pub fn offers(&self) -> Result<Vec<PluginKind>> {
        let [tries, tries_shared] = [TRY, TRY_SHARED].map(|name| self.exports.contains(&name));
        let mut offers = Vec::new();
        if self.has_all_or_none(&SHARED)? {
            self.require(&LOCK)?;
            offers.push(PluginKind::RwLock { tries: tries && tries_shared });
        }
        if self.has_all_or_none(&LOCK)? {
            offers.push(PluginKind::Mutex { tries });
        }
        offers.extend(self.has_all_or_none(&COUNTER)?.then_some(PluginKind::Counter));
        offers.extend(self.has_all_or_none(&COMMIT)?.then_some(PluginKind::Commit));
        if offers.is_empty() && self.exports.contains(&SECTION_WRITE) {
            let label = &self.label;
            refuse!("{label} is a critical section: give it with --section");
        } else if offers.is_empty() {
            self.require(&LOCK)?;
        }
        Ok(offers)
    }
}
