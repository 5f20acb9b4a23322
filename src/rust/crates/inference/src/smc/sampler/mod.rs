//! An SMC sampler with adaptive, waste-free tempering, which also estimates the evidence.

mod bridge;
mod chains;

pub use bridge::{AnyReference, Bridge, Reference, wide_normal};
use chains::{Chains, Counts};
use ergodic_math::{Rng, simd};

use super::cloud::Cloud;
use super::{Population, Resampling, Settings};
use crate::mcmc::{Kernel, Metric};
use crate::{Density, Error, Result, Workers};

/// No proper target that doubles can hold needs as many.
const MOST_STAGES: usize = 2000;
/// The stream of the check on the reference, beyond those of the chains.
const CHECK_STREAM: u64 = 1 << 32;

/// The particles are `chains` times `length` states; both are at least 2.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    pub chains: usize,
    pub length: usize,
}

/// One rise of the exponent, and the moves that came before it.
#[derive(Clone, Copy, Debug)]
pub struct Stage {
    pub exponent: f64,
    /// NaN for the first, whose states are independent draws.
    pub acceptance: f64,
    pub thin: u64,
}

#[derive(Debug, Default)]
pub struct Sampled {
    /// One after another, chain by chain.
    pub positions: Vec<f64>,
    pub log_weights: Vec<f64>,
    pub log_evidence: f64,
    pub log_evidence_variance: f64,
    pub stages: Vec<Stage>,
    /// The largest share of the log ratio's variance that lay between chains at any stage. It is
    /// near 1 if they hardly moved.
    pub stickiness: f64,
    pub evaluations: u64,
    pub undefined: u64,
}

/// Tempers from the reference to the target, with a bridge and a kernel from `new_parts` on each
/// thread.
pub fn temper<T: Density + Send, K: Kernel<Bridge<T>> + Send>(
    mut new_parts: impl FnMut() -> (Bridge<T>, K),
    shape: Shape,
    seed: u64,
    workers: &Workers,
) -> Result<Sampled> {
    let new_model = || {
        let (bridge, kernel) = new_parts();
        Chains::new(bridge, kernel, shape.length, workers.interrupt().clone())
    };
    let settings = Settings {
        particles: shape.chains,
        resample_below: f64::INFINITY,
        resampling: Resampling::Systematic,
    };
    let mut population = Population::new(new_model, |_| (), settings, workers.threads(), seed);
    let dimension = population.models().next().map_or(0, |model| model.bridge.dimension());
    let mut sampler = Sampler { population, shape, dimension, result: Sampled::default() };
    workers.run(|| sampler.run(seed, workers))?;
    Ok(sampler.result)
}

struct Sampler<T, K> {
    population: Population<Chains<T, K>>,
    shape: Shape,
    dimension: usize,
    result: Sampled,
}

impl<T: Density + Send, K: Kernel<Bridge<T>> + Send> Sampler<T, K> {
    fn run(&mut self, seed: u64, workers: &Workers) -> Result<()> {
        self.population.start(workers)?;
        let (mut exponent, mut thin) = (0.0, 1);
        while self.result.stages.len() < MOST_STAGES {
            let log_ratios = self.gather();
            let rise = next_rise(&log_ratios, 1.0 - exponent)?;
            if exponent == 0.0 {
                self.check_reference(seed, workers)?;
            } else {
                let stickiness = share_between(&log_ratios, self.shape.length);
                self.result.stickiness = self.result.stickiness.max(stickiness);
            }
            exponent = if rise == 1.0 - exponent { 1.0 } else { exponent + rise };
            self.weigh(rise, exponent, workers)?;
            self.result.log_weights = log_ratios.iter().map(|own| rise * own).collect();

            let counts = self.take_counts();
            let acceptance = counts.accepted as f64 / counts.steps as f64;
            self.result.stages.push(Stage { exponent, acceptance, thin });
            if exponent == 1.0 {
                return Ok(());
            }
            thin = self.tune(acceptance, thin)?;
            self.population.step(workers)?;
        }
        Err(Error::improper("The tempered distributions never reached the log density"))
    }

    /// Copies the positions to the result, and gives their log ratios.
    fn gather(&mut self) -> Vec<f64> {
        let (n, positions) = (self.dimension, &mut self.result.positions);
        positions.clear();
        let cells = self.population.blocks().flat_map(|(block, _)| block.state.chunks_exact(n + 1));
        cells.inspect(|cell| positions.extend(&cell[..n])).map(|cell| cell[n]).collect()
    }

    fn check_reference(&mut self, seed: u64, workers: &Workers) -> Result<()> {
        let model = self.population.models().next().expect("there is always a model");
        let reference = &mut model.bridge.reference;
        if !reference.needs_check() {
            return Ok(());
        }
        let mut rng = Rng::new(seed, CHECK_STREAM);
        let (mut draws, mut draw) = (Vec::new(), vec![0.0; self.dimension]);
        for _ in 0..bridge::CHECKED_DRAWS {
            if reference.draw(&mut draw, &mut rng)? {
                draws.extend(&draw);
            }
        }
        let draws = draws.chunks_exact(self.dimension);
        let cloud = Cloud::of(draws.clone().map(|draw| (draw, 1.0))).ok_or_else(no_spread)?;
        bridge::check_reference(reference, draws, metric_of(&cloud), &mut rng, workers.interrupt())
    }

