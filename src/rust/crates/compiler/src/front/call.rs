//! Evaluating expressions and calls. Closures are inlined, with lazy arguments as in R.

use std::rc::Rc;

use super::branch::{Activation, Status};
use super::builtins::Lower;
use super::matching::match_arguments;
use super::scope::{Env, Thunk};
use super::{Context, Function, FunctionKind, Res, Stop, Value};
use crate::host::Object;
use crate::syntax::{Arg, Call, Expr, Lambda};

/// Functions may be inlined this deep.
const MAX_CALL_DEPTH: usize = 100;
/// The compiler's own stack may grow by this many bytes, which R's stack has to spare.
const MAX_STACK_BYTES: usize = 3 << 20;
/// Compiling may evaluate this many calls, trials included.
const MAX_STEPS: usize = 500_000;
/// Compiling may make this many operations, trials included.
const MAX_VARS: usize = 200_000;

impl Context<'_> {
    /// Evaluates an expression, which may take an exit.
    pub fn eval(&mut self, expr: &Expr, env: Env) -> Res<Value> {
        match expr {
            Expr::Symbol(name) => {
                match name.strip_prefix("..").and_then(|number| number.parse().ok()) {
                    Some(number) => self.nth_dot(number, env),
                    None => self.variable(name, env),
                }
            }
            Expr::Literal(object) => Ok(self.import(*object)),
            Expr::Empty => Ok(Value::Empty),
            Expr::Function(lambda) => {
                let kind = FunctionKind::Closure(lambda.clone(), env);
                Ok(Value::Function(Rc::new(Function { kind, object: None })))
            }
            Expr::Call(call) => {
                let outer = self.call;
                if self.hidden_calls == 0 {
                    self.call = Some(call.source);
                }
                let result = self.eval_call(call, env);
                self.call = outer;
                result
            }
        }
    }

    /// Evaluates an expression whose value is needed, so that it must not take an exit.
    pub fn operand(&mut self, expr: &Expr, env: Env) -> Res<Value> {
        let before = self.status();
        let value = self.eval(expr, env)?;
        match value {
            _ if self.status() != before => Err(self.misplaced_exit()),
            Value::Lost(reason) => Err(self.obstacle(reason)),
            _ => Ok(value),
        }
    }

    pub fn misplaced_exit(&self) -> Stop {
        self.effect("`return()`, `break` or `next` is inside an argument")
            .mend("Make it a statement of its own.")
    }

    pub fn nth_dot(&mut self, number: usize, env: Env) -> Res<Value> {
        match self.dots(env)?.get(number.wrapping_sub(1)) {
            Some(dot) => self.force(dot.value),
            None => self.fail(&format!("the ... list contains fewer than {number} elements")),
        }
    }

    fn eval_call(&mut self, call: &Rc<Call>, env: Env) -> Res<Value> {
        self.steps += 1;
        if self.steps > MAX_STEPS || self.vars.len() > MAX_VARS {
            return Err(self.effect("the function is too large once its helpers are inlined"));
        }
        if self.stack_base.abs_diff(stack_address()) > MAX_STACK_BYTES {
            return Err(self.effect("its calls are nested too deeply"));
        }
        let function = self.callee(call, env)?;
        self.for_each_function(function, |cx, function| cx.call_with_syntax(function, call, env))
    }

    /// The function that a call names or computes.
    pub fn callee(&mut self, call: &Call, env: Env) -> Res<Value> {
        match &call.function {
            Expr::Symbol(name) => self.lookup(name, env, true),
            expr => self.operand(expr, env),
        }
    }

    /// As `match.fun()`: the function that a constant string names, and anything else as it is.
    pub fn match_function(&mut self, value: &Value, env: Env) -> Res<Value> {
        self.constant_text(value).map_or(Ok(value.clone()), |name| self.lookup(&name, env, true))
    }

    fn for_each_function(
        &mut self,
        value: Value,
        mut f: impl FnMut(&mut Self, &Rc<Function>) -> Res<Value>,
    ) -> Res<Value> {
        self.for_each_kind(value, |cx, value| match value {
            Value::Function(function) => f(cx, &function),
            _ => cx.fail("attempt to apply non-function"),
        })
    }

    fn call_with_syntax(
        &mut self,
        function: &Rc<Function>,
        call: &Rc<Call>,
        env: Env,
    ) -> Res<Value> {
        match &function.kind {
            FunctionKind::Builtin(builtin) => match builtin.lower {
                Lower::Syntax(lower) => return lower(self, call, env),
                Lower::Refused(_) => return self.apply(function, Vec::new(), env),
                _ => {}
            },
            // An unknown function may quote its arguments, so R gets the call as it was written.
            FunctionKind::Packaged => {
                if let Some(result) = self.fold_expression(call, env) {
                    return result;
                }
            }
            _ => {}
        }
        let (mark, effects) = (self.mark(), self.effects);
        let result =
            self.lazy_arguments(call, env).and_then(|args| self.apply(function, args, env));
        match result {
            Err(stop) if stop.is_avoidable() && effects.draws == self.effects.draws => {
                self.abandon(mark.depth);
                self.store.undo(mark);
                let is_untried = !matches!(function.kind, FunctionKind::Packaged);
                let folded = if is_untried { self.fold_expression(call, env) } else { None };
                folded.or_else(|| self.tabulate_expression(call, env)).unwrap_or(Err(stop))
            }
            result => result,
        }
    }

    /// A call's arguments, not yet evaluated, with `...` spread.
    pub fn lazy_arguments(&mut self, call: &Call, env: Env) -> Res<Vec<Arg<Value>>> {
        let mut args = Vec::with_capacity(call.args.len());
        for arg in &call.args {
            match &arg.value {
                Expr::Symbol(name) if &**name == "..." => {
                    for dot in self.dots(env)? {
                        args.push(dot.with(Value::Thunk(Rc::new(Thunk::Shared(dot.value)))));
                    }
                }
                expr => args.push(arg.with(self.delay(expr, env)?)),
            }
        }
        Ok(args)
    }

    fn delay(&mut self, expr: &Expr, env: Env) -> Res<Value> {
        match expr {
            Expr::Symbol(_) | Expr::Call(_) => {
                Ok(Value::Thunk(Rc::new(Thunk::Expr(expr.clone(), env))))
            }
            _ => self.eval(expr, env),
        }
    }

    /// The value of an argument that is used only here.
    pub fn evaluated(&mut self, value: &Value) -> Res<Value> {
        let Value::Thunk(thunk) = value else { return Ok(value.clone()) };
        match &**thunk {
            Thunk::Expr(expr, env) => self.operand(expr, *env),
            Thunk::Shared(cell) => self.force(*cell),
            Thunk::Early { .. } | Thunk::Running => unreachable!("only cells hold these"),
        }
    }

    pub fn evaluate_all(&mut self, args: &[Arg<Value>]) -> Res<Vec<Arg<Value>>> {
        args.iter().map(|arg| Ok(arg.with(self.evaluated(&arg.value)?))).collect()
    }

    /// Calls a function, or the function that a string names, as `match.fun()` allows.
    pub fn call_value(&mut self, function: &Value, args: &[Arg<Value>], env: Env) -> Res<Value> {
        let function = self.match_function(function, env)?;
        if matches!(function, Value::Array(_)) {
            return Err(self.obstacle("the name of the function is only known at run time"));
        }
        self.for_each_function(function, |cx, function| cx.apply(function, args.to_vec(), env))
    }

    /// Calls a function on arguments that may be lazy. `env` is the caller's.
    pub fn apply(
        &mut self,
        function: &Rc<Function>,
        args: Vec<Arg<Value>>,
        env: Env,
    ) -> Res<Value> {
        match (&function.kind, function.object) {
            (FunctionKind::Closure(lambda, parent), _) => self.inline(lambda, *parent, args),
            (FunctionKind::Builtin(builtin), Some(object)) => {
                self.call_builtin(builtin, object, args, env)
            }
            (FunctionKind::Defined(definition), Some(object)) => {
                let args = self.evaluate_all(&args)?;
                let again = |cx: &mut Self, args| cx.apply(function, args, env);
                if let Some(result) = self.split_arguments(&args, again) {
                    return result;
                }
                // Constant arguments do not make a constant of a random draw.
                match self.fold_values(object, &args, env, true) {
                    Some(result) if !result.as_ref().is_err_and(Stop::is_avoidable) => result,
                    _ => self.inline_definition(*definition, args),
                }
            }
            (FunctionKind::Packaged, Some(object)) => self.call_packaged(object, args, env),
            (FunctionKind::User, Some(object)) => self.inline_object(object, args),
            (_, None) => unreachable!("only closures are made by compiled code"),
        }
    }

    /// A function outside the table: R evaluates it if it can, or else its own code is compiled.
    fn call_packaged(&mut self, function: Object, args: Vec<Arg<Value>>, env: Env) -> Res<Value> {
        const UNKNOWN: &str = "it is not among the functions that compile";
        let args = match self.evaluate_all(&args) {
            // It may quote that argument, or evaluate it among a data frame's columns.
            Err(Stop::Failed) => return Err(self.obstacle(UNKNOWN)),
            args => args?,
        };
        let refusal = match self.fold_values(function, &args, env, true) {
            Some(Err(stop)) if stop.is_avoidable() => stop,
            Some(result) => return result,
            None => self.obstacle(UNKNOWN),
        };
        match self.inline_hidden(function, args) {
            // Code that can only fail has more likely met something that we do not model.
            Err(Stop::Failed) => Err(refusal),
            Err(Stop::Obstacle(obstacle)) if obstacle.call == self.call => Err(refusal),
            result => result,
        }
    }

    /// A definition may lack arguments that the original has, so a mismatch is no error in R.
    fn inline_definition(&mut self, definition: Object, args: Vec<Arg<Value>>) -> Res<Value> {
        if let Some((lambda, _)) = self.host.closure(definition) {
            let formals: Vec<_> = lambda.formals.iter().map(|formal| &*formal.0).collect();
            if match_arguments(&formals, &args).is_err() {
                return Err(self.obstacle("it is given an argument that does not compile"));
            }
        }
        self.inline_hidden(definition, args)
    }

    /// Inlines code that the user did not write. Messages name the user's call instead.
    fn inline_hidden(&mut self, function: Object, args: Vec<Arg<Value>>) -> Res<Value> {
        self.hidden_calls += 1;
        let result = self.inline_object(function, args);
        self.hidden_calls -= 1;
        result
    }

    fn inline_object(&mut self, function: Object, args: Vec<Arg<Value>>) -> Res<Value> {
        match self.host.closure(function) {
            Some((lambda, parent)) => self.inline(&lambda, Env::Host(parent), args),
            None => Err(self.obstacle("its code is nested too deeply")),
        }
    }

    fn inline(&mut self, lambda: &Rc<Lambda>, parent: Env, args: Vec<Arg<Value>>) -> Res<Value> {
        let formals: Vec<_> = lambda.formals.iter().map(|formal| &*formal.0).collect();
        let places = match match_arguments(&formals, &args) {
            Ok(places) => places,
            Err(message) => return self.fail(&message),
        };
        let frame = self.store.new_frame(parent);
        self.store.frames[frame].lambda = Some(lambda.clone());
        for (at, (name, default)) in lambda.formals.iter().enumerate() {
            let mut given =
                args.iter().zip(&places).filter(|pair| *pair.1 == at).map(|pair| pair.0);
            if &**name == "..." {
                let dots: Vec<_> = given
                    .map(|arg| arg.with(self.store.new_cell(frame, arg.value.clone())))
                    .collect();
                self.store.frames[frame].unsettled.extend(dots.iter().map(|dot| dot.value));
                self.store.frames[frame].dots = Some(dots);
                continue;
            }
            let given =
                given.next().map(|arg| &arg.value).filter(|value| !matches!(value, Value::Empty));
            let is_missing = match given {
                Some(value) => self.missing_in_caller(value)?,
                None => Some(self.truth_value(true)),
            };
            if let Some(is_missing) = is_missing {
                let flag = self.store.new_cell(frame, is_missing);
                self.store.frames[frame].missing.push((name.clone(), flag));
            }
            let value = match given {
                Some(value) => value.clone(),
                None => self.delay(default, Env::Frame(frame))?,
            };
            let cell = self.store.bind(frame, name, value);
            self.store.frames[frame].unsettled.push(cell);
        }
        self.activate(frame, &lambda.body)
    }

    /// The caller's `missing()`, if the argument is the name of one that it may not have been given.
    fn missing_in_caller(&mut self, value: &Value) -> Res<Option<Value>> {
        let Value::Thunk(thunk) = value else { return Ok(None) };
        let Thunk::Expr(Expr::Symbol(name), Env::Frame(frame)) = &**thunk else { return Ok(None) };
        self.store.frames[*frame].missing_flag(name).map(|flag| self.force(flag)).transpose()
    }

    /// Evaluates `body` in a frame, as a function from which `return()` returns.
    pub fn activate(&mut self, frame: usize, body: &Expr) -> Res<Value> {
        if self.stack.len() >= MAX_CALL_DEPTH {
            return Err(self
                .effect("its recursion depends on run-time values, or is over 100 calls deep")
                .mend("Write it as a loop."));
        }
        let running = self.status_code(Status::Running);
        let running = self.double(running);
        let [status, result] =
            [running, Value::Dead].map(|value| self.store.new_cell(frame, value));
        self.stack.push(Activation { frame, status, result, call: self.call });
        let loops = std::mem::take(&mut self.user_loops);
        let value = self.eval(body, Env::Frame(frame)).and_then(|value| {
            let returned = self.has_status(Status::Return);
            let result = self.store.get(result).clone();
            self.fork(returned, |_, returned| Ok(if returned { &result } else { &value }.clone()))
        });
        self.user_loops = loops;
        self.stack.pop();
        value
    }
}

/// Roughly where the stack has reached.
#[inline(never)]
pub fn stack_address() -> usize {
    let marker = 0u8;
    std::hint::black_box(&raw const marker) as usize
}
