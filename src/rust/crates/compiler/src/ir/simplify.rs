//! Algebraic simplification. No rule changes a result, NaN and infinities included, except for
//! the sign of a zero and the last bit of a power.

use ergodic_math::Function;

use super::{Binary, Builder, Compare, Linear, Op, Scalar, Storage, Type, Unary, Var};

impl Builder {
    /// A simpler equal of the operation, if there is one.
    pub(super) fn simplify(&mut self, op: Op) -> Option<Var> {
        let constant = |var| match self.op(var) {
            Op::Const(scalar) => Some(scalar),
            _ => None,
        };
        if op.operands().all(|var| constant(var).is_some())
            && let Some(scalar) = op.apply(|var| constant(var).unwrap_or(Scalar::Int(0)))
        {
            return Some(self.constant(scalar));
        }
        if !self.literal
            && let Some(stable) = self.stabilise(op)
        {
            return Some(stable);
        }
        match op {
            Op::Unary(op, a) => self.simplify_unary(op, a),
            Op::Binary(op, a, b) => match self.ty(a) {
                Type::Float => self.simplify_floats(op, a, b),
                Type::Int => self.simplify_ints(op, a, b),
                Type::Bool => self.simplify_bools(op, a, b),
            },
            Op::Compare(op, a, b) => self.simplify_compare(op, a, b),
            Op::Select(test, a, b) => self.simplify_select(test, a, b),
            Op::Call(Function::Pow, [base, power, ..]) => self.simplify_power(base, power),
            Op::Call(function @ (Function::Mod | Function::IntDiv), [a, b, ..]) => {
                let (dividend, divisor) = (self.facts(a), self.facts(b));
                if dividend.lo < 0.0 || divisor.lo < 1.0 {
                    return None;
                }
                let (a, b) = (self.exact_int(a)?, self.exact_int(b)?);
                let result =
                    if function == Function::Mod { self.rem(a, b) } else { self.div(a, b) };
                Some(self.widen(result))
            }
            Op::Load(buf, index) => {
                let facts = self.buf(buf).facts;
                let value = match (&self.buf(buf).storage, self.as_int(index)) {
                    // An index out of range is behind a check that fails.
                    (Storage::Constant(values), Some(at)) => *values.get(at as usize)?,
                    _ if facts.lo == facts.hi && !facts.nan => facts.lo,
                    _ => return None,
                };
                Some(self.float(value))
            }
            _ => None,
        }
    }

    fn simplify_unary(&mut self, op: Unary, a: Var) -> Option<Var> {
        let facts = self.facts(a);
        match (op, self.op(a)) {
            (Unary::Neg, Op::Unary(Unary::Neg, x)) | (Unary::Not, Op::Unary(Unary::Not, x)) => {
                Some(x)
            }
            (Unary::Neg, Op::Binary(Binary::Mul, x, factor)) => {
                let factor = self.float(-self.as_float(factor)?);
                Some(self.mul(x, factor))
            }
            (Unary::Abs, _) if facts.lo >= 0.0 => Some(a),
            (Unary::Floor | Unary::Ceil | Unary::Trunc | Unary::Round, _) if facts.whole => {
                Some(self.detach(a))
            }
            (Unary::Detach, Op::Unary(Unary::Detach | Unary::ToFloat, _))
            | (Unary::Rare, Op::Unary(Unary::Rare, _)) => Some(a),
            (Unary::ToInt, _) => self.exact_int(a),
            (Unary::IsNa, _) if !facts.nan => Some(self.bool(false)),
            _ => None,
        }
    }

