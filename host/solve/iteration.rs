//! Conjugate gradients and BiCGStab.
//!
//! Both find a *correction* to the first guess, so that a failure leaves that as it was.

use super::convergence::Monitor;
use super::unknowns::Unknowns;
use crate::{Field, Real, Result};

const BAD_PRECONDITIONER: &str = "The preconditioner is not positive definite, or the problem is \
                                  singular but for rounding, as with a tiny α";
const BAD_OPERATOR: &str =
    "The operator is not positive definite, as −∇² is and ∇² is not, or rounding allows no more";
const ROUNDING: &str =
    "Rounding allows no less: raise the tolerance, or take `f64` or a better preconditioner";

/// Writes what an operator makes of the second field to the first.
pub(super) type Apply<'a, T, const N: usize> =
    dyn FnMut(&mut Field<T, N>, &Field<T, N>) -> Result<()> + 'a;

/// Gives the numerator and the denominator of a length, from a residual and an image.
type Fraction<'a, T, const N: usize> = dyn Fn(&Field<T, N>, &Field<T, N>) -> Result<[f64; 2]> + 'a;

/// Holds a residual, and makes a guess at the correction from that.
pub(super) trait Preconditioner<T: Real, const N: usize> {
    fn residual(&mut self) -> &mut Field<T, N>;

    /// Gives the residual and the guess.
    fn apply(&mut self) -> Result<[&Field<T, N>; 2]>;
}

/// A user's preconditioner.
pub(super) struct Given<'a, T: Real, const N: usize> {
    pub residual: &'a mut Field<T, N>,
    pub guess: &'a mut Field<T, N>,
    pub apply: &'a mut Apply<'a, T, N>,
}

impl<T: Real, const N: usize> Preconditioner<T, N> for Given<'_, T, N> {
    fn residual(&mut self) -> &mut Field<T, N> {
        self.residual
    }

    fn apply(&mut self) -> Result<[&Field<T, N>; 2]> {
        self.residual.exchange()?;
        (self.apply)(self.guess, self.residual)?;
        Ok([self.residual, self.guess])
    }
}

/// One solve. It starts from the residual of the first guess, and ends with the `correction` to that.
pub(super) struct Iteration<'a, T: Real, const N: usize> {
    pub unknowns: &'a Unknowns<N>,
    pub monitor: &'a mut Monitor,
    pub operator: &'a mut Apply<'a, T, N>,
    pub correction: &'a mut Field<T, N>,
    /// It has the walls of a correction.
    pub direction: &'a mut Field<T, N>,
    pub image: &'a mut Field<T, N>,
}

