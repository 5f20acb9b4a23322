//! Prepares chains for a diagnostic: split in halves, and replaced by the normal scores of ranks.

use ergodic_math::Function;

/// Chains of one length, end to end.
pub(super) struct Chains {
    pub values: Vec<f64>,
    pub length: usize,
}

impl Chains {
    /// Makes each half of a chain a chain, so that a trend shows as disagreement between chains.
    /// The middle draw of an odd number is dropped.
    pub fn split(chains: &[&[f64]]) -> Self {
        let length = chains.first().map_or(0, |chain| chain.len() / 2);
        let halves = chains.iter().map(|chain| [&chain[..length], &chain[chain.len() - length..]]);
        Self { values: halves.flatten().collect::<Vec<_>>().concat(), length }
    }

    /// Replaces each value by Blom's normal score of its rank. Ties share their mean rank.
    pub fn rank_normalise(&mut self) {
        let mut order: Vec<(f64, usize)> = self.values.iter().copied().zip(0..).collect();
        order.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        let count = order.len() as f64;
        let mut below = 0.0;
        for ties in order.chunk_by(|a, b| a.0 == b.0) {
            let rank = below + (ties.len() as f64 + 1.0) / 2.0;
            let score = Function::Qnorm.eval(&[(rank - 0.375) / (count + 0.25)]);
            for &(_, index) in ties {
                self.values[index] = score;
            }
            below += ties.len() as f64;
        }
    }
}
