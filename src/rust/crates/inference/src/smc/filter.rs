//! The particle filter: runs a population along the observations and summarises each time.

use std::ops::RangeInclusive;

use ergodic_math::Rng;

use super::genealogy::Genealogy;
use super::moments::Moments;
use super::quantiles::Quantiles;
use super::{Block, Collector, FeynmanKac, Population, Settings};
use crate::{Result, Workers};

/// What is only reported draws on the streams from here on, so that it cannot change the filter.
const REPORT_STREAM: u64 = 1 << 32;

/// A model whose potential is the likelihood of each observation.
pub trait StateSpace: FeynmanKac {
    /// The number of quantities that are reported beside the state.
    fn derived_columns(&self) -> usize;

    fn derive(&mut self, time: usize, state: &[f64], out: &mut [f64], rng: &mut Rng) -> Result<()>;

    /// The model's own transition, which unlike the filter's never looks at the observation.
    fn predict(&mut self, time: usize, from: &[f64], to: &mut [f64], rng: &mut Rng) -> Result<()>;
}

/// Where a filter runs, and what it is to report.
pub struct Report<'a> {
    pub times: RangeInclusive<usize>,
    /// The state and the weights just before the first time, unless that is time 1.
    pub resume: Option<(&'a [f64], &'a [f64])>,
    /// Summarise each time given only the observations before it.
    pub predicts: bool,
    pub probs: &'a [f64],
    /// The times at which to keep the particles, in rising order; 0 is the prior.
    pub keep: &'a [usize],
    /// How many paths to draw, given all the observations.
    pub trajectories: usize,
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
    /// Of the observations up to each time, the collapse included.
    pub log_likelihoods: Vec<f64>,
    /// The time at which every weight was zero. The fields from `last_state` on are then empty.
    pub collapsed_at: Option<usize>,
    /// How many log likelihoods were NaN.
    pub undefined: u64,
    pub ess: Vec<f64>,
    /// For each time and each column, the state's first: mean, standard deviation and quantiles.
    pub summaries: Vec<f64>,
    pub snapshots: Vec<Snapshot>,
    pub last_state: Vec<f64>,
    pub last_weights: Vec<f64>,
    /// An array of path by time by column.
    pub trajectories: Vec<f64>,
    /// How many different particles the paths pass through at the first time.
    pub founders: usize,
}

/// Runs the filter, with a model from `new_model` on each thread.
pub fn filter<M: StateSpace + Send>(
    new_model: impl FnMut() -> M,
    settings: Settings,
    report: &Report,
    seed: u64,
    workers: &Workers,
) -> Result<Filtered> {
    let new_summary = |block: usize| Summary {
        times: report.times.clone(),
        predicts: report.predicts,
        derived: Vec::new(),
        moments: Vec::new(),
        rng: Rng::new(seed, REPORT_STREAM + 1 + block as u64),
    };
    let mut population = Population::new(new_model, new_summary, settings, workers.threads(), seed);
    workers.run_awake(population.threads(), || run(&mut population, report, seed, workers))
}

fn run<M: StateSpace + Send>(
    population: &mut Population<M, Summary>,
    report: &Report,
    seed: u64,
    workers: &Workers,
) -> Result<Filtered> {
    let (mut result, mut quantiles) = (Filtered::default(), Quantiles::new(population.threads()));
    let mut genealogy = Genealogy::default();
    let rows = population.particles();
    let width = population.models().next().map_or(0, |own| own.dimension() + own.derived_columns());
    let equal_weights = || vec![1.0 / rows as f64; rows];

    match report.resume {
        Some(particles) => population.resume(report.times.start() - 1, particles, workers)?,
        None => population.start(workers)?,
    }
    if report.keep.first() == Some(&0) {
        result.snapshots.push(snapshot(population, 0, equal_weights()));
    }
    workers.progress().begin("Filtering", report.times.clone().count() as u64);
    for time in report.times.clone() {
        workers.progress().tick(time as u64);
        if report.predicts {
            summarise(population, report.probs, &mut quantiles, &mut result, workers);
        }
        let predicted_weights =
            report.keep.binary_search(&time).ok().map(|_| {
                if population.will_resample() { equal_weights() } else { shares(population) }
            });
        population.step(workers)?;
        result.log_likelihoods.push(population.log_likelihood());
        result.undefined = population.undefined();
        if population.has_collapsed() {
            return Ok(Filtered { collapsed_at: Some(time), ..result });
        }
        if !report.predicts {
            summarise(population, report.probs, &mut quantiles, &mut result, workers);
        }
        result.snapshots.extend(predicted_weights.map(|w| snapshot(population, time, w)));
        if report.trajectories > 0 {
            genealogy.push((rows, width), population.ancestors(), |values| {
                population.stack(|(block, _)| &block.state, values);
                population.stack(|(_, summary)| &summary.derived, values);
            })?;
        }
    }

    if report.trajectories > 0 {
        let mut rng = Rng::new(seed, REPORT_STREAM);
        let mut chosen = population.choose(report.trajectories, &mut rng);
        // In rising order, neighbours would be relatives.
        (1..chosen.len()).for_each(|index| chosen.swap(index, rng.below(index + 1)));
        result.trajectories = vec![0.0; chosen.len() * result.ess.len() * width];
        genealogy.trace(&mut chosen, &mut result.trajectories);
        chosen.sort_unstable();
        chosen.dedup();
        result.founders = chosen.len();
    }
    population.stack(|(block, _)| &block.state, &mut result.last_state);
    result.last_weights = shares(population);
    Ok(result)
}

