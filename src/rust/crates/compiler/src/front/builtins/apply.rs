//! Functions that call functions. A long `lapply()` is a real loop, whose results are stacked in
//! one buffer.

use std::rc::Rc;

use super::language::matched;
use super::{Args, Builtin};
use crate::front::scope::Env;
use crate::front::{Array, Attrs, Class, Context, List, Names, Res, Stop, Value};
use crate::host::Mode;
use crate::ir::{Facts, Stmt, Storage, Var};
use crate::syntax::{Arg, Call};

pub const BUILTINS: &[Builtin] = &[
    Builtin::pure("lapply", "X FUN ...", |cx, args| apply_to_each(cx, args, false)),
    Builtin::pure("sapply", "X FUN ... simplify? USE.NAMES?", |cx, args| {
        let uses_names = args.flag(cx, "USE.NAMES", true)?;
        let results = apply_to_each(cx, args, uses_names)?;
        if args.flag(cx, "simplify", true)? {
            cx.simplify_results(&results, false)
        } else {
            Ok(results)
        }
    }),
    Builtin::pure("vapply", "X FUN FUN.VALUE ... USE.NAMES?", vapply),
    Builtin::pure("mapply", "FUN ... MoreArgs SIMPLIFY? USE.NAMES?", mapply),
    Builtin::syntax("replicate", replicate),
    Builtin::pure("do.call", "what args", do_call),
    Builtin::pure("match.fun", "FUN", |cx, args| {
        let function = args.value(cx, "FUN")?;
        cx.match_function(function, args.env)
    }),
];

impl<'h> Context<'h> {
    /// The list of `result(index)` for each 0-based index below `count`.
    pub fn collect(
        &mut self,
        count: Var,
        names: &Names,
        result: &mut dyn FnMut(&mut Self, Var) -> Res<Value>,
    ) -> Res<Value> {
        let as_list =
            |cx: &mut Self, result: &mut dyn FnMut(&mut Self, Var) -> Res<Value>, count: usize| {
                let mut items = Vec::new();
                for at in 0..count {
                    let index = cx.int(at as i64);
                    items.push(result(cx, index)?);
                }
                Ok(List { names: cx.list_names(names)?, ..List::new(items) }.into())
            };
        if let Some(count) = self.short(count) {
            return as_list(self, result, count);
        }
        match (self.attempt(|cx| cx.stack_results(count, names, result)), self.known(count)) {
            (Err(stop), Some(count)) if stop.is_avoidable() => {
                let start = self.vars.len();
                let mut within_limit = |cx: &mut Self, index| {
                    if cx.vars.len() - start > crate::front::loops::UNROLL_LIMIT {
                        return Err(cx.obstacle("the loop is too long to unroll"));
                    }
                    result(cx, index)
                };
                match self.attempt(|cx| as_list(cx, &mut within_limit, count)) {
                    Err(Stop::Obstacle(_)) => Err(stop),
                    list => list,
                }
            }
            (stack, _) => stack,
        }
    }

    fn stack_results(
        &mut self,
        count: Var,
        names: &Names,
        result: &mut dyn FnMut(&mut Self, Var) -> Res<Value>,
    ) -> Res<Value> {
        let (buf, outside) = (self.buffer(Storage::Scratch, Facts::UNKNOWN), self.mark());
        let (mut shape, mut facts) = (None::<Array>, Facts::NONE);
        self.open_block(Vec::new());
        self.run_loop(count, &mut |cx, index| {
            let value = result(cx, index)?;
            let is_fixed =
                |cx: &Self, var: Var| cx.known(var).is_some() || (var.0 as usize) < outside.vars;
            let item = match &value {
                Value::Array(item) if item.attrs.class.is_transparent() => Some(item),
                _ => None,
            };
            let item = item.filter(|item| {
                item.attrs.dim.iter().chain([&item.len]).all(|&it| is_fixed(cx, it))
            });
            let first = item.map(|item| shape.get_or_insert_with(|| (**item).clone()));
            let is_alike = |(a, b): &(&Rc<Array>, &mut Array)| {
                a.len == b.len
                    && a.attrs.dim == b.attrs.dim
                    && (a.mode == Mode::Text) == (b.mode == Mode::Text)
            };
            let Some((item, first)) = item.zip(first).filter(is_alike) else {
                return Err(cx.obstacle("its many results are not all vectors of one length"));
            };
            first.mode = first.mode.max(item.mode);
            first.attrs.names = cx.shared_names(&first.attrs.names, &item.attrs.names);
            first.attrs.dimnames = (0..item.attrs.dim.len())
                .map(|axis| {
                    cx.shared_names(&first.attrs.dimnames(axis), &item.attrs.dimnames(axis))
                })
                .collect();
            facts = facts.join(cx.facts_of(item));
            let start = cx.mul(index, item.len);
            cx.each(item.len, |cx, at| {
                let (element, index) = (cx.at(item, at), cx.add(start, at));
                cx.store(buf, index, element);
            });
            Ok(())
        })?;
        // Only now is the size of a result known, so room is made ahead of the finished loop.
        let block = self.close_block();
        let Some(Array { mode, len, attrs, .. }) = shape else {
            return Ok(List::new(Vec::new()).into());
        };
        let total = self.area(&[len, count]);
        self.push(Stmt::New { buf, len: total });
        self.splice(block);
        self.buf_mut(buf).facts = facts;
        let attrs = Attrs { class: Class::Stack, ..attrs.stacked(len, count, names.clone()) };
        Ok(self.buffered(mode, buf, total).with_attrs(attrs).into())
    }

