//! The particles' past. Lines that have died out are dropped, so that memory grows as the number
//! of times plus the number of particles, and not as their product (Jacob, Murray and Rubenthaler
//! 2015).

use crate::{Error, Result};

/// Fewer values than this are not worth pruning.
const SMALL: usize = 1 << 20;

#[derive(Default)]
struct Generation {
    /// Rows of the generation before, in rising order.
    parents: Vec<u32>,
    /// A row for each of `parents`, stored by columns.
    values: Vec<f64>,
}

#[derive(Default)]
pub struct Genealogy {
    generations: Vec<Generation>,
    /// Generations of an earlier run, whose storage is used again.
    spare: Vec<Generation>,
    /// How many values are held, and how many the last pruning left.
    held: usize,
    left: usize,
}

impl Genealogy {
    pub fn clear(&mut self) {
        self.spare.clear();
        std::mem::swap(&mut self.spare, &mut self.generations);
        (self.held, self.left) = (0, 0);
    }

    /// Adds a generation of this shape, whose values `fill` appends. Without `parents`, each
    /// particle follows from the one in its own row.
    pub fn push(
        &mut self,
        (rows, columns): (usize, usize),
        parents: Option<&[u32]>,
        fill: impl FnOnce(&mut Vec<f64>),
    ) -> Result<()> {
        let mut generation = self.spare.pop().unwrap_or_default();
        generation.values.clear();
        generation.values.try_reserve_exact(rows * columns).map_err(|_| Error::out_of_memory())?;
        fill(&mut generation.values);
        generation.parents.clear();
        match parents {
            Some(parents) => generation.parents.extend(parents),
            None => generation.parents.extend(0..rows as u32),
        }
        self.generations.push(generation);
        self.held += rows * columns;
        // Pruning at each doubling costs a constant for each value.
        if self.held > SMALL.max(2 * self.left) {
            self.prune();
        }
        Ok(())
    }

    fn prune(&mut self) {
        for time in (1..self.generations.len()).rev() {
            let [older, newer] = &mut self.generations[time - 1..=time] else { unreachable!() };
            let mut living: Vec<u32> = Vec::new();
            for parent in &mut newer.parents {
                if living.last() != Some(parent) {
                    living.push(*parent);
                }
                *parent = living.len() as u32 - 1;
            }
            if living.len() < older.parents.len() {
                let columns = older.values.chunks_exact(older.parents.len());
                let mut values = Vec::with_capacity(living.len() * columns.len());
                for column in columns {
                    values.extend(living.iter().map(|&row| column[row as usize]));
                }
                older.values = values;
                older.parents = living.iter().map(|&row| older.parents[row as usize]).collect();
            }
        }
        self.held = self.generations.iter().map(|generation| generation.values.len()).sum();
        self.left = self.held;
    }

    /// Follows the newest generation's `rows` back, and writes their paths as an array of path by
    /// time by column. Leaves `rows` as their ancestors in the oldest generation.
    pub fn trace(&self, rows: &mut [u32], paths: &mut [f64]) {
        let (count, times) = (rows.len(), self.generations.len());
        for (time, Generation { parents, values }) in self.generations.iter().enumerate().rev() {
            for (column, values) in values.chunks_exact(parents.len()).enumerate() {
                let cells = &mut paths[(column * times + time) * count..][..count];
                for (cell, &row) in cells.iter_mut().zip(&*rows) {
                    *cell = values[row as usize];
                }
            }
            if time > 0 {
                rows.iter_mut().for_each(|row| *row = parents[*row as usize]);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use ergodic_math::Rng;

    use super::*;

    #[test]
    fn pruning_frees_memory_and_changes_no_path() {
        let (rows, times, mut rng) = (50, 300, Rng::new(1, 0));
        let (mut whole, mut pruned) = (Genealogy::default(), Genealogy::default());
        for time in 0..times {
            let mut parents: Vec<_> = (0..rows).map(|_| rng.below(rows) as u32).collect();
            parents.sort_unstable();
            let values: Vec<_> = (0..2 * rows).map(|_| rng.normal()).collect();
            for genealogy in [&mut whole, &mut pruned] {
                let parents = (time % 3 > 0).then_some(&parents[..]);
                genealogy.push((rows, 2), parents, |out| out.extend(&values)).unwrap();
            }
            if time % 7 == 0 {
                pruned.prune();
            }
        }
        let paths = [&whole, &pruned].map(|genealogy| {
            let mut paths = vec![0.0; 3 * times * 2];
            genealogy.trace(&mut [0, 17, 49], &mut paths);
            paths
        });
        assert_eq!(paths[0], paths[1]);
        assert!(pruned.held < whole.held / 5);
    }
}
