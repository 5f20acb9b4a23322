//! The exact distribution of a stochastic SIR epidemic's final size.

use crate::{Interrupt, Result};

#[derive(Clone, Copy, Debug)]
pub struct Epidemic {
    pub beta: f64,
    pub gamma: f64,
    pub population: usize,
    pub infected: usize,
    pub recovered: usize,
}

impl Epidemic {
    /// The chance of each number of cases from 0 to `most`, the first ones included.
    ///
    /// It follows the chain of events, so it only adds and multiplies chances. The usual triangular
    /// system subtracts, and loses every digit in a population of a hundred.
    pub fn final_sizes(self, most: usize, interrupt: &Interrupt) -> Result<Vec<f64>> {
        let mut chances = vec![0.0; most + 1];
        if self.infected == 0 {
            chances[0] = 1.0;
            return Ok(chances);
        }
        // The chance of passing through the current number of cases, by the number of recoveries.
        let mut reach = vec![0.0; most + 1];
        reach[0] = 1.0;
        for cases in self.infected..=most.min(self.population - self.recovered) {
            interrupt.check()?;
            let force = self.beta * (self.population - self.recovered - cases) as f64;
            let removal = self.gamma * self.population as f64;
            let total = force + removal;
            let (infects, recovers) =
                if force > 0.0 { (force / total, removal / total) } else { (0.0, 1.0) };
            let mut carried = 0.0;
            for chance in &mut reach[..cases] {
                // Arithmetic on subnormal numbers is many times slower.
                let here = Some(*chance + carried).filter(|&own| own > 1e-290).unwrap_or(0.0);
                (*chance, carried) = (here * infects, here * recovers);
            }
            chances[cases] = carried;
        }
        Ok(chances)
    }
}
