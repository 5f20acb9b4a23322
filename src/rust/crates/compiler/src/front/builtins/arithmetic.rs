//! Arithmetic, comparison and logic, with R's recycling, attributes and NA.

use std::rc::Rc;

use ergodic_math::Function;

use super::language::matched;
use super::{Args, Builtin};
use crate::front::scope::Env;
use crate::front::{Array, Attrs, Context, Data, Failure, Names, Res, Value};
use crate::host::Mode;
use crate::ir::{Binary, Compare, Facts, NA, Op, Var};
use crate::syntax::{Call, Expr};

pub const BUILTINS: &[Builtin] = &[
    Builtin::pure("+", "e1 e2", |cx, args| sign_or_sum(cx, args, Binary::Add)),
    Builtin::pure("-", "e1 e2", |cx, args| sign_or_sum(cx, args, Binary::Sub)),
    Builtin::pure("*", "e1 e2", |cx, args| {
        arithmetic(cx, args, Mode::Integer, |cx, a, b| cx.mul(a, b))
    }),
    Builtin::pure("/", "e1 e2", |cx, args| {
        arithmetic(cx, args, Mode::Double, |cx, a, b| cx.div(a, b))
    }),
    Builtin::pure("^", "e1 e2", |cx, args| {
        arithmetic(cx, args, Mode::Double, |cx, a, b| cx.call(Function::Pow, &[a, b]))
    }),
    Builtin::pure("%%", "e1 e2", |cx, args| {
        arithmetic(cx, args, Mode::Integer, |cx, a, b| cx.call(Function::Mod, &[a, b]))
    }),
    Builtin::pure("%/%", "e1 e2", |cx, args| {
        arithmetic(cx, args, Mode::Integer, |cx, a, b| cx.call(Function::IntDiv, &[a, b]))
    }),
    Builtin::pure("==", "e1 e2", |cx, args| comparison(cx, args, Compare::Eq, false)),
    Builtin::pure("!=", "e1 e2", |cx, args| comparison(cx, args, Compare::Ne, false)),
    Builtin::pure("<", "e1 e2", |cx, args| comparison(cx, args, Compare::Lt, false)),
    Builtin::pure("<=", "e1 e2", |cx, args| comparison(cx, args, Compare::Le, false)),
    Builtin::pure(">", "e1 e2", |cx, args| comparison(cx, args, Compare::Lt, true)),
    Builtin::pure(">=", "e1 e2", |cx, args| comparison(cx, args, Compare::Le, true)),
    Builtin::pure("&", "e1 e2", |cx, args| logic(cx, args, false)),
    Builtin::pure("|", "e1 e2", |cx, args| logic(cx, args, true)),
    Builtin::pure("!", "x", |cx, args| {
        let x = args.numeric(cx, "x")?;
        cx.map_keeping_attrs(Mode::Logical, &[&x], |cx, x| {
            let (is_na, holds) = cx.truth(x[0]);
            let fails = cx.not(holds);
            cx.three_valued(is_na, fails)
        })
    }),
    Builtin::pure("pmax", "... na.rm?", |cx, args| parallel_extreme(cx, args, Binary::Max)),
    Builtin::pure("pmin", "... na.rm?", |cx, args| parallel_extreme(cx, args, Binary::Min)),
    Builtin::syntax("ifelse", ifelse),
];

