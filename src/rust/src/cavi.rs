//! Coordinate ascent over users' updates. See R/cavi.R.

use ergodic_inference::approximate::ascend;
use extendr_api::prelude::*;

use crate::entry::{Fields, respond};
use crate::host;
use crate::routine::Routine;
use crate::updates::read_updates;

// `elbo` is a prepared routine, or `NULL`.
#[extendr]
fn rust_cavi(routines: List, elbo: Robj, plan: Robj) -> Robj {
    respond(|| {
        let workers = host::workers(plan.count("threads"))?;
        let interrupt = workers.interrupt();
        let mut updates = read_updates(&routines, interrupt);
        let elbo = (!elbo.is_null()).then(|| Routine::new(&elbo, interrupt));
        let (mut state, tolerance) = (plan.numbers("start"), plan.number("tolerance"));
        let most = plan.count("max_iterations");
        let ascent =
            workers.run(|| ascend(&mut updates, elbo, &mut state, tolerance, most, interrupt))?;
        Ok(list!(
            values = state,
            iterations = ascent.sweeps as f64,
            converged = ascent.converged,
            elbo = ascent.elbo
        ))
    })
}

extendr_module! {
    mod cavi;
    fn rust_cavi;
}
