//! Warm-up: chains run in windows, tuning their step sizes alone and pooling what they saw of the
//! target's shape at the end of each. Windows end at fixed points, so threads cannot change that.

use super::spread::Spread;
use super::{Chain, Kernel, Metric, State};
use crate::{Error, Result, Workers};

/// Above this dimension only variances are estimated.
const LARGEST_DENSE: usize = 50;
/// No proper distribution that doubles can hold sends a chain this far.
const ESCAPED: f64 = 1e50;

/// The values that shape a kernel's moves, and which of them warm-up may change.
#[derive(Clone, Debug)]
pub struct Tuning {
    pub step_size: f64,
    pub metric: Metric,
    /// The target's largest standard deviation, in units of the metric.
    pub reach: f64,
    pub target_acceptance: f64,
    pub adapts_step_size: bool,
    pub adapts_metric: bool,
    pub measures_reach: bool,
}

impl Tuning {
    /// A step size means nothing under another metric, so giving one fixes both.
    pub fn new(
        dimension: usize,
        step_size: Option<f64>,
        metric: Option<Metric>,
        first_step_size: f64,
        target_acceptance: f64,
    ) -> Self {
        Self {
            adapts_step_size: step_size.is_none(),
            adapts_metric: step_size.is_none() && metric.is_none(),
            measures_reach: false,
            step_size: step_size.unwrap_or(first_step_size),
            metric: metric.unwrap_or_else(|| Metric::identity(dimension)),
            reach: 1.0,
            target_acceptance,
        }
    }
}

/// Takes exactly `iterations` steps of each chain, and leaves all with the same tuning.
pub fn warm_up<M: Send, K: Kernel<M> + Send>(
    chains: &mut [Chain<M, K>],
    iterations: u64,
    workers: &Workers,
) -> Result<()> {
    let mut shared = chains[0].kernel.tuning().cloned();
    let unit_step_size = shared.as_ref().map_or(1.0, |tuning| tuning.step_size);
    for (length, stage) in windows(iterations, chains[0].state.position.len()) {
        let mut jobs: Vec<_> = chains
            .iter_mut()
            .map(|chain| (chain, shared.as_ref().map(|tuning| Window::new(tuning, stage))))
            .collect();
        workers.for_each(&mut jobs, |_, (chain, window)| {
            (0..length).try_for_each(|_| {
                let transition = chain.step(workers.interrupt())?;
                match (window.as_mut(), chain.kernel.tuning()) {
                    (Some(window), Some(tuning)) => {
                        window.observe(&chain.state, transition.probability(), tuning)
                    }
                    _ => Ok(()),
                }
            })
        })?;
        let seen: Vec<_> = jobs.into_iter().filter_map(|(_, window)| window).collect();
        if let Some(shared) = &mut shared {
            pool(&seen, stage, unit_step_size, shared);
            for tuning in chains.iter_mut().filter_map(|chain| chain.kernel.tuning()) {
                tuning.clone_from(shared);
            }
        }
    }
    chains.iter_mut().for_each(|chain| chain.tally.restart());
    Ok(())
}

/// What a window learns of the target's shape.
#[derive(Clone, Copy, PartialEq)]
enum Stage {
    /// Nothing: chains are on their way in, or the step size is settling for good.
    Steps,
    /// Many short windows, which let scales grow by orders of magnitude.
    Explore,
    /// Longer ones, which trust only the draws.
    Refine,
}

/// Each window's length and stage.
fn windows(iterations: u64, dimension: usize) -> Vec<(u64, Stage)> {
    const SHORTEST: u64 = 20;

    let percent = |share: u64| iterations * share / 100;
    let short = (12 * dimension as u64).clamp(percent(1), percent(3)).max(SHORTEST);
    let exploring = (1..=percent(40) / short).map(|count| (count * short, Stage::Explore));
    let mut windows = Vec::new();
    let mut done = 0;
    for (end, stage) in exploring.chain([55, 85].map(|share| (percent(share), Stage::Refine))) {
        if end - done >= SHORTEST {
            windows.push((end - done, if done == 0 { Stage::Steps } else { stage }));
            done = end;
        }
    }
    windows.extend((iterations > done).then_some((iterations - done, Stage::Steps)));
    windows
}

