//! Races locks inside a real program.
//!
//! A library, in `library/`, is preloaded into the command, and changes its mutexes to whichever lock
//! the shared board asks for. This process moves that from one contender to the next, and reads what
//! the threads have counted.

#[allow(dead_code, reason = "the library compiles it too, and uses the rest")]
mod board;
mod contenders;
mod lease;
mod rotation;
mod summary;

pub use contenders::{DEFAULTS, adoption, serving};
pub use rotation::Going;

use crate::launch::{Library, Obstacle, Preload};
use crate::record::{SeenLocks, named_lock};
use board::{Board, Entry, Fitting, GROUPS, KINDS, LOCK_BYTES, NODE_BYTES, Spared};
use contend_locks::switch::{Kind, OWN};
use contend_report::TrialWarning;
use contend_results::{
    CONTROL_SUFFIX, Error, Params, Record, Result, Run, Status, SuiteNotes, Value, Verdict, refuse,
};
use lease::LeasedBoard;
use rotation::{Rotation, free_places, total};
use std::process::Command;
use std::sync::atomic::Ordering::Relaxed;
use summary::Counted;

const LIBRARY: Library = Library {
    name: "trial library",
    bytes: include_bytes!(concat!(env!("OUT_DIR"), "/trial.so")),
    fault: option_env!("CONTEND_NO_TRIAL"),
};
/// The name of the program's own lock, which is the baseline.
const OWN_NAME: &str = "own";
/// A lock that is found taken in a smaller share of its acquisitions is hardly contended.
const CONTENDED_SHARE: f64 = 0.001;
/// With less CPU time than this for each acquisition, the library's own code can hide part of a gain.
const FREQUENT_NS: f64 = 1000.0;
/// A gain is suspect if some thread keeps no more than this share of its acquisitions.
const STARVED_SHARE: f64 = 0.7;

/// A lock to try.
pub struct Entrant {
    /// The second half of its id.
    pub name: String,
    /// How it works, in a line.
    pub summary: String,
    /// What a user does to adopt it, as a clause.
    pub adoption: String,
    /// The path of its library, if it is a plugin.
    pub plugin: Option<String>,
}

/// The name of the mutex of a recording that `reference` gives, as `DIR[:LOCK]`.
pub fn recorded_mutex(reference: &str) -> Result<String> {
    let lock = named_lock(reference).map_err(|why| Error::Input(format!("--lock: {why}")))?.1;
    if !lock.kind.is_mutex() {
        refuse!(
            "--lock: '{}' is no pthread mutex, so it cannot be changed; `contend run --replay` can replay it",
            lock.name
        );
    }
    Ok(lock.name)
}

/// One command, and the locks that it is to try.
pub struct Trial {
    board: LeasedBoard,
    preload: Preload,
    entrants: Vec<Entrant>,
    /// The name of the only lock to change, and the locks that the command has used.
    only: Option<(String, SeenLocks)>,
}

impl Trial {
    /// Has `command` take part once it is started, with all its mutexes or `only` those of one name.
    pub fn new(
        command: &mut Command,
        entrants: Vec<Entrant>,
        only: Option<String>,
    ) -> Result<Self> {
        if entrants.len() >= KINDS {
            refuse!("a trial takes at most {} contenders", KINDS - 1);
        }
        let write = |board: &mut Board| {
            for (entrant, Entry { name, path, .. }) in entrants.iter().zip(&mut board.entries[1..])
            {
                let (text, room) = match &entrant.plugin {
                    Some(plugin) => (plugin, &mut path[..]),
                    None => (&entrant.name, &mut name[..]),
                };
                // The last byte stays zero.
                room.iter_mut()
                    .rev()
                    .skip(1)
                    .rev()
                    .zip(text.bytes())
                    .for_each(|(to, byte)| *to = byte);
            }
            board.kinds = entrants.len() as u32 + 1;
        };
        let board = LeasedBoard::new(command, write).map_err(|error| {
            Error::Host(format!("cannot make the trial's shared memory: {error}"))
        })?;
        let only = only.map(|name| Ok::<_, Error>((name, SeenLocks::new(command)?))).transpose()?;
        Ok(Trial { board, preload: Preload::new(command, LIBRARY)?, entrants, only })
    }

    /// Has every mutex that is tried take the first entrant, for as long as this lives.
    pub fn keep(&self) {
        self.board.order(OWN + 1);
    }

