//! What an ABC chain does before warm-up: it finds a near simulation, and then a step that moves.

use super::kernel::{AbcChain, Outcome};
use super::{Budget, Simulator};
use crate::mcmc::{Kernel, Metric, Model, Proposal, Tuning};
use crate::{Density, Interrupt, Result};

/// What a short run from a near start learned.
#[derive(Clone, Copy, Default)]
pub(super) struct Pilot {
    /// The size of step that moved, as a share of the first guess.
    pub scale: f64,
    pub steps_per_move: f64,
}

impl<D: Density + Model, S: Simulator, P: Proposal> AbcChain<D, S, P> {
    /// The tuning of a proposal whose scale was left to us.
    pub(super) fn free_tuning(&mut self) -> Option<&mut Tuning> {
        Kernel::<super::Abc<D, S>>::tuning(&mut self.kernel).filter(|tuning| tuning.adapts_metric)
    }

    pub(super) fn set_scale(&mut self, scale: f64) {
        if let Some(Tuning { metric: Metric::Diagonal(scales), .. }) = self.free_tuning() {
            scales.fill(scale);
        }
    }

    /// Walks towards the observation, taking any step whose simulation is no farther than the
    /// last, until one is near or the budget is spent. Gives the least distance seen.
    pub(super) fn approach(&mut self, budget: Budget, interrupt: &Interrupt) -> Result<f64> {
        /// A lucky simulation would stall the walk, so after this many failures it is redrawn.
        const PATIENCE: u32 = 50;
        /// The spread of the log of a step's size, since the right one is not yet known.
        const LOG_SPREAD: f64 = 4.0;

        let (mut nearest, mut current, mut failures) = (f64::NAN, f64::NAN, PATIENCE);
        while budget.left(&self.model) > 0 {
            interrupt.check()?;
            if failures == PATIENCE {
                (current, failures) =
                    (self.model.simulate(&self.state.position, &mut self.rng)?, 0);
            } else {
                // Long steps could take a simulator to absurd values, so they are a last resort.
                let longest = 1.0 + self.model.proposals as f64 / 100.0;
                let scale = (LOG_SPREAD * self.rng.normal()).exp().min(longest) * self.stride();
                self.set_scale(scale);
                let Self { kernel, model, state, rng, .. } = self;
                let is_no_farther = |distance: f64| distance <= current || current.is_nan();
                match kernel.attempt(model, state, rng, is_no_farther)? {
                    Outcome::Moved { distance } => (current, failures) = (distance, 0),
                    _ => failures += 1,
                }
            }
            nearest = nearest.min(current);
            if nearest <= self.model.tolerance {
                break;
            }
        }
        Ok(nearest)
    }

    /// A first guess at the size of a step: large parameters tend to be uncertain in proportion.
    fn stride(&self) -> f64 {
        self.state.position.iter().fold(1.0, |stride, value| (0.1 * value.abs()).max(stride))
    }

    /// Runs until the chain has moved a few times, shortening a step that is left to us for as long
    /// as it moves far less often than a simulation at the state itself is near. That rate is the
    /// most that any step can reach, so the step cannot collapse.
    pub(super) fn pilot(&mut self, budget: Budget, interrupt: &Interrupt) -> Result<Pilot> {
        const MOVES: u32 = 10;
        const NEAR_WITHOUT_A_MOVE: u32 = 12;

        let is_free = self.free_tuning().is_some();
        let (mut scale, mut steps, mut moves, mut near) = (self.stride(), 0_u64, 0, 0);
        self.set_scale(scale);
        while moves < MOVES && budget.left(&self.model) > 1 {
            steps += 1;
            if self.step(interrupt)?.accepted {
                (moves, near) = (moves + 1, 0);
            } else if is_free {
                let distance = self.model.simulate(&self.state.position, &mut self.rng)?;
                near += u32::from(distance <= self.model.tolerance);
            }
            if near == NEAR_WITHOUT_A_MOVE {
                (scale, steps, moves, near) = (scale / 3.0, 0, 0, 0);
                self.set_scale(scale);
            }
        }
        Ok(Pilot { scale, steps_per_move: steps as f64 / f64::from(moves.max(1)) })
    }
}
