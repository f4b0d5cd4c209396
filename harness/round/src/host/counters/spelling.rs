//! Reads and writes events as `perf` spells them.

use super::event::{self, Encoding, Event};
use super::pmu::{PMUS, Pmu};
use contend_results::input::{distinct, same_name};
use contend_results::{Result, limits, refuse};

/// The generic hardware events, and the software events, in the kernel's order.
const GENERIC: [&str; 10] = [
    "cycles",
    "instructions",
    "cache-references",
    "cache-misses",
    "branches",
    "branch-misses",
    "bus-cycles",
    "stalled-cycles-frontend",
    "stalled-cycles-backend",
    "ref-cycles",
];
const SOFTWARE: [&str; 7] = [
    "cpu-clock",
    "task-clock",
    "page-faults",
    "context-switches",
    "cpu-migrations",
    "minor-faults",
    "major-faults",
];

/// The words of an encoding's `config`, which every PMU takes as terms.
const WORDS: [&str; 3] = ["config", "config1", "config2"];

/// What `perf stat -e` takes for `event`, on each kind of core.
pub(super) fn codes(event: &Event, pmus: &[Pmu]) -> Vec<String> {
    let pmu = |source: u32| Some(&pmus.iter().find(|pmu| pmu.source == source)?.name);
    let code = |Encoding { cpus, source, config }: &Encoding| match (*source, *config) {
        (event::HARDWARE, [number, ..]) => {
            let name = GENERIC.get(number as u32 as usize)?;
            let kind = pmu((number >> 32) as u32);
            Some(kind.map_or(name.to_string(), |pmu| format!("{pmu}/{name}/")))
        }
        (event::SOFTWARE, [number, ..]) if number < SOFTWARE.len() as u64 => {
            Some(SOFTWARE[number as usize].into())
        }
        (event::RAW, [code, 0, 0]) if cpus.is_empty() => Some(format!("r{code:x}")),
        _ => {
            let set =
                WORDS.iter().zip(config).filter(|&(&word, &bits)| word == WORDS[0] || bits != 0);
            let terms: Vec<_> = set.map(|(word, bits)| format!("{word}={bits:#x}")).collect();
            Some(format!("{}/{}/", pmu(*source)?, terms.join(",")))
        }
    };
    event.encodings.iter().filter_map(code).collect()
}

/// Parses lists of events for this host.
pub fn parse_events(lists: &[String]) -> Result<Vec<Event>> {
    let parsed = lists.iter().flat_map(|list| split(list)).map(|text| parse(text.trim(), &PMUS));
    let events = distinct(parsed.collect::<Result<Vec<_>>>()?);
    if events.len() > limits::EVENTS {
        refuse!("--event takes at most {} events", limits::EVENTS);
    } else if distinct(events.iter().map(|event| &event.name)).len() < events.len() {
        refuse!("--event gives two different events one name");
    }
    Ok(events)
}

/// Splits at the commas that are outside slashes.
fn split(list: &str) -> impl Iterator<Item = &str> {
    let mut inside = false;
    list.split(move |c| {
        inside ^= c == '/';
        c == ',' && !inside
    })
}

fn parse(text: &str, pmus: &[Pmu]) -> Result<Event> {
    let number =
        |names: &[&str]| names.iter().position(|name| same_name(name, text)).map(|n| n as u64);
    let raw = text
        .strip_prefix('r')
        .and_then(|hex| u64::from_str_radix(hex.trim_start_matches("0x"), 16).ok());
    if let Some(number) = number(&GENERIC) {
        return Ok(Event::generic(text, number, pmus));
    } else if let Some(number) = number(&SOFTWARE) {
        return Ok(Event::software(text, number));
    } else if let Some(code) = raw {
        return Ok(Event::raw(text, code, pmus));
    }
    let (terms, sources): (_, Vec<_>) = match text.split_once('/') {
        Some((source, terms)) => {
            let named = |pmu: &&Pmu| pmu.name == source || (source == "cpu" && pmu.core);
            (terms.trim_end_matches('/'), pmus.iter().filter(named).collect())
        }
        None => (text, pmus.iter().filter(|pmu| pmu.lookup("events", text).is_some()).collect()),
    };
    if sources.is_empty() {
        let names: Vec<_> = pmus.iter().map(|pmu| pmu.name.as_str()).collect();
        refuse!(
            "--event: this host has no '{text}'. Give a raw code such as r04d2, terms such as \
             cpu/event=0xd2,umask=4/, or a name under /sys/bus/event_source/devices/*/events; \
             its sources are {}",
            names.join(", ")
        );
    }
    let mut event = Event { name: text.into(), encodings: Vec::new() };
    for pmu in sources {
        if pmu.lookup(".", "cpumask").is_some() {
            refuse!(
                "--event '{text}': {} counts for a whole socket, and not for a thread",
                pmu.name
            );
        }
        let mut config = [0; 3];
        for term in terms.split(',').map(str::trim) {
            if let Some(name) = term.strip_prefix("name=") {
                if name.is_empty()
                    || name.ends_with("_ns")
                    || GENERIC.iter().chain(&SOFTWARE).any(|ours| same_name(ours, name))
                {
                    refuse!(
                        "--event '{text}': that name is empty or reserved, as are all that end in _ns"
                    );
                }
                event.name = name.into();
                continue;
            }
            for term in pmu.lookup("events", term).unwrap_or(term.into()).split(',') {
                if let Err(why) = apply(term, pmu, &mut config) {
                    refuse!("--event '{text}': {why}");
                }
            }
        }
        event.encodings.push(Encoding::on(pmu, config));
    }
    Ok(event)
}

