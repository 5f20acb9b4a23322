//! Waiting times: the exponential, gamma, chi-squared and Weibull distributions.

use ergodic_math::{Distribution, Function, Standard};

use super::formula::{INF, NAN, Num, Test};
use super::{Builtin, Family, LARGE_SHAPE, Parameters, TINY, Tail, log_power};
use crate::ir::Facts;

pub const EXPONENTIAL: &[Builtin] = entries!("stats", "exp", Exponential, "rate": d p q r);
pub const GAMMA: &[Builtin] = entries!("stats", "gamma", Gamma, "shape rate scale": d p q r);
pub const CHI_SQUARED: &[Builtin] = entries!("stats", "chisq", ChiSquared, "df ncp!": d p q r);
pub const WEIBULL: &[Builtin] = entries!("stats", "weibull", Weibull, "shape scale": d p q r);

pub const NOT_NEGATIVE: Facts = Facts::within(0.0, INF);

struct Exponential<'a> {
    rate: Num<'a>,
}

impl<'a> Family<'a> for Exponential<'a> {
    fn new(parameters: Parameters<'_, 'a>) -> Self {
        Exponential { rate: parameters.values[0] }
    }

    fn log_density(&self, x: Num<'a>) -> Num<'a> {
        (x * -self.rate).except(x.lt(0.0), -INF) + self.rate.log()
    }
}

impl<'a> Exponential<'a> {
    fn probability(&self, q: Num<'a>, tail: Tail) -> Num<'a> {
        let rate = self.rate.except(self.rate.lt(0.0), NAN);
        let at_start = rate.is_nan().select(rate, 0.0);
        tail.given_log_survival((q * -rate).except(q.le(0.0), at_start))
    }

    fn quantile(&self, p: Num<'a>, tail: Tail) -> Num<'a> {
        let hazard = -tail.log_survival(p);
        let usual = || hazard * (1.0 / self.rate);
        self.rate.le(0.0).rarely(|| self.rate.lt(0.0).select(NAN, hazard.times(usual())), usual)
    }

    fn draw(&self) -> Num<'a> {
        let scale = 1.0 / self.rate;
        let standard = (scale.gt(0.0) & scale.lt(INF)).draw(Standard::Exponential);
        // The maximum only tells the facts that no draw is negative.
        scale.max(0.0).except(scale.is_outside(0.0, f64::MAX), NAN) * standard
    }
}

pub struct Gamma<'a> {
    shape: Num<'a>,
    /// The rate or the scale: whichever was given.
    given: Num<'a>,
    is_scale: bool,
}

impl<'a> Family<'a> for Gamma<'a> {
    fn new(parameters: Parameters<'_, 'a>) -> Self {
        let [shape, given] = parameters.all();
        Gamma { shape, given, is_scale: parameters.is_alternative }
    }

    fn log_density(&self, x: Num<'a>) -> Num<'a> {
        let Gamma { shape, given, is_scale } = *self;
        let usual = || {
            let log_rate = if is_scale { -given.log() } else { given.log() };
            let kernel = log_power(x.log(), shape - 1.0, x, 0.0) - x * self.rate();
            kernel.except(x.is_outside(0.0, f64::MAX), -INF) + (shape * log_rate - shape.lgamma())
        };
        (shape.is_outside(TINY, LARGE_SHAPE) | given.is_outside(TINY, 1.0 / TINY))
            .rarely(|| x.call(Function::LogDgamma, &[shape, self.scale()]), usual)
    }
}

impl<'a> Gamma<'a> {
    /// A chi-squared distribution divided by its degrees of freedom.
    pub fn with_unit_mean(df: Num<'a>) -> Self {
        Gamma { shape: df * 0.5, given: df * 0.5, is_scale: false }
    }

