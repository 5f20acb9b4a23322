//! How far a set of Markov chains can be trusted.
//!
//! The definitions are those of Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021),
//! "Rank-normalization, folding, and localization", and the values equal the R package posterior's.

mod ess;
mod ranks;

pub use ess::ess_bulk;
