//! What a check of the host found.

use serde::Serialize;

/// The outcome of one check.
#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    /// What was checked.
    pub check: &'static str,
    /// How much it matters.
    pub status: Severity,
    /// What was seen, as a sentence.
    pub seen: String,
    /// Why that matters, unless all is well.
    pub why: Option<String>,
    /// What to do about it, unless all is well.
    pub fix: Option<String>,
}

/// How much a [`Finding`] matters.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// All is well.
    Ok,
    /// Worth knowing, but figures are sound.
    Note,
    /// Figures are missing or disturbed, and runs say so.
    Warning,
}

impl Finding {
    pub(crate) fn ok(check: &'static str, seen: impl Into<String>) -> Self {
        Finding { check, status: Severity::Ok, seen: seen.into(), why: None, fix: None }
    }

    pub(crate) fn warning(
        check: &'static str,
        seen: impl Into<String>,
        why: &str,
        fix: &str,
    ) -> Self {
        Finding {
            status: Severity::Warning,
            why: Some(why.into()),
            fix: Some(fix.into()),
            ..Self::ok(check, seen)
        }
    }

    pub(crate) fn note(check: &'static str, seen: impl Into<String>, why: &str, fix: &str) -> Self {
        Finding { status: Severity::Note, ..Self::warning(check, seen, why, fix) }
    }

    /// Its text for a run's warnings, if it belongs there.
    pub fn as_warning(&self) -> Option<String> {
        let (why, fix) = (self.why.as_ref()?, self.fix.as_ref()?);
        (self.status == Severity::Warning).then(|| format!("{} {why} {fix}", self.seen))
    }
}
