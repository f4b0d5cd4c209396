//! Criterion's figures beside a run's own, and the links between their pages.

use super::document::Block;
use super::format::{self, known, nanoseconds};
use super::html;
use super::table::{Column, Table};
use contend_results::{Record, Result};

/// The name of the page, in criterion's folder.
pub const PAGE: &str = "beside.html";

const WHY: &str = "These are a thread's times for one operation. Both come from the \
    same kind of round, but criterion took ten rounds of one contender after another, once the run had ended. \
    Whatever changed in between is in the difference. On a virtual machine that is often the core-to-core \
    latency, which can move a contended figure severalfold. Take verdicts from the run, whose contenders took turns.";

/// What criterion found of one result.
pub struct SecondOpinion<'a> {
    pub record: &'a Record,
    /// Criterion's mean time between two operations of any threads.
    pub ns_per_op: f64,
    /// The median core distance of its samples.
    pub distance_ns: Option<f64>,
}

/// The page that sets `opinions` beside their results.
pub fn page(opinions: &[SecondOpinion]) -> Result<String> {
    let figures = [
        "threads",
        "contend",
        "95% interval",
        "criterion",
        "ratio",
        "core-to-core: contend",
        "criterion",
    ];
    let mut table =
        Table::new([Column::words("contender")].into_iter().chain(figures.map(Column::figures)));
    for &SecondOpinion { record, ns_per_op, distance_ns } in opinions {
        let Some(rate) = record.throughput.ops_per_sec else { continue };
        let thread_ns = |ns: f64| nanoseconds(ns * record.threads as f64);
        let [slowest, fastest] = rate.interval().map(|end| end.map(|per_sec| 1e9 / per_sec));
        table.push([
            record.id.clone(),
            record.threads.to_string(),
            thread_ns(1e9 / rate.value()),
            format::interval(fastest, slowest, thread_ns),
            thread_ns(ns_per_op),
            format::ratio(ns_per_op * rate.value() / 1e9),
            known(record.throughput.core_distance_ns, nanoseconds),
            known(distance_ns, nanoseconds),
        ]);
    }
    html::document("Criterion beside contend", &[Block::Text(WHY.into()), Block::Table(table)])
}

/// The HTML that leads from one of criterion's pages to ours. `up` leads from there to criterion's folder.
pub fn links(up: &str) -> String {
    format!(
        "<p>The input size is the number of threads. The time is a thread's for one operation, and an element is one operation. See \
         <a href=\"{up}../index.html\">contend's report of this run</a>, and \
         <a href=\"{up}{PAGE}\">how the two compare</a>.</p>"
    )
}
