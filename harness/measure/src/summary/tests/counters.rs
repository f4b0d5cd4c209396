//! From scripted readings of counters to the sentence that says why a contender lost.

use super::*;
use contend_results::{Trust, made_up};
use contend_round::host::activity::Activity;
use contend_round::host::counters::TASK_CLOCK_NS;
use contend_round::metering::SWITCHES;

const THREADS: usize = 8;
const WINDOW_NS: f64 = 1e7;
const INTEL: [&str; 2] = ["load_hitm_local", "load_hitm_remote"];

/// What each operation of a contender truly takes.
#[derive(Clone, Copy)]
struct Truth {
    own_ns: f64,
    bounce_ns: f64,
    spin_ns: f64,
    kernel_ns: f64,
    /// What the near event counts, and the far one.
    transfers: [f64; 2],
    /// The share of operations that take the lock from another socket.
    crossing: f64,
    switches: f64,
    gigahertz: f64,
    /// In how many of the ten rounds the far event is off the PMU.
    rounds_lost: usize,
}

const WINNER: Truth = Truth {
    own_ns: 100.0,
    bounce_ns: 200.0,
    spin_ns: 200.0,
    kernel_ns: 0.0,
    transfers: [3.8, 0.2],
    crossing: 0.02,
    switches: 0.0,
    gigahertz: 3.0,
    rounds_lost: 0,
};
/// It moves as many lines as the winner, but further.
const CROSSER: Truth = Truth { bounce_ns: 700.0, transfers: [1.0, 3.0], crossing: 0.6, ..WINNER };
const SPINNER: Truth = Truth { spin_ns: 1700.0, ..WINNER };
const SLEEPER: Truth = Truth { kernel_ns: 1500.0, switches: 0.8, ..WINNER };

