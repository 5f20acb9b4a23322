//! A whole run on a density: start the chains, warm them up, sample, and look for signs that the
//! density is improper.

use super::adapt::implausible_change;
use super::{Chain, Kernel, Metric, Model, State, Tuning, WarmUp, Warmed, sample};
use crate::vector::all_finite;
use crate::{Density, Error, Result, Workers};

#[derive(Clone, Copy, Debug)]
pub struct Plan {
    pub warmup: u64,
    pub draws: usize,
    pub thin: u64,
    pub start: Start,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Start {
    /// Every chain starts where it is.
    Given,
    /// The first does, and the others move away from where they are.
    Dispersed,
}

/// Fills `output` as [`sample`] does.
pub fn run<M: Density + Model + Send, K: Kernel<M> + Send>(
    chains: &mut [Chain<M, K>],
    plan: Plan,
    output: &mut [f64],
    workers: &Workers,
) -> Result<()> {
    run_with(chains, plan, false, output, workers).map(drop)
}

/// As [`run`]. With `stops_early`, the plan's warm-up is only the most that may be taken.
pub fn run_with<M: Density + Model + Send, K: Kernel<M> + Send>(
    chains: &mut [Chain<M, K>],
    plan: Plan,
    stops_early: bool,
    output: &mut [f64],
    workers: &Workers,
) -> Result<Warmed> {
    let (warmed, starts) = prepare(chains, plan.start, plan.warmup, stops_early, workers)?;
    sample(chains, plan.draws, plan.thin, output, workers)?;
    check_proper(chains, &starts, workers)?;
    Ok(warmed)
}

/// Starts the chains and warms them up. Also gives where they started, for [`check_proper`].
pub fn prepare<M: Density + Send, K: Kernel<M> + Send>(
    chains: &mut [Chain<M, K>],
    start: Start,
    warmup: u64,
    stops_early: bool,
    workers: &Workers,
) -> Result<(Warmed, Vec<State>)> {
    workers.run(|| {
        for (index, chain) in chains.iter_mut().enumerate() {
            chain.refresh()?;
            check_start(&chain.state, index)?;
            if index > 0 && start == Start::Dispersed {
                chain.disperse()?;
            }
        }
        let starts: Vec<_> = chains.iter().map(|chain| chain.state.clone()).collect();
        if warmup > 0 {
            chains[0].probe_scales(workers)?;
        }
        workers.progress().begin("Warming up", warmup * chains.len() as u64);
        let warm_up = WarmUp { iterations: warmup, stops_early, rescues: true };
        Ok((warm_up.run(chains, workers)?, starts))
    })
}

/// Fails if chains that have sampled show signs that their density is improper.
pub fn check_proper<M: Density + Model + Send, K: Kernel<M> + Send>(
    chains: &mut [Chain<M, K>],
    starts: &[State],
    workers: &Workers,
) -> Result<()> {
    workers
        .run(|| chains.iter_mut().zip(starts).try_for_each(|(chain, start)| follow(chain, start)))
}

fn check_start(state: &State, index: usize) -> Result<()> {
    let place = format!("at the start of chain {}", index + 1);
    let message = if !state.log_density.is_finite() {
        let value = state.log_density.to_string().replace("inf", "Inf");
        format!(
            "The log density is {value} {place}.\nChoose an `init` where it is finite, and give \
             `lower` or `upper` for parameters that have bounds."
        )
    } else if !all_finite(&state.gradient) {
        format!(
            "The gradient of the log density is not finite {place}.\nMove `init` to where the \
             density is smooth, or use `mh()`, which needs no gradient."
        )
    } else {
        return Ok(());
    };
    Err(Error::new("start", message))
}

impl<M, K: Kernel<M>> Chain<M, K> {
    /// Moves to within about `radius` of `centre`. A user's own proposal makes the move if there is
    /// one, which keeps discrete parameters on their lattice.
    fn scatter(&mut self, centre: &[f64], radius: f64) -> Result<()> {
        let Self { kernel, state, rng, .. } = self;
        if let Some(proposal) = kernel.proposal()
            && proposal.tuning().is_none()
        {
            return proposal.draw(centre, &mut state.position, rng);
        }
        for (start, centre) in state.position.iter_mut().zip(centre) {
            *start = centre + radius * (2.0 * rng.uniform() - 1.0);
        }
        Ok(())
    }

