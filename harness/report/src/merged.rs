//! Several runs together: where their advice agrees and differs, and their figures side by side.
//!
//! Runs *agree* if one contender is within 3% of the best in all of them, and *differ* if each has
//! advice, about a contender that all measured, but none serves all. Their figures are also set
//! side by side. Where runs have the same suite and threads but differ otherwise, such as in
//! `--hold`, the report says what differs and what each advises, and compares no figures.

use super::advice::Guide;
use super::document::{Block, Paragraph};
use super::format::{self, Span, counted, name_of};
use super::table::{Column, Table};
use super::tone::Tone;
use super::{goal, overview};
use contend_results::input::distinct;
use contend_results::{Record, Run, Source};
use std::collections::HashMap;

/// A run, and what a reader knows it by.
pub struct NamedRun<'a> {
    /// It differs from every other name in a report.
    pub name: String,
    pub guide: Guide<'a>,
}

/// Names each of `runs` after its `labels` entry, with a number where two would be the same.
pub fn name<'a>(runs: &'a [Run], labels: &[String]) -> Vec<NamedRun<'a>> {
    let named = |(index, (run, label)): (usize, (&'a Run, &String))| {
        let is_shared = labels.iter().filter(|other| *other == label).count() > 1;
        let name = if is_shared { format!("{label} ({})", index + 1) } else { label.clone() };
        NamedRun { name, guide: Guide::new(run) }
    };
    runs.iter().zip(labels).enumerate().map(named).collect()
}

/// The same workload, threads and placement in each run that measured it.
struct SharedCase<'a> {
    /// The suite and the threads.
    subject: String,
    /// Whatever else tells it from the other cases of its suite.
    facts: Vec<String>,
    points: Vec<(&'a NamedRun<'a>, &'a [Record])>,
}

fn settings<'a>(runs: &'a [NamedRun]) -> Vec<SharedCase<'a>> {
    let (mut settings, mut index_of) = (Vec::new(), HashMap::new());
    let measured = |named: &'a NamedRun| {
        let points = named.guide.run.points().filter(|point| point[0].source == Source::Measured);
        points.map(move |point| (named, point))
    };
    let all: Vec<_> = runs.iter().flat_map(measured).collect();
    // A title names only what differs within its suite.
    let facts = |&(named, point): &(&NamedRun, &[Record])| {
        let first = &point[0];
        let params = format::params(named.guide.run, first).into_iter();
        let node = format!("memory on node {}", format::memory_node(first));
        let goal = format!("by {}", goal::heading(first));
        let others = [format!("placement {}", first.placement), node, goal];
        params.map(|(name, value)| format!("{name} {value}")).chain(others).collect::<Vec<_>>()
    };
    let mut common = HashMap::<_, Vec<String>>::new();
    for one in &all {
        let own = facts(one);
        common
            .entry(one.1[0].suite())
            .or_insert_with(|| own.clone())
            .retain(|fact| own.contains(fact));
    }
    for one @ (_, point) in all {
        let own = facts(&one).into_iter().filter(|fact| !common[point[0].suite()].contains(fact));
        let facts: Vec<_> = own.collect();
        let subject = format!("{}, {}", point[0].suite(), counted(point[0].threads, "thread"));
        let index = *index_of.entry((subject.clone(), facts.clone())).or_insert(settings.len());
        if index == settings.len() {
            settings.push(SharedCase { subject, facts, points: Vec::new() });
        }
        settings[index].points.push(one);
    }
    settings
}

/// What a run advises at one of its points, as in `says mcs`.
fn says(&(named, point): &(&NamedRun, &[Record])) -> String {
    let placement = &point[0].placement;
    match (named.guide.choice(point, placement), named.guide.shortlisted(point, placement)) {
        (Some(id), _) => format!("says {}", name_of(id)),
        (None, Some(names)) => format!("shortlists {names}"),
        (None, None) => "cannot tell".into(),
    }
}

