//! Rewrites formulas that overflow or cancel, such as `log(1 + exp(x))`, to forms that do not.
//! They are equal in exact arithmetic, and differ where R itself would lose the answer.

use ergodic_math::Function::{
    self, Exp, Log, Log1mExp, Log1p, LogPnorm, Logistic, Pnorm, Softplus,
};

use super::{Binary, Builder, Op, Unary, Var};

/// The most terms of a sum that are looked at.
const MAX_TERMS: usize = 32;

impl Builder {
    pub(super) fn stabilise(&mut self, op: Op) -> Option<Var> {
        match op {
            Op::Call(Log, [x, ..]) => self.stable_log(x),
            Op::Call(Log1p, [x, ..]) => match self.op(x) {
                Op::Call(Exp, [x, ..]) => Some(self.call(Softplus, &[x])),
                Op::Unary(Unary::Neg, p) => self.log_complement(p),
                _ => None,
            },
            Op::Binary(Binary::Div, top, bottom) => {
                let x = self.one_plus_exp(bottom)?;
                if self.as_float(top) == Some(1.0) {
                    let negated = self.neg(x);
                    return Some(self.call(Logistic, &[negated]));
                }
                (self.argument(Exp, top) == Some(x)).then(|| self.call(Logistic, &[x]))
            }
            Op::Binary(Binary::Add, a, b) => {
                self.detach_shift(a, b).or_else(|| self.detach_shift(b, a))
            }
            Op::Select(test, a, b) => self.either_log(test, a, b),
            _ => None,
        }
    }

    /// A choice between `log(p)` and `log(1 - p)`, as in a Bernoulli density, with one call.
    fn either_log(&mut self, test: Var, a: Var, b: Var) -> Option<Var> {
        if self.level(a) < self.level(test) {
            // Both calls are outside the loop that chooses.
            return None;
        }
        match (self.op(a), self.op(b)) {
            (Op::Unary(Unary::Neg, a), Op::Unary(Unary::Neg, b)) => {
                let either = self.either_log(test, a, b)?;
                Some(self.neg(either))
            }
            (Op::Call(f @ (Softplus | LogPnorm), [x, ..]), Op::Call(g, [y, ..])) if f == g => {
                let (x, sign) = match (self.op(x), self.op(y)) {
                    (Op::Unary(Unary::Neg, of), _) if of == y => (y, -1.0),
                    _ if self.neg(x) == y => (x, 1.0),
                    _ => return None,
                };
                let (sign, opposite) = (self.float(sign), self.float(-sign));
                let sign = self.select(test, sign, opposite);
                let signed = self.mul(x, sign);
                Some(self.call(f, &[signed]))
            }
            // Fusion may yet show that a loaded `p` is one of the cases above.
            (Op::Call(Log, [p, ..]), Op::Call(Log1p, [minus_p, ..]))
                if !matches!(self.op(p), Op::Load(..)) && self.neg(p) == minus_p =>
            {
                let (zero, one) = (self.float(0.0), self.float(1.0));
                let q = self.sub(one, p);
                let chosen = self.select(test, p, q);
                // What rounding took from `q`, which is the whole logarithm when `p` is tiny.
                let rounded_p = self.sub(one, q);
                let lost = self.sub(rounded_p, p);
                let lost = self.select(test, zero, lost);
                let (log, lost) = (self.log(chosen), self.detach(lost));
                Some(self.add(log, lost))
            }
            _ => None,
        }
    }

    /// `x`, if `var` is `function(x)`.
    fn argument(&self, function: Function, var: Var) -> Option<Var> {
        match self.op(var) {
            Op::Call(called, [x, ..]) if called == function => Some(x),
            _ => None,
        }
    }

    /// `x`, if `var` is `exp(x) + 1`.
    fn one_plus_exp(&self, var: Var) -> Option<Var> {
        match self.op(var) {
            Op::Binary(Binary::Add, a, one) if self.as_float(one) == Some(1.0) => {
                self.argument(Exp, a)
            }
            _ => None,
        }
    }

