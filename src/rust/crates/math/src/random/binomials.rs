//! Many binomial draws at once, each with its own parameters, as a step of a stochastic
//! compartment model needs. The methods are those of single draws, but every lane does the same
//! work, so that nothing waits on a mispredicted branch.

use super::discrete::{Hat, SEARCH_BELOW};
use super::{Distribution, Rng, Standard};
use crate::simd::{self, Isa};

/// How many draws [`Rng::binomials`] makes at most.
pub const BINOMIAL_BATCH: usize = 256;
/// Lanes that search together, for as long as the slowest needs.
const GROUP: usize = 16;
/// Up to this size, the acceptance test below is right to 1e-7.
const LARGEST_SIZE: f64 = 1e9;

type Column = [f64; BINOMIAL_BATCH];

/// The draws that await one method. `chances` are at most 1/2.
struct Queue {
    places: [u16; BINOMIAL_BATCH],
    sizes: Column,
    chances: Column,
    len: usize,
}

impl Queue {
    const EMPTY: Self = Self {
        places: [0; BINOMIAL_BATCH],
        sizes: [0.0; BINOMIAL_BATCH],
        chances: [0.0; BINOMIAL_BATCH],
        len: 0,
    };

    #[inline(always)]
    fn push_if(&mut self, is_wanted: bool, place: u16, size: f64, chance: f64) {
        let end = self.len % BINOMIAL_BATCH;
        (self.places[end], self.sizes[end], self.chances[end]) = (place, size, chance);
        self.len += usize::from(is_wanted);
    }

    /// The length in whole groups. The lanes beyond `len` are made harmless.
    #[inline(always)]
    fn pad(&mut self) -> usize {
        let padded = self.len.next_multiple_of(GROUP);
        self.sizes[self.len..padded].fill(0.0);
        self.chances[self.len..padded].fill(0.0);
        padded
    }

    /// Writes the `counts` to their places, and keeps the draws whose count is NaN.
    #[inline(always)]
    fn settle(&mut self, counts: &Column, out: &mut [f64]) {
        for (index, &count) in counts.iter().enumerate().take(std::mem::take(&mut self.len)) {
            let place = self.places[index];
            out[usize::from(place)] = count;
            self.push_if(count.is_nan(), place, self.sizes[index], self.chances[index]);
        }
    }
}

impl Rng {
    /// Fills `out` with draws from [`Distribution::Binomial`]. The three slices are equally long,
    /// and no longer than [`BINOMIAL_BATCH`].
    pub fn binomials(&mut self, sizes: &[f64], probs: &[f64], out: &mut [f64]) {
        assert!(
            sizes.len() == out.len() && probs.len() == out.len() && out.len() <= BINOMIAL_BATCH
        );
        simd::dispatch_with(
            #[inline(always)]
            |isa| binomials(isa, self, sizes, probs, out),
        );
    }
}

#[inline(always)]
fn binomials(isa: Isa, rng: &mut Rng, sizes: &[f64], probs: &[f64], out: &mut [f64]) {
    let is_ordinary = |n: f64, prob: f64| {
        (0.0..=LARGEST_SIZE).contains(&n) & (n.trunc() == n) & (0.0..=1.0).contains(&prob)
    };
    let (mut small, mut large, mut ordinary) = (Queue::EMPTY, Queue::EMPTY, 0);
    for (place, (&n, &prob)) in sizes.iter().zip(probs).enumerate() {
        let p = if prob > 0.5 { 1.0 - prob } else { prob };
        let (is_ordinary, is_small) = (is_ordinary(n, prob), n * p < SEARCH_BELOW);
        small.push_if(is_ordinary & is_small, place as u16, n, p);
        large.push_if(is_ordinary & !is_small, place as u16, n, p);
        ordinary += usize::from(is_ordinary);
    }

    let [mut first, mut second, mut counts] = [[0.0; BINOMIAL_BATCH]; 3];
    while small.len > 0 {
        let padded = small.pad();
        rng.fill(Standard::Uniform, &mut first[..padded]);
        search(isa, &small, &first[..padded], &mut counts);
        small.settle(&counts, out);
    }
    while large.len > 0 {
        let padded = large.pad();
        rng.fill(Standard::Uniform, &mut first[..padded]);
        rng.fill(Standard::Uniform, &mut second[..padded]);
        for lane in 0..padded {
            let (n, p) = (large.sizes[lane], large.chances[lane]);
            counts[lane] = attempt(isa, n, p, first[lane] - 0.5, second[lane]);
        }
        large.settle(&counts, out);
    }

    for ((count, &n), &prob) in out.iter_mut().zip(sizes).zip(probs) {
        *count = if prob > 0.5 { n - *count } else { *count };
    }
    if ordinary < out.len() {
        for ((count, &n), &prob) in out.iter_mut().zip(sizes).zip(probs) {
            if !is_ordinary(n, prob) {
                *count = Distribution::Binomial.draw(rng, &[n, prob]);
            }
        }
    }
}

