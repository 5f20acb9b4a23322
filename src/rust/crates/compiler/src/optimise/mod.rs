//! Turns the front end's programs, with a buffer and a loop for each long value, into fast ones.

mod coalesce;
mod dead;
mod fuse;
mod shape;
mod survey;
mod tidy;

pub(crate) use shape::{has_loops, is_costly, sums};

use crate::ir::Program;

/// The most rounds of fusion. Each can bring the loads of more tables together.
const FUSION_ROUNDS: usize = 4;

/// An equal program that runs faster. Checks and draws stay, and draws keep their order.
pub fn optimise(program: Program) -> Program {
    program.debug_verify("the front end");
    let mut program = dead::sweep(coalesce::coalesce(dead::sweep(program)));
    program = dead::sweep(tidy::tidy(&program));
    fuse_all(&mut program);
    if step(&mut program, "exposing", fuse::expose) {
        fuse_all(&mut program);
    }
    finish_gradient(program)
}

pub(crate) fn finish_gradient(program: Program) -> Program {
    let program = dead::sweep(tidy::tidy(&dead::sweep(program)));
    dead::compact(&program)
}

fn fuse_all(program: &mut Program) {
    for _ in 0..FUSION_ROUNDS {
        if !step(program, "fusion", fuse::fuse) {
            break;
        }
    }
}

/// Runs a pass, and says whether it found anything to do.
fn step(program: &mut Program, name: &str, pass: fn(&Program) -> Option<Program>) -> bool {
    let Some(changed) = pass(program) else { return false };
    changed.debug_verify(name);
    *program = dead::sweep(changed);
    true
}
