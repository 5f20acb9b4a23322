//! Each constraint's map from free values, with its Jacobian, inverse and derivative.

use super::matrix;

/// How far a user's values may stray from an equality, such as a sum of one.
pub(super) const TOLERANCE: f64 = 1e-6;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Constraint {
    Free,
    Above(f64),
    Below(f64),
    Between(f64, f64),
    /// Positive values that sum to one. The density is that of all but the last.
    Simplex,
    Ordered,
    PositiveOrdered,
    /// The lower Cholesky factor of a correlation matrix, by columns. The density is that of the
    /// elements below the diagonal.
    CholeskyCorr,
    /// A positive definite matrix. The density is that of its lower triangle.
    Covariance,
}

impl Constraint {
    /// Either bound may be infinite.
    pub fn bounds(lower: f64, upper: f64) -> Self {
        match (lower.is_finite(), upper.is_finite()) {
            (false, false) => Self::Free,
            (true, false) => Self::Above(lower),
            (false, true) => Self::Below(upper),
            (true, true) => Self::Between(lower, upper),
        }
    }

    pub(super) fn free_length(self, length: usize) -> usize {
        match self {
            Self::Simplex => length - 1,
            Self::CholeskyCorr => (length - length.isqrt()) / 2,
            Self::Covariance => (length + length.isqrt()) / 2,
            _ => length,
        }
    }

    /// Whether `user` is in the support or on its edge.
    pub fn contains(self, user: &[f64]) -> bool {
        let within = |lower, upper| user.iter().all(|value| (lower..=upper).contains(value));
        match self {
            Self::Free => within(f64::MIN, f64::MAX),
            Self::Above(lower) => within(lower, f64::MAX),
            Self::Below(upper) => within(f64::MIN, upper),
            Self::Between(lower, upper) => within(lower, upper),
            Self::Simplex => within(0.0, 1.0) && (user.iter().sum::<f64>() - 1.0).abs() < TOLERANCE,
            Self::Ordered => within(f64::MIN, f64::MAX) && user.is_sorted(),
            Self::PositiveOrdered => within(0.0, f64::MAX) && user.is_sorted(),
            Self::CholeskyCorr => matrix::is_cholesky_corr(user),
            Self::Covariance => matrix::covariance_factor(user).is_some(),
        }
    }

    /// Fills `user` and returns the log Jacobian, which is not finite if rounding reached an edge:
    /// a density may be infinite there.
    pub(super) fn constrain(self, free: &[f64], user: &mut [f64]) -> f64 {
        let mut log_jacobian = 0.0;
        let mut place = |value: f64, lower: f64, upper: f64, log_slope: f64| {
            let is_inside = lower < value && value < upper;
            log_jacobian += if is_inside { log_slope } else { f64::NEG_INFINITY };
            value
        };
        let infinity = f64::INFINITY;
        match self {
            Self::Free => user.copy_from_slice(free),
            Self::Above(lower) => {
                map(free, user, |u| place(lower + u.exp(), lower, infinity, u));
            }
            Self::Below(upper) => {
                map(free, user, |u| place(upper - u.exp(), -infinity, upper, u));
            }
            Self::Between(lower, upper) => map(free, user, |u| {
                // Measuring from the nearer bound keeps the precision there.
                let (width, odds) = (upper - lower, (-u.abs()).exp());
                let gap = width * odds / (1.0 + odds);
                let value = if u < 0.0 { lower + gap } else { upper - gap };
                place(value, lower, upper, (gap / (1.0 + odds)).ln())
            }),
            Self::Ordered | Self::PositiveOrdered => {
                let mut last = self.ordered_floor();
                map(free, user, |u| {
                    let is_free = last == -infinity;
                    last = if is_free { u } else { place(last + u.exp(), last, infinity, u) };
                    last
                });
            }
            Self::Simplex => return constrain_simplex(free, user),
            Self::CholeskyCorr => return matrix::constrain_cholesky_corr(free, user),
            Self::Covariance => return matrix::constrain_covariance(free, user),
        }
        log_jacobian
    }

