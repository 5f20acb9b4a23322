//! The start of a run: finding a first estimate, choosing the number of particles, and warming up.

use super::{Parameterised, ParticleChain, replace_estimate};
use crate::diagnostics::mean_and_variance;
use crate::mcmc::{self, Chain, Model, Proposal, Start};
use crate::{Density, Error, Result, Workers};

/// The limits on a number of particles that is left to us. Far from the mode any number may be too
/// few, so the limit is lower until the chains have had time to get there.
const FEWEST_PARTICLES: usize = 32;
const MOST_PARTICLES_AT_FIRST: usize = 1024;
const MOST_PARTICLES: usize = 16 * 1024;

/// Starts the chains and warms them up, so that they are ready to sample. Gives the
/// standard deviation of the log likelihood's estimate where they settled.
pub fn prepare<D, M, P>(
    chains: &mut [ParticleChain<D, M, P>],
    start: Start,
    warmup: u64,
    chooses_particles: bool,
    workers: &Workers,
) -> Result<f64>
where
    D: Density + Model + Send,
    M: Parameterised + Send,
    P: Proposal + Send,
{
    workers.progress().begin("Warming up", warmup.saturating_mul(chains.len() as u64));
    workers.for_each(chains, |index, chain| {
        find_estimate(chain, chooses_particles)?;
        if index > 0 && start == Start::Dispersed { chain.disperse() } else { Ok(()) }
    })?;
    let most = chains.iter().map(|chain| chain.model.particles()).max().unwrap_or(1);
    let first_step_size =
        chains[0].kernel.metropolis.proposal.tuning().map(|tuning| tuning.step_size);
    for chain in chains.iter_mut() {
        chain.model.population.resize(most);
        chain.kernel.forgets = true;
    }

    let (part, mut variance) = (warmup / 5, f64::NAN);
    for limit in [MOST_PARTICLES_AT_FIRST.max(most), MOST_PARTICLES] {
        mcmc::warm_up(chains, part, workers)?;
        variance = choose_particles(chains, chooses_particles.then_some(limit), workers)?;
    }

    // Noise may put a target for the acceptance rate out of reach, which would collapse the step.
    // From here on the draws' covariance alone sets its size.
    for chain in chains.iter_mut() {
        chain.kernel.forgets = false;
        if let (Some(tuning), Some(step_size)) =
            (chain.kernel.metropolis.proposal.tuning(), first_step_size)
        {
            (tuning.step_size, tuning.adapts_step_size) = (step_size, false);
        }
    }
    mcmc::warm_up(chains, warmup - 2 * part, workers)?;
    for Chain { model, tally, .. } in chains {
        (tally.evaluations, model.undefined) = (model.filters, 0);
    }
    Ok(variance.sqrt())
}

/// Filters at the start until some particles survive.
fn find_estimate<D: Density + Model, M: Parameterised + Send, P: Proposal>(
    chain: &mut ParticleChain<D, M, P>,
    chooses_particles: bool,
) -> Result<()> {
    const ATTEMPTS: usize = 12;

    for _ in 0..ATTEMPTS {
        chain.refresh()?;
        if chain.state.log_density.is_finite() {
            return Ok(());
        }
        if chooses_particles {
            chain.model.population.resize((2 * chain.model.particles()).min(MOST_PARTICLES));
        }
    }
    let message = match chain.model.collapsed_at {
        Some(time) => format!(
            "At the start of a chain, every particle had a weight of zero at time {time}.\nChoose \
             an `init` under which the model can give that observation, or use more `particles`."
        ),
        None => "The log prior is not finite at the start of a chain.\nChoose an `init` that the \
                 prior allows."
            .into(),
    };
    Err(Error::new("start", message))
}

/// Given a `limit`, moves the number of particles to where the estimate's variance is about 1,
/// which gives the most effective draws for the work (Doucet, Pitt, Deligiannidis and Kohn 2015).
/// Gives the variance.
fn choose_particles<D, M, P>(
    chains: &mut [ParticleChain<D, M, P>],
    limit: Option<usize>,
    workers: &Workers,
) -> Result<f64>
where
    D: Density + Model + Send,
    M: Parameterised + Send,
    P: Proposal + Send,
{
    const ROUNDS: usize = 4;
    const LARGEST_FACTOR: f64 = 6.0;

    let mut variance = measure_variance(chains, workers)?;
    let Some(limit) = limit else { return Ok(variance) };
    for _ in 0..ROUNDS {
        let particles = chains[0].model.particles();
        let wanted = (particles as f64 * variance.min(LARGEST_FACTOR)) as usize;
        let wanted = wanted.next_multiple_of(FEWEST_PARTICLES).clamp(FEWEST_PARTICLES, limit);
        if wanted == particles || (0.6..1.3).contains(&variance) {
            break;
        }
        chains.iter_mut().for_each(|chain| chain.model.population.resize(wanted));
        variance = measure_variance(chains, workers)?;
    }
    Ok(variance)
}

/// The median over chains of the estimate's variance at their states.
fn measure_variance<D, M, P>(
    chains: &mut [ParticleChain<D, M, P>],
    workers: &Workers,
) -> Result<f64>
where
    D: Density + Model + Send,
    M: Parameterised + Send,
    P: Proposal + Send,
{
    /// A collapse counts as an estimate this far below the best, as it has no variance.
    const COLLAPSE: f64 = 5.0;

    let repeats = 80_usize.div_ceil(chains.len()).max(10);
    let mut jobs: Vec<_> = chains.iter_mut().map(|chain| (chain, 0.0)).collect();
    workers.for_each(&mut jobs, |_, (chain, variance)| {
        let Chain { model, state, rng, .. } = chain;
        let estimates = (0..repeats).map(|_| replace_estimate(model, state, rng));
        let mut estimates = estimates.collect::<Result<Vec<_>>>()?;
        let best = estimates.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        estimates.iter_mut().filter(|own| !own.is_finite()).for_each(|own| *own = best - COLLAPSE);
        *variance = if best.is_finite() { mean_and_variance(&estimates).1 } else { f64::INFINITY };
        Ok(())
    })?;
    let mut variances: Vec<_> = jobs.into_iter().map(|(_, variance)| variance).collect();
    variances.sort_by(f64::total_cmp);
    Ok(variances[variances.len() / 2])
}
