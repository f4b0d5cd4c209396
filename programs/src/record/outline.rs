//! What the report of a recording says, whatever its format.

use super::headline::{SMALL_SHARE, diagnosis, named, share, summary};
use super::recording::{RecordedLock, Recording, Spread};
use super::replay::{SATURATED, doubt_about_holds};
use contend_report::document::{Block, Paragraph};
use contend_report::format::{UNKNOWN, counted, known, listed, nanoseconds, quantity, shell_words};
use contend_report::overview::started;
use contend_report::tone::Tone;
use contend_report::{Column, ProgramWarning, Table};

/// The locks in the table on a terminal, and those of them that are described.
const ON_SCREEN: (usize, usize) = (10, 3);

fn count(number: u64) -> String {
    if number < 1000 { number.to_string() } else { quantity(number as f64) }
}

fn time(ns: f64) -> String {
    if ns < 999.5 { format!("{ns:.0}ns") } else { nanoseconds(ns) }
}

fn of_acquisitions(lock: &RecordedLock, part: u64) -> String {
    known((lock.acquisitions > 0).then(|| part as f64 / lock.acquisitions as f64), share)
}

/// `name`, without its middle if it would push the figures off the screen.
fn shortened(name: &str) -> String {
    const ENDS: (usize, usize) = (12, 25);
    let characters: Vec<_> = name.chars().collect();
    match characters.len().checked_sub(ENDS.1).filter(|&tail| tail > ENDS.0 + 3) {
        Some(tail) => format!(
            "{}...{}",
            String::from_iter(&characters[..ENDS.0]),
            String::from_iter(&characters[tail..])
        ),
        None => name.into(),
    }
}

fn table(locks: &[RecordedLock]) -> Table {
    let figures =
        ["cost", "threads", "acquired", "reads", "waited", "total wait", "hold", "think", "held"];
    let mut table =
        Table::new([Column::words("lock")].into_iter().chain(figures.map(Column::figures)));
    for (lock, number) in locks.iter().zip(1..) {
        let mean = |times: Option<Spread>| known(times, |times| time(times.mean));
        let about = match lock {
            RecordedLock { unfinished_waits: 1.., .. } => ">",
            RecordedLock { total_wait_is_estimated: true, .. } => "~",
            _ => "",
        };
        table.push([
            format!("{number}. {}", shortened(&lock.name)),
            known(lock.cost_share, share),
            count(lock.threads as u64),
            count(lock.acquisitions),
            if lock.reads > 0 { of_acquisitions(lock, lock.reads) } else { String::new() },
            known(lock.contended, |contended| of_acquisitions(lock, contended)),
            format!("{about}{}", time(lock.total_wait_ns as f64)),
            mean(lock.hold_ns),
            mean(lock.think_ns),
            known(lock.held_share, share),
        ]);
    }
    table.without_unknowns()
}

fn distributions(lock: &RecordedLock) -> Table {
    let figures = ["mean", "p10", "p50", "p90", "p99", "longest", "slept", "timed"];
    let mut table = Table::new([Column::words("")].into_iter().chain(figures.map(Column::figures)));
    for (name, times) in [("hold", lock.hold_ns), ("think", lock.think_ns)] {
        let cells = times.map_or(vec![UNKNOWN.into()], |one| {
            let times = [one.mean, one.p10, one.p50, one.p90, one.p99, one.max].map(time);
            times.into_iter().chain([share(one.slept), count(one.samples as u64)]).collect()
        });
        table.push([name.into()].into_iter().chain(cells));
    }
    table
}

/// What `lock` is and who takes it, in a few sentences.
fn description(lock: &RecordedLock) -> String {
    let instances = match (lock.instances, lock.more_instances) {
        (1, false) => format!("One {}", lock.kind.noun()),
        (instances, more) => {
            let spread = match lock.effective_instances {
                Some(effective) => {
                    format!(", on which threads meet as if there were {:.0}", effective)
                }
                None if lock.threads > 1 => ", none seen to be shared between threads".into(),
                None => String::new(),
            };
            let over = if more { "Over " } else { "" };
            format!("{over}{instances} {}{spread}", lock.kind.plural())
        }
    };
    let mut sentences = vec![instances];
    sentences
        .extend((!lock.callers.is_empty()).then(|| format!("Taken by {}", listed(&lock.callers))));
    if lock.busy_threads < lock.threads {
        sentences.push(format!("{} busy at one time", counted(lock.busy_threads, "thread")));
    }
    if lock.failed_attempts > 0 {
        sentences
            .push(format!("{} further attempts failed or timed out", count(lock.failed_attempts)));
    }
    if lock.unfinished_waits > 0 {
        let threads = counted(lock.unfinished_waits as usize, "thread");
        sentences.push(format!("The waits of {threads} had not ended, and are only in its cost"));
    }
    sentences.join(". ") + "."
}

fn details((lock, number): (&RecordedLock, usize)) -> [Block; 2] {
    let mut lines = vec![
        Paragraph::new(format!("{number}. {}", named(lock)), Tone::Title),
        Paragraph::new(description(lock), Tone::Plain),
    ];
    if let (Some(share @ SATURATED..), Some(hold), 2..) =
        (lock.held_share, lock.hold_ns, lock.busy_threads)
    {
        let warning =
            ProgramWarning::HeldTooLong { lock: lock.name.clone(), share, hold_ns: hold.mean };
        lines.push(Paragraph::new(warning.to_string(), Tone::Doubt));
    }
    lines.extend(diagnosis(lock));
    lines.extend(doubt_about_holds(lock).map(|doubt| Paragraph::new(doubt, Tone::Doubt)));
    [Block::Lines(lines), Block::Table(distributions(lock))]
}

