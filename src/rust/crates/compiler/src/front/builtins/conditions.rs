//! Signalling errors, and catching them.

use std::rc::Rc;

use super::Builtin;
use super::language::matched;
use crate::front::branch::Status;
use crate::front::scope::Env;
use crate::front::{Attrs, Class, Context, Failure, Res, Stop, Value};
use crate::host::{Datum, Mode, Object};
use crate::ir::{Facts, Stmt, Type, Var};
use crate::syntax::{Arg, Call, Expr};

pub const BUILTINS: &[Builtin] = &[
    Builtin::syntax("stop", stop),
    Builtin::syntax("abort", stop).from("rlang"),
    Builtin::syntax("stopifnot", stopifnot),
    Builtin::syntax("try", |cx, call, env| {
        let [Some(expr), _] = matched(cx, call, ["expr", "silent"])? else {
            return Ok(Value::Null);
        };
        catch(cx, expr, env, &mut |cx| {
            let attrs = Attrs { class: Class::TryError, ..Attrs::default() };
            Ok(cx.texts(&["Error"]).with_attrs(attrs).into())
        })
    }),
    Builtin::syntax("tryCatch", |cx, call, env| {
        let Ok([Some(expr), Some(handler)]) = matched(cx, call, ["expr", "error"]) else {
            return Err(cx.obstacle("only its `error` handler compiles"));
        };
        let handler = cx.operand(handler, env)?;
        let condition = Arg::positional(Value::Lost("it uses the condition that it caught"));
        catch(cx, expr, env, &mut |cx| {
            cx.call_value(&handler, std::slice::from_ref(&condition), env)
        })
    }),
];

/// R makes the condition, from the same call on the values that compiled code had.
fn stop(cx: &mut Context, call: &Rc<Call>, env: Env) -> Res<Value> {
    let mut values = Vec::new();
    let residual = residual_call(cx, call, env, &mut values)?;
    cx.fail_with(Failure::Call { call: residual, caller: cx.activation().call }, values)
}

fn residual_call(cx: &mut Context, call: &Call, env: Env, values: &mut Vec<Var>) -> Res<Object> {
    let function = cx.callee(call, env)?;
    let function = residual_value(cx, &function, values)?;
    let mut args = Vec::new();
    for arg in &call.args {
        if arg.value.as_symbol().is_some_and(|name| &**name == "...") {
            for dot in cx.dots(env)? {
                let value = cx.force(dot.value)?;
                args.push(dot.with(residual_value(cx, &value, values)?));
            }
            continue;
        }
        let kept = values.len();
        let whole = cx.attempt(|cx| {
            let value = cx.operand(&arg.value, env)?;
            residual_value(cx, &value, values)
        });
        args.push(arg.with(match (whole, &arg.value) {
            (Err(Stop::Obstacle(_)), Expr::Call(inner)) => {
                values.truncate(kept);
                residual_call(cx, inner, env, values)?
            }
            (whole, _) => whole?,
        }));
    }
    Ok(cx.host.make(Datum::Call(function, &args), &[]))
}

/// The value as R's own, with placeholders for the numbers that are appended to `values`.
fn residual_value(cx: &mut Context, value: &Value, values: &mut Vec<Var>) -> Res<Object> {
    const MAX_VALUES: usize = 256;
    if let Some(object) = cx.export(value) {
        return Ok(object);
    }
    let refusal =
        cx.obstacle("its message needs a run-time value that is not a short numeric vector");
    let Value::Array(array) = value else { return Err(refusal) };
    let Some(len) =
        cx.known(array.len).filter(|&len| len <= MAX_VALUES && array.mode != Mode::Text)
    else {
        return Err(refusal);
    };
    let blank = cx.numbers(array.mode, &vec![0.0; len]);
    let shaped = cx.export(&blank.with_attrs(array.attrs.clone()).into());
    let Some(template) = shaped.or_else(|| cx.export(&blank.into())) else { return Err(refusal) };
    values.extend((0..len).map(|at| cx.nth(array, at)));
    Ok(cx.host.make(Datum::Placeholder(template), &[]))
}

