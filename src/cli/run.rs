//! `contend run`: plan, measure, report.

use super::gate;
use super::options::Options;
use super::output::{Output, command_line, this_build};
use super::print::{say, say_json};
use super::progress::Progress;
use clap::Parser;
use contend_measure::{Plan, Request, measure};
use contend_programs::record::Replay;
use contend_report::terminal;
use contend_results::compare::Changes;
use contend_results::input::parse_duration;
use contend_results::{Error, Result, Run, Status, Store, load};
use contend_round::{Suite, Topology};
use std::path::PathBuf;
use std::process::ExitCode;

#[derive(clap::Parser)]
pub struct Arguments {
    #[command(flatten)]
    options: Options,

    #[command(flatten)]
    output: Output,

    /// The most time for the whole run, such as `45s`, `20m` or `1h`. Points go in order of worth, and
    /// those that do not fit are left for --resume
    #[arg(long, value_name = "TIME", value_parser = parse_duration, allow_hyphen_values = true)]
    deadline: Option<f64>,

    /// Exit with 1 if a contender is shown to be behind the baseline by more than this, and with 2 if one
    /// may be. If some contenders are your own, only those are judged
    #[arg(long, value_name = "PERCENT", value_parser = gate::percent, allow_hyphen_values = true)]
    fail_on_regression: Option<f64>,

    /// Print every table of every point, before the answer
    #[arg(long, short)]
    verbose: bool,

    /// Continue the unfinished run in --out; with no other options, its own are used
    #[arg(long, requires = "out")]
    resume: bool,

    /// Show the plan and its duration, and measure nothing
    #[arg(long)]
    dry_run: bool,

    /// Plan for another machine: hwloc XML, or a description such as "pack:2 core:8 pu:2"
    #[arg(long, value_name = "FILE.xml", requires = "dry_run")]
    topology: Option<PathBuf>,
}

impl Arguments {
    /// Those with which `run` was begun.
    fn of(run: &Run) -> Result<Self> {
        let parsed = Arguments::try_parse_from(run.command.iter().skip(1));
        parsed.map_err(|_| Error::Input("those results were not begun by `contend run`".into()))
    }
}

/// What `run` was asked to measure, and `catalog` with all that its options added.
pub fn request_of(run: &Run, catalog: &[Suite]) -> Result<(Vec<Suite>, Request)> {
    let Arguments { options, .. } = Arguments::of(run)?;
    Ok((options.catalog(catalog)?, Request { seed: run.seed, ..options.request()?.0 }))
}

pub fn main(catalog: &[Suite], arguments: &Arguments) -> Result<ExitCode> {
    let Arguments {
        options,
        output,
        deadline,
        verbose,
        resume,
        dry_run,
        topology,
        fail_on_regression,
    } = arguments;
    let resumed = output.out.as_deref().filter(|_| *resume);
    let earlier = resumed.map(load).transpose()?;
    let bare = *options == Options::default();
    let stored = earlier.as_ref().filter(|_| bare).map(Arguments::of).transpose()?;
    let options = stored.as_ref().map_or(options, |stored| &stored.options);
    let (catalog, (mut request, replay)) = (&options.catalog(catalog)?, options.request()?);
    request.seed =
        options.seed.or(earlier.as_ref().map(|earlier| earlier.seed)).unwrap_or(request.seed);
    request.deadline_ns = deadline.or(stored.as_ref().and_then(|stored| stored.deadline));
    let topology = topology.as_deref().map_or_else(Topology::of_this_host, Topology::described)?;
    let plan = Plan::new(catalog, &topology, &request)?;
    let limit = fail_on_regression.or(stored.as_ref().and_then(|stored| stored.fail_on_regression));
    limit.map_or(Ok(()), |_| gate::check(&plan, catalog))?;
    let earlier = earlier.unwrap_or_default();
    plan.check_deadline(&earlier)?;
    let mut run = plan.begin(command_line(), this_build());
    run.warnings.extend(replay.iter().flat_map(Replay::caveats));
    if *dry_run {
        if !resume {
            output.check()?;
        }
        plan.foresee(&mut run, &earlier);
        if output.json {
            say_json(&run)?
        } else {
            say(&terminal::plan(&run))?
        }
        return Ok(ExitCode::SUCCESS);
    }

    let store = match resumed {
        Some(dir) => Store::resume(dir, &mut run)?,
        None => output.claim(&mut run)?,
    };
    let progress = Progress::new()?;
    if !output.json {
        say(&terminal::heading(&run))?;
    }
    let outcome = measure(&plan, &mut run, &store, &progress);
    drop(progress);
    if let Some(replay) = replay.filter(|_| outcome.is_ok() && run.point_warnings.is_none()) {
        run.warnings.extend(replay.findings(&run));
    }
    if outcome.is_ok() {
        model_briefly(&mut run, &plan)?;
    }
    // Whatever stopped the run, the points that were finished get their report.
    let reported = output.finish(&mut run, &store, |run| terminal::conclusion(run, *verbose));
    if let (Err(Error::Interrupted), Err(error)) = (&outcome, &reported) {
        super::print::note(&format!("contend: {error}"));
    }
    outcome.and(reported)?;
    let all_ok = run.results.iter().all(|record| record.status == Status::Ok);
    if let Some(limit) = limit {
        let mut found = Changes::within(&run);
        gate::keep_users(&mut found, catalog, &run);
        return gate::judge(&found, limit, &run, true);
    }
    Ok(if all_ok { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Sets the model's counts beside trusted counters, for a minute at most, and not past the deadline.
fn model_briefly(run: &mut Run, plan: &Plan) -> Result<()> {
    let (interrupted, mut start) = (super::progress::catch_interrupts()?, None);
    contend_explain::set_beside_counters(run, plan, || {
        let start = start.get_or_insert_with(|| {
            super::print::note("Modelling traffic to set beside the counters, for up to a minute.");
            std::time::Instant::now()
        });
        // Relaxed: the flag carries no other data.
        start.elapsed().as_secs() < 60
            && !plan.is_overdue()
            && !interrupted.load(std::sync::atomic::Ordering::Relaxed)
    });
    Ok(())
}
