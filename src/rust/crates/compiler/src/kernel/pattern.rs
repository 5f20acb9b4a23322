//! Gathers and scattered additions whose positions are data, as those of `effect[group]` are.
//!
//! The positions are converted and range-checked once. Where they come in runs, as sorted groups
//! do, a run is moved as a whole, so that additions to one element need not wait for each other.

use std::ops::Range;
use std::slice;

use super::lanes::{Output, Stream};
use super::schedule::SHORTEST_BLOCK;
use super::transfer::Window;
use crate::ir::Var;
use crate::optimise::Columns;

/// From this mean length, runs of one position are summed before they are added.
const SUMMED_RUN: usize = 3;
/// From this mean length, runs are moved by vectors.
const LONG_RUN: usize = 16;

/// A position for each iteration of a loop.
#[derive(Debug)]
pub struct Pattern {
    positions: Vec<i32>,
    lowest: i32,
    highest: i32,
    runs: Option<Runs>,
}

/// Stretches of iterations, none of which crosses a multiple of [`SHORTEST_BLOCK`].
#[derive(Debug)]
struct Runs {
    /// Each position in a run is one more than the last, and otherwise the same.
    rise: bool,
    are_long: bool,
    lens: Vec<u8>,
    /// The number of runs before each multiple.
    before: Vec<u32>,
}

impl Runs {
    fn of(positions: &[i32], rise: bool, shortest: usize) -> Option<Runs> {
        let (mut lens, mut before) = (Vec::new(), vec![0]);
        let step = i64::from(rise);
        for block in positions.chunks(SHORTEST_BLOCK) {
            let runs = block.chunk_by(|&a, &b| i64::from(b) - i64::from(a) == step);
            lens.extend(runs.map(|run| run.len() as u8));
            before.push(lens.len() as u32);
            if lens.len() * shortest > positions.len() {
                return None;
            }
        }
        Some(Runs { rise, are_long: lens.len() * LONG_RUN <= positions.len(), lens, before })
    }
}

impl Pattern {
    /// The values of an Int, if data and the loop's index decide them.
    pub fn of(columns: &Columns, var: Var) -> Option<Pattern> {
        columns.has(var).then_some(())?;
        let mut positions = Vec::with_capacity(columns.rows);
        // A position that saturates is outside every buffer either way.
        columns.scan(&[var], |_, block| positions.extend(block[0].iter().map(|&at| at as i32)))?;
        let runs = Runs::of(&positions, false, SUMMED_RUN)
            .or_else(|| Runs::of(&positions, true, LONG_RUN));
        let (&lowest, &highest) = (positions.iter().min()?, positions.iter().max()?);
        Some(Pattern { positions, lowest, highest, runs })
    }

    /// The runs that make up exactly these iterations: each one's place among them, and its
    /// first position.
    #[inline(always)]
    fn runs_in(
        &self,
        rows: &Range<usize>,
    ) -> Option<(&Runs, impl Iterator<Item = (Range<usize>, isize)>)> {
        let is_boundary =
            |at: usize| at.is_multiple_of(SHORTEST_BLOCK) || at == self.positions.len();
        let runs =
            self.runs.as_ref().filter(|_| is_boundary(rows.start) && is_boundary(rows.end))?;
        let [first, past] =
            [rows.start, rows.end].map(|at| runs.before[at.div_ceil(SHORTEST_BLOCK)] as usize);
        let (positions, mut end) = (&self.positions[rows.clone()], 0);
        let each = runs.lens[first..past].iter().map(move |&len| {
            let start = end;
            end += usize::from(len);
            (start..end, positions[start] as isize)
        });
        Some((runs, each))
    }

    /// Loads the elements for a block that starts at the iteration `from`.
    #[inline(never)]
    pub fn gather(&self, window: Window, from: usize, out: Output) {
        let rows = from..from + out.len;
        let positions = &self.positions[rows.clone()];
        let Some(origin) = window.origin(self.lowest.into(), self.highest.into()) else {
            return out.each(|at| window.load(positions[at].into()));
        };
        // SAFETY: the output is a register with room for the block, and so is in no buffer.
        let out = unsafe { slice::from_raw_parts_mut(out.start, out.len) };
        // SAFETY: every position is in the buffer.
        let load = |position| unsafe { *origin.wrapping_offset(position) };
        let Some((runs, each)) = self.runs_in(&rows).filter(|it| it.0.are_long) else {
            return out.iter_mut().zip(positions).for_each(|(out, &at)| *out = load(at as isize));
        };
        ergodic_math::simd::dispatch(
            #[inline(always)]
            || {
                for (run, first) in each {
                    if runs.rise {
                        out[run].iter_mut().zip(first..).for_each(|(out, at)| *out = load(at));
                    } else {
                        out[run].fill(load(first));
                    }
                }
            },
        );
    }

    /// Adds a block's values, which are not uniform, to their elements. The buffer is one that the
    /// kernel only adds to.
    #[inline(never)]
    pub fn add(&self, window: Window, rows: Range<usize>, values: Stream) {
        let positions = &self.positions[rows.clone()];
        // SAFETY: a stream holds the block, and this one is not in the buffer.
        let values = unsafe { slice::from_raw_parts(values.start, rows.len()) };
        let pairs = positions.iter().zip(values);
        let Some(origin) = window.origin(self.lowest.into(), self.highest.into()) else {
            return pairs.for_each(|(&at, &value)| window.put(at.into(), value, true));
        };
        // SAFETY: every position is in the buffer.
        let add = |position, value| unsafe { *origin.wrapping_offset(position) += value };
        match self.runs_in(&rows) {
            None => pairs.for_each(|(&at, &value)| add(at as isize, value)),
            Some((runs, each)) if runs.rise => ergodic_math::simd::dispatch(
                #[inline(always)]
                || {
                    for (run, first) in each {
                        values[run].iter().zip(first..).for_each(|(&value, at)| add(at, value));
                    }
                },
            ),
            Some((_, each)) => each.for_each(|(run, first)| add(first, sum(&values[run]))),
        }
    }
}

/// A sum that costs little to start.
#[inline(always)]
fn sum(values: &[f64]) -> f64 {
    let (fours, rest) = values.as_chunks::<4>();
    let mut sums = [-0.0; 4];
    for four in fours {
        sums = std::array::from_fn(|at| sums[at] + four[at]);
    }
    rest.iter().fold((sums[0] + sums[2]) + (sums[1] + sums[3]), |sum, value| sum + value)
}
