//! The ABC-MCMC step of Marjoram, Molitor, Plagnol and Tavaré (2003).

use ergodic_math::Rng;

use crate::mcmc::{Chain, Kernel, Memory, Metropolis, Model, Proposal, State, Transition, accept};
use crate::{Density, Result};

/// Each thread has its own copy.
pub trait Simulator {
    /// Simulates at `parameters`, which are on the user's scale, and gives the distance from what
    /// was observed.
    fn distance(&mut self, parameters: &[f64], rng: &mut Rng) -> Result<f64>;

    /// The last simulation's summary less the observed one; empty if the user measures distance.
    fn gaps(&self) -> &[f64];
}

/// A prior and a simulator, with a count of the work done on them.
pub struct Abc<D, S> {
    pub prior: D,
    pub simulator: S,
    pub tolerance: f64,
    pub simulations: u64,
    /// Simulations whose distance was NaN. None of them is near.
    pub undefined: u64,
    pub(super) proposals: u64,
}

impl<D: Model, S: Simulator> Abc<D, S> {
    pub fn new(prior: D, simulator: S, tolerance: f64) -> Self {
        Self { prior, simulator, tolerance, simulations: 0, undefined: 0, proposals: 0 }
    }

    /// The distance of one simulation at `position`, which is on the kernel's scale.
    #[inline]
    pub fn simulate(&mut self, position: &[f64], rng: &mut Rng) -> Result<f64> {
        let distance = self.simulator.distance(self.prior.record(position), rng)?;
        self.simulations += 1;
        self.undefined += u64::from(distance.is_nan());
        Ok(distance)
    }
}

impl<D: Model, S> Model for Abc<D, S> {
    #[inline]
    fn record<'a>(&'a mut self, position: &'a [f64]) -> &'a [f64] {
        self.prior.record(position)
    }
}

/// Metropolis-Hastings on the prior, where a move also needs a near simulation. The state's
/// `log_density` is the prior's, and a simulation at the state must have been near.
pub struct AbcMetropolis<P>(Metropolis<P>);

pub(super) type AbcChain<D, S, P> = Chain<Abc<D, S>, AbcMetropolis<P>>;

/// What became of a proposal.
pub(super) enum Outcome {
    Moved {
        distance: f64,
    },
    TooFar,
    /// The prior and proposal ratio turned it away, with no simulation.
    Refused {
        log_ratio: f64,
    },
}

impl<P: Proposal> AbcMetropolis<P> {
    pub fn new(dimension: usize, mut proposal: P) -> Self {
        // Even the shortest step needs a near simulation, so a target for the acceptance rate may
        // be out of reach and collapse the step. The draws' covariance alone sets its size.
        if let Some(tuning) = proposal.tuning() {
            tuning.adapts_step_size = false;
        }
        Self(Metropolis::new(dimension, proposal))
    }

    /// One step, with `is_near` as the judge of distances. The cheap test comes first: the two are
    /// independent, so their order does not change the chain's law.
    #[inline]
    pub(super) fn attempt<D: Density + Model, S: Simulator>(
        &mut self,
        model: &mut Abc<D, S>,
        state: &mut State,
        rng: &mut Rng,
        is_near: impl Fn(f64) -> bool,
    ) -> Result<Outcome> {
        model.proposals += 1;
        Kernel::<D>::begin(&mut self.0, state.position.len(), state, rng)?;
        self.0.evaluate(&mut model.prior, rng)?;
        let log_ratio = self.0.log_ratio(state, rng)?;
        if !accept(log_ratio, rng)? {
            return Ok(Outcome::Refused { log_ratio });
        }
        let distance = model.simulate(self.0.candidate(), rng)?;
        if !is_near(distance) {
            return Ok(Outcome::TooFar);
        }
        self.0.adopt(state);
        Ok(Outcome::Moved { distance })
    }
}

impl<D: Density + Model, S: Simulator, P: Proposal> Kernel<Abc<D, S>> for AbcMetropolis<P> {
    fn refresh(&mut self, model: &mut Abc<D, S>, state: &mut State, rng: &mut Rng) -> Result<()> {
        self.0.refresh(&mut model.prior, state, rng)
    }

    #[inline]
    fn step(
        &mut self,
        model: &mut Abc<D, S>,
        state: &mut State,
        rng: &mut Rng,
    ) -> Result<Transition> {
        let tolerance = model.tolerance;
        let outcome = self.attempt(model, state, rng, |distance| distance <= tolerance)?;
        // The chance of a move is unknown, so the ratio tells only what happened.
        let (log_ratio, evaluations) = match outcome {
            Outcome::Moved { .. } => (0.0, 1),
            Outcome::TooFar => (f64::NEG_INFINITY, 1),
            Outcome::Refused { log_ratio } if log_ratio.is_nan() => (log_ratio, 0),
            Outcome::Refused { .. } => (f64::NEG_INFINITY, 0),
        };
        Ok(Transition { accepted: log_ratio == 0.0, log_ratio, evaluations })
    }

    fn proposal(&mut self) -> Option<&mut dyn Proposal> {
        Some(&mut self.0.proposal)
    }

    fn remember(&mut self, model: &mut Abc<D, S>, memory: &mut Memory) {
        memory.counts([&mut model.simulations, &mut model.undefined, &mut model.proposals]);
    }
}
