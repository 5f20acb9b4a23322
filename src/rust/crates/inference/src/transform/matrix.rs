//! Constraints on square matrices. The user's values go by columns, as in R; the free values are a
//! lower triangle, by rows.

use std::f64::consts::LN_2;

use nalgebra::DMatrix;

use super::constraint::TOLERANCE;

/// Where a row starts in a packed triangle whose first row has one element.
fn triangle(row: usize) -> usize {
    row * (row + 1) / 2
}

pub fn is_cholesky_corr(user: &[f64]) -> bool {
    let order = user.len().isqrt();
    (0..order).all(|row| {
        let at = |column: usize| user[row + column * order];
        let squared_length: f64 = (0..=row).map(|column| at(column).powi(2)).sum();
        (squared_length - 1.0).abs() < TOLERANCE
            && at(row) >= 0.0
            && (row + 1..order).all(|column| at(column) == 0.0)
    })
}

/// Each free value is the inverse tanh of a partial correlation: the share that an element takes
/// of the length left in its row.
pub fn constrain_cholesky_corr(free: &[f64], user: &mut [f64]) -> f64 {
    let order = user.len().isqrt();
    user.fill(0.0);
    user[0] = 1.0;
    let mut log_jacobian = 0.0;
    for row in 1..order {
        let mut left = 1.0;
        for (column, u) in free[triangle(row - 1)..][..row].iter().enumerate() {
            let cosh = u.cosh();
            user[row + column * order] = left * u.tanh();
            left /= cosh;
            log_jacobian += (left / cosh).ln();
        }
        user[row + row * order] = left;
    }
    log_jacobian
}

pub fn unconstrain_cholesky_corr(user: &[f64], free: &mut [f64]) {
    let order = user.len().isqrt();
    for row in 1..order {
        let mut later = user[row + row * order];
        for column in (0..row).rev() {
            let element = user[row + column * order];
            free[triangle(row - 1) + column] = (element / later).asinh();
            later = later.hypot(element);
        }
    }
}

pub fn pull_back_cholesky_corr(free: &[f64], user: &[f64], slope: &[f64], out: &mut [f64]) {
    let order = user.len().isqrt();
    for row in 1..order {
        // A free value scales all that follows it in the row by its sech.
        let diagonal = row + row * order;
        let (mut later, mut later_pull) = (user[diagonal], slope[diagonal] * user[diagonal]);
        for column in (0..row).rev() {
            let (index, at) = (triangle(row - 1) + column, row + column * order);
            let sech_factors = (row - column + 1) as f64;
            out[index] = slope[at] * later / free[index].cosh()
                - free[index].tanh() * (later_pull + sech_factors);
            later = later.hypot(user[at]);
            later_pull += slope[at] * user[at];
        }
    }
}

/// The lower Cholesky factor, if the matrix is symmetric and positive definite.
pub fn covariance_factor(user: &[f64]) -> Option<DMatrix<f64>> {
    let order = user.len().isqrt();
    let matrix = DMatrix::from_column_slice(order, order, user);
    let is_symmetric = (&matrix - matrix.transpose()).amax() <= TOLERANCE * matrix.amax();
    is_symmetric.then(|| matrix.cholesky())?.map(|factor| factor.unpack())
}

/// The free values are the Cholesky factor, with logs on its diagonal.
pub fn constrain_covariance(free: &[f64], user: &mut [f64]) -> f64 {
    /// A pivot whose square is a smaller share of its variance is lost to rounding, and the user's
    /// own `chol()` would fail.
    const SMALLEST_PIVOT: f64 = 1e-12;

    let order = user.len().isqrt();
    let mut log_jacobian = order as f64 * LN_2;
    for column in 0..order {
        let (shared, log_pivot) =
            (&free[triangle(column)..][..column], free[triangle(column) + column]);
        let pivot = log_pivot.exp();
        for row in column..order {
            let own = &free[triangle(row)..];
            let last = if row == column { pivot } else { own[column] };
            let element = shared.iter().zip(own).map(|(a, b)| a * b).sum::<f64>() + last * pivot;
            (user[row + column * order], user[column + row * order]) = (element, element);
        }
        let is_definite = pivot * pivot > SMALLEST_PIVOT * user[column + column * order];
        log_jacobian +=
            if is_definite { (order - column + 1) as f64 * log_pivot } else { f64::NEG_INFINITY };
    }
    log_jacobian
}

pub fn unconstrain_covariance(user: &[f64], free: &mut [f64]) {
    let Some(factor) = covariance_factor(user) else { return free.fill(f64::NAN) };
    for row in 0..factor.nrows() {
        for column in 0..row {
            free[triangle(row) + column] = factor[(row, column)];
        }
        free[triangle(row) + row] = factor[(row, row)].ln();
    }
}

/// With `slope` as G, the gradient with respect to the factor L is (G + G') L.
pub fn pull_back_covariance(free: &[f64], slope: &[f64], out: &mut [f64]) {
    let order = slope.len().isqrt();
    for column in 0..order {
        let pivot = free[triangle(column) + column].exp();
        for row in column..order {
            let both_ways = |other: usize| slope[row + other * order] + slope[other + row * order];
            let below = (column + 1..order).map(|k| both_ways(k) * free[triangle(k) + column]);
            let pull = both_ways(column) * pivot + below.sum::<f64>();
            out[triangle(row) + column] =
                if row == column { pull * pivot + (order - column + 1) as f64 } else { pull };
        }
    }
}
