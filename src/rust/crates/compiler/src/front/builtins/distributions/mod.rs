//! R's distributions. Each family writes its mathematics once, for one element; this file makes
//! the d, p, q and r functions of it.
//!
//! These formulas are the inner loops of most models, so they follow three rules:
//! - The usual path has the fewest operations. Degenerate and huge arguments are behind tests
//!   marked as rare, which facts remove for data, and which leave a loop if they are invariant.
//! - Terms of the data alone, or the parameters alone, are added last, so that they can be
//!   computed once and taken out of sums.
//! - `log(p)`, `log1p(-p)` and `log(mean)` are written plainly, and tests prefer them to their
//!   arguments, so that the builder can cancel a link function.

/// The entries for some of a family's functions, given the formals of its parameters.
macro_rules! entries {
    ($package:literal, $name:literal, $family:ident, $formals:literal: $($form:ident)*) => {
        &[$(entries!(@$form $name, $family, $formals).from($package)),*]
    };
    (@tails $first:literal, $formals:literal) => {
        concat!($first, $formals, " lower.tail? log.p?")
    };
    (@d $name:literal, $family:ident, $formals:literal) => {
        Builtin::pure(concat!("d", $name), concat!("x ", $formals, " log?"), |cx, args| {
            let log = args.flag(cx, "log", false)?;
            super::elementwise(cx, args, |x, parameters| {
                let family = $family::new(parameters);
                match log {
                    true => family.log_density(x),
                    false if x.is_data() => family.density(x).flat_where(x.is_infinite()),
                    false => family.density(x),
                }
            })
        })
    };
    (@p $name:literal, $family:ident, $formals:literal) => {
        Builtin::pure(concat!("p", $name), entries!(@tails "q ", $formals), |cx, args| {
            let tail = super::tail(cx, args)?;
            super::elementwise(cx, args, |q, parameters| {
                let p = $family::new(parameters).probability(q, tail);
                // No parameter moves the open end of an interval, though its slope is 0 * Inf.
                if parameters.are_data() { p } else { p.flat_where(q.is_infinite()) }
            })
        })
    };
    (@q $name:literal, $family:ident, $formals:literal) => {
        Builtin::pure(concat!("q", $name), entries!(@tails "p ", $formals), |cx, args| {
            let tail = super::tail(cx, args)?;
            super::elementwise(cx, args, |p, parameters| {
                $family::new(parameters).quantile(p, tail).except(tail.is_invalid(p), f64::NAN)
            })
        })
    };
    (@r $name:literal, $family:ident, $formals:literal) => {
        Builtin::random(concat!("r", $name), concat!("n ", $formals), |cx, args| {
            super::draws(cx, args, $family::MODE, |parameters| $family::new(parameters).draw())
        })
    };
}

mod beta;
mod binomial;
mod formula;
mod gamma;
mod multinomial;
mod normal;
mod poisson;
mod sample;
mod symmetric;
mod tail;
mod truncated;

use std::rc::Rc;

use formula::{INF, Num, Test, formula};
use tail::Tail;

use super::{Args, Builtin};
use crate::front::{Array, Context, Res, Value};
use crate::host::Mode;
use crate::ir::Var;

pub const FAMILIES: &[&[Builtin]] = &[
    beta::BETA,
    beta::F,
    beta::UNIFORM,
    binomial::BINOMIAL,
    binomial::HYPERGEOMETRIC,
    gamma::CHI_SQUARED,
    gamma::EXPONENTIAL,
    gamma::GAMMA,
    gamma::WEIBULL,
    multinomial::BUILTINS,
    normal::LOG_NORMAL,
    normal::NORMAL,
    poisson::GEOMETRIC,
    poisson::NEGATIVE_BINOMIAL,
    poisson::POISSON,
    sample::BUILTINS,
    symmetric::CAUCHY,
    symmetric::LOGISTIC,
    symmetric::STUDENT,
    truncated::BUILTINS,
];

/// Past these, the terms of a textbook log density cancel with an error of more than 1e-10.
const LARGE_COUNT: f64 = 1e5;
const LARGE_SHAPE: f64 = 1e4;
/// A scale between this and its reciprocal can be squared and inverted safely.
const TINY: f64 = 1e-100;

/// A distribution, given one element of each parameter. It also has `probability()`,
/// `quantile()` and `draw()` methods, as far as its entries need them.
trait Family<'a> {
    /// The type of its draws.
    const MODE: Mode = Mode::Double;

    fn new(parameters: Parameters<'_, 'a>) -> Self;

    fn log_density(&self, x: Num<'a>) -> Num<'a>;

    fn density(&self, x: Num<'a>) -> Num<'a> {
        self.log_density(x).exp()
    }
}

/// One element of each parameter, in the order of the formals.
#[derive(Clone, Copy)]
struct Parameters<'s, 'a> {
    values: &'s [Num<'a>],
    /// The last is the second of a pair of [`ALTERNATIVES`].
    is_alternative: bool,
}

impl<'a> Parameters<'_, 'a> {
    fn all<const N: usize>(self) -> [Num<'a>; N] {
        std::array::from_fn(|at| self.values[at])
    }

    fn are_data(self) -> bool {
        self.values.iter().all(|value| value.is_data())
    }
}

/// Pairs of formals of which a call gives one.
const ALTERNATIVES: [[&str; 2]; 2] = [["rate", "scale"], ["prob", "mu"]];

/// A parameter has the same default in every family.
fn default(formal: &str) -> Option<f64> {
    match formal {
        "mean" | "meanlog" | "location" | "min" => Some(0.0),
        "sd" | "sdlog" | "scale" | "rate" | "max" => Some(1.0),
        "a" | "lower" => Some(-INF),
        "b" | "upper" => Some(INF),
        _ => None,
    }
}

