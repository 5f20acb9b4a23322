//! Tests of the optimiser and the derivative, on the interpreter.

mod derivatives;
mod generate;
mod model;
mod random;
mod rows;
mod shapes;

use std::sync::Arc;

use ergodic_compiler::derive::gradient;
use ergodic_compiler::ir::Program;
use ergodic_compiler::{
    Code, Derivatives, Engine, Executable, Extent, Fault, Instance, Signature, Vectorising,
};
use ergodic_math::Rng;

/// A program with one input and one output. Every call gets the same draws.
pub struct Function(Instance);

impl Function {
    pub fn new(value: Program, parameters: usize, derivatives: Option<Derivatives>) -> Function {
        let signature =
            Signature { inputs: vec![Extent::fixed(parameters)], output: Extent::fixed(1) };
        let code = Code { signature, value, derivatives, row_wise: false };
        // Kernels would take draws in an order that depends on the shape of the loops.
        Function::running(code, Vectorising::Never)
    }

    fn running(code: Code, vectorising: Vectorising) -> Function {
        let executable = Executable::with_vectorising(code, Engine::Interpreter, vectorising);
        Function(Arc::new(executable).instance(Arc::new(|| false)))
    }

    /// The same programs, with every loop that can be a kernel made one.
    pub fn vectorised(&self) -> Function {
        Function::running(self.0.executable().code().clone(), Vectorising::Always)
    }

    pub fn with_gradient(program: Program, parameters: usize) -> Function {
        let [with_value, alone] = [true, false].map(|value| gradient(&program, parameters, value));
        Function::new(program, parameters, Some(Derivatives { with_value, alone }))
    }

    pub fn value(&mut self, x: &[f64]) -> Result<f64, Fault> {
        let mut output = [f64::NAN];
        self.0.call(&[x], 1, &mut output, &mut Rng::new(1, 0)).map(|()| output[0])
    }

    pub fn with_value(&mut self, x: &[f64]) -> Result<(f64, Vec<f64>), Fault> {
        let mut gradient = vec![f64::NAN; x.len()];
        Ok((self.0.value_and_gradient(&[x], &mut gradient, &mut Rng::new(1, 0))?, gradient))
    }

    /// The value and the gradient, which must be the same without the value.
    pub fn gradient(&mut self, x: &[f64]) -> (f64, Vec<f64>) {
        let ((value, both), mut alone) = (self.with_value(x).unwrap(), vec![f64::NAN; x.len()]);
        self.0.gradient(&[x], &mut alone, &mut Rng::new(1, 0)).unwrap();
        assert!(both.iter().zip(&alone).all(|(&a, &b)| close(a, b, 1e-9)), "{both:?} {alone:?}");
        (value, both)
    }
}

pub fn close(a: f64, b: f64, tolerance: f64) -> bool {
    a == b || (a - b).abs() <= tolerance * (1.0 + a.abs().min(b.abs()))
}
