//! One chain, and the loop that keeps the draws of several.

use std::ops::Range;
use std::time::Instant;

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
    /// How many draws the last [`sample`] kept, which is fewer than it was asked for if it failed.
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

    /// A step that counts as the run's progress, which those of a chain within a chain do not.
    #[inline(always)]
    pub fn counted_step(&mut self, interrupt: &Interrupt) -> Result<Transition> {
        interrupt.progress().tick(self.tally.steps);
        self.step(interrupt)
    }
}

/// Keeps every `thin`th state of each chain until it has `draws` of them.
///
/// `output` is laid out as R's array of iteration by chain by variable, and each value is written
/// there once. If the run fails, all chains are left as they were after [`Chain::kept`] draws.
pub fn sample<M: Model + Send, K: Kernel<M> + Send>(
    chains: &mut [Chain<M, K>],
    draws: usize,
    thin: u64,
    output: &mut [f64],
    workers: &Workers,
) -> Result<()> {
    let count = chains.len();
    workers.progress().begin("Sampling", thin.saturating_mul((draws * count) as u64));
    let mut jobs: Vec<_> = chains.iter_mut().map(|chain| (chain, Vec::new())).collect();
    for (index, column) in output.chunks_exact_mut(draws).enumerate() {
        jobs[index % count].1.push(column);
    }
    let (began, mut rows) = (Instant::now(), 0..0);
    workers.run(|| {
        while rows.end < draws {
            rows = rows.end..draws.min(rows.end + round_length(rows.end, began));
            let marks: Vec<_> = jobs.iter_mut().map(|(chain, _)| Mark::of(chain)).collect();
            let outcome = workers.for_each(&mut jobs, |_, (chain, columns)| {
                fill_columns(chain, columns, rows.clone(), thin, workers.interrupt())
            });
            for ((chain, _), mark) in jobs.iter_mut().zip(marks) {
                chain.kept = rows.end;
                if outcome.is_err() {
                    mark.restore(chain);
                    chain.kept = rows.start;
                }
            }
            outcome?;
        }
        Ok(())
    })
}

/// Chains advance together in rounds, so that a failure loses only the last. A round takes half a
/// second, or a fiftieth of the run so far, which keeps threads from waiting on each other.
fn round_length(done: usize, began: Instant) -> usize {
    const SECONDS: f64 = 0.5;
    const SHARE: f64 = 0.02;
    /// The first draws are a rough guide to the speed.
    const GROWTH: f64 = 1000.0;

    let factor = (SECONDS / began.elapsed().as_secs_f64()).clamp(SHARE, GROWTH);
    ((factor * done as f64) as usize).max(1)
}

/// A chain as it was at the start of a round.
struct Mark {
    state: State,
    rng: Rng,
    tally: Tally,
    memory: Vec<f64>,
    trajectories: usize,
}

impl Mark {
    fn of<M, K: Kernel<M>>(chain: &mut Chain<M, K>) -> Self {
        let (state, rng, memory) = (chain.state.clone(), chain.rng.clone(), chain.memory());
        Self { state, rng, tally: chain.tally, memory, trajectories: chain.trajectories.len() }
    }

    fn restore<M, K: Kernel<M>>(self, chain: &mut Chain<M, K>) {
        (chain.state, chain.rng, chain.tally) = (self.state, self.rng, self.tally);
        chain.recall(&self.memory);
        chain.trajectories.truncate(self.trajectories);
    }
}

fn fill_columns<M: Model, K: Kernel<M>>(
    chain: &mut Chain<M, K>,
    columns: &mut [&mut [f64]],
    rows: Range<usize>,
    thin: u64,
    interrupt: &Interrupt,
) -> Result<()> {
    for draw in rows {
        for _ in 0..thin {
            chain.counted_step(interrupt)?;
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
