//! Markov chains on a log density. See R/chains.R.

use ergodic_inference::mcmc::{self, Chain, Kernel, Metropolis, Model, State, Warmed};
use ergodic_inference::{Density, Result, Transform, Transformed, Workers};
use ergodic_math::Rng;
use extendr_api::prelude::*;

use crate::entry::{Fields, respond};
use crate::host;
use crate::piece::{Family, run_piece};
use crate::read::{
    UserProposal, hamiltonians, no_u_turns, random_walks, read_start, read_starts, read_transform,
};
use crate::routine::Routine;

fn run<K: Kernel<Transformed<Routine>> + Send>(
    routine: &Robj,
    transform: &Transform,
    plan: &Robj,
    workers: &Workers,
    new_kernel: impl Fn() -> K,
) -> Result<List> {
    let mut chains = Vec::new();
    for (position, stream) in read_starts(plan, transform)?.into_iter().zip(0..) {
        let model = Transformed::new(Routine::new(routine, workers.interrupt()), transform.clone());
        chains.push(Chain::new(model, new_kernel(), position, Rng::new(plan.seed(), stream)));
    }
    run_piece(&mut chains, OnDensity { plan, workers, starts: Vec::new() }, plan, workers)
}

/// Chains on a density, which is checked for being proper against where they started.
struct OnDensity<'a> {
    plan: &'a Robj,
    workers: &'a Workers,
    starts: Vec<State>,
}

impl<M: Density + Model + Send, K: Kernel<M> + Send> Family<M, K> for OnDensity<'_> {
    fn warm_up(&mut self, chains: &mut [Chain<M, K>], workers: &Workers) -> Result<Warmed> {
        let (start, warmup) = (read_start(self.plan), self.plan.number("warmup") as u64);
        let stops_early = self.plan.flag("stops_early");
        let warmed;
        (warmed, self.starts) = mcmc::prepare(chains, start, warmup, stops_early, workers)?;
        Ok(warmed)
    }

    fn check(&mut self, chains: &mut [Chain<M, K>]) -> Result<()> {
        mcmc::check_proper(chains, &self.starts, self.workers)
    }
}

#[extendr]
fn rust_run_chains(routines: Robj, constraints: Robj, kernel: Robj, plan: Robj) -> Robj {
    respond(|| {
        let workers = host::workers(plan.count("threads"))?;
        let (density, interrupt) = (routines.field("log_density"), workers.interrupt());
        let transform = read_transform(&constraints);
        let n = transform.dimension();
        match kernel.text("kind").as_str() {
            "hamiltonian" => {
                run(&density, &transform, &plan, &workers, hamiltonians(&kernel, n, interrupt))
            }
            "nuts" => run(&density, &transform, &plan, &workers, no_u_turns(&kernel, n, interrupt)),
            "random_walk" => run(&density, &transform, &plan, &workers, random_walks(&kernel, n)),
            _ => run(&density, &transform.clone().only_rejecting(), &plan, &workers, || {
                Metropolis::new(transform.width(), UserProposal::new(&routines, interrupt))
            }),
        }
    })
}

// Whether `values` satisfy `constraints`, edges included.
#[extendr]
fn rust_in_support(constraints: Robj, values: &[f64]) -> Robj {
    respond(|| Ok(read_transform(&constraints).only_rejecting().unconstrain(values).is_some()))
}

extendr_module! {
    mod chains;
    fn rust_run_chains;
    fn rust_in_support;
}
