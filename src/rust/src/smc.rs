//! The SMC sampler on a target.

use ergodic_inference::mcmc::{self, Chain, Hamiltonian, Kernel, Metropolis, RandomWalk};
use ergodic_inference::smc::sampler::{self, AnyReference, Bridge, Reference, Shape};
use ergodic_inference::tempering::NormalMixture;
use ergodic_inference::{Density, Error, Result, Transform, Transformed, Workers};
use ergodic_math::Rng;
use extendr_api::prelude::*;

use crate::entry::{Fields, respond};
use crate::host;
use crate::output::into_r;
use crate::read::{read_starts, read_transform};
use crate::routine::Routine;

/// A few leapfrog steps go much further than as many random ones, and cost little if they fail.
const LEAPFROG_STEPS: u64 = 4;

/// The user's prior, cut off at its bounds.
struct Prior {
    density: Transformed<Routine>,
    draw: Routine,
    values: Vec<f64>,
}

impl Density for Prior {
    fn value(&mut self, point: &[f64], rng: &mut Rng) -> Result<f64> {
        self.density.value(point, rng)
    }

    fn value_and_gradient(
        &mut self,
        point: &[f64],
        gradient: &mut [f64],
        rng: &mut Rng,
    ) -> Result<f64> {
        self.density.value_and_gradient(point, gradient, rng)
    }

    fn has_exact_gradient(&self) -> bool {
        self.density.has_exact_gradient()
    }
}

impl Reference for Prior {
    fn draw(&mut self, position: &mut [f64], rng: &mut Rng) -> Result<bool> {
        const ATTEMPTS: usize = 100_000;

        for _ in 0..ATTEMPTS {
            self.draw.call(&[], 1, &mut self.values, rng)?;
            let transform = self.density.transform();
            if transform.contains(&self.values) {
                let inside = transform
                    .unconstrain(&self.values)
                    .filter(|position| transform.constrain(position, &mut self.values).is_finite());
                return Ok(inside.map(|own| position.copy_from_slice(&own)).is_some());
            }
        }
        let message = "`draw_prior` hardly ever gives values within the bounds and constraints.\n\
                       Make it draw from the prior as they restrict it.";
        Err(Error::new("prior", message))
    }

    fn needs_check(&self) -> bool {
        true
    }
}

/// A reference for a target with no prior to draw from, around where a short Markov chain settles.
/// Also gives the evaluations that this took.
fn wide_reference(
    mut density: impl FnMut() -> Transformed<Routine>,
    transform: &Transform,
    plan: &Robj,
    workers: &Workers,
) -> Result<(NormalMixture, u64)> {
    /// Beyond the streams of the particles.
    const PILOT_STREAM: u64 = 1 << 33;
    /// A chain that spreads this many times further than the size of its start met no limit.
    const FLAT: f64 = 1e10;

    let (n, start) = (transform.dimension(), read_starts(plan, transform)?.swap_remove(0));
    let kernel = Metropolis::new(n, RandomWalk::new(n, None));
    let mut chains =
        [Chain::new(density(), kernel, start.clone(), Rng::new(plan.seed(), PILOT_STREAM))];
    let warmup = 2000 + 200 * n as u64;
    let pilot = mcmc::Plan { warmup, draws: 1, thin: 100, start: mcmc::Start::Given };
    mcmc::run(&mut chains, pilot, &mut vec![0.0; transform.width()], workers)?;
    let [mut chain] = chains;
    let tuning = Kernel::<Transformed<Routine>>::tuning(&mut chain.kernel);
    let variances = tuning.expect("a random walk has a metric").metric.variances();
    let is_flat = |(variance, from): (&f64, &f64)| variance.sqrt() > FLAT * from.abs().max(1.0);
    if variances.iter().zip(&start).any(is_flat) {
        return Err(Error::improper("The log density is flat in some direction"));
    }
    Ok((sampler::wide_normal(chain.state.position.to_vec(), &variances), chain.tally.evaluations))
}

#[extendr]
fn rust_smc(routines: Robj, constraints: Robj, plan: Robj) -> Robj {
    respond(|| {
        let workers = host::workers(plan.count("threads"))?;
        let (transform, interrupt) = (read_transform(&constraints), workers.interrupt());
        let n = transform.dimension();
        let routine = |name: &str| Routine::new(&routines.field(name), interrupt);
        let density = |name: &str| Transformed::new(routine(name), transform.clone());
        let wide = match routines.optional("draw_prior") {
            Some(_) => None,
            None => Some(wide_reference(|| density("log_density"), &transform, &plan, &workers)?),
        };
        let new_bridge = || {
            let reference: AnyReference = match &wide {
                Some((normal, _)) => Box::new(normal.clone()),
                None => Box::new(Prior {
                    density: density("log_prior"),
                    draw: routine("draw_prior"),
                    values: vec![0.0; transform.width()],
                }),
            };
            Bridge::new(density("log_density"), reference, 0.0, n)
        };
        let shape = Shape { chains: plan.count("chains"), length: plan.count("length") };
        let result = if plan.flag("gradient") {
            let kernel =
                || Hamiltonian::new(n, None, Some(LEAPFROG_STEPS), None, interrupt.clone());
            sampler::temper(|| (new_bridge(), kernel()), shape, plan.seed(), &workers)
        } else {
            let kernel = || Metropolis::new(n, RandomWalk::new(n, None));
            sampler::temper(|| (new_bridge(), kernel()), shape, plan.seed(), &workers)
        }?;

        let rows = result.log_weights.len();
        let (mut values, mut row) =
            (vec![0.0; rows * transform.width()], vec![0.0; transform.width()]);
        for (index, position) in result.positions.chunks_exact(n).enumerate() {
            transform.constrain(position, &mut row);
            values[index..].iter_mut().step_by(rows).zip(&row).for_each(|(cell, own)| *cell = *own);
        }
        let by_stage = |figure: fn(&sampler::Stage) -> f64| {
            result.stages.iter().map(figure).collect::<Vec<_>>()
        };
        let stages = list!(
            exponent = by_stage(|stage| stage.exponent),
            acceptance = by_stage(|stage| stage.acceptance),
            steps = by_stage(|stage| stage.thin as f64)
        );
        let (values, log_weights) = (into_r(values)?, into_r(result.log_weights)?);
        Ok(list!(
            values = values,
            log_weights = log_weights,
            log_evidence = result.log_evidence,
            log_evidence_se = result.log_evidence_variance.sqrt(),
            stages = stages,
            stickiness = result.stickiness,
            evaluations = (result.evaluations + wide.map_or(0, |(_, own)| own)) as f64,
            undefined = result.undefined as f64
        ))
    })
}

extendr_module! {
    mod smc;
    fn rust_smc;
}
