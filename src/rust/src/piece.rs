//! One piece of a run of any Markov chains: it starts afresh or from a fit's `state`, and leaves
//! its draws and state for R even if it is stopped. See R/jobs.R.

use ergodic_inference::mcmc::{self, Chain, Kernel, Model, Warmed};
use ergodic_inference::{Result, Workers};
use extendr_api::prelude::*;

use crate::checkpoint;
use crate::entry::{Fields, keep_unfinished};
use crate::output;

/// What one family of samplers adds to a piece. Its chains move over `M` by `K`.
pub trait Family<M, K> {
    /// Readies new chains to sample.
    fn warm_up(&mut self, chains: &mut [Chain<M, K>], workers: &Workers) -> Result<Warmed>;

    /// Looks over chains that have just warmed up and sampled.
    fn check(&mut self, _chains: &mut [Chain<M, K>]) -> Result<()> {
        Ok(())
    }

    /// Further fields for R. `totals` has a list for each chain, of sums over all its pieces.
    /// `shared` is what warm-up chose for all chains, and comes back in a plan's `resume`.
    fn describe(&self, _chains: &mut [Chain<M, K>]) -> List {
        List::new(0)
    }
}

/// Runs `chains` as R's `plan` says, and gives what R's `new_piece()` reads.
pub fn run_piece<M: Model + Send, K: Kernel<M> + Send>(
    chains: &mut [Chain<M, K>],
    mut family: impl Family<M, K>,
    plan: &Robj,
    workers: &Workers,
) -> Result<List> {
    let (length, thin) = (plan.count("draws"), plan.number("thin") as u64);
    let mut draws =
        output::allocate(length * plan.numbers("starts").len(), &plan.list("attributes"))?;
    let values = draws.as_real_slice_mut().expect("the draws are doubles");
    let (resume, mut warmed) = (plan.optional("resume"), Warmed::default());
    match &resume {
        Some(state) => checkpoint::restore(chains, state)?,
        None => warmed = family.warm_up(chains, workers)?,
    }
    let mut outcome = mcmc::sample(chains, length, thin, values, workers);
    if outcome.is_ok() && resume.is_none() {
        outcome = family.check(chains);
    }

    let kept = chains[0].kept;
    if kept == 0 {
        return outcome.map(|()| List::new(0));
    }
    let mut fields: Vec<_> = report(draws, chains).iter().collect();
    fields.extend(family.describe(chains).iter());
    fields.extend([("kept", kept as f64), ("warmup", warmed.iterations as f64)].map(to_field));
    fields.extend((warmed.rescues > 0).then(|| to_field(("rescues", warmed.rescues as f64))));
    let run = List::from_pairs(fields);
    outcome.map(|()| run.clone()).inspect_err(|_| keep_unfinished(run))
}

fn to_field((name, value): (&'static str, f64)) -> (&'static str, Robj) {
    (name, value.into())
}

/// A warm-up of this length, which restarted no chain.
pub fn warmed(iterations: u64) -> Warmed {
    Warmed { iterations, rescues: 0 }
}

/// The columns of a fit's `trajectories`, one chain after another, and counts by chain that include
/// the iterations that thinning dropped. `NULL` unless the kernel builds trees.
fn report_trajectories<M, K>(chains: &[Chain<M, K>]) -> Robj {
    if chains[0].trajectories.is_empty() {
        return Robj::default();
    }
    let column = |figure: fn(&mcmc::Trajectory) -> f64| -> Vec<f64> {
        chains.iter().flat_map(|chain| &chain.trajectories).map(figure).collect()
    };
    let by_chain = |count: fn(&mcmc::Tally) -> u64| -> Vec<f64> {
        chains.iter().map(|chain| count(&chain.tally) as f64).collect()
    };
    let columns = list!(
        accept_stat__ = column(|step| step.acceptance),
        stepsize__ = column(|step| step.step_size),
        treedepth__ = column(|step| step.depth.into()),
        n_leapfrog__ = column(|step| step.steps.into()),
        divergent__ = column(|step| step.is_divergent.into()),
        energy__ = column(|step| step.energy),
        lp__ = column(|step| step.log_density)
    );
    let (divergences, cut_short) = (by_chain(|all| all.divergent), by_chain(|all| all.cut_short));
    list!(columns = columns, divergences = divergences, cut_short = cut_short).into()
}

/// The fields that every family has.
fn report<M, K: Kernel<M>>(draws: Robj, chains: &mut [Chain<M, K>]) -> List {
    let by_chain = |figure: fn(&mcmc::Tally) -> f64| -> Vec<f64> {
        chains.iter().map(|chain| figure(&chain.tally)).collect()
    };
    let acceptance = by_chain(mcmc::Tally::acceptance);
    let undefined = by_chain(|tally| tally.undefined as f64);
    let evaluations = by_chain(|tally| tally.evaluations as f64);
    list!(
        draws = draws,
        acceptance = acceptance,
        undefined = undefined,
        evaluations = evaluations,
        trajectories = report_trajectories(chains),
        state = checkpoint::save(chains)
    )
}
