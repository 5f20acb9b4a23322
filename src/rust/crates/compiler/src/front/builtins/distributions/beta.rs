//! The uniform, beta and F distributions.

use ergodic_math::{Distribution, Function, Standard};

use super::formula::{INF, NAN, Num, Test};
use super::gamma::{Gamma, NOT_NEGATIVE};
use super::{Builtin, Family, LARGE_SHAPE, Parameters, TINY, Tail, log_power};
use crate::ir::Facts;

pub const UNIFORM: &[Builtin] = entries!("stats", "unif", Uniform, "min max": d p q r);
pub const BETA: &[Builtin] = entries!("stats", "beta", Beta, "shape1 shape2 ncp!": d p q r);
pub const F: &[Builtin] = entries!("stats", "f", Fisher, "df1 df2 ncp!": d p q r);

struct Uniform<'a> {
    min: Num<'a>,
    max: Num<'a>,
}

impl<'a> Family<'a> for Uniform<'a> {
    fn new(parameters: Parameters<'_, 'a>) -> Self {
        let [min, max] = parameters.all();
        Uniform { min, max }
    }

    fn log_density(&self, x: Num<'a>) -> Num<'a> {
        self.by_support(x, 0.0, -INF) - self.positive_width().log()
    }

    fn density(&self, x: Num<'a>) -> Num<'a> {
        self.by_support(x, 1.0, 0.0) / self.positive_width()
    }
}

impl<'a> Uniform<'a> {
    fn by_support(&self, x: Num<'a>, inside: f64, outside: f64) -> Num<'a> {
        (x.ge(self.min) & x.le(self.max)).select(inside, x.is_nan().select(x, outside))
    }

    fn positive_width(&self) -> Num<'a> {
        (self.max - self.min).except(self.max.le(self.min), NAN)
    }

    fn is_invalid(&self) -> Test<'a> {
        self.max.lt(self.min) | self.min.is_infinite() | self.max.is_infinite()
    }

    fn probability(&self, q: Num<'a>, tail: Tail) -> Num<'a> {
        let Uniform { min, max } = *self;
        let inside = || {
            let p = if tail.upper { max - q } else { q - min } / (max - min);
            if tail.log { p.log() } else { p }
        };
        let p = (q.le(min) | q.ge(max)).rarely(|| tail.step(q.ge(max)), inside);
        p.except(self.is_invalid(), NAN)
    }

    fn quantile(&self, p: Num<'a>, tail: Tail) -> Num<'a> {
        let Uniform { min, max } = *self;
        min + tail.masses(p).0 * (max - min).except(self.is_invalid(), NAN)
    }

    fn draw(&self) -> Num<'a> {
        let Uniform { min, max } = *self;
        let standard = (min.lt(max) & !self.is_invalid()).draw(Standard::Uniform);
        min + (max - min).except(self.is_invalid(), NAN) * standard
    }
}

struct Beta<'a> {
    a: Num<'a>,
    b: Num<'a>,
}

impl<'a> Family<'a> for Beta<'a> {
    fn new(parameters: Parameters<'_, 'a>) -> Self {
        let [a, b] = parameters.all();
        Beta { a, b }
    }

    fn log_density(&self, x: Num<'a>) -> Num<'a> {
        let Beta { a, b } = *self;
        let usual = || {
            let kernel =
                log_power(x.log(), a - 1.0, x, 0.0) + log_power((-x).log1p(), b - 1.0, x, 1.0);
            // Flat shapes would hide a missing `x`.
            let is_flat = a.eq(1.0) & b.eq(1.0);
            let kernel = kernel.except(is_flat & x.is_nan(), x);
            kernel.except(x.is_outside(0.0, 1.0), -INF)
                + ((a + b).lgamma() - a.lgamma() - b.lgamma())
        };
        (a.is_outside(TINY, LARGE_SHAPE) | b.is_outside(TINY, LARGE_SHAPE))
            .rarely(|| x.call(Function::LogDbeta, &[a, b]), usual)
    }
}

impl<'a> Beta<'a> {
    fn probability(&self, q: Num<'a>, tail: Tail) -> Num<'a> {
        tail.given_log(q.call(Function::LogPbeta, &[self.a, self.b, tail.flag(q)]))
    }

    fn quantile(&self, p: Num<'a>, tail: Tail) -> Num<'a> {
        tail.log_of(p).call(Function::Qbeta, &[self.a, self.b, tail.flag(p)])
    }

    fn draw(&self) -> Num<'a> {
        let valid = self.a.ge(0.0) & self.b.ge(0.0);
        self.a.draw(Distribution::Beta, &[self.b], valid, Facts::within(0.0, 1.0))
    }
}

/// A beta distribution function at `odds / (1 + odds)`, from whichever end is nearer.
pub fn probability_at_odds<'a>(odds: Num<'a>, a: Num<'a>, b: Num<'a>, tail: Tail) -> Num<'a> {
    let is_high = odds.gt(1.0);
    let near = is_high.select(1.0, odds) / (1.0 + odds);
    let upper = is_high.select(tail.opposite().flag(odds), tail.flag(odds));
    let rest = [is_high.select(b, a), is_high.select(a, b), upper];
    tail.given_log(near.call(Function::LogPbeta, &rest))
}

