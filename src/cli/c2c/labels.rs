//! Labels the addresses in `perf c2c report --stdio` with the names of our allocations.

use contend_report::{Column, Table};
use contend_round::Allocation;

/// The first address in `line`. Smaller numbers are offsets.
fn address(line: &str) -> Option<usize> {
    let mut numbers = line
        .split_whitespace()
        .filter_map(|word| usize::from_str_radix(word.strip_prefix("0x")?, 16).ok());
    numbers.next().filter(|&number| number >= 4096)
}

/// Allocations start on a line, so the one that holds a line's address is the only one on it.
fn name(address: usize, allocations: &[Allocation]) -> Option<String> {
    let found =
        allocations.iter().find(|one| (one.start..one.start + one.bytes).contains(&address))?;
    let owner = found.worker.map(|worker| format!(" of worker {worker}")).unwrap_or_default();
    Some(format!("{}{owner} +{}", found.name, address - found.start))
}

/// `report`, with a name after each line that is about one of our cache lines.
pub fn label(report: &str, allocations: &[Allocation]) -> String {
    let labelled = |line: &str| match address(line).and_then(|address| name(address, allocations)) {
        Some(name) => format!("{line}  <- {name}\n"),
        None => format!("{line}\n"),
    };
    report.lines().map(labelled).collect()
}

/// The top of the report's table of shared lines.
pub fn hot_lines(report: &str, allocations: &[Allocation]) -> Table {
    let mut table = Table::new([
        Column::words("cache line"),
        Column::words("address"),
        Column::figures("share of transfers"),
    ]);
    let rows = report.lines().skip_while(|line| !line.contains("Shared Data Cache Line Table"));
    let row = |line: &str| {
        let (address, share) =
            (address(line)?, line.split_whitespace().find(|word| word.ends_with('%'))?);
        let name = name(address, allocations)
            .unwrap_or("not ours: a library's, a stack or the kernel's".into());
        Some([name, format!("{address:#x}"), share.into()])
    };
    rows.take_while(|line| !line.contains("Pareto"))
        .filter_map(row)
        .take(20)
        .for_each(|cells| _ = table.push(cells));
    table
}
