//! The real loop, on scripted hosts. Each test names the rules without which it fails.
//!
//! Each host has 600 points of 2, 5 or 30 contenders, whose true rates are equal or just over 3%
//! apart. A point is wrong if any verdict is false, if its advice is over 5% behind, or if its
//! leader loses more than it says. On each host at most 1% of the points are wrong, every ratio has
//! an interval, and no point takes over 1.05 times its budget.

mod scripted_host;

use super::*;
use crate::{Plan, Request};
use contend_results::adviser::{NoChoice, advise};
use contend_results::input::ThreadCount;
use contend_results::{Advice, Comparison, Verdict, made_up, median};
use contend_round::{Contender, Placement, Topology};
use scripted_host::{Conditions, FAR_NS, MS, NEAR_NS, ScriptedHost, ScriptedLock, Stalls};

/// How many contenders the points of a trial have, and how many points have that many.
const SIZES: [(usize, u64); 3] = [(2, 480), (5, 108), (30, 12)];

/// One point as it was measured.
struct Outcome {
    locks: Vec<ScriptedLock>,
    records: Vec<Record>,
    advice: Advice,
    doubt: Option<NoChoice>,
    /// The time that it took, and that its observations took, over its budget.
    spent: f64,
    observed: f64,
    long_slices: usize,
}

/// Measures a point of `locks` under `conditions`, as `request` asks.
fn measure(conditions: &Conditions, locks: Vec<ScriptedLock>, request: Request) -> Outcome {
    let mut catalog = crate::plan::tests::catalog();
    let numbered =
        |index: usize| Contender { name: index.to_string(), ..catalog[0].contenders[0].clone() };
    catalog[0].contenders = (0..locks.len()).map(numbered).collect();
    let topology = Topology::described(format!("pu:{}", conditions.cpus).as_ref()).unwrap();
    let threads = vec![ThreadCount::Exactly(conditions.threads as u64)];
    let request = Request { threads, placements: vec![Placement::Compact], ..request };
    let plan = Plan::new(&catalog, &topology, &request).unwrap();
    let mut host = ScriptedHost::new(conditions, &locks, request.seed);
    let point = &plan.points[0];
    let (records, _) =
        PointRun::new(point, &host.facts(point)).visit(&mut host, point.effort).unwrap();
    let (advice, doubt) = advise(&made_up::run(records.clone())).swap_remove(0);
    let observing = host.spent_by_pass.iter().filter(|(pass, _)| *pass != Pass::Throughput);
    let [spent, observed] = [host.elapsed_ns(), observing.map(|(_, ns)| ns).sum()]
        .map(|ns| ns / plan.points[0].effort.budget_ns);
    let long_slices = host.long_slices;
    Outcome { locks, records, advice, doubt, spent, observed, long_slices }
}

fn within(seconds: f64, seed: u64) -> Request {
    Request { budget_ns: Some(seconds * 1e9), seed, ..Request::default() }
}

impl Outcome {
    /// The true rate of the contender `id`, at the distance that the point's figures are of.
    fn truth(&self, id: &str) -> f64 {
        let lock = self.locks[id["toy/".len()..].parse::<usize>().unwrap()];
        let far = self.records[0]
            .throughput
            .core_distance_ns
            .map_or(0.5, |ns| f64::from(ns > 2.0 * NEAR_NS));
        lock.rate * (1.0 - far * (1.0 - lock.far_share))
    }

    fn comparisons(&self) -> impl Iterator<Item = (&Comparison, f64)> {
        self.records.iter().flat_map(|record| {
            let both = [&record.standing.vs_baseline, &record.standing.vs_best];
            both.into_iter()
                .flatten()
                .map(|versus| (versus, self.truth(&record.id) / self.truth(&versus.id)))
        })
    }

