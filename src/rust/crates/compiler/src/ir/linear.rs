//! Integer arithmetic in a canonical form, so that `(t - 1) - (t - 5)` is known to be 4 and an
//! index is known to be below its loop's count.

use super::{Binary, Builder, Facts, Op, Program, Scalar, Unary, Var};

/// `offset + sum(factor * term)`, with terms in ascending order and no factor of 0.
#[derive(Clone, PartialEq, Eq, Debug, Default)]
pub struct Linear {
    pub terms: Vec<(Var, i64)>,
    pub offset: i64,
}

impl Linear {
    pub fn of(var: Var, program: &Program) -> Linear {
        let mut linear = Linear::default();
        linear.add(var, 1, program);
        linear
    }

    /// Adds `factor * var`.
    pub fn add(&mut self, var: Var, factor: i64, program: &Program) {
        match program.op(var) {
            Op::Const(Scalar::Int(value)) => {
                self.offset = self.offset.wrapping_add(value.wrapping_mul(factor));
            }
            Op::Binary(op @ (Binary::Add | Binary::Sub), a, b) => {
                self.add(a, factor, program);
                self.add(b, if op == Binary::Add { factor } else { -factor }, program);
            }
            Op::Binary(Binary::Mul, a, b) if program.as_int(b).is_some() => {
                self.add(a, factor.wrapping_mul(program.as_int(b).unwrap_or(0)), program);
            }
            _ => {
                match self.terms.binary_search_by_key(&var, |term| term.0) {
                    Ok(at) => self.terms[at].1 = self.terms[at].1.wrapping_add(factor),
                    Err(at) => self.terms.insert(at, (var, factor)),
                }
                self.terms.retain(|term| term.1 != 0);
            }
        }
    }

    pub fn difference(a: Var, b: Var, program: &Program) -> Linear {
        let mut linear = Linear::of(a, program);
        linear.add(b, -1, program);
        linear
    }

    /// An upper bound, which uses that a loop's index is below the loop's count.
    pub fn upper_bound(mut self, program: &Program) -> f64 {
        let plain = self.terms.iter().fold(Facts::of(self.offset as f64), |sum, &(var, factor)| {
            sum.plus(program.facts(var).times(Facts::of(factor as f64)))
        });
        let index = self.terms.iter().rev().find_map(|&(var, factor)| match program.op(var) {
            Op::Index(count) if factor > 0 => Some((var, factor, count)),
            _ => None,
        });
        let Some((index, factor, count)) = index else { return plain.hi };
        self.add(index, -factor, program);
        self.add(count, factor, program);
        self.offset -= factor;
        plain.hi.min(self.upper_bound(program))
    }
}

impl Builder {
    /// Emits the form. Older terms come first, so that loop-invariant partial sums are hoisted.
    pub fn linear(&mut self, linear: &Linear) -> Var {
        let mut sum = None;
        for &(var, factor) in &linear.terms {
            let subtract = factor < 0 && sum.is_some();
            let factor = if subtract { -factor } else { factor };
            let term = if factor == 1 {
                var
            } else {
                let factor = self.int(factor);
                self.intern(Op::Binary(Binary::Mul, var, factor))
            };
            let op = if subtract { Binary::Sub } else { Binary::Add };
            sum = Some(sum.map_or(term, |sum| self.intern(Op::Binary(op, sum, term))));
        }
        let offset = self.int(linear.offset);
        match sum {
            None => offset,
            Some(sum) if linear.offset == 0 => sum,
            Some(sum) => self.intern(Op::Binary(Binary::Add, sum, offset)),
        }
    }

    /// `a / b`, if `b` is positive and `a` is plainly a multiple of it, as `3 n` is of 3 and of `n`.
    pub fn exact_quotient(&mut self, a: Var, b: Var) -> Option<Var> {
        let mut dividend = Linear::of(a, self);
        if self.facts(b).lo < 1.0 {
            return None;
        }
        if let Some(divisor) = self.as_int(b) {
            for factor in
                dividend.terms.iter_mut().map(|term| &mut term.1).chain([&mut dividend.offset])
            {
                *factor = (*factor % divisor == 0).then_some(*factor / divisor)?;
            }
            return Some(self.linear(&dividend));
        }
        let multiple = dividend.terms.first()?.1 / Linear::of(b, self).terms.first()?.1;
        dividend.add(b, -multiple, self);
        (dividend == Linear::default()).then(|| self.int(multiple))
    }

    /// The Int that a Float equals, if it was computed from Ints by exact arithmetic.
    pub fn exact_int(&mut self, x: Var) -> Option<Var> {
        const EXACT: f64 = (1u64 << 52) as f64;
        let facts = self.facts(x);
        if !facts.whole || facts.nan || facts.lo < -EXACT || facts.hi > EXACT {
            return None;
        }
        let converted = |builder: &mut Builder| builder.intern(Op::Unary(Unary::ToInt, x));
        Some(match self.op(x) {
            Op::Const(scalar) => self.int(scalar.to_f64() as i64),
            Op::Unary(Unary::ToFloat, int) => int,
            Op::Unary(Unary::Detach, a) => self.exact_int(a)?,
            Op::Unary(Unary::Neg, a) => match self.exact_int(a) {
                Some(a) => self.times_int(a, -1),
                None => converted(self),
            },
            Op::Binary(op @ (Binary::Add | Binary::Sub | Binary::Mul), a, b) if self.shallow(x) => {
                match (self.exact_int(a), self.exact_int(b)) {
                    (Some(a), Some(b)) => self.emit(Op::Binary(op, a, b)),
                    _ => converted(self),
                }
            }
            _ => converted(self),
        })
    }

    /// Whether the expression is small, as index arithmetic is. It bounds `exact_int`'s work.
    fn shallow(&self, x: Var) -> bool {
        let mut pending = vec![x];
        for _ in 0..32 {
            let Some(var) = pending.pop() else { return true };
            match self.op(var) {
                Op::Unary(Unary::Neg, a) => pending.push(a),
                Op::Binary(Binary::Add | Binary::Sub | Binary::Mul, a, b) => pending.extend([a, b]),
                _ => {}
            }
        }
        false
    }
}
