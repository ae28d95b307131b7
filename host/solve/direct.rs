//! Constant coefficients: transforms along the even axes, and tridiagonal solves along a stretched one.

use super::convergence::{RIGHT_HAND_SIDE, SolveReport, not_finite};
use super::operator::Operator;
use super::unknowns::Unknowns;
use crate::grid::{Caller, Constraint};
use crate::prelude::*;
use crate::tensor::Block;
use crate::{Inexact, Promote, Result};

/// The method, for modes of any type.
pub(super) trait Direct<T: Real, const N: usize>: Send {
    /// Sets `u` to the solution for walls whose values are 0. Collective.
    fn solve(
        &mut self,
        operator: &Operator<T, N>,
        u: &mut Field<T, N>,
        f: FieldExpr<'_, T, N>,
        at: Caller,
    ) -> Result<SolveReport>;
}

struct Modal<T: Real, U: Inexact, const N: usize> {
    /// Absent if the only axis is stretched.
    transform: Option<Transform<T, U, N>>,
    /// The first mode along all transformed axes, and what turns it into a mean.
    first: Block,
    scale: f64,
    /// Whether no wall holds the solution.
    floats: bool,
    solution: Solution<T, U, N>,
}

enum Solution<T: Real, U: Inexact, const N: usize> {
    /// The modes, and for each axis the eigenvalues of −∂².
    Division(Field<U, N>, Vec<FieldExpr<'static, T, N>>),
    /// A step that solves for the modes, and its α and each β.
    Lines(Box<Step>, StepField<U, N>, Vec<StepScalar<T>>),
}

/// Whether each wall of an axis is a Dirichlet one.
fn are_odd<T: Real, const N: usize>(u: &Field<T, N>, axis: usize) -> [bool; 2] {
    Side::BOTH.map(|side| u.constraint(axis, side) == Constraint::Value)
}

/// The method for fields like `u`, whose walls are of Dirichlet's or Neumann's kind. Collective.
pub(super) fn direct<T: Real, const N: usize>(u: &Field<T, N>) -> Result<Box<dyn Direct<T, N>>> {
    let (grid, axes) = (u.grid(), u.grid().axes());
    let basis = |axis: usize| match (grid.location()[axis], are_odd(u, axis)) {
        _ if axes[axis].is_periodic() => Basis::Fourier,
        (Centre, [false, false]) => Basis::Dct2,
        (Centre, [true, true]) => Basis::Dst2,
        (Centre, [false, true]) => Basis::Dct4,
        (Centre, [true, false]) => Basis::Dst4,
        (Face, [false, false]) => Basis::Dct1,
        (Face, [true, true]) => Basis::Dst1,
        (Face, [false, true]) => Basis::Dct3,
        (Face, [true, false]) => Basis::Dst3,
    };
    let even = (0..N).rev().filter(|&axis| !axes[axis].is_stretched());
    let bases = Vec::from_iter(even.map(|axis| (axis, basis(axis))));
    Ok(
        match bases.iter().any(|&(_, basis)| basis == Basis::Fourier) {
            true => Box::new(Modal::<T, Complex<T>, N>::new(u, &bases)?),
            false => Box::new(Modal::<T, T, N>::new(u, &bases)?),
        },
    )
}

impl<T: Real, U: Inexact<Abs = T> + Promote<T, Output = U>, const N: usize> Modal<T, U, N> {
    fn new(u: &Field<T, N>, bases: &[(usize, Basis)]) -> Result<Self> {
        let (grid, spacing) = (u.grid(), u.grid().spacing());
        let transform = (!bases.is_empty())
            .then(|| grid.transform(bases))
            .transpose()?;
        let spectral = transform.as_ref().map_or(grid, Transform::spectral);
        let (mut first, wavenumbers) = (spectral.lattice().whole(), spectral.positions());
        let mut eigenvalues = vec![spectral.constant(T::ZERO); N];
        for &(axis, _) in bases {
            let root = |k: &f64| {
                2.0 / spacing[axis] * ferrogrid_kernels::Real::sin(0.5 * k * spacing[axis])
            };
            eigenvalues[axis] =
                spectral.column(axis, wavenumbers[axis].iter().map(|k| root(k) * root(k)))?;
            first.shape[axis] = 1;
        }
        let modes = spectral.field()?;
        let solution = match (0..N).find(|&axis| grid.axes()[axis].is_stretched()) {
            Some(axis) => Self::lines(u, axis, modes, &eigenvalues)?,
            None => Solution::Division(modes, eigenvalues),
        };
        Ok(Self {
            scale: transform.as_ref().map_or(1.0, Transform::scale),
            floats: (0..N).all(|axis| are_odd(u, axis) == [false; 2]),
            transform,
            first,
            solution,
        })
    }

