//! Estimates of a target's shape from the states that chains visit.

use nalgebra::{DMatrix, DVector};

use super::{Metric, State};

/// The most by which gradients may raise a variance in one go: where the log density is nearly
/// linear, they would raise it without limit.
const LARGEST_LEAP: f64 = 1e6;

/// Welford's running mean and sums of squares.
struct Moments {
    mean: DVector<f64>,
    /// The last value, less the mean before it.
    deviation: DVector<f64>,
    squares: DVector<f64>,
}

impl Moments {
    fn new(dimension: usize) -> Self {
        let zeros = DVector::zeros(dimension);
        Self { mean: zeros.clone(), deviation: zeros.clone(), squares: zeros }
    }

    /// `count` includes this value.
    fn add(&mut self, value: &[f64], count: f64) {
        self.deviation.copy_from_slice(value);
        self.deviation -= &self.mean;
        self.mean.axpy(1.0 / count, &self.deviation, 1.0);
        self.squares.cmpy(1.0 - 1.0 / count, &self.deviation, &self.deviation, 1.0);
    }
}

/// How one chain's states are spread.
pub struct Spread {
    count: f64,
    /// The expected number of accepted steps.
    moves: f64,
    positions: Moments,
    gradients: Moments,
    /// Sums of products of positions, in the lower triangle, where the metric is to be dense.
    products: Option<DMatrix<f64>>,
}

impl Spread {
    pub fn new(dimension: usize, is_dense: bool) -> Self {
        Self {
            count: 0.0,
            moves: 0.0,
            positions: Moments::new(dimension),
            gradients: Moments::new(dimension),
            products: is_dense.then(|| DMatrix::zeros(dimension, dimension)),
        }
    }

    pub fn add(&mut self, state: &State, acceptance: f64) {
        self.count += 1.0;
        self.moves += acceptance;
        self.positions.add(&state.position, self.count);
        self.gradients.add(&state.gradient, self.count);
        if let Some(products) = &mut self.products {
            let deviation = &self.positions.deviation;
            products.syger(1.0 - 1.0 / self.count, deviation, deviation, 1.0);
        }
    }

    /// The variances within chains, and a metric to match; `None` if the chains hardly moved.
    ///
    /// At equilibrium var(x) is at least sd(x) / sd(gradient). For a normal, that ratio is the
    /// variance however little of it was seen, so `extrapolates` raises variances to it.
    pub fn pooled(spreads: &[&Self], extrapolates: bool) -> Option<(DVector<f64>, Metric)> {
        let degrees: f64 = spreads.iter().map(|spread| spread.count - 1.0).sum();
        let moves: f64 = spreads.iter().map(|spread| spread.moves).sum();
        if moves < 3.0 {
            return None;
        }
        let pool = |moments: fn(&Self) -> &Moments| {
            spreads.iter().map(|spread| &moments(spread).squares).sum::<DVector<f64>>() / degrees
        };
        let mut variances = pool(|spread| &spread.positions);
        if extrapolates {
            variances.zip_apply(&pool(|spread| &spread.gradients), |variance, of_gradient| {
                let implied = (*variance / of_gradient).sqrt();
                if implied.is_finite() {
                    *variance = implied.clamp(*variance, LARGEST_LEAP * *variance);
                }
            });
        }
        if !variances.iter().all(|variance| variance.is_normal()) {
            return None;
        }

        let products = spreads.iter().filter_map(|spread| spread.products.clone());
        let factor = products.reduce(|sum, next| sum + next).and_then(|products| {
            // Few moves give spurious correlations, which would trap the chain in a subspace.
            let trust = moves / (moves + (variances.len() as f64).powi(2));
            let mut covariance = products * (trust / degrees);
            covariance.set_diagonal(&variances);
            covariance.cholesky()
        });
        let metric = match factor {
            Some(factor) => Metric::from_factor(factor.unpack().as_slice()),
            None => Metric::Diagonal(variances.iter().map(|variance| variance.sqrt()).collect()),
        };
        Some((variances, metric))
    }
}
