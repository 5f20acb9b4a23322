//! Users' simulators, and ABC-MCMC on them.

use ergodic_inference::abc::{self, Abc, AbcMetropolis, Budget, Simulator};
use ergodic_inference::mcmc::{Chain, Proposal, RandomWalk, Start, Warmed};
use ergodic_inference::{Interrupt, Result, Transform, Transformed, Workers};
use ergodic_math::Rng;
use extendr_api::prelude::*;

use crate::entry::{Fields, respond};
use crate::host;
use crate::piece::{Family, run_piece, warmed};
use crate::read::{UserProposal, read_metric, read_start, read_starts, read_transform};
use crate::routine::Routine;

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
    let family = Rejecting {
        start: read_start(plan),
        warmup: plan.optional_number("warmup").map(|steps| steps as u64),
        budget: Budget::each(plan.number("budget") as u64),
    };
    run_piece(&mut chains, family, plan, workers)
}

type Model = Abc<Transformed<Routine>, Comparison>;

struct Rejecting {
    start: Start,
    warmup: Option<u64>,
    budget: Budget,
}

impl<P: Proposal + Send> Family<Model, AbcMetropolis<P>> for Rejecting {
    fn warm_up(
        &mut self,
        chains: &mut [Chain<Model, AbcMetropolis<P>>],
        workers: &Workers,
    ) -> Result<Warmed> {
        let Self { start, warmup, budget } = *self;
        workers.run(|| abc::prepare(chains, start, warmup, budget, workers)).map(warmed)
    }

    fn describe(&self, chains: &mut [Chain<Model, AbcMetropolis<P>>]) -> List {
        let totals = chains.iter().map(|Chain { model, .. }| {
            list!(undefined = model.undefined as f64, left = self.budget.left(model) as f64)
        });
        list!(totals = List::from_values(totals))
    }
}

#[extendr]
fn rust_abc_mcmc(routines: Robj, constraints: Robj, kernel: Robj, plan: Robj) -> Robj {
    respond(|| {
        let workers = host::workers(plan.count("threads"))?;
        let (transform, tolerance) = (read_transform(&constraints), kernel.number("tolerance"));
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
