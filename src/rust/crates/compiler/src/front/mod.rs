//! The front end: a partial evaluator that runs an R function on symbolic arguments, and leaves
//! behind the program that computes whatever it could not.
//!
//! Names, lists, closures, types and most lengths exist only at compile time. What depends on no
//! argument and no draw is evaluated once, by R.

mod array;
mod branch;
mod builtins;
mod call;
mod convert;
mod failure;
mod fold;
mod form;
mod interface;
mod loops;
mod matching;
mod operand;
mod packing;
mod scope;
mod value;

use std::ops::{Deref, DerefMut};

use rustc_hash::{FxHashMap, FxHashSet};

pub use builtins::{Listing, builtin_names};
use failure::{Effects, Res, Stop};
pub use failure::{Failure, Obstacle};
pub use interface::{Argument, Input, Options, Request, Rows, Translation, translate};
use value::{Array, Attrs, Class, Data, Function, FunctionKind, List, Names, OneOf, Value};

use crate::host::{Host, Object};
use crate::ir::{Buf, Builder, Var};
use crate::syntax::Name;

/// All the state of one translation. It dereferences to the builder of the program.
struct Context<'h> {
    builder: Builder,
    host: &'h mut dyn Host,
    /// An environment in which the names of base R have their usual meanings.
    base_env: Object,
    store: scope::Store,
    /// The calls being inlined, outermost first.
    stack: Vec<branch::Activation>,
    /// The number of loops around this code, within its function.
    user_loops: usize,
    /// The tests of the branches around this code, with the side taken.
    tested: Vec<(Var, bool)>,
    /// The variables of the loops around this code, where their values are known.
    enumerated: Vec<fold::Enumerated>,

    /// What each site in the program says when its check fails.
    failures: Vec<Failure>,
    effects: Effects,
    /// The store's clock at the latest check.
    last_check: usize,
    /// Whether code may be compiled for the likely case alone: see [`Context::assume`].
    may_assume: bool,
    /// An argument is being evaluated ahead of its use, so R must not be made to do anything.
    speculating: bool,

    /// The user's call that is being compiled.
    call: Option<Object>,
    /// How many of the calls being inlined are of code that the user did not write.
    hidden_calls: usize,
    steps: usize,
    stack_base: usize,
    exported_closures: usize,

    imports: FxHashMap<Object, Value>,
    /// The object that each imported array or list came from, by its address.
    origins: FxHashMap<*const (), Object>,
    host_buffers: FxHashMap<Object, Buf>,
    /// Lookups in R's environments: of a name, as a function or not.
    globals: FxHashMap<(Object, Name, bool), Value>,
    /// The strings, by their codes.
    strings: Vec<Name>,
    codes: FxHashMap<Name, usize>,
    exponentials: builtins::Exponentials,
    groups: builtins::Groups,
    /// The arms of `ifelse()` that may run only if needed, each with whether its test is a scalar.
    waiting_arms: FxHashSet<(Object, bool)>,
    /// For each buffer that holds a long transpose, its dimensions and the original's elements.
    transposes: FxHashMap<Buf, ([Var; 2], Data)>,
}

impl<'h> Context<'h> {
    fn new(host: &'h mut dyn Host, base_env: Object, options: Options) -> Self {
        Context {
            builder: Builder::new(Vec::new(), options.literal),
            host,
            base_env,
            store: Default::default(),
            stack: Vec::new(),
            user_loops: 0,
            tested: Vec::new(),
            enumerated: Vec::new(),
            failures: Vec::new(),
            effects: Effects::default(),
            last_check: 0,
            may_assume: !options.general,
            speculating: false,
            call: None,
            hidden_calls: 0,
            steps: 0,
            stack_base: call::stack_address(),
            exported_closures: 0,
            imports: Default::default(),
            origins: Default::default(),
            host_buffers: Default::default(),
            globals: Default::default(),
            strings: Vec::new(),
            codes: Default::default(),
            exponentials: Default::default(),
            groups: Default::default(),
            waiting_arms: Default::default(),
            transposes: Default::default(),
        }
    }
}

impl Deref for Context<'_> {
    type Target = Builder;

    fn deref(&self) -> &Builder {
        &self.builder
    }
}

impl DerefMut for Context<'_> {
    fn deref_mut(&mut self) -> &mut Builder {
        &mut self.builder
    }
}
