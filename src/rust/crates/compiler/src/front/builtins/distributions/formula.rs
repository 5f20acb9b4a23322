//! Mathematical notation over the builder: arithmetic on a [`Num`] emits the operation.

use std::cell::RefCell;
use std::ops;

use ergodic_math::{Distribution, Function, Standard};

use crate::front::Context;
use crate::ir::{Binary, Block, Builder, Compare, Facts, Op, Source, Storage, Unary, Var};

pub const INF: f64 = f64::INFINITY;
pub const NAN: f64 = f64::NAN;

/// Holds the builder while one element's formula is written.
struct Sheet {
    builder: RefCell<Builder>,
    arguments: Vec<Var>,
}

/// A Float.
#[derive(Clone, Copy)]
pub struct Num<'a> {
    sheet: &'a Sheet,
    var: Var,
}

/// A Bool. Every comparison fails on a NaN, so a test for the unusual lets NaN take the usual path.
#[derive(Clone, Copy)]
pub struct Test<'a>(Num<'a>);

/// A [`Num`] or a constant.
pub trait Operand: Copy {
    fn var(self, beside: Num) -> Var;
}

impl Operand for f64 {
    fn var(self, beside: Num) -> Var {
        beside.sheet.builder.borrow_mut().float(self)
    }
}

impl Operand for Num<'_> {
    fn var(self, _: Num) -> Var {
        self.var
    }
}

/// Emits a formula in these Floats.
pub fn formula(
    cx: &mut Context,
    arguments: &[Var],
    write: impl for<'a> FnOnce(&[Num<'a>]) -> Num<'a>,
) -> Var {
    let builder = std::mem::replace(&mut cx.builder, Builder::new(Vec::new(), false));
    let sheet = Sheet { builder: RefCell::new(builder), arguments: arguments.to_vec() };
    let numbers: Vec<_> = arguments.iter().map(|&var| Num { sheet: &sheet, var }).collect();
    let result = write(&numbers).var;
    cx.builder = sheet.builder.into_inner();
    result
}

macro_rules! functions {
    ($($name:ident = $function:ident),*) => {
        $(pub fn $name(self) -> Self {
            self.call(Function::$function, &[])
        })*
    };
}

impl<'a> Num<'a> {
    fn with(self, var: Var) -> Self {
        Num { var, ..self }
    }

    fn build(self, f: impl FnOnce(&mut Builder) -> Var) -> Self {
        self.with(f(&mut self.sheet.builder.borrow_mut()))
    }

    fn unary(self, op: Unary) -> Self {
        self.build(|builder| builder.emit(Op::Unary(op, self.var)))
    }

    fn binary(self, op: Binary, other: impl Operand) -> Self {
        let other = other.var(self);
        self.build(|builder| builder.emit(Op::Binary(op, self.var, other)))
    }

