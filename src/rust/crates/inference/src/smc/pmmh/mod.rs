//! Particle marginal Metropolis-Hastings (Andrieu, Doucet and Holenstein 2010): a chain on the
//! parameters of a state-space model, whose likelihood a particle filter estimates.

mod prepare;

pub use prepare::prepare;

use ergodic_math::Rng;

use super::genealogy::Genealogy;
use super::{FeynmanKac, Population};
use crate::mcmc::{Chain, Kernel, Memory, Metropolis, Model, Proposal, State, Transition};
use crate::{Density, Result, Workers};

/// A model whose functions take parameters.
pub trait Parameterised: FeynmanKac {
    /// `parameters` are on the user's scale.
    fn set_parameters(&mut self, parameters: &[f64]);
}

/// The log prior, plus a filter's estimate of the log likelihood.
pub struct Marginal<'a, D, M> {
    prior: D,
    population: Population<M>,
    times: usize,
    workers: &'a Workers,
    /// The last filter's past, if paths are wanted.
    genealogy: Option<Genealogy>,
    /// The path that came with the estimate at the chain's state, as a matrix of time by column.
    path: Vec<f64>,
    /// When the last filter collapsed, if it did.
    collapsed_at: Option<usize>,
    filters: u64,
    /// How many log likelihoods of particles were NaN.
    pub undefined: u64,
}

impl<'a, D: Density + Model, M: Parameterised + Send> Marginal<'a, D, M> {
    pub fn new(
        prior: D,
        mut population: Population<M>,
        times: usize,
        keeps_paths: bool,
        workers: &'a Workers,
    ) -> Self {
        let dimension = population.models().next().map_or(0, |model| model.dimension());
        Self {
            prior,
            population,
            times,
            workers,
            genealogy: keeps_paths.then(Genealogy::default),
            path: vec![0.0; if keeps_paths { times * dimension } else { 0 }],
            collapsed_at: None,
            filters: 0,
            undefined: 0,
        }
    }

    pub fn particles(&self) -> usize {
        self.population.particles()
    }

    pub fn set_particles(&mut self, particles: usize) {
        self.population.resize(particles);
    }

    fn log_likelihood(&mut self, position: &[f64]) -> Result<f64> {
        let Self { prior, population, genealogy, workers, .. } = self;
        let parameters = prior.record(position);
        population.models().for_each(|model| model.set_parameters(parameters));
        genealogy.iter_mut().for_each(Genealogy::clear);
        population.start(workers)?;
        self.collapsed_at = None;
        for time in 1..=self.times {
            population.step(workers)?;
            if population.has_collapsed() {
                self.collapsed_at = Some(time);
                break;
            }
            if let Some(genealogy) = genealogy {
                let shape = (population.particles(), self.path.len() / self.times);
                genealogy.push(shape, population.ancestors(), |values| {
                    population.stack(|(block, _)| &block.state, values);
                })?;
            }
        }
        self.filters += 1;
        self.undefined += population.undefined();
        Ok(population.log_likelihood())
    }

    /// Draws a path from the last filter, whose estimate the chain has taken for its own.
    fn keep_path(&mut self, rng: &mut Rng) {
        if let Some(genealogy) = self.genealogy.as_ref().filter(|_| self.collapsed_at.is_none()) {
            genealogy.trace(&mut self.population.choose(1, rng), &mut self.path);
        }
    }
}

impl<D: Density + Model, M: Parameterised + Send> Density for Marginal<'_, D, M> {
    fn value(&mut self, position: &[f64], rng: &mut Rng) -> Result<f64> {
        let log_prior = self.prior.value(position, rng)?;
        Ok(if log_prior.is_finite() {
            log_prior + self.log_likelihood(position)?
        } else {
            log_prior
        })
    }
}

impl<D: Model, M> Model for Marginal<'_, D, M> {
    fn record<'a>(&'a mut self, position: &'a [f64]) -> &'a [f64] {
        self.prior.record(position)
    }
}

