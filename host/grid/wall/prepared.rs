//! A boundary condition, made ready for one wall of one rank.

use std::array;
use std::panic::Location;
use std::sync::Arc;

use super::boundary::{Boundary, Rule, Statement};
use crate::expr::{Op, SpaceHooks, Term};
use crate::grid::lattice::Stagger;
use crate::grid::{FieldExpr, Lattice, OnGrid, Side};
use crate::{
    Element, Elementwise, Expr, Local, Number, Operand, Result, Slice, Tensor, View, ViewMut,
};

pub(in crate::grid) struct Wall<T: Element, const N: usize> {
    pub(super) statement: Statement,
    border: Border,
    filling: Filling<T, N>,
}

/// The ghost layers on one side of a rank's storage.
#[derive(Clone, Copy)]
struct Border {
    axis: usize,
    side: Side,
    ghosts: usize,
}

/// How the ghosts beyond a wall get their values.
enum Filling<T: Element, const N: usize> {
    /// Other ranks have this wall.
    Elsewhere,
    Manual,
    /// `ghost = offset ± image`.
    Mirror {
        odd: bool,
        offset: Option<Expr<'static, T, N>>,
        /// Whether the outermost points lie on the wall.
        on_wall: bool,
        /// What those points are set to.
        pinned: Option<Expr<'static, T, N>>,
    },
}

impl Border {
    fn new(lattice: &Lattice, axis: usize, side: Side) -> Self {
        Self {
            axis,
            side,
            ghosts: lattice.ghosts(axis),
        }
    }

    /// The whole axis, from this side inwards.
    fn inwards(self) -> Slice {
        Slice::new(0, None, -self.side.outward())
    }

    /// The ghosts, outermost first, and what follows them.
    fn split<T: Element, const N: usize>(
        self,
        view: ViewMut<'_, T, N>,
    ) -> (ViewMut<'_, T, N>, ViewMut<'_, T, N>) {
        view.slice_axis_move(self.axis, self.inwards())
            .split_at(self.axis, self.ghosts)
    }

    /// `outermost − step * k` in ghost layer `k`, counted inwards.
    fn layers<const N: usize>(self, outermost: usize, step: isize) -> Expr<'static, i64, N> {
        let shape = array::from_fn(|a| if a == self.axis { self.ghosts } else { 1 });
        let strides = array::from_fn(|a| if a == self.axis { -step } else { 0 });
        Expr::affine(shape, outermost as isize, strides)
    }
}

impl<T: Number, const N: usize> Wall<T, N> {
    pub fn new(
        lattice: &Arc<Lattice>,
        axis: usize,
        side: Side,
        boundary: Boundary<'_, T, N>,
        at: &'static Location<'static>,
    ) -> Result<Self> {
        let (statement, Boundary(rule)) = (boundary.statement(), boundary);
        let border = Border::new(lattice, axis, side);
        if let Rule::Dirichlet(values) | Rule::Neumann(values) = &rule {
            check_values(lattice, border, values, at)?;
        }
        let on_wall = lattice.stagger(axis) == Stagger::Face;
        let mirror = |odd, offset, pinned: Option<_>| Filling::Mirror {
            odd,
            offset,
            on_wall,
            pinned: pinned.filter(|_| on_wall),
        };
        let filling = match rule {
            _ if lattice.neighbour(axis, side).is_some() => Filling::Elsewhere,
            Rule::Manual => Filling::Manual,
            Rule::Symmetric => mirror(false, None, None),
            Rule::Antisymmetric => mirror(true, None, Some(T::default().into_expr())),
            Rule::Dirichlet(values) => {
                let values = evaluate(lattice, border, values)?;
                mirror(true, Some(&values + &values), Some(values))
            }
            Rule::Neumann(slopes) => {
                let widest = (2 * border.ghosts + usize::from(on_wall)).saturating_sub(1);
                let distance =
                    border.layers(widest, 2).cast::<f64>() * lattice.metric(axis).spacing();
                mirror(
                    false,
                    Some(evaluate(lattice, border, slopes)? * distance.cast::<T>()),
                    None,
                )
            }
        };
        Ok(Self {
            statement,
            border,
            filling,
        })
    }
}

impl<T: Element, const N: usize> Wall<T, N> {
    /// The ghost layers beyond the wall that are the user's to write.
    pub(super) fn manual_layers(&self) -> usize {
        match self.filling {
            Filling::Manual => self.border.ghosts,
            _ => 0,
        }
    }

    /// Sets the points that lie on the wall, if the condition does. It writes the `window` of
    /// `storage`, which holds a rank's points and all ghosts.
    #[track_caller]
    pub(super) fn pin(&self, storage: ViewMut<'_, T, N>, window: [Slice; N]) -> Result<()> {
        let Filling::Mirror {
            pinned: Some(values),
            ..
        } = &self.filling
        else {
            return Ok(());
        };
        let (_, inside) = self.border.split(storage.slice_move(window));
        inside
            .slice_axis_move(self.border.axis, ..1)
            .assign_as_is(seen_through(values, window))
    }

