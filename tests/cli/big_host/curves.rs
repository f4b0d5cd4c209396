//! The true speeds of a scripted host's contenders.

use contend_measure::Point;
use std::collections::BTreeMap;

/// Names a CSV file of curves to use in place of the formula. It has the columns of Arm's
/// lockhammer results: `lock`, `threads`, `hold_ns`, `think_ns` and `ns_per_op`.
const VARIABLE: &str = "CONTEND_CURVES";
/// The cores of one of the scripted host's sockets, and all its CPUs.
const SOCKET: usize = 64;
const CPUS: usize = 256;

/// The time between two operations, from one thread up. The second half is of two sockets.
type Curve = Vec<f64>;

/// Some sets of curves, each of several locks under one workload.
pub struct Curves(Vec<Vec<Curve>>);

/// Locks that cost more alone and less in a crowd, so that the leader changes twice or more.
fn formula(think_ns: f64) -> Vec<Curve> {
    let lock = |(alone_ns, growth_ns, crossing): (f64, f64, f64)| {
        let at = |threads: usize| {
            let handoff_ns = if threads > 1 { alone_ns + growth_ns * threads as f64 } else { 0.0 };
            let serial_ns = 50.0 + handoff_ns * if threads > 44 { crossing } else { 1.0 };
            serial_ns + (alone_ns + think_ns) / threads as f64
        };
        (1..=88).map(at).collect()
    };
    [(20.0, 30.0, 2.5), (10.0, 14.0, 2.0), (70.0, 4.0, 1.8), (200.0, 0.3, 1.1), (300.0, 6.0, 1.5)]
        .map(lock)
        .into()
}

fn read(text: &str) -> Vec<Vec<Curve>> {
    let mut rows = text.lines().map(|line| line.split(',').collect::<Vec<_>>());
    let headings = rows.next().unwrap();
    let mut sets = BTreeMap::<_, BTreeMap<_, Curve>>::new();
    for row in rows {
        let cell = |name| row[headings.iter().position(|&heading| heading == name).unwrap()];
        // Its other loops exclude nobody.
        if cell("lock").ends_with("lock") || cell("lock").ends_with("mutex") {
            let locks = sets.entry((cell("hold_ns"), cell("think_ns"))).or_default();
            locks.entry(cell("lock")).or_default().push(cell("ns_per_op").parse().unwrap());
        }
    }
    sets.into_values().map(|locks| locks.into_values().collect()).collect()
}

impl Curves {
    pub fn new() -> Self {
        Curves(match std::env::var_os(VARIABLE) {
            Some(path) => read(&std::fs::read_to_string(path).unwrap()),
            None => vec![formula(200.0), formula(1000.0)],
        })
    }

    /// The true time between two operations of entrant `index` at `point`.
    pub fn ns_per_op(&self, point: &Point, index: usize) -> f64 {
        let contender = point.entrants[index].contender;
        // A control is a copy of the baseline.
        let place =
            point.entrants.iter().position(|one| one.contender.name == contender.name).unwrap();
        let locks = &self.0[point.workload % self.0.len()];
        let (curve, threads) = (&locks[(place + point.workload) % locks.len()], point.threads());
        if contender.control {
            return curve[0] / threads.min(CPUS) as f64;
        }
        // Up to a quarter of the curve, threads are as they are. Beyond that it is stretched to this host.
        let (half, quarter) = (curve.len() / 2, curve.len() / 4);
        let step = match threads.min(CPUS) {
            few if few <= quarter => few,
            some @ ..=SOCKET => quarter + (some - quarter) * (half - quarter) / (SOCKET - quarter),
            many => half + ((many - SOCKET) * half).div_ceil(CPUS - SOCKET),
        };
        let is_spread =
            step <= half && point.cpus().iter().any(|cpu| cpu.socket != point.cpus()[0].socket);
        let factors = [
            if is_spread { curve[half + quarter] / curve[half - 1] } else { 1.0 },
            if threads > CPUS { 3.0 + 9.0 * (place % 3) as f64 } else { 1.0 },
            1.0 + 0.25 * (place / locks.len()) as f64,
            if point.suite.name == "commit" { 100.0 } else { 1.0 },
        ];
        curve[step - 1] * factors.iter().product::<f64>()
    }
}
