//! The model's results: which cache lines moved, and between which sockets.

use super::document::Paragraph;
use super::format::{counted, interval, known, listed, percent, quantity};
use super::table::{Column, Table};
use super::tone::Tone;
use contend_results::input::distinct;
use contend_results::{CacheLine, Distance, Record};
use serde::Serialize;

/// A line's false sharing is named in the answer if it is this share of a contender's transfers.
const LEAST_FALSE_SHARE: f64 = 0.05;

/// What the model's answer at `point` begins with.
pub fn caution(point: &[Record]) -> Paragraph {
    let text = "Modelled, not measured. Traffic does not rank speed: `contend run` does.";
    Paragraph::new(text.into(), Tone::Doubt).at(point[0].point)
}

/// For each contender of `point`, the line that moved most and any that are falsely shared.
pub fn hottest_lines(point: &[Record]) -> Vec<Paragraph> {
    let of_record = |record: &Record| {
        let lines = &record.model.lines;
        let hottest = lines.first().filter(|line| line.transfers_per_op > 0.0)?;
        let all: f64 = lines.iter().map(|line| line.transfers_per_op).sum();
        let falsely = |line: &CacheLine| line.false_share * line.transfers_per_op;
        let named = |line: &CacheLine| format!("'{}' ({})", line.name, quantity(falsely(line)));
        // A line whose table says true sharing has a few such transfers too.
        let shared = lines
            .iter()
            .filter(|line| line.sharing != "true" && falsely(line) >= LEAST_FALSE_SHARE * all);
        let false_sharing = match &shared.take(2).map(named).collect::<Vec<_>>()[..] {
            [] => String::new(),
            names => format!(" False sharing moves {}.", listed(names)),
        };
        let text = format!(
            "With {}, the hottest line of {} is '{}', with {} of its {} transfers for each operation.{false_sharing}",
            counted(record.threads, "thread"),
            record.name(),
            hottest.name,
            quantity(hottest.transfers_per_op),
            quantity(record.model.modelled?.transfers_per_op.median),
        );
        Some(Paragraph::new(text, Tone::Plain).at(record.point))
    };
    point.iter().filter_map(of_record).collect()
}

fn sharing(line: &CacheLine) -> String {
    match line.sharing.as_str() {
        "mixed" => format!("{} false sharing", percent(line.false_share)),
        kind => format!("{kind} sharing"),
    }
}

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
    columns.extend(["why it moves", "fields on the line"].map(Column::words));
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
        table.push(cells.into_iter().chain([sharing(line), line.fields.join(", ")]));
    }
    table
}

/// The traffic between sockets of a point's busiest lines, on one scale.
#[derive(Serialize)]
pub struct SocketMaps {
    /// The socket of each row and column.
    sockets: Vec<usize>,
    /// The transfers for each operation that the shades 0, a half and 1 stand for.
    scale: [String; 3],
    maps: Vec<SocketMap>,
}

/// One line's traffic, from the socket of a row to that of a column.
#[derive(Serialize)]
struct SocketMap {
    title: String,
    /// Row, column, shade from 0 to 1, and what it says.
    cells: Vec<(usize, usize, f64, String)>,
}

/// A map for each of the busiest lines that crossed sockets, with one scale for the point.
pub fn socket_maps(records: &[Record]) -> Option<SocketMaps> {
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
    let cell = |title: &str, &(from, to, each): &(usize, usize, f64)| {
        // The root keeps light traffic visible beside heavy.
        (
            at(from),
            at(to),
            (100.0 * (each / most).sqrt()).ceil() / 100.0,
            format!("{title}, socket {from} to {to}: {} per op", quantity(each)),
        )
    };
    let maps: Vec<_> = crossing()
        .map(|(record, line)| {
            let title = format!("{}: {}", record.name(), line.name);
            SocketMap {
                cells: line.between_sockets.iter().map(|flow| cell(&title, flow)).collect(),
                title,
            }
        })
        .collect();
    let scale = [0.0, most / 4.0, most].map(quantity);
    (!maps.is_empty()).then_some(SocketMaps { sockets, scale, maps })
}
