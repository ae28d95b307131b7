//! Values at the points of a grid, with ghost layers round each rank's part.

use std::fmt;
use std::ops::Range;
use std::panic::Location;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use parking_lot::Mutex;

use crate::device::{Buffer, warn};
use crate::expr::{Leaf, Node, Value, operators};
use crate::grid::expression::{Caller, Reach, Site, different_grids};
use crate::grid::lattice::Patch;
use crate::grid::wall::Walls;
use crate::grid::{FieldExpr, Grid, Lattice, OnGrid};
use crate::tensor::{Block, Layout, Type, leading};
use crate::{AsExpr, Element, Expr, Operand, Result, Slice, Tensor, View, ViewMut};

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
    pub(super) grid: Grid<N>,
    /// The frame of this rank and its ghosts, or else what the patch says.
    pub(super) storage: Tensor<T, N>,
    /// Its box and its value outside that, unless it covers the grid.
    pub(super) patch: Option<Arc<(Patch, T)>>,
    pub(super) walls: Walls<N>,
    /// Its place among the fields that the grid has made, by which ranks tell them apart.
    pub(super) number: u64,
    /// The line that last changed the points, unless the ghosts have been filled since.
    pub(in crate::grid) stale_since: Option<Caller>,
    /// The line that made the field.
    pub(in crate::grid) origin: Caller,
}

impl<const N: usize> Grid<N> {
    /// A field of zeros, with no boundary conditions yet, as in `grid.field::<f64>()?`. Collective.
    ///
    /// # Errors
    ///
    /// On every rank, if one of them is out of memory.
    #[track_caller]
    pub fn field<T: Element>(&self) -> Result<Field<T, N>> {
        self.allocate(None)
    }

    /// A field that stores only a box of global indices, such as the memory of an absorbing layer. It
    /// starts at 0 in the box. Collective.
    ///
    /// Writes, reductions and files cover the box, and so does a formula of fields of that box alone.
    /// Beside any other operand, or shifted, it covers the grid, and is `outside` beyond the box.
    ///
    /// ```
    /// # use ferrogrid::prelude::*;
    /// # let world = World::init()?;
    /// let grid = Grid::builder([Axis::cells(100, 0.0..1.0)]).build(&world, &world.device()?)?;
    /// let mut damping = grid.field_within(s![-10..], 1.0)?;
    /// damping.assign(0.5)?;
    /// assert_eq!(damping.sum()?, 5.0);
    /// assert_eq!((&damping * grid.constant(1.0)).sum()?, 95.0);
    /// # Ok::<(), ferrogrid::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// On every rank, if the box is not one within the grid, the ranks give different ones, or one
    /// of them is out of memory.
    #[track_caller]
    pub fn field_within<T: Element>(&self, region: [Slice; N], outside: T) -> Result<Field<T, N>> {
        self.world()
            .require_same("the box of a field", &(region, outside))?;
        let patch = Patch::new(self.lattice(), self.lattice().region(&region)?);
        let mut field = self.allocate(Some(Arc::new((patch, outside))))?;
        field.assign_and_exchange(T::default())?;
        Ok(field)
    }

