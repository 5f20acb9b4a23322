//! The work on whole buffers that the IR names as a [`Routine`]. Sorting and sampling are here.

use std::slice;

use ergodic_math::Rng;
use rustc_hash::FxHashMap;

use super::Fault;
use super::machine::Machine;
use super::memory::{Place, WORK_SLOT};
use crate::ir::{Routine, ascending};

/// The work of one element of a sort or a sample, for polling.
const WORK_PER_ELEMENT: i64 = 32;
/// A shuffle keeps only the positions that it moved when it takes less than one in this many.
const SPARSE: usize = 32;

impl Machine {
    /// Sizes the scratch slot `out` and fills it from the first `len` elements of `input`.
    pub fn routine(
        &mut self,
        routine: Routine,
        (out, count): (usize, usize),
        (input, len): (Place, usize),
    ) -> Result<(), Fault> {
        let is_read = !matches!(routine, Routine::Sample { weighted: false, .. });
        assert!(!is_read || input != Place::Slot(out), "a routine in place");
        let start = self.memory.reserve(out, count, false)?.start;
        // SAFETY: the buffers are distinct and long enough, and neither moves from here on.
        let (out, input) = unsafe {
            let input = is_read.then(|| self.memory.span(input).holding(len));
            (slice::from_raw_parts_mut(start, count), input.map(|x| slice::from_raw_parts(x, len)))
        };
        match (routine, self.replayer()) {
            (Routine::Order, _) => order(input.unwrap_or_default(), out),
            (Routine::Factor(kind), _) => return self.factor(kind, input.unwrap_or_default(), out),
            (Routine::PullBack(kind), _) => {
                return self.pull_back(kind, input.unwrap_or_default(), out);
            }
            (Routine::Sample { replace, .. }, Some(replay)) => {
                replay.sample(len, replace, input, out);
            }
            (Routine::Sample { replace, .. }, None) => self.sample(len, replace, input, out)?,
        }
        self.spend((count + input.map_or(0, <[f64]>::len)) as i64 * WORK_PER_ELEMENT)
    }

    fn sample(
        &mut self,
        len: usize,
        replace: bool,
        weights: Option<&[f64]>,
        out: &mut [f64],
    ) -> Result<(), Fault> {
        match (weights, out.len()) {
            (_, 0) => {}
            (Some(weights), 1) => out[0] = pick(weights, self.rng()) as f64,
            (Some(weights), _) if replace => {
                let (sums, rng) = self.work(len)?;
                search_sums(weights, sums, rng, out);
            }
            (Some(weights), _) => {
                let (entries, rng) = self.work(2 * len)?;
                race(weights, entries.as_chunks_mut().0, rng, out);
            }
            (None, _) if replace || out.len() == 1 => {
                out.fill_with(|| self.rng().below(len) as f64);
            }
            (None, _) if out.len() * SPARSE < len => sparse_shuffle(len, self.rng(), out)?,
            (None, _) => {
                let (deck, rng) = self.work(len)?;
                shuffle(deck, rng, out);
            }
        }
        Ok(())
    }

    fn work(&mut self, len: usize) -> Result<(&mut [f64], &mut Rng), Fault> {
        let start = self.memory.reserve(WORK_SLOT, len, false)?.start;
        // SAFETY: no buffer of a program is in this slot.
        Ok((unsafe { slice::from_raw_parts_mut(start, len) }, self.rng()))
    }
}

fn count_up(positions: &mut [f64]) {
    positions.iter_mut().enumerate().for_each(|(at, position)| *position = at as f64);
}

fn order(values: &[f64], out: &mut [f64]) {
    count_up(out);
    // Ties go by position, which makes the sort stable with no memory of its own.
    out.sort_unstable_by(|i, j| {
        ascending(values[*i as usize], values[*j as usize]).then_with(|| i.total_cmp(j))
    });
}

/// A point below `total`, even where the product would round up to it.
fn point_below(total: f64, rng: &mut Rng) -> f64 {
    (rng.uniform() * total).min(total.next_down())
}

/// One weighted draw, by counting the partial sums that a point passes. No branch is left to guess.
fn pick(weights: &[f64], rng: &mut Rng) -> usize {
    let point = point_below(weights.iter().sum(), rng);
    let (mut sum, mut passed) = (0.0, 0);
    for weight in &weights[..weights.len() - 1] {
        sum += weight;
        passed += usize::from(sum <= point);
    }
    passed
}

fn search_sums(weights: &[f64], sums: &mut [f64], rng: &mut Rng, out: &mut [f64]) {
    let mut total = 0.0;
    for (sum, weight) in sums.iter_mut().zip(weights) {
        total += weight;
        *sum = total;
    }
    out.fill_with(|| {
        let point = point_below(total, rng);
        sums[..sums.len() - 1].partition_point(|&sum| sum <= point) as f64
    });
}

/// Weighted draws without replacement come in the order in which exponential clocks with those
/// rates ring (Efraimidis and Spirakis, 2006).
fn race(weights: &[f64], entries: &mut [[f64; 2]], rng: &mut Rng, out: &mut [f64]) {
    for (at, (entry, weight)) in entries.iter_mut().zip(weights).enumerate() {
        // Logarithms keep a tiny weight's time finite, and so ahead of a zero weight's.
        *entry = [rng.exponential().ln() - weight.ln(), at as f64];
    }
    let by_time = |a: &[f64; 2], b: &[f64; 2]| a[0].total_cmp(&b[0]);
    entries.select_nth_unstable_by(out.len() - 1, by_time);
    entries[..out.len()].sort_unstable_by(by_time);
    out.iter_mut().zip(entries).for_each(|(out, entry)| *out = entry[1]);
}

/// The first steps of a Fisher-Yates shuffle.
fn shuffle(deck: &mut [f64], rng: &mut Rng, out: &mut [f64]) {
    count_up(deck);
    for (taken, out) in out.iter_mut().enumerate() {
        let last = deck.len() - 1 - taken;
        let chosen = rng.below(last + 1);
        (*out, deck[chosen]) = (deck[chosen], deck[last]);
    }
}

/// The same steps, in time and memory that do not depend on `len`.
fn sparse_shuffle(len: usize, rng: &mut Rng, out: &mut [f64]) -> Result<(), Fault> {
    let mut moved = FxHashMap::default();
    moved.try_reserve(out.len()).map_err(|_| Fault::OutOfMemory)?;
    for (taken, out) in out.iter_mut().enumerate() {
        let last = len - 1 - taken;
        let chosen = rng.below(last + 1);
        let top = moved.get(&last).copied().unwrap_or(last);
        *out = moved.insert(chosen, top).unwrap_or(chosen) as f64;
    }
    Ok(())
}
