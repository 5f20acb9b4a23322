//! The function's arguments and result, as the program's inputs and output.

use std::rc::Rc;

use super::branch::Activation;
use super::fold::Enumerated;
use super::scope::Env;
use super::{Array, Context, Data, Failure, List, Names, Obstacle, Res, Stop, Value};
use crate::host::{Host, Mode, Object};
use crate::ir::{Buf, Facts, Op, Program, Storage, Var};
use crate::syntax::Arg;
use crate::{Extent, Signature};

/// A call to compile.
pub struct Request {
    pub function: Object,
    /// R's base environment, from which the call is made.
    pub env: Object,
    pub args: Vec<Arg<Argument>>,
    /// How many numbers the result has, once flattened as by `unlist()`.
    pub output: Extent,
}

pub enum Argument {
    Constant(Object),
    Input(Input),
    List(Vec<Arg<Argument>>),
}

/// An argument that is read from one of the program's input slices.
pub struct Input {
    /// Gives the type, shape and names.
    pub example: Object,
    pub slot: usize,
    pub offset: usize,
    pub rows: Rows,
    /// Its values are whole numbers within these bounds.
    pub range: Option<(f64, f64)>,
}

/// How an input depends on the number of rows that each call passes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rows {
    Fixed,
    /// It is a vector that long, or a matrix with that many rows.
    Each,
    /// It is that number, and takes no room in a slice.
    Count,
}

#[derive(Clone, Copy, Default)]
pub struct Options {
    /// Keeps formulas as written: see [`Program::literal`].
    pub literal: bool,
    /// Assumes nothing that it cannot prove, such as that a run-time index is positive. The code
    /// is slower, and never fails with [`Failure::Assumption`].
    pub general: bool,
}

pub struct Translation {
    pub program: Program,
    pub signature: Signature,
    /// By site.
    pub failures: Vec<Failure>,
}

pub fn translate(
    host: &mut dyn Host,
    request: &Request,
    options: Options,
) -> Result<Translation, Obstacle> {
    let mut cx = Context::new(host, request.env, options);
    let mut inputs = Vec::new();
    if let Err(Stop::Obstacle(obstacle)) = cx.translate_call(request, &mut inputs) {
        return Err(*obstacle);
    }
    cx.abandon(1);
    let inputs = inputs.into_iter().map(|input| input.1).collect();
    let signature = Signature { inputs, output: request.output };
    Ok(Translation { program: cx.builder.finish(), signature, failures: cx.failures })
}

