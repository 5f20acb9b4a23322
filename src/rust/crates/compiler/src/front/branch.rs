//! Run-time branches, and the exits (`return`, `break`, `next`) that make later code conditional.
//!
//! The IR has no jumps. An exit sets its function's status, which is a variable like any other,
//! and what follows runs in a branch on that status.

use super::form::Form;
use super::packing::Packed;
use super::scope::{Cell, Change, Mark};
use super::{Context, Failure, Obstacle, OneOf, Res, Stop, Value};
use crate::host::Mode;
use crate::ir::{Block, Op, Stmt, Unary, Var};
use crate::syntax::Arg;

/// Why a function's code is being skipped, if it is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Status {
    Running,
    Next,
    Break,
    Return,
}

impl Status {
    /// What the status variable holds.
    fn code(self) -> f64 {
        f64::from(self as u8)
    }
}

/// A function call that is being compiled.
#[derive(Clone, Copy)]
pub struct Activation {
    pub frame: usize,
    pub status: Cell,
    /// The argument of `return()`.
    pub result: Cell,
    pub call: Option<crate::host::Object>,
}

/// One side of a branch, compiled and undone.
struct Arm {
    block: Block,
    value: Value,
    changes: Vec<Change>,
    /// The function has returned, so its variables no longer matter.
    has_returned: bool,
}

