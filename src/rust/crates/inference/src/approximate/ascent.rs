//! Coordinate ascent: the user's updates in turn, until they change nothing.

use ergodic_math::{Rng, simd};

use crate::updates::{StateFunction, Update};
use crate::{Interrupt, Result};

pub struct Ascent {
    pub sweeps: usize,
    pub converged: bool,
    /// The bound after each sweep, if it was given.
    pub elbo: Vec<f64>,
}

/// Sweeps until no value changes by more than `tolerance` times its size.
pub fn ascend<F: StateFunction>(
    updates: &mut [Update<F>],
    mut elbo: Option<F>,
    state: &mut [f64],
    tolerance: f64,
    most_sweeps: usize,
    interrupt: &Interrupt,
) -> Result<Ascent> {
    /// A value that tends to zero has no size of its own, so it borrows from its block's history.
    const BORROWED: f64 = 1e-6;

    let mut ascent = Ascent { sweeps: 0, converged: false, elbo: Vec::new() };
    let mut largest = vec![0.0; updates.len()];
    let mut unused = Rng::new(0, 0);
    while !ascent.converged && ascent.sweeps < most_sweeps {
        interrupt.check()?;
        ascent.converged = true;
        for (update, largest) in updates.iter_mut().zip(&mut largest) {
            update.apply_with(state, &mut unused, |old, new| {
                *largest = simd::max(new).max(-simd::min(new)).max(*largest);
                ascent.converged = ascent.converged
                    && new.iter().zip(old).all(|(new, old)| {
                        (new - old).abs() <= tolerance * (new.abs() + BORROWED * *largest)
                    });
            })?;
        }
        if let Some(elbo) = &mut elbo {
            let mut value = [0.0];
            elbo.evaluate(state, &mut value, &mut unused)?;
            ascent.elbo.extend(value);
        }
        ascent.sweeps += 1;
    }
    Ok(ascent)
}
