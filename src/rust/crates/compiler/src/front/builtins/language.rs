//! Control flow, and the functions that look at how they were called.

use std::rc::Rc;

use super::Builtin;
use crate::front::branch::Status;
use crate::front::fold::Enumerated;
use crate::front::matching::match_arguments;
use crate::front::scope::Env;
use crate::front::{Array, Class, Context, Failure, Res, Value};
use crate::host::{Mode, Scope};
use crate::ir::{UNBOUNDED, Var};
use crate::syntax::{Arg, Call, Expr};

pub const BUILTINS: &[Builtin] = &[
    Builtin::syntax("{", |cx, call, env| block(cx, &call.args, env)),
    Builtin::syntax("(", first_argument),
    Builtin::syntax("invisible", first_argument),
    Builtin::syntax("suppressWarnings", first_argument),
    Builtin::syntax("suppressMessages", first_argument),
    Builtin::syntax("if", if_else),
    Builtin::syntax("for", for_loop),
    Builtin::syntax("while", |cx, call, env| {
        let [test, body] = exprs(cx, call)?;
        while_loop(cx, Some(test), body, env)
    }),
    Builtin::syntax("repeat", |cx, call, env| {
        let [body] = exprs(cx, call)?;
        while_loop(cx, None, body, env)
    }),
    Builtin::syntax("break", |cx, _, env| leave(cx, Status::Break, env)),
    Builtin::syntax("next", |cx, _, env| leave(cx, Status::Next, env)),
    Builtin::syntax("return", |cx, call, env| {
        let value = first_argument(cx, call, env)?;
        cx.unless_exited(|cx| {
            cx.store.set(cx.activation().result, value.clone());
            leave(cx, Status::Return, env)
        })
    }),
    Builtin::syntax("&&", |cx, call, env| short_circuit(cx, call, env, false)),
    Builtin::syntax("||", |cx, call, env| short_circuit(cx, call, env, true)),
    Builtin::syntax("switch", switch),
    Builtin::syntax("with", with),
    Builtin::syntax("local", |cx, call, env| {
        let [body] = exprs(cx, call)?;
        let frame = cx.store.new_frame(env);
        cx.activate(frame, body)
    }),
    Builtin::syntax("missing", missing),
    Builtin::syntax("match.arg", match_arg),
    Builtin::syntax("...length", |cx, _, env| {
        let count = cx.dots(env)?.len();
        let count = cx.int(count as i64);
        Ok(cx.count_value(count))
    }),
    Builtin::syntax("::", in_host),
    Builtin::syntax(":::", in_host),
    Builtin::syntax("library", in_host),
    Builtin::syntax("require", in_host),
    Builtin::syntax("requireNamespace", in_host),
    Builtin::syntax("quote", in_host),
    Builtin::syntax("~", as_written),
    Builtin::syntax("subset", as_written),
    Builtin::syntax("transform", as_written),
    Builtin::syntax("within", as_written),
];

/// The call's arguments, of which there must be exactly `N`.
pub fn exprs<'a, const N: usize>(cx: &mut Context, call: &'a Call) -> Res<[&'a Expr; N]> {
    let exprs: Vec<_> = call.args.iter().map(|arg| &arg.value).collect();
    exprs.try_into().map_err(|_| cx.obstacle("it has arguments that do not compile"))
}

/// The call's arguments by formal. A formal that is not given is `None`.
pub fn matched<'a, const N: usize>(
    cx: &mut Context,
    call: &'a Call,
    formals: [&str; N],
) -> Res<[Option<&'a Expr>; N]> {
    let places = match_arguments(&formals, &call.args)
        .map_err(|error| cx.obstacle(&format!("it has an {error}")))?;
    Ok(std::array::from_fn(|formal| {
        Some(&call.args[places.iter().position(|&at| at == formal)?].value)
    }))
}

fn first_argument(cx: &mut Context, call: &Rc<Call>, env: Env) -> Res<Value> {
    if call.args.is_empty() {
        return Ok(Value::Null);
    }
    let [expr] = exprs(cx, call)?;
    cx.eval(expr, env)
}

