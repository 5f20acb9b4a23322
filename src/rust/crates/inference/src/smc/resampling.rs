//! Chooses the ancestors of the next generation. Under every scheme a particle's expected number
//! of children is its share of the weight, which keeps the likelihood estimate unbiased.

use ergodic_math::{Rng, Standard};

/// How the children are spread; all but `Multinomial` reduce the noise that resampling adds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resampling {
    Multinomial,
    Systematic,
    Stratified,
    Residual,
}

/// Weights held in runs: each is a slice, and the factor that turns it into shares of the whole.
pub trait Weights<'a>: Iterator<Item = (&'a [f64], f64)> + Clone {}
impl<'a, T: Iterator<Item = (&'a [f64], f64)> + Clone> Weights<'a> for T {}

/// A scheme and its buffers, which are reused from step to step.
pub struct Resampler {
    scheme: Resampling,
    /// One entry a child, and a spare that takes the writes of childless particles.
    ancestors: Vec<u32>,
    points: Vec<f64>,
}

impl Resampler {
    pub fn new(scheme: Resampling) -> Self {
        Self { scheme, ancestors: Vec::new(), points: Vec::new() }
    }

    /// The ancestor of each of `count` children, in rising order. Some weight must be positive.
    ///
    /// Each scheme lays points along the weights, which are stretched to a total of `count`.
    pub fn ancestors<'a>(
        &mut self,
        weights: impl Weights<'a>,
        count: usize,
        rng: &mut Rng,
    ) -> &[u32] {
        let Self { scheme, ancestors, points } = self;
        ancestors.clear();
        ancestors.resize(count + 1, 0);
        let mut reach = 0.0;
        match scheme {
            Resampling::Systematic => {
                // Just under 1 - u, so that no point lies below a reach of zero.
                reach = rng.uniform() * (1.0 - f64::EPSILON);
                assign(ancestors, weights, move |expected| {
                    reach += expected;
                    reach as u32
                });
            }
            Resampling::Stratified => {
                points.resize(count, 0.0);
                rng.fill(Standard::Uniform, points);
                assign(ancestors, weights, move |expected| {
                    reach += expected;
                    let stratum = (reach as u32).min(count as u32 - 1);
                    stratum + u32::from(points[stratum as usize] < reach - f64::from(stratum))
                });
            }
            Resampling::Multinomial => {
                let mut points_below = sorted_points(points, count, rng);
                assign(ancestors, weights, move |expected| {
                    reach += expected;
                    points_below(reach)
                });
            }
            Resampling::Residual => {
                let certain: usize = (weights.clone())
                    .flat_map(|(run, factor)| {
                        run.iter()
                            .map(move |weight| (weight * (factor * count as f64)) as u32 as usize)
                    })
                    .sum();
                let mut points_below = sorted_points(points, count.saturating_sub(certain), rng);
                let mut whole = 0;
                assign(ancestors, weights, move |expected| {
                    whole += expected as u32;
                    reach += expected - f64::from(expected as u32);
                    whole + points_below(reach)
                });
            }
        }
        self.latest()
    }

    /// What [`ancestors`](Self::ancestors) last gave.
    pub fn latest(&self) -> &[u32] {
        &self.ancestors[..self.ancestors.len().saturating_sub(1)]
    }
}

/// Draws `count` independent points on (0, `count`), sorted, as the partial sums of exponential
/// gaps. Gives the number of them below a reach, for reaches that never fall.
fn sorted_points<'a>(
    points: &'a mut Vec<f64>,
    count: usize,
    rng: &mut Rng,
) -> impl FnMut(f64) -> u32 + use<'a> {
    /// Points are counted this many at a time, which seldom leaves a branch to mispredict.
    const WINDOW: usize = 6;

    points.resize(count, 0.0);
    rng.fill(Standard::Exponential, points);
    let mut total = 0.0;
    for point in points.iter_mut() {
        total += *point;
        *point = total;
    }
    let stretch = (total + rng.exponential()) / count.max(1) as f64;
    points.extend([f64::INFINITY; WINDOW]);
    let (points, mut below) = (&points[..], 0);
    move |reach| loop {
        let window = &points[below..below + WINDOW];
        let passed: usize = window.iter().map(|&point| usize::from(point < reach * stretch)).sum();
        below += passed;
        if passed < WINDOW {
            return below as u32;
        }
    }
}