/// What is said of the `lone` cases, each of which only one run measured. Where another run has
/// the same suite and threads, that is what differs and what each advises.
fn unmatched(lone: &[SharedCase]) -> Vec<Block> {
    let (mut near, mut alone) = (Vec::new(), Vec::new());
    for subject in distinct(lone.iter().map(|case| &case.subject)) {
        let cases: Vec<_> = lone.iter().filter(|case| case.subject == *subject).collect();
        if cases.iter().all(|case| case.points[0].0.name == cases[0].points[0].0.name) {
            alone.extend(cases.iter().map(|case| case.points[0]));
            continue;
        }
        let describe = |case: &&SharedCase| {
            let is_own = |fact: &&String| cases.iter().any(|other| !other.facts.contains(fact));
            let own: Vec<_> = case.facts.iter().filter(is_own).cloned().collect();
            let with = if own.is_empty() {
                String::new()
            } else {
                format!(", with {},", format::listed(&own))
            };
            format!("{}{with} {}", case.points[0].0.name, says(&case.points[0]))
        };
        near.push(format!(
            "{subject}: {}.",
            cases.iter().map(describe).collect::<Vec<_>>().join("; ")
        ));
    }
    let only = |name: &String| {
        let own =
            || alone.iter().filter(|(named, _)| named.name == *name).map(|(_, point)| &point[0]);
        let of_suite = |suite: &str| {
            let threads = own().filter(|one| one.suite() == suite).map(|one| one.threads);
            format!("{suite} at {}", format::thread_counts(threads.collect()))
        };
        let suites: Vec<_> = distinct(own().map(Record::suite)).into_iter().map(of_suite).collect();
        Block::Text(format!(
            "Only {name} has {}: {}.",
            counted(own().count(), "further case"),
            suites.join("; ")
        ))
    };
    let mut blocks = counted_list("They measured different things in", Tone::Doubt, near);
    blocks.extend(distinct(alone.iter().map(|(named, _)| &named.name)).into_iter().map(only));
    blocks
}

/// `sentences` under a `heading` that counts them, if there are any.
fn counted_list(heading: &str, tone: Tone, sentences: Vec<String>) -> Vec<Block> {
    if sentences.is_empty() {
        return Vec::new();
    }
    let heading = format!("{heading} {}:", counted(sentences.len(), "case"));
    vec![Block::Lines(vec![Paragraph::new(heading, tone)]), Block::List(sentences)]
}

impl SharedCase<'_> {
    fn title(&self) -> String {
        [std::slice::from_ref(&self.subject), &self.facts].concat().join(", ")
    }

    /// Whether the runs agree, if that can be told, and the sentence for it.
    fn agreement(&self) -> (Option<bool>, String) {
        let choices: Vec<_> = (self.points.iter())
            .map(|(named, point)| named.guide.choice(point, &point[0].placement))
            .collect();
        let near_best = |&(named, point): &(&NamedRun, &[Record])| -> Vec<String> {
            named.guide.field(point).near_best().iter().map(|one| one.id.clone()).collect()
        };
        let near_best: Vec<_> = self.points.iter().map(near_best).collect();
        let serves_all = |id: &&str| near_best.iter().all(|ids| ids.iter().any(|one| one == id));
        let candidates =
            choices.iter().flatten().copied().chain(near_best[0].iter().map(String::as_str));
        if let Some(id) = candidates.into_iter().find(serves_all) {
            let names: Vec<_> = self.points.iter().map(|(named, _)| named.name.clone()).collect();
            let (title, names) = (self.title(), format::listed(&names));
            return (
                Some(true),
                format!("{title}: {} is within 3% of the best in {names}.", name_of(id)),
            );
        }
        // One rule may cross sockets on one host, and not on another.
        let spans =
            distinct(self.points.iter().map(|(named, point)| Span::of(named.guide.run, &point[0])));
        let own = |one @ (named, point): &(&NamedRun, &[Record])| {
            let crowded = match Span::of(named.guide.run, &point[0]) {
                _ if point[0].is_crowded() => {
                    format!(", on {},", counted(point[0].cpu_count(), "CPU"))
                }
                Some(span) if spans.len() > 1 => format!(", {},", span.words()),
                _ => String::new(),
            };
            format!("{}{crowded} {}", named.name, says(one))
        };
        let each: Vec<_> = self.points.iter().map(own).collect();
        let is_everywhere =
            |id: &&str| self.points.iter().all(|(_, point)| point.iter().any(|one| one.id == *id));
        let comparable = choices.iter().flatten().all(is_everywhere);
        let why = if comparable { "" } else { " They did not measure the same contenders." };
        let differ = comparable && choices.iter().all(Option::is_some);
        (differ.then_some(false), format!("{}: {}.{why}", self.title(), each.join("; ")))
    }

    /// Each run's figures and ratios.
    fn table(&self) -> Table {
        let headings = self.points.iter().flat_map(|(named, point)| {
            [
                format!("{} {}", named.name, goal::heading(&point[0])),
                format!("{} ratio", named.name),
            ]
        });
        let columns = headings.map(|heading| Column::figures(&heading));
        let mut table = Table::new([Column::words("contender")].into_iter().chain(columns));
        let names = self.points.iter().flat_map(|(_, point)| point.iter().map(Record::name));
        for name in distinct(names) {
            let cells = |(named, point): &(&NamedRun, &[Record])| {
                let Some(record) = point.iter().find(|record| record.name() == name) else {
                    return Default::default();
                };
                let [ratio, verdict, _] = super::point::versus(record, record.id == point[0].id);
                let star = if named.guide.stars(record) { "* " } else { "" };
                [
                    format!("{star}{}", goal::figure(record)),
                    format!("{ratio} {verdict}").trim().into(),
                ]
            };
            let row =
                table.push([name.to_owned()].into_iter().chain(self.points.iter().flat_map(cells)));
            for (named, point) in &self.points {
                let record = point.iter().find(|record| record.name() == name);
                let note = record.and_then(|record| super::point::discrepancy(record, &point[0]));
                row.annotate(note.map(|note| format!("in {}, {note}", named.name)));
            }
        }
        table
    }
}

