//! Exploring a target away from its draws: for missed modes, and for discontinuities.

use std::time::Duration;

use ergodic_inference::modes::{self, Effort, Mode, Surface};
use ergodic_inference::{Result, Transform, Transformed};
use ergodic_math::Rng;
use extendr_api::prelude::*;

use crate::entry::{Fields, respond};
use crate::host;
use crate::read::read_transform;
use crate::routine::Lenient;

/// How many of a run's draws stand for it.
pub const SAMPLE: usize = 256;
/// No chain has these streams.
const STREAMS: u64 = 1 << 32;

/// Evenly spaced rows of the matrix `draws`, the last included, on the unconstrained scale. A
/// `draws_array` is such a matrix.
pub fn sample_positions(draws: &[f64], count: usize, transform: &Transform) -> Vec<Vec<f64>> {
    let rows = draws.len() / transform.width();
    let count = count.min(rows);
    let positions = (1..=count).filter_map(|index| {
        let values: Vec<f64> =
            draws[index * rows / count - 1..].iter().step_by(rows).copied().collect();
        transform.unconstrain(&values)
    });
    positions.collect()
}

/// What R's `plan_search()` describes, ready to run on R's own thread.
pub struct Exploration {
    pub transform: Transform,
    pub draws: Vec<Vec<f64>>,
    pub evaluations: u64,
    plan: Robj,
}

impl Exploration {
    pub fn new(plan: Robj) -> Self {
        let transform = read_transform(&plan.field("constraints"));
        let draws = plan.field("draws");
        let draws = sample_positions(draws.as_real_slice().expect("doubles"), SAMPLE, &transform);
        Self { transform, draws, evaluations: 0, plan }
    }

    /// A loop in the user's function may be endless at a far-off point. So `job` has a time limit,
    /// far beyond what it should need, after which it has found nothing.
    fn run<T: Default>(
        &mut self,
        job: impl FnOnce(&mut Surface<Transformed<Lenient>>, &[Vec<f64>], &mut Rng) -> Result<T>,
    ) -> Result<T> {
        if self.draws.is_empty() {
            return Ok(T::default());
        }
        let plan = &self.plan;
        let workers = host::workers_for(Duration::from_secs_f64(plan.number("seconds")));
        workers.progress().begin("Exploring the density", 0);
        let (routine, interrupt) = (plan.field("routine"), workers.interrupt());
        let density = Lenient::new(&routine, plan.flag("gradient"), interrupt);
        let mut density = Transformed::new(density, self.transform.clone());
        let mut surface = Surface::new(&mut density, interrupt, Rng::new(plan.seed(), STREAMS));
        let result = job(&mut surface, &self.draws, &mut Rng::new(plan.seed(), STREAMS + 1));
        self.evaluations += surface.evaluations;
        match result {
            Err(error) if error.is_interrupt() && !host::holds_jump() => Ok(T::default()),
            result => result,
        }
    }

    pub fn search(&mut self) -> Result<Vec<Mode>> {
        let plan = &self.plan;
        let dimension = self.transform.dimension();
        let usual = || Effort::share_of(plan.number("spent"), dimension, plan.flag("gradient"));
        let effort = Effort {
            evaluations: plan.optional_number("evaluations").map_or_else(usual, |most| most as u64),
            climbs: plan.count("climbs"),
            from_draws: plan.count("from_draws"),
            hints: sample_positions(&plan.numbers("hints"), usize::MAX, &self.transform),
            fits_lone_peak: plan.flag("is_thorough"),
        };
        self.run(|surface, draws, rng| modes::search(surface, draws, &effort, rng))
    }

    /// What R's `mode_table()` reads.
    pub fn report(&self, modes: &[Mode]) -> List {
        let mut places = vec![0.0; modes.len() * self.transform.width()];
        for (mode, place) in modes.iter().zip(places.chunks_mut(self.transform.width())) {
            self.transform.constrain(&mode.shape.mean, place);
        }
        list!(
            places = places,
            share = modes.iter().map(|mode| mode.share).collect::<Vec<_>>(),
            visited = modes.iter().map(|mode| mode.is_visited).collect::<Vec<_>>(),
            evaluations = self.evaluations as f64
        )
    }
}

#[extendr]
fn rust_search_modes(plan: Robj) -> Robj {
    respond(|| {
        let mut exploration = Exploration::new(plan);
        let modes = exploration.search()?;
        Ok(exploration.report(&modes))
    })
}

#[extendr]
fn rust_find_breaks(plan: Robj) -> Robj {
    respond(|| {
        let mut exploration = Exploration::new(plan);
        let breaks = exploration.run(modes::find_breaks)?;
        let evaluations = exploration.evaluations as f64;
        Ok(list!(jump = breaks.has_jump, wall = breaks.has_wall, evaluations = evaluations))
    })
}

extendr_module! {
    mod modes;
    fn rust_search_modes;
    fn rust_find_breaks;
}
