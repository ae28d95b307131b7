//! Boundary conditions, as users state them.

use std::fmt;
use std::marker::PhantomData;

use crate::expr::{Node, Value};
use crate::grid::expression::Blank;
use crate::grid::{Accuracy, FieldExpr, OnGrid};
use crate::tensor::Type;
use crate::{Inexact, Numeric, Operand};

/// What a field does at a wall. Every exchange applies it.
///
/// The wall is where the axis ends: on the outermost points of a field on faces, and half a cell
/// beyond those of one on centres. Below, `m` is the value at a ghost's mirror image in it. A periodic
/// axis has no walls and takes no condition.
///
/// A condition's values are constants or expressions. Coordinates in them have their value on the
/// wall, and [`Grid::time`](crate::Grid::time) is the [field's](crate::Field::set_time). Other fields
/// and profiles are read once, when the condition is set, at the point nearest to the wall.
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
pub struct Boundary<'a, T, const N: usize> {
    pub(super) kind: Kind,
    /// As many as the kind has.
    pub(super) values: Vec<FieldExpr<'a, T, N>>,
    pub(super) accuracy: Accuracy,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Kind {
    Manual,
    Symmetric,
    Antisymmetric,
    Dirichlet,
    Neumann,
    Robin,
    Outflow,
    Rule,
}

impl<'a, T: Numeric, const N: usize> Boundary<'a, T, N> {
    fn new(kind: Kind, values: Vec<FieldExpr<'a, T, N>>) -> Self {
        Self {
            kind,
            values,
            accuracy: Accuracy::Second,
        }
    }

    /// The field is even about the wall: a ghost is `m`. Nothing diffuses through such a wall.
    pub fn symmetric() -> Self {
        Self::new(Kind::Symmetric, vec![])
    }

    /// The field is odd about the wall: a ghost is `−m`, and a point on the wall is set to 0.
    pub fn antisymmetric() -> Self {
        Self::new(Kind::Antisymmetric, vec![])
    }

    /// The field is `value` on the wall: a ghost is `2 value − m`, and a point on the wall is set
    /// to `value`. It is accurate to second order.
    pub fn dirichlet(value: impl Operand<'a, N, OnGrid, Element = T>) -> Self {
        Self::new(Kind::Dirichlet, vec![value.into_expr()])
    }

