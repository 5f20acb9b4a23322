//! A small front end for writing test programs by hand.

use std::ops::{Deref, DerefMut};

use ergodic_compiler::ir::{Buf, Builder, Facts, Op, Program, Stmt, Storage, Var, walk};
use ergodic_compiler::optimise::optimise;

use crate::{Function, close};

pub struct Model {
    builder: Builder,
    pub input: Buf,
}

impl Deref for Model {
    type Target = Builder;

    fn deref(&self) -> &Builder {
        &self.builder
    }
}

impl DerefMut for Model {
    fn deref_mut(&mut self) -> &mut Builder {
        &mut self.builder
    }
}

impl Model {
    /// The program that stores what `write` gives.
    pub fn program(write: impl FnOnce(&mut Model) -> Var) -> Program {
        let mut builder = Builder::new(Vec::new(), false);
        let input = builder.buffer(Storage::Input(0), Facts::UNKNOWN);
        let mut model = Model { builder, input };
        let result = write(&mut model);
        let (output, zero) = (model.buffer(Storage::Output, Facts::UNKNOWN), model.int(0));
        model.store(output, zero, result);
        model.builder.finish()
    }

    pub fn parameter(&mut self, at: i64) -> Var {
        let (input, at) = (self.input, self.int(at));
        self.load(input, at)
    }

    pub fn data(&mut self, values: &[f64]) -> Buf {
        self.constant_buffer(values.into())
    }

    /// An elementwise result, in a buffer of its own.
    pub fn map<const N: usize>(
        &mut self,
        len: usize,
        bufs: [Buf; N],
        element: impl FnOnce(&mut Builder, [Var; N]) -> Var,
    ) -> Buf {
        let len = self.int(len as i64);
        self.tabulate(len, |b, index| {
            let elements = bufs.map(|buf| b.load(buf, index));
            element(b, elements)
        })
    }

    pub fn sum(&mut self, len: usize, buf: Buf) -> Var {
        let (len, zero) = (self.int(len as i64), self.float(0.0));
        self.fold(len, &[(zero, Facts::UNKNOWN)], |b, index, total| {
            let element = b.load(buf, index);
            vec![b.add(total[0], element)]
        })[0]
    }
}

pub fn count(program: &Program, test: impl Fn(&Stmt) -> bool) -> usize {
    let mut count = 0;
    walk(&program.body, &mut |stmt| count += usize::from(test(stmt)));
    count
}

pub fn count_loops(program: &Program) -> usize {
    count(program, |stmt| matches!(stmt, Stmt::Loop(_)))
}

pub fn count_buffers(program: &Program) -> usize {
    count(program, |stmt| stmt.allocates().is_some())
}

pub fn count_calls(program: &Program, function: ergodic_math::Function) -> usize {
    count(
        program,
        |stmt| matches!(*stmt, Stmt::Let(var) if matches!(program.op(var), Op::Call(f, _) if f == function)),
    )
}

/// Asserts the optimised program's value, and its gradient, at a point.
#[track_caller]
pub fn assert_result(program: &Program, x: &[f64], value: f64, gradient: &[f64]) {
    let mut function = Function::with_gradient(optimise(program.clone()), x.len());
    let (alone, found) = (function.value(x).unwrap(), function.gradient(x));
    let pairs = found.1.iter().zip(gradient).chain([(&found.0, &value), (&alone, &value)]);
    assert!(pairs.into_iter().all(|(&a, &b)| close(a, b, 1e-10)), "{found:?} {value} {gradient:?}");
}
