//! Estimates of a target's shape from the states that chains visited.

use nalgebra::{DMatrix, DMatrixView, DVector};

use super::directions::{Cloud, Trust};
use super::window::Window;
use crate::mcmc::Metric;

/// Without gradients, only variances are estimated above this dimension.
const LARGEST_BLIND_DENSE: usize = 50;

/// The states of some windows. Each is measured from its own window's mean, so that chains in
/// different modes still agree on the shape of one.
pub struct Shape {
    /// A column for each state, scaled so that sums of squares are variances. The first halves of
    /// the windows come before all the second halves.
    positions: DMatrix<f64>,
    gradients: DMatrix<f64>,
    /// The expected number of accepted steps.
    moves: f64,
    pub variances: DVector<f64>,
    /// The least of any coordinate, as its autocorrelation at one lag implies.
    pub effective_draws: f64,
}

impl Shape {
    /// `None` if the chains hardly moved.
    pub fn new(windows: &[&Window], dimension: usize) -> Option<Self> {
        let moves: f64 = windows.iter().map(|window| window.moves).sum();
        if moves < 3.0 || windows.iter().any(|window| window.positions.len() < 2 * dimension) {
            return None;
        }
        let positions = deviations(windows.iter().map(|window| &window.positions[..]), dimension);
        let gradients = deviations(windows.iter().map(|window| &window.gradients[..]), dimension);
        let variances = row_squares(&positions);

        let mut jumps = DVector::zeros(dimension);
        for states in windows.iter().map(|window| &window.positions) {
            for (from, to) in states.chunks(dimension).zip(states.chunks(dimension).skip(1)) {
                for ((jump, from), to) in jumps.iter_mut().zip(from).zip(to) {
                    *jump += (to - from) * (to - from);
                }
            }
        }
        let count = positions.ncols() as f64;
        let correlation = 1.0 - 0.5 * jumps.component_div(&variances).min() / count;
        let effective_draws = count * (1.0 - correlation) / (1.0 + correlation.max(0.0));
        let is_usable = variances.iter().all(|variance| variance.is_normal());
        is_usable.then_some(Self { positions, gradients, moves, variances, effective_draws })
    }

    pub fn states(&self) -> usize {
        self.positions.ncols()
    }

    /// The metric that brings positions and gradients closest to those of a standard normal
    /// (arXiv:2603.18845). For a normal that is the covariance, however little of it was seen.
    pub fn metric_from_gradients(mut self, trust: Trust) -> Option<Metric> {
        let Trust { leap, power } = trust;
        let scales = self.variances.zip_map(&row_squares(&self.gradients), |seen, of_gradient| {
            (seen.powf(power) / of_gradient.powf(1.0 - power)).min(leap * seen).sqrt()
        });
        if !scales.iter().all(|scale| scale.is_normal()) {
            return None;
        }
        let inverses = scales.map(f64::recip);
        for mut position in self.positions.column_iter_mut() {
            position.component_mul_assign(&inverses);
        }
        for mut gradient in self.gradients.column_iter_mut() {
            gradient.component_mul_assign(&scales);
        }
        let distinct = self.states().min(self.moves as usize);
        let cloud = Cloud { positions: self.positions, gradients: self.gradients };
        let corrected = cloud.directions(distinct, trust).and_then(|found| found.metric(&scales));
        Some(corrected.unwrap_or_else(|| Metric::Diagonal(scales.as_slice().to_vec())))
    }

    /// The covariance of the positions. Few moves give spurious correlations, which would trap a
    /// chain in a subspace, so they only nudge those of the `previous` metric.
    pub fn metric_from_positions(self, previous: &Metric) -> Metric {
        let n = self.variances.len();
        let scales = self.variances.map(f64::sqrt);
        let dense = (2..=LARGEST_BLIND_DENSE).contains(&n).then(|| {
            let mut factor = match previous {
                Metric::Dense { lower, .. } => DMatrix::from_column_slice(n, n, lower),
                _ => DMatrix::identity(n, n),
            };
            for (mut row, scale) in factor.row_iter_mut().zip(&scales) {
                row *= scale / row.norm();
            }
            let trust = self.moves / (self.moves + (3 * n * n) as f64);
            let seen = &self.positions * self.positions.transpose();
            Metric::from_covariance(seen * trust + &factor * factor.transpose() * (1.0 - trust))
        });
        dense.flatten().unwrap_or_else(|| Metric::Diagonal(scales.as_slice().to_vec()))
    }
}

fn deviations<'a>(windows: impl Iterator<Item = &'a [f64]>, dimension: usize) -> DMatrix<f64> {
    let windows: Vec<_> = windows
        .map(|values| DMatrixView::from_slice(values, dimension, values.len() / dimension))
        .collect();
    let count: usize = windows.iter().map(|window| window.ncols()).sum();
    let weight = (count as f64 - windows.len() as f64).sqrt().recip();
    let (mut early, mut late) = (Vec::with_capacity(count * dimension), Vec::new());
    for window in windows {
        let mean = window.column_mean();
        for (index, state) in window.column_iter().enumerate() {
            let half = if 2 * index < window.ncols() { &mut early } else { &mut late };
            let pairs = state.as_slice().iter().zip(mean.as_slice());
            half.extend(pairs.map(|(value, mean)| weight * (value - mean)));
        }
    }
    early.append(&mut late);
    DMatrix::from_vec(dimension, count, early)
}

fn row_squares(matrix: &DMatrix<f64>) -> DVector<f64> {
    let mut sums = DVector::zeros(matrix.nrows());
    for column in matrix.column_iter() {
        sums.cmpy(1.0, &column, &column, 1.0);
    }
    sums
}
