//! The leapfrog integrator that Hamiltonian Monte Carlo and NUTS share.

use ergodic_math::Rng;

use super::{Metric, State};
use crate::vector::{SHORT, all_finite, read, squared_norm};
use crate::{Buffer, Density, Result};

/// A point on a trajectory. Kicks and drifts alternate, and the half kicks between two drifts merge
/// into one, so the momentum is usually half a step away from the position.
///
/// Methods take the dimension `n`, so that `for_dimension` can make it a constant.
#[derive(Clone)]
pub struct Particle {
    pub state: State,
    /// Standard normal at equilibrium, whatever the metric.
    pub momentum: Buffer,
}

/// A run of one or more equal steps.
#[derive(Clone, Copy, Default)]
pub struct Course {
    step_size: f64,
    steps: u64,
    /// Each took one gradient.
    pub taken: u64,
    pub is_over: bool,
}

impl Course {
    #[inline(always)]
    pub fn new(step_size: f64, steps: u64) -> Self {
        Self { step_size, steps, taken: 0, is_over: false }
    }
}

impl Particle {
    pub fn new(dimension: usize) -> Self {
        Self { state: State::new(vec![0.0; dimension]), momentum: Buffer::zeros(dimension) }
    }

    #[inline(always)]
    pub fn kick(&mut self, n: usize, metric: &Metric, time: f64) {
        metric.add_transposed_product(
            self.momentum.values_mut(n),
            time,
            self.state.gradient.values(n),
        );
    }

    /// Says whether the position is still finite. If not, it has no density.
    #[inline(always)]
    pub fn drift(&mut self, n: usize, metric: &Metric, time: f64) -> bool {
        let position = self.state.position.values_mut(n);
        metric.add_product(position, time, self.momentum.values(n));
        let is_finite = all_finite(position);
        if !is_finite {
            self.state.log_density = f64::NAN;
        }
        is_finite
    }

    /// Kicks and drifts to the next point of `course`, and says whether there is one. A trajectory
    /// that leaves the finite numbers stops there, with no density.
    #[inline(always)]
    pub fn leap(&mut self, n: usize, metric: &Metric, course: &mut Course) -> bool {
        let Course { step_size, taken, .. } = *course;
        if !course.is_over {
            self.kick(n, metric, if taken == 0 { 0.5 * step_size } else { step_size });
            course.is_over = !self.drift(n, metric, step_size);
        }
        !course.is_over
    }

    /// Finds the gradient after a leap, and after the last one the density too.
    #[inline(always)]
    pub fn evaluate(
        &mut self,
        course: &mut Course,
        density: &mut impl Density,
        rng: &mut Rng,
    ) -> Result<()> {
        course.taken += 1;
        if course.taken == course.steps {
            course.is_over = true;
            return self.state.differentiate(density, rng);
        }
        density.gradient(&self.state.position, &mut self.state.gradient, rng)
    }

    /// Brings the momentum into step with the position, when a course is over.
    #[inline(always)]
    pub fn land(&mut self, n: usize, metric: &Metric, course: &Course) {
        self.kick(n, metric, 0.5 * course.step_size);
    }

    /// Whether it moves far faster than any draw would, because a step threw it off its course.
    pub fn is_thrown(&self) -> bool {
        const EXCESS: f64 = 100.0;

        0.5 * squared_norm(&self.momentum) > self.momentum.len() as f64 + EXCESS
    }

    /// After a drift of `time` to where the model failed: whether the density had died away before
    /// the failures began. If not, they border on mass, and no step size would avoid them.
    #[cold]
    pub fn has_overshot(
        &mut self,
        metric: &Metric,
        mut time: f64,
        density: &mut impl Density,
        rng: &mut Rng,
    ) -> Result<bool> {
        const BISECTIONS: usize = 40;
        /// A fall in the log density that leaves no mass to speak of.
        const FALL: f64 = 20.0;

        let (floor, n) = (self.state.log_density - FALL, self.momentum.len());
        let (mut has_failed, mut borders_mass) = (true, false);
        for _ in 0..BISECTIONS {
            time *= 0.5;
            self.drift(n, metric, if has_failed { -time } else { time });
            match density.value(&self.state.position, rng) {
                Ok(value) => (has_failed, borders_mass) = (false, value > floor),
                Err(error) if error.is_in_model() => has_failed = true,
                Err(error) => return Err(error),
            }
        }
        Ok(!borders_mass)
    }
}

impl State {
    #[inline(always)]
    pub(super) fn differentiate(
        &mut self,
        density: &mut impl Density,
        rng: &mut Rng,
    ) -> Result<()> {
        self.log_density = density.value_and_gradient(&self.position, &mut self.gradient, rng)?;
        Ok(())
    }

    #[inline(always)]
    pub(super) fn copy_from(&mut self, n: usize, other: &Self) {
        if n <= SHORT {
            for (own, other) in
                [(&mut self.position, &other.position), (&mut self.gradient, &other.gradient)]
            {
                let pairs = own.values_mut(n).iter_mut().zip(other.values(n));
                pairs.for_each(|(own, other)| *own = read(n, other));
            }
        } else {
            self.position.copy_blocks(&other.position);
            self.gradient.copy_blocks(&other.gradient);
        }
        self.log_density = other.log_density;
    }
}
