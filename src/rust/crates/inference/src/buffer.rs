//! Storage for the values that a chain touches at every step.

use std::ops::{Deref, DerefMut};

use crate::vector::{Block, LANES};

const LINE: usize = 16;

/// A pair of cache lines, which processors fetch together.
#[derive(Clone, Copy)]
#[repr(C, align(128))]
struct Line([f64; LINE]);

/// A slice that shares no cache line with anything else. Short `Vec`s sit side by side on the heap,
/// so chains on different threads would keep taking lines from each other.
#[derive(Clone)]
pub struct Buffer {
    /// Never empty.
    lines: Vec<Line>,
    length: usize,
}

impl Buffer {
    pub fn zeros(length: usize) -> Self {
        Self { lines: vec![Line([0.0; LINE]); length.div_ceil(LINE).max(1)], length }
    }

    /// All `n` values. Unlike `[..n]`, it checks nothing if `n` is a small constant.
    #[inline(always)]
    pub(crate) fn values(&self, n: usize) -> &[f64] {
        // SAFETY: there is always a line.
        if n <= LINE { unsafe { &self.lines.get_unchecked(0).0[..n] } } else { &self[..n] }
    }

    #[inline(always)]
    pub(crate) fn values_mut(&mut self, n: usize) -> &mut [f64] {
        // SAFETY: as in `values`.
        if n <= LINE {
            unsafe { &mut self.lines.get_unchecked_mut(0).0[..n] }
        } else {
            &mut self[..n]
        }
    }

    /// The values, padded with zeros to whole blocks.
    #[inline(always)]
    pub(crate) fn blocks(&self) -> &[Block] {
        let count = self.length.div_ceil(LANES);
        // SAFETY: a line is two blocks, in size and alignment, and the lines cover `length`.
        unsafe { std::slice::from_raw_parts(self.lines.as_ptr().cast(), count) }
    }

    /// The padding must be left as zeros.
    #[inline(always)]
    pub(crate) fn blocks_mut(&mut self) -> &mut [Block] {
        let count = self.length.div_ceil(LANES);
        // SAFETY: as in `blocks`.
        unsafe { std::slice::from_raw_parts_mut(self.lines.as_mut_ptr().cast(), count) }
    }

    /// Copies a buffer of the same length, without a call to `memcpy` if it is short.
    #[inline(always)]
    pub(crate) fn copy_blocks(&mut self, other: &Self) {
        match (self.blocks_mut(), other.blocks()) {
            ([own], [first]) => *own = *first,
            ([own, next], [first, second]) => (*own, *next) = (*first, *second),
            (own, other) => own.copy_from_slice(other),
        }
    }
}

impl From<&[f64]> for Buffer {
    fn from(values: &[f64]) -> Self {
        let mut buffer = Self::zeros(values.len());
        buffer.copy_from_slice(values);
        buffer
    }
}

impl Deref for Buffer {
    type Target = [f64];

    #[inline(always)]
    fn deref(&self) -> &[f64] {
        // SAFETY: lines are doubles with no padding, and there are at least `length` of them.
        unsafe { std::slice::from_raw_parts(self.lines.as_ptr().cast(), self.length) }
    }
}

impl DerefMut for Buffer {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [f64] {
        // SAFETY: as in `deref`.
        unsafe { std::slice::from_raw_parts_mut(self.lines.as_mut_ptr().cast(), self.length) }
    }
}

impl std::fmt::Debug for Buffer {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.deref().fmt(formatter)
    }
}