/// Fills the zeroed `ancestors`. `children_so_far` takes each particle's expected number of
/// children in turn, and gives how many that particle and those before it have in all.
///
/// Each particle marks where its children start, and a running maximum fills the gaps: a loop over
/// its children would be a branch that no processor can predict.
fn assign<'a>(
    ancestors: &mut [u32],
    weights: impl Weights<'a>,
    mut children_so_far: impl FnMut(f64) -> u32,
) {
    let count = ancestors.len() - 1;
    let (mut particle, mut start) = (0, 0);
    for (run, factor) in weights {
        let stretch = factor * count as f64;
        for weight in run {
            let expected = weight * stretch;
            // Rounding can leave the last child unclaimed; it must not go to a weight of zero.
            ancestors[if expected > 0.0 { start } else { count }] = particle;
            start = (children_so_far(expected) as usize).min(count);
            particle += 1;
        }
    }
    let mut latest = 0;
    for ancestor in &mut ancestors[..count] {
        latest = latest.max(*ancestor);
        *ancestor = latest;
    }
}

#[cfg(test)]
mod tests {
    use super::Resampling::*;
    use super::*;

    const SHARES: [f64; 7] = [0.0, 0.31, 0.04, 0.0, 0.45, 0.2, 0.0];

    fn children(resampler: &mut Resampler, count: usize, rng: &mut Rng) -> [f64; 7] {
        let doubled = SHARES.map(|share| 2.0 * share);
        let runs = [(&SHARES[..3], 1.0), (&doubled[3..], 0.5)];
        let mut children = [0.0; 7];
        for &ancestor in resampler.ancestors(runs.into_iter(), count, rng) {
            children[ancestor as usize] += 1.0;
        }
        children
    }

    #[test]
    fn every_scheme_gives_each_particle_its_share_on_average() {
        let repeats = 40_000;
        for scheme in [Multinomial, Systematic, Stratified, Residual] {
            for count in [1, 7, 12] {
                let (mut resampler, mut rng) = (Resampler::new(scheme), Rng::new(1, 0));
                let draws: Vec<_> =
                    (0..repeats).map(|_| children(&mut resampler, count, &mut rng)).collect();
                for (particle, share) in SHARES.into_iter().enumerate() {
                    let mean =
                        draws.iter().map(|draw| draw[particle]).sum::<f64>() / repeats as f64;
                    let error = (count as f64 * share * (1.0 - share) / repeats as f64).sqrt();
                    assert!((mean - count as f64 * share).abs() <= 4.0 * error, "{scheme:?}");
                }
            }
        }
    }

    #[test]
    fn systematic_and_residual_give_the_whole_part_of_each_share() {
        for scheme in [Systematic, Residual] {
            let (mut resampler, mut rng) = (Resampler::new(scheme), Rng::new(2, 0));
            for _ in 0..1000 {
                let children = children(&mut resampler, 12, &mut rng);
                assert!(children.iter().zip(SHARES).all(|(&n, share)| n >= (12.0 * share).floor()));
            }
        }
    }

    #[test]
    fn a_shortfall_from_rounding_never_goes_to_a_dead_particle() {
        for scheme in [Multinomial, Systematic, Stratified, Residual] {
            let runs = [(&[0.0, 0.5, 0.0][..], 1.0)];
            let mut resampler = Resampler::new(scheme);
            assert_eq!(resampler.ancestors(runs.into_iter(), 5, &mut Rng::new(3, 0)), [1; 5]);
        }
    }
}
