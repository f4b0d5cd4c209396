//! A real log for the `commit` suite: a ring of records, written and synced.

use contend_locks::commit::Lsn;
use contend_results::{Error, Result};
use contend_round::host::file_system::FileSystem;
use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::sync::{LazyLock, Mutex};
use std::time::Instant;

/// A record is its position, eight times over.
const RECORD_BYTES: u64 = 64;
/// As many as there can be threads, so that a batch never overwrites itself.
const RECORDS: u64 = 16_384;

/// A file with no name, so that nothing is left behind however the process ends.
pub struct LogFile(File);

fn record(lsn: Lsn) -> impl Iterator<Item = u8> {
    lsn.to_le_bytes().into_iter().cycle().take(RECORD_BYTES as usize)
}

impl LogFile {
    /// Fills it with zeros first, as PostgreSQL does a segment, so that no sync has to record growth.
    pub fn create(folder: &str) -> io::Result<Self> {
        let file = tempfile::tempfile_in(folder)?;
        // A page at a time: one large write would be cached, and later written back, as one large piece.
        (0..RECORDS * RECORD_BYTES)
            .step_by(4096)
            .try_for_each(|offset| file.write_all_at(&[0; 4096], offset))?;
        file.sync_all()?;
        Ok(LogFile(file))
    }

    /// Makes the records after `durable` and up to `upto` durable.
    pub fn flush(&self, durable: Lsn, upto: Lsn) -> io::Result<()> {
        let mut next = durable + 1;
        while next <= upto {
            let last = upto.min(next | (RECORDS - 1));
            let bytes: Vec<_> = (next..=last).flat_map(record).collect();
            self.0.write_all_at(&bytes, next % RECORDS * RECORD_BYTES)?;
            next = last + 1;
        }
        self.0.sync_data()
    }

    /// Reads the ring back from the device, and checks every record up to `durable` that it still holds.
    pub fn verify(&self, durable: Lsn) -> Result<(), String> {
        let mut ring = vec![0; (RECORDS * RECORD_BYTES) as usize];
        let advise = |advice| {
            // SAFETY: the descriptor is open, and the call takes no pointers.
            unsafe { libc::posix_fadvise(self.0.as_raw_fd(), 0, 0, advice) }
        };
        advise(libc::POSIX_FADV_DONTNEED);
        // Without read-ahead, which would cache it in large pieces.
        advise(libc::POSIX_FADV_RANDOM);
        self.0
            .read_exact_at(&mut ring, 0)
            .map_err(|error| format!("cannot read the log back: {error}"))?;
        let stored = |lsn: Lsn| {
            ring[(lsn % RECORDS * RECORD_BYTES) as usize..][..RECORD_BYTES as usize].iter().copied()
        };
        match (durable.saturating_sub(RECORDS) + 1..=durable)
            .find(|&lsn| !stored(lsn).eq(record(lsn)))
        {
            Some(lsn) => Err(format!("record {lsn} was acknowledged, but is not in the log")),
            None => Ok(()),
        }
    }
}

/// What a trial in some folder found.
#[derive(Clone)]
pub struct Trial {
    pub flush_ns: f64,
    pub warning: Option<String>,
}

/// Tries a log in `folder`, once.
pub fn trial(folder: &str) -> Result<Trial> {
    static TRIED: LazyLock<Mutex<HashMap<String, Trial>>> = LazyLock::new(Mutex::default);
    let mut tried = TRIED.lock().expect("a trial does not panic");
    if !tried.contains_key(folder) {
        let refusal = |error: io::Error| {
            Error::Input(format!(
                "cannot keep a log in '{folder}': {}; choose another with --set log_dir=",
                error.kind()
            ))
        };
        tried.insert(folder.into(), try_folder(folder).map_err(refusal)?);
    }
    Ok(tried[folder].clone())
}

fn try_folder(folder: &str) -> io::Result<Trial> {
    const FLUSHES: u64 = 8;
    let log = LogFile::create(folder)?;
    let start = Instant::now();
    (0..FLUSHES).try_for_each(|durable| log.flush(durable, durable + 1))?;
    let flush_ns = start.elapsed().as_nanos() as f64 / FLUSHES as f64;
    let flaw = match FileSystem::of(&log.0) {
        FileSystem::Tmpfs => Some("tmpfs, where a sync does nothing"),
        FileSystem::Btrfs => Some("btrfs, which does less to sync a file that has no name"),
        FileSystem::Other => None,
    };
    let warning = flaw.map(|flaw| format!("The log in '{folder}' is on {flaw}. Choose a disk with ext4 or XFS by `--set log_dir=`."));
    Ok(Trial { flush_ns, warning })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_ring_wraps_and_a_missing_record_is_found() {
        let folder = tempfile::tempdir().unwrap();
        let log = LogFile::create(folder.path().to_str().unwrap()).unwrap();
        log.flush(0, RECORDS - 3).unwrap();
        log.flush(RECORDS - 3, RECORDS + 5).unwrap();
        assert_eq!(log.verify(RECORDS + 5), Ok(()));
        assert!(log.verify(RECORDS + 6).unwrap_err().contains("record 16390"));
        assert_eq!(folder.path().read_dir().unwrap().count(), 0);
    }
}
