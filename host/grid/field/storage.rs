//! Values at the points of a grid, with ghost layers round each rank's part.

use std::fmt;
use std::panic::Location;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use parking_lot::Mutex;

use crate::device::{Buffer, warn};
use crate::expr::operators;
use crate::grid::expression::{Reach, different_grids};
use crate::grid::wall::Walls;
use crate::grid::{FieldExpr, Grid, Lattice, OnGrid};
use crate::tensor::{Block, Layout, leading};
use crate::{AsExpr, Element, Operand, Result, Tensor, View, ViewMut};

/// A value at each point of a [`Grid`].
///
/// Arithmetic on `&field` builds a lazy [`FieldExpr`]. Stencils read the *ghosts*: copies of the
/// neighbouring ranks' points, and the values that [boundary conditions](crate::Boundary) give
/// beyond the walls. Writing to a field leaves its ghosts out of date until an
/// [`exchange`](Self::exchange), and a stencil over such ghosts is an error.
///
/// ```
/// use ferrogrid::prelude::*;
///
/// let world = World::init()?;
/// let grid = Grid::builder([Axis::periodic(8, 0.0..1.0)]).build(&world, &world.device()?)?;
/// let mut u = grid.field::<f64>()?;
/// u.assign(3.0)?;
/// assert!(u.shift(0, 1).sum().is_err());
/// u.exchange()?;
/// assert_eq!(u.shift(0, 1).sum()?, 24.0);
/// # Ok::<(), ferrogrid::Error>(())
/// ```
pub struct Field<T: Element, const N: usize> {
    grid: Grid<N>,
    lattice: Arc<Lattice>,
    /// This rank's points and their ghosts.
    pub(super) storage: Tensor<T, N>,
    pub(super) walls: Walls<T, N>,
    /// Its place among the fields that the grid has made, by which ranks tell them apart.
    pub(super) number: u64,
    /// The line that last changed the points, unless the ghosts have been filled since.
    pub(in crate::grid) stale_since: Option<&'static Location<'static>>,
    /// The line that made the field.
    origin: &'static Location<'static>,
}

impl<const N: usize> Grid<N> {
    /// A field of zeros, with no boundary conditions yet, as in `grid.field::<f64>()?`. Collective.
    ///
    /// # Errors
    ///
    /// On every rank, if one of them is out of memory.
    #[track_caller]
    pub fn field<T: Element>(&self) -> Result<Field<T, N>> {
        let lattice = self.lattice().clone();
        let builder = Tensor::builder(self.device(), leading(&lattice.storage_shape()));
        let storage = builder
            .memory(self.common.memory)
            .align_rows(lattice.ghosts(0))
            .zeros();
        Ok(Field {
            grid: self.clone(),
            lattice,
            storage: self.world().agree(storage)?,
            walls: Walls::none(),
            number: self.common.fields_made.fetch_add(1, Ordering::Relaxed),
            stale_since: None,
            origin: Location::caller(),
        })
    }

    /// `K` fields of zeros, as in `let [mut u, mut v] = grid.fields::<f64, _>()?`. Collective.
    ///
    /// # Errors
    ///
    /// As for [`field`](Self::field).
    #[track_caller]
    pub fn fields<T: Element, const K: usize>(&self) -> Result<[Field<T, N>; K]> {
        let mut fields = Vec::with_capacity(K);
        // A closure would hide the caller's line.
        for _ in 0..K {
            fields.push(self.field()?);
        }
        Ok(fields.try_into().expect("there are K fields"))
    }

    /// A field of these values, with its ghosts exchanged. Collective.
    ///
    /// # Errors
    ///
    /// As for [`field`](Self::field) and [`Field::assign`].
    #[track_caller]
    pub fn field_from<'a, T: Element>(
        &self,
        values: impl Operand<'a, N, OnGrid, Element = T>,
    ) -> Result<Field<T, N>> {
        let mut field = self.field()?;
        field.assign_and_exchange(values)?;
        Ok(field)
    }

    /// Refuses a field of another grid.
    #[track_caller]
    pub(crate) fn check_owns<T: Element>(&self, field: &Field<T, N>) -> Result<()> {
        if self == field.grid() {
            return Ok(());
        }
        Err(different_grids(
            self.lattice(),
            field.lattice(),
            Location::caller(),
        ))
    }

    #[track_caller]
    pub(in crate::grid) fn check_owns_all<T: Element>(
        &self,
        fields: &[&mut Field<T, N>],
    ) -> Result<()> {
        // A closure would hide the caller's line.
        for field in fields {
            self.check_owns(field)?;
        }
        Ok(())
    }
}

impl<T: Element, const N: usize> Field<T, N> {
    /// The grid that it lives on.
    pub fn grid(&self) -> &Grid<N> {
        &self.grid
    }

    /// A second field with the same values, ghosts and boundary conditions. Collective.
    ///
    /// # Errors
    ///
    /// As for [`Grid::field`].
    #[track_caller]
    pub fn try_clone(&self) -> Result<Self> {
        let mut copy = self.grid.field()?;
        self.grid
            .world()
            .agree(copy.storage.view_mut().assign_as_is(&self.storage))?;
        Ok(Self {
            walls: self.walls.clone(),
            stale_since: self.stale_since,
            ..copy
        })
    }

