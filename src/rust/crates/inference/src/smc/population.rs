//! The one SMC loop: resample if the weights are uneven, move, and weigh.

use ergodic_math::Rng;

use super::resampling::{Resampler, Run};
use super::{Block, Collector, FeynmanKac, Resampling};
use crate::{Result, Threads, Workers};

/// Less work than this does not repay waking a thread at every step.
const FEWEST_BLOCKS_A_THREAD: usize = 4;

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// At least 1, and below 2^31.
    pub particles: usize,
    /// Resample when the effective sample size is below this share of the particles.
    pub resample_below: f64,
    pub resampling: Resampling,
}

/// The blocks that one thread runs, with its copy of the model.
#[repr(align(128))]
struct Lane<M, C> {
    model: M,
    blocks: Vec<(Block, C)>,
    /// The index of the first block among all.
    first: usize,
    /// The ancestors' states for the block in hand.
    parents: Vec<f64>,
}

/// Weighted particles that step through time.
pub struct Population<M, C = ()> {
    lanes: Vec<Lane<M, C>>,
    /// Each block's state before the step in hand; all threads read it.
    previous: Vec<Vec<f64>>,
    layout: Layout,
    settings: Settings,
    resampler: Resampler,
    rng: Rng,
    time: usize,
    /// Whether the last step began by resampling.
    has_resampled: bool,
    log_mean_weight: f64,
    log_likelihood: f64,
    ess: f64,
}

impl<M: FeynmanKac + Send, C: Collector<M> + Send> Population<M, C> {
    /// Makes a model for each thread that is worth using, and a collector for each block.
    /// The population must be [started](Self::start) before its first step.
    pub fn new(
        mut new_model: impl FnMut() -> M,
        new_collector: impl FnMut(usize) -> C,
        settings: Settings,
        threads: usize,
        seed: u64,
    ) -> Self {
        let mut models = vec![new_model()];
        let shift = if models[0].is_row_wise() { M::BLOCK_SHIFT } else { u32::BITS - 1 };
        let blocks = settings.particles.div_ceil(1 << shift);
        models.resize_with(threads.min(blocks / FEWEST_BLOCKS_A_THREAD).max(1), new_model);
        let new_lane = |model| Lane { model, blocks: Vec::new(), first: 0, parents: Vec::new() };
        let mut population = Self {
            lanes: models.into_iter().map(new_lane).collect(),
            previous: Vec::new(),
            layout: Layout { particles: settings.particles, shift },
            settings,
            resampler: Resampler::new(settings.resampling),
            rng: Rng::new(seed, 0),
            time: 0,
            has_resampled: false,
            log_mean_weight: 0.0,
            log_likelihood: 0.0,
            ess: 0.0,
        };
        population.deal_blocks(new_collector, seed);
        population
    }

    /// Makes the blocks of the layout, and shares them out among the lanes.
    fn deal_blocks(&mut self, mut new_collector: impl FnMut(usize) -> C, seed: u64) {
        let (layout, lanes) = (self.layout, self.lanes.len());
        let dimension = self.lanes[0].model.dimension();
        let count = layout.particles.div_ceil(1 << layout.shift);
        let mut new_block = |index: usize| {
            let rng = Rng::new(seed, 1 + index as u64);
            (Block::new(layout.rows(index), dimension, rng), new_collector(index))
        };
        for (index, lane) in self.lanes.iter_mut().enumerate() {
            lane.first = (index * count).div_ceil(lanes);
            lane.blocks =
                (lane.first..((index + 1) * count).div_ceil(lanes)).map(&mut new_block).collect();
            lane.parents = vec![0.0; layout.rows(0) * dimension];
        }
        self.previous = (0..count).map(|index| vec![0.0; layout.rows(index) * dimension]).collect();
    }

    /// Draws the particles of time 0. The random streams run on, so each start is independent.
    pub fn start(&mut self, workers: &Workers) -> Result<()> {
        self.begin(0, workers, |model, block, _| block.start(model))
    }

