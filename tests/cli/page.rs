//! The HTML report, in a real browser, at a phone's width and a desktop's.

mod browser;
pub mod made_up;

use self::browser::Page;
use self::made_up::{CORES, noisy_point, offered, page, point, run, with, with_params};
use super::answer::with_speeds;
use super::*;
use contend_results::{Percentiles, Record, RoleFigures};

fn save(dir: &Path, name: &str, run: &Value) {
    std::fs::write(dir.join(name), run.to_string()).unwrap();
}

#[test]
#[ignore = "needs Chromium; `make test-tools` runs it"]
fn two_hosts_carry_their_names_throughout() {
    let dir = scratch();
    let mut other = with_speeds(&[("mutex/mcs", 2.0)]);
    other["host"]["cpu_model"] = "A <Processor> With A Name That Is Long @ 2.60GHz".into();
    other["host"]["name"] = "db-primary-17.eu-west.example".into();
    save(dir.path(), "graviton.json", &other);
    save(dir.path(), "epyc.json", &with_speeds(&[("mutex/ticket", 2.0)]));
    let page = Page::of(dir.path(), "epyc.json graviton.json");
    assert!(
        page.html.find("epyc says ticket; graviton says mcs").unwrap()
            < page.html.find("The answer").unwrap()
    );
    let summaries: Vec<_> = page.html.split("<summary>").skip(1).collect();
    assert!(
        summaries.len() == 4
            && summaries.iter().all(|one| one.starts_with("<span class=\"name\">"))
    );
    page.check();
}

#[test]
#[ignore = "needs Chromium; `make test-tools` runs it"]
fn thirty_series_and_failed_results_fit() {
    let (dir, mut run) = (scratch(), format_1());
    let mut all = Vec::new();
    for point in results(&run).chunks(9) {
        all.extend_from_slice(point);
        for copy in 0..22 {
            let mut result = point[2 + copy % 6].clone();
            result["id"] = format!("mutex/a_plugin_with_a_long_name:batch={copy}").into();
            if copy % 10 == 0 && result["threads"] == 2 {
                result["status"] = "failed".into();
                result["reason"] = "lost updates: 1000 were made, and the data shows 990".into();
                result["rounds"] = serde_json::json!([]);
                ["ops_per_sec", "vs_baseline", "vs_best"]
                    .iter()
                    .for_each(|key| result[key] = Value::Null);
            }
            all.push(result);
        }
    }
    run["results"] = all.into();
    save(dir.path(), "many.json", &run);
    let page = Page::of(dir.path(), "many.json");
    assert!(page.html.find("lost updates").unwrap() < page.html.find("<table>").unwrap());
    assert!(page.html.contains("<button type=\"button\" value=\"29\""));
    page.check();
}

#[test]
#[ignore = "needs Chromium; `make test-tools` runs it"]
fn a_placement_is_named_by_its_cpus_and_one_extra_point_has_no_chart() {
    let rates = [("s_lock", 1.0), ("mcs", 2.0)];
    let spread = |cpus: &[usize]| {
        with(point(cpus.len(), &rates), |one| {
            (one.placement, one.cpus) = ("spread".into(), cpus.into())
        })
    };
    let shared =
        |threads| with(point(threads, &rates), |one| one.same_placements = vec!["spread".into()]);
    let small = run(1, [spread(&[0]), spread(&[0, 1])]);
    let remote = with(point(2, &rates), |one| one.memory_node = Some(1));
    let big = run(
        2,
        [spread(&[0, CORES]), shared(1), point(2, &rates), point(8, &rates), shared(16), remote],
    );
    page(&[("small", &small), ("big", &big)])
        .shows("summary", "small toy, 1 thread, on one CPU (spread)")
        .shows("summary", "small toy, 2 threads, on one socket (spread)")
        .shows("summary", "big toy, 2 threads, across 2 sockets (spread)")
        .shows("summary", "big toy, 16 threads, across 2 sockets (compact)")
        .shows("summary", "big toy, 2 threads, on one socket (compact), memory on node 1")
        .counts("summary, .answer", "node 0", 0)
        .counts("#run1-answer, #run1-suite-toy", "across", 0)
        .shows("#run2-answer", "Across 2 sockets (spread): 2 threads: use mcs")
        .shows("#run2-suite-toy .chart", "From one socket to 2 sockets (compact)")
        .counts("#run2-suite-toy .chart", "", 1)
        .counts(".answer .chart", "", 1)
        .check();
}

