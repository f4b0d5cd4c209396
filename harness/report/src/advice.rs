//! The stored advice, in words.

use super::document::Paragraph;
use super::format::{self, name_of};
use super::tone::Tone;
use contend_results::{Advice, Field, Goal, Loss, Record, Run, Verdict, is_weaker};
use std::collections::{HashMap, HashSet};

/// A gain under this ratio is real, but seldom worth a patch.
const SMALL_GAIN: f64 = 1.03;
/// With a lower index of fairness, some threads get far less than their share.
const UNFAIR: f64 = 0.75;
/// A bound on a loss says nothing from this share up.
const USELESS_LOSS: f64 = 0.9;
/// A long list of contenders is cut short after so many.
const MOST_NAMES: usize = 6;

/// A run's advice and points, arranged for looking up.
pub struct Guide<'a> {
    pub run: &'a Run,
    /// Each point, by its number.
    points: HashMap<usize, &'a [Record]>,
    /// The advice that covers each point, by the point's number.
    advice: HashMap<usize, Vec<&'a Advice>>,
    /// The ids of contenders that failed somewhere.
    broken: HashSet<&'a str>,
}

impl<'a> Guide<'a> {
    pub fn new(run: &'a Run) -> Self {
        let mut advice = HashMap::<_, Vec<_>>::new();
        for one in &run.advice {
            one.points.iter().for_each(|&point| advice.entry(point).or_default().push(one));
        }
        Guide {
            run,
            points: run.points().map(|point| (point[0].point, point)).collect(),
            advice,
            broken: run.broken_contenders(),
        }
    }

    /// Those parameters of `record` that differ among the points of its suite, and its memory node
    /// if that is not their usual one.
    pub fn swept(&self, record: &Record) -> Vec<String> {
        let others = || {
            self.points.values().map(|point| &point[0]).filter(|one| one.suite() == record.suite())
        };
        let value = |one: &Record, name: &str| {
            (one.params.0.get(name).cloned(), one.shapes.get(name).cloned())
        };
        let params = format::params(self.run, record).into_iter();
        let params = params
            .filter(|(name, _)| others().any(|other| value(other, name) != value(record, name)));
        let node = format::unusual_node(record, others());
        params.map(|(name, value)| format!("{name} {value}")).chain(node).collect()
    }

    /// Whether `advice` is what to use without giving up anything that another contender offers.
    fn is_primary(&self, advice: &Advice) -> bool {
        let point = advice.points.first().and_then(|point| self.points.get(point));
        let is_choice = |record: &&Record| Some(&record.id) == advice.choice.as_ref();
        point.is_none_or(|point| {
            point.iter().find(is_choice).is_none_or(|one| !is_weaker(one, point))
        })
    }