/// One block's derived quantities, and the moments of these and of its state.
struct Summary {
    times: RangeInclusive<usize>,
    /// All is then one time ahead, and `derived` starts with the state that is predicted.
    predicts: bool,
    derived: Vec<f64>,
    moments: Vec<Moments>,
    rng: Rng,
}

impl<M: StateSpace> Collector<M> for Summary {
    fn collect(&mut self, model: &mut M, time: usize, block: &Block) -> Result<()> {
        let time = time + usize::from(self.predicts);
        if !self.times.contains(&time) {
            return Ok(());
        }
        let ahead = if self.predicts { block.state.len() } else { 0 };
        self.derived.resize(ahead + block.rows() * model.derived_columns(), 0.0);
        let (predicted, derived) = self.derived.split_at_mut(ahead);
        if self.predicts {
            model.predict(time, &block.state, predicted, &mut self.rng)?;
        }
        let state = if self.predicts { predicted } else { &block.state[..] };
        model.derive(time, state, derived, &mut self.rng)?;

        let mut moments = std::mem::take(&mut self.moments);
        moments.clear();
        let columns = self.columns(block);
        moments.extend(columns.map(|values| Moments::of(values, &block.weights, block.total)));
        self.moments = moments;
        Ok(())
    }
}

impl Summary {
    fn columns<'a>(&'a self, block: &'a Block) -> impl Iterator<Item = &'a [f64]> {
        let state = if self.predicts { &[] } else { &block.state[..] };
        state.chunks_exact(block.rows()).chain(self.derived.chunks_exact(block.rows()))
    }
}

fn summarise<M>(
    population: &Population<M, Summary>,
    probs: &[f64],
    quantiles: &mut Quantiles,
    result: &mut Filtered,
    workers: &Workers,
) {
    result.ess.push(population.ess());
    let (blocks, out) = (population.blocks(), &mut result.summaries);
    let width = blocks.clone().next().map_or(0, |(_, summary)| summary.moments.len());
    for column in 0..width {
        let moments = Moments::pooled(
            blocks.clone().map(|(block, own)| (own.moments[column], block.total * block.factor)),
        );
        out.extend([moments.mean, moments.variance.sqrt()]);
        if probs.is_empty() {
            continue;
        }
        let runs: Vec<_> = (blocks.clone())
            .filter_map(|(block, own)| Some((own.columns(block).nth(column)?, block.run())))
            .collect();
        let mut living = runs.iter().flat_map(|(values, run)| values.iter().zip(run.weights));
        if moments.mean.is_nan() && living.any(|(value, &weight)| value.is_nan() && weight > 0.0) {
            out.extend(probs.iter().map(|_| f64::NAN));
        } else {
            out.extend(quantiles.find(&runs, moments, probs, workers.up_to(population.threads())));
        }
    }
}

/// Each particle's share of the weight.
fn shares<M>(population: &Population<M, Summary>) -> Vec<f64> {
    let mut shares = Vec::with_capacity(population.particles());
    for (block, _) in population.blocks() {
        shares.extend(block.weights.iter().map(|weight| weight * block.factor));
    }
    shares
}

fn snapshot<M>(
    population: &Population<M, Summary>,
    time: usize,
    predicted_weights: Vec<f64>,
) -> Snapshot {
    let (mut state, mut derived) = (Vec::new(), Vec::new());
    population.stack(|(block, _)| &block.state, &mut state);
    population.stack(|(_, summary)| &summary.derived, &mut derived);
    Snapshot { time, state, derived, filtered_weights: shares(population), predicted_weights }
}
