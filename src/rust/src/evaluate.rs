//! A log density at points that R chooses: for `as.function()`, and for integrating a prior.

use std::cell::Cell;

use ergodic_inference::{Density, Error, Result};
use ergodic_math::Rng;
use extendr_api::prelude::*;

use crate::entry::respond;
use crate::host;
use crate::routine::{Lenient, Routine};

/// Buffers kept from call to call. A call takes them and puts them back only if it succeeds, so
/// neither an interrupt nor a call from within a callback can leave them in a bad state.
type Cache = Cell<Option<Box<(Routine, Rng)>>>;

#[extendr]
fn rust_new_cache() -> Robj {
    ExternalPtr::new(Cache::default()).into()
}

// `cache` must always come with the same `routine`. `seed` starts the stream of a random density.
#[extendr]
fn rust_evaluate(cache: Robj, routine: Robj, point: &[f64], gradient: bool, seed: i32) -> Robj {
    respond(|| {
        // Pointers are null after `readRDS()`, and on another R process.
        let cache = <&ExternalPtr<Cache>>::try_from(&cache)
            .map_err(|_| Error::new("stale", "The function must be compiled again."))?;
        let mut kept = match cache.take() {
            Some(kept) => kept,
            None => {
                let mut routine = Routine::new(&routine, &host::interrupt());
                routine.use_session_stream();
                Box::new((routine, Rng::new(seed.cast_unsigned().into(), 0)))
            }
        };
        let (density, rng) = &mut *kept;
        let result = if gradient {
            let mut slope = vec![0.0; point.len()];
            let mut value = Robj::from(density.value_and_gradient(point, &mut slope, rng)?);
            value.set_attrib("gradient", slope).expect("a number can take an attribute");
            value
        } else {
            density.value(point, rng)?.into()
        };
        cache.set(Some(kept));
        Ok(result)
    })
}

// The values of a lenient routine at `point`, with its element `index`, from 1, at each of `places`.
#[extendr]
fn rust_evaluate_along(routine: Robj, point: &[f64], index: i32, places: &[f64]) -> Robj {
    respond(|| {
        let (interrupt, mut rng, mut point) = (host::interrupt(), Rng::new(0, 0), point.to_vec());
        let mut density = Lenient::new(&routine, false, &interrupt);
        let value = |&place: &f64| {
            interrupt.check()?;
            point[index as usize - 1] = place;
            density.value(&point, &mut rng)
        };
        places.iter().map(value).collect::<Result<Vec<_>>>()
    })
}

extendr_module! {
    mod evaluate;
    fn rust_new_cache;
    fn rust_evaluate;
    fn rust_evaluate_along;
}
