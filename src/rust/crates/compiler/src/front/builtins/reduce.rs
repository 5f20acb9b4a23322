//! Sums, extremes, running totals and searches.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::{Args, Builtin};
use crate::front::{Array, Attrs, Context, Data, Names, Res, Value};
use crate::host::Mode;
use crate::ir::{Binary, Buf, Facts, Op, Var};

pub const BUILTINS: &[Builtin] = &[
    Builtin::pure("sum", "... na.rm?", |cx, args| summary(cx, args, Binary::Add)),
    Builtin::pure("prod", "... na.rm?", |cx, args| summary(cx, args, Binary::Mul)),
    Builtin::pure("max", "... na.rm?", |cx, args| summary(cx, args, Binary::Max)),
    Builtin::pure("min", "... na.rm?", |cx, args| summary(cx, args, Binary::Min)),
    Builtin::pure("any", "... na.rm?", |cx, args| any_or_all(cx, args, true)),
    Builtin::pure("all", "... na.rm?", |cx, args| any_or_all(cx, args, false)),
    Builtin::pure("mean", "x trim! na.rm?", mean),
    Builtin::pure("cumsum", "x", |cx, args| cumulative(cx, args, Binary::Add)),
    Builtin::pure("cumprod", "x", |cx, args| cumulative(cx, args, Binary::Mul)),
    Builtin::pure("cummax", "x", |cx, args| cumulative(cx, args, Binary::Max)),
    Builtin::pure("cummin", "x", |cx, args| cumulative(cx, args, Binary::Min)),
    Builtin::pure("which", "x arr.ind! useNames!", |cx, args| {
        let x = args.numeric(cx, "x")?;
        if x.mode != Mode::Logical {
            return cx.fail("argument to 'which' is not logical");
        }
        let positions = cx.indexed_positions(&x).unwrap_or_else(|| {
            cx.positions_where(x.len, |cx, index, position| {
                let test = cx.at(&x, index);
                (cx.is_surely(test, true), position)
            })
        });
        Ok(with_names_of(cx, positions, &x))
    }),
    Builtin::pure("which.max", "x", |cx, args| which_extreme(cx, args, true)),
    Builtin::pure("which.min", "x", |cx, args| which_extreme(cx, args, false)),
    Builtin::pure("log_sum_exp", "x", |cx, args| {
        let x = args.numeric(cx, "x")?;
        let result = cx.log_sum_exp_of(&x);
        Ok(cx.double(result))
    })
    .from("ergodic"),
];

/// Remembers which long vectors are `exp(x)`, and which numbers are sums of those, so that
/// `log(sum(exp(x)))` cannot overflow. The builder does the same for short vectors.
#[derive(Default)]
pub struct Exponentials {
    vectors: FxHashMap<Buf, Rc<Array>>,
    sums: FxHashMap<Var, Rc<Array>>,
}

impl Exponentials {
    pub fn note_exponential(&mut self, result: &Value, exponents: Rc<Array>) {
        if let Value::Array(result) = result
            && let Data::Buffer(buf) = result.data
        {
            self.vectors.insert(buf, exponents);
        }
    }
}

