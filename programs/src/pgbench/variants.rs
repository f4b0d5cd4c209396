//! The builds and settings to compare.

use super::values::{split, unquoted};
use contend_results::input::distinct;
use contend_results::{CONTROL_SUFFIX, Error, Result, refuse};
use std::path::{Path, PathBuf};

const PROGRAMS: [&str; 4] = ["initdb", "postgres", "psql", "pgbench"];
/// The setting that lists the libraries to load at the start.
pub const PRELOAD: &str = "shared_preload_libraries";
/// Each is a running server.
const MOST_VARIANTS: usize = 64;
/// Settings that keep a cluster to itself.
const OURS: [&str; 8] = [
    "listen_addresses",
    "port",
    "unix_socket_directories",
    "data_directory",
    "config_file",
    "hba_file",
    "external_pid_file",
    "max_connections",
];

/// One build with one choice of settings.
#[derive(Clone)]
pub struct ServerVariant {
    pub name: String,
    pub programs: PathBuf,
    pub settings: Vec<(String, String)>,
    pub control: bool,
    /// Whether its `initdb` would turn on checksums, as it does from release 18, where a rival's would not.
    pub must_drop_checksums: bool,
    /// The libraries that only some variants preload, and which must not be added to the others.
    compared_libraries: Vec<String>,
}

impl ServerVariant {
    /// The libraries that it asks to have preloaded.
    pub fn libraries(&self) -> Option<&str> {
        let given = self.settings.iter().rfind(|(name, _)| name == PRELOAD);
        given.map(|(_, list)| list.as_str()).filter(|list| !list.trim().is_empty())
    }

    /// The further modules that its settings may belong to, as those with a dot do.
    pub fn implied_modules(&self) -> Vec<&str> {
        let is_listed = |module| {
            self.libraries().is_some_and(|list| list.split(',').any(|one| one.trim() == module))
        };
        let modules = self.settings.iter().filter_map(|(name, _)| Some(name.split_once('.')?.0));
        distinct(modules.filter(|&module| {
            !self.compared_libraries.iter().any(|one| one == module)
                && !module.is_empty()
                && !is_listed(module)
        }))
    }
}

fn setting(flag: &str, text: &str) -> Result<(String, String)> {
    let Some((name, value)) = text
        .split_once('=')
        .map(|(name, value)| (name.trim().to_lowercase().replace('-', "_"), value.trim()))
    else {
        refuse!("{flag}: '{text}' is not SETTING=VALUE");
    };
    match OURS.contains(&name.as_str()) {
        true => Err(Error::Input(format!("{flag}: contend sets {name} itself"))),
        false => Ok((name, value.into())),
    }
}

fn programs(folder: &Path) -> Result<PathBuf> {
    let missing = PROGRAMS.into_iter().find(|program| !folder.join(program).is_file());
    match (missing, std::path::absolute(folder)) {
        (None, Ok(folder)) => Ok(folder),
        _ => Err(Error::Input(format!(
            "--pg: there is no {} in '{}'; give the folder that `pg_config --bindir` prints",
            missing.unwrap_or(PROGRAMS[0]),
            folder.display()
        ))),
    }
}

/// Whether the `initdb` among these `programs` turns checksums on by default, and so has an option against that.
fn has_checksums(programs: &Path) -> bool {
    let help = std::process::Command::new(programs.join("initdb")).arg("--help").output();
    help.is_ok_and(|help| String::from_utf8_lossy(&help.stdout).contains("--no-data-checksums"))
}

/// Every build with every combination of what is to `vary`, and all that is `set`.
pub fn variants(
    builds: &[PathBuf],
    vary: &[String],
    set: &[String],
    control: bool,
) -> Result<Vec<ServerVariant>> {
    let fixed =
        |text: &String| setting("--set", text).map(|(name, value)| (name, unquoted(&value)));
    let settings = set.iter().map(fixed).collect::<Result<Vec<_>>>()?;
    let build = |folder: &PathBuf| {
        let name = if builds.len() > 1 || vary.is_empty() {
            folder.display().to_string()
        } else {
            String::new()
        };
        Ok(ServerVariant {
            name,
            programs: programs(folder)?,
            settings: settings.clone(),
            control: false,
            must_drop_checksums: false,
            compared_libraries: Vec::new(),
        })
    };
    let mut variants = builds.iter().map(build).collect::<Result<Vec<_>>>()?;
    let with_checksums: Vec<_> =
        variants.iter().map(|variant| has_checksums(&variant.programs)).collect();
    for (variant, has) in variants.iter_mut().zip(&with_checksums) {
        variant.must_drop_checksums = *has && with_checksums.contains(&false);
    }
    let mut varied = Vec::new();
    for text in vary {
        let (name, values) = setting("--vary", text)?;
        let values = split(&values).map_err(|error| Error::Input(format!("--vary: {error}")))?;
        if varied.contains(&name) {
            refuse!("--vary: {name} is given twice; write {name}=a,b");
        }
        varied.push(name.clone());
        let lists = values.iter().filter(|_| name == PRELOAD).flat_map(|list| list.split(','));
        let libraries: Vec<_> = lists.map(|library| library.trim().to_owned()).collect();
        let with = |variant: &ServerVariant, value: &String| ServerVariant {
            name: format!(
                "{} {name}={}",
                variant.name,
                if value.is_empty() { "''" } else { value }
            )
            .trim()
            .into(),
            compared_libraries: [&variant.compared_libraries[..], &libraries].concat(),
            settings: [&variant.settings[..], &[(name.clone(), value.clone())]].concat(),
            ..variant.clone()
        };
        variants = variants
            .iter()
            .flat_map(|variant| values.iter().map(|value| with(variant, value)))
            .collect();
        if variants.len() > MOST_VARIANTS {
            refuse!("that makes more than the limit of {MOST_VARIANTS} variants");
        }
    }
    if distinct(variants.iter().map(|variant| &variant.name)).len() < variants.len() {
        refuse!("a variant is given twice; --control measures the first twice");
    }
    if control {
        variants.insert(
            1,
            ServerVariant {
                name: format!("{}{CONTROL_SUFFIX}", variants[0].name),
                control,
                ..variants[0].clone()
            },
        );
    }
    Ok(variants)
}