    /// Moves a refreshed chain to a random start nearby. The radius shrinks until the density is
    /// not far below where it was, so that this suits parameters of any scale.
    pub fn disperse(&mut self) -> Result<()> {
        const ATTEMPTS: i32 = 40;

        let centre = self.state.clone();
        let floor = centre.log_density - implausible_change(centre.position.len());
        for attempt in 0..ATTEMPTS {
            let radius = 2.0 * 0.5_f64.powi(attempt);
            self.scatter(&centre.position, radius)?;
            match self.refresh() {
                // No user chose this point. A failure where there is mass will come again.
                Err(error) if error.is_in_model() => continue,
                outcome => outcome?,
            }
            let State { log_density, gradient, .. } = &self.state;
            if (floor..f64::INFINITY).contains(log_density) && all_finite(gradient) {
                return Ok(());
            }
        }
        self.state = centre;
        Ok(())
    }
}

impl<M: Density, K: Kernel<M>> Chain<M, K> {
    /// Gives a kernel that has no gradients a first metric, from the curvature along each axis. A
    /// random walk would otherwise need many windows to learn scales that are far apart.
    fn probe_scales(&mut self, workers: &Workers) -> Result<()> {
        const FACTOR: f64 = 8.0;
        const ATTEMPTS: usize = 16;
        /// Second differences that put a step within a few times the scale.
        const FITTING: std::ops::Range<f64> = 0.03..30.0;

        let Some(Tuning {
            metric: Metric::Diagonal(scales),
            adapts_metric: true,
            has_gradient: false,
            ..
        }) = self.kernel.tuning()
        else {
            return Ok(());
        };
        let mut point = self.state.position.to_vec();
        for (at, scale) in scales.iter_mut().enumerate() {
            let (centre, mut step, mut was_short) = (point[at], *scale, None);
            for _ in 0..ATTEMPTS {
                workers.interrupt().check()?;
                let mut bend = -2.0 * self.state.log_density;
                for side in [-step, step] {
                    point[at] = centre + side;
                    bend += self.model.value(&point, &mut self.rng)?;
                    self.tally.evaluations += 1;
                }
                let is_short = bend.abs() < FITTING.start;
                if FITTING.contains(&bend.abs()) || was_short.replace(is_short) == Some(!is_short) {
                    *scale = step;
                    break;
                }
                step = if is_short { step * FACTOR } else { step / FACTOR };
            }
            point[at] = centre;
        }
        Ok(())
    }
}

/// Follows a chain that has climbed far, or climbed and then stuck, further along the line from
/// its start. A proper density soon turns down, and the search stops as soon as it does.
fn follow<M: Density + Model, K: Kernel<M>>(chain: &mut Chain<M, K>, start: &State) -> Result<()> {
    const STUCK: f64 = 0.01;
    const NEAR_OVERFLOW: f64 = 1e300;

    let State { position, log_density, .. } = &chain.state;
    if chain.model.record(position).iter().any(|value| value.abs() > NEAR_OVERFLOW) {
        return Err(Error::improper("The log density let a chain run off to infinity"));
    }
    let is_stuck = chain.tally.acceptance() < STUCK;
    let innocent_rise = if is_stuck { 0.0 } else { implausible_change(position.len()) };
    // Only kernels with a metric are known to move in a continuous space.
    if chain.kernel.tuning().is_none() || log_density - start.log_density <= innocent_rise {
        return Ok(());
    }
    // The chain's own stream stays as it is, so that it can go on from here.
    let rng = &mut chain.rng.clone();
    let (mut point, mut highest) = (position.to_vec(), *log_density);
    for doubling in -16..60 {
        for ((point, now), then) in point.iter_mut().zip(&**position).zip(&*start.position) {
            *point = now + 2.0_f64.powi(doubling) * (now - then);
        }
        chain.tally.evaluations += 1;
        let value = chain.model.value(&point, rng)?;
        if value.is_nan() || value < highest {
            return Ok(());
        }
        highest = value;
    }
    Err(Error::improper("The log density keeps rising as the parameters grow"))
}
