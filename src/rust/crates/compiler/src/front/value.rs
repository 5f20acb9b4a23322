//! R's values as the compiler holds them: structure at compile time, numbers in the program.

use std::rc::Rc;

use super::builtins::Builtin;
use super::scope::{Env, Thunk};
use crate::host::{Mode, Object};
use crate::ir::{Buf, Var};
use crate::syntax::{Arg, Lambda, Name};

#[derive(Clone)]
pub enum Value {
    Null,
    Array(Rc<Array>),
    List(Rc<List>),
    Function(Rc<Function>),
    /// A constant that only R can work with.
    Foreign(Object),
    /// One of several values that differ in kind, chosen at run time.
    OneOf(Rc<OneOf>),
    /// An empty argument, or one that was not given.
    Empty,
    // The rest are only ever held by variables.
    Unbound,
    Thunk(Rc<Thunk>),
    /// The path that leads here never reads it.
    Dead,
    /// It could not be tracked, for this reason. Only reading it is an obstacle.
    Lost(&'static str),
}

/// An atomic vector. Every element is a Float: NA is a NaN, and a string is its number in the
/// context's table of strings.
#[derive(Clone)]
pub struct Array {
    pub mode: Mode,
    /// An Int, which is a constant where the length is known at compile time.
    pub len: Var,
    pub data: Data,
    pub attrs: Attrs,
}

#[derive(Clone, PartialEq)]
pub enum Data {
    Scalars(Rc<[Var]>),
    /// Nothing writes to the buffer while this value is in use.
    Buffer(Buf),
    /// Element `i` is `from + i * by`. With a step of 0, it repeats one value.
    Sequence {
        from: Var,
        by: i64,
    },
    /// A constant that is read from R when it is first needed.
    Host(Object),
}

#[derive(Clone, Default)]
pub struct Attrs {
    pub names: Names,
    /// Ints. Empty for a plain vector, and never of length 1.
    pub dim: Vec<Var>,
    /// Empty, or one for each dimension.
    pub dimnames: Vec<Names>,
    pub class: Class,
}

#[derive(Clone, Default)]
pub enum Names {
    #[default]
    None,
    /// A vector of text, without attributes.
    Known(Rc<Array>),
    /// There may be some. Only asking for them is an obstacle.
    Unknown,
}

#[derive(Clone, Default)]
pub enum Class {
    #[default]
    Plain,
    /// Attributes that do not change arithmetic or indexing, as in `ts` and `table`.
    Decorated,
    /// With its levels.
    Factor(Rc<Array>),
    DataFrame,
    /// A long list of arrays of one shape, held as one array with an extra, last dimension.
    Stack,
    /// What `dist()` gives: the lower triangle of a matrix.
    Distances,
    /// What `try()` gives after an error.
    TryError,
    /// Only R knows its methods.
    Other,
}

#[derive(Clone)]
pub struct List {
    pub items: Vec<Value>,
    pub names: Option<Vec<Name>>,
    pub class: Class,
}

pub struct Function {
    pub kind: FunctionKind,
    /// R's own function, unless compiled code made this one.
    pub object: Option<Object>,
}

#[derive(Clone)]
pub enum FunctionKind {
    Builtin(&'static Builtin),
    /// A function of R's that is compiled by way of this closure.
    Defined(Object),
    /// Any other function from a package.
    Packaged,
    /// The user's function, not yet read.
    User,
    Closure(Rc<Lambda>, Env),
}

pub struct OneOf {
    /// An Int: the position of the option that holds.
    pub selector: Var,
    /// No two are of the same kind, and none is a `OneOf`.
    pub options: Vec<Value>,
}

impl Array {
    pub fn new(mode: Mode, len: Var, data: Data) -> Array {
        Array { mode, len, data, attrs: Attrs::default() }
    }

    pub fn with_attrs(&self, attrs: Attrs) -> Array {
        Array { mode: self.mode, len: self.len, data: self.data.clone(), attrs }
    }

    /// The same elements, without attributes.
    pub fn bare(&self) -> Array {
        self.with_attrs(Attrs::default())
    }

    pub fn with_dim(&self, dim: &[Var]) -> Array {
        self.with_attrs(Attrs { dim: dim.to_vec(), ..Attrs::default() })
    }

    pub fn with_mode(self, mode: Mode) -> Array {
        Array { mode, ..self }
    }

    pub fn is_factor(&self) -> bool {
        matches!(self.attrs.class, Class::Factor(_))
    }

    pub fn is_stack(&self) -> bool {
        matches!(self.attrs.class, Class::Stack)
    }

    /// The numbers of rows and columns, if it is a matrix.
    pub fn matrix_dim(&self) -> Option<[Var; 2]> {
        self.attrs.dim.as_slice().try_into().ok()
    }
}

impl Attrs {
    pub fn named(names: Names) -> Attrs {
        Attrs { names, ..Attrs::default() }
    }

    pub fn dimnames(&self, axis: usize) -> Names {
        self.dimnames.get(axis).cloned().unwrap_or_default()
    }

