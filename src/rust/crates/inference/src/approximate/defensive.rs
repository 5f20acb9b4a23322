//! A proposal for correcting a normal approximation by importance sampling.
//!
//! A normal's tails are lighter than most targets', so its weights are unbounded: estimates stop
//! short, and their errors hide it. This mixture keeps most of its mass on a normal, and so most of
//! its efficiency, and spends the rest on two kinds of heavy tail (Hesterberg, 1995).

use std::f64::consts::LN_2;

use ergodic_math::{Function, Rng, simd};
use nalgebra::{DMatrix, DVector};

use super::gaussian::{Factor, Gaussian};
use crate::Result;
use crate::direct::weights::{Weights, normalise};
use crate::vector::{fill_normal, squared_norm};

/// The share that has a t along one axis. With many, a draw far out along all has no weight.
const ONE_AXIS: f64 = 0.1;
/// The scale of that t. Both kinds have four degrees of freedom.
const AXIS_SCALE: f64 = 3.0;

/// The mixture, for standard noise, which a [`Gaussian`] then maps to a point.
pub struct HeavyNoise {
    /// The share of a multivariate t, which covers every direction when there are few.
    all_axes: f64,
    /// Running totals of the axes' shares of `ONE_AXIS`.
    reach: Vec<f64>,
    /// Each t's share times its normaliser, over the normal's normaliser; the first as a log.
    log_all_axes: f64,
    axis_factors: Vec<f64>,
}

impl HeavyNoise {
    /// Half of `ONE_AXIS` goes to the axes in proportion to their `needs`, and half evenly.
    fn new(needs: &[f64]) -> Self {
        let (n, total) = (needs.len() as f64, simd::sum(needs));
        let log_ratio = |n: f64| Function::Lgamma.eval(&[2.0 + 0.5 * n]) - 0.5 * n * LN_2;
        let share = |need: &f64| if total > 0.0 { 0.5 / n + 0.5 * need / total } else { 1.0 / n };
        let (all_axes, factor) =
            ((0.5 / n.sqrt()).clamp(0.1, 0.35), log_ratio(1.0).exp() / AXIS_SCALE);
        let mut sum = 0.0;
        let add = |share: f64| {
            sum += share;
            sum
        };
        Self {
            all_axes,
            reach: needs.iter().map(share).map(add).collect(),
            log_all_axes: all_axes.ln() + log_ratio(n),
            axis_factors: needs.iter().map(|need| ONE_AXIS * share(need) * factor).collect(),
        }
    }

    /// Fills `noise`, and says whether it came from a heavy tail.
    #[inline]
    pub fn draw(&self, noise: &mut [f64], rng: &mut Rng) -> bool {
        fill_normal(noise, rng);
        let choice = rng.uniform();
        if choice >= ONE_AXIS + self.all_axes {
            return false;
        }
        let stretch = (2.0 / (rng.exponential() + rng.exponential())).sqrt();
        if choice < ONE_AXIS {
            let axis = self.reach.partition_point(|&reach| reach < choice / ONE_AXIS);
            noise[axis.min(noise.len() - 1)] *= AXIS_SCALE * stretch;
        } else {
            noise.iter_mut().for_each(|value| *value *= stretch);
        }
        true
    }

    /// Relative to a standard normal's density at zero.
    #[inline]
    pub fn log_density(&self, noise: &[f64]) -> f64 {
        let square = squared_norm(noise);
        let power = 2.0 + 0.5 * noise.len() as f64;
        // Each part is measured against the normal's, and shifted so that none overflows.
        let all_axes = self.log_all_axes + 0.5 * square - power * (1.0 + 0.25 * square).ln();
        let shift = noise.iter().fold(all_axes, |top, value| top.max(0.5 * value * value));
        let one_axis = noise.iter().zip(&self.axis_factors).map(|(value, factor)| {
            let base = 1.0 + 0.25 * (value / AXIS_SCALE).powi(2);
            factor * (0.5 * value * value - shift).exp() / (base * base * base.sqrt())
        });
        let normal = (1.0 - self.all_axes - ONE_AXIS) * (-shift).exp();
        (normal + (all_axes - shift).exp() + one_axis.sum::<f64>()).ln() + shift - 0.5 * square
    }
}

/// Moves `normal` towards the target's own mean and covariance, by rounds of `count` weighted
/// draws, and gives the tails to add to it. `weigh` fills in the noise of one draw from the
/// proposal that it is given, and returns its log weight.
pub fn adapt_proposal(
    normal: &mut Gaussian,
    count: usize,
    mut weigh: impl FnMut(&Gaussian, &HeavyNoise, &mut [f64]) -> Result<f64>,
) -> Result<HeavyNoise> {
    const ROUNDS: usize = 8;
    /// A divergence between one round's normal and the next's that is not worth another.
    const SETTLED: f64 = 0.05;

    let n = normal.mean.len();
    let (mut noise, mut log_weights) = (DMatrix::zeros(n, count), vec![0.0; count]);
    let mut tails = HeavyNoise::new(&vec![0.0; n]);
    for _ in 0..ROUNDS {
        for (draw, weight) in noise.as_mut_slice().chunks_exact_mut(n).zip(&mut log_weights) {
            *weight = weigh(normal, &tails, draw)?.max(f64::NEG_INFINITY);
        }
        let Some(shares) = flattened_shares(&mut log_weights) else { break };
        let moments = Moments::of(&mut noise, &shares);
        tails = HeavyNoise::new(moments.oddities().as_slice());
        if moments.refit(normal) < SETTLED {
            break;
        }
    }
    Ok(tails)
}

