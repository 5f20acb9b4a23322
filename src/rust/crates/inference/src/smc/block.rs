//! A block of particles: the unit that is moved and weighed while it is in cache.

use ergodic_math::{Rng, simd};

use super::resampling::Run;
use crate::{Error, Result};

/// An initial law, a transition and a potential. Each acts on a matrix with a row per particle,
/// stored by columns. Each thread has its own copy.
pub trait FeynmanKac {
    /// A block has 2^`BLOCK_SHIFT` rows. A few columns of 1024 fit in the first-level cache.
    const BLOCK_SHIFT: u32 = 10;

    /// The number of columns in the state.
    fn dimension(&self) -> usize;

    /// Whether any block of rows may be run by itself. If not, every call gets all particles.
    fn is_row_wise(&self) -> bool;

    fn initial(&mut self, state: &mut [f64], rng: &mut Rng) -> Result<()>;

    /// Moves the particles from `time - 1` to `time`.
    fn transition(
        &mut self,
        time: usize,
        from: &[f64],
        to: &mut [f64],
        rng: &mut Rng,
    ) -> Result<()>;

    /// Writes the log of the factor that multiplies each particle's weight.
    fn log_potential(
        &mut self,
        time: usize,
        state: &[f64],
        out: &mut [f64],
        rng: &mut Rng,
    ) -> Result<()>;
}

/// Looks at one block as soon as it has been started or weighed, on the thread that did so.
pub trait Collector<M> {
    fn collect(&mut self, model: &mut M, time: usize, block: &Block) -> Result<()>;
}

/// Collects nothing, for when only the likelihood is wanted.
impl<M> Collector<M> for () {
    fn collect(&mut self, _: &mut M, _: usize, _: &Block) -> Result<()> {
        Ok(())
    }
}

/// Consecutive particles with their own random stream, so that no result depends on threads.
pub struct Block {
    pub state: Vec<f64>,
    /// `exp(log_weights - largest)`.
    pub weights: Vec<f64>,
    /// The sum of `weights`.
    pub total: f64,
    /// Turns `weights` into shares of the whole population's weight, once a step has ended.
    pub factor: f64,
    pub(super) squares: f64,
    pub(super) largest: f64,
    /// How many potentials have been NaN.
    pub(super) undefined: u64,
    pub(super) rng: Rng,
    log_weights: Vec<f64>,
}

impl Block {
    pub(super) fn new(rows: usize, dimension: usize, rng: Rng) -> Self {
        Self {
            state: vec![0.0; rows * dimension],
            weights: vec![0.0; rows],
            total: 0.0,
            factor: 0.0,
            squares: 0.0,
            largest: 0.0,
            undefined: 0,
            rng,
            log_weights: vec![0.0; rows],
        }
    }

    pub fn rows(&self) -> usize {
        self.weights.len()
    }

    pub(super) fn run(&self) -> Run<'_> {
        Run { weights: &self.weights, total: self.total, factor: self.factor }
    }

    /// Draws the particles of time 0, with equal weights.
    pub(super) fn start(&mut self, model: &mut impl FeynmanKac) -> Result<()> {
        self.log_weights.fill(0.0);
        self.weights.fill(1.0);
        (self.total, self.squares) = (self.rows() as f64, self.rows() as f64);
        (self.largest, self.undefined) = (0.0, 0);
        model.initial(&mut self.state, &mut self.rng)
    }

    /// Takes its rows, from `first` on, of a whole population's `state` and `weights`.
    pub(super) fn resume(&mut self, state: &[f64], weights: &[f64], first: usize) {
        let rows = self.rows();
        let columns = self.state.chunks_exact_mut(rows).zip(state.chunks_exact(weights.len()));
        for (own, whole) in columns {
            own.copy_from_slice(&whole[first..][..rows]);
        }
        for (log_weight, weight) in self.log_weights.iter_mut().zip(&weights[first..]) {
            *log_weight = weight.ln();
        }
        self.largest = simd::max(&self.log_weights);
        self.exponentiate();
    }

    /// Multiplies the weights by the potential. `carried` is the log of their mean so far, which is
    /// divided out; `None` says that resampling has made them equal.
    pub(super) fn weigh(
        &mut self,
        model: &mut impl FeynmanKac,
        time: usize,
        carried: Option<f64>,
    ) -> Result<()> {
        let Self { state, weights, log_weights, rng, .. } = self;
        if let Some(carried) = carried {
            model.log_potential(time, state, weights, rng)?;
            simd::dispatch(
                #[inline(always)]
                || add_potentials(log_weights, carried, weights),
            );
        } else {
            model.log_potential(time, state, log_weights, rng)?;
        }

        self.largest = simd::max(&self.log_weights);
        if self.largest.is_nan() {
            for log_weight in self.log_weights.iter_mut().filter(|value| value.is_nan()) {
                *log_weight = f64::NEG_INFINITY;
                self.undefined += 1;
            }
            self.largest = simd::max(&self.log_weights);
        }
        if self.largest == f64::INFINITY {
            let mend = "Check that `log_lik` is a log density, and that its scale is not zero.";
            let message = format!("A particle's log likelihood is +Inf at time {time}.\n{mend}");
            return Err(Error::new("infinite_weight", message));
        }
        self.exponentiate();
        Ok(())
    }

    fn exponentiate(&mut self) {
        // A block of dead particles is shifted by a finite number, as -Inf less itself is NaN.
        let shift = self.largest.max(f64::MIN);
        self.total = simd::exp_shifted(&mut self.weights, &self.log_weights, shift);
        self.squares = simd::dot(&self.weights, &self.weights);
    }
}

#[inline(always)]
fn add_potentials(log_weights: &mut [f64], carried: f64, potentials: &[f64]) {
    for (log_weight, potential) in log_weights.iter_mut().zip(potentials) {
        *log_weight = (*log_weight - carried) + potential;
    }
}
