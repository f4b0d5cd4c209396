//! The contenders that the model can run.

use contend_model::Model;
use contend_model::simulate::{Simulator, simulate};
use contend_suites::entry::Entry;
use contend_suites::list::names::*;

/// Declares [`model_of`].
macro_rules! models {
    ($($suite:ident: $workload:ident { $($default:tt $origin:ident $name:ident: $algorithm:ty,)* })*) => {
        /// What runs the contender `id` in the coherence model, if it can be.
        pub fn model_of(id: &str) -> Option<Simulator> {
            type M = Model;
            let models = [$($((stringify!($suite), models!(@of $origin contend_suites::$suite::$workload<$algorithm>)),)*)*];
            models.into_iter().find_map(|(suite, model): (_, Option<(&str, Simulator)>)| {
                model.filter(|(name, _)| id.split_once('/') == Some((suite, name))).map(|(_, model)| model)
            })
        }
    };
    (@of native $workload:ty) => { None };
    (@of $origin:ident $workload:ty) => { Some((<$workload>::ABOUT.name, simulate::<$workload> as Simulator)) };
}

contend_suites::with_contenders!(models);
