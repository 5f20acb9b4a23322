//! Pooling the chains' windows into one tuning, and the two ways to drive that.

use super::Tuning;
use super::directions::Trust;
use super::schedule::{Schedule, Stage, Steadiness};
use super::shape::Shape;
use super::step_size::DualAveraging;
use super::window::Window;
use crate::mcmc::{Chain, Kernel, State, Transition};
use crate::{Result, Workers};

/// A metric whose variances all changed by less than this factor is calm.
const CALM_CHANGE: f64 = 4.0;
/// It is settled once it rests on this many effective draws.
const SETTLED_DRAWS: f64 = 60.0;
/// It also needs enough states to have tried a dense form, or else a low-rank one in full.
const SETTLED_STATES_PER_DIMENSION: usize = 6;
const SETTLED_STATES: usize = 400;

/// A step on which the model raised an error.
const FAILED: Transition = Transition { accepted: false, log_ratio: f64::NAN, evaluations: 1 };

/// A warm-up of whole chains.
#[derive(Clone, Copy, Debug)]
pub struct WarmUp {
    pub iterations: u64,
    /// Take fewer iterations if the tuning settles.
    pub stops_early: bool,
    /// Restart a chain that is stranded far from the mass at another's position, and survive the
    /// model's failures at first. That needs chains on one density, with only a position to them.
    pub rescues: bool,
}

/// What a warm-up did.
#[derive(Clone, Copy, Debug, Default)]
pub struct Warmed {
    pub iterations: u64,
    pub rescues: u64,
}

/// Takes exactly `iterations` steps of each chain, and leaves all with the same tuning.
pub fn warm_up<M: Send, K: Kernel<M> + Send>(
    chains: &mut [Chain<M, K>],
    iterations: u64,
    workers: &Workers,
) -> Result<()> {
    WarmUp { iterations, stops_early: false, rescues: false }.run(chains, workers).map(drop)
}

impl WarmUp {
    /// Leaves all chains with the same tuning.
    pub fn run<M: Send, K: Kernel<M> + Send>(
        self,
        chains: &mut [Chain<M, K>],
        workers: &Workers,
    ) -> Result<Warmed> {
        let warmed = match chains[0].kernel.tuning().filter(|tuning| tuning.is_free()) {
            Some(tuning) => {
                let tuning = tuning.clone();
                workers.run(|| self.adapt(tuning, chains, workers))?
            }
            None => {
                workers.for_each(chains, |_, chain| {
                    (0..self.iterations)
                        .try_for_each(|_| chain.counted_step(workers.interrupt()).map(drop))
                })?;
                Warmed { iterations: self.iterations, rescues: 0 }
            }
        };
        chains.iter_mut().for_each(|chain| chain.tally.restart());
        Ok(warmed)
    }

    fn adapt<M: Send, K: Kernel<M> + Send>(
        self,
        tuning: Tuning,
        chains: &mut [Chain<M, K>],
        workers: &Workers,
    ) -> Result<Warmed> {
        let schedule = Schedule::new(&tuning, chains.len(), self.iterations, self.stops_early);
        let (mut adaptation, mut rescues) = (Adaptation::new(tuning, schedule), 0);
        loop {
            for tuning in chains.iter_mut().filter_map(|chain| chain.kernel.tuning()) {
                tuning.clone_from(&adaptation.tuning);
            }
            if adaptation.schedule.length == 0 {
                return Ok(Warmed { iterations: adaptation.schedule.done, rescues });
            }
            // The search for a step size tries absurd points, where a model may well fail. If it
            // fails where there is mass, it does so again once exploring is over.
            let is_searching = adaptation.tuning.adapts_step_size && self.rescues;
            let is_lenient = is_searching && adaptation.schedule.stage == Stage::Explore;
            let count = chains.len();
            let mut jobs: Vec<_> =
                chains.iter_mut().map(|chain| (chain, adaptation.window(count))).collect();
            workers.for_each(&mut jobs, |_, (chain, window)| {
                (0..window.length).try_for_each(|_| {
                    let transition = match chain.counted_step(workers.interrupt()) {
                        Err(error) if error.is_in_model() && is_lenient => FAILED,
                        outcome => outcome?,
                    };
                    observe(window, &mut chain.kernel, &chain.state, &transition)
                })
            })?;
            let windows: Vec<_> = jobs.into_iter().map(|(_, window)| window).collect();
            let mut lags = vec![false; count];
            if self.rescues && adaptation.tuning.adapts_metric {
                rescues += rescue(chains, &windows, &adaptation.schedule, &mut lags)?;
            }
            let sound = windows.into_iter().zip(&lags).filter(|(_, lags)| !**lags);
            adaptation.pool(sound.map(|(window, _)| window).collect(), lags.contains(&true));
        }
    }
}

