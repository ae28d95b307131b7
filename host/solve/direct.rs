//! Constant coefficients, for which each mode of a transform is on its own.
//!
//! One transform takes all axes but an *inner* one. Each line along that is then solved where it lies: by a
//! filter, which is there and back in one pass, or as a tridiagonal system if the axis is stretched.

use std::f64::consts::PI;

use super::convergence::{RIGHT_HAND_SIDE, SolveReport, not_finite};
use super::operator::Operator;
use super::unknowns::Unknowns;
use crate::Location::{Centre, Face};
use crate::eval::{Spares, Task};
use crate::expr::{Leaf, Node, Op, Value};
use crate::grid::{AnyField, Caller, Constraint};
use crate::spectral::{WholeLines, passes};
use crate::tensor::{Remap, Type};
use crate::{
    AsExpr, Basis, Complex, Device, Field, FieldExpr, FieldOps, Inexact, Promote, Real, Result,
    Side, Tensor, Transform,
};

/// The method, for modes of any type.
pub(super) trait Direct<T: Real, const N: usize>: Send {
    /// Follows new coefficients.
    fn update(&mut self, operator: &Operator<T, N>) -> Result<()>;

    /// Sets `u` to the solution for walls whose values are 0. Collective.
    fn solve(
        &mut self,
        u: &mut Field<T, N>,
        f: FieldExpr<'_, T, N>,
        at: Caller,
    ) -> Result<SolveReport>;
}

struct Modal<T: Real, U: Inexact, const N: usize> {
    /// Absent if there is only the inner axis.
    outer: Option<Transform<T, U, N>>,
    modes: Field<U, N>,
    /// The line of the first mode.
    first: Unknowns<N>,
    /// They solve all lines, by these tables.
    tasks: Vec<Task>,
    tables: Vec<Table<T>>,
    is_stretched: bool,
    /// Whether no wall holds the solution, and whether α does not either.
    floats: bool,
    is_singular: bool,
}

/// Numbers along one axis, over all ranks, which are multiplied by its β.
struct Table<T: Real> {
    axis: usize,
    numbers: Vec<f64>,
    /// Whether α is then added.
    has_alpha: bool,
    tensor: Tensor<T, 1>,
}

/// Whether each wall of an axis is a Dirichlet one.
fn are_odd<T: Real, const N: usize>(u: &Field<T, N>, axis: usize) -> [bool; 2] {
    Side::BOTH.map(|side| u.constraint(axis, side) == Constraint::Value)
}

fn basis<T: Real, const N: usize>(u: &Field<T, N>, axis: usize) -> Basis {
    match (u.grid().location()[axis], are_odd(u, axis)) {
        _ if u.lattice().is_periodic(axis) => Basis::Fourier,
        (Centre, [false, false]) => Basis::Dct2,
        (Centre, [true, true]) => Basis::Dst2,
        (Centre, [false, true]) => Basis::Dct4,
        (Centre, [true, false]) => Basis::Dst4,
        (Face, [false, false]) => Basis::Dct1,
        (Face, [true, true]) => Basis::Dst1,
        (Face, [false, true]) => Basis::Dct3,
        (Face, [true, false]) => Basis::Dst3,
    }
}

/// Those of −∂² along an even axis, in the order of its modes.
fn eigenvalues<T: Real, const N: usize>(u: &Field<T, N>, axis: usize) -> Vec<f64> {
    let (points, odd) = (u.lattice().axis(axis), are_odd(u, axis).map(f64::from));
    let half_waves = |mode: usize| match points.is_periodic() {
        true => 2.0 * mode.min(points.len() - mode) as f64,
        false => mode as f64 + 0.5 * (odd[0] + odd[1]),
    };
    let angles =
        (0..points.len()).map(|mode| 0.5 * PI * half_waves(mode) / points.cell_count() as f64);
    let roots = angles.map(|angle| 2.0 / points.spacing() * ferrogrid_kernels::Real::sin(angle));
    roots.map(|root| root * root).collect()
}

/// The factors of −∂² along a stretched axis, at its free points: of the neighbours below and above, and of the
/// point itself.
fn stencils<T: Real, const N: usize>(u: &Field<T, N>, axis: usize) -> [Vec<f64>; 3] {
    let (lattice, free, mut columns) = (
        u.lattice(),
        u.free_points().range(axis),
        [const { Vec::new() }; 3],
    );
    for index in free.clone() {
        let (mark, mut own) = (lattice.location(axis).mark(index as isize), 0.0);
        for (side, is_odd) in Side::BOTH.into_iter().zip(are_odd(u, axis)) {
            let link = 1.0
                / (lattice.metric(axis).width(mark + side.outward()) * lattice.length(axis, index));
            let other = index.wrapping_add_signed(side.outward());
            let is_free = free.contains(&other) || lattice.is_periodic(axis);
            columns[side as usize].push(if is_free { -link } else { 0.0 });
            own += link
                * match lattice.location(axis) {
                    _ if is_free => 1.0,
                    _ if !is_odd => 0.0,
                    Face => 1.0,
                    Centre => 2.0,
                };
        }
        columns[2].push(own);
    }
    columns
}

