//! ABC by rejection and by sequential Monte Carlo.

use ergodic_inference::abc::{self, Found, Generative, Search, Simulated, Simulator};
use ergodic_inference::{Error, Interrupt, Result};
use ergodic_math::Rng;
use extendr_api::prelude::*;

use crate::abc::Comparison;
use crate::compile::ask;
use crate::entry::{Fields, respond};
use crate::host::{self, Borrowed};
use crate::output::into_r;
use crate::read::read_transform;
use crate::routine::Routine;

/// One thread's copy of the routines of R's `run_abc_search()`.
struct Model {
    simulator: Comparison,
    draw_prior: Routine,
    /// Rejection sampling has none.
    log_prior: Option<Routine>,
}

impl Model {
    fn new(routines: &Robj, interrupt: &Interrupt) -> Self {
        Self {
            simulator: Comparison::new(&routines.field("simulator"), interrupt),
            draw_prior: Routine::new(&routines.field("draw_prior"), interrupt),
            log_prior: routines.optional("log_prior").map(|own| Routine::new(&own, interrupt)),
        }
    }
}

impl Simulator for Model {
    #[inline]
    fn distance(&mut self, parameters: &[f64], rng: &mut Rng) -> Result<f64> {
        self.simulator.distance(parameters, rng)
    }

    fn gaps(&self) -> &[f64] {
        self.simulator.gaps()
    }
}

impl Generative for Model {
    fn draw_prior(&mut self, parameters: &mut [f64], rng: &mut Rng) -> Result<()> {
        self.draw_prior.call(&[], 1, parameters, rng)
    }

    fn log_prior(&mut self, parameters: &[f64], rng: &mut Rng) -> Result<f64> {
        self.log_prior.as_mut().expect("ABC-SMC has a log prior").scalar(&[parameters], rng)
    }
}

/// The draws' parameters, as a matrix with a row for each.
fn matrix_of(draws: &[Found], width: usize) -> Result<Robj> {
    let column = |index: usize| draws.iter().map(move |found| found.parameters[index]);
    into_r((0..width).flat_map(column).collect())
}

/// If none of a rejection sampler's `draws` is within `tolerance`, the nearest hundredth of the
/// simulations stands in.
fn within(mut draws: Vec<Found>, tolerance: f64, simulations: u64) -> Vec<Found> {
    if draws.first().is_some_and(|nearest| nearest.distance > tolerance) {
        draws.truncate(simulations.div_ceil(100) as usize);
    }
    draws
}

/// Asks the `simulate()` of R's `remote_simulator()`, which needs R's own thread.
fn simulate_remotely(
    remote: &Robj,
    batches: &[&[f64]],
    stream: u64,
    cut: Option<f64>,
) -> Result<Vec<Simulated>> {
    let batches = List::from_values(batches.iter().map(|batch| batch.to_vec()));
    let args = [batches.into(), (stream as f64).into(), cut.map_or_else(Robj::default, Robj::from)];
    let results = ask(remote, "simulate", args).ok_or_else(Error::interrupted)?;
    let read =
        |own: Robj| Simulated { distances: own.numbers("distances"), gaps: own.numbers("gaps") };
    Ok(results.as_list().expect("a result for each batch").values().map(read).collect())
}

// One batch of another process's search.
#[extendr]
fn rust_abc_batch(simulator: Robj, plan: Robj) -> Robj {
    respond(|| {
        let workers = host::workers(0)?;
        let mut simulator = Comparison::new(&simulator, workers.interrupt());
        let (parameters, cut) = (plan.numbers("parameters"), plan.optional_number("cut"));
        let parameters = parameters.chunks(plan.count("width"));
        let mut rng = Rng::new(plan.seed(), plan.number("stream") as u64);
        let batch = abc::simulate_batch(&mut simulator, parameters, cut, &mut rng, &workers)?;
        Ok(list!(distances = batch.distances, gaps = batch.gaps))
    })
}

// Without a `tolerance` in the plan, it keeps the nearest of all that the budget allows.
#[extendr]
fn rust_abc_search(routines: Robj, constraints: Robj, plan: Robj) -> Robj {
    respond(|| {
        let workers = host::workers(plan.count("threads"))?;
        let transform = read_transform(&constraints);
        let new_model = || Model::new(&routines, workers.interrupt());
        let budget = plan.number("max_simulations") as u64;
        let remote = plan.optional("remote").map(|remote| {
            // SAFETY: it is part of this entry point's arguments.
            let remote = unsafe { Borrowed::new(&remote) };
            move |batches: &[&[f64]], stream, cut| {
                simulate_remotely(&remote.open(), batches, stream, cut)
            }
        });
        let mut search = Search::new(new_model, &transform, budget, plan.seed(), &workers);
        search.remote = remote.as_ref().map(|remote| remote as &abc::Remote);
        let (wanted, tolerance) = (plan.count("draws"), plan.optional_number("tolerance"));
        let is_sequential = routines.optional("log_prior").is_some();
        let (mut draws, generations) = workers.run(|| match tolerance {
            Some(goal) if is_sequential => abc::sequential(&mut search, &transform, wanted, goal),
            Some(tolerance) => {
                let draws = search.among_prior(wanted, tolerance)?;
                Ok((within(draws, tolerance, search.simulations), Vec::new()))
            }
            None => Ok((search.among_prior(wanted, f64::NEG_INFINITY)?, Vec::new())),
        })?;

        let mut unadjusted = Robj::default();
        if plan.flag("adjust") && !draws.is_empty() {
            unadjusted = matrix_of(&draws, transform.width())?;
            abc::adjust(&mut draws, &transform)?;
        }
        let values = matrix_of(&draws, transform.width())?;
        let distances = into_r(draws.iter().map(|found| found.distance).collect())?;
        let log_weights = into_r(draws.iter().map(|found| found.log_weight).collect())?;
        let by_generation = |figure: fn(&abc::Generation) -> f64| {
            generations.iter().map(figure).collect::<Vec<_>>()
        };
        Ok(list!(
            values = values,
            unadjusted = unadjusted,
            distances = distances,
            log_weights = log_weights,
            simulations = search.simulations as f64,
            undefined = search.undefined as f64,
            generations = list!(
                tolerance = by_generation(|own| own.tolerance),
                simulations = by_generation(|own| own.simulations as f64),
                ess = by_generation(|own| own.ess)
            )
        ))
    })
}

extendr_module! {
    mod abc_search;
    fn rust_abc_batch;
    fn rust_abc_search;
}
