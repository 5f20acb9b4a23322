//! Markov chains, particle filters and ABC over a few small traits.
//!
//! Nothing here can tell compiled code from an R callback, so each algorithm is written once.

mod density;
mod error;
pub mod mcmc;
mod transform;
mod vector;
mod workers;

pub use density::{Density, differences};
pub use error::{Error, Result};
pub use transform::{Constraint, Transform, Transformed};
pub use workers::{Interrupt, Workers};
