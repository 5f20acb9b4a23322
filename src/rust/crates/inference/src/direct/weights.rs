//! Importance weights: their summaries, their tail, estimates from them and resampling by them.

use ergodic_math::{Rng, simd};

use crate::smc::resampling::choose;

#[derive(Clone, Copy, Debug)]
pub struct Weights {
    /// The log of their sum.
    pub log_total: f64,
    /// One over the sum of the squared shares.
    pub ess: f64,
}

impl Weights {
    pub fn of(log_weights: &[f64]) -> Self {
        let (top, mut scratch) = (simd::max(log_weights), [0.0; 512]);
        let (mut total, mut squares) = (0.0, 0.0);
        for run in log_weights.chunks(scratch.len()) {
            let weights = &mut scratch[..run.len()];
            total += simd::exp_shifted(weights, run, top);
            squares += simd::dot(weights, weights);
        }
        Self { log_total: top + total.ln(), ess: total * total / squares }
    }
}

/// Writes the weights as shares of their sum.
pub fn normalise(log_weights: &[f64], shares: &mut [f64]) {
    let total = simd::exp_shifted(shares, log_weights, simd::max(log_weights));
    shares.iter_mut().for_each(|share| *share /= total);
}

/// The positions of the `count` largest values, in no order. `count` is positive.
pub fn heaviest(values: impl Iterator<Item = f64>, count: usize) -> Vec<usize> {
    let prune = |kept: &mut Vec<(f64, usize)>| {
        let least = kept.select_nth_unstable_by(count - 1, |a, b| b.0.total_cmp(&a.0)).1.0;
        kept.truncate(count);
        least
    };
    let (mut kept, mut least) = (Vec::with_capacity(2 * count), f64::NEG_INFINITY);
    for (position, value) in values.enumerate() {
        if value > least || position < count {
            kept.push((value, position));
            if kept.len() == 2 * count {
                least = prune(&mut kept);
            }
        }
    }
    prune(&mut kept);
    kept.into_iter().map(|(_, position)| position).collect()
}

/// Fills the columns of `output` with rows of `values`, by systematic resampling, which adds the
/// least noise. They are shuffled, so that any part is a sample too.
pub fn resample(values: &[f64], log_weights: &[f64], output: &mut [f64], rng: &mut Rng) {
    let count = log_weights.len();
    let size = output.len() / (values.len() / count);
    let mut weights = vec![0.0; count];
    let total = simd::exp_shifted(&mut weights, log_weights, simd::max(log_weights));
    let rows = choose(&weights, total, size, rng);
    // Every column gets the same shuffle from its own copy of the stream.
    for (column, source) in output.chunks_mut(size).zip(values.chunks(count)) {
        let mut rng = rng.clone();
        for (filled, &row) in rows.iter().enumerate() {
            let place = rng.below(filled + 1);
            column[filled] = source[row as usize];
            column.swap(filled, place);
        }
    }
}

/// The mean of `values` under `shares` that sum to one, and its standard error by the delta method.
/// Several `chains` count as that many independent units. A value of weight zero is ignored.
pub fn weighted_mean(values: &[f64], shares: &[f64], chains: usize) -> [f64; 2] {
    fn errors(values: &[f64], shares: &[f64], centre: f64) -> impl Iterator<Item = f64> {
        let error =
            move |(value, &share)| if share == 0.0 { 0.0 } else { share * (value - centre) };
        values.iter().zip(shares).map(error)
    }
    let mean: f64 = errors(values, shares, 0.0).sum();
    let variance: f64 = if chains == 1 {
        errors(values, shares, mean).map(|error| error * error).sum()
    } else {
        let length = values.len() / chains;
        let runs = values.chunks(length).zip(shares.chunks(length));
        let totals = runs.map(|(values, shares)| errors(values, shares, mean).sum::<f64>());
        totals.map(|total| total * total).sum::<f64>() * chains as f64 / (chains - 1) as f64
    };
    [mean, variance.sqrt()]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_heaviest_are_those_that_sorting_finds() {
        let mut rng = Rng::new(1, 0);
        let mut values: Vec<f64> = (0..1000).map(|_| rng.normal()).collect();
        values[..300].fill(f64::NEG_INFINITY);
        let mut sorted = values.clone();
        sorted.sort_by(f64::total_cmp);
        for count in [1, 37, 800, 1000] {
            let mut found: Vec<f64> =
                heaviest(values.iter().copied(), count).iter().map(|&at| values[at]).collect();
            found.sort_by(f64::total_cmp);
            assert_eq!(found, sorted[1000 - count..]);
        }
    }
}
