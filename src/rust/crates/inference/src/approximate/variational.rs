//! The normal that maximises the evidence lower bound (ELBO).
//!
//! The bound is estimated on fixed noise, which makes it a smooth function that L-BFGS can climb
//! with no learning rate (Giordano, Ingram and Broderick, 2024). The noise is then replaced by four
//! times as much, until that no longer moves the answer.

use std::f64::consts::TAU;

use ergodic_math::{Rng, Standard};
use nalgebra::{DMatrix, DVector};

use super::gaussian::{Factor, Gaussian};
use super::{unbounded, undefined_start};
use crate::optimise::{Ending, maximise};
use crate::{Density, Error, Result, Workers};

/// The most numbers in one stage's noise.
const MOST_NOISE: usize = 1 << 24;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    MeanField,
    FullRank,
}

pub struct Variational {
    pub normal: Gaussian,
    pub converged: bool,
    pub evaluations: u64,
    pub history: Vec<Step>,
}

/// The bound after a step uphill, as estimated on this many draws of noise.
#[derive(Clone, Copy, Debug)]
pub struct Step {
    pub elbo: f64,
    pub draws: usize,
}

/// The bound, on one sample of noise.
struct Bound<'a, D> {
    /// One for each thread.
    densities: &'a mut [D],
    workers: &'a Workers,
    /// A draw in each column.
    noise: DMatrix<f64>,
    evaluations: u64,
    history: Vec<Step>,
}

/// Noise with a mean of exactly zero and a covariance of exactly the identity, or unit variances if
/// there are too few draws for that. A normal target is then fitted without error.
fn balanced_noise(n: usize, count: usize, rng: &mut Rng) -> DMatrix<f64> {
    const WIDEST: usize = 1000;

    let pairs = count / 2;
    let mut half = DMatrix::zeros(n, pairs);
    rng.fill(Standard::Normal, half.as_mut_slice());
    let spread = (pairs >= 2 * n && n <= WIDEST).then(|| &half * half.transpose() / pairs as f64);
    match spread.and_then(DMatrix::cholesky) {
        Some(cholesky) => cholesky.unpack().solve_lower_triangular_unchecked_mut(&mut half),
        None => half.row_iter_mut().for_each(|mut row| row *= (pairs as f64).sqrt() / row.norm()),
    }
    DMatrix::from_fn(n, count, |row, draw| half[(row, draw / 2)] * [1.0, -1.0][draw % 2])
}

/// The lower triangle, by columns.
fn triangle(n: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..n).flat_map(move |column| (column..n).map(move |row| (row, column)))
}

fn no_change(base: &Gaussian) -> Vec<f64> {
    let n = base.mean.len();
    vec![0.0; n + if matches!(base.factor, Factor::Dense(_)) { n * (n + 1) / 2 } else { n }]
}

/// `base` after a change that is measured in its own standard deviations, which keeps the
/// optimisation well scaled: a shift, and then a factor whose diagonal is on the log scale.
fn changed(base: &Gaussian, change: &[f64]) -> Gaussian {
    let n = base.mean.len();
    let (shift, stretch) = (DVector::from_column_slice(&change[..n]), &change[n..]);
    let (shift, factor) = match &base.factor {
        Factor::Diagonal(scales) => {
            let new = DVector::from_fn(n, |row, _| scales[row] * stretch[row].exp());
            (scales.component_mul(&shift), Factor::Diagonal(new))
        }
        Factor::Dense(lower) => {
            let mut step = DMatrix::zeros(n, n);
            for ((row, column), &value) in triangle(n).zip(stretch) {
                step[(row, column)] = if row == column { value.exp() } else { value };
            }
            (lower * shift, Factor::Dense(lower * step))
        }
    };
    let log_volume = factor.diagonal().iter().map(|scale| scale.ln()).sum();
    Gaussian { mean: &base.mean + shift, factor, log_volume }
}

/// Central differences on the approximation's own scales, which suit the density better than steps
/// guessed from the point's size.
fn scaled_differences(
    density: &mut impl Density,
    point: &mut [f64],
    scales: &[f64],
    gradient: &mut [f64],
    rng: &mut Rng,
) -> Result<f64> {
    for (index, slope) in gradient.iter_mut().enumerate() {
        let (centre, step) = (point[index], 1e-4 * scales[index]);
        point[index] = centre + step;
        let ahead = density.value(point, rng)?;
        point[index] = centre - step;
        *slope = (ahead - density.value(point, rng)?) / (2.0 * step);
        point[index] = centre;
    }
    density.value(point, rng)
}

