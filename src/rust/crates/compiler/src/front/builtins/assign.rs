//! Assignment, including the nested kind: `x$a[2] <- v` is ``x <- `$<-`(x, "a", `[<-`(x$a, 2, v))``.

use std::rc::Rc;

use super::Builtin;
use super::language::exprs;
use crate::front::scope::Env;
use crate::front::{Context, Res, Value};
use crate::syntax::{Arg, Call, Expr, Name};

pub const BUILTINS: &[Builtin] = &[
    Builtin::syntax("<-", |cx, call, env| assignment(cx, call, env, false)),
    Builtin::syntax("=", |cx, call, env| assignment(cx, call, env, false)),
    Builtin::syntax("<<-", |cx, call, env| assignment(cx, call, env, true)),
];

/// Where an assignment is made.
#[derive(Clone, Copy)]
struct Place {
    frame: usize,
    /// To a variable of an enclosing function.
    is_outer: bool,
}

fn assignment(cx: &mut Context, call: &Rc<Call>, env: Env, is_outer: bool) -> Res<Value> {
    let [target, value] = exprs(cx, call)?;
    let Env::Frame(frame) = env else { return Err(cx.effect("it assigns outside any function")) };
    let value = cx.eval(value, env)?;
    cx.unless_exited(|cx| {
        assign(cx, target, value.clone(), Place { frame, is_outer })?;
        Ok(value.clone())
    })
}

fn variable_name(cx: &mut Context, target: &Expr) -> Res<Name> {
    let name = match target {
        Expr::Symbol(name) => Some(name.clone()),
        Expr::Literal(object) => {
            let text = cx.import(*object);
            cx.constant_text(&text)
        }
        _ => None,
    };
    name.ok_or_else(|| cx.obstacle("it assigns to something other than a variable"))
}

fn assign(cx: &mut Context, target: &Expr, value: Value, place: Place) -> Res<()> {
    let Expr::Call(call) = target else {
        let name = variable_name(cx, target)?;
        let cell = if place.is_outer {
            cx.outer_cell(&name, place.frame)?
        } else {
            cx.store.cell(place.frame, &name)
        };
        cx.assign_variable(&name, cell, value);
        return Ok(());
    };
    let env = Env::Frame(place.frame);
    let (name, inner, mut args) = parts(cx, call, place)?;
    if matches!(args[0].value, Value::Foreign(_)) {
        return Err(cx.effect("it changes an environment, or another object that only R can hold"));
    }
    if let Value::Lost(reason) = value {
        return Err(cx.obstacle(reason));
    }
    args.push(Arg::named("value", value));
    let replace = cx.lookup(&format!("{name}<-").into(), env, true)?;
    let replaced = cx.call_value(&replace, &args, env)?;
    assign(cx, inner, replaced, place)
}

/// Of a target `f(inner, ...)`: the function's name, `inner`, and the arguments for `f` or `f<-`.
fn parts<'a>(
    cx: &mut Context,
    call: &'a Call,
    place: Place,
) -> Res<(Name, &'a Expr, Vec<Arg<Value>>)> {
    let name = variable_name(cx, &call.function)?;
    let Some(inner) = call.args.first().map(|arg| &arg.value) else {
        return cx.fail("invalid (NULL) left side of assignment");
    };
    let mut args = cx.lazy_arguments(call, Env::Frame(place.frame))?;
    args[0].value = current(cx, inner, place)?;
    if let ("$", [_, field]) = (&*name, &call.args[..]) {
        let field = variable_name(cx, &field.value)?;
        args[1].value = cx.texts(&[field]).into();
    }
    Ok((name, inner, args))
}

/// The value that a target has before the assignment.
fn current(cx: &mut Context, target: &Expr, place: Place) -> Res<Value> {
    let env = Env::Frame(place.frame);
    let Expr::Call(call) = target else {
        let name = variable_name(cx, target)?;
        return cx.variable(
            &name,
            if place.is_outer { cx.store.frames[place.frame].parent } else { env },
        );
    };
    let (name, _, args) = parts(cx, call, place)?;
    if let ("$", Some(field)) =
        (&*name, args.get(1).and_then(|field| cx.constant_text(&field.value)))
    {
        return cx.for_each_kind(args[0].value.clone(), |cx, list| cx.field(&list, &field));
    }
    let getter = cx.lookup(&name, env, true)?;
    cx.call_value(&getter, &args, env)
}
