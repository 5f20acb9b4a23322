//! The stages, in order: translate, optimise, differentiate, lower.

use crate::front::{Failure, Obstacle, Options, Request, Translation, translate};
use crate::host::Host;
use crate::{Code, Derivatives, Engine, Executable, derive, optimise};

/// What to compile a function to.
#[derive(Clone, Copy)]
pub struct Goal {
    pub options: Options,
    /// With the derivative of its one output in its first input.
    pub gradient: bool,
    pub engine: Engine,
}

/// The code, and what each of its checks says when it fails.
pub fn compile(
    host: &mut dyn Host,
    request: &Request,
    goal: Goal,
) -> Result<(Executable, Vec<Failure>), Obstacle> {
    let Translation { program, signature, failures } = translate(host, request, goal.options)?;
    let value = optimise::optimise(program);
    let derivatives = goal.gradient.then(|| {
        let gradient = |with_value| derive::gradient(&value, signature.inputs[0].fixed, with_value);
        Derivatives { with_value: gradient(true), alone: gradient(false) }
    });
    let row_wise = signature.output.per_row > 0 && derive::row_wise(&value, &signature);
    Ok((Executable::new(Code { signature, value, derivatives, row_wise }, goal.engine), failures))
}
