//! Metropolis-Hastings, and the proposals that it shares with other samplers.

use ergodic_math::Rng;

use super::kernel::step_in_parts;
use super::{Kernel, Metric, State, Transition, Tuning, accept};
use crate::vector::{fill_normal, for_dimension};
use crate::{Buffer, Density, Result};

pub trait Proposal {
    fn draw(&mut self, from: &[f64], to: &mut [f64], rng: &mut Rng) -> Result<()>;

    /// The Hastings correction, log q(from | to) - log q(to | from), for a `to` just drawn.
    fn log_correction(&mut self, from: &[f64], to: &[f64], rng: &mut Rng) -> Result<f64>;

    /// The values that warm-up may change. A user's own proposal has none.
    fn tuning(&mut self) -> Option<&mut Tuning> {
        None
    }
}

/// Normal steps with covariance `step_size^2 L L'`.
#[derive(Clone, Debug)]
pub struct RandomWalk {
    tuning: Tuning,
    noise: Buffer,
}

impl RandomWalk {
    /// Steps are exactly as `metric` says, or else tuned in warm-up.
    pub fn new(dimension: usize, metric: Option<Metric>) -> Self {
        // The best rate falls from 0.44 in one dimension to 0.234 (Gelman, Roberts and Gilks).
        let n = dimension as f64;
        let step_size = metric.is_some().then_some(1.0);
        let tuning = Tuning::new(dimension, step_size, metric, 2.38 / n.sqrt(), 0.234 + 0.206 / n);
        Self { tuning, noise: Buffer::zeros(dimension) }
    }
}

impl Proposal for RandomWalk {
    #[inline(always)]
    fn draw(&mut self, from: &[f64], to: &mut [f64], rng: &mut Rng) -> Result<()> {
        for_dimension(
            from.len(),
            #[inline(always)]
            |n| {
                let (noise, to) = (self.noise.values_mut(n), &mut to[..n]);
                fill_normal(noise, rng);
                to.copy_from_slice(&from[..n]);
                self.tuning.metric.add_product(to, self.tuning.step_size, noise);
            },
        );
        Ok(())
    }

    #[inline(always)]
    fn log_correction(&mut self, _: &[f64], _: &[f64], _: &mut Rng) -> Result<f64> {
        Ok(0.0)
    }

    fn tuning(&mut self) -> Option<&mut Tuning> {
        Some(&mut self.tuning)
    }
}

/// The density at the current state is never evaluated again, so it may be an unbiased estimate.
#[derive(Clone, Debug)]
pub struct Metropolis<P> {
    pub(crate) proposal: P,
    candidate: Buffer,
    candidate_density: f64,
}

impl<P> Metropolis<P> {
    pub fn new(dimension: usize, proposal: P) -> Self {
        Self { proposal, candidate: Buffer::zeros(dimension), candidate_density: f64::NAN }
    }
}

/// The pieces of a step's conclusion, for a kernel that asks more of a candidate.
impl<P: Proposal> Metropolis<P> {
    pub(crate) fn candidate(&self) -> &[f64] {
        &self.candidate
    }

    /// The log acceptance ratio of a candidate that has been evaluated.
    #[inline(always)]
    pub(crate) fn log_ratio(&mut self, state: &State, rng: &mut Rng) -> Result<f64> {
        let log_ratio = self.candidate_density - state.log_density;
        // A proposal need not be defined from outside the support.
        if !log_ratio.is_finite() {
            return Ok(log_ratio);
        }
        Ok(log_ratio + self.proposal.log_correction(&state.position, &self.candidate, rng)?)
    }

    #[inline(always)]
    pub(crate) fn adopt(&mut self, state: &mut State) {
        std::mem::swap(&mut state.position, &mut self.candidate);
        state.log_density = self.candidate_density;
    }
}

impl<D: Density, P: Proposal> Kernel<D> for Metropolis<P> {
    fn refresh(&mut self, density: &mut D, state: &mut State, rng: &mut Rng) -> Result<()> {
        state.log_density = density.value(&state.position, rng)?;
        Ok(())
    }

    #[inline(always)]
    fn step(&mut self, density: &mut D, state: &mut State, rng: &mut Rng) -> Result<Transition> {
        step_in_parts(self, density, state, rng)
    }

    #[inline(always)]
    fn begin(&mut self, n: usize, state: &State, rng: &mut Rng) -> Result<()> {
        self.proposal.draw(state.position.values(n), self.candidate.values_mut(n), rng)
    }

    #[inline(always)]
    fn evaluate(&mut self, density: &mut D, rng: &mut Rng) -> Result<()> {
        self.candidate_density = density.value(&self.candidate, rng)?;
        Ok(())
    }

    #[inline(always)]
    fn conclude(
        &mut self,
        _: usize,
        _: &mut D,
        state: &mut State,
        rng: &mut Rng,
    ) -> Result<Transition> {
        let log_ratio = self.log_ratio(state, rng)?;
        let accepted = accept(log_ratio, rng)?;
        if accepted {
            self.adopt(state);
        }
        Ok(Transition { accepted, log_ratio, evaluations: 1 })
    }

    fn proposal(&mut self) -> Option<&mut dyn Proposal> {
        Some(&mut self.proposal)
    }
}
