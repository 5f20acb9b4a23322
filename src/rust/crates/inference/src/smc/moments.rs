//! Weighted means and variances, found block by block and then pooled.

use ergodic_math::simd;

/// The mean and variance of one column.
#[derive(Clone, Copy, Debug, Default)]
pub struct Moments {
    pub mean: f64,
    pub variance: f64,
}

impl Moments {
    /// `total` is the sum of `weights`. A value of weight zero is ignored, even if it is NaN.
    pub fn of(values: &[f64], weights: &[f64], total: f64) -> Self {
        let mean = weighted_sum(values, weights, |value| value) / total;
        let squares = weighted_sum(values, weights, |value| (value - mean) * (value - mean));
        Self { mean, variance: squares / total }
    }

    /// The moments of a mixture of parts, each with its share of the weight.
    pub fn pooled(parts: impl Iterator<Item = (Self, f64)> + Clone) -> Self {
        let parts = parts.filter(|&(_, share)| share > 0.0);
        let mean = parts.clone().map(|(part, share)| share * part.mean).sum::<f64>();
        let spreads =
            parts.map(|(part, share)| share * (part.variance + (part.mean - mean).powi(2)));
        Self { mean, variance: spreads.sum() }
    }
}

fn weighted_sum(values: &[f64], weights: &[f64], term: impl Fn(f64) -> f64 + Copy) -> f64 {
    /// Independent sums, so that the compiler may vectorise the loop.
    const LANES: usize = 32;

    let term = move |value: f64, weight: f64| if weight > 0.0 { weight * term(value) } else { 0.0 };
    let (value_runs, values) = values.as_chunks::<LANES>();
    let (weight_runs, weights) = weights.as_chunks::<LANES>();
    let lanes = simd::dispatch(
        #[inline(always)]
        move || {
            let mut lanes = [0.0; LANES];
            for (values, weights) in value_runs.iter().zip(weight_runs) {
                for lane in 0..LANES {
                    lanes[lane] += term(values[lane], weights[lane]);
                }
            }
            lanes
        },
    );
    let rest = values.iter().zip(weights).map(|(&value, &weight)| term(value, weight));
    simd::sum(&lanes) + rest.sum::<f64>()
}
