//! Leave-one-out estimates for one observation, from its log likelihood at each draw. Its log
//! weights are minus that, with the heaviest replaced by smoothed ones.

use ergodic_math::simd;

use super::weights::heaviest;
use crate::vector::sum_of;

/// The positions of the `count` heaviest weights, lightest first, with ties in their own order.
pub fn tail(log_lik: &[f64], count: usize) -> Vec<usize> {
    let mut positions = heaviest(log_lik.iter().map(|value| -value), count);
    positions.sort_unstable_by(|&a, &b| log_lik[b].total_cmp(&log_lik[a]).then(a.cmp(&b)));
    positions
}

pub struct LeftOut {
    /// The log predictive density given the other observations, and given all.
    pub log_density: f64,
    pub log_fitted: f64,
    /// The first's relative standard error before the log is taken, were the draws independent.
    pub relative_error: f64,
    /// Of the weights: the log of their sum, and their effective number.
    pub log_total: f64,
    pub ess: f64,
}

/// `smoothed` are the log weights at the positions in `tail`. `scratch` is as long as `log_lik`.
pub fn leave_out(
    log_lik: &[f64],
    tail: &[usize],
    smoothed: &[f64],
    scratch: &mut [f64],
) -> LeftOut {
    let (count, highest) = (log_lik.len() as f64, simd::max(log_lik));
    let log_fitted = highest + (simd::exp_shifted(scratch, log_lik, highest) / count).ln();

    // The tail holds the heaviest raw weight, and so, after smoothing, the heaviest of all.
    let (top, mut negated) = (simd::max(smoothed), [0.0; 512]);
    for (weights, run) in scratch.chunks_mut(512).zip(log_lik.chunks(512)) {
        negated.iter_mut().zip(run).for_each(|(negated, value)| *negated = -value);
        simd::exp_shifted(weights, &negated[..run.len()], top);
    }
    tail.iter().zip(smoothed).for_each(|(&at, weight)| scratch[at] = (weight - top).exp());
    let total = simd::sum(scratch);
    let ess = total * total / simd::dot(scratch, scratch);

    // A weight times its likelihood is 1, unless it was smoothed.
    let products: Vec<f64> =
        tail.iter().zip(smoothed).map(|(&at, own)| log_lik[at] + own).collect();
    let log_sum =
        simd::log_sum_exp(&[(count - tail.len() as f64).ln(), simd::log_sum_exp(&products)]);
    let plain = (-log_sum).exp() * total;
    for (&at, product) in tail.iter().zip(products) {
        scratch[at] += plain - (product - log_sum).exp() * total;
    }
    let log_total = top + total.ln();
    LeftOut {
        log_density: log_sum - log_total,
        log_fitted,
        relative_error: sum_of(scratch, |weight| (weight - plain).powi(2)).sqrt() / total,
        log_total,
        ess,
    }
}
