//! Loops compiled for the best instruction set of the CPU that runs them.
//!
//! Kernels are plain branch-free scalar code, which the compiler vectorises once for each
//! instruction set. Results are reproducible on a machine; their last bits differ between CPUs
//! with and without fused multiply-add.

pub(crate) mod elementary;
mod gamma;
mod normal;
mod slices;

pub use elementary::ROUNDER;
use multiversion::{multiversion, target::target_cfg_f};
pub(crate) use slices::{all_within, apply};
pub use slices::{axpy, dot, exp_shifted, log_sum_exp, max, min, sum};

/// What a dispatched loop knows about its instruction set. It is a constant after inlining.
#[derive(Clone, Copy, Debug)]
pub struct Isa {
    fused: bool,
    /// Whether vectors of integers can be rotated in one instruction.
    pub(crate) rotates: bool,
}

impl Isa {
    /// The instruction set of code outside [`dispatch`].
    pub const BASELINE: Self =
        Self { fused: cfg!(any(target_arch = "aarch64", target_feature = "fma")), rotates: false };

    /// `a * b + c`, fused only where the hardware does it: `f64::mul_add` is a slow call elsewhere.
    #[inline(always)]
    pub fn mul_add(self, a: f64, b: f64, c: f64) -> f64 {
        if self.fused { a.mul_add(b, c) } else { a * b + c }
    }

    /// The polynomial with these coefficients, from the constant term up.
    #[inline(always)]
    pub(crate) fn polynomial<const N: usize>(self, x: f64, coefficients: &[f64; N]) -> f64 {
        let mut value = coefficients[N - 1];
        for i in 2..N + 1 {
            value = self.mul_add(value, x, coefficients[N - i]);
        }
        value
    }

    /// As [`Isa::polynomial`], in 2 or 4 interleaved chains: less latency, slightly more rounding.
    #[inline(always)]
    pub(crate) fn interleaved<const CHAINS: usize, const N: usize>(
        self,
        x: f64,
        coefficients: &[f64; N],
    ) -> f64 {
        let power = if CHAINS == 2 { x * x } else { (x * x) * (x * x) };
        let mut chains = [0.0; CHAINS];
        for i in 1..N + 1 {
            let (chain, coefficient) = (&mut chains[(N - i) % CHAINS], coefficients[N - i]);
            *chain =
                if i <= CHAINS { coefficient } else { self.mul_add(*chain, power, coefficient) };
        }
        self.polynomial(x, &chains)
    }
}

/// Runs `body` compiled for AVX-512 (from Ice Lake and Zen 4), AVX2 or the baseline (which on ARM has NEON).
///
/// Only inlined code benefits, so mark the closure and all that it calls `#[inline(always)]`.
///
/// ```
/// let mut values = [1.0, 2.0, 3.0];
/// ergodic_math::simd::dispatch(
///     #[inline(always)]
///     || values.iter_mut().for_each(|value| *value *= 2.0),
/// );
/// assert_eq!(values, [2.0, 4.0, 6.0]);
/// ```
#[inline(always)]
pub fn dispatch<R>(body: impl FnOnce() -> R) -> R {
    dispatch_with(
        #[inline(always)]
        |_| body(),
    )
}

/// As [`dispatch`], for loops that use [`Isa::mul_add`] or the kernels on [`Isa`].
#[multiversion(targets(
    "x86_64+avx512f+avx512dq+avx512vl+avx512bw+avx2+fma+bmi1+bmi2",
    "x86_64+avx2+fma+bmi1+bmi2",
))]
pub fn dispatch_with<R, F: FnOnce(Isa) -> R>(body: F) -> R {
    body(Isa {
        fused: Isa::BASELINE.fused || target_cfg_f!(target_feature = "fma"),
        rotates: target_cfg_f!(target_feature = "avx512f"),
    })
}