    fn rate(&self) -> Num<'a> {
        if self.is_scale { 1.0 / self.given } else { self.given }
    }

    fn scale(&self) -> Num<'a> {
        if self.is_scale { self.given } else { 1.0 / self.given }
    }

    pub fn probability(&self, q: Num<'a>, tail: Tail) -> Num<'a> {
        let z = q * self.rate().except(self.scale().le(0.0), NAN);
        tail.given_log(z.call(Function::LogPgamma, &[self.shape, tail.flag(z)]))
    }

    pub fn quantile(&self, p: Num<'a>, tail: Tail) -> Num<'a> {
        let scale = self.scale();
        let z = tail.log_of(p).call(Function::Qgamma, &[self.shape, tail.flag(p)]);
        let extreme = || tail.is_end(p).select(z, scale.le(0.0).select(NAN, z.times(scale)));
        (scale.le(0.0) | scale.eq(INF)).rarely(extreme, || z * scale)
    }

    fn draw(&self) -> Num<'a> {
        let valid = self.shape.ge(0.0) & self.given.gt(0.0);
        self.shape.draw(Distribution::Gamma, &[self.scale()], valid, NOT_NEGATIVE)
    }
}

struct ChiSquared<'a> {
    df: Num<'a>,
    gamma: Gamma<'a>,
}

impl<'a> Family<'a> for ChiSquared<'a> {
    fn new(parameters: Parameters<'_, 'a>) -> Self {
        let [df] = parameters.all();
        ChiSquared { df, gamma: Gamma { shape: df * 0.5, given: df.constant(2.0), is_scale: true } }
    }

    fn log_density(&self, x: Num<'a>) -> Num<'a> {
        self.gamma.log_density(x)
    }
}

impl<'a> ChiSquared<'a> {
    fn probability(&self, q: Num<'a>, tail: Tail) -> Num<'a> {
        self.gamma.probability(q, tail)
    }

    fn quantile(&self, p: Num<'a>, tail: Tail) -> Num<'a> {
        self.gamma.quantile(p, tail)
    }

    fn draw(&self) -> Num<'a> {
        self.df.draw(Distribution::ChiSquared, &[], self.df.ge(0.0) & self.df.lt(INF), NOT_NEGATIVE)
    }
}

struct Weibull<'a> {
    shape: Num<'a>,
    scale: Num<'a>,
}

impl<'a> Family<'a> for Weibull<'a> {
    fn new(parameters: Parameters<'_, 'a>) -> Self {
        let [shape, scale] = parameters.all();
        Weibull { shape, scale }
    }

    fn log_density(&self, x: Num<'a>) -> Num<'a> {
        let (shape, log_scale) = (self.shape, self.scale.log());
        let edge = || {
            let at_zero = shape.eq(1.0).select(-log_scale, shape.lt(1.0).select(INF, -INF));
            self.is_invalid().select(NAN, x.eq(0.0).select(at_zero, -INF))
        };
        (x.le(0.0) | x.eq(INF)).rarely(edge, || {
            let log_hazard = self.log_cumulative_hazard(x);
            let kernel = log_hazard - log_hazard.exp();
            kernel + shape.log() - x.log()
        })
    }
}

impl<'a> Weibull<'a> {
    fn is_invalid(&self) -> Test<'a> {
        self.shape.le(0.0) | self.scale.le(0.0)
    }

    /// At a positive `x`. It is NaN for invalid parameters, or makes the density so.
    fn log_cumulative_hazard(&self, x: Num<'a>) -> Num<'a> {
        let (shape, log_ratio) = (self.shape, x.log() - self.scale.log());
        let usual = || shape.except(shape.le(0.0), NAN) * log_ratio;
        shape.eq(INF).rarely(|| log_ratio.times(shape), usual)
    }

    fn probability(&self, q: Num<'a>, tail: Tail) -> Num<'a> {
        (q.le(0.0) | self.scale.log().eq(-INF)).rarely(
            || self.is_invalid().select(NAN, tail.step(q.gt(0.0))),
            || tail.given_log_survival(-self.log_cumulative_hazard(q).exp()),
        )
    }

    fn quantile(&self, p: Num<'a>, tail: Tail) -> Num<'a> {
        let hazard = -tail.log_survival(p);
        let usual = || self.scale * hazard.call(Function::Pow, &[1.0 / self.shape]);
        (hazard.eq(0.0) | hazard.eq(INF) | hazard.is_nan() | self.shape.is_nan())
            .rarely(|| hazard, usual)
            .except(self.is_invalid(), NAN)
    }

    fn draw(&self) -> Num<'a> {
        let Weibull { shape, scale } = *self;
        let valid = shape.gt(0.0) & shape.lt(INF) & scale.gt(0.0) & scale.lt(INF);
        shape.draw(Distribution::Weibull, &[scale], valid, NOT_NEGATIVE)
    }
}
