//! Reverse-mode differentiation, in which loops stay loops.
//!
//! A *sweep* runs a block forwards and then backwards. On the way back, cheap values are computed
//! again and the rest come from tapes. Each buffer that carries a derivative has a *shadow* with
//! its elements' adjoints. Whatever might be needed is taped: the optimiser drops the rest.
//!
//! A sum or a branch whose adjoint is known beforehand gets a sweep of its own, inside it (see
//! [`eager`]). A log likelihood thus reads its data once, and tapes nothing.

mod activity;
mod adjoint;
mod eager;
mod factors;
mod forward;
mod reverse;
mod rows;
mod rules;
mod shadow;

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::ir::{Buf, Facts, Op, Program, Rewriter, Stmt, Storage, Var, any_stmt};
use crate::optimise;
use activity::Activity;
use adjoint::Adjoints;
use forward::{Key, Layout, Saved};
pub use rows::row_wise;
use shadow::Shadows;

/// With more parameters than this, one loop clears the gradient, where stores would.
const MAX_STORED: usize = 64;

/// The optimised program that writes the derivative of `Output[0]` in `Input(0)`, which has
/// `parameters` elements, to the `Gradient` buffer. With `with_value` it stores the output too.
///
/// Pass it the result of [`optimise::optimise`], so that work on the data is not done twice.
pub fn gradient(program: &Program, parameters: usize, with_value: bool) -> Program {
    optimise::finish_gradient(differentiate(program, parameters, with_value))
}

/// As [`gradient`], before optimisation.
fn differentiate(source: &Program, parameters: usize, with_value: bool) -> Program {
    let mut rewriter = Rewriter::new(source);
    let gradient = rewriter.builder.buffer(Storage::Gradient, Facts::UNKNOWN);
    let activity = Activity::of(source);
    let scattered = parameters > MAX_STORED
        || any_stmt(&source.body, &|stmt| {
            activity.reads_array(stmt).is_some_and(|buf| activity.is_input(buf))
        });
    if scattered {
        let len = rewriter.builder.int(parameters as i64);
        shadow::clear(&mut rewriter.builder, gradient, None, len);
    }
    let mut deriver = Deriver {
        source,
        shadows: Shadows::new(source, &activity, gradient, &mut rewriter.builder),
        factors: factors::Stack::new(source, &activity, &mut rewriter.builder),
        rewriter,
        activity,
        uses: source.use_counts(),
        with_value,
        position: 0,
        costs: vec![0; source.vars.len()],
        saved: FxHashMap::default(),
        layouts: FxHashMap::default(),
    };
    let adjoints = deriver.sweep(&source.body, Adjoints::default());

    let mut builder = deriver.rewriter.builder;
    let zero = builder.float(0.0);
    let mut totals: BTreeMap<_, _> =
        (0..if scattered { 0 } else { parameters as i64 }).map(|at| (at, zero)).collect();
    for (var, adjoint) in adjoints.into_sorted() {
        let Op::Load(_, index) = source.op(var) else { unreachable!("only parameters are left") };
        // One out of range is behind a check that fails.
        if let Some(at) = source.as_int(index).filter(|at| (0..parameters as i64).contains(at)) {
            let (total, term) = (totals.entry(at).or_insert(zero), adjoint.masked(&mut builder));
            *total = builder.add(*total, term);
        }
    }
    for (at, value) in totals {
        let (buf, index) = (gradient, builder.int(at));
        builder.push(if scattered {
            Stmt::AddTo { buf, index, value }
        } else {
            Stmt::Store { buf, index, value }
        });
    }
    let derivative = builder.finish();
    derivative.debug_verify("differentiation");
    derivative
}

struct Deriver<'a> {
    source: &'a Program,
    rewriter: Rewriter<'a>,
    activity: Activity<'a>,
    shadows: Shadows,
    factors: Option<factors::Stack>,
    uses: Vec<u32>,
    with_value: bool,
    /// The number of statements, in the order of a walk, that have been run forwards.
    position: usize,
    /// What it would take to compute each variable again.
    costs: Vec<u32>,
    saved: FxHashMap<Key, Saved>,
    /// How each taped loop finds its place on its tapes, by the loop's index.
    layouts: FxHashMap<Var, Layout>,
}

/// For each buffer, the position in a sweep after which nothing writes to it again.
type LastWrites = FxHashMap<Buf, forward::LastWrite>;

impl<'a> Deriver<'a> {
    /// Runs the block forwards and backwards. `adjoints` are those of its results. Gives those of
    /// the variables that it takes from outside, and of the parameters that it loads.
    fn sweep(&mut self, block: &'a [Stmt], mut adjoints: Adjoints) -> Adjoints {
        let last_writes = forward::last_writes(block, self.position);
        let flows = self.flows(block, &adjoints);
        let mut early = Vec::with_capacity(block.len());
        for stmt in block {
            let done = self.eagerly(stmt, &flows, &last_writes);
            if done.is_none() {
                self.forward_outermost(stmt, &last_writes);
            }
            early.push(done);
        }
        for (stmt, done) in block.iter().zip(early).rev() {
            match done {
                Some(done) => self.settle(stmt, done, &mut adjoints),
                None => self.reverse(stmt, None, &mut adjoints),
            }
        }
        adjoints
    }
}