struct Fisher<'a> {
    df1: Num<'a>,
    df2: Num<'a>,
}

impl<'a> Family<'a> for Fisher<'a> {
    fn new(parameters: Parameters<'_, 'a>) -> Self {
        let [df1, df2] = parameters.all();
        Fisher { df1, df2 }
    }

    fn log_density(&self, x: Num<'a>) -> Num<'a> {
        let Fisher { df1, df2 } = *self;
        let (a, b, odds) = (df1 * 0.5, df2 * 0.5, x * (df1 / df2));
        let (log_p, log_q) = (-(1.0 / odds).log1p(), -odds.log1p());
        let inside = || {
            a.min(b).gt(LARGE_SHAPE).rarely(
                || {
                    // The beta variable or its complement, whichever is the smaller.
                    let is_high = odds.gt(1.0);
                    let shapes = [is_high.select(b, a), is_high.select(a, b)];
                    let near = is_high.select(1.0, odds) / (1.0 + odds);
                    near.call(Function::LogDbeta, &shapes) + log_p + log_q
                },
                || a * log_p + b * log_q - a.call(Function::Lbeta, &[b]),
            ) - x.log()
        };
        let limit = || {
            let at = df2.eq(INF).select(x, 1.0 / x);
            let gamma = self.limit().log_density(at) - df2.eq(INF).select(0.0, 2.0 * x.log());
            df1.eq(df2).select(x.eq(1.0).select(INF, -INF), gamma)
        };
        let at_zero = || df1.eq(2.0).select(0.0, df1.lt(2.0).select(INF, -INF));
        (x.le(0.0) | x.eq(INF))
            .rarely(|| x.eq(0.0).select(at_zero(), -INF), || self.is_limit().rarely(limit, inside))
            .except(self.is_invalid(), NAN)
    }
}

impl<'a> Fisher<'a> {
    fn is_invalid(&self) -> Test<'a> {
        self.df1.le(0.0) | self.df2.le(0.0)
    }

    fn is_limit(&self) -> Test<'a> {
        self.df1.eq(INF) | self.df2.eq(INF)
    }

    /// The distribution of `x` if `df2` is infinite, or of `1 / x` if `df1` is.
    fn limit(&self) -> Gamma<'a> {
        Gamma::with_unit_mean(self.df1.min(self.df2))
    }

    fn probability(&self, q: Num<'a>, tail: Tail) -> Num<'a> {
        let Fisher { df1, df2 } = *self;
        let limit = || {
            let gamma = df2.eq(INF).select(
                self.limit().probability(q, tail),
                self.limit().probability(1.0 / q, tail.opposite()),
            );
            let half = if tail.log { 0.5f64.ln() } else { 0.5 };
            df1.eq(df2).select(q.eq(1.0).select(half, tail.step(q.gt(1.0))), gamma)
        };
        let inside = || probability_at_odds(q * (df1 / df2), df1 * 0.5, df2 * 0.5, tail);
        q.le(0.0)
            .rarely(|| tail.step(q.gt(0.0)), || self.is_limit().rarely(limit, inside))
            .except(self.is_invalid(), NAN)
    }

    fn quantile(&self, p: Num<'a>, tail: Tail) -> Num<'a> {
        let Fisher { df1, df2 } = *self;
        let limit = || {
            let gamma = df2.eq(INF).select(
                self.limit().quantile(p, tail),
                1.0 / self.limit().quantile(p, tail.opposite()),
            );
            (df1.eq(df2) & !tail.is_end(p)).select(1.0, gamma)
        };
        let (a, b) = (df1 * 0.5, df2 * 0.5);
        // A beta quantile and its complement are found apart, so that neither loses digits.
        let odds =
            || Beta { a, b }.quantile(p, tail) / Beta { a: b, b: a }.quantile(p, tail.opposite());
        self.is_limit().rarely(limit, || odds() * (df2 / df1)).except(self.is_invalid(), NAN)
    }

    fn draw(&self) -> Num<'a> {
        // Tiny degrees of freedom can give 0 / 0.
        let valid = self.df1.ge(1.0) & self.df2.ge(1.0);
        self.df1.draw(Distribution::F, &[self.df2], valid, NOT_NEGATIVE)
    }
}
