//! The distribution at a ladder's foot, which can be drawn from exactly.

use std::sync::Arc;

use ergodic_math::Rng;

use crate::modes::{Gaussian, Mode, spread};
use crate::{Buffer, Density, Result};

/// How many times wider than the known mass the wide reference is.
const WIDENING: f64 = 5.0;

/// Its clones share the normals.
#[derive(Clone)]
pub struct NormalMixture {
    /// Each with its log weight.
    parts: Arc<[(f64, Gaussian)]>,
    scratch: Buffer,
}

impl NormalMixture {
    /// The weights need not sum to 1.
    pub fn new(parts: Vec<(f64, Gaussian)>) -> Self {
        let total: f64 = parts.iter().map(|part| part.0).sum();
        Self::from_parts(
            parts.into_iter().map(|(own, shape)| ((own / total).ln(), shape)).collect(),
        )
    }

    /// The reference that has these [`parts`](Self::parts).
    pub fn from_parts(parts: Vec<(f64, Gaussian)>) -> Self {
        Self { scratch: Buffer::zeros(parts[0].1.mean.len()), parts: parts.into() }
    }

    pub fn parts(&self) -> &[(f64, Gaussian)] {
        &self.parts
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
        let chosen = self.parts.iter().position(|(log_weight, _)| {
            left -= log_weight.exp();
            left < 0.0
        });
        self.parts[chosen.unwrap_or(0)].1.draw(point, rng);
    }

    pub(super) fn log_density(&mut self, point: &[f64], mut gradient: Option<&mut [f64]>) -> f64 {
        let scratch = &mut *self.scratch;
        if let [(_, only)] = &*self.parts {
            let scores = gradient.as_deref_mut().unwrap_or(scratch);
            let value = only.log_density(point, scores);
            gradient.into_iter().for_each(|scores| only.gradient_from(scores));
            return value;
        }
        // The terms so far sum to `total` times the exponential of `top`.
        let (mut top, mut total) = (f64::NEG_INFINITY, 0.0);
        gradient.iter_mut().for_each(|gradient| gradient.fill(0.0));
        for (log_weight, shape) in &*self.parts {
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

impl Density for NormalMixture {
    fn value(&mut self, point: &[f64], _: &mut Rng) -> Result<f64> {
        Ok(self.log_density(point, None))
    }

    fn value_and_gradient(
        &mut self,
        point: &[f64],
        gradient: &mut [f64],
        _: &mut Rng,
    ) -> Result<f64> {
        Ok(self.log_density(point, Some(gradient)))
    }

    fn has_exact_gradient(&self) -> bool {
        true
    }
}
