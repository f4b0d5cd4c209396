//! The model's results: which cache lines moved, and between which sockets.

use super::format::{interval, known, quantity};
use super::table::{Column, Table};
use contend_harness::Distance;
use contend_harness::input::distinct;
use contend_harness::results::Record;
use serde::Serialize;

pub const LEGEND: &str = "Modelled figures count cache-line transfers in a simulation of MESI, and say nothing of time or \
    of which lock is faster. A range is over seeds, two rules of arbitration, and whether a read takes a dirty line. \
    Sharing is false where a line moved for a word that no other core had used. A 0 means that no run saw one: \
    a run is short, and misses what is rare, such as cna's change of socket.";

/// The totals of a point, and then the lines of each contender.
pub fn tables(records: &[Record]) -> Vec<Table> {
    let headings = ["transfers/op", "range", "cross-socket", "range"].map(Column::figures);
    let mut totals = Table::new([Column::words("modelled")].into_iter().chain(headings));
    for record in records {
        let figures = record
            .model
            .modelled
            .iter()
            .flat_map(|model| [model.transfers_per_op, model.cross_socket_per_op]);
        let cells = figures
            .flat_map(|each| [quantity(each.median), interval(each.low, each.high, quantity)]);
        totals.push(
            false,
            [record.name().to_owned()]
                .into_iter()
                .chain(cells)
                .chain([super::format::status(record).into()]),
        );
    }
    [totals].into_iter().chain(records.iter().map(lines).filter(Table::has_figures)).collect()
}

fn lines(record: &Record) -> Table {
    let mut columns = vec![Column::words(&format!("{}, modelled", record.name()))];
    columns.extend(
        ["transfers/op", "range"]
            .into_iter()
            .chain(Distance::ALL[1..].iter().map(|distance| distance.words()))
            .map(Column::figures),
    );
    columns.extend(["sharing", "fields on the line"].map(Column::words));
    let mut table = Table::new(columns);
    for line in record.model.lines.iter().take(10) {
        let mut cells = vec![
            line.name.clone(),
            quantity(line.transfers_per_op),
            interval(Some(line.low), Some(line.high), quantity),
        ];
        cells.extend(
            Distance::ALL[1..]
                .iter()
                .map(|distance| known(line.by_distance.get(distance).copied(), quantity)),
        );
        table.push(false, cells.into_iter().chain([line.sharing.clone(), line.fields.join(", ")]));
    }
    table
}

/// One line's traffic, from the socket of a row to that of a column.
#[derive(Serialize)]
pub struct SocketMap {
    title: String,
    sockets: usize,
    /// Row, column, shade from 0 to 1, and what it says.
    cells: Vec<(usize, usize, f64, String)>,
}

/// A map for each of the busiest lines that crossed sockets, with one scale for the point.
pub fn socket_maps(records: &[Record]) -> Vec<SocketMap> {
    let crossing = || {
        records.iter().flat_map(|record| {
            record
                .model
                .lines
                .iter()
                .filter(|line| line.cross_socket_per_op > 0.0)
                .take(6)
                .map(move |line| (record, line))
        })
    };
    let flows = || crossing().flat_map(|(_, line)| &line.between_sockets);
    let mut sockets = distinct(flows().flat_map(|&(from, to, _)| [from, to]));
    sockets.sort_unstable();
    let (most, at) = (flows().map(|flow| flow.2).fold(0.0, f64::max), |socket| {
        sockets.binary_search(&socket).unwrap_or(0)
    });
    let cell = |&(from, to, each): &(usize, usize, f64)| {
        // The root keeps light traffic visible beside heavy.
        (
            at(from),
            at(to),
            (100.0 * (each / most).sqrt()).ceil() / 100.0,
            format!("socket {from} to {to}: {} per op", quantity(each)),
        )
    };
    crossing()
        .map(|(record, line)| SocketMap {
            title: format!("{}: {}", record.name(), line.name),
            sockets: sockets.len(),
            cells: line.between_sockets.iter().map(cell).collect(),
        })
        .collect()
}