    /// Weighs the chains for the new exponent. They are all but independent, so the spread of their
    /// weights gives the variance of this factor of the evidence.
    fn weigh(&mut self, rise: f64, exponent: f64, workers: &Workers) -> Result<()> {
        for model in self.population.models() {
            (model.rise, model.bridge.beta, model.is_weighing) = (rise, exponent, true);
        }
        self.population.reweigh(workers)?;
        self.population.models().for_each(|model| model.is_weighing = false);
        let chains = self.shape.chains as f64;
        let variance = (chains / self.population.ess() - 1.0) / (chains - 1.0);
        self.result.log_evidence_variance += variance.max(0.0);
        self.result.log_evidence = self.population.log_likelihood();
        Ok(())
    }

    fn take_counts(&mut self) -> Counts {
        let mut all = Counts::default();
        for counts in self.population.models().map(|model| std::mem::take(&mut model.counts)) {
            all.steps += counts.steps;
            all.accepted += counts.accepted;
            self.result.evaluations += counts.evaluations;
            self.result.undefined += counts.undefined;
        }
        all
    }

    /// Shapes the next moves by the weighted states, and sizes them by how the last ones went.
    /// Gives the number of steps between states.
    fn tune(&mut self, acceptance: f64, thin: u64) -> Result<u64> {
        /// The mean squared distance between a chain's successive states, in variances, at which
        /// it forgets its start within a small part of its length.
        const WANTED_JUMP: f64 = 0.5;
        const MOST_THIN: f64 = 20.0;

        let (n, Sampled { positions, log_weights, .. }) = (self.dimension, &self.result);
        let mut weights = vec![0.0; log_weights.len()];
        simd::exp_shifted(&mut weights, log_weights, simd::max(log_weights));
        let cloud = Cloud::of(positions.chunks_exact(n).zip(weights.iter().copied()));
        let cloud = cloud.ok_or_else(no_spread)?;
        let thin = if acceptance.is_nan() {
            2
        } else {
            let jump = least_jump(positions, self.shape.length, cloud.variances.as_slice());
            (thin as f64 * WANTED_JUMP / jump).ceil().clamp(1.0, MOST_THIN) as u64
        };
        for model in self.population.models() {
            model.thin = thin;
            if let Some(tuning) = model.kernel.tuning() {
                tuning.metric = metric_of(&cloud);
                if !acceptance.is_nan() {
                    tuning.step_size *= (acceptance / tuning.target_acceptance).clamp(0.3, 1.5);
                }
            }
        }
        Ok(thin)
    }
}

fn metric_of(cloud: &Cloud) -> Metric {
    match &cloud.factor {
        Some(factor) => Metric::from_factor(factor.as_slice()),
        None => Metric::Diagonal(cloud.scales().as_slice().to_vec()),
    }
}

fn no_spread() -> Error {
    let message = "The particles do not vary in some parameter, or vary without limit.\nMove fixed \
                   values to `data`, check that the density is proper, or use more `particles`.";
    Error::new("degenerate", message)
}

/// The rise of the exponent, up to `most`, that halves the effective number of living states.
fn next_rise(log_ratios: &[f64], most: f64) -> Result<f64> {
    const HALVINGS: usize = 20;

    let living: Vec<_> = log_ratios.iter().copied().filter(|own| own.is_finite()).collect();
    if living.is_empty() {
        let message = "The log density is -Inf or NaN at every particle.\nCheck that the prior \
                       covers values that could give the data, or use more `particles`.";
        return Err(Error::new("collapse", message));
    }
    let (mut scaled, mut weights, largest) = (living.clone(), living.clone(), simd::max(&living));
    let mut is_gentle = |rise: f64| {
        scaled.iter_mut().zip(&living).for_each(|(out, own)| *out = rise * (own - largest));
        let total = simd::exp_shifted(&mut weights, &scaled, 0.0);
        total * total >= 0.5 * living.len() as f64 * simd::dot(&weights, &weights)
    };
    if is_gentle(most) {
        return Ok(most);
    }
    // The rise may be of any order of magnitude, so it is its log that is bisected.
    let (mut low, mut high) = (f64::MIN_POSITIVE.ln(), most.ln());
    for _ in 0..HALVINGS {
        let middle = 0.5 * (low + high);
        *(if is_gentle(middle.exp()) { &mut low } else { &mut high }) = middle;
    }
    Ok(low.exp())
}

/// The mean squared jump between a chain's states, in variances, of the slowest coordinate.
fn least_jump(positions: &[f64], length: usize, variances: &[f64]) -> f64 {
    let n = variances.len();
    let mut squares = vec![0.0; n];
    for chain in positions.chunks_exact(length * n) {
        for (from, to) in chain.chunks_exact(n).zip(chain[n..].chunks_exact(n)) {
            for ((sum, from), to) in squares.iter_mut().zip(from).zip(to) {
                *sum += (to - from) * (to - from);
            }
        }
    }
    let jumps = (positions.len() / (length * n) * (length - 1)) as f64;
    squares.iter().zip(variances).map(|(sum, own)| sum / (jumps * own)).fold(f64::MAX, f64::min)
}

/// The share of the variance of `values` that lies between their runs of this length.
fn share_between(values: &[f64], length: usize) -> f64 {
    /// Log ratios that differ by less than this are equal but for rounding.
    const FLAT: f64 = 1e-6;

    let mean = |values: &[f64]| simd::sum(values) / values.len() as f64;
    let centre = mean(values);
    let total: f64 = values.iter().map(|value| (value - centre).powi(2) + FLAT * FLAT).sum();
    let between: f64 = values.chunks_exact(length).map(|run| (mean(run) - centre).powi(2)).sum();
    between * length as f64 / total
}
