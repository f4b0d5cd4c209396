//! What drawing a duration costs the measured loop: `cargo bench --bench draws`.
//!
//! One thread with no lock does constant work and drawn work of the same mean, in turns. Each pair
//! of turns gives one difference.

use contend_measure::{Plan, Request, Stopwatch, serve_if_round};
use contend_results::Result;
use contend_results::input::ThreadCount::Exactly;
use contend_round::Topology;

/// Constant work, and a shape that has its mean.
const PAIRS: [(&str, &str); 4] =
    [("50ns", "49ns..51ns"), ("20ns", "exp:20ns"), ("50ns", "exp:50ns"), ("200ns", "exp:200ns")];
const TURNS: usize = 61;
const TURN_NS: f64 = 10e6;

fn main() -> Result<()> {
    let catalog = contend_suites::catalog();
    serve_if_round(&catalog);
    let topology = Topology::of_this_host()?;
    let ns_per_op = |think: &str, seed| -> Result<f64> {
        let request = Request {
            selectors: vec!["mutex/none".into()],
            threads: vec![Exactly(1)],
            settings: vec![("hold".into(), "0".into()), ("think".into(), think.into())],
            time_ns: Some(TURN_NS),
            seed,
            ..Request::default()
        };
        let plan = Plan::new(&catalog, &topology, &request)?;
        Ok(Stopwatch::new(&plan, false).lap(&plan.points[0], 0)?.ns_per_op)
    };
    println!("| Drawn | Constant | Added, ns | Quartiles |\n|---|---|--:|--:|");
    for (constant, drawn) in PAIRS {
        let difference = |seed| Ok(ns_per_op(drawn, seed)? - ns_per_op(constant, seed)?);
        let mut added = (0..TURNS as u64).map(difference).collect::<Result<Vec<_>>>()?;
        added.sort_by(f64::total_cmp);
        let [low, median, high] = [1, 2, 3].map(|quarter| added[quarter * TURNS / 4]);
        println!("| `{drawn}` | `{constant}` | {median:.1} | {low:.1} to {high:.1} |");
    }
    Ok(())
}
