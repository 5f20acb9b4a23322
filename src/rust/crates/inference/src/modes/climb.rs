//! Climbing to a peak by L-BFGS. Starts are far out, so steps must survive walls of zero density,
//! kinks and convex tails, and a climb that gets nowhere must end soon.

use std::collections::VecDeque;

use super::Surface;
use crate::{Density, Result};

const MEMORY: usize = 6;
const MOST_EVALUATIONS: u64 = 300;
/// A climb ends when it expects to gain less log density than this.
const TOLERANCE: f64 = 1e-7;

#[derive(Clone, Debug)]
pub(super) struct Peak {
    pub position: Vec<f64>,
    pub height: f64,
    /// False if the climb ran out of steps, as it does in the neck of a funnel.
    pub is_top: bool,
}

/// One step, and the fall in the gradient along it.
struct Secant {
    step: Vec<f64>,
    fall: Vec<f64>,
    curvature: f64,
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn add(out: &mut [f64], factor: f64, vector: &[f64]) {
    out.iter_mut().zip(vector).for_each(|(out, value)| *out += factor * value);
}

fn scaled_square(vector: &[f64], scales: &[f64]) -> f64 {
    vector.iter().zip(scales).map(|(value, scale)| (value * scale).powi(2)).sum()
}

/// Nocedal's two loops, from a multiple of the squared `scales`. With no secants, the direction is
/// that of steepest ascent, and `stride` scales long.
fn direction(
    secants: &VecDeque<Secant>,
    gradient: &[f64],
    scales: &[f64],
    stride: f64,
    out: &mut [f64],
) {
    out.copy_from_slice(gradient);
    let mut weights = [0.0; MEMORY];
    for (secant, weight) in secants.iter().zip(&mut weights).rev() {
        *weight = dot(&secant.step, out) / secant.curvature;
        add(out, -*weight, &secant.fall);
    }
    let factor = match secants.back() {
        Some(last) => last.curvature / scaled_square(&last.fall, scales),
        None => stride / scaled_square(gradient, scales).sqrt(),
    };
    out.iter_mut().zip(scales).for_each(|(out, scale)| *out *= factor * scale * scale);
    for (secant, weight) in secants.iter().zip(weights) {
        add(out, weight - dot(&secant.fall, out) / secant.curvature, &secant.step);
    }
}

/// `scales` are the coordinates' rough widths.
pub(super) fn climb<D: Density>(
    surface: &mut Surface<D>,
    mut position: Vec<f64>,
    scales: &[f64],
) -> Result<Peak> {
    let limit = surface.evaluations + MOST_EVALUATIONS;
    let [mut gradient, mut next, mut next_gradient, mut step] =
        [(); 4].map(|()| vec![0.0; position.len()]);
    let mut height = surface.slope(&position, &mut gradient)?;
    let mut secants = VecDeque::with_capacity(MEMORY);
    // A short first step keeps the climb in the basin where it starts.
    let mut stride = 0.05;
    'climb: while height.is_finite() && surface.evaluations < limit {
        direction(&secants, &gradient, scales, stride, &mut step);
        let gain = dot(&step, &gradient);
        if gain.is_nan() || gain < TOLERANCE {
            return Ok(Peak { position, height, is_top: true });
        }
        let mut length = 1.0;
        loop {
            next.copy_from_slice(&position);
            add(&mut next, length, &step);
            let next_height = surface.slope(&next, &mut next_gradient)?;
            let rise = next_height - height;
            if rise > 1e-4 * length * gain {
                height = next_height;
                break;
            }
            // The top of the parabola through both ends, within limits.
            length *= (0.5 / (1.0 - rise / (length * gain))).clamp(0.1, 0.5);
            if length * gain < TOLERANCE {
                return Ok(Peak { position, height, is_top: true });
            } else if surface.evaluations >= limit {
                break 'climb;
            }
        }
        let oldest = (secants.len() == MEMORY).then(|| secants.pop_front()).flatten();
        let [mut moved, mut fall] =
            oldest.map_or_else(Default::default, |old| [old.step, old.fall]);
        moved.clone_from(&next);
        add(&mut moved, -1.0, &position);
        fall.clone_from(&gradient);
        add(&mut fall, -1.0, &next_gradient);
        let curvature = dot(&moved, &fall);
        if curvature > 1e-9 * length * gain {
            secants.push_back(Secant { step: moved, fall, curvature });
        } else {
            secants.clear();
            let squares = moved.iter().zip(scales).map(|(moved, scale)| (moved / scale).powi(2));
            stride = 3.0 * squares.sum::<f64>().sqrt();
        }
        std::mem::swap(&mut position, &mut next);
        std::mem::swap(&mut gradient, &mut next_gradient);
    }
    Ok(Peak { position, height, is_top: false })
}
