//! Approximate Bayesian computation: parameters count as likely if what they simulate is near what
//! was observed.

mod kernel;
mod run;
mod start;

pub use kernel::{Abc, AbcMetropolis, Simulator};
pub use run::{Adequate, Budget, prepare, sample_until_adequate};