    /// Whether a verdict is false, the advice is over 5% behind, or its leader loses more than is said.
    fn is_wrong(&self) -> bool {
        let best = self.records.iter().map(|record| self.truth(&record.id)).fold(0.0, f64::max);
        let allowed = self.advice.choice.as_ref().map(|_| 0.05).or(self.advice.most_loss);
        let is_false = |(versus, truth): (&Comparison, f64)| match versus.verdict {
            Verdict::Faster => truth <= 1.0,
            Verdict::Slower => truth >= 1.0,
            Verdict::Same => truth.ln().abs() > 1.03f64.ln(),
            Verdict::Unclear => false,
        };
        self.comparisons().any(is_false)
            || allowed
                .is_some_and(|loss| self.truth(&self.advice.shortlist[0]) < (1.0 - loss) * best)
    }

    /// The second contender's comparison with the baseline.
    fn second(&self) -> &Comparison {
        self.records[1].standing.vs_baseline.as_ref().unwrap()
    }

    /// How far that ratio is from the truth, as a share.
    fn error(&self) -> f64 {
        self.second().ratio.unwrap() / (self.truth("toy/1") / self.truth("toy/0")) - 1.0
    }

    /// Half the width of that ratio's interval, as a share.
    fn reach(&self) -> f64 {
        (self.second().high.unwrap() / self.second().low.unwrap()).sqrt() - 1.0
    }
}

/// Measures points of 2 to 30 contenders with so many `seconds` for each contender, and checks what must
/// hold on any host. `change` makes every second contender special.
fn trial(
    conditions: &Conditions,
    seconds: f64,
    change: impl Fn(ScriptedLock) -> ScriptedLock,
) -> Vec<Outcome> {
    let point = |(contenders, seed): (usize, u64)| {
        // Equal rates are the worst case for `faster`, and rates just over 3% apart for `same`.
        let rate = 4.0 * [1.0, 0.969][seed as usize % 2];
        let lock = |index| {
            if index % 2 == 0 {
                ScriptedLock::steady(4.0)
            } else {
                change(ScriptedLock::steady(rate))
            }
        };
        let request = within(seconds * contenders as f64, seed + 1000 * contenders as u64);
        measure(conditions, (0..contenders).map(lock).collect(), request)
    };
    let outcomes: Vec<_> = SIZES
        .into_iter()
        .flat_map(|(size, count)| (0..count).map(move |seed| (size, seed)))
        .map(point)
        .collect();
    for outcome in &outcomes {
        assert!(
            outcome.comparisons().all(|(versus, _)| versus.low.is_some()),
            "a ratio has no interval"
        );
        assert!(!outcome.advice.shortlist.is_empty());
        assert!(outcome.spent <= 1.05, "it took {} times its budget", outcome.spent);
        assert!(outcome.observed <= 0.26, "it observed for {} of its budget", outcome.observed);
    }
    let wrong = share(&outcomes, Outcome::is_wrong);
    println!("{:.1}% of {} points are wrong", 100.0 * wrong, outcomes.len());
    assert!(wrong <= 0.01, "{wrong} of the points are wrong");
    outcomes
}

/// Measures a steady baseline and `second` so many `times`, within so many `seconds`.
fn duels(conditions: &Conditions, second: ScriptedLock, times: u64, seconds: f64) -> Vec<Outcome> {
    let duel =
        |seed| measure(conditions, vec![ScriptedLock::steady(4.0), second], within(seconds, seed));
    (0..times).map(duel).collect()
}

fn share(outcomes: &[Outcome], holds: impl Fn(&Outcome) -> bool) -> f64 {
    outcomes.iter().filter(|outcome| holds(outcome)).count() as f64 / outcomes.len() as f64
}

fn typical(outcomes: &[Outcome], figure: impl Fn(&Outcome) -> f64) -> f64 {
    median(outcomes.iter().map(figure)).unwrap()
}

fn has_advice(outcome: &Outcome) -> bool {
    outcome.advice.choice.is_some()
}

fn is_lengthened(outcome: &Outcome) -> bool {
    outcome.records[1].throughput.warm_ns > Some(50.0 * MS)
}

/// Rule: a point stops when it is settled.
#[test]
fn a_quiet_host_gives_advice_early() {
    let outcomes = trial(&Conditions::QUIET, 2.0, |lock| lock);
    assert!(share(&outcomes, has_advice) > 0.9 && typical(&outcomes, |one| one.spent) < 0.6);
}