    fn lines(
        u: &Field<T, N>,
        axis: usize,
        modes: Field<U, N>,
        eigenvalues: &[FieldExpr<'static, T, N>],
    ) -> Result<Solution<T, U, N>> {
        let (lattice, spectral, are_odd) = (u.lattice(), modes.grid().clone(), are_odd(u, axis));
        let (len, free) = (lattice.axis(axis).len(), Unknowns::of(u).points.range(axis));
        // The factors of −∂² at one point: of the neighbours below and above, and of itself.
        let row = |index: usize| {
            let mut row = [0.0; 3];
            for side in Side::BOTH.into_iter().filter(|_| free.contains(&index)) {
                let mark = lattice.location(axis).mark(index as isize);
                let distance = lattice.metric(axis).width(mark + side.outward());
                let link = 1.0 / (distance * lattice.length(axis, index));
                let is_inside = index
                    .checked_add_signed(side.outward())
                    .is_some_and(|other| other < len);
                if is_inside || lattice.is_periodic(axis) {
                    row[side as usize] -= link;
                    row[2] += link;
                } else if are_odd[side as usize] {
                    row[2] += 2.0 * link;
                }
            }
            row
        };
        let [lower, upper, diagonal] =
            [0, 1, 2].map(|k| spectral.column::<T>(axis, (0..len).map(|index| row(index)[k])));
        let is_free = spectral
            .column::<T>(axis, (0..len).map(|index| f64::from(free.contains(&index))))?
            .greater(T::ZERO);
        // A line that nothing else holds is held at its first point, where its solution is then 0.
        let hold = |index: usize| {
            if index == 0 && are_odd == [false; 2] {
                row(0)[2].max(f64::MIN_POSITIVE)
            } else {
                0.0
            }
        };
        let hold = spectral.column::<T>(axis, (0..len).map(hold))?;

        let mut b = Step::builder(spectral.world());
        let (modes, parameters) = (
            b.field(modes),
            Vec::from_iter((0..=N).map(|_| b.parameter(T::ONE))),
        );
        let shift = (0..N).fold(spectral.constant(T::ZERO) + parameters[0], |sum, other| {
            sum + &eigenvalues[other] * parameters[1 + other]
        });
        let (beta, zero) = (parameters[1 + axis], spectral.constant(U::default()));
        let diagonal = (diagonal? + shift.greater(T::ZERO).select(T::ZERO, hold)) * beta + shift;
        let factors = [
            lower? * beta,
            is_free.select(diagonal, T::ONE),
            upper? * beta,
        ];
        let solved = b.solve_tridiagonal(&spectral, axis, factors, is_free.select(modes, zero));
        b.set(modes, solved);
        let mut step = b.build()?;
        step.fix_plan(0)?;
        Ok(Solution::Lines(Box::new(step), modes, parameters))
    }

    fn modes(&mut self) -> (Option<&Transform<T, U, N>>, &mut Field<U, N>) {
        let modes = match &mut self.solution {
            Solution::Division(modes, _) => modes,
            Solution::Lines(step, modes, _) => step.field_mut(*modes),
        };
        (self.transform.as_ref(), modes)
    }

    /// The mean of the first mode along the stretched axis, if there is one. Every value has a share in it.
    fn first_mean(&mut self) -> Result<f64> {
        let (first, modes) = (self.first, self.modes().1);
        let real = modes
            .expr()
            .map::<f64>(|value| value.re.cast(crate::tensor::Type::F64).into());
        Unknowns::among(modes.grid(), first).dot(&real, modes.grid().constant(1.0))
    }

    /// Takes a number from the first mode.
    fn lower_first(&mut self, by: f64) -> Result<()> {
        let first = self.first.slices();
        self.modes()
            .1
            .update(|modes| (modes - T::from_f64(by)).within(first))
    }
}

impl<T: Real, U: Inexact<Abs = T> + Promote<T, Output = U>, const N: usize> Direct<T, N>
    for Modal<T, U, N>
{
    fn solve(
        &mut self,
        operator: &Operator<T, N>,
        u: &mut Field<T, N>,
        f: FieldExpr<'_, T, N>,
        at: Caller,
    ) -> Result<SolveReport> {
        let coefficients = [&operator.alpha].into_iter().chain(&operator.beta);
        let coefficients =
            Vec::from_iter(coefficients.map(|coefficient| T::from_f64(coefficient.range[0])));
        match self.modes() {
            (Some(transform), modes) => transform.forward_into(modes, f),
            (None, modes) => modes.assign(f.map::<U>(|same| same)),
        }?;
        let (mean, is_singular) = (
            self.first_mean()?,
            self.floats && coefficients[0] == T::ZERO,
        );
        if !mean.is_finite() {
            return Err(not_finite(
                &format!("{RIGHT_HAND_SIDE} or a wall's value"),
                at,
            ));
        }
        let has_lines = matches!(self.solution, Solution::Lines(..));
        if is_singular && has_lines {
            self.lower_first(mean)?;
        }
        if let Solution::Lines(step, _, parameters) = &mut self.solution {
            (parameters.iter().zip(&coefficients))
                .try_for_each(|(&parameter, &value)| step.set(parameter, value))?;
            step.advance(1)?;
        }
        if is_singular && has_lines {
            let offset = self.first_mean()?;
            self.lower_first(offset)?;
        }
        let solved = match &self.solution {
            Solution::Lines(step, modes, _) => step.field(*modes).expr(),
            Solution::Division(modes, eigenvalues) => {
                let terms = eigenvalues
                    .iter()
                    .zip(&coefficients[1..])
                    .map(|(values, &beta)| values * beta);
                let divisor = terms.fold(modes.grid().constant(coefficients[0]), |sum, term| {
                    sum + term
                });
                modes * divisor.greater(T::ZERO).select(divisor.recip(), T::ZERO)
            }
        };
        match &self.transform {
            Some(transform) => transform.inverse_into(u, solved),
            None => u.assign_and_exchange(solved.map::<T>(|same| same)),
        }?;
        Ok(SolveReport {
            removed: Vec::from_iter(is_singular.then_some(mean * self.scale)),
            ..SolveReport::default()
        })
    }
}
