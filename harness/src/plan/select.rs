//! Turns selectors and settings into the contenders and parameters of each suite.

use super::catalog::{Contender, Suite};
use super::params::Kind;
use super::request::Request;
use crate::error::{Result, refuse};
use crate::input::{distinct, nearest, parse_duration, parse_list, same_name};
use crate::limits;
use crate::results::{CONTROL_SUFFIX, Params, Value};

/// A contender as it takes part in a point.
#[derive(Clone)]
pub struct Entrant<'a> {
    /// The entrant's id in results.
    pub id: String,
    /// The contender that the entrant runs.
    pub contender: &'a Contender,
    /// Whether the entrant is a yardstick, which never wins.
    pub(crate) control: bool,
}

/// What was chosen from one suite.
pub(super) struct Selection<'a> {
    pub suite: &'a Suite,
    /// The chosen contenders, with the baseline first.
    pub entrants: Vec<Entrant<'a>>,
    pub param_sets: Vec<Params>,
}

/// What one selector means.
struct Pick {
    suite: usize,
    contenders: Vec<usize>,
    named_in_full: bool,
}

/// Finds what `selector` means. With `all`, a suite's name means all of its contenders.
fn pick(catalog: &[Suite], selector: &str, all: bool) -> Result<Pick> {
    let (suite_name, name) = selector.split_once('/').unwrap_or((selector, ""));
    let name = name.trim();
    if let Some(suite) = catalog.iter().position(|suite| same_name(suite.name, suite_name)) {
        let chosen =
            catalog[suite].contenders.iter().enumerate().filter(|(_, contender)| match name {
                "" => all || contender.default,
                "*" => true,
                _ => same_name(&contender.name, name),
            });
        let contenders: Vec<_> = chosen.map(|(index, _)| index).collect();
        if !contenders.is_empty() {
            return Ok(Pick { suite, contenders, named_in_full: !["", "*"].contains(&name) });
        }
    }
    refuse!("there is no suite or contender '{selector}'{}", advice(catalog, selector))
}

/// The end of the refusal of `selector`: a name that is close to it, or else what it could be.
fn advice(catalog: &[Suite], selector: &str) -> String {
    let names = catalog.iter().flat_map(|suite| {
        let groups = [suite.name.to_owned(), format!("{}/*", suite.name)];
        groups.into_iter().chain(suite.contenders.iter().map(|contender| suite.id(contender)))
    });
    if let Some(guess) = nearest(selector, names) {
        return format!("; did you mean '{guess}'? `contend list` shows them all");
    }
    let (suite_name, _) = selector.split_once('/').unwrap_or_default();
    if let Some(suite) = catalog.iter().find(|suite| same_name(suite.name, suite_name)) {
        let names: Vec<_> = suite.contenders.iter().map(|one| one.name.as_str()).collect();
        return format!(". The contenders of {} are {}", suite.name, names.join(", "));
    }
    let suites: Vec<_> = catalog.iter().map(|suite| suite.name).collect();
    let for_a_file = match selector.starts_with(['.', '/']) || selector.ends_with(".so") {
        true => ". `contend profile` samples a program, and --plugin takes a library with a lock",
        false => "",
    };
    format!(
        ". Give a suite ({}), or SUITE/NAME as `contend list` shows it{for_a_file}",
        suites.join(", ")
    )
}

fn picks(catalog: &[Suite], selectors: &[String], all: bool) -> Result<Vec<Pick>> {
    let lists = selectors.iter().map(|list| parse_list(list, |one| pick(catalog, one, all)));
    Ok(lists.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
}

pub(super) fn select<'a>(catalog: &'a [Suite], request: &Request) -> Result<Vec<Selection<'a>>> {
    let chosen = match request.selectors.is_empty() {
        true => catalog
            .iter()
            .map(|suite| pick(catalog, suite.name, request.all))
            .collect::<Result<_>>()?,
        false => picks(catalog, &request.selectors, request.all)?,
    };
    let suites = distinct(chosen.iter().map(|pick| pick.suite));
    let has_plugin =
        |suite: &Suite| suite.contenders.iter().any(|contender| contender.plugin.is_some());
    if catalog.iter().any(has_plugin) && !suites.iter().any(|&index| has_plugin(&catalog[index])) {
        refuse!("--plugin adds nothing to the selected suites; select mutex");
    }
    let baselines = picks(catalog, &request.baselines, false)?;
    for (index, baseline) in baselines.iter().enumerate() {
        let suite = catalog[baseline.suite].name;
        if !baseline.named_in_full {
            refuse!("--baseline needs one contender, not all of '{suite}'");
        } else if !suites.contains(&baseline.suite) {
            refuse!("--baseline is in the suite '{suite}', which is not selected");
        } else if baselines[..index].iter().any(|earlier| earlier.suite == baseline.suite) {
            refuse!("--baseline is given twice for the suite '{suite}'");
        }
    }
    check_settings(
        &suites.iter().map(|&index| &catalog[index]).collect::<Vec<_>>(),
        &request.settings,
    )?;

    let selection = |index: usize| {
        let suite = &catalog[index];
        let named =
            baselines.iter().chain(&chosen).find(|pick| pick.suite == index && pick.named_in_full);
        let baseline = named.map_or(0, |pick| pick.contenders[0]);
        let others = chosen
            .iter()
            .filter(|pick| pick.suite == index)
            .flat_map(|pick| pick.contenders.clone());
        let plugins = (0..suite.contenders.len())
            .filter(|&position| suite.contenders[position].plugin.is_some());
        let mut entrants: Vec<_> = distinct([baseline].into_iter().chain(others).chain(plugins))
            .into_iter()
            .map(|position| &suite.contenders[position])
            .map(|contender| Entrant {
                id: suite.id(contender),
                contender,
                control: contender.control,
            })
            .collect();
        if request.control {
            let id = format!("{}{CONTROL_SUFFIX}", entrants[0].id);
            entrants.insert(1, Entrant { id, contender: entrants[0].contender, control: true });
        }
        Ok(Selection { suite, entrants, param_sets: every_case(suite, request)? })
    };
    suites.into_iter().map(selection).collect()
}

