//! Several xoshiro256++ generators (Blackman and Vigna, 2021) stepped side by side.

/// The same on every CPU, so that a seed gives the same bits everywhere.
pub const LANES: usize = 8;

/// Hashes a seed, a stream number and a counter into words of state.
pub struct Seeder {
    counter: u64,
    key: u64,
}

/// SplitMix64's increment and output function.
const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;

fn mix(x: u64) -> u64 {
    let x = (x ^ x >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let x = (x ^ x >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    x ^ x >> 31
}

impl Seeder {
    pub fn new(seed: u64, stream: u64) -> Self {
        Self { counter: mix(seed), key: mix(stream.wrapping_add(GOLDEN)) }
    }

    /// Successive words differ, so no generator starts from all zeros.
    fn word(&mut self) -> u64 {
        self.counter = self.counter.wrapping_add(GOLDEN);
        mix(mix(self.counter) ^ self.key)
    }
}

/// Each of the four words of state is stored for all lanes together, as one vector.
#[derive(Clone, Copy, Debug)]
pub struct Xoshiro<const N: usize>([[u64; N]; 4]);

impl<const N: usize> Xoshiro<N> {
    pub fn new(seeder: &mut Seeder) -> Self {
        Self(std::array::from_fn(|_| std::array::from_fn(|_| seeder.word())))
    }

    #[inline(always)]
    pub fn step(&mut self) -> [u64; N] {
        self.step_with(u64::rotate_left)
    }

    /// As [`Xoshiro::step`], given a way to rotate left.
    #[inline(always)]
    pub fn step_with(&mut self, rotate: impl Fn(u64, u32) -> u64) -> [u64; N] {
        let [a, b, c, d] = &mut self.0;
        let mut out = [0; N];
        for i in 0..N {
            out[i] = rotate(a[i].wrapping_add(d[i]), 23).wrapping_add(a[i]);
            let shifted = b[i] << 17;
            c[i] ^= a[i];
            d[i] ^= b[i];
            b[i] ^= c[i];
            a[i] ^= d[i];
            c[i] ^= shifted;
            d[i] = rotate(d[i], 45);
        }
        out
    }

    pub fn words(&self) -> &[u64] {
        self.0.as_flattened()
    }

    pub fn words_mut(&mut self) -> &mut [u64] {
        self.0.as_flattened_mut()
    }

    /// A lane of zeros would stay zero for ever.
    pub fn is_live(&self) -> bool {
        (0..N).all(|lane| self.0.iter().any(|word| word[lane] != 0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_lane_gives_the_published_sequence() {
        let mut generator = Xoshiro([[1; LANES], [2; LANES], [3; LANES], [4; LANES]]);
        for expected in [41943041, 58720359, 3588806011781223, 3591011842654386] {
            assert_eq!(generator.step(), [expected; LANES]);
        }
    }
}
