//! Simulation-based calibration: whole replications on code that was compiled once, and the ranks
//! of a fit that R made. See R/sbc.R and R/sbc-compiled.R.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use ergodic_inference::calibration::Ranker;
use ergodic_inference::mcmc::{Chain, Kernel, Plan};
use ergodic_inference::modes::{self, Effort, Surface};
use ergodic_inference::{
    Buffer, Density, Error, Result, Transform, Transformed, Workers, replicate,
};
use ergodic_math::Rng;
use extendr_api::prelude::*;

use crate::entry::{Fields, respond};
use crate::host;
use crate::modes::{SAMPLE, sample_positions};
use crate::output;
use crate::read::{
    hamiltonians, no_u_turns, random_walks, read_start, read_starts, read_transform,
};
use crate::routine::{Lenient, Routine};

/// A replication's stream for all but its chains, whose own count up from zero.
const OWN_STREAM: u64 = u64::MAX;

fn read_ranker(ranker: &Robj) -> Ranker {
    Ranker {
        max_rank: ranker.count("max_rank"),
        least_ess: ranker.number("least_ess"),
        must_move: ranker.numbers("must_move").iter().map(|&flag| flag != 0.0).collect(),
        most_thin: ranker.number("most_thin") as u64,
    }
}

/// A compiled log density whose second input is the fake data.
struct Posterior {
    routine: Routine,
    data: Buffer,
}

impl Density for Posterior {
    #[inline(always)]
    fn value(&mut self, point: &[f64], rng: &mut Rng) -> Result<f64> {
        self.routine.scalar(&[point, &self.data], rng)
    }

    #[inline(always)]
    fn value_and_gradient(&mut self, at: &[f64], slope: &mut [f64], rng: &mut Rng) -> Result<f64> {
        self.routine.differentiate(&[at, &self.data], slope, rng)
    }

    fn has_exact_gradient(&self) -> bool {
        true
    }
}

/// The search for missed modes that follows a tuned run, as in `modes.rs`.
struct Scout {
    density: Transformed<Lenient<Posterior>>,
    /// They stop at the `deadline`, since the user's function may loop for ever at a far-off point.
    workers: Workers,
    deadline: Arc<Mutex<Instant>>,
    climbs: usize,
    from_draws: usize,
    /// The time that a search may take, beyond as long as its run took.
    allowance: Duration,
    /// A lighter mode may go unvisited by chance.
    real_share: f64,
}

impl Scout {
    fn new(search: &Robj, study: &Study, routine: &Robj) -> Self {
        let deadline = Arc::new(Mutex::new(Instant::now()));
        let (due, outer) = (Arc::clone(&deadline), study.workers.interrupt().clone());
        let workers = Workers::in_place(move || {
            outer.is_requested()
                || Instant::now() > *due.lock().unwrap_or_else(PoisonError::into_inner)
        });
        let data = Buffer::zeros(study.data_size);
        let posterior = Posterior { routine: Routine::new(routine, workers.interrupt()), data };
        let lenient = Lenient::around(posterior, routine, search.flag("gradient"));
        let density = Transformed::new(lenient, study.transform.clone());
        Self {
            density,
            workers,
            deadline,
            climbs: search.count("climbs"),
            from_draws: search.count("from_draws"),
            allowance: Duration::from_secs_f64(search.number("seconds")),
            real_share: search.number("real_share"),
        }
    }

