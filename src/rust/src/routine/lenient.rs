//! A log density at points that no user chose, where an error counts as zero density.

use ergodic_inference::{Cause, Density, Error, Interrupt, Result, differences};
use ergodic_math::Rng;
use extendr_api::prelude::*;

use super::{Failure, Routine};
use crate::compile::Code;

/// A case that was not compiled says nothing of the density, so it still goes back to R. That
/// compiles the routine without assumptions and calls again, or else says that it cannot.
pub struct Lenient<D = Routine> {
    pub inner: D,
    /// The sites whose failures still end the run, or `None` if all do.
    fatal: Option<Vec<usize>>,
    has_gradient: bool,
}

impl Lenient {
    /// `routine` comes from R's `lenient_routine()`, which catches errors in R itself.
    pub fn new(routine: &Robj, has_gradient: bool, interrupt: &Interrupt) -> Self {
        Self::around(Routine::new(routine, interrupt), routine, has_gradient)
    }

    /// One that forgives nothing, for the target's own rung of a ladder.
    pub fn strict(routine: &Robj, interrupt: &Interrupt) -> Self {
        Self { fatal: None, ..Self::new(routine, true, interrupt) }
    }
}

impl<D: Density> Lenient<D> {
    /// `inner` runs `routine`.
    pub fn around(inner: D, routine: &Robj, has_gradient: bool) -> Self {
        let fatal = Some(Code::of(routine).map(|code| code.limits).unwrap_or_default());
        Self { has_gradient: has_gradient && inner.has_exact_gradient(), inner, fatal }
    }

    fn forgive(&self, result: Result<f64>) -> Result<f64> {
        let Some(fatal) = &self.fatal else { return result };
        let is_fatal = |failure: &Failure| failure.site().is_some_and(|at| fatal.contains(&at));
        match result.as_ref().map_err(Error::cause) {
            Err(Cause::Model(cause)) if !cause.downcast_ref().is_some_and(is_fatal) => Ok(f64::NAN),
            Err(Cause::Invalid { .. }) | Ok(&f64::INFINITY) => Ok(f64::NAN),
            _ => result,
        }
    }
}

impl<D: Density> Density for Lenient<D> {
    fn value(&mut self, point: &[f64], rng: &mut Rng) -> Result<f64> {
        let result = self.inner.value(point, rng);
        self.forgive(result)
    }

    fn value_and_gradient(
        &mut self,
        point: &[f64],
        gradient: &mut [f64],
        rng: &mut Rng,
    ) -> Result<f64> {
        if !self.has_gradient {
            return differences(point, gradient, |point| self.value(point, rng));
        }
        let result = self.inner.value_and_gradient(point, gradient, rng);
        self.forgive(result)
    }

    fn has_exact_gradient(&self) -> bool {
        self.has_gradient
    }
}