/// The method for fields like `u`, whose walls are of Dirichlet's or Neumann's kind. It must then be
/// [updated](Direct::update). Collective.
pub(super) fn direct<T: Real, const N: usize>(
    u: &Field<T, N>,
    at: Caller,
) -> Result<Box<dyn Direct<T, N>>> {
    // Cosines and sines cannot follow a Fourier transform.
    let rank = |&axis: &usize| {
        (
            u.lattice().is_stretched(axis),
            u.lattice().is_periodic(axis),
        )
    };
    let inner = (0..N).max_by_key(rank).expect("a grid has an axis");
    let outer = Vec::from_iter(
        (0..N)
            .rev()
            .filter(|&axis| axis != inner)
            .map(|axis| (axis, basis(u, axis))),
    );
    Ok(
        match outer.iter().any(|&(_, basis)| basis == Basis::Fourier) {
            true => Box::new(Modal::<T, Complex<T>, N>::new(u, &outer, inner, at)?),
            false => Box::new(Modal::<T, T, N>::new(u, &outer, inner, at)?),
        },
    )
}

impl<T: Real, U: Inexact<Abs = T> + Promote<T, Output = U>, const N: usize> Modal<T, U, N> {
    fn new(u: &Field<T, N>, bases: &[(usize, Basis)], inner: usize, at: Caller) -> Result<Self> {
        let outer = (!bases.is_empty())
            .then(|| u.grid().transform(bases))
            .transpose()?;
        let spectral = outer.as_ref().map_or(u.grid(), Transform::spectral).clone();
        let (mut region, free) = (spectral.lattice().whole(), u.free_points());
        (region.start[inner], region.shape[inner]) = (free.start[inner], free.shape[inner]);
        let mut first = region;
        bases.iter().for_each(|&(axis, _)| first.shape[axis] = 1);
        let floats = (0..N).all(|axis| are_odd(u, axis) == [false; 2]);
        let mut this = Self {
            outer,
            modes: spectral.field()?,
            first: Unknowns::among(&spectral, first),
            tasks: Vec::new(),
            tables: Vec::new(),
            is_stretched: spectral.lattice().is_stretched(inner),
            floats,
            is_singular: floats,
        };
        let tasks = this.inner_tasks(u, &WholeLines::new(&spectral, inner, region), at);
        this.tasks = spectral.world().agree(tasks)?;
        Ok(this)
    }

    /// A new table, as a formula on the block of `lines`.
    fn table(
        &mut self,
        lines: &WholeLines,
        axis: usize,
        numbers: Vec<f64>,
        has_alpha: bool,
    ) -> Result<Node> {
        let tensor = Tensor::<T, 1>::zeros(&lines.lattice.device, [numbers.len()])?;
        // A single number serves all points.
        let strides = std::array::from_fn(|other| isize::from(other == axis && numbers.len() > 1));
        let values = Node::load(Leaf {
            buffer: tensor.buffer().clone(),
            ty: T::TYPE,
            offset: 0,
            strides,
            update: None,
        });
        self.tables.push(Table {
            axis,
            numbers,
            has_alpha,
            tensor,
        });
        Ok(values.remapped(&Remap::block(&lines.block().start)))
    }