    /// Carries on from the particles of an earlier run at `time`, with a likelihood of 1 so far.
    /// `state` is stored by columns.
    pub fn resume(
        &mut self,
        time: usize,
        (state, weights): (&[f64], &[f64]),
        workers: &Workers,
    ) -> Result<()> {
        self.begin(time, workers, |_, block, first| {
            block.resume(state, weights, first);
            Ok(())
        })
    }

    /// `fill` takes each block with the index of its first particle.
    fn begin(
        &mut self,
        time: usize,
        workers: &Workers,
        fill: impl Fn(&mut M, &mut Block, usize) -> Result<()> + Sync,
    ) -> Result<()> {
        let shift = self.layout.shift;
        workers.for_each(&mut self.lanes, |_, Lane { model, blocks, first, .. }| {
            blocks.iter_mut().zip(*first..).try_for_each(|((block, collector), index)| {
                workers.interrupt().check()?;
                fill(model, block, index << shift)?;
                collector.collect(model, time, block)
            })
        })?;
        self.pool_weights();
        (self.time, self.log_likelihood) = (time, 0.0);
        Ok(())
    }

    /// Multiplies the weights by the potential again, for a model that chooses it only once it has
    /// seen where the particles moved.
    pub fn reweigh(&mut self, workers: &Workers) -> Result<()> {
        let (time, carried) = (self.time, Some(self.log_mean_weight));
        workers.for_each(&mut self.lanes, |_, Lane { model, blocks, .. }| {
            blocks.iter_mut().try_for_each(|(block, _)| block.weigh(model, time, carried))
        })?;
        self.pool_weights();
        Ok(())
    }

    /// Advances by one time. The population must not have [collapsed](Self::has_collapsed).
    pub fn step(&mut self, workers: &Workers) -> Result<()> {
        self.has_resampled = self.will_resample();
        let ancestors = if self.has_resampled {
            let (runs, threads) = (runs_of(&self.lanes), workers.up_to(self.lanes.len()));
            Some(self.resampler.ancestors(runs, self.settings.particles, &mut self.rng, threads))
        } else {
            None
        };
        let blocks = self.lanes.iter_mut().flat_map(|lane| &mut lane.blocks);
        for ((block, _), previous) in blocks.zip(&mut self.previous) {
            std::mem::swap(&mut block.state, previous);
        }

        self.time += 1;
        let (time, layout, previous) = (self.time, self.layout, &self.previous);
        let carried = ancestors.is_none().then_some(self.log_mean_weight);
        workers.for_each(&mut self.lanes, |_, Lane { model, blocks, first, parents }| {
            for ((block, collector), index) in blocks.iter_mut().zip(*first..) {
                workers.interrupt().check()?;
                let from = match ancestors {
                    Some(ancestors) => layout.gather(previous, ancestors, index, parents),
                    None => &previous[index],
                };
                model.transition(time, from, &mut block.state, &mut block.rng)?;
                block.weigh(model, time, carried)?;
                collector.collect(model, time, block)?;
            }
            Ok(())
        })?;
        self.pool_weights();
        Ok(())
    }

    /// Puts the blocks' weights on one scale, adding in block order whatever the threads.
    fn pool_weights(&mut self) {
        let largest = self.blocks().map(|(block, _)| block.largest).fold(f64::MIN, f64::max);
        let (mut total, mut squares) = (0.0, 0.0);
        for (block, _) in self.lanes.iter_mut().flat_map(|lane| &mut lane.blocks) {
            block.factor = (block.largest - largest).exp();
            total += block.factor * block.total;
            squares += block.factor * block.factor * block.squares;
        }
        self.log_mean_weight = largest + (total / self.settings.particles as f64).ln();
        self.log_likelihood += self.log_mean_weight;
        self.ess = if total > 0.0 { total * total / squares } else { 0.0 };
        for (block, _) in self.lanes.iter_mut().flat_map(|lane| &mut lane.blocks) {
            block.factor /= total;
        }
    }
}

impl<M: FeynmanKac + Send> Population<M> {
    /// Changes the number of particles. The population must then be started again.
    pub fn resize(&mut self, particles: usize) {
        (self.settings.particles, self.layout.particles) = (particles, particles);
        let seed = self.rng.bits();
        self.deal_blocks(|_| (), seed);
    }
}