    /// What `sapply()` makes of a list: a vector or a matrix if it can. With `keeps_dim`, results
    /// that are arrays keep their dimensions.
    pub fn simplify_results(&mut self, results: &Value, keeps_dim: bool) -> Res<Value> {
        let (count, names) = (self.length(results)?, self.names(results)?);
        let (first, flat) = match results {
            Value::Array(stack) => {
                let (len, attrs) = self.item_shape(stack);
                (Array { len, ..stack.with_attrs(attrs) }, stack.bare().into())
            }
            Value::List(list) if !list.items.is_empty() => {
                let mut lens = Vec::new();
                for item in &list.items {
                    if let Value::OneOf(_) | Value::List(_) = item {
                        return Err(self.obstacle("its results are lists, or differ in kind"));
                    }
                    lens.push(self.length(item)?);
                }
                let known: Option<Vec<_>> = lens.iter().map(|&len| self.known(len)).collect();
                if known.is_some_and(|lens| lens[0] == 0 || lens.iter().any(|&len| len != lens[0]))
                {
                    return Ok(results.clone());
                }
                for &len in &lens {
                    let is_alike = self.eq(len, lens[0]);
                    self.restrict(is_alike, "its results differ in length")?;
                }
                let first = self.atomic(&list.items[0])?;
                ((*first).clone(), self.combine(&list.to_args(), false, self.is_scalar(&first))?)
            }
            _ => return Ok(results.clone()),
        };
        let flat = self.atomic(&flat)?;
        let vector = match (results, &first.attrs.names) {
            (Value::List(_), _) => (*flat).clone(),
            (_, Names::None) => flat.with_attrs(Attrs::named(names.clone())),
            _ => flat.with_attrs(Attrs::named(Names::Unknown)),
        };
        let each = if keeps_dim { first.attrs } else { Attrs::named(first.attrs.names) };
        let matrix = flat.with_attrs(each.stacked(first.len, count, names));
        let one = self.int(1);
        let is_scalar = self.eq(first.len, one);
        self.fork(is_scalar, |_, is_scalar| {
            Ok(if is_scalar { &vector } else { &matrix }.clone().into())
        })
    }

    /// The names of the results for the items of `x`. With `uses_text`, strings name their own.
    fn result_names(&mut self, x: &Value, uses_text: bool) -> Res<Names> {
        Ok(match (self.names(x)?, x) {
            (Names::None, Value::Array(texts))
                if uses_text && texts.mode == Mode::Text && texts.attrs.class.is_transparent() =>
            {
                Names::Known(Rc::new(texts.bare()))
            }
            (names, _) => names,
        })
    }
}

fn apply_to_each(cx: &mut Context, args: &Args, uses_text: bool) -> Res<Value> {
    let (x, function) = (args.value(cx, "X")?, args.value(cx, "FUN")?);
    let (count, names) = (cx.length(x)?, cx.result_names(x, uses_text)?);
    cx.collect(count, &names, &mut |cx, index| {
        cx.with_item(x, index, |cx, item| {
            let call: Vec<_> = [Arg::positional(item)].into_iter().chain(args.dots()).collect();
            cx.call_value(function, &call, args.env)
        })
    })
}

fn vapply(cx: &mut Context, args: &Args) -> Res<Value> {
    let (template, uses_names) = (args.atomic(cx, "FUN.VALUE")?, args.flag(cx, "USE.NAMES", true)?);
    let results = apply_to_each(cx, args, uses_names)?;
    let (count, names) = (cx.length(&results)?, cx.names(&results)?);
    let simple = match cx.simplify_results(&results, false)? {
        _ if cx.known(count) == Some(0) => Rc::new(cx.numbers(template.mode, &[])),
        // Results whose length is only known at run time: the template gives the shape.
        simple @ Value::OneOf(_) => {
            let flat = cx.for_each_kind(simple, |cx, it| Ok(cx.atomic(&it)?.bare().into()))?;
            let attrs = Attrs { dimnames: vec![Names::Unknown], ..Attrs::default() };
            Rc::new(cx.atomic(&flat)?.with_attrs(attrs))
        }
        simple => cx.atomic(&simple)?,
    };
    let len = cx.mul(template.len, count);
    let (fits, is_typed) = (
        cx.eq(simple.len, len),
        cx.bool((simple.mode == Mode::Text) == (template.mode == Mode::Text)),
    );
    let ok = cx.and(fits, is_typed);
    cx.insist(ok, "values must have the length and type of FUN.VALUE")?;
    let (mut dim, mut dimnames) = if cx.is_scalar(&template) {
        (Vec::new(), Vec::new())
    } else if template.attrs.dim.is_empty() {
        let inner = if template.attrs.names.is_none() {
            simple.attrs.dimnames(0)
        } else {
            template.attrs.names.clone()
        };
        (vec![template.len], vec![inner])
    } else {
        (template.attrs.dim.clone(), vec![Names::Unknown; template.attrs.dim.len()])
    };
    dim.push(count);
    dimnames.push(names);
    let attrs = Attrs::shaped(dim, if uses_names { dimnames } else { Vec::new() });
    Ok(simple.with_attrs(attrs).with_mode(simple.mode.max(template.mode)).into())
}

