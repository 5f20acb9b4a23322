//! The normal that matches a density's mode and its curvature there.
//!
//! Curvature comes from differences, which are accurate only on the density's own scale. So it is
//! measured along axes that are rescaled from pass to pass, until they are standard deviations.

use ergodic_math::Rng;
use nalgebra::{DMatrix, DVector};

use super::gaussian::{Factor, Gaussian};
use super::{unbounded, undefined_start};
use crate::optimise::{Ending, maximise};
use crate::{Density, Interrupt, Result, Transform, Transformed};

const ITERATIONS: usize = 2000;
const PASSES: usize = 15;
/// In standard deviations.
const STEP: f64 = 1e-3;
/// An axis this much longer than the parameters' own scales is flat, to within rounding.
const LONGEST_AXIS: f64 = 1e7;

/// Why the highest point found has no normal approximation.
#[derive(Clone, Debug, PartialEq)]
pub enum NoPeak {
    /// The density does not fall along a direction that involves these coordinates.
    Flat(Vec<usize>),
    /// The density is undefined just beside the point.
    Edge,
    NotQuadratic,
    Unbounded,
}

pub struct Laplace {
    pub point: Vec<f64>,
    pub value: f64,
    pub normal: std::result::Result<Gaussian, NoPeak>,
    pub evaluations: u64,
}

struct Surface<'a> {
    density: &'a mut dyn Density,
    rng: &'a mut Rng,
    interrupt: &'a Interrupt,
    evaluations: u64,
}

