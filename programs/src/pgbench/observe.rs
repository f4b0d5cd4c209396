//! Watches a run of pgbench: the host's CPUs, the server's profile, and its wait events.

use super::cluster::Cluster;
use super::process::Process;
use crate::profile::{Profiler, Scope};
use contend_report::ProgramWarning;
use contend_results::{Figures, Result};
use contend_round::cpu_times_during;
use std::collections::BTreeMap;
use std::process::Command;

/// Nanoseconds of user, system and idle time.
#[derive(Default)]
pub struct CpuTimes([f64; 3]);

impl CpuTimes {
    /// Adds what `cpus` do during `work`.
    pub fn during<R>(&mut self, cpus: &[usize], work: impl FnOnce() -> R) -> R {
        let (result, times) = cpu_times_during(work);
        for time in cpus.iter().filter_map(|cpu| times.get(cpu)) {
            let parts = [time.user_ns, time.system_ns + time.interrupt_ns, time.idle_ns];
            self.0.iter_mut().zip(parts).for_each(|(sum, part)| *sum += part);
        }
        result
    }

    pub fn shares(&self) -> Option<Figures> {
        let all: f64 = self.0.iter().sum();
        let share = |(name, ns): (&str, f64)| (name.into(), Some(ns / all));
        (all > 0.0).then(|| ["user", "system", "idle"].into_iter().zip(self.0).map(share).collect())
    }
}

/// Frees the sampler from the timeouts that the user has set, and gives its process.
const NO_TIMEOUTS: &str =
    "SELECT pg_backend_pid() WHERE 0 < (SELECT count(set_config(name, '0', false))
    FROM pg_settings WHERE name IN ('statement_timeout', 'transaction_timeout'))";

/// Looks at every client's backend fifty times a second. A snapshot would show the first look for ever.
const SAMPLER: &str = "CREATE FUNCTION pg_temp.sample(seconds float) RETURNS SETOF text AS $$
    DECLARE deadline timestamptz := clock_timestamp() + seconds * interval '1 s';
    BEGIN WHILE clock_timestamp() < deadline LOOP
        PERFORM pg_stat_clear_snapshot(), pg_sleep(0.02);
        RETURN QUERY SELECT coalesce(wait_event_type || ':' || wait_event, 'CPU')
            FROM pg_stat_activity WHERE application_name = 'pgbench';
    END LOOP; END $$ LANGUAGE plpgsql";

/// What the observed runs of one variant saw.
#[derive(Default)]
pub struct BackendSamples {
    /// Samples of each kind of CPU time, and of each wait event.
    kinds: BTreeMap<&'static str, f64>,
    events: BTreeMap<String, f64>,
    pub warnings: Vec<ProgramWarning>,
}

fn shares<K: ToString>(counts: &BTreeMap<K, f64>) -> impl Iterator<Item = (String, f64)> {
    let all: f64 = counts.values().sum();
    counts.iter().map(move |(name, count)| (name.to_string(), count / all))
}

impl BackendSamples {
    /// Runs `bench`, which lasts `seconds`. If perf is refused, that costs only the profile.
    pub fn add(&mut self, cluster: &Cluster, bench: Command, seconds: u64) -> Result<()> {
        let attached = Profiler::attach(cluster.postmaster(), Scope::Cpu);
        let mut profiler = attached
            .map_err(|error| self.warnings.push(ProgramWarning::NoProfile(error.to_string())))
            .ok();
        let counts =
            format!("SELECT event, count(*) FROM pg_temp.sample({seconds}) event GROUP BY 1");
        let sampler = Process::start(cluster.psql(&[NO_TIMEOUTS, SAMPLER, &counts]))?;
        cluster.run(bench, || profiler.iter_mut().for_each(Profiler::collect))?;
        let printed = cluster.finish(sampler, || ())?;
        for (event, count) in printed.lines().filter_map(|line| line.rsplit_once('|')) {
            *self.events.entry(event.into()).or_default() += count.parse().unwrap_or(0.0);
        }
        if let Some(profiler) = profiler {
            let profile = profiler.finish(printed.lines().next().and_then(|pid| pid.parse().ok()));
            for (kind, share) in profile.cpu_share.into_iter().flatten() {
                *self.kinds.entry(kind).or_default() += share * profile.samples as f64;
            }
            self.warnings.extend(profile.warnings);
        }
        Ok(())
    }

    pub fn cpu_share(&self) -> Option<Figures> {
        (!self.kinds.is_empty())
            .then(|| shares(&self.kinds).map(|(kind, share)| (kind, Some(share))).collect())
    }

    pub fn wait_events(&self) -> BTreeMap<String, f64> {
        shares(&self.events).collect()
    }
}
