//! What a piece of text means for its reader, which chooses its colour.

use anstyle::{AnsiColor, Style};
use contend_results::Verdict;
use serde::Serialize;

/// How text stands out. Its words always say the same, for a reader who has no colour.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Tone {
    Plain,
    Title,
    /// What to use.
    Good,
    /// A clear loss, or a failure.
    Bad,
    /// A warning, or a question that the figures leave open.
    Doubt,
    /// What matters less.
    Muted,
}

impl From<Verdict> for Tone {
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Faster => Tone::Good,
            Verdict::Slower => Tone::Bad,
            Verdict::Same => Tone::Plain,
            Verdict::Unclear => Tone::Muted,
        }
    }
}

impl Tone {
    /// `text` with a terminal's codes for this tone, if there is to be `colour`.
    pub fn paint(self, text: &str, colour: bool) -> String {
        let style = match self {
            _ if !colour || text.is_empty() => Style::new(),
            Tone::Plain => Style::new(),
            Tone::Title => Style::new().bold(),
            Tone::Good => AnsiColor::Green.on_default().bold(),
            Tone::Bad => AnsiColor::Red.on_default(),
            Tone::Doubt => AnsiColor::Yellow.on_default(),
            Tone::Muted => Style::new().dimmed(),
        };
        format!("{style}{text}{style:#}")
    }
}
