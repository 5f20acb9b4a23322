//! The densities on the way from a reference to a target, for parallel tempering and for SMC.

use ergodic_math::Rng;

use crate::mcmc::Model;
use crate::{Buffer, Density, Result};

/// `beta` times the target's log density, and the rest times the reference's. With a `beta` of 0
/// the reference is drawn from exactly, and never evaluated through this.
///
/// The target is not evaluated where the reference is zero, unless `beta` is 1.
pub struct Tempered<D, R> {
    pub(crate) target: D,
    pub(crate) reference: R,
    pub(crate) beta: f64,
    slope: Buffer,
}

impl<D, R> Tempered<D, R> {
    pub fn new(target: D, reference: R, beta: f64, dimension: usize) -> Self {
        Self { target, reference, beta, slope: Buffer::zeros(dimension) }
    }

    pub(crate) fn dimension(&self) -> usize {
        self.slope.len()
    }

    fn blend(&self, target: f64, reference: f64) -> f64 {
        self.beta * target + (1.0 - self.beta) * reference
    }
}

impl<D: Density, R: Density> Density for Tempered<D, R> {
    #[inline(never)]
    fn value(&mut self, point: &[f64], rng: &mut Rng) -> Result<f64> {
        let reference = if self.beta == 1.0 { 0.0 } else { self.reference.value(point, rng)? };
        if !reference.is_finite() {
            return Ok(reference);
        }
        let target = self.target.value(point, rng)?;
        Ok(self.blend(target, reference))
    }

    #[inline(never)]
    fn value_and_gradient(
        &mut self,
        point: &[f64],
        gradient: &mut [f64],
        rng: &mut Rng,
    ) -> Result<f64> {
        if self.beta == 1.0 {
            return self.target.value_and_gradient(point, gradient, rng);
        }
        let reference = self.reference.value_and_gradient(point, &mut self.slope, rng)?;
        if !reference.is_finite() {
            gradient.fill(f64::NAN);
            return Ok(reference);
        }
        let target = self.target.value_and_gradient(point, gradient, rng)?;
        for (gradient, &slope) in gradient.iter_mut().zip(&*self.slope) {
            *gradient = self.blend(*gradient, slope);
        }
        Ok(self.blend(target, reference))
    }

    fn has_exact_gradient(&self) -> bool {
        self.target.has_exact_gradient() && self.reference.has_exact_gradient()
    }
}

impl<D: Model, R> Model for Tempered<D, R> {
    fn record<'a>(&'a mut self, position: &'a [f64]) -> &'a [f64] {
        self.target.record(position)
    }
}
