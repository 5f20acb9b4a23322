//! What is known of a scalar at compile time. Facts remove bounds checks and tests for NaN.
//!
//! A variable's facts hold wherever it is evaluated, whatever branches or checks lead there.

use ergodic_math::{Function, simd};

use super::{Binary, MAX_LEN, Op, Program, Type, Unary};

const INF: f64 = f64::INFINITY;

#[derive(Clone, Copy, PartialEq, Debug)]
pub struct Facts {
    /// Inclusive bounds on any value but NaN. If there is no such value, `lo > hi`.
    pub lo: f64,
    pub hi: f64,
    /// It may be NaN.
    pub nan: bool,
    /// Any finite value is a whole number.
    pub whole: bool,
}

impl Facts {
    pub const UNKNOWN: Facts = Facts { lo: -INF, hi: INF, nan: true, whole: false };
    /// Holds of no value: the identity of [`Facts::join`].
    pub const NONE: Facts = Facts { lo: INF, hi: -INF, nan: false, whole: true };
    pub const LENGTH: Facts = Facts::whole(0.0, MAX_LEN as f64);

    pub const fn whole(lo: f64, hi: f64) -> Facts {
        Facts { lo, hi, nan: false, whole: true }
    }

    pub const fn within(lo: f64, hi: f64) -> Facts {
        Facts { lo, hi, nan: false, whole: false }
    }

    /// Those of a 0-based index, given those of the count that it is below.
    pub fn below(count: Facts) -> Facts {
        Facts::whole(0.0, (count.hi - 1.0).max(0.0))
    }

    pub fn of(x: f64) -> Facts {
        if x.is_nan() {
            Facts { nan: true, ..Facts::NONE }
        } else {
            Facts { lo: x, hi: x, nan: false, whole: x == x.trunc() }
        }
    }

    pub fn of_all(values: &[f64]) -> Facts {
        // SIMD finds the extremes many times faster, unless a NaN hides them.
        let (lo, hi) = (simd::min(values), simd::max(values));
        if lo.is_nan() {
            return values.iter().fold(Facts::NONE, |facts, &x| facts.join(Facts::of(x)));
        }
        let are_whole = |run: &[f64]| {
            simd::dispatch(
                #[inline(always)]
                || run.iter().fold(true, |all, &x| all & (x == x.trunc())),
            )
        };
        Facts { lo, hi, nan: false, whole: values.chunks(1024).all(are_whole) }
    }

    /// What holds of a value that has either set of facts.
    pub fn join(self, other: Facts) -> Facts {
        Facts {
            lo: self.lo.min(other.lo),
            hi: self.hi.max(other.hi),
            nan: self.nan || other.nan,
            whole: self.whole && other.whole,
        }
    }

    /// As `join`, but a bound that moves jumps, so that a loop's facts settle in a few rounds.
    /// Lower bounds of 1 and 0 are worth a stop: they show that an index is positive.
    pub fn widen(self, next: Facts) -> Facts {
        let mut joined = self.join(next);
        if joined.lo < self.lo {
            joined.lo = [1.0, 0.0].into_iter().find(|&stop| stop <= joined.lo).unwrap_or(-INF);
        }
        if joined.hi > self.hi {
            joined.hi = INF;
        }
        joined
    }

    pub fn or_nan(self, nan: bool) -> Facts {
        Facts { nan: self.nan || nan, ..self }
    }

    pub fn is_finite(self) -> bool {
        !self.nan && !self.may_be_infinite()
    }

    pub fn may_be_zero(self) -> bool {
        self.lo <= 0.0 && self.hi >= 0.0
    }

    pub fn may_be_infinite(self) -> bool {
        self.lo == -INF || self.hi == INF
    }

    fn negated(self) -> Facts {
        Facts { lo: -self.hi, hi: -self.lo, ..self }
    }

    fn abs(self) -> Facts {
        Facts { lo: self.lo.max(-self.hi).max(0.0), hi: self.hi.max(-self.lo), ..self }
    }

    fn rounded(self, round: fn(f64) -> f64) -> Facts {
        Facts { lo: round(self.lo), hi: round(self.hi), nan: self.nan, whole: true }
    }

    pub fn plus(self, other: Facts) -> Facts {
        let clash = (self.hi == INF && other.lo == -INF) || (self.lo == -INF && other.hi == INF);
        // `max` and `min` turn the NaN of Inf - Inf into the widest bound.
        Facts {
            lo: (self.lo + other.lo).max(-INF),
            hi: (self.hi + other.hi).min(INF),
            nan: self.nan || other.nan || clash,
            whole: self.whole && other.whole,
        }
    }

    pub fn times(self, other: Facts) -> Facts {
        let clash = |a: Facts, b: Facts| a.may_be_zero() && b.may_be_infinite();
        let corners = [self.lo, self.hi].map(|a| {
            let [lo, hi] = [other.lo, other.hi].map(|b| Facts::of(Binary::Mul.on_floats(a, b)));
            let both = lo.join(hi);
            if both.nan { both.join(Facts::of(0.0)) } else { both }
        });
        Facts {
            nan: self.nan || other.nan || clash(self, other) || clash(other, self),
            whole: self.whole && other.whole,
            ..corners[0].join(corners[1])
        }
    }

