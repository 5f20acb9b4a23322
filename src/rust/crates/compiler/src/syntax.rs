//! R's syntax, as the host hands it over. Operators and control flow are ordinary calls.

use std::rc::Rc;

use crate::host::Object;

pub type Name = Rc<str>;

#[derive(Clone, Debug)]
pub enum Expr {
    Symbol(Name),
    Call(Rc<Call>),
    Function(Rc<Lambda>),
    Literal(Object),
    /// An argument that was left empty, as in `x[, 1]`.
    Empty,
}

#[derive(Debug)]
pub struct Call {
    pub function: Expr,
    pub args: Vec<Arg<Expr>>,
    /// R's own form of the call, for messages and for R to evaluate.
    pub source: Object,
}

#[derive(Clone, Debug)]
pub struct Arg<T> {
    pub name: Option<Name>,
    pub value: T,
}

#[derive(Debug)]
pub struct Lambda {
    /// Each argument's name and default, which is `Empty` if it has none.
    pub formals: Vec<(Name, Expr)>,
    pub body: Expr,
    /// The `function` expression, or the closure that this was read from.
    pub source: Object,
}

impl<T> Arg<T> {
    pub fn positional(value: T) -> Self {
        Arg { name: None, value }
    }

    pub fn named(name: &str, value: T) -> Self {
        Arg { name: Some(name.into()), value }
    }

    pub fn with<U>(&self, value: U) -> Arg<U> {
        Arg { name: self.name.clone(), value }
    }
}

impl Expr {
    pub fn as_symbol(&self) -> Option<&Name> {
        match self {
            Expr::Symbol(name) => Some(name),
            _ => None,
        }
    }

    /// Every name that evaluating this may look up, functions included, without repeats.
    pub fn free_names(&self) -> Vec<Name> {
        let mut names = Vec::new();
        self.collect_names(&mut Vec::new(), &mut names);
        names
    }

    fn collect_names(&self, bound: &mut Vec<Name>, names: &mut Vec<Name>) {
        match self {
            Expr::Symbol(name) if !bound.contains(name) && !names.contains(name) => {
                names.push(name.clone());
            }
            Expr::Call(call) => {
                call.function.collect_names(bound, names);
                let evaluated = match call.function.as_symbol().map(|name| &**name) {
                    Some("::" | ":::") => 0,
                    Some("$" | "@") => 1,
                    _ => call.args.len(),
                };
                for arg in call.args.iter().take(evaluated) {
                    arg.value.collect_names(bound, names);
                }
            }
            Expr::Function(lambda) => {
                let outer = bound.len();
                bound.extend(lambda.formals.iter().map(|formal| formal.0.clone()));
                for expr in lambda.formals.iter().map(|formal| &formal.1).chain([&lambda.body]) {
                    expr.collect_names(bound, names);
                }
                bound.truncate(outer);
            }
            _ => {}
        }
    }
}
