//! Normal approximations to a density on the unconstrained scale, and coordinate ascent.

mod ascent;
mod defensive;
mod gaussian;
mod laplace;
mod variational;

pub use ascent::{Ascent, ascend};
pub use defensive::{HeavyNoise, adapt_proposal};
pub use gaussian::Gaussian;
pub use laplace::{Laplace, NoPeak, UserMode, laplace, user_mode};
pub use variational::{Family, Step, Variational, variational};

use crate::Error;

fn undefined_start() -> Error {
    let message = "The log density or its gradient is not finite at or around `init`.\nStart \
                   elsewhere, and give `lower` or `upper` for parameters that have bounds.";
    Error::new("start", message)
}

fn unbounded() -> Error {
    Error::improper("The log density has no maximum")
}
