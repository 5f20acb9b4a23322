//! The normal and log-normal distributions.

use ergodic_math::{Function, Standard};

use super::formula::{INF, NAN, Num, Test};
use super::{Builtin, Family, Parameters, TINY, Tail};

pub const NORMAL: &[Builtin] = entries!("stats", "norm", Normal, "mean sd": d p q r);
pub const LOG_NORMAL: &[Builtin] = entries!("stats", "lnorm", LogNormal, "meanlog sdlog": d p q r);

const LOG_SQRT_2PI: f64 = 0.918_938_533_204_672_8;

pub struct Normal<'a> {
    pub mean: Num<'a>,
    pub sd: Num<'a>,
}

impl<'a> Family<'a> for Normal<'a> {
    fn new(parameters: Parameters<'_, 'a>) -> Self {
        let [mean, sd] = parameters.all();
        Normal { mean, sd }
    }

    fn log_density(&self, x: Num<'a>) -> Num<'a> {
        let (gap, sd) = (x - self.mean, self.sd);
        let constant = -LOG_SQRT_2PI - sd.log();
        let extreme = || {
            let spike = gap.is_nan().select(NAN, gap.eq(0.0).select(INF, -INF));
            let spread = (gap / sd).squared() * -0.5 + constant;
            sd.eq(0.0).select(spike, sd.eq(INF).select(-INF, spread))
        };
        // With one sd, a sum of these is a multiple of a plain sum of squares.
        self.is_extreme().rarely(extreme, || gap.squared() * (-0.5 / sd.squared()) + constant)
    }
}

impl<'a> Normal<'a> {
    fn is_extreme(&self) -> Test<'a> {
        self.sd.is_outside(TINY, 1.0 / TINY)
    }

    fn probability(&self, q: Num<'a>, tail: Tail) -> Num<'a> {
        let (gap, sd) = (q - self.mean, self.sd);
        let extreme = || {
            let is_step = sd.eq(0.0) | gap.is_infinite();
            let z = is_step.select(gap.lt(0.0).select(-INF, INF), gap / sd);
            (sd.lt(0.0) | gap.is_nan()).select(NAN, z)
        };
        let z = tail.mirror(self.is_extreme().rarely(extreme, || gap * (1.0 / sd)));
        z.call(if tail.log { Function::LogPnorm } else { Function::Pnorm }, &[])
    }

    fn quantile(&self, p: Num<'a>, tail: Tail) -> Num<'a> {
        let z = p.call(if tail.log { Function::QnormLog } else { Function::Qnorm }, &[]);
        shifted_quantile(tail.mirror(z), self.mean, self.sd)
    }

    fn draw(&self) -> Num<'a> {
        let Normal { mean, sd } = *self;
        let z = (sd.gt(0.0) & sd.lt(INF) & mean.is_finite()).draw(Standard::Normal);
        mean + sd.except(sd.is_outside(0.0, f64::MAX), NAN) * z
    }
}

/// The quantile of a family on the whole line, from the standard one, whose ends never move.
pub fn shifted_quantile<'a>(z: Num<'a>, location: Num<'a>, scale: Num<'a>) -> Num<'a> {
    let usual = || location + scale * z;
    (scale.le(0.0) | location.is_infinite())
        .rarely(|| z.is_infinite().select(z, scale.lt(0.0).select(NAN, usual())), usual)
}

/// With the distribution of its logarithm.
struct LogNormal<'a>(Normal<'a>);

impl<'a> Family<'a> for LogNormal<'a> {
    fn new(parameters: Parameters<'_, 'a>) -> Self {
        LogNormal(Normal::new(parameters))
    }

    fn log_density(&self, x: Num<'a>) -> Num<'a> {
        x.le(0.0).rarely(
            || self.0.sd.lt(0.0).select(NAN, -INF),
            || self.0.log_density(x.log()) - x.log(),
        )
    }
}

impl<'a> LogNormal<'a> {
    fn probability(&self, q: Num<'a>, tail: Tail) -> Num<'a> {
        q.le(0.0).rarely(
            || self.0.sd.lt(0.0).select(NAN, tail.step(q.gt(0.0))),
            || self.0.probability(q.log(), tail),
        )
    }

    fn quantile(&self, p: Num<'a>, tail: Tail) -> Num<'a> {
        self.0.quantile(p, tail).exp()
    }

    fn draw(&self) -> Num<'a> {
        self.0.draw().exp()
    }
}
