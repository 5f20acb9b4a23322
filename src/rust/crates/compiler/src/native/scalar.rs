//! Code for each scalar operation.

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::types::{F64, F64X2, I8, I32, I64, I64X2};
use cranelift_codegen::ir::{InstBuilder, MemFlags, Value};
use ergodic_math::Function;

use super::emitter::{Emitter, Held, Literal, TRUSTED};
use super::helpers::{self, pack};
use super::host::signature;
use crate::ir::{Binary, Compare, NA, Op, Program, Scalar, Source, Stmt, Type, Unary, Var, walk};

/// How deep an expression may be moved into a rare path. It bounds the emitter's recursion.
const MAX_DEFERRED_DEPTH: u8 = 12;

/// For each variable, whether its one use is on a path that seldom runs.
pub fn deferrable(program: &Program) -> Vec<bool> {
    let uses = program.use_counts();
    // How many more levels of operands may move with each variable.
    let mut room = vec![0; program.vars.len()];
    walk(&program.body, &mut |stmt| match *stmt {
        Stmt::Check { values: ref rare, .. }
        | Stmt::Draw { source: Source::Standard(_), args: ref rare, .. } => {
            rare.iter().for_each(|var| room[var.at()] = MAX_DEFERRED_DEPTH);
        }
        Stmt::Let(var) => {
            if let Op::Select(test, rare, _) = program.op(var)
                && program.ty(var) == Type::Float
                && program.is_usually(false, test)
            {
                room[rare.at()] = MAX_DEFERRED_DEPTH;
            }
        }
        _ => {}
    });
    let mut deferred = vec![false; room.len()];
    for (at, def) in program.vars.iter().enumerate().rev() {
        let is_pure = !matches!(def.op, Op::Load(..) | Op::Bound | Op::Index(_));
        deferred[at] = room[at] > 0 && uses[at] == 1 && is_pure;
        if deferred[at] {
            def.op.operands().for_each(|operand| room[operand.at()] = room[at] - 1);
        }
    }
    deferred
}