    /// Does what a running command needs, which is due about every 10 ms.
    pub fn keep_up(&mut self) -> Result<()> {
        free_places(&self.board);
        choose(&self.board, &mut self.only)
    }

    /// Races the entrants while it is `going`, with a `control` or not, and gives `run` the results.
    pub fn race(&mut self, run: &mut Run, control: bool, going: Going) -> Result<()> {
        let Trial { board, only, entrants, .. } = self;
        let own = if control { &[OWN, OWN][..] } else { &[OWN] };
        let kinds: Vec<_> = own.iter().copied().chain(1..=entrants.len() as Kind).collect();
        let mut rotation = Rotation::new(board, &kinds, run.host.allowed_cpus.len());
        rotation.run(run.seed, &mut || choose(board, only).and_then(|()| going()))?;

        let (counted, collapsed) = (Counted::of(&rotation.turns), rotation.collapsed);
        let mut warnings = Vec::new();
        if !counted.is_empty() {
            let mut records = self.blank_records(run, &counted, &kinds);
            counted.fill(&mut records, &collapsed);
            warnings = doubts(&counted, &records);
            run.suites.insert("mutex".into(), self.notes(counted.has_progress));
            run.add_point(records);
        }
        let found = self.findings(run.results.is_empty());
        run.warnings.extend(found.into_iter().chain(warnings).map(|warning| warning.to_string()));
        run.complete = true;
        Ok(())
    }

    fn fitting(&self, kind: Kind) -> u8 {
        self.board.entries[kind as usize].fitting.load(Relaxed)
    }

    /// Why the entrant of this `kind` could not take part, if it could not.
    fn fault(&self, kind: Kind) -> Option<String> {
        match self.fitting(kind) {
            fitting if fitting == Fitting::Unloadable as u8 => {
                Some("its library could not be loaded into the program; `contend run` gives the loader's words".into())
            }
            fitting if fitting == Fitting::TooLarge as u8 => {
                Some(format!("a trial takes a lock of {LOCK_BYTES} bytes and a node of {NODE_BYTES} at most"))
            }
            _ => None,
        }
    }

    /// A result with no figures for each of the `kinds`.
    fn blank_records(&self, run: &Run, counted: &Counted, kinds: &[Kind]) -> Vec<Record> {
        let word = |text: &str| Value::Word(text.into());
        let program = self.preload.program.rsplit('/').next().unwrap_or_default();
        let progress = if counted.has_progress { "contend_progress()" } else { "acquisitions" };
        let params = [("program", word(program)), ("progress", word(progress))].into_iter();
        let params = params.chain(self.only.as_ref().map(|(name, _)| ("lock", word(name))));
        let params = Params(params.map(|(key, value)| (key.into(), value)).collect());
        let (threads, cpus) = (counted.threads(), &run.host.allowed_cpus);
        let record = |(place, &kind): (usize, &Kind)| {
            let (is_control, reason) = (kind == OWN && place > 0, self.fault(kind));
            let name =
                kind.checked_sub(1).map_or(OWN_NAME, |index| &self.entrants[index as usize].name);
            Record {
                id: format!("mutex/{name}{}", if is_control { CONTROL_SUFFIX } else { "" }),
                threads,
                placement: "unpinned".into(),
                cpus: cpus.iter().copied().cycle().take(threads.max(cpus.len())).collect(),
                params: params.clone(),
                status: if reason.is_some() { Status::Failed } else { Status::Ok },
                reason,
                control: is_control,
                ..Record::default()
            }
        };
        kinds.iter().enumerate().map(record).collect()
    }

    fn notes(&self, has_progress: bool) -> SuiteNotes {
        let unit = if has_progress { "a call of contend_progress()" } else { "an acquisition" };
        let each = |text: fn(&Entrant) -> &String| {
            self.entrants.iter().map(move |entrant| (entrant.name.clone(), text(entrant).clone()))
        };
        let own = (OWN_NAME.into(), "the program's own mutex".into());
        SuiteNotes {
            summary: format!(
                "A real program's mutexes took turns at being each lock. An operation is {unit}."
            ),
            contenders: each(|entrant| &entrant.summary).chain([own]).collect(),
            adoption: each(|entrant| &entrant.adoption).collect(),
            ..SuiteNotes::default()
        }
    }