    /// The contenders that could be advised at `point` taken alone.
    pub fn field<'b>(&self, point: &'b [Record]) -> Field<'b> {
        Field::advisable(point, &self.broken)
    }

    /// The advice that covers `point`: under one `placement`, or under any that chose its CPUs.
    fn covering(&self, point: usize, placement: Option<&str>) -> impl Iterator<Item = &'a Advice> {
        let all = self.advice.get(&point).into_iter().flatten().copied();
        all.filter(move |advice| placement.is_none_or(|placement| advice.placement == placement))
    }

    /// The id of the contender to use at `point` under `placement`, if there is one.
    pub fn choice(&self, point: &[Record], placement: &str) -> Option<&'a str> {
        let mut covering = self.covering(point[0].point, Some(placement));
        covering.find(|advice| self.is_primary(advice))?.choice.as_deref()
    }

    /// The names of those that may be best at `point` under `placement`, in a list, if any may.
    pub fn shortlisted(&self, point: &[Record], placement: &str) -> Option<String> {
        let advice = self.covering(point[0].point, Some(placement)).next()?;
        (!advice.shortlist.is_empty()).then(|| some_names(&advice.shortlist))
    }

    /// Whether `record` is the one to use at its point.
    pub fn stars(&self, record: &Record) -> bool {
        let point = std::slice::from_ref(record);
        self.choice(point, &record.placement) == Some(&record.id)
    }

    /// Whether the advice names `id` at any of `points`.
    pub fn names(&self, id: &str, points: &[&[Record]]) -> bool {
        let mut covering = points.iter().flat_map(|point| self.covering(point[0].point, None));
        covering.any(|advice| advice.choice.as_deref() == Some(id))
    }

    /// The advice along `points` under `placement` in a few words, if it changes.
    pub fn along(&self, points: &[&[Record]], placement: &str) -> Option<Paragraph> {
        let name = |point: &[Record]| match self.choice(point, placement) {
            Some(id) => name_of(id).to_owned(),
            None => format!("{}?", self.field(point).front_runner().map_or("", Record::name)),
        };
        let range = |points: &[&[Record]]| match points {
            [first, .., last] => {
                format!("{}-{} {}", first[0].threads, last[0].threads, name(first))
            }
            _ => format!("{} {}", points[0][0].threads, name(points[0])),
        };
        let ranges: Vec<_> = points.chunk_by(|a, b| name(a) == name(b)).map(range).collect();
        (ranges.len() > 1)
            .then(|| Paragraph::new(format!("By threads: {}.", ranges.join(", ")), Tone::Plain))
    }

    /// A line for each piece of advice about `points` under `placement`. A contender's worst case is
    /// given once, at the most threads, and not at all if its id is among those `warned` of already.
    pub fn lines(
        &self,
        points: &[&[Record]],
        placement: &str,
        warned: &mut HashSet<&'a str>,
    ) -> Vec<Paragraph> {
        let mut seen = HashSet::new();
        let covering =
            points.iter().flat_map(|point| self.covering(point[0].point, Some(placement)));
        let mut all: Vec<_> =
            covering.filter(|&advice| seen.insert(std::ptr::from_ref(advice))).collect();
        all.sort_by_key(|advice| !self.is_primary(advice));
        let line = |&advice: &&'a Advice| {
            self.line(advice, &all, advice.choice.as_ref().is_some_and(|id| warned.insert(id)))
        };
        let mut lines: Vec<_> = all.iter().rev().filter_map(line).collect();
        lines.reverse();
        lines
    }

    /// `advice` in words, perhaps `with_loss`. `others` are those of the same series.
    fn line(&self, advice: &Advice, others: &[&Advice], with_loss: bool) -> Option<Paragraph> {
        let shown = advice.threads.iter().position(|&threads| Some(threads) == advice.at_threads);
        let is_roomy =
            |point: &&usize| self.points.get(point).is_some_and(|one| !one[0].is_crowded());
        let busiest = advice.points.iter().rfind(is_roomy).or(advice.points.last());
        let evidence = *shown.map_or(busiest, |index| advice.points.get(index))?;
        let range = self.range(advice)?;
        let Some(choice) = advice.choice.as_deref().map(name_of) else {
            let doubt = advice.doubt.as_deref().unwrap_or_default();
            let text = format!(
                "{range}: {} {doubt}",
                shortlist(advice, self.points.get(&evidence)?[0].standing.goal)
            );
            return Some(Paragraph::new(text, Tone::Doubt).at(evidence));
        };
        let overlaps = |other: &&Advice| other.points.iter().any(|one| advice.points.contains(one));
        let is_outdone = others.iter().any(|other| !self.is_primary(other) && overlaps(other));
        let best = match is_outdone && self.is_primary(advice) {
            true => "the best with its guarantees",
            false => "the best",
        };
        let (margin, ties) = (self.margin(advice, evidence), ties(advice));
        let keeps = choice == name_of(&advice.baseline);
        let but =
            advice.caveat.as_ref().map(|caveat| format!(", but {caveat}")).unwrap_or_default();
        let text = match (self.is_primary(advice), keeps) {
            (false, true) => {
                format!("{range}: {choice} itself is {}{but}.", self.lead(advice, evidence, best)?)
            }
            (false, false) => format!("{range}: {choice} gains more{margin}{but}."),
            (true, true) => {
                format!(
                    "{range}: keep {choice}, {}{but}.{ties}",
                    self.lead(advice, evidence, best)?
                )
            }
            (true, false) => {
                let small = advice.ratio.is_some_and(|ratio| ratio < SMALL_GAIN)
                    && self.points.get(&evidence).is_some_and(|point| !is_weaker(&point[0], point));
                let small = if small { " So small a gain may not be worth a change." } else { "" };
                format!("{range}: use {choice}{margin}{but}.{small}{ties}")
            }
        };
        let loss = advice
            .loses
            .as_ref()
            .filter(|_| with_loss)
            .and_then(|loss| self.loss(advice, choice, loss));
        let tone = if self.is_primary(advice) { Tone::Good } else { Tone::Plain };
        Some(
            Paragraph::new(
                text + &self.unfairness(advice).unwrap_or_default() + &loss.unwrap_or_default(),
                tone,
            )
            .at(evidence),
        )
    }

    /// `1 to 8 threads`, with the number of CPUs if that is fewer.
    fn range(&self, advice: &Advice) -> Option<String> {
        let last = format::threads(self.run, &self.points.get(advice.points.last()?)?[0]);
        Some(match advice.threads[..] {
            [first, _, ..] => format!("{first} to {last}"),
            _ => last,
        })
    }

    /// The gain over the baseline at the point `evidence`, as a clause that starts with a comma.
    fn margin(&self, advice: &Advice, evidence: usize) -> String {
        let baseline = name_of(&advice.baseline);
        let (Some(threads), Some(point)) = (advice.at_threads, self.points.get(&evidence)) else {
            return String::new();
        };
        let at = at(advice, threads);
        match advice.ratio {
            Some(ratio) => format!(
                ", {}",
                times(&point[0], ratio, [advice.low, advice.high], &format!("{baseline}{at}"))
            ),
            None => format!(", since {baseline} {}{at}", super::goal::downfall(&point[0])),
        }
    }

    /// How a baseline that is kept stands at the point `evidence` against its strongest rival. It is
    /// called the `best` only if it is shown to be.
    fn lead(&self, advice: &Advice, evidence: usize, best: &str) -> Option<String> {
        let point = self.points.get(&evidence)?;
        let (baseline, at) = (&point[0], at(advice, point[0].threads));
        let field = match self.is_primary(advice) {
            true => self.field(point),
            false => Field::of(point, |record| !self.broken.contains(&*record.id)),
        };
        let Some(rival) = field.strongest_rival(baseline) else {
            return Some(format!("without a rival{at}"));
        };
        let (versus, name) = (field.versus(baseline, rival), rival.name());
        let Some(ratio) = versus.ratio else {
            return Some(format!("{best}{at}, since {name} {}", super::goal::downfall(rival)));
        };
        let (standing, rival) = match versus.verdict {
            Verdict::Faster => (best.into(), format!("the next, {name}")),
            _ if ratio >= 1.0 => ("in the lead".into(), format!("the next, {name}")),
            _ => (format!("within 3% of {best}"), name.into()),
        };
        Some(format!(
            "{standing}{at}: {}",
            times(baseline, ratio, [versus.low, versus.high], &rival)
        ))
    }

    /// A sentence, after a space, if the choice owes some of its speed to starving threads.
    fn unfairness(&self, advice: &Advice) -> Option<String> {
        let points = advice.points.iter().filter_map(|point| self.points.get(point));
        let own = points
            .flat_map(|point| point.iter())
            .filter(|one| Some(&one.id) == advice.choice.as_ref());
        // With more threads than CPUs, the scheduler decides who runs in so short a time.
        let judged = own
            .filter(|one| !one.is_crowded())
            .filter_map(|one| Some((one.throughput.fairness?, one)));
        let (fairness, record) = judged.min_by(|a, b| a.0.total_cmp(&b.0))?;
        (fairness < UNFAIR).then(|| {
            let threads = format::threads(self.run, record);
            format!(" With {threads} it starves some of them: its fairness is {fairness:.2}.")
        })
    }

    fn loss(&self, advice: &Advice, choice: &str, loss: &Loss) -> Option<String> {
        let there = self.points.get(&loss.point)?.iter().find(|record| record.name() == choice)?;
        let here = &self.points.get(advice.points.first()?)?[0];
        let ours = format::params(self.run, here);
        let changed = format::params(self.run, there).into_iter().filter(|one| !ours.contains(one));
        let placement = (there.placement != advice.placement
            && !there.same_placements.contains(&advice.placement))
        .then(|| format::placement(self.run, &there.placement, [there]));
        let node = there.memory_node.filter(|&node| Some(node) != here.memory_node);
        let setting: Vec<_> = [format::threads(self.run, there)]
            .into_iter()
            .chain(placement)
            .chain(node.map(|node| format!("memory on node {node}")))
            .chain(changed.map(|(name, value)| format!("{name} {value}")))
            .collect();
        let fate = match loss.ratio {
            Some(ratio) => format!("falls to {} of {}", format::ratio(ratio), name_of(&loss.to)),
            None => super::goal::downfall(there).into(),
        };
        Some(format!(" With {}, {choice} {fate}.", setting.join(", ")))
    }
}

