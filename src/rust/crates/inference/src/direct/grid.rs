//! A box cut into equal cells, each of which stands for the density at its centre.

use ergodic_math::{Rng, simd};

use crate::{Density, Error, Result, Workers, replicate};

/// Cells are numbered as in an R array: the first axis varies fastest.
pub struct Grid {
    /// The centres along each axis.
    pub axes: Vec<Vec<f64>>,
    pub widths: Vec<f64>,
}

impl Grid {
    fn centre(&self, mut cell: usize, point: &mut [f64]) {
        for (value, axis) in point.iter_mut().zip(&self.axes) {
            *value = axis[cell % axis.len()];
            cell /= axis.len();
        }
    }

    /// Writes each cell's log density, with `-Inf` for NaN.
    pub fn evaluate<D: Density + Send>(
        &self,
        new_density: impl Fn() -> D,
        cells: &mut [f64],
        seed: u64,
        workers: &Workers,
    ) -> Result<()> {
        let first = &self.axes[0][..];
        let new_walker = || {
            let (mut density, mut point) = (new_density(), crate::Buffer::zeros(self.axes.len()));
            let (mut next_cell, mut along) = (usize::MAX, 0);
            move |cell: usize, value: &mut [f64], rng: &mut Rng| {
                // Most steps move along the first axis only, and need no division.
                if cell != next_cell || along == first.len() {
                    self.centre(cell, &mut point);
                    along = cell % first.len();
                }
                point[0] = first[along];
                (next_cell, along) = (cell + 1, along + 1);
                value[0] = density.value(&point, rng)?.max(f64::NEG_INFINITY);
                Ok(())
            }
        };
        replicate(new_walker, cells.len(), cells, seed, workers)
    }

    /// Turns log densities into probabilities, and gives the log of the integral.
    pub fn normalise(&self, cells: &mut [f64]) -> Result<f64> {
        let log_total = simd::log_sum_exp(cells);
        if log_total == f64::NEG_INFINITY {
            let message = "The density is zero or undefined at every point of the grid.\nMove \
                           `from` and `to` to where it is positive.";
            return Err(Error::new("grid", message));
        }
        if !log_total.is_finite() {
            let message = "The density is infinite at a point of the grid.\nChange `points`, so \
                           that no cell is centred on it.";
            return Err(Error::new("grid", message));
        }
        let mut scratch = [0.0; 512];
        for run in cells.chunks_mut(scratch.len()) {
            let shares = &mut scratch[..run.len()];
            simd::exp_shifted(shares, run, log_total);
            run.copy_from_slice(shares);
        }
        Ok(log_total + self.widths.iter().map(|width| width.ln()).sum::<f64>())
    }

    /// The probability of each slice across each axis.
    pub fn marginals(&self, probabilities: &[f64]) -> Vec<Vec<f64>> {
        // Each axis is summed out once it has been read, so later ones have less to read.
        let mut rest: Option<Vec<f64>> = None;
        let marginal = |axis: &Vec<f64>| {
            let mut marginal = vec![0.0; axis.len()];
            let lines = rest.as_deref().unwrap_or(probabilities).chunks(axis.len());
            let totals = lines.map(|line| {
                simd::axpy(&mut marginal, 1.0, line);
                simd::sum(line)
            });
            rest = Some(totals.collect());
            marginal
        };
        self.axes.iter().map(marginal).collect()
    }

    /// Fills `output`, which has a column for each axis, with independent draws: a cell by its
    /// probability, then a uniform point in it, or its centre if that point has no density.
    pub fn draw<D: Density + Send>(
        &self,
        new_density: impl Fn() -> D,
        probabilities: &[f64],
        output: &mut [f64],
        seed: u64,
        workers: &Workers,
    ) -> Result<()> {
        let cells = Cumulative::new(probabilities);
        let new_sampler = || {
            let (mut density, cells) = (new_density(), &cells);
            move |_: usize, point: &mut [f64], rng: &mut Rng| {
                let cell = cells.find(rng.uniform());
                self.centre(cell, point);
                for (value, width) in point.iter_mut().zip(&self.widths) {
                    *value += width * (rng.uniform() - 0.5);
                }
                if !density.value(point, rng)?.is_finite() {
                    self.centre(cell, point);
                }
                Ok(())
            }
        };
        replicate(new_sampler, output.len() / self.axes.len(), output, seed, workers)
    }
}

/// Running totals at the end of each short run of cells, which take a fraction of their memory.
struct Cumulative<'a> {
    probabilities: &'a [f64],
    totals: Vec<f64>,
}

impl<'a> Cumulative<'a> {
    const RUN: usize = 16;

    fn new(probabilities: &'a [f64]) -> Self {
        let totals = probabilities.chunks(Self::RUN).scan(0.0, |total, run| {
            *total += run.iter().sum::<f64>();
            Some(*total)
        });
        Self { probabilities, totals: totals.collect() }
    }

    /// The cell at this quantile, which never has a probability of zero.
    fn find(&self, share: f64) -> usize {
        let goal = share * self.totals[self.totals.len() - 1];
        let run = self.totals.partition_point(|&total| total < goal);
        let mut total = if run == 0 { 0.0 } else { self.totals[run - 1] };
        let mut found = run * Self::RUN;
        let cells = (found..).zip(&self.probabilities[found..]).take(Self::RUN);
        for (cell, &probability) in cells {
            if probability > 0.0 && total < goal {
                found = cell;
            }
            total += probability;
        }
        found
    }
}