/// What the `runs` are, and where their advice differs and agrees. A single run has none of this.
pub fn agreement(runs: &[NamedRun]) -> Vec<Block> {
    let [first, others @ ..] = runs else { return Vec::new() };
    if others.is_empty() {
        return Vec::new();
    }
    let describe = |NamedRun { name, guide }: &NamedRun| {
        let host =
            guide.run.host.name.as_deref().map(|host| format!(" on {host}")).unwrap_or_default();
        let (started, machine) =
            (overview::started(guide.run.started), overview::machine(guide.run));
        format!("{name} ran{host} at {started}: {machine}.")
    };
    let differences = |other: &NamedRun| {
        let found = first.guide.run.host.differences(&other.guide.run.host);
        let found = Some(found.join("; ")).filter(|found| !found.is_empty())?;
        Some(format!("From {} to {}, these differ: {found}.", first.name, other.name))
    };
    let mut blocks = vec![
        Block::Heading("Where the runs agree and differ".into()),
        Block::List(
            runs.iter().map(describe).chain(others.iter().filter_map(differences)).collect(),
        ),
    ];
    let (shared, lone): (Vec<_>, Vec<_>) =
        settings(runs).into_iter().partition(|setting| setting.points.len() > 1);
    let verdicts: Vec<_> = shared.iter().map(SharedCase::agreement).collect();
    for (kind, heading, tone) in [
        (Some(false), "They differ in", Tone::Bad),
        (Some(true), "They agree in", Tone::Good),
        (None, "The figures cannot tell in", Tone::Doubt),
    ] {
        let of_kind = verdicts.iter().filter(|(found, _)| *found == kind);
        blocks.extend(counted_list(
            heading,
            tone,
            of_kind.map(|(_, sentence)| sentence.clone()).collect(),
        ));
    }
    blocks.extend(unmatched(&lone));
    blocks
}

/// A table for each setting that several `runs` measured.
pub fn side_by_side(runs: &[NamedRun]) -> Vec<Block> {
    if runs.len() < 2 {
        return Vec::new();
    }
    let shared = settings(runs).into_iter().filter(|setting| setting.points.len() > 1);
    let tables: Vec<_> = shared
        .flat_map(|setting| [Block::Text(setting.title()), Block::Table(setting.table())])
        .collect();
    let heading = (!tables.is_empty()).then(|| Block::Heading("Side by side".into()));
    heading.into_iter().chain(tables).collect()
}
