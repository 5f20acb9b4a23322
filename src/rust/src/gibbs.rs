//! Gibbs sampling over users' updates.

use ergodic_inference::gibbs::{Conditionals, Sweep, Walk};
use ergodic_inference::mcmc::{self, Chain, Warmed};
use ergodic_inference::updates::Update;
use ergodic_inference::{Error, Result, Workers};
use ergodic_math::Rng;
use extendr_api::prelude::*;

use crate::entry::{Fields, respond};
use crate::host;
use crate::piece::{Family, run_piece, warmed};
use crate::read::read_transform;
use crate::routine::Routine;
use crate::updates::read_updates;

/// Reads R's `plan_walk()`, which is `NULL` for an update that draws directly.
fn read_walk(walk: &Robj, update: &Update<Routine>, start: &[f64]) -> Result<Option<Walk>> {
    if walk.is_null() {
        return Ok(None);
    }
    let transform = read_transform(&walk.field("constraints"));
    let scales = walk.optional("scales").map(|_| walk.numbers("scales"));
    let walk = Walk::new(transform, &start[update.places.clone()], walk.flag("discrete"), scales);
    walk.map(Some).ok_or_else(|| {
        let message = format!(
            "`{}` starts on the edge of its bounds or constraints.\nMove it strictly inside them.",
            update.name
        );
        Error::new("start", message)
    })
}

type SweepChain = Chain<Conditionals<Routine>, Sweep>;

struct Gibbs {
    warmup: u64,
}

impl Family<Conditionals<Routine>, Sweep> for Gibbs {
    fn warm_up(&mut self, chains: &mut [SweepChain], workers: &Workers) -> Result<Warmed> {
        workers.progress().begin("Warming up", self.warmup * chains.len() as u64);
        mcmc::warm_up(chains, self.warmup, workers).map(|()| warmed(self.warmup))
    }

    fn describe(&self, chains: &mut [SweepChain]) -> List {
        let totals = chains.iter().map(|chain| {
            let by_walk = |count: fn(&Walk) -> u64| -> Vec<f64> {
                chain.kernel.walks.iter().flatten().map(|walk| count(walk) as f64).collect()
            };
            list!(
                proposed = by_walk(|walk| walk.proposed),
                accepted = by_walk(|walk| walk.accepted),
                undefined = by_walk(|walk| walk.undefined)
            )
        });
        list!(totals = List::from_values(totals))
    }
}

#[extendr]
fn rust_gibbs(routines: List, walks: List, plan: Robj) -> Robj {
    respond(|| {
        let workers = host::workers(plan.count("threads"))?;
        let (starts, warmup) = (plan.numbers("starts"), plan.number("warmup") as u64);
        let mut chains = Vec::new();
        for (start, stream) in starts.chunks(starts.len() / plan.count("chains")).zip(0..) {
            let updates = read_updates(&routines, workers.interrupt());
            let walks =
                walks.values().zip(&updates).map(|(walk, own)| read_walk(&walk, own, start));
            let sweep = Sweep::new(walks.collect::<Result<_>>()?, warmup);
            let rng = Rng::new(plan.seed(), stream);
            chains.push(Chain::new(Conditionals(updates), sweep, start.to_vec(), rng));
        }
        run_piece(&mut chains, Gibbs { warmup }, &plan, &workers)
    })
}

extendr_module! {
    mod gibbs;
    fn rust_gibbs;
}
