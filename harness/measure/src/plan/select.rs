//! Turns selectors into the contenders of each suite.

use super::request::Request;
use super::settings::{Case, check_settings, every_case};
use contend_results::input::{distinct, nearest, parse_list, same_name};
use contend_results::{CONTROL_SUFFIX, Result, refuse};
use contend_round::{Contender, Section, Suite};

/// A contender as it takes part in a point.
#[derive(Clone)]
pub struct Entrant<'a> {
    /// The entrant's id in results.
    pub id: String,
    /// The contender that the entrant runs.
    pub contender: &'a Contender,
    /// Whether the entrant is a yardstick, which never wins.
    pub control: bool,
}

/// What was chosen from one suite.
pub(super) struct Selection<'a> {
    pub suite: &'a Suite,
    /// The chosen contenders, with the baseline first.
    pub entrants: Vec<Entrant<'a>>,
    pub cases: Vec<Case>,
    /// What a reader must know about these contenders.
    pub caveats: Vec<String>,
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

/// The contender that `id` names in full, and the index of its suite.
pub(super) fn pick_one<'a>(catalog: &'a [Suite], id: &str) -> Result<(usize, &'a Contender)> {
    match pick(catalog, id, false)? {
        Pick { suite, contenders, named_in_full: true } => {
            Ok((suite, &catalog[suite].contenders[contenders[0]]))
        }
        _ => refuse!("'{id}' must name one contender, as SUITE/NAME"),
    }
}

/// The end of the refusal of `selector`: a name that is close to it, or else what it could be.
fn advice(catalog: &[Suite], selector: &str) -> String {
    if selector.contains('=') && selector.contains(':') {
        return format!(". To set a knob, give --tune {selector}");
    }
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
    let has_library = |suite: &Suite| suite.section.as_ref().and_then(Section::library).is_some();
    let with_library = catalog.iter().find(|suite| has_library(suite));
    let chosen = match request.selectors.is_empty() {
        true => catalog
            .iter()
            .filter(|suite| with_library.is_none() || has_library(suite))
            .map(|suite| pick(catalog, suite.name, request.all))
            .collect::<Result<_>>()?,
        false => picks(catalog, &request.selectors, request.all)?,
    };
    let suites = distinct(chosen.iter().map(|pick| pick.suite));
    let has_plugin =
        |suite: &Suite| suite.contenders.iter().any(|contender| contender.plugin.is_some());
    if let Some(suite) = catalog.iter().find(|suite| has_plugin(suite))
        && !suites.iter().any(|&index| has_plugin(&catalog[index]))
    {
        refuse!("--plugin adds nothing to the selected suites; select {}", suite.name);
    }
    if let Some(suite) = with_library
        && !suites.iter().any(|&index| has_library(&catalog[index]))
    {
        refuse!("--section is used by none of the selected suites; select {}", suite.name);
    }
    let unselected = (0..catalog.len()).filter(|index| !suites.contains(index));
    for suite in unselected.map(|index| &catalog[index]) {
        if suite.contenders.iter().any(Contender::is_variant) {
            refuse!("--tune is for the suite '{}', which is not selected", suite.name);
        }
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
        let added = (0..suite.contenders.len()).filter(|&position| {
            suite.contenders[position].plugin.is_some() || suite.contenders[position].is_variant()
        });
        let mut entrants: Vec<_> = distinct([baseline].into_iter().chain(others).chain(added))
            .into_iter()
            .map(|position| &suite.contenders[position])
            .map(|contender| Entrant {
                id: suite.id(contender),
                contender,
                control: contender.control,
            })
            .collect();
        let mut caveats: Vec<_> =
            entrants.iter().filter_map(|entrant| entrant.contender.caveat.clone()).collect();
        if let Some(section) = &suite.section {
            let named = |pick: &&Pick| pick.suite == index && pick.named_in_full;
            let named = baselines.iter().chain(&chosen).filter(named);
            let named: Vec<_> = named.map(|pick| &suite.contenders[pick.contenders[0]]).collect();
            caveats.extend(fit_to_section(suite, section, &named, &mut entrants)?);
        }
        if request.control {
            let id = format!("{}{CONTROL_SUFFIX}", entrants[0].id);
            entrants.insert(1, Entrant { id, contender: entrants[0].contender, control: true });
        }
        Ok(Selection { suite, entrants, cases: every_case(suite, request)?, caveats })
    };
    suites.into_iter().map(selection).collect()
}

/// Leaves out the `entrants` that cannot guard `section`, and refuses those that were `named`.
/// Gives what a reader must be told.
fn fit_to_section(
    suite: &Suite,
    section: &Section,
    named: &[&Contender],
    entrants: &mut Vec<Entrant>,
) -> Result<Vec<String>> {
    const WHY: &str = "its readers may see a write under way, or a copy of the data";
    if let Some(contender) = named.iter().find(|contender| contender.optimistic) {
        refuse!("{} cannot guard your own section: {WHY}", suite.id(contender));
    }
    let left_out = entrants.extract_if(.., |entrant| entrant.contender.optimistic);
    let mut caveats: Vec<_> = left_out
        .map(|entrant| {
            format!("{} is left out, since it cannot guard your own section: {WHY}.", entrant.id)
        })
        .collect();
    if !section.reads && suite.parameters.iter().any(|parameter| parameter.name == "reads") {
        caveats.push(format!(
            "The section '{}' has no read, so readers in {} run none of it.",
            section.name, suite.name
        ));
    }
    Ok(caveats)
}