impl Context<'_> {
    /// Two Bools: whether a number is NA and, if it is not, whether R takes it as true.
    pub fn truth(&mut self, x: Var) -> (Var, Var) {
        let zero = self.float(0.0);
        match self.op(x) {
            Op::Select(is_na, na, rest)
                if self.as_float(na).is_some_and(f64::is_nan) && !self.facts(rest).nan =>
            {
                (is_na, self.ne(rest, zero))
            }
            _ => (self.is_nan(x), self.ne(x, zero)),
        }
    }

    /// A Bool: whether R takes a number as this truth value, and not as NA.
    pub fn is_surely(&mut self, x: Var, value: bool) -> Var {
        let (is_na, holds) = self.truth(x);
        let agrees = if value { holds } else { self.not(holds) };
        // An ordered comparison never holds of NaN, so it needs no second test.
        if let (true, Op::Compare(Compare::Lt | Compare::Le | Compare::Eq, a, b)) =
            (value, self.op(holds))
            && self.emit(Op::Compare(Compare::Unordered, a, b)) == is_na
        {
            return holds;
        }
        let is_known = self.not(is_na);
        self.and(is_known, agrees)
    }

    /// An element of an R logical.
    pub fn three_valued(&mut self, is_na: Var, holds: Var) -> Var {
        let known = self.indicator(holds);
        self.na_if(is_na, known)
    }

    pub fn na_if(&mut self, is_na: Var, otherwise: Var) -> Var {
        let na = self.float(NA);
        self.select(is_na, na, otherwise)
    }

    /// R's `|` of two elements if `decisive` is true, and its `&` if not.
    pub fn connect(&mut self, a: Var, b: Var, decisive: bool) -> Var {
        let [a_decides, b_decides] = [a, b].map(|x| self.is_surely(x, decisive));
        let [a_is_na, b_is_na] = [a, b].map(|x| self.truth(x).0);
        let (is_decided, any_na) = (self.or(a_decides, b_decides), self.or(a_is_na, b_is_na));
        let is_open = self.not(is_decided);
        let is_na = self.and(is_open, any_na);
        self.three_valued(is_na, if decisive { is_decided } else { is_open })
    }

    /// A result of integer arithmetic, which is NA if it does not fit in R's integers.
    pub fn integer_result(&mut self, x: Var) -> Var {
        let (size, limit) = (self.abs(x), self.float(f64::from(i32::MAX)));
        let overflows = self.lt(limit, size);
        let fits = self.not(overflows);
        if self.assume(fits) { x } else { self.na_if(overflows, x) }
    }

    /// An operator's result: `f` of each pair of elements, with the attributes that R gives it.
    fn operate(
        &mut self,
        mode: Mode,
        a: &Array,
        b: &Array,
        mut f: impl FnMut(&mut Self, Var, Var) -> Var,
    ) -> Res<Value> {
        // Beside a longer vector, a 1 x 1 matrix counts as a number.
        let dim_of = |cx: &Self, x: &Array, other: &Array| {
            let is_number = cx.is_scalar(x) && !cx.is_scalar(other) && other.attrs.dim.is_empty();
            if is_number { Vec::new() } else { x.attrs.dim.clone() }
        };
        let (a_dim, b_dim) = (dim_of(self, a, b), dim_of(self, b, a));
        let (mut a, mut b) = (a.clone(), b.clone());
        if !a_dim.is_empty() && !b_dim.is_empty() {
            let mut conforms = self.bool(a_dim.len() == b_dim.len());
            for (&m, &n) in a_dim.iter().zip(&b_dim) {
                let same = self.eq(m, n);
                conforms = self.and(conforms, same);
            }
            self.insist(conforms, "non-conformable arrays")?;
            if self.short(a.len).is_some() { b.len = a.len } else { a.len = b.len }
        }
        let result = self.map(mode, &[&a, &b], |cx, x| f(cx, x[0], x[1]));
        let (shaped, dim) = if a_dim.is_empty() { (&b, b_dim) } else { (&a, a_dim) };
        if dim.is_empty()
            || (self.known(result.len) == Some(0) && self.known(shaped.len) != Some(0))
        {
            let mut named = [&a, &b].into_iter().filter(|x| !x.attrs.names.is_none());
            let names = named.find_map(|x| match (self.known(x.len), self.known(result.len)) {
                _ if x.len == result.len => Some(x.attrs.names.clone()),
                (Some(_), Some(_)) => None,
                _ => Some(Names::Unknown),
            });
            return Ok(result.with_attrs(Attrs::named(names.unwrap_or_default())).into());
        }
        let fits = self.eq(result.len, shaped.len);
        let dimnames = if a.attrs.dimnames.is_empty() { &b } else { &a }.attrs.dimnames.clone();
        let dimnames = if dimnames.len() == dim.len() { dimnames } else { Vec::new() };
        let len = if self.short(shaped.len).is_some() { result.len } else { shaped.len };
        let array = Array { len, ..result.with_attrs(Attrs::shaped(dim, dimnames)) };
        self.fork_likely(fits, |cx, fits| {
            if fits {
                return Ok(array.clone().into());
            }
            // The vector is empty, or the matrix turns out to be a number.
            let (zero, one) = (cx.int(0), cx.int(1));
            let (is_empty, is_number) = (cx.eq(result.len, zero), cx.eq(shaped.len, one));
            let ok = if mode == Mode::Logical { is_empty } else { cx.or(is_empty, is_number) };
            cx.insist(ok, "dims do not match the length of object")?;
            let has_names = [&a, &b].iter().any(|x| !x.attrs.names.is_none());
            let names = if has_names { Names::Unknown } else { Names::None };
            Ok(result.with_attrs(Attrs::named(names)).into())
        })
    }
}

