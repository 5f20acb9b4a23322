//! Continuous generators, for parameters that are already checked. None needs a costly set-up.

use super::Rng;
use crate::special::stirling::log1pmx;

/// A gamma draw with unit scale, for a positive finite shape.
pub fn gamma(rng: &mut Rng, shape: f64) -> f64 {
    if shape >= 1.0 {
        marsaglia_tsang(rng, shape)
    } else {
        marsaglia_tsang(rng, shape + 1.0) * (-rng.exponential() / shape).exp()
    }
}

/// A gamma draw divided by its shape, which may be infinite.
pub fn unit_mean_gamma(rng: &mut Rng, shape: f64) -> f64 {
    if shape == f64::INFINITY { 1.0 } else { gamma(rng, shape) / shape }
}

/// Marsaglia and Tsang (2000), for a shape of at least 1.
#[inline]
fn marsaglia_tsang(rng: &mut Rng, shape: f64) -> f64 {
    let d = shape - 1.0 / 3.0;
    let c = (1.0 / 3.0) / d.sqrt();
    loop {
        let t = c * rng.normal();
        if t <= -1.0 {
            continue;
        }
        // The log acceptance ratio is 3d times the remainder of log(1 + t) after its cubic term,
        // and that is at most t^4 / (4 min(1, 1 + t)) in size.
        let (square, slack) = (t * t, rng.exponential());
        if slack * (1.0 + t.min(0.0)) > 0.75 * d * square * square
            || slack > -3.0 * (d * (log1pmx(t) + square * (0.5 - t / 3.0)))
        {
            return d * ((1.0 + t) * (1.0 + t) * (1.0 + t));
        }
    }
}

/// A beta draw, with R's point masses for shapes of zero and infinity.
pub fn beta(rng: &mut Rng, a: f64, b: f64) -> f64 {
    let (least, most) = (a.min(b), a.max(b));
    if most == f64::INFINITY || least == 0.0 {
        return match most {
            0.0 => f64::from(rng.uniform() < 0.5),
            _ if a == b => 0.5,
            _ => f64::from(a > b),
        };
    }
    if least >= 1.0 {
        let (x, y) = (0.5 * marsaglia_tsang(rng, a), 0.5 * marsaglia_tsang(rng, b));
        return x / (x + y);
    }
    // Both gamma draws may underflow, so their ratio is formed from logarithms.
    let (x, y) = (marsaglia_tsang(rng, a + 1.0), marsaglia_tsang(rng, b + 1.0));
    let log_ratio = (rng.exponential() * (least / b) - rng.exponential() * (least / a)) / least;
    let factor = (-log_ratio.abs()).exp();
    let (x, y) = if log_ratio < 0.0 { (x * factor, y) } else { (x, y * factor) };
    if x < y { x / (x + y) } else { 1.0 - y / (x + y) }
}

/// A normal draw restricted to an interval, by the proposals of Robert (1995).
pub fn truncated_normal(rng: &mut Rng, lower: f64, upper: f64, mean: f64, sd: f64) -> f64 {
    /// Near `sqrt(2 pi)`, where uniform and normal proposals are accepted equally often.
    const WIDE: f64 = 2.5;
    let width = (upper - lower) / sd;
    let value = if sd == 0.0 {
        mean
    } else if lower >= mean {
        lower + sd * tail_excess(rng, (lower - mean) / sd, width)
    } else if upper <= mean {
        upper - sd * tail_excess(rng, (mean - upper) / sd, width)
    } else if width > WIDE {
        let inside = (lower - mean) / sd..=(upper - mean) / sd;
        loop {
            let z = rng.normal();
            if inside.contains(&z) {
                break mean + sd * z;
            }
        }
    } else {
        loop {
            let x = lower + (upper - lower) * rng.uniform();
            let z = (x - mean) / sd;
            if 2.0 * rng.exponential() > z * z {
                break x;
            }
        }
    };
    value.max(lower).min(upper)
}

/// How far a standard normal draw in `[start, start + width]` lies beyond `start >= 0`.
/// The excess keeps its precision however far out the interval is.
fn tail_excess(rng: &mut Rng, start: f64, width: f64) -> f64 {
    let peak = 2.0 / (start + (start * start + 4.0).sqrt());
    let rate = start + peak;
    if rate == f64::INFINITY {
        return 0.0;
    }
    loop {
        if rate * width < 1.0 {
            let x = width * rng.uniform();
            if rng.exponential() > x * (start + 0.5 * x) {
                return x;
            }
        } else {
            let x = rng.exponential() / rate;
            if x <= width && 2.0 * rng.exponential() > (x - peak) * (x - peak) {
                return x;
            }
        }
    }
}
