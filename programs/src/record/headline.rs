//! What a recording's report says first: whether locks are the problem, and what is amiss with each.

use super::recording::{RecordedLock, Recording};
use contend_report::document::Paragraph;
use contend_report::format::{counted, listed, percent};
use contend_report::tone::Tone;

/// A lock that takes less than this share of the threads' time is no problem yet.
pub const SMALL_SHARE: f64 = 0.02;
/// A recorder that takes more than this share of the threads' time has changed the program.
const MOST_RECORDER_SHARE: f64 = 0.1;

/// A share, which reads as none only if it is.
pub fn share(share: f64) -> String {
    match 100.0 * share {
        percent @ 0.05..9.95 => format!("{percent:.1}%"),
        ..0.05 if share > 0.0 => "<0.1%".into(),
        _ => percent(share),
    }
}

/// The most that a program gains if it gets back this `share` of its threads' time.
fn most_gain(share: f64) -> String {
    match 1.0 / (1.0 - share.min(0.99)) {
        gain @ ..1.995 => percent((gain - 1.0).max(0.01)),
        gain @ ..9.95 => format!("a factor of {gain:.1}"),
        gain => format!("a factor of {gain:.0}"),
    }
}

/// The first lines of a report. A recording of the first release has none.
pub fn summary(recording: &Recording) -> Vec<Paragraph> {
    let Some(seen) = recording.cost_share else { return Vec::new() };
    let unseen = recording.unseen.as_deref().unwrap_or_default();
    let blocked = || {
        let each = unseen
            .iter()
            .take(3)
            .map(|one| format!("{} for {}", one.name, share(one.blocked_share)));
        format!("blocked on {} of their time", listed(&each.collect::<Vec<_>>()))
    };
    let all = seen + unseen.iter().map(|one| one.blocked_share).sum::<f64>();
    let (first, second) = match recording.locks.first() {
        _ if recording.leading_unseen().is_some() => (
            format!(
                "Threads were {}, which is more than any lock that the recorder can wrap cost them.",
                blocked()
            ),
            Some(format!(
                "Their spinning and system calls come on top of that, and `contend profile` shows those. The locks in the table took {}.",
                share(seen)
            )),
        ),
        Some(costliest) => (
            match recording.is_partial {
                true => format!(
                    "Locks took at least {} of the threads' time. The warnings say what could not be measured.",
                    share(all)
                ),
                false => format!(
                    "Locks took {} of the threads' time, so no change to them can gain more than about {}.",
                    share(all),
                    most_gain(all)
                ),
            },
            Some(format!("The costliest is {}{}", named(costliest), usual_taker(costliest)))
                .filter(|_| all >= SMALL_SHARE)
                .map(|text| match unseen {
                    [] => text + ".",
                    _ => format!(
                        "{text}. Threads were also {}, which the table cannot show.",
                        blocked()
                    ),
                }),
        ),
        None => return Vec::new(),
    };
    let slowed = recording.recorder_share.filter(|&own| own > MOST_RECORDER_SHARE).map(|own| {
        let text = format!(
            "The program locks so often that the recorder itself took about {} of the threads' time, and slowed it by at least that.",
            share(own)
        );
        Paragraph::new(text, Tone::Doubt)
    });
    let second = second.map(|text| Paragraph::new(text, Tone::Plain));
    [Paragraph::new(first, Tone::Title)].into_iter().chain(second).chain(slowed).collect()
}

/// The name of `lock`, with its file and line if those are known.
pub fn named(RecordedLock { name, location, .. }: &RecordedLock) -> String {
    location.as_ref().map_or(name.clone(), |location| format!("{name} ({location})"))
}

/// A clause that says who takes `lock` most, unless its name does.
fn usual_taker(lock: &RecordedLock) -> String {
    let taker = lock.callers.first().filter(|taker| !lock.name.ends_with(*taker));
    taker.map_or(String::new(), |taker| format!(", which {taker} takes most"))
}

/// What makes `lock` costly, where that is not plain waiting, and how far it scales.
pub fn diagnosis(lock: &RecordedLock) -> Vec<Paragraph> {
    let is_costly = lock.cost_share >= Some(SMALL_SHARE);
    let taking_ns = lock.taking_ns.unwrap_or(0.0);
    let is_mostly_free = lock.contended.is_some_and(|count| count < lock.acquisitions / 20);
    let is_dear = is_costly
        && is_mostly_free
        && taking_ns * lock.acquisitions as f64 > lock.total_wait_ns as f64;
    let remedy = match lock.effective_instances {
        Some(_) => "Each acquisition moves its cache line, so split it, or take it less often",
        None => "Take it less often",
    };
    let trouble = match &lock.shares_line_with {
        Some(other) => Some(format!(
            "This is false sharing: it has a cache line in common with {}, which other threads take. Give each lock a line of its own, as with `alignas(128)`.",
            if *other == lock.name { "its neighbours" } else { other }
        )),
        None => is_dear.then(|| {
            format!("It is dear although it is nearly always free: taking and releasing it costs {taking_ns:.0}ns each time. {remedy}.")
        }),
    };
    let knee = lock.knee_threads.filter(|_| lock.busy_threads > 1 || lock.instances == 1).map(
        |knee| match knee {
            1 => "With these holds and thinks, a second thread adds little.".into(),
            ..=10_000 => format!(
                "With these holds and thinks, it stops the program from scaling beyond about {}.",
                counted(knee as usize, "thread")
            ),
            _ => "With these holds and thinks, it would not limit any host.".into(),
        },
    );
    let trouble = trouble.map(|text| Paragraph::new(text, Tone::Doubt));
    trouble.into_iter().chain(knee.map(|text| Paragraph::new(text, Tone::Plain))).collect()
}
