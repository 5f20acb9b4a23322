//! Reproducible random streams, and R's distributions on them.

mod binomials;
mod bulk;
mod continuous;
mod discrete;
mod distribution;
mod xoshiro;

pub use binomials::BINOMIAL_BATCH;
pub use distribution::Distribution;
use std::convert::Infallible;
use xoshiro::{LANES, Seeder, Xoshiro};

/// How many values a [`Pool`] holds.
pub const POOL: usize = 128;

/// The distributions that are generated in bulk.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Standard {
    /// Uniform on the open interval from 0 to 1.
    Uniform,
    /// Normal with mean 0 and variance 1.
    Normal,
    /// Exponential with rate 1; never 0.
    Exponential,
}

/// Draws waiting to be used. Generated machine code reads this layout.
#[derive(Clone, Debug)]
#[repr(C)]
pub struct Pool {
    /// The index of the next unused value; [`POOL`] when there is none.
    pub next: usize,
    pub values: [f64; POOL],
}

/// One stream of random numbers.
#[derive(Clone, Debug)]
#[repr(C)]
pub struct Rng {
    /// Indexed by `Standard as usize`.
    pub pools: [Pool; 3],
    /// Feeds the pools.
    wide: Xoshiro<LANES>,
    /// Serves single integers.
    narrow: Xoshiro<1>,
}

impl Rng {
    /// The stream with this number among the independent streams of `seed`.
    pub fn new(seed: u64, stream: u64) -> Self {
        let mut seeder = Seeder::new(seed, stream);
        Self {
            pools: [const { Pool { next: POOL, values: [0.0; POOL] } }; 3],
            wide: Xoshiro::new(&mut seeder),
            narrow: Xoshiro::new(&mut seeder),
        }
    }

    /// The next draw from a standard distribution.
    #[inline(always)]
    pub fn standard(&mut self, kind: Standard) -> f64 {
        let mut next = self.pools[kind as usize].next;
        if next >= POOL {
            self.refill(kind);
            next = 0;
        }
        let pool = &mut self.pools[kind as usize];
        pool.next = next + 1;
        pool.values[next]
    }

    /// A uniform draw from the open interval from 0 to 1.
    #[inline]
    pub fn uniform(&mut self) -> f64 {
        self.standard(Standard::Uniform)
    }

    /// A standard normal draw.
    #[inline]
    pub fn normal(&mut self) -> f64 {
        self.standard(Standard::Normal)
    }

    /// An exponential draw with rate 1.
    #[inline]
    pub fn exponential(&mut self) -> f64 {
        self.standard(Standard::Exponential)
    }

    /// Replaces a pool's values with fresh ones and sets its `next` to 0.
    #[cold]
    pub fn refill(&mut self, kind: Standard) {
        let pool = &mut self.pools[kind as usize];
        bulk::generate(&mut self.wide, kind, std::slice::from_mut(&mut pool.values));
        pool.next = 0;
    }

    /// Fills `out` with the very values that single draws would have given.
    pub fn fill(&mut self, kind: Standard, out: &mut [f64]) {
        let out = self.drain(kind, out);
        let (blocks, rest) = out.as_chunks_mut();
        if !blocks.is_empty() {
            bulk::generate(&mut self.wide, kind, blocks);
        }
        if !rest.is_empty() {
            self.refill(kind);
            self.drain(kind, rest);
        }
    }

    /// Moves waiting values to the start of `out`, and returns the part that is still unfilled.
    fn drain<'a>(&mut self, kind: Standard, out: &'a mut [f64]) -> &'a mut [f64] {
        let pool = &mut self.pools[kind as usize];
        let (filled, rest) = out.split_at_mut(out.len().min(POOL - pool.next));
        filled.copy_from_slice(&pool.values[pool.next..][..filled.len()]);
        pool.next += filled.len();
        rest
    }

    /// 64 random bits, such as the seed of further streams.
    #[inline]
    pub fn bits(&mut self) -> u64 {
        self.narrow.step()[0]
    }

    /// An unbiased index in `0..n`, for positive `n`.
    #[inline]
    pub fn below(&mut self, n: usize) -> usize {
        self.below_u64(n as u64) as usize
    }

    /// Lemire (2019), "Fast random integer generation in an interval".
    #[inline]
    fn below_u64(&mut self, n: u64) -> u64 {
        loop {
            let product = u128::from(self.bits()) * u128::from(n);
            let low = product as u64;
            if low >= n || low >= n.wrapping_neg() % n {
                return (product >> 64) as u64;
            }
        }
    }

    /// The whole state as finite doubles, for [`Rng::restore`]. The length is always the same.
    pub fn save(&self) -> Vec<f64> {
        let mut state = Vec::new();
        for &word in self.wide.words().iter().chain(self.narrow.words()) {
            state.extend([f64::from((word >> 32) as u32), f64::from(word as u32)]);
        }
        for pool in &self.pools {
            state.push(pool.next as f64);
            state.extend(pool.values);
        }
        state
    }

    /// The stream that [`Rng::save`] described, or `None` if `state` is not such a description.
    pub fn restore(state: &[f64]) -> Option<Self> {
        let whole = |x: f64| (f64::from(x as u32) == x).then_some(x as u64);
        let mut rng = Self::new(0, 0);
        let mut numbers = state.iter().copied();
        for word in rng.wide.words_mut().iter_mut().chain(rng.narrow.words_mut()) {
            *word = whole(numbers.next()?)? << 32 | whole(numbers.next()?)?;
        }
        for pool in &mut rng.pools {
            pool.next = whole(numbers.next()?).filter(|&next| next <= POOL as u64)? as usize;
            for value in &mut pool.values {
                *value = numbers.next().filter(|value| value.is_finite())?;
            }
        }
        (numbers.next().is_none() && rng.wide.is_live() && rng.narrow.is_live()).then_some(rng)
    }
}

impl rand::TryRng for Rng {
    type Error = Infallible;

    #[inline]
    fn try_next_u32(&mut self) -> Result<u32, Infallible> {
        Ok((self.bits() >> 32) as u32)
    }

    #[inline]
    fn try_next_u64(&mut self) -> Result<u64, Infallible> {
        Ok(self.bits())
    }

    fn try_fill_bytes(&mut self, bytes: &mut [u8]) -> Result<(), Infallible> {
        rand::rand_core::utils::fill_bytes_via_next_word(bytes, || self.try_next_u64())
    }
}