/// ` at 8`, if `advice` covers other thread counts too.
fn at(advice: &Advice, threads: usize) -> String {
    if advice.threads.len() > 1 { format!(" at {threads}") } else { String::new() }
}

/// `1.20 times as fast as ttas (99%: 1.18-1.22)`, by the goal of `record`.
fn times(record: &Record, ratio: f64, [low, high]: [Option<f64>; 2], other: &str) -> String {
    format!(
        "{} times as {} as {other} (99%: {})",
        format::ratio(ratio),
        super::goal::adjective(record),
        format::interval(low, high, format::ratio)
    )
}

/// The names of `ids` in a list, of which a long one is cut short.
pub fn some_names(ids: &[String]) -> String {
    // One name more is no longer than "1 more".
    let named = if ids.len() > MOST_NAMES + 1 { MOST_NAMES } else { ids.len() };
    let mut names: Vec<_> = ids[..named].iter().map(|id| name_of(id).to_owned()).collect();
    names.extend((ids.len() > named).then(|| format!("{} more", ids.len() - named)));
    format::listed(&names)
}

/// A sentence that names the ties of `advice`, after a space, if it has any.
fn ties(advice: &Advice) -> String {
    if advice.ties.is_empty() {
        String::new()
    } else {
        format!(" It ties with {}.", some_names(&advice.ties))
    }
}

