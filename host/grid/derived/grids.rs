//! Making a grid of another's axes.

use crate::Result;
use crate::comm::{Cartesian, Courier, Partition};
use crate::error::err;
use crate::grid::lattice::Line;
use crate::grid::{Grid, Location};
use crate::tensor::{Drops, Rank};

impl<const N: usize> Grid<N> {
    /// The grid of the other axes, with their locations, stretching and ghosts. [Reductions along
    /// axes](crate::ReduceAxes) give its fields, and [`broadcast`](Self::broadcast) leads back. Collective.
    ///
    /// Ranks that differ only along the dropped axes hold *replicas* of its fields. Reductions and files
    /// count one of them. So a scalar in a formula for such a field must be the same on all ranks.
    ///
    /// ```
    /// # use ferrogrid::prelude::*;
    /// # let world = World::init()?;
    /// let [x, v] = [Axis::periodic(8, 0.0..1.0), Axis::cells(12, -6.0..6.0)];
    /// let phase_space = Grid::builder([x, x, v, v]).build(&world, &world.device()?)?;
    /// let space = phase_space.without([2, 3])?;
    /// assert_eq!(space.constant(1).sum()?, 64);
    /// assert_eq!(space, phase_space.without([3])?.without([2])?);
    /// # Ok::<(), ferrogrid::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// On every rank, if an axis is absent or named twice, or the ranks name different ones.
    #[track_caller]
    pub fn without<const K: usize, const M: usize>(&self, axes: [usize; K]) -> Result<Grid<M>>
    where
        Rank<N>: Drops<K, M>,
    {
        self.world().require_same("the axes to drop", &axes)?;
        self.check_axes(&axes)?;
        let (lattice, kept) = (
            self.lattice(),
            Vec::from_iter((0..N).filter(|axis| !axes.contains(axis))),
        );
        let partition = lattice.partition.of_axes(&kept);
        let lines = kept
            .iter()
            .map(|&axis| lattice.lines[axis].clone())
            .collect();
        self.derive(
            lines,
            partition,
            std::array::from_fn(|axis| lattice.location(kept[axis])),
        )
    }

    /// Refuses a list of axes in which one is absent, or comes twice.
    pub(crate) fn check_axes(&self, axes: &[usize]) -> Result<()> {
        axes.iter()
            .try_for_each(|&axis| self.lattice().check_axis(axis))?;
        match (0..axes.len()).find(|&place| axes[..place].contains(&axes[place])) {
            None => Ok(()),
            Some(place) => Err(err!(
                InvalidArgument,
                "{axes:?} names axis {} twice",
                axes[place]
            )),
        }
    }

    /// The grid of these lines on the same ranks, which is made only once. Collective.
    #[track_caller]
    pub(crate) fn derive<const M: usize>(
        &self,
        lines: Vec<Line>,
        partition: Partition,
        location: [Location; M],
    ) -> Result<Grid<M>> {
        let mut derived = self.common.derived.lock();
        if let Some(known) = derived
            .iter()
            .find(|known| known.equals(&lines, &partition))
        {
            return Ok(Grid::of(known).at(location));
        }
        let ranks = Cartesian::agreed(self.world(), partition)?;
        let grid = Grid::new(
            &ranks,
            self.device(),
            lines,
            self.common.memory,
            self.common.halos.carriage(),
        )?;
        derived.push(grid.lattice().clone());
        Ok(grid.at(location))
    }

    /// What carries copies between its ranks.
    pub(crate) fn courier(&self) -> Courier {
        self.common.halos.courier()
    }
}
