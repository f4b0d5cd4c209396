//! Names a placement by the CPUs that it got, which its rule alone does not tell: on a host with
//! one socket, `spread` crosses none.

use contend_results::{Cpu, Record, Run};
use std::collections::HashSet;

/// The smallest part of a machine that holds some CPUs. A later variant is a larger part.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Span {
    Cpu,
    Core,
    /// One of a socket's several last-level caches.
    Cache,
    /// A socket that such caches do not divide.
    Socket,
    /// So many caches of one socket.
    Caches(usize),
    Sockets(usize),
}

impl Span {
    /// That of the workers of `record`, if they were pinned to CPUs that `run` describes.
    pub fn of(run: &Run, record: &Record) -> Option<Self> {
        let (all, ids) = (&run.host.topology, record.cpus.iter().collect::<HashSet<_>>());
        let used: Vec<_> = all.iter().filter(|cpu| ids.contains(&cpu.id)).collect();
        let is_pinned = !run.is_trial()
            && !run.suites.get(record.suite()).is_some_and(|notes| notes.real_server);
        let first = used.first().filter(|_| is_pinned && used.len() == ids.len())?;
        let count = |part: fn(&&Cpu) -> usize| used.iter().map(part).collect::<HashSet<_>>().len();
        let is_other_cache = |cpu: &Cpu| cpu.socket == first.socket && cpu.cache != first.cache;
        // A machine that was described without caches has one for each core.
        let has_shared_cache =
            all.windows(2).any(|two| two[0].cache == two[1].cache && two[0].core != two[1].core);
        Some(match (count(|cpu| cpu.socket), count(|cpu| cpu.cache), count(|cpu| cpu.core)) {
            (sockets @ 2.., ..) => Span::Sockets(sockets),
            (.., 2..) if !has_shared_cache => Span::Socket,
            (_, caches @ 2.., _) => Span::Caches(caches),
            (.., 2..) if all.iter().any(is_other_cache) => Span::Cache,
            (.., 2..) => Span::Socket,
            _ if used.len() > 1 => Span::Core,
            _ => Span::Cpu,
        })
    }

    fn noun(self) -> String {
        match self {
            Span::Cpu => "one CPU".into(),
            Span::Core => "one core".into(),
            Span::Cache => "one cache".into(),
            Span::Socket => "one socket".into(),
            Span::Caches(count) => format!("{count} caches of one socket"),
            Span::Sockets(count) => format!("{count} sockets"),
        }
    }

    /// `on one core`, `across 2 sockets`.
    pub fn words(self) -> String {
        format!("{} {}", if self > Span::Socket { "across" } else { "on" }, self.noun())
    }
}

/// Where the workers of `records` were, and the `rule` that `--placement` takes for it:
/// `across 2 sockets (spread)`, or for several thread counts `from one cache to 2 sockets (compact)`.
pub fn placement<'a>(
    run: &Run,
    rule: &str,
    records: impl IntoIterator<Item = &'a Record>,
) -> String {
    let spans: Vec<_> = records.into_iter().filter_map(|record| Span::of(run, record)).collect();
    // Every rule starts with one CPU, so that end would tell none from another.
    let least = spans.iter().filter(|&&span| span != Span::Cpu).min();
    match (least, spans.iter().max()) {
        (Some(least), Some(most)) if least != most => {
            format!("from {} to {} ({rule})", least.noun(), most.noun())
        }
        (_, Some(most)) => format!("{} ({rule})", most.words()),
        _ => format!("placement {rule}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use contend_results::made_up;

    /// The words for points on these `cpus` of a host that has 8 a socket, and 2 a core.
    fn words(cpus_a_cache: usize, cpus: &[&[usize]]) -> String {
        let mut run = made_up::run(Vec::new());
        let cpu = |id| Cpu {
            id,
            core: id / 2,
            cache: id / cpus_a_cache,
            socket: id / 8,
            node: None,
            kind: 0,
        };
        run.host.topology = (0..32).map(cpu).collect();
        let record = |cpus: &&[usize]| Record { cpus: cpus.to_vec(), ..Record::default() };
        placement(&run, "spread", &cpus.iter().map(record).collect::<Vec<_>>())
    }

    #[test]
    fn a_point_is_named_by_its_cpus_whatever_its_rule() {
        assert_eq!(words(4, &[&[3, 3]]), "on one CPU (spread)");
        assert_eq!(words(4, &[&[2, 3]]), "on one core (spread)");
        assert_eq!(words(4, &[&[0, 2]]), "on one cache (spread)");
        assert_eq!(words(8, &[&[0, 2]]), "on one socket (spread)");
        assert_eq!(words(2, &[&[0, 2]]), "on one socket (spread)");
        assert_eq!(words(4, &[&[0, 4]]), "across 2 caches of one socket (spread)");
        assert_eq!(words(4, &[&[0, 8, 2, 24]]), "across 3 sockets (spread)");
        assert_eq!(words(4, &[&[0, 99]]), "placement spread");
    }

    #[test]
    fn a_series_is_named_by_its_ends() {
        assert_eq!(words(4, &[&[0], &[0, 2], &[0, 2, 8]]), "from one cache to 2 sockets (spread)");
        assert_eq!(words(4, &[&[0], &[0, 8]]), "across 2 sockets (spread)");
    }
}