/// The weights as shares, raised to a power that leaves enough of them to estimate moments from.
/// That aims at a distribution part of the way to the target. `None` if too few have any weight.
fn flattened_shares(log_weights: &mut [f64]) -> Option<Vec<f64>> {
    const LEAST_SHARE: f64 = 0.05;

    for _ in 0..100 {
        if Weights::of(log_weights).ess >= LEAST_SHARE * log_weights.len() as f64 {
            let mut shares = vec![0.0; log_weights.len()];
            normalise(log_weights, &mut shares);
            return Some(shares);
        }
        log_weights.iter_mut().for_each(|weight| *weight *= 0.7);
    }
    None
}

/// Zeroes the estimates that their noise could explain, and shrinks the others. Otherwise the
/// noise of many would spoil a normal that was right.
fn denoised(estimate: f64, variance: f64, estimates: usize) -> f64 {
    let threshold = 2.0 * (estimates as f64).ln() * variance;
    if estimate * estimate > threshold { estimate - threshold / estimate } else { 0.0 }
}

/// Of weighted noise.
struct Moments {
    mean: DVector<f64>,
    /// The second, third and fourth central moments of each axis.
    central: [DVector<f64>; 3],
    /// `None` if there are too many axes to estimate it.
    covariance: Option<DMatrix<f64>>,
    /// One over the effective number of draws.
    error: f64,
}

impl Moments {
    /// `noise` has a draw in each column, and is overwritten.
    fn of(noise: &mut DMatrix<f64>, shares: &[f64]) -> Self {
        const MOST_CORRELATED: usize = 50;

        let mean = &*noise * DVector::from_column_slice(shares);
        let mut central = [(); 3].map(|()| DVector::zeros(mean.len()));
        for (mut draw, share) in noise.column_iter_mut().zip(shares) {
            draw -= &mean;
            for (axis, &value) in draw.iter().enumerate() {
                let square = share * value * value;
                central[0][axis] += square;
                central[1][axis] += square * value;
                central[2][axis] += square * value * value;
            }
            draw *= share.sqrt();
        }
        let covariance = (mean.len() <= MOST_CORRELATED).then(|| &*noise * noise.transpose());
        Self { mean, central, covariance, error: simd::dot(shares, shares) }
    }

    /// How skewed or long-tailed each axis is, as in the test of Jarque and Bera.
    fn oddities(&self) -> DVector<f64> {
        let ([second, third, fourth], n) = (&self.central, self.mean.len());
        second.zip_zip_map(third, fourth, |second, third, fourth| {
            let skew = denoised(third / second.powf(1.5), 6.0 * self.error, n);
            let excess = denoised(fourth / (second * second) - 3.0, 24.0 * self.error, n).max(0.0);
            skew * skew + 0.25 * excess * excess
        })
    }

    /// The lower Cholesky factor of the correlations. One factor shrinks them all, which keeps them
    /// positive definite.
    fn correlation_factor(&self) -> Option<DMatrix<f64>> {
        let (covariance, n) = (self.covariance.as_ref()?, self.mean.len());
        let sds = self.central[0].map(f64::sqrt);
        let identity = DMatrix::identity(n, n);
        let others = covariance.component_div(&(&sds * sds.transpose())) - &identity;
        let chance = 1.5 * (n * (n - 1)) as f64 * self.error;
        let kept = (1.0 - chance / others.norm_squared()).max(0.0);
        Some((identity + others * kept).cholesky()?.unpack())
    }

    /// Gives `normal` these moments of its noise, and returns roughly the divergence that this
    /// removed.
    fn refit(&self, normal: &mut Gaussian) -> f64 {
        let (n, error) = (self.mean.len(), self.error);
        let shift = self.mean.map(|mean| denoised(mean, error, n));
        let log_scales =
            self.central[0].map(|variance| denoised(0.5 * variance.ln(), 0.5 * error, n));
        let (scales, lower) = (log_scales.map(f64::exp), self.correlation_factor());
        let log_lower = lower.as_ref().map_or(0.0, |lower| lower.diagonal().map(f64::ln).sum());

        let mut moved = normal.mean.clone();
        normal.place(shift.as_slice(), moved.as_mut_slice());
        normal.mean = moved;
        normal.log_volume += log_scales.sum() + log_lower;
        match &mut normal.factor {
            Factor::Diagonal(own) => own.component_mul_assign(&scales),
            Factor::Dense(own) => {
                own.column_iter_mut().zip(&scales).for_each(|(mut axis, &scale)| axis *= scale);
            }
        }
        if let Some(lower) = lower {
            normal.factor = Factor::Dense(match &normal.factor {
                Factor::Diagonal(own) => DMatrix::from_diagonal(own) * lower,
                Factor::Dense(own) => own * lower,
            });
        }
        0.5 * shift.norm_squared() + log_scales.norm_squared() - log_lower
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::diagnostics::mean_and_variance;

    #[test]
    fn the_density_is_that_of_the_draws() {
        let mut rng = Rng::new(1, 0);
        for n in [1, 3, 40] {
            let needs: Vec<f64> = (0..n).map(|axis| (axis % 3) as f64).collect();
            let (mixture, mut noise) = (HeavyNoise::new(&needs), vec![0.0; n]);
            // A normal that is wide along one axis has a known integral, and needs the tails.
            let mut weigh = |_| {
                mixture.draw(&mut noise, &mut rng);
                let target = -0.5 * squared_norm(&noise[1..]) - noise[0].powi(2) / 18.0;
                (target - mixture.log_density(&noise)).exp()
            };
            let weights: Vec<f64> = (0..40_000).map(&mut weigh).collect();
            let (mean, variance) = mean_and_variance(&weights);
            assert!((mean - 3.0).abs() < 4.0 * (variance / 40_000.0).sqrt(), "{n}: {mean}");
        }
    }
}
