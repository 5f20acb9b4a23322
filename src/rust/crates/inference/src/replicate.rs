//! Independent replications of a simulation, the same on any number of threads.

use std::sync::{Mutex, PoisonError};

use ergodic_math::Rng;

use crate::{Buffer, Result, Workers};

/// Fills each of the `rows` of `output`, which is stored by columns, by one call of a simulation.
/// `new_simulation` makes one for each thread; it takes the row's index and fills the row.
pub fn replicate<F: FnMut(usize, &mut [f64], &mut Rng) -> Result<()> + Send>(
    mut new_simulation: impl FnMut() -> F,
    rows: usize,
    output: &mut [f64],
    seed: u64,
    workers: &Workers,
) -> Result<()> {
    let width = output.len() / rows;
    let new_batch = || {
        let (mut simulate, mut values) = (new_simulation(), Buffer::zeros(width));
        move |first: usize, pieces: &mut [&mut [f64]], rng: &mut Rng| {
            for row in 0..pieces[0].len() {
                workers.interrupt().check()?;
                simulate(first + row, &mut values, rng)?;
                for (piece, &value) in pieces.iter_mut().zip(values.iter()) {
                    piece[row] = value;
                }
            }
            Ok(())
        }
    };
    replicate_batches(new_batch, rows, output, seed, workers)
}

/// How many rows of this width to work on at once, so that they stay in the cache.
pub fn block_rows(width: usize) -> usize {
    (4096 / width).clamp(1, 512)
}

/// As [`replicate`], for a simulation that fills a batch of rows. It takes the index of the first,
/// and the batch's piece of each column, and must check for interrupts.
pub fn replicate_batches<F: FnMut(usize, &mut [&mut [f64]], &mut Rng) -> Result<()> + Send>(
    new_simulation: impl FnMut() -> F,
    rows: usize,
    output: &mut [f64],
    seed: u64,
    workers: &Workers,
) -> Result<()> {
    // Each batch has its own stream. Batches are many enough to share out if simulations are slow,
    // and long enough to repay starting a stream if they are quick.
    const BATCHES: usize = 256;
    const LONGEST_BATCH: usize = 4096;

    let length = rows.div_ceil(BATCHES).min(LONGEST_BATCH);
    let columns: Vec<_> = output.chunks_mut(rows).map(|column| column.chunks_mut(length)).collect();
    let queue = Mutex::new((0, columns));
    let next_batch = || {
        let (taken, columns) = &mut *queue.lock().unwrap_or_else(PoisonError::into_inner);
        let pieces: Option<Vec<_>> = columns.iter_mut().map(Iterator::next).collect();
        *taken += 1;
        pieces.map(|pieces| (*taken - 1, pieces))
    };

    workers.progress().begin("Simulating", rows as u64);
    let mut simulations: Vec<_> =
        std::iter::repeat_with(new_simulation).take(workers.threads()).collect();
    workers.for_each(&mut simulations, |_, simulate| {
        while let Some((batch, mut pieces)) = next_batch() {
            simulate(batch * length, &mut pieces, &mut Rng::new(seed, batch as u64))?;
            workers.progress().advance(pieces[0].len() as u64);
        }
        Ok(())
    })
}
