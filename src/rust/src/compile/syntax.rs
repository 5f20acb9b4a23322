//! R's language objects, as the compiler's syntax.

use std::rc::Rc;

use ergodic_compiler::host::Object;
use ergodic_compiler::syntax::{Arg, Call, Expr, Lambda};
use extendr_api::prelude::*;

use super::objects::Objects;

/// Code nested more deeply than this is left to R, so that reading it cannot overflow the stack.
const MAX_DEPTH: usize = 2000;

pub fn lambda(
    objects: &mut Objects,
    formals: &Robj,
    body: &Robj,
    source: Object,
    depth: usize,
) -> Option<Rc<Lambda>> {
    let mut parsed = Vec::new();
    for (name, default) in formals.as_pairlist().iter().flat_map(Pairlist::iter) {
        parsed.push((name.into(), expression(objects, &default, depth)?));
    }
    Some(Rc::new(Lambda { formals: parsed, body: expression(objects, body, depth)?, source }))
}

fn expression(objects: &mut Objects, code: &Robj, depth: usize) -> Option<Expr> {
    if code.is_missing_arg() {
        return Some(Expr::Empty);
    }
    if let Some(symbol) = code.as_symbol() {
        return Some(Expr::Symbol(symbol.as_str().into()));
    }
    let source = objects.keep(code.clone());
    let Some(call) = code.as_language().filter(|_| !code.is_null()) else {
        return Some(Expr::Literal(source));
    };
    let depth = Some(depth + 1).filter(|&depth| depth <= MAX_DEPTH)?;
    let parts: Vec<_> = call.iter().collect();
    let function = expression(objects, &parts[0].1, depth)?;
    if let (Some("function"), [_, formals, body, ..]) =
        (function.as_symbol().map(|name| &**name), &parts[..])
    {
        return lambda(objects, &formals.1, &body.1, source, depth).map(Expr::Function);
    }
    let mut args = Vec::new();
    for (name, value) in &parts[1..] {
        let name = (!name.is_empty()).then(|| (*name).into());
        args.push(Arg { name, value: expression(objects, value, depth)? });
    }
    Some(Expr::Call(Rc::new(Call { function, args, source })))
}