/// What one chain saw in one window.
#[repr(align(128))]
struct Window {
    step_size: Option<DualAveraging>,
    spread: Option<Spread>,
}

impl Window {
    fn new(tuning: &Tuning, stage: Stage) -> Self {
        let dimension = tuning.metric.dimension();
        let is_dense = tuning.adapts_metric && (2..=LARGEST_DENSE).contains(&dimension);
        let needs_spread = stage != Stage::Steps && (tuning.adapts_metric || tuning.measures_reach);
        Self {
            step_size: tuning.adapts_step_size.then(|| DualAveraging::new(tuning.step_size)),
            spread: needs_spread.then(|| Spread::new(dimension, is_dense)),
        }
    }

    fn observe(&mut self, state: &State, acceptance: f64, tuning: &mut Tuning) -> Result<()> {
        if let Some(spread) = &mut self.spread {
            spread.add(state, acceptance);
        }
        if let Some(search) = &mut self.step_size {
            tuning.step_size = search.update(acceptance - tuning.target_acceptance);
            if state.position.iter().any(|value| value.abs() > ESCAPED) {
                return Err(Error::improper("The log density let a chain run off to infinity"));
            }
        }
        Ok(())
    }
}

/// `unit_step_size` is the kernel's guess for a metric that matches the target.
fn pool(windows: &[Window], stage: Stage, unit_step_size: f64, tuning: &mut Tuning) {
    // The lower median, so that neither a stuck chain nor one in a wide mode sets the pace.
    let mut step_sizes: Vec<_> =
        windows.iter().filter_map(|window| Some(window.step_size.as_ref()?.settled())).collect();
    step_sizes.sort_by(f64::total_cmp);
    if !step_sizes.is_empty() {
        tuning.step_size = step_sizes[(step_sizes.len() - 1) / 2];
    }

    let spreads: Vec<_> = windows.iter().filter_map(|window| window.spread.as_ref()).collect();
    let extrapolates = tuning.adapts_metric && stage == Stage::Explore;
    let Some((variances, metric)) = Spread::pooled(&spreads, extrapolates) else { return };
    if tuning.adapts_metric {
        tuning.metric = metric;
        tuning.step_size = unit_step_size;
    } else {
        let ratios = variances.iter().zip(tuning.metric.variances()).map(|(seen, own)| seen / own);
        tuning.reach = ratios.fold(0.0, f64::max).sqrt();
    }
}

/// Nesterov's dual averaging of the log step size, as in Hoffman and Gelman (2014).
struct DualAveraging {
    origin: f64,
    count: f64,
    total_excess: f64,
    average: f64,
}

impl DualAveraging {
    fn new(step_size: f64) -> Self {
        Self { origin: step_size.ln(), count: 0.0, total_excess: 0.0, average: step_size.ln() }
    }

    /// Takes the acceptance probability less its target, and gives the next step size to try.
    fn update(&mut self, excess: f64) -> f64 {
        const SHRINKAGE: f64 = 0.1;
        const DELAY: f64 = 10.0;
        const LOG_RANGE: f64 = 200.0;

        self.count += 1.0;
        self.total_excess += excess;
        let root = self.count.sqrt();
        let shift = root / SHRINKAGE * self.total_excess / (self.count + DELAY);
        let log_step = (self.origin + shift).clamp(-LOG_RANGE, LOG_RANGE);
        self.average += (log_step - self.average) / (root * root.sqrt());
        log_step.exp()
    }

    fn settled(&self) -> f64 {
        self.average.exp()
    }
}
