//! Decides which slices count. One is set aside for its cause, and never for its value.

use super::protocol::Round;
use contend_results::{LEAST_ROUNDS, SetAside, median};
use contend_round::orders::Pass;
use contend_round::slice::Slice;

/// Readings within this factor of a distance, either way, are of that distance.
const SAME_DISTANCE: f64 = 1.4;
/// Two distances are told apart when one is this many times the other.
const OTHER_DISTANCE: f64 = 1.7;

/// A round, and those of its slices that count.
pub(super) type CountedRound<'a> = (&'a Round, Vec<&'a Slice>);

/// The slices of a point that count.
pub(super) struct Counted<'a> {
    /// Every round that was run.
    pub all: &'a [Round],
    pub rounds: Vec<CountedRound<'a>>,
    /// The core distance in those slices.
    pub distance_ns: Option<f64>,
    /// Whether so much was disturbed that even these slices support no verdict.
    pub disturbed: bool,
}

fn readings(slices: &[Slice]) -> impl Iterator<Item = f64> + Clone {
    slices.iter().flat_map(|slice| slice.distance_ns).flatten()
}

fn is_near(ns: f64, distance_ns: f64) -> bool {
    (1.0 / SAME_DISTANCE..=SAME_DISTANCE).contains(&(ns / distance_ns))
}

fn is_throughput(slices: &[Slice]) -> bool {
    slices.iter().all(|slice| slice.pass == Pass::Throughput)
}

fn is_undisturbed(round: &Round, slices: &[Slice]) -> bool {
    !round.disturbed && slices.iter().all(|slice| !slice.disturbed)
}

/// What stands or falls together. Throughput is compared within a turn, so that is a whole turn;
/// in any other pass it is one slice.
fn units(round: &Round) -> impl Iterator<Item = &[Slice]> {
    round
        .turns
        .iter()
        .flat_map(|turn| turn.chunks(if is_throughput(turn) { turn.len().max(1) } else { 1 }))
}

/// The distance of each undisturbed throughput turn during which the cores stayed where they were.
fn turn_distances(rounds: &[Round]) -> Vec<f64> {
    let turns = rounds.iter().flat_map(|round| {
        round.turns.iter().filter(|turn| is_throughput(turn) && is_undisturbed(round, turn))
    });
    let steady = |turn: &Vec<Slice>| {
        median(readings(turn)).filter(|&middle| readings(turn).all(|ns| is_near(ns, middle)))
    };
    turns.filter_map(steady).collect()
}

/// The distance that most of `distances` are near.
fn commonest(distances: &mut [f64]) -> Option<f64> {
    distances.sort_by(f64::total_cmp);
    let from = |start: usize| {
        let limit = distances[start] * OTHER_DISTANCE;
        &distances[start..distances.partition_point(|&ns| ns <= limit)]
    };
    let most = (0..distances.len()).map(from).max_by_key(|near| near.len())?;
    Some(most[most.len() / 2])
}

impl<'a> Counted<'a> {
    /// The undisturbed slices of `rounds` at their usual distance. There may be none.
    pub fn of(rounds: &'a [Round]) -> Self {
        let has_clean_turn = |round: &&Round| {
            round.turns.iter().any(|turn| is_throughput(turn) && is_undisturbed(round, turn))
        };
        // Where a rival is seen nearly always, the rest are more likely rounds in which it was missed.
        let disturbed = 5 * rounds.iter().filter(has_clean_turn).count() < rounds.len();
        Counted { disturbed, ..Self::at(rounds, commonest(&mut turn_distances(rounds))) }
    }

