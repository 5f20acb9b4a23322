//! Particle marginal Metropolis-Hastings on users' state-space models.

use ergodic_inference::mcmc::{self, Chain, Proposal, RandomWalk, Start};
use ergodic_inference::smc::Population;
use ergodic_inference::smc::pmmh::{self, Marginal, ParticleMetropolis};
use ergodic_inference::{Result, Transform, Transformed, Workers};
use ergodic_math::Rng;
use extendr_api::prelude::*;

use crate::chains::{UserProposal, read_metric, read_starts, read_transform, report};
use crate::entry::{Fields, respond};
use crate::filter::{Particles, copy_to_r, read_settings};
use crate::host;
use crate::routine::Routine;

fn run<P: Proposal + Send>(
    (routines, series): (&Robj, &[f64]),
    transform: &Transform,
    plan: &Robj,
    workers: &Workers,
    new_proposal: impl Fn() -> P,
) -> Result<List> {
    let (times, keeps_paths) = (plan.count("times"), plan.flag("trajectories"));
    // Threads that the chains leave over go to their particles.
    let threads = (workers.threads() / plan.count("chains")).max(1);
    let mut chains = Vec::new();
    for (position, stream) in read_starts(plan, transform)?.into_iter().zip(0..) {
        let mut rng = Rng::new(plan.seed(), stream);
        let new_model = || Particles::new(routines, series, plan, workers.interrupt());
        let population =
            Population::new(new_model, |_| (), read_settings(plan), threads, rng.bits());
        let prior = Routine::new(&routines.field("log_prior"), workers.interrupt());
        let prior = (Transformed::new(prior, transform.clone()), transform.width());
        let model = Marginal::new(prior, population, times, keeps_paths, workers);
        let kernel = ParticleMetropolis::new(position.len(), new_proposal());
        chains.push(Chain::new(model, kernel, position, rng));
    }
    let start = if plan.flag("disperse") { Start::Dispersed } else { Start::Given };
    let (warmup, chooses) = (plan.number("warmup") as u64, plan.flag("chooses_particles"));
    let log_lik_sd = workers.run(|| pmmh::prepare(&mut chains, start, warmup, chooses, workers))?;

    // A draw's parameters are followed by its path, so the paths' array follows the parameters'.
    let rows = plan.count("draws") * chains.len();
    let path_length = if keeps_paths { times * plan.count("dimension") } else { 0 };
    let mut values = host::allocate(rows * (transform.width() + path_length), &List::new(0))?;
    let output = values.as_real_slice_mut().expect("the draws are doubles");
    chains.iter_mut().for_each(|chain| chain.model.undefined = 0);
    mcmc::sample(&mut chains, plan.count("draws"), plan.number("thin") as u64, output, workers)?;
    let (parameters, paths) = output.split_at(rows * transform.width());
    let draws = copy_to_r(parameters, &plan.list("attributes"))?;
    let paths = copy_to_r(paths, &List::new(0))?;

    chains.iter_mut().for_each(|chain| chain.tally.evaluations = chain.model.filters);
    let undefined: u64 = chains.iter().map(|chain| chain.model.undefined).sum();
    Ok(list!(
        particles = chains[0].model.particles() as f64,
        run = report(draws, &mut chains),
        log_lik_sd = log_lik_sd,
        undefined = undefined as f64,
        trajectories = paths
    ))
}

#[extendr]
fn rust_pmmh(routines: Robj, series: &[f64], constraints: Robj, kernel: Robj, plan: Robj) -> Robj {
    respond(|| {
        let workers = host::workers(plan.count("threads"))?;
        let (model, transform) = ((&routines, series), read_transform(&constraints));
        if kernel.text("kind") == "random_walk" {
            let walk = || RandomWalk::new(transform.dimension(), read_metric(&kernel));
            run(model, &transform, &plan, &workers, walk)
        } else {
            let own = || UserProposal::new(&routines, workers.interrupt());
            run(model, &transform.only_rejecting(), &plan, &workers, own)
        }
    })
}

extendr_module! {
    mod pmmh;
    fn rust_pmmh;
}
