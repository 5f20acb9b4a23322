//! `c()` and `unlist()`, with R's rules for types and names.

use std::rc::Rc;

use super::{Args, Builtin};
use crate::front::{Array, Attrs, Context, List, Names, Res, Value};
use crate::host::{Datum, Mode, Outcome, Scope};
use crate::syntax::{Arg, Name};

pub const BUILTINS: &[Builtin] = &[
    Builtin::pure("c", "... recursive? use.names?", |cx, args| {
        let recursive = args.flag(cx, "recursive", false)?;
        combine(cx, args, &args.dots(), recursive)
    }),
    Builtin::pure("unlist", "x recursive? use.names?", |cx, args| {
        let recursive = args.flag(cx, "recursive", true)?;
        match args.value(cx, "x")? {
            Value::List(list) => combine(cx, args, &list.to_args(), recursive),
            x if x.is_stack() => {
                let (zero, count) = (cx.int(0), cx.length(x)?);
                let has_items = cx.lt(zero, count);
                cx.fork_likely(has_items, |cx, has_items| {
                    let parts = if has_items { vec![Arg::positional(x.clone())] } else { vec![] };
                    combine(cx, args, &parts, true)
                })
            }
            x => Ok(x.clone()),
        }
    }),
];

fn combine(cx: &mut Context, args: &Args, parts: &[Arg<Value>], recursive: bool) -> Res<Value> {
    let keeps_names = args.flag(cx, "use.names", true)?;
    cx.combine(parts, recursive, keeps_names)
}

impl Context<'_> {
    pub fn combine(
        &mut self,
        parts: &[Arg<Value>],
        recursive: bool,
        keeps_names: bool,
    ) -> Res<Value> {
        let again = |cx: &mut Self, parts: Vec<_>| cx.combine(&parts, recursive, keeps_names);
        if let Some(result) = self.split_arguments(parts, again) {
            return result;
        }
        let is_list = |part: &Arg<Value>| {
            !matches!(part.value, Value::Null | Value::Array(_)) || part.value.is_stack()
        };
        if !recursive && parts.iter().any(is_list) {
            return Ok(self.combine_lists(parts, keeps_names)?.into());
        }
        let mut arrays = Vec::new();
        for part in parts.iter().filter(|part| !matches!(part.value, Value::Null)) {
            let array = match &part.value {
                Value::List(list) => {
                    let flat = self.combine(&list.to_args(), true, keeps_names)?;
                    let array = self.atomic(&flat)?;
                    // Numbering across the levels of a nested list follows rules of its own.
                    let is_partly_named = self
                        .constant_names(&array)
                        .is_none_or(|names| names.iter().any(|it| it.is_empty()));
                    let is_intricate =
                        part.name.is_some() && !array.attrs.names.is_none() && is_partly_named;
                    if is_intricate {
                        Rc::new(array.with_attrs(Attrs::named(Names::Unknown)))
                    } else {
                        array
                    }
                }
                Value::Array(stack) if stack.is_stack() => {
                    let names =
                        if stack.attrs.dimnames.is_empty() { Names::None } else { Names::Unknown };
                    Rc::new(stack.with_attrs(Attrs::named(names)))
                }
                value => self.atomic(value)?,
            };
            arrays.push(part.with(array));
        }
        let Some(mode) = arrays.iter().map(|part| part.value.mode).max() else {
            return Ok(Value::Null);
        };
        let coerced =
            arrays.iter().map(|part| self.coerce(&part.value, mode)).collect::<Res<Vec<_>>>()?;
        let whole = self.concatenate(mode, &coerced.iter().collect::<Vec<_>>());
        let names = if keeps_names { self.combined_names(&arrays) } else { Names::None };
        Ok(whole.with_attrs(Attrs::named(names)).into())
    }

    fn combined_names(&mut self, parts: &[Arg<Rc<Array>>]) -> Names {
        if parts.iter().all(|part| part.name.is_none() && part.value.attrs.names.is_none()) {
            return Names::None;
        }
        let mut all = Vec::new();
        for part in parts {
            let Some(names) = self.constant_names(&part.value) else { return Names::Unknown };
            all.extend(tagged(part.name.as_ref(), names));
        }
        if all.is_empty() { Names::None } else { self.names_from(&all) }
    }

    fn combine_lists(&mut self, parts: &[Arg<Value>], keeps_names: bool) -> Res<List> {
        let (mut items, mut names) = (Vec::new(), Vec::new());
        for part in parts {
            let list = match &part.value {
                Value::Function(_) | Value::Foreign(_) => List::new(vec![part.value.clone()]),
                value => self.as_list(value)?,
            };
            names.extend(tagged(
                part.name.as_ref(),
                list.names.unwrap_or(vec!["".into(); list.items.len()]),
            ));
            items.extend(list.items);
        }
        let is_named = keeps_names && names.iter().any(|name| !name.is_empty());
        Ok(List { names: is_named.then_some(names), ..List::new(items) })
    }

    /// The array with a type at least as wide as `mode`. Only constants can become text.
    pub fn coerce(&mut self, array: &Array, mode: Mode) -> Res<Array> {
        if mode != Mode::Text || array.mode == Mode::Text {
            return Ok(array.clone().with_mode(mode.max(array.mode)));
        }
        let facts = self.facts_of(array);
        if facts.lo > facts.hi && array.mode == Mode::Logical {
            return Ok(array.clone().with_mode(mode));
        }
        let texts = self
            .constant_as_text(array)
            .ok_or_else(|| self.obstacle("it turns run-time numbers into text"))?;
        Ok(texts.with_attrs(array.attrs.clone()))
    }

    fn constant_as_text(&mut self, array: &Array) -> Option<Rc<Array>> {
        let (numbers, env) = (self.export(&array.bare().into())?, self.base_env);
        let Outcome::Value(convert) = self.host.lookup(env, "as.character", true)? else {
            return None;
        };
        let call = self.host.make(Datum::Call(convert, &[Arg::positional(numbers)]), &[]);
        let outcome = self.host.evaluate(call, &Scope::within(env), false);
        let texts = self.outcome(outcome).ok()?;
        self.atomic(&texts).ok()
    }
}

/// The names that `c(tag = x)` gives to elements of `x` with these names.
fn tagged(tag: Option<&Name>, names: Vec<Name>) -> Vec<Name> {
    let Some(tag) = tag else { return names };
    let name = |(at, name): (usize, &Name)| match &**name {
        "" if names.len() == 1 => tag.clone(),
        "" => format!("{tag}{}", at + 1).into(),
        _ => format!("{tag}.{name}").into(),
    };
    names.iter().enumerate().map(name).collect()
}
