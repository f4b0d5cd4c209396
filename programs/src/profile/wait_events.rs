//! What a server's active backends were waiting for, and which suite models that.

use super::summary::Profile;
use super::text::tenths;
use contend_report::format::{counted, listed, percent};
use contend_report::{Column, Table, terminal, text_table};
use serde::Serialize;
use std::collections::BTreeMap;

/// The event of a backend that waits for nothing but, perhaps, a CPU.
const RUNNING: &str = "CPU";

/// The suite that models each wait event, by the start of the event's name. The first that fits stands.
const SUITES: [(&str, &[&str]); 8] = [
    ("commit", &["lwlock:walwrite", "io:walsync", "io:walwrite"]),
    ("walinsert", &["lwlock:walinsert", "lwlock:wal_insert", "lwlock:walbufmapping"]),
    ("lockmgr", &["lwlock:lockmanager", "lwlock:lock_manager", "lwlock:lockfastpath"]),
    (
        "clog",
        &["lwlock:xactslru", "lwlock:xactbuffer", "lwlock:clog", "ipc:xactgroupupdate", "io:slru"],
    ),
    ("freelist", &["lwlock:buffermapping", "lwlock:buffer_mapping"]),
    ("pgss", &["lwlock:pg_stat_statements"]),
    ("mutex", &["timeout:spindelay"]),
    ("rwlock", &["lwlock:"]),
];

fn suite_of(event: &str) -> Option<&'static str> {
    let event = event.to_lowercase();
    SUITES
        .iter()
        .find(|(_, starts)| starts.iter().any(|start| event.starts_with(start)))
        .map(|one| one.0)
}

/// The samples of `pg_stat_activity`.
#[derive(Serialize)]
pub struct WaitEvents {
    /// Each event's share of the active backends' time.
    pub wait_events: BTreeMap<String, f64>,
    /// How often the server was looked at.
    pub looks: u64,
    /// The mean number of backends that were active.
    pub active_backends: f64,
    /// The command that runs the suite of the commonest event which has one.
    pub next_command: Option<String>,
    pub warnings: Vec<String>,
    /// Whether the connection was lost before the end.
    #[serde(skip)]
    pub was_cut_short: bool,
}

impl WaitEvents {
    /// From the `counts` of backends in so many `looks`, which a `failure` may have ended.
    pub(super) fn new(
        counts: BTreeMap<String, u64>,
        looks: u64,
        mut warnings: Vec<String>,
        failure: Option<String>,
    ) -> Self {
        let all = counts.values().sum::<u64>() as f64;
        warnings.extend(
            failure
                .as_ref()
                .map(|why| format!("Sampling ended early, and this is what it had by then: {why}")),
        );
        warnings.extend((all > 0.0 && looks < 50).then(|| {
            format!(
                "With {}, a share may be off by ten points or more. Sample for longer.",
                counted(looks as usize, "look")
            )
        }));
        let mut events = WaitEvents {
            wait_events: counts
                .into_iter()
                .map(|(event, count)| (event, count as f64 / all))
                .collect(),
            looks,
            active_backends: all / looks.max(1) as f64,
            next_command: None,
            warnings,
            was_cut_short: failure.is_some(),
        };
        let threads = events.active_backends.round().max(2.0);
        events.next_command =
            events.modelled().map(|(_, suite)| format!("contend run {suite} --threads {threads}"));
        events
    }

    /// The events with their shares, the commonest first.
    fn ranked(&self) -> Vec<(&str, f64)> {
        let mut all: Vec<_> =
            self.wait_events.iter().map(|(event, &share)| (&**event, share)).collect();
        all.sort_by(|a, b| b.1.total_cmp(&a.1));
        all
    }

    /// The commonest event that a suite models, and that suite.
    fn modelled(&self) -> Option<(&str, &'static str)> {
        /// An event with less than this share is not worth a run.
        const LEAST_SHARE: f64 = 0.02;
        self.ranked()
            .into_iter()
            .filter(|one| one.1 >= LEAST_SHARE)
            .find_map(|(event, _)| Some((event, suite_of(event)?)))
    }