    /// Whether the `draws` miss a mode. They took `spent` evaluations, and this long.
    fn finds_missed_mode(
        &mut self,
        data: &[f64],
        draws: &[f64],
        spent: u64,
        took: Duration,
        rng: &mut Rng,
    ) -> Result<bool> {
        *self.deadline.lock().unwrap_or_else(PoisonError::into_inner) =
            Instant::now() + took + self.allowance;
        self.density.inner_mut().inner.data.copy_from_slice(data);
        let transform = self.density.transform();
        let has_gradient = self.density.has_exact_gradient();
        let effort = Effort {
            evaluations: Effort::share_of(spent as f64, transform.dimension(), has_gradient),
            climbs: self.climbs,
            from_draws: self.from_draws,
            hints: Vec::new(),
            fits_lone_peak: false,
        };
        let draws = sample_positions(draws, SAMPLE, transform);
        if draws.is_empty() {
            return Ok(false);
        }
        let mut surface = Surface::new(&mut self.density, self.workers.interrupt(), rng.clone());
        match modes::search(&mut surface, &draws, &effort, rng) {
            // If it is the whole run that was stopped, its next check says so.
            Err(error) if error.is_interrupt() => Ok(false),
            found => {
                Ok(found?.iter().any(|mode| !mode.is_visited && mode.share >= self.real_share))
            }
        }
    }
}

/// What all replications share.
struct Study {
    transform: Transform,
    ranker: Ranker,
    plan: Plan,
    stops_early: bool,
    chains: usize,
    /// `None` if chains start from the true values.
    starts: Option<Vec<Vec<f64>>>,
    data_size: usize,
    workers: Workers,
}

/// One thread's means of running replications.
struct Replicator<'a> {
    study: &'a Study,
    draw_prior: Routine,
    simulate: Routine,
    /// One for each chain.
    models: Vec<Transformed<Posterior>>,
    scout: Option<Scout>,
    truth: Buffer,
    data: Buffer,
    draws: Vec<f64>,
}

impl<'a> Replicator<'a> {
    fn new(study: &'a Study, routines: &Robj, plan: &Robj) -> Self {
        let routine = |name| Routine::new(&routines.field(name), study.workers.interrupt());
        let (data, width) = (Buffer::zeros(study.data_size), study.transform.width());
        let model = |_| {
            let posterior = Posterior { routine: routine("log_density"), data: data.clone() };
            Transformed::new(posterior, study.transform.clone())
        };
        let scout = |search| Scout::new(&search, study, &routines.field("log_density"));
        Self {
            study,
            draw_prior: routine("draw_prior"),
            simulate: routine("simulate"),
            models: (0..study.chains).map(model).collect(),
            scout: plan.optional("search").map(scout),
            truth: Buffer::zeros(width),
            data,
            draws: vec![0.0; study.plan.draws * study.chains * width],
        }
    }

    /// Fills `row` with the ranks, whether the draws were short, and whether the run had problems.
    fn run<K: Kernel<Transformed<Posterior>> + Send>(
        &mut self,
        seed: u64,
        new_kernel: &impl Fn() -> K,
        row: &mut [f64],
    ) -> Result<()> {
        let (study, began, mut rng) = (self.study, Instant::now(), Rng::new(seed, OWN_STREAM));
        self.draw_prior.call(&[], 1, &mut self.truth, &mut rng)?;
        let truth = study.transform.unconstrain(&self.truth).ok_or_else(|| {
            let message = "`draw_prior()` gave a value that is not finite, or not strictly inside \
                           the model's bounds and constraints.\nMake it draw from the prior.";
            Error::new("start", message)
        })?;
        self.simulate.call(&[&self.truth], 1, &mut self.data, &mut rng)?;

        let chains = self.models.drain(..).enumerate().map(|(index, mut model)| {
            model.inner_mut().data.copy_from_slice(&self.data);
            let start = study.starts.as_ref().map_or(&truth, |starts| &starts[index]);
            Chain::new(model, new_kernel(), start.clone(), Rng::new(seed, index as u64))
        });
        let (mut chains, workers): (Vec<_>, _) = (chains.collect(), study.workers.within_task());
        let is_short = study.ranker.run(
            &mut chains,
            study.plan,
            study.stops_early,
            &mut self.draws,
            &workers,
        )?;
        let mut tallies = chains.iter().map(|chain| chain.tally);
        let spent = tallies.clone().map(|tally| tally.evaluations).sum();
        let mut warns = is_short || tallies.any(|tally| tally.accepted == 0 || tally.divergent > 0);
        self.models.extend(chains.into_iter().map(|chain| chain.model));

        let (ranks, flags) = row.split_at_mut(self.truth.len());
        study.ranker.rank(&self.draws, &self.truth, ranks, &mut rng);
        if let Some(scout) = self.scout.as_mut().filter(|_| !warns) {
            warns = scout.finds_missed_mode(
                &self.data,
                &self.draws,
                spent,
                began.elapsed(),
                &mut rng,
            )?;
        }
        flags.copy_from_slice(&[is_short, warns].map(f64::from));
        Ok(())
    }
}

