//! The branch-free normal distribution function, as `exp(-z^2 / 2)` times a smooth factor.

use super::Isa;
use super::elementary::at_most;
use crate::coefficients::NORMAL_TAIL;

impl Isa {
    /// `pnorm(-a) exp(a^2 / 2)` for `a >= 0`.
    #[inline(always)]
    pub(crate) fn scaled_normal_tail(self, a: f64) -> f64 {
        let inverse = 1.0 / (a + 5.0);
        let u = at_most(a - 5.0, f64::MAX) * inverse;
        // The quotient makes the value at 0 exactly a half.
        self.interleaved::<4, _>(u, &NORMAL_TAIL)
            * (inverse * (2.5 / self.interleaved::<4, _>(-1.0, &NORMAL_TAIL)))
    }

    /// `exp(-z^2 / 2)` as an exactly computed exponent and a factor near 1.
    #[inline(always)]
    pub(crate) fn gaussian_parts(self, z: f64) -> (f64, f64) {
        let size = at_most(z.abs(), 40.0);
        let high = f64::from_bits(size.to_bits() & !0 << 27);
        let low = -0.5 * (size - high) * (size + high);
        (-0.5 * high * high, self.polynomial(low, &[1.0, 1.0, 0.5, 1.0 / 6.0]))
    }

    /// The tail beyond `|z|`, and its scaled form.
    #[inline(always)]
    fn normal_tails(self, z: f64) -> (f64, f64) {
        let (exponent, correction) = self.gaussian_parts(z);
        let scaled = self.scaled_normal_tail(z.abs());
        (self.exp(exponent) * (correction * scaled), scaled)
    }

    #[inline(always)]
    pub(crate) fn normal_cdf(self, z: f64) -> f64 {
        let (tail, _) = self.normal_tails(z);
        if z < 0.0 { tail } else { 1.0 - tail }
    }

    #[inline(always)]
    pub(crate) fn normal_log_cdf(self, z: f64) -> f64 {
        let (tail, scaled) = self.normal_tails(z);
        let lost = 1.0 - (1.0 - tail) - tail;
        let (factor, term) = if z < 0.0 {
            (scaled, -0.5 * z * z)
        } else {
            (1.0 - tail, self.mul_add(lost, tail, lost))
        };
        self.log(factor) + term
    }
}
