//! The particle filter: runs a population along the observations and summarises each time.

use ergodic_math::Rng;

use super::moments::Moments;
use super::quantiles::Quantiles;
use super::{Block, Collector, FeynmanKac, Population, Settings};
use crate::{Result, Workers};

/// Derived quantities draw on the streams from here on, so that they cannot change the filter.
const FIRST_DERIVED_STREAM: u64 = 1 << 32;

/// A model whose potential is the likelihood of each observation.
pub trait StateSpace: FeynmanKac {
    /// The number of quantities that are reported beside the state.
    fn derived_columns(&self) -> usize;

    /// Never called if there are none.
    fn derive(&mut self, time: usize, state: &[f64], out: &mut [f64], rng: &mut Rng) -> Result<()>;
}

/// What a filter is to report.
pub struct Report<'a> {
    /// The number of observations.
    pub times: usize,
    pub probs: &'a [f64],
    /// The times at which to keep the particles; 0 is the prior.
    pub keep: &'a [usize],
}

/// The particles at one time. Matrices are stored by columns, and weights add to 1.
pub struct Snapshot {
    pub time: usize,
    pub state: Vec<f64>,
    /// Empty at time 0.
    pub derived: Vec<f64>,
    pub predicted_weights: Vec<f64>,
    pub filtered_weights: Vec<f64>,
}

/// A filter's results, for each time up to any collapse.
#[derive(Default)]
pub struct Filtered {
    pub log_likelihood: f64,
    /// The time at which every weight was zero.
    pub collapsed_at: Option<usize>,
    /// How many log likelihoods were NaN.
    pub undefined: u64,
    pub ess: Vec<f64>,
    /// For each time and each column, the state's first: mean, standard deviation and quantiles.
    pub summaries: Vec<f64>,
    pub snapshots: Vec<Snapshot>,
}

/// Runs the bootstrap filter, with a model from `new_model` on each thread.
pub fn filter<M: StateSpace + Send>(
    new_model: impl FnMut() -> M,
    settings: Settings,
    report: &Report,
    seed: u64,
    workers: &Workers,
) -> Result<Filtered> {
    let new_summary = |block: usize| Summary {
        derived: Vec::new(),
        moments: Vec::new(),
        rng: Rng::new(seed, FIRST_DERIVED_STREAM + block as u64),
    };
    let mut population = Population::new(new_model, new_summary, settings, workers.threads(), seed);
    let equal_weights = || vec![1.0 / settings.particles as f64; settings.particles];

    workers.run(|| {
        let (mut result, mut quantiles) = (Filtered::default(), Quantiles::default());
        population.start(workers)?;
        if report.keep.contains(&0) {
            result.snapshots.push(snapshot(&population, 0, equal_weights()));
        }
        for time in 1..=report.times {
            let predicted_weights = report.keep.contains(&time).then(|| {
                if population.will_resample() { equal_weights() } else { shares(&population) }
            });
            population.step(workers)?;
            if population.has_collapsed() {
                result.collapsed_at = Some(time);
                break;
            }
            result.ess.push(population.ess());
            summarise(&population, report.probs, &mut quantiles, &mut result.summaries);
            result.snapshots.extend(predicted_weights.map(|w| snapshot(&population, time, w)));
        }
        result.log_likelihood = population.log_likelihood();
        result.undefined = population.undefined();
        Ok(result)
    })
}

/// One block's derived quantities, and the moments of these and of its state.
struct Summary {
    derived: Vec<f64>,
    moments: Vec<Moments>,
    rng: Rng,
}

impl<M: StateSpace> Collector<M> for Summary {
    fn collect(&mut self, model: &mut M, time: usize, block: &Block) -> Result<()> {
        if model.derived_columns() > 0 {
            self.derived.resize(block.rows() * model.derived_columns(), 0.0);
            model.derive(time, &block.state, &mut self.derived, &mut self.rng)?;
        }
        self.moments.clear();
        self.moments.extend(
            columns(block, &self.derived)
                .map(|values| Moments::of(values, &block.weights, block.total)),
        );
        Ok(())
    }
}

fn columns<'a>(block: &'a Block, derived: &'a [f64]) -> impl Iterator<Item = &'a [f64]> {
    block.state.chunks_exact(block.rows()).chain(derived.chunks_exact(block.rows()))
}

fn summarise<M>(
    population: &Population<M, Summary>,
    probs: &[f64],
    quantiles: &mut Quantiles,
    out: &mut Vec<f64>,
) {
    let blocks = population.blocks();
    let width = blocks.clone().next().map_or(0, |(_, summary)| summary.moments.len());
    for column in 0..width {
        let moments = Moments::pooled(
            blocks.clone().map(|(block, own)| (own.moments[column], block.total * block.factor)),
        );
        out.extend([moments.mean, moments.variance.sqrt()]);
        let runs = blocks.clone().filter_map(|(block, own)| {
            Some((columns(block, &own.derived).nth(column)?, &block.weights[..], block.factor))
        });
        let mut living = runs.clone().flat_map(|(values, weights, _)| values.iter().zip(weights));
        if moments.mean.is_nan() && living.any(|(value, &weight)| value.is_nan() && weight > 0.0) {
            out.extend(probs.iter().map(|_| f64::NAN));
        } else if !probs.is_empty() {
            quantiles.find(runs, moments, probs, |quantile| out.push(quantile));
        }
    }
}

/// Each particle's share of the weight.
fn shares<M>(population: &Population<M, Summary>) -> Vec<f64> {
    let blocks = population.blocks();
    blocks.flat_map(|(block, _)| block.weights.iter().map(|weight| weight * block.factor)).collect()
}

fn snapshot<M>(
    population: &Population<M, Summary>,
    time: usize,
    predicted_weights: Vec<f64>,
) -> Snapshot {
    // Stacks the blocks' matrices into one.
    let stack = |matrix: for<'a> fn(&'a (Block, Summary)) -> &'a [f64]| {
        let total: usize = population.blocks().map(|part| matrix(part).len()).sum();
        let mut stacked = Vec::with_capacity(total);
        for column in 0..total / predicted_weights.len() {
            for part in population.blocks() {
                stacked.extend(&matrix(part)[column * part.0.rows()..][..part.0.rows()]);
            }
        }
        stacked
    };
    Snapshot {
        time,
        state: stack(|(block, _)| &block.state),
        derived: stack(|(_, summary)| &summary.derived),
        filtered_weights: shares(population),
        predicted_weights,
    }
}