    fn over(self, other: Facts) -> Facts {
        if other.may_be_zero() || other.may_be_infinite() {
            // A divisor of 0 may be -0, so only a positive one fixes the sign.
            let lo = if self.lo >= 0.0 && other.lo > 0.0 { 0.0 } else { -INF };
            return Facts { lo, ..Facts::UNKNOWN };
        }
        let corners =
            [self.lo / other.lo, self.lo / other.hi, self.hi / other.lo, self.hi / other.hi];
        Facts { whole: false, ..Facts::of_all(&corners) }.or_nan(self.nan || other.nan)
    }

    /// The facts of an operation's result.
    pub(super) fn of_op(op: Op, ty: Type, program: &Program) -> Facts {
        let facts = match op {
            _ if ty == Type::Bool => Facts::whole(0.0, 1.0),
            Op::Const(scalar) => Facts::of(scalar.to_f64()),
            Op::Rows => Facts::whole(1.0, MAX_LEN as f64),
            Op::Index(count) => Facts::below(program.facts(count)),
            Op::Unary(op, a) => unary(op, program.facts(a)),
            Op::Binary(Binary::Mul, a, b) if a == b => {
                let size = program.facts(a).abs();
                Facts { nan: size.nan, ..size.times(size) }
            }
            Op::Binary(op, a, b) => binary(op, ty, program.facts(a), program.facts(b)),
            Op::Select(_, a, b) => program.facts(a).join(program.facts(b)),
            Op::Call(function, [a, b, ..]) => call(function, program.facts(a), program.facts(b)),
            Op::Load(buf, _) => program.buf(buf).facts,
            Op::Bound | Op::Compare(..) | Op::Partial(..) => Facts::UNKNOWN,
        };
        if ty == Type::Int { Facts::whole(facts.lo, facts.hi) } else { facts }
    }
}

fn unary(op: Unary, a: Facts) -> Facts {
    match op {
        Unary::Neg => a.negated(),
        Unary::Abs => a.abs(),
        Unary::Sqrt => {
            Facts::within(a.lo.max(0.0).sqrt(), a.hi.max(0.0).sqrt()).or_nan(a.nan || a.lo < 0.0)
        }
        Unary::Floor => a.rounded(f64::floor),
        Unary::Ceil => a.rounded(f64::ceil),
        Unary::Trunc => a.rounded(f64::trunc),
        Unary::Round => a.rounded(f64::round_ties_even),
        Unary::ToInt if a.nan => a.join(Facts::of(0.0)).rounded(f64::trunc),
        Unary::ToInt => a.rounded(f64::trunc),
        Unary::Detach | Unary::ToFloat | Unary::IsNa | Unary::Not | Unary::Rare => a,
    }
}

fn binary(op: Binary, ty: Type, a: Facts, b: Facts) -> Facts {
    match op {
        Binary::Add => a.plus(b),
        Binary::Sub => a.plus(b.negated()),
        Binary::Mul => a.times(b),
        Binary::Scale => a.times(b).join(Facts::of(0.0)),
        Binary::Div if ty == Type::Int => Facts::whole(0.0, (a.hi / b.lo.max(1.0)).floor()),
        Binary::Div => a.over(b),
        Binary::Rem => Facts::whole(0.0, a.hi.min(b.hi - 1.0).max(0.0)),
        Binary::Max => Facts { lo: a.lo.max(b.lo), ..a.join(b) },
        Binary::Min => Facts { hi: a.hi.min(b.hi), ..a.join(b) },
        Binary::And | Binary::Or => a.join(b),
    }
}

/// Bounds here are loose on purpose: they hold for every approximation to the function.
fn call(function: Function, a: Facts, b: Facts) -> Facts {
    let facts = match function {
        Function::Exp | Function::Softplus => Facts::within(0.0, INF),
        Function::Logistic | Function::Pnorm => Facts::within(0.0, 1.0),
        Function::Tanh => Facts::within(-1.0, 1.0),
        Function::Sin | Function::Cos => Facts::within(-1.0, 1.0).or_nan(!a.is_finite()),
        Function::Log if a.lo > 0.0 && a.hi < INF => Facts::within(-750.0, 750.0),
        Function::Log => Facts::within(-INF, INF).or_nan(a.lo < 0.0),
        Function::Pow if a.lo >= 0.0 => Facts::within(-INF, INF).or_nan(b.nan),
        Function::Mod if b.lo > 0.0 && b.is_finite() => {
            let whole = a.whole && b.whole;
            let hi = if whole { b.hi - 1.0 } else { b.hi };
            Facts { lo: 0.0, hi, nan: !a.is_finite(), whole }
        }
        Function::IntDiv => Facts { whole: true, ..a.over(b).plus(Facts::within(-1.0, 0.0)) },
        _ => Facts::UNKNOWN,
    };
    facts.or_nan(a.nan)
}
