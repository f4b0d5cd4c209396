//! The advice and its causes, as a reader meets them. Stored results make every figure certain.

use super::page::made_up::{offered, point, printed, run};
use super::*;

/// The fixture, in which each contender of `speeds` is so many times as fast at two threads.
pub fn with_speeds(speeds: &[(&str, f64)]) -> Value {
    let mut run = format_1();
    let scale = |value: &mut Value, factor: f64| *value = (value.as_f64().unwrap() * factor).into();
    let speed = |id: &Value| speeds.iter().find(|(name, _)| id == name).map_or(1.0, |one| one.1);
    for result in
        run["results"].as_array_mut().unwrap().iter_mut().filter(|one| one["threads"] == 2)
    {
        let own = speed(&result["id"]);
        ["median", "low", "high"]
            .iter()
            .for_each(|end| scale(&mut result["ops_per_sec"][end], own));
        for round in result["rounds"].as_array_mut().unwrap() {
            scale(&mut round["ops_per_sec"], own);
        }
        result["winner"] = false.into();
        result["vs_best"] = Value::Null;
        let versus = &mut result["vs_baseline"];
        if !versus.is_null() && own != 1.0 {
            ["ratio", "low", "high"].iter().for_each(|end| scale(&mut versus[end], own));
            versus["verdict"] = if own > 1.0 { "faster" } else { "slower" }.into();
        }
    }
    run
}

/// `report --brief` of `runs`, each saved under its name.
fn brief(runs: &[(&str, &Value)]) -> String {
    let dir = scratch();
    let mut command = contend(dir.path(), "report --brief");
    for (name, run) in runs {
        std::fs::write(dir.path().join(format!("{name}.json")), run.to_string()).unwrap();
        command.arg(format!("{name}.json"));
    }
    text(&succeed(&mut command).stdout)
}

fn assert_says(printed: &str, sentences: &[&str]) {
    let unwrapped = printed.split_whitespace().collect::<Vec<_>>().join(" ");
    for sentence in sentences {
        assert!(unwrapped.contains(sentence), "{sentence}\n{printed}");
    }
}

#[test]
fn the_first_releases_results_get_sound_advice_that_fits_a_mail() {
    let mail = brief(&[("old", &format_1())]);
    assert!(mail.lines().count() <= 40 && mail.lines().all(|line| line.chars().count() <= 72));
    // At two threads `ticket` is the best, by 1.2% and unclear.
    assert_says(
        &mail,
        &[
            "AMD EPYC",
            "$ contend run mutex --threads 1,2",
            "Warning: This is a virtual machine.",
            "1 thread: keep s_lock",
            "2 threads: ticket leads, but s_lock and ttas may be as good or better. Choosing ticket loses at most 2%.",
            "Nothing is shown to beat s_lock",
            "ticket 1.000= 1.012?",
            "(none) no lock",
        ],
    );
    assert!(!mail.contains(": use ") && !mail.contains('\x1b'), "{mail}");
}

#[test]
fn a_change_comes_with_its_margin_and_its_star() {
    let mail = brief(&[("new", &with_speeds(&[("mutex/ticket", 2.0)]))]);
    assert_says(
        &mail,
        &[
            "1 to 2 threads: use ticket, 2.02 times as fast as s_lock at 2 (99%: ",
            "ticket * 1.000= * 2.02",
            "With 2 threads, s_lock is 148ns slower than ticket",
        ],
    );
    assert_eq!(mail.matches("* ").count(), 3, "{mail}");
}

#[test]
fn an_earlier_releases_weaker_contender_is_named_only_with_its_caveat() {
    let renamed = with_speeds(&[("mutex/ticket", 2.0), ("mutex/mcs", 1.4)]).to_string();
    let renamed = renamed.replace("mutex/ticket", "mutex/seqlock").replace("\"mutex", "\"rwlock");
    let mail = brief(&[("old", &serde_json::from_str(&renamed).unwrap())]);
    assert_says(
        &mail,
        &["2 threads: use mcs, 1.39 times", "but its readers do not keep writers out"],
    );
    assert!(!mail.contains("use seqlock"), "{mail}");
}

#[test]
fn merged_runs_begin_with_where_they_differ() {
    let [intel, amd] = ["mutex/ticket", "mutex/mcs"].map(|id| with_speeds(&[(id, 2.0)]));
    let mail = brief(&[("intel", &intel), ("amd", &amd)]);
    assert!(mail.starts_with("Where the runs agree and differ"), "{mail}");
    assert_says(
        &mail,
        &[
            "They differ in 1 case: - mutex, 2 threads: intel says ticket; amd says mcs.",
            "They agree in 1 case: - mutex, 1 thread: ticket is within 3% of the best in intel and amd.",
        ],
    );
}

