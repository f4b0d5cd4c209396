//! Our locks, inside the whole harness, beside Concurrency Kit's in a bare C loop.
//! The two take turns, and each pair of turns gives one ratio. `make bench-peers` runs it.

use contend_measure::{Plan, Request, Stopwatch, serve_if_round};
use contend_results::input::ThreadCount::Exactly;
use contend_round::{Placement, Topology};
use std::error::Error;
use std::process::Command;

const LOCKS: [&str; 5] =
    ["mutex/ttas", "mutex/ticket", "mutex/mcs", "mutex/clh", "rwlock/phase-fair"];
const TURNS: usize = 31;
const TURN_MS: f64 = 30.0;

fn main() -> Result<(), Box<dyn Error>> {
    let catalog = contend_suites::catalog();
    serve_if_round(&catalog);
    let peer = std::env::var("CONTEND_PEER").map_err(|_| "run this with `make bench-peers`")?;
    let topology = Topology::of_this_host()?;
    println!(
        "| Lock | Threads | Ours, M/s | Theirs, M/s | Ratio | Quartiles |\n|---|--:|--:|--:|--:|--:|"
    );
    for (threads, id) in
        (1..=topology.given.len().min(2)).flat_map(|threads| LOCKS.map(|id| (threads, id)))
    {
        let zeroed = ["hold", "think", "reads"].into_iter().take(if id.starts_with("rwlock") {
            3
        } else {
            2
        });
        let request = Request {
            selectors: vec![id.into()],
            threads: vec![Exactly(threads as u64)],
            placements: vec![Placement::Compact],
            settings: zeroed.map(|key| (key.into(), "0".into())).collect(),
            time_ns: Some(TURN_MS * 1e6),
            ..Request::default()
        };
        let plan = Plan::new(&catalog, &topology, &request)?;
        let record = &plan.planned()[0];
        let mut theirs = Command::new(&peer);
        theirs
            .args([record.name(), &TURN_MS.to_string()])
            .args(record.cpus.iter().map(usize::to_string));

        let mut figures = [const { Vec::new() }; 3];
        let mut stopwatch = Stopwatch::new(&plan, false);
        for _ in 0..TURNS {
            let ours = 1e9 / stopwatch.lap(&plan.points[0], 0)?.ns_per_op;
            let output = theirs.output()?;
            let printed =
                output.status.success().then_some(output.stdout).ok_or("the C program failed")?;
            let theirs: f64 = String::from_utf8(printed)?.trim().parse()?;
            figures
                .iter_mut()
                .zip([ours / 1e6, theirs / 1e6, ours / theirs])
                .for_each(|(all, one)| all.push(one));
        }
        figures.iter_mut().for_each(|all| all.sort_by(f64::total_cmp));
        let ([ours, theirs, ratio], ratios) =
            (figures.each_ref().map(|all| all[TURNS / 2]), &figures[2]);
        let (low, high) = (ratios[TURNS / 4], ratios[3 * TURNS / 4]);
        println!(
            "| `{id}` | {threads} | {ours:.1} | {theirs:.1} | {ratio:.2} | {low:.2}-{high:.2} |"
        );
    }
    Ok(())
}