    fn opening(&self) -> String {
        let ranked = self.ranked();
        let running = percent(self.wait_events.get(RUNNING).copied().unwrap_or(0.0));
        let looks = format!(
            "There were {:.1} on average, in {}.",
            self.active_backends,
            counted(self.looks as usize, "look")
        );
        match ranked.iter().find(|(event, _)| *event != RUNNING) {
            _ if ranked.is_empty() => format!(
                "No backend was active in {}. Sample the server under its load.",
                counted(self.looks as usize, "look")
            ),
            None => format!("Active backends waited for nothing but a CPU. {looks}"),
            Some((event, share)) => format!(
                "Active backends spent {} of their time waiting on {event}, and {running} running or waiting for a CPU. {looks}",
                percent(*share)
            ),
        }
    }

    fn advice(&self) -> Vec<String> {
        let top = self.ranked().into_iter().map(|one| one.0).find(|event| *event != RUNNING);
        let unmodelled = top.filter(|event| suite_of(event).is_none()).map(|event| match event.starts_with("Lock:") {
            true => format!("{event} is a wait for another transaction, which no other lock algorithm would shorten."),
            false => format!("No suite models {event}."),
        });
        let next = self.modelled().zip(self.next_command.as_ref()).map(|((event, suite), command)| {
            format!("The suite `{suite}` models {event}. Run this on a host that is not serving: {command}")
        });
        unmodelled.into_iter().chain(next).collect()
    }

    /// The events, the callers of `s_lock` if a `profile` has them, and what to run next.
    pub fn text(&self, profile: Option<&Profile>) -> String {
        let mut table = Table::new([
            Column::figures("of active time"),
            Column::words("wait event"),
            Column::words("suite"),
        ]);
        for (event, share) in self.ranked().into_iter().take(10) {
            table.push([tenths(share), event.into(), suite_of(event).unwrap_or_default().into()]);
        }
        let spinners = profile
            .iter()
            .flat_map(|profile| &profile.callers)
            .filter(|caller| caller.kind == "spin" && caller.share > 0.0);
        let spinners: Vec<_> = spinners
            .take(3)
            .map(|caller| format!("{} ({})", caller.name, tenths(caller.share)))
            .collect();
        let spinning = (!spinners.is_empty()).then(|| {
            format!("Spinning in s_lock is no wait event, and counts as CPU. Its callers, with their shares of the CPU time, were {}.", listed(&spinners))
        });
        let sentences =
            spinning.into_iter().chain(self.advice()).map(|text| terminal::paragraph("", &text));
        let warnings =
            self.warnings.iter().map(|warning| terminal::paragraph("Warning: ", warning));
        let parts = [terminal::paragraph("", &self.opening())]
            .into_iter()
            .chain(table.has_figures().then(|| text_table::table(&table)));
        parts.chain(sentences).chain(warnings).collect::<Vec<_>>().join("\n\n")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_commonest_wait_leads_and_the_commonest_that_is_modelled_gets_the_command() {
        let counts = [
            ("CPU", 400),
            ("Lock:transactionid", 300),
            ("LWLock:WALWrite", 200),
            ("LWLock:ProcArray", 100),
        ];
        let events = WaitEvents::new(
            counts.map(|(event, count)| (event.into(), count)).into(),
            100,
            Vec::new(),
            None,
        );
        assert!(events.opening().starts_with(
            "Active backends spent 30% of their time waiting on Lock:transactionid, and 40%"
        ));
        assert_eq!(events.next_command.as_deref(), Some("contend run commit --threads 10"));
        assert_eq!(
            ["IO:WalSync", "LWLock:ProcArray", "IO:DataFileRead"].map(suite_of),
            [Some("commit"), Some("rwlock"), None]
        );
    }
}
