//! Discrete generators, for parameters that are already checked.
//!
//! Parameters usually change at every call, so set-up is short and nothing is cached. Acceptance
//! tests use log factorials for modest counts, and saddle-point densities for huge ones.

use super::Rng;
use crate::special::elementary::log1p;
use crate::special::gamma::lgamma;
use crate::special::stirling::log_poisson;
use std::sync::LazyLock;

/// Below this mean a search up from zero is faster than rejection, which needs at least 10.
pub(super) const SEARCH_BELOW: f64 = 20.0;
/// Beyond this variance the skewness is under 1e-11, and counts are too large to be exact.
const NORMAL_ABOVE: f64 = 1e22;

/// Up to this count, sums of log factorials are right to 1e-9.
const MODEST: f64 = 1e5;

#[inline(always)]
fn log_factorial(k: f64) -> f64 {
    static TABLE: LazyLock<[f64; 2048]> =
        LazyLock::new(|| std::array::from_fn(|k| lgamma(k as f64 + 1.0)));
    TABLE.get(k as u32 as usize).copied().unwrap_or_else(|| lgamma(k + 1.0))
}

/// Rounds down a non-negative number without the library call of baseline x86-64.
#[inline(always)]
fn floor(x: f64) -> f64 {
    if x < 1e18 { x as i64 as f64 } else { x }
}

/// Counts are searched this many at a time, since a mispredicted exit costs more than spare terms.
const STRIDE: usize = 8;
/// `(k, 1 / (k + 1))`, out to where no search has any mass left.
const STEPS: [(f64, f64); 12 * STRIDE] = {
    let mut steps = [(0.0, 0.0); 12 * STRIDE];
    let mut k = 0;
    while k < steps.len() {
        steps[k] = (k as f64, 1.0 / (k + 1) as f64);
        k += 1;
    }
    steps
};

/// Inversion by search, for a small mean. `log_zero` gives the log probability of 0, and
/// `growth(k) / (k + 1)` is the probability of `k + 1` over that of `k`.
#[inline(always)]
fn search(
    rng: &mut Rng,
    mean: f64,
    log_zero: impl Fn() -> f64,
    growth: impl Fn(f64) -> f64,
) -> f64 {
    let mut u = rng.uniform();
    if u <= 1.0 - mean {
        return 0.0;
    }
    // Masses are relative to that of 0, so that summing them need not wait for it.
    let whole = (-log_zero()).exp();
    loop {
        let target = u * whole;
        let (mut count, mut mass, mut total) = (0, 1.0, 0.0);
        for steps in STEPS.as_chunks::<STRIDE>().0 {
            for &(k, reciprocal) in steps {
                total += mass;
                count += i32::from(total < target);
                mass *= growth(k) * reciprocal;
            }
            if total >= target {
                return f64::from(count);
            }
        }
        // Rounding left the target beyond the total mass.
        u = rng.uniform();
    }
}

/// Search, or the transformed rejection of Hörmann (1993), "The transformed rejection method for
/// generating Poisson random variables".
pub fn poisson(rng: &mut Rng, mean: f64) -> f64 {
    if mean < SEARCH_BELOW {
        return search(rng, mean, || -mean, |_| mean);
    }
    if mean > NORMAL_ABOVE {
        return mean + mean.sqrt() * rng.normal();
    }
    let b = 0.931 + 2.53 * mean.sqrt();
    let a = -0.059 + 0.02483 * b;
    loop {
        let (u, v) = (rng.uniform() - 0.5, rng.uniform());
        let edge = 0.5 - u.abs();
        let slope = a / edge;
        let x = mean + ((2.0 * slope + b) * u + 0.43);
        if edge >= 0.07 && (0.9277 - v) * (b - 2.0) >= 3.6224 {
            return floor(x);
        }
        if x < 0.0 || (edge < 0.013 && v > edge) {
            continue;
        }
        let height = v * (1.1239 + 1.1328 / (b - 3.4)) / (slope / edge + b);
        if height.ln() <= poisson_log_mass(floor(x), mean) {
            return floor(x);
        }
    }
}

/// Not inlined, or its logarithms would be hoisted to where every draw pays for them.
#[inline(never)]
fn poisson_log_mass(k: f64, mean: f64) -> f64 {
    if mean <= MODEST { k * mean.ln() - mean - log_factorial(k) } else { log_poisson(k, mean) }
}

pub fn binomial(rng: &mut Rng, n: f64, prob: f64) -> f64 {
    /// Up to here, making each trial costs less than the search's logarithm and its branches.
    const FEW_TRIALS: f64 = 8.0;

    let p = if prob > 0.5 { 1.0 - prob } else { prob };
    let (q, mean) = (1.0 - p, n * p);
    let rarer = if n == 1.0 {
        f64::from(rng.uniform() < p)
    } else if n <= FEW_TRIALS {
        (0..n as u32).map(|_| u32::from(rng.uniform() < p)).sum::<u32>().into()
    } else if mean < SEARCH_BELOW {
        let odds = p / q;
        search(rng, mean, || n * log1p(-p), |k| (n - k) * odds)
    } else if mean > NORMAL_ABOVE {
        mean + (mean * q).sqrt() * rng.normal()
    } else {
        binomial_rejection(rng, n, p)
    };
    if prob > 0.5 { n - rarer } else { rarer }
}