impl Context<'_> {
    pub fn activation(&self) -> Activation {
        *self.stack.last().expect("a running function")
    }

    /// The status, as a Float.
    pub fn status(&mut self) -> Var {
        match self.store.get(self.activation().status).clone() {
            Value::Array(status) => self.nth(&status, 0),
            _ => self.float(0.0),
        }
    }

    pub fn set_status(&mut self, status: Var) {
        let value = self.scalar(Mode::Double, status).into();
        self.store.set(self.activation().status, value);
    }

    pub fn status_code(&mut self, status: Status) -> Var {
        self.float(status.code())
    }

    pub fn exit(&mut self, status: Status) -> Value {
        let code = self.status_code(status);
        self.set_status(code);
        Value::Dead
    }

    /// A Bool: whether the status is this one.
    pub fn has_status(&mut self, status: Status) -> Var {
        let (current, code) = (self.status(), self.status_code(status));
        self.eq(current, code)
    }

    pub fn is_running(&mut self) -> bool {
        let running = self.has_status(Status::Running);
        self.as_bool(running) == Some(true)
    }

    /// Compiles code that runs only if no exit has been taken.
    pub fn unless_exited(&mut self, mut rest: impl FnMut(&mut Self) -> Res<Value>) -> Res<Value> {
        let running = self.has_status(Status::Running);
        if self.as_bool(running) == Some(true) {
            return rest(self);
        }
        let status = self.status();
        let only_returns = self.exits_are_returns(status);
        self.fork(running, |cx, is_running| {
            if !is_running {
                return Ok(if only_returns { cx.exit(Status::Return) } else { Value::Dead });
            }
            cx.exit(Status::Running);
            cx.store.set(cx.activation().result, Value::Dead);
            rest(cx)
        })
    }

    fn exits_are_returns(&self, status: Var) -> bool {
        match self.op(status) {
            _ if self.user_loops == 0 => true,
            Op::Select(_, a, b) => self.exits_are_returns(a) && self.exits_are_returns(b),
            _ => [Status::Running, Status::Return]
                .iter()
                .any(|it| self.as_float(status) == Some(it.code())),
        }
    }

    /// A Bool's value, if it is a constant or a branch around this code has tested it.
    pub fn decided(&self, test: Var) -> Option<bool> {
        match self.op(test) {
            Op::Unary(Unary::Not, inner) => self.decided(inner).map(|value| !value),
            _ => self.as_bool(test).or_else(|| {
                self.tested.iter().find(|tested| tested.0 == test).map(|tested| tested.1)
            }),
        }
    }

    /// Compiles `arm(true)` and `arm(false)` as the sides of a branch on `test`, and merges
    /// their values and the variables that they change.
    pub fn fork(
        &mut self,
        test: Var,
        mut arm: impl FnMut(&mut Self, bool) -> Res<Value>,
    ) -> Res<Value> {
        self.fork_dyn(test, &mut arm)
    }

    fn fork_dyn(
        &mut self,
        test: Var,
        arm: &mut dyn FnMut(&mut Self, bool) -> Res<Value>,
    ) -> Res<Value> {
        if let Some(taken) = self.decided(test) {
            return arm(self, taken);
        }
        self.settle();
        let mark = self.mark();
        let then = match self.run_arm(test, true, mark, arm)? {
            Ok(then) => then,
            Err(failing) => {
                self.guard(test, failing);
                return arm(self, false);
            }
        };
        match self.run_arm(test, false, mark, arm)? {
            Ok(otherwise) => Ok(self.merge(test, [then, otherwise], mark)),
            Err(failing) => {
                let other = self.not(test);
                self.guard(other, failing);
                self.splice(then.block);
                then.changes.into_iter().for_each(|change| self.store.apply(change));
                Ok(then.value)
            }
        }
    }

    /// The arm, or only its block if it ends in an error.
    fn run_arm(
        &mut self,
        test: Var,
        side: bool,
        mark: Mark,
        arm: &mut dyn FnMut(&mut Self, bool) -> Res<Value>,
    ) -> Res<Result<Arm, Block>> {
        self.tested.push(match self.op(test) {
            Op::Unary(Unary::Not, inner) => (inner, !side),
            _ => (test, side),
        });
        self.open_block(Block::new());
        let result = arm(self, side);
        self.tested.pop();
        let value = match result {
            Ok(value) => value,
            Err(Stop::Failed) => {
                self.abandon(mark.depth + 1);
                self.store.undo(mark);
                return Ok(Err(self.close_block()));
            }
            Err(obstacle) => return Err(obstacle),
        };
        let returned = self.has_status(Status::Return);
        let result = self.store.get(self.activation().result);
        let has_returned = self.as_bool(returned) == Some(true) && !result.captures(&|_| true);
        Ok(Ok(Arm {
            changes: self.store.undo(mark),
            block: self.close_block(),
            value,
            has_returned,
        }))
    }

    /// Runs a block that ends in an error, if `test` holds.
    fn guard(&mut self, test: Var, mut failing: Block) {
        if let [Stmt::Check { ok, .. }] = &mut failing[..] {
            *ok = self.not(test);
            self.push(failing.remove(0));
        } else {
            self.join(test, failing, Block::new(), &[]);
        }
    }

    fn merge(&mut self, test: Var, arms: [Arm; 2], mark: Mark) -> Value {
        let mut cells: Vec<_> =
            arms.iter().flat_map(|arm| &arm.changes).map(|it| (it.cell, !it.assigned)).collect();
        cells.sort_unstable();
        cells.dedup_by_key(|entry| entry.0);
        let Activation { frame, status, result, .. } = self.activation();
        let values = arms.each_ref().map(|arm| {
            let value_of = |&(cell, _): &(Cell, bool)| {
                if arm.has_returned
                    && self.store.owner(cell) == frame
                    && cell != status
                    && cell != result
                {
                    return Value::Dead;
                }
                match arm.changes.iter().find(|change| change.cell == cell) {
                    Some(change) => change.value.clone(),
                    None => {
                        self.store.note_read(cell, false);
                        self.store.peek(cell)
                    }
                }
            };
            cells.iter().map(value_of).chain([arm.value.clone()]).collect::<Vec<_>>()
        });

        // Finding a form may read elements, so each arm's block is open meanwhile.
        let mut blocks = arms.map(|arm| arm.block);
        let mut forms = vec![Form::Dead; cells.len() + 1];
        for (block, values) in blocks.iter_mut().zip(&values) {
            self.open_block(std::mem::take(block));
            for (form, value) in forms.iter_mut().zip(values) {
                let other = self.form_of(value, mark);
                self.absorb(form, other, false);
            }
            *block = self.close_block();
        }
        let mut targets = None;
        let mut scalars = Vec::new();
        for (block, values) in blocks.iter_mut().zip(&values) {
            self.open_block(std::mem::take(block));
            let mut packed = Packed::default();
            values.iter().zip(&forms).for_each(|(value, form)| self.pack(value, form, &mut packed));
            let targets = targets.get_or_insert_with(|| self.buffers_for(&packed));
            self.transfer(&packed, targets);
            scalars.push(packed.scalars);
            *block = self.close_block();
        }
        let pairs: Vec<_> = scalars[0].iter().zip(&scalars[1]).map(|(a, b)| (a.0, b.0)).collect();
        let [then, otherwise] = blocks;
        let mut scalars = self.join(test, then, otherwise, &pairs).into_iter();
        let mut buffers = targets.unwrap_or_default().into_iter();
        for (&(cell, only_forced), form) in cells.iter().zip(&forms) {
            let value = self.unpack(form, &mut scalars, &mut buffers);
            self.store.apply(Change { cell, value, assigned: !only_forced });
        }
        self.unpack(&forms[cells.len()], &mut scalars, &mut buffers)
    }

    /// Compiles `case(k)` for each `k` below `count`, and runs the one that the Int selects.
    pub fn switch(
        &mut self,
        selector: Var,
        count: usize,
        case: &mut dyn FnMut(&mut Self, usize) -> Res<Value>,
    ) -> Res<Value> {
        if let Some(at) = self.known(selector) {
            return case(self, at.min(count - 1));
        }
        if count == 1 {
            return case(self, 0);
        }
        let last = self.int(count as i64 - 1);
        let is_last = self.eq(selector, last);
        self.fork(is_last, |cx, taken| {
            if taken { case(cx, count - 1) } else { cx.switch(selector, count - 1, case) }
        })
    }

    /// Compiles `f` for each kind of value that it may be.
    pub fn split(
        &mut self,
        one: &OneOf,
        mut f: impl FnMut(&mut Self, Value) -> Res<Value>,
    ) -> Res<Value> {
        self.switch(one.selector, one.options.len(), &mut |cx, at| {
            let option = &one.options[at];
            // Code that has tested for such an option need not make sense for it.
            let is_sentinel = matches!(option, Value::Null | Value::Function(_))
                || matches!(option.class(), super::Class::TryError);
            if !is_sentinel {
                return f(cx, option.clone());
            }
            match cx.attempt(|cx| f(cx, option.clone())) {
                Err(Stop::Obstacle(obstacle)) if !obstacle.is_final => {
                    let Obstacle { reason, call, .. } = *obstacle;
                    cx.fail_with(Failure::Unsupported { reason, call }, Vec::new())
                }
                result => result,
            }
        })
    }

    /// As `split`, for any value.
    pub fn for_each_kind(
        &mut self,
        value: Value,
        mut f: impl FnMut(&mut Self, Value) -> Res<Value>,
    ) -> Res<Value> {
        match value {
            Value::OneOf(one) => self.split(&one, f),
            Value::Lost(reason) => Err(self.obstacle(reason)),
            _ => f(self, value),
        }
    }

    /// Compiles `again` for each kind of the first argument that has several, if one has.
    pub fn split_arguments(
        &mut self,
        args: &[Arg<Value>],
        mut again: impl FnMut(&mut Self, Vec<Arg<Value>>) -> Res<Value>,
    ) -> Option<Res<Value>> {
        args.iter().enumerate().find_map(|(at, arg)| {
            let Value::OneOf(one) = &arg.value else { return None };
            Some(self.split(one, |cx, option| {
                let mut args = args.to_vec();
                args[at].value = option;
                again(cx, args)
            }))
        })
    }

    /// Whether any variable that existed at the mark has been assigned since.
    pub fn has_assigned(&self, mark: Mark) -> bool {
        let Activation { status, result, .. } = self.activation();
        let cells = self.store.assigned_between(mark, self.mark().clock);
        cells.iter().any(|&cell| cell != status && cell != result)
    }

    /// Compiles `f`, and leaves no trace of it if it meets an obstacle.
    pub fn attempt<T>(&mut self, f: impl FnOnce(&mut Self) -> Res<T>) -> Res<T> {
        self.settle();
        let (mark, effects) = (self.mark(), self.effects);
        self.open_block(Block::new());
        let result = f(self);
        if let Err(Stop::Obstacle(_)) = result {
            self.abandon(mark.depth);
            self.store.undo(mark);
            self.effects = effects;
        } else {
            self.abandon(mark.depth + 1);
            self.merge_block();
        }
        result
    }
}
