//! Regression adjustment (Beaumont, Zhang and Balding 2002).

use nalgebra::DMatrix;

use super::Found;
use crate::{Error, Result, Transform};

/// Moves each draw to where a linear regression on the summaries says that it would be, had its
/// simulation matched exactly. That is done on the unconstrained scale, so bounds still hold.
pub fn adjust(draws: &mut [Found], transform: &Transform) -> Result<()> {
    /// Lets summaries be constant or collinear, and is far too small to shrink a slope.
    const RIDGE: f64 = 1e-9;
    /// With fewer draws for each coefficient, fitting would take away much of their true spread.
    const FEWEST_A_SUMMARY: usize = 10;

    let mut usable: Vec<_> = (draws.iter_mut())
        .filter(|found| found.distance.is_finite())
        .filter_map(|found| Some((transform.unconstrain(&found.parameters)?, found)))
        .collect();
    let (rows, summaries) = (usable.len(), usable.first().map_or(0, |(_, found)| found.gaps.len()));
    if rows < FEWEST_A_SUMMARY * (summaries + 1) {
        let message = format!(
            "{rows} draws are too few to adjust by regression on {summaries} summaries.\nKeep more \
             draws, compare fewer summaries, or leave `adjust` out."
        );
        return Err(Error::new("adjust", message));
    }
    let largest = usable.iter().map(|(_, found)| found.log_weight).fold(f64::MIN, f64::max);
    let weights: Vec<_> = usable.iter().map(|(_, own)| (own.log_weight - largest).exp()).collect();
    let mut gaps = DMatrix::from_fn(rows, summaries, |row, column| usable[row].1.gaps[column]);
    let mut positions =
        DMatrix::from_fn(rows, transform.dimension(), |row, column| usable[row].0[column]);

    let mut design = centred(&gaps, &weights);
    for (mut column, mut gaps) in design.column_iter_mut().zip(gaps.column_iter_mut()) {
        let norm = column.norm();
        let factor = if norm > 0.0 { 1.0 / norm } else { 0.0 };
        column *= factor;
        gaps *= factor;
    }
    let products = design.tr_mul(&design) + DMatrix::identity(summaries, summaries) * RIDGE;
    let factor = products.cholesky().expect("the ridge makes it positive definite");
    positions -= gaps * factor.solve(&design.tr_mul(&centred(&positions, &weights)));
    for ((position, found), adjusted) in usable.iter_mut().zip(positions.row_iter()) {
        position.iter_mut().zip(&adjusted).for_each(|(own, value)| *own = *value);
        transform.constrain(position, &mut found.parameters);
    }
    Ok(())
}

/// Each column less its weighted mean, and each row times the root of its weight.
fn centred(matrix: &DMatrix<f64>, weights: &[f64]) -> DMatrix<f64> {
    let total: f64 = weights.iter().sum();
    let mut matrix = matrix.clone();
    for column in matrix.as_mut_slice().chunks_exact_mut(weights.len()) {
        // Sums run from the first value, so that a constant becomes exactly zero.
        let origin = column[0];
        let terms = column.iter().zip(weights).map(|(value, weight)| (value - origin) * weight);
        let mean = origin + terms.sum::<f64>() / total;
        for (value, weight) in column.iter_mut().zip(weights) {
            *value = (*value - mean) * weight.sqrt();
        }
    }
    matrix
}
