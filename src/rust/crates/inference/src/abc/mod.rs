//! Approximate Bayesian computation: parameters count as likely if what they simulate is near what
//! was observed. [`prepare`] starts Markov chains; a [`Search`] makes independent proposals, from
//! the prior or, in [`sequential`], from around the last generation.

mod adjust;
mod kernel;
mod mixture;
mod run;
mod search;
mod sequential;
mod start;

pub use adjust::adjust;
pub use kernel::{Abc, AbcMetropolis, Simulator};
pub use run::{Budget, prepare};
pub use search::{Found, Generative, Remote, Search, Simulated, simulate_batch};
pub use sequential::{Generation, sequential};

/// Proposals count a little against a budget too, or a run whose proposals the prior always turns
/// back would never end.
const PROPOSALS_PER_SIMULATION: u64 = 20;
