//! The proposal of a generation of ABC-SMC: normal kernels around some of the last generation.

use ergodic_math::{Rng, simd};
use nalgebra::{DMatrix, DVector};

use crate::smc::cloud::Cloud;
use crate::smc::resampling::choose;

/// A fixed number of kernels keeps the cost of the weights linear in the number of particles. They
/// are exact whatever the number, as this very mixture is what proposes.
const KERNELS: usize = 512;
/// A kernel has twice the particles' covariance. One in every few is wider still, which keeps the
/// weights in the tails from growing.
const WIDTH: f64 = std::f64::consts::SQRT_2;
const WIDE_EVERY: usize = 8;
const WIDE_FACTOR: f64 = 2.0;

pub struct Mixture {
    mean: DVector<f64>,
    factor: DMatrix<f64>,
    /// The kernels' centres, in the coordinates in which the particles' covariance is the identity.
    centres: Vec<f64>,
}

impl Mixture {
    /// `weights` add to 1. `None` if the points do not vary in every dimension.
    pub fn around(points: &[&[f64]], weights: &[f64], rng: &mut Rng) -> Option<Self> {
        let cloud = Cloud::of(points.iter().copied().zip(weights.iter().copied()))?;
        let scales = cloud.scales();
        let factor = cloud.factor.unwrap_or_else(|| DMatrix::from_diagonal(&scales));
        let mut mixture = Self { mean: cloud.mean, factor, centres: Vec::new() };
        for index in choose(weights, 1.0, KERNELS, rng) {
            let centre = mixture.whiten(points[index as usize]);
            mixture.centres.extend(&centre);
        }
        Some(mixture)
    }

    fn whiten(&self, point: &[f64]) -> DVector<f64> {
        let mut white = DVector::from_column_slice(point) - &self.mean;
        self.factor.solve_lower_triangular_unchecked_mut(&mut white);
        white
    }

    fn width(kernel: usize) -> f64 {
        if kernel.is_multiple_of(WIDE_EVERY) { WIDE_FACTOR * WIDTH } else { WIDTH }
    }

    pub fn draw(&self, point: &mut Vec<f64>, rng: &mut Rng) {
        let (n, kernel) = (self.mean.len(), rng.below(KERNELS));
        point.clear();
        point.extend(self.mean.as_slice());
        let columns = self.factor.as_slice().chunks_exact(n);
        for (column, centre) in columns.zip(&self.centres[kernel * n..]) {
            let white = centre + Self::width(kernel) * rng.normal();
            point.iter_mut().zip(column).for_each(|(value, element)| *value += element * white);
        }
    }

    /// Up to a constant.
    pub fn log_density(&self, point: &[f64]) -> f64 {
        let (n, white) = (point.len(), self.whiten(point));
        let log_volume = n as f64 * WIDE_FACTOR.ln();
        let terms: [f64; KERNELS] = std::array::from_fn(|kernel| {
            let pairs = white.as_slice().iter().zip(&self.centres[kernel * n..]);
            let square: f64 = pairs.map(|(own, centre)| (own - centre) * (own - centre)).sum();
            let width = Self::width(kernel);
            -0.5 * square / (width * width) - if width > WIDTH { log_volume } else { 0.0 }
        });
        simd::log_sum_exp(&terms)
    }
}