    /// Fills the ghosts beyond the wall, likewise.
    #[track_caller]
    pub(super) fn mirror(&self, storage: ViewMut<'_, T, N>, window: [Slice; N]) -> Result<()> {
        let Filling::Mirror {
            odd,
            offset,
            on_wall,
            ..
        } = &self.filling
        else {
            return Ok(());
        };
        let (axis, first) = (self.border.axis, usize::from(*on_wall));
        let (mut ghosts, inside) = self.border.split(storage.slice_move(window));
        let offset = offset.as_ref().map(|offset| seen_through(offset, window));
        let images = Slice::from(first..first + self.border.ghosts).step_by(-1);
        let image = Expr::from(inside.slice_axis(axis, images));
        let values: Expr<'_, T, N> = match (offset, odd) {
            (None, false) => image,
            (None, true) => image.map(|value| value.map(|part| part.unary(Op::Neg))),
            (Some(offset), false) => {
                image.zip(offset, |image, offset| offset.binary(Op::Add, image))
            }
            (Some(offset), true) => {
                image.zip(offset, |image, offset| offset.binary(Op::Sub, image))
            }
        };
        ghosts.assign_as_is(values)
    }

    /// Sets the ghosts beyond the wall to 0, if it is a manual one.
    #[track_caller]
    pub(super) fn clear_manual(&self, storage: ViewMut<'_, T, N>) -> Result<()> {
        match self.manual_layers() {
            0 => Ok(()),
            _ => self.border.split(storage).0.assign(T::default()),
        }
    }

    /// Copies the ghosts beyond the wall, if it is a manual one.
    #[track_caller]
    pub(super) fn copy_manual(&self, from: View<'_, T, N>, to: ViewMut<'_, T, N>) -> Result<()> {
        let (Filling::Manual, Border { axis, ghosts, .. }) = (&self.filling, self.border) else {
            return Ok(());
        };
        self.border.split(to).0.assign_as_is(
            from.slice_axis(axis, self.border.inwards())
                .slice_axis(axis, ..ghosts),
        )
    }
}

/// The part of `values`, which cover the storage or are broadcast over it, that lies in `window`.
fn seen_through<T: Element, const N: usize>(
    values: &Expr<'static, T, N>,
    window: [Slice; N],
) -> Expr<'static, T, N> {
    let (shape, whole) = (values.shape().unwrap_or([1; N]), Slice::from(..));
    let narrowed = (0..N).filter(|&axis| window[axis] != whole && shape[axis] > 1);
    narrowed.fold(values.clone(), |values, axis| {
        values.slice_axis(axis, window[axis])
    })
}

/// Refuses, on every rank alike, values that [`evaluate`] could not compute.
fn check_values<T: Element, const N: usize>(
    lattice: &Arc<Lattice>,
    border: Border,
    values: &FieldExpr<'_, T, N>,
    at: &'static Location<'static>,
) -> Result<()> {
    let space = OnGrid::everywhere(lattice).join(values.space.clone(), at);
    let site = space.site()?;
    let mut layer = site.region;
    if border.side == Side::High {
        layer.start[border.axis] = layer.end(border.axis) - 1;
    }
    layer.shape[border.axis] = 1;
    site.reach.check_along_wall(lattice, border.axis)?;
    site.reach.check(lattice, layer)?;
    values.term.clone().map(drop)
}

/// Computes `values` on the wall, over this rank's points and ghosts of the other axes.
fn evaluate<T: Number, const N: usize>(
    lattice: &Arc<Lattice>,
    border: Border,
    values: FieldExpr<'_, T, N>,
) -> Result<Expr<'static, T, N>> {
    let (normal, mut shape) = (border.axis, lattice.storage_shape());
    shape[normal] = 1;
    let corner = |axis: usize| match border.side {
        _ if axis != normal => -(lattice.ghosts(axis) as isize),
        Side::Low => 0,
        Side::High => lattice.own().shape[normal] as isize - 1,
    };
    let onto_wall = |part| lattice.onto_faces(&part, normal, border.side);
    let values = values.map::<T>(|value| value.map(onto_wall));
    let from_corner = (0..N).fold(values, |values, axis| values.shifted(axis, corner(axis)));
    let term = from_corner.term.map(|term| Term { shape, ..term });
    let mut table = Tensor::from_expr(&lattice.device, Expr::<T, N>::new(term, Local))?;

    // Past another wall an operand may have no values, so the table goes on in a straight line.
    let others = (0..N).filter(|&axis| axis != normal);
    for (axis, side) in others.flat_map(|axis| Side::BOTH.map(|side| (axis, side))) {
        if lattice.neighbour(axis, side).is_none() && lattice.ghosts(axis) > 0 {
            let (other, second) = (
                Border::new(lattice, axis, side),
                usize::from(lattice.shape()[axis] > 1),
            );
            let (mut beyond, inside) = other.split(table.view_mut());
            let [last, before] = [0, second].map(|i| inside.slice_axis(axis, i..=i));
            beyond.assign(last + (last - before) * other.layers(other.ghosts, 1).cast::<T>())?;
        }
    }
    Ok(table.into_expr())
}