    fn compare(self, op: Compare, a: impl Operand, b: impl Operand) -> Test<'a> {
        let op = Op::Compare(op, a.var(self), b.var(self));
        Test(self.build(|builder| builder.emit(op)))
    }

    /// A constant in the same formula.
    pub fn constant(self, value: f64) -> Self {
        self.with(value.var(self))
    }

    /// The function of this and the other arguments.
    pub fn call(self, function: Function, rest: &[Self]) -> Self {
        let arguments: Vec<_> = [self].iter().chain(rest).map(|number| number.var).collect();
        self.build(|builder| builder.call(function, &arguments))
    }

    functions!(exp = Exp, expm1 = Expm1, log = Log, log1p = Log1p, log1m_exp = Log1mExp);
    functions!(softplus = Softplus, lgamma = Lgamma, tan = Tan);

    pub fn abs(self) -> Self {
        self.unary(Unary::Abs)
    }

    pub fn floor(self) -> Self {
        self.unary(Unary::Floor)
    }

    pub fn ceil(self) -> Self {
        self.unary(Unary::Ceil)
    }

    pub fn round(self) -> Self {
        self.unary(Unary::Round)
    }

    pub fn squared(self) -> Self {
        self * self
    }

    pub fn max(self, other: impl Operand) -> Self {
        self.binary(Binary::Max, other)
    }

    pub fn min(self, other: impl Operand) -> Self {
        self.binary(Binary::Min, other)
    }

    /// The product, which is 0 if this is 0, whatever the other is.
    pub fn times(self, other: Self) -> Self {
        self.binary(Binary::Scale, other)
    }

    pub fn lt(self, other: impl Operand) -> Test<'a> {
        self.compare(Compare::Lt, self, other)
    }

    pub fn le(self, other: impl Operand) -> Test<'a> {
        self.compare(Compare::Le, self, other)
    }

    pub fn gt(self, other: impl Operand) -> Test<'a> {
        self.compare(Compare::Lt, other, self)
    }

    pub fn ge(self, other: impl Operand) -> Test<'a> {
        self.compare(Compare::Le, other, self)
    }

    pub fn eq(self, other: impl Operand) -> Test<'a> {
        self.compare(Compare::Eq, self, other)
    }

    pub fn is_nan(self) -> Test<'a> {
        self.compare(Compare::Unordered, self, self)
    }

    pub fn is_infinite(self) -> Test<'a> {
        self.abs().eq(INF)
    }

    pub fn is_finite(self) -> Test<'a> {
        self.abs().lt(INF)
    }

    /// Whether it is below `lo` or above `hi`.
    pub fn is_outside(self, lo: impl Operand, hi: impl Operand) -> Test<'a> {
        self.lt(lo) | self.gt(hi)
    }

    /// Whether it is further from a whole number than R's distributions allow.
    pub fn is_fractional(self) -> Test<'a> {
        if self.facts().whole {
            return Test(self.build(|builder| builder.bool(false)));
        }
        (self - self.round()).abs().gt(self.abs().max(1.0) * 1e-7)
    }

    /// This, but `value` in the rare case that `test` holds.
    pub fn except(self, test: Test<'a>, value: impl Operand) -> Self {
        Test(test.0.unary(Unary::Rare)).select(value, self)
    }

    /// This, with no derivative in the rare case that `test` holds.
    pub fn flat_where(self, test: Test<'a>) -> Self {
        self.except(test, self.unary(Unary::Detach))
    }

    /// This, unless an argument of the formula is NA or NaN: then that.
    fn or_missing(self) -> Self {
        let arguments = self.sheet.arguments.iter().map(|&var| self.with(var));
        arguments.rev().fold(self, |value, argument| argument.is_nan().select(argument, value))
    }

    pub fn facts(self) -> Facts {
        self.sheet.builder.borrow().facts(self.var)
    }

    pub fn is_constant(self, value: f64) -> bool {
        self.sheet.builder.borrow().as_float(self.var) == Some(value)
    }

    /// Whether it is plainly data, so that any function of it is computed only once.
    pub fn is_data(self) -> bool {
        let builder = self.sheet.builder.borrow();
        match builder.op(self.var) {
            Op::Load(buf, _) => matches!(builder.buf(buf).storage, Storage::Constant(_)),
            op => matches!(op, Op::Const(_)),
        }
    }

    /// Whether formulas must round and overflow as R's do.
    pub fn is_literal(self) -> bool {
        self.sheet.builder.borrow().literal
    }

    /// A draw whose parameters are this and the rest. It is NaN unless they are `valid`, and
    /// otherwise has these facts.
    pub fn draw(self, family: Distribution, rest: &[Self], valid: Test, facts: Facts) -> Self {
        let parameters = [self].iter().chain(rest).map(|number| number.var).collect();
        let facts = facts.or_nan(valid.known() != Some(true));
        self.build(|builder| builder.draw(Source::Distribution(family), parameters, facts))
    }
}

impl<'a> Test<'a> {
    fn known(self) -> Option<bool> {
        self.0.sheet.builder.borrow().as_bool(self.0.var)
    }

    pub fn select(self, then: impl Operand, otherwise: impl Operand) -> Num<'a> {
        let op = Op::Select(self.0.var, then.var(self.0), otherwise.var(self.0));
        self.0.build(|builder| builder.emit(op))
    }

    /// A branch: `special` in the rare case that this holds, and otherwise `usual`. The usual
    /// formula must pass on an NA or NaN argument; the special one need not.
    pub fn rarely(
        self,
        special: impl FnOnce() -> Num<'a>,
        usual: impl FnOnce() -> Num<'a>,
    ) -> Num<'a> {
        match self.known() {
            Some(true) => return special().or_missing(),
            Some(false) => return usual(),
            None => {}
        }
        let test = self.0.unary(Unary::Rare).var;
        let (then, special) = self.arm(|| special().or_missing());
        let (otherwise, usual) = self.arm(usual);
        self.0.build(|builder| builder.join(test, then, otherwise, &[(special, usual)])[0])
    }

    fn arm(self, write: impl FnOnce() -> Num<'a>) -> (Block, Var) {
        let builder = &self.0.sheet.builder;
        builder.borrow_mut().open_block(Block::new());
        let value = write().var;
        (builder.borrow_mut().close_block(), value)
    }

    /// A standard draw, for which R advances its stream only if this holds.
    pub fn draw(self, kind: Standard) -> Num<'a> {
        self.0.build(|builder| builder.standard_draw(kind, self.0.var))
    }
}

macro_rules! operators {
    ($($name:ident $method:ident),*) => {$(
        impl<T: Operand> ops::$name<T> for Num<'_> {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                self.binary(Binary::$name, other)
            }
        }

        impl<'a> ops::$name<Num<'a>> for f64 {
            type Output = Num<'a>;

            fn $method(self, other: Num<'a>) -> Num<'a> {
                other.constant(self).binary(Binary::$name, other)
            }
        }
    )*};
}

operators!(Add add, Sub sub, Mul mul, Div div);

impl ops::Neg for Num<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        self.unary(Unary::Neg)
    }
}

impl ops::Not for Test<'_> {
    type Output = Self;

    fn not(self) -> Self {
        Test(self.0.unary(Unary::Not))
    }
}

impl ops::BitAnd for Test<'_> {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Test(self.0.binary(Binary::And, other.0))
    }
}

impl ops::BitOr for Test<'_> {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Test(self.0.binary(Binary::Or, other.0))
    }
}
