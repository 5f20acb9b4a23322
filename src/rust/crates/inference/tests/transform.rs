//! Each constraint against numerical derivatives of its own map.

use ergodic_inference::{Constraint, Density, Result, Transform, Transformed, differences};
use ergodic_math::Rng;
use nalgebra::DMatrix;

/// Each constraint with its length, and the elements whose density the user writes.
fn cases() -> Vec<(Constraint, usize, Vec<usize>)> {
    vec![
        (Constraint::Free, 2, vec![0, 1]),
        (Constraint::Above(-2.0), 2, vec![0, 1]),
        (Constraint::Below(3.0), 2, vec![0, 1]),
        (Constraint::Between(-1.0, 4.0), 4, vec![0, 1, 2, 3]),
        (Constraint::Simplex, 2, vec![0]),
        (Constraint::Simplex, 5, vec![0, 1, 2, 3]),
        (Constraint::Ordered, 3, vec![0, 1, 2]),
        (Constraint::PositiveOrdered, 3, vec![0, 1, 2]),
        (Constraint::CholeskyCorr, 16, vec![1, 2, 3, 6, 7, 11]),
        (Constraint::Covariance, 1, vec![0]),
        (Constraint::Covariance, 9, vec![0, 1, 2, 4, 5, 8]),
    ]
}

fn random_position(transform: &Transform) -> Vec<f64> {
    let mut rng = Rng::new(1, transform.width() as u64);
    (0..transform.dimension()).map(|_| rng.normal()).collect()
}

fn assert_close(got: &[f64], want: &[f64], what: impl std::fmt::Debug) {
    let is_close = got.iter().zip(want).all(|(a, b)| (a - b).abs() < 1e-6 * (1.0 + b.abs()));
    assert!(is_close && got.len() == want.len(), "{what:?}: got {got:?}, want {want:?}");
}

#[test]
fn unconstrain_inverts_constrain() {
    let transform = Transform::new(cases().into_iter().map(|(kind, length, _)| (kind, length)));
    let position = random_position(&transform);
    let mut user = vec![0.0; transform.width()];
    transform.constrain(&position, &mut user);
    assert_close(&transform.unconstrain(&user).unwrap(), &position, "round trip");
}

#[test]
fn log_jacobians_match_determinants() {
    for (constraint, length, measured) in cases() {
        let transform = Transform::new([(constraint, length)]);
        let position = random_position(&transform);
        let mut user = vec![0.0; length];
        let mut jacobian = vec![0.0; measured.len().pow(2)];
        for (row, &element) in jacobian.chunks_mut(measured.len()).zip(&measured) {
            let element_at = |at: &[f64]| {
                transform.constrain(at, &mut user);
                Ok(user[element])
            };
            differences(&position, row, element_at).unwrap();
        }
        let determinant = DMatrix::from_vec(measured.len(), measured.len(), jacobian).determinant();
        let log_jacobian = transform.constrain(&position, &mut user);
        assert_close(&[log_jacobian], &[determinant.abs().ln()], constraint);
    }
}

/// The sum of `sin(x[i] + i)`, which treats no two elements alike.
struct Waves;

impl Density for Waves {
    fn value(&mut self, point: &[f64], _: &mut Rng) -> Result<f64> {
        Ok(point.iter().zip(0..).map(|(x, i)| (x + f64::from(i)).sin()).sum())
    }

    fn value_and_gradient(&mut self, point: &[f64], out: &mut [f64], rng: &mut Rng) -> Result<f64> {
        for ((out, x), i) in out.iter_mut().zip(point).zip(0..) {
            *out = (x + f64::from(i)).cos();
        }
        self.value(point, rng)
    }

    fn has_exact_gradient(&self) -> bool {
        true
    }
}

#[test]
fn gradients_match_differences() {
    let rng = &mut Rng::new(0, 0);
    for (constraint, length, _) in cases() {
        let transform = Transform::new([(Constraint::Free, 1), (constraint, length)]);
        let position = random_position(&transform);
        let mut density = Transformed::new(Waves, transform);
        let (mut got, mut want) = (position.clone(), position.clone());
        let value = density.value_and_gradient(&position, &mut got, rng).unwrap();
        assert_eq!(value, differences(&position, &mut want, |at| density.value(at, rng)).unwrap());
        assert_close(&got, &want, constraint);
    }
}

#[test]
fn rounding_onto_an_edge_has_no_density() {
    for (constraint, length, _) in cases().into_iter().skip(1) {
        let transform = Transform::new([(constraint, length)]);
        for extreme in [-2000.0, 2000.0] {
            let position = vec![extreme; transform.dimension()];
            let log_jacobian = transform.constrain(&position, &mut vec![0.0; length]);
            assert_eq!(log_jacobian, f64::NEG_INFINITY, "{constraint:?} at {extreme}");
        }
    }
}

#[test]
fn an_edge_is_a_start_only_where_bounds_just_reject() {
    let transform = Transform::new([(Constraint::Above(0.0), 1)]);
    assert_eq!(transform.unconstrain(&[0.0]), None);
    let rejecting = transform.only_rejecting();
    assert_eq!(rejecting.unconstrain(&[0.0]), Some(vec![0.0]));
    assert_eq!(rejecting.constrain(&[-0.1], &mut [0.0]), f64::NEG_INFINITY);
}
