//! The numerical work of the package's own distributions, when R calls them.

use ergodic_inference::epidemic::Epidemic;
use ergodic_math::{Distribution, Rng};
use extendr_api::prelude::*;

use crate::entry::{Fields, respond};
use crate::host;
use crate::output::{self, into_r};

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

// `parameters` are the lower and upper bounds, the mean and the sd, each recycled and not empty.
#[extendr]
fn rust_truncated_normals(n: f64, parameters: List, seed: &[f64]) -> Robj {
    respond(|| {
        let parameters: Vec<Robj> = parameters.values().collect();
        let mut cycles = [0, 1, 2, 3]
            .map(|at| parameters[at].as_real_slice().expect("doubles").iter().copied().cycle());
        let (mut rng, workers) = (Rng::new(seed[0] as u64, seed[1] as u64), host::workers(0)?);
        let mut draws = output::allocate(n as usize, &List::new(0))?;
        for run in draws.as_real_slice_mut().expect("the draws are doubles").chunks_mut(1 << 16) {
            workers.interrupt().check()?;
            for draw in run {
                let next = cycles.each_mut().map(|cycle| cycle.next().unwrap_or(f64::NAN));
                *draw = Distribution::TruncatedNormal.draw(&mut rng, &next);
            }
        }
        Ok(draws)
    })
}

#[extendr]
fn rust_log_sum_exp(values: &[f64]) -> f64 {
    ergodic_math::log_sum_exp(values)
}

extendr_module! {
    mod distributions;
    fn rust_truncated_normals;
    fn rust_log_sum_exp;
    fn rust_final_size_chances;
}
