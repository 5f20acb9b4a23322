//! The shape of a kernel's moves.

use ergodic_math::simd;
use nalgebra::DMatrix;

use crate::vector::{Block, LANES, read};

/// A factor L of a covariance L L': a random walk's proposal, or the inverse of a mass matrix.
///
/// Kernels keep noise and momenta standard normal and reach the model's space through L, so a
/// metric is just two products.
#[derive(Clone, Debug)]
pub enum Metric {
    Diagonal(Vec<f64>),
    /// A lower triangle by columns, and it and its transpose as the products read them.
    Dense {
        lower: Vec<f64>,
        panels: [Panels; 2],
    },
    /// `diag(scales) + left * right'`, where those two have a few columns.
    LowRank {
        scales: Vec<f64>,
        left: Vec<f64>,
        right: Vec<f64>,
    },
}

/// A square matrix cut into strips of [`LANES`] rows, each by columns, so that a product with a
/// vector needs no reduction.
#[derive(Clone, Debug)]
pub struct Panels(Vec<Block>);

impl Metric {
    pub fn identity(dimension: usize) -> Self {
        Self::Diagonal(vec![1.0; dimension])
    }

    /// From a lower Cholesky factor, by columns.
    pub fn from_factor(lower: &[f64]) -> Self {
        let n = lower.len().isqrt();
        let panels = [
            Panels::new(n, |row, column| lower[column * n + row]),
            Panels::new(n, |row, column| lower[row * n + column]),
        ];
        Self::Dense { lower: lower.to_vec(), panels }
    }

    /// `None` unless `covariance` is positive definite.
    pub fn from_covariance(covariance: DMatrix<f64>) -> Option<Self> {
        let lower = covariance.cholesky()?.unpack();
        lower.iter().all(|value| value.is_finite()).then(|| Self::from_factor(lower.as_slice()))
    }

    pub fn dimension(&self) -> usize {
        match self {
            Self::Diagonal(scales) | Self::LowRank { scales, .. } => scales.len(),
            Self::Dense { lower, .. } => lower.len().isqrt(),
        }
    }

    /// The diagonal of L L'.
    pub fn variances(&self) -> Vec<f64> {
        let n = self.dimension();
        let matrix = |values: &[f64]| DMatrix::from_column_slice(n, values.len() / n, values);
        match self {
            Self::Diagonal(scales) => scales.iter().map(|scale| scale * scale).collect(),
            Self::Dense { lower, .. } => {
                matrix(lower).row_iter().map(|row| row.norm_squared()).collect()
            }
            Self::LowRank { scales, left, right } => {
                let (left, right) = (matrix(left), matrix(right));
                let squared = &left * right.tr_mul(&right);
                let variance = |(at, scale): (usize, &f64)| {
                    let row = left.row(at);
                    scale * (scale + 2.0 * row.dot(&right.row(at))) + row.dot(&squared.row(at))
                };
                scales.iter().enumerate().map(variance).collect()
            }
        }
    }

    /// `out += scale * L * vector`.
    #[inline(always)]
    pub fn add_product(&self, out: &mut [f64], scale: f64, vector: &[f64]) {
        let n = out.len();
        match self {
            Self::Diagonal(scales) => add_elementwise(out, scale, &scales[..n], vector),
            Self::Dense { panels, .. } => panels[0].add_product::<true>(out, scale, vector),
            Self::LowRank { scales, left, right } => {
                add_low_rank(out, scale, [scales, left, right], vector);
            }
        }
    }

    /// `out += scale * L' * vector`.
    #[inline(always)]
    pub fn add_transposed_product(&self, out: &mut [f64], scale: f64, vector: &[f64]) {
        let n = out.len();
        match self {
            Self::Diagonal(scales) => add_elementwise(out, scale, &scales[..n], vector),
            Self::Dense { panels, .. } => panels[1].add_product::<false>(out, scale, vector),
            Self::LowRank { scales, left, right } => {
                add_low_rank(out, scale, [scales, right, left], vector);
            }
        }
    }
}

impl Panels {
    fn new(n: usize, element: impl Fn(usize, usize) -> f64) -> Self {
        let padded = |row, column| if row < n { element(row, column) } else { 0.0 };
        let block = |at| Block(std::array::from_fn(|lane| padded(at / n * LANES + lane, at % n)));
        Self((0..n.div_ceil(LANES) * n).map(block).collect())
    }

    /// Skips the zeros of a lower triangle, or else of an upper one.
    #[inline(always)]
    fn add_product<const IS_LOWER: bool>(&self, out: &mut [f64], scale: f64, vector: &[f64]) {
        /// Adding to this takes no instruction, unlike adding to a positive zero.
        const EMPTY_SUM: Block = Block([-0.0; LANES]);

        let n = out.len();
        for strip in 0..n.div_ceil(LANES) {
            let rows = strip * LANES..n.min((strip + 1) * LANES);
            let columns = if IS_LOWER { 0..rows.end } else { rows.start..n };
            let (blocks, last_block) = self.0[strip * n..][columns.clone()].as_chunks::<2>();
            let (values, last_value) = vector[columns].as_chunks::<2>();
            // Two sums, so that each addition need not wait for the one before.
            let (mut even, mut odd) = (EMPTY_SUM, EMPTY_SUM);
            for (blocks, values) in blocks.iter().zip(values) {
                even += blocks[0] * values[0];
                odd += blocks[1] * values[1];
            }
            if let ([block], [value]) = (last_block, last_value) {
                even += *block * *value;
            }
            let Block(sums) = (even + odd) * scale;
            for (out, sum) in out[rows].iter_mut().zip(sums) {
                *out = read(n, out) + sum;
            }
        }
    }
}

/// `scale` multiplies the metric first. A small chain waits on the vector, so that product is ready
/// by the time it arrives.
#[inline(always)]
fn add_elementwise(out: &mut [f64], scale: f64, scales: &[f64], vector: &[f64]) {
    let n = out.len();
    // Left alone, the compiler would use vectors only for runs of four blocks.
    let (blocks, out) = out.as_chunks_mut::<LANES>();
    let ((own_blocks, scales), (value_blocks, vector)) = (scales.as_chunks(), vector.as_chunks());
    for ((out, own), value) in blocks.iter_mut().zip(own_blocks).zip(value_blocks) {
        Block(*out) = Block(*out) + Block(*own) * scale * Block(*value);
        // And without this barrier, it would gather its vectors across blocks.
        std::hint::black_box(());
    }
    for ((out, own), value) in out.iter_mut().zip(scales).zip(vector) {
        *out = read(n, out) + (scale * own) * read(n, value);
    }
}

#[inline(never)]
fn add_low_rank(out: &mut [f64], scale: f64, [scales, left, right]: [&[f64]; 3], vector: &[f64]) {
    simd::dispatch(
        #[inline(always)]
        || add_elementwise(out, scale, scales, vector),
    );
    for (left, right) in left.chunks_exact(out.len()).zip(right.chunks_exact(out.len())) {
        simd::axpy(out, scale * simd::dot(right, vector), left);
    }
}
