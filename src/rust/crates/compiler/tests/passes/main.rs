//! Tests of the optimiser and the derivative, on the interpreter.

mod generate;
mod random;

use std::sync::Arc;

use ergodic_compiler::derive::gradient;
use ergodic_compiler::ir::Program;
use ergodic_compiler::{Code, Derivatives, Engine, Executable, Extent, Fault, Instance, Signature};
use ergodic_math::Rng;

/// A program with one input and one output. Every call gets the same draws.
pub struct Function(Instance);

impl Function {
    pub fn new(value: Program, parameters: usize, derivatives: Option<Derivatives>) -> Function {
        let signature =
            Signature { inputs: vec![Extent::fixed(parameters)], output: Extent::fixed(1) };
        let code = Code { signature, value, derivatives, row_wise: false };
        Function(Arc::new(Executable::new(code, Engine::Interpreter)).instance(Arc::new(|| false)))
    }

    pub fn with_gradient(program: Program, parameters: usize) -> Function {
        let [with_value, alone] = [true, false].map(|value| gradient(&program, parameters, value));
        Function::new(program, parameters, Some(Derivatives { with_value, alone }))
    }

    pub fn value(&mut self, x: &[f64]) -> Result<f64, Fault> {
        let mut output = [f64::NAN];
        self.0.call(&[x], 1, &mut output, &mut Rng::new(1, 0)).map(|()| output[0])
    }

    /// The value and the gradient, which must be the same without the value.
    pub fn gradient(&mut self, x: &[f64]) -> (f64, Vec<f64>) {
        let (mut both, mut alone) = (vec![f64::NAN; x.len()], vec![f64::NAN; x.len()]);
        let value = self.0.value_and_gradient(&[x], &mut both, &mut Rng::new(1, 0)).unwrap();
        self.0.gradient(&[x], &mut alone, &mut Rng::new(1, 0)).unwrap();
        assert!(both.iter().zip(&alone).all(|(&a, &b)| close(a, b, 1e-9)), "{both:?} {alone:?}");
        (value, both)
    }
}

pub fn close(a: f64, b: f64, tolerance: f64) -> bool {
    a == b || (a - b).abs() <= tolerance * (1.0 + a.abs().min(b.abs()))
}
