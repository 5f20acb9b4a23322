//! The search for near simulations among independent proposals, the same on any number of threads.

use std::sync::{Mutex, PoisonError};

use ergodic_math::Rng;

use super::{PROPOSALS_PER_SIMULATION, Simulator};
use crate::{Error, Result, Transform, Workers};

/// A round of proposals is cut into this many batches. Each has one random stream for its proposals
/// and another for its simulations, so that the two can be made in different processes.
const BATCHES: u64 = 64;
/// Until a simulation is near, the others are kept too. A short first round spares most of that.
const FIRST_ROUND: u64 = 1 << 12;
/// This bounds the proposals that wait for a [`Remote`].
const LONGEST_ROUND: u64 = 1 << 22;

/// Has [`simulate_batch`] run elsewhere. It takes each batch's parameters, the number of the first
/// batch's stream, and the cut. It is called on the thread that runs the search.
pub type Remote<'a> = dyn Fn(&[&[f64]], u64, Option<f64>) -> Result<Vec<Simulated>> + Sync + 'a;

/// The distance of each simulation in a batch, and the gaps of those that pass the cut.
#[derive(Default)]
pub struct Simulated {
    pub distances: Vec<f64>,
    pub gaps: Vec<f64>,
}

/// Simulates once at each set of parameters.
pub fn simulate_batch<'a>(
    simulator: &mut impl Simulator,
    parameters: impl Iterator<Item = &'a [f64]>,
    cut: Option<f64>,
    rng: &mut Rng,
    workers: &Workers,
) -> Result<Simulated> {
    let mut simulated = Simulated::default();
    for parameters in parameters {
        workers.interrupt().check()?;
        let distance = simulator.distance(parameters, rng)?;
        simulated.distances.push(distance);
        if passes(distance, cut) {
            simulated.gaps.extend(simulator.gaps());
        }
    }
    Ok(simulated)
}

fn passes(distance: f64, cut: Option<f64>) -> bool {
    cut.map_or(!distance.is_nan(), |cut| distance < cut)
}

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
    pub remote: Option<&'a Remote<'a>>,
    pub(super) workers: &'a Workers,
}

#[derive(Default)]
struct Batch {
    found: Vec<Found>,
    simulations: u64,
    undefined: u64,
    /// The proposals that wait for a [`Remote`], one after another.
    parameters: Vec<f64>,
    positions: Vec<f64>,
    log_weights: Vec<f64>,
}

impl Batch {
    /// Counts a simulation, and says whether to keep it.
    fn admits(&mut self, distance: f64, cut: Option<f64>) -> bool {
        self.simulations += 1;
        self.undefined += u64::from(distance.is_nan());
        passes(distance, cut)
    }

    /// Takes in the simulations of the proposals that were waiting.
    fn settle(&mut self, simulated: &Simulated, cut: Option<f64>) {
        let part = |values: &[f64], index: usize, count: usize| {
            let width = values.len() / count;
            values[index * width..][..width].to_vec()
        };
        let Simulated { distances, gaps } = simulated;
        let passed = distances.iter().filter(|&&distance| passes(distance, cut)).count();
        for (index, &distance) in distances.iter().enumerate() {
            if self.admits(distance, cut) {
                self.found.push(Found {
                    parameters: part(&self.parameters, index, distances.len()),
                    position: part(&self.positions, index, distances.len()),
                    gaps: part(gaps, self.found.len(), passed),
                    distance,
                    log_weight: self.log_weights[index],
                });
            }
        }
    }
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
            remote: None,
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

    /// The first `wanted` simulations within `tolerance`, or as many as the budget allows. If there
    /// are none, the nearest stand in, in order of distance. `propose` fills in a candidate, and
    /// says whether the prior allows it. Memory grows only with `wanted`.
    pub(super) fn nearest(
        &mut self,
        wanted: usize,
        tolerance: f64,
        propose: impl Fn(&mut G, &mut Found, &mut Rng) -> Result<bool> + Sync,
    ) -> Result<Vec<Found>> {
        let (mut kept, mut tried) = (Vec::<Found>::new(), 0);
        loop {
            let is_near = |found: &Found| found.distance <= tolerance;
            let near = if kept.first().is_some_and(is_near) { kept.len() } else { 0 };
            if near == wanted || self.left() == 0 {
                return Ok(kept);
            }
            // Enough to finish at the rate so far. Growth is limited, as that rate may be luck.
            let needed = (wanted - near) as f64 * tried as f64 / near as f64;
            let first = (wanted as u64).min(FIRST_ROUND);
            let size = if tried == 0 { first } else { (needed as u64).min(2 * tried) };
            let size = size.clamp(BATCHES, LONGEST_ROUND).min(self.left());
            // A cast takes the NaN of the first round to 0, which is a length not yet known.
            self.workers.progress().begin("Searching", (needed as u64).min(self.left()));
            let cut = match near {
                0 => kept.get(wanted - 1).map(|last| last.distance),
                _ => Some(tolerance.next_up()).filter(|cut| cut.is_finite()),
            };
            for batch in self.round(size, cut, &propose)? {
                self.simulations += batch.simulations;
                self.undefined += batch.undefined;
                kept.extend(batch.found);
            }
            (tried, self.proposals) = (tried + size, self.proposals + size);
            if kept.iter().any(is_near) {
                kept.retain(is_near);
            } else {
                // The sort is stable, so ties go to the earlier simulation, whatever its parameters.
                kept.sort_by(|a, b| a.distance.total_cmp(&b.distance));
            }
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
        let Self { models, workers, seed, streams, support, remote, .. } = self;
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
                let mut noise = Rng::new(*seed, *streams + BATCHES + index);
                for proposal in 0..size / BATCHES + u64::from(index < size % BATCHES) {
                    workers.interrupt().check()?;
                    workers.progress().tick(proposal);
                    if !propose(model, &mut candidate, &mut rng)? {
                        continue;
                    }
                    if remote.is_some() {
                        batch.parameters.extend(&candidate.parameters);
                        batch.positions.extend(&candidate.position);
                        batch.log_weights.push(candidate.log_weight);
                        continue;
                    }
                    let distance = model.distance(&candidate.parameters, &mut noise)?;
                    if batch.admits(distance, cut) {
                        let gaps = model.gaps().to_vec();
                        batch.found.push(Found { distance, gaps, ..candidate.clone() });
                    }
                }
                *shared = batch;
            }
            Ok(())
        })?;
        if let Some(remote) = self.remote {
            let waiting: Vec<_> = batches.iter().map(|batch| &batch.parameters[..]).collect();
            let simulated = remote(&waiting, self.streams + BATCHES, cut)?;
            batches.iter_mut().zip(&simulated).for_each(|(batch, own)| batch.settle(own, cut));
        }
        self.streams += 2 * BATCHES;
        Ok(batches)
    }
}