    fn simplify_floats(&mut self, op: Binary, a: Var, b: Var) -> Option<Var> {
        use Binary::{Add, Div, Max, Min, Mul, Scale, Sub};
        let (left, right) = (self.facts(a), self.facts(b));
        let negated = |builder: &Builder, var| match builder.op(var) {
            Op::Unary(Unary::Neg, x) => Some(x),
            _ => None,
        };
        Some(match (op, self.as_float(a), self.as_float(b)) {
            (Add | Mul, Some(_), None) => self.emit(Op::Binary(op, b, a)),
            (Add | Sub, _, Some(0.0)) | (Mul | Div, _, Some(1.0)) => a,
            (Sub, Some(0.0), _) => self.neg(b),
            (Mul | Div, _, Some(-1.0)) => self.neg(a),
            (Mul, _, Some(0.0)) if left.is_finite() => b,
            (Scale, Some(0.0), _) => a,
            (Scale, ..) if !left.may_be_zero() || right.is_finite() => self.mul(a, b),
            // The reciprocal of a power of two is exact.
            (Div, _, Some(x))
                if x.to_bits() << 12 == 0 && x.is_normal() && x.recip().is_normal() =>
            {
                let reciprocal = self.float(x.recip());
                self.mul(a, reciprocal)
            }
            (Max | Min, ..) if a == b => a,
            (Max, ..) if !right.nan && right.hi <= left.lo => a,
            (Max, ..) if !left.nan && left.hi <= right.lo => b,
            (Min, ..) if !right.nan && right.lo >= left.hi => a,
            (Min, ..) if !left.nan && left.lo >= right.hi => b,
            // Signs move outwards, where they cancel or turn an addition into a subtraction.
            _ => match (op, negated(self, a), negated(self, b)) {
                (Add, _, Some(b)) => self.sub(a, b),
                (Add, Some(a), None) => self.sub(b, a),
                (Sub, _, Some(b)) => self.add(a, b),
                (Mul | Div | Scale, Some(a), Some(b)) => self.emit(Op::Binary(op, a, b)),
                (Mul | Div | Scale, x, y) if x.is_some() || y.is_some() => {
                    let positive = self.emit(Op::Binary(op, x.unwrap_or(a), y.unwrap_or(b)));
                    self.neg(positive)
                }
                _ => return None,
            },
        })
    }

    fn simplify_ints(&mut self, op: Binary, a: Var, b: Var) -> Option<Var> {
        let mut linear = Linear::default();
        match (op, self.as_int(a), self.as_int(b)) {
            (Binary::Add | Binary::Sub, ..) => {
                linear.add(a, 1, self);
                linear.add(b, if op == Binary::Add { 1 } else { -1 }, self);
            }
            (Binary::Mul, Some(factor), _) => linear.add(b, factor, self),
            (Binary::Mul, _, Some(factor)) => linear.add(a, factor, self),
            (Binary::Mul, ..) if b < a => return Some(self.mul(b, a)),
            (Binary::Div, _, Some(1)) => return Some(a),
            (Binary::Rem, _, Some(1)) => {}
            (Binary::Div | Binary::Rem, ..) => {
                let small = self.facts(a).lo >= 0.0 && self.always(Compare::Lt, a, b);
                return small.then(|| if op == Binary::Rem { a } else { self.int(0) });
            }
            (Binary::Max | Binary::Min, ..) => {
                let (small, large) = [(a, b), (b, a)]
                    .into_iter()
                    .find(|&(small, large)| self.always(Compare::Le, small, large))?;
                return Some(if op == Binary::Max { large } else { small });
            }
            _ => return None,
        }
        Some(self.linear(&linear))
    }

    fn simplify_bools(&mut self, op: Binary, a: Var, b: Var) -> Option<Var> {
        let absorbing = op == Binary::Or;
        for (x, y) in [(a, b), (b, a)] {
            if let Some(value) = self.as_bool(x) {
                return Some(if value == absorbing { x } else { y });
            }
            if self.op(x) == Op::Unary(Unary::Not, y) {
                return Some(self.bool(absorbing));
            }
        }
        (a == b).then_some(a)
    }

