//! Particle marginal Metropolis-Hastings on users' state-space models.

use ergodic_inference::mcmc::{Chain, Proposal, RandomWalk, Start};
use ergodic_inference::smc::Population;
use ergodic_inference::smc::pmmh::{self, Marginal, ParticleMetropolis};
use ergodic_inference::{Result, Transform, Transformed, Workers};
use ergodic_math::Rng;
use extendr_api::prelude::*;

use crate::chains::{UserProposal, read_metric, read_starts, read_transform, report};
use crate::entry::{Fields, respond};
use crate::filter::{Particles, read_settings};
use crate::host;
use crate::routine::Routine;
use crate::unfinished::keep_draws;

fn run<P: Proposal + Send>(
    (routines, series): (&Robj, &[f64]),
    transform: &Transform,
    plan: &Robj,
    workers: &Workers,
    new_proposal: impl Fn() -> P,
) -> Result<List> {
    let stops: Vec<_> = plan.numbers("stops").into_iter().map(|draw| draw as usize).collect();
    let times = plan.count("times");
    // Threads that the chains leave over go to their particles.
    let threads = (workers.threads() / plan.count("chains")).max(1);
    let mut chains = Vec::new();
    for (position, stream) in read_starts(plan, transform)?.into_iter().zip(0..) {
        let mut rng = Rng::new(plan.seed(), stream);
        let new_model = || Particles::new(routines, series, plan, workers.interrupt());
        let population =
            Population::new(new_model, |_| (), read_settings(plan), threads, rng.bits());
        let prior = Routine::new(&routines.field("log_prior"), workers.interrupt());
        let prior = Transformed::new(prior, transform.clone());
        let model = Marginal::new(prior, population, times, !stops.is_empty(), workers);
        let kernel = ParticleMetropolis::new(position.len(), new_proposal());
        chains.push(Chain::new(model, kernel, position, rng));
    }
    let start = if plan.flag("disperse") { Start::Dispersed } else { Start::Given };
    let (warmup, chooses) = (plan.number("warmup") as u64, plan.flag("chooses_particles"));
    let log_lik_sd = workers.run(|| pmmh::prepare(&mut chains, start, warmup, chooses, workers))?;

    let run = (plan.count("draws"), plan.number("thin") as u64);
    let mut draws =
        host::allocate(run.0 * chains.len() * transform.width(), &plan.list("attributes"))?;
    let length = stops.len() * chains.len() * times * plan.count("dimension");
    let mut paths = host::allocate(length, &List::new(0))?;
    let outputs = (
        draws.as_real_slice_mut().expect("the draws are doubles"),
        if length > 0 { paths.as_real_slice_mut().expect("paths are doubles") } else { &mut [] },
    );
    chains.iter_mut().for_each(|chain| chain.model.undefined = 0);
    let outcome = workers.run(|| pmmh::sample(&mut chains, run, &stops, outputs, workers));
    keep_draws(outcome, &draws, &mut chains)?;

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
