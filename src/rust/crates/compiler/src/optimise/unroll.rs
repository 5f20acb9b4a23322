//! Writes out short loops. The long loop around one can then be vectorised, and the small buffers
//! that it indexes become variables.

use super::loops::{LONG, Plan, replace_loops};
use super::shape::has_loops;
use crate::ir::{Loop, Pass, Program, Rewriter, size};

/// The most statements that one loop may become.
const MAX_UNROLLED: usize = 400;
/// The most statements that one round may add.
const MAX_GROWTH: usize = 2000;
/// The longest loop to write out, if the loop around it is much longer.
const MAX_TRIPS: i64 = 64;

struct Unrolled(i64);

pub fn unroll(program: &Program) -> Option<Program> {
    let mut budget = MAX_GROWTH;
    replace_loops(program, |repeat, outer| {
        let trips = program.as_int(repeat.count).filter(|&trips| trips > 0)?;
        let outer_trips = outer.map_or(1.0, |outer| program.facts(outer.count).hi);
        let is_short = if outer.is_some() && outer_trips >= LONG.max(4.0 * trips as f64) {
            trips <= MAX_TRIPS
        } else {
            trips <= 4
        };
        if !is_short || repeat.exit.is_some() || (trips > 1 && has_loops(&repeat.body)) {
            return None;
        }
        let growth = (trips as usize - 1) * size(&repeat.body);
        budget = budget.checked_sub(growth).filter(|_| growth <= MAX_UNROLLED)?;
        Some(Unrolled(trips))
    })
}

impl<'a> Plan<'a> for Unrolled {
    fn emit(&self, pass: &mut impl Pass<'a>, rewriter: &mut Rewriter<'a>, repeat: &'a Loop) {
        let carries = || repeat.carries.iter();
        let mut values: Vec<_> = carries().map(|carry| rewriter.var(carry.init)).collect();
        for step in 0..self.0 {
            let index =
                rewriter.builder.int(if repeat.descending { self.0 - 1 - step } else { step });
            values = rewriter.iterate(pass, repeat, index, &values);
        }
        carries().zip(values).for_each(|(carry, value)| rewriter.bind(carry.out, value));
    }
}
