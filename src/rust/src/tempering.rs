//! Parallel tempering on a target, set up from a pilot run's draws.

use ergodic_inference::mcmc::{Chain, Kernel, Warmed};
use ergodic_inference::modes::Gaussian;
use ergodic_inference::tempering::{self, Ladder, Leg, Level, NormalMixture, Pair, Scan};
use ergodic_inference::{Error, Result, Transformed, Workers};
use extendr_api::prelude::*;

use crate::checkpoint::{damaged, restore_tuning, save_tuning};
use crate::entry::{Fields, respond};
use crate::host;
use crate::modes::Exploration;
use crate::piece::{Family, run_piece, warmed};
use crate::read::{hamiltonians, no_u_turns, random_walks, read_transform};
use crate::routine::Lenient;

/// The gaps that the wide leg and the modes' leg start with.
const FIRST_PAIRS: [u32; 2] = [8, 3];

type Target = Transformed<Lenient>;
type LadderChain<K> = Chain<Ladder<Target, K>, Scan>;

fn save_reference(reference: &NormalMixture) -> List {
    List::from_values(reference.parts().iter().map(|(log_weight, shape)| {
        let (scales, factor) = shape.spread();
        list!(log_weight = *log_weight, mean = &shape.mean, scales = scales, factor = factor)
    }))
}

fn read_reference(saved: &Robj) -> NormalMixture {
    let parts = saved.as_list().expect("a reference is a list").values().map(|part| {
        let [mean, scales, factor] = ["mean", "scales", "factor"].map(|name| part.numbers(name));
        (part.number("log_weight"), Gaussian::from_spread(mean, scales, &factor))
    });
    NormalMixture::from_parts(parts.collect())
}

struct Tempering<F> {
    legs: Vec<Leg>,
    warmup: u64,
    new_rung: F,
}

impl<K, F> Family<Ladder<Target, K>, Scan> for Tempering<F>
where
    K: Kernel<Level<Target>> + Send,
    F: Fn(f64) -> (Target, K),
{
    fn warm_up(&mut self, chains: &mut [LadderChain<K>], workers: &Workers) -> Result<Warmed> {
        let run = tempering::Tempering { legs: &mut self.legs, chains };
        run.warm_up(self.warmup, workers, &self.new_rung).map(|()| warmed(self.warmup))
    }

    fn describe(&self, chains: &mut [LadderChain<K>]) -> List {
        let tunings = List::from_values(chains[0].model.rungs.iter_mut().map(save_tuning));
        let betas = List::from_values(self.legs.iter().map(|leg| &leg.betas));
        let totals = chains.iter().map(|Chain { model: ladder, .. }| {
            let by_pair = |sum: fn(&Pair) -> f64| ladder.pairs.iter().map(sum).collect::<Vec<_>>();
            let top = &ladder.rungs[ladder.top].tally;
            list!(
                acceptance = top.acceptance(),
                undefined = top.undefined as f64,
                divergent = top.divergent as f64,
                round_trips = ladder.round_trips as f64,
                rejection = by_pair(|pair| pair.rejection),
                up = by_pair(|pair| pair.bridge[0]),
                down = by_pair(|pair| pair.bridge[1])
            )
        });
        list!(totals = List::from_values(totals), shared = list!(betas = betas, tunings = tunings))
    }
}

fn run<K: Kernel<Level<Target>> + Send>(
    kernel: &Robj,
    starts: &[Vec<f64>],
    plan: &Robj,
    workers: &Workers,
    new_target: impl Fn(f64) -> Target,
    new_kernel: impl Fn() -> K,
) -> Result<List> {
    let new_rung = |beta| (new_target(beta), new_kernel());
    let references = kernel.list("references").values().map(|saved| read_reference(&saved));
    let mut legs: Vec<_> = references.zip(FIRST_PAIRS).map(|(own, n)| Leg::new(own, n)).collect();
    let shared = plan.optional("resume").map(|state| state.field("shared"));
    if let Some(shared) = &shared {
        for (leg, betas) in legs.iter_mut().zip(shared.list("betas").values()) {
            leg.betas = betas.as_real_vector().ok_or_else(damaged)?;
        }
    }
    let (moves, interrupt) = (kernel.number("moves") as u64, workers.interrupt());
    let mut chains = tempering::new_chains(&legs, starts, moves, plan.seed(), interrupt, &new_rung);
    if let Some(shared) = &shared {
        for chain in &mut chains {
            let mut rungs = chain.model.rungs.iter_mut().zip(shared.list("tunings").values());
            rungs.try_for_each(|(rung, tuning)| restore_tuning(rung, &tuning))?;
        }
    }
    let family = Tempering { legs, warmup: plan.number("warmup") as u64, new_rung };
    run_piece(&mut chains, family, plan, workers)
}

// The references, and a position for each chain to start at. `search` is from R's `plan_search()`,
// with the pilot's draws.
#[extendr]
fn rust_plan_ladder(search: Robj, chains: f64) -> Robj {
    respond(|| {
        let mut pilot = Exploration::new(search);
        let modes = pilot.search()?;
        if pilot.draws.is_empty() {
            return Err(Error::improper("The log density drew the chains onto their bounds"));
        }
        let mut references = vec![NormalMixture::wide(&pilot.draws, &modes)];
        references.extend((!modes.is_empty()).then(|| NormalMixture::fitted(&modes)));
        let (chains, count) = (chains as usize, pilot.draws.len());
        let starts = (1..=chains).flat_map(|at| &pilot.draws[(at * count).div_ceil(chains) - 1]);
        Ok(list!(
            references = List::from_values(references.iter().map(save_reference)),
            positions = starts.copied().collect::<Vec<_>>(),
            search = pilot.report(&modes)
        ))
    })
}

// `routines` are the `log_density` and its `lenient` twin.
#[extendr]
fn rust_temper(routines: Robj, constraints: Robj, kernel: Robj, plan: Robj) -> Robj {
    respond(|| {
        let (workers, transform) =
            (host::workers(plan.count("threads"))?, read_transform(&constraints));
        let (n, interrupt) = (transform.dimension(), workers.interrupt());
        let positions = kernel.numbers("positions");
        let starts: Vec<_> =
            positions.chunks(n).take(plan.count("chains")).map(Vec::from).collect();
        let target = |beta: f64| {
            let density = if beta == 1.0 {
                Lenient::strict(&routines.field("log_density"), interrupt)
            } else {
                Lenient::new(&routines.field("lenient"), true, interrupt)
            };
            Transformed::new(density, transform.clone())
        };
        match kernel.text("kind").as_str() {
            "nuts" => {
                run(&kernel, &starts, &plan, &workers, target, no_u_turns(&kernel, n, interrupt))
            }
            "hamiltonian" => {
                run(&kernel, &starts, &plan, &workers, target, hamiltonians(&kernel, n, interrupt))
            }
            _ => run(&kernel, &starts, &plan, &workers, target, random_walks(&kernel, n)),
        }
    })
}

extendr_module! {
    mod tempering;
    fn rust_plan_ladder;
    fn rust_temper;
}
