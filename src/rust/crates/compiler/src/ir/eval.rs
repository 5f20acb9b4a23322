//! What each scalar operation means. Constant folding and the interpreter share this definition.

use std::cmp::Ordering;

use super::{Binary, Compare, Op, Scalar, Type, Unary, Var};

/// R's `NA_real_`: a NaN whose low word is 1954.
pub const NA: f64 = f64::from_bits(0x7FF8_0000_0000_07A2);

pub fn is_na(x: f64) -> bool {
    x.is_nan() && x.to_bits() as u32 == NA.to_bits() as u32
}

/// The order of [`super::Routine::Order`]: ascending, with NaN last.
pub fn ascending(a: f64, b: f64) -> Ordering {
    a.partial_cmp(&b).unwrap_or_else(|| a.is_nan().cmp(&b.is_nan()))
}

impl From<f64> for Scalar {
    fn from(x: f64) -> Self {
        Scalar::Float(x.to_bits())
    }
}

impl Scalar {
    pub fn ty(self) -> Type {
        match self {
            Scalar::Float(_) => Type::Float,
            Scalar::Int(_) => Type::Int,
            Scalar::Bool(_) => Type::Bool,
        }
    }

    pub fn zero(ty: Type) -> Self {
        match ty {
            Type::Float => 0.0.into(),
            Type::Int => Scalar::Int(0),
            Type::Bool => Scalar::Bool(false),
        }
    }

    /// Undoes [`Scalar::to_f64`].
    pub fn from_f64(x: f64, ty: Type) -> Self {
        match ty {
            Type::Float => x.into(),
            Type::Int => Scalar::Int(x as i64),
            Type::Bool => Scalar::Bool(x != 0.0),
        }
    }

    pub fn to_f64(self) -> f64 {
        match self {
            Scalar::Float(bits) => f64::from_bits(bits),
            Scalar::Int(value) => value as f64,
            Scalar::Bool(value) => f64::from(value),
        }
    }
}

impl Unary {
    #[inline]
    pub fn apply(self, a: Scalar) -> Scalar {
        let x = a.to_f64();
        match self {
            Unary::Neg => (-x).into(),
            Unary::Abs => x.abs().into(),
            Unary::Sqrt => x.sqrt().into(),
            Unary::Floor => x.floor().into(),
            Unary::Ceil => x.ceil().into(),
            Unary::Trunc => x.trunc().into(),
            Unary::Round => x.round_ties_even().into(),
            Unary::Detach | Unary::Rare => a,
            Unary::ToInt => Scalar::Int(x as i64),
            Unary::ToFloat => x.into(),
            Unary::IsNa => Scalar::Bool(is_na(x)),
            Unary::Not => Scalar::Bool(a == Scalar::Bool(false)),
        }
    }
}

impl Binary {
    #[inline]
    pub fn apply(self, a: Scalar, b: Scalar) -> Scalar {
        match (a, b) {
            (Scalar::Int(a), Scalar::Int(b)) => Scalar::Int(self.on_ints(a, b)),
            (Scalar::Bool(a), Scalar::Bool(b)) => {
                Scalar::Bool(if self == Binary::And { a && b } else { a || b })
            }
            _ => self.on_floats(a.to_f64(), b.to_f64()).into(),
        }
    }

    #[inline(always)]
    pub fn on_floats(self, a: f64, b: f64) -> f64 {
        match self {
            Binary::Add => a + b,
            Binary::Sub => a - b,
            Binary::Mul => a * b,
            Binary::Div => a / b,
            Binary::Scale if a == 0.0 => 0.0,
            Binary::Scale => a * b,
            Binary::Max if a > b || a.is_nan() => a,
            Binary::Min if a < b || a.is_nan() => a,
            Binary::Max | Binary::Min => b,
            Binary::Rem | Binary::And | Binary::Or => unreachable!("{self:?} of floats"),
        }
    }

    /// What leaves a running sum, product or extreme of Floats unchanged.
    pub fn identity(self) -> f64 {
        match self {
            Binary::Mul => 1.0,
            Binary::Max => f64::NEG_INFINITY,
            Binary::Min => f64::INFINITY,
            _ => 0.0,
        }
    }

    #[inline]
    fn on_ints(self, a: i64, b: i64) -> i64 {
        match self {
            Binary::Add => a.wrapping_add(b),
            Binary::Sub => a.wrapping_sub(b),
            Binary::Mul => a.wrapping_mul(b),
            Binary::Div => (a as u64).checked_div(b as u64).unwrap_or(0) as i64,
            Binary::Rem => (a as u64).checked_rem(b as u64).unwrap_or(0) as i64,
            Binary::Max => a.max(b),
            Binary::Min => a.min(b),
            Binary::Scale | Binary::And | Binary::Or => unreachable!("{self:?} of ints"),
        }
    }
}

impl Compare {
    #[inline]
    pub fn apply(self, a: Scalar, b: Scalar) -> bool {
        match (a, b) {
            (Scalar::Int(a), Scalar::Int(b)) => self.holds(a, b),
            _ => self.holds(a.to_f64(), b.to_f64()),
        }
    }

    #[inline(always)]
    pub fn holds<T: PartialOrd>(self, a: T, b: T) -> bool {
        match self {
            Compare::Eq => a == b,
            Compare::Ne => a != b,
            Compare::Lt => a < b,
            Compare::Le => a <= b,
            Compare::Unordered => a.partial_cmp(&b).is_none(),
        }
    }
}

impl Op {
    /// The result, given the operands' values. `None` if it takes more than those to know.
    #[inline]
    pub fn apply(&self, value: impl Fn(Var) -> Scalar) -> Option<Scalar> {
        let floats = |args: [Var; 4]| args.map(|arg| value(arg).to_f64());
        Some(match *self {
            Op::Const(scalar) => scalar,
            Op::Rows | Op::Index(_) | Op::Bound | Op::Load(..) => return None,
            Op::Unary(op, a) => op.apply(value(a)),
            Op::Binary(op, a, b) => op.apply(value(a), value(b)),
            Op::Compare(op, a, b) => Scalar::Bool(op.apply(value(a), value(b))),
            Op::Select(test, a, b) => value(if value(test) == Scalar::Bool(true) { a } else { b }),
            Op::Call(f, args) => f.eval(&floats(args)[..f.arity()]).into(),
            Op::Partial(f, k, args) => f.partial(k.into(), &floats(args)[..f.arity()]).into(),
        })
    }
}
