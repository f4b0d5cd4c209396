//! Turns `--tune` into variants of contenders.

use super::select::pick_one;
use contend_results::input::{nearest, parse_list, same_name};
use contend_results::{Error, Result, limits, refuse};
use contend_round::remedy::{HOLD, SHARDS};
use contend_round::{Contender, Knob, Suite};

/// Adds to `catalog` the variants that `spec` describes, as in `mutex/cna:batch=64,1024`. Several
/// knobs, each after a colon, give every combination of their values.
pub fn add_variants(catalog: &mut [Suite], spec: &str) -> Result<()> {
    let (suite, variants) =
        variants(catalog, spec).map_err(|error| Error::Input(format!("--tune: {error}")))?;
    let contenders = &mut catalog[suite].contenders;
    for variant in variants {
        if contenders.iter().all(|known| known.name != variant.name) {
            contenders.push(variant);
        }
    }
    Ok(())
}

/// The index of the suite that `spec` is about, and its variants.
fn variants(catalog: &[Suite], spec: &str) -> Result<(usize, Vec<Contender>)> {
    const FORM: &str = "is not SUITE/NAME:KNOB=LIST, as in mutex/cna:batch=64,1024";
    let Some((id, settings)) = spec.split_once(':') else { refuse!("'{spec}' {FORM}") };
    let (suite, original) = pick_one(catalog, id)?;
    let id = catalog[suite].id(original);
    let mut variants = vec![Contender { default: false, ..original.clone() }];
    for setting in settings.split(':') {
        let Some((name, list)) = setting.split_once('=') else { refuse!("'{spec}' {FORM}") };
        let knob = find_knob(&id, original, name.trim())?;
        if list.contains('=') {
            refuse!("in '{spec}', put a colon before each knob; commas separate one knob's values");
        } else if variants[0].tuning.0.contains_key(knob.name) {
            refuse!("'{spec}' sets {} twice", knob.name);
        }
        let values = parse_list(list, |text| knob.parse(text))?;
        if variants.len() * values.len() > limits::VARIANTS {
            refuse!("'{spec}' makes more than the limit of {} variants", limits::VARIANTS);
        }
        let set = |variant: &Contender, value: u32| {
            let mut variant = variant.clone();
            variant.name += &format!(":{}={}", knob.name, knob.format(value));
            variant.tuning.0.insert(knob.name.into(), value);
            variant.control |= variant.tuning.is_remedy();
            variant
        };
        variants = (variants.iter())
            .flat_map(|variant| values.iter().map(|&value| set(variant, value)))
            .collect();
    }
    variants.iter().try_for_each(check_bounds)?;
    Ok((suite, variants))
}

fn find_knob<'a>(id: &str, contender: &'a Contender, name: &str) -> Result<&'a Knob> {
    if let Some(knob) = contender.knobs.iter().find(|knob| same_name(knob.name, name)) {
        return Ok(knob);
    } else if let Some(knob) = [SHARDS, HOLD].iter().find(|knob| same_name(knob.name, name)) {
        refuse!("{} needs --replay, and a mutex, rwlock/pthread or rwlock/lwlock", knob.name);
    } else if contender.knobs.is_empty() {
        refuse!("{id} has no knobs; `contend list` shows the contenders that have some");
    }
    let names: Vec<_> = contender.knobs.iter().map(|knob| knob.name).collect();
    let guess =
        nearest(name, &names).map_or(".".into(), |guess| format!("; did you mean '{guess}'?"));
    refuse!("{id} has no knob '{name}'{guess} It has {}", names.join(", "))
}

/// Refuses a variant in which the lower end of some range is above the upper.
fn check_bounds(Contender { name, knobs, tuning, .. }: &Contender) -> Result<()> {
    let named = |name: &str| knobs.iter().find(|knob| knob.name == name);
    let mut pairs = Vec::new();
    for knob in knobs {
        pairs.extend(knob.at_most.and_then(named).map(|upper| (knob, upper)));
        if let Some([least, most]) = knob.between.filter(|_| tuning.given(knob).is_some()) {
            pairs.extend(named(least).map(|lower| (lower, knob)));
            pairs.extend(named(most).map(|upper| (knob, upper)));
        }
    }
    for (lower, upper) in pairs {
        if tuning.get(lower) > tuning.get(upper) {
            let [low, high] = [lower, upper].map(|knob| knob.format(tuning.get(knob)));
            refuse!(
                "in {name}, {} is {low} and {} is {high}, which is backwards; set both",
                lower.name,
                upper.name
            );
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::tests::catalog;

    const LONGEST: Knob = Knob::duration("longest", 2000, 1, "");

    fn names_after(specs: &[&str]) -> Result<Vec<String>> {
        let mut catalog = catalog();
        let shortest = Knob::duration("shortest", 1000, 1, "").at_most(&LONGEST);
        catalog[0].contenders[0].knobs =
            vec![Knob::count("spins", 4, 1..=100, ""), shortest, LONGEST];
        specs.iter().try_for_each(|spec| add_variants(&mut catalog, spec))?;
        Ok(catalog[0].contenders[4..].iter().map(|variant| variant.name.clone()).collect())
    }

    #[test]
    fn the_knobs_of_one_spec_multiply_and_specs_add() {
        let names = names_after(&["TOY/a:Spins=1, 2:longest=3000ns", "toy/a:spins=9,9"]).unwrap();
        assert_eq!(names, ["a:spins=1:longest=3us", "a:spins=2:longest=3us", "a:spins=9"]);
    }

    #[test]
    fn bad_specs_name_their_cause() {
        for (spec, cause) in [
            ("toy/a", "is not SUITE/NAME:KNOB=LIST"),
            ("toy/a:spins", "is not SUITE/NAME:KNOB=LIST"),
            ("toy:spins=1", "one contender"),
            ("toy/c:spins=1", "toy/c has no knobs"),
            ("toy/a:spin=1", "did you mean 'spins'? It has spins, shortest, longest"),
            ("toy/a:spins=0", "spins takes 1 to 100, not '0'"),
            ("toy/a:spins=1e12", "spins takes 1 to 100"),
            ("toy/a:spins=1:spins=2", "twice"),
            ("toy/a:spins=1,longest=1ms", "a colon before each knob"),
            ("toy/a:longest=5", "no unit"),
            ("toy/a:longest=5ns", "shortest is 1us and longest is 5ns, which is backwards"),
        ] {
            let message = names_after(&[spec]).unwrap_err().to_string();
            assert!(message.contains(cause), "{spec}: {message}");
        }
    }
}
