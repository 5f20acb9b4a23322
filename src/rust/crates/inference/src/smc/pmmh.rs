//! Particle marginal Metropolis-Hastings (Andrieu, Doucet and Holenstein 2010): a chain on the
//! parameters of a state-space model, whose likelihood a particle filter estimates.

use ergodic_math::Rng;

use super::genealogy::Genealogy;
use super::{FeynmanKac, Population};
use crate::mcmc::{self, Chain, Kernel, Metropolis, Model, Proposal, Start, State};
use crate::mcmc::{Memory, Transition, Tuning};
use crate::{Density, Error, Result, Workers};

/// The limits on a number of particles that is left to us. Far from the mode any number may be too
/// few, so the limit is lower until the chains have had time to get there.
const FEWEST_PARTICLES: usize = 32;
const MOST_PARTICLES_AT_FIRST: usize = 1024;
const MOST_PARTICLES: usize = 16 * 1024;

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

    fn tuning(&mut self) -> Option<&mut Tuning> {
        Kernel::<Marginal<'a, D, M>>::tuning(&mut self.metropolis)
    }

    fn scatter(
        &mut self,
        centre: &[f64],
        radius: f64,
        start: &mut [f64],
        rng: &mut Rng,
    ) -> Result<()> {
        Kernel::<Marginal<'a, D, M>>::scatter(&mut self.metropolis, centre, radius, start, rng)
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

/// Starts the chains and warms them up, so that they are ready to sample. Gives the
/// standard deviation of the log likelihood's estimate where they settled.
pub fn prepare<D, M, P>(
    chains: &mut [ParticleChain<D, M, P>],
    start: Start,
    warmup: u64,
    chooses_particles: bool,
    workers: &Workers,
) -> Result<f64>
where
    D: Density + Model + Send,
    M: Parameterised + Send,
    P: Proposal + Send,
{
    workers.progress().begin("Warming up", warmup.saturating_mul(chains.len() as u64));
    workers.for_each(chains, |index, chain| {
        find_estimate(chain, chooses_particles)?;
        if index > 0 && start == Start::Dispersed { chain.disperse() } else { Ok(()) }
    })?;
    let most = chains.iter().map(|chain| chain.model.particles()).max().unwrap_or(1);
    let first_step_size = chains[0].kernel_tuning().map(|tuning| tuning.step_size);
    for chain in chains.iter_mut() {
        chain.model.population.resize(most);
        chain.kernel.forgets = true;
    }

    let (part, mut variance) = (warmup / 5, f64::NAN);
    for limit in [MOST_PARTICLES_AT_FIRST.max(most), MOST_PARTICLES] {
        mcmc::warm_up(chains, part, workers)?;
        variance = choose_particles(chains, chooses_particles.then_some(limit), workers)?;
    }

    // Noise may put a target for the acceptance rate out of reach, which would collapse the step.
    // From here on the draws' covariance alone sets its size.
    for chain in chains.iter_mut() {
        chain.kernel.forgets = false;
        if let (Some(tuning), Some(step_size)) = (chain.kernel_tuning(), first_step_size) {
            (tuning.step_size, tuning.adapts_step_size) = (step_size, false);
        }
    }
    mcmc::warm_up(chains, warmup - 2 * part, workers)?;
    for Chain { model, tally, .. } in chains {
        (tally.evaluations, model.undefined) = (model.filters, 0);
    }
    Ok(variance.sqrt())
}

impl<'a, D: Density + Model, M: Parameterised + Send, P: Proposal> ParticleChain<'a, D, M, P> {
    fn kernel_tuning(&mut self) -> Option<&mut Tuning> {
        Kernel::<Marginal<'a, D, M>>::tuning(&mut self.kernel)
    }
}

/// Filters at the start until some particles survive.
fn find_estimate<D: Density + Model, M: Parameterised + Send, P: Proposal>(
    chain: &mut ParticleChain<D, M, P>,
    chooses_particles: bool,
) -> Result<()> {
    const ATTEMPTS: usize = 12;

    for _ in 0..ATTEMPTS {
        chain.refresh()?;
        if chain.state.log_density.is_finite() {
            return Ok(());
        }
        if chooses_particles {
            chain.model.population.resize((2 * chain.model.particles()).min(MOST_PARTICLES));
        }
    }
    let message = match chain.model.collapsed_at {
        Some(time) => format!(
            "At the start of a chain, every particle had a weight of zero at time {time}.\nChoose \
             an `init` under which the model can give that observation, or use more `particles`."
        ),
        None => "The log prior is not finite at the start of a chain.\nChoose an `init` that the \
                 prior allows."
            .into(),
    };
    Err(Error::new("start", message))
}

/// Given a `limit`, moves the number of particles to where the estimate's variance is about 1,
/// which gives the most effective draws for the work (Doucet, Pitt, Deligiannidis and Kohn 2015).
/// Gives the variance.
fn choose_particles<D, M, P>(
    chains: &mut [ParticleChain<D, M, P>],
    limit: Option<usize>,
    workers: &Workers,
) -> Result<f64>
where
    D: Density + Model + Send,
    M: Parameterised + Send,
    P: Proposal + Send,
{
    const ROUNDS: usize = 4;
    const LARGEST_FACTOR: f64 = 6.0;

    let mut variance = measure_variance(chains, workers)?;
    let Some(limit) = limit else { return Ok(variance) };
    for _ in 0..ROUNDS {
        let particles = chains[0].model.particles();
        let wanted = (particles as f64 * variance.min(LARGEST_FACTOR)) as usize;
        let wanted = wanted.next_multiple_of(FEWEST_PARTICLES).clamp(FEWEST_PARTICLES, limit);
        if wanted == particles || (0.6..1.3).contains(&variance) {
            break;
        }
        chains.iter_mut().for_each(|chain| chain.model.population.resize(wanted));
        variance = measure_variance(chains, workers)?;
    }
    Ok(variance)
}

/// The median over chains of the estimate's variance at their states.
fn measure_variance<D, M, P>(
    chains: &mut [ParticleChain<D, M, P>],
    workers: &Workers,
) -> Result<f64>
where
    D: Density + Model + Send,
    M: Parameterised + Send,
    P: Proposal + Send,
{
    /// A collapse counts as an estimate this far below the best, as it has no variance.
    const COLLAPSE: f64 = 5.0;

    let repeats = 80_usize.div_ceil(chains.len()).max(10);
    let mut jobs: Vec<_> = chains.iter_mut().map(|chain| (chain, 0.0)).collect();
    workers.for_each(&mut jobs, |_, (chain, variance)| {
        let Chain { model, state, rng, .. } = chain;
        let estimates = (0..repeats).map(|_| replace_estimate(model, state, rng));
        let mut estimates = estimates.collect::<Result<Vec<_>>>()?;
        let best = estimates.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        estimates.iter_mut().filter(|own| !own.is_finite()).for_each(|own| *own = best - COLLAPSE);
        let mean = estimates.iter().sum::<f64>() / repeats as f64;
        let squares: f64 = estimates.iter().map(|estimate| (estimate - mean).powi(2)).sum();
        *variance = if best.is_finite() { squares / (repeats - 1) as f64 } else { f64::INFINITY };
        Ok(())
    })?;
    let mut variances: Vec<_> = jobs.into_iter().map(|(_, variance)| variance).collect();
    variances.sort_by(f64::total_cmp);
    Ok(variances[variances.len() / 2])
}
