//! Taking a leapfrog step again in smaller pieces, where the density curves too sharply for it.
//!
//! A step is cut into the fewest of 1, 2, 4, ... pieces that keep the energy. That leaves the target
//! invariant only if the way back would be cut alike, so a trajectory ends where it would not be
//! (Bou-Rabee, Carpenter, Kleppe and Liu, 2025, "The within-orbit adaptive leapfrog no-U-turn
//! sampler").

use ergodic_math::Rng;

use super::Metric;
use super::leapfrog::{Course, Particle};
use crate::vector::squared_norm;
use crate::{Density, Interrupt, Result};

const MOST_HALVINGS: u32 = 3;
/// A step that changes the energy by more is halved. At a well-tuned step size, few do.
const TOLERANCE: f64 = 2.0;
/// A trajectory that gained this much kinetic energy within one step was thrown off its course.
const THROWN: f64 = 100.0;

#[derive(Clone)]
pub struct Halving {
    /// Where the step began, with its momentum in step with its position.
    pub origin: Particle,
    probe: Particle,
    interrupt: Interrupt,
}

/// Whether a step from the energy `before` stands as it is. One into a wall does, and ends the
/// trajectory. One on which the model failed does not, since it may just have overshot.
#[inline(always)]
pub fn stands(after: &Result<f64>, before: f64) -> bool {
    match after {
        Ok(energy) => (energy - before).abs() <= TOLERANCE || energy.is_infinite(),
        Err(error) => !error.is_in_model(),
    }
}

impl Halving {
    pub fn new(dimension: usize, interrupt: Interrupt) -> Self {
        let origin = Particle::new(dimension);
        Self { probe: origin.clone(), origin, interrupt }
    }

    /// Moves `end` to where a step of length `time` from `origin` leads, when that step did not
    /// stand whole. Gives the energy there, or `None` if the step cannot be reversed.
    #[cold]
    pub fn retake(
        &mut self,
        end: &mut Particle,
        (metric, time): (&Metric, f64),
        steps: &mut u32,
        density: &mut impl Density,
        rng: &mut Rng,
    ) -> Result<Option<f64>> {
        let n = end.momentum.len();
        let mut cross = |from: &Particle, to: &mut Particle, time: f64, halvings: u32| {
            let pieces = 1_u32 << halvings;
            *steps += pieces;
            to.state.copy_from(n, &from.state);
            to.momentum.copy_blocks(&from.momentum);
            let mut course = Course::new(time / f64::from(pieces), pieces.into());
            while to.leap(n, metric, &mut course) {
                self.interrupt.check()?;
                to.evaluate(&mut course, density, rng)?;
            }
            to.land(n, metric, &course);
            Ok(to.energy())
        };
        let (before, mut halvings) = (self.origin.energy(), 1);
        let mut after = cross(&self.origin, end, time, halvings);
        while !stands(&after, before) && halvings < MOST_HALVINGS {
            halvings += 1;
            after = cross(&self.origin, end, time, halvings);
        }
        let gain = 0.5 * (squared_norm(&end.momentum) - squared_norm(&self.origin.momentum));
        let energy = match after {
            Err(error) if error.is_in_model() && gain > THROWN => f64::NAN,
            after => after?,
        };
        for fewer in (0..halvings).filter(|_| energy.is_finite()) {
            let back = cross(end, &mut self.probe, -time, fewer);
            if stands(&back, energy) {
                return back.map(|_| None);
            }
        }
        Ok(Some(energy))
    }
}
