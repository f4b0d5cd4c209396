//! The figures of one point, what their columns mean, and which of them to doubt.

use super::events;
use crate::format::{self, UNKNOWN, listed, nanoseconds, percent, quantity};
use crate::table::{Column, Table};
use contend_results::input::distinct;
use contend_results::{Distance, Method, Part, Record, Run, Status};

/// A column's heading, and its cell for a result if that has a figure.
type Figure<'a> = (&'a str, Box<dyn Fn(&Record) -> Option<String> + 'a>);

fn number<'a>(heading: &'a str, of: fn(&Record) -> Option<f64>) -> Figure<'a> {
    (heading, Box::new(move |record| of(record).map(quantity)))
}

fn counter<'a>(heading: &'a str, name: &'a str) -> Figure<'a> {
    let show = if name.ends_with("_ns") { nanoseconds } else { quantity };
    (heading, Box::new(move |record| record.count_per_op(name).map(show)))
}

/// The margin of the spinning alone, as a share of CPU time. A single round has none.
fn spin_margin(record: &Record) -> Option<f64> {
    let margin_ns = (*record.observed.ns_per_op_margin.as_ref()?.get(&Part::Spin)?)?;
    let busy_cpus =
        (1.0 - (*record.observed.cpu_use.as_ref()?.get("idle")?)?) * record.cpu_count() as f64;
    Some(margin_ns * record.throughput.ops_per_sec?.value() / 1e9 / busy_cpus)
}

/// `61±2%`. One thread has nobody to wait for, so its share is exact.
fn s_lock(record: &Record) -> Option<String> {
    /// With such a margin, the share could be anything.
    const WIDEST_MARGIN: f64 = 0.5;
    let share = record.spin_share()?;
    if record.threads == 1 {
        return Some(percent(share));
    }
    let margin = spin_margin(record).unwrap_or(record.observed.attribution?.cpu_margin);
    (margin < WIDEST_MARGIN)
        .then(|| format!("{:.0}±{:.0}%", 100.0 * share, (100.0 * margin).ceil()))
}

fn leading_figures<'a>() -> Vec<Figure<'a>> {
    vec![
        number("ops/s", |record| Some(record.throughput.ops_per_sec?.value())),
        ("s_lock", Box::new(s_lock)),
        counter("cycles", "cycles"),
        number("transfers", |record| record.observed.transfers_per_op),
        number("x-socket", |record| record.observed.cross_socket_transfers_per_op),
        number("hand-offs", |record| {
            Some(record.observed.handoffs_per_op.as_ref()?.values().sum())
        }),
    ]
}

/// A row for each result of `point`, without the `figures` that none of them has.
fn table(point: &[Record], figures: &[Figure]) -> Table {
    let columns = figures.iter().map(|(heading, _)| Column::figures(heading));
    let mut table = Table::new([Column::words("contender")].into_iter().chain(columns));
    for record in point {
        let cells = figures.iter().map(|(_, cell)| cell(record).unwrap_or(UNKNOWN.into()));
        table.push([format::label(record)].into_iter().chain(cells));
    }
    table.without_unknowns()
}

/// The figures that say most, which fit in a mail's width.
pub fn leading(point: &[Record]) -> Table {
    table(point, &leading_figures())
}

/// Those figures with the software's, and then the other events.
pub fn all(run: &Run, point: &[Record]) -> Vec<Table> {
    let mut main = leading_figures();
    if run.sockets_of(&point[0]) > 1 {
        main.push(number("x-hand-offs", |record| {
            record.observed.handoffs_per_op.as_ref()?.get(&Distance::CrossSocket).copied()
        }));
    }
    main.extend([
        counter("switches", "context_switches"),
        counter("CPU", "task_clock_ns"),
        counter("system", "system_ns"),
    ]);
    let mut others = vec![counter("instr", "instructions"), counter("misses", "cache_misses")];
    others.extend(events::further(run).map(|event| counter(&event.name, &event.name)));
    [main, others].iter().map(|figures| table(point, figures)).filter(Table::has_figures).collect()
}

