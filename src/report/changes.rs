//! The comparison of two runs, in words and tables.

use super::document::Block;
use super::format::{self, known, quantity};
use super::table::{Column, Table};
use contend_harness::input::distinct;
use contend_harness::results::compare::{Changes, Identity};
use contend_harness::results::{Record, Run};

fn change(ratio: f64) -> String {
    format!("{:+.1}%", 100.0 * (ratio - 1.0))
}

pub fn blocks(found: &Changes, old: &Run, new: &Run) -> Vec<Block> {
    let workload = |run, identity: &Identity| {
        format::workload(
            run,
            &Record {
                id: identity.id.clone(),
                params: identity.params.clone(),
                ..Record::default()
            },
        )
    };
    let workloads = distinct(found.results.iter().map(|one| workload(new, &one.identity)));
    let mut columns = vec![
        Column::words("contender"),
        Column::figures("threads"),
        Column::words("placement"),
        Column::words("load"),
    ];
    columns.extend(["old", "new", "others", "change", "99% interval"].map(Column::figures));
    columns.push(Column::words("verdict"));
    let mut table = Table::new(columns);
    for one in &found.results {
        let Identity { id, threads, placement, .. } = &one.identity;
        let load =
            workloads.iter().position(|known| *known == workload(new, &one.identity)).unwrap_or(0)
                + 1;
        let interval = known(one.low.zip(one.high), |(low, high)| {
            format!("{} to {}", change(low), change(high))
        });
        let verdict = [format::verdict(one.verdict)]
            .into_iter()
            .chain(one.note.as_deref())
            .collect::<Vec<_>>()
            .join(": ");
        let figures = [
            known(one.old, quantity),
            known(one.new, quantity),
            known(one.shift, change),
            known(one.ratio, change),
        ];
        table.push(
            false,
            [id.clone(), threads.to_string(), placement.clone(), format!("[{load}]")]
                .into_iter()
                .chain(figures)
                .chain([interval, verdict]),
        );
    }
    let mut blocks = vec![Block::Table(table)];
    blocks.push(Block::List(
        workloads.iter().zip(1..).map(|(load, number)| format!("[{number}] {load}")).collect(),
    ));
    blocks.push(Block::Text(format!(
        "Common shift: {}. It is taken for drift, and would hide a change that hit every contender alike. \
         Each change is relative to the others at its point.",
        known(found.common_shift, change)
    )));
    let only = |run, identities: &[Identity]| {
        identities
            .iter()
            .map(|one| {
                format!(
                    "{}, {}, {}; {}",
                    one.id,
                    format::counted(one.threads, "thread"),
                    one.placement,
                    workload(run, one)
                )
            })
            .collect()
    };
    let lists: [(_, Vec<_>); 4] = [
        ("Only in the old run", only(old, &found.only_old)),
        ("Only in the new run", only(new, &found.only_new)),
        ("The hosts differ", found.host_differences.clone()),
        ("Warnings", found.warnings.clone()),
    ];
    blocks.extend(
        lists
            .into_iter()
            .filter(|(_, items)| !items.is_empty())
            .flat_map(|(title, items)| [Block::Heading(title.into()), Block::List(items)]),
    );
    blocks
}