    fn at(all: &'a [Round], distance_ns: Option<f64>) -> Self {
        // With no usual distance, only a point on one CPU has anything to count.
        let in_place = |ns| distance_ns.is_some_and(|distance_ns| is_near(ns, distance_ns));
        let of_round = |round: &'a Round| {
            let fit = |unit: &&[Slice]| is_undisturbed(round, unit) && readings(unit).all(in_place);
            (round, units(round).filter(fit).flatten().collect())
        };
        Counted { all, rounds: all.iter().map(of_round).collect(), distance_ns, disturbed: false }
    }

    /// Every slice of `rounds`, for a point that has too few good ones. It gets no verdict.
    pub fn regardless(rounds: &'a [Round]) -> Self {
        let whole = |round: &'a Round| (round, round.turns.iter().flatten().collect());
        Counted {
            all: rounds,
            rounds: rounds.iter().map(whole).collect(),
            distance_ns: None,
            disturbed: true,
        }
    }

    /// The number of rounds that have throughput to count.
    pub fn len(&self) -> usize {
        let has_throughput =
            |slices: &[&Slice]| slices.iter().any(|slice| slice.pass == Pass::Throughput);
        self.rounds.iter().filter(|(_, slices)| has_throughput(slices)).count()
    }

    /// The number of the round whose passes the next should have. Observations that were all set aside,
    /// or made at what is no longer the usual distance, are made again as in the first.
    pub fn next_round(&self) -> usize {
        let observes = |slice: &Slice| {
            !matches!(slice.pass, Pass::Throughput | Pass::Latency) && !slice.pass.is_solo()
        };
        let taken = self.all.iter().any(|round| round.turns.iter().flatten().any(observes));
        let kept = self.rounds.iter().any(|(_, slices)| slices.iter().copied().any(observes));
        if taken && !kept { 0 } else { self.len() }
    }

    /// The slices at each further distance that has enough rounds to be given apart.
    pub fn other_distances(&self) -> Vec<Counted<'a>> {
        let (mut distances, mut others) = (turn_distances(self.all), Vec::new());
        let mut taken = self.distance_ns;
        while let Some(distance_ns) = taken {
            distances.retain(|&ns| (ns / distance_ns).ln().abs() > OTHER_DISTANCE.ln());
            taken = commonest(&mut distances);
            others.extend(taken.map(|ns| Self::at(self.all, Some(ns))));
        }
        others.retain(|other| other.len() >= LEAST_ROUNDS);
        others
    }

    /// How many throughput slices of `contender` do not count, and why.
    pub fn set_aside(&self, contender: usize) -> SetAside {
        let mut set_aside = SetAside::default();
        for (round, counted) in &self.rounds {
            set_aside.disturbed +=
                round.retaken.iter().filter(|&&index| index == contender).count();
            for turn in round.turns.iter().filter(|turn| is_throughput(turn)) {
                if counted.iter().any(|&slice| std::ptr::eq(slice, &turn[0])) {
                    continue;
                } else if is_undisturbed(round, turn) {
                    set_aside.other_distance += 1;
                } else {
                    set_aside.disturbed += 1;
                }
            }
        }
        set_aside
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A round of one turn of two contenders, with the distance before, between and after them.
    fn round(ns: [f64; 3]) -> Round {
        let slice = |contender: usize| Slice {
            contender,
            distance_ns: [Some(ns[contender]), Some(ns[contender + 1])],
            ..crate::made_up::slice(1e7, 2, 1000)
        };
        Round { turns: vec![vec![slice(0), slice(1)]], ..Round::default() }
    }

    #[test]
    fn distances_are_never_pooled() {
        let (near, far) = (round([28.0, 30.0, 27.0]), round([115.0, 120.0, 125.0]));
        let rounds = [vec![near; 5], vec![round([28.0, 29.0, 120.0])], vec![far; 7]].concat();
        let counted = Counted::of(&rounds);
        assert_eq!(
            (counted.len(), counted.distance_ns, counted.disturbed),
            (7, Some(120.0), false)
        );
        assert_eq!(counted.set_aside(0), SetAside { disturbed: 0, other_distance: 6 });
        let others: Vec<_> =
            counted.other_distances().iter().map(|one| (one.distance_ns, one.len())).collect();
        assert_eq!(others, [(Some(29.0), 5)]);
    }

    #[test]
    fn a_disturbed_slice_takes_its_turn_with_it_and_a_slow_one_stays() {
        let mut rounds = vec![round([60.0; 3]); 4];
        rounds[0].turns[0][1].disturbed = true;
        rounds[1].disturbed = true;
        rounds[2].turns[0][1].window_ns *= 100.0;
        rounds[3].retaken = vec![1];
        let counted = Counted::of(&rounds);
        assert_eq!((counted.len(), counted.disturbed), (2, false));
        assert_eq!([0, 1].map(|contender| counted.set_aside(contender).disturbed), [2, 3]);
    }

    #[test]
    fn a_few_rounds_among_many_disturbed_ones_are_not_believed() {
        let busy = Round { disturbed: true, ..round([60.0; 3]) };
        assert!(Counted::of(&[vec![busy; 50], vec![round([60.0; 3]); 6]].concat()).disturbed);
    }
}
