//! Gibbs sampling over users' updates.

use ergodic_inference::gibbs::{Conditionals, Sweep, Walk};
use ergodic_inference::mcmc::{self, Chain};
use ergodic_inference::updates::Update;
use ergodic_inference::{Error, Result};
use ergodic_math::Rng;
use extendr_api::prelude::*;

use crate::chains::{read_transform, report};
use crate::entry::{Fields, respond};
use crate::host;
use crate::routine::Routine;
use crate::unfinished::keep_draws;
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
        let (length, thin) = (plan.count("draws"), plan.number("thin") as u64);
        let mut draws = host::allocate(length * starts.len(), &plan.list("attributes"))?;
        let output = draws.as_real_slice_mut().expect("the draws are doubles");
        workers.progress().begin("Warming up", warmup * chains.len() as u64);
        workers.for_each(&mut chains, |_, chain| {
            (0..warmup).try_for_each(|_| chain.counted_step(workers.interrupt()).map(drop))
        })?;
        keep_draws(mcmc::sample(&mut chains, length, thin, output, &workers), &draws, &mut chains)?;

        let by_walk = |count: fn(&Walk) -> u64| -> Vec<f64> {
            let walks = chains.iter().flat_map(|chain| chain.kernel.walks.iter().flatten());
            walks.map(|walk| count(walk) as f64).collect()
        };
        let walks = list!(
            proposed = by_walk(|walk| walk.proposed),
            accepted = by_walk(|walk| walk.accepted),
            undefined = by_walk(|walk| walk.undefined)
        );
        Ok(list!(run = report(draws, &mut chains), walks = walks))
    })
}

extendr_module! {
    mod gibbs;
    fn rust_gibbs;
}
