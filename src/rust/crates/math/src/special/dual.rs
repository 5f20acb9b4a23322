//! Forward differentiation, so that one algorithm gives a value and its shape derivatives.

use super::elementary::log1p;
use std::array::from_fn;
use std::ops::{Add, Div, Mul, Sub};

/// A number and its `N` partial derivatives. `Dual<0>` costs no more than a plain number.
#[derive(Clone, Copy, Debug)]
pub struct Dual<const N: usize> {
    pub value: f64,
    pub slopes: [f64; N],
}

impl<const N: usize> From<f64> for Dual<N> {
    fn from(value: f64) -> Self {
        Self { value, slopes: [0.0; N] }
    }
}

impl Dual<1> {
    /// The argument to differentiate in.
    pub fn variable(value: f64) -> Self {
        Self { value, slopes: [1.0] }
    }
}

impl<const N: usize> Dual<N> {
    /// A function of `self` with this value and derivative; the latter is computed only if needed.
    pub fn chain(self, value: f64, derivative: impl Fn() -> f64) -> Self {
        let slopes = self.slopes.map(|slope| if slope == 0.0 { 0.0 } else { slope * derivative() });
        Self { value, slopes }
    }

    pub fn ln(self) -> Self {
        Self { value: self.value.ln(), slopes: self.slopes.map(|slope| slope / self.value) }
    }

    pub fn log1p(self) -> Self {
        self.chain(log1p(self.value), || 1.0 / (1.0 + self.value))
    }

    pub fn exp(self) -> Self {
        let value = self.value.exp();
        self.chain(value, || value)
    }

    /// Whether adding `self` would change `total` or any of its derivatives.
    pub fn matters_to(self, total: Self) -> bool {
        let matters = |part: f64, total: f64| part.abs() > 0.25 * f64::EPSILON * total.abs();
        matters(self.value, total.value) || (0..N).any(|i| matters(self.slopes[i], total.slopes[i]))
    }
}

impl<const N: usize, T: Into<Self>> Add<T> for Dual<N> {
    type Output = Self;
    fn add(self, other: T) -> Self {
        let other = other.into();
        Self {
            value: self.value + other.value,
            slopes: from_fn(|i| self.slopes[i] + other.slopes[i]),
        }
    }
}

impl<const N: usize, T: Into<Self>> Sub<T> for Dual<N> {
    type Output = Self;
    fn sub(self, other: T) -> Self {
        let other = other.into();
        Self {
            value: self.value - other.value,
            slopes: from_fn(|i| self.slopes[i] - other.slopes[i]),
        }
    }
}

#[allow(clippy::suspicious_arithmetic_impl, reason = "the product rule")]
impl<const N: usize, T: Into<Self>> Mul<T> for Dual<N> {
    type Output = Self;
    fn mul(self, other: T) -> Self {
        let other = other.into();
        let slopes = from_fn(|i| self.slopes[i] * other.value + self.value * other.slopes[i]);
        Self { value: self.value * other.value, slopes }
    }
}

#[allow(clippy::suspicious_arithmetic_impl, reason = "the quotient rule")]
impl<const N: usize, T: Into<Self>> Div<T> for Dual<N> {
    type Output = Self;
    fn div(self, other: T) -> Self {
        let other = other.into();
        let value = self.value / other.value;
        Self {
            value,
            slopes: from_fn(|i| (self.slopes[i] - value * other.slopes[i]) / other.value),
        }
    }
}
