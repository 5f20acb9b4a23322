//! The derivative of each scalar operation.

use std::f64::consts::{LOG2_E, LOG10_E, TAU};

use ergodic_math::Function;

use super::adjoint::Adjoint;
use crate::ir::{Arguments, Binary, Builder, Op, Unary, Var};

/// What the adjoint of an operation's `result` adds to that of its numbered operand.
pub fn pull_back(
    b: &mut Builder,
    op: Op,
    result: Var,
    operand: usize,
    adjoint: Adjoint,
) -> Adjoint {
    let first = operand == 0;
    match op {
        Op::Unary(Unary::Neg, _) => adjoint.negated(b),
        Op::Unary(Unary::Abs, x) => {
            let (zero, minus) = (b.float(0.0), b.float(-1.0));
            let (negative, positive) = (b.lt(x, zero), b.lt(zero, x));
            let rising = b.indicator(positive);
            let sign = b.select(negative, minus, rising);
            adjoint.times(sign, b)
        }
        Op::Unary(Unary::Sqrt, _) => {
            let (half, inverse) = (b.float(0.5), reciprocal(b, result));
            let slope = flat_at_zero(b, result, inverse);
            adjoint.times(half, b).times(slope, b)
        }
        Op::Binary(Binary::Add, ..) => adjoint,
        Op::Binary(Binary::Sub, ..) if first => adjoint,
        Op::Binary(Binary::Sub, ..) => adjoint.negated(b),
        Op::Binary(Binary::Mul, x, y) => adjoint.times(if first { y } else { x }, b),
        Op::Binary(Binary::Div, _, y) => {
            let inverse = reciprocal(b, y);
            let share = adjoint.times(inverse, b);
            if first { share } else { share.times(result, b).negated(b) }
        }
        // The product is 0 for `x` of 0 beside an infinite `y`, and is taken to be flat there.
        Op::Binary(Binary::Scale, x, y) if first => {
            let product = b.mul(x, y);
            let undefined = b.is_nan(product);
            let (undefined, flat) = (b.rare(undefined), flat_at_zero(b, x, y));
            let slope = b.select(undefined, flat, y);
            adjoint.times(slope, b)
        }
        Op::Binary(Binary::Scale, x, _) => adjoint.times(x, b).made_sparse(b),
        Op::Binary(extreme @ (Binary::Max | Binary::Min), x, y) => {
            let second_wins = if extreme == Binary::Max { b.lt(x, y) } else { b.lt(y, x) };
            adjoint.only_if(second_wins, !first, b)
        }
        Op::Select(test, ..) => adjoint.only_if(test, operand == 1, b),
        Op::Call(function, args) => {
            let slope = slope(b, function, args, result, operand);
            if function == Function::Log && !adjoint.sparse {
                // A term of log(0) has no weight in a log of a sum of exponentials.
                return adjoint.made_sparse(b).times(slope, b).made_dense();
            }
            adjoint.times(slope, b)
        }
        _ => unreachable!("{op:?} has no derivative"),
    }
}

/// The builder shares it among all divisions by `x`, and hoists it.
fn reciprocal(b: &mut Builder, x: Var) -> Var {
    let one = b.float(1.0);
    b.div(one, x)
}

/// `slope`, but 0 where `x` is. A root is infinitely steep at 0, but in a model its argument is
/// 0 only where it does not vary, as a point's distance from itself does not.
fn flat_at_zero(b: &mut Builder, x: Var, slope: Var) -> Var {
    let zero = b.float(0.0);
    let at_zero = b.eq(x, zero);
    b.select(at_zero, zero, slope)
}

fn slope(b: &mut Builder, function: Function, args: Arguments, result: Var, operand: usize) -> Var {
    let [x, y, ..] = args;
    let one = b.float(1.0);
    match function {
        Function::Exp => result,
        Function::Expm1 => b.exp(x),
        Function::Log => reciprocal(b, x),
        Function::Log2 | Function::Log10 => {
            let factor = b.float(if function == Function::Log2 { LOG2_E } else { LOG10_E });
            b.div(factor, x)
        }
        Function::Log1p => {
            let shifted = b.add(x, one);
            reciprocal(b, shifted)
        }
        Function::Softplus => b.call(Function::Logistic, &[x]),
        Function::Logistic => {
            let complement = b.sub(one, result);
            b.mul(result, complement)
        }
        Function::Tanh => {
            let square = b.mul(result, result);
            b.sub(one, square)
        }
        Function::Lgamma => b.call(Function::Digamma, &[x]),
        Function::Sin => b.call(Function::Cos, &[x]),
        Function::Cos => {
            let sine = b.call(Function::Sin, &[x]);
            b.neg(sine)
        }
        Function::Pnorm => {
            let (square, half) = (b.mul(x, x), b.float(-0.5));
            let exponent = b.mul(square, half);
            let (kernel, constant) = (b.exp(exponent), b.float(TAU.sqrt().recip()));
            b.mul(kernel, constant)
        }
        Function::Pow if operand == 0 => {
            let zero = b.float(0.0);
            let (at_zero, linear) = (b.eq(x, zero), b.eq(y, one));
            let (edge, ratio) = (b.indicator(linear), b.div(result, x));
            let inside = b.scale(y, ratio);
            b.select(at_zero, edge, inside)
        }
        Function::Pow => {
            let log = b.log(x);
            let inside = b.scale(result, log);
            flat_at_zero(b, x, inside)
        }
        _ => b.emit(Op::Partial(function, operand as u8, args)),
    }
}