/// Rule: the looks of a point share one error rate.
#[test]
fn looking_often_makes_no_more_verdicts_false() {
    let outcomes = duels(
        &Conditions { noise: 0.1, ..Conditions::QUIET },
        ScriptedLock::steady(4.0),
        800,
        12.0,
    );
    let wrong = share(&outcomes, Outcome::is_wrong);
    // Every point here is the worst case, so this allows for the error of so small a sample.
    assert!(wrong <= 0.015, "{wrong}");
}

/// Rules: only a disagreement that repeats lengthens slices, and a round with a long one weighs as another.
#[test]
fn noise_alone_lengthens_no_slices() {
    let outcomes = trial(&Conditions { noise: 0.06, ..Conditions::QUIET }, 1.5, |lock| lock);
    assert!(share(&outcomes, is_lengthened) < 0.02);
}

/// Rule: each distance has its own ratios.
#[test]
fn a_distance_that_flips_is_never_mixed_into_a_ratio() {
    let conditions = Conditions { flip_ns: 1000.0 * MS, ..Conditions::QUIET };
    let outcomes = trial(&conditions, 1.5, |lock| ScriptedLock { far_share: 0.6, ..lock });
    assert!(
        typical(&outcomes, Outcome::reach) < 0.025
            && typical(&outcomes, |one| one.error().abs()) < 0.01
    );
    let has_both = |one: &Outcome| {
        let others = &one.records[1].throughput.other_distances;
        others.iter().any(|other| {
            (other.core_distance_ns > FAR_NS / 2.0)
                == (other.vs_baseline.as_ref().unwrap().ratio < Some(0.8))
        })
    };
    assert!(share(&outcomes, has_both) > 0.5);
}

/// Rule: distances are pooled where too few rounds had one.
#[test]
fn a_distance_that_flips_in_every_round_still_gives_an_interval() {
    let conditions = Conditions { flip_ns: 5.0 * MS, ..Conditions::QUIET };
    let locks = vec![ScriptedLock { far_share: 0.6, ..ScriptedLock::steady(4.0) }; 8];
    let outcome = measure(&conditions, locks, within(12.0, 1));
    assert!(outcome.reach() < 0.15 && outcome.records[0].throughput.core_distance_ns.is_none());
}

/// Rule: a slice that lost more than its round's best does not count.
#[test]
fn stolen_time_costs_no_contender_and_little_precision() {
    let conditions = Conditions { stolen_share: 0.05, ..Conditions::QUIET };
    let outcomes = trial(&conditions, 1.5, |lock| ScriptedLock { exposure: 0.1, ..lock });
    assert!(
        typical(&outcomes, Outcome::error).abs() < 0.01
            && typical(&outcomes, Outcome::reach) < 0.025
    );
}

/// Rule: a gap that lost time explains is no disagreement.
#[test]
fn stolen_time_is_not_taken_for_a_rate_that_moves() {
    let outcomes = duels(
        &Conditions { stolen_share: 0.1, ..Conditions::QUIET },
        ScriptedLock::steady(2.0),
        100,
        10.0,
    );
    assert!(
        typical(&outcomes, |one| one.long_slices as f64) == 2.0
            && !outcomes.iter().any(is_lengthened)
    );
}

/// Rules: a busy round does not count, unless most are; there is then no verdict.
#[test]
fn a_busy_neighbour_gives_no_verdict_unless_it_leaves() {
    let barging = |lock| ScriptedLock { exposure: 0.3, ..lock };
    let always = Conditions { busy_ns: 0.0..f64::INFINITY, ..Conditions::QUIET };
    for outcome in trial(&always, 0.5, barging) {
        assert!(outcome.comparisons().all(|(versus, _)| versus.verdict == Verdict::Unclear));
        assert!(
            matches!(outcome.doubt, Some(NoChoice::Disturbed(Some(share))) if (share - 0.5).abs() < 0.01)
        );
    }
    let briefly =
        trial(&Conditions { busy_ns: 500.0 * MS..1500.0 * MS, ..Conditions::QUIET }, 2.0, barging);
    assert!(share(&briefly, has_advice) > 0.8);
}

