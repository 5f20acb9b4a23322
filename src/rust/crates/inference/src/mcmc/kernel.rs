//! The parts that every Markov chain shares: its state, its step and the accept rule.

use ergodic_math::Rng;

use super::{Memory, Proposal, Tuning};
use crate::{Buffer, Error, Result};

/// What a kernel moves over: a density, or a prior with a simulator.
pub trait Model {
    /// The values that a draw at `position` keeps, on the user's scale.
    fn record<'a>(&'a mut self, position: &'a [f64]) -> &'a [f64];
}

/// All that one step hands to the next.
#[derive(Clone, Debug)]
pub struct State {
    pub position: Buffer,
    pub log_density: f64,
    /// Kept up to date only by kernels that use it.
    pub gradient: Buffer,
}

impl State {
    /// A state that [`Kernel::refresh`] has yet to evaluate.
    pub fn new(position: Vec<f64>) -> Self {
        let gradient = Buffer::zeros(position.len());
        Self { position: position[..].into(), log_density: f64::NAN, gradient }
    }
}

/// What one step reports.
#[derive(Clone, Copy, Debug)]
pub struct Transition {
    pub accepted: bool,
    /// The log of the acceptance ratio: NaN if the density was undefined at the proposal.
    pub log_ratio: f64,
    /// Of the density, its gradient or a simulator.
    pub evaluations: u64,
}

impl Transition {
    pub fn probability(&self) -> f64 {
        if self.log_ratio.is_nan() { 0.0 } else { self.log_ratio.min(0.0).exp() }
    }
}

/// What a kernel that builds a tree reports of one step, for diagnostics.
#[derive(Clone, Copy, Debug, Default)]
pub struct Trajectory {
    /// The mean acceptance probability of its points.
    pub acceptance: f64,
    pub step_size: f64,
    /// The Hamiltonian and the log density at the point that was drawn.
    pub energy: f64,
    pub log_density: f64,
    pub depth: u32,
    pub steps: u32,
    pub is_divergent: bool,
    /// It ended where the density is zero or undefined.
    pub met_wall: bool,
    /// It reached the greatest depth before it turned.
    pub is_cut_short: bool,
}

/// A move that leaves its model's distribution invariant.
///
/// A kernel holds tuning values and scratch space, never the model or the state, so that other
/// algorithms can pass it theirs.
pub trait Kernel<M> {
    /// Evaluates what `step` needs at `state.position`, after that or the model has changed.
    fn refresh(&mut self, model: &mut M, state: &mut State, rng: &mut Rng) -> Result<()>;

    fn step(&mut self, model: &mut M, state: &mut State, rng: &mut Rng) -> Result<Transition>;

    /// A step may come in parts, so that chains can take turns within it: `begin`, `evaluate`, again
    /// for as long as `advance` says, and `conclude`. By default the last part is the whole step.
    /// `n` is the state's dimension, which a caller may have made a constant.
    #[inline(always)]
    fn begin(&mut self, _n: usize, _state: &State, _rng: &mut Rng) -> Result<()> {
        Ok(())
    }

    /// Evaluates the model where the step has got to. Once `advance` has said no, both do nothing.
    #[inline(always)]
    fn evaluate(&mut self, _model: &mut M, _rng: &mut Rng) -> Result<()> {
        Ok(())
    }

    /// Moves on to the next point to evaluate, if there is one.
    #[inline(always)]
    fn advance(&mut self, _n: usize) -> Result<bool> {
        Ok(false)
    }

    #[inline(always)]
    fn conclude(
        &mut self,
        _n: usize,
        model: &mut M,
        state: &mut State,
        rng: &mut Rng,
    ) -> Result<Transition> {
        self.step(model, state, rng)
    }

    /// The proposal, if the kernel is a kind of Metropolis-Hastings.
    fn proposal(&mut self) -> Option<&mut dyn Proposal> {
        None
    }

    /// The values that warm-up may change, if the kernel has any.
    fn tuning(&mut self) -> Option<&mut Tuning> {
        self.proposal()?.tuning()
    }

    /// More about the last step, if the kernel builds a tree.
    fn trajectory(&self) -> Option<&Trajectory> {
        None
    }

    /// Shows `memory` all else, in the kernel or the model, that steps change after warm-up.
    fn remember(&mut self, _model: &mut M, _memory: &mut Memory) {}
}

/// [`Kernel::step`] for a kernel that defines its parts.
#[inline(always)]
pub(super) fn step_in_parts<M>(
    kernel: &mut impl Kernel<M>,
    model: &mut M,
    state: &mut State,
    rng: &mut Rng,
) -> Result<Transition> {
    let n = state.position.len();
    kernel.begin(n, state, rng)?;
    kernel.evaluate(model, rng)?;
    while kernel.advance(n)? {
        kernel.evaluate(model, rng)?;
    }
    kernel.conclude(n, model, state, rng)
}

/// The Metropolis-Hastings rule. It rejects NaN, and refuses a ratio of `+Inf`, from which a chain
/// could never move on.
#[inline(always)]
pub fn accept(log_ratio: f64, rng: &mut Rng) -> Result<bool> {
    refuse_infinity(log_ratio)?;
    // Minus an exponential draw is the log of a uniform one.
    Ok(log_ratio > -rng.exponential())
}

#[inline(always)]
pub(super) fn refuse_infinity(log_density: f64) -> Result<()> {
    if log_density == f64::INFINITY {
        return Err(Error::improper("The log density is +Inf at a point that a chain reached"));
    }
    Ok(())
}
