//! The exact final sizes of an SIR epidemic.

use ergodic_inference::epidemic::Epidemic;
use extendr_api::prelude::*;

use crate::entry::{Fields, respond};
use crate::filter::into_r;
use crate::host;

// The chance of each of `sizes` under its own rates. A run of equal rates shares one recursion, so
// R sorts by them.
#[extendr]
fn rust_final_size_chances(sizes: &[f64], beta: &[f64], gamma: &[f64], people: Robj) -> Robj {
    respond(|| {
        let workers = host::workers(0)?;
        let [population, infected, recovered] =
            ["population", "infected", "recovered"].map(|name| people.count(name));
        let cases: Vec<_> = sizes.iter().zip(beta.iter().zip(gamma)).collect();
        let mut chances = Vec::with_capacity(sizes.len());
        for run in cases.chunk_by(|a, b| a.1 == b.1) {
            let (&beta, &gamma) = run[0].1;
            let sizes = run.iter().map(|&(&size, _)| size as usize);
            let epidemic = Epidemic { beta, gamma, population, infected, recovered };
            let all =
                epidemic.final_sizes(sizes.clone().max().unwrap_or(0), workers.interrupt())?;
            chances.extend(sizes.map(|size| all[size]));
        }
        into_r(chances)
    })
}

extendr_module! {
    mod epidemic;
    fn rust_final_size_chances;
}
