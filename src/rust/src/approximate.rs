//! Normal approximations and coordinate ascent. See R/approximations.R and R/cavi.R.

use ergodic_inference::approximate::{Family, Gaussian, ascend, laplace, user_mode, variational};
use ergodic_inference::direct::Proposer;
use ergodic_inference::{
    Buffer, Density, Error, Interrupt, Result, Transform, Transformed, Workers,
};
use ergodic_math::Rng;
use extendr_api::prelude::*;

use crate::chains::read_transform;
use crate::direct::weighted_draws;
use crate::entry::{Fields, respond};
use crate::host;
use crate::routine::Routine;
use crate::updates::read_updates;

/// The stream of the search. Those of the draws count up from zero.
const SEARCH_STREAM: u64 = u64::MAX;

/// Draws from a normal on the unconstrained scale, and weighs them against the target.
struct NormalProposer<'a> {
    normal: &'a Gaussian,
    log_normaliser: f64,
    transform: &'a Transform,
    target: Routine,
    position: Buffer,
    noise: Buffer,
    point: Buffer,
    interrupt: &'a Interrupt,
}

impl Proposer for NormalProposer<'_> {
    fn propose(&mut self, points: &mut [f64], log_ratios: &mut [f64], rng: &mut Rng) -> Result<()> {
        let rows = log_ratios.len();
        for (row, log_ratio) in log_ratios.iter_mut().enumerate() {
            self.interrupt.check()?;
            let proposal = self.normal.draw(&mut self.position, &mut self.noise, rng);
            *log_ratio = self.transform.constrain(&self.position, &mut self.point);
            if *log_ratio > f64::NEG_INFINITY {
                *log_ratio += self.target.value(&self.point, rng)? - proposal + self.log_normaliser;
            }
            if *log_ratio == f64::INFINITY {
                return Err(Error::improper("The log density is Inf at a draw"));
            }
            for (column, &value) in self.point.iter().enumerate() {
                points[column * rows + row] = value;
            }
        }
        Ok(())
    }
}

struct Job {
    routine: Robj,
    plan: Robj,
    transform: Transform,
    start: Vec<f64>,
    workers: Workers,
}

impl Job {
    fn new(routine: Robj, plan: Robj) -> Result<Self> {
        let transform = read_transform(&plan.field("constraints"));
        let start = transform.unconstrain(&plan.numbers("start")).ok_or_else(|| {
            let message = "`init` is on the edge of its bounds or constraints.\n\
                           Move it strictly inside them.";
            Error::new("start", message)
        })?;
        Ok(Self { workers: host::workers(plan.count("threads"))?, routine, plan, transform, start })
    }

    fn density(&self) -> Transformed<Routine> {
        let routine = Routine::new(&self.routine, self.workers.interrupt());
        Transformed::new(routine, self.transform.clone())
    }

    fn sample(&self, normal: &Gaussian) -> Result<(Robj, f64)> {
        let new_proposer = || NormalProposer {
            normal,
            log_normaliser: normal.log_normaliser(),
            transform: &self.transform,
            target: Routine::new(&self.routine, self.workers.interrupt()),
            position: Buffer::zeros(self.start.len()),
            noise: Buffer::zeros(self.start.len()),
            point: Buffer::zeros(self.transform.width()),
            interrupt: self.workers.interrupt(),
        };
        weighted_draws(new_proposer, &self.plan, &self.workers)
    }
}

#[extendr]
fn rust_laplace(routine: Robj, plan: Robj) -> Robj {
    respond(|| {
        let job = Job::new(routine, plan)?;
        let names = job.plan.field("coordinates").as_string_vector().expect("names are strings");
        let (mut density, mut rng) = (job.density(), Rng::new(job.plan.seed(), SEARCH_STREAM));
        let (start, interrupt) = (&job.start, job.workers.interrupt());
        let (found, user) = job.workers.run(|| {
            let found = laplace(&mut density, start, &mut rng, interrupt)?;
            found.normal.as_ref().map_err(|cause| cause.explain(&names))?;
            user_mode(&mut density, &found, &mut rng, interrupt).map(|user| (found, user))
        })?;
        let normal = found.normal.expect("a missing peak was raised");
        let (weighted, undefined) = job.sample(&normal)?;
        Ok(list!(
            weighted = weighted,
            undefined = undefined,
            mode = user.mode,
            covariance = user.covariance.map_or_else(Robj::default, Robj::from),
            log_integral = found.value + normal.log_normaliser(),
            evaluations = (found.evaluations + user.evaluations) as f64
        ))
    })
}

#[extendr]
fn rust_variational(routine: Robj, plan: Robj) -> Robj {
    respond(|| {
        let job = Job::new(routine, plan)?;
        let family = if job.plan.flag("full_rank") { Family::FullRank } else { Family::MeanField };
        let mut densities: Vec<_> = (0..job.workers.threads()).map(|_| job.density()).collect();
        let (most, mut rng) =
            (job.plan.count("most_draws"), Rng::new(job.plan.seed(), SEARCH_STREAM));
        let (start, workers) = (&job.start, &job.workers);
        let found =
            workers.run(|| variational(&mut densities, start, family, most, &mut rng, workers))?;
        let (weighted, undefined) = job.sample(&found.normal)?;
        Ok(list!(
            weighted = weighted,
            undefined = undefined,
            converged = found.converged,
            evaluations = found.evaluations as f64
        ))
    })
}

// `elbo` is a prepared routine, or `NULL`.
#[extendr]
fn rust_cavi(routines: List, elbo: Robj, plan: Robj) -> Robj {
    respond(|| {
        let workers = host::workers(plan.count("threads"))?;
        let interrupt = workers.interrupt();
        let mut updates = read_updates(&routines, interrupt);
        let elbo = (!elbo.is_null()).then(|| Routine::new(&elbo, interrupt));
        let (mut state, tolerance) = (plan.numbers("start"), plan.number("tolerance"));
        let most = plan.count("max_iterations");
        let ascent =
            workers.run(|| ascend(&mut updates, elbo, &mut state, tolerance, most, interrupt))?;
        Ok(list!(
            values = state,
            iterations = ascent.sweeps as f64,
            converged = ascent.converged,
            elbo = ascent.elbo
        ))
    })
}

extendr_module! {
    mod approximate;
    fn rust_laplace;
    fn rust_variational;
    fn rust_cavi;
}