/// Inversion by search up from zero. A count is NaN if rounding left its uniform beyond the mass.
#[inline(always)]
fn search(isa: Isa, queue: &Queue, uniforms: &[f64], counts: &mut Column) {
    /// No mean that is searched has any mass this far out.
    const STEPS: usize = 96;
    const STRIDE: usize = 4;
    const RECIPROCALS: [f64; STEPS] = {
        let (mut reciprocals, mut k) = ([0.0; STEPS], 0);
        while k < STEPS {
            reciprocals[k] = 1.0 / (k + 1) as f64;
            k += 1;
        }
        reciprocals
    };

    let parameters =
        queue.sizes.as_chunks::<GROUP>().0.iter().zip(queue.chances.as_chunks::<GROUP>().0);
    let groups = uniforms.as_chunks::<GROUP>().0.iter().zip(counts.as_chunks_mut::<GROUP>().0);
    for ((&(mut left), counts), (&(mut trials), p)) in groups.zip(parameters) {
        let [mut mass, mut odds, mut count] = [[0.0; GROUP]; 3];
        for lane in 0..GROUP {
            mass[lane] = isa.exp(trials[lane] * isa.log1p(-p[lane]));
            odds[lane] = p[lane] / (1.0 - p[lane]);
        }
        for reciprocals in RECIPROCALS.as_chunks::<STRIDE>().0 {
            for reciprocal in reciprocals {
                for lane in 0..GROUP {
                    left[lane] -= mass[lane];
                    count[lane] += if left[lane] > 0.0 { 1.0 } else { 0.0 };
                    mass[lane] *= trials[lane] * odds[lane] * reciprocal;
                    trials[lane] -= 1.0;
                }
            }
            if !left.iter().fold(false, |is_left, &own| is_left | (own > 0.0)) {
                break;
            }
        }
        for lane in 0..GROUP {
            counts[lane] = if left[lane] > 0.0 { f64::NAN } else { count[lane] };
        }
    }
}

/// One attempt of transformed rejection, with `u` uniform around 0 and `v` uniform: a count, or NaN.
#[inline(always)]
fn attempt(isa: Isa, n: f64, p: f64, u: f64, v: f64) -> f64 {
    let (x, height) = Hat::new(n, p).propose(u, v);
    let (k, mode) = (x.floor(), ((n + 1.0) * p).floor());
    // Stirling's series. It is off by 3e-4 at a count of 0, which here has a chance below 3e-9,
    // and its error falls far faster than the chances rise.
    let tail = |x: f64| {
        let inverse = 1.0 / x;
        inverse * isa.polynomial(inverse * inverse, &[1.0 / 12.0, -1.0 / 360.0, 1.0 / 1260.0])
    };
    let (hits, misses) = (k + 1.0, n - k + 1.0);
    let (modal_hits, modal_misses) = (mode + 1.0, n - mode + 1.0);
    let log_ratio = (mode + 0.5) * isa.log_ordinary(modal_hits / hits)
        + (n - mode + 0.5) * isa.log_ordinary(modal_misses / misses)
        + (k - mode) * isa.log_ordinary(p * misses / ((1.0 - p) * hits))
        + ((tail(modal_hits) + tail(modal_misses)) - (tail(hits) + tail(misses)));
    if (k >= 0.0) & (k <= n) & (isa.log_ordinary(height) <= log_ratio) { k } else { f64::NAN }
}
