//! Quantiles from log probabilities, by inverting the distribution functions in bounded time.

use super::elementary::log1m_exp;
use super::gamma::lgamma1p;
use super::incomplete_beta::Point;
use super::tail::Tail;
use super::{incomplete_gamma, normal, student};
use std::f64::consts::LN_2;

/// The same probability as that of a tail with at most half the mass.
fn smaller_tail(log_p: f64, upper: bool) -> (f64, bool) {
    if log_p > -LN_2 { (log1m_exp(log_p), !upper) } else { (log_p, upper) }
}

fn normal_score(log_p: f64, upper: bool) -> f64 {
    if upper { -normal::quantile_of_log(log_p) } else { normal::quantile_of_log(log_p) }
}

/// The `v >= 0` at which a tail has this log probability. The tail's unbounded variable is
/// `power * log(v)`; it is concave in that, so Newton's method rarely needs its bisection guard.
fn invert(
    log_p: f64,
    upper: bool,
    guess: f64,
    power: f64,
    tail: impl Fn(f64, bool) -> Tail<0>,
) -> f64 {
    const LEAST: f64 = f64::from_bits(1);
    let (log_p, upper) = smaller_tail(log_p, upper);
    if log_p == f64::NEG_INFINITY {
        return if upper { f64::INFINITY } else { 0.0 };
    }
    let (mut low, mut high) = (0.0, f64::INFINITY);
    let (mut v, mut last_step) = (if guess.is_nan() { 1.0 } else { guess }, f64::INFINITY);
    for _ in 0..200 {
        v = v.clamp(LEAST, f64::MAX);
        let tail = tail(v, upper);
        let miss = log_p - tail.log_p.value;
        *(if (miss > 0.0) == upper { &mut high } else { &mut low }) = v;
        if high == LEAST || low == f64::MAX {
            return if high == LEAST { 0.0 } else { f64::INFINITY };
        }
        let step = miss / (power * tail.slope(0.0));
        let next = v * step.exp();
        if miss.abs() < 1e-14 * -log_p || step.abs() < 4.0 * f64::EPSILON {
            return if step.is_finite() { next } else { v };
        }
        let (from, to) = (low.max(LEAST), high.min(f64::MAX));
        let is_inside = (next > low || low == 0.0) && (next < high || high == f64::INFINITY);
        let is_bracketed = low > 0.0 && high < f64::INFINITY;
        if is_inside && (step.abs() < 0.75 * last_step || !is_bracketed && step.abs() < 0.5) {
            (v, last_step) = (next, step.abs());
        } else {
            // Positive doubles are ordered as their bits are, and about as their logarithms.
            let middle = f64::from_bits(from.to_bits().midpoint(to.to_bits()));
            if middle == low {
                break;
            }
            (v, last_step) = (middle, f64::INFINITY);
        }
    }
    v
}

pub fn gamma(log_p: f64, shape: f64, upper: bool) -> f64 {
    let (small, side) = smaller_tail(log_p, upper);
    if log_p > 0.0 || (shape < 0.0 && small.is_finite()) {
        return f64::NAN;
    } else if (shape == 0.0 || shape == f64::INFINITY) && small.is_finite() {
        return shape;
    }
    // Wilson and Hilferty's cube, held between bounds that are sharp in the two far tails.
    let root = 1.0 - 1.0 / (9.0 * shape) + normal_score(log_p, upper) / (3.0 * shape.sqrt());
    let least = ((if upper { log1m_exp(log_p) } else { log_p } + lgamma1p(shape)) / shape).exp();
    let most = shape + (-2.0 * small * shape).sqrt() - small;
    let guess = (shape * root.powi(3)).max(least.min(shape)).min(most);
    invert(small, side, guess, 1.0, |x, upper| incomplete_gamma::tail(x, shape, upper))
}

pub fn beta(log_p: f64, a: f64, b: f64, upper: bool) -> f64 {
    let (small, side) = smaller_tail(log_p, upper);
    if log_p > 0.0 || a < 0.0 || b < 0.0 {
        return f64::NAN;
    } else if small == f64::NEG_INFINITY {
        return f64::from(side);
    } else if a == 0.0 && b == 0.0 {
        return if small == -LN_2 { 0.5 } else { f64::from(side) };
    } else if a == 0.0 || b == 0.0 || a + b == f64::INFINITY {
        return if a == b { 0.5 } else { 1.0 / (1.0 + b / a) };
    }
    let spread = normal_score(log_p, upper) * (1.0 / a + 1.0 / b).sqrt();
    let point = |odds: f64| Point::from_odds(odds, odds.ln());
    let tail = |odds, upper| point(odds).tail(a.into(), b.into(), upper);
    point(invert(small, side, a / b * spread.clamp(-3.0, 3.0).exp(), 1.0, tail)).x
}