/// Rules: other programs are also found in the accounts of whole CPUs, and crowding lowers their limit.
#[test]
fn a_busy_neighbour_is_found_among_crowded_workers() {
    let conditions = Conditions { threads: 16, busy_ns: 0.0..f64::INFINITY, ..Conditions::QUIET };
    let outcome = measure(&conditions, vec![ScriptedLock::steady(4.0); 2], within(4.0, 1));
    assert!(matches!(outcome.doubt, Some(NoChoice::Disturbed(_))));
}

const RARE_STALLS: Stalls = Stalls { every_ns: 80.0 * MS, length_ns: 20.0 * MS, is_regular: false };

/// Rules: a round weighs its time, so that stalls count whole, and no look comes before 500 ms of windows.
#[test]
fn rare_stalls_are_counted_whole() {
    let outcomes =
        trial(&Conditions::QUIET, 1.5, |lock| ScriptedLock { stalls: Some(RARE_STALLS), ..lock });
    assert!(typical(&outcomes, Outcome::error).abs() < 0.02);
}

/// Rule: a clear ratio must also be known well enough to quote.
#[test]
fn a_point_does_not_stop_at_a_ratio_that_luck_has_exaggerated() {
    let stalling = ScriptedLock { stalls: Some(RARE_STALLS), ..ScriptedLock::steady(2.8) };
    let outcomes = duels(&Conditions::QUIET, stalling, 40, 10.0);
    assert!(outcomes.iter().all(|one| one.reach() < 0.26 || one.spent > 0.9));
}

/// Rule: a slice with a stall of its own shares the fate of the one before it.
#[test]
fn stolen_time_hides_no_stalls() {
    let conditions = Conditions { stolen_share: 0.05, ..Conditions::QUIET };
    let locks = vec![
        ScriptedLock::steady(4.0),
        ScriptedLock { stalls: Some(RARE_STALLS), ..ScriptedLock::steady(4.0) },
    ];
    let outcomes: Vec<_> = (0..20)
        .map(|seed| {
            measure(
                &conditions,
                locks.clone(),
                Request { rounds: Some(300), seed, ..Request::default() },
            )
        })
        .collect();
    let error = typical(&outcomes, Outcome::error);
    assert!(error.abs() < 0.02, "{error}");
}

const SETTLING: ScriptedLock =
    ScriptedLock { settling: |ms| 1.0 + 0.4 * (-ms / 15.0).exp(), ..ScriptedLock::steady(4.0) };

/// Rule: long slices that disagree with the others replace them.
#[test]
fn a_contender_that_settles_slowly_is_measured_when_it_has() {
    let outcomes =
        trial(&Conditions::QUIET, 4.5, |lock| ScriptedLock { rate: lock.rate, ..SETTLING });
    assert!(share(&outcomes, is_lengthened) > 0.99 && share(&outcomes, has_advice) > 0.8);
}

/// Rule: slices are lengthened only if enough rounds then fit.
#[test]
fn a_tight_budget_gives_a_slow_settler_a_sound_verdict_or_none() {
    for tenths in 20..90 {
        let outcome = &duels(&Conditions::QUIET, SETTLING, 1, f64::from(tenths) / 10.0)[0];
        let figures = &outcome.records[1].throughput;
        assert!(
            figures.steady == Some(is_lengthened(outcome)) && figures.rounds.len() >= 6,
            "{tenths}: {figures:?}"
        );
    }
}

/// Rule: long slices come again in later rounds.
#[test]
fn a_slow_settler_that_noise_hid_at_first_is_found_later() {
    let slight = ScriptedLock { settling: |ms| if ms < 20.0 { 1.2 } else { 1.0 }, ..SETTLING };
    let outcomes = duels(
        &Conditions { noise: 0.1, ..Conditions::QUIET },
        ScriptedLock { rate: 3.33, ..slight },
        100,
        30.0,
    );
    let found = share(&outcomes, is_lengthened);
    assert!(found > 0.9, "{found}");
}

