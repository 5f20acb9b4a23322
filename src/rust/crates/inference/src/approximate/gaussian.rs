//! A normal distribution, as an affine map of standard noise.

use std::f64::consts::TAU;

use ergodic_math::Rng;
use nalgebra::{DMatrix, DVector};

use crate::vector::{fill_normal, squared_norm};

#[derive(Clone, Debug)]
pub(super) enum Factor {
    Diagonal(DVector<f64>),
    /// Any square root of the covariance.
    Dense(DMatrix<f64>),
}

impl Factor {
    pub(super) fn diagonal(&self) -> DVector<f64> {
        match self {
            Self::Diagonal(scales) => scales.clone(),
            Self::Dense(matrix) => matrix.diagonal(),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Gaussian {
    pub(super) mean: DVector<f64>,
    pub(super) factor: Factor,
    /// The log of the factor's absolute determinant.
    pub(super) log_volume: f64,
}

impl Gaussian {
    pub fn mean(&self) -> &[f64] {
        self.mean.as_slice()
    }

    /// Minus the log density at the mean.
    pub fn log_normaliser(&self) -> f64 {
        self.log_volume + 0.5 * self.mean.len() as f64 * TAU.ln()
    }

    /// Fills `point` with a draw, and returns its log density relative to the mean's. `noise` is
    /// scratch space of the same length.
    #[inline]
    pub fn draw(&self, point: &mut [f64], noise: &mut [f64], rng: &mut Rng) -> f64 {
        fill_normal(noise, rng);
        self.place(noise, point);
        -0.5 * squared_norm(noise)
    }

    /// Fills in the point that this standard noise stands for.
    #[inline]
    pub fn place(&self, noise: &[f64], point: &mut [f64]) {
        match &self.factor {
            Factor::Diagonal(scales) => {
                let terms = self.mean().iter().zip(scales.as_slice()).zip(noise);
                for (value, ((mean, scale), noise)) in point.iter_mut().zip(terms) {
                    *value = mean + scale * noise;
                }
            }
            Factor::Dense(factor) => {
                point.copy_from_slice(self.mean());
                for (axis, noise) in factor.as_slice().chunks_exact(point.len()).zip(noise) {
                    point.iter_mut().zip(axis).for_each(|(value, step)| *value += step * noise);
                }
            }
        }
    }
}
