//! Users' simulators, and ABC-MCMC on them.

use ergodic_inference::abc::{self, Abc, AbcMetropolis, Budget, Simulator};
use ergodic_inference::mcmc::{self, Chain, Proposal, RandomWalk, Start};
use ergodic_inference::{Interrupt, Result, Transform, Transformed, Workers};
use ergodic_math::Rng;
use extendr_api::prelude::*;

use crate::chains::{UserProposal, read_metric, read_starts, read_transform, report};
use crate::entry::{Fields, respond};
use crate::host;
use crate::routine::Routine;
use crate::unfinished::keep_draws;

/// One thread's copy of R's `simulator_routine()`.
pub struct Comparison {
    routine: Routine,
    /// Empty if the routine gives the distance itself.
    observed: Vec<f64>,
    /// What each summary's difference is multiplied by.
    factors: Vec<f64>,
    gaps: Vec<f64>,
}

impl Comparison {
    pub fn new(routine: &Robj, interrupt: &Interrupt) -> Self {
        let observed = routine.field("observed").as_real_vector().unwrap_or_default();
        let factors = routine.field("factors").as_real_vector().unwrap_or_default();
        let gaps = observed.clone();
        Self { routine: Routine::new(routine, interrupt), observed, factors, gaps }
    }
}

impl Simulator for Comparison {
    #[inline]
    fn distance(&mut self, parameters: &[f64], rng: &mut Rng) -> Result<f64> {
        if self.observed.is_empty() {
            return self.routine.scalar(&[parameters], rng);
        }
        self.routine.call(&[parameters], 1, &mut self.gaps, rng)?;
        for ((gap, seen), factor) in self.gaps.iter_mut().zip(&self.observed).zip(&self.factors) {
            *gap = (*gap - seen) * factor;
        }
        Ok(self.gaps.iter().map(|gap| gap * gap).sum::<f64>().sqrt())
    }

    fn gaps(&self) -> &[f64] {
        &self.gaps
    }
}

fn run<P: Proposal + Send>(
    routines: &Robj,
    tolerance: f64,
    transform: &Transform,
    plan: &Robj,
    workers: &Workers,
    new_proposal: impl Fn() -> P,
) -> Result<List> {
    let mut chains = Vec::new();
    for (position, stream) in read_starts(plan, transform)?.into_iter().zip(0..) {
        let prior = Routine::new(&routines.field("log_prior"), workers.interrupt());
        let simulator = Comparison::new(&routines.field("simulator"), workers.interrupt());
        let model = Abc::new(Transformed::new(prior, transform.clone()), simulator, tolerance);
        let kernel = AbcMetropolis::new(position.len(), new_proposal());
        chains.push(Chain::new(model, kernel, position, Rng::new(plan.seed(), stream)));
    }
    let start = if plan.flag("disperse") { Start::Dispersed } else { Start::Given };
    let budget = Budget::shared(plan.number("max_simulations") as u64, chains.len());
    let warmup = plan.optional_number("warmup").map(|steps| steps as u64);
    let warmup = workers.run(|| abc::prepare(&mut chains, start, warmup, budget, workers))?;

    let (draws, thin) = (plan.count("draws"), plan.number("thin") as u64);
    let (values, draws, thin, ess) = if let Some(wanted) = plan.optional_number("wanted_ess") {
        let run = workers.run(|| {
            abc::sample_until_adequate(&mut chains, (draws, thin), wanted, budget, workers)
        })?;
        (Robj::from(run.values), run.draws, run.thin, Some(run.ess))
    } else {
        let length = draws * chains.len() * transform.width();
        let mut values = host::allocate(length, &plan.list("attributes"))?;
        let output = values.as_real_slice_mut().expect("the draws are doubles");
        keep_draws(mcmc::sample(&mut chains, draws, thin, output, workers), &values, &mut chains)?;
        (values, draws, thin, None)
    };

    // The chains' own counts miss the simulations of the search for a start.
    chains.iter_mut().for_each(|chain| chain.tally.evaluations = chain.model.simulations);
    let undefined: u64 = chains.iter().map(|chain| chain.model.undefined).sum();
    Ok(list!(
        run = report(values, &mut chains),
        draws = draws as f64,
        warmup = warmup as f64,
        thin = thin as f64,
        ess = ess,
        undefined_distances = undefined as f64
    ))
}

#[extendr]
fn rust_abc_mcmc(
    routines: Robj,
    tolerance: f64,
    constraints: Robj,
    kernel: Robj,
    plan: Robj,
) -> Robj {
    respond(|| {
        let workers = host::workers(plan.count("threads"))?;
        let transform = read_transform(&constraints);
        if kernel.text("kind") == "random_walk" {
            let walk = || RandomWalk::new(transform.dimension(), read_metric(&kernel));
            run(&routines, tolerance, &transform, &plan, &workers, walk)
        } else {
            let own = || UserProposal::new(&routines, workers.interrupt());
            run(&routines, tolerance, &transform.only_rejecting(), &plan, &workers, own)
        }
    })
}

extendr_module! {
    mod abc;
    fn rust_abc_mcmc;
}
