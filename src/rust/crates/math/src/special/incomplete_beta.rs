//! The beta distribution function on the log scale.

use super::dual::Dual;
use super::elementary::log1p;
use super::gamma::{beta_stirling_error, digamma, digamma_rise, lbeta, lgamma1p, log_rising};
use super::stirling::{ASYMPTOTIC, LN_SQRT_2PI, deviance, expm1mx};
use super::tail::{LARGE_SHAPE, Tail, continued_fraction, integrate_decay, series};
use std::f64::consts::LN_2;

/// A point `x` of the unit interval and `y = 1 - x`, each to full relative precision, with
/// logarithms that outlast their underflow.
#[derive(Clone, Copy, Debug)]
pub struct Point {
    pub x: f64,
    y: f64,
    log_x: f64,
    log_y: f64,
}

impl Point {
    pub fn new(x: f64) -> Self {
        let x = x.clamp(0.0, 1.0);
        Self { x, y: 1.0 - x, log_x: x.ln(), log_y: log1p(-x) }
    }

    /// The point with `x / y = odds`. The logarithm is used where the odds underflow or overflow.
    pub fn from_odds(odds: f64, log_odds: f64) -> Self {
        let small = if odds > 1.0 { 1.0 / odds } else { odds };
        let (y, log_y) = (1.0 / (1.0 + small), -log1p(small));
        let point = Self { x: small * y, y, log_x: log_y - log_odds.abs(), log_y };
        if odds > 1.0 { point.mirrored() } else { point }
    }

    fn mirrored(self) -> Self {
        Self { x: self.y, y: self.x, log_x: self.log_y, log_y: self.log_x }
    }

    /// `a y - b x`, which is positive below the mean.
    fn shortfall<const N: usize>(self, a: Dual<N>, b: Dual<N>) -> Dual<N> {
        a * self.y - b * self.x
    }

    /// The log of `x^a y^b / B(a, b)`, the density of `logit(x)`.
    fn log_density<const N: usize>(self, a: Dual<N>, b: Dual<N>) -> Dual<N> {
        let (p, q) = (a.value, b.value);
        let value = if p.min(q) < ASYMPTOTIC {
            p * self.log_x + q * self.log_y - lbeta(p, q)
        } else {
            let (n, shortfall) = (p + q, self.shortfall(a, b).value);
            0.5 * (p / n * q).ln()
                - LN_SQRT_2PI
                - beta_stirling_error(p, q)
                - deviance(p, n * self.x, -shortfall)
                - deviance(q, n * self.y, shortfall)
        };
        a.chain(value, || self.log_x + digamma_rise(p, q))
            + b.chain(0.0, || self.log_y + digamma_rise(q, p))
    }

    /// The log of `x^a y^b / B(a, b)`, for positive and finite shapes.
    pub fn log_kernel(self, a: f64, b: f64) -> f64 {
        self.log_density::<0>(a.into(), b.into()).value
    }

    /// The lower tail, at a point that is not much above the mean.
    fn lower_tail<const N: usize>(self, a: Dual<N>, b: Dual<N>) -> Tail<N> {
        let Self { x, y, .. } = self;
        let (log_density, shortfall) = (self.log_density(a, b), self.shortfall(a, b));
        if a.value.min(b.value) >= LARGE_SHAPE {
            // log(y e^(x s) + x e^(-y s)), whose linear terms cancel exactly.
            let bend = |s: f64| log1p(y * expm1mx(x * s) + x * expm1mx(-y * s));
            let decay = |s| shortfall * s + (a + b) * bend(s);
            let ratio = integrate_decay(shortfall.value, (a + b).value * x * y, decay);
            return Tail::from_ratio(false, log_density, ratio.ln());
        }
        if a.value < 1.0 {
            // DLMF 8.17.7. Every part vanishes with `a`, as the upper tail does.
            let mut power = Dual::from(1.0);
            let sum = series(|n| {
                power = power * ((b - n) * (-x / n));
                power * (a / (a + n))
            });
            let (p, q) = (a.value, b.value);
            let scale = a
                .chain(log_rising(q, p) - lgamma1p(p), || digamma(p + q) - digamma(1.0 + p))
                + b.chain(0.0, || digamma_rise(q, p));
            let log_p = a * self.log_x + scale + sum.log1p();
            return Tail { upper: false, log_p, log_hazard: log_density.value - log_p.value };
        }
        // DiDonato and Morris (1992), equation 40, ordered so that huge shapes do not overflow.
        let term = |n: f64| {
            let odd = a + (2.0 * n - 1.0);
            let common = (b - n) * x * n;
            let numerator = (a + (n - 1.0)) / odd * ((a + b + (n - 1.0)) * x / odd) * common;
            let drift = (a + n) / (odd + 2.0) * (shortfall + (1.0 + n * (1.0 + y)));
            (numerator, common / odd + drift + n)
        };
        let fraction = continued_fraction(a / (a + 1.0) * (shortfall + 1.0), term);
        Tail::from_ratio(false, log_density, fraction.ln() * -1.0)
    }

    /// Whichever tail can be computed without losing the other.
    fn either_tail<const N: usize>(self, a: Dual<N>, b: Dual<N>) -> Tail<N> {
        let (p, q) = (a.value, b.value);
        if p < 0.0 || q < 0.0 || (p + q + self.x).is_nan() {
            Tail::invalid()
        } else if self.log_x == f64::NEG_INFINITY {
            Tail::empty(false)
        } else if self.log_y == f64::NEG_INFINITY {
            Tail::empty(true)
        } else if p == 0.0 && q == 0.0 {
            Tail::fixed(false, -LN_2)
        } else if p == 0.0 || q == 0.0 || p + q == f64::INFINITY {
            // All the mass is at the mean.
            Tail::empty(if p == q { self.x >= 0.5 } else { self.x >= 1.0 / (1.0 + q / p) })
        } else if self.shortfall(a, b).value > self.x - self.y {
            self.lower_tail(a, b)
        } else {
            Tail { upper: true, ..self.mirrored().lower_tail(b, a) }
        }
    }

    pub fn tail<const N: usize>(self, a: Dual<N>, b: Dual<N>, upper: bool) -> Tail<N> {
        self.either_tail(a, b).side(upper)
    }

    pub fn log_cdf(self, a: f64, b: f64, upper: bool) -> f64 {
        self.tail::<0>(a.into(), b.into(), upper).log_p.value
    }

    pub fn x_slope(self, a: f64, b: f64, upper: bool) -> f64 {
        self.tail::<0>(a.into(), b.into(), upper).slope(self.log_x + self.log_y)
    }

    pub fn a_slope(self, a: f64, b: f64, upper: bool) -> f64 {
        self.tail(Dual::variable(a), b.into(), upper).log_p.slopes[0]
    }

    pub fn b_slope(self, a: f64, b: f64, upper: bool) -> f64 {
        self.mirrored().a_slope(b, a, !upper)
    }
}