impl Surface<'_> {
    fn value(&mut self, point: &DVector<f64>) -> Result<f64> {
        self.interrupt.check()?;
        self.evaluations += 1;
        self.density.value(point.as_slice(), self.rng)
    }

    fn value_and_gradient(&mut self, point: &[f64], gradient: &mut [f64]) -> Result<f64> {
        self.interrupt.check()?;
        self.evaluations += 1;
        self.density.value_and_gradient(point, gradient, self.rng)
    }

    /// The values a step ahead of `point` and a step behind.
    fn sides(&mut self, point: &DVector<f64>, step: &DVector<f64>) -> Result<(f64, f64)> {
        Ok((self.value(&(point + step))?, self.value(&(point - step))?))
    }

    /// The value, and the slope along each of the `axes`. Those are NaN outside the support.
    fn slopes(&mut self, point: &DVector<f64>, axes: &DMatrix<f64>) -> Result<(f64, DVector<f64>)> {
        let (value, found) = self.derivatives(point, axes)?;
        Ok((value, if self.density.has_exact_gradient() { axes.tr_mul(&found) } else { found }))
    }

    /// As [`slopes`](Self::slopes), but an exact gradient is left as it is.
    fn derivatives(
        &mut self,
        point: &DVector<f64>,
        axes: &DMatrix<f64>,
    ) -> Result<(f64, DVector<f64>)> {
        let mut slopes = DVector::zeros(point.len());
        let value = if self.density.has_exact_gradient() {
            self.value_and_gradient(point.as_slice(), slopes.as_mut_slice())?
        } else {
            for (slope, axis) in slopes.iter_mut().zip(axes.column_iter()) {
                let (ahead, behind) = self.sides(point, &(axis * STEP))?;
                *slope = (ahead - behind) / (2.0 * STEP);
            }
            self.value(point)?
        };
        Ok((value, slopes * if value.is_finite() { 1.0 } else { f64::NAN }))
    }

    /// Minus the Hessian, in the coordinates of the `axes`.
    fn curvature(&mut self, point: &DVector<f64>, axes: &DMatrix<f64>) -> Result<DMatrix<f64>> {
        let mut change = axes.clone();
        for (index, axis) in axes.column_iter().enumerate() {
            let behind = self.derivatives(&(point - axis * STEP), axes)?.1;
            change.set_column(index, &(behind - self.derivatives(&(point + axis * STEP), axes)?.1));
        }
        if self.density.has_exact_gradient() {
            change = axes.transpose() * change;
        }
        Ok((change.transpose() + change) / (4.0 * STEP))
    }

    fn climb_along(&mut self, point: &mut DVector<f64>, axes: &DMatrix<f64>) -> Result<Ending> {
        let mut moves = DVector::zeros(point.len());
        let mut objective = |moves: &[f64], slopes: &mut [f64]| {
            let there = &*point + axes * DVector::from_column_slice(moves);
            let (value, found) = self.slopes(&there, axes)?;
            slopes.copy_from_slice(found.as_slice());
            Ok(value)
        };
        let climb = maximise(&mut objective, moves.as_mut_slice(), ITERATIONS, 1e-10)?;
        *point += axes * moves;
        Ok(climb.ending)
    }

    /// Roughly how far one coordinate moves before the density bends by a half; `None` if it never
    /// does.
    fn scale(&mut self, point: &DVector<f64>, value: f64, index: usize) -> Result<Option<f64>> {
        let mut step = DVector::zeros(point.len());
        let mut is_too_long = |length: f64| -> Result<bool> {
            step[index] = length;
            let (ahead, behind) = self.sides(point, &step)?;
            let bend = value - 0.5 * (ahead + behind);
            Ok(bend.is_nan() || bend.abs() > 1.0)
        };
        let first = point[index].abs().max(1.0);
        let mut length = first;
        while !is_too_long(length)? {
            length *= 4.0;
            if length > 1e30 * first {
                return Ok(None);
            }
        }
        while length > 1e-100 && is_too_long(length)? {
            length /= 4.0;
        }
        Ok(Some(length))
    }

    /// Polishes `point`, which is near a maximum, and gives the normal there.
    fn peak(&mut self, point: &mut DVector<f64>) -> Result<std::result::Result<Gaussian, NoPeak>> {
        let n = point.len();
        let (value, mut scales) = (self.value(point)?, point.clone());
        for index in 0..n {
            match self.scale(point, value, index)? {
                Some(scale) => scales[index] = scale,
                None => return Ok(Err(NoPeak::Flat(vec![index]))),
            }
        }
        let mut axes = DMatrix::from_diagonal(&scales);
        let mut log_volume = scales.iter().map(|scale| scale.ln()).sum();

        for _ in 0..PASSES {
            let curvature = self.curvature(point, &axes)?;
            if !curvature.iter().all(|entry| entry.is_finite()) {
                return Ok(Err(NoPeak::Edge));
            }
            let is_standard = (&curvature - DMatrix::identity(n, n)).amax() < 0.01;
            let saddle = standardise(&mut axes, &mut log_volume, curvature);
            if let Some(coordinates) = flat_coordinates(&axes, &scales) {
                return Ok(Err(NoPeak::Flat(coordinates)));
            }
            if let Some(index) = saddle {
                *point += axes.column(index) * 0.1;
            }
            let slopes = self.slopes(point, &axes)?.1;
            if saddle.is_none() && slopes.amax() < 0.01 {
                *point += &axes * &slopes;
                if is_standard && slopes.amax() < 1e-5 {
                    if !self.is_quadratic(point, &axes)? {
                        break;
                    }
                    let factor = Factor::Dense(axes);
                    return Ok(Ok(Gaussian { mean: point.clone(), factor, log_volume }));
                }
            } else if self.climb_along(point, &axes)? == Ending::Unbounded {
                return Ok(Err(NoPeak::Unbounded));
            }
        }
        Ok(Err(NoPeak::NotQuadratic))
    }

    /// Whether the curvature still holds over a step much longer than the one that measured it. At
    /// a kink or a flat top, it is an artefact of that step.
    fn is_quadratic(&mut self, point: &DVector<f64>, axes: &DMatrix<f64>) -> Result<bool> {
        const LONGER: f64 = 30.0 * STEP;

        let value = self.value(point)?;
        for axis in axes.column_iter() {
            let (ahead, behind) = self.sides(point, &(axis * LONGER))?;
            let curvature = (2.0 * value - ahead - behind) / (LONGER * LONGER);
            if !(0.3..3.0).contains(&curvature) {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

/// Changes `axes` so that this curvature becomes the identity, as far as its signs allow. Gives an
/// axis along which the density curves upwards, if there is one.
fn standardise(
    axes: &mut DMatrix<f64>,
    log_volume: &mut f64,
    curvature: DMatrix<f64>,
) -> Option<usize> {
    if let Some(cholesky) = curvature.clone().cholesky() {
        let (lower, mut rows) = (cholesky.unpack(), axes.transpose());
        lower.solve_lower_triangular_unchecked_mut(&mut rows);
        *axes = rows.transpose();
        *log_volume -= lower.diagonal().iter().map(|pivot| pivot.ln()).sum::<f64>();
        return None;
    }
    let mut eigen = curvature.symmetric_eigen();
    for (mut vector, value) in eigen.eigenvectors.column_iter_mut().zip(&eigen.eigenvalues) {
        let stretch = value.abs().max(1e-6).sqrt().recip();
        vector *= stretch;
        *log_volume += stretch.ln();
    }
    *axes = &*axes * eigen.eigenvectors;
    let (index, least) = eigen.eigenvalues.argmin();
    (least < -1e-3).then_some(index)
}

fn flat_coordinates(axes: &DMatrix<f64>, scales: &DVector<f64>) -> Option<Vec<usize>> {
    let reach: Vec<f64> = axes.row_iter().zip(scales).map(|(row, own)| row.amax() / own).collect();
    let longest = ergodic_math::simd::max(&reach);
    let involved = (0..reach.len()).filter(|&index| reach[index] > 0.01 * longest);
    (longest > LONGEST_AXIS).then(|| involved.collect())
}

/// Climbs from `start` to a mode, and measures the curvature there.
pub fn laplace(
    density: &mut dyn Density,
    start: &[f64],
    rng: &mut Rng,
    interrupt: &Interrupt,
) -> Result<Laplace> {
    let mut surface = Surface { density, rng, interrupt, evaluations: 0 };
    let mut point = DVector::from_column_slice(start);
    let mut objective = |at: &[f64], gradient: &mut [f64]| surface.value_and_gradient(at, gradient);
    let normal = match maximise(&mut objective, point.as_mut_slice(), ITERATIONS, 1e-10)?.ending {
        Ending::Undefined => return Err(undefined_start()),
        Ending::Unbounded => Err(NoPeak::Unbounded),
        _ => surface.peak(&mut point)?,
    };
    let value = surface.value(&point)?;
    Ok(Laplace { point: point.data.into(), value, normal, evaluations: surface.evaluations })
}

impl NoPeak {
    /// The error to raise, given a name for each coordinate.
    pub fn explain(&self, names: &[String]) -> crate::Error {
        let (kind, message) = match self {
            Self::Unbounded => return unbounded(),
            Self::Flat(coordinates) => {
                let mut names: Vec<_> = coordinates.iter().map(|&at| names[at].as_str()).collect();
                names.dedup();
                let more = if names.len() > 6 { " and more" } else { "" };
                let message = format!(
                    "The log density is flat along a direction that involves `{}`{more}, so it has \
                     no single mode.\nAdd a proper prior, or remove the parameter that is not \
                     identified.",
                    names[..names.len().min(6)].join("`, `")
                );
                ("flat", message)
            }
            Self::Edge => {
                let message = "The highest point is on the edge of the density's support.\nGive \
                               `lower` or `upper` for parameters that have bounds.";
                ("mode", message.to_owned())
            }
            Self::NotQuadratic => {
                let message = "The log density has no rounded peak: at the highest point found it \
                               is flat, has a kink, or goes on rising.\nCheck that every parameter \
                               is identified and has its bounds, or use `sample_posterior()`.";
                ("mode", message.to_owned())
            }
        };
        crate::Error::new(kind, message)
    }
}

/// A density on the user's scale, seen through a change of variables but without its Jacobian.
struct WithoutJacobian<'a, D> {
    density: &'a mut Transformed<D>,
    jacobian: Transformed<Uniform>,
    slope: Vec<f64>,
}

struct Uniform;

impl Density for Uniform {
    fn value(&mut self, _: &[f64], _: &mut Rng) -> Result<f64> {
        Ok(0.0)
    }

    fn value_and_gradient(&mut self, _: &[f64], gradient: &mut [f64], _: &mut Rng) -> Result<f64> {
        gradient.fill(0.0);
        Ok(0.0)
    }

    fn has_exact_gradient(&self) -> bool {
        true
    }
}

impl<D: Density> Density for WithoutJacobian<'_, D> {
    fn value(&mut self, point: &[f64], rng: &mut Rng) -> Result<f64> {
        Ok(self.density.value(point, rng)? - self.jacobian.value(point, rng)?)
    }

    fn value_and_gradient(&mut self, at: &[f64], slope: &mut [f64], rng: &mut Rng) -> Result<f64> {
        let value = self.density.value_and_gradient(at, slope, rng)?;
        let log_jacobian = self.jacobian.value_and_gradient(at, &mut self.slope, rng)?;
        ergodic_math::simd::axpy(slope, -1.0, &self.slope);
        Ok(value - log_jacobian)
    }

    fn has_exact_gradient(&self) -> bool {
        self.density.has_exact_gradient()
    }
}

/// The mode of the density as the user wrote it.
pub struct UserMode {
    pub mode: Vec<f64>,
    /// The inverse of the curvature, by columns; `None` if the mode is no rounded peak.
    pub covariance: Option<Vec<f64>>,
    pub evaluations: u64,
}

/// `found` is the [`laplace`] of `density`, from which the Jacobian moves the mode.
pub fn user_mode<D: Density>(
    density: &mut Transformed<D>,
    found: &Laplace,
    rng: &mut Rng,
    interrupt: &Interrupt,
) -> Result<UserMode> {
    let transform = density.transform().clone();
    let moved = if density.is_identity() {
        None
    } else {
        let jacobian = Transformed::new(Uniform, transform.clone());
        let mut plain = WithoutJacobian { density, jacobian, slope: found.point.clone() };
        Some(laplace(&mut plain, &found.point, rng, interrupt)?)
    };
    let peak = moved.as_ref().unwrap_or(found);
    let covariance = peak.normal.as_ref().ok().map(|normal| user_covariance(normal, &transform));
    let mode = constrained(&transform, &peak.point).data.into();
    Ok(UserMode { mode, covariance, evaluations: moved.map_or(0, |moved| moved.evaluations) })
}

fn constrained(transform: &Transform, position: &[f64]) -> DVector<f64> {
    let mut user = DVector::zeros(transform.width());
    transform.constrain(position, user.as_mut_slice());
    user
}

/// Where the gradient is zero, curvature changes variables by the first derivative alone.
fn user_covariance(normal: &Gaussian, transform: &Transform) -> Vec<f64> {
    let Factor::Dense(axes) = &normal.factor else { unreachable!("Laplace's factor is dense") };
    let mut images = DMatrix::zeros(transform.width(), axes.ncols());
    for (index, axis) in axes.column_iter().enumerate() {
        let at = |step: f64| constrained(transform, (&normal.mean + axis * step).as_slice());
        images.set_column(index, &((at(STEP) - at(-STEP)) / (2.0 * STEP)));
    }
    (&images * images.transpose()).data.into()
}
