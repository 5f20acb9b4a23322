//! Finding where a density is discontinuous, so that its gradient would mislead a sampler.

use ergodic_math::Rng;

use super::surface::between;
use super::{Surface, spread};
use crate::{Density, Result};

const LINES: usize = 16;
const HALVINGS: usize = 24;
/// A smaller step in the log density hardly troubles a sampler.
const SMALLEST_JUMP: f64 = 0.1;

#[derive(Clone, Copy, Debug, Default)]
pub struct Breaks {
    /// The log density steps from one finite value to another.
    pub has_jump: bool,
    /// It is not finite somewhere.
    pub has_wall: bool,
}

/// Looks along random lines through and around `points`.
pub fn find_breaks<D: Density>(
    surface: &mut Surface<D>,
    points: &[Vec<f64>],
    rng: &mut Rng,
) -> Result<Breaks> {
    let (_, scales) = spread(points);
    let mut breaks = Breaks::default();
    for line in 0..LINES {
        let (centre, radius) = (&points[rng.below(points.len())], [0.3, 1.0, 1.0, 2.0][line % 4]);
        let end = centre.iter().zip(&scales).map(|(x, scale)| x + radius * scale * rng.normal());
        match has_jump(surface, centre, &end.collect::<Vec<_>>())? {
            Some(has_jump) => breaks.has_jump |= has_jump,
            None => breaks.has_wall = true,
        }
    }
    Ok(breaks)
}

/// Keeps halving a line, and follows the half whose change in height its slopes explain less well.
/// Only at a jump does that discrepancy not shrink. It is `None` if the line meets a wall.
fn has_jump<D: Density>(
    surface: &mut Surface<D>,
    from: &[f64],
    to: &[f64],
) -> Result<Option<bool>> {
    let mut gradient = from.to_vec();
    let mut probe = |share: f64| -> Result<[f64; 3]> {
        let height = surface.slope(&between(from, to, share), &mut gradient)?;
        let slope = gradient.iter().zip(from).zip(to).map(|((g, from), to)| g * (to - from));
        Ok([share, height, slope.sum()])
    };
    let unexplained =
        |a: [f64; 3], b: [f64; 3]| (b[1] - a[1] - 0.5 * (b[0] - a[0]) * (a[2] + b[2])).abs();
    let (mut left, mut right) = (probe(0.0)?, probe(1.0)?);
    let mut earlier = 0.0;
    for halving in 0..HALVINGS {
        let gap = unexplained(left, right);
        if !gap.is_finite() {
            return Ok(None);
        } else if gap < SMALLEST_JUMP + 1e-9 * left[1].abs() {
            return Ok(Some(false));
        } else if halving == HALVINGS / 2 {
            earlier = gap;
        }
        let middle = probe(0.5 * (left[0] + right[0]))?;
        let goes_left = unexplained(left, middle) > unexplained(middle, right);
        *(if goes_left { &mut right } else { &mut left }) = middle;
    }
    Ok(Some(unexplained(left, right) > 0.1 * earlier))
}