/// Rules: long slices replace the others, and their warm-up then varies at random.
#[test]
fn a_stall_that_comes_after_the_ordinary_slices_of_a_round_is_found() {
    let stalls = Some(Stalls { every_ns: 35.0 * MS, length_ns: 5.0 * MS, is_regular: true });
    let outcomes =
        duels(&Conditions::QUIET, ScriptedLock { stalls, ..ScriptedLock::steady(4.0) }, 20, 10.0);
    assert!(typical(&outcomes, Outcome::error).abs() < 0.01);
}

/// Rule: a contender is unsteady until longer slices agree with its own.
#[test]
fn a_contender_that_never_settles_has_no_verdict() {
    let slowing =
        ScriptedLock { settling: |ms| 1.0 / (1.0 + ms / 500.0), ..ScriptedLock::steady(4.0) };
    for seconds in (30..80).map(|tenths| f64::from(tenths) / 10.0).chain([30.0]) {
        let outcome = measure(
            &Conditions::QUIET,
            vec![ScriptedLock::steady(0.5), slowing],
            within(seconds, 1),
        );
        assert!(outcome.second().verdict == Verdict::Unclear && outcome.spent <= 1.05);
        assert_eq!(outcome.doubt, Some(NoChoice::Unsteady(vec!["1".into()])));
    }
}

const LARGE: Conditions = Conditions {
    threads: 256,
    cpus: 256,
    is_guest: false,
    overhead_ns: 10.0 * MS,
    ..Conditions::QUIET
};

/// Rule: on bare metal no slice is labelled with a distance.
#[test]
fn an_uncore_clock_that_follows_the_load_is_the_contenders_own_effect() {
    let outcomes = trial(&LARGE, 3.0, |lock| ScriptedLock { sleepiness: 0.3, ..lock });
    assert!(typical(&outcomes, Outcome::error).abs() < 0.02);
    assert!(
        outcomes.iter().all(|one| one.records[1].throughput.set_aside == Some(Default::default()))
    );
}

/// Rule: lost time is summed over the workers.
#[test]
fn many_workers_that_each_lose_a_little_make_a_busy_host() {
    let is_disturbed = |stolen_share| {
        let conditions = Conditions { stolen_share, ..LARGE };
        measure(&conditions, vec![ScriptedLock::steady(4.0); 4], within(8.0, 1)).records[0]
            .throughput
            .disturbed
    };
    assert_eq!([0.1, 0.5].map(is_disturbed), [false, true]);
}

/// Rules: the clock, and no guess, decides whether a round starts, and whether its later turns are taken.
#[test]
fn a_budget_holds_on_a_host_that_is_far_slower_than_the_plan_guessed() {
    for (threads, overhead_ms) in [(2, 30.0), (8, 40.0)] {
        let conditions =
            Conditions { threads, overhead_ns: overhead_ms * MS, noise: 0.05, ..Conditions::QUIET };
        for tenths in 30..70 {
            let outcome = measure(
                &conditions,
                vec![ScriptedLock::steady(4.0); 4],
                within(f64::from(tenths) / 10.0, 1),
            );
            assert!(
                (0.7..1.05).contains(&outcome.spent),
                "{threads} threads, {tenths}: {}",
                outcome.spent
            );
            assert!(outcome.records[0].throughput.rounds.len() >= LEAST_ROUNDS);
        }
    }
}

/// Rule: under a budget, nothing but ordinary slices comes before the third round.
#[test]
fn the_budget_that_a_refusal_names_holds_three_rounds() {
    let (catalog, topology) =
        (crate::plan::tests::catalog(), Topology::described("pu:2".as_ref()).unwrap());
    for time_ms in [5.0, 300.0, 1000.0] {
        let request = |seconds| Request {
            time_ns: Some(time_ms * MS),
            threads: vec![ThreadCount::Exactly(2)],
            ..within(seconds, 1)
        };
        let refusal = Plan::new(&catalog, &topology, &request(0.1)).err().unwrap().to_string();
        let named = refusal.rsplit("--budget ").next().unwrap().trim_end_matches("s should");
        let outcome = measure(
            &Conditions::QUIET,
            vec![ScriptedLock::steady(4.0); 2],
            request(named.parse().unwrap()),
        );
        assert!(outcome.records[0].throughput.rounds.len() >= LEAST_ROUNDS, "{refusal}");
    }
}

