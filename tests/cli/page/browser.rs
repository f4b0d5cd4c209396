//! Opens a report in Chromium. `page_checks.js` has what is checked of every page.

use crate::*;
use serde_json::json;

/// A report, and what its reader must find on it, on a phone and on a desktop.
pub struct Page {
    /// The page's source.
    pub html: String,
    wanted: Vec<Value>,
}

impl Page {
    /// What `contend report` makes of `runs` in `dir`.
    pub fn of(dir: &Path, runs: &str) -> Self {
        let html = succeed(&mut contend(dir, &format!("report {runs} --format html"))).stdout;
        Page { html: text(&html), wanted: Vec::new() }
    }

    /// Some element that matches `selector` must be drawn, with `words` in its text. Any space
    /// between words, or between cells, counts as one.
    pub fn shows(mut self, selector: &str, words: &str) -> Self {
        self.wanted.push(json!({ "selector": selector, "words": words, "count": null }));
        self
    }

    /// Just `count` such elements must be drawn.
    pub fn counts(mut self, selector: &str, words: &str, count: usize) -> Self {
        self.wanted.push(json!({ "selector": selector, "words": words, "count": count }));
        self
    }

    /// Uses the page at both widths, and fails with whatever was not true.
    pub fn check(self) {
        let scratch = scratch();
        let dir = scratch.path();
        std::fs::write(dir.join("page.html"), &self.html).unwrap();
        let wanted = json!(self.wanted).to_string().replace('<', "\\u003c");
        let frame = format!(
            "<!doctype html><meta charset=utf-8><body><script id=wanted type=application/json>{wanted}</script><script>{}</script>",
            include_str!("../page_checks.js")
        );
        std::fs::write(dir.join("frame.html"), frame).unwrap();
        let mut chromium = Command::new("chromium");
        chromium.args([
            "--headless",
            "--disable-gpu",
            "--disable-quic",
            "--no-first-run",
            "--disable-background-networking",
            "--disable-component-update",
            "--disable-sync",
            "--allow-file-access-from-files",
            "--enable-logging=stderr",
            "--virtual-time-budget=60000",
            "--window-size=1500,1000",
            "--dump-dom",
        ]);
        // SAFETY: takes no arguments and cannot fail.
        chromium.args((unsafe { libc::geteuid() } == 0).then_some("--no-sandbox"));
        chromium.arg(format!("--user-data-dir={}", dir.join("profile").display()));
        // The page's policy makes any request an error on the console.
        let logged = text(&succeed(chromium.arg(dir.join("frame.html"))).stderr);
        let console: Vec<_> = logged.lines().filter(|line| line.contains("CONSOLE")).collect();
        assert!(console.len() == 1 && console[0].contains("checked 4 layouts"), "{console:#?}");
    }
}