/// Refuses a setting that none of `suites` would use.
fn check_settings(suites: &[&Suite], settings: &[(String, String)]) -> Result<()> {
    let known =
        distinct(suites.iter().flat_map(|suite| suite.parameters).map(|parameter| parameter.name));
    for (key, values) in settings {
        // A suite without a hold does hold for no time, so asking for that is no mistake.
        let no_hold = same_name(key, "hold") && parse_duration(values).is_ok_and(|ns| ns == 0.0);
        if !no_hold && !known.iter().any(|name| same_name(name, key)) {
            let names: Vec<_> = suites.iter().map(|suite| suite.name).collect();
            let guess = nearest(key, &known)
                .map_or(".".into(), |guess| format!("; did you mean '{guess}'?"));
            refuse!(
                "'{key}' is not a parameter of {}{guess} --set takes {}",
                names.join(" or "),
                known.join(", ")
            );
        }
    }
    Ok(())
}

/// The parameter sets of each of the suite's default workloads, as changed by the request's settings.
/// A request that names no suite has time for only the first of each.
fn every_case(suite: &Suite, request: &Request) -> Result<Vec<Params>> {
    const ONLY_DEFAULTS: &[&[(&str, &str)]] = &[&[]];
    let (settings, mut sets) = (&request.settings, Vec::<Params>::new());
    let cases = suite.replay.map_or(ONLY_DEFAULTS, |replay| replay.cases);
    for case in if request.selectors.is_empty() && !request.all { &cases[..1] } else { cases } {
        let unset =
            case.iter().filter(|(key, _)| !settings.iter().any(|(set, _)| same_name(set, key)));
        let all: Vec<_> = unset
            .map(|&(key, value)| (key.into(), value.into()))
            .chain(settings.to_vec())
            .collect();
        let new: Vec<_> =
            param_sets(suite, &all)?.into_iter().filter(|set| !sets.contains(set)).collect();
        sets.extend(new);
    }
    Ok(sets)
}

/// Every combination of the values given for the suite's parameters.
fn param_sets(suite: &Suite, settings: &[(String, String)]) -> Result<Vec<Params>> {
    let mut sets = vec![Params::default()];
    for parameter in suite.parameters {
        let mut values = Vec::new();
        for (_, list) in settings.iter().filter(|(key, _)| same_name(key, parameter.name)) {
            values.extend(parse_list(list, |text| parameter.parse(text))?);
        }
        let applies = |set: &Params| match parameter.kind {
            Kind::Folder(key, word) => set.is(key, word),
            _ => true,
        };
        if let (Kind::Folder(key, word), false) =
            (parameter.kind, values.is_empty() || sets.iter().any(applies))
        {
            refuse!("{} is used only with --set {key}={word}", parameter.name);
        }
        if values.is_empty() {
            values.push(parameter.default_value()?);
        }
        if sets.len() * values.len() > limits::POINTS {
            refuse!(
                "the parameter lists combine into more than the limit of {} points",
                limits::POINTS
            );
        }
        let values = distinct(values);
        let extend = |set: Params| -> Vec<_> {
            let with = |value: &Value| {
                Params(
                    set.0
                        .clone()
                        .into_iter()
                        .chain([(parameter.name.into(), value.clone())])
                        .collect(),
                )
            };
            if applies(&set) { values.iter().map(with).collect() } else { vec![set] }
        };
        sets = sets.into_iter().flat_map(extend).collect();
    }
    Ok(sets)
}
