//! The typed intermediate form: scalar operations in single assignment, buffers of doubles, and
//! structured branches and loops.
//!
//! There are no vector operations. `x + y` on long vectors is a loop like any that a user writes,
//! so one derivative, one optimiser and one vectoriser serve both.
//!
//! Invariants:
//! - A [`Var`] is used only in the block that defines it and in blocks nested there. Values leave
//!   a block through a [`Phi`] or a [`Carry`]. Constants belong to no block.
//! - Every [`Op`] but `Load` is total, so it may run speculatively.
//! - Memory accesses are in range: the front end guards each with a [`Stmt::Check`] unless it
//!   can prove as much. Generated code checks nothing else.

mod builder;
mod display;
mod eval;
mod facts;
mod graph;
mod linear;
mod rewrite;
mod shorthand;
mod simplify;
mod stabilise;
mod verify;
mod visit;

use std::sync::Arc;

pub use builder::Builder;
pub use eval::{NA, ascending, is_na};
pub use facts::Facts;
pub use graph::{Graph, Node};
pub use linear::Linear;
pub use rewrite::{Pass, Plain, Rewriter, rewrite};
pub use visit::{any_stmt, defined, read, size, walk, written};

use ergodic_math::{Distribution, Function, Standard};

/// The most elements that a buffer, and so an R vector in compiled code, may hold.
pub const MAX_LEN: i64 = 1 << 30;
/// The trip count of a loop that only its exit condition ends.
pub const UNBOUNDED: i64 = 1 << 52;

/// A scalar that is assigned once.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
pub struct Var(pub u32);

/// A mutable array of doubles. It does not know its length: whoever uses it tracks that.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
pub struct Buf(pub u32);

/// All of R's numbers are `Float`. `Int` is for lengths and offsets, `Bool` for conditions.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Type {
    Float,
    Int,
    Bool,
}

/// A scalar's value. Floats are held as bits, so that NA, NaN and -0 stay distinct as keys.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Scalar {
    Float(u64),
    Int(i64),
    Bool(bool),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Unary {
    Neg,
    Abs,
    Sqrt,
    Floor,
    Ceil,
    Trunc,
    /// To the nearest whole number, halves to even.
    Round,
    /// The identity, with no derivative.
    Detach,
    /// Float to Int: truncates, saturates, and takes NaN to 0.
    ToInt,
    /// Int to Float.
    ToFloat,
    /// Whether a Float is R's NA, as opposed to any other NaN.
    IsNa,
    Not,
    /// The identity on a Bool that is almost never true, such as a degenerate parameter's test.
    Rare,
}

/// Both operands have the result's type.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Binary {
    Add,
    Sub,
    Mul,
    /// On Ints, whose operands are never negative, it truncates, and gives 0 for a divisor of 0.
    Div,
    /// Ints only, as for `Div`.
    Rem,
    /// Floats only: the product, but 0 if the first operand is 0, even beside Inf or NaN.
    Scale,
    /// NaN if either operand is.
    Max,
    Min,
    And,
    Or,
}

/// Comparisons of two Floats (as IEEE 754 has them, so that only `Ne` and `Unordered` hold of
/// a NaN) or of two Ints.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Compare {
    Eq,
    Ne,
    Lt,
    Le,
    Unordered,
}

/// The arguments of a [`Function`]. Those past its arity repeat the first.
pub type Arguments = [Var; 4];

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Op {
    Const(Scalar),
    /// The number of rows (particles) that the caller passes. Like a constant, it is in no block.
    Rows,
    /// A loop's index, which is below the given trip count.
    Index(Var),
    /// Defined by a statement other than `Let`: a phi, a carry, a draw or a probe.
    Bound,
    Unary(Unary, Var),
    Binary(Binary, Var, Var),
    Compare(Compare, Var, Var),
    Select(Var, Var, Var),
    Call(Function, Arguments),
    /// The function's partial derivative in the numbered argument.
    Partial(Function, u8, Arguments),
    /// The element at a 0-based index.
    Load(Buf, Var),
}

impl Op {
    pub fn operands(&self) -> impl Iterator<Item = Var> + use<> {
        let (vars, count) = match *self {
            Op::Const(_) | Op::Rows | Op::Index(_) | Op::Bound => ([Var(0); 4], 0),
            Op::Unary(_, a) | Op::Load(_, a) => ([a; 4], 1),
            Op::Binary(_, a, b) | Op::Compare(_, a, b) => ([a, b, a, a], 2),
            Op::Select(test, a, b) => ([test, a, b, a], 3),
            Op::Call(f, args) | Op::Partial(f, _, args) => (args, f.arity()),
        };
        vars.into_iter().take(count)
    }

