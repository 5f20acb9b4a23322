//! Markov chains, particle filters and ABC over a few small traits.
//!
//! Nothing here can tell compiled code from an R callback, so each algorithm is written once.

pub mod abc;
pub mod approximate;
mod buffer;
pub mod calibration;
mod density;
pub mod diagnostics;
pub mod direct;
pub mod epidemic;
mod error;
pub mod gibbs;
pub mod mcmc;
pub mod modes;
pub mod optimise;
mod progress;
mod replicate;
pub mod smc;
mod tempered;
pub mod tempering;
mod transform;
pub mod updates;
mod vector;
mod workers;

pub use buffer::Buffer;
pub use density::{Density, differences};
pub use error::{Cause, Error, Result};
pub use progress::{Progress, Reading};
pub use replicate::{block_rows, replicate, replicate_batches};
pub use tempered::Tempered;
pub use transform::{Constraint, Transform, Transformed};
pub use workers::{Interrupt, Threads, Workers};
