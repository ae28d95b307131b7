//! A boundary condition, made ready for one wall of one rank.

use std::array;
use std::panic::Location;

use super::boundary::Rule;
use super::coordinates::half_step;
use super::{AxisKind, FieldExpr, Grid, Side};
use crate::expr::{Op, SpaceHooks, Term};
use crate::tensor::padded;
use crate::{
    Element, Elementwise, Expr, Local, Number, Operand, Result, Slice, Tensor, View, ViewMut,
};

pub(super) struct Wall<T: Element, const N: usize> {
    face: Face,
    action: Action<T, N>,
}

/// One side of a padded array.
#[derive(Clone, Copy)]
struct Face {
    axis: usize,
    side: Side,
    ghosts: usize,
}

enum Action<T: Element, const N: usize> {
    /// Other ranks have this wall.
    Elsewhere,
    Manual,
    /// `ghost = offset ± image`.
    Mirror {
        odd: bool,
        offset: Option<Expr<'static, T, N>>,
        /// Whether the outermost points lie on the wall.
        on_nodes: bool,
        /// What those points are set to.
        pinned: Option<Expr<'static, T, N>>,
    },
}

impl Face {
    fn new<const N: usize>(grid: &Grid<N>, axis: usize, side: Side) -> Self {
        Self {
            axis,
            side,
            ghosts: grid.ghosts()[axis],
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
        grid: &Grid<N>,
        axis: usize,
        side: Side,
        rule: Rule<'_, T, N>,
        at: &'static Location<'static>,
    ) -> Result<Self> {
        let face = Face::new(grid, axis, side);
        if let Rule::Dirichlet(values) | Rule::Neumann(values) = &rule {
            check_values(grid, face, values, at)?;
        }
        let on_nodes = grid.axes()[axis].kind() == AxisKind::Nodes;
        let mirror = |odd, offset, pinned: Option<_>| Action::Mirror {
            odd,
            offset,
            on_nodes,
            pinned: pinned.filter(|_| on_nodes),
        };
        let action = match rule {
            _ if !grid.geometry().touches_wall(axis, side) => Action::Elsewhere,
            Rule::Manual => Action::Manual,
            Rule::Symmetric => mirror(false, None, None),
            Rule::Antisymmetric => mirror(true, None, Some(T::default().into_expr())),
            Rule::Dirichlet(values) => {
                let values = evaluate(grid, face, values)?;
                mirror(true, Some(&values + &values), Some(values))
            }
            Rule::Neumann(slopes) => {
                let widest = (2 * face.ghosts + usize::from(on_nodes)).saturating_sub(1);
                let distance = face.layers(widest, 2).cast::<f64>() * grid.spacing()[axis];
                mirror(
                    false,
                    Some(evaluate(grid, face, slopes)? * distance.cast::<T>()),
                    None,
                )
            }
        };
        Ok(Self { face, action })
    }
}

impl<T: Element, const N: usize> Wall<T, N> {
    /// Fills the ghosts beyond the wall in `padded`, which holds a rank's points and all ghosts.
    #[track_caller]
    pub fn apply(&self, padded: ViewMut<'_, T, N>) -> Result<()> {
        let Action::Mirror {
            odd,
            offset,
            on_nodes,
            pinned,
        } = &self.action
        else {
            return Ok(());
        };
        let (axis, first) = (self.face.axis, usize::from(*on_nodes));
        let (mut ghosts, mut inside) = self.face.split(padded);
        if let Some(values) = pinned {
            inside.slice_axis_mut(axis, ..1).assign(values)?;
        }
        let images = Slice::from(first..first + self.face.ghosts).step_by(-1);
        let image = Expr::from(inside.slice_axis(axis, images));
        let values: Expr<'_, T, N> = match (offset.clone(), odd) {
            (None, false) => image,
            (None, true) => image.map(|value| value.map(|part| part.unary(Op::Neg))),
            (Some(offset), false) => {
                image.zip(offset, |image, offset| offset.binary(Op::Add, image))
            }
            (Some(offset), true) => {
                image.zip(offset, |image, offset| offset.binary(Op::Sub, image))
            }
        };
        ghosts.assign(values)
    }

    /// Copies the ghosts beyond the wall, if it is a manual one.
    #[track_caller]
    pub fn copy_manual(&self, from: View<'_, T, N>, to: ViewMut<'_, T, N>) -> Result<()> {
        let (Action::Manual, Face { axis, ghosts, .. }) = (&self.action, self.face) else {
            return Ok(());
        };
        self.face.split(to).0.assign(
            from.slice_axis(axis, self.face.inwards())
                .slice_axis(axis, ..ghosts),
        )
    }
}

/// Refuses, on every rank alike, values that [`evaluate`] could not compute.
fn check_values<T: Element, const N: usize>(
    grid: &Grid<N>,
    face: Face,
    values: &FieldExpr<'_, T, N>,
    at: &'static Location<'static>,
) -> Result<()> {
    let space = grid.everywhere().join(values.space.clone(), at);
    let site = space.site()?;
    let mut layer = site.region;
    if face.side == Side::High {
        layer.start[face.axis] = layer.end(face.axis) - 1;
    }
    layer.shape[face.axis] = 1;
    site.reach.check_along_wall(face.axis, N)?;
    grid.geometry().check(&site.reach, layer)?;
    values.term.clone().map(drop)
}

/// Computes `values` on the wall, over this rank's points and ghosts of the other axes.
fn evaluate<T: Number, const N: usize>(
    grid: &Grid<N>,
    face: Face,
    values: FieldExpr<'_, T, N>,
) -> Result<Expr<'static, T, N>> {
    let (ghosts, normal) = (grid.ghosts(), face.axis);
    let mut shape = grid.0.plan.shape();
    shape[normal] = 1;
    let mut corner = ghosts.map(|width| -(width as isize));
    corner[normal] = if face.side == Side::Low {
        0
    } else {
        grid.local_shape()[normal] as isize - 1
    };
    let on_wall = values.shifted(half_step(normal), face.side.outward());
    let term = (0..N)
        .fold(on_wall, |values, axis| values.shifted(axis, corner[axis]))
        .term?;
    let values = Expr::<T, N>::new(
        Ok(Term {
            shape: padded(&shape, 1),
            ..term
        }),
        Local,
    );
    let mut table = Tensor::from_expr(grid.device(), values)?;

    // Past another wall an operand may have no values, so the table goes on in a straight line.
    let others = (0..N).filter(|&axis| axis != normal);
    for (axis, side) in others.flat_map(|axis| Side::BOTH.map(|side| (axis, side))) {
        if grid.geometry().touches_wall(axis, side) && ghosts[axis] > 0 {
            let (other, second) = (
                Face::new(grid, axis, side),
                usize::from(grid.shape()[axis] > 1),
            );
            let (mut beyond, inside) = other.split(table.view_mut());
            let [last, before] = [0, second].map(|i| inside.slice_axis(axis, i..=i));
            beyond.assign(last + (last - before) * other.layers(other.ghosts, 1).cast::<T>())?;
        }
    }
    Ok(table.into_expr())
}
