//! What pgbench runs.

use super::cluster::Cluster;
use super::script::{Script, SqlFile};
use contend_results::{Params, Result, Value};
use contend_round::host::file_system::FileSystem;
use std::fs::File;
use std::path::Path;
use std::process::Command;

/// The scale of pgbench's tables, unless the clients need more.
const USUAL_SCALE: u64 = 10;

/// How a client sends its statements.
#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum QueryMode {
    /// As text, which is parsed and planned each time
    Simple,
    /// With their parameters apart
    Extended,
    /// Parsed once, and then only executed
    Prepared,
}

impl QueryMode {
    fn name(self) -> &'static str {
        ["simple", "extended", "prepared"][self as usize]
    }
}

/// What the clients do, and on which tables.
pub struct SqlWorkload {
    /// Each transaction is one of these.
    pub scripts: Vec<Script>,
    /// What psql runs once on each server, after pgbench's own tables are made.
    pub setup: Option<SqlFile>,
    pub protocol: QueryMode,
    pub scale: u64,
}

fn updates_branches(scripts: &[Script]) -> bool {
    scripts.iter().any(|script| script.is_any(&["tpcb"]))
}

impl SqlWorkload {
    /// The scale at which so many `clients` of `scripts` do not mostly wait for each other's rows.
    pub fn fitting_scale(scripts: &[Script], clients: usize) -> u64 {
        USUAL_SCALE.max(if updates_branches(scripts) { clients as u64 } else { 0 })
    }

    /// What results record of it, with runs of so many `seconds`.
    pub fn params(&self, seconds: u64) -> Params {
        let weighted = |script: &Script| match self.scripts.len() {
            1 => script.name(),
            _ => format!("{}@{}", script.name(), script.weight),
        };
        let names: Vec<_> = self.scripts.iter().map(weighted).collect();
        // What is usual is left out, so that these results match those that could not have it.
        let protocol = (self.protocol != QueryMode::Simple).then(|| self.protocol.name().into());
        let words = [
            ("workload", Some(names.join(" + "))),
            ("protocol", protocol),
            ("setup", self.setup.as_ref().map(SqlFile::name)),
        ];
        let words = words.into_iter().filter_map(|(name, word)| Some((name, Value::Word(word?))));
        let numbers = [("scale", self.scale as f64), ("time", seconds as f64 * 1e9)];
        let all = words.chain(numbers.map(|(name, number)| (name, Value::Number(number))));
        Params(all.map(|(name, value)| (name.into(), value)).collect())
    }

    /// pgbench with these `options`, and those of the scripts whose index is `chosen`.
    fn pgbench(
        &self,
        cluster: &Cluster,
        chosen: impl Fn(usize) -> bool,
        options: &[String],
    ) -> Command {
        let mut command = cluster.client("pgbench");
        for (index, script) in self.scripts.iter().enumerate().filter(|&(index, _)| chosen(index)) {
            command.arg(match script.text(self.protocol) {
                Some(_) => {
                    format!(
                        "--file={}@{}",
                        cluster.script_path(index + 1, &script.name()).display(),
                        script.weight
                    )
                }
                // pgbench takes the start of a name, and so `tpcb` for its `tpcb-like`.
                None => format!("--builtin={}@{}", script.name(), script.weight),
            });
        }
        command.args(["--no-vacuum", "--protocol", self.protocol.name()]);
        command.arg(format!("--define=scale={}", self.scale)).args(options).arg("postgres");
        command
    }

    /// Makes its tables, and runs each script once, so that a mistake shows before any measuring.
    pub fn load(&self, cluster: &Cluster) -> Result<()> {
        if !self.scripts.iter().all(|script| script.is_any(&["select1", "many-queries"])) {
            let mut initialise = cluster.client("pgbench");
            initialise.args([
                "--initialize",
                "--quiet",
                "--scale",
                &self.scale.to_string(),
                "postgres",
            ]);
            cluster.run(initialise, || ())?;
        }
        if let Some(setup) = &self.setup {
            cluster
                .run_script(&cluster.write_script(0, &setup.name(), &setup.text)?, self.scale)?;
            cluster.sql("VACUUM ANALYZE")?;
        }
        for (index, script) in self.scripts.iter().enumerate() {
            if let Some(text) = script.text(self.protocol) {
                cluster.write_script(index + 1, &script.name(), &text)?;
            }
            let once = self.pgbench(cluster, |other| other == index, &["--transactions=1".into()]);
            cluster.run(once, || ())?;
        }
        cluster.sql("CHECKPOINT").map(drop)
    }

    /// One timed run.
    pub fn command(
        &self,
        cluster: &Cluster,
        clients: usize,
        threads: usize,
        seconds: u64,
    ) -> Command {
        let options = [
            format!("--client={clients}"),
            format!("--jobs={threads}"),
            format!("--time={seconds}"),
        ];
        self.pgbench(cluster, |_| true, &options)
    }

    /// Finishes what a server that has written would otherwise do during its rival's turn.
    pub fn settle(&self, cluster: &Cluster) -> Result<()> {
        if self.may_write() {
            cluster.run(cluster.psql(&["VACUUM ANALYZE", "CHECKPOINT"]), || ())?;
        }
        Ok(())
    }

    fn may_write(&self) -> bool {
        !self
            .scripts
            .iter()
            .all(|script| script.is_any(&["select-only", "select1", "many-queries"]))
    }

    /// Warnings about running it with so many `clients`, in clusters under `folder`.
    pub fn caveats(&self, folder: &Path, clients: usize) -> Vec<String> {
        let on_tmpfs =
            File::open(folder).is_ok_and(|file| FileSystem::of(&file) == FileSystem::Tmpfs);
        let free_commits = (self.may_write() && on_tmpfs).then(|| {
            "The clusters are on tmpfs, where a commit's sync does nothing. Set TMPDIR to a folder on a disk.".into()
        });
        let hot_rows = (updates_branches(&self.scripts) && clients as u64 > self.scale).then(|| {
            format!(
                "With {clients} clients at scale {}, tpcb mostly measures waiting for the same few rows. Raise --scale to {clients}.",
                self.scale
            )
        });
        free_commits.into_iter().chain(hot_rows).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn workload(names: &[&str]) -> SqlWorkload {
        let scripts = names.iter().map(|name| Script::parse(name).unwrap()).collect();
        SqlWorkload { scripts, setup: None, protocol: QueryMode::Simple, scale: 10 }
    }

    #[test]
    fn only_writing_to_tmpfs_gets_a_warning() {
        let caveats = |name, folder: &str| workload(&[name]).caveats(folder.as_ref(), 1).concat();
        assert!(caveats("tpcb", "/dev/shm").contains("TMPDIR"));
        assert_eq!([caveats("select1", "/dev/shm"), caveats("tpcb", "/proc")], ["", ""]);
    }

    #[test]
    fn tpcb_needs_a_branch_for_each_client() {
        let [mixed, reads] = [workload(&["select-only@9", "tpcb"]), workload(&["select-only"])];
        assert_eq!(
            [&mixed, &reads].map(|one| SqlWorkload::fitting_scale(&one.scripts, 256)),
            [256, 10]
        );
        assert!(mixed.caveats("/proc".as_ref(), 256).concat().contains("--scale to 256"));
        assert_eq!(mixed.params(2).word("workload"), Some("select-only@9 + tpcb@1"));
    }
}
