//! Samples the wait events of a running PostgreSQL, on a thread of its own.

use super::libpq::Connection;
use super::wait_events::WaitEvents;
use contend_results::{Error, Result};
use std::collections::BTreeMap;
use std::ffi::{CStr, CString, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

/// Whether the role may see every session, its name, and how many other sessions it sees all the same.
const RIGHTS: &CStr = c"BEGIN READ ONLY; SET LOCAL statement_timeout = '5s';
    SELECT pg_catalog.pg_has_role('pg_read_all_stats', 'USAGE'), pg_catalog.quote_ident(current_user),
        (SELECT count(*) FROM pg_catalog.pg_stat_get_activity(NULL) WHERE state IS NOT NULL AND pid <> pg_catalog.pg_backend_pid());
    COMMIT";
/// This is `pg_stat_activity` without its joins. It sets nothing beyond its transaction, so a pooler may lie in between.
const SAMPLE: &CStr = c"BEGIN READ ONLY; SET LOCAL statement_timeout = '5s';
    SELECT coalesce(wait_event_type || ':' || wait_event, 'CPU'), count(*) FROM pg_catalog.pg_stat_get_activity(NULL)
    WHERE state = 'active' AND backend_type IN ('client backend', 'parallel worker') AND pid <> pg_catalog.pg_backend_pid() GROUP BY 1;
    COMMIT";
/// The least and the most time between samples, on average. Within those, it is so many times what the quickest sample took.
const PAUSE: ([Duration; 2], u32) = ([Duration::from_millis(50), Duration::from_secs(1)], 100);

/// Blanks the first of this process's arguments that ends in `secret`, so that no process list shows that.
pub fn forget_arguments(secret: &OsStr) {
    unsafe extern "C" {
        static program_invocation_name: *mut u8;
    }
    let line = std::fs::read("/proc/self/cmdline").unwrap_or_default();
    let ending = [secret.as_bytes(), &[0]].concat();
    if let Some(at) = line.windows(ending.len()).position(|part| part == ending) {
        // SAFETY: the arguments lie together from the first on, as that file shows them, and have been parsed.
        unsafe { program_invocation_name.add(at).write_bytes(b'x', secret.len()) };
    }
}

/// Samples until it is finished, or the server is gone.
pub struct Sampler {
    alive: Sender<()>,
    thread: JoinHandle<WaitEvents>,
}

impl Sampler {
    /// Connects with `conninfo`, and begins.
    pub fn start(conninfo: &OsStr) -> Result<Self> {
        let mut connection =
            Connection::open(&CString::new(conninfo.as_bytes()).unwrap_or_default())?;
        let rights = connection
            .rows(RIGHTS)
            .map_err(|why| Error::Host(format!("cannot read the server's activity: {why}")))?;
        let mut warnings = Vec::new();
        if let Some([may, role, others]) = rights.first().map(Vec::as_slice)
            && may != "t"
        {
            let words = format!(
                "role {role} sees only its own sessions. `GRANT pg_read_all_stats TO {role}` lets it see all"
            );
            if others == "0" {
                return Err(Error::Host(format!("the {words}")));
            }
            warnings.push(format!("The {words}."));
        }
        let (alive, dropped) = channel();
        let thread = std::thread::spawn(move || {
            let (mut counts, mut looks, mut quickest) =
                (BTreeMap::<String, u64>::new(), 0, Duration::MAX);
            let failure = loop {
                let began = Instant::now();
                match connection.rows(SAMPLE) {
                    Ok(rows) => rows
                        .into_iter()
                        .filter_map(|row| <[_; 2]>::try_from(row).ok())
                        .for_each(|[event, count]| {
                            *counts.entry(event).or_default() += count.parse().unwrap_or(0);
                        }),
                    Err(why) => break Some(why),
                }
                (looks, quickest) = (looks + 1, quickest.min(began.elapsed()));
                // The pauses vary, so as to keep step with nothing in the server.
                let pause = (quickest * PAUSE.1)
                    .clamp(PAUSE.0[0], PAUSE.0[1])
                    .mul_f64(0.5 + fastrand::f64());
                if dropped.recv_timeout(pause) != Err(RecvTimeoutError::Timeout) {
                    break None;
                }
            };
            WaitEvents::new(counts, looks, warnings, failure)
        });
        Ok(Sampler { alive, thread })
    }

    /// Whether it has lost its connection.
    pub fn has_ended(&self) -> bool {
        self.thread.is_finished()
    }

    pub fn finish(self) -> WaitEvents {
        drop(self.alive);
        self.thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}
