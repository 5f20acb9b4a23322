//! Chooses the ancestors of the next generation. Under every scheme a particle's expected number
//! of children is its share of the weight, which keeps the likelihood estimate unbiased.

use ergodic_math::{Rng, Standard};

use crate::Threads;

/// How the children are spread; all but `Multinomial` reduce the noise that resampling adds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resampling {
    Multinomial,
    Systematic,
    Stratified,
    Residual,
}

/// Consecutive particles' weights, with their sum, and the factor that turns them into shares of
/// the whole.
#[derive(Clone, Copy)]
pub struct Run<'a> {
    pub weights: &'a [f64],
    pub total: f64,
    pub factor: f64,
}

/// A scheme and its buffers, which are reused from step to step.
pub struct Resampler {
    scheme: Resampling,
    ancestors: Vec<u32>,
    points: Vec<f64>,
}

impl Resampler {
    pub fn new(scheme: Resampling) -> Self {
        Self { scheme, ancestors: Vec::new(), points: Vec::new() }
    }

    /// The ancestor of each of `count` children, in rising order. Some weight must be positive.
    ///
    /// Each scheme lays points along the weights, which are stretched to a total of `count`. The
    /// runs are shared among `threads`, and the result does not depend on how.
    pub fn ancestors<'a>(
        &mut self,
        runs: impl Iterator<Item = Run<'a>>,
        count: usize,
        rng: &mut Rng,
        threads: Threads,
    ) -> &[u32] {
        let Self { scheme, ancestors, points } = self;
        ancestors.resize(count, 0);
        let stretch = |run: Run<'a>| Run { factor: run.factor * count as f64, ..run };
        let runs: Vec<_> = runs.map(stretch).collect();
        match scheme {
            Resampling::Systematic => {
                // Just under 1 - u, so that no point lies below a reach of zero.
                let offset = rng.uniform() * (1.0 - f64::EPSILON);
                assign::<false>(ancestors, &runs, threads, move |reach, _| (reach + offset) as u32);
            }
            Resampling::Stratified => {
                points.resize(count, 0.0);
                rng.fill(Standard::Uniform, points);
                let points = &points[..];
                assign::<false>(ancestors, &runs, threads, move |reach, _| {
                    let stratum = (reach as u32).min(count as u32 - 1);
                    stratum + u32::from(points[stratum as usize] < reach - f64::from(stratum))
                });
            }
            Resampling::Multinomial => {
                assign::<false>(ancestors, &runs, threads, sorted_points(points, count, rng));
            }
            Resampling::Residual => {
                let certain: usize = runs.iter().map(|run| run.certain() as usize).sum();
                let points_below = sorted_points(points, count.saturating_sub(certain), rng);
                assign::<true>(ancestors, &runs, threads, points_below);
            }
        }
        self.latest()
    }

    /// What [`ancestors`](Self::ancestors) last gave.
    pub fn latest(&self) -> &[u32] {
        &self.ancestors
    }
}

/// Draws `count` particles by `weights`, which add to `total`: in rising order, and with the least
/// noise.
pub fn choose(weights: &[f64], total: f64, count: usize, rng: &mut Rng) -> Vec<u32> {
    let mut resampler = Resampler::new(Resampling::Systematic);
    let run = Run { weights, total, factor: total.recip() };
    resampler.ancestors(std::iter::once(run), count, rng, Threads::ONE);
    resampler.ancestors
}

impl Run<'_> {
    /// The sum of the whole parts of the stretched weights.
    fn certain(&self) -> u32 {
        self.weights.iter().map(|weight| (weight * self.factor) as u32).sum()
    }
}

/// Gives the number of points below a reach. It may start from, and update, the last such number.
trait PointsBelow: Fn(f64, &mut usize) -> u32 + Copy + Sync {}
impl<T: Fn(f64, &mut usize) -> u32 + Copy + Sync> PointsBelow for T {}

/// Draws `count` independent points on (0, `count`), sorted, as the partial sums of exponential
/// gaps.
fn sorted_points<'a>(
    points: &'a mut Vec<f64>,
    count: usize,
    rng: &mut Rng,
) -> impl PointsBelow + use<'a> {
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
    let points = &points[..];
    move |reach: f64, below: &mut usize| loop {
        let window = &points[*below..*below + WINDOW];
        let passed: usize = window.iter().map(|&point| usize::from(point < reach * stretch)).sum();
        *below += passed;
        if passed < WINDOW {
            return *below as u32;
        }
    }
}