#[test]
fn the_budget_that_a_doubt_names_probably_gives_advice() {
    let conditions = Conditions { noise: 0.04, ..Conditions::QUIET };
    let again = |seed: u64| {
        let locks: Vec<_> = (0..3)
            .map(|index| ScriptedLock::steady(4.0 + 0.02 * ((seed >> (2 * index)) % 4 * 3) as f64))
            .collect();
        let Some(NoChoice::CloseRace { more: Some(more), .. }) =
            measure(&conditions, locks.clone(), within(3.0, seed)).doubt
        else {
            return None;
        };
        Some(measure(&conditions, locks, within(more.budget_ns? / 1e9, !seed)))
    };
    let outcomes: Vec<_> = (0..64).filter_map(again).collect();
    assert!(outcomes.len() > 20 && share(&outcomes, has_advice) > 0.7);
}

/// Rules: a queue's slices are lengthened until it settles in them, and it is unsteady if there is no time for that.
#[test]
fn a_fuller_queue_warms_up_for_longer_and_a_full_one_is_unsteady() {
    let at = |per_sec: f64| {
        let conditions =
            Conditions { offered_per_sec: Some(per_sec), noise: 0.0, ..Conditions::QUIET };
        let request = Request { rates: vec![per_sec], ..within(10.0, 1) };
        let outcome = measure(
            &Conditions { threads: 1, ..conditions },
            vec![ScriptedLock::steady(0.01); 2],
            request,
        );
        (is_lengthened(&outcome), outcome.records[1].throughput.steady)
    };
    // With a service of 100 µs, these queues relax in 1.2 ms, 16 ms and 4 s.
    assert_eq!(
        [5000.0, 8500.0, 9900.0].map(at),
        [(false, Some(true)), (true, Some(true)), (true, Some(false))]
    );
}

#[test]
fn contenders_far_behind_leave_their_rounds_to_a_close_race() {
    let locks = [4.0, 4.0, 3.88, 2.0, 1.0, 0.5].map(ScriptedLock::steady);
    let conditions = Conditions { noise: 0.04, ..Conditions::QUIET };
    let outcome = measure(&conditions, locks.into(), within(20.0, 1));
    let rounds: Vec<_> = outcome.records.iter().map(|one| one.throughput.rounds.len()).collect();
    assert!(
        rounds[..3] == [rounds[0]; 3] && rounds[3..] == [21; 3] && rounds[0] > 60,
        "{rounds:?}"
    );
    // The host drifts by 20% a round, which cancels only among the rounds that both had.
    for (versus, truth) in outcome.comparisons() {
        assert!((versus.ratio.unwrap() / truth - 1.0).abs() < 0.04, "{versus:?}");
    }
}

#[test]
fn one_that_was_far_behind_has_figures_at_whichever_distance_comes_to_count() {
    let conditions = Conditions { noise: 0.04, flip_ns: 6e9, ..Conditions::QUIET };
    let slow = ScriptedLock { far_share: 0.5, ..ScriptedLock::steady(1.0) };
    let locks = vec![ScriptedLock::steady(4.0), ScriptedLock::steady(3.88), slow];
    for seed in 0..40 {
        let outcome = measure(&conditions, locks.clone(), within(10.0, seed));
        let versus = outcome.records[2].standing.vs_baseline.as_ref().unwrap();
        let is_pooled = outcome.records[0].throughput.core_distance_ns.is_none();
        let error = versus.ratio.unwrap() / (outcome.truth("toy/2") / 4.0) - 1.0;
        assert!(versus.low.is_some() && (is_pooled || error.abs() < 0.1), "{seed}: {versus:?}");
    }
}
