//! The loop that keeps the draws of several chains.
//!
//! One chain on a cheap density spends most of its time waiting for each result in turn. So the
//! chains of one thread form a *team*, and take turns within each step: the processor then works
//! on several at once. A chain does the same arithmetic in any team, so its draws cannot change.

use std::ops::Range;
use std::time::Instant;

use ergodic_math::Rng;

use super::{Chain, Kernel, Model, State, Tally};
use crate::vector::for_short;
use crate::{Interrupt, Result, Workers};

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
    let mut jobs: Vec<_> =
        chains.iter_mut().map(|chain| Job { chain, columns: Vec::new() }).collect();
    for (index, column) in output.chunks_exact_mut(draws).enumerate() {
        jobs[index % count].columns.push(column);
    }
    let (began, mut rows, mut team_size) = (Instant::now(), 0..0, 1);
    workers.run(|| {
        while rows.end < draws {
            rows = rows.end..draws.min(rows.end + round_length(rows.end, began));
            let marks: Vec<_> = jobs.iter_mut().map(|job| Mark::of(job.chain)).collect();
            let (round, before) = (Instant::now(), evaluations(&jobs));
            let mut teams: Vec<_> = jobs.chunks_mut(team_size).collect();
            let outcome = workers.for_each(&mut teams, |_, team| {
                fill_columns(team, rows.clone(), thin, workers.interrupt())
            });
            for (Job { chain, .. }, mark) in jobs.iter_mut().zip(marks) {
                chain.kept = rows.end;
                if outcome.is_err() {
                    mark.restore(chain);
                    chain.kept = rows.start;
                }
            }
            outcome?;
            let cost = round.elapsed().as_secs_f64() / (evaluations(&jobs) - before) as f64;
            team_size = best_team_size(count, workers.threads(), cost);
        }
        Ok(())
    })
}

/// A chain, and its part of the output.
struct Job<'a, M, K> {
    chain: &'a mut Chain<M, K>,
    columns: Vec<&'a mut [f64]>,
}

fn evaluations<M, K>(jobs: &[Job<M, K>]) -> u64 {
    jobs.iter().map(|job| job.chain.tally.evaluations).sum()
}

/// `cost` is the run's seconds for each evaluation. Dear ones cannot overlap, and would only push
/// each other's scratch space out of the cache.
fn best_team_size(chains: usize, threads: usize, cost: f64) -> usize {
    const DEAR: f64 = 3e-7;
    const LARGEST: usize = 8;

    if cost * (threads as f64) < DEAR { chains.div_ceil(threads).min(LARGEST) } else { 1 }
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
    team: &mut [Job<M, K>],
    rows: Range<usize>,
    thin: u64,
    interrupt: &Interrupt,
) -> Result<()> {
    for_short(
        team[0].chain.state.position.len(),
        #[inline(always)]
        |n| {
            for draw in rows {
                for _ in 0..thin {
                    step_in_turns(n, team, interrupt)?;
                }
                team.iter_mut().for_each(|job| job.keep(n, draw));
            }
            Ok(())
        },
    )
}

impl<M: Model, K: Kernel<M>> Job<'_, M, K> {
    #[inline(always)]
    fn keep(&mut self, n: usize, draw: usize) {
        let Chain { model, kernel, state, trajectories, .. } = self.chain;
        trajectories.extend(kernel.trajectory());
        let values = model.record(state.position.values(n));
        // Most models record their position, and then the loop has a constant length.
        let mut write = |width: usize| {
            for (column, &value) in self.columns[..width].iter_mut().zip(&values[..width]) {
                column[draw] = value;
            }
        };
        if values.len() == n { write(n) } else { write(values.len()) }
    }
}

/// One step of each chain, with the parts of [`Kernel::step`] interleaved.
#[inline(always)]
fn step_in_turns<M, K: Kernel<M>>(
    n: usize,
    team: &mut [Job<M, K>],
    interrupt: &Interrupt,
) -> Result<()> {
    interrupt.check()?;
    for Job { chain, .. } in &mut *team {
        interrupt.progress().tick(chain.tally.steps);
        chain.kernel.begin(n, &chain.state, &mut chain.rng)?;
    }
    let mut has_more = true;
    while std::mem::take(&mut has_more) {
        for Job { chain, .. } in &mut *team {
            chain.kernel.evaluate(&mut chain.model, &mut chain.rng)?;
        }
        for Job { chain, .. } in &mut *team {
            has_more |= chain.kernel.advance(n)?;
        }
    }
    for Job { chain, .. } in team {
        let transition =
            chain.kernel.conclude(n, &mut chain.model, &mut chain.state, &mut chain.rng)?;
        chain.count(&transition);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Density;
    use crate::mcmc::{Hamiltonian, Metropolis, RandomWalk};

    /// A quartic well, so steep that some trajectories leave the finite numbers.
    struct Well;

    impl Density for Well {
        fn value(&mut self, point: &[f64], _: &mut Rng) -> Result<f64> {
            Ok(point.iter().map(|x| -x.powi(4)).sum())
        }
    }

    impl Model for Well {
        fn record<'a>(&'a mut self, position: &'a [f64]) -> &'a [f64] {
            position
        }
    }

    fn assert_a_team_steps_as_its_chains_would<K: Kernel<Well> + Clone>(n: usize, kernel: K) {
        let workers = Workers::in_place(|| false);
        let new_chains = || {
            [0, 1, 2].map(|stream| {
                let mut chain = Chain::new(Well, kernel.clone(), vec![0.1; n], Rng::new(1, stream));
                chain.refresh().unwrap();
                chain
            })
        };
        let (mut alone, mut together) = (new_chains(), new_chains());
        let mut team = together.each_mut().map(|chain| Job { chain, columns: Vec::new() });
        for _ in 0..200 {
            step_in_turns(n, &mut team, workers.interrupt()).unwrap();
            for (own, Job { chain, .. }) in alone.iter_mut().zip(&team) {
                own.step(workers.interrupt()).unwrap();
                assert_eq!(*own.state.position, *chain.state.position);
                assert_eq!(own.tally.evaluations, chain.tally.evaluations);
            }
        }
        assert!(alone.iter().all(|chain| (1..200).contains(&chain.tally.accepted)));
    }

    #[test]
    fn taking_turns_changes_no_draw() {
        let interrupt = Workers::in_place(|| false).interrupt().clone();
        for n in [1, 2, 5] {
            // With no number of steps, the chains' trajectories differ in length.
            for steps in [None, Some(1), Some(12)] {
                let kernel = Hamiltonian::new(n, Some(0.6), steps, None, interrupt.clone());
                assert_a_team_steps_as_its_chains_would(n, kernel);
            }
            assert_a_team_steps_as_its_chains_would(
                n,
                Metropolis::new(n, RandomWalk::new(n, None)),
            );
        }
    }
}
