//! The interpreter, machine code and kernels, on programs that are built directly.

mod agreement;
mod arithmetic;
mod generator;
mod limits;
mod loops;
mod randomness;

use std::sync::Arc;

use ergodic_compiler::ir::{Buf, Builder, Facts, Program, Storage};
use ergodic_compiler::{Code, Engine, Executable, Extent, Fault, Instance, Signature, Vectorising};
use ergodic_math::Rng;

type Way = (Engine, Vectorising);

/// The first is the reference: the IR's own definitions, one at a time.
const WAYS: [Way; 6] = [
    (Engine::Interpreter, Vectorising::Never),
    (Engine::Native, Vectorising::Never),
    (Engine::Interpreter, Vectorising::Always),
    (Engine::Native, Vectorising::Always),
    (Engine::Interpreter, Vectorising::WhereFaster),
    (Engine::Native, Vectorising::WhereFaster),
];

/// `body` gets the input and the output.
fn program(body: impl FnOnce(&mut Builder, Buf, Buf)) -> Program {
    let mut builder = Builder::new(Vec::new(), true);
    let input = builder.buffer(Storage::Input(0), Facts::UNKNOWN);
    let output = builder.buffer(Storage::Output, Facts::UNKNOWN);
    body(&mut builder, input, output);
    builder.finish()
}

fn code(input: Extent, output: Extent, body: impl FnOnce(&mut Builder, Buf, Buf)) -> Code {
    let signature = Signature { inputs: vec![input], output };
    Code { signature, value: program(body), derivatives: None, row_wise: false }
}

fn fixed(input: usize, output: usize, body: impl FnOnce(&mut Builder, Buf, Buf)) -> Code {
    code(Extent::fixed(input), Extent::fixed(output), body)
}

fn executable(code: &Code, (engine, vectorising): Way) -> Arc<Executable> {
    Arc::new(Executable::with_vectorising(code.clone(), engine, vectorising))
}

fn instance(code: &Code, way: Way) -> Instance {
    executable(code, way).instance(Arc::new(|| false))
}

fn call(instance: &mut Instance, input: &[f64], rows: usize) -> Result<Vec<f64>, Fault> {
    let mut output = vec![f64::NAN; instance.executable().signature().output.len(rows)];
    instance.call(&[input], rows, &mut output, &mut Rng::new(1, 0)).map(|()| output)
}

#[track_caller]
fn assert_gives(code: &Code, input: &[f64], rows: usize, expected: &Result<Vec<f64>, Fault>) {
    for way in WAYS {
        assert_same(&call(&mut instance(code, way), input, rows), expected, &format!("{way:?}"));
    }
}

/// Any NaN equals any other.
#[track_caller]
fn assert_same(a: &Result<Vec<f64>, Fault>, b: &Result<Vec<f64>, Fault>, context: &str) {
    let (a, b) = match (a, b) {
        (Ok(a), Ok(b)) => (a, b),
        (Err(Fault::Raised { site, values: a }), Err(Fault::Raised { site: same, values: b }))
            if site == same =>
        {
            (a, b)
        }
        _ => return assert_eq!(a.as_ref().err(), b.as_ref().err(), "{context}"),
    };
    assert_eq!(a.len(), b.len(), "{context}");
    for (at, (a, b)) in a.iter().zip(b).enumerate() {
        assert!(a == b || (a.is_nan() && b.is_nan()), "{context}: {a} and {b} at {at}");
    }
}
