//! The table of builtins, a file for each family.
//!
//! An entry names one of R's functions, gives its arguments, and lowers a call of it to the IR.
//! Functions that are easier to say in R are in the package's `R/definitions-*.R` instead.

mod apply;
mod args;
mod arithmetic;
mod assign;
mod attributes;
mod combine;
mod conditions;
mod construct;
mod distributions;
mod elimination;
mod groups;
mod hints;
mod language;
mod lists;
mod maths;
mod matrix;
mod products;
mod reduce;
mod refused;
mod reshape;
mod search;
mod subassign;
mod subscript;
mod subset;
mod triangular;

use std::rc::Rc;
use std::sync::LazyLock;

use args::Args;
pub use groups::Groups;
pub use reduce::Exponentials;
use rustc_hash::FxHashMap;

use super::scope::{Env, Thunk};
use super::{Context, Res, Stop, Value};
use crate::host::{Mode, Object};
use crate::syntax::{Arg, Call, Expr};

const FAMILIES: &[&[Builtin]] = &[
    apply::BUILTINS,
    arithmetic::BUILTINS,
    assign::BUILTINS,
    attributes::BUILTINS,
    combine::BUILTINS,
    conditions::BUILTINS,
    construct::BUILTINS,
    elimination::BUILTINS,
    hints::BUILTINS,
    language::BUILTINS,
    refused::BUILTINS,
    lists::BUILTINS,
    maths::BUILTINS,
    products::BUILTINS,
    reduce::BUILTINS,
    reshape::BUILTINS,
    search::BUILTINS,
    subassign::BUILTINS,
    subset::BUILTINS,
    triangular::BUILTINS,
];

pub struct Builtin {
    pub package: &'static str,
    pub name: &'static str,
    /// R's formals in order, separated by spaces, some with a mark after the name:
    /// - `log?` is a flag. If it is only known at run time, the call is compiled for both values;
    /// - `ncp!` does not compile, so giving it is an obstacle;
    /// - `...=` are dots in which a vector takes the name of its variable, as in `cbind(a, b)`.
    formals: &'static str,
    pub lower: Lower,
}

type FromValues = fn(&mut Context, &Args) -> Res<Value>;
type FromSyntax = fn(&mut Context, &Rc<Call>, Env) -> Res<Value>;

#[derive(Clone, Copy)]
pub enum Lower {
    /// A function of its arguments' values alone. R evaluates it if they are all constants.
    Pure(FromValues),
    /// It draws random numbers.
    Random(FromValues),
    /// It decides which of its arguments to evaluate, and where.
    Syntax(FromSyntax),
    /// It does not compile, for this reason. R may still evaluate a helper that calls it.
    Refused(&'static str),
    /// It has this effect, so it must be neither compiled nor evaluated at compile time.
    Effect(&'static str),
}

impl Builtin {
    const fn pure(name: &'static str, formals: &'static str, lower: FromValues) -> Builtin {
        Builtin { package: "base", name, formals, lower: Lower::Pure(lower) }
    }

    const fn random(name: &'static str, formals: &'static str, lower: FromValues) -> Builtin {
        Builtin { package: "base", name, formals, lower: Lower::Random(lower) }
    }

    const fn syntax(name: &'static str, lower: FromSyntax) -> Builtin {
        Builtin { package: "base", name, formals: "", lower: Lower::Syntax(lower) }
    }

    const fn refused(name: &'static str, reason: &'static str) -> Builtin {
        Builtin { package: "base", name, formals: "", lower: Lower::Refused(reason) }
    }

    const fn effect(name: &'static str, reason: &'static str) -> Builtin {
        Builtin { package: "base", name, formals: "", lower: Lower::Effect(reason) }
    }

    /// The same entry, for a function of a package other than base.
    const fn from(self, package: &'static str) -> Builtin {
        Builtin { package, ..self }
    }
}

fn entries() -> impl Iterator<Item = &'static Builtin> {
    FAMILIES.iter().chain(distributions::FAMILIES).copied().flatten()
}

pub fn find(package: &str, name: &str) -> Option<&'static Builtin> {
    static TABLE: LazyLock<FxHashMap<(&str, &str), &Builtin>> =
        LazyLock::new(|| entries().map(|entry| ((entry.package, entry.name), entry)).collect());
    TABLE.get(&(package, name)).copied()
}

