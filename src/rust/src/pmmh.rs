//! Particle marginal Metropolis-Hastings on users' state-space models.

use ergodic_inference::mcmc::{Chain, Proposal, RandomWalk, Warmed};
use ergodic_inference::smc::Population;
use ergodic_inference::smc::pmmh::{self, Album, Marginal, ParticleMetropolis};
use ergodic_inference::{Result, Transform, Transformed, Workers};
use ergodic_math::Rng;
use extendr_api::prelude::*;

use crate::entry::{Fields, respond};
use crate::filter::{Particles, read_settings};
use crate::host;
use crate::piece::{Family, run_piece, warmed};
use crate::read::{UserProposal, read_metric, read_start, read_starts, read_transform};
use crate::routine::Routine;

type Model<'a> = Marginal<'a, Transformed<Routine>, Particles<'a>>;

struct Filtering<'a> {
    plan: &'a Robj,
    log_lik_sd: f64,
}

fn read_album(plan: &Robj) -> Album {
    let [count, draws, thin] = ["paths", "paths_in", "thin"].map(|name| plan.number(name) as u64);
    Album::new(count, draws, thin)
}

impl<'a, P: Proposal + Send> Family<Model<'a>, ParticleMetropolis<P>> for Filtering<'_> {
    fn warm_up(
        &mut self,
        chains: &mut [Chain<Model<'a>, ParticleMetropolis<P>>],
        workers: &Workers,
    ) -> Result<Warmed> {
        let (start, warmup) = (read_start(self.plan), self.plan.number("warmup") as u64);
        let chooses = self.plan.flag("chooses_particles");
        self.log_lik_sd = workers.run(|| pmmh::prepare(chains, start, warmup, chooses, workers))?;
        chains.iter_mut().for_each(|chain| chain.kernel.album = read_album(self.plan));
        Ok(warmed(warmup))
    }

    /// `paths` is a matrix with a row for each of a chain's `stops`, one chain after another.
    fn describe(&self, chains: &mut [Chain<Model<'a>, ParticleMetropolis<P>>]) -> List {
        let Chain { kernel, tally, model, .. } = &chains[0];
        let (before, thin) = (kernel.album.steps - tally.steps, self.plan.number("thin"));
        let stops = kernel.album.paths.iter().map(|(step, _)| (step - before) as f64 / thin);
        let paths: Vec<_> = chains.iter().flat_map(|chain| &chain.kernel.album.paths).collect();
        let cells = 0..paths.len() * paths.first().map_or(0, |(_, path)| path.len());
        let cells = cells.map(|at| paths[at % paths.len()].1[at / paths.len()]);
        let totals = chains.iter().map(|chain| list!(undefined = chain.model.undefined as f64));
        list!(
            totals = List::from_values(totals),
            shared = list!(particles = model.particles() as f64, log_lik_sd = self.log_lik_sd),
            stops = stops.collect_robj(),
            paths = cells.collect_robj()
        )
    }
}

fn run<P: Proposal + Send>(
    (routines, series): (&Robj, &[f64]),
    transform: &Transform,
    plan: &Robj,
    workers: &Workers,
    new_proposal: impl Fn() -> P,
) -> Result<List> {
    let (times, keeps_paths) = (plan.count("times"), plan.flag("paths"));
    // Threads that the chains leave over go to their particles.
    let threads = (workers.threads() / plan.count("chains")).max(1);
    let mut chains = Vec::new();
    for (position, stream) in read_starts(plan, transform)?.into_iter().zip(0..) {
        let mut rng = Rng::new(plan.seed(), stream);
        let new_model = || Particles::new(routines, series, plan, workers.interrupt());
        let population =
            Population::new(new_model, |_| (), read_settings(plan), threads, rng.bits());
        let prior = Routine::new(&routines.field("log_prior"), workers.interrupt());
        let prior = Transformed::new(prior, transform.clone());
        let mut model = Marginal::new(prior, population, times, keeps_paths, workers);
        let mut kernel = ParticleMetropolis::new(position.len(), new_proposal());
        if let Some(state) = plan.optional("resume") {
            model.set_particles(state.field("shared").count("particles"));
            kernel.album = read_album(plan);
        }
        chains.push(Chain::new(model, kernel, position, rng));
    }
    run_piece(&mut chains, Filtering { plan, log_lik_sd: f64::NAN }, plan, workers)
}

#[extendr]
fn rust_pmmh(routines: Robj, series: &[f64], constraints: Robj, kernel: Robj, plan: Robj) -> Robj {
    respond(|| {
        let workers = host::workers(plan.count("threads"))?;
        let (model, transform) = ((&routines, series), read_transform(&constraints));
        if kernel.text("kind") == "random_walk" {
            let walk = || RandomWalk::new(transform.dimension(), read_metric(&kernel));
            run(model, &transform, &plan, &workers, walk)
        } else {
            let own = || UserProposal::new(&routines, workers.interrupt());
            run(model, &transform.only_rejecting(), &plan, &workers, own)
        }
    })
}

extendr_module! {
    mod pmmh;
    fn rust_pmmh;
}