/// What the columns that `run` has mean.
pub fn legend(run: &Run) -> Vec<String> {
    let methods =
        distinct(run.results.iter().filter_map(|one| Some(one.observed.attribution?.method)));
    let source = |method: &Method| match method {
        Method::Cycles => "the PMU's cycles".to_owned(),
        Method::CpuClock => "perf's cpu-clock".to_owned(),
        Method::Timer => "a POSIX timer".to_owned(),
    };
    let s_lock = match methods.is_empty() {
        true => "There is no s_lock share, since nothing was sampled, as with --quick.".into(),
        false => format!(
            "s_lock: the share of CPU time spent spinning for the lock, with its 95% margin. User \
             mode was sampled on {}, in slices of its own, and the scheduler's tick gave the \
             kernel's part.",
            listed(&methods.iter().map(source).collect::<Vec<_>>())
        ),
    };
    let meanings = [
        (
            "transfers",
            "cache lines taken from another core, by the trusted events that counted most",
        ),
        ("x-socket", "cache lines taken from another socket"),
        ("hand-offs", "acquisitions by another thread than the last holder, counted exactly"),
        ("x-hand-offs", "hand-offs to another socket"),
        ("switches", "context switches, from the scheduler's accounts"),
        ("CPU", "perf's task clock, which is the time on a CPU"),
        ("system", "the time in the kernel, by the scheduler's tick"),
    ];
    let tables = run.points().flat_map(|point| all(run, point));
    let shown = distinct(tables.flat_map(|table| table.columns).map(|column| column.heading));
    let meanings =
        meanings.into_iter().filter(|(heading, _)| shown.iter().any(|one| one == heading));
    let general = "Counts and times are for one operation, summed over the workers. A figure that is \
                   not known is n/a, and a column that has none at a point is left out.";
    let meanings = meanings.map(|(heading, meaning)| format!("{heading}: {meaning}."));
    [general.into(), s_lock].into_iter().chain(meanings).collect()
}

/// A sentence for each reason that figures of `point` are missing, or may be off.
pub fn doubts(run: &Run, point: &[Record]) -> Vec<String> {
    let measured = || point.iter().filter(|record| record.status == Status::Ok);
    // An event that is untrusted at every point is explained with the events.
    let counted: Vec<_> = run
        .events
        .iter()
        .map(|event| &event.name)
        .filter(|name| events::was_counted(run, name))
        .collect();
    let is_sampled = run.results.iter().any(|record| record.observed.attribution.is_some());
    let of_record = |record: &Record| {
        let observed = &record.observed;
        let is_perturbed = |field| record.is_perturbed(field);
        let lacks_cycles =
            record.load.offered_per_sec.is_some() && record.count_per_op("task_clock_ns").is_none();
        let has_s_lock = s_lock(record).is_some();
        let general = [
            (
                is_sampled && !has_s_lock,
                "too few undisturbed samples were taken for an s_lock share",
            ),
            (record.throughput.disturbed, "something else kept taking the workers' CPUs"),
            (record.throughput.collapsed, "collapsed, so its counts are of very few operations"),
            (record.throughput.steady == Some(false), "the rate never settled"),
            (
                has_s_lock && is_perturbed("time_share"),
                "s_lock may be off, since its slices were unlike the others",
            ),
            (
                is_perturbed("handoffs_per_op"),
                "hand-offs may be off, since their slices were unlike the others",
            ),
            (
                lacks_cycles,
                "at an offered rate, cycles and CPU time are n/a where idle workers spin",
            ),
        ];
        let general = general.into_iter().filter(|one| one.0).map(|one| one.1.to_owned());
        let lost = |has_figure: bool, outcome: &str| {
            let names = observed
                .partly_counted
                .keys()
                .filter(|name| record.count_per_op(name).is_some() == has_figure);
            let names: Vec<_> = names.cloned().collect();
            (!names.is_empty()).then(|| format!("{} {outcome}", listed(&names)))
        };
        let lost = [
            lost(true, "went uncounted in some slices, which are left out"),
            lost(false, "went uncounted in most slices, which leaves no figure"),
        ];
        let silent = observed.untrusted.iter().filter(|name| counted.contains(name));
        let silent = silent.map(|name| format!("{name} read 0, and is not believed"));
        general.chain(lost.into_iter().flatten()).chain(silent).collect::<Vec<_>>()
    };
    let found: Vec<_> = measured().map(|record| (record.name(), of_record(record))).collect();
    let sentence = |doubt: &String| {
        let having = found.iter().filter(|(_, doubts)| doubts.contains(doubt));
        let names: Vec<_> = having.map(|(name, _)| name.to_string()).collect();
        let all = names.len() == point.len() && names.len() > 1;
        format!("{}: {doubt}.", if all { "All".into() } else { listed(&names) })
    };
    let doubts = distinct(found.iter().flat_map(|(_, doubts)| doubts)).into_iter().map(sentence);
    point.iter().filter_map(format::failure).chain(doubts).collect()
}
