//! The directions in which a diagonal metric is wrong, and how many of them repay correcting.
//!
//! Directions are fitted to half of the states and judged on the other half. Correcting none of
//! them leaves the metric diagonal, a few make it low-rank, and many make it dense.

use nalgebra::{DMatrix, DVector, SymmetricEigen};

use crate::mcmc::Metric;

/// Above this dimension, directions are sought only in a subspace.
const LARGEST_DENSE: usize = 128;
/// That subspace has up to this many of the widest directions, and as many of the stiffest.
const MOST_EXTREMES: usize = 16;
/// A fit needs this many distinct states for each dimension.
const STATES_PER_DIMENSION: usize = 3;

/// How far gradients are believed. They say little where the log density is nearly linear, and know
/// nothing of walls.
#[derive(Clone, Copy)]
pub struct Trust {
    /// No variance may be more than this many times what the positions showed.
    pub leap: f64,
    /// The positions' weight in a geometric mean with the gradients.
    pub power: f64,
}

impl Trust {
    pub const EXPLORING: Self = Self { leap: 1e4, power: 0.5 };
    pub const REFINING: Self = Self { leap: 2.0, power: 0.5 };
    pub const AMONG_WALLS: Self = Self { leap: 1.0, power: 1.0 };
}

/// Centred states as columns, in the units of the diagonal metric. Sums of squares are variances,
/// and the two halves are nearly independent.
pub struct Cloud {
    pub positions: DMatrix<f64>,
    pub gradients: DMatrix<f64>,
}

/// Orthonormal columns, and the variance that the metric should have along each. The one whose
/// variance is furthest from 1 comes first.
pub struct Directions {
    vectors: DMatrix<f64>,
    variances: DVector<f64>,
}

/// The covariances of positions and of gradients.
struct Moments([DMatrix<f64>; 2]);

impl Cloud {
    /// Those worth correcting, if any are. `distinct` counts the states that are not repeats.
    pub fn directions(&self, distinct: usize, trust: Trust) -> Option<Directions> {
        let (n, count) = self.positions.shape();
        if n == 1 {
            return None;
        }
        if n <= LARGEST_DENSE && distinct >= STATES_PER_DIMENSION * n {
            return self.validated(n, 0.0, trust);
        }
        let extremes = MOST_EXTREMES.min(distinct / (4 * STATES_PER_DIMENSION));
        if extremes == 0 {
            return None;
        }
        // The states that choose the subspace overstate its extremes, so the others measure them.
        let (half, both) = (count / 2, [&self.positions, &self.gradients]);
        let mut basis = DMatrix::zeros(n, 2 * extremes);
        for (side, states) in both.into_iter().enumerate() {
            let leading = leading_subspace(states.columns(0, half).into_owned(), extremes);
            basis.columns_mut(side * extremes, extremes).copy_from(&leading);
        }
        let basis = basis.qr().q();
        let projection = basis.transpose() * (count as f64 / (count - half) as f64).sqrt();
        let [positions, gradients] = both.map(|all| &projection * all.columns(half, count - half));
        let outside = (self.gradients.norm_squared() - gradients.norm_squared()).max(0.0);
        let bulk = outside / (n - basis.ncols()).max(1) as f64;
        let found = Self { positions, gradients }.validated(n, bulk, trust)?;
        Some(Directions { vectors: basis * found.vectors, ..found })
    }

    /// This cloud is part of `n` dimensions. In the others, variances are about `bulk`.
    fn validated(&self, n: usize, bulk: f64, trust: Trust) -> Option<Directions> {
        let (size, count) = self.positions.shape();
        let [early, late] = [0..count / 2, count / 2..count].map(|range| {
            Moments([&self.positions, &self.gradients].map(|all| {
                let states = all.columns_range(range.clone());
                states * states.transpose() * (count as f64 / range.len() as f64)
            }))
        });
        let trial = early.fit(trust)?;
        let held_out =
            late.0.each_ref().map(|moment| trial.vectors.transpose() * moment * &trial.vectors);
        let others = (n - size) as f64 * bulk * bulk;
        // A trajectory takes steps in proportion to the width of the widest directions over that
        // of the stiffest. Fourth powers are exact for the stiff ones, and serve for the wide.
        let cost = |rank: usize| {
            let stretch =
                DVector::from_fn(size, |at, _| if at < rank { trial.variances[at] } else { 1.0 });
            let [wide, stiff] =
                [(0, stretch.map(f64::recip)), (1, stretch)].map(|(side, weights)| {
                    others
                        + (held_out[side].component_mul(&held_out[side]) * &weights).dot(&weights)
                });
            (wide * stiff).powf(0.25) * step_cost(n, rank)
        };
        let ranks = std::iter::successors(Some(0), |&rank| {
            (rank < size).then(|| size.min(rank + 1 + rank / 3))
        });
        let (rank, _) = ranks.map(|rank| (rank, cost(rank))).min_by(|a, b| a.1.total_cmp(&b.1))?;
        if rank == 0 {
            return None;
        }
        let all = Moments([0, 1].map(|side| (&early.0[side] + &late.0[side]) * 0.5)).fit(trust)?;
        let vectors = all.vectors.columns(0, rank).into_owned();
        Some(Directions { vectors, variances: all.variances.rows(0, rank).into_owned() })
    }
}

