//! `contend doctor`: is this host fit to measure on?

use super::output::{command_line, this_build};
use super::print::{say, say_json};
use contend_report::terminal;
use contend_results::Result;
use contend_round::{Finding, Severity, Topology, diagnose};
use serde_json::json;
use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Arguments {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn main(arguments: &Arguments) -> Result<ExitCode> {
    let topology = Topology::of_this_host()?;
    let run = topology.begin_run(command_line(), this_build());
    let findings = diagnose(&topology)?;
    let warnings = findings.iter().filter(|finding| finding.status == Severity::Warning).count();
    if arguments.json {
        say_json(&json!({ "fit": warnings == 0, "findings": findings, "host": run.host }))?;
    } else {
        say(&terminal::heading(&run))?;
        findings.iter().try_for_each(|finding| say(&describe(finding)))?;
        say(match warnings {
            0 => "\nThis host is fit to measure on.",
            _ => "\ncontend will run here, and its results will carry these warnings.",
        })?;
    }
    Ok(ExitCode::SUCCESS)
}

fn describe(finding: &Finding) -> String {
    let status = match finding.status {
        Severity::Ok => "ok",
        Severity::Note => "note",
        Severity::Warning => "WARNING",
    };
    let lines = [
        Some(format!("{}: {}", finding.check, finding.seen)),
        finding.why.clone(),
        finding.fix.clone(),
    ];
    let text = lines.into_iter().flatten().collect::<Vec<_>>().join("\n");
    let label = format!("{status:9}");
    textwrap::fill(
        &text,
        textwrap::Options::new(100).initial_indent(&label).subsequent_indent("         "),
    )
}
