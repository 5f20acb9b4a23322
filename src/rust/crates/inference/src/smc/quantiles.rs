//! Exact weighted quantiles in linear time. A histogram finds the bin that holds each, and only
//! that bin's particles are searched.

use ergodic_math::simd;

use super::moments::Moments;
use super::resampling::Run;
use crate::Threads;

const BINS: usize = 512;
/// The bins span this many standard deviations each side of the mean; the outer two are open.
const REACH: f64 = 5.0;
/// Shares are counted in whole numbers of this many parts. Their sums are then exact, and so cannot
/// depend on how the particles were divided among threads.
const WHOLE: f64 = (1u64 << 52) as f64;

/// Values, and their weights.
pub type Column<'a> = (&'a [f64], Run<'a>);

/// Buffers that are reused from column to column.
pub struct Quantiles {
    parts: Vec<Part>,
}

/// What one thread has found out about its particles.
#[repr(align(128))]
struct Part {
    histogram: [f64; BINS],
    /// Each particle's bin.
    bins: Vec<u16>,
    /// For each quantile, the value and share of each particle in its bin.
    members: Vec<Vec<(f64, f64)>>,
}

impl Quantiles {
    pub fn new(threads: usize) -> Self {
        let new_part = |_| Part { histogram: [0.0; BINS], bins: Vec::new(), members: Vec::new() };
        Self { parts: (0..threads).map(new_part).collect() }
    }

    /// For each of `probs`, gives the least value at or below which that share of the weight lies.
    pub fn find(
        &mut self,
        runs: &[Column],
        moments: Moments,
        probs: &[f64],
        threads: Threads,
    ) -> Vec<f64> {
        let shares = runs.chunks(runs.len().div_ceil(self.parts.len()));
        let mut parts: Vec<_> = self.parts.iter_mut().zip(shares).collect();
        threads.for_each(&mut parts, |(part, runs)| part.count(runs, moments));

        let mut histogram = [0.0; BINS];
        parts.iter().for_each(|(part, _)| simd::axpy(&mut histogram, 1.0, &part.histogram));
        let total = simd::sum(&histogram);
        let places: Vec<_> = probs.iter().map(|prob| locate(&histogram, prob * total)).collect();
        threads.for_each(&mut parts, |(part, runs)| part.collect_members(runs, &places));

        let ((first, _), others) = parts.split_first_mut().expect("some particles");
        let quantile = |(index, (members, place)): (usize, (&mut Vec<_>, &Place))| {
            others.iter().for_each(|(part, _)| members.extend(&part.members[index]));
            select(members, place.goal)
        };
        first.members.iter_mut().zip(&places).enumerate().map(quantile).collect()
    }
}

impl Part {
    fn count(&mut self, runs: &[Column], moments: Moments) {
        /// Shares are worked out for this many particles at a time.
        const BATCH: usize = 256;

        self.histogram.fill(0.0);
        self.bins.resize(runs.iter().map(|(values, _)| values.len()).sum(), 0);
        let (mut bins, mut shares) = (&mut self.bins[..], [0.0; BATCH]);
        for (values, run) in runs {
            for (values, weights) in values.chunks(BATCH).zip(run.weights.chunks(BATCH)) {
                let bins = bins.split_off_mut(..values.len()).expect("a bin for each value");
                simd::dispatch(
                    #[inline(always)]
                    || {
                        find_bins(bins, values, moments);
                        for (share, &weight) in shares.iter_mut().zip(weights) {
                            *share = share_of(weight, run.factor);
                        }
                    },
                );
                for (&bin, share) in bins.iter().zip(&shares) {
                    self.histogram[usize::from(bin) % BINS] += share;
                }
            }
        }
    }

    fn collect_members(&mut self, runs: &[Column], places: &[Place]) {
        self.members.resize_with(places.len(), Vec::new);
        for (members, place) in self.members.iter_mut().zip(places) {
            members.clear();
            let mut bins = &self.bins[..];
            for (values, run) in runs {
                let bins = bins.split_off(..values.len()).expect("a bin for each value");
                simd::dispatch(
                    #[inline(always)]
                    || {
                        for_each_in_bin(bins, place.bin, |row| {
                            let share = share_of(run.weights[row], run.factor);
                            members.extend((share > 0.0).then_some((values[row], share)));
                        });
                    },
                );
            }
        }
    }
}

/// Rounding up keeps every living particle in the count.
#[inline(always)]
fn share_of(weight: f64, factor: f64) -> f64 {
    (weight * (factor * WHOLE)).ceil()
}

#[inline(always)]
fn for_each_in_bin(bins: &[u16], wanted: u16, mut visit: impl FnMut(usize)) {
    /// Few particles are in the bin, so they are looked for this many at a time.
    const STRIDE: usize = 32;

    let (strides, rest) = bins.as_chunks::<STRIDE>();
    for (index, stride) in strides.iter().enumerate() {
        let mut hits = 0_u32;
        for (lane, &bin) in stride.iter().enumerate() {
            hits |= u32::from(bin == wanted) << lane;
        }
        while hits != 0 {
            visit(index * STRIDE + hits.trailing_zeros() as usize);
            hits &= hits - 1;
        }
    }
    let rest = rest.iter().zip(strides.len() * STRIDE..);
    rest.filter(|&(&bin, _)| bin == wanted).for_each(|(_, row)| visit(row));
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

/// A quantile's bin, and how much of that bin's weight lies at or below it.
struct Place {
    bin: u16,
    goal: f64,
}

/// The first bin with any weight that takes the running total to `goal`.
fn locate(histogram: &[f64; BINS], mut goal: f64) -> Place {
    let mut bin = 0;
    while bin + 1 < BINS && (histogram[bin] == 0.0 || histogram[bin] < goal) {
        goal -= histogram[bin];
        bin += 1;
    }
    Place { bin: bin as u16, goal }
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
        let run = |weights| Run { weights, total: simd::sum(weights), factor: 1.0 / total };
        let runs: Vec<_> = values.chunks(1000).zip(weights.chunks(1000).map(run)).collect();
        let moments = Moments::of(&values, &weights, total);
        let found = [1, 3].map(|n| Quantiles::new(n).find(&runs, moments, &PROBS, Threads::ONE));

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
        assert_eq!(found, [expected; 2]);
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
