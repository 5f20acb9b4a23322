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
    /// Each coordinate of the kernels' centres, where the particles' covariance is the identity.
    centres: Vec<[f64; KERNELS]>,
}

impl Mixture {
    /// `weights` add to 1. `None` if the points do not vary in every dimension.
    pub fn around(points: &[&[f64]], weights: &[f64], rng: &mut Rng) -> Option<Self> {
        let cloud = Cloud::of(points.iter().copied().zip(weights.iter().copied()))?;
        let scales = cloud.scales();
        let factor = cloud.factor.unwrap_or_else(|| DMatrix::from_diagonal(&scales));
        let centres = vec![[0.0; KERNELS]; scales.len()];
        let mut mixture = Self { mean: cloud.mean, factor, centres };
        for (kernel, index) in choose(weights, 1.0, KERNELS, rng).into_iter().enumerate() {
            let centre = mixture.whiten(points[index as usize]);
            mixture.centres.iter_mut().zip(&centre).for_each(|(all, &own)| all[kernel] = own);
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
        for (column, centres) in columns.zip(&self.centres) {
            let white = centres[kernel] + Self::width(kernel) * rng.normal();
            point.iter_mut().zip(column).for_each(|(value, element)| *value += element * white);
        }
    }

    /// Up to a constant.
    pub fn log_density(&self, point: &[f64]) -> f64 {
        let (n, white) = (point.len(), self.whiten(point));
        let log_volume = n as f64 * WIDE_FACTOR.ln();
        let mut terms = [0.0; KERNELS];
        simd::dispatch(
            #[inline(always)]
            || {
                for (own, centres) in white.iter().zip(&self.centres) {
                    for (term, centre) in terms.iter_mut().zip(centres) {
                        *term += (own - centre) * (own - centre) * (-0.5 / (WIDTH * WIDTH));
                    }
                }
            },
        );
        for term in terms.iter_mut().step_by(WIDE_EVERY) {
            *term = *term / (WIDE_FACTOR * WIDE_FACTOR) - log_volume;
        }
        simd::log_sum_exp(&terms)
    }
}
