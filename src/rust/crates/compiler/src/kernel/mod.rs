//! Runs innermost loops a block of elements at a time, on the CPU's widest vectors.
//!
//! A kernel is a short list of [`Step`]s over registers that each hold a block. Every lane is a
//! double: Ints are whole numbers, and Bools are 0 or 1. Arithmetic on an element rounds just as
//! the scalar loop's would, since no multiplication is contracted with an addition. Only the order
//! of a reduction, the last bits of a function and the order of draws differ.
//!
//! `access` says whether a loop's iterations are independent, `vectorise` and `reduction` turn its
//! body into steps, `fuse` and `schedule` shorten and order them, and `execute` runs them.

mod access;
mod execute;
mod fuse;
pub mod lanes;
mod pattern;
mod reduction;
mod schedule;
mod transfer;
mod vectorise;

use std::sync::Arc;

use ergodic_math::Function;

use crate::ir::{Binary, Buf, Compare, Loop, Program, Site, Source, Unary, Var};
use crate::run::memory::Place;
use pattern::Pattern;

/// Which loops run as kernels. Tests compare all three; users get the first.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Vectorising {
    WhereFaster,
    Always,
    Never,
}

#[derive(Debug)]
pub struct Kernel {
    /// The variables in the body that every iteration gives the same value. The engine computes
    /// them first, in order. A load among them may be out of range, and then has any value.
    pub prelude: Vec<Var>,
    /// What [`Kernel::run`] takes, as doubles. The carries' initial values come first.
    pub inputs: Vec<Var>,
    /// With fewer iterations than this, which is at least 1, the scalar loop runs instead.
    pub min_count: i64,
    /// What the first registers hold, in every lane.
    scalars: Vec<Uniform>,
    /// The number of further registers.
    vectors: usize,
    /// The elements in a block.
    block_len: usize,
    steps: Vec<Step>,
    totals: Vec<Total>,
    /// Of one element, for polling.
    work: i64,
}

impl Kernel {
    /// The loop's kernel, if it may have one and that would ever run. Unless the loop `is_hot`,
    /// no time goes into studying its data.
    pub fn of(
        repeat: &Loop,
        program: &Program,
        place: &dyn Fn(Buf) -> Place,
        vectorising: Vectorising,
        is_hot: bool,
    ) -> Option<Kernel> {
        let longest = program.facts(repeat.count).hi;
        let shortest = match vectorising {
            Vectorising::WhereFaster => schedule::MIN_COUNT,
            Vectorising::Always => 1,
            Vectorising::Never => return None,
        };
        if longest < shortest as f64 {
            return None;
        }
        let accesses = access::Accesses::of(repeat, program)?;
        let mut kernel = schedule::finish(vectorise::draft(&accesses, place, is_hot)?);
        if vectorising == Vectorising::Always {
            kernel.min_count = 1;
        }
        (longest >= kernel.min_count as f64).then_some(kernel)
    }
}

/// In a draft, the position of the step that makes a value; in a kernel, a register.
type Id = usize;

#[derive(Clone, Debug)]
struct Step {
    action: Action,
    args: Vec<Id>,
    out: Id,
    /// Where a later `Write` puts the result, which can often be made there in the first place.
    target: Option<Box<Slice>>,
}

/// What a step does. The letters name its arguments.
#[derive(Clone, Debug)]
enum Action {
    /// Only in drafts.
    Uniform(Uniform),
    /// The loop's index.
    Index,
    /// Gives the buffer's own memory where it can, and otherwise a copy.
    Read(Slice),
    /// Stores `a`. `old` is the `Read` of the same elements, which must not be needed afterwards.
    Write {
        slice: Slice,
        old: Id,
    },
    /// Adds `a`, or its product with `b`, to the slice. The kernel only adds to that buffer.
    Accumulate(Slice, Option<Binary>),
    /// Loads at `a`, past the slice's offset.
    Gather(Slice),
    /// Stores or adds `b` at `a`, past the slice's offset, where `c` holds.
    Scatter {
        slice: Slice,
        adds: bool,
    },
    /// Loads at the pattern's positions, past the slice's offset.
    GatherBy(Slice, Arc<Pattern>),
    /// Adds `a` there.
    AddBy(Slice, Arc<Pattern>),
    /// `Detach` is a copy.
    Unary(Unary),
    Binary(Binary),
    /// `outer(inner(a, b), c)`, or if `swapped`, `outer(c, inner(a, b))`.
    Fused {
        inner: Binary,
        outer: Binary,
        swapped: bool,
    },
    /// `a + b c + d e + ...`, where `c`, `e` and so on are uniform, and `b` and `d` are not.
    Combine,
    /// `c` where `a` compares so with `b`, and `d` elsewhere.
    Select(Compare),
    Call(Function),
    Partial(Function, u8),
    /// Draws where `a` holds. The source's arguments follow.
    Draw(Source),
    /// Fails at the first element where `a` does not hold. The values to report follow.
    Check(Site),
    /// Unless `a` holds somewhere, skips so many steps. In a draft, skips to that position.
    Skip(usize),
    /// Folds `a` into the numbered total.
    Reduce(Binary, usize),
    /// Adds `a b`, `a c` and so on to the numbered totals, by `Mul` or `Scale`. With several, no
    /// factor is uniform.
    Dots(Binary, Vec<usize>),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
enum Uniform {
    Bits(u64),
    Input(usize),
}

/// An integer that is linear in a kernel's inputs.
#[derive(Clone, Debug, Default)]
struct Offset {
    constant: i64,
    terms: Vec<(usize, i64)>,
}

/// The elements `offset + stride * index` of a buffer. Those past its ends are never touched.
#[derive(Clone, Debug)]
struct Slice {
    place: Place,
    offset: Offset,
    stride: Offset,
    /// The program promises that they are all in range, as no mask or later check guards them.
    is_sure: bool,
}

/// An accumulator, which is folded into its sink when the loop ends.
#[derive(Clone, Debug)]
struct Total {
    /// `Add`, `Sub` (of a sum), `Mul`, `Max` or `Min`.
    op: Binary,
    sink: Sink,
}

#[derive(Clone, Debug)]
enum Sink {
    Carry(usize),
    Element(Place, Offset),
}

impl Action {
    /// Whether it gives a value. The others are there for their effects.
    fn has_result(&self) -> bool {
        !(self.is_reduction()
            || matches!(
                self,
                Action::Write { .. }
                    | Action::Scatter { .. }
                    | Action::Accumulate(..)
                    | Action::AddBy(..)
                    | Action::Check(_)
                    | Action::Skip(_)
            ))
    }

    fn is_reduction(&self) -> bool {
        matches!(self, Action::Reduce(..) | Action::Dots(..))
    }

    fn is_uniform(&self) -> bool {
        matches!(self, Action::Uniform(_))
    }

    /// Whether its result may overwrite an argument.
    fn works_in_place(&self) -> bool {
        !matches!(self, Action::Call(_))
    }
}
