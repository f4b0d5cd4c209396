//! The man pages and shell completions, for `make dist`.

use clap_complete::Shell;
use contend_results::{Error, Result};
use std::path::PathBuf;
use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Arguments {
    /// The folder to put `man1` and `completions` in
    dir: PathBuf,
}

pub fn main(mut command: clap::Command, Arguments { dir }: &Arguments) -> Result<ExitCode> {
    let (pages, completions) = (dir.join("man1"), dir.join("completions"));
    let mut write = || -> std::io::Result<()> {
        [&pages, &completions].into_iter().try_for_each(std::fs::create_dir_all)?;
        clap_mangen::generate_to(command.clone(), &pages)?;
        [Shell::Bash, Shell::Zsh, Shell::Fish].into_iter().try_for_each(|shell| {
            clap_complete::generate_to(shell, &mut command, "contend", &completions).map(drop)
        })
    };
    write()
        .map_err(|error| Error::Host(format!("cannot write to '{}': {error}", dir.display())))?;
    Ok(ExitCode::SUCCESS)
}
