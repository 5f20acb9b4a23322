//! Exact weighted quantiles in linear time. A histogram finds the bin that holds each, and only
//! that bin's particles are searched.

use ergodic_math::simd;

use super::moments::Moments;

const BINS: usize = 512;
/// The bins span this many standard deviations each side of the mean; the outer two are open.
const REACH: f64 = 5.0;

/// Buffers that are reused from column to column.
#[derive(Default)]
pub struct Quantiles {
    /// Each particle's bin.
    bins: Vec<u16>,
    /// The value and weight of each particle in one bin.
    members: Vec<(f64, f64)>,
}

impl Quantiles {
    /// For each of `probs`, gives the least value at or below which that share of the weight lies.
    /// Each run is of values, their weights, and the factor that turns those into shares.
    pub fn find<'a>(
        &mut self,
        runs: impl Iterator<Item = (&'a [f64], &'a [f64], f64)> + Clone,
        moments: Moments,
        probs: &[f64],
        mut give: impl FnMut(f64),
    ) {
        let mut histogram = [0.0; BINS];
        self.bins.clear();
        for (values, weights, factor) in runs.clone() {
            let start = self.bins.len();
            self.bins.resize(start + values.len(), 0);
            let bins = &mut self.bins[start..];
            simd::dispatch(
                #[inline(always)]
                || find_bins(bins, values, moments),
            );
            for (&bin, weight) in bins.iter().zip(weights) {
                histogram[usize::from(bin) % BINS] += weight * factor;
            }
        }
        for &prob in probs {
            // The maximum is sought as such, since rounding may take the total to 1 before it.
            let goal = if prob < 1.0 { prob } else { f64::INFINITY };
            let (bin, below) = locate(histogram.iter().copied(), goal);
            self.collect_members(runs.clone(), bin as u16);
            give(select(&mut self.members, goal - below));
        }
    }

    fn collect_members<'a>(
        &mut self,
        runs: impl Iterator<Item = (&'a [f64], &'a [f64], f64)>,
        wanted: u16,
    ) {
        /// Few particles are in the bin, so they are looked for this many at a time.
        const STRIDE: usize = 32;

        self.members.clear();
        let mut bins = &self.bins[..];
        for (values, weights, factor) in runs {
            for (stride, bins) in bins[..values.len()].chunks(STRIDE).enumerate() {
                if bins.iter().fold(false, |is_seen, &bin| is_seen | (bin == wanted)) {
                    let rows = (stride * STRIDE..).zip(bins).filter(|&(_, &bin)| bin == wanted);
                    let members = rows.map(|(row, _)| (values[row], weights[row] * factor));
                    self.members.extend(members.filter(|&(_, share)| share > 0.0));
                }
            }
            bins = &bins[values.len()..];
        }
    }
}

/// Bins never fall as values rise. Where the moments are not finite, one or two bins take all.
#[inline(always)]
fn find_bins(bins: &mut [u16], values: &[f64], moments: Moments) {
    /// Adding this rounds to a whole number, and leaves it in the low bits.
    const ROUNDER: f64 = (1u64 << 52) as f64;

    let half = BINS as f64 / 2.0;
    let scale = half / (REACH * moments.variance.sqrt());
    for (bin, value) in bins.iter_mut().zip(values) {
        let place = (value - moments.mean) * scale + half;
        let place = if place > 0.0 { place.min(BINS as f64 - 1.0) } else { 0.0 };
        *bin = (place + ROUNDER).to_bits() as u16;
    }
}

/// The first positive weight that takes the running total to `goal`, or else the last positive
/// one: its index, and the total before it.
fn locate(weights: impl Iterator<Item = f64>, goal: f64) -> (usize, f64) {
    let (mut found, mut total) = ((0, 0.0), 0.0);
    for (index, weight) in weights.enumerate().filter(|&(_, weight)| weight > 0.0) {
        found = (index, total);
        total += weight;
        if total >= goal {
            break;
        }
    }
    found
}

/// The least value at or below which the weights add to `goal`, by halving.
fn select(mut members: &mut [(f64, f64)], mut goal: f64) -> f64 {
    while members.len() > 1 {
        let middle = members.len() / 2;
        members.select_nth_unstable_by(middle, |a, b| a.0.total_cmp(&b.0));
        let (lower, upper) = members.split_at_mut(middle);
        let weight: f64 = lower.iter().map(|member| member.1).sum();
        (members, goal) = if weight >= goal { (lower, goal) } else { (upper, goal - weight) };
    }
    members.first().map_or(f64::NAN, |member| member.0)
}

#[cfg(test)]
mod tests {
    use ergodic_math::Rng;

    use super::*;

    const PROBS: [f64; 6] = [0.0, 0.001, 0.25, 0.5, 0.975, 1.0];

    fn assert_equals_sorting(mut draw: impl FnMut(&mut Rng) -> f64) {
        let mut rng = Rng::new(1, 0);
        let values: Vec<f64> = (0..3001).map(|_| draw(&mut rng)).collect();
        let weights: Vec<f64> = values.iter().map(|_| rng.normal().max(0.0)).collect();
        let total: f64 = weights.iter().sum();
        let runs = values.chunks(1000).zip(weights.chunks(1000)).map(|(x, w)| (x, w, 1.0 / total));
        let mut found = Vec::new();
        let moments = Moments::of(&values, &weights, total);
        Quantiles::default().find(runs, moments, &PROBS, |value| found.push(value));

        let mut sorted: Vec<_> = values.iter().zip(&weights).filter(|(_, w)| **w > 0.0).collect();
        sorted.sort_by(|a, b| a.0.total_cmp(b.0));
        let expected = PROBS.map(|prob| {
            let mut reach = 0.0;
            let found = sorted.iter().find(|(_, weight)| {
                reach += **weight;
                reach >= prob * total
            });
            *found.unwrap_or(&sorted[sorted.len() - 1]).0
        });
        assert_eq!(found, expected);
    }

    #[test]
    fn equal_a_full_sort_for_any_shape() {
        assert_equals_sorting(|rng| 1e6 + rng.normal());
        assert_equals_sorting(|rng| (rng.normal() / rng.normal()).powi(3));
        assert_equals_sorting(|rng| rng.below(3) as f64);
        assert_equals_sorting(|_| 0.1);
        assert_equals_sorting(|rng| rng.normal().max(0.0).ln());
    }
}