/// The envelope of Hörmann (1993), "The generation of binomial random variates", for `p <= 1/2` and
/// `n p >= 10`.
pub(super) struct Hat {
    mean: f64,
    sd: f64,
    a: f64,
    b: f64,
}

impl Hat {
    #[inline(always)]
    pub fn new(n: f64, p: f64) -> Self {
        let sd = (n * p * (1.0 - p)).sqrt();
        let b = 1.15 + 2.53 * sd;
        Self { mean: n * p, sd, a: -0.0873 + 0.0248 * b + 0.01 * p, b }
    }

    /// For `u` uniform around 0 and `v` uniform, a point under the envelope: a count before it is
    /// rounded down, and a height relative to the probability of the mode.
    #[inline(always)]
    pub fn propose(&self, u: f64, v: f64) -> (f64, f64) {
        let (Self { mean, sd, a, b }, edge) = (self, 0.5 - u.abs());
        let slope = a / edge;
        (mean + ((2.0 * slope + b) * u + 0.5), v * (2.83 + 5.1 / b) * sd / (slope / edge + b))
    }
}

fn binomial_rejection(rng: &mut Rng, n: f64, p: f64) -> f64 {
    let hat = Hat::new(n, p);
    loop {
        let (u, v) = (rng.uniform() - 0.5, rng.uniform());
        let (x, height) = hat.propose(u, v);
        if u.abs() <= 0.43 && (0.92 - v) * hat.b >= 4.2 {
            return floor(x);
        }
        if x >= 0.0 && x < n + 1.0 && height.ln() <= binomial_log_ratio(floor(x), n, p) {
            return floor(x);
        }
    }
}

/// The log probability of `k` relative to that of the mode. Not inlined, as above.
#[inline(never)]
fn binomial_log_ratio(k: f64, n: f64, p: f64) -> f64 {
    let (q, mode) = (1.0 - p, floor((n + 1.0) * p));
    if n <= MODEST {
        let log_orders = |k| log_factorial(k) + log_factorial(n - k);
        return log_orders(mode) - log_orders(k) + (k - mode) * (p / q).ln();
    }
    // Among very many trials the failures' factor is flat, and rounding would make it noise.
    let failures = |k| if p < 1e-15 { 0.0 } else { log_poisson(n - k, n * q) };
    let log_mass = |k| log_poisson(k, n * p) + failures(k);
    log_mass(k) - log_mass(mode)
}

pub fn hypergeometric(rng: &mut Rng, white: f64, black: f64, drawn: f64) -> f64 {
    let total = white + black;
    if drawn > total - drawn {
        return white - hypergeometric(rng, white, black, total - drawn);
    }
    if white > black {
        return drawn - hypergeometric(rng, black, white, drawn);
    }
    // The law is symmetric in the white and the drawn balls, so an urn needs only the fewer.
    let (few, many) = (white.min(drawn), white.max(drawn));
    if few <= 32.0 {
        let mut hits = 0.0;
        for i in 0..few as u32 {
            hits += f64::from(rng.uniform() * (total - f64::from(i)) < many - hits);
        }
        return hits;
    }
    let (p, share) = (many / total, few / total);
    if share < 1e-15 {
        return binomial(rng, few, p);
    }
    let variance = few * p * (1.0 - p) * (1.0 - share) * (total / (total - 1.0));
    if variance > NORMAL_ABOVE {
        return few * p + variance.sqrt() * rng.normal();
    }
    // The four cells of the two-by-two table are Poisson, given its margins.
    let means = [few * p, few * (1.0 - p), many * (1.0 - share), (total - few) * (1.0 - p)];
    let log_mass = |k: f64| -> f64 {
        let cells = [k, few - k, many - k, total - few - many + k];
        if total <= MODEST {
            -cells.into_iter().map(log_factorial).sum::<f64>()
        } else {
            cells.into_iter().zip(means).map(|(cell, mean)| log_poisson(cell, mean)).sum()
        }
    };
    // Stadlober (1990), "The ratio of uniforms approach for generating discrete random variates".
    let peak = log_mass(floor((few + 1.0) * ((many + 1.0) / (total + 2.0))));
    let width = 1.715_527_769_921_413_5 * (variance + 0.5).sqrt() + 0.898_916_162_058_898_8;
    loop {
        let u = rng.uniform();
        let x = few * p + 0.5 + width * (rng.uniform() - 0.5) / u;
        if x >= 0.0 && x < few + 1.0 && 2.0 * u.ln() <= log_mass(floor(x)) - peak {
            return floor(x);
        }
    }
}
