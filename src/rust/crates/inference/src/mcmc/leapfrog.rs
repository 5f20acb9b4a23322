//! The leapfrog integrator that Hamiltonian Monte Carlo and NUTS share.

use ergodic_math::Rng;

use super::{Metric, State};
use crate::vector::all_finite;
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

impl Particle {
    pub fn new(dimension: usize) -> Self {
        Self { state: State::new(vec![0.0; dimension]), momentum: Buffer::zeros(dimension) }
    }

    #[inline(always)]
    pub fn kick(&mut self, n: usize, metric: &Metric, time: f64) {
        metric.add_transposed_product(&mut self.momentum[..n], time, &self.state.gradient[..n]);
    }

    /// Says whether the position is still finite. If not, it has no density.
    #[inline(always)]
    pub fn drift(&mut self, n: usize, metric: &Metric, time: f64) -> bool {
        let position = &mut self.state.position[..n];
        metric.add_product(position, time, &self.momentum[..n]);
        let is_finite = all_finite(position);
        if !is_finite {
            self.state.log_density = f64::NAN;
        }
        is_finite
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
        self.position[..n].copy_from_slice(&other.position[..n]);
        self.gradient[..n].copy_from_slice(&other.gradient[..n]);
        self.log_density = other.log_density;
    }
}
