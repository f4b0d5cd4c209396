//! Where a command's results go: a folder, and standard output.

use super::print::{note, say, say_json};
use contend_report::{conclude, html, merged};
use contend_results::{Build, Result, Run, Store};
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
pub struct Output {
    /// The folder for results.json and index.html [default: a new one under reports/]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,

    /// Print the results as JSON, and nothing else, on standard output
    #[arg(long, overrides_with = "json")]
    pub json: bool,
}

impl Output {
    /// Refuses a folder that could not be claimed.
    pub fn check(&self) -> Result<()> {
        self.out.as_deref().map_or(Ok(()), Store::check)
    }

    /// Makes the folder this run's.
    pub fn claim(&self, run: &mut Run) -> Result<Store> {
        Store::claim(&self.out.clone().map_or_else(new_folder, Ok)?, run)
    }

    /// Stores the advice and writes the HTML report; then prints `run` as JSON or as `text`, and the report's path.
    pub fn finish(
        &self,
        run: &mut Run,
        store: &Store,
        text: impl FnOnce(&Run) -> String,
    ) -> Result<()> {
        let saved = save(run, store);
        if self.json {
            say_json(run)?;
            note(&format!("Report: {}", saved?.display()));
            return Ok(());
        }
        say(&text(run))?;
        say(&format!("Report: {}", saved?.display()))
    }
}

/// Gives `run` its advice, and saves it with its HTML report. Gives the report's path.
pub fn save(run: &mut Run, store: &Store) -> Result<PathBuf> {
    conclude(run);
    store.save(run)?;
    let named = merged::name(std::slice::from_ref(run), &[String::new()]);
    store.save_report(run, &html::render(&named, Some(&store.dir()))?)
}

/// The command line, without the program's folder, which says nothing to a reader elsewhere.
pub fn command_line() -> Vec<String> {
    let mut words = std::env::args_os();
    let program =
        Path::new(&words.next().unwrap_or_default()).file_name().unwrap_or_default().to_owned();
    [program].into_iter().chain(words).map(|word| word.to_string_lossy().into_owned()).collect()
}

/// Creates a folder under `reports/`, named for the time.
pub fn new_folder() -> Result<PathBuf> {
    let stamp = jiff::ZonedDateTime::now().strftime("%Y-%m-%d-%H%M%S").to_string();
    let refuse = |error| {
        contend_results::Error::Input(format!(
            "cannot write to 'reports': {error}; choose a folder with --out"
        ))
    };
    std::fs::create_dir_all("reports").map_err(refuse)?;
    let mut folder = Path::new("reports").join(&stamp);
    for copy in 2.. {
        match std::fs::create_dir(&folder) {
            Err(error) if error.kind() == std::io::ErrorKind::AlreadyExists => {
                folder.set_file_name(format!("{stamp}-{copy}"))
            }
            Err(error) => return Err(refuse(error)),
            Ok(()) => break,
        }
    }
    Ok(folder)
}

/// How this program was built.
pub fn this_build() -> Build {
    Build {
        version: env!("CARGO_PKG_VERSION").into(),
        commit: option_env!("CONTEND_COMMIT").map(String::from),
        compiler: option_env!("CONTEND_COMPILER").map(String::from),
        optimised: !cfg!(debug_assertions),
        atomics: contend_locks::memory::Native::atomics().map(String::from),
    }
}
