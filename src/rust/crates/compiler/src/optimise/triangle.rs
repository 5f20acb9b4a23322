//! The triangular factor of a QR decomposition, updated by Householder reflections as blocks of
//! rows arrive. The matrix itself is never held.

/// Columns whose norms are within this factor of 1 have squares far from overflow and underflow.
const RANGE: f64 = 1e50;
/// A sum of squares below this is rounding error left by earlier reflections.
const NEGLIGIBLE: f64 = 1e-250;

pub struct Triangle {
    width: usize,
    /// By columns.
    entries: Vec<f64>,
    /// Whether each column has had an entry other than 0.
    filled: Vec<bool>,
}

impl Triangle {
    pub fn new(width: usize) -> Triangle {
        Triangle { width, entries: vec![0.0; width * width], filled: vec![false; width] }
    }

    pub fn column(&self, column: usize) -> &[f64] {
        &self.entries[column * self.width..][..self.width]
    }

    /// Takes in more rows, which are given by columns and are overwritten.
    pub fn absorb(&mut self, block: &mut [Vec<f64>]) {
        for (filled, column) in self.filled.iter_mut().zip(&*block) {
            *filled = *filled || column.iter().any(|&x| x != 0.0);
        }
        for row in 0..self.width {
            let (pivot, later) = block[row..].split_first_mut().expect("a column for each row");
            let below = dot(pivot, pivot);
            if below < NEGLIGIBLE {
                continue;
            }
            let diagonal = &mut self.entries[row * self.width + row];
            let norm = (*diagonal * *diagonal + below).sqrt().copysign(*diagonal);
            // The reflection's vector is `head` above `pivot`.
            let head = *diagonal + norm;
            *diagonal = -norm;
            for (column, values) in (row + 1..).zip(later) {
                let entry = &mut self.entries[column * self.width + row];
                let share = (head * *entry + dot(pivot, values)) / (norm * head);
                *entry -= share * head;
                values.iter_mut().zip(&*pivot).for_each(|(value, x)| *value -= share * x);
            }
        }
    }

    /// Whether the data were finite, and of a size that the reflections can be trusted with.
    pub fn is_sound(&self) -> bool {
        (0..self.width).all(|at| {
            let norm = dot(self.column(at), self.column(at)).sqrt();
            !self.filled[at] || (RANGE.recip()..RANGE).contains(&norm)
        })
    }
}

/// With separate running sums, which the compiler can keep in vectors.
fn dot(a: &[f64], b: &[f64]) -> f64 {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<8>(), b.as_chunks::<8>());
    let mut sums = [0.0; 8];
    for (a, b) in a.iter().zip(b) {
        sums = std::array::from_fn(|lane| sums[lane] + a[lane] * b[lane]);
    }
    sums.into_iter().chain(a_rest.iter().zip(b_rest).map(|(a, b)| a * b)).sum()
}
