//! One chain: a kernel with its model, state and random stream.

use ergodic_math::Rng;

use super::{Kernel, State, Trajectory, Transition};
use crate::{Interrupt, Result};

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
    /// How many draws the last [`sample`](super::sample) kept, which is fewer than it was asked for if it failed.
    pub kept: usize,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    pub steps: u64,
    /// Steps before the last restart.
    pub forgotten: u64,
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
        let forgotten = self.forgotten + self.steps;
        *self = Self { evaluations: self.evaluations, forgotten, ..Self::default() };
    }
}

impl<M, K: Kernel<M>> Chain<M, K> {
    /// The state must be [refreshed](Self::refresh) before the first step.
    pub fn new(model: M, kernel: K, position: Vec<f64>, rng: Rng) -> Self {
        let (state, tally) = (State::new(position), Tally::default());
        Self { model, kernel, state, rng, tally, trajectories: Vec::new(), kept: 0 }
    }

    pub fn refresh(&mut self) -> Result<()> {
        self.tally.evaluations += 1;
        self.kernel.refresh(&mut self.model, &mut self.state, &mut self.rng)
    }

    #[inline(always)]
    pub fn step(&mut self, interrupt: &Interrupt) -> Result<Transition> {
        interrupt.check()?;
        let transition = self.kernel.step(&mut self.model, &mut self.state, &mut self.rng)?;
        self.count(&transition);
        Ok(transition)
    }

    #[inline(always)]
    pub(super) fn count(&mut self, transition: &Transition) {
        self.tally.steps += 1;
        self.tally.accepted += u64::from(transition.accepted);
        self.tally.undefined += u64::from(transition.log_ratio.is_nan());
        self.tally.evaluations += transition.evaluations;
        if let Some(trajectory) = self.kernel.trajectory() {
            self.tally.divergent += u64::from(trajectory.is_divergent);
            self.tally.cut_short += u64::from(trajectory.is_cut_short);
        }
    }

    /// A step that counts as the run's progress, which those of a chain within a chain do not.
    #[inline(always)]
    pub fn counted_step(&mut self, interrupt: &Interrupt) -> Result<Transition> {
        interrupt.progress().tick(self.tally.steps);
        self.step(interrupt)
    }
}