/// Puts `key=value` into the bits that the PMU's format names, such as `config:0-7,32-35`.
fn apply(term: &str, pmu: &Pmu, config: &mut [u64; 3]) -> Result<(), String> {
    let (key, text) = term.split_once('=').unwrap_or((term, "1"));
    let value = text.strip_prefix("0x").map_or(text.parse(), |hex| u64::from_str_radix(hex, 16));
    let mut value = value.map_err(|_| format!("'{text}' is not a number"))?;
    let format =
        if WORDS.contains(&key) { Some(format!("{key}:0-63")) } else { pmu.lookup("format", key) };
    let field = format.and_then(|format| {
        let (word, bits) = format.split_once(':')?;
        Some((
            WORDS.iter().position(|&name| name == word)?,
            contend_results::input::parse_cpus(bits).ok()?,
        ))
    });
    let (word, bits) = field.ok_or(format!("{} has no event or term '{key}'", pmu.name))?;
    for bit in bits.into_iter().filter(|&bit| bit < 64) {
        config[word] = config[word] & !(1 << bit) | (value & 1) << bit;
        value >>= 1;
    }
    if value == 0 { Ok(()) } else { Err(format!("{text} is too large for '{key}'")) }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Two kinds of core, with AMD's split event field.
    fn on_hybrid<T>(with: impl Fn(&[Pmu]) -> T) -> T {
        let devices = tempfile::tempdir().unwrap();
        for (name, source, cpus) in [("cpu_core", "4", "0-3"), ("cpu_atom", "10", "4-7")] {
            for (file, contents) in [
                ("type", source),
                ("cpus", cpus),
                ("format/event", "config:0-7,32-35"),
                ("format/umask", "config:8-15"),
                ("format/ldlat", "config1:0-15"),
                ("events/mem-loads", "event=0xcd,umask=0x1,ldlat=3"),
            ] {
                let path = devices.path().join(name).join(file);
                std::fs::create_dir_all(path.parent().unwrap()).unwrap();
                std::fs::write(path, contents).unwrap();
            }
        }
        with(&Pmu::all_in(devices.path()))
    }

    fn parsed(text: &str) -> Result<Event> {
        on_hybrid(|pmus| parse(text, pmus))
    }

    #[test]
    fn an_event_is_written_as_perf_takes_it() {
        let written = |text, pmus: &[Pmu]| codes(&parse(text, pmus).unwrap(), pmus).join(" ");
        let plain = ["r04d2", "branch_misses", "page-faults"].map(|text| written(text, &[]));
        assert_eq!(plain, ["r4d2", "branch-misses", "page-faults"]);
        for (text, expected) in [
            ("r04d2", "cpu_core/config=0x4d2/ cpu_atom/config=0x4d2/"),
            ("branch-misses", "cpu_core/branch-misses/ cpu_atom/branch-misses/"),
            ("cpu_atom/mem-loads,ldlat=28/", "cpu_atom/config=0x1cd,config1=0x1c/"),
        ] {
            assert_eq!(on_hybrid(|pmus| written(text, pmus)), expected);
        }
    }

    #[test]
    fn each_spelling_is_encoded_for_each_kind_of_core() {
        let codes = |text| -> Vec<_> {
            parsed(text).unwrap().encodings.iter().map(|one| (one.source, one.config)).collect()
        };
        assert_eq!(codes("r04d2"), [(4, [0x4d2, 0, 0]), (10, [0x4d2, 0, 0])]);
        assert_eq!(
            codes("branch-misses"),
            [(0, [0x4_0000_0005, 0, 0]), (0, [0xA_0000_0005, 0, 0])]
        );
        assert_eq!(codes("mem-loads"), [(4, [0x1cd, 3, 0]), (10, [0x1cd, 3, 0])]);
        assert_eq!(codes("cpu_atom/mem-loads,ldlat=28/"), [(10, [0x1cd, 28, 0])]);
        let named = "cpu_core/event=0x165,umask=4,name=near/";
        assert_eq!(
            (parsed(named).unwrap().name, codes(named)),
            ("near".into(), vec![(4, [0x1_0000_0465, 0, 0])])
        );
        assert_eq!(split("r1,cpu/a=1,b/,c").collect::<Vec<_>>(), ["r1", "cpu/a=1,b/", "c"]);
    }

    #[test]
    fn mistakes_are_named() {
        for (text, cause) in [
            ("hitm", "has no 'hitm'"),
            ("", "has no ''"),
            ("gpu/event=1/", "sources are cpu_core, cpu_atom"),
            ("cpu/evnt=1/", "no event or term 'evnt'"),
            ("cpu/umask=0x100/", "too large"),
            ("cpu/umask=x/", "not a number"),
            ("cpu/event=1,name=cpu_ns/", "reserved"),
            ("cpu/event=1,name=/", "empty"),
        ] {
            assert!(parsed(text).unwrap_err().to_string().contains(cause), "{text}");
        }
    }
}
