//! One chain, and the loop that keeps the draws of several.

use ergodic_math::Rng;

use super::{Kernel, Model, State, Trajectory, Transition};
use crate::{Interrupt, Result, Workers};

/// A chain owns all that it touches, its random stream included, so its draws cannot depend on
/// the thread that runs it.
// The alignment keeps neighbouring chains off each other's cache lines.
#[repr(align(128))]
pub struct Chain<M, K> {
    pub model: M,
    pub kernel: K,
    pub state: State,
    pub rng: Rng,
    pub tally: Tally,
    /// One for each kept draw, if the kernel reports them.
    pub trajectories: Vec<Trajectory>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    pub steps: u64,
    pub accepted: u64,
    /// Proposals rejected because their density was NaN.
    pub undefined: u64,
    pub evaluations: u64,
    /// Trajectories that diverged, and that reached the greatest depth.
    pub divergent: u64,
    pub cut_short: u64,
}

impl Tally {
    pub fn acceptance(&self) -> f64 {
        self.accepted as f64 / self.steps as f64
    }

    /// Forgets the steps so far, but not what they cost.
    pub fn restart(&mut self) {
        *self = Self { evaluations: self.evaluations, ..Self::default() };
    }
}

impl<M, K: Kernel<M>> Chain<M, K> {
    /// The state must be [refreshed](Self::refresh) before the first step.
    pub fn new(model: M, kernel: K, position: Vec<f64>, rng: Rng) -> Self {
        let (state, tally) = (State::new(position), Tally::default());
        Self { model, kernel, state, rng, tally, trajectories: Vec::new() }
    }

    pub fn refresh(&mut self) -> Result<()> {
        self.tally.evaluations += 1;
        self.kernel.refresh(&mut self.model, &mut self.state, &mut self.rng)
    }

    #[inline(always)]
    pub fn step(&mut self, interrupt: &Interrupt) -> Result<Transition> {
        interrupt.check()?;
        let transition = self.kernel.step(&mut self.model, &mut self.state, &mut self.rng)?;
        self.tally.steps += 1;
        self.tally.accepted += u64::from(transition.accepted);
        self.tally.undefined += u64::from(transition.log_ratio.is_nan());
        self.tally.evaluations += transition.evaluations;
        if let Some(trajectory) = self.kernel.trajectory() {
            self.tally.divergent += u64::from(trajectory.is_divergent);
            self.tally.cut_short += u64::from(trajectory.is_cut_short);
        }
        Ok(transition)
    }
}

/// Keeps every `thin`th state of each chain until it has `draws` of them.
///
/// `output` is laid out as R's array of iteration by chain by variable, and each value is written
/// there once.
pub fn sample<M: Model + Send, K: Kernel<M> + Send>(
    chains: &mut [Chain<M, K>],
    draws: usize,
    thin: u64,
    output: &mut [f64],
    workers: &Workers,
) -> Result<()> {
    let count = chains.len();
    let mut jobs: Vec<_> = chains.iter_mut().map(|chain| (chain, Vec::new())).collect();
    for (index, column) in output.chunks_exact_mut(draws).enumerate() {
        jobs[index % count].1.push(column);
    }
    workers.for_each(&mut jobs, |_, (chain, columns)| {
        fill_columns(chain, columns, draws, thin, workers.interrupt())
    })
}

fn fill_columns<M: Model, K: Kernel<M>>(
    chain: &mut Chain<M, K>,
    columns: &mut [&mut [f64]],
    draws: usize,
    thin: u64,
    interrupt: &Interrupt,
) -> Result<()> {
    for draw in 0..draws {
        for _ in 0..thin {
            chain.step(interrupt)?;
        }
        if let Some(trajectory) = chain.kernel.trajectory() {
            chain.trajectories.push(*trajectory);
        }
        for (column, &value) in columns.iter_mut().zip(chain.model.record(&chain.state.position)) {
            column[draw] = value;
        }
    }
    Ok(())
}
