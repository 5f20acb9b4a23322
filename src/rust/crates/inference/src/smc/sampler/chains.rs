//! Waste-free SMC as a Feynman-Kac model (Dau and Chopin 2022). One particle is a whole Markov
//! chain: its potential is the mean weight of its states, and its child is a new chain that starts
//! from one of them.

use ergodic_math::Rng;

use super::Bridge;
use crate::mcmc::{Kernel, State};
use crate::smc::FeynmanKac;
use crate::{Density, Interrupt, Result};

/// A particle holds `length` states, each a position followed by its log ratio.
pub(super) struct Chains<T, K> {
    pub bridge: Bridge<T>,
    pub kernel: K,
    pub length: usize,
    /// The kernel's steps from one state to the next.
    pub thin: u64,
    /// By how much the exponent has risen since the chains ran.
    pub rise: f64,
    /// False during a step, which leaves the weights equal: the next rise is chosen after it.
    pub is_weighing: bool,
    pub counts: Counts,
    state: State,
    interrupt: Interrupt,
}

/// Whole numbers, whose sums cannot depend on how chains are shared among threads.
#[derive(Clone, Copy, Default)]
pub(super) struct Counts {
    pub steps: u64,
    pub accepted: u64,
    pub evaluations: u64,
    /// Draws and proposals whose density was NaN.
    pub undefined: u64,
}

impl<T: Density, K> Chains<T, K> {
    pub fn new(bridge: Bridge<T>, kernel: K, length: usize, interrupt: Interrupt) -> Self {
        let state = State::new(vec![0.0; bridge.dimension()]);
        let counts = Counts::default();
        Self {
            bridge,
            kernel,
            length,
            thin: 1,
            rise: 0.0,
            is_weighing: false,
            counts,
            state,
            interrupt,
        }
    }

    fn log_ratio(&mut self, rng: &mut Rng) -> Result<f64> {
        let log_ratio = self.bridge.log_ratio(&self.state.position, rng)?;
        self.counts.evaluations += 1;
        self.counts.undefined += u64::from(log_ratio.is_nan());
        Ok(log_ratio.max(f64::NEG_INFINITY))
    }

    fn write(&self, log_ratio: f64, cell: &mut [f64]) {
        let (position, last) = cell.split_at_mut(self.bridge.dimension());
        position.copy_from_slice(&self.state.position);
        last[0] = log_ratio;
    }

    /// The log of the largest weight in a chain, and each weight over that.
    fn weights(&self, chain: &[f64]) -> (f64, impl Iterator<Item = f64> + Clone) {
        let (n, rise) = (self.bridge.dimension(), self.rise);
        let log_weights = chain.chunks_exact(n + 1).map(move |cell| rise * cell[n]);
        let largest = log_weights.clone().fold(f64::MIN, f64::max);
        (largest, log_weights.map(move |log_weight| (log_weight - largest).exp()))
    }

    /// One of a chain's positions, drawn by weight.
    fn choose<'a>(&self, chain: &'a [f64], rng: &mut Rng) -> &'a [f64] {
        let (n, (_, weights)) = (self.bridge.dimension(), self.weights(chain));
        let mut left = rng.uniform() * weights.clone().sum::<f64>();
        let mut chosen = 0;
        for (index, weight) in weights.enumerate().filter(|&(_, weight)| weight > 0.0) {
            (chosen, left) = (index, left - weight);
            if left <= 0.0 {
                break;
            }
        }
        &chain[chosen * (n + 1)..][..n]
    }
}

impl<T: Density, K: Kernel<Bridge<T>>> FeynmanKac for Chains<T, K> {
    /// One chain is work enough for a block, and then lies in one piece.
    const BLOCK_SHIFT: u32 = 0;

    fn dimension(&self) -> usize {
        self.length * (self.bridge.dimension() + 1)
    }

    fn is_row_wise(&self) -> bool {
        true
    }

    fn initial(&mut self, chain: &mut [f64], rng: &mut Rng) -> Result<()> {
        for cell in chain.chunks_exact_mut(self.bridge.dimension() + 1) {
            let is_inside = self.bridge.reference.draw(&mut self.state.position, rng)?;
            let log_ratio = if is_inside { self.log_ratio(rng)? } else { f64::NEG_INFINITY };
            self.write(log_ratio, cell);
        }
        Ok(())
    }

    fn transition(&mut self, _: usize, from: &[f64], to: &mut [f64], rng: &mut Rng) -> Result<()> {
        let start = self.choose(from, rng);
        self.state.position.copy_from_slice(start);
        self.kernel.refresh(&mut self.bridge, &mut self.state, rng)?;
        self.counts.evaluations += 1;
        let mut known = None;
        for (index, cell) in to.chunks_exact_mut(self.bridge.dimension() + 1).enumerate() {
            for _ in 0..if index == 0 { 0 } else { self.thin } {
                self.interrupt.check()?;
                let step = self.kernel.step(&mut self.bridge, &mut self.state, rng)?;
                self.counts.steps += 1;
                self.counts.accepted += u64::from(step.accepted);
                self.counts.evaluations += step.evaluations;
                self.counts.undefined += u64::from(step.log_ratio.is_nan());
                known = known.filter(|_| !step.accepted);
            }
            let log_ratio = known.map_or_else(|| self.log_ratio(rng), Ok)?;
            self.write(log_ratio, cell);
            known = Some(log_ratio);
        }
        Ok(())
    }

    fn log_potential(
        &mut self,
        _: usize,
        chain: &[f64],
        out: &mut [f64],
        _: &mut Rng,
    ) -> Result<()> {
        let (largest, weights) = self.weights(chain);
        let log_mean = largest + (weights.sum::<f64>() / self.length as f64).ln();
        out[0] = if self.is_weighing { log_mean } else { 0.0 };
        Ok(())
    }
}
