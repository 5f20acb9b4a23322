//! Prepares chains for a diagnostic: split in halves, and replaced by the normal scores of ranks.

use ergodic_math::{Function, simd};

use crate::vector::{all_finite, sum_of};

/// Chains of one length, end to end.
#[derive(Clone)]
pub(super) struct Chains {
    pub values: Vec<f64>,
    pub length: usize,
}

impl Chains {
    /// Makes each half of a chain a chain, so that a trend shows as disagreement between chains.
    /// The middle draw of an odd number is dropped.
    pub fn split(chains: &[&[f64]]) -> Self {
        let length = chains.first().map_or(0, |chain| chain.len() / 2);
        let halves = chains.iter().map(|chain| [&chain[..length], &chain[chain.len() - length..]]);
        Self { values: halves.flatten().collect::<Vec<_>>().concat(), length }
    }

    pub fn iter(&self) -> impl Iterator<Item = &[f64]> {
        self.values.chunks(self.length)
    }

    pub fn map(&self, function: impl Fn(f64) -> f64) -> Self {
        Self { values: self.values.iter().map(|&value| function(value)).collect(), ..*self }
    }

    /// Whether the values are all the same, or hold NaN.
    pub fn is_degenerate(&self) -> bool {
        let values = &self.values;
        values.iter().all(|&value| value == values[0])
            || !all_finite(values) && values.iter().any(|value| value.is_nan())
    }

    /// Subtracts each chain's mean from it, and returns the variance of those means.
    pub fn centre(&mut self) -> f64 {
        let means = self.values.chunks_mut(self.length).map(|chain| {
            // Measuring from the first value leaves a constant chain at exactly zero.
            let first = chain[0];
            chain.iter_mut().for_each(|value| *value -= first);
            let mean = simd::sum(chain) / chain.len() as f64;
            chain.iter_mut().for_each(|value| *value -= mean);
            first + mean
        });
        let means: Vec<_> = means.collect();
        if means.len() == 1 { 0.0 } else { mean_and_variance(&means).1 }
    }

    /// Blom's normal scores of the values' ranks. Ties share their mean rank.
    pub fn rank_normalised(&self) -> Self {
        let keys = self.values.iter().map(|&value| sort_key(value));
        let mut order: Vec<(i64, usize)> = keys.zip(0..).collect();
        order.sort_unstable_by_key(|&(key, _)| key);
        let mut values = vec![0.0; order.len()];
        let count = order.len() as f64;
        let mut below = 0.0;
        for ties in order.chunk_by(|a, b| a.0 == b.0) {
            let rank = below + (ties.len() as f64 + 1.0) / 2.0;
            let score = Function::Qnorm.eval(&[(rank - 0.375) / (count + 0.25)]);
            for &(_, index) in ties {
                values[index] = score;
            }
            below += ties.len() as f64;
        }
        Self { values, ..*self }
    }
}

/// An integer that orders as `value` does. Adding zero makes the two zeros tie.
fn sort_key(value: f64) -> i64 {
    let bits = (value + 0.0).to_bits().cast_signed();
    if bits < 0 { bits ^ i64::MAX } else { bits }
}

pub fn mean_and_variance(values: &[f64]) -> (f64, f64) {
    simd::dispatch(
        #[inline(always)]
        || {
            let count = values.len() as f64;
            let rough = simd::sum(values) / count;
            // A second pass removes the rounding of the first, so that constants have no variance.
            let correction = sum_of(values, |value| value - rough) / count;
            let mean = if rough.is_finite() { rough + correction } else { rough };
            (mean, sum_of(values, |value| (value - mean).powi(2)) / (count - 1.0))
        },
    )
}