fn replicate_study<K: Kernel<Transformed<Posterior>> + Send>(
    study: &Study,
    routines: &Robj,
    plan: &Robj,
    new_kernel: impl Fn() -> K + Sync,
) -> Result<Robj> {
    let (seeds, new_kernel) = (&plan.numbers("seeds"), &new_kernel);
    let new_replication = || {
        let mut replicator = Replicator::new(study, routines, plan);
        move |index: usize, row: &mut [f64], _: &mut Rng| {
            replicator.run(seeds[index] as u64, new_kernel, row)
        }
    };
    study.workers.progress().begin_whole("Calibrating", seeds.len() as u64);
    output::array(&plan.list("attributes"), |output| {
        replicate(new_replication, seeds.len(), output, 0, &study.workers)
    })
}

// A row for each of the plan's `seeds`, as `Replicator::run()` fills it.
#[extendr]
fn rust_calibrate(routines: Robj, kernel: Robj, plan: Robj) -> Robj {
    respond(|| {
        let transform = read_transform(&plan.field("constraints"));
        let study = Study {
            ranker: read_ranker(&plan.field("ranker")),
            plan: Plan {
                warmup: plan.number("warmup") as u64,
                draws: plan.count("draws"),
                thin: plan.number("thin") as u64,
                start: read_start(&plan),
            },
            stops_early: plan.flag("stops_early"),
            chains: plan.count("chains"),
            starts: plan.optional("starts").map(|_| read_starts(&plan, &transform)).transpose()?,
            data_size: plan.count("data_size"),
            workers: host::workers(plan.count("threads"))?,
            transform,
        };
        let (n, interrupt) = (study.transform.dimension(), study.workers.interrupt());
        match kernel.text("kind").as_str() {
            "nuts" => replicate_study(&study, &routines, &plan, no_u_turns(&kernel, n, interrupt)),
            "hamiltonian" => {
                replicate_study(&study, &routines, &plan, hamiltonians(&kernel, n, interrupt))
            }
            _ => replicate_study(&study, &routines, &plan, random_walks(&kernel, n)),
        }
    })
}

// The ranks of a `run`'s `truth` among its `draws`, whether those are short, and if so the `thin`
// to try next. It has `chains`, or else an `ess`.
#[extendr]
fn rust_rank(draws: &[f64], ranker: Robj, run: Robj) -> Robj {
    respond(|| {
        let (ranker, truth) = (read_ranker(&ranker), run.numbers("truth"));
        let is_short = match run.optional_number("chains") {
            Some(chains) => ranker.is_short(draws, chains as usize),
            None => run.number("ess") < ranker.least_ess,
        };
        let mut ranks = truth.clone();
        ranker.rank(draws, &truth, &mut ranks, &mut Rng::new(run.seed(), OWN_STREAM));
        let thin = ranker.next_thin(run.number("thin") as u64).filter(|_| is_short);
        let thin = thin.map_or_else(Robj::default, |thin| (thin as f64).into());
        Ok(list!(ranks = ranks, is_short = is_short, thin = thin))
    })
}

extendr_module! {
    mod calibration;
    fn rust_calibrate;
    fn rust_rank;
}