    /// Whether `a < b` or `a <= b` is sure to hold.
    fn always(&self, op: Compare, a: Var, b: Var) -> bool {
        if self.ty(a) == Type::Int {
            return op.holds(Linear::difference(a, b, self).upper_bound(self), 0.0);
        }
        let (left, right) = (self.facts(a), self.facts(b));
        !left.nan && !right.nan && op.holds(left.hi, right.lo)
    }

    /// Whether `a < b` or `a <= b` is sure to fail.
    fn never(&self, op: Compare, a: Var, b: Var) -> bool {
        let converse = if op == Compare::Lt { Compare::Le } else { Compare::Lt };
        match self.ty(a) {
            Type::Int => self.always(converse, b, a),
            _ => converse.holds(self.facts(b).hi, self.facts(a).lo),
        }
    }

    fn simplify_compare(&mut self, op: Compare, a: Var, b: Var) -> Option<Var> {
        let (left, right) = (self.facts(a), self.facts(b));
        let known = match op {
            Compare::Unordered if left.nan != right.nan => {
                return Some(self.is_nan(if left.nan { a } else { b }));
            }
            Compare::Unordered => (!left.nan).then_some(false),
            Compare::Lt | Compare::Le if self.always(op, a, b) => Some(true),
            Compare::Lt | Compare::Le => self.never(op, a, b).then_some(false),
            _ if self.never(Compare::Le, a, b) || self.never(Compare::Le, b, a) => {
                Some(op == Compare::Ne)
            }
            _ => (a == b && !left.nan).then_some(op == Compare::Eq),
        };
        if let Some(known) = known {
            return Some(self.bool(known));
        }
        // R's logicals are selections among constants: comparing one gives back its test.
        let Op::Select(test, x, y) = self.op(a) else { return None };
        let is_constant = |var| matches!(self.op(var), Op::Const(_));
        if !(a == b || is_constant(b)) || !self.selects_constants(a, 3) {
            return None;
        }
        let [x, y] =
            [x, y].map(|arm| self.emit(Op::Compare(op, arm, if a == b { arm } else { b })));
        Some(self.select(test, x, y))
    }

    fn selects_constants(&self, var: Var, depth: usize) -> bool {
        match self.op(var) {
            Op::Const(_) => true,
            Op::Select(_, a, b) if depth > 0 => {
                self.selects_constants(a, depth - 1) && self.selects_constants(b, depth - 1)
            }
            _ => false,
        }
    }

    fn simplify_select(&mut self, test: Var, a: Var, b: Var) -> Option<Var> {
        if let Some(taken) = self.as_bool(test) {
            return Some(if taken { a } else { b });
        }
        Some(match (self.op(test), self.op(a), self.op(b)) {
            _ if a == b => a,
            (Op::Unary(Unary::Not, test), ..) => self.select(test, b, a),
            (_, Op::Select(inner, a, _), _) if inner == test => self.select(test, a, b),
            (_, _, Op::Select(inner, _, b)) if inner == test => self.select(test, a, b),
            (_, Op::Const(Scalar::Bool(true)), _) => self.or(test, b),
            (_, _, Op::Const(Scalar::Bool(false))) => self.and(test, a),
            (_, Op::Const(Scalar::Bool(false)), _) => {
                let other = self.not(test);
                self.and(other, b)
            }
            (_, _, Op::Const(Scalar::Bool(true))) => {
                let other = self.not(test);
                self.or(other, a)
            }
            _ => return None,
        })
    }

    fn simplify_power(&mut self, base: Var, power: Var) -> Option<Var> {
        let power = self.as_float(power)?;
        if power == 0.5 {
            return Some(self.sqrt(base));
        }
        if power != power.trunc() || power.abs() > 4.0 {
            return None;
        }
        let one = self.float(1.0);
        let product = (0..power.abs() as usize).fold(one, |product, _| self.mul(product, base));
        Some(if power < 0.0 { self.div(one, product) } else { product })
    }
}
