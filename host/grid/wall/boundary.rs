//! Boundary conditions, as users state them.

use std::fmt;

use crate::grid::{FieldExpr, OnGrid};
use crate::{Inexact, Number, Operand};

/// What a field does at a wall. Every exchange applies it.
///
/// Each ghost is found from its mirror image in the wall, `m`. A periodic axis has no walls and
/// takes no condition.
///
/// The values of [`dirichlet`](Self::dirichlet) and [`neumann`](Self::neumann) are a constant or
/// an expression, which is evaluated once, when the condition is set. Coordinates in it have their
/// value on the wall, and fields and profiles that of the nearest point. For values that change in
/// time, set the condition again in each step.
///
/// ```
/// use ferrogrid::prelude::*;
///
/// let world = World::init()?;
/// let grid = Grid::builder([Axis::cells(8, 0.0..1.0); 2]).build(&world, &world.device()?)?;
/// let [x, y] = grid.coords::<f64>();
/// let u = grid
///     .field_from(&x * &y)?
///     .with_boundaries(Boundary::antisymmetric())?
///     .with_boundary(0, Side::High, Boundary::dirichlet(&y))?
///     .with_boundary(1, Side::High, Boundary::neumann(&x))?;
/// assert_eq!(u.laplacian(Accuracy::Second).abs().max()?, 0.0);
/// # Ok::<(), ferrogrid::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use = "a condition does nothing until a field is given it"]
pub struct Boundary<'a, T, const N: usize>(pub(super) Rule<'a, T, N>);

#[derive(Clone, Debug)]
pub(super) enum Rule<'a, T, const N: usize> {
    Manual,
    Symmetric,
    Antisymmetric,
    Dirichlet(FieldExpr<'a, T, N>),
    Neumann(FieldExpr<'a, T, N>),
}

impl<'a, T: Number, const N: usize> Boundary<'a, T, N> {
    /// The field is even about the wall: a ghost is `m`. Nothing diffuses through such a wall.
    pub fn symmetric() -> Self {
        Self(Rule::Symmetric)
    }

    /// The field is odd about the wall: a ghost is `−m`, and a point on the wall is set to 0.
    pub fn antisymmetric() -> Self {
        Self(Rule::Antisymmetric)
    }

    /// The field is `value` on the wall: a ghost is `2 value − m`, and a point on the wall is set
    /// to `value`. It is accurate to second order.
    pub fn dirichlet(value: impl Operand<'a, N, OnGrid, Element = T>) -> Self {
        Self(Rule::Dirichlet(value.into_expr()))
    }

    /// The derivative along the *outward* normal is `slope` on the wall: a ghost is `m` plus
    /// `slope` times its distance from its image. It is accurate to second order.
    pub fn neumann(slope: impl Operand<'a, N, OnGrid, Element = T>) -> Self
    where
        T: Inexact,
    {
        Self(Rule::Neumann(slope.into_expr()))
    }

    /// The ghosts keep what [`edit_local_with_ghosts`](crate::Field::edit_local_with_ghosts)
    /// writes there, at first 0, and stencils trust them.
    pub fn manual() -> Self {
        Self(Rule::Manual)
    }
}

/// What ranks can compare of a condition: its kind, and the parts of its value if that is constant.
#[derive(Clone, Copy, Hash)]
pub(in crate::grid) struct Statement {
    kind: &'static str,
    constant: [Option<u64>; 2],
}

impl<T, const N: usize> Boundary<'_, T, N> {
    pub(in crate::grid) fn statement(&self) -> Statement {
        let (kind, values) = match &self.0 {
            Rule::Manual => ("manual", None),
            Rule::Symmetric => ("symmetric", None),
            Rule::Antisymmetric => ("antisymmetric", None),
            Rule::Dirichlet(values) => ("dirichlet", values.term.as_ref().ok()),
            Rule::Neumann(values) => ("neumann", values.term.as_ref().ok()),
        };
        let mut parts = values
            .into_iter()
            .flat_map(|term| term.value.clone().parts());
        let constant = [(); 2].map(|()| parts.next()?.scalar_value().map(f64::to_bits));
        Statement { kind, constant }
    }
}

impl fmt::Debug for Statement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut call = f.debug_tuple(self.kind);
        for bits in self.constant.into_iter().flatten() {
            call.field(&f64::from_bits(bits));
        }
        call.finish()
    }
}