fn introduction(recording: &Recording) -> Block {
    let lines = [
        (format!("$ {}", shell_words(&recording.command)), Tone::Title),
        (
            format!(
                "Recorded for {} on {}",
                nanoseconds(1e9 * recording.seconds),
                recording.machine
            ),
            Tone::Muted,
        ),
    ];
    Block::Lines(lines.map(|(text, tone)| Paragraph::new(text, tone)).into())
}

/// The table of the first so many locks, with its legend.
fn ranking(recording: &Recording, rows: usize) -> Vec<Block> {
    let (shown, rest) = recording.locks.split_at(rows.min(recording.locks.len()));
    if shown.is_empty() {
        return vec![Block::Text("No lock was seen.".into())];
    }
    let mut legend = "The costliest lock is first. `cost` is the share of the threads' time that went to waiting for \
        it, taking it and releasing it; `waited` is the share that found it held; `hold` and `think` \
        (from a release to the thread's next request) are means; `held` is the share of the time. \
        Below, `slept` is the share that were mostly spent asleep, and `timed` is how many were sampled."
        .to_owned();
    if !rest.is_empty() {
        legend += &format!(" The report has {} more.", rest.len());
    }
    vec![Block::Table(table(shown)), Block::Lines(vec![Paragraph::new(legend, Tone::Muted)])]
}

fn unseen(recording: &Recording) -> Option<Block> {
    let locks = recording.unseen.as_ref().filter(|locks| !locks.is_empty())?;
    let mut table = Table::new([Column::words("unseen lock"), Column::figures("blocked")]);
    locks.iter().for_each(|lock| _ = table.push([lock.name.clone(), share(lock.blocked_share)]));
    Some(Block::Table(table))
}

fn warnings(recording: &Recording) -> Block {
    let line = |warning| Paragraph::new(format!("Warning: {warning}"), Tone::Doubt);
    Block::Lines(recording.warnings.iter().map(line).collect())
}

/// The costliest locks, for a terminal or a mail.
pub fn brief(recording: &Recording) -> Vec<Block> {
    let matter = recording.locks.iter().zip(1..).filter(|&(lock, number)| {
        let matters = lock.cost_share.map_or(lock.total_wait_ns > 0, |share| share >= SMALL_SHARE);
        number == 1 || matters || lock.unfinished_waits > 0
    });
    let described = matter.take(ON_SCREEN.1).map(|one| Block::Group(details(one).into()));
    [
        introduction(recording),
        Block::Lines(summary(recording)),
        Block::Group(ranking(recording, ON_SCREEN.0)),
    ]
    .into_iter()
    .chain(described)
    .chain([warnings(recording)])
    .collect()
}

/// Every lock.
pub fn everything(recording: &Recording) -> Vec<Block> {
    let build = format!("{}, by contend {}", started(recording.started), recording.build.version);
    // A report may be read far from the recording, so it cannot name the folder.
    let step = |(purpose, command): (&str, String)| {
        let place = if command.contains("--replay DIR") {
            ", where DIR is the recording's folder"
        } else {
            ""
        };
        format!("{purpose}, run `{command}`{place}.")
    };
    let next = next_steps(recording, "DIR").into_iter().map(step);
    [
        introduction(recording),
        Block::Lines(vec![Paragraph::new(build, Tone::Muted)]),
        Block::Lines(summary(recording)),
        warnings(recording),
    ]
    .into_iter()
    .chain(ranking(recording, usize::MAX))
    .chain(unseen(recording))
    .chain(next.map(|next| Block::Lines(vec![Paragraph::new(next, Tone::Plain)])))
    .chain(recording.locks.iter().zip(1..).flat_map(details))
    .collect()
}

/// The command that replays the costliest lock which can be replayed, from the recording in `folder`.
fn replay_command(recording: &Recording, folder: &str) -> Option<String> {
    let index = recording.locks.iter().position(|lock| !lock.pairs.is_empty())?;
    let reference = if index == 0 { folder.into() } else { format!("{folder}:{}", index + 1) };
    Some(format!("contend run --replay {}", shell_words(&[reference])))
}

/// The command that races other locks in the recorded program, if it has a mutex that was waited for.
fn trial_command(recording: &Recording) -> Option<String> {
    let is_contended = |lock: &RecordedLock| lock.kind.is_mutex() && lock.contended > Some(0);
    let command = shell_words(&recording.command);
    recording.locks.iter().any(is_contended).then(|| format!("contend try -- {command}"))
}

/// The commands to run after the recording in `folder`, each with what it is for.
pub fn next_steps(recording: &Recording, folder: &str) -> Vec<(&'static str, String)> {
    if recording.leading_unseen().is_some() {
        let command = format!("contend profile -- {}", shell_words(&recording.command));
        return vec![("To see all that the unseen locks cost", command)];
    }
    let replay = replay_command(recording, folder).map(|command| {
        ("To weigh splitting the lock, a shorter hold and other algorithms", command)
    });
    let trial =
        trial_command(recording).map(|command| ("To race other locks inside the program", command));
    replay.into_iter().chain(trial).collect()
}
