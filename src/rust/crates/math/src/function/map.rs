//! Functions applied to whole slices.

use super::Function;
use crate::simd::{Isa, apply, dispatch};
use std::ops::RangeInclusive;

/// Where the kernels of the gamma family hold.
const POSITIVE: RangeInclusive<f64> = 1e-300..=f64::MAX;

/// Maps a slice of the length of the output.
type Kernel = fn(&mut [f64], &[f64]);

/// The slice form of a method of [`Isa`]. Outside a given range, a scalar function takes over.
macro_rules! kernel {
    ($method:ident $(, $range:expr, $function:ident)?) => {
        Some(|out, x| {
            apply(out, x, #[inline(always)] |isa: Isa, x| isa.$method(x));
            $(mend(out, x, $range, Function::$function);)?
        })
    };
}

/// Recomputes the elements whose argument is outside `range`.
fn mend(out: &mut [f64], x: &[f64], range: RangeInclusive<f64>, function: Function) {
    let (low, high) = range.into_inner();
    let inside = move |x: f64| (x >= low) & (x <= high);
    let count = dispatch(
        #[inline(always)]
        move || x.iter().fold(0, |count, &x| count + usize::from(inside(x))),
    );
    if count < x.len() {
        for (out, &x) in out.iter_mut().zip(x).filter(|(_, x)| !inside(**x)) {
            *out = function.eval(&[x]);
        }
    }
}

impl Function {
    fn kernel(self) -> Option<Kernel> {
        match self {
            Self::Exp => kernel!(exp),
            Self::Expm1 => kernel!(expm1),
            Self::Log => kernel!(log),
            Self::Log1p => kernel!(log1p),
            Self::Softplus => kernel!(softplus),
            Self::Logistic => kernel!(logistic),
            Self::Tanh => kernel!(tanh),
            Self::Log1mExp => kernel!(log1m_exp),
            Self::Lgamma => kernel!(lgamma_positive, POSITIVE, Lgamma),
            Self::Digamma => kernel!(digamma_positive, POSITIVE, Digamma),
            _ => None,
        }
    }

    /// Whether [`Function::map`] runs a vector kernel rather than a loop of scalar calls.
    pub fn is_vectorised(self) -> bool {
        self.kernel().is_some()
    }

    /// Applies the function elementwise. Each argument has the length of `out`, or one element.
    ///
    /// A result does not depend on its position. A vector kernel's last bits may differ from
    /// those of [`Function::eval`].
    pub fn map(self, out: &mut [f64], arguments: &[&[f64]]) {
        let arguments = &arguments[..self.arity()];
        match (self.kernel(), arguments) {
            (Some(kernel), &[&[x]]) => {
                let mut value = [0.0];
                kernel(&mut value, &[x]);
                out.fill(value[0]);
            }
            (Some(kernel), &[x]) => kernel(out, &x[..out.len()]),
            _ => {
                let mut at = [0.0; 4];
                for (i, out) in out.iter_mut().enumerate() {
                    for (slot, argument) in at.iter_mut().zip(arguments) {
                        *slot = argument[if argument.len() == 1 { 0 } else { i }];
                    }
                    *out = self.eval(&at);
                }
            }
        }
    }
}
