//! Independent proposals, weighed against a target or rejected by it.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

use ergodic_math::{Rng, Standard};

use crate::{Buffer, Error, Result, Workers, block_rows, replicate_batches};

/// How far rounding may take a log ratio above its bound.
const SLACK: f64 = 1e-8;

pub trait Proposer {
    /// Fills `points`, which are stored by columns, and gives each the log of the target's density
    /// over the proposal's. That is `-Inf` or NaN outside the target's support. It must check for
    /// interrupts.
    fn propose(&mut self, points: &mut [f64], log_ratios: &mut [f64], rng: &mut Rng) -> Result<()>;
}

/// Fills the `rows` of `output` with proposals, and its last column with their log weights. Gives
/// the number of those that were NaN, which count as weights of zero.
pub fn weigh<P: Proposer + Send>(
    new_proposer: impl Fn() -> P,
    rows: usize,
    output: &mut [f64],
    seed: u64,
    workers: &Workers,
) -> Result<u64> {
    let (width, undefined) = (output.len() / rows - 1, AtomicU64::new(0));
    let block = block_rows(width);
    let new_batch = || {
        let (mut proposer, undefined) = (new_proposer(), &undefined);
        let mut points = Buffer::zeros(block * width);
        move |_: usize, pieces: &mut [&mut [f64]], rng: &mut Rng| {
            let (log_weights, columns) = pieces.split_last_mut().expect("there are weights");
            for (index, ratios) in log_weights.chunks_mut(block).enumerate() {
                let points = &mut points[..ratios.len() * width];
                proposer.propose(points, ratios, rng)?;
                for (column, values) in columns.iter_mut().zip(points.chunks(ratios.len())) {
                    column[index * block..][..values.len()].copy_from_slice(values);
                }
            }
            undefined.fetch_add(count_nan(log_weights), Relaxed);
            log_weights.iter_mut().for_each(|weight| *weight = weight.max(f64::NEG_INFINITY));
            Ok(())
        }
    };
    replicate_batches(new_batch, rows, output, seed, workers)?;
    Ok(undefined.into_inner())
}

fn count_nan(values: &[f64]) -> u64 {
    values.iter().filter(|value| value.is_nan()).count() as u64
}

#[derive(Clone, Debug, Default)]
pub struct Tally {
    pub proposals: u64,
    pub accepted: u64,
    pub undefined: u64,
    /// A log ratio above the bound, and where it was.
    pub violation: Option<(f64, Vec<f64>)>,
}

/// What the threads of one rejection sampler share.
pub struct Budget {
    log_bound: f64,
    most: u64,
    spent: AtomicU64,
    /// With the first row of the batch that met its violation.
    total: Mutex<(Tally, usize)>,
    /// Batches after the first with a violation are skipped. Those before it still run, so the
    /// violation that is reported does not depend on the threads.
    last_row: AtomicU64,
}

impl Budget {
    pub fn new(log_bound: f64, most: u64) -> Self {
        let total = Mutex::new((Tally::default(), usize::MAX));
        Self {
            log_bound,
            most,
            spent: AtomicU64::new(0),
            total,
            last_row: AtomicU64::new(u64::MAX),
        }
    }

    pub fn into_tally(self) -> Tally {
        self.total.into_inner().unwrap_or_else(PoisonError::into_inner).0
    }
}

/// One thread's rejection sampler. It adds its counts to the budget's when it is dropped.
pub struct Rejection<'a, P> {
    proposer: P,
    budget: &'a Budget,
    points: Buffer,
    log_ratios: Buffer,
    slacks: Buffer,
    tally: Tally,
    /// Reporting each proposal to the budget would cost more than making it.
    stride: u64,
    unreported: u64,
}

impl<'a, P: Proposer> Rejection<'a, P> {
    /// `width` is the length of a point.
    pub fn new(proposer: P, width: usize, budget: &'a Budget) -> Self {
        let block = block_rows(width);
        Self {
            proposer,
            budget,
            points: Buffer::zeros(block * width),
            log_ratios: Buffer::zeros(block),
            slacks: Buffer::zeros(block),
            tally: Tally::default(),
            stride: (budget.most / 1000).clamp(1, 1024),
            unreported: 0,
        }
    }

    /// Fills a batch of [`replicate_batches`] with accepted draws, unless the bound is broken. The
    /// error is of kind `"budget"` once that is spent.
    pub fn sample(&mut self, first: usize, pieces: &mut [&mut [f64]], rng: &mut Rng) -> Result<()> {
        let (wanted, log_bound, mut filled) = (pieces[0].len(), self.budget.log_bound, 0);
        while filled < wanted && first as u64 <= self.budget.last_row.load(Relaxed) {
            if self.unreported >= self.stride {
                self.report()?;
            }
            // No more are proposed than could all be used, so the counts are exact.
            let rows = (wanted - filled).min(self.slacks.len());
            let points = &mut self.points[..rows * pieces.len()];
            let (ratios, slacks) = (&mut self.log_ratios[..rows], &mut self.slacks[..rows]);
            self.proposer.propose(points, ratios, rng)?;
            self.unreported += rows as u64;
            self.tally.undefined += count_nan(ratios);
            if let Some(row) = ratios.iter().position(|ratio| *ratio > log_bound + SLACK) {
                let (ratio, point) = (ratios[row], points[row..].iter().step_by(rows).copied());
                let point = point.collect();
                self.record_violation(first, ratio, point);
                break;
            }

            rng.fill(Standard::Exponential, slacks);
            let before = filled;
            for (piece, values) in pieces.iter_mut().zip(points.chunks(rows)) {
                filled = before;
                // A rejected value is overwritten, which saves a branch that cannot be predicted.
                for ((&value, ratio), &slack) in values.iter().zip(&*ratios).zip(&*slacks) {
                    piece[filled] = value;
                    filled += usize::from(slack > log_bound - ratio);
                }
            }
            self.tally.accepted += (filled - before) as u64;
        }
        Ok(())
    }

    #[cold]
    fn report(&mut self) -> Result<()> {
        let count = std::mem::take(&mut self.unreported);
        self.tally.proposals += count;
        if self.budget.spent.fetch_add(count, Relaxed) + count >= self.budget.most {
            return Err(Error::new("budget", "The proposals ran out."));
        }
        Ok(())
    }

    #[cold]
    fn record_violation(&self, row: usize, log_ratio: f64, point: Vec<f64>) {
        self.budget.last_row.fetch_min(row as u64, Relaxed);
        let (total, first) = &mut *self.budget.total.lock().unwrap_or_else(PoisonError::into_inner);
        if row < *first {
            (total.violation, *first) = (Some((log_ratio, point)), row);
        }
    }
}

impl<P> Drop for Rejection<'_, P> {
    fn drop(&mut self) {
        let (total, _) = &mut *self.budget.total.lock().unwrap_or_else(PoisonError::into_inner);
        total.proposals += self.tally.proposals + self.unreported;
        total.accepted += self.tally.accepted;
        total.undefined += self.tally.undefined;
    }
}