/// The paths that a chain keeps after warm-up: `count` in every `draws` draws, evenly spread.
#[derive(Default)]
pub struct Album {
    count: u64,
    draws: u64,
    thin: u64,
    /// Since warm-up ended, earlier runs of the chain included.
    pub steps: u64,
    /// Each path of this run, with the step that gave it.
    pub paths: Vec<(u64, Vec<f64>)>,
}

impl Album {
    pub fn new(count: u64, draws: u64, thin: u64) -> Self {
        Self { count, draws, thin, ..Self::default() }
    }

    /// Counts a step that ended with `path`.
    fn offer(&mut self, path: &[f64]) {
        self.steps += 1;
        if self.count > 0 && self.steps.is_multiple_of(self.thin) {
            let draw = self.steps / self.thin;
            if draw % self.draws * self.count % self.draws < self.count {
                self.paths.push((self.steps, path.to_vec()));
            }
        }
    }
}

/// Metropolis-Hastings that carries a path along with the estimate at its state.
pub struct ParticleMetropolis<P> {
    metropolis: Metropolis<P>,
    /// Early in warm-up a lucky estimate must not hold the chain, so it is replaced after a few
    /// rejections. That changes the chain's law, and no such step is ever kept.
    forgets: bool,
    rejections: u32,
    pub album: Album,
}

impl<P> ParticleMetropolis<P> {
    pub fn new(dimension: usize, proposal: P) -> Self {
        let metropolis = Metropolis::new(dimension, proposal);
        Self { metropolis, forgets: false, rejections: 0, album: Album::default() }
    }
}

impl<'a, D, M, P> Kernel<Marginal<'a, D, M>> for ParticleMetropolis<P>
where
    D: Density + Model,
    M: Parameterised + Send,
    P: Proposal,
{
    fn refresh(
        &mut self,
        model: &mut Marginal<'a, D, M>,
        state: &mut State,
        rng: &mut Rng,
    ) -> Result<()> {
        self.metropolis.refresh(model, state, rng)?;
        if state.log_density.is_finite() {
            model.keep_path(rng);
        }
        Ok(())
    }

    fn step(
        &mut self,
        model: &mut Marginal<'a, D, M>,
        state: &mut State,
        rng: &mut Rng,
    ) -> Result<Transition> {
        const PATIENCE: u32 = 3;

        let filters = model.filters;
        if self.forgets && self.rejections >= PATIENCE {
            self.rejections = 0;
            replace_estimate(model, state, rng)?;
        }
        let transition = self.metropolis.step(model, state, rng)?;
        self.rejections = if transition.accepted { 0 } else { self.rejections.saturating_add(1) };
        if transition.accepted {
            model.keep_path(rng);
        }
        self.album.offer(&model.path);
        Ok(Transition { evaluations: model.filters - filters, ..transition })
    }

    fn remember(&mut self, model: &mut Marginal<'a, D, M>, memory: &mut Memory) {
        let Album { steps, paths, .. } = &mut self.album;
        memory.counts([steps, &mut model.undefined]);
        paths.truncate(paths.partition_point(|(step, _)| step <= steps));
        memory.numbers(&mut model.path);
        model.population.streams().for_each(|stream| memory.stream(stream));
    }

    fn proposal(&mut self) -> Option<&mut dyn Proposal> {
        Some(&mut self.metropolis.proposal)
    }
}

/// Gives the state a fresh estimate, unless that filter collapses, and returns it in either case.
fn replace_estimate<D: Density + Model, M: Parameterised + Send>(
    model: &mut Marginal<D, M>,
    state: &mut State,
    rng: &mut Rng,
) -> Result<f64> {
    let estimate = model.value(&state.position, rng)?;
    if estimate.is_finite() {
        state.log_density = estimate;
        model.keep_path(rng);
    }
    Ok(estimate)
}

pub type ParticleChain<'a, D, M, P> = Chain<Marginal<'a, D, M>, ParticleMetropolis<P>>;