impl Context<'_> {
    /// What holds of a running sum, product or extreme of up to `count` elements with these facts.
    fn running_facts(&self, op: Binary, element: Facts, count: Var) -> Facts {
        match op {
            Binary::Add => {
                let total = element.times(Facts::whole(0.0, self.facts(count).hi));
                // Rounding may carry a sum of fractions a little past the exact bound.
                let slack =
                    if element.whole { total } else { total.times(Facts::within(0.0, 2.0)) };
                slack.or_nan(slack.plus(slack).nan)
            }
            Binary::Mul => Facts::UNKNOWN,
            _ => element.join(Facts::of(op.identity())),
        }
    }

    /// The sum, product, maximum or minimum of an array.
    pub fn reduce(&mut self, op: Binary, array: &Array, removes_na: bool) -> Var {
        let start = self.float(op.identity());
        let element = self.facts_of(array);
        let facts =
            self.running_facts(op, Facts { nan: element.nan && !removes_na, ..element }, array.len);
        self.accumulate(array.len, &[(start, facts)], |cx, index, total| {
            let mut x = cx.at(array, index);
            if removes_na {
                let is_na = cx.is_nan(x);
                x = cx.select(is_na, start, x);
            }
            vec![if total[0] == start { x } else { cx.emit(Op::Binary(op, total[0], x)) }]
        })[0]
    }

    /// A Bool: whether any element is this truth value.
    pub fn any_surely(&mut self, tests: &Array, value: bool) -> Var {
        self.any(tests, |cx, test| cx.is_surely(test, value))
    }

    /// A Bool: whether `test` gives a true Bool for any element.
    pub fn any(&mut self, array: &Array, mut test: impl FnMut(&mut Self, Var) -> Var) -> Var {
        let none = self.bool(false);
        self.accumulate(array.len, &[(none, Facts::UNKNOWN)], |cx, index, any| {
            let element = cx.at(array, index);
            let holds = test(cx, element);
            vec![cx.or(any[0], holds)]
        })[0]
    }

    pub fn log_sum_exp_of(&mut self, x: &Array) -> Var {
        if let Some(terms) = self.elements(x).filter(|terms| !terms.is_empty()) {
            return self.log_sum_exp(&terms);
        }
        let top = self.reduce(Binary::Max, x, false);
        let shift = self.finite_shift(top);
        let sum = self.sum_over(x.len, |cx, index| {
            let term = cx.at(x, index);
            let shifted = cx.sub(term, shift);
            cx.exp(shifted)
        });
        let log = self.log(sum);
        self.add(shift, log)
    }

    /// The log of a number, if it is the sum of a long `exp(x)`.
    pub fn log_of_sum(&mut self, sum: Var) -> Option<Var> {
        let exponents = self.exponentials.sums.get(&sum).filter(|_| !self.literal)?.clone();
        Some(self.log_sum_exp_of(&exponents))
    }
}

fn summary(cx: &mut Context, args: &Args, op: Binary) -> Res<Value> {
    let removes_na = args.flag(cx, "na.rm", false)?;
    let mut mode = if op == Binary::Mul { Mode::Double } else { Mode::Integer };
    let mut total = None;
    for arg in args.dots() {
        let array = cx.numeric(&arg.value)?;
        let part = cx.reduce(op, &array, removes_na);
        if let (Binary::Add, false, Data::Buffer(buf)) = (op, removes_na, &array.data)
            && let Some(exponents) =
                cx.exponentials.vectors.get(buf).filter(|it| it.len == array.len).cloned()
        {
            cx.exponentials.sums.insert(part, exponents);
        }
        total = Some(total.map_or(part, |total| cx.emit(Op::Binary(op, total, part))));
        // The extreme of no integers is infinite, and so a double.
        let may_be_infinite = op != Binary::Add && (removes_na || cx.facts(array.len).lo < 1.0);
        mode = if may_be_infinite { Mode::Double } else { mode.max(array.mode) };
    }
    let total = total.unwrap_or_else(|| cx.float(op.identity()));
    if (mode, op) == (Mode::Integer, Binary::Add) {
        // A sum that is too large for an integer is a double.
        let (size, limit) = (cx.abs(total), cx.float(f64::from(i32::MAX)));
        let overflows = cx.lt(limit, size);
        if cx.decided(overflows) != Some(false) {
            mode = Mode::Double;
        }
    }
    Ok(cx.scalar(mode, total).into())
}

fn mean(cx: &mut Context, args: &Args) -> Res<Value> {
    let (x, removes_na) = (args.numeric(cx, "x")?, args.flag(cx, "na.rm", false)?);
    let (total, mut count) = (cx.reduce(Binary::Add, &x, removes_na), cx.widen(x.len));
    if removes_na {
        let missing = cx.sum_over(x.len, |cx, index| {
            let element = cx.at(&x, index);
            let is_na = cx.is_nan(element);
            cx.indicator(is_na)
        });
        count = cx.sub(count, missing);
    }
    let mean = cx.div(total, count);
    Ok(cx.double(mean))
}

