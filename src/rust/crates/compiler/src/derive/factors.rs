//! The derivative of [`Routine::Factor`]. Factors wait on a stack for the way back, since a loop
//! may make others in their buffer.

use super::Deriver;
use super::activity::Activity;
use super::shadow::{cell, read_cell, write_cell};
use crate::ir::{Buf, Builder, Facts, Program, Routine, Stmt, Storage, any_stmt};

#[derive(Clone, Copy)]
pub struct Stack {
    factors: Buf,
    /// A cell that holds the number of elements.
    top: Buf,
}

/// Whether the statement is a factoring with a derivative.
fn is_active(stmt: &Stmt, activity: &Activity) -> bool {
    matches!(*stmt, Stmt::Routine { routine: Routine::Factor(_), out, input, .. }
        if activity.has(input) && activity.has(out))
}

impl Stack {
    /// An empty one, if the program needs one.
    pub fn new(source: &Program, activity: &Activity, builder: &mut Builder) -> Option<Stack> {
        any_stmt(&source.body, &|stmt| is_active(stmt, activity)).then(|| {
            let zero = builder.int(0);
            Stack { factors: builder.allocate(zero), top: cell(builder) }
        })
    }
}

impl Deriver<'_> {
    /// Follows each statement on the way forwards.
    pub(super) fn save_factor(&mut self, stmt: &Stmt) {
        let Stmt::Routine { out: factor, out_len: len, .. } = *stmt else { return };
        let Some(stack) = self.factors.filter(|_| is_active(stmt, &self.activity)) else { return };
        let (len, builder) = (self.rewriter.var(len), &mut self.rewriter.builder);
        let start = read_cell(builder, stack.top);
        let end = builder.add(start, len);
        builder.push(Stmt::Grow { buf: stack.factors, len: end });
        builder.repeat(len, |builder, index| {
            let (value, place) = (builder.load(factor, index), builder.add(start, index));
            builder.store(stack.factors, place, value);
        });
        write_cell(builder, stack.top, end);
    }

    /// Adds to the shadow of a routine's input, if it has a derivative.
    pub(super) fn reverse_factoring(&mut self, stmt: &Stmt) {
        let Stmt::Routine {
            routine: Routine::Factor(kind),
            out: factor,
            out_len: len,
            input: matrix,
            input_len,
        } = *stmt
        else {
            return;
        };
        let Some(stack) = self.factors.filter(|_| is_active(stmt, &self.activity)) else { return };
        let out_len = self.rewriter.var(input_len);
        let [buf, shadow] = [matrix, factor].map(|buf| self.shadows.of(buf).expect("a shadow"));
        let (len, builder) = (self.rewriter.var(len), &mut self.rewriter.builder);
        let (end, input_len) = (read_cell(builder, stack.top), builder.times_int(len, 2));
        let (start, input) = (builder.sub(end, len), builder.allocate(input_len));
        builder.repeat(len, |builder, index| {
            let (place, later) = (builder.add(start, index), builder.add(len, index));
            let (value, adjoint) =
                (builder.load(stack.factors, place), builder.load(shadow, index));
            builder.store(input, index, value);
            builder.store(input, later, adjoint);
        });
        write_cell(builder, stack.top, start);
        let (routine, out) =
            (Routine::PullBack(kind), builder.buffer(Storage::Scratch, Facts::UNKNOWN));
        builder.push(Stmt::Routine { routine, out, out_len, input, input_len });
        builder.repeat(out_len, |builder, index| {
            let value = builder.load(out, index);
            builder.push(Stmt::AddTo { buf, index, value });
        });
    }
}
