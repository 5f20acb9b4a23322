//! Branch-free elementary functions, for use inside dispatched loops.
//!
//! Every `if` here chooses between values that are already computed, and so becomes a blend.

use super::Isa;
use crate::coefficients::{COS, EXP, LOG, SIN};
use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI, LN_2, LOG2_E};

/// `log(2)` in two parts; the first is short, so that its product with any exponent is exact.
const LN_2_HIGH: f64 = f64::from_bits(LN_2.to_bits() & !0x1f_ffff);
const LN_2_LOW: f64 = 1.908_214_929_270_587_7e-10;
const TWO_52: f64 = (1u64 << 52) as f64;
/// Adding this rounds a number to an integer, which lands in the low bits of the sum.
pub const ROUNDER: f64 = 1.5 * TWO_52;

/// The smaller of the two, or `x` if it is NaN.
#[inline(always)]
pub(crate) fn at_most(x: f64, limit: f64) -> f64 {
    if x > limit { limit } else { x }
}

/// The larger of the two, or `x` if it is NaN.
#[inline(always)]
pub(crate) fn at_least(x: f64, limit: f64) -> f64 {
    if x < limit { limit } else { x }
}

/// `2^k` from the low 12 bits of `k`.
#[inline(always)]
fn power_of_two(k: u64) -> f64 {
    f64::from_bits((k << 52).wrapping_add(1f64.to_bits()))
}

/// `x * 2^k`, in two steps so that results can overflow or be subnormal.
#[inline(always)]
fn scale(x: f64, k: u64) -> f64 {
    let half = k >> 1;
    x * power_of_two(half) * power_of_two(k.wrapping_sub(half))
}

/// The integer `k` and the `m` in `[sqrt(1/2), sqrt(2))` with `x = 2^k m`, for positive normal `x`.
#[inline(always)]
fn split(x: f64) -> (f64, f64) {
    let lowest = FRAC_1_SQRT_2.to_bits();
    let shifted = x.to_bits().wrapping_add(1f64.to_bits() - lowest);
    let k = f64::from_bits(shifted >> 52 | TWO_52.to_bits()) - (TWO_52 + 1023.0);
    (k, f64::from_bits((shifted & ((1 << 52) - 1)) + lowest))
}

/// `value` if `x` is positive and finite, and otherwise the logarithm of `x`.
#[inline(always)]
fn with_log_edges(x: f64, value: f64) -> f64 {
    let value = if x < f64::INFINITY { value } else { x };
    let value = if x == 0.0 { f64::NEG_INFINITY } else { value };
    if x < 0.0 { f64::NAN } else { value }
}

impl Isa {
    /// The integer `k`, in the low bits, and the `r` with `x = k log(2) + r`.
    #[inline(always)]
    fn reduce(self, x: f64) -> (u64, f64) {
        let rounded = self.mul_add(x, LOG2_E, ROUNDER);
        let k = rounded - ROUNDER;
        (rounded.to_bits(), self.mul_add(k, -LN_2_LOW, self.mul_add(k, -LN_2_HIGH, x)))
    }

    /// `e^r - 1` for a reduced argument.
    #[inline(always)]
    fn expm1_reduced(self, r: f64) -> f64 {
        self.mul_add(self.interleaved::<2, _>(r, &EXP), r * r, r)
    }

    /// `e^x`.
    #[inline(always)]
    pub fn exp(self, x: f64) -> f64 {
        let (k, r) = self.reduce(at_least(at_most(x, 710.0), -746.0));
        scale(1.0 + self.expm1_reduced(r), k)
    }

    /// `e^x - 1`.
    #[inline(always)]
    pub fn expm1(self, x: f64) -> f64 {
        let (k, r) = self.reduce(at_least(at_most(x, 710.0), -40.0));
        let reduced = self.expm1_reduced(r);
        // Half of 2^k is finite where 2^k may not be.
        let half = power_of_two(k.wrapping_sub(1));
        let value = 2.0 * self.mul_add(half, reduced, half - 0.5);
        if x.abs() < 1e-17 { x } else { value }
    }

    /// `k log(2) + log(1 + f) + small`, by the series of `2 atanh(f / (2 + f))`.
    #[inline(always)]
    fn log_reduced(self, k: f64, f: f64, small: f64) -> f64 {
        let s = f / (2.0 + f);
        let z = s * s;
        let rest = self.mul_add(z, self.interleaved::<2, _>(z, &LOG), -f);
        let low = self.mul_add(s, rest, self.mul_add(k, LN_2_LOW, small));
        self.mul_add(k, LN_2_HIGH, f + low)
    }

    /// `log(x)` for an `x` known to be positive, finite and not subnormal.
    #[inline(always)]
    pub(crate) fn log_ordinary(self, x: f64) -> f64 {
        let (k, m) = split(x);
        self.log_reduced(k, m - 1.0, -0.0)
    }

