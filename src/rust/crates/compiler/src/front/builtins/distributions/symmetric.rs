//! Symmetric distributions with heavier tails than the normal: Student's t, Cauchy and logistic.

use std::f64::consts::{FRAC_1_PI, PI};

use ergodic_math::{Distribution, Function};

use super::formula::{INF, NAN, Num};
use super::normal::{Normal, shifted_quantile};
use super::{Builtin, Family, Parameters, Tail};
use crate::ir::Facts;

pub const STUDENT: &[Builtin] = entries!("stats", "t", Student, "df ncp!": d p q r);
pub const CAUCHY: &[Builtin] = entries!("stats", "cauchy", Cauchy, "location scale": d p q r);
pub const LOGISTIC: &[Builtin] = entries!("stats", "logis", Logistic, "location scale": d p q r);

const ANY_NUMBER: Facts = Facts::within(-INF, INF);

struct Student<'a> {
    df: Num<'a>,
}

impl<'a> Family<'a> for Student<'a> {
    fn new(parameters: Parameters<'_, 'a>) -> Self {
        Student { df: parameters.values[0] }
    }

    fn log_density(&self, x: Num<'a>) -> Num<'a> {
        let df = self.df;
        let usual = || {
            let ratio = x.squared() * (1.0 / df);
            let log = ratio.eq(INF).rarely(|| 2.0 * x.abs().log() - df.log(), || ratio.log1p());
            let log_beta = (df * 0.5).call(Function::Lbeta, &[df.constant(0.5)]);
            log * (-0.5 * (df + 1.0)) - (log_beta + 0.5 * df.log())
        };
        let normal = Normal { mean: x.constant(0.0), sd: x.constant(1.0) };
        (df.le(0.0) | df.eq(INF)).rarely(|| df.le(0.0).select(NAN, normal.log_density(x)), usual)
    }
}

impl<'a> Student<'a> {
    fn probability(&self, q: Num<'a>, tail: Tail) -> Num<'a> {
        tail.given_log(tail.mirror(q).call(Function::LogPt, &[self.df]))
    }

    fn quantile(&self, p: Num<'a>, tail: Tail) -> Num<'a> {
        tail.mirror(tail.log_of(p).call(Function::Qt, &[self.df]))
    }

    fn draw(&self) -> Num<'a> {
        self.df.draw(Distribution::StudentT, &[], self.df.ge(1.0), ANY_NUMBER)
    }
}

#[derive(Clone, Copy)]
struct Placement<'a> {
    location: Num<'a>,
    scale: Num<'a>,
}

impl<'a> Placement<'a> {
    fn new(parameters: Parameters<'_, 'a>) -> Self {
        let [location, scale] = parameters.all();
        Placement { location, scale }
    }

    /// NaN unless the scale is positive.
    fn standardise(self, x: Num<'a>) -> Num<'a> {
        (x - self.location) * (1.0 / self.scale).except(self.scale.le(0.0), NAN)
    }

    fn draw(self, family: Distribution) -> Num<'a> {
        let valid = self.location.is_finite() & self.scale.ge(0.0) & self.scale.lt(INF);
        self.location.draw(family, &[self.scale], valid, ANY_NUMBER)
    }
}

struct Cauchy<'a>(Placement<'a>);

impl<'a> Family<'a> for Cauchy<'a> {
    fn new(parameters: Parameters<'_, 'a>) -> Self {
        Cauchy(Placement::new(parameters))
    }

    fn log_density(&self, x: Num<'a>) -> Num<'a> {
        -(self.0.standardise(x).squared() + 1.0).log() - (self.0.scale.log() + PI.ln())
    }
}

impl<'a> Cauchy<'a> {
    fn probability(&self, q: Num<'a>, tail: Tail) -> Num<'a> {
        let z = tail.mirror(self.0.standardise(q));
        let beyond = |z: Num<'a>| z.constant(1.0).call(Function::Atan2, &[z]) * FRAC_1_PI;
        if !tail.log {
            return beyond(-z);
        }
        let is_high = z.gt(0.0);
        let smaller = beyond(is_high.select(z, -z));
        is_high.select((-smaller).log1p(), smaller.log())
    }

    fn quantile(&self, p: Num<'a>, tail: Tail) -> Num<'a> {
        let Placement { location, scale } = self.0;
        let (below, above) = tail.masses(p);
        let is_low = below.lt(above);
        let smaller = is_low.select(below, above);
        let far = 1.0 / (smaller.abs() * PI).tan();
        let size = smaller.gt(0.25).select(((0.5 - smaller) * PI).tan(), far);
        let z = is_low.select(-size, size);
        (scale.le(0.0) | scale.eq(INF))
            .rarely(|| scale.eq(0.0).select(location, NAN), || location + scale * z)
    }

    fn draw(&self) -> Num<'a> {
        self.0.draw(Distribution::Cauchy)
    }
}

struct Logistic<'a>(Placement<'a>);

impl<'a> Family<'a> for Logistic<'a> {
    fn new(parameters: Parameters<'_, 'a>) -> Self {
        Logistic(Placement::new(parameters))
    }

    fn log_density(&self, x: Num<'a>) -> Num<'a> {
        let below = -self.0.standardise(x).abs();
        below - 2.0 * below.softplus() - self.0.scale.log()
    }
}

impl<'a> Logistic<'a> {
    fn probability(&self, q: Num<'a>, tail: Tail) -> Num<'a> {
        let z = tail.mirror(self.0.standardise(q));
        if tail.log { -(-z).softplus() } else { z.call(Function::Logistic, &[]) }
    }

    fn quantile(&self, p: Num<'a>, tail: Tail) -> Num<'a> {
        let z = if tail.log { p - p.log1m_exp() } else { (p / (1.0 - p)).log() };
        shifted_quantile(tail.mirror(z), self.0.location, self.0.scale)
    }

    fn draw(&self) -> Num<'a> {
        self.0.draw(Distribution::Logistic)
    }
}
