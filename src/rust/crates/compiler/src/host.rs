//! What the compiler asks of R. The binding crate answers, so this crate builds without R.

use std::rc::Rc;
use std::sync::Arc;

use crate::syntax::{Arg, Lambda, Name};

/// An R object that the host keeps alive. One object has one number.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Object(pub u32);

/// The type of an atomic vector, in the order in which R promotes them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub enum Mode {
    Logical,
    Integer,
    Double,
    Text,
}

#[derive(Default, Debug)]
pub struct Attributes {
    pub names: Option<Object>,
    pub dim: Vec<usize>,
    pub dimnames: Vec<Option<Object>>,
    pub levels: Option<Object>,
    pub class: Vec<String>,
}

#[derive(Debug)]
pub enum View {
    Null,
    Atomic {
        mode: Mode,
        len: usize,
        attributes: Attributes,
    },
    List {
        items: Vec<Object>,
        attributes: Attributes,
    },
    Function,
    /// An environment, a formula, an S4 object and so on.
    Other,
}

/// An object for the host to make.
pub enum Datum<'a> {
    Null,
    Numbers(Mode, &'a [f64]),
    Texts(&'a [Option<Name>]),
    List(&'a [Object]),
    /// The empty argument.
    Empty,
    /// A call of a function on values, or on other calls made this way.
    Call(Object, &'a [Arg<Object>]),
    /// Stands in a call for a vector, shaped like this one, that is only known when a check
    /// fails. Such vectors take the check's values in order.
    Placeholder(Object),
}

/// An environment for R to evaluate in, which stands for frames of compiled code.
#[derive(Debug)]
pub struct Scope {
    pub parent: Object,
    pub constants: Vec<(Name, Object)>,
    /// Names with no value at compile time. Reading one is an [`Outcome::Effect`].
    pub hidden: Vec<Name>,
}

impl Scope {
    /// A scope with no variables of its own.
    pub fn within(parent: Object) -> Scope {
        Scope { parent, constants: Vec::new(), hidden: Vec::new() }
    }
}

/// How an evaluation by R went.
#[derive(Debug)]
pub enum Outcome {
    Value(Object),
    /// The condition that it signalled.
    Error(Object),
    /// It cannot be done once and for all. The text says why, as in "it draws random numbers".
    Effect(String),
}

/// Where a function is from.
#[derive(Default, Debug)]
pub struct Origin {
    pub package: Option<String>,
    /// Its own name in that package, if known.
    pub name: Option<String>,
}

pub trait Host {
    fn view(&mut self, object: Object) -> View;

    /// A numeric or logical vector's elements, with NA as [`crate::ir::NA`].
    fn numbers(&mut self, object: Object) -> Arc<[f64]>;

    fn texts(&mut self, object: Object) -> Vec<Option<Name>>;

    /// `hint` is the name by which the function was found.
    fn origin(&mut self, function: Object, hint: Option<&str>) -> Origin;

    /// A closure's code and environment. `None` for a primitive, or for code nested too deeply.
    fn closure(&mut self, function: Object) -> Option<(Rc<Lambda>, Object)>;

    /// The package's own version of a function, written in the R that compiles.
    fn definition(&mut self, package: &str, name: &str) -> Option<Object>;

    /// R's lookup of a variable, or of a function, from an environment.
    fn lookup(&mut self, env: Object, name: &str, function: bool) -> Option<Outcome>;

    /// R code on one line.
    fn deparse(&mut self, expr: Object) -> String;

    fn make(&mut self, datum: Datum, attributes: &[(&str, Object)]) -> Object;

    /// Evaluates an expression. With `watch`, it looks out for effects, and undoes what it can.
    fn evaluate(&mut self, expr: Object, scope: &Scope, watch: bool) -> Outcome;

    /// As a watched `evaluate`, once for each element of `values`, with `names` bound to it.
    /// The value is a list.
    fn tabulate(&mut self, expr: Object, scope: &Scope, names: &[Name], values: Object) -> Outcome;
}