    fn stable_log(&mut self, var: Var) -> Option<Var> {
        if let Some(x) = self.one_plus_exp(var) {
            return Some(self.call(Softplus, &[x]));
        }
        match self.op(var) {
            Op::Call(Exp, [x, ..]) => Some(x),
            Op::Call(Pnorm, [z, ..]) => Some(self.call(LogPnorm, &[z])),
            Op::Call(Logistic, [x, ..]) => {
                let negated = self.neg(x);
                let softplus = self.call(Softplus, &[negated]);
                Some(self.neg(softplus))
            }
            Op::Binary(Binary::Sub, one, p) if self.as_float(one) == Some(1.0) => {
                self.log_complement(p)
            }
            // An exposure times a rate.
            Op::Binary(Binary::Mul, a, b) => [(a, b), (b, a)].into_iter().find_map(|(by, rate)| {
                let (x, facts) = (self.argument(Exp, rate)?, self.facts(by));
                (facts.is_finite() && facts.lo > 0.0).then(|| {
                    let offset = self.log(by);
                    self.add(x, offset)
                })
            }),
            Op::Binary(Binary::Add, ..) => {
                let exponents = self.exponents(var)?;
                self.common_shift(&exponents).is_none().then(|| self.log_sum_exp(&exponents))
            }
            _ => None,
        }
    }

    /// `log(1 - p)`.
    fn log_complement(&mut self, p: Var) -> Option<Var> {
        match self.op(p) {
            Op::Call(Exp, [x, ..]) => Some(self.call(Log1mExp, &[x])),
            Op::Call(cdf @ (Logistic | Pnorm), [x, ..]) => {
                let negated = self.neg(x);
                let upper = self.call(cdf, &[negated]);
                Some(self.log(upper))
            }
            _ => None,
        }
    }

    /// Each `x`, if `sum` is a sum of `exp(x)`.
    fn exponents(&self, sum: Var) -> Option<Vec<Var>> {
        let (mut pending, mut exponents) = (vec![sum], Vec::new());
        while let Some(var) = pending.pop() {
            match self.op(var) {
                _ if pending.len() + exponents.len() > MAX_TERMS => return None,
                Op::Binary(Binary::Add, a, b) => pending.extend([b, a]),
                _ => exponents.push(self.argument(Exp, var)?),
            }
        }
        Some(exponents)
    }

    /// `shift` and each `x`, if every exponent is `x - shift` and the shift is a maximum.
    fn common_shift(&self, exponents: &[Var]) -> Option<(Var, Vec<Var>)> {
        let Op::Binary(Binary::Sub, _, shift) = self.op(exponents[0]) else { return None };
        if !matches!(self.op(shift), Op::Binary(Binary::Max, ..) | Op::Unary(Unary::Detach, _)) {
            return None;
        }
        let unshifted = exponents.iter().map(|&exponent| match self.op(exponent) {
            Op::Binary(Binary::Sub, x, same) if same == shift => Some(x),
            _ => None,
        });
        Some((shift, unshifted.collect::<Option<_>>()?))
    }

    /// In a hand-written `top + log(sum(exp(x - top)))` the derivatives in `top` cancel, so
    /// neither is worth computing.
    fn detach_shift(&mut self, top: Var, log: Var) -> Option<Var> {
        if !matches!(self.op(top), Op::Binary(Binary::Max, ..)) {
            return None;
        }
        let (shift, terms) = self.common_shift(&self.exponents(self.argument(Log, log)?)?)?;
        (shift == top).then(|| {
            let shift = self.detach(top);
            self.shifted_log_sum_exp(&terms, shift)
        })
    }

    /// `log(sum(exp(terms)))`, without overflow. There is at least one term.
    pub fn log_sum_exp(&mut self, terms: &[Var]) -> Var {
        let top = terms[1..].iter().fold(terms[0], |top, &term| self.max(top, term));
        let shift = self.finite_shift(top);
        self.shifted_log_sum_exp(terms, shift)
    }

    /// What to subtract from terms whose largest is `top`, so that no infinity turns into NaN.
    pub fn finite_shift(&mut self, top: Var) -> Var {
        let (lowest, highest) = (self.float(f64::MIN), self.float(f64::MAX));
        let above = self.max(top, lowest);
        let finite = self.min(above, highest);
        self.detach(finite)
    }

    fn shifted_log_sum_exp(&mut self, terms: &[Var], shift: Var) -> Var {
        let zero = self.float(0.0);
        let sum = terms.iter().fold(zero, |sum, &term| {
            let shifted = self.sub(term, shift);
            let weight = self.exp(shifted);
            self.add(sum, weight)
        });
        let log = self.intern(Op::Call(Log, [sum; 4]));
        self.add(shift, log)
    }
}