/// For calls that name no variable, and whose effect, if any, is needed only once.
fn in_host(cx: &mut Context, call: &Rc<Call>, env: Env) -> Res<Value> {
    let scope = Scope::within(cx.store.host_env(env));
    let hint = call.args.get(1).and_then(|arg| arg.value.as_symbol());
    match cx.host.evaluate(call.source, &scope, false) {
        crate::host::Outcome::Value(object) => {
            Ok(cx.import_as(object, hint.map(|name| &**name), 0))
        }
        outcome => cx.outcome(outcome),
    }
}

/// For functions whose arguments may name columns, and so cannot be evaluated ahead of the call.
fn as_written(cx: &mut Context, call: &Rc<Call>, env: Env) -> Res<Value> {
    let folded = cx.fold_expression(call, env).or_else(|| cx.tabulate_expression(call, env));
    folded.unwrap_or_else(|| Err(cx.obstacle("it only compiles on data").mend("Use `[` or `$`.")))
}

fn block(cx: &mut Context, statements: &[Arg<Expr>], env: Env) -> Res<Value> {
    let mut value = Value::Null;
    for (at, statement) in statements.iter().enumerate() {
        if !cx.is_running() {
            return cx.unless_exited(|cx| block(cx, &statements[at..], env));
        }
        value = cx.eval(&statement.value, env)?;
    }
    Ok(value)
}

impl Context<'_> {
    /// The Bool that `if` makes of a value, with R's errors.
    pub fn condition(&mut self, value: &Value) -> Res<Var> {
        let value = self.for_each_kind(value.clone(), |cx, value| {
            let array = cx.numeric(&value)?;
            let (zero, one) = (cx.int(0), cx.int(1));
            let (is_some, is_few) = (cx.lt(zero, array.len), cx.le(array.len, one));
            cx.insist(is_some, "argument is of length zero")?;
            cx.insist(is_few, "the condition has length > 1")?;
            let element = cx.nth(&array, 0);
            let (is_na, test) = cx.truth(element);
            let is_known = cx.not(is_na);
            let message = match array.mode {
                Mode::Logical => "missing value where TRUE/FALSE needed",
                _ => "argument is not interpretable as logical",
            };
            cx.insist(is_known, message)?;
            Ok(cx.logical(test))
        })?;
        let element = self.only_number(&value, "")?;
        Ok(self.truth(element).1)
    }

    fn test(&mut self, expr: &Expr, env: Env) -> Res<Var> {
        let value = self.operand(expr, env)?;
        self.condition(&value)
    }
}

fn if_else(cx: &mut Context, call: &Rc<Call>, env: Env) -> Res<Value> {
    let Some(test) = call.args.first() else { return cx.fail("`if` needs a condition") };
    let test = cx.test(&test.value, env)?;
    cx.fork(test, |cx, taken| match call.args.get(if taken { 1 } else { 2 }) {
        Some(arm) => cx.eval(&arm.value, env),
        None => Ok(Value::Null),
    })
}

fn leave(cx: &mut Context, status: Status, env: Env) -> Res<Value> {
    if env != Env::Frame(cx.activation().frame) || (status != Status::Return && cx.user_loops == 0)
    {
        return Err(cx.misplaced_exit());
    }
    Ok(cx.exit(status))
}

fn for_loop(cx: &mut Context, call: &Rc<Call>, env: Env) -> Res<Value> {
    let [variable, sequence, body] = exprs(cx, call)?;
    let (Some(name), Env::Frame(frame)) = (variable.as_symbol(), env) else {
        return Err(cx.obstacle("its variable is not a name"));
    };
    let sequence = cx.operand(sequence, env)?;
    let cell = cx.store.cell(frame, name);
    cx.for_each_kind(sequence, |cx, sequence| {
        let sequence = match &sequence {
            Value::Array(array) if array.is_factor() => cx.labels(array).into(),
            _ => sequence,
        };
        let count = cx.length(&sequence)?;
        // R sets the variable even if there is nothing to loop over.
        cx.assign_variable(name, cell, Value::Null);
        cx.run_loop(count, &mut |cx, index| {
            cx.with_item(&sequence, index, |cx, item| {
                cx.store.set(cell, item);
                cx.eval(body, env)?;
                cx.clear_next();
                Ok(())
            })
        })?;
        Ok(Value::Null)
    })
}

