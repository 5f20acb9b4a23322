//! A density as something to explore.

use ergodic_math::Rng;

use crate::vector::all_finite;
use crate::{Density, Interrupt, Result};

/// Counts evaluations, and gives `-Inf` wherever a value or a gradient is not finite.
pub struct Surface<'a, D> {
    density: &'a mut D,
    interrupt: &'a Interrupt,
    /// Only for densities that are estimated by simulation.
    rng: Rng,
    pub evaluations: u64,
}

impl<'a, D: Density> Surface<'a, D> {
    pub fn new(density: &'a mut D, interrupt: &'a Interrupt, rng: Rng) -> Self {
        Self { density, interrupt, rng, evaluations: 0 }
    }

    pub(super) fn height(&mut self, point: &[f64]) -> Result<f64> {
        self.interrupt.check()?;
        self.evaluations += 1;
        let value = self.density.value(point, &mut self.rng)?;
        Ok(if value.is_finite() { value } else { f64::NEG_INFINITY })
    }

    pub(super) fn slope(&mut self, point: &[f64], gradient: &mut [f64]) -> Result<f64> {
        self.interrupt.check()?;
        self.evaluations += 1;
        let value = self.density.value_and_gradient(point, gradient, &mut self.rng)?;
        Ok(if value.is_finite() && all_finite(gradient) { value } else { f64::NEG_INFINITY })
    }
}

/// The point at `share` of the way from `from` to `to`.
pub(super) fn between(from: &[f64], to: &[f64], share: f64) -> Vec<f64> {
    from.iter().zip(to).map(|(from, to)| from + share * (to - from)).collect()
}
