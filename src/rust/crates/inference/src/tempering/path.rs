//! The densities between a reference and the target.

use std::sync::Arc;

use ergodic_math::Rng;

use crate::mcmc::Model;
use crate::modes::{Gaussian, Mode, spread};
use crate::{Buffer, Density, Result};

/// How many times wider than the known mass the wide reference is.
const WIDENING: f64 = 5.0;

/// A mixture of normals, each with its log weight.
pub struct Reference(Vec<(f64, Gaussian)>);

impl Reference {
    /// The weights need not sum to 1.
    pub fn new(parts: Vec<(f64, Gaussian)>) -> Self {
        let total: f64 = parts.iter().map(|part| part.0).sum();
        Self(parts.into_iter().map(|(weight, shape)| ((weight / total).ln(), shape)).collect())
    }

    /// Covers the draws and the modes, and much around them.
    pub fn wide(draws: &[Vec<f64>], modes: &[Mode]) -> Self {
        let (mut mean, mut sds) = spread(draws);
        for (index, (mean, sd)) in mean.iter_mut().zip(&mut sds).enumerate() {
            let places = modes.iter().map(|mode| mode.shape.mean[index]);
            let low = places.clone().fold(*mean, f64::min);
            let high = places.fold(*mean, f64::max);
            (*mean, *sd) = (0.5 * (low + high), (WIDENING * *sd).max(high - low));
        }
        Self::new(vec![(1.0, Gaussian::independent(mean, sds))])
    }

    /// The modes' normal approximations. Their shares are only estimates, so none is let be tiny.
    pub fn fitted(modes: &[Mode]) -> Self {
        let floor = 0.1 / modes.len() as f64;
        Self::new(modes.iter().map(|mode| (mode.share + floor, mode.shape.clone())).collect())
    }

    pub fn draw(&self, point: &mut [f64], rng: &mut Rng) {
        let mut left = rng.uniform();
        let chosen = self.0.iter().position(|(log_weight, _)| {
            left -= log_weight.exp();
            left < 0.0
        });
        self.0[chosen.unwrap_or(0)].1.draw(point, rng);
    }

    /// `scratch` is as long as `point`.
    pub(super) fn log_density(
        &self,
        point: &[f64],
        mut gradient: Option<&mut [f64]>,
        scratch: &mut [f64],
    ) -> f64 {
        // The terms so far sum to `total` times the exponential of `top`.
        let (mut top, mut total) = (f64::NEG_INFINITY, 0.0);
        gradient.iter_mut().for_each(|gradient| gradient.fill(0.0));
        for (log_weight, shape) in &self.0 {
            let term = log_weight + shape.log_density(point, scratch);
            let ratio = (-(term - top).abs()).exp();
            let (old, new) = if term > top { (ratio, 1.0) } else { (1.0, ratio) };
            (top, total) = (top.max(term), old * total + new);
            if let Some(gradient) = &mut gradient {
                shape.gradient_from(scratch);
                gradient.iter_mut().zip(&*scratch).for_each(|(sum, g)| *sum = old * *sum + new * g);
            }
        }
        gradient.into_iter().flatten().for_each(|sum| *sum /= total);
        top + total.ln()
    }
}

/// `beta` times the target's log density, and the rest times the reference's.
pub struct Tempered<D> {
    pub(super) target: D,
    pub(super) reference: Arc<Reference>,
    pub(super) beta: f64,
    pub(super) scratch: Buffer,
    slope: Buffer,
}

impl<D> Tempered<D> {
    pub fn new(target: D, reference: Arc<Reference>, beta: f64) -> Self {
        let scratch = Buffer::zeros(reference.0[0].1.mean.len());
        Self { target, reference, beta, slope: scratch.clone(), scratch }
    }
}

/// A rung with a `beta` of 0 is drawn exactly, and never evaluated through this.
impl<D: Density> Density for Tempered<D> {
    #[inline(never)]
    fn value(&mut self, point: &[f64], rng: &mut Rng) -> Result<f64> {
        let value = self.target.value(point, rng)?;
        if self.beta == 1.0 {
            return Ok(value);
        }
        let reference = self.reference.log_density(point, None, &mut self.scratch);
        Ok(self.beta * value + (1.0 - self.beta) * reference)
    }

    #[inline(never)]
    fn value_and_gradient(
        &mut self,
        point: &[f64],
        gradient: &mut [f64],
        rng: &mut Rng,
    ) -> Result<f64> {
        let (beta, value) = (self.beta, self.target.value_and_gradient(point, gradient, rng)?);
        if beta == 1.0 {
            return Ok(value);
        }
        let reference = self.reference.log_density(point, Some(&mut self.slope), &mut self.scratch);
        for (gradient, slope) in gradient.iter_mut().zip(&*self.slope) {
            *gradient = beta * *gradient + (1.0 - beta) * slope;
        }
        Ok(beta * value + (1.0 - beta) * reference)
    }

    fn has_exact_gradient(&self) -> bool {
        self.target.has_exact_gradient()
    }
}

impl<D: Model> Model for Tempered<D> {
    fn record<'a>(&'a mut self, position: &'a [f64]) -> &'a [f64] {
        self.target.record(position)
    }
}
