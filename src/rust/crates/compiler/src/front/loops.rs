//! The user's loops. A short one unrolls. A long one is compiled on trial until the forms of the
//! variables that it carries cover all that its body does to them.

use super::array::SHORT;
use super::branch::Status;
use super::form::{Form, Growth};
use super::packing::Packed;
use super::scope::{Cell, Change, Mark};
use super::{Context, Res, Stop, Value};
use crate::ir::{Block, UNBOUNDED, Var};

/// A loop unrolls by choice if that takes about this many operations, or fewer.
const UNROLL_BUDGET: usize = 1200;
/// A loop that compiles in no other way unrolls up to this many operations.
pub const UNROLL_LIMIT: usize = 20_000;
/// A trial that does not settle in this many rounds never will.
const MAX_TRIALS: usize = 24;

/// Compiles one iteration, given its 0-based index as an Int.
pub type Body<'a, 'h> = &'a mut dyn FnMut(&mut Context<'h>, Var) -> Res<()>;

/// What a trial has shown.
enum Verdict {
    Done,
    /// The forms have grown, so the body must be compiled again.
    Again,
    /// The first iteration differs in structure from the others.
    Peel,
}

impl<'h> Context<'h> {
    /// Runs `body` `count` times, or until it sets the status to `Break` or `Return`.
    pub fn run_loop(&mut self, count: Var, body: Body<'_, 'h>) -> Res<()> {
        self.user_loops += 1;
        let checks = self.effects.checks;
        let result = self.compile_loop(count, body);
        // A check in one iteration comes after all the assignments of the one before.
        if self.effects.checks != checks {
            self.last_check = self.mark().clock;
        }
        self.user_loops -= 1;
        result?;
        self.keep_only_return();
        Ok(())
    }

    fn compile_loop(&mut self, count: Var, body: Body<'_, 'h>) -> Res<()> {
        let known = self.known(count);
        if known.is_some_and(|count| count <= SHORT || count == UNBOUNDED as usize) {
            match self.attempt(|cx| cx.unroll(count, body, false)) {
                Err(stop) if stop.is_avoidable() => {}
                result => return result,
            }
        }
        self.effects.open_loops += usize::from(known == Some(UNBOUNDED as usize));
        match self.attempt(|cx| cx.roll(count, 0, body)) {
            Err(stop) if stop.is_avoidable() && known.is_some() => {
                match self.attempt(|cx| cx.unroll(count, body, true)) {
                    Err(Stop::Obstacle(_)) => Err(stop),
                    result => result,
                }
            }
            result => result,
        }
    }

    /// A `break` or `next` ends with its loop, but a `return` goes on.
    fn keep_only_return(&mut self) {
        let returned = self.has_status(Status::Return);
        let [yes, no] = [Status::Return, Status::Running].map(|status| self.status_code(status));
        let status = self.select(returned, yes, no);
        self.set_status(status);
    }

    /// Ends an iteration that `next` may have cut short.
    pub fn clear_next(&mut self) {
        let (skipped, running) = (self.has_status(Status::Next), self.status_code(Status::Running));
        let status = self.status();
        let status = self.select(skipped, running, status);
        self.set_status(status);
    }

    fn unroll(&mut self, count: Var, body: Body<'_, 'h>, is_last_resort: bool) -> Res<()> {
        let count = self.known(count).expect("a known count");
        let is_bounded = count != UNBOUNDED as usize;
        let start = self.vars.len();
        for at in 0..count {
            let running = self.has_status(Status::Running);
            let spent = self.vars.len() - start;
            let expected = if is_bounded { spent / at.max(1) * count } else { spent };
            let is_worthwhile = match self.as_bool(running) {
                Some(false) => break,
                None if !is_bounded => false,
                _ if is_last_resort => expected <= UNROLL_LIMIT && at <= UNROLL_LIMIT,
                exited => exited.is_some() && expected <= UNROLL_BUDGET && at < SHORT,
            };
            if !is_worthwhile {
                return Err(self.obstacle("the loop is too long to unroll"));
            }
            let index = self.int(at as i64);
            self.unless_exited(|cx| body(cx, index).map(|()| Value::Null))?;
        }
        Ok(())
    }

    /// Compiles the iterations from `first` on as a real loop.
    fn roll(&mut self, count: Var, first: i64, body: Body<'_, 'h>) -> Res<()> {
        let start = self.int(first);
        let has_more = self.lt(start, count);
        self.fork(has_more, |cx, has_more| {
            if !has_more {
                return Ok(Value::Null);
            }
            let mut carried = Vec::new();
            for _ in 0..MAX_TRIALS {
                match cx.trial(count, first, &mut carried, body)? {
                    Verdict::Done => return Ok(Value::Null),
                    Verdict::Again => {}
                    Verdict::Peel => {
                        body(cx, start)?;
                        return cx.unless_exited(|cx| {
                            cx.roll(count, first + 1, body).map(|()| Value::Null)
                        });
                    }
                }
            }
            Err(cx.obstacle("the structure of its variables keeps changing"))
        })?;
        Ok(())
    }

