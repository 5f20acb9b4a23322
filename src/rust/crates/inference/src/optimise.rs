//! Climbing to a local maximum: L-BFGS, with a line search that steps back from undefined values.

use ergodic_math::simd::{axpy, dot};
use lbfgs::Lbfgs;

use crate::Result;
use crate::vector::all_finite;

/// Gives a function's value at a point, and fills in its gradient. It must check for interrupts.
pub type Objective<'a> = dyn FnMut(&[f64], &mut [f64]) -> Result<f64> + 'a;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// No step gains more than the tolerance. That includes a saddle, and the support's edge.
    Converged,
    OutOfIterations,
    Unbounded,
    /// The value or the gradient is not finite at the start.
    Undefined,
}

#[derive(Clone, Copy, Debug)]
pub struct Climb {
    pub start: f64,
    pub value: f64,
    pub ending: Ending,
}

#[derive(Clone)]
struct Place {
    point: Vec<f64>,
    gradient: Vec<f64>,
    value: f64,
}

impl Place {
    fn is_defined(&self) -> bool {
        self.value.is_finite() && all_finite(&self.gradient)
    }
}

/// How much work a climb puts into each step, and into being sure of the top.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pace {
    /// It ends when several steps in a row each gain less than the tolerance.
    Thorough,
    /// For many climbs on roughly known scales. The first step has unit length, any step along
    /// which the slope falls will do, and it ends when it expects to gain less than the tolerance.
    Hasty,
}

/// Moves `point` uphill at a thorough [`Pace`].
pub fn maximise(
    objective: &mut Objective,
    point: &mut [f64],
    iterations: usize,
    tolerance: f64,
) -> Result<Climb> {
    maximise_at(Pace::Thorough, objective, point, iterations, tolerance)
}

pub fn maximise_at(
    pace: Pace,
    objective: &mut Objective,
    point: &mut [f64],
    iterations: usize,
    tolerance: f64,
) -> Result<Climb> {
    const SMALL_GAINS: usize = 3;

    let (memory, levelling, negligible) = match pace {
        Pace::Thorough => (20, 0.9, 0.0),
        Pace::Hasty => (6, 1.0 - 1e-9, tolerance),
    };
    let mut here = Place { point: point.to_vec(), gradient: vec![0.0; point.len()], value: 0.0 };
    here.value = objective(&here.point, &mut here.gradient)?;
    let start = here.value;
    if !here.is_defined() {
        return Ok(Climb { start, value: start, ending: Ending::Undefined });
    }

    let mut history = Lbfgs::new(point.len(), memory).with_sy_epsilon(f64::MIN_POSITIVE);
    let (mut ending, mut is_fresh, mut small_gains) = (Ending::OutOfIterations, true, 0);
    for _ in 0..iterations {
        // The library minimises.
        let downhill: Vec<f64> = here.gradient.iter().map(|slope| -slope).collect();
        history.update_hessian(&downhill, &here.point);
        let mut direction = here.gradient.clone();
        history.apply_hessian(&mut direction);
        if is_fresh {
            let length = match pace {
                Pace::Thorough => direction.iter().fold(1.0, |most, step| step.abs().max(most)),
                Pace::Hasty => dot(&direction, &direction).sqrt(),
            };
            direction.iter_mut().for_each(|step| *step /= length);
        }
        let expected = dot(&here.gradient, &direction);
        if pace == Pace::Hasty && (expected.is_nan() || expected < tolerance) {
            ending = Ending::Converged;
            break;
        }

        let before = here.value;
        if !search_line(objective, &mut here, &direction, levelling, negligible)? {
            ending = Ending::Unbounded;
            break;
        }
        let gain = here.value - before;
        let is_small = gain <= tolerance + 4.0 * f64::EPSILON * before.abs();
        small_gains = if is_small { small_gains + 1 } else { 0 };
        if small_gains == SMALL_GAINS || gain == 0.0 && is_fresh {
            ending = Ending::Converged;
            break;
        }
        is_fresh = gain == 0.0;
        if is_fresh {
            history.reset();
        }
    }
    point.copy_from_slice(&here.point);
    Ok(Climb { start, value: here.value, ending })
}

/// Moves to the best point found along `direction`, seeking the weak Wolfe conditions by bracketing
/// (Lewis and Overton, 2013), which needs no smoothness. The slope must fall to `levelling` times
/// what it was, unless only a `negligible` gain is left. False if the function has no upper bound.
fn search_line(
    objective: &mut Objective,
    here: &mut Place,
    direction: &[f64],
    levelling: f64,
    negligible: f64,
) -> Result<bool> {
    const TRIALS: usize = 60;
    const FAR: f64 = 1e100;

    let slope = dot(&here.gradient, direction);
    let (origin, base) = (here.point.clone(), here.value);
    let mut trial = here.clone();
    let (mut short, mut long, mut step) = (0.0, f64::INFINITY, 1.0);
    for _ in 0..TRIALS {
        // A gain that rounding would hide cannot be looked for.
        if slope.is_nan()
            || long < f64::INFINITY && (long - short) * slope <= negligible.max(1e-16 * base.abs())
        {
            return Ok(true);
        }
        trial.point.copy_from_slice(&origin);
        axpy(&mut trial.point, step, direction);
        trial.value = objective(&trial.point, &mut trial.gradient)?;
        if trial.value > FAR {
            return Ok(false);
        }
        if trial.is_defined() && trial.value >= here.value.max(base + 1e-4 * step * slope) {
            here.clone_from(&trial);
            if here.point.iter().any(|value| value.abs() > FAR) {
                return Ok(false);
            }
            if dot(&here.gradient, direction) <= levelling * slope {
                return Ok(true);
            }
            short = step;
        } else {
            long = step;
        }
        step = match (short, long) {
            (_, f64::INFINITY) => 4.0 * step,
            (0.0, _) => 0.25 * step,
            _ => 0.5 * (short + long),
        };
    }
    // A line that is still as steep after so many longer steps never levels off.
    Ok(long < f64::INFINITY || step * slope < 1e20)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_top_of_a_curved_valley() {
        let mut rosenbrock = |x: &[f64], gradient: &mut [f64]| {
            let gap = x[1] - x[0] * x[0];
            gradient.copy_from_slice(&[2.0 * (1.0 - x[0]) + 400.0 * x[0] * gap, -200.0 * gap]);
            Ok(-(1.0 - x[0]).powi(2) - 100.0 * gap * gap)
        };
        let mut point = [-1.2, 1.0];
        let climb = maximise(&mut rosenbrock, &mut point, 200, 1e-14).unwrap();
        assert_eq!(climb.ending, Ending::Converged);
        assert!(point.iter().all(|x| (x - 1.0).abs() < 1e-6), "{point:?}");
    }

    #[test]
    fn steps_back_from_nan() {
        let mut gamma = |x: &[f64], gradient: &mut [f64]| {
            gradient[0] = 1.0 / x[0] - 1000.0;
            Ok(x[0].ln() - 1000.0 * x[0])
        };
        let mut point = [50.0];
        maximise(&mut gamma, &mut point, 200, 1e-14).unwrap();
        assert!((point[0] - 1e-3).abs() < 1e-9, "{point:?}");
    }

    #[test]
    fn reports_a_function_with_no_maximum() {
        let mut line = |x: &[f64], gradient: &mut [f64]| {
            gradient[0] = 1.0;
            Ok(x[0])
        };
        assert_eq!(maximise(&mut line, &mut [0.0], 200, 0.0).unwrap().ending, Ending::Unbounded);
    }
}
