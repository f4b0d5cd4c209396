//! `contend report`: renders stored results again.

use super::print::say;
use super::stored::Stored;
use contend_programs::record::{self, FILE, Recording};
use contend_report::document::{self, TextLayout};
use contend_report::{conclude, counters, csv, html, merged, outline};
use contend_results::input::distinct;
use contend_results::{Error, Result, Run, files, load, refuse};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

/// What a mailing list expects.
const MAIL: TextLayout = TextLayout { width: 72, colour: false };

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// Within 72 columns
    Text,
    Html,
    #[value(alias = "md")]
    Markdown,
    /// One row a result
    Csv,
}

#[derive(clap::Args)]
pub struct Arguments {
    /// Runs' folders or results files, of which several are set side by side; or one recording
    #[arg(required = true, value_name = "DIR")]
    runs: Vec<PathBuf>,

    /// [default: by the output's extension, else text]
    #[arg(long, ignore_case = true)]
    format: Option<Format>,

    /// Only the host, the command, the warnings and the answer: what fits in a mail
    #[arg(long)]
    brief: bool,

    /// The perf-counter report of one run: each contender's s_lock share and events, with their codes
    #[arg(long, conflicts_with = "brief")]
    counters: bool,

    /// [default: standard output]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
}

/// What a reader knows each of `paths` by: its folder's name, or its file's. Where those are the
/// same, the folder above is added.
fn labels(paths: &[PathBuf]) -> Vec<String> {
    let label = |path: &Path, depth: usize| {
        let path = std::path::absolute(path).unwrap_or(path.into());
        let own = match path.parent() {
            Some(folder) if path.ends_with("results.json") => folder.into(),
            _ if path.is_dir() => path,
            _ => path.with_extension(""),
        };
        let names: Vec<_> = own.iter().map(|name| name.to_string_lossy()).collect();
        names[names.len().saturating_sub(depth)..].join("/").replace(char::is_control, " ")
    };
    let at_depth = |depth| paths.iter().map(|path| label(path, depth)).collect::<Vec<_>>();
    let are_distinct = |labels: &Vec<String>| distinct(labels).len() == labels.len();
    [1, 2].map(at_depth).into_iter().find(are_distinct).unwrap_or_else(|| at_depth(1))
}

fn of_runs(
    runs: &mut [Run],
    paths: &[PathBuf],
    format: Format,
    brief: bool,
    output: Option<&Path>,
) -> Result<String> {
    runs.iter_mut().for_each(conclude);
    let named = merged::name(runs, &labels(paths));
    let outline = if brief { outline::brief } else { outline::everything };
    // Reports that lie beside the output are of this run only in its own folder.
    let is_its_own = |folder: &&Path| {
        let real = |path: &Path| Path::new(".").join(path).canonicalize().ok();
        matches!(paths, [path] if real(path) == real(folder))
    };
    match format {
        Format::Text => Ok(document::text(&outline(&named), MAIL)),
        Format::Markdown => Ok(document::markdown(&outline(&named))),
        Format::Html => html::render(&named, output.and_then(Path::parent).filter(is_its_own)),
        Format::Csv => csv::render(runs).map_err(|error| Error::Host(error.to_string())),
    }
}

fn of_recording(recording: &Recording, format: Format, brief: bool) -> Result<String> {
    let blocks =
        if brief { record::outline::brief } else { record::outline::everything }(recording);
    match format {
        Format::Text => Ok(document::text(&blocks, MAIL)),
        Format::Markdown => Ok(document::markdown(&blocks)),
        Format::Html => html::document(recording.program(), &blocks),
        Format::Csv => {
            Err(Error::Input(format!("a recording has no CSV form; its {FILE} has every figure")))
        }
    }
}

fn of_counters(paths: &[PathBuf], format: Format) -> Result<String> {
    let [path] = paths else { refuse!("--counters reports one run; give it each in turn") };
    let Stored::Run(mut run) = Stored::open(path)? else {
        refuse!("a recording has no counters; leave out --counters");
    };
    conclude(&mut run);
    let blocks = counters::outline(&run)?;
    match format {
        Format::Text => Ok(document::text(&blocks, MAIL)),
        Format::Markdown => Ok(document::markdown(&blocks)),
        Format::Html => html::document(counters::TITLE, &blocks),
        Format::Csv => refuse!("--counters has no CSV form; the CSV without it has every count"),
    }
}

pub fn main(arguments: &Arguments) -> Result<ExitCode> {
    let Arguments { runs: paths, format, brief, counters, output } = arguments;
    let by_extension =
        || clap::ValueEnum::from_str(output.as_ref()?.extension()?.to_str()?, true).ok();
    let format = format.or_else(by_extension).unwrap_or(Format::Text);
    if *brief && matches!(format, Format::Html | Format::Csv) {
        refuse!("--brief is for text and Markdown; leave it out for HTML or CSV");
    }
    let rendered = match &paths[..] {
        _ if *counters => of_counters(paths, format)?,
        [path] => match Stored::open(path)? {
            Stored::Recording(recording) => of_recording(&recording, format, *brief)?,
            Stored::Run(run) => of_runs(&mut [*run], paths, format, *brief, output.as_deref())?,
        },
        _ => {
            let runs = paths.iter().map(|path| load(path));
            of_runs(
                &mut runs.collect::<Result<Vec<_>>>()?,
                paths,
                format,
                *brief,
                output.as_deref(),
            )?
        }
    };
    match output {
        None => say(&rendered)?,
        Some(path) if path.is_file() && Stored::open(path).is_ok() => {
            refuse!("'{}' holds results, which are never overwritten", path.display());
        }
        Some(path) => files::overwrite(path, (rendered + "\n").as_bytes())
            .map_err(|error| Error::Input(format!("cannot write '{}': {error}", path.display())))?,
    }
    Ok(ExitCode::SUCCESS)
}