    /// Compiles the loop, supposing that `carried` has every variable that one iteration passes
    /// to the next, with a form that covers it. If that proves false, drops the loop again.
    fn trial(
        &mut self,
        count: Var,
        first: i64,
        carried: &mut Vec<(Cell, Form)>,
        body: Body<'_, 'h>,
    ) -> Res<Verdict> {
        let (mark, effects) = (self.mark(), self.effects);
        self.open_block(Block::new());
        let mut entry = Packed::default();
        for (cell, form) in carried.iter() {
            self.store.note_read(*cell, true);
            self.pack(&self.store.peek(*cell), form, &mut entry);
        }
        let mut buffers = self.buffers_for(&entry);
        self.transfer(&entry, &buffers);
        let remaining = self.plus_int(count, -first);
        let index = self.open_loop(remaining, false);
        let scalars: Vec<_> =
            entry.scalars.iter().map(|&(init, facts)| self.carry(init, facts)).collect();
        self.assign_unpacked(carried, scalars, &buffers);
        self.exit(Status::Running);
        self.store.set(self.activation().result, Value::Dead);
        let inside = self.mark();
        let index = self.plus_int(index, first);
        let outcome = body(self, index);
        let ends: Vec<_> = carried.iter().map(|(cell, _)| self.store.peek(*cell)).collect();
        let (status, broke) = (self.status(), self.status_code(Status::Break));
        let exit = self.le(broke, status);
        let may_break = self.has_status(Status::Break);
        let only_returns =
            self.as_int(count) == Some(UNBOUNDED) && self.as_bool(may_break) == Some(false);
        let changes = self.store.undo(mark);

        let mut outputs = Vec::new();
        let verdict = match outcome {
            // An error in every iteration is an error in the first.
            Err(Stop::Failed) if carried.is_empty() => Verdict::Peel,
            Err(Stop::Failed) => {
                return Err(self.obstacle("it fails in every iteration but the first"));
            }
            Err(obstacle) => return Err(obstacle),
            Ok(()) => match self.review(carried, &ends, changes, &mut outputs, mark, inside) {
                (Growth::None, _) => Verdict::Done,
                (_, true) if first == 0 => Verdict::Peel,
                _ => Verdict::Again,
            },
        };
        if !matches!(verdict, Verdict::Done) {
            self.abandon(mark.depth);
            self.effects = effects;
            return Ok(verdict);
        }

        // What the body only writes needs no value on entry, since the loop runs at least once.
        let mut all = std::mem::take(carried);
        let mut end = Packed::default();
        all.iter().zip(&ends).for_each(|((_, form), value)| self.pack(value, form, &mut end));
        for Change { cell, value, .. } in outputs {
            let form = self.form_of(&value, mark);
            let mut dummy = Packed::default();
            self.pack(&Value::Dead, &form, &mut dummy);
            for &(init, facts) in &dummy.scalars {
                self.carry(init, facts);
            }
            buffers.extend(self.buffers_for(&dummy));
            self.pack(&value, &form, &mut end);
            all.push((cell, form));
        }
        self.transfer(&end, &buffers);
        let nexts: Vec<_> = end.scalars.iter().map(|part| part.0).collect();
        let mut outs = self.close_loop(&nexts, Some(exit));
        for (out, &next) in outs.iter_mut().zip(&nexts) {
            if self.as_float(next).is_some() || self.as_int(next).is_some() {
                *out = next;
            }
        }
        self.merge_block();
        self.assign_unpacked(&all, outs, &buffers);
        if only_returns {
            self.exit(Status::Return);
        }
        Ok(Verdict::Done)
    }

    fn assign_unpacked(
        &mut self,
        forms: &[(Cell, Form)],
        scalars: Vec<Var>,
        buffers: &[crate::ir::Buf],
    ) {
        let (mut scalars, mut buffers) = (scalars.into_iter(), buffers.iter().copied());
        for (cell, form) in forms {
            let value = self.unpack(form, &mut scalars, &mut buffers);
            self.store.set(*cell, value);
        }
    }

    /// Grows `carried` to cover what the body did, and lists in `outputs` the variables that it
    /// writes without reading. Gives the growth, and whether peeling an iteration might spare it.
    fn review(
        &mut self,
        carried: &mut Vec<(Cell, Form)>,
        ends: &[Value],
        changes: Vec<Change>,
        outputs: &mut Vec<Change>,
        mark: Mark,
        inside: Mark,
    ) -> (Growth, bool) {
        let (mut growth, mut wants_peel) = (Growth::None, false);
        for ((_, form), end) in carried.iter_mut().zip(ends) {
            let end = self.form_of(end, mark);
            growth = growth.max(self.absorb(form, end, true));
        }
        let reads = self.store.reads[inside.reads..].iter().filter(|read| read.stamp <= mark.clock);
        let mut entries = rustc_hash::FxHashMap::default();
        reads.for_each(|read| *entries.entry(read.cell).or_insert(false) |= read.by_name);
        let known = carried.len();
        for change in changes {
            if carried[..known].iter().any(|(cell, _)| *cell == change.cell) {
                continue;
            }
            let Some(&by_name) = entries.get(&change.cell) else {
                // Calls have passed over this new variable unseen, so they must look again.
                if mark.precedes(change.cell) && change.value.may_be_function() {
                    growth = growth.max(Growth::Numbers);
                }
                outputs.push(change);
                continue;
            };
            let mut form = self.form_of(&self.store.peek(change.cell), mark);
            let end = self.form_of(&change.value, mark);
            wants_peel |= self.absorb(&mut form, end, true) == Growth::Structure && by_name;
            growth = growth.max(Growth::Numbers);
            carried.push((change.cell, form));
        }
        (growth, wants_peel)
    }
}