    /// The inverse of `constrain`, for values that it `contains`. Edges map to infinities or NaN.
    pub(super) fn unconstrain(self, user: &[f64], free: &mut [f64]) {
        match self {
            Self::Free => free.copy_from_slice(user),
            Self::Above(lower) => map(user, free, |x| (x - lower).ln()),
            Self::Below(upper) => map(user, free, |x| (upper - x).ln()),
            Self::Between(lower, upper) => map(user, free, |x| ((x - lower) / (upper - x)).ln()),
            Self::Ordered | Self::PositiveOrdered => {
                let mut last = self.ordered_floor();
                map(user, free, |x| {
                    let previous = std::mem::replace(&mut last, x);
                    if previous == f64::NEG_INFINITY { x } else { (x - previous).ln() }
                });
            }
            Self::Simplex => unconstrain_simplex(user, free),
            Self::CholeskyCorr => matrix::unconstrain_cholesky_corr(user, free),
            Self::Covariance => matrix::unconstrain_covariance(user, free),
        }
    }

    /// Turns `slope`, a gradient with respect to `user`, into one with respect to `free`, and adds
    /// the gradient of the log Jacobian.
    pub(super) fn pull_back(self, free: &[f64], user: &[f64], slope: &[f64], out: &mut [f64]) {
        let elements = user.iter().zip(slope).zip(&mut *out);
        match self {
            Self::Free => out.copy_from_slice(slope),
            Self::Above(bound) | Self::Below(bound) => {
                elements.for_each(|((x, slope), out)| *out = slope * (x - bound) + 1.0);
            }
            Self::Between(lower, upper) => elements.for_each(|((x, slope), out)| {
                let (below, above) = (x - lower, upper - x);
                *out = (slope * below * above + above - below) / (upper - lower);
            }),
            Self::Ordered | Self::PositiveOrdered => {
                let mut later = 0.0;
                for index in (0..user.len()).rev() {
                    later += slope[index];
                    let is_free = index == 0 && self == Self::Ordered;
                    out[index] = if is_free { later } else { later * free[index].exp() + 1.0 };
                }
            }
            Self::Simplex => pull_back_simplex(user, slope, out),
            Self::CholeskyCorr => matrix::pull_back_cholesky_corr(free, user, slope, out),
            Self::Covariance => matrix::pull_back_covariance(free, slope, out),
        }
    }

    fn ordered_floor(self) -> f64 {
        if self == Self::PositiveOrdered { 0.0 } else { f64::NEG_INFINITY }
    }
}

fn map(from: &[f64], to: &mut [f64], mut function: impl FnMut(f64) -> f64) {
    to.iter_mut().zip(from).for_each(|(to, &from)| *to = function(from));
}

/// A simplex is the softmax of logits that sum to zero. A Householder reflection carries the free
/// values to those logits without distortion, so that no element is special.
///
/// Returns the multiples of the free values' sum that go to each leading logit and to the last.
fn reflection(length: usize) -> (f64, f64) {
    let root = (length as f64).sqrt();
    (-1.0 / (length as f64 + root), -1.0 / root)
}

fn constrain_simplex(free: &[f64], user: &mut [f64]) -> f64 {
    let (leading, last) = reflection(user.len());
    let sum: f64 = free.iter().sum();
    map(free, user, |u| u + leading * sum);
    user[free.len()] = last * sum;

    let top = user.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    user.iter_mut().for_each(|logit| *logit = (*logit - top).exp());
    let total: f64 = user.iter().sum();
    user.iter_mut().for_each(|share| *share /= total);
    if user.contains(&0.0) {
        return f64::NEG_INFINITY;
    }
    let length = user.len() as f64;
    0.5 * length.ln() - length * (top + total.ln())
}

fn unconstrain_simplex(user: &[f64], free: &mut [f64]) {
    let (leading, last) = reflection(user.len());
    let centre = user.iter().map(|share| share.ln()).sum::<f64>() / user.len() as f64;
    let sum = (user[free.len()].ln() - centre) / last;
    map(user, free, |share| share.ln() - centre - leading * sum);
}

fn pull_back_simplex(user: &[f64], slope: &[f64], out: &mut [f64]) {
    let (leading, last) = reflection(user.len());
    let mean_slope: f64 = user.iter().zip(slope).map(|(share, slope)| share * slope).sum();
    let offset = mean_slope + user.len() as f64;
    let by_logit = |index: usize| user[index] * (slope[index] - offset) + 1.0;
    let shared = leading * (0..out.len()).map(by_logit).sum::<f64>() + last * by_logit(out.len());
    out.iter_mut().enumerate().for_each(|(index, out)| *out = by_logit(index) + shared);
}
