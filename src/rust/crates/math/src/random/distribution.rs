//! The distributions that are drawn one value at a time, with R's rules for their arguments.

use super::{Rng, continuous, discrete};
use crate::special::elementary::log1p;
use std::f64::consts::PI;

/// A family of distributions. Each variant lists its parameters in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Distribution {
    /// `shape, scale`
    Gamma,
    /// `a, b`
    Beta,
    /// `size, prob`
    Binomial,
    /// `mean`
    Poisson,
    /// `size, prob`
    NegativeBinomial,
    /// `size, mu`
    NegativeBinomialMean,
    /// `prob`; counts the failures.
    Geometric,
    /// `m, n, k`: the white balls among `k` drawn from `m` white and `n` black.
    Hypergeometric,
    /// `df`
    ChiSquared,
    /// `df`
    StudentT,
    /// `df1, df2`
    F,
    /// `location, scale`
    Cauchy,
    /// `location, scale`
    Logistic,
    /// `shape, scale`
    Weibull,
    /// `lower, upper, mean, sd`
    TruncatedNormal,
    /// `n`; uniform on `1..=n`.
    Index,
}

/// The largest population that R's `sample.int` accepts.
const LARGEST_INDEX: f64 = 4.5e15;

fn is_positive(x: f64) -> bool {
    x > 0.0 && x < f64::INFINITY
}

fn is_non_negative(x: f64) -> bool {
    (0.0..f64::INFINITY).contains(&x)
}

/// Avoids `floor`, which is a library call on baseline x86-64.
fn is_count(x: f64) -> bool {
    is_non_negative(x) && (x as i64 as f64 == x || x > LARGEST_INDEX)
}

impl Distribution {
    /// Every family.
    pub const ALL: [Self; 16] = [
        Self::Gamma,
        Self::Beta,
        Self::Binomial,
        Self::Poisson,
        Self::NegativeBinomial,
        Self::NegativeBinomialMean,
        Self::Geometric,
        Self::Hypergeometric,
        Self::ChiSquared,
        Self::StudentT,
        Self::F,
        Self::Cauchy,
        Self::Logistic,
        Self::Weibull,
        Self::TruncatedNormal,
        Self::Index,
    ];

    /// The number of parameters.
    pub const fn arity(self) -> usize {
        match self {
            Self::Poisson | Self::Geometric | Self::ChiSquared | Self::StudentT | Self::Index => 1,
            Self::Hypergeometric => 3,
            Self::TruncatedNormal => 4,
            _ => 2,
        }
    }

    /// One draw, or NaN if the parameters are invalid or there are not `arity` of them.
    #[inline]
    pub fn draw(self, rng: &mut Rng, parameters: &[f64]) -> f64 {
        match (self, parameters) {
            (Self::Gamma, &[shape, scale]) => gamma(rng, shape, scale),
            (Self::Beta, &[a, b]) if a >= 0.0 && b >= 0.0 => continuous::beta(rng, a, b),
            (Self::Binomial, &[size, prob]) if is_count(size) && (0.0..=1.0).contains(&prob) => {
                discrete::binomial(rng, size, prob)
            }
            (Self::Poisson, &[mean]) => poisson(rng, mean),
            (Self::NegativeBinomial, &[size, prob]) if size > 0.0 && prob > 0.0 && prob <= 1.0 => {
                let mean = gamma(rng, size.min(f64::MAX / 2.0), (1.0 - prob) / prob);
                poisson(rng, mean)
            }
            (Self::NegativeBinomialMean, &[size, mu]) if size > 0.0 && is_non_negative(mu) => {
                let mean = mu * continuous::unit_mean_gamma(rng, size);
                poisson(rng, mean)
            }
            (Self::Geometric, &[prob]) if prob > 0.0 && prob <= 1.0 => {
                (rng.exponential() / -log1p(-prob)).floor()
            }
            (Self::Hypergeometric, &[m, n, k]) => {
                let [m, n, k] = [m, n, k].map(f64::round_ties_even);
                let valid = m >= 0.0 && n >= 0.0 && k >= 0.0 && k <= m + n && (m + n).is_finite();
                if valid { discrete::hypergeometric(rng, m, n, k) } else { f64::NAN }
            }
            (Self::ChiSquared, &[df]) if is_non_negative(df) => gamma(rng, df / 2.0, 2.0),
            (Self::StudentT, &[df]) if df > 0.0 => {
                rng.normal() / continuous::unit_mean_gamma(rng, df / 2.0).sqrt()
            }
            (Self::F, &[df1, df2]) if df1 > 0.0 && df2 > 0.0 => {
                continuous::unit_mean_gamma(rng, df1 / 2.0)
                    / continuous::unit_mean_gamma(rng, df2 / 2.0)
            }
            (Self::Cauchy, &[location, scale]) if is_non_negative(scale) => {
                location + scale * (PI * (rng.uniform() - 0.5)).tan()
            }
            (Self::Logistic, &[location, scale]) if scale.is_finite() => {
                let u = rng.uniform();
                location + scale * (u / (1.0 - u)).ln()
            }
            (Self::Weibull, &[_, 0.0]) => 0.0,
            (Self::Weibull, &[shape, scale]) if is_positive(shape) && is_positive(scale) => {
                scale * rng.exponential().powf(1.0 / shape)
            }
            (Self::TruncatedNormal, &[lower, upper, mean, sd])
                if lower < upper && mean.is_finite() && is_non_negative(sd) =>
            {
                continuous::truncated_normal(rng, lower, upper, mean, sd)
            }
            (Self::Index, &[n]) if (1.0..=LARGEST_INDEX).contains(&n) => {
                (rng.below_u64(n as i64 as u64) as i64 + 1) as f64
            }
            _ => f64::NAN,
        }
    }
}

#[inline]
fn gamma(rng: &mut Rng, shape: f64, scale: f64) -> f64 {
    if is_positive(shape) && is_positive(scale) {
        continuous::gamma(rng, shape) * scale
    } else if shape.is_nan() || scale.is_nan() {
        f64::NAN
    } else if shape == 0.0 || scale == 0.0 {
        0.0
    } else if shape < 0.0 || scale < 0.0 {
        f64::NAN
    } else {
        f64::INFINITY
    }
}

#[inline]
fn poisson(rng: &mut Rng, mean: f64) -> f64 {
    if is_non_negative(mean) { discrete::poisson(rng, mean) } else { f64::NAN }
}