/// `floor` is the type of the result when both operands are logicals.
fn arithmetic(
    cx: &mut Context,
    args: &Args,
    floor: Mode,
    f: impl Fn(&mut Context, Var, Var) -> Var,
) -> Res<Value> {
    let (a, b) = (args.numeric(cx, "e1")?, args.numeric(cx, "e2")?);
    let mode = floor.max(a.mode).max(b.mode);
    cx.operate(mode, &a, &b, |cx, a, b| {
        let result = f(cx, a, b);
        if mode == Mode::Integer { cx.integer_result(result) } else { result }
    })
}

fn sign_or_sum(cx: &mut Context, args: &Args, op: Binary) -> Res<Value> {
    let a = args.numeric(cx, "e1")?;
    let Some(b) = args.get("e2") else {
        let mode = a.mode.max(Mode::Integer);
        return cx.map_keeping_attrs(mode, &[&a], |cx, x| {
            if op == Binary::Sub { cx.neg(x[0]) } else { x[0] }
        });
    };
    let b = cx.numeric(b)?;
    match shifted_sequence(cx, &a, &b, op) {
        Some(sequence) => Ok(sequence.into()),
        None => arithmetic(cx, args, Mode::Integer, |cx, a, b| cx.emit(Op::Binary(op, a, b))),
    }
}

/// A range moved by a whole number stays a range, so that `x[k + 1:n]` is a slice.
fn shifted_sequence(cx: &mut Context, a: &Array, b: &Array, op: Binary) -> Option<Array> {
    let is_small_whole =
        |facts: Facts| facts.whole && !facts.nan && facts.lo > -1e9 && facts.hi < 1.1e9;
    let mut parts = Vec::new();
    for x in [a, b] {
        let is_bare = x.attrs.names.is_none() && x.attrs.dim.is_empty();
        parts.push(match x.data {
            Data::Sequence { from, by } if is_bare => (from, by),
            _ if is_bare && cx.is_scalar(x) => (cx.nth(x, 0), 0),
            _ => return None,
        });
        is_small_whole(cx.facts_of(x)).then_some(())?;
    }
    let len = match (cx.is_scalar(a), cx.is_scalar(b)) {
        (true, false) => b.len,
        (false, true) => a.len,
        _ => return None,
    };
    let from = cx.emit(Op::Binary(op, parts[0].0, parts[1].0));
    let by = if op == Binary::Add { parts[0].1 + parts[1].1 } else { parts[0].1 - parts[1].1 };
    Some(cx.sequence(a.mode.max(b.mode).max(Mode::Integer), from, by, len))
}

fn comparison(cx: &mut Context, args: &Args, op: Compare, is_reversed: bool) -> Res<Value> {
    let is_equality = matches!(op, Compare::Eq | Compare::Ne);
    let mut operand = |formal| {
        let value = args.value(cx, formal)?;
        if is_equality { cx.atomic_or_labels(value) } else { cx.atomic(value) }
    };
    let (a, b) = (operand("e1")?, operand("e2")?);
    let (a, b) = (cx.coerce(&a, b.mode)?, cx.coerce(&b, a.mode)?);
    if a.mode == Mode::Text && !is_equality {
        return Err(cx.obstacle("it puts text in order"));
    }
    let mask = cx.operate(Mode::Logical, &a, &b, |cx, a, b| {
        let (a, b) = if is_reversed { (b, a) } else { (a, b) };
        let [is_na, holds] = [Compare::Unordered, op].map(|op| cx.emit(Op::Compare(op, a, b)));
        cx.three_valued(is_na, holds)
    })?;
    if op == Compare::Eq {
        cx.note_equality(&mask, &a, &b);
    }
    Ok(mask)
}

fn logic(cx: &mut Context, args: &Args, decisive: bool) -> Res<Value> {
    let (a, b) = (args.numeric(cx, "e1")?, args.numeric(cx, "e2")?);
    cx.operate(Mode::Logical, &a, &b, |cx, a, b| cx.connect(a, b, decisive))
}

fn parallel_extreme(cx: &mut Context, args: &Args, op: Binary) -> Res<Value> {
    let arrays = args.dots().iter().map(|arg| cx.numeric(&arg.value)).collect::<Res<Vec<_>>>()?;
    let arrays: Vec<&Array> = arrays.iter().map(|array| &**array).collect();
    let Some(first) = arrays.first() else { return cx.fail("no arguments") };
    let removes_na = args.flag(cx, "na.rm", false)?;
    let mode = arrays.iter().fold(Mode::Integer, |mode, array| mode.max(array.mode));
    let result = cx.map(mode, &arrays, |cx, xs| {
        xs[1..].iter().fold(xs[0], |best, &x| {
            let extreme = cx.emit(Op::Binary(op, best, x));
            if !removes_na {
                return extreme;
            }
            let (lacks_best, lacks_x) = (cx.is_nan(best), cx.is_nan(x));
            let present = cx.select(lacks_x, best, extreme);
            cx.select(lacks_best, x, present)
        })
    });
    cx.with_attrs_of_first(&result, &[first])
}