/// What a host of two sockets counts.
#[derive(Clone, Copy)]
struct Pmu {
    events: [&'static str; 2],
    trust: Trust,
    user_mode_only: bool,
}

const TRUSTED: Pmu = Pmu { events: INTEL, trust: Trust::Trusted, user_mode_only: false };

fn slice(truth: Truth, pmu: Pmu, pass: Pass, round: usize) -> Slice {
    let (threads, truth) = match pass {
        Pass::Solo => (1, Truth { bounce_ns: 0.0, spin_ns: 0.0, kernel_ns: 0.0, ..truth }),
        _ => (THREADS, truth),
    };
    let user_ns = truth.own_ns + truth.bounce_ns + truth.spin_ns;
    let op_ns = user_ns + truth.kernel_ns;
    let mut slice = crate::made_up::slice(WINDOW_NS, threads, (WINDOW_NS / op_ns) as u64);
    let ops = slice.total().ops as f64;
    let each = [
        (CPU_NS, Some(op_ns)),
        (TASK_CLOCK_NS, Some(op_ns)),
        (ASLEEP_NS, Some(0.0)),
        (SWITCHES, Some(truth.switches)),
        ("cycles", Some(truth.gigahertz * if pmu.user_mode_only { user_ns } else { op_ns })),
        (pmu.events[0], Some(truth.transfers[0])),
        (pmu.events[1], (round >= truth.rounds_lost).then_some(truth.transfers[1])),
    ];
    let ticks = 100.0 * threads as f64;
    slice.metered = Metered {
        ops,
        wall_ns: WINDOW_NS * threads as f64,
        counts: each.map(|(name, each)| (name.into(), each.map(|each| each * ops))).into(),
        user_mode_only: pmu.user_mode_only,
        ticks,
        kernel_ticks: ticks * truth.kernel_ns / op_ns,
        ..Metered::default()
    };
    if pass == Pass::Sampling {
        slice.observed.samples[Activity::Waiting as usize] = truth.spin_ns as u64;
        slice.observed.samples[Activity::Locking as usize] = (user_ns - truth.spin_ns) as u64;
    } else if pass == Pass::Handoffs {
        let counts = [0.0, 1.0 - truth.crossing, 0.0, truth.crossing];
        slice.observed.handoffs = Some(counts.map(|share| (share * ops) as u64));
    }
    Slice { pass, ..slice }
}

/// The result of `loser`, beside contenders that are all like the [`WINNER`].
fn result(loser: Truth, pmu: Pmu) -> Record {
    let round = |number| {
        let turn = |pass| {
            // The last is the control, which shares nothing.
            let unlocked = Truth { bounce_ns: 0.0, spin_ns: 0.0, ..WINNER };
            let truths = [loser, WINNER, WINNER, unlocked].into_iter().enumerate();
            truths
                .map(|(contender, truth)| Slice { contender, ..slice(truth, pmu, pass, number) })
                .collect()
        };
        let turns = [Pass::Throughput, Pass::Sampling, Pass::Handoffs, Pass::Solo].map(turn).into();
        Round { turns, ..Round::default() }
    };
    let notes = |name: &str| EventNotes {
        name: name.into(),
        transfers: true,
        trust: pmu.trust,
        ..EventNotes::default()
    };
    let events = pmu.events.map(notes);
    let host =
        HostFacts { events: &events, sampling: Some(Method::Cycles), ..HostFacts::default() };
    let rounds: Vec<_> = (0..10).map(round).collect();
    let mut run =
        made_up::run(summary_on("pack:2 l3:1 core:4 pu:1", &host, &rounds, &[], [None; 4]));
    contend_report::conclude(&mut run);
    run.results.swap_remove(0)
}

fn cause(loser: Truth, pmu: Pmu) -> String {
    result(loser, pmu).standing.cause.unwrap()
}

#[test]
fn a_loss_by_transfers_between_sockets_cites_them() {
    assert_eq!(
        cause(CROSSER, TRUSTED),
        "a is 500ns slower than c: 500ns moving cache lines. More lines cross sockets: 4.00 transfers \
         per op (3.00 between sockets) against 4.00 (0.200), and 3.00k cycles against 1.50k."
    );
}

#[test]
fn a_loss_by_spinning_cites_its_share_of_the_cycles() {
    assert_eq!(
        cause(SPINNER, TRUSTED),
        "a is 1.50us slower than c: 1.50us spinning. Counted: 6.00k cycles per op (85% spinning) \
         against 1.50k (40%)."
    );
}

#[test]
fn a_loss_by_system_calls_cites_its_switches() {
    assert_eq!(
        cause(SLEEPER, TRUSTED),
        "a is 1.50us slower than c: 1.50us in the kernel. Counted: 0.800 context switches per op \
         against 0, and 6.00k cycles against 1.50k."
    );
    let with_wake_ups = cause(Truth { transfers: [9.0, 4.0], ..SLEEPER }, TRUSTED);
    assert!(
        !with_wake_ups.contains("disagree") && with_wake_ups.contains("0.800 context"),
        "{with_wake_ups}"
    );
}

#[test]
fn a_queue_behind_lines_that_cross_sockets_cites_both() {
    assert_eq!(
        cause(Truth { bounce_ns: 200.0, spin_ns: 1700.0, ..CROSSER }, TRUSTED),
        "a is 1.50us slower than c: 1.50us spinning. More lines cross sockets: 4.00 transfers per op \
         (3.00 between sockets) against 4.00 (0.200), and 6.00k cycles (85% spinning) against 1.50k (40%)."
    );
}

#[test]
fn counters_that_disagree_with_timing_say_so() {
    let endings = [
        (
            Truth { bounce_ns: 700.0, ..WINNER },
            "moving cache lines. Counters disagree, as no more lines move: 4.00 transfers per op \
             (0.200 between sockets) against 4.00 (0.200).",
        ),
        (
            Truth { own_ns: 600.0, transfers: [8.8, 0.2], ..WINNER },
            "in its own code. Counters disagree, as more lines move: 9.00 transfers per op \
             (0.200 between sockets) against 4.00 (0.200).",
        ),
        (
            Truth { own_ns: 600.0, gigahertz: 1.5, ..WINNER },
            "in its own code. Counters disagree, so its clock may be slower: 1.50k cycles per op against 1.50k.",
        ),
    ];
    for (loser, ending) in endings {
        assert_eq!(cause(loser, TRUSTED), format!("a is 500ns slower than c: 500ns {ending}"));
    }
}

#[test]
fn where_no_event_tells_sockets_apart_the_hand_offs_do() {
    let sentence = cause(CROSSER, Pmu { events: ["fill_near_ccx", "fill_far_ccx"], ..TRUSTED });
    assert!(
        sentence.contains("further: 0.600 cross-socket hand-offs per op against 0.0200"),
        "{sentence}"
    );
}

#[test]
fn an_event_that_is_untrusted_or_was_seldom_on_the_pmu_is_not_cited() {
    let loser = Truth { crossing: WINNER.crossing, ..CROSSER };
    let without = "a is 500ns slower than c: 500ns moving cache lines. Counted: 3.00k cycles per op against 1.50k.";
    assert_eq!(cause(loser, Pmu { trust: Trust::Untrusted, ..TRUSTED }), without);
    assert_eq!(cause(Truth { rounds_lost: 6, ..loser }, TRUSTED), without);
    let mostly = result(Truth { rounds_lost: 2, ..loser }, TRUSTED).observed;
    assert_eq!(mostly.cross_socket_transfers_per_op, Some(3.0));
    assert_eq!(mostly.partly_counted, [(INTEL[1].into(), 0.8)].into());
}

#[test]
fn cycles_that_leave_out_the_kernel_are_called_so_and_refute_nothing() {
    let pmu = Pmu { user_mode_only: true, ..TRUSTED };
    let sentence = cause(SLEEPER, pmu);
    assert!(sentence.ends_with("against 0, and 1.50k user cycles against 1.50k."), "{sentence}");
    let sentence = cause(Truth { kernel_ns: 200.0, ..SPINNER }, pmu);
    assert!(sentence.contains("6.00k user cycles per op (85% spinning)"), "{sentence}");
}

#[test]
fn on_one_socket_nothing_is_called_a_transfer_between_sockets() {
    let events = INTEL.map(|name| EventNotes {
        name: name.into(),
        transfers: true,
        trust: Trust::Trusted,
        ..EventNotes::default()
    });
    let cpus = Topology::described("core:8 pu:1".as_ref()).unwrap().cpus;
    let mut observed = contend_results::Observations::default();
    counts::add_counts(
        &mut observed,
        &[&slice(CROSSER, TRUSTED, Pass::Throughput, 0)],
        &events,
        &cpus,
    );
    assert_eq!(
        (observed.transfers_per_op, observed.cross_socket_transfers_per_op),
        (Some(4.0), None)
    );
}