#[test]
fn runs_do_not_differ_for_having_measured_other_contenders() {
    let first = with_speeds(&[("mutex/ticket", 2.0)]);
    let second =
        serde_json::from_str(&first.to_string().replace("mutex/ticket", "mutex/mine")).unwrap();
    let mail = brief(&[("a", &first), ("b", &second)]);
    assert_says(&mail, &["a says ticket; b says mine. They did not measure the same contenders."]);
    assert!(!mail.contains("They differ"), "{mail}");
}

#[test]
fn advice_about_results_that_were_removed_is_computed_again() {
    let mut run = format_1();
    run["advice"] = serde_json::json!([{"threads": [9], "points": [7], "use": "mutex/gone"}]);
    assert_eq!(brief(&[("old", &run)]), brief(&[("old", &format_1())]));
}

#[test]
fn a_run_prints_one_screen_and_stores_its_advice() {
    let dir = scratch();
    let words = "run mutex --threads 1,2 --rounds 1 --time 20ms";
    let printed = text(&succeed(contend(dir.path(), words).args(["--out", "a"])).stdout);
    assert!(printed.lines().count() <= 40 && !printed.contains('\x1b'), "{printed}");
    assert_says(&printed, &["2 threads: cannot tell which of "]);
    let advice = &saved(&dir.path().join("a")).unwrap()["advice"][0];
    assert!(advice["suite"] == "mutex" && advice["use"].is_null(), "{advice}");
    assert_eq!(advice["shortlist"].as_array().unwrap().len(), 7, "{advice}");

    let mut verbose = contend(dir.path(), "run --resume --out a --verbose");
    let printed = text(&succeed(verbose.env("CLICOLOR_FORCE", "1").env_remove("NO_COLOR")).stdout);
    assert!(
        printed.matches("fairness").count() >= 2 && printed.contains("\x1b[1mmutex"),
        "{printed}"
    );
}

#[test]
fn a_mail_gives_a_losing_patch_its_interval_and_has_one_legend() {
    let lost = run(1, [point(2, &[("s_lock", 2.0), ("patch", 1.6)])]);
    let mail = printed(&[("a", &lost), ("b", &lost)], "--brief");
    assert_says(
        &mail,
        &[
            "keep s_lock, the best: 1.25 times as fast as the next, patch (99%: ",
            "patch 0.800 0.797-0.803",
        ],
    );
    assert_eq!(mail.matches("* is the advice").count(), 1, "{mail}");

    let loads =
        [1e5, 4e5].map(|per_sec| offered(per_sec, 10, &[("ttas", None), ("mcs", Some(573_000))]));
    let mail = printed(&[("a", &run(1, loads))], "--brief");
    assert_says(&mail, &["ttas saturated mcs * 573us", "Latency against load"]);
    assert_eq!(mail.matches("* is the advice").count(), 1, "{mail}");
}

#[test]
fn markdown_has_code_as_code_and_a_users_backticks_as_text() {
    let mut one = run(1, [point(1, &[("a", 1.0)])]);
    one.command = vec!["echo `date`".into()];
    one.warnings = vec!["Try `a_<b>`.".into(), "One ` is no <code>.".into()];
    let page = printed(&[("a", &one)], "--brief --format md");
    assert_says(&page, &[r"'echo \`date\`'", "Try `a_<b>`.", r"One \` is no &lt;code&gt;."]);
}

#[test]
fn only_text_can_be_brief() {
    let words = format!("report --brief --format csv {FORMAT_1}");
    assert!(refusal(scratch().path(), &words).contains("--brief"));
}

#[test]
fn a_run_of_several_suites_describes_them_only_in_its_report() {
    let dir = scratch();
    let words =
        "run mutex/ticket counter/atomic --threads 1 --rounds 1 --time 8ms --quick --out two";
    let screen = text(&succeed(&mut contend(dir.path(), words)).stdout);
    assert_says(&screen, &["mutex: hold 50ns", "counter: reads 0.1%"]);
    assert!(!screen.contains("Threads take a lock"), "{screen}");
    let mail = text(&succeed(&mut contend(dir.path(), "report two --brief")).stdout);
    assert_says(&mail, &["mutex: Threads take a lock"]);
}
