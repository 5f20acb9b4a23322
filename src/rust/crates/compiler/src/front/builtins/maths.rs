//! Mathematical functions of each element.

use std::rc::Rc;

use ergodic_math::Function;

use super::{Args, Builtin};
use crate::front::{Array, Context, Res, Value};
use crate::host::Mode;
use crate::ir::{Op, Unary, Var};

/// An entry for a function that the IR calls by the same meaning.
macro_rules! called {
    ($name:literal, $function:ident) => {
        Builtin::pure($name, "x", |cx, args| {
            each(cx, args, |cx, x| cx.call(Function::$function, &[x]))
        })
    };
    ($name:literal, $function:ident, $first:literal, $second:literal) => {
        Builtin::pure($name, concat!($first, " ", $second), |cx, args| {
            pairs(cx, args, [$first, $second], |cx, a, b| cx.call(Function::$function, &[a, b]))
        })
    };
}

pub const BUILTINS: &[Builtin] = &[
    called!("expm1", Expm1),
    called!("log1p", Log1p),
    called!("log2", Log2),
    called!("log10", Log10),
    called!("sin", Sin),
    called!("cos", Cos),
    called!("tan", Tan),
    called!("asin", Asin),
    called!("acos", Acos),
    called!("atan", Atan),
    called!("sinh", Sinh),
    called!("cosh", Cosh),
    called!("tanh", Tanh),
    called!("asinh", Asinh),
    called!("acosh", Acosh),
    called!("atanh", Atanh),
    called!("gamma", Gamma),
    called!("lgamma", Lgamma),
    called!("digamma", Digamma),
    called!("trigamma", Trigamma),
    called!("atan2", Atan2, "y", "x"),
    called!("lbeta", Lbeta, "a", "b"),
    called!("choose", Choose, "n", "k"),
    called!("lchoose", Lchoose, "n", "k"),
    Builtin::pure("exp", "x", |cx, args| {
        let (x, result) = (args.numeric(cx, "x")?, each(cx, args, |cx, x| cx.exp(x))?);
        cx.exponentials.note_exponential(&result, x);
        Ok(result)
    }),
    Builtin::pure("log", "x base", log),
    Builtin::pure("beta", "a b", |cx, args| {
        pairs(cx, args, ["a", "b"], |cx, a, b| {
            let log = cx.call(Function::Lbeta, &[a, b]);
            cx.exp(log)
        })
    }),
    Builtin::pure("factorial", "x", |cx, args| {
        each(cx, args, |cx, x| of_successor(cx, Function::Gamma, x))
    }),
    Builtin::pure("lfactorial", "x", |cx, args| {
        each(cx, args, |cx, x| of_successor(cx, Function::Lgamma, x))
    }),
    Builtin::pure("sqrt", "x", |cx, args| unary(cx, args, Unary::Sqrt)),
    Builtin::pure("floor", "x", |cx, args| unary(cx, args, Unary::Floor)),
    Builtin::pure("ceiling", "x", |cx, args| unary(cx, args, Unary::Ceil)),
    Builtin::pure("trunc", "x", |cx, args| unary(cx, args, Unary::Trunc)),
    Builtin::pure("abs", "x", |cx, args| {
        let x = numbers(cx, args)?;
        cx.map_keeping_attrs(x.mode.max(Mode::Integer), &[&x], |cx, x| cx.abs(x[0]))
    }),
    Builtin::pure("sign", "x", |cx, args| each(cx, args, sign)),
    Builtin::pure("round", "x digits", |cx, args| {
        let (x, digits) = (numbers(cx, args)?, args.numeric_or(cx, "digits", 0.0)?);
        cx.map_keeping_attrs(x.mode.max(Mode::Integer), &[&x, &digits], |cx, x| {
            match cx.as_float(x[1]) {
                Some(0.0) => cx.emit(Op::Unary(Unary::Round, x[0])),
                _ => cx.call(Function::RoundDigits, x),
            }
        })
    }),
    Builtin::pure("signif", "x digits", |cx, args| {
        let (x, digits) = (numbers(cx, args)?, args.numeric_or(cx, "digits", 6.0)?);
        let mode = x.mode.max(Mode::Integer);
        cx.map_keeping_attrs(mode, &[&x, &digits], |cx, x| cx.call(Function::Signif, x))
    }),
    Builtin::pure("is.na", "x", |cx, args| test(cx, args, |cx, x| cx.is_nan(x))),
    Builtin::pure("is.nan", "x", |cx, args| {
        let is_double = matches!(args.get("x"), Some(Value::Array(x)) if x.mode == Mode::Double);
        test(cx, args, |cx, x| {
            if !is_double {
                return cx.bool(false);
            }
            let (is_nan, is_na) = (cx.is_nan(x), cx.emit(Op::Unary(Unary::IsNa, x)));
            let is_not_na = cx.not(is_na);
            cx.and(is_nan, is_not_na)
        })
    }),
    Builtin::pure("is.finite", "x", |cx, args| {
        args.numeric(cx, "x")?;
        test(cx, args, |cx, x| {
            let (size, infinity) = (cx.abs(x), cx.float(f64::INFINITY));
            cx.lt(size, infinity)
        })
    }),
    Builtin::pure("is.infinite", "x", |cx, args| {
        test(cx, args, |cx, x| {
            let (size, infinity) = (cx.abs(x), cx.float(f64::INFINITY));
            cx.eq(size, infinity)
        })
    }),
];