/// The arguments that recycle, and whether the last is the second of a pair of alternatives.
fn vectors(cx: &mut Context, args: &Args) -> Res<(Vec<Rc<Array>>, bool)> {
    let mut formals: Vec<_> =
        args.builtin.formals.split(' ').filter(|formal| !formal.ends_with(['?', '!'])).collect();
    let mut is_alternative = false;
    if let Some([first, second]) = ALTERNATIVES.into_iter().find(|pair| formals.ends_with(pair)) {
        is_alternative = args.get(second).is_some();
        if is_alternative && args.get(first).is_some() {
            let reason = format!("it is given both `{first}` and `{second}`");
            return Err(cx.obstacle(&reason).mend("Give only one of them."));
        }
        formals.retain(|&formal| formal != if is_alternative { first } else { second });
    }
    let vector = |formal| match (args.get(formal), default(formal)) {
        (Some(Value::Null), _) => cx.fail("Non-numeric argument to mathematical function"),
        (_, Some(default)) => args.numeric_or(cx, formal, default),
        (_, None) => args.numeric(cx, formal),
    };
    Ok((formals.into_iter().map(vector).collect::<Res<_>>()?, is_alternative))
}

fn tail(cx: &mut Context, args: &Args) -> Res<Tail> {
    Ok(Tail { upper: !args.flag(cx, "lower.tail", true)?, log: args.flag(cx, "log.p", false)? })
}

/// A d, p or q function, from its formula in the first argument and the parameters.
fn elementwise(
    cx: &mut Context,
    args: &Args,
    write: impl for<'a> Fn(Num<'a>, Parameters<'_, 'a>) -> Num<'a>,
) -> Res<Value> {
    let (vectors, is_alternative) = vectors(cx, args)?;
    let vectors: Vec<_> = vectors.iter().map(Rc::as_ref).collect();
    cx.map_keeping_attrs(Mode::Double, &vectors, |cx, elements| {
        formula(cx, elements, |all| write(all[0], Parameters { values: &all[1..], is_alternative }))
    })
}

/// An r function, from its formula for one draw.
fn draws(
    cx: &mut Context,
    args: &Args,
    mut mode: Mode,
    write: impl for<'a> Fn(Parameters<'_, 'a>) -> Num<'a>,
) -> Res<Value> {
    let (vectors, is_alternative) = vectors(cx, args)?;
    let (count, parameters) = (draw_count(cx, &vectors[0])?, &vectors[1..]);
    let is_fixed = parameters.iter().all(|parameter| cx.has_constant_elements(parameter));
    cx.effects.draws += 1;
    let result = cx.generate(mode, count, |cx, index| {
        let elements: Vec<_> =
            parameters.iter().map(|vector| cx.recycled_or_na(vector, index, count)).collect();
        let draw = formula(cx, &elements, |values| write(Parameters { values, is_alternative }));
        if mode == Mode::Integer && !is_integer(cx, draw, is_fixed) {
            mode = Mode::Double;
        }
        draw
    });
    Ok(result.with_mode(mode).into())
}

/// R's counts are integers until one is too large, which only fixed parameters can foretell.
fn is_integer(cx: &mut Context, count: Var, has_fixed_parameters: bool) -> bool {
    let limit = f64::from(i32::MAX);
    if has_fixed_parameters && cx.facts(count).hi.is_finite() {
        return cx.facts(count).hi <= limit;
    }
    let limit = cx.float(limit);
    let overflows = cx.lt(limit, count);
    let fits = cx.not(overflows);
    cx.assume(fits)
}

/// The number of draws, as an Int: `n` itself if it is one number, and otherwise its length.
fn draw_count(cx: &mut Context, n: &Array) -> Res<Var> {
    let (zero, one) = (cx.int(0), cx.int(1));
    let is_number = cx.eq(n.len, one);
    if cx.as_bool(is_number) == Some(false) {
        return Ok(n.len);
    }
    let (first, len) = (cx.at_or_na(n, zero, is_number), cx.widen(n.len));
    let count = cx.select(is_number, first, len);
    let count = cx.double(count);
    cx.length_from(&count, "invalid arguments")
}

/// The argument of a discrete density.
struct Count<'a> {
    /// A whole number that is finite and not negative, or else NaN.
    value: Num<'a>,
    /// The argument is no such number, and `value` stands in for it.
    is_impossible: Test<'a>,
}

impl<'a> Count<'a> {
    fn new(x: Num<'a>) -> Self {
        let is_impossible = x.is_outside(0.0, f64::MAX) | x.is_fractional();
        Count { value: is_impossible.select(0.0, x.round()), is_impossible }
    }

    /// A term of the log density that depends on the data alone, made to rule out the impossible.
    fn term(&self, term: Num<'a>) -> Num<'a> {
        self.is_impossible.select(-INF, term)
    }

    /// The term for a density that has no other of the data alone.
    fn support(&self) -> Num<'a> {
        self.term(self.value.is_nan().select(self.value, 0.0))
    }

    fn log_factorial(&self) -> Num<'a> {
        (self.value + 1.0).lgamma()
    }
}

/// `power * log_base`, for a base that is 0 where `x` is `root`. At such a datum the density is 0
/// or infinite, and a change in the power does not move it.
fn log_power<'a>(log_base: Num<'a>, power: Num<'a>, x: Num<'a>, root: f64) -> Num<'a> {
    let log = power.times(log_base);
    if x.is_data() { log.flat_where(x.eq(root)) } else { log }
}

/// The largest count that is at most `q`, to R's tolerance.
fn count_below(q: Num) -> Num {
    (q + 1e-7).floor()
}
