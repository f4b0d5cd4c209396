//! Tells from a command's file which of its locks the recorder cannot see.

use object::{Object, ObjectSection};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

const USE_PROFILE: &str = "`contend profile` shows where its threads block.";

/// What is special about a program.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Obstacle {
    /// It loads no libraries.
    Static,
    /// It uses another C library or another processor, and the recorder would not load.
    Foreign,
    /// The loader ignores `LD_PRELOAD` for it.
    Privileged,
    Go,
    Rust,
}

/// The file that a shell would run for `program`.
fn find(program: &OsStr) -> Option<PathBuf> {
    if program.as_bytes().contains(&b'/') {
        return Some(program.into());
    }
    let folders = std::env::var_os("PATH")?;
    std::env::split_paths(&folders).map(|folder| folder.join(program)).find(|file| file.is_file())
}

fn changes_user(path: &Path) -> bool {
    use std::os::unix::fs::MetadataExt;
    path.metadata().is_ok_and(|about| {
        (about.mode() & libc::S_ISUID != 0 && about.uid() != rustix::process::getuid().as_raw())
            || (about.mode() & libc::S_ISGID != 0
                && about.gid() != rustix::process::getgid().as_raw())
    })
}

impl Obstacle {
    /// The obstacle in the executable at `path`, if it has one.
    pub fn in_file(path: &Path) -> Option<Self> {
        let cache = object::ReadCache::new(std::fs::File::open(path).ok()?);
        let file = object::File::parse(&cache).ok()?;
        let section = |name| file.section_by_name(name).and_then(|section| section.data().ok());
        let has = |name, text: &[u8]| {
            section(name).is_some_and(|bytes| bytes.windows(text.len()).any(|part| part == text))
        };
        let obstacles = [
            (section(".go.buildinfo").is_some(), Obstacle::Go),
            (section(".interp").is_none(), Obstacle::Static),
            (has(".interp", b"musl") || file.is_64() != (usize::BITS == 64), Obstacle::Foreign),
            (changes_user(path), Obstacle::Privileged),
            (
                has(".comment", b"rustc version") || has(".rodata", b"RUST_MIN_STACK"),
                Obstacle::Rust,
            ),
        ];
        obstacles.into_iter().find_map(|(found, obstacle)| found.then_some(obstacle))
    }

    /// The obstacle in the `program` that a command names, if it has one.
    pub fn in_command(program: &OsStr) -> Option<Self> {
        Self::in_file(&find(program)?)
    }

    /// What the recorder cannot see of the program called `name`, and what to do.
    pub fn warning(self, name: &str) -> String {
        match self {
            Obstacle::Static => format!(
                "{name} is linked statically, so contend cannot enter it and sees none of its \
                 locks. Link it dynamically. Otherwise, {USE_PROFILE}"
            ),
            Obstacle::Foreign => format!(
                "{name} is built for another C library or processor than contend, so contend \
                 could not enter it. Build it with glibc, for this one. Otherwise, {USE_PROFILE}"
            ),
            Obstacle::Privileged => format!(
                "{name} is set-user-ID or set-group-ID, so the loader keeps contend out. Run \
                 it as its owner, or run a plain copy."
            ),
            Obstacle::Go => format!(
                "{name} is a Go program, whose locks are its runtime's own and are not seen. Go's \
                 mutex profile (runtime.SetMutexProfileFraction) has them."
            ),
            Obstacle::Rust => format!(
                "{name} has Rust code, whose locks are its own and are not seen. Mark one as \
                 docs/programs.md shows. Otherwise, {USE_PROFILE}"
            ),
        }
    }
}