    #[track_caller]
    fn allocate<T: Element>(&self, patch: Option<Arc<(Patch, T)>>) -> Result<Field<T, N>> {
        let builder = |shape: &[usize]| {
            Tensor::builder(self.device(), leading(shape)).memory(self.common.memory)
        };
        let storage = match patch.as_deref() {
            None => builder(&self.lattice().storage_shape())
                .align_rows(self.lattice().ghosts(0))
                .zeros(),
            Some((patch, outside)) => builder(&patch.storage_shape())
                .zeros()
                .and_then(|mut all| all.view_mut().assign_as_is(*outside).map(|()| all)),
        };
        Ok(Field {
            grid: self.clone(),
            storage: self.world().agree(storage)?,
            patch,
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

    /// Refuses a field of another grid. Its location may be any.
    #[track_caller]
    pub(crate) fn check_owns<T: Element>(&self, field: &Field<T, N>) -> Result<()> {
        if self.lattice().shares_mesh(field.lattice()) {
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
    /// The grid that it lives on, [at](Grid::at) its location.
    pub fn grid(&self) -> &Grid<N> {
        &self.grid
    }

    /// The global indices that it stores: all, unless it covers only a [box](Grid::field_within).
    pub fn region(&self) -> [Range<usize>; N] {
        std::array::from_fn(|axis| self.points().range(axis))
    }

    /// A second field with the same values, ghosts and boundary conditions. Collective.
    ///
    /// # Errors
    ///
    /// As for [`Grid::field`].
    #[track_caller]
    pub fn try_clone(&self) -> Result<Self> {
        let mut copy = self.blank_copy()?;
        self.grid
            .world()
            .agree(copy.storage.view_mut().assign_as_is(&self.storage))?;
        Ok(Self {
            walls: self.walls.clone(),
            stale_since: self.stale_since,
            ..copy
        })
    }

    /// A field of the same location and box, with no conditions. Collective.
    #[track_caller]
    pub(super) fn blank_copy(&self) -> Result<Self> {
        self.grid.allocate(self.patch.clone())
    }

    /// This rank's points, which start at [`Grid::local_start`], or those of them that lie in its
    /// [box](Grid::field_within).
    pub fn local(&self) -> View<'_, T, N> {
        self.storage
            .slice(self.in_storage(self.local_points()).slices())
    }

    /// This rank's points with the ghosts round them. If those are out of date it still gives them,
    /// and warns once for each line that calls it. A field of a box shows none.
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
        self.storage.slice(self.with_ghosts().slices())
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
        let interior = self.in_storage(self.local_points()).slices();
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
        edit(self.storage.slice_mut(self.with_ghosts().slices()))
    }

    /// Where its points lie, and which rank has which.
    pub(crate) fn lattice(&self) -> &Lattice {
        self.grid.lattice()
    }

    /// The global indices that it stores.
    pub(crate) fn points(&self) -> Block {
        (self.patch.as_deref()).map_or_else(|| self.lattice().whole(), |(patch, _)| *patch.region)
    }

    pub(in crate::grid) fn is_boxed(&self) -> bool {
        self.patch.is_some()
    }

    /// The local indices of this rank's points among those that it stores.
    pub(super) fn local_points(&self) -> Block {
        self.lattice().own().share_of(self.points())
    }

    fn in_storage(&self, local: Block) -> Block {
        match self.patch.as_deref() {
            None => self.lattice().in_storage(local),
            Some((patch, _)) => patch.in_storage(local),
        }
    }

    /// The part of the storage that users see as points and ghosts.
    fn with_ghosts(&self) -> Block {
        let own = self.in_storage(self.local_points());
        match self.patch {
            None => (0..N)
                .map(|axis| 0..own.end(axis) + own.start[axis])
                .collect(),
            Some(_) => own,
        }
    }

    fn reach(&self) -> Reach {
        let open = |axis, side| self.patch.is_none() && self.walls.is_open(axis, side);
        Reach::operand(self.origin, self.stale_since, open)
    }

    /// Where an operand that reads it so is evaluated.
    pub(super) fn site(&self, reach: Reach) -> Site {
        Site {
            patch: self.patch.as_deref().map(|(patch, _)| patch.region.clone()),
            fields: 1 << (self.number % 64),
            ..Site::new(self.lattice(), reach).varying(0..N, self.origin)
        }
    }

    /// Its value at each point of the frame.
    pub(super) fn value(&self) -> Value {
        let Some((patch, outside)) = self.patch.as_deref() else {
            return Value::load(Leaf::parts::<T, N>(self.buffer(), self.layout()));
        };
        let strides = self
            .storage
            .strides()
            .map(|stride| stride * T::PARTS as isize);
        let place = patch.place(self.lattice(), &strides);
        let part = |(outside, part): (Node, u64)| match self.storage.is_empty() {
            true => outside,
            false => Node::fetch(
                self.buffer(),
                &(&place + &Node::scalar(Type::I64, part)),
                outside,
            ),
        };
        Value::from_parts(Value::scalar(*outside).parts().zip(0..).map(part))
    }

    pub(crate) fn buffer(&self) -> &Arc<Buffer> {
        self.storage.buffer()
    }

    /// Where the frame lies in the buffer, or else the points of the box. Ghosts lie at indices
    /// outside the shape.
    pub(crate) fn layout(&self) -> Layout<N> {
        let local = self
            .patch
            .as_ref()
            .map_or_else(|| self.lattice().frame(), |_| self.local_points());
        self.storage.slice(self.in_storage(local).slices()).layout()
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
            behind.shift(axis, -2 * by as isize, at);
            reach.shift(axis, 2 * by as isize, at);
            reach.join(&behind);
        }
        reach.check(self.lattice(), region)
    }

    /// Swaps points, ghosts and their time with a field that [imitates](Self::imitate) it.
    pub(crate) fn swap_values(&mut self, other: &mut Self) {
        debug_assert!(self.grid == other.grid);
        std::mem::swap(&mut self.storage, &mut other.storage);
        std::mem::swap(&mut self.stale_since, &mut other.stale_since);
        std::mem::swap(&mut self.walls.time, &mut other.walls.time);
    }
}

impl<'a, T: Element, const N: usize> AsExpr<'a, 'a, T, N, OnGrid> for Field<T, N> {
    fn expr(&'a self) -> FieldExpr<'a, T, N> {
        let term = self.lattice().term(self.value());
        Expr::new(Ok(term), OnGrid::new(self.site(self.reach())))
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
