//! Bounded counts: the binomial and hypergeometric distributions.

use ergodic_math::{Distribution, Function};

use super::formula::{INF, NAN, Num, Test};
use super::{Builtin, Count, Family, LARGE_COUNT, Parameters, Tail, count_below};
use crate::host::Mode;
use crate::ir::Facts;

pub const BINOMIAL: &[Builtin] = entries!("stats", "binom", Binomial, "size prob": d p q r);
pub const HYPERGEOMETRIC: &[Builtin] = &[
    entries!(@d "hyper", Hypergeometric, "m n k").from("stats"),
    Builtin::random("rhyper", "nn m n k", |cx, args| {
        super::draws(cx, args, Mode::Integer, |parameters| Hypergeometric::new(parameters).draw())
    })
    .from("stats"),
];

fn is_not_a_size(size: Num) -> Test {
    size.lt(0.0) | size.is_fractional()
}

pub struct Binomial<'a> {
    pub size: Num<'a>,
    pub prob: Num<'a>,
}

impl<'a> Family<'a> for Binomial<'a> {
    const MODE: Mode = Mode::Integer;

    fn new(parameters: Parameters<'_, 'a>) -> Self {
        let [size, prob] = parameters.all();
        Binomial { size, prob }
    }

    fn log_density(&self, x: Num<'a>) -> Num<'a> {
        let (count, prob) = (Count::new(x), self.prob);
        let (k, n) = (count.value, self.size.round().except(is_not_a_size(self.size), NAN));
        let (log_p, log_q) = (prob.log(), (-prob).log1p());
        let is_invalid = prob.is_outside(0.0, 1.0);
        if self.size.is_constant(1.0) {
            let support = count.support().except(k.gt(1.0), -INF);
            return k.eq(1.0).select(log_p, log_q).except(is_invalid, NAN) + support;
        }
        let is_data = x.is_data() && self.size.is_data();
        let failures = (n - k).max(0.0);
        let usual = || {
            let log_ways = if is_data {
                n.call(Function::Lchoose, &[k])
            } else {
                // These have vector kernels. A count above the size meets a pole.
                (n + 1.0).lgamma() - ((n - k).max(-1.0) + 1.0).lgamma() - count.log_factorial()
            };
            let kernel = k.times(log_p) + failures.times(log_q);
            // With no trials, nothing else would pass on a missing probability.
            let kernel = kernel.except(n.eq(0.0) & log_p.is_nan(), log_p);
            kernel.except(is_invalid, NAN) + count.term(log_ways)
        };
        let magnitude = if is_data { k.min(failures) } else { n };
        (magnitude.gt(LARGE_COUNT) | n.eq(INF))
            .rarely(|| k.call(Function::LogDbinom, &[n, prob]) + count.support(), usual)
    }
}

impl<'a> Binomial<'a> {
    fn is_invalid(&self) -> Test<'a> {
        is_not_a_size(self.size) | self.size.eq(INF) | self.prob.is_outside(0.0, 1.0)
    }

    fn probability(&self, q: Num<'a>, tail: Tail) -> Num<'a> {
        let (k, n) = (count_below(q), self.size.round());
        let rest = [k + 1.0, n - k, tail.opposite().flag(q)];
        let inside = || tail.given_log(self.prob.call(Function::LogPbeta, &rest));
        let p = (q.lt(0.0) | k.ge(n)).rarely(|| tail.step(q.ge(0.0)), inside);
        p.except(self.is_invalid(), NAN)
    }

    fn quantile(&self, p: Num<'a>, tail: Tail) -> Num<'a> {
        tail.log_of(p).call(Function::Qbinom, &[self.size, self.prob, tail.flag(p)])
    }

    pub fn draw(&self) -> Num<'a> {
        let Binomial { size, prob } = *self;
        let valid = size.ge(0.0) & size.lt(INF) & prob.ge(0.0) & prob.le(1.0);
        let facts = Facts::whole(0.0, size.facts().hi.floor().max(0.0)).or_nan(!size.facts().whole);
        size.draw(Distribution::Binomial, &[prob], valid, facts)
    }
}

/// The white balls among those drawn from an urn.
struct Hypergeometric<'a> {
    white: Num<'a>,
    black: Num<'a>,
    drawn: Num<'a>,
}

impl<'a> Family<'a> for Hypergeometric<'a> {
    fn new(parameters: Parameters<'_, 'a>) -> Self {
        let [white, black, drawn] = parameters.all();
        Hypergeometric { white, black, drawn }
    }

    fn log_density(&self, x: Num<'a>) -> Num<'a> {
        let [white, black, drawn] = [self.white, self.black, self.drawn]
            .map(|size| size.round().except(is_not_a_size(size), NAN));
        let (count, balls) = (Count::new(x), white + black);
        // The balls that are left serve as well, and keep the probability below away from 1.
        let is_most = drawn.gt(balls * 0.5);
        let whites = Count::new(is_most.select(white - count.value, count.value));
        let taken = is_most.select(balls - drawn, drawn);
        // Two binomials given their sum, for any probability. This one keeps each near its mode.
        let prob = taken / balls.max(1.0);
        let binomial = |k: Num<'a>, size| k.call(Function::LogDbinom, &[size, prob]);
        let blacks = Count::new(taken - whites.value);
        let joint = binomial(whites.value, white) + binomial(blacks.value, black);
        (joint - binomial(taken, balls) + count.support() + whites.support() + blacks.support())
            .except(drawn.gt(balls), NAN)
    }
}

impl<'a> Hypergeometric<'a> {
    fn draw(&self) -> Num<'a> {
        let Hypergeometric { white, black, drawn } = *self;
        let balls = white.round() + black.round();
        let valid = white.min(black).min(drawn).ge(0.0) & drawn.round().le(balls) & balls.lt(INF);
        let facts = Facts::whole(0.0, white.facts().hi.min(drawn.facts().hi).ceil().max(0.0));
        white.draw(Distribution::Hypergeometric, &[black, drawn], valid, facts)
    }
}
