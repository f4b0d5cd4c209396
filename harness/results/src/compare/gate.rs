//! Decides whether a change may pass: between two runs, or against the baseline within one.

use super::{Change, Changes, Doubt, Health, Note, identity, mean_rate};
use crate::input::distinct;
use crate::{Goal, LEAST_ROUNDS, Record, Run, Status, Verdict};

/// The answer to whether any result has lost more than a limit.
pub enum Gate<'a> {
    /// No result appears to have lost that much.
    Passed,
    /// These results are shown to have lost that much, or have stopped working.
    Regressed(Vec<&'a Change>),
    /// No such loss is confirmed, but these results may have one.
    Unsettled(Vec<(&'a Change, Doubt)>),
    /// The new run lacks these contenders, which are to be judged.
    Missing(Vec<&'a str>),
    /// The new run lacks some of its points, so it is not judged.
    CutShort,
}

impl Change {
    /// Tells whether the result is shown to have lost more than `percent`, or has stopped working.
    pub(super) fn regressed(&self, percent: f64) -> bool {
        let is_broken = matches!(self.note, Some(Note::Health([_, Health::Failed]) | Note::Broken));
        is_broken
            || (self.verdict == Verdict::Slower
                && self.ratio.is_none_or(|ratio| loses(ratio, percent)))
    }

    /// Gives the reason why a result that has not regressed by `percent` cannot pass either.
    fn unsettled(&self, percent: f64) -> Option<Doubt> {
        let doubt = self.doubt?;
        let suspect = match doubt {
            Doubt::FewRounds
            | Doubt::Disturbed
            | Doubt::OtherGoal
            | Doubt::NoFigure
            | Doubt::Saturated
            | Doubt::OtherShapes
            | Doubt::OfferedRate => true,
            // Closer cores can hide a loss, so the estimate itself is not to be trusted.
            Doubt::CoresMoved => self.low.is_none_or(|low| loses(low, percent)),
            Doubt::Noise | Doubt::Drift | Doubt::Unsteady | Doubt::OtherMethod => {
                loses(self.ratio?, percent)
            }
            Doubt::NoRatio => loses(self.new? / self.old?, percent),
        };
        suspect.then_some(doubt)
    }
}

/// Tells whether a `ratio` of new to old is a loss of more than `percent`.
fn loses(ratio: f64, percent: f64) -> bool {
    100.0 * (1.0 - ratio) > percent
}

/// The change from the `baseline` of a point to one of its other records.
fn against(baseline: &Record, record: &Record) -> Change {
    let versus = record.standing.vs_baseline.as_ref();
    let (pair, ratio) = ([baseline, record], versus.and_then(|versus| versus.ratio));
    let is_hopeless = pair.iter().all(|one| one.is_overwhelmed());
    let doubt = if is_hopeless {
        Doubt::Saturated
    } else if pair.iter().any(|one| one.throughput.disturbed) {
        Doubt::Disturbed
    } else if record.throughput.rounds.len() < LEAST_ROUNDS {
        Doubt::FewRounds
    } else if ratio.is_none() {
        Doubt::NoFigure
    } else if record.standing.goal == Goal::Throughput
        && record.load.offered_per_sec.is_some()
        && !record.load.saturated
    {
        Doubt::OfferedRate
    } else {
        Doubt::Noise
    };
    let verdict = versus.map_or(Verdict::Unclear, |versus| versus.verdict);
    Change {
        ratio,
        low: versus.and_then(|versus| versus.low),
        high: versus.and_then(|versus| versus.high),
        verdict,
        note: match record.status {
            Status::Ok => record.is_overwhelmed().then(|| Note::Health(pair.map(Health::of))),
            _ => Some(Note::Broken),
        },
        // Where both have collapsed, the new one is no worse.
        doubt: (verdict != Verdict::Faster && (!is_hopeless || record.load.saturated))
            .then_some(doubt),
        ..Change::unjudged(pair)
    }
}

impl Change {
    /// A `pair` of old and new results, of which nothing has been concluded.
    pub(super) fn unjudged(pair @ [old, new]: [&Record; 2]) -> Self {
        let [old_ns, new_ns] = pair.map(|one| one.standing.goal_ns.map(|cost| cost.value));
        Change {
            identity: identity(new),
            goal: new.standing.goal,
            old: mean_rate(old),
            new: mean_rate(new),
            old_ns,
            new_ns,
            ratio: None,
            low: None,
            high: None,
            verdict: Verdict::Unclear,
            shift: None,
            note: None,
            doubt: None,
        }
    }
}

impl Changes {
    /// Compares each contender of `run` with its baseline. Yardsticks and copies are left out.
    pub fn within(run: &Run) -> Self {
        let of_point = |point: &[Record]| -> Vec<_> {
            point[1..]
                .iter()
                .filter(|one| !one.control)
                .map(|one| against(&point[0], one))
                .collect()
        };
        let results = run.points().flat_map(of_point).collect();
        Changes { results, new_is_complete: run.complete, ..Changes::default() }
    }

    /// The ids of the contenders that either run has.
    pub fn ids(&self) -> Vec<String> {
        let all = self
            .results
            .iter()
            .map(|one| &one.identity)
            .chain(&self.only_old)
            .chain(&self.only_new);
        distinct(all.map(|one| one.id.clone()))
    }

    /// Forgets the contenders whose ids are not `wanted`. They have served as witnesses of drift.
    pub fn keep(&mut self, wanted: impl Fn(&str) -> bool) {
        self.results.retain(|one| wanted(&one.identity.id));
        [&mut self.only_old, &mut self.only_new]
            .into_iter()
            .for_each(|all| all.retain(|one| wanted(&one.id)));
    }

    /// Decides whether any result has lost more than `percent`. A confirmed loss outranks a doubt.
    pub fn gate(&self, percent: f64) -> Gate<'_> {
        // Sweeps are refined where they need it, so a contender may well lack some of the old points.
        let is_compared = |id: &str| self.results.iter().any(|one| one.identity.id == id);
        let missing =
            distinct(self.only_old.iter().map(|one| &*one.id).filter(|id| !is_compared(id)));
        let regressed: Vec<_> =
            self.results.iter().filter(|change| change.regressed(percent)).collect();
        let unsettled: Vec<_> = self
            .results
            .iter()
            .filter_map(|change| Some((change, change.unsettled(percent)?)))
            .collect();
        if !self.new_is_complete {
            Gate::CutShort
        } else if !missing.is_empty() {
            Gate::Missing(missing)
        } else if !regressed.is_empty() {
            Gate::Regressed(regressed)
        } else if !unsettled.is_empty() {
            Gate::Unsettled(unsettled)
        } else {
            Gate::Passed
        }
    }
}
