//! Reads the files that users bring, and writes files whole or not at all.
//!
//! A failure to read is a clause that follows the file's name, such as "is empty".

use encoding_rs_io::DecodeReaderBytesBuilder;
use std::fs::{File, Permissions};
use std::io::{self, BufReader, Read, Write};
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::{Path, PathBuf};
use tempfile::NamedTempFile;

fn unreadable(error: io::Error) -> String {
    format!("cannot be read: {}", error.kind())
}

fn too_large(most_bytes: u64) -> String {
    format!("is over the limit of {} MiB", most_bytes >> 20)
}

/// Opens `path` unless it is known to be too large. A pipe's size is not known beforehand.
fn open(path: &Path, most_bytes: u64) -> Result<File, String> {
    let file = File::open(path).map_err(unreadable)?;
    match file.metadata().map_err(unreadable)?.len() > most_bytes {
        true => Err(too_large(most_bytes)),
        false => Ok(file),
    }
}

fn read_all(source: impl Read, most_bytes: u64) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    source.take(most_bytes + 1).read_to_end(&mut bytes).map_err(unreadable)?;
    if bytes.len() as u64 > most_bytes { Err(too_large(most_bytes)) } else { Ok(bytes) }
}

/// `file` without a byte-order mark, and as UTF-8 if the mark says that it is UTF-16.
fn decoded(file: File) -> impl Read {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(file)
}

/// The contents of a binary file.
pub fn read_bytes(path: &Path, most_bytes: u64) -> Result<Vec<u8>, String> {
    read_all(open(path, most_bytes)?, most_bytes)
}

/// The contents of a text file, without a byte-order mark. UTF-16 becomes UTF-8, and any other
/// encoding stays as it is.
pub fn read_text(path: &Path, most_bytes: u64) -> Result<Vec<u8>, String> {
    read_all(decoded(open(path, most_bytes)?), most_bytes)
}

/// The contents of a file of JSON that should hold `what`. Reading stops at its first fault.
pub fn read_json(path: &Path, what: &str, most_bytes: u64) -> Result<serde_json::Value, String> {
    let text = BufReader::new(decoded(open(path, most_bytes)?).take(most_bytes));
    serde_json::from_reader(text).map_err(|error| match (error.line(), error.column()) {
        _ if error.is_io() => unreadable(error.into()),
        _ if !error.is_eof() => format!("is not {what}, or has been edited: {error}"),
        (_, 0) => "is empty, or is cut short".into(),
        (line, column) => format!("is cut short, at line {line} column {column}"),
    })
}

/// A temporary file beside `path`, which has `bytes` on the disk.
fn stage(path: &Path, bytes: &[u8]) -> io::Result<NamedTempFile> {
    let as_umask_allows = Permissions::from_mode(0o666);
    let folder = path.parent().unwrap_or(Path::new(""));
    let staged = tempfile::Builder::new().permissions(as_umask_allows).tempfile_in(folder);
    // tempfile's message would name the temporary file, which means nothing to the user.
    let staged = staged.map_err(|error| io::Error::from(error.kind()))?;
    staged.as_file().write_all(bytes)?;
    staged.as_file().sync_data()?;
    Ok(staged)
}

/// Writes a new file, whole or not at all. One that exists is left alone, which is an error.
pub fn create(path: &Path, bytes: &[u8]) -> io::Result<()> {
    Ok(stage(path, bytes)?.persist_noclobber(path).map(drop)?)
}

/// Replaces one of contend's own files in one step, or leaves it as it was.
pub fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    Ok(stage(path, bytes)?.persist(path).map(drop)?)
}

/// Writes to a file that the user named, as a shell's `>` does, but leaves it as it was if there is no room.
pub fn overwrite(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut file = File::options().write(true).create(true).truncate(false).open(path)?;
    let before = file.metadata()?;
    if !before.is_file() {
        return file.write_all(bytes);
    }
    // What lies beyond the old end comes first, since only that needs room.
    let (head, tail) = bytes.split_at(bytes.len().min(before.len() as usize));
    file.write_all_at(tail, head.len() as u64).inspect_err(|_| _ = file.set_len(before.len()))?;
    file.write_all_at(head, 0)?;
    file.set_len(bytes.len() as u64)
}

/// Keeps `json`, which could not be written where it belongs, in the first of the temporary
/// folder, the working one and shared memory that has room. Gives the new file's path.
pub fn keep_elsewhere(json: &[u8]) -> io::Result<PathBuf> {
    let keep_in = |folder: &Path| {
        let file =
            tempfile::Builder::new().prefix("contend-").suffix(".json").tempfile_in(folder)?;
        file.as_file().write_all(json)?;
        file.as_file().sync_data()?;
        Ok(file.keep()?.1)
    };
    keep_in(&std::env::temp_dir())
        .or_else(|_: io::Error| keep_in(Path::new(".")))
        .or_else(|_| keep_in(Path::new("/dev/shm")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_read_in_any_encoding_that_marks_itself() {
        let (file, marked) = (NamedTempFile::new().unwrap(), "\u{feff}1 µs");
        let utf16 = |bytes: fn(u16) -> [u8; 2]| marked.encode_utf16().flat_map(bytes).collect();
        for bytes in [marked.into(), utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)] {
            std::fs::write::<_, Vec<u8>>(&file, bytes).unwrap();
            assert_eq!(read_text(file.path(), 100).unwrap(), "1 µs".as_bytes());
        }
    }

    #[test]
    fn a_file_or_a_stream_over_the_limit_is_refused() {
        let file = NamedTempFile::new().unwrap();
        file.as_file().set_len(2 << 20).unwrap();
        for path in [file.path(), Path::new("/dev/zero")] {
            assert_eq!(read_text(path, 1 << 20).unwrap_err(), "is over the limit of 1 MiB");
        }
    }

    #[test]
    fn overwriting_keeps_links_and_permissions() {
        let folder = tempfile::tempdir().unwrap();
        let [file, link, twin] = ["file", "link", "twin"].map(|name| folder.path().join(name));
        std::os::unix::fs::symlink(&file, &link).unwrap();
        overwrite(&link, b"old").unwrap();
        std::fs::hard_link(&file, &twin).unwrap();
        std::fs::set_permissions(&file, Permissions::from_mode(0o600)).unwrap();
        for text in ["much longer", "short"] {
            overwrite(&link, text.as_bytes()).unwrap();
            assert_eq!(std::fs::read_to_string(&twin).unwrap(), text);
        }
        assert!(link.is_symlink() && create(&file, b"newer").is_err());
        assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    }
}
