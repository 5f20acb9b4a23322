//! Parallel tempering on a target, set up from a pilot run's draws.

use ergodic_inference::mcmc::{self, Hamiltonian, Kernel, Metropolis, Nuts, RandomWalk};
use ergodic_inference::tempering::{Leg, Reference, Tempered, Tempering};
use ergodic_inference::{Error, Result, Transformed, Workers};
use extendr_api::prelude::*;

use crate::entry::{Fields, respond};
use crate::host;
use crate::modes::{Exploration, Lenient};
use crate::unfinished::keep_draws;

type Target = Transformed<Lenient>;

fn run<K: Kernel<Tempered<Target>> + Send>(
    legs: Vec<Leg>,
    starts: &[Vec<f64>],
    plan: &Robj,
    workers: &Workers,
    new_rung: impl Fn(f64) -> (Target, K),
) -> Result<List> {
    let (moves, interrupt) = (plan.number("moves") as u64, workers.interrupt());
    let mut run = Tempering::new(legs, starts, moves, plan.seed(), interrupt, &new_rung);
    let length = plan.count("draws");
    let mut draws =
        host::allocate(length * plan.numbers("starts").len(), &plan.list("attributes"))?;
    let output = draws.as_real_slice_mut().expect("the draws are doubles");
    run.warm_up(plan.number("warmup") as u64, workers, &new_rung)?;
    let outcome =
        mcmc::sample(&mut run.chains, length, plan.number("thin") as u64, output, workers);
    keep_draws(outcome, &draws, &mut run.chains)?;
    run.measure();

    let by_top = |figure: fn(&mcmc::Tally) -> f64| -> Vec<f64> {
        run.chains.iter().map(|chain| figure(&chain.model.rungs[chain.model.top].tally)).collect()
    };
    let legs = run.legs.iter().map(|leg| {
        list!(beta = &leg.betas, rejection = &leg.rejections, log_evidence = leg.log_evidence)
    });
    let chains = || run.chains.iter();
    Ok(list!(
        draws = draws,
        acceptance = by_top(mcmc::Tally::acceptance),
        undefined = by_top(|tally| tally.undefined as f64),
        divergent = by_top(|tally| tally.divergent as f64),
        evaluations = chains().map(|chain| chain.tally.evaluations as f64).sum::<f64>(),
        round_trips = chains().map(|chain| chain.model.round_trips as f64).collect::<Vec<_>>(),
        legs = List::from_values(legs)
    ))
}

// `search` is from R's `plan_search()`, with the pilot's draws. Failures at the `fatal` sites end
// the run on any rung.
#[extendr]
fn rust_temper(density: Robj, search: Robj, fatal: &[f64], kernel: Robj, plan: Robj) -> Robj {
    respond(|| {
        let lenient = search.field("routine");
        let mut pilot = Exploration::new(search);
        let modes = pilot.search()?;
        if pilot.draws.is_empty() {
            return Err(Error::improper("The log density drew the chains onto their bounds"));
        }
        let mut legs = vec![Leg::new(Reference::wide(&pilot.draws, &modes), 8)];
        legs.extend((!modes.is_empty()).then(|| Leg::new(Reference::fitted(&modes), 3)));
        let (chains, count) = (plan.count("chains"), pilot.draws.len());
        let starts: Vec<_> =
            (1..=chains).map(|at| pilot.draws[(at * count).div_ceil(chains) - 1].clone()).collect();

        let workers = host::workers(plan.count("threads"))?;
        let (n, interrupt) = (pilot.transform.dimension(), workers.interrupt());
        let target = |beta: f64| {
            let density = if beta == 1.0 {
                Lenient::new(&density, None, true, interrupt)
            } else {
                Lenient::new(&lenient, Some(fatal.to_vec()), true, interrupt)
            };
            Transformed::new(density, pilot.transform.clone())
        };
        let result = match kernel.text("kind").as_str() {
            "nuts" => run(legs, &starts, &plan, &workers, |beta| {
                let (accept, depth) = (kernel.number("target_accept"), kernel.count("max_depth"));
                (target(beta), Nuts::new(n, accept, depth as u32, interrupt.clone()))
            }),
            "hamiltonian" => run(legs, &starts, &plan, &workers, |beta| {
                let n_steps = kernel.optional_number("n_steps").map(|steps| steps as u64);
                (target(beta), Hamiltonian::new(n, None, n_steps, None, interrupt.clone()))
            }),
            _ => run(legs, &starts, &plan, &workers, |beta| {
                (target(beta), Metropolis::new(n, RandomWalk::new(n, None)))
            }),
        };
        Ok(list!(run = result?, search = pilot.report(&modes)))
    })
}

extendr_module! {
    mod tempering;
    fn rust_temper;
}
