//! A builtin's arguments, matched to its formals.

use std::rc::Rc;

use super::Builtin;
use crate::front::matching::match_arguments;
use crate::front::scope::Env;
use crate::front::{Array, Context, Res, Value};
use crate::host::Mode;
use crate::syntax::{Arg, Name};

pub struct Args<'a> {
    pub builtin: &'static Builtin,
    /// The caller's environment.
    pub env: Env,
    given: &'a [Arg<Value>],
    /// For each argument, its formal, with the mark that the table gives it.
    formals: Vec<&'static str>,
}

fn unmarked(formal: &str) -> &str {
    formal.trim_end_matches(['?', '!', '='])
}

impl<'a> Args<'a> {
    /// The error is the reason why such a call does not compile.
    pub(super) fn new(
        builtin: &'static Builtin,
        given: &'a [Arg<Value>],
        env: Env,
    ) -> Result<Self, String> {
        let marked: Vec<_> = builtin.formals.split_whitespace().collect();
        let names: Vec<_> = marked.iter().map(|formal| unmarked(formal)).collect();
        let places =
            match_arguments(&names, given).map_err(|error| format!("it has an {error}"))?;
        let mut formals: Vec<_> = places.into_iter().map(|at| marked[at]).collect();
        // A primitive such as `[<-` takes its last argument for the value, named or not.
        if builtin.formals.ends_with("... value")
            && !formals.contains(&"value")
            && let Some(last @ &mut "...") = formals.last_mut()
        {
            *last = "value";
        }
        match formals.iter().find(|formal| formal.ends_with('!')) {
            Some(formal) => Err(format!("its argument `{}` does not compile", unmarked(formal))),
            None => Ok(Args { builtin, env, given, formals }),
        }
    }

    /// The positions of the arguments that are flags.
    pub(super) fn flags(&self) -> impl Iterator<Item = usize> {
        (0..self.given.len()).filter(|&at| self.formals[at].ends_with('?'))
    }

    fn matching<'s>(&'s self, formal: &'s str) -> impl Iterator<Item = &'a Arg<Value>> + 's {
        debug_assert!(
            self.builtin.formals.split(' ').any(|it| unmarked(it) == formal),
            "no formal {formal}"
        );
        self.given
            .iter()
            .zip(&self.formals)
            .filter(move |pair| unmarked(pair.1) == formal)
            .map(|pair| pair.0)
    }

    /// The argument, unless it was left out.
    pub fn get(&self, formal: &str) -> Option<&'a Value> {
        self.matching(formal)
            .next()
            .map(|arg| &arg.value)
            .filter(|value| !matches!(value, Value::Empty))
    }

    /// The argument, unless it was left out or is `NULL`.
    pub fn non_null(&self, formal: &str) -> Option<&'a Value> {
        self.get(formal).filter(|value| !matches!(value, Value::Null))
    }

    pub fn dots(&self) -> Vec<Arg<Value>> {
        self.matching("...").cloned().collect()
    }

    pub fn value(&self, cx: &mut Context, formal: &str) -> Res<&'a Value> {
        self.get(formal).map_or_else(
            || cx.fail(&format!("argument \"{formal}\" is missing, with no default")),
            Ok,
        )
    }

    pub fn atomic(&self, cx: &mut Context, formal: &str) -> Res<Rc<Array>> {
        let value = self.value(cx, formal)?;
        cx.atomic(value)
    }

    pub fn numeric(&self, cx: &mut Context, formal: &str) -> Res<Rc<Array>> {
        let value = self.value(cx, formal)?;
        cx.numeric(value)
    }

    pub fn numeric_or(&self, cx: &mut Context, formal: &str, default: f64) -> Res<Rc<Array>> {
        match self.get(formal) {
            Some(value) => cx.numeric(value),
            None => Ok(Rc::new(cx.numbers(Mode::Double, &[default]))),
        }
    }

    /// An argument that is marked with `?`.
    pub fn flag(&self, cx: &mut Context, formal: &str, default: bool) -> Res<bool> {
        let Some(value) = self.get(formal) else { return Ok(default) };
        let flag = cx.numeric(value)?;
        match cx.constants(&flag).as_deref() {
            Some(&[flag]) if !flag.is_nan() => Ok(flag != 0.0),
            _ => Err(cx.obstacle(&format!("its argument `{formal}` is not TRUE or FALSE"))),
        }
    }

    /// A string that must be known at compile time.
    pub fn text(&self, cx: &mut Context, formal: &str) -> Res<Option<Name>> {
        let Some(value) = self.get(formal) else { return Ok(None) };
        let reason = format!("its argument `{formal}` is not a fixed string");
        cx.constant_text(value).map(Some).ok_or_else(|| cx.obstacle(&reason))
    }
}