fn mapply(cx: &mut Context, args: &Args) -> Res<Value> {
    let (function, sequences) = (args.value(cx, "FUN")?, args.dots());
    let more = cx.as_list(args.get("MoreArgs").unwrap_or(&Value::Null))?.to_args();
    let lens =
        sequences.iter().map(|sequence| cx.length(&sequence.value)).collect::<Res<Vec<_>>>()?;
    let zero = cx.int(0);
    let count = lens.iter().fold(zero, |count, &len| cx.max(count, len));
    for &len in lens.iter().filter(|&&len| len != count) {
        let is_some = cx.lt(zero, len);
        let is_idle = cx.eq(count, zero);
        let is_usual = cx.or(is_some, is_idle);
        cx.restrict(is_usual, "some of its vectors are empty")?;
    }
    let names = match sequences.first().filter(|_| lens[0] == count) {
        Some(first) if args.flag(cx, "USE.NAMES", true)? => cx.result_names(&first.value, true)?,
        _ => Names::None,
    };
    let results = cx.collect(count, &names, &mut |cx, index| {
        let mut call = Vec::new();
        for (sequence, &len) in sequences.iter().zip(&lens) {
            let index = cx.rem(index, len);
            call.push(sequence.with(cx.item(&sequence.value, index)?));
        }
        call.extend(more.iter().cloned());
        cx.call_value(function, &call, args.env)
    })?;
    if args.flag(cx, "SIMPLIFY", true)? {
        cx.simplify_results(&results, false)
    } else {
        Ok(results)
    }
}

fn replicate(cx: &mut Context, call: &Rc<Call>, env: Env) -> Res<Value> {
    let [Some(count), Some(expr), simplify] = matched(cx, call, ["n", "expr", "simplify"])? else {
        return Err(cx.obstacle("it lacks an argument"));
    };
    let count = cx.operand(count, env)?;
    let count = cx.length_from(&count, "invalid 'length' argument")?;
    let simplify = simplify.map(|simplify| cx.operand(simplify, env)).transpose()?;
    let results = cx.collect(count, &Names::None, &mut |cx, _| {
        let frame = cx.store.new_frame(env);
        cx.activate(frame, expr)
    })?;
    let Some(flag) = simplify.filter(|flag| cx.constant_text(flag).is_none()) else {
        return cx.simplify_results(&results, true);
    };
    let simplifies = cx.condition(&flag)?;
    cx.fork(simplifies, |cx, simplifies| {
        if simplifies { cx.simplify_results(&results, false) } else { Ok(results.clone()) }
    })
}

fn do_call(cx: &mut Context, args: &Args) -> Res<Value> {
    let (function, list) = (args.value(cx, "what")?, args.value(cx, "args")?);
    if let Value::Array(stack) = list
        && let Some(result) = call_on_stack(cx, function, stack, args.env)?
    {
        return Ok(result);
    }
    let call = cx.as_list(list)?.to_args();
    cx.call_value(function, &call, args.env)
}

/// Binding or combining a long list of vectors needs no call with an argument for each.
fn call_on_stack(
    cx: &mut Context,
    function: &Value,
    stack: &Array,
    env: Env,
) -> Res<Option<Value>> {
    let function = cx.match_function(function, env)?;
    let Value::Function(callee) = &function else { return Ok(None) };
    let (crate::front::FunctionKind::Builtin(builtin), Some([rows, columns])) =
        (&callee.kind, stack.matrix_dim())
    else {
        return Ok(None);
    };
    let dimnames = [0, 1].map(|axis| stack.attrs.dimnames(axis));
    Ok(Some(match builtin.name {
        "cbind" => stack.with_attrs(stack.attrs.unclassed()).into(),
        "rbind" => {
            let turned = cx.generate_matrix(stack.mode, [columns, rows], |cx, row, column| {
                cx.cell(stack, rows, column, row)
            });
            turned
                .with_attrs(Attrs::shaped(
                    vec![columns, rows],
                    dimnames.into_iter().rev().collect(),
                ))
                .into()
        }
        "c" | "sum" | "prod" | "max" | "min" => {
            let flat = cx.combine(&[Arg::positional(stack.clone().into())], true, true)?;
            cx.call_value(&function, &[Arg::positional(flat)], env)?
        }
        _ => return Ok(None),
    }))
}