fn ifelse(cx: &mut Context, call: &Rc<Call>, env: Env) -> Res<Value> {
    let [Some(test), Some(yes), Some(no)] = matched(cx, call, ["test", "yes", "no"])? else {
        return Err(cx.obstacle("it lacks an argument"));
    };
    let test = cx.operand(test, env)?;
    cx.for_each_kind(test, |cx, test| {
        let tests = cx.numeric(&test)?;
        let yes = ifelse_arm(cx, &tests, true, yes, env)?;
        let no = ifelse_arm(cx, &tests, false, no, env)?;
        let result = cx.for_each_kind(yes, |cx, yes| {
            cx.for_each_kind(no.clone(), |cx, no| select_elements(cx, &tests, &yes, &no))
        })?;
        match result {
            Value::Array(array) if cx.short(array.len).is_none() && cx.is_constant(&test) => {
                cx.fold_expression(call, env).unwrap_or(Ok(Value::Array(array)))
            }
            result => Ok(result),
        }
    })
}

/// R evaluates an arm only if some element needs it. Where nothing could show the difference, or
/// only the place in the random stream, it is always evaluated, which lets its loop fuse.
fn ifelse_arm(cx: &mut Context, tests: &Array, side: bool, expr: &Expr, env: Env) -> Res<Value> {
    let blank = Value::from(cx.numbers(Mode::Logical, &[NA]));
    let needs_it = |test: &f64| !test.is_nan() && (*test != 0.0) == side;
    if let Some(tests) = cx.constants(tests) {
        return if tests.iter().any(needs_it) { cx.operand(expr, env) } else { Ok(blank) };
    }
    // Finding out twice that an arm must wait would double the work at each level of nesting.
    let source = match expr {
        Expr::Call(call) => Some((call.source, cx.is_scalar(tests))),
        _ => None,
    };
    let eager = cx.attempt(|cx| {
        if source.is_some_and(|source| cx.waiting_arms.contains(&source)) {
            return Err(cx.obstacle("it is evaluated only if needed"));
        }
        let (mark, before, sites) = (cx.mark(), cx.effects, cx.failures.len());
        let value = cx.operand(expr, env);
        let is_exact = cx.literal || cx.is_scalar(tests) || value.is_err();
        let must_wait = if is_exact {
            cx.effects != before
        } else {
            cx.effects.open_loops != before.open_loops
                || !cx.may_assume && cx.effects.checks != before.checks
        };
        if must_wait || cx.has_assigned(mark) {
            cx.waiting_arms.extend(source);
            return Err(cx.obstacle("it is evaluated only if needed"));
        }
        // An error here is R's too only if the arm is needed, which general code finds out.
        cx.failures[sites..].fill(Failure::Assumption);
        value
    });
    match eager {
        Err(stop) if stop.is_avoidable() => {
            let is_needed = cx.any_surely(tests, side);
            cx.fork(
                is_needed,
                |cx, is_needed| {
                    if is_needed { cx.operand(expr, env) } else { Ok(blank.clone()) }
                },
            )
        }
        eager => eager,
    }
}

fn select_elements(cx: &mut Context, tests: &Array, yes: &Value, no: &Value) -> Res<Value> {
    for (arm, side) in [(yes, true), (no, false)] {
        if matches!(arm, Value::Null) {
            let is_needed = cx.any_surely(tests, side);
            let ok = cx.not(is_needed);
            cx.insist(ok, "replacement has length zero")?;
        }
    }
    let (yes, no) = (cx.atomic(yes)?, cx.atomic(no)?);
    let (yes, no) = (cx.coerce(&yes, no.mode)?, cx.coerce(&no, yes.mode)?);
    let result = cx.generate(yes.mode, tests.len, |cx, index| {
        let test = cx.at(tests, index);
        let (is_na, holds) = cx.truth(test);
        let [yes, no] = [&yes, &no].map(|arm| cx.recycled_or_na(arm, index, tests.len));
        let chosen = cx.select(holds, yes, no);
        cx.na_if(is_na, chosen)
    });
    Ok(result.with_attrs(tests.attrs.unclassed()).into())
}
