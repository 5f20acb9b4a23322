//! How far a set of Markov chains can be trusted.
//!
//! The definitions are those of Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021),
//! "Rank-normalization, folding, and localization", and the values equal the R package posterior's.
//! A [`Variable`] gives them all; [`examine`] finds the worst variables of a run at little cost.

mod ess;
mod ranks;
mod screen;
mod variable;

pub use ess::{ess_below, ess_bulk, ess_mean};
pub use ranks::mean_and_variance;
pub use screen::{Examination, examine};
pub use variable::{Convergence, Variable};
