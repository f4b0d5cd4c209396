//! Checks a library by reading it, so that none of its code runs in the parent.

use super::symbols::{REQUIRED, SHARED};
use contend_harness::{Error, Plugin, Result, fingerprint};
use object::{Architecture, Object, ObjectKind, ObjectSymbol};
use std::path::Path;

const OURS: Architecture =
    if cfg!(target_arch = "aarch64") { Architecture::Aarch64 } else { Architecture::X86_64 };

/// A library that has all it needs.
pub struct Inspected {
    /// The stem of the library's file name.
    pub name: String,
    pub plugin: Plugin,
    /// Whether the library has a reader-writer lock too.
    pub shared: bool,
}

pub fn inspect(path: &Path) -> Result<Inspected> {
    let refuse = |why: String| Error::Input(format!("--plugin '{}' {why}", path.display()));
    let unreadable = |error: std::io::Error| refuse(format!("cannot be read: {}", error.kind()));
    let absolute = path.canonicalize().map_err(unreadable)?;
    let bytes =
        if absolute.is_file() { std::fs::read(&absolute).map_err(unreadable)? } else { Vec::new() };
    let library =
        object::File::parse(&bytes[..]).ok().filter(|file| file.kind() == ObjectKind::Dynamic);
    let library = library.ok_or_else(|| {
        refuse("is not a shared library; build it with `cc -shared -fPIC`".into())
    })?;
    if library.architecture() != OURS {
        return Err(refuse(format!(
            "is for {:?}, and this host is {OURS:?}",
            library.architecture()
        )));
    }
    let has = |name: &str| {
        library.dynamic_symbols().any(|symbol| !symbol.is_undefined() && symbol.name() == Ok(name))
    };
    let shared = SHARED.into_iter().any(has);
    let missing: Vec<_> = REQUIRED
        .into_iter()
        .chain(SHARED.into_iter().filter(|_| shared))
        .filter(|name| !has(name))
        .collect();
    if !missing.is_empty() {
        return Err(refuse(format!("does not export {}; see contend.h", missing.join(", "))));
    }
    let absolute = absolute
        .into_os_string()
        .into_string()
        .map_err(|_| refuse("has a path that is not UTF-8".into()))?;
    let name = path.file_stem().unwrap_or_default().to_string_lossy().into();
    Ok(Inspected {
        name,
        plugin: Plugin { path: absolute, fingerprint: fingerprint(&bytes) },
        shared,
    })
}
