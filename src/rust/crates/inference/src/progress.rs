//! How far a run has come. Algorithms count their steps, and the host's thread reads the count.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

/// About how many times in a stage the threads write to the shared count.
const WRITES_PER_STAGE: u64 = 4096;

/// A reading of a run's progress.
#[derive(Clone, Copy, Debug)]
pub struct Reading {
    pub stage: &'static str,
    /// The share of the stage that is done, if its length is known.
    pub share: Option<f64>,
    /// The time since the stage began.
    pub elapsed: Duration,
}

/// The steps done in the current stage of a run.
pub struct Progress {
    /// One less than the power of two that steps are counted in.
    mask: AtomicU64,
    /// Whether the stage is the whole run, whose parts cannot begin their own.
    is_whole: AtomicBool,
    stage: Stage,
}

// The alignment keeps writes off the cache line that every step reads.
#[repr(align(128))]
struct Stage {
    done: AtomicU64,
    /// Its name, its number of steps, and when it began.
    plan: Mutex<(&'static str, u64, Instant)>,
}

impl Default for Progress {
    fn default() -> Self {
        let plan = Mutex::new(("Running", 0, Instant::now()));
        Self {
            mask: AtomicU64::new(u64::MAX),
            is_whole: AtomicBool::new(false),
            stage: Stage { done: AtomicU64::new(0), plan },
        }
    }
}

impl Progress {
    /// Starts a stage of this many steps over all threads; 0 if that is not known.
    pub fn begin(&self, name: &'static str, steps: u64) {
        if self.is_whole.load(Relaxed) {
            return;
        }
        let mask = (steps / WRITES_PER_STAGE).next_power_of_two() - 1;
        self.mask.store(if steps == 0 { u64::MAX } else { mask }, Relaxed);
        self.stage.done.store(0, Relaxed);
        *self.stage.plan.lock().unwrap_or_else(PoisonError::into_inner) =
            (name, steps, Instant::now());
    }

    /// Starts the only stage of a run that is made of smaller runs. Their stages and ticks are
    /// ignored, so only [`advance`](Self::advance) counts.
    pub fn begin_whole(&self, name: &'static str, steps: u64) {
        self.begin(name, steps);
        self.mask.store(u64::MAX, Relaxed);
        self.is_whole.store(true, Relaxed);
    }

    /// Counts one step, cheaply enough for an inner loop. `index` is the caller's own count of its
    /// steps, which rises by one each time.
    #[inline(always)]
    pub fn tick(&self, index: u64) {
        let mask = self.mask.load(Relaxed);
        if index & mask == mask {
            self.advance(mask + 1);
        }
    }

    /// Counts a batch of steps.
    #[cold]
    pub fn advance(&self, steps: u64) {
        self.stage.done.fetch_add(steps, Relaxed);
    }

    pub fn read(&self) -> Reading {
        let (stage, steps, began) = *self.stage.plan.lock().unwrap_or_else(PoisonError::into_inner);
        let done = self.stage.done.load(Relaxed).min(steps);
        let share = (steps > 0).then(|| done as f64 / steps as f64);
        Reading { stage, share, elapsed: began.elapsed() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ticks_add_up_to_the_share_done() {
        let progress = Progress::default();
        (0..100).for_each(|index| progress.tick(index));
        assert_eq!(progress.read().share, None);
        for steps in [8, 1_000_000] {
            progress.begin("Sampling", steps);
            (0..steps / 4).for_each(|index| progress.tick(index));
            let share = progress.read().share.unwrap();
            assert!((share - 0.25).abs() <= 2.0 / WRITES_PER_STAGE as f64, "{share}");
        }
    }
}
