//! The search for modes that a run's draws missed, which no comparison of chains can see.
//!
//! [`search`] climbs from widely dispersed starts, merges peaks with no valley between them, fits a
//! [`Gaussian`] to each, and asks whether the nearest draw leads up to it.

mod climb;
mod gaussian;
mod jumps;
mod search;
mod surface;

pub use gaussian::Gaussian;
pub use jumps::{Breaks, find_breaks};
pub use search::{Effort, Mode, search};
pub use surface::Surface;

/// The mean and standard deviation of each coordinate. One that never moved has a scale of 1.
pub fn spread(draws: &[Vec<f64>]) -> (Vec<f64>, Vec<f64>) {
    let mut column = Vec::new();
    let coordinates = (0..draws[0].len()).map(|index| {
        column.clear();
        column.extend(draws.iter().map(|draw| draw[index]));
        let (mean, variance) = crate::diagnostics::mean_and_variance(&column);
        (mean, if variance.is_normal() { variance.sqrt() } else { 1.0 })
    });
    coordinates.unzip()
}
