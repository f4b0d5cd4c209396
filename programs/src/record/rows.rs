//! Decides which of the recorder's groups are one row of a report, and what that is called.
//!
//! The recorder cannot read symbols, so it may put one array of locks into several groups. They
//! are joined while the program runs, since a think must end at the next request for any of them.

use super::layout::{CALIBRATION, Group, OVERFLOW_GROUPS, until_nul};
use super::memory::{SharedMemory, now_ns};
use super::places::{Places, Variable};
use crate::inspect::image::Place;
use std::collections::{HashMap, HashSet};
use std::io;

/// Locks that are reported together.
pub struct LockRow {
    pub name: String,
    /// The recorder's number for the kind of lock.
    pub kind: u32,
    /// Its groups. The recorder counts the others with the first, once it has been told to.
    pub groups: Vec<usize>,
    /// When it was last told, on its own clock.
    pub joined_ns: u64,
    /// The function that first took one of its locks.
    pub first_used: Option<String>,
    /// The file and the line at which it did.
    pub location: Option<String>,
}

/// A group, with its places named.
struct Named {
    index: usize,
    kind: u32,
    mark: Option<String>,
    variable: Option<Variable>,
    made: Option<Place>,
    first_used: Option<Place>,
    /// Whether its site has too many static locks for each to have a group.
    is_array: bool,
    has_several: bool,
}

/// What the groups of one row have in common, besides their kind.
#[derive(Clone, PartialEq, Eq, Hash)]
enum LockIdentity {
    Mark(String),
    Variable(Place),
    /// The symbol that starts at this place.
    Array(u64),
    Site(Place),
    Unknown,
}

impl Named {
    fn site(&self) -> Option<&Place> {
        self.made.as_ref().or(self.first_used.as_ref())
    }

    /// Whether this and `other` were made by two copies of one call, in a loop that was unrolled.
    fn is_unrolled_with(&self, other: &Named) -> bool {
        const LONGEST_LOOP: u64 = 512;
        let are_near = |(a, b): (&Place, &Place)| {
            let distance = a.address.zip(b.address).map(|(a, b)| a.abs_diff(b));
            (&a.image, &a.function) == (&b.image, &b.function) && distance <= Some(LONGEST_LOOP)
        };
        (self.has_several && other.has_several)
            && self.made.as_ref().zip(other.made.as_ref()).is_some_and(are_near)
    }

    fn symbol(&self) -> Option<u64> {
        Some(self.variable.as_ref()?.symbol.as_ref()?.1)
    }

    fn name(&self, identity: &LockIdentity) -> String {
        let used = self.first_used.as_ref().or(self.made.as_ref());
        let symbol = self.variable.as_ref().and_then(|variable| variable.symbol.as_ref());
        match (identity, symbol, used) {
            (LockIdentity::Mark(name), ..) => name.clone(),
            (LockIdentity::Array(_), Some((name, _)), _) => name.to_string(),
            (LockIdentity::Variable(place), Some((name, start)), _) => {
                // The start has its module in the bits above those of any address.
                match (place.address.unwrap_or(0).wrapping_sub(*start)) as u32 {
                    0 => name.to_string(),
                    offset => format!("{name}+{offset:#x}"),
                }
            }
            (LockIdentity::Variable(place), None, _) => place.label(),
            (LockIdentity::Site(_), _, Some(used)) => format!("lock in {}", used.label()),
            _ => "other locks".into(),
        }
    }
}

