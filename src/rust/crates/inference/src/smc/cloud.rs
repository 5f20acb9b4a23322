//! The centre and shape of weighted points, which set the size of the moves that follow.

use nalgebra::{DMatrix, DVector};

pub struct Cloud {
    pub mean: DVector<f64>,
    pub variances: DVector<f64>,
    /// A lower Cholesky factor of the covariance, unless there are too many dimensions for one.
    pub factor: Option<DMatrix<f64>>,
}

impl Cloud {
    /// Above this dimension only variances are estimated.
    const LARGEST_DENSE: usize = 50;

    /// `None` unless the points of positive weight vary, by a finite amount, in every dimension.
    pub fn of<'a>(points: impl Iterator<Item = (&'a [f64], f64)> + Clone) -> Option<Self> {
        let points = points.filter(|&(_, weight)| weight > 0.0);
        let (origin, _) = points.clone().next()?;
        let (n, origin) = (origin.len(), DVector::from_column_slice(origin));
        let total: f64 = points.clone().map(|(_, weight)| weight).sum();
        // Sums run from one of the points, so that a constant has a variance of exactly zero.
        let (mut mean, mut deviation) = (origin.clone(), origin.clone());
        for (point, weight) in points.clone() {
            deviation.copy_from_slice(point);
            deviation -= &origin;
            mean.axpy(weight / total, &deviation, 1.0);
        }
        let mut variances = DVector::zeros(n);
        let mut covariance = (n <= Self::LARGEST_DENSE).then(|| DMatrix::zeros(n, n));
        let mut squares = 0.0;
        for (point, weight) in points {
            let share = weight / total;
            deviation.copy_from_slice(point);
            deviation -= &mean;
            squares += share * share;
            variances.cmpy(share, &deviation, &deviation, 1.0);
            if let Some(covariance) = &mut covariance {
                covariance.syger(share, &deviation, &deviation, 1.0);
            }
        }
        if !variances.iter().all(|variance| variance.is_normal()) {
            return None;
        }
        let factor = covariance.and_then(|mut covariance| {
            // Few effective points give spurious correlations, which would confine the moves.
            covariance /= 1.0 + squares * n as f64;
            covariance.set_diagonal(&variances);
            Some(covariance.cholesky()?.unpack())
        });
        Some(Self { mean, variances, factor })
    }

    pub fn scales(&self) -> DVector<f64> {
        self.variances.map(f64::sqrt)
    }
}