    fn inner_tasks(
        &mut self,
        u: &Field<T, N>,
        lines: &WholeLines,
        at: Caller,
    ) -> Result<Vec<Task>> {
        let (inner, shape, number) = (lines.axis, lines.block().shape, |x: f64| {
            Node::constant(T::TYPE, x)
        });
        // What α and the outer axes add to the diagonal of each line. With no α, that of the first is 0.
        let mut shift = self.table(lines, inner, vec![0.0], true)?;
        for axis in (0..N).filter(|&axis| axis != inner) {
            shift = &shift + &self.table(lines, axis, eigenvalues(u, axis), false)?;
        }
        let (spares, modes) = (Spares::default(), self.modes.value());
        let mut list = spares.list(&lines.lattice.device, 0, at);
        // SAFETY: the modes are its own, and keep their buffer. Only `solve` runs the tasks.
        let output = unsafe { AnyField::output(&self.modes) };
        let is_positive = |x: &Node| number(0.0).compare(Op::Less, x.clone());
        if !self.is_stretched {
            let parts = [
                U::PARTS,
                if lines.lattice.is_periodic(inner) {
                    2
                } else {
                    1
                },
            ];
            let (_, transform) = passes(
                &[(inner, basis(u, inner))],
                &u.free_points().shape[..N],
                parts,
            )?[0];
            let divisor = &shift + &self.table(lines, inner, eigenvalues(u, inner), false)?;
            let factor = is_positive(&divisor).select(&number(1.0) / &divisor, number(0.0));
            // SAFETY: as above, and the tables cover all lines.
            unsafe {
                lines.keep(&mut list, &[modes], output.leaves(), |list, _, modes| {
                    list.filter(transform, (factor, shape), inner, modes)
                })
            }?;
            return Ok(list.tasks);
        }
        let [lower, upper, own] = stencils(u, inner);
        // A line that nothing else holds is held at its first point, where its solution is then 0.
        let mut hold = vec![0.0; own.len()];
        hold[0] = if self.floats {
            own[0].max(1.0 / lines.lattice.length(inner, 0).powi(2))
        } else {
            0.0
        };
        let [lower, upper, own, hold] =
            [lower, upper, own, hold].map(|numbers| self.table(lines, inner, numbers, false));
        let diagonal = &own? + &is_positive(&shift).select(shift, hold?);
        let [lower, diagonal, upper] = [lower?, diagonal, upper?].map(Value::from);
        // SAFETY: as above.
        unsafe {
            lines.keep(
                &mut list,
                &[modes],
                output.leaves(),
                |list, modes, output| {
                    list.tridiagonal(
                        &[lower, diagonal, upper, modes[0].clone()],
                        shape,
                        inner,
                        output,
                    )
                },
            )
        }?;
        Ok(list.tasks)
    }

    /// The mean of the first mode along its line. Every value has a share in it.
    fn first_mean(&self) -> Result<f64> {
        let real = self
            .modes
            .expr()
            .map::<f64>(|value| value.re.cast(Type::F64).into());
        self.first.dot(real, self.first.grid.constant(1.0))
    }

    /// Takes a number from the first mode, if that has a tridiagonal system which is singular.
    fn lower_first(&mut self, by: impl FnOnce(&Self) -> Result<f64>) -> Result<()> {
        if !(self.is_singular && self.is_stretched) {
            return Ok(());
        }
        let (by, line) = (T::from_f64(by(self)?), self.first.points.slices());
        self.modes.update(|modes| (modes - by).within(line))
    }
}

impl<T: Real, U: Inexact<Abs = T> + Promote<T, Output = U>, const N: usize> Direct<T, N>
    for Modal<T, U, N>
{
    fn update(&mut self, operator: &Operator<T, N>) -> Result<()> {
        let alpha = operator.alpha.range[0];
        self.is_singular = self.floats && alpha == 0.0;
        for Table {
            axis,
            numbers,
            has_alpha,
            tensor,
        } in &mut self.tables
        {
            let value = |number: &f64| {
                T::from_f64(number * operator.beta[*axis].range[0] + f64::from(*has_alpha) * alpha)
            };
            tensor.copy_from(&Tensor::from_vec(
                &Device::cpu(),
                tensor.shape(),
                numbers.iter().map(value).collect(),
            )?)?;
        }
        Ok(())
    }

    fn solve(
        &mut self,
        u: &mut Field<T, N>,
        f: FieldExpr<'_, T, N>,
        at: Caller,
    ) -> Result<SolveReport> {
        match &self.outer {
            Some(outer) => outer.forward_into(&mut self.modes, f),
            None => self.modes.assign(f.map::<U>(|same| same)),
        }?;
        let (mean, stream) = (self.first_mean()?, u.grid().device().current_stream());
        if !mean.is_finite() {
            return Err(not_finite(
                &format!("{RIGHT_HAND_SIDE} or a wall's value"),
                at,
            ));
        }
        self.lower_first(|_| Ok(mean))?;
        self.tasks.iter_mut().try_for_each(|task| task(&stream))?;
        self.lower_first(Self::first_mean)?;
        match &self.outer {
            Some(outer) => outer.inverse_into(u, &self.modes),
            None => u.assign_and_exchange(self.modes.expr().map::<T>(|same| same)),
        }?;
        let removed = self
            .is_singular
            .then(|| mean * self.outer.as_ref().map_or(1.0, Transform::scale));
        Ok(SolveReport {
            removed: removed.into_iter().collect(),
            ..SolveReport::default()
        })
    }
}
