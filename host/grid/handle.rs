//! The grid, and what it tells about itself.

use std::panic::Location;
use std::sync::Arc;
use std::{array, fmt};

use super::coordinates::Tables;
use super::geometry::Geometry;
use super::space::different_grids;
use super::{Axis, Block, Field, GridBuilder};
use crate::comm::{Cartesian, HaloPlan, Transport, World};
use crate::device::{Device, MemoryKind};
use crate::{Element, Result, Slice};

/// A box of points with 1, 2 or 3 axes, spread over the ranks of a [`World`].
///
/// Sizes, indices and coordinates are global, so a program is the same on any number of ranks.
/// Every rank must make the same calls on a grid and its fields, in the same order. A clone is a
/// second handle on the same grid.
///
/// ```
/// use ferrogrid::prelude::*;
///
/// let world = World::init()?;
/// let grid = Grid::builder([Axis::periodic(32, -0.5..0.5); 2]).build(&world, &world.device()?)?;
/// let [x, y] = grid.coords::<f64>();
/// let mut t = grid.field_from((-100.0 * (&x * &x + &y * &y)).exp())?;
/// let mut next = grid.field::<f64>()?;
/// let heat = t.sum()?;
/// for _ in 0..10 {
///     next.assign_and_exchange(&t + 1e-4 * t.laplacian(Accuracy::Second))?;
///     std::mem::swap(&mut t, &mut next);
/// }
/// assert!(t.max()? < 0.75 && (t.sum()? - heat).abs() < 1e-12);
/// # Ok::<(), ferrogrid::Error>(())
/// ```
#[derive(Clone)]
pub struct Grid<const N: usize>(pub(super) Arc<Shared<N>>);

pub(super) struct Shared<const N: usize> {
    pub geometry: Arc<Geometry>,
    pub ranks: Cartesian<N>,
    pub plan: HaloPlan<N>,
    pub device: Device,
    pub memory: MemoryKind,
    pub coordinates: Tables,
}

impl<const N: usize> Grid<N> {
    /// Starts a grid with these axes. The first is contiguous in memory.
    pub fn builder(axes: [Axis; N]) -> GridBuilder<N> {
        GridBuilder::new(axes)
    }

    pub(super) fn new(
        settings: &GridBuilder<N>,
        device: &Device,
        ranks: Cartesian<N>,
        plan: HaloPlan<N>,
    ) -> Self {
        let world = ranks.world().clone();
        let own = part(&ranks, world.rank(), settings.axes.map(|axis| axis.len())).with_rank();
        let (axes, ghosts) = (settings.axes.to_vec(), settings.ghosts.to_vec());
        Self(Arc::new(Shared {
            geometry: Arc::new(Geometry {
                world,
                axes,
                ghosts,
                own,
            }),
            ranks,
            plan,
            device: device.clone(),
            memory: settings.memory,
            coordinates: Tables::default(),
        }))
    }

    /// The ranks that share the grid.
    pub fn world(&self) -> &World {
        &self.geometry().world
    }

    /// The device that holds this rank's part.
    pub fn device(&self) -> &Device {
        &self.0.device
    }

    /// The axes that it was built with.
    pub fn axes(&self) -> [Axis; N] {
        array::from_fn(|axis| self.geometry().axes[axis])
    }

    /// The number of points along each axis, over all ranks.
    pub fn shape(&self) -> [usize; N] {
        self.axes().map(|axis| axis.len())
    }

    /// The distance between neighbouring points along each axis.
    pub fn spacing(&self) -> [f64; N] {
        self.axes().map(|axis| axis.spacing())
    }

    /// The number of ghost layers on both sides of each axis.
    pub fn ghosts(&self) -> [usize; N] {
        array::from_fn(|axis| self.geometry().ghosts[axis])
    }

    /// The number of ranks along each axis.
    pub fn process_grid(&self) -> [usize; N] {
        self.0.ranks.parts()
    }

    /// How ghosts travel between ranks. It is never [`Transport::Auto`].
    pub fn transport(&self) -> Transport {
        self.0.plan.transport()
    }

    /// The global index of this rank's first point.
    pub fn local_start(&self) -> [usize; N] {
        self.geometry().own.with_rank().start
    }

    /// The number of this rank's points along each axis, without ghosts.
    pub fn local_shape(&self) -> [usize; N] {
        self.geometry().own.with_rank().shape
    }

    pub(super) fn geometry(&self) -> &Arc<Geometry> {
        &self.0.geometry
    }

    /// All global indices.
    pub(crate) fn whole(&self) -> Block<N> {
        Block::of_shape(self.shape())
    }

    /// The global indices that `rank` owns.
    pub(crate) fn part(&self, rank: usize) -> Block<N> {
        part(&self.0.ranks, rank, self.shape())
    }

    /// This rank's points, counted from its first.
    pub(crate) fn interior(&self) -> Block<N> {
        Block::of_shape(self.local_shape())
    }

    /// The global indices that `slices` name.
    pub(crate) fn region(&self, slices: [Slice; N]) -> Result<Block<N>> {
        Ok(self.geometry().region(&slices)?.with_rank())
    }

    /// This rank's share of a box of global indices, counted from its first point.
    pub(crate) fn to_local(&self, global: Block<N>) -> Block<N> {
        self.geometry().to_local(global.with_rank()).with_rank()
    }

    /// Refuses a field of another grid.
    #[track_caller]
    pub(crate) fn check_owns<T: Element>(&self, field: &Field<T, N>) -> Result<()> {
        if self == field.grid() {
            return Ok(());
        }
        Err(different_grids(
            self.geometry(),
            field.grid().geometry(),
            Location::caller(),
        ))
    }
}

fn part<const N: usize>(ranks: &Cartesian<N>, rank: usize, shape: [usize; N]) -> Block<N> {
    let ranges = ranks.block_of(rank, shape);
    Block {
        start: ranges.clone().map(|range| range.start),
        shape: ranges.map(|range| range.len()),
    }
}

/// Handles are equal if they come from one call of [`GridBuilder::build`].
impl<const N: usize> PartialEq for Grid<N> {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl<const N: usize> Eq for Grid<N> {}

/// One line, such as `64 × 32 points over 2 × 1 ranks on cpu`.
impl<const N: usize> fmt::Display for Grid<N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let product = |lengths: [usize; N]| lengths.map(|len| len.to_string()).join(" × ");
        write!(f, "{} points", product(self.shape()))?;
        if self.world().size() > 1 {
            write!(f, " over {} ranks", product(self.process_grid()))?;
        }
        write!(f, " on {}", self.device())
    }
}

impl<const N: usize> fmt::Debug for Grid<N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Grid({self})")
    }
}
