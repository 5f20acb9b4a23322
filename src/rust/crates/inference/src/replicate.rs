//! Independent replications of a simulation, the same on any number of threads.

use std::sync::{Mutex, PoisonError};

use ergodic_math::Rng;

use crate::{Result, Workers};

/// Fills each of the `rows` of `output`, which is stored by columns, by one call of a simulation.
/// `new_simulation` makes one for each thread; it takes the row's index and fills the row.
pub fn replicate<F: FnMut(usize, &mut [f64], &mut Rng) -> Result<()> + Send>(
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
    let width = columns.len();
    let queue = Mutex::new((0, columns));
    let next_batch = || {
        let (taken, columns) = &mut *queue.lock().unwrap_or_else(PoisonError::into_inner);
        let pieces: Option<Vec<_>> = columns.iter_mut().map(Iterator::next).collect();
        *taken += 1;
        pieces.map(|pieces| (*taken - 1, pieces))
    };

    let mut simulations: Vec<_> =
        std::iter::repeat_with(new_simulation).take(workers.threads()).collect();
    workers.for_each(&mut simulations, |_, simulate| {
        let mut values = vec![0.0; width];
        while let Some((batch, mut pieces)) = next_batch() {
            let mut rng = Rng::new(seed, batch as u64);
            for row in 0..pieces[0].len() {
                workers.interrupt().check()?;
                simulate(batch * length + row, &mut values, &mut rng)?;
                for (piece, &value) in pieces.iter_mut().zip(&values) {
                    piece[row] = value;
                }
            }
        }
        Ok(())
    })
}