/// Marks the chains that lag, and restarts those that will not catch up by themselves. One that is
/// still climbing is left alone for a while, since it may be on its way to another mode.
fn rescue<M, K: Kernel<M>>(
    chains: &mut [Chain<M, K>],
    windows: &[Window],
    schedule: &Schedule,
    lags: &mut [bool],
) -> Result<u64> {
    /// A chain that closes less of its gap than this in half a window has stalled.
    const STALLED: f64 = 0.05;

    let highest = |a: &usize, b: &usize| windows[*a].level().total_cmp(&windows[*b].level());
    let leader = (0..windows.len()).max_by(highest).expect("there is a chain");
    let mut rescues = 0;
    for (index, window) in windows.iter().enumerate().filter(|_| schedule.stage != Stage::Finish) {
        lags[index] = window.lags(&windows[leader], chains[index].state.position.len());
        let has_stalled = window.rise() < STALLED * (windows[leader].level() - window.level());
        if lags[index] && (schedule.is_late() || has_stalled && schedule.has_begun()) {
            chains[index].state = chains[leader].state.clone();
            chains[index].refresh()?;
            rescues += 1;
        }
    }
    Ok(rescues)
}

fn observe<M>(
    window: &mut Window,
    kernel: &mut impl Kernel<M>,
    state: &State,
    transition: &Transition,
) -> Result<()> {
    let trajectory = kernel.trajectory().copied();
    let Some(tuning) = kernel.tuning() else { return Ok(()) };
    window.observe(state, transition, trajectory.as_ref(), tuning)
}

/// The warm-up of one kernel inside another algorithm, which steps it and reports each step here.
pub struct Tuner(Option<(Adaptation, Window)>);

impl Tuner {
    /// Tunes `kernel` over its next `iterations` steps, and leaves it alone after them.
    pub fn new<M>(kernel: &mut impl Kernel<M>, iterations: u64) -> Self {
        let tuning = kernel.tuning().filter(|tuning| tuning.is_free() && iterations > 0);
        Self(tuning.map(|tuning| {
            let schedule = Schedule::new(tuning, 1, iterations, false);
            let adaptation = Adaptation::new(tuning.clone(), schedule);
            tuning.clone_from(&adaptation.tuning);
            let window = adaptation.window(1);
            (adaptation, window)
        }))
    }

    /// `state` is where `transition` left the kernel.
    pub fn observe<M>(
        &mut self,
        kernel: &mut impl Kernel<M>,
        state: &State,
        transition: &Transition,
    ) -> Result<()> {
        let Some((_, window)) = &mut self.0 else { return Ok(()) };
        observe(window, kernel, state, transition)?;
        if let Some((mut adaptation, window)) = self.0.take_if(|(_, own)| own.steps == own.length) {
            adaptation.pool(vec![window], false);
            kernel.tuning().expect("it had one").clone_from(&adaptation.tuning);
            let window = adaptation.window(1);
            self.0 = (window.length > 0).then_some((adaptation, window));
        }
        Ok(())
    }
}

/// What all chains share between windows.
struct Adaptation {
    tuning: Tuning,
    schedule: Schedule,
    /// The kernel's guess for a metric that matches the target.
    unit_step_size: f64,
    /// The mean log density in the last windows.
    level: f64,
    /// Those windows, if they are fit to use again.
    previous: Vec<Window>,
}

