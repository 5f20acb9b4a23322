//! The shape of a kernel's moves.

use nalgebra::DMatrix;

/// A factor L of a covariance L L': a random walk's proposal, or the inverse of a mass matrix.
///
/// Kernels keep noise and momenta standard normal and reach the model's space through L, so a
/// metric is just two products.
#[derive(Clone, Debug)]
pub enum Metric {
    Diagonal(Vec<f64>),
    /// L and L', each by columns, so that neither product needs a reduction.
    Dense {
        lower: Vec<f64>,
        upper: Vec<f64>,
    },
}

impl Metric {
    pub fn identity(dimension: usize) -> Self {
        Self::Diagonal(vec![1.0; dimension])
    }

    /// From a lower Cholesky factor, by columns.
    pub fn from_factor(lower: &[f64]) -> Self {
        let n = lower.len().isqrt();
        let upper = DMatrix::from_row_slice(n, n, lower).as_slice().to_vec();
        Self::Dense { lower: lower.to_vec(), upper }
    }

    pub fn dimension(&self) -> usize {
        match self {
            Self::Diagonal(scales) => scales.len(),
            Self::Dense { lower, .. } => lower.len().isqrt(),
        }
    }

    /// The diagonal of L L'.
    pub fn variances(&self) -> Vec<f64> {
        match self {
            Self::Diagonal(scales) => scales.iter().map(|scale| scale * scale).collect(),
            Self::Dense { upper, .. } => {
                upper.chunks(self.dimension()).map(crate::vector::squared_norm).collect()
            }
        }
    }

    /// `out += scale * L * vector`.
    #[inline(always)]
    pub(super) fn add_product(&self, out: &mut [f64], scale: f64, vector: &[f64]) {
        let n = out.len();
        match self {
            Self::Diagonal(scales) => add_elementwise(out, scale, &scales[..n], vector),
            Self::Dense { lower, .. } => {
                let lower = &lower[..n * n];
                for j in 0..n {
                    add_column(&mut out[j..], scale, &lower[j * n..][j..n], vector[j]);
                }
            }
        }
    }

    /// `out += scale * L' * vector`.
    #[inline(always)]
    pub(super) fn add_transposed_product(&self, out: &mut [f64], scale: f64, vector: &[f64]) {
        let n = out.len();
        match self {
            Self::Diagonal(scales) => add_elementwise(out, scale, &scales[..n], vector),
            Self::Dense { upper, .. } => {
                let upper = &upper[..n * n];
                for j in 0..n {
                    add_column(&mut out[..j + 1], scale, &upper[j * n..][..j + 1], vector[j]);
                }
            }
        }
    }
}

// In both loops `scale` multiplies the metric first. A small chain waits on the vector, so that
// product is ready by the time it arrives.

#[inline(always)]
fn add_elementwise(out: &mut [f64], scale: f64, scales: &[f64], vector: &[f64]) {
    for ((out, own), value) in out.iter_mut().zip(scales).zip(vector) {
        *out += (scale * own) * value;
    }
}

#[inline(always)]
fn add_column(out: &mut [f64], scale: f64, column: &[f64], value: f64) {
    for (out, element) in out.iter_mut().zip(column) {
        *out += (scale * element) * value;
    }
}
