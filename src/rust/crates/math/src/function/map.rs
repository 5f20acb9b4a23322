//! Functions applied to whole slices.

use super::Function;
use crate::simd::elementary::ROUNDER;
use crate::simd::{Isa, all_within, apply, dispatch_with};
use crate::special::arithmetic;
use std::ops::RangeInclusive;

const POSITIVE: RangeInclusive<f64> = 1e-300..=f64::MAX;
const ANGLES: RangeInclusive<f64> = -1e5..=1e5;
/// Elements handled together, so that a second pass finds them in the first-level cache.
const BLOCK: usize = 1024;

/// Maps a slice of the length of the output.
type Kernel = fn(&mut [f64], &[f64]);

/// The slice form of a method of [`Isa`].
macro_rules! kernel {
    ($method:ident) => {
        |out: &mut [f64], x: &[f64]| {
            apply(
                out,
                x,
                #[inline(always)]
                |isa: Isa, x| isa.$method(x),
            )
        }
    };
    // Outside the range, the scalar function takes over.
    ($method:ident in $range:ident else $function:ident) => {
        |out, x| {
            kernel!($method)(out, x);
            if !all_within(x, $range) {
                for (out, &x) in out.iter_mut().zip(x).filter(|(_, x)| !$range.contains(x)) {
                    *out = Function::$function.eval(&[x]);
                }
            }
        }
    };
}

fn log(out: &mut [f64], x: &[f64]) {
    if all_within(x, POSITIVE) { kernel!(log_ordinary)(out, x) } else { kernel!(log)(out, x) }
}

/// Whole powers and square roots are left to the scalar function, whose exact results are exact.
#[inline(always)]
fn is_ordinary_power(x: f64, y: f64) -> bool {
    let is_fraction = (y + ROUNDER) - ROUNDER != y;
    (x >= *POSITIVE.start()) & (x <= *POSITIVE.end()) & (y.abs() < 8.0) & (y != 0.5) & is_fraction
}

/// `out[i] = x[i]^y[i]`, where a slice of one element is repeated.
fn pow(out: &mut [f64], x: &[f64], y: &[f64]) {
    const BLOCK: usize = 64;
    let Some((&first_x, &first_y)) = x.first().zip(y.first()) else { return };
    let (repeated_x, repeated_y) = ([first_x; BLOCK], [first_y; BLOCK]);
    for (block, out) in out.chunks_mut(BLOCK).enumerate() {
        let x = &(if x.len() == 1 { &repeated_x } else { &x[block * BLOCK..] })[..out.len()];
        let y = &(if y.len() == 1 { &repeated_y } else { &y[block * BLOCK..] })[..out.len()];
        let all_ordinary = dispatch_with(
            #[inline(always)]
            |isa| pow_ordinary(isa, out, x, y),
        );
        if !all_ordinary {
            for i in (0..out.len()).filter(|&i| !is_ordinary_power(x[i], y[i])) {
                out[i] = arithmetic::pow(x[i], y[i]);
            }
        }
    }
}

/// Returns whether the kernel held for every element.
#[inline(always)]
fn pow_ordinary(isa: Isa, out: &mut [f64], x: &[f64], y: &[f64]) -> bool {
    let mut all = true;
    for ((out, &x), &y) in out.iter_mut().zip(x).zip(y) {
        *out = isa.pow_ordinary(x, y);
        all &= is_ordinary_power(x, y);
    }
    all
}

impl Function {
    fn kernel(self) -> Option<Kernel> {
        Some(match self {
            Self::Exp => kernel!(exp),
            Self::Expm1 => kernel!(expm1),
            Self::Log => log,
            Self::Log1p => kernel!(log1p),
            Self::Softplus => kernel!(softplus),
            Self::Logistic => kernel!(logistic),
            Self::Tanh => kernel!(tanh),
            Self::Log1mExp => kernel!(log1m_exp),
            Self::Pnorm => kernel!(normal_cdf),
            Self::LogPnorm => kernel!(normal_log_cdf),
            Self::Lgamma => kernel!(lgamma_positive in POSITIVE else Lgamma),
            Self::Digamma => kernel!(digamma_positive in POSITIVE else Digamma),
            Self::Sin => kernel!(sin_ordinary in ANGLES else Sin),
            Self::Cos => kernel!(cos_ordinary in ANGLES else Cos),
            _ => return None,
        })
    }

    /// Whether [`Function::map`] runs a vector kernel rather than a loop of scalar calls.
    pub fn is_vectorised(self) -> bool {
        self == Self::Pow || self.kernel().is_some()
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
            (Some(kernel), &[x]) => {
                let x = &x[..out.len()];
                out.chunks_mut(BLOCK).zip(x.chunks(BLOCK)).for_each(|(out, x)| kernel(out, x));
            }
            (_, &[x, y]) if self == Self::Pow => pow(out, x, y),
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