impl Context<'_> {
    fn translate_call(&mut self, request: &Request, inputs: &mut Vec<(Buf, Extent)>) -> Res<Value> {
        let env = Env::Host(request.env);
        let frame = self.store.new_frame(env);
        let [status, result] = [(); 2].map(|()| self.store.new_cell(frame, Value::Dead));
        self.stack.push(Activation { frame, status, result, call: None });
        let args = self.arguments(&request.args, inputs)?;
        let function = self.import(request.function);
        let value = self.call_value(&function, &args, env)?;
        let output = self.buffer(Storage::Output, Facts::UNKNOWN);
        let rows = self.emit(Op::Rows);
        let by_row = self.times_int(rows, request.output.per_row as i64);
        let expected = self.plus_int(by_row, request.output.fixed as i64);
        self.write_result(vec![value], Vec::new(), output, expected)
    }

    fn arguments(
        &mut self,
        args: &[Arg<Argument>],
        inputs: &mut Vec<(Buf, Extent)>,
    ) -> Res<Vec<Arg<Value>>> {
        let argument = |arg: &Arg<Argument>| {
            Ok(arg.with(match &arg.value {
                Argument::Constant(object) => self.import(*object),
                Argument::Input(input) => self.input(input, inputs)?.into(),
                Argument::List(items) => List::from_args(&self.arguments(items, inputs)?).into(),
            }))
        };
        args.iter().map(argument).collect()
    }

    fn input(&mut self, input: &Input, inputs: &mut Vec<(Buf, Extent)>) -> Res<Array> {
        let example = self.import(input.example);
        let example = self.numeric(&example)?;
        let rows = self.emit(Op::Rows);
        if input.rows == Rows::Count {
            let count = self.widen(rows);
            return Ok(self.scalar(example.mode, count));
        }
        while inputs.len() <= input.slot {
            let buf = self.buffer(Storage::Input(inputs.len()), Facts::UNKNOWN);
            inputs.push((buf, Extent { fixed: 0, per_row: 0 }));
        }
        let (buf, extent) = &mut inputs[input.slot];
        let (buf, mut attrs) = (*buf, example.attrs.unclassed());
        let example_len = self.known(example.len).expect("a constant's length");
        if input.rows == Rows::Each {
            let example_rows =
                attrs.dim.first().and_then(|&rows| self.known(rows)).unwrap_or(example_len);
            extent.per_row = example_len / example_rows.max(1);
            attrs.names = Names::None;
            attrs.dim.iter_mut().take(1).for_each(|extent| *extent = rows);
            attrs.dimnames.iter_mut().take(1).for_each(|names| *names = Names::None);
            let len = self.times_int(rows, extent.per_row as i64);
            return Ok(Array { mode: example.mode, len, data: Data::Buffer(buf), attrs });
        }
        extent.fixed = extent.fixed.max(input.offset + example_len);
        let array = self.generate(example.mode, example.len, |cx, index| {
            let index = cx.plus_int(index, input.offset as i64);
            let element = cx.load(buf, index);
            input.range.map_or(element, |range| cx.within(element, range))
        });
        Ok(array.with_attrs(attrs))
    }

    /// A whole number in a range, as a value whose facts say so.
    fn within(&mut self, element: Var, (lo, hi): (f64, f64)) -> Var {
        let [first, last] = [lo, hi].map(|bound| self.int(bound as i64));
        let whole = self.truncate(element);
        let above = self.max(whole, first);
        let whole = self.min(above, last);
        let (element, index) = (self.widen(whole), self.sub(whole, first));
        let (from, len) = (self.float(lo), self.int((hi - lo) as i64 + 1));
        let values = Rc::new(self.sequence(Mode::Integer, from, 1, len));
        self.enumerated.push(Enumerated { element, index, values });
        element
    }

    /// Flattens `pending`, last first, after the arrays already found, and stores them all.
    fn write_result(
        &mut self,
        mut pending: Vec<Value>,
        mut found: Vec<Rc<Array>>,
        output: Buf,
        expected: Var,
    ) -> Res<Value> {
        while let Some(value) = pending.pop() {
            match value {
                Value::List(list) => pending.extend(list.items.iter().rev().cloned()),
                Value::Array(array) if array.is_stack() => found.push(array),
                Value::OneOf(one) => {
                    return self.split(&one, |cx, option| {
                        let pending = pending.iter().cloned().chain([option]).collect();
                        cx.write_result(pending, found.clone(), output, expected)
                    });
                }
                Value::Lost(reason) => return Err(self.obstacle(reason)),
                Value::Dead => return self.fail("the function gave no value"),
                _ => found.push(self.numeric(&value)?),
            }
        }
        let mut offset = self.int(0);
        let total = found.iter().fold(offset, |total, array| self.add(total, array.len));
        let fits = self.eq(total, expected);
        let lengths = vec![self.widen(total), self.widen(expected)];
        self.check_or(fits, Failure::ResultLength, lengths);
        if self.decided(fits) == Some(false) {
            return Err(Stop::Failed);
        }
        for array in &found {
            self.each(array.len, |cx, index| {
                let (value, index) = (cx.at(array, index), cx.add(offset, index));
                cx.store(output, index, value);
            });
            offset = self.add(offset, array.len);
        }
        Ok(Value::Null)
    }
}
