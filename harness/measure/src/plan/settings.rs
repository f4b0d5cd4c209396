//! Turns the settings that a user typed into the workloads of each suite.

use super::request::Request;
use contend_results::input::{distinct, nearest, parse_duration, parse_list, same_name};
use contend_results::{Error, Params, RATE, Result, Value, limits, refuse};
use contend_round::shape::{Shape, Shapes};
use contend_round::{Contender, Kind, Suite};

/// A value for each parameter of a suite, and the shapes of those that are not constant.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Case {
    pub params: Params,
    pub shapes: Shapes,
}

impl Case {
    /// The offered rate, if the loop is open.
    pub fn rate(&self) -> Option<f64> {
        self.params.0.contains_key(RATE).then(|| self.params.number(RATE))
    }

    /// This case, with one more parameter.
    fn with(&self, name: &str, (value, shape): &(Value, Option<Shape>)) -> Self {
        let mut case = self.clone();
        case.params.0.insert(name.into(), value.clone());
        case.shapes.extend(shape.clone().map(|shape| (name.into(), shape)));
        case
    }
}

/// Refuses a setting that none of `suites` would use.
pub(super) fn check_settings(suites: &[&Suite], settings: &[(String, String)]) -> Result<()> {
    let known =
        distinct(suites.iter().flat_map(|suite| suite.parameters).map(|parameter| parameter.name));
    for (key, values) in settings {
        // A suite without a hold does hold for no time, so asking for that is no mistake.
        let no_hold = same_name(key, "hold") && parse_duration(values).is_ok_and(|ns| ns == 0.0);
        if !no_hold && !known.iter().any(|name| same_name(name, key)) {
            let names: Vec<_> = suites.iter().map(|suite| suite.name).collect();
            let tunable = suites.iter().find_map(|suite| {
                let has = |one: &&Contender| one.knobs.iter().any(|knob| same_name(knob.name, key));
                Some(suite.id(suite.contenders.iter().find(has)?))
            });
            let guess = match (tunable, nearest(key, &known)) {
                (Some(id), _) => format!(", but a knob: try --tune {id}:{key}={values}."),
                (None, Some(guess)) => format!("; did you mean '{guess}'?"),
                (None, None) => ".".into(),
            };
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
pub(super) fn every_case(suite: &Suite, request: &Request) -> Result<Vec<Case>> {
    const ONLY_DEFAULTS: &[&[(&str, &str)]] = &[&[]];
    let (settings, mut sets) = (&request.settings, Vec::<Case>::new());
    /// A user's section is the work inside the lock, unless more is asked for.
    const NO_HOLD: &[&[(&str, &str)]] = &[&[("hold", "0")]];
    let usual = if suite.section.is_some() { NO_HOLD } else { ONLY_DEFAULTS };
    let cases = suite.experiment.map_or(usual, |experiment| experiment.cases);
    for case in cases {
        let unset =
            case.iter().filter(|(key, _)| !settings.iter().any(|(set, _)| same_name(set, key)));
        let all: Vec<_> = unset
            .map(|&(key, value)| (key.into(), value.into()))
            .chain(settings.to_vec())
            .collect();
        let new: Vec<_> = param_sets(suite, &all, &request.recorded)?
            .into_iter()
            .filter(|set| !sets.contains(set))
            .collect();
        sets.extend(new);
    }
    if request.rates.is_empty() {
        return Ok(sets);
    } else if sets.len() * request.rates.len() > limits::POINTS {
        refuse!(
            "the rates and parameters combine into more than the limit of {} points",
            limits::POINTS
        );
    }
    let rates = distinct(request.rates.iter().map(|&rate| (Value::Number(rate), None)));
    Ok(sets.iter().flat_map(|set| rates.iter().map(|rate| set.with(RATE, rate))).collect())
}

/// Every combination of the values given for the suite's parameters.
fn param_sets(
    suite: &Suite,
    settings: &[(String, String)],
    recorded: &Shapes,
) -> Result<Vec<Case>> {
    let mut sets = vec![Case::default()];
    if let Some(section) = &suite.section {
        sets[0].params.0.insert("section".into(), Value::Word(section.name.clone()));
    }
    for parameter in suite.parameters {
        let mut values = Vec::new();
        for (_, list) in settings.iter().filter(|(key, _)| same_name(key, parameter.name)) {
            let cut_path = list.contains('@') && list.contains(',');
            let parsed = parse_list(list, |text| parameter.parse(text));
            values.extend(parsed.map_err(|error| match cut_path {
                true => Error::Input(format!("{error} (a comma separates values, even in a path)")),
                false => error,
            })?);
        }
        let applies = |set: &Case| match parameter.kind {
            Kind::Folder(key, word) => set.params.is(key, word),
            _ => true,
        };
        if let (Kind::Folder(key, word), false) =
            (parameter.kind, values.is_empty() || sets.iter().any(applies))
        {
            refuse!("{} is used only with --set {key}={word}", parameter.name);
        }
        if let Some(shape) = recorded.get(parameter.name) {
            values = vec![(Value::Number(shape.mean_ns()), Some(shape.clone()))];
        } else if values.is_empty() {
            values.push(parameter.parse(parameter.default)?);
        }
        if sets.len() * values.len() > limits::POINTS {
            refuse!(
                "the parameter lists combine into more than the limit of {} points",
                limits::POINTS
            );
        }
        let values = distinct(values);
        let extend = |set: Case| -> Vec<_> {
            let with = |value| set.with(parameter.name, value);
            if applies(&set) { values.iter().map(with).collect() } else { vec![set] }
        };
        sets = sets.into_iter().flat_map(extend).collect();
    }
    Ok(sets)
}
