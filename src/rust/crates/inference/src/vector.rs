//! Arithmetic on one point, written once for every dimension.
//!
//! Inside [`for_dimension`], loops over slices cut to `[..n]` become straight-line code for small
//! `n` and SIMD for large. That needs everything inlined, hence the attributes.

use std::ops::{Add, AddAssign, Mul, Sub};

use ergodic_math::{Rng, Standard, simd};

pub const LANES: usize = 8;
/// The longest vector for which [`for_dimension`] has code of its own.
pub const SHORT: usize = 4;

/// One SIMD register's worth of a vector, with arithmetic lane by lane.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C, align(64))]
pub struct Block(pub [f64; LANES]);

macro_rules! lanewise {
    ($($trait:ident $method:ident),*) => {$(
        impl $trait for Block {
            type Output = Self;

            #[inline(always)]
            fn $method(mut self, other: Self) -> Self {
                for lane in 0..LANES {
                    self.0[lane] = self.0[lane].$method(other.0[lane]);
                }
                self
            }
        }
    )*};
}
lanewise!(Add add, Sub sub, Mul mul);

impl Mul<f64> for Block {
    type Output = Self;

    #[inline(always)]
    fn mul(self, scale: f64) -> Self {
        self * Self([scale; LANES])
    }
}

impl AddAssign for Block {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

/// The sum of a block's lanes.
#[inline(always)]
pub fn total(Block(lanes): Block) -> f64 {
    ((lanes[0] + lanes[4]) + (lanes[2] + lanes[6]))
        + ((lanes[1] + lanes[5]) + (lanes[3] + lanes[7]))
}

/// Calls `body(n)`, compiled separately for each small `n`.
#[inline(always)]
pub fn for_short<T>(n: usize, body: impl FnOnce(usize) -> T) -> T {
    match n {
        1 => body(1),
        2 => body(2),
        3 => body(3),
        4 => body(4),
        _ => body(n),
    }
}

/// As [`for_short`], and for each instruction set otherwise. Inside that, the choice costs nothing.
#[inline(always)]
pub fn for_dimension<T>(n: usize, body: impl FnOnce(usize) -> T) -> T {
    for_short(
        n,
        #[inline(always)]
        |n| {
            if n <= SHORT {
                body(n)
            } else {
                simd::dispatch(
                    #[inline(always)]
                    || body(n),
                )
            }
        },
    )
}

/// Reads an element of a vector of length `n`. Short vectors are written number by number, and a
/// read of two at once would stall until those writes had reached the cache.
#[inline(always)]
pub fn read(n: usize, element: &f64) -> f64 {
    // SAFETY: a reference is valid to read. Volatile reads are never merged.
    if n <= SHORT { unsafe { std::ptr::read_volatile(element) } } else { *element }
}

/// The sum of `term` over `values`, in an order that is the same on every instruction set.
#[inline(always)]
pub fn sum_of(values: &[f64], term: impl Fn(f64) -> f64) -> f64 {
    let (blocks, rest) = values.as_chunks::<LANES>();
    let total = rest.iter().map(|value| term(read(values.len(), value))).sum();
    if blocks.is_empty() {
        return total;
    }
    let mut lanes = [0.0; LANES];
    for block in blocks {
        for (lane, &value) in lanes.iter_mut().zip(block) {
            *lane += term(value);
        }
    }
    total + lanes.iter().sum::<f64>()
}

#[inline(always)]
pub fn squared_norm(values: &[f64]) -> f64 {
    sum_of(values, |value| value * value)
}

#[inline(always)]
pub fn all_finite(values: &[f64]) -> bool {
    if values.len() <= SHORT {
        // Tests of bits leave the floating-point units to the density.
        let has_room =
            |value: &f64| read(SHORT, value).to_bits() << 1 < f64::INFINITY.to_bits() << 1;
        return values.iter().all(has_room);
    }
    // Zero times an infinity or a NaN is NaN.
    sum_of(values, |value| value * 0.0) == 0.0
}

#[inline(always)]
pub fn fill_normal(values: &mut [f64], rng: &mut Rng) {
    if values.len() < LANES {
        values.iter_mut().for_each(|value| *value = rng.normal());
    } else {
        rng.fill(Standard::Normal, values);
    }
}
