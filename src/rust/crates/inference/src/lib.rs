//! Markov chains, particle filters and ABC over a few small traits.
//!
//! Nothing here can tell compiled code from an R callback, so each algorithm is written once.

pub mod abc;
mod buffer;
mod density;
pub mod diagnostics;
pub mod epidemic;
mod error;
pub mod gibbs;
pub mod mcmc;
mod replicate;
pub mod smc;
mod transform;
pub mod updates;
mod vector;
mod workers;

pub use buffer::Buffer;
pub use density::{Density, differences};
pub use error::{Error, Result};
pub use replicate::replicate;
pub use transform::{Constraint, Transform, Transformed};
pub use workers::{Interrupt, Workers};