impl<D: Density + Send> Bound<'_, D> {
    /// Replaces each column of `points` by the gradient there, and gives the mean log density. The
    /// sum is taken afterwards, so that it does not depend on the number of threads.
    fn differentiate(&mut self, points: &mut DMatrix<f64>, scales: &[f64]) -> Result<f64> {
        let (n, count) = points.shape();
        let (mut values, share) = (vec![0.0; count], count.div_ceil(self.densities.len()));
        let pieces = points.as_mut_slice().chunks_mut(share * n).zip(values.chunks_mut(share));
        let mut jobs: Vec<_> = self.densities.iter_mut().zip(pieces).collect();
        let interrupt = self.workers.interrupt();
        self.workers.for_each(&mut jobs, |_, (density, (points, values))| {
            let (mut gradient, mut unused) = (vec![0.0; n], Rng::new(0, 0));
            for (point, value) in points.chunks_exact_mut(n).zip(values.iter_mut()) {
                interrupt.check()?;
                *value = if density.has_exact_gradient() {
                    density.value_and_gradient(point, &mut gradient, &mut unused)?
                } else {
                    scaled_differences(*density, point, scales, &mut gradient, &mut unused)?
                };
                point.copy_from_slice(&gradient);
            }
            Ok(())
        })?;
        self.evaluations += count as u64;
        Ok(ergodic_math::simd::sum(&values) / count as f64)
    }

    /// The bound, up to a constant, after a `change` of `base`, and its gradient in that change.
    fn evaluate(&mut self, base: &Gaussian, change: &[f64], gradient: &mut [f64]) -> Result<f64> {
        let (n, count) = self.noise.shape();
        let normal = changed(base, change);
        let mut slopes = match &normal.factor {
            Factor::Diagonal(scales) => {
                let mut points = self.noise.clone();
                points.column_iter_mut().for_each(|mut point| point.component_mul_assign(scales));
                points
            }
            Factor::Dense(lower) => lower * &self.noise,
        };
        slopes.column_iter_mut().for_each(|mut point| point += &normal.mean);
        let value = self.differentiate(&mut slopes, normal.factor.diagonal().as_slice())?
            + normal.log_volume;

        slopes /= count as f64;
        let (by_shift, by_stretch) = gradient.split_at_mut(n);
        match &base.factor {
            Factor::Diagonal(scales) => {
                by_shift.copy_from_slice(slopes.column_sum().component_mul(scales).as_slice());
                slopes.component_mul_assign(&self.noise);
                let products = slopes.column_sum().component_mul(scales);
                for ((slope, product), log) in
                    by_stretch.iter_mut().zip(&products).zip(&change[n..])
                {
                    *slope = product * log.exp() + 1.0;
                }
            }
            Factor::Dense(lower) => {
                by_shift.copy_from_slice(lower.tr_mul(&slopes.column_sum()).as_slice());
                let products = lower.transpose() * (slopes * self.noise.transpose());
                for ((slope, at), log) in by_stretch.iter_mut().zip(triangle(n)).zip(&change[n..]) {
                    *slope =
                        if at.0 == at.1 { products[at] * log.exp() + 1.0 } else { products[at] };
                }
            }
        }
        Ok(value)
    }

    /// Adds a value of [`evaluate`](Self::evaluate) to the history, if it is the best on this
    /// noise.
    fn record(&mut self, value: f64) -> f64 {
        let (n, draws) = self.noise.shape();
        let elbo = value + 0.5 * n as f64 * (1.0 + TAU.ln());
        let is_best =
            self.history.last().is_none_or(|last| last.draws != draws || elbo > last.elbo);
        if is_best && elbo.is_finite() {
            self.history.push(Step { elbo, draws });
        }
        value
    }

    /// Moves `normal` to the top of the bound. Gives the gain, and whether it got there. The scales
    /// are renewed often at first, while they are far from right.
    fn climb(&mut self, normal: &mut Gaussian) -> Result<(f64, bool)> {
        const MOST_ITERATIONS: usize = 2000;
        const MOST_RETREATS: usize = 40;

        let (mut gain, mut iterations, mut retreats) = (0.0, 15, 0);
        while iterations <= MOST_ITERATIONS {
            let mut change = no_change(normal);
            let mut objective = |at: &[f64], slope: &mut [f64]| {
                self.evaluate(normal, at, slope).map(|value| self.record(value))
            };
            let climb = maximise(&mut objective, &mut change, iterations, 1e-7)?;
            match climb.ending {
                Ending::Unbounded => return Err(unbounded()),
                Ending::Undefined if retreats == MOST_RETREATS => return Err(undefined_start()),
                Ending::Undefined => {
                    retreats += 1;
                    match &mut normal.factor {
                        Factor::Diagonal(scales) => *scales *= 0.5,
                        Factor::Dense(lower) => *lower *= 0.5,
                    }
                    continue;
                }
                _ => {}
            }
            *normal = changed(normal, &change);
            check_width(normal)?;
            gain += climb.value - climb.start;
            // A climb that ends on poor scales may only have stalled, so another must confirm it.
            if climb.ending == Ending::Converged && change.iter().all(|step| step.abs() < 1.0) {
                return Ok((gain, true));
            }
            iterations *= 2;
        }
        Ok((gain, false))
    }

    /// Whether the bound is level at `normal`. A climb also ends where a draw of the noise presses
    /// against an edge of the support, which a slightly wider normal then crosses.
    fn is_level(&mut self, normal: &Gaussian) -> Result<bool> {
        let (mut change, mut gradient) = (no_change(normal), no_change(normal));
        self.evaluate(normal, &change, &mut gradient)?;
        let steepest = gradient.iter().fold(0.0, |steepest, slope| slope.abs().max(steepest));
        if steepest < 0.1 {
            return Ok(true);
        }
        ergodic_math::simd::axpy(&mut change, 0.1 / steepest, &gradient);
        if self.evaluate(normal, &change, &mut gradient)?.is_finite() {
            return Ok(false);
        }
        let message = "The approximation reaches values where the density is zero or undefined.\n\
                       Give `lower` or `upper` for every parameter that has bounds.";
        Err(Error::new("support", message))
    }
}