impl<M, C> Population<M, C> {
    pub fn particles(&self) -> usize {
        self.settings.particles
    }

    /// Each particle's parent in the last step, in rising order, or `None` if each is its own.
    pub fn ancestors(&self) -> Option<&[u32]> {
        self.has_resampled.then(|| self.resampler.latest())
    }

    /// Draws `count` particles by their weights, in rising order and with the least noise.
    pub fn choose(&self, count: usize, rng: &mut Rng) -> Vec<u32> {
        let mut resampler = Resampler::new(Resampling::Systematic);
        resampler.ancestors(runs_of(&self.lanes), count, rng, Threads::ONE).to_vec()
    }

    /// Appends the blocks' `matrix`, stacked into one with a row for each particle.
    pub fn stack(&self, matrix: impl Fn(&(Block, C)) -> &[f64], out: &mut Vec<f64>) {
        let length: usize = self.blocks().map(|part| matrix(part).len()).sum();
        out.reserve_exact(length);
        for column in 0..length / self.particles() {
            for part in self.blocks() {
                out.extend(&matrix(part)[column * part.0.rows()..][..part.0.rows()]);
            }
        }
    }

    /// The log of an unbiased estimate of the likelihood so far.
    pub fn log_likelihood(&self) -> f64 {
        self.log_likelihood
    }

    /// The effective sample size of the weights.
    pub fn ess(&self) -> f64 {
        self.ess
    }

    /// Whether every weight is zero.
    pub fn has_collapsed(&self) -> bool {
        self.ess == 0.0
    }

    /// Whether the next step begins by resampling.
    pub fn will_resample(&self) -> bool {
        self.ess < self.settings.resample_below * self.settings.particles as f64
    }

    /// How many potentials since the start were NaN, and so gave a weight of zero.
    pub fn undefined(&self) -> u64 {
        self.blocks().map(|(block, _)| block.undefined).sum()
    }

    pub fn blocks(&self) -> impl Iterator<Item = &(Block, C)> + Clone {
        self.lanes.iter().flat_map(|lane| &lane.blocks)
    }

    /// The random streams, which are all that one run leaves to the next.
    pub fn streams(&mut self) -> impl Iterator<Item = &mut Rng> {
        let blocks = self.lanes.iter_mut().flat_map(|lane| &mut lane.blocks);
        blocks.map(|(block, _)| &mut block.rng).chain([&mut self.rng])
    }

    /// The number of threads that are worth using.
    pub fn threads(&self) -> usize {
        self.lanes.len()
    }

    /// Every thread's model, to change their parameters between runs.
    pub fn models(&mut self) -> impl Iterator<Item = &mut M> {
        self.lanes.iter_mut().map(|lane| &mut lane.model)
    }
}

fn runs_of<M, C>(lanes: &[Lane<M, C>]) -> impl Iterator<Item = Run<'_>> {
    lanes.iter().flat_map(|lane| &lane.blocks).map(|(block, _)| block.run())
}

/// Where each particle is: all blocks but the last have 2^`shift` rows.
#[derive(Clone, Copy)]
struct Layout {
    particles: usize,
    shift: u32,
}

impl Layout {
    #[inline]
    fn rows(self, block: usize) -> usize {
        (self.particles - (block << self.shift)).min(1 << self.shift)
    }

    /// The states of the ancestors of one block's particles, copied into `buffer`.
    fn gather<'a>(
        self,
        states: &[Vec<f64>],
        ancestors: &[u32],
        block: usize,
        buffer: &'a mut [f64],
    ) -> &'a [f64] {
        let ancestors = &ancestors[block << self.shift..][..self.rows(block)];
        let buffer = &mut buffer[..states[block].len()];
        for (column, values) in buffer.chunks_exact_mut(ancestors.len()).enumerate() {
            for (value, &ancestor) in values.iter_mut().zip(ancestors) {
                let source = ancestor as usize >> self.shift;
                let row = ancestor as usize - (source << self.shift);
                *value = states[source][column * self.rows(source) + row];
            }
        }
        buffer
    }
}