impl Moments {
    /// Solves `S * gradients * S = positions` for the metric's covariance S, at a power of a half.
    fn fit(&self, trust: Trust) -> Option<Directions> {
        const RIDGE: f64 = 1e-12;

        let n = self.0[0].nrows();
        let ridge = DMatrix::identity(n, n) * (RIDGE * (self.0[0].trace() + self.0[1].trace()));
        let [positions, gradients] = self.0.each_ref().map(|moment| moment + &ridge);
        let factor = gradients.cholesky()?.unpack();
        let inner = eigen(factor.transpose() * &positions * &factor)?;
        let mut root = factor.tr_solve_lower_triangular(&inner.eigenvectors)?;
        for (mut column, value) in root.column_iter_mut().zip(&inner.eigenvalues) {
            column *= value.abs().powf(0.5 * trust.power);
        }
        let SymmetricEigen { eigenvectors, mut eigenvalues } = eigen(&root * root.transpose())?;
        let seen = (positions * &eigenvectors).component_mul(&eigenvectors).row_sum_tr();
        eigenvalues.zip_apply(&seen, |variance, seen| *variance = variance.min(trust.leap * seen));
        if !eigenvalues.iter().all(|&variance| variance > 0.0) {
            return None;
        }
        let mut order: Vec<_> = (0..n).collect();
        order.sort_by(|&a, &b| eigenvalues[b].ln().abs().total_cmp(&eigenvalues[a].ln().abs()));
        let (vectors, variances) =
            (eigenvectors.select_columns(&order), eigenvalues.select_rows(&order));
        Some(Directions { vectors, variances })
    }
}

impl Directions {
    /// The diagonal metric with these corrections, in whichever form is quicker to apply.
    pub fn metric(self, scales: &DVector<f64>) -> Option<Metric> {
        let (n, rank) = self.vectors.shape();
        let mut left = self.vectors.clone();
        for (mut column, variance) in left.column_iter_mut().zip(&self.variances) {
            column.component_mul_assign(&(scales * (variance.sqrt() - 1.0)));
        }
        if dense_cost(n) <= low_rank_cost(n, rank) {
            let factor = DMatrix::from_diagonal(scales) + left * self.vectors.transpose();
            // Decomposing the factor, and not its square, keeps the digits of thin directions.
            let mut lower = factor.transpose().qr().r().transpose();
            for (at, mut column) in lower.column_iter_mut().enumerate() {
                column *= column[at].signum();
            }
            let is_finite = lower.iter().all(|value| value.is_finite());
            return is_finite.then(|| Metric::from_factor(lower.as_slice()));
        }
        let [scales, left, right] =
            [scales.as_slice(), left.as_slice(), self.vectors.as_slice()].map(<[f64]>::to_vec);
        Some(Metric::LowRank { scales, left, right })
    }
}

// Costs are in rough nanoseconds for a leapfrog step. A clock would make the draws irreproducible,
// so the gradient is taken to be a cheap one for its dimension.

fn step_cost(n: usize, rank: usize) -> f64 {
    let metric = if rank == 0 { 0.0 } else { dense_cost(n).min(low_rank_cost(n, rank)) };
    200.0 + 20.0 * n as f64 + metric
}

fn dense_cost(n: usize) -> f64 {
    if n <= LARGEST_DENSE { 10.0 + (n * n) as f64 / 10.0 } else { f64::INFINITY }
}

fn low_rank_cost(n: usize, rank: usize) -> f64 {
    20.0 + rank as f64 * (40.0 + n as f64 / 3.0)
}

/// `None` for a matrix that is not finite.
fn eigen(matrix: DMatrix<f64>) -> Option<SymmetricEigen<f64, nalgebra::Dyn>> {
    let most_iterations = 50 * matrix.nrows();
    let is_finite = matrix.iter().all(|value| value.is_finite());
    is_finite.then(|| matrix.try_symmetric_eigen(f64::EPSILON, most_iterations))?
}

/// Spans roughly the first `size` principal components of the columns, by subspace iteration.
fn leading_subspace(states: DMatrix<f64>, size: usize) -> DMatrix<f64> {
    const ITERATIONS: usize = 2;

    let transposed = states.transpose();
    let spacing = states.ncols() / size;
    let mut basis = DMatrix::from_fn(states.nrows(), size, |row, at| states[(row, at * spacing)]);
    for _ in 0..ITERATIONS {
        basis = (&states * (&transposed * basis)).qr().q();
    }
    basis
}
