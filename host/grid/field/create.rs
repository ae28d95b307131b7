//! Making fields, and telling whose they are.

use std::panic::Location;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::Field;
use crate::grid::expression::{Caller, different_grids};
use crate::grid::lattice::Patch;
use crate::grid::wall::Walls;
use crate::grid::{Grid, Lattice, OnGrid};
use crate::tensor::{Block, leading};
use crate::{Element, Operand, Result, Slice, Tensor};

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
        let storage = self.storage(patch.as_deref());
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

    /// This rank's memory for a field of the whole grid, or of a box.
    pub(super) fn storage<T: Element>(&self, patch: Option<&(Patch, T)>) -> Result<Tensor<T, N>> {
        let builder = |shape: &[usize]| {
            Tensor::builder(self.device(), leading(shape)).memory(self.common.memory)
        };
        match patch {
            None => builder(&self.lattice().storage_shape())
                .align_rows(self.lattice().ghosts(0))
                .zeros(),
            Some((patch, outside)) => builder(&patch.storage_shape())
                .zeros()
                .and_then(|mut all| all.view_mut().assign_as_is(*outside).map(|()| all)),
        }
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
        self.check_owns_at(field, Location::caller())
    }

    pub(in crate::grid) fn check_owns_at<T: Element>(
        &self,
        field: &Field<T, N>,
        at: Caller,
    ) -> Result<()> {
        if self.lattice().shares_mesh(field.lattice()) {
            return Ok(());
        }
        Err(different_grids(self.lattice(), field.lattice(), at))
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

    /// A field on `lattice`, which has as many axes, that is 0 everywhere and has no conditions. It stores only `points`,
    /// if those are given. Collective.
    #[track_caller]
    pub(crate) fn zeros_on(&self, lattice: &Lattice, points: Option<Block>) -> Result<Self> {
        let (grid, patch) = (
            Grid::of(lattice),
            points.map(|points| Arc::new((Patch::new(lattice, points), T::default()))),
        );
        // It takes no number, by which ranks would tell the user's fields apart.
        Ok(Self {
            storage: grid.world().agree(grid.storage(patch.as_deref()))?,
            grid,
            patch,
            walls: Walls::none(),
            stale_since: None,
            ..*self
        })
    }

    /// A field of the same location and box, with no conditions. Collective.
    #[track_caller]
    pub(super) fn blank_copy(&self) -> Result<Self> {
        self.grid.allocate(self.patch.clone())
    }
}