/// What the table says of one function.
pub struct Listing {
    pub package: &'static str,
    pub name: &'static str,
    pub compiles: bool,
    /// Code that calls it must never be evaluated at compile time.
    pub has_effect: bool,
}

pub fn builtin_names() -> impl Iterator<Item = Listing> {
    entries().map(|&Builtin { package, name, lower, .. }| Listing {
        package,
        name,
        compiles: !matches!(lower, Lower::Effect(_) | Lower::Refused(_)),
        has_effect: matches!(lower, Lower::Effect(_)),
    })
}

impl Context<'_> {
    /// Calls a builtin on arguments that may be lazy.
    pub fn call_builtin(
        &mut self,
        builtin: &'static Builtin,
        function: Object,
        args: Vec<Arg<Value>>,
        env: Env,
    ) -> Res<Value> {
        match builtin.lower {
            Lower::Refused(reason) => return Err(self.obstacle(reason)),
            Lower::Effect(reason) => return Err(self.effect(reason)),
            _ => {}
        }
        let mut values = self.evaluate_all(&args)?;
        if builtin.formals.contains("...=") {
            for (arg, lazy) in values.iter_mut().zip(&args) {
                if let (None, Value::Thunk(thunk)) = (&arg.name, &lazy.value)
                    && let Thunk::Expr(Expr::Symbol(name), _) = &**thunk
                    && matches!(&arg.value, Value::Array(array) if array.attrs.dim.is_empty())
                {
                    arg.name = Some(name.clone());
                }
            }
        }
        self.dispatch(builtin, function, values, env)
    }

    fn dispatch(
        &mut self,
        builtin: &'static Builtin,
        function: Object,
        args: Vec<Arg<Value>>,
        env: Env,
    ) -> Res<Value> {
        let again = |cx: &mut Self, args| cx.dispatch(builtin, function, args, env);
        if let Some(result) = self.split_arguments(&args, again) {
            return result;
        }
        let (lower, is_pure) = match builtin.lower {
            Lower::Pure(lower) => (lower, true),
            Lower::Random(lower) => (lower, false),
            _ => return Err(self.obstacle("it only compiles where it is called by name")),
        };
        let matched = Args::new(builtin, &args, env).map_err(|reason| self.obstacle(&reason));
        if is_pure
            && args.iter().all(|arg| self.is_constant(&arg.value))
            && let Some(result) =
                self.fold_builtin(lower, matched.as_ref().ok(), function, &args, env)
        {
            return result;
        }
        let matched = matched?;
        for at in matched.flags() {
            if let Value::Array(flag) = &args[at].value
                && flag.mode != Mode::Text
                && !self.has_constant_elements(flag)
            {
                // R's functions each have their own way with a flag that is NA, or not single.
                let (zero, one) = (self.int(0), self.int(1));
                let is_single = self.eq(flag.len, one);
                let element = self.at_or_na(flag, zero, is_single);
                let (is_na, test) = self.truth(element);
                let is_usual = self.not(is_na);
                self.restrict(is_usual, "one of its flags is neither TRUE nor FALSE")?;
                return self.fork(test, |cx, taken| {
                    let mut args = args.clone();
                    args[at].value = cx.truth_value(taken);
                    again(cx, args)
                });
            }
        }
        lower(self, &matched)
    }

    /// Evaluates a call on constants: by its lowering if that leaves no code behind, which is
    /// quicker, and otherwise in R.
    fn fold_builtin(
        &mut self,
        lower: FromValues,
        matched: Option<&Args>,
        function: Object,
        args: &[Arg<Value>],
        env: Env,
    ) -> Option<Res<Value>> {
        if let Some(matched) =
            matched.filter(|_| args.iter().all(|arg| arg.value.class().is_plain()))
        {
            let (mark, effects) = (self.mark(), self.effects);
            self.open_block(Vec::new());
            let result = lower(self, matched);
            self.abandon(mark.depth);
            // A function that it found by name may have assigned with `<<-`, or forced an argument.
            let has_assigned = self.has_assigned(mark);
            if !self.store.undo(mark).is_empty() || has_assigned {
                self.effects = effects;
                return None;
            }
            let had_effects = std::mem::replace(&mut self.effects, effects) != effects;
            match result {
                Ok(value) if !had_effects && self.is_constant(&value) => return Some(Ok(value)),
                Err(stop @ Stop::Obstacle(_)) if !stop.is_avoidable() => return Some(Err(stop)),
                _ => {}
            }
        }
        self.fold_values(function, args, env, false)
    }
}