    /// The derivative along the *outward* normal is `slope` on the wall: a ghost is `m` plus
    /// `slope` times its distance from its image. It is accurate to second order.
    pub fn neumann(slope: impl Operand<'a, N, OnGrid, Element = T>) -> Self
    where
        T: Inexact,
    {
        Self::new(Kind::Neumann, vec![slope.into_expr()])
    }

    /// `a u + b ∂u/∂n` is `value` on the wall, where `n` is the outward normal. It is accurate to
    /// second order. For a field on faces, `b` is either the constant 0 or nowhere 0.
    ///
    /// A wall that loses heat at the rate `h (u − air)` is `robin(h, conductivity, h * air)`.
    pub fn robin(
        a: impl Operand<'a, N, OnGrid, Element = T>,
        b: impl Operand<'a, N, OnGrid, Element = T>,
        value: impl Operand<'a, N, OnGrid, Element = T>,
    ) -> Self
    where
        T: Inexact,
    {
        Self::new(
            Kind::Robin,
            vec![a.into_expr(), b.into_expr(), value.into_expr()],
        )
    }

    /// The ghosts continue the straight line through the two outermost points, so that what flows
    /// out meets no condition.
    pub fn outflow() -> Self
    where
        T: Inexact,
    {
        Self::new(Kind::Outflow, vec![])
    }

    /// Raises the order of a Dirichlet, Neumann, Robin or outflow condition. The ghosts then lie on
    /// the polynomial that meets it and passes through the outermost points, of which there are as
    /// many as the order. The grid needs the ghost layers of a stencil of that order. Other kinds
    /// of condition stay as they are.
    ///
    /// ```
    /// # use ferrogrid::prelude::*;
    /// # let world = World::init()?;
    /// let grid = Grid::builder([Axis::cells(8, 0.0..1.0)]).ghosts(2).build(&world, &world.device()?)?;
    /// let parabola = grid.coords::<f64>()[0].powi(2);
    /// let walls = Boundary::dirichlet(&parabola).with_accuracy(Accuracy::Fourth);
    /// let u = grid.field_from(&parabola)?.with_boundaries(walls)?;
    /// assert!((u.d2(0, Accuracy::Fourth) - 2.0).norm_max()? < 1e-12);
    /// # Ok::<(), ferrogrid::Error>(())
    /// ```
    pub fn with_accuracy(self, accuracy: Accuracy) -> Self
    where
        T: Inexact,
    {
        Self { accuracy, ..self }
    }

    /// Each ghost is a formula of your own, which `formula` builds once. A point on the wall is kept.
    ///
    /// ```
    /// # use ferrogrid::prelude::*;
    /// # let world = World::init()?;
    /// let grid = Grid::builder([Axis::cells(8, 0.0..1.0)]).build(&world, &world.device()?)?;
    /// // Fluid may leave at the top, but not come in.
    /// let valve = Boundary::rule(|ghost| ghost.inside(0).maximum(0.0));
    /// let v = grid.field_from(-1.0_f64)?.with_boundary(0, Side::High, valve)?;
    /// assert_eq!(v.shift(0, 1).sum()?, -7.0);
    /// # Ok::<(), ferrogrid::Error>(())
    /// ```
    pub fn rule(formula: impl FnOnce(Ghost<T, N>) -> FieldExpr<'a, T, N>) -> Self {
        Self::new(Kind::Rule, vec![formula(Ghost(PhantomData))])
    }

    /// The ghosts keep what [`assign_wall`](crate::Field::assign_wall) or
    /// [`edit_local_with_ghosts`](crate::Field::edit_local_with_ghosts) writes there, at first 0,
    /// and stencils trust them.
    pub fn manual() -> Self {
        Self::new(Kind::Manual, vec![])
    }
}

/// Any ghost beyond a wall, as a [rule](Boundary::rule) sees it. Its operands cannot be shifted.
#[derive(Clone, Copy, Debug)]
pub struct Ghost<T, const N: usize>(PhantomData<T>);

impl<T: Numeric, const N: usize> Ghost<T, N> {
    /// The field at the ghost's mirror image in the wall.
    pub fn image(&self) -> FieldExpr<'static, T, N> {
        Blank::operand(Blank::value::<T>(|part| Blank::Image { part }))
    }

    /// The field at point `k`, counted inwards from 0 at the outermost. `k` must be less than twice
    /// the grid's ghost layers.
    pub fn inside(&self, k: usize) -> FieldExpr<'static, T, N> {
        Blank::operand(Blank::value::<T>(|part| Blank::Inside { depth: k, part }))
    }

    /// How far the ghost lies beyond the wall.
    pub fn distance(&self) -> FieldExpr<'static, T, N> {
        Blank::operand(Value::from(Blank::Distance.node(Type::F64)).cast::<T>())
    }

    /// How far the point of [`inside(k)`](Self::inside) lies from the wall.
    pub fn depth(&self, k: usize) -> FieldExpr<'static, T, N> {
        Blank::operand(Value::from(Blank::Depth(k).node(Type::F64)).cast::<T>())
    }
}

/// What ranks can compare of a condition: its kind, and the parts of its values that are constant.
#[derive(Clone, Copy, Hash)]
pub(in crate::grid) struct Statement {
    pub(super) kind: Kind,
    pub(super) accuracy: Accuracy,
    constants: [Option<u64>; 6],
}

impl<'a, T, const N: usize> Boundary<'a, T, N> {
    pub(crate) fn values_mut(&mut self) -> impl Iterator<Item = &mut FieldExpr<'a, T, N>> {
        self.values.iter_mut()
    }

    /// The parts of its values.
    pub(crate) fn parts(&self) -> impl Iterator<Item = Node> {
        let terms = self.values.iter().flat_map(|values| &values.term);
        terms.flat_map(|term| term.value.clone().parts())
    }

    pub(in crate::grid) fn statement(&self) -> Statement {
        let mut parts = self.parts();
        Statement {
            kind: self.kind,
            accuracy: self.accuracy,
            constants: [(); 6].map(|()| parts.next()?.scalar_value().map(f64::to_bits)),
        }
    }
}

impl fmt::Debug for Statement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut call = f.debug_tuple(&format!("{:?}", self.kind).to_lowercase());
        for bits in self.constants.into_iter().flatten() {
            call.field(&f64::from_bits(bits));
        }
        if self.accuracy != Accuracy::Second {
            call.field(&self.accuracy);
        }
        call.finish()
    }
}