    /// For an array with these dimensions and their names. One dimension makes a plain vector.
    pub fn shaped(dim: Vec<Var>, mut dimnames: Vec<Names>) -> Attrs {
        if dim.len() < 2 {
            return Attrs::named(dimnames.pop().unwrap_or_default());
        }
        if dimnames.iter().all(Names::is_none) {
            dimnames.clear();
        }
        Attrs { dim, dimnames, ..Attrs::default() }
    }

    /// For `count` arrays of length `len` with these attributes, along one more dimension.
    pub fn stacked(&self, len: Var, count: Var, names: Names) -> Attrs {
        let (mut dim, mut dimnames) = match self.dim.len() {
            0 => (vec![len], vec![self.names.clone()]),
            rank => (self.dim.clone(), (0..rank).map(|axis| self.dimnames(axis)).collect()),
        };
        dim.push(count);
        dimnames.push(names);
        Attrs::shaped(dim, dimnames)
    }

    pub fn unclassed(&self) -> Attrs {
        Attrs { class: Class::Plain, ..self.clone() }
    }
}

impl Names {
    pub fn is_none(&self) -> bool {
        matches!(self, Names::None)
    }
}

impl Class {
    pub fn is_plain(&self) -> bool {
        matches!(self, Class::Plain)
    }

    /// Whether R's functions treat it as they would a plain vector.
    pub fn is_transparent(&self) -> bool {
        matches!(self, Class::Plain | Class::Decorated)
    }
}

impl List {
    pub fn new(items: Vec<Value>) -> List {
        List { items, names: None, class: Class::Plain }
    }

    /// What `list()` makes of these arguments.
    pub fn from_args(args: &[Arg<Value>]) -> List {
        let names = args.iter().map(|arg| arg.name.clone().unwrap_or_default());
        let names = args.iter().any(|arg| arg.name.is_some()).then(|| names.collect());
        List { names, ..List::new(args.iter().map(|arg| arg.value.clone()).collect()) }
    }

    pub fn to_args(&self) -> Vec<Arg<Value>> {
        let arg = |(at, item): (usize, &Value)| Arg { name: self.name(at), value: item.clone() };
        self.items.iter().enumerate().map(arg).collect()
    }

    pub fn position(&self, name: &str) -> Option<usize> {
        self.names.as_ref()?.iter().position(|candidate| !name.is_empty() && &**candidate == name)
    }

    /// The name of an item, unless it has none.
    pub fn name(&self, at: usize) -> Option<Name> {
        self.names.as_ref()?.get(at).filter(|name| !name.is_empty()).cloned()
    }
}

impl From<Array> for Value {
    fn from(array: Array) -> Value {
        Value::Array(Rc::new(array))
    }
}

impl From<List> for Value {
    fn from(list: List) -> Value {
        Value::List(Rc::new(list))
    }
}

impl Value {
    pub fn class(&self) -> Class {
        match self {
            Value::Array(array) => array.attrs.class.clone(),
            Value::List(list) => list.class.clone(),
            _ => Class::Plain,
        }
    }

    pub fn is_stack(&self) -> bool {
        matches!(self, Value::Array(array) if array.is_stack())
    }

    /// Whether R would call it a list, however it is held.
    pub fn is_list(&self) -> bool {
        matches!(self, Value::List(_)) || self.is_stack()
    }

    pub fn may_be_function(&self) -> bool {
        match self {
            Value::OneOf(one) => one.options.iter().any(Value::may_be_function),
            _ => matches!(self, Value::Function(_) | Value::Lost(_)),
        }
    }

    /// Whether they are the very same value. Equal values may not be.
    pub fn is(&self, other: &Value) -> bool {
        use FunctionKind::Closure;
        match (self, other) {
            (Value::Array(a), Value::Array(b)) => Rc::ptr_eq(a, b),
            (Value::List(a), Value::List(b)) => Rc::ptr_eq(a, b),
            (Value::OneOf(a), Value::OneOf(b)) => Rc::ptr_eq(a, b),
            (Value::Thunk(a), Value::Thunk(b)) => Rc::ptr_eq(a, b),
            (Value::Foreign(a), Value::Foreign(b)) => a == b,
            (Value::Function(a), Value::Function(b)) => match (&a.kind, &b.kind) {
                (Closure(f, here), Closure(g, there)) => Rc::ptr_eq(f, g) && here == there,
                _ => a.object == b.object,
            },
            _ => std::mem::discriminant(self) == std::mem::discriminant(other),
        }
    }

    /// Whether it is, or holds, a closure over a frame for which `test` is true.
    pub fn captures(&self, test: &impl Fn(Env) -> bool) -> bool {
        match self {
            Value::Function(f) => matches!(f.kind, FunctionKind::Closure(_, env) if test(env)),
            Value::List(list) => list.items.iter().any(|item| item.captures(test)),
            Value::OneOf(one) => one.options.iter().any(|option| option.captures(test)),
            _ => false,
        }
    }
}
