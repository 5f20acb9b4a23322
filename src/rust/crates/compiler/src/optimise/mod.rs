//! Turns the front end's programs, with a buffer and a loop for each long value, into fast ones.
//!
//! Each pass looks for work first, and rewrites the program only if it finds some. The aim is
//! long, plain innermost loops, which the engines vectorise. Passes that change rounding, by
//! reordering a sum or the like, leave `literal` programs alone.

mod coalesce;
mod columns;
mod counters;
mod dead;
mod factor;
mod fuse;
mod initialise;
mod logistic;
mod loops;
mod monomial;
mod precompute;
mod reciprocal;
mod recurrence;
mod shape;
mod sink;
mod split;
mod squares;
mod stride;
mod stripes;
mod survey;
mod tabulate;
mod tidy;
mod transpose;
mod triangle;
mod unroll;
mod unswitch;

pub(crate) use columns::Columns;
pub(crate) use loops::for_each_hot_loop;
pub(crate) use shape::{has_loops, sums};

use crate::ir::Program;

/// The most rounds of a pass that can make more work for itself.
const ROUNDS: usize = 4;

/// An equal program that runs faster. Checks and draws stay, and keep their order.
pub fn optimise(program: Program) -> Program {
    program.debug_verify("the front end");
    let mut work = Pipeline(dead::sweep(coalesce::coalesce(dead::sweep(program))));
    work.tidy();
    work.repeat("counters", counters::derive_counters);
    work.repeat("fusion", fuse::fuse);
    if work.repeat("unrolling", unroll::unroll) {
        work.tidy();
        work.repeat("fusion", fuse::fuse);
    }
    if work.step("striping", stripes::stripe) {
        work.repeat("fusion", fuse::fuse);
    }
    if work.rounding("exposing", fuse::expose) {
        work.repeat("fusion", fuse::fuse);
    }
    work.step("precomputing", precompute::precompute);
    work.step("transposing", transpose::transpose);
    work.rounding("reciprocals", reciprocal::share_reciprocals);
    if work.repeat("tabulation", tabulate::tabulate) {
        work.repeat("fusion", fuse::fuse);
    }
    work.tidy();
    work.step("recurrences", recurrence::carry_elements);
    work.step("unswitching", unswitch::unswitch);
    work.step("splitting", split::split);
    work.rounding("factoring", factor::factor);
    work.rounding("squares", squares::shorten);
    if work.rounding("binary outcomes", logistic::merge_pairs) {
        work.step("tabulation", tabulate::tabulate);
    }
    work.rounding("softplus", logistic::share_softplus);
    sink::sink(dead::compact(&work.0))
}

/// Optimises the derivative of an optimised program.
pub(crate) fn finish_gradient(program: Program) -> Program {
    let mut work = Pipeline(dead::sweep(initialise::initialise(dead::sweep(program))));
    work.step("unrolling", unroll::unroll);
    work.tidy();
    work.rounding("reciprocals", reciprocal::share_reciprocals);
    work.step("tabulation", tabulate::tabulate);
    work.rounding("factoring", factor::factor);
    work.rounding("striding", stride::stride);
    work.rounding("exponentials", logistic::share_exponentials);
    sink::sink(dead::compact(&work.0))
}

/// Gives `None` if it finds nothing to do.
type Step = fn(&Program) -> Option<Program>;

/// A program with no dead code. Its methods say whether they changed it.
struct Pipeline(Program);

impl Pipeline {
    fn step(&mut self, name: &str, pass: Step) -> bool {
        let Some(changed) = pass(&self.0) else { return false };
        changed.debug_verify(name);
        self.0 = dead::sweep(changed);
        true
    }

    fn rounding(&mut self, name: &str, pass: Step) -> bool {
        !self.0.literal && self.step(name, pass)
    }

    fn repeat(&mut self, name: &str, pass: Step) -> bool {
        (0..ROUNDS).take_while(|_| self.step(name, pass)).count() > 0
    }

    fn tidy(&mut self) {
        self.step("tidying", |program| Some(tidy::tidy(program)));
    }
}