/// Along a flat direction the bound rises with the width, until the arithmetic overflows.
fn check_width(normal: &Gaussian) -> Result<()> {
    if normal.factor.diagonal().amax() > 1e50 {
        Err(Error::improper("The approximation widens without end"))
    } else {
        Ok(())
    }
}

/// Fits a normal, from `start`. `densities` has a copy for each thread, and draws no random
/// numbers. A stage uses at most `most_draws` draws, unless the family needs more.
pub fn variational<D: Density + Send>(
    densities: &mut [D],
    start: &[f64],
    family: Family,
    most_draws: usize,
    rng: &mut Rng,
    workers: &Workers,
) -> Result<Variational> {
    const FIRST_SCALE: f64 = 0.1;

    let n = start.len();
    let mut normal = Gaussian {
        mean: DVector::from_column_slice(start),
        factor: Factor::Diagonal(DVector::repeat(n, FIRST_SCALE)),
        log_volume: n as f64 * FIRST_SCALE.ln(),
    };
    let mut bound = Bound {
        densities,
        workers,
        noise: balanced_noise(n, 16, rng),
        evaluations: 0,
        history: Vec::new(),
    };
    bound.climb(&mut normal)?;

    let mut count = 64;
    if let (Family::FullRank, Factor::Diagonal(scales)) = (family, &normal.factor) {
        normal.factor = Factor::Dense(DMatrix::from_diagonal(scales));
        count = count.max(4 * n);
    }
    // A stage's gain estimates how far the stage before fell short of the best normal.
    let negligible = 0.002 * (n + 1) as f64;
    let fewest = 4 * count;
    loop {
        bound.noise = balanced_noise(n, count, rng);
        let (gain, converged) = bound.climb(&mut normal)?;
        let is_settled = count >= fewest && gain < negligible;
        count *= 4;
        if is_settled || !converged || count > most_draws.min(MOST_NOISE / n) {
            let converged = bound.is_level(&normal)? && converged;
            let Bound { evaluations, history, .. } = bound;
            return Ok(Variational { normal, converged, evaluations, history });
        }
    }
}
