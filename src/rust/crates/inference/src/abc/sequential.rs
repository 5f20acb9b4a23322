//! ABC-SMC by importance sampling (Beaumont, Cornuet, Marin and Robert 2009). Each generation is
//! proposed around the last, at the median of its distances. The draws of one generation are
//! independent given the last, so their weights alone give their Monte Carlo error.

use ergodic_math::{Rng, simd};

use super::mixture::Mixture;
use super::{Found, Generative, Search};
use crate::{Error, Result, Transform};

/// What one complete generation reached, and what it cost.
#[derive(Clone, Copy, Debug)]
pub struct Generation {
    pub tolerance: f64,
    pub simulations: u64,
    pub ess: f64,
}

/// Lowers the tolerance to `goal`, or as far as the budget allows. Gives the last complete
/// generation, or as much of the first as there was budget for.
pub fn sequential<G: Generative + Send>(
    search: &mut Search<G>,
    transform: &Transform,
    particles: usize,
    goal: f64,
) -> Result<(Vec<Found>, Vec<Generation>)> {
    let mut current = search.among_prior(particles, f64::INFINITY)?;
    let mut tolerance = current.iter().map(|found| found.distance).fold(goal, f64::max);
    let scale = Scale::of(&current, transform);
    let mut rng = search.new_stream();
    for found in &mut current {
        found.position = scale.position(&found.parameters, || rng.uniform());
    }

    let (mut generations, mut spent) = (Vec::new(), 0);
    loop {
        let weights = shares(&current);
        let ess = 1.0 / simd::dot(&weights, &weights);
        generations.push(Generation { tolerance, simulations: search.simulations - spent, ess });
        spent = search.simulations;
        if tolerance <= goal || current.len() < particles {
            return Ok((current, generations));
        }
        tolerance = next_tolerance(&current, &weights, tolerance, goal);
        let mixture = propose_around(&current, &weights, tolerance, &mut rng)?;
        let mut next = search.nearest(particles, tolerance, |model, candidate, rng| {
            mixture.draw(&mut candidate.position, rng);
            candidate.log_weight = scale.parameters(&candidate.position, &mut candidate.parameters);
            if candidate.log_weight.is_finite() {
                candidate.log_weight += model.log_prior(&candidate.parameters, rng)?;
            }
            Ok(candidate.log_weight.is_finite())
        })?;
        if next.get(particles - 1).is_none_or(|last| last.distance > tolerance) {
            return Ok((current, generations));
        }
        let mut pieces: Vec<_> = next.chunks_mut(1024).collect();
        search.workers.for_each(&mut pieces, |_, piece| {
            for found in piece.iter_mut() {
                found.log_weight -= mixture.log_density(&found.position);
            }
            search.workers.interrupt().check()
        })?;
        current = next;
    }
}

fn shares(generation: &[Found]) -> Vec<f64> {
    let log_weights: Vec<_> = generation.iter().map(|found| found.log_weight).collect();
    let log_total = simd::log_sum_exp(&log_weights);
    log_weights.iter().map(|log_weight| (log_weight - log_total).exp()).collect()
}

/// The median distance, or the next one down where many are tied, or the goal once it is in reach.
fn next_tolerance(generation: &[Found], weights: &[f64], tolerance: f64, goal: f64) -> f64 {
    /// If this share is within the goal already, a generation in between would be wasted.
    const IN_REACH: f64 = 0.2;

    let mut pairs: Vec<_> = generation.iter().map(|found| found.distance).zip(weights).collect();
    pairs.sort_by(|a, b| a.0.total_cmp(&b.0));
    let (mut next, mut below) = (goal, 0.0);
    for (distance, weight) in pairs.into_iter().take_while(|&(distance, _)| distance < tolerance) {
        (next, below) = (distance.max(goal), below + weight);
        if below >= if distance <= goal { IN_REACH } else { 0.5 } {
            break;
        }
    }
    next
}

/// Kernels around the particles that are within the next tolerance, or around all if those are few.
fn propose_around(
    generation: &[Found],
    weights: &[f64],
    tolerance: f64,
    rng: &mut Rng,
) -> Result<Mixture> {
    const FEWEST_A_DIMENSION: f64 = 30.0;

    let mut within = |tolerance: f64, fewest: f64| {
        let pairs = generation.iter().zip(weights);
        let near =
            pairs.filter(|(found, _)| found.distance <= tolerance && !found.position.is_empty());
        let (points, mut weights): (Vec<_>, Vec<_>) =
            near.map(|(found, &weight)| (&found.position[..], weight)).unzip();
        let total = simd::sum(&weights);
        weights.iter_mut().for_each(|weight| *weight /= total);
        let is_enough =
            1.0 / simd::dot(&weights, &weights) >= fewest * points.first()?.len() as f64;
        is_enough.then(|| Mixture::around(&points, &weights, rng))?
    };
    within(tolerance, FEWEST_A_DIMENSION).or_else(|| within(f64::INFINITY, 0.0)).ok_or_else(|| {
        let message = "The particles do not vary in some parameter, or vary without limit.\nMove \
                       fixed values from `draw_prior` to `data`, or use more `particles`.";
        Error::new("degenerate", message)
    })
}

/// The scale on which kernels propose. It is unconstrained, unless some parameters are whole
/// numbers. Each of those is then spread evenly over the positions that round to it.
struct Scale {
    transform: Transform,
    is_whole: Vec<bool>,
}

impl Scale {
    fn of(prior_draws: &[Found], transform: &Transform) -> Self {
        let is_whole: Vec<_> = (0..transform.width())
            .map(|index| prior_draws.iter().all(|found| found.parameters[index].fract() == 0.0))
            .collect();
        Self { transform: transform.clone(), is_whole }
    }

    fn has_whole(&self) -> bool {
        self.is_whole.contains(&true)
    }

    /// Empty for a draw that rounding put on an edge of its bounds.
    fn position(&self, parameters: &[f64], mut uniform: impl FnMut() -> f64) -> Vec<f64> {
        if !self.has_whole() {
            return self.transform.unconstrain(parameters).unwrap_or_default();
        }
        let pairs = parameters.iter().zip(&self.is_whole);
        pairs
            .map(|(value, &is_whole)| value + if is_whole { uniform() - 0.5 } else { 0.0 })
            .collect()
    }

    /// Fills in the parameters at `position`, and gives the log Jacobian: `-Inf` out of bounds.
    fn parameters(&self, position: &[f64], parameters: &mut [f64]) -> f64 {
        if !self.has_whole() {
            return self.transform.constrain(position, parameters);
        }
        for ((value, &own), &is_whole) in parameters.iter_mut().zip(position).zip(&self.is_whole) {
            // Adding zero turns -0 into 0.
            *value = if is_whole { own.round() + 0.0 } else { own };
        }
        if self.transform.contains(parameters) { 0.0 } else { f64::NEG_INFINITY }
    }
}
