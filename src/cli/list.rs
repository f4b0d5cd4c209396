//! `contend list`: what can be measured.

use super::print::{say, say_json};
use contend_report::{Column, Table, text_table};
use contend_results::Result;
use contend_results::input::distinct;
use contend_round::shape::Shape;
use contend_round::{Contender, Knob, Parameter, Suite};
use serde_json::{Value, json};
use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Arguments {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn main(catalog: &[Suite], arguments: &Arguments) -> Result<ExitCode> {
    if arguments.json {
        say_json(&as_json(catalog)?)?;
    } else {
        catalog.iter().try_for_each(|suite| say(&as_text(suite)))?;
        say("* is in the suite's default selection. The first of each suite is its baseline.")?;
    }
    Ok(ExitCode::SUCCESS)
}

fn as_text(suite: &Suite) -> String {
    let mut contenders = Table::new(["contender", "guarantees", "what it is"].map(Column::words));
    for contender in &suite.contenders {
        let cells =
            [suite.id(contender), contender.guarantees.join(", "), contender.summary.clone()];
        contenders.push(cells).starred = contender.default;
    }
    let mut parameters =
        Table::new(["parameter", "default", "range", "what it is"].map(Column::words));
    for parameter in suite.parameters {
        let Parameter { name, default, kind, help } = *parameter;
        parameters.push([name.into(), default.into(), kind.range(), help.into()]);
    }
    let tables = [contenders, parameters, knobs(suite)];
    let tables: Vec<_> =
        tables.iter().filter(|table| table.has_figures()).map(text_table::table).collect();
    format!("{}: {}\n\n{}\n", suite.name, suite.summary, tables.join("\n\n"))
}

/// The knobs of the suite's contenders. One that several have in common is listed once.
fn knobs(suite: &Suite) -> Table {
    let row = |knob: &Knob| {
        [knob.name.into(), knob.format(knob.default), knob.range_in_words(), knob.help.into()]
    };
    let mut table =
        Table::new(["--tune for", "knob", "default", "range", "what it is"].map(Column::words));
    for cells in distinct(suite.contenders.iter().flat_map(|one| &one.knobs).map(row)) {
        let has = |one: &&Contender| one.knobs.iter().any(|knob| row(knob) == cells);
        let names: Vec<_> = suite.contenders.iter().filter(has).map(|one| &one.name[..]).collect();
        table.push([names.join(", ")].into_iter().chain(cells));
    }
    table
}

fn knob_as_json(knob: &Knob) -> Value {
    json!({
        "name": knob.name,
        "default": knob.default,
        "unit": (knob.unit == contend_round::KnobUnit::Nanoseconds).then_some("ns"),
        "range": knob.range_in_words(),
        "help": knob.help,
    })
}

fn as_json(catalog: &[Suite]) -> Result<Value> {
    let (mut suites, mut contenders) = (Vec::new(), Vec::new());
    for suite in catalog {
        let describe = |parameter: &Parameter| {
            Ok(json!({
                "name": parameter.name,
                "default": parameter.default_value()?,
                "default_shape": parameter.default_shape()?.as_ref().map(Shape::text),
                "unit": parameter.unit(),
                "range": parameter.kind.range(),
                "help": parameter.help,
            }))
        };
        suites.push(json!({
            "name": suite.name,
            "summary": suite.summary,
            "baseline": suite.id(&suite.contenders[0]),
            "parameters": suite.parameters.iter().map(describe).collect::<Result<Vec<_>>>()?,
        }));
        contenders.extend(suite.contenders.iter().map(|contender| {
            json!({
                "id": suite.id(contender),
                "suite": suite.name,
                "summary": contender.summary,
                "guarantees": contender.guarantees,
                "default": contender.default,
                "control": contender.control,
                "knobs": contender.knobs.iter().map(knob_as_json).collect::<Vec<_>>(),
            })
        }));
    }
    Ok(json!({ "suites": suites, "contenders": contenders }))
}
