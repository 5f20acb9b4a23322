//! What a sampler needs from a distribution.

use ergodic_math::Rng;

use crate::Result;

/// An unnormalised log density, with its own scratch space: each thread has its own copy.
///
/// Outside the support the value is `-Inf` or NaN, and the gradient is unspecified. The `Rng`
/// serves densities that are estimated by simulation.
pub trait Density {
    fn value(&mut self, point: &[f64], rng: &mut Rng) -> Result<f64>;

    fn value_and_gradient(
        &mut self,
        point: &[f64],
        gradient: &mut [f64],
        rng: &mut Rng,
    ) -> Result<f64> {
        differences(point, gradient, |point| self.value(point, rng))
    }

    /// The gradient alone, which may be cheaper.
    fn gradient(&mut self, point: &[f64], gradient: &mut [f64], rng: &mut Rng) -> Result<()> {
        self.value_and_gradient(point, gradient, rng).map(drop)
    }

    /// False if the gradient comes from [`differences`]. A change of variables then takes its own
    /// differences, which cannot step outside the constraints.
    fn has_exact_gradient(&self) -> bool {
        false
    }
}

/// The value of `function` at `point`, and its gradient by central differences.
pub fn differences(
    point: &[f64],
    gradient: &mut [f64],
    mut function: impl FnMut(&[f64]) -> Result<f64>,
) -> Result<f64> {
    /// The cube root of the machine epsilon balances rounding against truncation.
    const RELATIVE_STEP: f64 = 6e-6;
    const SMALLEST_SCALE: f64 = 0.01;

    let value = function(point)?;
    if !value.is_finite() {
        gradient.fill(f64::NAN);
        return Ok(value);
    }
    let mut moved = point.to_vec();
    for (index, (slope, &centre)) in gradient.iter_mut().zip(point).enumerate() {
        // Near an edge of the support, shorten the step; on the edge, use the side that is inside.
        for shrink in [1.0, 1e-3] {
            let step = shrink * RELATIVE_STEP * centre.abs().max(SMALLEST_SCALE);
            let mut side = |at: f64| -> Result<_> {
                moved[index] = at;
                let there = function(&moved)?;
                Ok(there.is_finite().then_some((at, there)))
            };
            let (below, above) = (side(centre - step)?, side(centre + step)?);
            let (left, right) =
                (below.unwrap_or((centre, value)), above.unwrap_or((centre, value)));
            *slope = (right.1 - left.1) / (right.0 - left.0);
            if below.is_some() && above.is_some() {
                break;
            }
        }
        moved[index] = centre;
    }
    Ok(value)
}
