//! What the incomplete gamma and beta functions share: their result, and three bounded methods.

use super::dual::Dual;
use super::elementary::log1m_exp;
use crate::coefficients::GAUSS_LEGENDRE;

/// From this shape on, series converge slowly and the density is smooth enough for quadrature.
pub const LARGE_SHAPE: f64 = 100.0;
/// Several times what any series or fraction needs below [`LARGE_SHAPE`].
const MAX_TERMS: u32 = 1000;

/// One tail of a distribution on its unbounded scale: `log(x)` for a gamma, `logit(x)` for a beta.
#[derive(Clone, Copy, Debug)]
pub struct Tail<const N: usize> {
    pub upper: bool,
    pub log_p: Dual<N>,
    /// The log of the density over the probability. Far out it cannot be had by subtraction.
    pub log_hazard: f64,
}

impl<const N: usize> Tail<N> {
    /// A tail whose probability does not vary with any argument.
    pub fn fixed(upper: bool, log_p: f64) -> Self {
        Self { upper, log_p: log_p.into(), log_hazard: f64::NEG_INFINITY }
    }

    pub fn empty(upper: bool) -> Self {
        Self::fixed(upper, f64::NEG_INFINITY)
    }

    pub fn invalid() -> Self {
        let log_p = Dual { value: f64::NAN, slopes: [f64::NAN; N] };
        Self { upper: false, log_p, log_hazard: f64::NAN }
    }

    /// The tail whose probability is the density times a ratio.
    pub fn from_ratio(upper: bool, log_density: Dual<N>, log_ratio: Dual<N>) -> Self {
        Self { upper, log_p: log_density + log_ratio, log_hazard: -log_ratio.value }
    }

    /// This tail or its complement.
    pub fn side(self, upper: bool) -> Self {
        if upper == self.upper {
            return self;
        }
        let other = log1m_exp(self.log_p.value);
        let log_odds = self.log_p.value - other;
        if other == f64::NEG_INFINITY {
            return Self::empty(upper);
        }
        let log_p = self.log_p.chain(other, || -log_odds.exp());
        Self { upper, log_p, log_hazard: self.log_hazard + log_odds }
    }

    /// The derivative of `log_p` in a variable, given the log of its derivative in the unbounded one.
    pub fn slope(self, log_jacobian: f64) -> f64 {
        if self.log_hazard == f64::NEG_INFINITY {
            return 0.0;
        }
        let size = (self.log_hazard - log_jacobian).exp();
        if self.upper { -size } else { size }
    }
}

/// `term(1) + term(2) + ...`
pub fn series<const N: usize>(mut term: impl FnMut(f64) -> Dual<N>) -> Dual<N> {
    let mut total = term(1.0);
    for n in 2..MAX_TERMS {
        let next = term(f64::from(n));
        total = total + next;
        if !next.matters_to(total) {
            break;
        }
    }
    total
}

/// `start + a1 / (b1 + a2 / (b2 + ...))`, where `term(n)` is `(an, bn)`. Steed's method sums
/// differences that shrink without rounding noise, so derivatives converge too.
pub fn continued_fraction<const N: usize>(
    start: Dual<N>,
    term: impl Fn(f64) -> (Dual<N>, Dual<N>),
) -> Dual<N> {
    let (a, mut denominator) = term(1.0);
    let mut change = a / denominator;
    let mut total = start + change;
    for n in 2..MAX_TERMS {
        if !change.matters_to(total) {
            break;
        }
        let (a, b) = term(f64::from(n));
        let ratio = a / denominator;
        denominator = b + ratio;
        change = change * (ratio / denominator) * -1.0;
        total = total + change;
    }
    total
}

/// The integral of `exp(-decay(s))` over positive `s`, where `decay` is convex and starts as
/// `rate s + curvature s^2 / 2`.
pub fn integrate_decay<const N: usize>(
    rate: f64,
    curvature: f64,
    decay: impl Fn(f64) -> Dual<N>,
) -> Dual<N> {
    /// `exp(-DEPTH)` is negligible.
    const DEPTH: f64 = 40.0;
    let half_rate = 0.5 * rate;
    let mut end = DEPTH / (half_rate + half_rate.hypot((0.5 * DEPTH).sqrt() * curvature.sqrt()));
    // By convexity, stretching in proportion reaches the depth.
    end *= (DEPTH / decay(end).value).max(1.0);
    let add = |total: Dual<N>, &(node, weight): &(f64, f64)| {
        total + (decay(node * end) * -1.0).exp() * weight
    };
    GAUSS_LEGENDRE.iter().fold(0.0.into(), add) * end
}