/// The argument `x`. Operators take `NULL` for an empty vector, but these functions refuse it.
fn numbers(cx: &mut Context, args: &Args) -> Res<Rc<Array>> {
    if args.non_null("x").is_none() {
        return cx.fail("non-numeric argument to mathematical function");
    }
    args.numeric(cx, "x")
}

fn each(cx: &mut Context, args: &Args, f: impl Fn(&mut Context, Var) -> Var) -> Res<Value> {
    let x = numbers(cx, args)?;
    cx.map_keeping_attrs(Mode::Double, &[&x], |cx, x| f(cx, x[0]))
}

fn unary(cx: &mut Context, args: &Args, op: Unary) -> Res<Value> {
    each(cx, args, |cx, x| cx.emit(Op::Unary(op, x)))
}

fn pairs(
    cx: &mut Context,
    args: &Args,
    formals: [&str; 2],
    f: impl Fn(&mut Context, Var, Var) -> Var,
) -> Res<Value> {
    let (a, b) = (args.numeric(cx, formals[0])?, args.numeric(cx, formals[1])?);
    cx.map_keeping_attrs(Mode::Double, &[&a, &b], |cx, x| f(cx, x[0], x[1]))
}

fn test(cx: &mut Context, args: &Args, f: impl Fn(&mut Context, Var) -> Var) -> Res<Value> {
    let x = match args.value(cx, "x")? {
        Value::Array(x) if x.is_factor() => x.clone(),
        x => cx.atomic(x)?,
    };
    cx.map_keeping_attrs(Mode::Logical, &[&x], |cx, x| {
        let holds = f(cx, x[0]);
        cx.indicator(holds)
    })
}

fn of_successor(cx: &mut Context, function: Function, x: Var) -> Var {
    let one = cx.float(1.0);
    let successor = cx.add(x, one);
    cx.call(function, &[successor])
}

fn sign(cx: &mut Context, x: Var) -> Var {
    let zero = cx.float(0.0);
    let [above, below] = [(zero, x), (x, zero)].map(|(a, b)| {
        let holds = cx.lt(a, b);
        cx.indicator(holds)
    });
    let (sign, is_nan, same) = (cx.sub(above, below), cx.is_nan(x), cx.detach(x));
    cx.select(is_nan, same, sign)
}

fn log(cx: &mut Context, args: &Args) -> Res<Value> {
    if args.get("base").is_none() {
        return each(cx, args, |cx, x| cx.log_of_sum(x).unwrap_or_else(|| cx.log(x)));
    }
    pairs(cx, args, ["x", "base"], |cx, x, base| match cx.as_float(base) {
        Some(2.0) => cx.call(Function::Log2, &[x]),
        Some(10.0) => cx.call(Function::Log10, &[x]),
        _ => {
            let (top, bottom) = (cx.log(x), cx.log(base));
            cx.div(top, bottom)
        }
    })
}