    /// `log(x)`.
    #[inline(always)]
    pub fn log(self, x: f64) -> f64 {
        let subnormal = x < f64::MIN_POSITIVE;
        let (k, m) = split(if subnormal { x * TWO_52 } else { x });
        with_log_edges(x, self.log_reduced(if subnormal { k - 52.0 } else { k }, m - 1.0, -0.0))
    }

    /// `log(1 + x)`.
    #[inline(always)]
    pub fn log1p(self, x: f64) -> f64 {
        let sum = 1.0 + x;
        let (k, m) = split(sum);
        let lost = (x - (sum - 1.0)) / sum;
        let (f, lost) = if k == 0.0 { (x, 0.0) } else { (m - 1.0, lost) };
        with_log_edges(sum, self.log_reduced(k, f, lost))
    }

    /// `log(1 + e^x)`.
    #[inline(always)]
    pub fn softplus(self, x: f64) -> f64 {
        let e = self.exp(-x.abs());
        let (k, f) = if e > 0.414 { (1.0, self.mul_add(e, 0.5, -0.5)) } else { (0.0, e) };
        at_least(x, 0.0) + self.log_reduced(k, f, -0.0)
    }

    /// `1 / (1 + e^-x)`.
    #[inline(always)]
    pub fn logistic(self, x: f64) -> f64 {
        let e = self.exp(-x.abs());
        (if x < 0.0 { e } else { 1.0 }) / (1.0 + e)
    }

    /// `tanh(x)`.
    #[inline(always)]
    pub fn tanh(self, x: f64) -> f64 {
        let e = self.expm1(2.0 * at_most(x.abs(), 20.0));
        (e / (e + 2.0)).copysign(x)
    }

    /// `log(1 - e^x)`.
    #[inline(always)]
    pub fn log1m_exp(self, x: f64) -> f64 {
        let (k, r) = self.reduce(at_least(at_most(x, 1.0), -746.0));
        let reduced = self.expm1_reduced(r);
        let (power, far) = (power_of_two(k), scale(1.0 + reduced, k));
        let near = self.mul_add(-power, reduced, 1.0 - power);
        let (rest, lost) =
            if x > -LN_2 { (near, 0.0) } else { (1.0 - far, 1.0 - (1.0 - far) - far) };
        self.log(rest) + self.mul_add(lost, far, lost)
    }

    /// `x^y` for positive `x` that is not subnormal. The error is under `1 + |y| / 4` ulp.
    #[inline(always)]
    pub(crate) fn pow_ordinary(self, x: f64, y: f64) -> f64 {
        // Products of these halves are exact.
        let top_half = |x: f64| f64::from_bits(x.to_bits() & !0 << 27);
        let (k, m) = split(x);
        let f = m - 1.0;
        let s = f / (2.0 + f);
        let rest = s * self.mul_add(s * s, self.polynomial(s * s, &LOG), -f);
        let log_high = top_half(self.mul_add(k, LN_2_HIGH, f) + rest);
        let log_low = self.mul_add(k, LN_2_LOW, self.mul_add(k, LN_2_HIGH, -log_high) + f + rest);
        let high = top_half(y) * log_high;
        let low = self.mul_add(y - top_half(y), log_high, y * log_low);
        let (k, r) = self.reduce(at_least(at_most(high, 711.0), -747.0));
        scale(1.0 + self.expm1_reduced(r + low), k)
    }

    /// `sin(x + turns * pi / 2)` for `|x| <= 1e5`.
    #[inline(always)]
    fn turned_sin(self, x: f64, turns: u64) -> f64 {
        /// `pi / 2` in parts; all but the last are short, for exact products.
        const PARTS: [f64; 3] =
            [1.570_796_326_734_125_6, 6.077_100_506_303_966e-11, 2.022_266_248_795_950_6e-21];
        let rounded = self.mul_add(x, FRAC_2_PI, ROUNDER);
        let mut r = x;
        for part in PARTS {
            r = self.mul_add(rounded - ROUNDER, -part, r);
        }
        let quadrant = rounded.to_bits().wrapping_add(turns);
        let (sin, cos) = self.sin_cos_reduced(r);
        let value = if quadrant & 1 == 0 { sin } else { cos };
        f64::from_bits(value.to_bits() ^ (quadrant >> 1) << 63)
    }

    #[inline(always)]
    pub(crate) fn sin_ordinary(self, x: f64) -> f64 {
        self.turned_sin(x.abs(), 2 * u64::from(x.is_sign_negative()))
    }

    #[inline(always)]
    pub(crate) fn cos_ordinary(self, x: f64) -> f64 {
        self.turned_sin(x, 1)
    }

    /// The sine and cosine of an angle within `pi / 4` of zero.
    #[inline(always)]
    pub(crate) fn sin_cos_reduced(self, r: f64) -> (f64, f64) {
        let z = r * r;
        let sin = self.mul_add(self.polynomial(z, &SIN), z * r, r);
        let cos = self.mul_add(self.mul_add(self.polynomial(z, &COS), z, -0.5), z, 1.0);
        (sin, cos)
    }
}
