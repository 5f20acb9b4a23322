//! The truncated normal distribution, as the truncnorm package has it, and our own draws from it.

use ergodic_math::{Distribution, Function};

use super::formula::{INF, Num};
use super::normal::Normal;
use super::{Builtin, Family, Parameters, elementwise};
use crate::front::{Context, Res, Value};
use crate::ir::Facts;

pub const BUILTINS: &[Builtin] = &[
    Builtin::pure("dtruncnorm", "x a b mean sd", |cx, args| {
        let result = elementwise(cx, args, |x, parameters| Truncated::new(parameters).density(x));
        without_attributes(cx, result)
    })
    .from("truncnorm"),
    Builtin::pure("ptruncnorm", "q a b mean sd", |cx, args| {
        let result =
            elementwise(cx, args, |q, parameters| Truncated::new(parameters).probability(q));
        without_attributes(cx, result)
    })
    .from("truncnorm"),
    entries!(@r "truncnorm", Truncated, "a b mean sd").from("truncnorm"),
    Builtin::random("rtruncnormal", "n mean sd lower upper", |cx, args| {
        super::draws(cx, args, Truncated::MODE, |parameters| {
            let [mean, sd, lower, upper] = parameters.all();
            Truncated { lower, upper, normal: Normal { mean, sd } }.draw()
        })
    })
    .from("ergodic"),
];

fn without_attributes(cx: &mut Context, result: Res<Value>) -> Res<Value> {
    Ok(cx.numeric(&result?)?.bare().into())
}

struct Truncated<'a> {
    lower: Num<'a>,
    upper: Num<'a>,
    normal: Normal<'a>,
}

impl<'a> Family<'a> for Truncated<'a> {
    fn new(parameters: Parameters<'_, 'a>) -> Self {
        let [lower, upper, mean, sd] = parameters.all();
        Truncated { lower, upper, normal: Normal { mean, sd } }
    }

    fn log_density(&self, x: Num<'a>) -> Num<'a> {
        let log_mass = self.log_mass_below(self.upper);
        // Where it finds no mass between the bounds, truncnorm takes the density to be flat.
        let inside = (!(log_mass + self.normal.sd.log()).is_finite())
            .rarely(|| -(self.upper - self.lower).log(), || self.normal.log_density(x) - log_mass);
        inside.except(!(x.ge(self.lower) & x.le(self.upper)), -INF)
    }
}

impl<'a> Truncated<'a> {
    /// The log of the normal's mass between the lower bound and `end`. Unlike truncnorm's, it
    /// keeps its digits far above the mean.
    fn log_mass_below(&self, end: Num<'a>) -> Num<'a> {
        let Normal { mean, sd } = self.normal;
        let [from, to] = [self.lower, end].map(|x| x.is_infinite().select(x, (x - mean) / sd));
        let log_cdf = |z: Num<'a>| z.call(Function::LogPnorm, &[]);
        if end.is_literal() {
            (to.call(Function::Pnorm, &[]) - from.call(Function::Pnorm, &[])).log()
        } else if to.is_constant(INF) {
            log_cdf(-from)
        } else if from.is_constant(-INF) {
            log_cdf(to)
        } else {
            let is_above = from.gt(0.0);
            let outer = log_cdf(is_above.select(-to, from));
            let inner = log_cdf(is_above.select(-from, to));
            inner + (outer - inner).log1m_exp()
        }
    }

    fn probability(&self, q: Num<'a>) -> Num<'a> {
        (q.le(self.lower) | q.gt(self.upper)).rarely(
            || q.le(self.lower).select(0.0, 1.0),
            || (self.log_mass_below(q) - self.log_mass_below(self.upper)).exp(),
        )
    }

    fn draw(&self) -> Num<'a> {
        let Truncated { lower, upper, normal: Normal { mean, sd } } = *self;
        let valid = lower.lt(upper) & mean.is_finite() & sd.gt(0.0) & sd.lt(INF);
        let facts = Facts::within(lower.facts().lo, upper.facts().hi);
        lower.draw(Distribution::TruncatedNormal, &[upper, mean, sd], valid, facts)
    }
}
