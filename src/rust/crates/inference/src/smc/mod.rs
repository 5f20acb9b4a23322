//! Sequential Monte Carlo. A [`Population`] steps through any [`FeynmanKac`] model, and
//! [`filter`] drives one along a series of observations.

mod block;
mod filter;
mod moments;
mod population;
mod quantiles;
mod resampling;

pub use block::{Block, Collector, FeynmanKac};
pub use filter::{Filtered, Report, Snapshot, StateSpace, filter};
pub use population::{Population, Settings};
pub use resampling::Resampling;