impl Context<'_> {
    /// Runs `f` on the item at a 0-based Int of a list or vector that is being looped over.
    pub fn with_item<T>(
        &mut self,
        sequence: &Value,
        index: Var,
        f: impl FnOnce(&mut Self, Value) -> Res<T>,
    ) -> Res<T> {
        let item = self.item(sequence, index)?;
        let outer = self.enumerated.len();
        if let (Value::Array(values), Value::Array(scalar)) = (sequence, &item)
            && values.attrs.class.is_transparent()
            && self.has_constant_elements(values)
        {
            let element = self.nth(scalar, 0);
            self.enumerated.push(Enumerated { element, index, values: values.clone() });
        }
        let result = f(self, item);
        self.enumerated.truncate(outer);
        result
    }

    /// A factor as a character vector.
    pub fn labels(&mut self, factor: &Array) -> Array {
        let Class::Factor(levels) = &factor.attrs.class else { return factor.clone() };
        self.gather_or_na(levels, factor)
    }
}

/// The test comes once before the loop and again after each iteration.
fn while_loop(cx: &mut Context, test: Option<&Expr>, body: &Expr, env: Env) -> Res<Value> {
    let holds = |cx: &mut Context| match test {
        Some(test) => cx.test(test, env),
        None => Ok(cx.bool(true)),
    };
    let enters = holds(cx)?;
    cx.fork(enters, |cx, enters| {
        let count = cx.int(if enters { UNBOUNDED } else { 0 });
        cx.run_loop(count, &mut |cx, _| {
            cx.eval(body, env)?;
            cx.clear_next();
            cx.unless_exited(|cx| {
                let again = holds(cx)?;
                let [running, done] =
                    [Status::Running, Status::Break].map(|status| cx.status_code(status));
                let status = cx.select(again, running, done);
                cx.set_status(status);
                Ok(Value::Null)
            })?;
            Ok(())
        })?;
        Ok(Value::Null)
    })
}

/// `&&` and `||`, which the first operand decides if it is `decisive`.
fn short_circuit(cx: &mut Context, call: &Rc<Call>, env: Env, decisive: bool) -> Res<Value> {
    let operand = |cx: &mut Context, expr: &Expr| {
        let value = cx.operand(expr, env)?;
        let value = cx.for_each_kind(value, |cx, value| {
            // Before R 4.3, a long operand is no error, so `try()` must not take it for one.
            let (array, zero, one) = (cx.numeric(&value)?, cx.int(0), cx.int(1));
            let (is_some, is_few) = (cx.lt(zero, array.len), cx.le(array.len, one));
            let reason = "an operand of `&&` or `||` has several elements".into();
            cx.check_or(is_few, Failure::Unsupported { reason, call: cx.call }, Vec::new());
            let is_vector = cx.bool(!matches!(value, Value::Null));
            cx.insist(is_vector, "invalid type of an operand of `&&` or `||`")?;
            let element = cx.at_or_na(&array, zero, is_some);
            Ok(cx.double(element))
        })?;
        cx.only_number(&value, "")
    };
    let [left, right] = exprs(cx, call)?;
    let left = operand(cx, left)?;
    let decides = cx.is_surely(left, decisive);
    cx.fork(decides, |cx, decides| {
        if decides {
            return Ok(cx.truth_value(decisive));
        }
        let right = operand(cx, right)?;
        let result = cx.connect(left, right, decisive);
        Ok(cx.scalar(Mode::Logical, result).into())
    })
}