impl Adaptation {
    fn new(tuning: Tuning, schedule: Schedule) -> Self {
        let unit_step_size = tuning.step_size;
        let mut new = Self { tuning, schedule, unit_step_size, level: f64::NAN, previous: vec![] };
        new.limit_trajectories();
        new
    }

    fn limit_trajectories(&mut self) {
        if self.tuning.adapts_metric {
            self.tuning.most_doublings = self.schedule.most_doublings();
        }
    }

    fn window(&self, chains: usize) -> Window {
        Window::new(&self.tuning, self.schedule.stage, self.schedule.length, chains)
    }

    /// Ends a window. `windows` leaves out the chains that lag.
    fn pool(&mut self, windows: Vec<Window>, some_lag: bool) {
        let mean = |figure: fn(&Window) -> f64| {
            windows.iter().map(figure).sum::<f64>() / windows.len() as f64
        };
        let searches = windows.iter().filter_map(|window| window.step_size.as_ref());
        self.tuning.step_size = DualAveraging::pool(searches).unwrap_or(self.tuning.step_size);
        self.tuning.clearance = mean(|window| window.clearance);

        // The log density of a normal has a variance of half its dimension.
        let noise = 1.0 + (0.5 * self.tuning.metric.dimension() as f64).sqrt();
        let level = mean(Window::level);
        let is_steady = (level - self.level).abs() < 1.5 * noise && !some_lag;
        self.level = level;
        if !is_steady {
            self.previous.clear();
        }

        let is_exploring = self.schedule.stage == Stage::Explore;
        let has_walls = mean(|window| window.walls as f64 / window.steps as f64) > 0.25;
        let trust = match (has_walls, is_exploring) {
            (true, _) => Trust::AMONG_WALLS,
            (false, true) => Trust::EXPLORING,
            (false, false) => Trust::REFINING,
        };
        let mut steadiness = self.reshape(&windows, trust);
        if !is_steady {
            steadiness = Steadiness::Moving;
        }
        if !is_exploring && steadiness >= Steadiness::Calm && self.tuning.has_gradient {
            self.previous = windows;
        }
        self.schedule.advance(steadiness);
        self.limit_trajectories();
    }

    /// Updates the metric and the reach.
    fn reshape(&mut self, windows: &[Window], trust: Trust) -> Steadiness {
        let tuning = &mut self.tuning;
        if !tuning.adapts_metric && !tuning.measures_reach {
            return Steadiness::Settled;
        }
        // The first window of a random walk shows only how far off its step was.
        let is_blind = !tuning.has_gradient && self.schedule.done == 0;
        let n = tuning.metric.dimension();
        let previous = std::mem::take(&mut self.previous);
        let pooled: Vec<_> = previous.iter().chain(windows).collect();
        let Some(shape) = Shape::new(&pooled, n).filter(|_| !is_blind) else {
            return Steadiness::Moving;
        };
        let is_ample = shape.effective_draws >= SETTLED_DRAWS
            && shape.states() >= (SETTLED_STATES_PER_DIMENSION * n).min(SETTLED_STATES);
        let (seen, before) = (shape.variances.clone(), tuning.metric.variances());
        if tuning.adapts_metric {
            let metric = if tuning.has_gradient {
                shape.metric_from_gradients(trust)
            } else {
                Some(shape.metric_from_positions(&tuning.metric))
            };
            let Some(metric) = metric else { return Steadiness::Moving };
            tuning.metric = metric;
        }
        let after = tuning.metric.variances();
        tuning.reach = largest_ratio(seen.as_slice(), &after).sqrt();
        let change = largest_ratio(&before, &after).max(largest_ratio(&after, &before));
        let is_calm = change < CALM_CHANGE;
        if tuning.adapts_metric && !(is_calm && tuning.has_gradient) {
            tuning.step_size = self.unit_step_size;
        }
        match (is_calm, is_ample) {
            (false, _) => Steadiness::Moving,
            (true, false) => Steadiness::Calm,
            (true, true) => Steadiness::Settled,
        }
    }
}

fn largest_ratio(numerators: &[f64], denominators: &[f64]) -> f64 {
    numerators.iter().zip(denominators).map(|(over, under)| over / under).fold(0.0, f64::max)
}