    /// Whether it costs many times what an addition does.
    pub fn is_costly(self) -> bool {
        matches!(
            self,
            Op::Call(..)
                | Op::Partial(..)
                | Op::Unary(Unary::Sqrt, _)
                | Op::Binary(Binary::Div | Binary::Rem, ..)
        )
    }

    pub fn map_operands(self, mut f: impl FnMut(Var) -> Var) -> Op {
        match self {
            Op::Const(_) | Op::Rows | Op::Index(_) | Op::Bound => self,
            Op::Unary(op, a) => Op::Unary(op, f(a)),
            Op::Binary(op, a, b) => Op::Binary(op, f(a), f(b)),
            Op::Compare(op, a, b) => Op::Compare(op, f(a), f(b)),
            Op::Select(test, a, b) => Op::Select(f(test), f(a), f(b)),
            Op::Call(function, args) => Op::Call(function, args.map(f)),
            Op::Partial(function, k, args) => Op::Partial(function, k, args.map(f)),
            Op::Load(buf, index) => Op::Load(buf, f(index)),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct VarDef {
    pub ty: Type,
    pub op: Op,
    pub facts: Facts,
}

#[derive(Clone, Debug)]
pub enum Storage {
    /// Data known at compile time.
    Constant(Arc<[f64]>),
    /// The caller's input slice of this number, which is only read.
    Input(usize),
    /// The caller's output slice. Every element is stored, and none is loaded.
    Output,
    /// The caller's slice for the derivative in `Input(0)`. It holds garbage on entry.
    Gradient,
    /// Owned by the running program, sized by `New`, `Grow` and `Copy`, and kept between calls.
    Scratch,
}

#[derive(Clone, Debug)]
pub struct BufDef {
    pub storage: Storage,
    /// What holds of every element that is ever loaded.
    pub facts: Facts,
    /// After each `New`, no element is stored to once it has been loaded. A derivative can then
    /// load an element again where it would otherwise have to record it.
    pub write_once: bool,
}

/// Where a random draw comes from.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Source {
    /// Its one argument is a Bool: whether R would consume a draw here (`rnorm(1, 0, 0)` does
    /// not). Only a replay on R's stream heeds it, and gives 0.5 when it is false.
    Standard(Standard),
    /// Its arguments are the parameters.
    Distribution(Distribution),
}

/// Work on a whole buffer. It stores every element of its output. Only `Factor` has a derivative.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Routine {
    /// The 0-based positions of the input in ascending order: stable, and NaN last.
    Order,
    /// 0-based positions below the input's length, drawn as R's `sample.int()` draws them. With
    /// `weighted`, the input holds the weights, which the front end has checked; otherwise
    /// only its length counts, and its buffer is not read.
    Sample { replace: bool, weighted: bool },
    /// The factors of a square matrix.
    Factor(Factoring),
    /// The adjoint of `Factor`'s input. Its own input is the factors, and then their adjoint.
    PullBack(Factoring),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Factoring {
    /// The upper factor, from the upper triangle. From the first pivot that is not positive, the
    /// diagonal is NaN.
    Cholesky,
    /// Takes a matrix row by row. Gives in the same way `U`, with `L` below its diagonal; then the
    /// 0-based row that came to each place; and last 1 or -1, for an even or odd permutation.
    Lu,
}

/// Names a place where R would signal an error. The front end keeps what each one says.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Site(pub u32);

pub type Block = Vec<Stmt>;

#[derive(Clone, Debug)]
pub enum Stmt {
    /// Computes the variable's [`Op`].
    Let(Var),
    /// Draws happen in program order, and stay even if unused, to keep step with R's stream.
    Draw {
        out: Var,
        source: Source,
        args: Vec<Var>,
    },
    /// Makes room for `len` elements, and forgets the contents.
    New {
        buf: Buf,
        len: Var,
    },
    /// Makes room for at least `len` elements, and keeps the contents. Amortised constant time.
    Grow {
        buf: Buf,
        len: Var,
    },
    /// `New` on `to`, which then takes the first `len` elements of `from`.
    Copy {
        to: Buf,
        from: Buf,
        len: Var,
    },
    Store {
        buf: Buf,
        index: Var,
        value: Var,
    },
    /// Adds to an element.
    AddTo {
        buf: Buf,
        index: Var,
        value: Var,
    },
    /// `New` on `out`, which the routine then fills.
    Routine {
        routine: Routine,
        out: Buf,
        out_len: Var,
        input: Buf,
        input_len: Var,
    },
    /// Unless `ok`, leaves the innermost `Probe`, or ends the run with the site and these Floats.
    Check {
        ok: Var,
        site: Site,
        values: Vec<Var>,
    },
    If(Box<If>),
    Loop(Box<Loop>),
    /// Runs `body` only to learn whether one of its checks fails. The body makes no draw, nothing
    /// that it stores is read after it, and it has no derivative.
    Probe {
        body: Block,
        failed: Var,
    },
}

#[derive(Clone, Debug)]
pub struct If {
    pub test: Var,
    pub then: Block,
    pub otherwise: Block,
    pub phis: Vec<Phi>,
}

impl If {
    /// The block that runs if the test is `taken`.
    pub fn arm(&self, taken: bool) -> &Block {
        if taken { &self.then } else { &self.otherwise }
    }

    /// What that block gives each phi.
    pub fn results(&self, taken: bool) -> impl Iterator<Item = Var> {
        self.phis.iter().map(move |phi| if taken { phi.then } else { phi.otherwise })
    }
}

/// `out` is `then` or `otherwise`, by the branch that ran.
#[derive(Clone, Copy, Debug)]
pub struct Phi {
    pub out: Var,
    pub then: Var,
    pub otherwise: Var,
}

/// Runs `body` `count` times (not at all unless that is positive).
#[derive(Clone, Debug)]
pub struct Loop {
    pub count: Var,
    /// From 0 up to `count - 1`, or the other way if `descending`.
    pub index: Var,
    pub descending: bool,
    pub carries: Vec<Carry>,
    pub body: Block,
    /// If true at the end of the body, the carries take their next values and the loop ends.
    pub exit: Option<Var>,
}

/// `var` is `init` in the first iteration, and then the previous iteration's `next`. After the
/// loop, `out` is what `var` would have been in one more. All carries advance at once.
#[derive(Clone, Copy, Debug)]
pub struct Carry {
    pub var: Var,
    pub init: Var,
    pub next: Var,
    pub out: Var,
}

#[derive(Clone, Debug, Default)]
pub struct Program {
    pub vars: Vec<VarDef>,
    pub bufs: Vec<BufDef>,
    pub body: Block,
    /// Keeps formulas as written, where they would be rewritten to forms that cannot overflow.
    /// It tells a fault in the compiler from R's own rounding error.
    pub literal: bool,
}

impl Program {
    pub fn var(&self, var: Var) -> &VarDef {
        &self.vars[var.0 as usize]
    }

    pub fn buf(&self, buf: Buf) -> &BufDef {
        &self.bufs[buf.0 as usize]
    }

    pub fn op(&self, var: Var) -> Op {
        self.var(var).op
    }

    pub fn ty(&self, var: Var) -> Type {
        self.var(var).ty
    }

    pub fn facts(&self, var: Var) -> Facts {
        self.var(var).facts
    }

    pub fn as_float(&self, var: Var) -> Option<f64> {
        match self.op(var) {
            Op::Const(Scalar::Float(bits)) => Some(f64::from_bits(bits)),
            _ => None,
        }
    }

    pub fn as_int(&self, var: Var) -> Option<i64> {
        match self.op(var) {
            Op::Const(Scalar::Int(value)) => Some(value),
            _ => None,
        }
    }

    /// Whether [`Unary::Rare`] shows that the Bool is almost always `usual`.
    pub fn is_usually(&self, usual: bool, test: Var) -> bool {
        fn search(usual: bool, test: Var, program: &Program, depth: u8) -> bool {
            let holds = |usual, var| depth > 0 && search(usual, var, program, depth - 1);
            match program.op(test) {
                Op::Unary(Unary::Rare, _) => !usual,
                Op::Unary(Unary::Not, a) => holds(!usual, a),
                Op::Binary(op, a, b) if (op == Binary::Or) == usual => {
                    holds(usual, a) || holds(usual, b)
                }
                Op::Binary(_, a, b) => holds(usual, a) && holds(usual, b),
                _ => false,
            }
        }
        search(usual, test, self, 4)
    }

    pub fn as_bool(&self, var: Var) -> Option<bool> {
        match self.op(var) {
            Op::Const(Scalar::Bool(value)) => Some(value),
            _ => None,
        }
    }
}
