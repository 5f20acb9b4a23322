//! What a chain carries from step to step beyond its state, its stream and its tuning.

use ergodic_math::Rng;

use super::{Chain, Kernel};

/// Passes over a kernel's values, in order, and either notes them or puts earlier ones back. So
/// one list of them, in [`Kernel::remember`], serves both ways.
pub enum Memory<'a> {
    Noting(&'a mut Vec<f64>),
    /// What is left to put back, or `None` once it has failed to fit.
    Recalling(Option<&'a [f64]>),
}

impl Memory<'_> {
    pub fn numbers(&mut self, own: &mut [f64]) {
        match self {
            Self::Noting(notes) => notes.extend_from_slice(own),
            Self::Recalling(left) => {
                let parts = left.and_then(|left| left.split_at_checked(own.len()));
                *left = parts.map(|(first, rest)| {
                    own.copy_from_slice(first);
                    rest
                });
            }
        }
    }

    pub fn number(&mut self, own: &mut f64) {
        self.numbers(std::slice::from_mut(own));
    }

    pub fn counts<const N: usize>(&mut self, own: [&mut u64; N]) {
        for count in own {
            let mut number = *count as f64;
            self.number(&mut number);
            *count = number as u64;
        }
    }

    pub fn stream(&mut self, own: &mut Rng) {
        let mut numbers = own.save();
        self.numbers(&mut numbers);
        if let Self::Recalling(left) = self {
            match Rng::restore(&numbers) {
                Some(earlier) => *own = earlier,
                None => *left = None,
            }
        }
    }
}

impl<M, K: Kernel<M>> Chain<M, K> {
    pub fn memory(&mut self) -> Vec<f64> {
        let mut notes = Vec::new();
        self.kernel.remember(&mut self.model, &mut Memory::Noting(&mut notes));
        notes
    }

    /// Puts back a [`memory`](Self::memory), and says whether it was that of such a chain.
    pub fn recall(&mut self, notes: &[f64]) -> bool {
        let mut memory = Memory::Recalling(Some(notes));
        self.kernel.remember(&mut self.model, &mut memory);
        matches!(memory, Memory::Recalling(Some([])))
    }
}
