//! Changes to a recorded program that a replay can weigh beside other algorithms. They are set as knobs are.

use crate::shape::{Draw, Shape, Shapes};
use crate::tuning::{Knob, Tuning};
use std::borrow::Cow;

/// Splits each lock.
pub const SHARDS: Knob = Knob::count(
    "shards",
    1,
    1..=1024,
    "the locks that each is split into, with its keys spread evenly",
);
/// Moves a part of each hold into the think that follows it.
pub const HOLD: Knob = Knob::share("hold", "the share of each hold that stays under the lock");

impl Tuning {
    /// Whether it changes the program, and not only the algorithm.
    pub fn is_remedy(&self) -> bool {
        [SHARDS, HOLD].iter().any(|knob| self.given(knob).is_some())
    }

    /// The recorded `shapes` of work, as it leaves them.
    pub fn reshaped<'a>(&self, shapes: &'a Shapes) -> Cow<'a, Shapes> {
        let sequence = |name| shapes.get(name).and_then(Shape::sequence);
        let (Some(kept), Some(holds), Some(thinks)) =
            (self.given(&HOLD), sequence("hold"), sequence("think"))
        else {
            return Cow::Borrowed(shapes);
        };
        let kept = f64::from(kept) / f64::from(HOLD.default);
        let shorten = |(hold, think): (&Draw, &Draw)| {
            let moved_ns = (1.0 - kept) * hold.ns;
            let asleep = if moved_ns > think.ns { hold.asleep } else { think.asleep };
            let shorter = Draw { ns: kept * hold.ns, asleep: hold.asleep && kept > 0.0, ..*hold };
            (shorter, Draw { ns: think.ns + moved_ns, asleep, ..*think })
        };
        let (holds, thinks) = holds.iter().zip(thinks).map(shorten).unzip();
        let mut shapes = shapes.clone();
        shapes.extend([
            ("hold".into(), Shape::recorded(holds)),
            ("think".into(), Shape::recorded(thinks)),
        ]);
        Cow::Owned(shapes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_leaves_a_hold_joins_its_think() {
        let shape = |ns: [f64; 2]| {
            Shape::recorded(ns.map(|ns| Draw { ns, asleep: false, is_read: false }).into())
        };
        let shapes =
            [("hold".into(), shape([100.0, 300.0])), ("think".into(), shape([1000.0, 0.0]))].into();
        let tuning = Tuning([("hold".into(), HOLD.parse("0.25").unwrap())].into());
        let reshaped = tuning.reshaped(&shapes);
        assert_eq!(
            [&reshaped["hold"], &reshaped["think"]],
            [&shape([25.0, 75.0]), &shape([1075.0, 225.0])]
        );
        assert!(
            HOLD.parse("1.5").is_err() && HOLD.parse("50ns").is_err() && HOLD.parse("nan").is_err()
        );
    }
}
