//! Unbounded counts: the Poisson, geometric and negative binomial distributions.

use ergodic_math::{Distribution, Function};

use super::beta::probability_at_odds;
use super::formula::{INF, NAN, Num, Test};
use super::{Builtin, Count, Family, Parameters, Tail, count_below};
use super::{LARGE_COUNT, LARGE_SHAPE, TINY};
use crate::host::Mode;
use crate::ir::Facts;

pub const POISSON: &[Builtin] = entries!("stats", "pois", Poisson, "lambda": d p q r);
pub const GEOMETRIC: &[Builtin] = entries!("stats", "geom", Geometric, "prob": d p q r);
pub const NEGATIVE_BINOMIAL: &[Builtin] =
    entries!("stats", "nbinom", NegativeBinomial, "size prob mu": d p q r);

const ANY_COUNT: Facts = Facts::whole(0.0, f64::INFINITY);

struct Poisson<'a> {
    mean: Num<'a>,
}

impl<'a> Family<'a> for Poisson<'a> {
    const MODE: Mode = Mode::Integer;

    fn new(parameters: Parameters<'_, 'a>) -> Self {
        Poisson { mean: parameters.values[0] }
    }

    fn log_density(&self, x: Num<'a>) -> Num<'a> {
        let (count, mean) = (Count::new(x), self.mean);
        let k = count.value;
        let usual = || {
            let kernel = k.times(mean.log()) - mean;
            kernel.except(mean.eq(INF), -INF).except(mean.lt(0.0), NAN)
                + count.term(-count.log_factorial())
        };
        k.gt(LARGE_COUNT).rarely(|| k.call(Function::LogDpois, &[mean]), usual)
    }
}

impl<'a> Poisson<'a> {
    fn probability(&self, q: Num<'a>, tail: Tail) -> Num<'a> {
        let rest = [count_below(q) + 1.0, tail.opposite().flag(q)];
        let inside = || tail.given_log(self.mean.call(Function::LogPgamma, &rest));
        let p = q.is_outside(0.0, f64::MAX).rarely(|| tail.step(q.ge(0.0)), inside);
        p.except(self.mean.lt(0.0), NAN)
    }

    fn quantile(&self, p: Num<'a>, tail: Tail) -> Num<'a> {
        tail.log_of(p).call(Function::Qpois, &[self.mean, tail.flag(p)])
    }

    fn draw(&self) -> Num<'a> {
        let (mean, largest) = (self.mean, self.mean.facts().hi.max(0.0));
        // No generator gets this far into the tail.
        let facts = Facts::whole(0.0, (largest + 1e3 * (largest.sqrt() + 1.0)).ceil());
        mean.draw(Distribution::Poisson, &[], mean.ge(0.0) & mean.lt(INF), facts)
    }
}

/// Whether it is not in (0, 1].
fn is_not_a_chance(prob: Num) -> Test {
    prob.is_outside(0.0, 1.0) | prob.log().eq(-INF)
}

struct Geometric<'a> {
    prob: Num<'a>,
}

impl<'a> Family<'a> for Geometric<'a> {
    const MODE: Mode = Mode::Integer;

    fn new(parameters: Parameters<'_, 'a>) -> Self {
        Geometric { prob: parameters.values[0] }
    }

    fn log_density(&self, x: Num<'a>) -> Num<'a> {
        let count = Count::new(x);
        let log_p = self.prob.log().except(is_not_a_chance(self.prob), NAN);
        count.value.times(self.log_failure()) + log_p + count.support()
    }
}

impl<'a> Geometric<'a> {
    fn log_failure(&self) -> Num<'a> {
        (-self.prob).log1p()
    }

    fn probability(&self, q: Num<'a>, tail: Tail) -> Num<'a> {
        let inside = || tail.given_log_survival((count_below(q) + 1.0) * self.log_failure());
        q.lt(0.0).rarely(|| tail.step(q.ge(0.0)), inside).except(is_not_a_chance(self.prob), NAN)
    }

    fn quantile(&self, p: Num<'a>, tail: Tail) -> Num<'a> {
        // The slack takes the distribution function's own values back to their counts.
        let usual = || (tail.log_survival(p) / self.log_failure() - (1.0 + 1e-12)).ceil().max(0.0);
        self.prob.eq(1.0).rarely(|| p.constant(0.0), usual).except(is_not_a_chance(self.prob), NAN)
    }

    fn draw(&self) -> Num<'a> {
        let valid = self.prob.gt(0.0) & self.prob.le(1.0);
        self.prob.draw(Distribution::Geometric, &[], valid, ANY_COUNT)
    }
}