/// The identity of each of `groups`.
fn identities(groups: &[Named]) -> Vec<LockIdentity> {
    let mut variables = HashMap::<_, HashSet<_>>::new();
    let mut made_by_use = HashMap::<_, Vec<_>>::new();
    for group in groups {
        if let Some(variable) = &group.variable {
            variables.entry((group.site(), group.symbol())).or_default().insert(&variable.place);
        } else if group.made.is_some() {
            made_by_use.entry(&group.first_used).or_default().push(group);
        }
    }
    let arrays: HashSet<_> = groups.iter().filter(|one| one.is_array).map(Named::site).collect();
    let identity = |group: &Named| match (&group.mark, &group.variable, group.symbol()) {
        (Some(name), ..) => LockIdentity::Mark(name.clone()),
        (_, _, Some(symbol)) if variables[&(group.site(), Some(symbol))].len() > 1 => {
            LockIdentity::Array(symbol)
        }
        (_, Some(variable), symbol) if symbol.is_some() || !arrays.contains(&group.site()) => {
            LockIdentity::Variable(variable.place.clone())
        }
        _ => {
            let mut alike = made_by_use.get(&group.first_used).into_iter().flatten().copied();
            // The recorder may have had no room to note where a lock was made.
            let first = alike.find(|other| group.made.is_none() || group.is_unrolled_with(other));
            // A line that was inlined in many places is still one site.
            let of_line = |site: &Place| Place {
                address: site.address.filter(|_| site.source.is_none()),
                ..site.clone()
            };
            first
                .unwrap_or(group)
                .site()
                .map(of_line)
                .map_or(LockIdentity::Unknown, LockIdentity::Site)
        }
    };
    groups.iter().map(identity).collect()
}

/// The rows of a recording that is under way.
#[derive(Default)]
pub struct Rows {
    pub rows: Vec<LockRow>,
    pub places: Places,
    /// The groups, in the order in which they were found.
    found: Vec<usize>,
    /// What the recorder was told of each group that it counts with another, and when.
    joined: HashMap<usize, (usize, u64)>,
}

impl Rows {
    fn named(&mut self, memory: &SharedMemory, index: usize, group: &Group) -> Named {
        let mark = String::from_utf8_lossy(until_nul(&group.name));
        let kind = if OVERFLOW_GROUPS.contains(&index) { index as u32 - 1 } else { group.kind };
        Named {
            index,
            kind,
            mark: (!mark.is_empty()).then(|| mark.into()),
            variable: self.places.variable(memory, group.variable),
            made: self.places.caller(memory, group.made as usize),
            first_used: self.places.caller(memory, group.first_used as usize),
            is_array: group.is_array != 0,
            has_several: group.locks > 1,
        }
    }

    /// Sorts the recorder's `groups` into rows again, and tells it which to count together.
    pub fn update(&mut self, memory: &SharedMemory, groups: &[Group]) -> io::Result<()> {
        let known: HashSet<_> = self.found.iter().copied().collect();
        let is_in_use = |index: &usize| {
            let Group { slot, locks, more_locks, kind, .. } = groups[*index];
            let is_overflow = OVERFLOW_GROUPS.contains(index) && (locks > 0 || more_locks > 0);
            is_overflow || (slot.ready != 0 && kind < CALIBRATION)
        };
        let mut new: Vec<_> =
            (0..groups.len()).filter(is_in_use).filter(|one| !known.contains(one)).collect();
        // The first group of a row takes over the others, which is best done by one that is in use.
        new.sort_by_key(|&index| std::cmp::Reverse(groups[index].threads));
        self.found.extend(new);
        let found = self.found.clone().into_iter();
        let named: Vec<_> = found.map(|index| self.named(memory, index, &groups[index])).collect();

        let mut positions = HashMap::new();
        self.rows.clear();
        for (group, identity) in named.iter().zip(identities(&named)) {
            let position = *positions.entry((group.kind, identity.clone())).or_insert_with(|| {
                self.rows.push(LockRow {
                    name: group.name(&identity),
                    kind: group.kind,
                    groups: Vec::new(),
                    joined_ns: 0,
                    first_used: group.first_used.as_ref().map(Place::label),
                    location: group.first_used.as_ref().and_then(Place::location),
                });
                self.rows.len() - 1
            });
            let row = &mut self.rows[position];
            row.groups.push(group.index);
            let told = self.joined.entry(group.index).or_insert((group.index, 0));
            if told.0 != row.groups[0] {
                memory.join(group.index, row.groups[0])?;
                // A group that nobody has used yet has cut no think short.
                let was_used = groups[group.index].threads > 0;
                *told = (row.groups[0], if was_used { now_ns() } else { 0 });
            }
            row.joined_ns = row.joined_ns.max(told.1);
        }
        Ok(())
    }
}