impl Emitter<'_> {
    /// Constants and deferred variables are computed where they are used.
    fn get(&mut self, var: Var) -> Held {
        let parked = self.fetch(var).map(Held::from);
        parked.or(self.held[var.at()]).unwrap_or_else(|| self.compute(var))
    }

    pub fn value(&mut self, var: Var) -> Value {
        self.get(var).value
    }

    pub fn values(&mut self, vars: impl IntoIterator<Item = Var>) -> Vec<Value> {
        vars.into_iter().map(|var| self.value(var)).collect()
    }

    pub fn bind(&mut self, vars: impl IntoIterator<Item = Var>, values: &[Value]) {
        for (var, &value) in vars.into_iter().zip(values) {
            self.held[var.at()] = Some(value.into());
            self.park(var, value);
        }
    }

    pub fn define(&mut self, var: Var) {
        if !self.deferred[var.at()] {
            let held = self.compute(var);
            self.held[var.at()] = Some(held);
            self.park(var, held.value);
        }
    }

    fn mask(&mut self, held: Held) -> Value {
        held.mask.unwrap_or_else(|| {
            let bits = self.ins().bmask(I64, held.value);
            self.ins().splat(I64X2, bits)
        })
    }

    /// Cranelift folds a load into the instruction that uses it, but not a constant of its own.
    pub fn float(&mut self, value: f64) -> Value {
        let next = self.literals.len();
        let at = *self.literals.entry(value.to_bits()).or_insert(next);
        let (start, offset) = (self.literals_start, at * size_of::<Literal>());
        self.ins().load(F64X2, TRUSTED, start, offset as i32)
    }

    /// A Float as a plain double.
    pub fn lane(&mut self, float: Value) -> Value {
        self.ins().extractlane(float, 0)
    }

    pub fn bits(&mut self, float: Value) -> Value {
        let lane = self.lane(float);
        self.ins().bitcast(I64, MemFlags::new(), lane)
    }

    /// The variable as a Float, whatever its type.
    pub fn as_float(&mut self, var: Var) -> Value {
        let held = self.get(var);
        match self.program.ty(var) {
            Type::Float => held.value,
            Type::Int => {
                let scalar = self.ins().fcvt_from_sint(F64, held.value);
                self.ins().splat(F64X2, scalar)
            }
            Type::Bool => {
                let (mask, one) = (self.mask(held), self.float(1.0));
                self.keep(mask, one)
            }
        }
    }

    pub fn convert(&mut self, float: Value, to: Type) -> Value {
        match to {
            Type::Float => float,
            Type::Int => {
                let lane = self.lane(float);
                self.ins().fcvt_to_sint_sat(I64, lane)
            }
            Type::Bool => {
                let zero = self.float(0.0);
                self.compare_floats(FloatCC::NotEqual, float, zero).value
            }
        }
    }

    /// The same bits, as another type of vector.
    pub fn cast(&mut self, to: cranelift_codegen::ir::Type, vector: Value) -> Value {
        self.ins().bitcast(to, MemFlags::new(), vector)
    }

    pub fn blend(&mut self, mask: Value, then: Value, otherwise: Value) -> Value {
        let mask = self.cast(F64X2, mask);
        self.ins().bitselect(mask, then, otherwise)
    }

    /// The Float where the mask is set, and otherwise 0.
    pub fn keep(&mut self, mask: Value, float: Value) -> Value {
        let mask = self.cast(F64X2, mask);
        self.ins().band(mask, float)
    }

    fn compare_floats(&mut self, condition: FloatCC, a: Value, b: Value) -> Held {
        let mask = Some(self.ins().fcmp(condition, a, b));
        let (a, b) = (self.lane(a), self.lane(b));
        Held { value: self.ins().fcmp(condition, a, b), mask }
    }

    fn compute(&mut self, var: Var) -> Held {
        let value = match self.program.op(var) {
            Op::Const(Scalar::Float(bits)) => self.float(f64::from_bits(bits)),
            Op::Const(Scalar::Int(value)) => self.int(value),
            Op::Const(Scalar::Bool(value)) => self.ins().iconst(I8, i64::from(value)),
            Op::Rows => self
                .load_word(self.machine, std::mem::offset_of!(crate::run::machine::Machine, rows)),
            Op::Index(_) | Op::Bound => panic!("{var:?} is used outside its scope"),
            Op::Unary(op, a) => return self.unary(op, a),
            Op::Binary(op, a, b) => match self.program.ty(a) {
                Type::Float => self.on_floats(op, a, b),
                Type::Int => self.on_ints(op, a, b),
                Type::Bool => return self.on_bools(op, a, b),
            },
            Op::Compare(op, a, b) => return self.compare(op, a, b),
            Op::Select(test, a, b) => self.select(test, a, b),
            Op::Call(function, args) => {
                let args = self.values(args.into_iter().take(function.arity()));
                self.inline(function, args[0]).unwrap_or_else(|| self.call(function, &args))
            }
            Op::Partial(function, k, args) => {
                let mut words = vec![self.int(pack(function)), self.int(k.into())];
                words.extend(self.values(args.into_iter().take(function.arity())));
                self.help_or_stop(helpers::partial, &words);
                self.result(0)
            }
            Op::Load(buf, index) => {
                let (address, displacement) = self.element(buf, index);
                self.load_float(address, displacement)
            }
        };
        value.into()
    }

    pub fn call(&mut self, function: Function, args: &[Value]) -> Value {
        if self.is_cold {
            let words = [&[self.int(pack(function))], args].concat();
            // Functions do not panic, so there is no status to heed.
            self.help(helpers::evaluate, &words);
            return self.result(0);
        }
        let args: Vec<_> = args.iter().map(|&arg| self.lane(arg)).collect();
        let signature = signature(self.host.convention(), &[F64; 4][..args.len()], &[F64]);
        let signature = self.cursor.func.import_signature(signature);
        let callee = self.address(function.pointer());
        let call = self.ins().call_indirect(signature, callee, &args);
        let result = self.cursor.func.dfg.first_result(call);
        self.ins().splat(F64X2, result)
    }

    fn unary(&mut self, op: Unary, a: Var) -> Held {
        if op == Unary::ToFloat {
            return self.as_float(a).into();
        }
        let held = self.get(a);
        let x = held.value;
        Held::from(match op {
            Unary::Detach | Unary::Rare | Unary::ToFloat => return held,
            Unary::Not => {
                let mask = held.mask.map(|mask| self.ins().bnot(mask));
                return Held { value: self.ins().bxor_imm(x, 1), mask };
            }
            Unary::Neg => self.ins().fneg(x),
            Unary::Abs => self.ins().fabs(x),
            Unary::Sqrt => self.ins().sqrt(x),
            Unary::Floor => self.ins().floor(x),
            Unary::Ceil => self.ins().ceil(x),
            Unary::Trunc => self.ins().trunc(x),
            Unary::Round => self.ins().nearest(x),
            Unary::ToInt => self.convert(x, Type::Int),
            Unary::IsNa => {
                let (is_nan, bits) = (self.compare_floats(FloatCC::Unordered, x, x), self.bits(x));
                let low = self.ins().ireduce(I32, bits);
                let is_marked = self.ins().icmp_imm(IntCC::Equal, low, NA.to_bits() as u32 as i64);
                self.ins().band(is_nan.value, is_marked)
            }
        })
    }

    fn on_floats(&mut self, op: Binary, a: Var, b: Var) -> Value {
        let (x, y) = (self.value(a), self.value(b));
        match op {
            Binary::Add => self.ins().fadd(x, y),
            Binary::Sub => self.ins().fsub(x, y),
            Binary::Mul => self.ins().fmul(x, y),
            Binary::Div => self.ins().fdiv(x, y),
            Binary::Scale => {
                let (product, zero) = (self.ins().fmul(x, y), self.float(0.0));
                let is_nonzero = self.ins().fcmp(FloatCC::NotEqual, x, zero);
                self.keep(is_nonzero, product)
            }
            Binary::Max | Binary::Min => {
                let (left, right) = (self.program.facts(a), self.program.facts(b));
                // The hardware gives its second operand for a NaN or a tie, such as 0 and -0.
                let can_swap = !(right.nan || (left.may_be_zero() && right.may_be_zero()));
                let (x, y) = if can_swap { (y, x) } else { (x, y) };
                let (less, more) = if op == Binary::Max { (y, x) } else { (x, y) };
                let first_wins = self.ins().fcmp(FloatCC::LessThan, less, more);
                let winner = self.blend(first_wins, x, y);
                if can_swap || !left.nan {
                    return winner;
                }
                let is_nan = self.compare_floats(FloatCC::Unordered, x, x);
                self.unless_rare(is_nan.value, |_| winner, |_| x)
            }
            Binary::Rem | Binary::And | Binary::Or => unreachable!("{op:?} of floats"),
        }
    }

    fn on_ints(&mut self, op: Binary, a: Var, b: Var) -> Value {
        let (x, y) = (self.value(a), self.value(b));
        match (op, self.program.as_int(b)) {
            (Binary::Add, _) => self.ins().iadd(x, y),
            (Binary::Sub, _) => self.ins().isub(x, y),
            (Binary::Mul, _) => self.ins().imul(x, y),
            (Binary::Max, _) => self.ins().smax(x, y),
            (Binary::Min, _) => self.ins().smin(x, y),
            (Binary::Div, Some(divisor @ 2..)) => self.quotient(x, divisor),
            (Binary::Rem, Some(divisor @ 2..)) => {
                let quotient = self.quotient(x, divisor);
                let multiple = self.ins().imul(quotient, y);
                self.ins().isub(x, multiple)
            }
            (Binary::Div | Binary::Rem, _) => {
                let one = self.int(1);
                let safe = self.ins().umax(y, one);
                let result = if op == Binary::Div {
                    self.ins().udiv(x, safe)
                } else {
                    self.ins().urem(x, safe)
                };
                self.ins().select(y, result, y)
            }
            (Binary::Scale | Binary::And | Binary::Or, _) => unreachable!("{op:?} of ints"),
        }
    }

    /// Divides 63 bits by multiplying (Granlund and Montgomery, 1994, theorem 4.2).
    fn quotient(&mut self, x: Value, divisor: i64) -> Value {
        let shift = (divisor - 1).ilog2();
        let multiplier = self.int(((1u128 << (64 + shift)) / divisor as u128 + 1) as i64);
        let high = self.ins().umulhi(x, multiplier);
        self.ins().ushr_imm(high, i64::from(shift))
    }

    fn on_bools(&mut self, op: Binary, a: Var, b: Var) -> Held {
        let (a, b) = (self.get(a), self.get(b));
        let masks = a.mask.or(b.mask).map(|_| (self.mask(a), self.mask(b)));
        let mut combine =
            |x, y| if op == Binary::And { self.ins().band(x, y) } else { self.ins().bor(x, y) };
        Held { value: combine(a.value, b.value), mask: masks.map(|(x, y)| combine(x, y)) }
    }

    fn compare(&mut self, op: Compare, a: Var, b: Var) -> Held {
        let (x, y) = (self.value(a), self.value(b));
        let (on_floats, on_ints) = match op {
            Compare::Eq => (FloatCC::Equal, Some(IntCC::Equal)),
            Compare::Ne => (FloatCC::NotEqual, Some(IntCC::NotEqual)),
            Compare::Lt => (FloatCC::LessThan, Some(IntCC::SignedLessThan)),
            Compare::Le => (FloatCC::LessThanOrEqual, Some(IntCC::SignedLessThanOrEqual)),
            Compare::Unordered => (FloatCC::Unordered, None),
        };
        match (self.program.ty(a), on_ints) {
            (Type::Float, _) => self.compare_floats(on_floats, x, y),
            (_, Some(condition)) => self.ins().icmp(condition, x, y).into(),
            (_, None) => self.ins().iconst(I8, 0).into(),
        }
    }

    fn select(&mut self, test: Var, a: Var, b: Var) -> Value {
        let (held, is_float) = (self.get(test), self.program.ty(a) == Type::Float);
        if is_float && self.program.is_usually(false, test) {
            let usual = self.value(b);
            return self.unless_rare(held.value, |_| usual, |emitter| emitter.value(a));
        }
        let (x, y) = (self.value(a), self.value(b));
        if !is_float {
            return self.ins().select(held.value, x, y);
        }
        let mask = self.mask(held);
        if self.program.op(b) == Op::Const(0.0.into()) {
            self.keep(mask, x)
        } else {
            self.blend(mask, x, y)
        }
    }
}