fn switch(cx: &mut Context, call: &Rc<Call>, env: Env) -> Res<Value> {
    let Some((subject, cases)) = call.args.split_first() else {
        return cx.fail("'EXPR' is missing");
    };
    if cases.iter().any(|case| case.value.as_symbol().is_some_and(|name| &**name == "...")) {
        return Err(cx.obstacle("its cases are in `...`"));
    }
    let subject = cx.operand(&subject.value, env)?;
    cx.for_each_kind(subject, |cx, subject| {
        let subject = cx.atomic(&subject)?;
        let one = cx.int(1);
        cx.insist_equal(subject.len, one, "EXPR must be a length 1 vector")?;
        let key = cx.nth(&subject, 0);
        let (mut tests, mut default) = (Vec::new(), None);
        for (at, case) in cases.iter().enumerate() {
            if subject.mode != Mode::Text {
                let (from, to) = (cx.float(at as f64 + 1.0), cx.float(at as f64 + 2.0));
                let (above, below) = (cx.le(from, key), cx.lt(key, to));
                tests.push((cx.and(above, below), Some(&case.value)));
            } else if let Some(name) = &case.name {
                let code = cx.text_var(name);
                let falls_to =
                    cases[at..].iter().map(|it| &it.value).find(|it| !matches!(it, Expr::Empty));
                tests.push((cx.eq(key, code), falls_to));
            } else {
                default = Some(&case.value);
            }
        }
        first_case(cx, &tests, default, env)
    })
}

fn first_case(
    cx: &mut Context,
    tests: &[(Var, Option<&Expr>)],
    default: Option<&Expr>,
    env: Env,
) -> Res<Value> {
    let run = |cx: &mut Context, expr: Option<&Expr>| {
        expr.map_or(Ok(Value::Null), |expr| cx.eval(expr, env))
    };
    let Some((&(test, expr), rest)) = tests.split_first() else { return run(cx, default) };
    cx.fork(
        test,
        |cx, taken| if taken { run(cx, expr) } else { first_case(cx, rest, default, env) },
    )
}

fn with(cx: &mut Context, call: &Rc<Call>, env: Env) -> Res<Value> {
    let [Some(data), Some(body)] = matched(cx, call, ["data", "expr"])? else {
        return cx.fail("`with()` needs data and an expression");
    };
    let data = cx.operand(data, env)?;
    cx.for_each_kind(data, |cx, data| {
        let Value::List(list) = data else { return Err(cx.obstacle("its data are not a list")) };
        let frame = cx.store.new_frame(env);
        for Arg { name, value } in list.to_args().into_iter().rev() {
            if let Some(name) = name {
                cx.store.bind(frame, &name, value);
            }
        }
        cx.activate(frame, body)
    })
}

fn missing(cx: &mut Context, call: &Rc<Call>, env: Env) -> Res<Value> {
    let ([Expr::Symbol(name)], Env::Frame(frame)) = (exprs(cx, call)?, env) else {
        return Err(cx.obstacle("it is not given the name of an argument"));
    };
    let is_missing = match &**name {
        "..." => cx.dots(env)?.is_empty(),
        _ if cx.store.frames[frame].default(name).is_none() => {
            return Err(cx.obstacle("it is not given an argument of the function that it is in"));
        }
        _ => match cx.store.frames[frame].missing_flag(name) {
            Some(flag) => return cx.force(flag),
            None => false,
        },
    };
    Ok(cx.truth_value(is_missing))
}

/// R finds the choices in the caller's formals, so they are looked up here and passed to it.
fn match_arg(cx: &mut Context, call: &Rc<Call>, env: Env) -> Res<Value> {
    let [arg, choices] = matched(cx, call, ["arg", "choices"])?;
    let default = match (arg, env) {
        (Some(Expr::Symbol(name)), Env::Frame(frame)) => {
            cx.store.frames[frame].default(name).cloned()
        }
        _ => None,
    };
    let (Some(arg), Some(choices)) = (arg, choices.or(default.as_ref())) else {
        return Err(cx.obstacle("it is not given an argument with choices"));
    };
    let args = [Arg::positional(cx.operand(arg, env)?), Arg::positional(cx.operand(choices, env)?)];
    cx.fold_syntax(call, &args, env)
        .unwrap_or_else(|| Err(cx.obstacle("the choice is only known at run time")))
}