#[test]
#[ignore = "needs Chromium; `make test-tools` runs it"]
fn a_baseline_that_is_kept_has_its_lead_and_a_losing_patch_its_interval() {
    let at = |threads, patch| point(threads, &[("s_lock", 2.0), ("patch", patch), ("slow", 0.02)]);
    let mut run = run(1, [at(1, 1.8), at(2, 1.6)]);
    run.warnings.push("The host is busy; `top` shows why.".into());
    page(&[("run", &run)])
        .shows(
            ".answer",
            "keep s_lock, the best at 2: 1.25 times as fast as the next, patch (99%: 1.24-1.26).",
        )
        .shows("tr", "patch 0.900 0.800 0.796-0.804 at 2")
        .shows("nav a", "1 warning")
        .counts("nav a", "warnings", 0)
        .shows(".warnings code", "top")
        .check();
}

#[test]
#[ignore = "needs Chromium; `make test-tools` runs it"]
fn an_offered_rate_is_answered_in_latencies_and_saturation() {
    let points = [
        offered(1e5, 10, &[("ttas", Some(1_060_000)), ("mcs", Some(573_000))]),
        offered(4e5, 10, &[("ttas", None), ("mcs", Some(2_000_000))]),
        offered(5e6, 2, &[("ttas", None), ("mcs", None)]),
    ];
    page(&[("run", &run(1, points))])
        .shows(
            ".answer",
            "With 2 threads, ttas is saturated: it serves 300k/s of the 400k/s offered.",
        )
        .shows(".answer", "every contender is saturated: the fastest serves 300k/s of the 5.00M/s")
        .shows(".answer", "No contender kept up; offer a lower --rate.")
        .counts(".answer", "would give enough", 0)
        .shows(
            ".answer .bars",
            "latency, to the 99th percentile, with 2 threads Figures ttas 1.06ms mcs * 573us",
        )
        .counts(".bars", "an operation's time", 0)
        .shows("article > .charts table", "ttas 1.06ms 1.05ms-1.07ms mcs * 573us")
        .counts(".legend", "Every figure is a time", 1)
        .counts("p", "* is the advice", 1)
        .shows(".winners td", "all saturated")
        .check();
}

#[test]
#[ignore = "needs Chromium; `make test-tools` runs it"]
fn a_sweep_begins_with_a_map_that_names_each_leader() {
    let at = |point, hold, think| {
        with_params(point, &[("hold", hold), ("think", think), ("lines", 1.0)])
    };
    let points = [
        at(point(2, &[("ttas", 1.0), ("mcs", 2.0)]), 0.0, 0.0),
        at(point(2, &[("ttas", 1.0), ("mcs", 1.015)]), 0.0, 1e3),
        at(noisy_point(2, &[("ttas", 1.0), ("mcs", 1.05)], 0.2), 1e3, 0.0),
        at(point(2, &[("ttas", 2.0), ("mcs", 1.0)]), 1e3, 1e3),
    ];
    let alone = |point: &[Record]| with(point.into(), |one| (one.threads, one.cpus) = (1, vec![0]));
    let points = points.into_iter().flat_map(|point| [alone(&point), point]);
    page(&[("run", &run(1, points))])
        .shows("#answer-toy > h3 + .charts", "What to use: 2 threads")
        .counts(".winners", "What to use: ", 2)
        .shows(".winners tr", "0 mcs mcs? leads, but ttas may be as good")
        .shows(".winners tr", "1us ttas = mcs; mcs leads ttas")
        .shows("summary", "toy, 2 threads, on one socket (compact), hold 1us, think 0")
        .counts("summary", "lines", 0)
        .shows(
            ".answer",
            "keep ttas, within 3% of the best at 2: 0.985 times as fast as mcs (99%: ",
        )
        .check();
}