/// Who may be best where `advice` has no choice, what choosing their leader risks, and who is out.
fn shortlist(advice: &Advice, goal: Goal) -> String {
    let text = match (&advice.shortlist[..], advice.most_loss.filter(|&share| share < USELESS_LOSS))
    {
        ([], _) => return "cannot tell.".into(),
        ([only], _) => format!("only {} is left.", name_of(only)),
        (all, None) => format!("cannot tell which of {} is best.", some_names(all)),
        ([leader, others @ ..], Some(share)) => {
            let percent = |share: f64| (100.0 * share).ceil().max(1.0);
            let risk = match goal {
                Goal::Throughput => format!("loses at most {}%", percent(share)),
                // A ratio of costs is the other way up.
                _ => format!("costs at most {}% more", percent(share / (1.0 - share))),
            };
            let (leader, others) = (name_of(leader), some_names(others));
            format!(
                "{leader} leads, but {others} may be as good or better. Choosing {leader} {risk}."
            )
        }
    };
    match advice.ruled_out.len() {
        0 => text,
        count => format!(
            "{text} {} {} ruled out.",
            some_names(&advice.ruled_out),
            if count == 1 { "is" } else { "are" }
        ),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn half_the_merit_is_half_the_throughput_or_twice_the_cost() {
        let said = |share, goal| {
            let ids = vec!["toy/a".into(), "toy/b".into()];
            shortlist(&Advice { shortlist: ids, most_loss: Some(share), ..Advice::default() }, goal)
        };
        assert!(said(0.5, Goal::Throughput).ends_with("Choosing a loses at most 50%."));
        assert!(said(0.5, Goal::P99).ends_with("Choosing a costs at most 100% more."));
        assert_eq!(said(0.999, Goal::P99), "cannot tell which of a and b is best.");
    }
}
