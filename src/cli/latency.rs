//! `contend latency`: the core-to-core matrix.

use super::output::{Output, command_line, this_build};
use contend_report::terminal;
use contend_results::input::parse_cpus;
use contend_results::{Result, Run};
use contend_round::{Topology, latency_matrix};
use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Arguments {
    /// Measure every pair [default: on more than 45 CPUs, a sample at each distance]
    #[arg(long)]
    all_pairs: bool,

    /// Only these CPUs: `0-3,8`
    #[arg(long, value_name = "LIST", allow_hyphen_values = true)]
    cpus: Option<String>,

    #[command(flatten)]
    output: Output,
}

pub fn main(arguments: &Arguments) -> Result<ExitCode> {
    let cpus = arguments.cpus.as_deref().map_or(Ok(Vec::new()), parse_cpus)?;
    let topology = Topology::of_this_host()?;
    arguments.output.check()?;
    let begun = topology.begin_run(command_line(), this_build());
    let latency = latency_matrix(&topology, &cpus, arguments.all_pairs)?;
    let text = format!("{}\n{}", terminal::heading(&begun), terminal::core_latency(&latency));
    let mut run = Run { complete: true, latency: Some(latency), ..begun };
    let store = arguments.output.claim(&mut run)?;
    arguments.output.finish(&mut run, &store, |_| text)?;
    Ok(ExitCode::SUCCESS)
}