/// A place along the stretched weights.
#[derive(Clone, Copy, Default)]
struct Place {
    /// Children that were given outright, and the weight that is left to chance.
    certain: u32,
    reach: f64,
    points_below: usize,
}

impl Place {
    /// Passes particles that expect this many children, and gives how many all so far have.
    #[inline(always)]
    fn pass(&mut self, expected: f64, certain: u32, points_below: impl PointsBelow) -> usize {
        self.certain += certain;
        self.reach += (expected - f64::from(certain)).max(0.0);
        (self.certain + points_below(self.reach, &mut self.points_below)) as usize
    }
}

/// A run, and the part of the ancestors that its children take.
struct Family<'a> {
    run: Run<'a>,
    place: Place,
    first_parent: u32,
    first_child: usize,
    children: &'a mut [u32],
}

/// Fills `ancestors`. With `IS_RESIDUAL`, the whole part of each weight is given outright.
///
/// The runs' totals settle where each run's children are, so the runs are independent.
fn assign<const IS_RESIDUAL: bool>(
    mut ancestors: &mut [u32],
    runs: &[Run],
    threads: Threads,
    points_below: impl PointsBelow,
) {
    // Rounding can leave the last child unclaimed; it must not go to a weight of zero.
    let last = runs.iter().rposition(|run| run.total * run.factor > 0.0).unwrap_or(0);
    let (mut place, mut first_parent, mut first_child) = (Place::default(), 0, 0);
    let mut families = Vec::with_capacity(runs.len());
    for (index, &run) in runs.iter().enumerate() {
        let (start, certain) = (place, if IS_RESIDUAL { run.certain() } else { 0 });
        let size = place.pass(run.total * run.factor, certain, points_below) - first_child;
        let size = if index == last { ancestors.len() } else { size.min(ancestors.len()) };
        let children = ancestors.split_off_mut(..size).expect("no more than are left");
        families.push(Family { run, place: start, first_parent, first_child, children });
        if index == last {
            break;
        }
        first_parent += run.weights.len() as u32;
        first_child += size;
    }
    threads.for_each(&mut families, |family| family.fill::<IS_RESIDUAL>(points_below));
}

impl Family<'_> {
    /// Each particle marks where its children start, and a running maximum fills the gaps: a loop
    /// over its children would be a branch that no processor can predict.
    fn fill<const IS_RESIDUAL: bool>(&mut self, points_below: impl PointsBelow) {
        let (mut place, mut start, mut spare) = (self.place, 0, 0);
        self.children.fill(0);
        for (weight, parent) in self.run.weights.iter().zip(self.first_parent..) {
            let expected = weight * self.run.factor;
            let mark = if expected > 0.0 { start } else { usize::MAX };
            *self.children.get_mut(mark).unwrap_or(&mut spare) = parent;
            let certain = if IS_RESIDUAL { expected as u32 } else { 0 };
            start = place.pass(expected, certain, points_below) - self.first_child;
        }
        let mut latest = 0;
        for ancestor in &mut *self.children {
            latest = latest.max(*ancestor);
            *ancestor = latest;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Resampling::*;
    use super::*;

    const SHARES: [f64; 7] = [0.0, 0.31, 0.04, 0.0, 0.45, 0.2, 0.0];

    fn run(weights: &[f64], factor: f64) -> Run<'_> {
        Run { weights, total: weights.iter().sum(), factor }
    }

    fn children(resampler: &mut Resampler, count: usize, rng: &mut Rng) -> [f64; 7] {
        let doubled = SHARES.map(|share| 2.0 * share);
        let runs = [run(&SHARES[..3], 1.0), run(&SHARES[3..4], 1.0), run(&doubled[4..], 0.5)];
        let mut children = [0.0; 7];
        for &ancestor in resampler.ancestors(runs.into_iter(), count, rng, Threads::ONE) {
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
            let runs = [run(&[0.0, 0.5, 0.0], 1.0), run(&[0.0], 1.0)].into_iter();
            let (mut resampler, mut rng) = (Resampler::new(scheme), Rng::new(3, 0));
            assert_eq!(resampler.ancestors(runs, 5, &mut rng, Threads::ONE), [1; 5]);
        }
    }
}