#[test]
#[ignore = "needs Chromium; `make test-tools` runs it"]
fn merged_runs_say_what_differs_and_explain_an_old_ratio() {
    let at = |point, hold| with_params(point, &[("hold", hold), ("think", 0.0)]);
    let mut old = point(1, &[("ttas", 6.3), ("mcs", 6.3)]);
    old[1].standing.vs_baseline.as_mut().unwrap().ratio = Some(0.769);
    let old = with(old, |one| {
        one.throughput.ops_per_sec.iter_mut().for_each(|rate| rate.mean = None);
        one.throughput.cold_start = true;
    });
    let a = run(1, [at(old, 50.0), at(point(2, &[("ttas", 1.0), ("mcs", 2.0)]), 50.0)]);
    let ahead = |threads| point(threads, &[("ttas", 2.0), ("mcs", 1.0)]);
    let b = run(1, [at(ahead(1), 50.0), at(ahead(2), 60.0), at(ahead(4), 60.0)]);
    let why = "the rates, being medians of rounds, give 1.000; the ratio is of paired slices";
    page(&[("a", &a), ("b", &b)])
        .shows(
            "#agreement li",
            "toy, 2 threads: a, with hold 50ns, says mcs; b, with hold 60ns, says ttas.",
        )
        .shows("#agreement p", "Only b has 1 further case: toy at 4 threads.")
        .shows("#side-by-side .note", &format!("(mcs) in a, {why}"))
        .counts("details .note", why, 1)
        .check();
}

/// A point at which the writers of `pthread` starve, and those of `fair` do not.
fn starving_writers() -> Vec<Record> {
    let role = |ns| {
        let waits = Percentiles {
            p50: Some(ns),
            p99: None,
            p999: None,
            max: 2 * ns,
            max_cut_short: false,
            samples: 50,
            one_in: 1,
            includes_release: false,
        };
        RoleFigures { ops_per_sec: None, wait_ns: Some(waits) }
    };
    with(point(8, &[("fair", 1.0), ("pthread", 2.0)]), |one| {
        let [read, write] =
            if one.name() == "fair" { [300_000, 900_000] } else { [208, 141_000_000] };
        one.observed.roles = [("read".into(), role(read)), ("write".into(), role(write))].into();
    })
}

#[test]
#[ignore = "needs Chromium; `make test-tools` runs it"]
fn the_answer_says_whose_the_long_waits_are() {
    page(&[("run", &run(1, [starving_writers()]))])
        .shows(".answer", "the long waits of pthread are for writes: a median of 141ms, against 208ns for reads. Evidence")
        .check();
}

#[test]
#[ignore = "needs Chromium; `make test-tools` runs it"]
fn the_models_page_agrees_with_itself() {
    let dir = scratch();
    let words = "explain counter/mutex counter/sharded-packed counter/sharded-padded mutex/mcs --threads 1,8 --out model";
    succeed(contend(dir.path(), words).args(["--topology", "pack:4 core:2 pu:1"]));
    Page::of(dir.path(), "model")
        .counts(".answer", "Modelled, not measured. Traffic does not rank speed", 2)
        .shows(".answer .line", "False sharing moves 'shard'")
        .counts(".answer .line", "False sharing", 1)
        .counts("td", "false sharing", 1)
        .shows(".chart.log .ticks", "0")
        .shows(".sockets", "from socket")
        .shows(".sockets .scale", "transfers for each operation")
        .check();
}

#[test]
#[ignore = "needs Chromium; `make test-tools` runs it"]
fn a_recordings_page_has_its_terms_and_the_next_command() {
    Page::of(scratch().path(), replay::RECORDING_1)
        .shows("td", "dear_mu")
        .shows("p", "slept is the share that were mostly spent asleep, and timed is how many")
        .shows("code", "contend run --replay DIR")
        .check();
}
