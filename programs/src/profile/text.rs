//! A profile as text for a terminal.

use super::summary::{Caller, Profile};
use contend_report::format::{counted, known, percent};
use contend_report::{Column, Table, terminal, text_table};

/// The most rows in a table.
const MOST_ROWS: usize = 10;

pub(super) fn tenths(share: f64) -> String {
    format!("{:.1}%", 100.0 * share)
}

impl Profile {
    /// Where the threads' time went, then who waited for locks, and then where the CPU time went.
    pub fn text(&self) -> String {
        let tables = [
            self.waits("in a lock, called by", &self.callers),
            self.waits("waiting for no known lock, in", &self.other_waits),
            self.kinds(),
            self.functions(),
        ];
        let tables = tables.iter().filter(|table| table.has_figures()).map(text_table::table);
        let warnings = self
            .warnings
            .iter()
            .map(|warning| terminal::paragraph("Warning: ", &warning.to_string()));
        let parts: Vec<_> = [terminal::paragraph("", &self.opening())]
            .into_iter()
            .chain(tables)
            .chain(warnings)
            .collect();
        parts.join("\n\n")
    }

    fn opening(&self) -> String {
        let share = |part: &str| percent(self.time_share[part]);
        let (running, preempted, unseen) = (share("running"), share("preempted"), share("unseen"));
        let all = format!("the threads' {:.1} s", self.thread_seconds);
        if !self.sees_blocked {
            return format!(
                "This profile cannot see {unseen} of {all}, in which they were blocked. A lock whose waiters \
                 sleep may cost far more than it shows. They ran for {running}, and waited for a CPU for {preempted}."
            );
        }
        let seen = format!(
            "Of {all}, {} was blocked on locks, {} blocked on something else, {running} running, and {preempted} waiting for a CPU.",
            share("blocked_on_locks"),
            share("blocked_otherwise")
        );
        match self.time_share["unseen"] {
            0.25.. => format!(
                "This profile cannot see what the threads waited for in {unseen} of their time, as when a \
                 wait began before it did. {seen}"
            ),
            0.005.. => format!("{seen} What they waited for in the other {unseen} was not seen."),
            _ => seen,
        }
    }

    fn waits(&self, title: &str, callers: &[Caller]) -> Table {
        // Of all the time, what can be seen without blocking would read as nothing.
        let whole = if self.sees_blocked { "of all time" } else { "of CPU time" };
        let figures = [whole, "blocked", "on a CPU"].map(Column::figures);
        let mut table = Table::new(figures.into_iter().chain(["kind", title].map(Column::words)));
        let seconds = |seconds: f64| format!("{seconds:.3} s");
        for caller in callers.iter().take(MOST_ROWS) {
            let share = tenths(if self.sees_blocked {
                caller.seconds() / self.thread_seconds
            } else {
                caller.share
            });
            let times =
                [share, known(caller.blocked_seconds, seconds), seconds(caller.cpu_seconds)];
            table.push(times.into_iter().chain([caller.kind.into(), caller.name.clone()]));
        }
        table
    }

    fn kinds(&self) -> Table {
        let parts = &self.cpu_share_over_time;
        let range = format!("range over {}", counted(parts.len(), "part"));
        let title = format!("in {}", counted(self.samples as usize, "sample"));
        let figures = ["CPU", &range].map(Column::figures);
        let mut table = Table::new(figures.into_iter().chain(["kind", &title].map(Column::words)));
        let meanings = [
            ("spin", "spinlocks: s_lock, perform_spin_delay"),
            ("lwlock", "LWLocks"),
            ("pthread", "the C library's locks"),
            ("rust", "Rust's locks"),
            ("openmp", "OpenMP's locks and barriers"),
            ("kernel", "the kernel, for whatever reason"),
        ];
        for (shares, (kind, meaning)) in
            self.cpu_share.iter().flat_map(|shares| meanings.map(|one| (shares, one)))
        {
            if shares[kind] == 0.0 && ["rust", "openmp"].contains(&kind) {
                continue;
            }
            // An inferred share is known only for the whole profile.
            let is_sampled = kind != "kernel" || !self.kernel_is_inferred;
            let end = |pick| {
                parts
                    .iter()
                    .map(|part| part[kind])
                    .reduce(pick)
                    .filter(|_| parts.len() > 1 && is_sampled)
            };
            let range =
                known(end(f64::min as fn(_, _) -> _).zip(end(f64::max)), |(least, most)| {
                    format!("{}-{}", tenths(least), tenths(most))
                });
            table.push([tenths(shares[kind]), range, kind.into(), meaning.into()]);
        }
        table.without_unknowns()
    }

    fn functions(&self) -> Table {
        let mut table =
            Table::new([Column::figures("CPU"), Column::words("kind"), Column::words("symbol")]);
        for symbol in self.symbols.iter().take(MOST_ROWS) {
            table.push([tenths(symbol.share), symbol.kind.into(), symbol.name.clone()]);
        }
        table
    }
}
