//! Where the path of distributions to the target starts: one that can be drawn from.

use ergodic_math::Rng;

use crate::mcmc::{Kernel, Metric, Metropolis, RandomWalk, State};
use crate::modes::Gaussian;
use crate::tempering::NormalMixture;
use crate::{Density, Error, Interrupt, Result, Tempered};

/// Where the path starts. Its density need not be normalised, but must be that of its draws.
pub trait Reference: Density {
    /// False if rounding put the draw on an edge of the support, where it can have no weight.
    fn draw(&mut self, position: &mut [f64], rng: &mut Rng) -> Result<bool>;

    /// Whether the draws and the density come from the user, and so might disagree.
    fn needs_check(&self) -> bool;
}

/// A reference for a target that has no prior to draw from. It covers a mode with this mean and
/// these variances, and reaches well beyond it for others.
pub fn wide_normal(mean: Vec<f64>, variances: &[f64]) -> NormalMixture {
    let sds = variances.iter().map(|own| (9.0 * own + 100.0).sqrt()).collect();
    NormalMixture::new(vec![(1.0, Gaussian::independent(mean, sds))])
}

impl Reference for NormalMixture {
    fn draw(&mut self, position: &mut [f64], rng: &mut Rng) -> Result<bool> {
        NormalMixture::draw(self, position, rng);
        Ok(true)
    }

    fn needs_check(&self) -> bool {
        false
    }
}

/// A reference of any type. Kernels are then compiled once for all.
pub type AnyReference = Box<dyn Reference + Send>;

pub type Bridge<T> = Tempered<T, AnyReference>;

impl<T: Density> Bridge<T> {
    /// The log of the target over the reference, at a point that the reference gave or allows.
    pub(super) fn log_ratio(&mut self, point: &[f64], rng: &mut Rng) -> Result<f64> {
        let reference = self.reference.value(point, rng)?;
        if reference == f64::NEG_INFINITY || reference.is_nan() {
            return Err(mismatch("`log_prior` is not finite at a draw from `draw_prior`"));
        }
        match self.target.value(point, rng)? - reference {
            f64::INFINITY => Err(Error::improper("The log density is +Inf at a particle")),
            log_ratio => Ok(log_ratio),
        }
    }
}

impl Density for AnyReference {
    #[inline]
    fn value(&mut self, point: &[f64], rng: &mut Rng) -> Result<f64> {
        (**self).value(point, rng)
    }

    fn value_and_gradient(
        &mut self,
        point: &[f64],
        gradient: &mut [f64],
        rng: &mut Rng,
    ) -> Result<f64> {
        (**self).value_and_gradient(point, gradient, rng)
    }

    fn has_exact_gradient(&self) -> bool {
        (**self).has_exact_gradient()
    }
}

/// Enough for [`check_reference`] to see a standard deviation that is wrong by a fifth.
pub(super) const CHECKED_DRAWS: usize = 2000;

/// Checks that `draws` are from the reference's density. If they are, a reversible chain that
/// starts at one is as likely to raise any function as to lower it, which a sign test examines for
/// the density and for each coordinate.
pub(super) fn check_reference<'a>(
    density: &mut AnyReference,
    draws: impl Iterator<Item = &'a [f64]>,
    metric: Metric,
    rng: &mut Rng,
    interrupt: &Interrupt,
) -> Result<()> {
    const STEPS: usize = 20;
    const STANDARD_ERRORS: f64 = 5.5;

    let n = metric.dimension();
    let mut kernel = Metropolis::new(n, RandomWalk::new(n, Some(metric)));
    if let Some(tuning) = Kernel::<AnyReference>::tuning(&mut kernel) {
        tuning.step_size = 2.0 / (n as f64).sqrt();
    }
    // For each function: rises less falls, and rises plus falls.
    let mut counts = vec![(0.0, 0.0); n + 1];
    for draw in draws {
        interrupt.check()?;
        let mut state = State::new(draw.to_vec());
        kernel.refresh(density, &mut state, rng)?;
        let first = state.log_density;
        for _ in 0..STEPS {
            kernel.step(density, &mut state, rng)?;
        }
        let moves = state.position.iter().zip(draw).map(|(now, then)| now - then);
        for ((balance, total), change) in
            counts.iter_mut().zip(moves.chain([state.log_density - first]))
        {
            if change != 0.0 {
                (*balance, *total) = (*balance + change.signum(), *total + 1.0);
            }
        }
    }
    if counts
        .iter()
        .any(|&(balance, total): &(f64, f64)| balance.abs() > STANDARD_ERRORS * total.sqrt())
    {
        return Err(mismatch("The draws of `draw_prior` are not from the density `log_prior`"));
    }
    Ok(())
}

fn mismatch(evidence: &str) -> Error {
    let mend =
        "Make the two describe one distribution, and give `lower` or `upper` if it is cut off.";
    Error::new("prior", format!("{evidence}.\n{mend}"))
}
