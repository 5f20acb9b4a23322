//! R's generator, set from the stream of whatever calls a function in R. Like compiled code, a
//! callback then depends only on its inputs and that stream, so a chain gives the same draws
//! whether it runs in one piece or in many, here or in another process.

use ergodic_inference::Result;
use ergodic_math::Rng;
use extendr_ffi::{
    INTEGER, INTEGER_ELT, R_GlobalEnv, R_NilValue, R_SeedsSymbol, Rf_allocVector, Rf_defineVar,
    Rf_protect, Rf_unprotect, Rf_xlength, SEXPTYPE, TYPEOF,
};

use crate::host::{Rf_eval, guarded};

/// How `.Random.seed` names the generators that R's `with_seed()` chooses.
const KINDS: i32 = 10403;
/// The Mersenne Twister's words, which follow `KINDS` and the index of the next word.
const WORDS: usize = 624;

/// The head of `.Random.seed`, which any draw changes.
type Mark = [i32; 3];

/// Calls that run under R's `with_seed()`, which puts the user's own generator back afterwards.
pub struct Stream {
    /// Setting the generator takes time, so it waits until the function is seen to draw. That
    /// changes no result: a call that draws nothing takes nothing from the caller's stream.
    draws: bool,
}

impl Stream {
    pub fn new(is_random: bool) -> Self {
        Self { draws: is_random }
    }

    /// `call` must be a function of its inputs and R's generator. It may be tried twice.
    pub fn run<T>(&mut self, rng: &mut Rng, mut call: impl FnMut() -> Result<T>) -> Result<T> {
        if !self.draws {
            let before = mark()?;
            let value = call()?;
            if mark()? == before {
                return Ok(value);
            }
            self.draws = true;
        }
        let mut advanced = rng.clone();
        let before = set_generator(&mut advanced)?;
        let value = call()?;
        if mark()? != before {
            *rng = advanced;
        }
        Ok(value)
    }
}

fn mark() -> Result<Mark> {
    let mut mark = Mark::default();
    // SAFETY: the closure only borrows, and reads within a vector of integers.
    unsafe {
        guarded(|| {
            let seed = Rf_eval(R_SeedsSymbol, R_GlobalEnv);
            if TYPEOF(seed) == SEXPTYPE::INTSXP && Rf_xlength(seed) >= 3 {
                mark = [0, 1, 2].map(|index| INTEGER_ELT(seed, index));
            }
            R_NilValue
        })?;
    }
    Ok(mark)
}

fn set_generator(rng: &mut Rng) -> Result<Mark> {
    let mut seed = [0; 2 + WORDS];
    for pair in seed.chunks_exact_mut(2) {
        let bits = rng.bits();
        (pair[0], pair[1]) = (bits as i32, (bits >> 32) as i32);
    }
    // The words are random already, so R may use them as they are. It would take index 0 for none.
    (seed[0], seed[1]) = (KINDS, 1);
    // SAFETY: the closure only borrows, and protects the vector, which has room for `seed`.
    unsafe {
        guarded(|| {
            let vector = Rf_protect(Rf_allocVector(SEXPTYPE::INTSXP, seed.len() as isize));
            INTEGER(vector).copy_from_nonoverlapping(seed.as_ptr(), seed.len());
            Rf_defineVar(R_SeedsSymbol, vector, R_GlobalEnv);
            Rf_unprotect(1);
            R_NilValue
        })?;
    }
    Ok([seed[0], seed[1], seed[2]])
}
