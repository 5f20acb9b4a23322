//! Branch-free `lgamma` and `digamma`, for positive finite arguments that are not subnormal.

use super::Isa;
use super::elementary::ROUNDER;
use crate::coefficients::{DIGAMMA_TAIL, LGAMMA};
use crate::special::stirling::{ASYMPTOTIC, LN_SQRT_2PI, stirling_error};

impl Isa {
    /// `lgamma(2 + t)` for `|t| <= 1/2`.
    #[inline(always)]
    pub(crate) fn lgamma_near_two(self, t: f64) -> f64 {
        t * self.interleaved::<4, _>(t, &LGAMMA)
    }

    /// `lgamma(x)` for `x >= ASYMPTOTIC`, given its logarithm.
    #[inline(always)]
    pub(crate) fn lgamma_large(self, x: f64, log: f64) -> f64 {
        self.mul_add(x - 0.5, log - 1.0, (LN_SQRT_2PI - 0.5) + stirling_error(self, x))
    }

    #[inline(always)]
    pub(crate) fn lgamma_positive(self, x: f64) -> f64 {
        let nearest = (x + ROUNDER) - ROUNDER;
        let t = x - nearest;
        // The factors by which the recurrence leads from 2 + t up or down to x.
        let mut product = if nearest == 0.0 { self.mul_add(x, x, x) } else { 1.0 };
        product = if nearest == 1.0 { x } else { product };
        for i in 2..ASYMPTOTIC as i32 {
            product *= if nearest > f64::from(i) { t + f64::from(i) } else { 1.0 };
        }
        let log = self.log_ordinary(if x < ASYMPTOTIC { product } else { x });
        let small = self.lgamma_near_two(t) + if x < 1.5 { -log } else { log };
        let large = self.lgamma_large(x, log);
        if x < ASYMPTOTIC { small } else { large }
    }

    /// `log(x) - digamma(x)` for `x >= ASYMPTOTIC`.
    #[inline(always)]
    pub(crate) fn digamma_deficit(self, x: f64) -> f64 {
        let inverse = 1.0 / x;
        inverse * self.mul_add(inverse, self.polynomial(inverse * inverse, &DIGAMMA_TAIL), 0.5)
    }

    /// Near its zero at 1.46 the error is absolute, a few times 1e-16.
    #[inline(always)]
    pub(crate) fn digamma_positive(self, x: f64) -> f64 {
        // The sum of 1 / (x + i) for i from 0 to 7, with terms paired from the two ends.
        let w = x * (x + 7.0);
        let (outer, inner) = (w * (w + 12.0), (w + 6.0) * (w + 10.0));
        let numerator = self.mul_add(w + 6.0, inner, (w + 8.0) * outer);
        let steps = self.mul_add(4.0, x, 14.0) * numerator / (outer * inner);
        let (x, steps) = if x < ASYMPTOTIC { (x + ASYMPTOTIC, steps) } else { (x, 0.0) };
        self.log_ordinary(x) - steps - self.digamma_deficit(x)
    }
}
