//! The search for near simulations among independent proposals, the same on any number of threads.

use std::sync::{Mutex, PoisonError};

use ergodic_math::Rng;

use super::{PROPOSALS_PER_SIMULATION, Simulator};
use crate::{Error, Result, Transform, Workers};

/// A round of proposals is cut into this many batches, each with its own random stream.
const BATCHES: u64 = 64;

/// A simulator with its prior, on the user's scale. Each thread has its own copy.
pub trait Generative: Simulator {
    fn draw_prior(&mut self, parameters: &mut [f64], rng: &mut Rng) -> Result<()>;

    fn log_prior(&mut self, parameters: &[f64], rng: &mut Rng) -> Result<f64>;
}

/// A simulation that was kept.
#[derive(Clone, Debug)]
pub struct Found {
    pub parameters: Vec<f64>,
    /// Where the proposal was made, if not on the user's scale.
    pub position: Vec<f64>,
    pub gaps: Vec<f64>,
    pub distance: f64,
    pub log_weight: f64,
}

pub struct Search<'a, G> {
    models: Vec<G>,
    support: Transform,
    budget: u64,
    seed: u64,
    streams: u64,
    proposals: u64,
    pub simulations: u64,
    /// Simulations whose distance was NaN. None of them is near.
    pub undefined: u64,
    pub(super) workers: &'a Workers,
}

#[derive(Default)]
struct Batch {
    found: Vec<Found>,
    simulations: u64,
    undefined: u64,
}

impl<'a, G: Generative + Send> Search<'a, G> {
    /// Makes a model for each thread. All searches together run at most `budget` simulations.
    pub fn new(
        new_model: impl FnMut() -> G,
        transform: &Transform,
        budget: u64,
        seed: u64,
        workers: &'a Workers,
    ) -> Self {
        Self {
            models: std::iter::repeat_with(new_model).take(workers.threads()).collect(),
            support: transform.clone(),
            budget,
            seed,
            streams: 0,
            proposals: 0,
            simulations: 0,
            undefined: 0,
            workers,
        }
    }

    fn left(&self) -> u64 {
        self.budget.saturating_sub(self.simulations.max(self.proposals / PROPOSALS_PER_SIMULATION))
    }

    /// A random stream that nothing else uses.
    pub(super) fn new_stream(&mut self) -> Rng {
        self.streams += 1;
        Rng::new(self.seed, self.streams - 1)
    }

    /// Rejection sampling: [`nearest`](Self::nearest) among draws from the prior within its bounds.
    pub fn among_prior(&mut self, wanted: usize, tolerance: f64) -> Result<Vec<Found>> {
        let support = self.support.clone();
        self.nearest(wanted, tolerance, |model, candidate, rng| {
            model.draw_prior(&mut candidate.parameters, rng)?;
            if !candidate.parameters.iter().all(|value| value.is_finite()) {
                let message = "`draw_prior` gave a value that is NA, NaN or infinite.\nCheck the \
                               arguments of its distributions.";
                return Err(Error::new("prior", message));
            }
            Ok(support.contains(&candidate.parameters))
        })
    }

    /// The first `wanted` simulations within `tolerance`. If the budget runs out, the nearest of
    /// the others follow, in order of distance. `propose` fills in a candidate, and says whether
    /// the prior allows it. Memory grows only with `wanted`.
    pub(super) fn nearest(
        &mut self,
        wanted: usize,
        tolerance: f64,
        propose: impl Fn(&mut G, &mut Found, &mut Rng) -> Result<bool> + Sync,
    ) -> Result<Vec<Found>> {
        let (mut kept, mut tried) = (Vec::<Found>::new(), 0);
        loop {
            let near = kept.partition_point(|found| found.distance <= tolerance);
            if near == wanted || self.left() == 0 {
                return Ok(kept);
            }
            // Enough to finish at the rate so far. Growth is limited, as that rate may be luck.
            let needed = (wanted - near) as f64 * tried as f64 / near as f64;
            let size = if tried == 0 { wanted as u64 } else { (needed as u64).min(2 * tried) };
            let size = size.max(BATCHES).min(self.left());
            let cut = kept.get(wanted - 1).map(|last| last.distance);
            for batch in self.round(size, cut, &propose)? {
                self.simulations += batch.simulations;
                self.undefined += batch.undefined;
                kept.extend(batch.found);
            }
            (tried, self.proposals) = (tried + size, self.proposals + size);
            // The sort is stable, so ties go to the earlier simulation, whatever its parameters.
            kept.sort_by(|a, b| a.distance.max(tolerance).total_cmp(&b.distance.max(tolerance)));
            kept.truncate(wanted);
        }
    }

    /// Makes `size` proposals, and keeps those whose distance is defined and below any `cut`.
    fn round(
        &mut self,
        size: u64,
        cut: Option<f64>,
        propose: &(impl Fn(&mut G, &mut Found, &mut Rng) -> Result<bool> + Sync),
    ) -> Result<Vec<Batch>> {
        let mut batches: Vec<_> = (0..BATCHES).map(|_| Batch::default()).collect();
        let queue = Mutex::new(batches.iter_mut().zip(0..));
        let next_batch = || queue.lock().unwrap_or_else(PoisonError::into_inner).next();
        let Self { models, workers, seed, streams, support, .. } = self;
        workers.for_each(models, |_, model| {
            let mut candidate = Found {
                parameters: vec![0.0; support.width()],
                position: Vec::new(),
                gaps: Vec::new(),
                distance: 0.0,
                log_weight: 0.0,
            };
            while let Some((shared, index)) = next_batch() {
                let (mut batch, mut rng) = (Batch::default(), Rng::new(*seed, *streams + index));
                for _ in 0..size / BATCHES + u64::from(index < size % BATCHES) {
                    workers.interrupt().check()?;
                    if !propose(model, &mut candidate, &mut rng)? {
                        continue;
                    }
                    let distance = model.distance(&candidate.parameters, &mut rng)?;
                    batch.simulations += 1;
                    batch.undefined += u64::from(distance.is_nan());
                    if cut.map_or(!distance.is_nan(), |cut| distance < cut) {
                        let gaps = model.gaps().to_vec();
                        batch.found.push(Found { distance, gaps, ..candidate.clone() });
                    }
                }
                *shared = batch;
            }
            Ok(())
        })?;
        self.streams += BATCHES;
        Ok(batches)
    }
}
