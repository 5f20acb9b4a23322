//! Handing to R what depends on no run-time value, so that it is evaluated once.

use std::rc::Rc;

use super::scope::Env;
use super::{Array, Context, Function, FunctionKind, Res, Value};
use crate::host::{Datum, Object, Outcome, Scope};
use crate::ir::Var;
use crate::syntax::{Arg, Call, Expr, Name};

/// R tabulates an expression for at most this many values of a loop's variable.
const MAX_TABULATED: usize = 100_000;
/// Closures that refer to closures are handed to R down to this depth.
const MAX_CLOSURE_DEPTH: usize = 8;

/// A run-time scalar that is known to be an element of a constant vector: a loop's variable.
#[derive(Clone)]
pub struct Enumerated {
    pub element: Var,
    /// Its 0-based position.
    pub index: Var,
    pub values: Rc<Array>,
}

impl Context<'_> {
    /// Has R call a function, if all of its arguments are constants. A function that is not
    /// known to be pure is `watched` for effects, and so is one that is given a function.
    pub fn fold_values(
        &mut self,
        function: Object,
        args: &[Arg<Value>],
        env: Env,
        watched: bool,
    ) -> Option<Res<Value>> {
        if !args
            .iter()
            .all(|arg| self.is_constant(&arg.value) || watched && arg.value.captures(&|_| true))
        {
            return None;
        }
        let takes_function = args.iter().any(|arg| matches!(arg.value, Value::Function(_)));
        if (watched || takes_function) && self.speculating {
            return None;
        }
        let args: Option<Vec<_>> =
            args.iter().map(|arg| Some(arg.with(self.export(&arg.value)?))).collect();
        let call = self.host.make(Datum::Call(function, &args?), &[]);
        // Even a pure function may look a function up by name, and must not miss a local one.
        let scope = self.scope_for(&[], env, &mut Vec::new())?;
        match self.host.evaluate(call, &scope, watched || takes_function) {
            Outcome::Effect(_) if !watched => None,
            outcome => Some(self.outcome(outcome)),
        }
    }

    /// As `fold_values`, for the function of a call whose arguments have been evaluated.
    pub fn fold_syntax(
        &mut self,
        call: &Call,
        args: &[Arg<Value>],
        env: Env,
    ) -> Option<Res<Value>> {
        let function = self.callee(call, env).ok()?;
        let function = self.export(&function)?;
        self.fold_values(function, args, env, false)
    }

    /// Has R evaluate a call as it was written, if all the variables in it are constants.
    pub fn fold_expression(&mut self, call: &Rc<Call>, env: Env) -> Option<Res<Value>> {
        let mut varying = Vec::new();
        let (scope, names) = self.scope_for_call(call, env, &mut varying)?;
        // The names in a formula are usually columns, whatever variables are called the same.
        if !varying.is_empty() && !names.iter().any(|name| &**name == "~") {
            return None;
        }
        match self.host.evaluate(call.source, &scope, true) {
            Outcome::Effect(_) => None,
            outcome => Some(self.outcome(outcome)),
        }
    }

    /// Has R evaluate a call for every value of a loop's variable, if it depends on no other.
    pub fn tabulate_expression(&mut self, call: &Rc<Call>, env: Env) -> Option<Res<Value>> {
        let mut varying = Vec::new();
        let (scope, _) = self.scope_for_call(call, env, &mut varying)?;
        let mut elements = Vec::new();
        for (_, value) in &varying {
            let Value::Array(array) = value else { return None };
            let is_bare =
                self.is_scalar(array) && array.attrs.dim.is_empty() && array.attrs.names.is_none();
            elements.push(is_bare.then(|| (self.nth(array, 0), array.mode))?);
        }
        let &(element, mode) =
            elements.first().filter(|first| elements.iter().all(|it| it == *first))?;
        let source = self.enumerated.iter().rev().find(|it| it.element == element)?.clone();
        self.known(source.values.len).filter(|&len| len <= MAX_TABULATED)?;
        let values = self.export(&source.values.bare().with_mode(mode).into())?;
        let names: Vec<_> = varying.into_iter().map(|(name, _)| name).collect();
        let Outcome::Value(table) = self.host.tabulate(call.source, &scope, &names, values) else {
            return None;
        };
        let Value::List(table) = self.import(table) else { return None };
        Some(self.item_at(&table, source.index))
    }

    fn scope_for_call(
        &mut self,
        call: &Rc<Call>,
        env: Env,
        varying: &mut Vec<(Name, Value)>,
    ) -> Option<(Scope, Vec<Name>)> {
        let names = Expr::Call(call.clone()).free_names();
        let assigns = call.args.iter().any(|arg| assigns_here(&arg.value));
        let needs_frame = |name: &Name| {
            matches!(&**name, "<<-" | "missing" | "return" | "break" | "next")
                || name.starts_with("..")
        };
        if self.speculating || assigns || names.iter().any(needs_frame) {
            return None;
        }
        Some((self.scope_for(&names, env, varying)?, names))
    }

    /// A scope in which R sees those of `names` that are constant variables. The others among
    /// them that are variables go to `varying`.
    fn scope_for(
        &mut self,
        names: &[Name],
        env: Env,
        varying: &mut Vec<(Name, Value)>,
    ) -> Option<Scope> {
        let mut scope = Scope::within(self.store.host_env(env));
        let mut seen: Vec<Name> = Vec::new();
        for frame in self.store.chain(env).collect::<Vec<_>>() {
            // A loop must know of these reads, in case a later iteration finds a variable here.
            for name in names.iter().filter(|name| !seen.contains(name)) {
                let cell = self.store.cell(frame, name);
                self.store.note_read(cell, true);
            }
            for (name, cell) in self.store.frames[frame].cells.clone() {
                if matches!(self.store.get(cell), Value::Unbound) || seen.contains(&name) {
                    continue;
                }
                seen.push(name.clone());
                if !names.contains(&name) {
                    scope.hidden.push(name);
                    continue;
                }
                let value = self.peek_forced(cell).unwrap_or(Value::Dead);
                match self.export(&value) {
                    Some(object) => scope.constants.push((name, object)),
                    None => {
                        scope.hidden.push(name.clone());
                        varying.push((name, value));
                    }
                }
            }
        }
        Some(scope)
    }

    /// A variable's value, if finding it has no effect.
    fn peek_forced(&mut self, cell: super::scope::Cell) -> Option<Value> {
        let effects = self.effects;
        let forced = self.attempt(|cx| match cx.force(cell) {
            Ok(value) if cx.effects == effects => Ok(value),
            _ => Err(cx.obstacle("forcing it has an effect")),
        });
        forced.ok()
    }

    /// R's form of a closure that compiled code made, if it reads only constants.
    pub fn export_closure(&mut self, function: &Function) -> Option<Object> {
        let FunctionKind::Closure(lambda, env) = &function.kind else { return None };
        let names = Expr::Function(lambda.clone()).free_names();
        if self.exported_closures >= MAX_CLOSURE_DEPTH
            || names.iter().any(|name| matches!(&**name, "<<-" | "..."))
        {
            return None;
        }
        self.exported_closures += 1;
        let mut varying = Vec::new();
        let scope = self.scope_for(&names, *env, &mut varying);
        self.exported_closures -= 1;
        match self.host.evaluate(lambda.source, &scope.filter(|_| varying.is_empty())?, false) {
            Outcome::Value(closure) => Some(closure),
            _ => None,
        }
    }
}

/// Whether evaluating the expression assigns to a variable of the frame that it is evaluated in.
fn assigns_here(expr: &Expr) -> bool {
    let Expr::Call(call) = expr else { return false };
    matches!(call.function.as_symbol().map(|name| &**name), Some("<-" | "=" | "for"))
        || call.args.iter().any(|arg| assigns_here(&arg.value))
}
