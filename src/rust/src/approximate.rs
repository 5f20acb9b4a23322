//! Normal approximations. See R/approximations.R.

use ergodic_inference::approximate::{
    Family, Gaussian, HeavyNoise, adapt_proposal, laplace, user_mode, variational,
};
use ergodic_inference::direct::Proposer;
use ergodic_inference::{
    Buffer, Density, Error, Interrupt, Result, Transform, Transformed, Workers,
};
use ergodic_math::{Rng, simd};
use extendr_api::prelude::*;

use crate::direct::weighted_draws;
use crate::entry::{Fields, respond};
use crate::host;
use crate::read::read_transform;
use crate::routine::{Lenient, Routine};

/// The stream of the search. Those of the draws count up from zero.
const SEARCH_STREAM: u64 = u64::MAX;
/// The stream of the pilot draws that adapt a correction.
const PILOT_STREAM: u64 = u64::MAX - 2;

/// Draws from a normal on the unconstrained scale, and weighs them against the target.
struct Weigher<'a> {
    /// The target as draws from heavy tails see it: they reach points that no user chose.
    lenient: Lenient,
    transform: &'a Transform,
    target: Routine,
    position: Buffer,
    point: Buffer,
    interrupt: &'a Interrupt,
}

impl Weigher<'_> {
    /// Leaves a draw in `point`, and gives its log weight, short of the normal's log normaliser.
    #[inline]
    fn weigh(
        &mut self,
        normal: &Gaussian,
        tails: Option<&HeavyNoise>,
        noise: &mut [f64],
        rng: &mut Rng,
    ) -> Result<f64> {
        self.interrupt.check()?;
        let (proposal, is_far) = if let Some(tails) = tails {
            let is_far = tails.draw(noise, rng);
            normal.place(noise, &mut self.position);
            (tails.log_density(noise), is_far)
        } else {
            (normal.draw(&mut self.position, noise, rng), false)
        };
        let mut log_ratio = self.transform.constrain(&self.position, &mut self.point);
        if log_ratio > f64::NEG_INFINITY {
            log_ratio += if is_far {
                self.lenient.value(&self.point, rng)?
            } else {
                self.target.value(&self.point, rng)?
            };
        }
        if log_ratio == f64::INFINITY {
            return Err(Error::improper("The log density is Inf at a draw"));
        }
        Ok(log_ratio - proposal)
    }
}

struct NormalProposer<'a> {
    weigher: Weigher<'a>,
    normal: &'a Gaussian,
    tails: Option<&'a HeavyNoise>,
    noise: Buffer,
}

impl Proposer for NormalProposer<'_> {
    fn propose(&mut self, points: &mut [f64], log_ratios: &mut [f64], rng: &mut Rng) -> Result<()> {
        let (rows, log_normaliser) = (log_ratios.len(), self.normal.log_normaliser());
        for (row, log_ratio) in log_ratios.iter_mut().enumerate() {
            *log_ratio =
                self.weigher.weigh(self.normal, self.tails, &mut self.noise, rng)? + log_normaliser;
            for (column, &value) in self.weigher.point.iter().enumerate() {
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

    fn weigher(&self) -> Weigher<'_> {
        let interrupt = self.workers.interrupt();
        Weigher {
            lenient: Lenient::new(&self.plan.field("lenient"), false, interrupt),
            transform: &self.transform,
            target: Routine::new(&self.routine, interrupt),
            position: Buffer::zeros(self.start.len()),
            point: Buffer::zeros(self.transform.width()),
            interrupt,
        }
    }

    fn sample(&self, normal: &Gaussian, tails: Option<&HeavyNoise>) -> Result<Robj> {
        let new_proposer = || NormalProposer {
            weigher: self.weigher(),
            normal,
            tails,
            noise: Buffer::zeros(self.start.len()),
        };
        Ok(weighted_draws(new_proposer, &self.plan, &self.workers)?.0)
    }

    /// Weighted draws, of `normal` itself or else for a correction of it, and the evaluations that
    /// they took.
    fn finish(&self, mut normal: Gaussian) -> Result<(Robj, u64)> {
        /// The most numbers in a round's noise.
        const MOST_NOISE: usize = 1 << 24;

        let mut count = self.plan.count("n");
        let round = (count / 2).clamp(1000, 10_000).min(MOST_NOISE.div_ceil(self.start.len()));
        let (mut weigher, mut rng) = (self.weigher(), Rng::new(self.plan.seed(), PILOT_STREAM));
        let weigh = |normal: &Gaussian, tails: &HeavyNoise, noise: &mut [f64]| {
            count += 1;
            weigher.weigh(normal, Some(tails), noise, &mut rng)
        };
        let adapt = || self.workers.run(|| adapt_proposal(&mut normal, round, weigh));
        let tails = self.plan.flag("correct").then(adapt).transpose()?;
        Ok((self.sample(&normal, tails.as_ref())?, count as u64))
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
        let log_integral = found.value + normal.log_normaliser();
        let (weighted, evaluations) = job.finish(normal)?;
        Ok(list!(
            weighted = weighted,
            mode = user.mode,
            covariance = user.covariance.map_or_else(Robj::default, Robj::from),
            log_integral = log_integral,
            evaluations = (found.evaluations + user.evaluations + evaluations) as f64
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
        // The bound is the mean log weight of the plain normal's draws.
        let count = job.plan.count("n");
        let bound = |weighted: &Robj| {
            let values = weighted.as_real_slice().expect("the draws are doubles");
            simd::sum(&values[values.len() - count..]) / count as f64
        };
        let plain = job.plan.flag("correct").then(|| job.sample(&found.normal, None));
        let plain = plain.transpose()?.as_ref().map(bound);
        let (weighted, evaluations) = job.finish(found.normal)?;
        let history = list!(
            elbo = found.history.iter().map(|step| step.elbo).collect_robj(),
            draws = found.history.iter().map(|step| step.draws as f64).collect_robj()
        );
        Ok(list!(
            elbo = plain.unwrap_or_else(|| bound(&weighted)),
            history = history,
            weighted = weighted,
            converged = found.converged,
            evaluations =
                (found.evaluations + evaluations + plain.map_or(0, |_| count as u64)) as f64
        ))
    })
}

extendr_module! {
    mod approximate;
    fn rust_laplace;
    fn rust_variational;
}