    /// What a reader must know of how the command took part. A trial that `is_empty` has no results.
    pub fn findings(&self, is_empty: bool) -> Vec<TrialWarning> {
        let board = &*self.board;
        let (program, obstacle) = (&self.preload.program, self.preload.obstacle);
        let tried = total(board, |tally| &tally.acquisitions);
        let spared =
            Spared::ALL.map(|why| (why.words(), total(board, |tally| &tally.spared[why as usize])));
        let all = spared.iter().fold(tried, |sum, (_, count)| sum.saturating_add(*count));
        let shares = spared
            .iter()
            .filter(|(_, count)| *count > 0)
            .map(|&(words, count)| (words, count as f64 / all as f64));
        let kinds = || (1..).zip(&self.entrants);
        let apart = kinds().filter(|&(kind, _)| self.fitting(kind) == Fitting::Apart as u8);
        let apart: Vec<_> = apart.map(|(_, entrant)| entrant.name.clone()).collect();
        let absence = match (obstacle, &self.only) {
            _ if board.is_withdrawn.load(Relaxed) => Some(TrialWarning::Withdrawn),
            (Some(obstacle), _) if tried == 0 || obstacle == Obstacle::Rust => {
                Some(TrialWarning::Obstacle(obstacle.warning(program)))
            }
            _ if board.programs.load(Relaxed) == 0 => {
                Some(TrialWarning::NotStarted(program.clone()))
            }
            (_, Some((name, _))) if tried == 0 => Some(TrialWarning::LockNotSeen(name.clone())),
            _ if tried == 0 => Some(TrialWarning::NoMutexes),
            _ => is_empty.then_some(TrialWarning::TooShort),
        };
        let untallied = board.untallied.load(Relaxed);
        let faults = kinds().filter_map(|(kind, entrant)| {
            Some(TrialWarning::Unused(entrant.name.clone(), self.fault(kind)?))
        });
        let warnings = [
            absence,
            (all > tried).then(|| TrialWarning::LeftAlone(shares.collect())),
            (untallied > 0).then_some(TrialWarning::TooManyThreads(untallied, board::THREADS)),
            (tried > 0 && !apart.is_empty()).then_some(TrialWarning::Apart(apart)),
        ];
        warnings.into_iter().flatten().chain(faults).collect()
    }
}

impl Spared {
    const ALL: [Self; 8] = [
        Self::Recursive,
        Self::ErrorChecking,
        Self::Robust,
        Self::Priority,
        Self::ProcessShared,
        Self::Timed,
        Self::NotChosen,
        Self::NoRoom,
    ];

    /// What follows "mutexes that".
    fn words(self) -> &'static str {
        match self {
            Self::Recursive => "are recursive",
            Self::ErrorChecking => "check for errors",
            Self::Robust => "are robust",
            Self::Priority => "have a priority protocol",
            Self::ProcessShared => "are shared between processes",
            Self::Timed => "are waited for with a time limit",
            Self::NotChosen => "--lock does not name",
            Self::NoRoom => "found no room for the locks that lie apart",
        }
    }
}

/// Tells the command which of its locks so far have the name of the `only` one to change.
fn choose(board: &Board, only: &mut Option<(String, SeenLocks)>) -> Result<()> {
    if let Some((name, seen)) = only {
        seen.keep_up()?;
        seen.groups_named(name).for_each(|group| board.chosen[group % GROUPS].store(1, Relaxed));
    }
    Ok(())
}

/// Why the judged `records` of these turns may not mean what they seem to.
fn doubts(counted: &Counted, records: &[Record]) -> Vec<TrialWarning> {
    let uneven = records.iter().enumerate().filter_map(|(entrant, record)| {
        record.standing.vs_baseline.as_ref().filter(|versus| versus.verdict == Verdict::Faster)?;
        let ratio = counted.worst_thread(entrant).filter(|&ratio| ratio < STARVED_SHARE)?;
        Some((record.name().to_owned(), ratio))
    });
    let uneven: Vec<_> = uneven.filter(|_| !counted.has_progress).collect();
    let waited = counted.waited_share();
    let warnings = [
        (waited < CONTENDED_SHARE).then_some(TrialWarning::Uncontended),
        (!uneven.is_empty()).then_some(TrialWarning::Uneven(uneven)),
        counted
            .cpu_ns_per_acquisition(0)
            .filter(|&ns| ns < FREQUENT_NS)
            .map(TrialWarning::Frequent),
        (!counted.has_progress).then_some(TrialWarning::ByAcquisitions),
    ];
    warnings.into_iter().flatten().collect()
}
