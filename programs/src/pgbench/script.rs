//! One script of a workload.

use super::{LOCK_WORKLOADS, QueryMode};
use contend_results::{Error, Result, files, limits, refuse};
use std::path::{Path, PathBuf};

const BUILT_IN: [&str; 5] = ["select-only", "tpcb", "simple-update", "select1", "many-queries"];

/// A script, and how often it is chosen beside others.
#[derive(Clone)]
pub struct Script {
    pub source: ScriptSource,
    pub weight: u32,
}

/// Where a script's text is.
#[derive(Clone)]
pub enum ScriptSource {
    BuiltIn(&'static str),
    File(SqlFile),
}

/// A user's file of SQL.
#[derive(Clone)]
pub struct SqlFile {
    path: PathBuf,
    pub text: Vec<u8>,
}

impl SqlFile {
    pub fn read(path: &Path) -> Result<Self> {
        match files::read_text(path, limits::TEXT_FILE_BYTES) {
            Ok(text) => Ok(SqlFile { path: path.into(), text }),
            Err(why) => Err(Error::Input(format!("the file {why}"))),
        }
    }

    /// The file's name, without its folder.
    pub fn name(&self) -> String {
        self.path.file_name().unwrap_or_default().display().to_string()
    }
}

impl Script {
    /// Reads `NAME` or `FILE`, with `@WEIGHT` after it as pgbench has it. A file may have an `@` in its name.
    pub fn parse(text: &str) -> Result<Self> {
        let weighted = text.rsplit_once('@').filter(|_| !Path::new(text).exists());
        let weighted =
            weighted.and_then(|(name, weight)| Some((name, weight.trim().parse().ok()?)));
        let (name, weight) = weighted.unwrap_or((text, 1));
        if weight == 0 {
            refuse!("a weight must be above 0");
        }
        let source = match BUILT_IN
            .into_iter()
            .chain(LOCK_WORKLOADS)
            .find(|one| one.eq_ignore_ascii_case(name.trim()))
        {
            Some(name) => ScriptSource::BuiltIn(name),
            None => ScriptSource::File(SqlFile::read(name.as_ref()).map_err(|error| {
                let names = [&BUILT_IN[..], &LOCK_WORKLOADS].concat().join(", ");
                Error::Input(format!("it is not one of {names}, and {error}"))
            })?),
        };
        Ok(Script { source, weight })
    }

    pub fn name(&self) -> String {
        match &self.source {
            ScriptSource::BuiltIn(name) => name.to_string(),
            ScriptSource::File(file) => file.name(),
        }
    }

    /// Whether it is the built-in one of any of these `names`.
    pub fn is_any(&self, names: &[&str]) -> bool {
        matches!(self.source, ScriptSource::BuiltIn(name) if names.contains(&name))
    }

    /// Its text under this `protocol`, unless pgbench has it built in.
    pub fn text(&self, protocol: QueryMode) -> Option<Vec<u8>> {
        match &self.source {
            ScriptSource::BuiltIn("select1") => Some(b"SELECT 1;\n".into()),
            ScriptSource::BuiltIn("many-queries") => Some(many_queries(protocol).into()),
            ScriptSource::BuiltIn(_) => None,
            ScriptSource::File(file) => Some(file.text.clone()),
        }
    }
}

/// A script that runs one of 1,024 queries, whose ten columns are each `int4` or `int8`. Constants
/// would not tell them apart, and tables would each cost a new backend a miss in its catalog cache.
fn many_queries(protocol: QueryMode) -> String {
    const COLUMNS: usize = 10;
    /// The branches that choose the rest of the widths, after these `columns`.
    fn branches(columns: &[&str]) -> String {
        if columns.len() == COLUMNS {
            return format!("SELECT {};\n", columns.join(", "));
        }
        let [narrow, wide] =
            ["NULL::int4", "NULL::int8"].map(|next| branches(&[columns, &[next]].concat()));
        format!("\\if :w{} = 4\n{narrow}\\else\n{wide}\\endif\n", columns.len())
    }
    let widths: String = (0..COLUMNS).map(|n| format!("\\set w{n} 4 * random(1, 2)\n")).collect();
    let columns: Vec<_> = (0..COLUMNS).map(|n| format!("NULL::int:w{n}")).collect();
    match protocol {
        QueryMode::Simple => format!("{widths}SELECT {};\n", columns.join(", ")),
        // A variable is then a parameter, which cannot be a part of a type's name.
        _ => widths + &branches(&[]),
    }
}