fn stopifnot(cx: &mut Context, call: &Rc<Call>, env: Env) -> Res<Value> {
    for arg in &call.args {
        if arg.name.as_deref().is_some_and(|name| matches!(name, "exprs" | "exprObject" | "local"))
        {
            return Err(cx.obstacle("only its plain form compiles"));
        }
        let value = cx.operand(&arg.value, env)?;
        let tests = cx.atomic(&value)?;
        let always = cx.bool(tests.mode == Mode::Logical);
        let ok = cx.accumulate(tests.len, &[(always, Facts::UNKNOWN)], |cx, index, all| {
            let test = cx.at(&tests, index);
            let holds = cx.is_surely(test, true);
            vec![cx.and(all[0], holds)]
        })[0];
        if cx.decided(ok) == Some(true) {
            continue;
        }
        let subject = match &arg.value {
            Expr::Symbol(name) => name.to_string(),
            Expr::Call(test) => cx.host.deparse(test.source),
            Expr::Literal(test) => cx.host.deparse(*test),
            _ => "the condition".into(),
        };
        let verdict = if cx.is_scalar(&tests) { "is not TRUE" } else { "are not all TRUE" };
        let message =
            arg.name.as_ref().map_or(format!("{subject} {verdict}"), |name| name.to_string());
        cx.check_or(ok, Failure::Message { message, call: cx.activation().call }, Vec::new());
        if cx.decided(ok) == Some(false) {
            return Err(Stop::Failed);
        }
    }
    Ok(Value::Null)
}

/// Evaluates `expr`, or else `handler` if that would signal an error. A derivative cannot follow
/// a jump out of the middle of an expression, so a dry run finds out first.
fn catch(
    cx: &mut Context,
    expr: &Expr,
    env: Env,
    handler: &mut dyn FnMut(&mut Context) -> Res<Value>,
) -> Res<Value> {
    cx.settle();
    // A probe cannot tell a failed assumption from an error.
    let may_assume = std::mem::replace(&mut cx.may_assume, false);
    let result = probe(cx, expr, env).and_then(|(failed, half_done)| {
        cx.fork(failed, |cx, failed| {
            if !failed {
                return cx.eval(expr, env);
            }
            for &cell in &half_done {
                cx.store.set(
                    cell,
                    Value::Lost("it uses a variable that was set before an error was caught"),
                );
            }
            cx.exit(Status::Running);
            handler(cx)
        })
    });
    cx.may_assume = may_assume;
    result
}

/// A Bool that says whether `expr` fails, and the variables that it may have set by then.
fn probe(cx: &mut Context, expr: &Expr, env: Env) -> Res<(Var, Vec<crate::front::scope::Cell>)> {
    let (mark, effects, sites) = (cx.mark(), cx.effects, cx.failures.len());
    cx.open_block(Vec::new());
    if let Err(obstacle @ Stop::Obstacle(_)) = cx.eval(expr, env) {
        return Err(obstacle);
    }
    // A case that does not compile must not pass for an error of R's.
    for failure in &cx.failures[sites..] {
        if let Failure::Unsupported { reason, .. } = failure {
            return Err(cx.obstacle(&format!("it catches errors where perhaps {reason}")));
        }
    }
    let mut half_done = cx.store.assigned_between(mark, cx.last_check);
    half_done.retain(|&cell| ![cx.activation().status, cx.activation().result].contains(&cell));
    cx.abandon(mark.depth + 1);
    cx.store.undo(mark);
    let body = cx.close_block();
    let emitted = std::mem::replace(&mut cx.effects, effects);
    if emitted.checks == effects.checks {
        return Ok((cx.bool(false), half_done));
    }
    if emitted.draws != effects.draws {
        return Err(cx
            .obstacle("it catches errors in code that draws random numbers")
            .mend("Draw before it."));
    }
    let failed = cx.bound(Type::Bool, Facts::whole(0.0, 1.0));
    cx.push(Stmt::Probe { body, failed });
    Ok((failed, half_done))
}
