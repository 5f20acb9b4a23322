//! Gibbs sampling: a kernel that sweeps over the blocks of a state on the user's scale, drawing
//! each from its conditional distribution or moving it by Metropolis steps.

use ergodic_math::Rng;

use crate::mcmc::{Kernel, Memory, Model, State, Transition, accept};
use crate::updates::{StateFunction, Update};
use crate::{Error, Result, Transform};

/// The best acceptance rate in one dimension.
const TARGET_ACCEPTANCE: f64 = 0.44;
/// Steps under a proper density never grow this long.
const ESCAPED: f64 = 1e100;

/// The model: one update for each block. Where the block has a [`Walk`], the update's function
/// gives the log conditional density rather than a draw.
pub struct Conditionals<F>(pub Vec<Update<F>>);

impl<F> Model for Conditionals<F> {
    fn record<'a>(&'a mut self, position: &'a [f64]) -> &'a [f64] {
        position
    }
}

pub struct Sweep {
    /// One for each update.
    pub walks: Vec<Option<Walk>>,
    /// How many sweeps tune the walks. It must not exceed the warm-up.
    warmup: u64,
    done: u64,
}

impl Sweep {
    pub fn new(walks: Vec<Option<Walk>>, warmup: u64) -> Self {
        Self { walks, warmup, done: 0 }
    }
}

impl<F: StateFunction> Kernel<Conditionals<F>> for Sweep {
    fn refresh(&mut self, _: &mut Conditionals<F>, state: &mut State, _: &mut Rng) -> Result<()> {
        // There is no joint density, and nothing reads one.
        state.log_density = 0.0;
        Ok(())
    }

    #[inline(always)]
    fn step(
        &mut self,
        model: &mut Conditionals<F>,
        state: &mut State,
        rng: &mut Rng,
    ) -> Result<Transition> {
        let remaining = self.warmup.saturating_sub(self.done);
        self.done += 1;
        let mut evaluations = model.0.len() as u64;
        for (update, walk) in model.0.iter_mut().zip(&mut self.walks) {
            let Some(walk) = walk else {
                update.apply(&mut state.position, rng)?;
                continue;
            };
            // Large gains find the scale, and the second half of warm-up lets it settle.
            let gain = (remaining > 0).then(|| {
                1.0 / ((self.done as f64 - 0.5 * self.warmup as f64).max(0.0) / 4.0 + 1.0)
            });
            walk.sweep(update, &mut state.position, gain, rng)?;
            evaluations += walk.scales.len() as u64;
        }
        Ok(Transition { accepted: true, log_ratio: 0.0, evaluations })
    }

    fn remember(&mut self, _: &mut Conditionals<F>, memory: &mut Memory) {
        for walk in self.walks.iter_mut().flatten() {
            for values in [&mut walk.scales, &mut walk.position, &mut walk.kept] {
                memory.numbers(values);
            }
            memory.counts([&mut walk.proposed, &mut walk.accepted, &mut walk.undefined]);
        }
    }
}

/// Random-walk Metropolis on one block, a coordinate at a time, so that each has its own scale.
pub struct Walk {
    transform: Transform,
    is_discrete: bool,
    adapts: bool,
    scales: Vec<f64>,
    /// The block on the scale of the walk, and on the user's as last accepted.
    position: Vec<f64>,
    kept: Vec<f64>,
    /// Counted after warm-up.
    pub proposed: u64,
    pub accepted: u64,
    pub undefined: u64,
}

impl Walk {
    /// `start` is on the user's scale; `None` is returned unless it is inside the support. A
    /// discrete walk takes whole steps on that scale. Without `scales`, they are tuned.
    pub fn new(
        transform: Transform,
        start: &[f64],
        is_discrete: bool,
        scales: Option<Vec<f64>>,
    ) -> Option<Self> {
        let transform = if is_discrete { transform.only_rejecting() } else { transform };
        let position = transform.unconstrain(start)?;
        Some(Self {
            adapts: scales.is_none(),
            scales: scales.unwrap_or_else(|| vec![1.0; position.len()]),
            kept: start.to_vec(),
            transform,
            is_discrete,
            position,
            proposed: 0,
            accepted: 0,
            undefined: 0,
        })
    }

    /// Writes the walk's position to the state, and gives the log density there.
    fn log_density<F: StateFunction>(
        &self,
        update: &mut Update<F>,
        state: &mut [f64],
        rng: &mut Rng,
    ) -> Result<f64> {
        let log_jacobian =
            self.transform.constrain(&self.position, &mut state[update.places.clone()]);
        let mut value = [0.0];
        if log_jacobian.is_finite() {
            update.function.evaluate(state, &mut value, rng)?;
        }
        Ok(log_jacobian + value[0])
    }

    /// `gain` is how fast scales follow the acceptance rate, and `None` after warm-up.
    fn sweep<F: StateFunction>(
        &mut self,
        update: &mut Update<F>,
        state: &mut [f64],
        gain: Option<f64>,
        rng: &mut Rng,
    ) -> Result<()> {
        let mut current = self.log_density(update, state, rng)?;
        if !current.is_finite() {
            let message = format!(
                "The log conditional of `{}` is not finite at a chain's current values.\nStart \
                 where it is finite, and check that the other updates keep it so.",
                update.name
            );
            return Err(Error::new("start", message));
        }
        for index in 0..self.position.len() {
            let (from, step) = (self.position[index], self.scales[index] * rng.normal());
            self.position[index] +=
                if self.is_discrete { step.abs().ceil().copysign(step) } else { step };
            let proposed = self.log_density(update, state, rng)?;
            let log_ratio = proposed - current;
            let accepted = accept(log_ratio, rng)?;
            if accepted {
                current = proposed;
                self.kept.copy_from_slice(&state[update.places.clone()]);
            } else {
                self.position[index] = from;
            }
            match gain {
                Some(gain) if self.adapts => self.tune(index, gain, accepted)?,
                Some(_) => {}
                None => {
                    self.proposed += 1;
                    self.accepted += u64::from(accepted);
                    self.undefined += u64::from(log_ratio.is_nan());
                }
            }
        }
        state[update.places.clone()].copy_from_slice(&self.kept);
        Ok(())
    }

    fn tune(&mut self, index: usize, gain: f64, accepted: bool) -> Result<()> {
        // A discrete walk that only ever stepped by one could keep its parity for ever.
        let smallest = if self.is_discrete { 0.7 } else { f64::MIN_POSITIVE };
        let scale = &mut self.scales[index];
        *scale = smallest.max(*scale * (gain * (f64::from(accepted) - TARGET_ACCEPTANCE)).exp());
        if *scale > ESCAPED {
            return Err(Error::improper("A log conditional let a chain run off to infinity"));
        }
        Ok(())
    }
}
