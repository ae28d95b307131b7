//! Conjugate gradients and BiCGStab.
//!
//! Both find a *correction* to the first guess, so that a failure leaves that as it was.

use std::fmt;
use std::panic::Location;

use super::convergence::{Limits, Monitor, SolveReport, limits};
use super::unknowns::Unknowns;
use crate::comm::Call;
use crate::error::err;
use crate::grid::{AnyField, Caller, Constraint, Side};
use crate::{Field, OnGrid, Operand, Real, Result};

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

/// A solver of `A u = f` for a linear operator of your own. It keeps its work fields between solves.
///
/// The operator is a closure that assigns `A p` to `out`. It is first given `u` itself, and then fields whose
/// walls are those of `u` with their values set to 0. All have their ghosts filled. Inner products are
/// weighted by volume and exact, so the iterates have the same bits on any ranks and any device.
///
/// ```
/// use ferrogrid::prelude::{Accuracy::Second, *};
///
/// # let world = World::init()?;
/// let grid = Grid::builder([Axis::cells(32, 0.0..1.0); 2]).build(&world, &world.device()?)?;
/// let mut u = grid.field::<f64>()?.with_boundaries(Boundary::dirichlet(0.0))?;
/// // Advection and diffusion, with a source of 1.
/// let mut solver = Krylov::bicgstab().tolerance(1e-10);
/// solver.solve(&mut u, 1.0, |out, p| out.assign(5.0 * p.d1(0, Second) - p.laplacian(Second)))?;
/// assert!((5.0 * u.d1(0, Second) - u.laplacian(Second) - 1.0).rms()? < 2e-10);
/// # Ok::<(), ferrogrid::Error>(())
/// ```
#[must_use = "nothing is solved before `solve`"]
pub struct Krylov<T: Real, const N: usize> {
    is_symmetric: bool,
    limits: Limits,
    work: Vec<Field<T, N>>,
}

impl<T: Real, const N: usize> Krylov<T, N> {
    /// Conjugate gradients, for an operator and a preconditioner that are symmetric and positive definite.
    /// They take five work fields.
    pub fn cg() -> Self {
        Self {
            is_symmetric: true,
            limits: Limits::new::<T>(10_000),
            work: Vec::new(),
        }
    }

    /// BiCGStab, for any operator that can be inverted. It takes eight work fields, and applies the operator
    /// and the preconditioner twice in each iteration. It ends only on a residual that it has computed afresh.
    pub fn bicgstab() -> Self {
        Self {
            is_symmetric: false,
            ..Self::cg()
        }
    }

    limits!("10,000");

    /// Improves `u` until it solves `A u = f`, and fills its ghosts. Collective.
    ///
    /// # Errors
    ///
    /// On every rank, and with `u` as it was: for a NaN or an infinity, if it
    /// [does not converge](crate::Error::residuals), if `u` has a manual wall or a rule, or covers only a box,
    /// or if `f` does not fit it. Also for the errors of the operator.
    #[track_caller]
    pub fn solve<'a>(
        &mut self,
        u: &mut Field<T, N>,
        f: impl Operand<'a, N, OnGrid, Element = T>,
        operator: impl FnMut(&mut Field<T, N>, &Field<T, N>) -> Result<()>,
    ) -> Result<SolveReport> {
        self.solve_preconditioned(u, f, operator, |out, residual| out.assign(residual))
    }

    /// As [`solve`](Self::solve), with a closure that assigns a guess at `A⁻¹ r` to `out`. That guess must be
    /// linear in `r`. `out` has the walls of a correction, and holds any finite values.
    ///
    /// # Errors
    ///
    /// As for that, and for those of the preconditioner.
    #[track_caller]
    pub fn solve_preconditioned<'a>(
        &mut self,
        u: &mut Field<T, N>,
        f: impl Operand<'a, N, OnGrid, Element = T>,
        mut operator: impl FnMut(&mut Field<T, N>, &Field<T, N>) -> Result<()>,
        mut preconditioner: impl FnMut(&mut Field<T, N>, &Field<T, N>) -> Result<()>,
    ) -> Result<SolveReport> {
        let (at, unknowns, limits) = (Location::caller(), Unknowns::of(u), self.limits);
        let arguments = format_args!("{limits:?} and symmetry {}", self.is_symmetric);
        u.grid()
            .world()
            .meet::<u8>(Call::new("`solve`").with(arguments).only_at(at), &[])?;
        limits.check(at)?;
        let f = unknowns.right_hand_side(f.into_expr(), at)?;
        // After a failure they may hold NaNs, and are not put back.
        let mut work = self.work_for(u, at)?;
        let mut monitor = Monitor::new(limits, unknowns.norm(&f)?, at)?;

        let ([correction, direction, image, residual, guess], more) =
            work.split_first_chunk_mut().expect("there are five");
        u.refresh(u.time())?;
        operator(image, u)?;
        residual.assign(unknowns.only(f - &*image))?;
        let mut preconditioner = Given {
            residual,
            guess,
            apply: &mut preconditioner,
        };
        let mut iteration = Iteration {
            unknowns: &unknowns,
            monitor: &mut monitor,
            operator: &mut operator,
            correction,
            direction,
            image,
        };
        match more {
            [shadow, second, first] => {
                iteration.bicgstab(&mut preconditioner, [shadow, second, first])
            }
            _ => iteration.conjugate_gradients(&mut preconditioner, |_| Ok(())),
        }?;
        u.update_and_exchange(|u| unknowns.only(u + &work[0]))?;
        self.work = work;
        Ok(monitor.report())
    }

    fn work_for(&mut self, u: &Field<T, N>, at: Caller) -> Result<Vec<Field<T, N>>> {
        u.grid().check_covered_by(u, "the solve", at)?;
        for (axis, side) in (0..N).flat_map(|axis| Side::BOTH.map(|side| (axis, side))) {
            if let Constraint::Unknown(kind) = u.constraint(axis, side) {
                return Err(err!(
                    Unsupported,
                    "the solve at {at} cannot tell what a correction does at Side::{side:?} of axis {axis}, where the \
                     field has {kind}. Give it one of the other conditions"
                ));
            }
        }
        let mut work = std::mem::take(&mut self.work);
        work.retain(|field| field.grid() == u.grid());
        while work.len() < if self.is_symmetric { 5 } else { 8 } {
            work.push(u.grid().field()?);
        }
        work.iter_mut()
            .for_each(|field| field.take_homogeneous_walls(u));
        Ok(work)
    }
}

impl<T: Real, const N: usize> fmt::Debug for Krylov<T, N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "Krylov({}, {:?})",
            if self.is_symmetric { "CG" } else { "BiCGStab" },
            self.limits
        )
    }
}

/// A user's preconditioner.
struct Given<'a, T: Real, const N: usize> {
    residual: &'a mut Field<T, N>,
    guess: &'a mut Field<T, N>,
    apply: &'a mut Apply<'a, T, N>,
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
                return Err(monitor.failure(match energy <= 0.0 {
true => "The preconditioner is not positive definite, or the problem is singular but for rounding, as with a tiny α",
false => "The operator is not positive definite, as −∇² is and ∇² is not, or rounding allows no more",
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
    fn bicgstab(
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
                    return Err(monitor.failure("Rounding allows no less: raise the tolerance, or take `f64` or a better preconditioner"));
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
