//! Sequential Monte Carlo. A [`Population`] steps through any [`FeynmanKac`] model: [`filter`]
//! drives one along a series of observations, [`pmmh`] runs one for each step of a Markov chain,
//! and [`sampler`] drives one from a prior to its posterior.

mod block;
pub(crate) mod cloud;
mod filter;
mod genealogy;
mod moments;
pub mod pmmh;
mod population;
mod quantiles;
pub(crate) mod resampling;
pub mod sampler;

pub use block::{Block, Collector, FeynmanKac};
pub use filter::{Filtered, Report, Snapshot, StateSpace, filter};
pub use population::{Population, Settings};
pub use resampling::Resampling;
