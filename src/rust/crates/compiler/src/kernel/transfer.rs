//! Moves blocks between buffers and registers.
//!
//! Masked elements may lie outside a buffer, so every access here is tested against its capacity.

use ergodic_math::simd::ROUNDER;

use super::lanes::{Output, Stream, Vector, as_written};
use super::{Offset, Slice};
use crate::run::memory::{LANES, Memory, Span};

impl Offset {
    #[inline(always)]
    pub fn value(&self, inputs: &[f64]) -> i64 {
        let mut sum = self.constant;
        for &(input, factor) in &self.terms {
            sum = sum.wrapping_add((inputs[input] as i64).wrapping_mul(factor));
        }
        sum
    }
}

/// The part of a [`Slice`] that one block covers.
#[derive(Clone, Copy)]
pub struct Window {
    span: Span,
    first: i64,
    stride: i64,
    is_sure: bool,
}

impl Span {
    #[inline(always)]
    pub fn get(self, index: i64) -> Option<*mut f64> {
        ((index as u64) < self.capacity as u64).then(|| self.start.wrapping_add(index as usize))
    }
}

impl Window {
    /// The block starts at the iteration `from`.
    #[inline(always)]
    pub fn new(slice: &Slice, from: usize, memory: &Memory, inputs: &[f64]) -> Self {
        let stride = slice.stride.value(inputs);
        let first = slice.offset.value(inputs).wrapping_add(stride.wrapping_mul(from as i64));
        Window { span: memory.span(slice.place), first, stride, is_sure: slice.is_sure }
    }

    /// The start of `len` elements, if they are adjacent and all in the buffer.
    #[inline(always)]
    pub fn dense(self, len: usize) -> Option<*mut f64> {
        let start = self.span.get(self.first)?;
        (self.stride == 1 && len <= self.span.capacity - self.first as usize).then_some(start)
    }

    /// Where the first element would be, if all from `lowest` to `highest` past it are in the buffer.
    #[inline(always)]
    pub fn origin(self, lowest: i64, highest: i64) -> Option<*mut f64> {
        let start = self.span.get(self.first.checked_add(lowest)?)?;
        self.span.get(self.first.checked_add(highest)?)?;
        Some(start.wrapping_offset(lowest.wrapping_neg() as isize))
    }

    /// The start of `len` elements a stride apart, if they are all in the buffer.
    #[inline(always)]
    fn strided(self, len: usize) -> Option<*mut f64> {
        self.origin(0, self.stride.checked_mul(len as i64 - 1)?)
    }

    #[inline(always)]
    pub fn put(self, past_first: i64, value: f64, adds: bool) {
        if let Some(element) = self.element(past_first) {
            // SAFETY: the element is in the buffer.
            unsafe { *element = if adds { *element + value } else { value } };
        }
    }

    #[inline(always)]
    fn element(self, past_first: i64) -> Option<*mut f64> {
        let element = self.span.get(self.first.wrapping_add(past_first));
        assert!(element.is_some() || !self.is_sure, "a kernel's index is out of range");
        element
    }

    #[inline(always)]
    pub fn load(self, past_first: i64) -> f64 {
        // SAFETY: the element is in the buffer.
        self.element(past_first).map_or(0.0, |element| unsafe { *element })
    }

    /// Gives where the block can be read: in the buffer itself if possible, or else in `spare`.
    #[inline(always)]
    pub fn read(self, spare: Output) -> *const f64 {
        if let Some(start) = self.dense(spare.len.next_multiple_of(LANES)) {
            return start;
        }
        match self.dense(spare.len) {
            // SAFETY: both hold the block, and a register is not in a buffer.
            Some(start) if spare.len >= LANES => unsafe { copy(start, spare.start, spare.len) },
            _ => self.read_each(spare),
        }
        spare.start
    }

    #[inline(never)]
    fn read_each(self, out: Output) {
        match self.strided(out.len) {
            // SAFETY: the first and the last are in the buffer.
            Some(start) => {
                out.each(|at| unsafe { *start.offset(self.stride as isize * at as isize) })
            }
            None => out.each(|at| self.load(self.stride.wrapping_mul(at as i64))),
        }
    }

    /// `values` is not uniform.
    #[inline(always)]
    pub fn write(self, values: Stream, len: usize) {
        match self.dense(len) {
            Some(start) if start.cast_const() == values.start => {}
            // SAFETY: both hold the block, and elements that are written are read through no other
            // slice.
            Some(start) if len >= LANES => unsafe { copy(values.start, start, len) },
            _ => self.write_each(values, len),
        }
    }

    /// Adds `term` of each element of the streams, none of which is in this buffer.
    #[inline(always)]
    pub fn accumulate<const N: usize>(
        self,
        streams: [Stream; N],
        len: usize,
        term: impl Fn([f64; N]) -> f64,
    ) {
        let term_at = |at| term(streams.map(|stream| stream.lane(at)));
        let Some(start) = self.strided(len) else {
            let put = |at| self.put(self.stride.wrapping_mul(at as i64), term_at(at), true);
            return (0..len).for_each(put);
        };
        let whole = if self.stride == 1 { len - len % LANES } else { 0 };
        // SAFETY: those are whole vectors in the buffer.
        let old = unsafe { Stream::new(start, false) };
        Output { start, len: whole }.map_with(old, streams, |old, x| old + term(x));
        for at in whole..len {
            // SAFETY: the first and the last are in the buffer.
            unsafe { *start.offset(self.stride as isize * at as isize) += term_at(at) };
            as_written();
        }
    }

    #[inline(never)]
    fn write_each(self, values: Stream, len: usize) {
        let Some(start) = self.strided(len) else {
            let put = |at| self.put(self.stride.wrapping_mul(at as i64), values.lane(at), false);
            return (0..len).for_each(put);
        };
        for at in 0..len {
            // SAFETY: the first and the last are in the buffer.
            unsafe { *start.offset(self.stride as isize * at as isize) = values.lane(at) };
        }
    }

    #[inline(never)]
    pub fn gather(self, positions: Stream, out: Output) {
        out.each(|at| self.load(position(positions.lane(at))));
    }

    #[inline(never)]
    pub fn scatter(self, [positions, values, mask]: [Stream; 3], len: usize, adds: bool) {
        let put = |at| self.put(position(positions.lane(at)), values.lane(at), adds);
        if mask.is_uniform() && mask.lane(0) != 0.0 {
            (0..len).for_each(put);
        } else {
            (0..len).filter(|&at| mask.lane(at) != 0.0).for_each(put);
        }
    }
}

/// A whole number as an integer, by an addition, which is quicker than a saturating conversion.
/// A number too large for that, or a NaN, gives a position outside every buffer.
#[inline(always)]
fn position(whole: f64) -> i64 {
    (whole + ROUNDER).to_bits().wrapping_sub(ROUNDER.to_bits()) as i64
}

/// Copies at least a vector's elements, the last of them by a vector that overlaps the one before.
/// For a block, that is quicker than a call.
///
/// # Safety
/// Both must hold `len` elements, and must not overlap.
#[inline(always)]
unsafe fn copy(from: *const f64, to: *mut f64, len: usize) {
    for at in (0..len).step_by(LANES) {
        let at = at.min(len - LANES);
        // SAFETY: see above.
        unsafe { to.add(at).cast::<Vector>().write(from.add(at).cast::<Vector>().read()) };
    }
}
