//! `contend explain`: cache-line traffic in a model.

use super::options::Options;
use super::output::{Output, command_line, this_build};
use super::print::{note, say};
use super::progress::catch_interrupts;
use contend_explain::{RUNS, explain, model_of, within_the_model};
use contend_measure::Plan;
use contend_report::format::counted;
use contend_report::terminal;
use contend_results::input::ThreadCount::{Exactly, PerCpu};
use contend_results::{Error, Record, Result, Run, Source, Status, refuse};
use contend_round::{Placement, Suite, Topology};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::atomic::Ordering::Relaxed;

/// The most threads that are modelled. Each is a coroutine with a stack, and a transfer looks
/// at every sharer.
const MOST_THREADS: usize = 1024;

/// Adapts one of `run`'s options to the model. Those about measuring are accepted, so that a `run`
/// command can become an `explain` by changing one word, but they do nothing.
fn for_the_model(argument: clap::Arg) -> clap::Arg {
    let measuring = Options::default().take_measuring();
    let measures = measuring.iter().any(|&(flag, _)| argument.get_long() == Some(flag));
    match argument.get_id().as_str() {
        "seed" => argument.help("The first of the model's seeds [default: 1]"),
        "threads" => argument.help("Thread counts, at most one a CPU [default: 2,8,32,max]"),
        "placement" => argument.help("Placements, as for `run` [default: compact]"),
        _ if measures => argument.hide(true),
        _ => argument,
    }
}

#[derive(clap::Args)]
#[command(mut_args = for_the_model)]
pub struct Arguments {
    #[command(flatten)]
    options: Options,

    /// The machine to model: hwloc XML, or a description such as "pack:8 core:8 pu:2" [default: this one]
    #[arg(long, value_name = "FILE.xml")]
    topology: Option<PathBuf>,

    #[command(flatten)]
    output: Output,
}

/// Shows on standard error which result is being modelled: as a bar on a terminal, and
/// elsewhere as a line for each result.
struct ModelProgress {
    bar: ProgressBar,
    results: usize,
}

impl ModelProgress {
    fn new(results: usize) -> Self {
        let style =
            ProgressStyle::with_template("{bar:20} {wide_msg}").expect("the template is valid");
        let bar = ProgressBar::new((results * RUNS) as u64).with_style(style);
        ModelProgress { bar: bar.with_finish(ProgressFinish::AndClear), results }
    }

    /// Says that `record` is next, after `earlier` finished results.
    fn begin(&self, record: &Record, earlier: usize) {
        let threads = counted(record.threads, "thread");
        let message = format!("[{}/{}] {}, {threads}", earlier + 1, self.results, record.id);
        if self.bar.is_hidden() {
            note(&message);
        }
        self.bar.set_message(message);
    }

    /// Moves the bar to `runs` finished runs, after `earlier` finished results.
    fn advance(&self, earlier: usize, runs: usize) {
        self.bar.set_position((earlier * RUNS + runs) as u64);
    }
}

pub fn main(
    catalog: &[Suite],
    Arguments { options, topology, output }: &Arguments,
) -> Result<ExitCode> {
    let mut options = options.clone();
    let given = options.take_measuring().into_iter().filter(|&(_, was_given)| was_given);
    let ignored: Vec<_> = given.map(|(flag, _)| format!("--{flag}")).collect();
    if !ignored.is_empty() {
        let verb = if ignored.len() == 1 { "does" } else { "do" };
        note(&format!(
            "Warning: {} {verb} nothing here: `explain` runs a model, and only `run` measures.",
            ignored.join(", ")
        ));
    }
    let topology = topology.as_deref().map_or_else(Topology::of_this_host, Topology::described)?;
    let (catalog, (mut request, _)) = (&options.catalog(catalog)?, options.request()?);
    request.seed = options.seed.unwrap_or(1);
    if request.selectors.is_empty() {
        let modelled =
            catalog.iter().filter(|suite| model_of(&suite.id(&suite.contenders[0])).is_some());
        request.selectors = modelled.map(|suite| suite.name.into()).collect();
    }
    if request.threads.is_empty() && request.cpus.is_empty() {
        let fewer = [2, 8, 32].into_iter().filter(|&threads| threads < topology.given.len() as u64);
        request.threads = fewer.map(Exactly).chain([PerCpu(1)]).collect();
    }
    if request.placements.is_empty() {
        request.placements = vec![Placement::Compact];
    }
    let plan = Plan::new(catalog, &topology, &request)?;
    // The model builds its state on this host, whichever machine it describes.
    plan.check_memory(contend_round::available_memory())?;
    let planned: Vec<_> = plan
        .planned()
        .into_iter()
        .map(|record| Record { source: Source::Model, helper_cpu: None, ..record })
        .collect();
    if plan.points.iter().any(|point| point.suite.section.is_some()) {
        refuse!("the model cannot see what your own section touches; `contend c2c` can");
    } else if planned
        .iter()
        .any(|record| record.threads > MOST_THREADS || !within_the_model(record))
    {
        refuse!(
            "the model takes one thread a CPU, at most {MOST_THREADS}, and no real log; for more CPUs, give --topology \"pack:8 core:8 pu:2\""
        );
    }

    let mut run = Run {
        rounds: 0,
        until_settled: false,
        estimated_seconds: 0.0,
        plan: None,
        warnings: Vec::new(),
        ..plan.begin(command_line(), this_build())
    };
    let (store, interrupted) = (output.claim(&mut run)?, catch_interrupts()?);
    // Nothing else on the host disturbs a model, but it disturbs them.
    run.warnings.drain(..).for_each(|warning| note(&warning));
    if !output.json {
        say(&terminal::heading(&run))?;
    }
    let progress = ModelProgress::new(planned.len());
    for point in planned.chunk_by(|a, b| a.point == b.point) {
        let first = run.results.len();
        for record in point {
            let earlier = run.results.len();
            progress.begin(record, earlier);
            let going = |runs| {
                progress.advance(earlier, runs);
                // Relaxed: the flag carries no other data.
                !interrupted.load(Relaxed)
            };
            match explain(record, &plan, going) {
                Some(result) => run.results.push(result),
                None => break,
            }
        }
        let finished = run.results.len() - first;
        if finished > 0 {
            run.complete = run.results.len() == planned.len();
            store.save(&run)?;
            if !output.json {
                progress
                    .bar
                    .suspend(|| say(&terminal::modelled_point(&run, &run.results[first..])))?;
            }
        }
        if finished < point.len() {
            break;
        }
    }
    drop(progress);
    output.finish(&mut run, &store, terminal::modelled_conclusion)?;
    match run.results.iter().any(|record| matches!(record.status, Status::Failed | Status::Stalled))
    {
        _ if !run.complete => Err(Error::Interrupted),
        true => Ok(ExitCode::FAILURE),
        false => Ok(ExitCode::SUCCESS),
    }
}