pub fn student(log_p: f64, df: f64) -> f64 {
    let z = normal::quantile_of_log(log_p);
    if df <= 0.0 && z.is_finite() {
        return f64::NAN;
    } else if df == f64::INFINITY || !z.is_finite() {
        return z;
    }
    let log_both = (smaller_tail(log_p, false).0 + LN_2).min(0.0);
    let guess = z.abs() * (1.0 + (z * z + 1.0) / (4.0 * df));
    invert(log_both, true, guess, 2.0, |t, beyond| student::two_sided(t, df.into(), beyond))
        .copysign(z)
}

/// A distribution on the whole numbers from 0 to `largest`.
struct Counts<F> {
    mean: f64,
    variance: f64,
    largest: f64,
    /// The log of the lower tail up to a count, or of the upper tail beyond it.
    log_cdf: F,
}

impl<F: Fn(f64, bool) -> f64> Counts<F> {
    /// The least count whose distribution function reaches the probability.
    fn quantile(&self, log_p: f64, upper: bool) -> f64 {
        let (small, side) = smaller_tail(log_p, upper);
        if log_p > 0.0 {
            return f64::NAN;
        } else if small == f64::NEG_INFINITY {
            return if side { self.largest } else { 0.0 };
        }
        // The distribution function's own values must map back to their counts, even after
        // rounding as plain probabilities.
        let was_plain = (log_p.exp().ln() - log_p).abs() <= -f64::EPSILON * log_p;
        let slack = -1e-13 * log_p + if was_plain { f64::EPSILON / 4.0 } else { 0.0 };
        let reaches = |k: f64| {
            let excess = || (self.log_cdf)(k, upper) - log_p;
            k >= self.largest
                || k >= 0.0 && if upper { excess() <= slack } else { excess() >= -slack }
        };
        let guess = self.mean + self.variance.sqrt() * normal_score(log_p, upper);
        let mut high =
            if guess > 0.0 { guess.round().min(self.largest).min(f64::MAX) } else { 0.0 };
        let mut stride = (high * f64::EPSILON).ceil().max(1.0);
        let mut low = high - stride;
        while !reaches(high) {
            (low, high, stride) = (high, (high + stride).min(self.largest), 4.0 * stride);
        }
        while reaches(low) {
            (low, high, stride) = ((low - stride).max(-1.0), low, 4.0 * stride);
        }
        loop {
            let middle = low.midpoint(high).floor();
            if middle <= low || middle >= high {
                return high;
            }
            *(if reaches(middle) { &mut high } else { &mut low }) = middle;
        }
    }
}

pub fn poisson(log_p: f64, mean: f64, upper: bool) -> f64 {
    if !(0.0..f64::INFINITY).contains(&mean) {
        return f64::NAN;
    }
    let largest = if mean == 0.0 { 0.0 } else { f64::INFINITY };
    let log_cdf = |k, upper: bool| incomplete_gamma::log_cdf(mean, k + 1.0, !upper);
    Counts { mean, variance: mean, largest, log_cdf }.quantile(log_p, upper)
}

pub fn binomial(log_p: f64, size: f64, prob: f64, upper: bool) -> f64 {
    let size = size.round_ties_even();
    if !(0.0..f64::INFINITY).contains(&size) || !(0.0..=1.0).contains(&prob) {
        return f64::NAN;
    }
    let (mean, point) = (size * prob, Point::new(prob));
    let log_cdf = |k, upper: bool| point.log_cdf(k + 1.0, size - k, !upper);
    Counts { mean, variance: mean * (1.0 - prob), largest: size, log_cdf }.quantile(log_p, upper)
}

pub fn negative_binomial(log_p: f64, size: f64, prob: f64, upper: bool) -> f64 {
    if size < 0.0 || !(0.0..=1.0).contains(&prob) || (prob == 0.0 && size > 0.0) {
        return f64::NAN;
    }
    let (mean, point) = (size * (1.0 - prob) / prob, Point::new(prob));
    let largest = if prob == 1.0 || size == 0.0 { 0.0 } else { f64::INFINITY };
    let log_cdf = |k, upper| point.log_cdf(size, k + 1.0, upper);
    Counts { mean, variance: mean / prob, largest, log_cdf }.quantile(log_p, upper)
}
