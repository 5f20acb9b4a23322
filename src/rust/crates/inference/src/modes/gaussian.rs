//! A normal distribution, and its fit to a peak.

use std::f64::consts::TAU;

use ergodic_math::Rng;
use nalgebra::DMatrix;

use super::Surface;
use super::climb::Peak;
use crate::vector::{fill_normal, squared_norm};
use crate::{Density, Result};

/// Above this dimension a peak's correlations are ignored.
const LARGEST_DENSE: usize = 300;

#[derive(Clone, Debug)]
pub struct Gaussian {
    pub mean: Vec<f64>,
    scales: Vec<f64>,
    /// The lower Cholesky factor of the precision in units of `scales`, unless it is the identity.
    factor: Option<DMatrix<f64>>,
    /// The log density at the mean.
    pub log_peak: f64,
}

impl Gaussian {
    pub fn independent(mean: Vec<f64>, sds: Vec<f64>) -> Self {
        Self::new(mean, sds, None)
    }

    /// The normal with this mean and [`spread`](Self::spread).
    pub fn from_spread(mean: Vec<f64>, scales: Vec<f64>, factor: &[f64]) -> Self {
        let n = mean.len();
        Self::new(
            mean,
            scales,
            (!factor.is_empty()).then(|| DMatrix::from_column_slice(n, n, factor)),
        )
    }

    /// The scales, and the factor by columns, which is empty for the identity.
    pub fn spread(&self) -> (&[f64], &[f64]) {
        (&self.scales, self.factor.as_ref().map_or(&[], DMatrix::as_slice))
    }

    fn new(mean: Vec<f64>, scales: Vec<f64>, factor: Option<DMatrix<f64>>) -> Self {
        let log_root = factor.as_ref().map_or(0.0, |lower| lower.map_diagonal(f64::ln).sum());
        let log_widths: f64 = scales.iter().map(|scale| (scale * TAU.sqrt()).ln()).sum();
        Self { mean, scales, factor, log_peak: log_root - log_widths }
    }

    /// The log density. It leaves in `scores` the standard normal values that give `point`.
    pub fn log_density(&self, point: &[f64], scores: &mut [f64]) -> f64 {
        let n = scores.len();
        let shape = self.mean.iter().zip(&self.scales);
        for ((score, value), (mean, scale)) in scores.iter_mut().zip(point).zip(shape) {
            *score = (value - mean) / scale;
        }
        for (j, column) in self.columns() {
            scores[j] = column[j..n].iter().zip(&scores[j..]).map(|(a, b)| a * b).sum();
        }
        self.log_peak - 0.5 * squared_norm(scores)
    }

    /// Turns the `scores` of [`log_density`](Self::log_density) into its gradient.
    pub fn gradient_from(&self, scores: &mut [f64]) {
        for (j, column) in self.columns().rev() {
            let score = std::mem::take(&mut scores[j]);
            scores[j..].iter_mut().zip(&column[j..]).for_each(|(out, value)| *out += score * value);
        }
        scores.iter_mut().zip(&self.scales).for_each(|(out, scale)| *out /= -scale);
    }

    pub fn draw(&self, point: &mut [f64], rng: &mut Rng) {
        fill_normal(point, rng);
        for (j, column) in self.columns().rev() {
            let known: f64 = column[j + 1..].iter().zip(&point[j + 1..]).map(|(a, b)| a * b).sum();
            point[j] = (point[j] - known) / column[j];
        }
        for (index, value) in point.iter_mut().enumerate() {
            *value = self.mean[index] + self.scales[index] * *value;
        }
    }

    fn columns(&self) -> impl DoubleEndedIterator<Item = (usize, &[f64])> {
        self.spread().1.chunks_exact(self.mean.len()).enumerate()
    }

    /// The normal with the curvature that the density has over about a standard deviation, which
    /// exists at a kink too. It is `None` if some direction never falls away.
    pub(super) fn at_peak<D: Density>(
        surface: &mut Surface<D>,
        peak: &Peak,
        rough_scales: &[f64],
    ) -> Result<Option<Self>> {
        let mut scales = Vec::new();
        for (index, rough) in rough_scales.iter().enumerate() {
            let Some(width) = width(surface, peak, index, 0.01 * rough)? else { return Ok(None) };
            scales.push(width);
        }
        let mut factor = None;
        // Long differences may be indefinite where correlations are strong.
        for reach in [0.5, 1e-3] {
            if factor.is_none() && (2..=LARGEST_DENSE).contains(&scales.len()) {
                let precision = precision(surface, &peak.position, &scales, reach)?;
                factor = precision.and_then(DMatrix::cholesky).map(|found| found.unpack());
            }
        }
        Ok(Some(Self::new(peak.position.clone(), scales, factor)))
    }
}

/// How far along one coordinate the log density falls by a half, on the gentler side.
fn width<D: Density>(
    surface: &mut Surface<D>,
    peak: &Peak,
    index: usize,
    mut step: f64,
) -> Result<Option<f64>> {
    let mut point = peak.position.clone();
    let (mut short, mut long) = (0.0, f64::INFINITY);
    for _ in 0..24 {
        let mut fall = f64::INFINITY;
        for side in [-step, step] {
            point[index] = peak.position[index] + side;
            fall = fall.min(peak.height - surface.height(&point)?);
        }
        // What the step would be multiplied by for a normal.
        let factor = if fall > 0.0 { (0.5 / fall).sqrt() } else { 4.0 };
        if (0.7..1.5).contains(&factor) {
            return Ok(Some(step * factor));
        }
        *(if factor > 1.0 { &mut short } else { &mut long }) = step;
        if long < 1.5 * short {
            return Ok(Some(short));
        }
        step *= factor.clamp(0.01, 200.0);
        if step <= short || step >= long {
            step = (short * long).sqrt();
        }
    }
    Ok(None)
}

/// Minus the Hessian in units of `scales`, from gradients `reach` of those to either side.
fn precision<D: Density>(
    surface: &mut Surface<D>,
    centre: &[f64],
    scales: &[f64],
    reach: f64,
) -> Result<Option<DMatrix<f64>>> {
    let n = centre.len();
    let (mut point, mut gradient) = (centre.to_vec(), vec![0.0; n]);
    let mut half = DMatrix::zeros(n, n);
    for j in 0..n {
        for side in [-reach, reach] {
            point[j] = centre[j] + side * scales[j];
            if !surface.slope(&point, &mut gradient)?.is_finite() {
                return Ok(None);
            }
            (0..n).for_each(|i| half[(i, j)] -= gradient[i] * scales[i] / (4.0 * side));
        }
        point[j] = centre[j];
    }
    Ok(Some(half.transpose() + half))
}
