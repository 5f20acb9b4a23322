//! Standard draws a block at a time, by transformations that need no rejection and no table.

use super::xoshiro::{LANES, Xoshiro};
use super::{POOL, Standard};
use crate::simd::elementary::at_most;
use crate::simd::{Isa, dispatch_with};
use std::f64::consts::FRAC_PI_2;

const BELOW_ONE: f64 = 1.0 - f64::EPSILON / 2.0;

/// The top 52 bits as a number in `[1, 2)`.
#[inline(always)]
fn one_to_two(bits: u64) -> f64 {
    f64::from_bits(bits >> 12 | 1f64.to_bits())
}

#[inline(always)]
fn uniform(bits: u64) -> f64 {
    one_to_two(bits) - BELOW_ONE
}

/// Uses all 64 bits, so that the tail is right out to a probability of `2^-64`.
#[inline(always)]
fn exponential(isa: Isa, bits: u64) -> f64 {
    const STEP: f64 = 1.0 / (1u128 << 64) as f64;
    -isa.log_ordinary(at_most(isa.mul_add(bits as f64, STEP, STEP / 2.0), BELOW_ONE))
}

/// Box and Muller's pair. The angle lies in one quarter of the circle; spare bits choose which.
#[inline(always)]
fn normal_pair(isa: Isa, exponential: f64, bits: u64) -> (f64, f64) {
    let radius = (2.0 * exponential).sqrt();
    let (sin, cos) = isa.sin_cos_reduced((one_to_two(bits) - 1.5) * FRAC_PI_2);
    let radius = f64::from_bits(radius.to_bits() ^ (bits >> 11) << 63);
    let (x, y) = if bits & 1 << 10 == 0 { (cos, sin) } else { (sin, cos) };
    (radius * x, radius * y)
}

/// Stores raw bits in `block`, for a transformation in place.
#[inline(always)]
fn fill_bits(isa: Isa, generator: &mut Xoshiro<LANES>, block: &mut [f64; POOL]) {
    // Without a vector instruction for it, a rotation is vectorised only if it is disguised.
    let width = std::hint::black_box(u64::BITS);
    let rotate = |x: u64, by: u32| {
        if isa.rotates { x.rotate_left(by) } else { x << by | x.wrapping_shr(width - by) }
    };
    let mut local = *generator;
    for vector in block.as_chunks_mut::<LANES>().0 {
        let bits = local.step_with(rotate);
        for lane in 0..LANES {
            vector[lane] = f64::from_bits(bits[lane]);
        }
    }
    *generator = local;
}

#[inline(always)]
fn transform(isa: Isa, kind: Standard, block: &mut [f64; POOL]) {
    match kind {
        Standard::Uniform => {
            for x in block {
                *x = uniform(x.to_bits());
            }
        }
        Standard::Exponential => {
            for x in block {
                *x = exponential(isa, x.to_bits());
            }
        }
        // Two short loops overlap their iterations better than one long one.
        Standard::Normal => {
            for x in &mut block[..POOL / 2] {
                *x = exponential(isa, x.to_bits());
            }
            for i in 0..POOL / 2 {
                let j = i + POOL / 2;
                (block[i], block[j]) = normal_pair(isa, block[i], block[j].to_bits());
            }
        }
    }
}

pub fn generate(generator: &mut Xoshiro<LANES>, kind: Standard, blocks: &mut [[f64; POOL]]) {
    dispatch_with(
        #[inline(always)]
        move |isa| {
            for block in blocks {
                fill_bits(isa, generator, block);
                transform(isa, kind, block);
            }
        },
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn extreme_bits_stay_inside_the_support() {
        assert!(uniform(0) > 0.0 && uniform(u64::MAX) < 1.0);
        assert!(exponential(Isa::BASELINE, u64::MAX) > 0.0);
        assert!((exponential(Isa::BASELINE, 0) - 65.0 * 2f64.ln()).abs() < 1e-13);
    }
}