/// `any()`, which one true element decides, or `all()`, which one false element does.
fn any_or_all(cx: &mut Context, args: &Args, decisive: bool) -> Res<Value> {
    let keeps_na = !args.flag(cx, "na.rm", false)?;
    let (mut is_decided, mut has_na) = (cx.bool(false), cx.bool(false));
    for arg in args.dots() {
        let tests = cx.numeric(&arg.value)?;
        let decides = cx.any_surely(&tests, decisive);
        is_decided = cx.or(is_decided, decides);
        if keeps_na && cx.facts_of(&tests).nan {
            let is_na = cx.any(&tests, |cx, test| cx.truth(test).0);
            has_na = cx.or(has_na, is_na);
        }
    }
    let is_open = cx.not(is_decided);
    let is_na = cx.and(is_open, has_na);
    let result = cx.three_valued(is_na, if decisive { is_decided } else { is_open });
    Ok(cx.scalar(Mode::Logical, result).into())
}

fn cumulative(cx: &mut Context, args: &Args, op: Binary) -> Res<Value> {
    let x = args.numeric(cx, "x")?;
    let mode = x.mode.max(if op == Binary::Mul { Mode::Double } else { Mode::Integer });
    let (start, element) = (cx.float(op.identity()), cx.facts_of(&x));
    let facts = cx.running_facts(op, element, x.len);
    let may_overflow =
        (mode, op) == (Mode::Integer, Binary::Add) && facts.hi.max(-facts.lo) > f64::from(i32::MAX);
    let facts = facts.or_nan(may_overflow);
    let buf = cx.short(x.len).is_none().then(|| cx.allocate(x.len));
    let mut totals = Vec::new();
    cx.accumulate(x.len, &[(start, facts)], |cx, index, total| {
        let element = cx.at(&x, index);
        let total =
            if total[0] == start { element } else { cx.emit(Op::Binary(op, total[0], element)) };
        let total = if may_overflow { cx.integer_result(total) } else { total };
        buf.into_iter().for_each(|buf| cx.store(buf, index, total));
        totals.push(total);
        vec![total]
    });
    let totals = match buf {
        Some(buf) => {
            cx.buf_mut(buf).facts = facts;
            cx.buffered(mode, buf, x.len)
        }
        None => cx.vector(mode, totals),
    };
    Ok(totals.with_attrs(Attrs::named(x.attrs.names.clone())).into())
}

fn which_extreme(cx: &mut Context, args: &Args, is_max: bool) -> Res<Value> {
    let x = args.numeric(cx, "x")?;
    let (zero, nan) = (cx.float(0.0), cx.float(f64::NAN));
    let inits = [(zero, Facts::whole(0.0, cx.facts(x.len).hi)), (nan, Facts::UNKNOWN)];
    let position = cx.accumulate(x.len, &inits, |cx, index, best| {
        let element = cx.at(&x, index);
        // Anything but NaN beats the NaN that the search starts from.
        let is_no_better = if is_max { cx.le(element, best[1]) } else { cx.le(best[1], element) };
        let is_nan = cx.is_nan(element);
        let keeps = cx.or(is_no_better, is_nan);
        let position = cx.plus_int(index, 1);
        let position = cx.widen(position);
        vec![cx.select(keeps, best[0], position), cx.select(keeps, best[1], element)]
    })[0];
    let is_found = cx.lt(zero, position);
    let one = cx.float(1.0);
    let position = cx.max(position, one);
    let result = if cx.assume(is_found) {
        cx.scalar(Mode::Integer, position)
    } else {
        let (some, none) = (cx.int(1), cx.int(0));
        let len = cx.select(is_found, some, none);
        cx.sequence(Mode::Integer, position, 0, len)
    };
    Ok(with_names_of(cx, result, &x))
}

/// Positions in `x`, named as the elements there are.
fn with_names_of(cx: &mut Context, positions: Array, x: &Array) -> Value {
    let names = if x.attrs.names.is_none() {
        Names::None
    } else {
        cx.gather_names(&x.attrs.names, &positions)
    };
    positions.with_attrs(Attrs::named(names)).into()
}