impl<T: Real, const N: usize> Iteration<'_, T, N> {
    /// `tidy` takes from a residual what no correction can remove. Rounding adds some in each iteration, which
    /// would wreck those that come down to its size.
    pub fn conjugate_gradients(
        &mut self,
        preconditioner: &mut dyn Preconditioner<T, N>,
        tidy: impl Fn(&mut Field<T, N>) -> Result<()>,
    ) -> Result<()> {
        let Self {
            unknowns,
            monitor,
            operator,
            correction,
            direction,
            image,
        } = self;
        let (mut before, mut largest) = (None, 0.0_f64);
        let half_the_digits = if size_of::<T>() == 4 { 1e-3 } else { 1e-8 };
        correction.assign(T::ZERO)?;
        loop {
            let norm = unknowns.norm(&*preconditioner.residual())?;
            if monitor.is_met(norm)? {
                return Ok(());
            }
            if norm < half_the_digits * largest {
                tidy(preconditioner.residual())?;
                largest = 0.0;
            }
            largest = largest.max(norm);
            let [residual, guess] = preconditioner.apply()?;
            let energy = unknowns.dot(residual, guess)?;
            match before.replace(energy) {
                None => direction.assign_and_exchange(unknowns.only(guess)),
                Some(before) => direction.update_and_exchange(|old| {
                    unknowns.only(old * T::from_f64(energy / before) + guess)
                }),
            }?;
            operator(image, direction)?;
            let curvature = unknowns.dot(&**direction, &**image)?;
            if !(energy + curvature).is_finite() {
                return Err(monitor.overflow());
            }
            if energy <= 0.0 || curvature <= 0.0 {
                return Err(monitor.failure(if energy <= 0.0 {
                    BAD_PRECONDITIONER
                } else {
                    BAD_OPERATOR
                }));
            }
            let length = T::from_f64(energy / curvature);
            unknowns.grid.update_all(
                [&mut **correction, preconditioner.residual()],
                |[correction, residual]| {
                    [
                        correction + &**direction * length,
                        residual - &**image * length,
                    ]
                    .map(|new| unknowns.only(new))
                },
            )?;
        }
    }

    /// With the preconditioner on the right, so that the residual is the system's own.
    pub fn bicgstab(
        &mut self,
        given: &mut Given<'_, T, N>,
        [shadow, second, first]: [&mut Field<T, N>; 3],
    ) -> Result<()> {
        let Self {
            unknowns,
            monitor,
            operator,
            correction,
            direction,
            image,
        } = self;
        let Given {
            residual,
            guess,
            apply,
        } = given;
        correction.assign(T::ZERO)?;
        first.assign(unknowns.only(&**residual))?;
        let ([mut before, mut alpha, mut omega], mut checked) = ([0.0; 3], f64::INFINITY);
        loop {
            let mut norm = unknowns.norm(&**residual)?;
            if before != 0.0 && monitor.is_small(norm) {
                // The recurrence is off by the rounding of its largest residual, which may have been huge.
                operator(image, correction)?;
                residual.assign_and_exchange(unknowns.only(&*first - &**image))?;
                (norm, before) = (unknowns.norm(&**residual)?, 0.0);
                if !monitor.is_small(norm) && norm > 0.5 * std::mem::replace(&mut checked, norm) {
                    monitor.is_met(norm)?;
                    return Err(monitor.failure(ROUNDING));
                }
            }
            if monitor.is_met(norm)? {
                return Ok(());
            }
            // Writes the image of what the preconditioner makes of `from`, and moves along that by what `length` finds.
            let mut advance = |from: Option<&Field<T, N>>,
                               residual: &mut Field<T, N>,
                               image: &mut Field<T, N>,
                               length: &Fraction<'_, T, N>| {
                apply(guess, from.unwrap_or(residual))?;
                guess.exchange()?;
                operator(image, guess)?;
                let [above, below] = length(residual, image)?;
                let length = if below == 0.0 { 0.0 } else { above / below };
                unknowns.grid.update_all_and_exchange(
                    [&mut **correction, residual],
                    |[correction, residual]| {
                        let length = T::from_f64(length);
                        [correction + &**guess * length, residual - &*image * length]
                            .map(|new| unknowns.only(new))
                    },
                )?;
                Ok::<_, crate::Error>(length)
            };
            let mut overlap = if before == 0.0 {
                0.0
            } else {
                unknowns.dot(&*shadow, &**residual)?
            };
            if overlap * alpha * omega == 0.0 {
                // The start, or a breakdown, from which it starts afresh.
                unknowns.grid.assign_all_and_exchange(
                    [&mut *shadow, &mut **direction],
                    [unknowns.only(&**residual), unknowns.only(&**residual)],
                )?;
                overlap = norm * norm;
            } else {
                let (beta, omega) = (
                    T::from_f64(overlap / before * alpha / omega),
                    T::from_f64(omega),
                );
                direction.update_and_exchange(|old| {
                    unknowns.only((old - &**image * omega) * beta + &**residual)
                })?;
            }
            before = overlap;
            alpha = advance(Some(direction), residual, image, &|_, image| {
                Ok([overlap, unknowns.dot(&*shadow, image)?])
            })?;
            omega = advance(None, residual, second, &|residual, image| {
                Ok([unknowns.dot(image, residual)?, unknowns.dot(image, image)?])
            })?;
            if alpha == 0.0 && omega == 0.0 {
                return Err(monitor.failure("BiCGStab has broken down: try another preconditioner"));
            }
        }
    }
}
