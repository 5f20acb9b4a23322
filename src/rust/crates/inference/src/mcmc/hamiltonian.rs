//! Hamiltonian Monte Carlo. With one leapfrog step it is the Metropolis-adjusted Langevin algorithm.

use std::f64::consts::FRAC_PI_2;

use ergodic_math::Rng;

use super::kernel::step_in_parts;
use super::leapfrog::{Course, Particle};
use super::{Kernel, Metric, State, Transition, Tuning, accept};
use crate::vector::{fill_normal, for_dimension, squared_norm};
use crate::{Density, Interrupt, Result};

/// A trajectory whose length is left to us has at most 2 to this power of steps.
const MOST_DOUBLINGS: u32 = 10;

#[derive(Clone)]
pub struct Hamiltonian {
    tuning: Tuning,
    n_steps: Option<u64>,
    /// The step in progress: where it has got to, and minus the Hamiltonian at its start.
    end: Particle,
    course: Course,
    start: f64,
    interrupt: Interrupt,
}

impl Hamiltonian {
    /// What is `None` is tuned in warm-up, except that a step size alone implies a unit metric.
    pub fn new(
        dimension: usize,
        step_size: Option<f64>,
        n_steps: Option<u64>,
        metric: Option<Metric>,
        interrupt: Interrupt,
    ) -> Self {
        // 0.574 is the best rate for Langevin moves (Roberts and Rosenthal).
        let target = if n_steps == Some(1) { 0.574 } else { 0.8 };
        let first_step = (dimension as f64).powf(-0.25);
        let mut tuning = Tuning::new(dimension, step_size, metric, first_step, target);
        tuning.measures_reach = n_steps.is_none();
        tuning.has_gradient = true;
        // Short trajectories diffuse, over a distance of about 1.5.
        tuning.pace =
            n_steps.map_or(1.0, |steps| (1.5 / (steps as f64 * first_step)).powi(2)).max(1.0);
        let (end, course) = (Particle::new(dimension), Course::default());
        Self { tuning, n_steps, end, course, start: f64::NAN, interrupt }
    }

    /// A step size or a length that we chose varies at random, so that trajectories cannot all
    /// return to where they began.
    #[inline(always)]
    fn plan_course(&self, rng: &mut Rng) -> Course {
        let Tuning { step_size, reach, clearance, most_doublings, adapts_step_size, .. } =
            self.tuning;
        match self.n_steps {
            Some(steps) if steps == 1 || !adapts_step_size => Course::new(step_size, steps),
            Some(steps) => Course::new(step_size * (0.7 + 0.6 * rng.uniform()), steps),
            None => {
                // A quarter turn of the widest direction gives an independent draw of a normal.
                let time = FRAC_PI_2 * reach * clearance * (0.5 + rng.uniform());
                let most = 1 << most_doublings.min(MOST_DOUBLINGS);
                Course::new(step_size, ((time / step_size).ceil() as u64).clamp(1, most))
            }
        }
    }
}

impl<D: Density> Kernel<D> for Hamiltonian {
    fn refresh(&mut self, density: &mut D, state: &mut State, rng: &mut Rng) -> Result<()> {
        state.differentiate(density, rng)
    }

    #[inline(always)]
    fn step(&mut self, density: &mut D, state: &mut State, rng: &mut Rng) -> Result<Transition> {
        step_in_parts(self, density, state, rng)
    }

    #[inline(always)]
    fn begin(&mut self, n: usize, state: &State, rng: &mut Rng) -> Result<()> {
        for_dimension(
            n,
            #[inline(always)]
            |n| {
                fill_normal(self.end.momentum.values_mut(n), rng);
                self.start = state.log_density - 0.5 * squared_norm(self.end.momentum.values(n));
                self.end.state.copy_from(n, state);
                self.course = self.plan_course(rng);
                self.end.leap(n, &self.tuning.metric, &mut self.course);
            },
        );
        Ok(())
    }

    #[inline(always)]
    fn evaluate(&mut self, density: &mut D, rng: &mut Rng) -> Result<()> {
        if self.course.is_over {
            return Ok(());
        }
        self.end.evaluate(&mut self.course, density, rng)
    }

    #[inline(always)]
    fn advance(&mut self, n: usize) -> Result<bool> {
        if self.course.is_over {
            return Ok(false);
        }
        self.interrupt.check()?;
        Ok(for_dimension(
            n,
            #[inline(always)]
            |n| self.end.leap(n, &self.tuning.metric, &mut self.course),
        ))
    }

    #[inline(always)]
    fn conclude(
        &mut self,
        n: usize,
        _: &mut D,
        state: &mut State,
        rng: &mut Rng,
    ) -> Result<Transition> {
        for_dimension(
            n,
            #[inline(always)]
            |n| {
                // An infinite density settles the matter, whatever its gradient would do to the
                // momentum.
                let mut log_ratio = self.end.state.log_density;
                if log_ratio.is_finite() {
                    self.end.land(n, &self.tuning.metric, &self.course);
                    let kinetic = 0.5 * squared_norm(self.end.momentum.values(n));
                    log_ratio = (log_ratio - self.start) - kinetic;
                }
                let accepted = accept(log_ratio, rng)?;
                if accepted {
                    state.copy_from(n, &self.end.state);
                }
                Ok(Transition { accepted, log_ratio, evaluations: self.course.taken })
            },
        )
    }

    fn tuning(&mut self) -> Option<&mut Tuning> {
        Some(&mut self.tuning)
    }
}