    /// This rank's points, which start at [`Grid::local_start`].
    pub fn local(&self) -> View<'_, T, N> {
        self.storage.slice(self.lattice.within_storage().slices())
    }

    /// This rank's points with the ghosts round them. If those are out of date it still gives them,
    /// and warns once for each line that calls it.
    #[track_caller]
    pub fn local_with_ghosts(&self) -> View<'_, T, N> {
        static WARNED: Mutex<Vec<&Location<'_>>> = Mutex::new(Vec::new());
        if let Some(since) = self.stale_since {
            let (at, mut warned) = (Location::caller(), WARNED.lock());
            if !warned.contains(&at) {
                warned.push(at);
                warn(format_args!(
                    "{at}: `local_with_ghosts` gives ghosts that are out of date since the field \
                     was changed at {since}. Call `exchange()` on it first"
                ));
            }
        }
        self.storage.view()
    }

    /// Lets `edit` write this rank's points, and marks the ghosts as out of date. Every rank must
    /// call it, even one that changes nothing, so that all know the field to have changed. It
    /// returns what `edit` does, on this rank alone.
    ///
    /// ```
    /// # use ferrogrid::prelude::*;
    /// # let world = World::init()?;
    /// # let grid = Grid::builder([Axis::cells(8, 0.0..1.0)]).build(&world, &world.device()?)?;
    /// let mut owner = grid.field::<i32>()?;
    /// owner.edit_local(|mut view| view.assign(world.rank() as i32))?;
    /// assert_eq!(owner.max()?, world.size() as i32 - 1);
    /// # Ok::<(), ferrogrid::Error>(())
    /// ```
    #[track_caller]
    pub fn edit_local<R>(
        &mut self,
        edit: impl FnOnce(ViewMut<'_, T, N>) -> Result<R>,
    ) -> Result<R> {
        let interior = self.lattice.within_storage().slices();
        self.invalidate_ghosts();
        edit(self.storage.slice_mut(interior))
    }

    /// As [`edit_local`](Self::edit_local), with the ghosts in the view. What it writes beyond a
    /// [manual](crate::Boundary::manual) wall stays; the next exchange overwrites the other ghosts.
    #[track_caller]
    pub fn edit_local_with_ghosts<R>(
        &mut self,
        edit: impl FnOnce(ViewMut<'_, T, N>) -> Result<R>,
    ) -> Result<R> {
        self.invalidate_ghosts();
        self.walls.note_edit();
        edit(self.storage.view_mut())
    }

    /// Where its points lie, and which rank has which.
    pub(crate) fn lattice(&self) -> &Arc<Lattice> {
        &self.lattice
    }

    fn reach(&self) -> Reach {
        let open = |axis, side| self.walls.is_open(axis, side);
        Reach::operand(self.origin, self.stale_since, open)
    }

    pub(crate) fn buffer(&self) -> &Arc<Buffer> {
        self.storage.buffer()
    }

    /// Where the interior lies in the buffer. Ghosts lie at indices outside the shape.
    pub(crate) fn layout(&self) -> Layout<N> {
        self.local().layout()
    }

    /// Records that the points have changed since the ghosts were filled.
    #[track_caller]
    pub(crate) fn invalidate_ghosts(&mut self) {
        self.stale_since = Some(Location::caller());
    }

    /// Checks that a stencil of this radius can be evaluated over a box of global indices.
    #[track_caller]
    pub(crate) fn check_reach(&self, radius: [usize; N], region: Block) -> Result<()> {
        let (mut reach, at) = (self.reach(), Location::caller());
        for (axis, by) in radius.into_iter().enumerate() {
            let mut behind = reach;
            behind.shift(axis, -(by as isize), at);
            reach.shift(axis, by as isize, at);
            reach.join(&behind);
        }
        reach.check(&self.lattice, region)
    }

    /// Swaps points and ghosts with a field of the same grid and boundary conditions.
    pub(crate) fn swap_values(&mut self, other: &mut Self) {
        debug_assert!(self.grid == other.grid);
        std::mem::swap(&mut self.storage, &mut other.storage);
        std::mem::swap(&mut self.stale_since, &mut other.stale_since);
    }
}

impl<'a, T: Element, const N: usize> AsExpr<'a, 'a, T, N, OnGrid> for Field<T, N> {
    fn expr(&'a self) -> FieldExpr<'a, T, N> {
        self.local()
            .expr()
            .into_space(OnGrid::of_field(&self.lattice, self.reach(), self.number))
    }
}

impl<'a, T: Element, const N: usize> Operand<'a, N, OnGrid> for &'a Field<T, N> {
    type Element = T;

    fn into_expr(self) -> FieldExpr<'a, T, N> {
        self.expr()
    }
}

crate::expr::array_type!([] Field<T, N>);
operators!([] &'a Field<T, N>, OnGrid);

/// Nothing implements this. It turns `field * 2.0` into a compiler error that names the cure.
#[diagnostic::on_unimplemented(
    message = "arithmetic takes a field by reference",
    label = "write `&field` to the left of this operator"
)]
trait BesideOwnedField {}

macro_rules! refuse_owned {
    ($($trait:ident $method:ident),*) => {$(
        #[doc(hidden)]
        impl<T: Element, R: BesideOwnedField, const N: usize> std::ops::$trait<R> for Field<T, N> {
            type Output = FieldExpr<'static, T, N>;

            fn $method(self, _: R) -> Self::Output {
                unreachable!("no type meets the bound")
            }
        }
    )*};
}
refuse_owned!(Add add, Sub sub, Mul mul, Div div);

impl<T: Element, const N: usize> fmt::Debug for Field<T, N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Field<{}>({})", std::any::type_name::<T>(), self.grid)
    }
}