struct NegativeBinomial<'a> {
    size: Num<'a>,
    /// The probability or the mean: whichever was given.
    given: Num<'a>,
    is_mean: bool,
}

impl<'a> Family<'a> for NegativeBinomial<'a> {
    const MODE: Mode = Mode::Integer;

    fn new(parameters: Parameters<'_, 'a>) -> Self {
        let [size, given] = parameters.all();
        NegativeBinomial { size, given, is_mean: parameters.is_alternative }
    }

    fn log_density(&self, x: Num<'a>) -> Num<'a> {
        let NegativeBinomial { size, given, is_mean } = *self;
        let count = Count::new(x);
        let k = count.value;
        let careful = || {
            let mean = if is_mean { given } else { (1.0 - given).times(size) / given };
            let log = k.call(Function::LogDnbinom, &[size, mean]) + count.support();
            log.except(self.is_invalid(), NAN)
        };
        let usual = || {
            let kernel = if is_mean {
                let inflation = (given * (1.0 / size)).log1p();
                let kernel = k.times(given.log()) - (k + size) * inflation;
                kernel.except(inflation.eq(INF), -INF).except(given.lt(0.0), NAN) - k * size.log()
            } else {
                let log_p = given.log().except(is_not_a_chance(given), NAN);
                k.times((-given).log1p()) + size * log_p
            };
            kernel + (k + size).lgamma() - size.lgamma() + count.term(-count.log_factorial())
        };
        (size.is_outside(TINY, LARGE_SHAPE) | k.gt(LARGE_COUNT)).rarely(careful, usual)
    }
}

impl<'a> NegativeBinomial<'a> {
    fn is_invalid(&self) -> Test<'a> {
        let given = self.given;
        self.size.lt(0.0) | if self.is_mean { given.lt(0.0) } else { is_not_a_chance(given) }
    }

    fn probability(&self, q: Num<'a>, tail: Tail) -> Num<'a> {
        let NegativeBinomial { size, given, is_mean } = *self;
        let trials = count_below(q) + 1.0;
        let inside = || {
            if is_mean {
                size.eq(INF).rarely(
                    || Poisson { mean: given }.probability(q, tail),
                    || probability_at_odds(size / given, size, trials, tail),
                )
            } else {
                tail.given_log(given.call(Function::LogPbeta, &[size, trials, tail.flag(q)]))
            }
        };
        let is_step = q.is_outside(0.0, f64::MAX) | size.eq(0.0);
        let is_unbounded = if is_mean { given } else { size }.eq(INF);
        is_step
            .rarely(|| tail.step(q.ge(0.0)), inside)
            .except(self.is_invalid() | is_unbounded, NAN)
    }

    fn quantile(&self, p: Num<'a>, tail: Tail) -> Num<'a> {
        let NegativeBinomial { size, given, is_mean } = *self;
        let at = |prob| tail.log_of(p).call(Function::Qnbinom, &[size, prob, tail.flag(p)]);
        if !is_mean {
            return at(given);
        }
        // Before the probability rounds to 1, the distribution is as good as Poisson.
        let is_poisson = size.ge(given * 1e9) | size.eq(0.0);
        let poisson = || Poisson { mean: size.eq(0.0).select(0.0, given) }.quantile(p, tail);
        is_poisson.rarely(poisson, || at(size / (size + given))).except(self.is_invalid(), NAN)
    }

    fn draw(&self) -> Num<'a> {
        let NegativeBinomial { size, given, is_mean } = *self;
        // Within these bounds the mean of the Poisson draw cannot overflow.
        let is_moderate = |x: Num<'a>| x.ge(TINY) & x.le(1.0 / TINY);
        let (family, valid) = if is_mean {
            (Distribution::NegativeBinomialMean, given.ge(0.0) & given.le(1.0 / TINY))
        } else {
            (Distribution::NegativeBinomial, is_moderate(given) & given.le(1.0))
        };
        size.draw(family, &[given], is_moderate(size) & valid, ANY_COUNT)
    }
}
