//! Climbing to a peak. Starts are far out, so a climb that gets nowhere must end soon.

use super::Surface;
use crate::optimise::{Ending, Pace, maximise_at};
use crate::{Density, Result};

const MOST_EVALUATIONS: u64 = 300;
/// A climb ends when it expects to gain less log density than this.
const TOLERANCE: f64 = 1e-7;
/// In the coordinates' widths. A short first step keeps the climb in the basin where it starts.
const FIRST_STEP: f64 = 0.05;

#[derive(Clone, Debug)]
pub(super) struct Peak {
    pub position: Vec<f64>,
    pub height: f64,
    /// False if the climb ran out of steps, as it does in the neck of a funnel.
    pub is_top: bool,
}

/// `scales` are the coordinates' rough widths.
pub(super) fn climb<D: Density>(
    surface: &mut Surface<D>,
    start: Vec<f64>,
    scales: &[f64],
) -> Result<Peak> {
    let limit = surface.evaluations + MOST_EVALUATIONS;
    let (mut position, mut steps) = (start.clone(), vec![0.0; start.len()]);
    let place = |steps: &[f64], position: &mut [f64]| {
        for (index, value) in position.iter_mut().enumerate() {
            *value = start[index] + FIRST_STEP * scales[index] * steps[index];
        }
    };
    let mut objective = |steps: &[f64], gradient: &mut [f64]| {
        if surface.evaluations >= limit {
            return Ok(f64::NAN);
        }
        place(steps, &mut position);
        let height = surface.slope(&position, gradient)?;
        gradient.iter_mut().zip(scales).for_each(|(slope, scale)| *slope *= FIRST_STEP * scale);
        Ok(height)
    };
    let found = maximise_at(Pace::Hasty, &mut objective, &mut steps, usize::MAX, TOLERANCE)?;
    place(&steps, &mut position);
    let is_top = found.ending == Ending::Converged && surface.evaluations < limit;
    Ok(Peak { position, height: found.value, is_top })
}
