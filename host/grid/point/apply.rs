//! Applying a point kernel once.

use ferrogrid_kernels::point::internal::Update;

use super::pass::{Pass, Purpose};
use super::{Equations, Exported};
use crate::grid::field::Ghosts;
use crate::grid::{Field, Grid};
use crate::{Real, Result, Slice};

/// [`Equations`] about to be applied once on a grid. [`Grid::point_kernel`] makes it.
///
/// ```
/// use burgers_kernels::Burgers;
/// use ferrogrid::prelude::*;
///
/// let world = World::init()?;
/// let axis = Axis::periodic(64, 0.0..std::f64::consts::TAU);
/// let grid = Grid::builder([axis]).ghosts(3).build(&world, &world.device()?)?;
/// let [x] = grid.coords::<f64>();
/// let (u, mut rate) = (grid.field_from(x.sin())?, grid.field()?);
///
/// grid.point_kernel(&Burgers { nu: 0.5 }).apply([&mut rate], [&u], [])?;
/// let exact = -0.5 * x.sin() - x.sin() * x.cos();
/// assert!((&rate - exact).abs().max()? < 1e-8);
/// # Ok::<(), ferrogrid::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use = "nothing runs before `apply`"]
pub struct PointKernel<'a, E, const D: usize> {
    grid: &'a Grid<D>,
    equations: &'a E,
    region: [Slice; D],
    time: f64,
}

impl<const D: usize> Grid<D> {
    /// Prepares to apply `equations` at every point of this grid, at time 0.
    pub fn point_kernel<'a, E>(&'a self, equations: &'a E) -> PointKernel<'a, E, D> {
        PointKernel {
            grid: self,
            equations,
            region: [Slice::from(..); D],
            time: 0.0,
        }
    }
}

impl<E, const D: usize> PointKernel<'_, E, D> {
    /// Computes only a box of points, given by global indices as in `s![1..-1, ..]`. The outputs
    /// keep their values elsewhere.
    pub fn within(self, region: [Slice; D]) -> Self {
        Self { region, ..self }
    }

    /// Sets what `Point::time` gives.
    pub fn at_time(self, time: f64) -> Self {
        Self { time, ..self }
    }

    /// Writes the right-hand side to `outputs`, whose ghosts go stale. Every rank must call it, but
    /// it sends no message.
    ///
    /// # Errors
    ///
    /// If a field is of another grid, the fields differ in location, one covers only a box, the
    /// region is not a box within the grid, the ghosts of `fields` or `aux` that lie within
    /// `RADIUS` of the points are stale or absent, or a GPU is given `cpu_only` equations. Nothing
    /// is written then.
    ///
    /// # Panics
    ///
    /// If the equations panic on the CPU. On a GPU, that is a fault.
    #[track_caller]
    pub fn apply<T: Real, const N: usize, const AUX: usize, const OUT: usize>(
        &self,
        outputs: [&mut Field<T, D>; OUT],
        fields: [&Field<T, D>; N],
        aux: [&Field<T, D>; AUX],
    ) -> Result<()>
    where
        E: Equations<T, N, AUX, OUT> + Exported<T>,
    {
        self.pass(fields, aux).run(outputs, Ghosts::GoStale)
    }

    /// As [`apply`](Self::apply), and fills the outputs' ghosts. On several ranks, the faces travel
    /// while the core is computed. Collective.
    ///
    /// # Errors
    ///
    /// As for [`apply`](Self::apply) and [`Field::exchange`].
    #[track_caller]
    pub fn apply_and_exchange<T: Real, const N: usize, const AUX: usize, const OUT: usize>(
        &self,
        outputs: [&mut Field<T, D>; OUT],
        fields: [&Field<T, D>; N],
        aux: [&Field<T, D>; AUX],
    ) -> Result<()>
    where
        E: Equations<T, N, AUX, OUT> + Exported<T>,
    {
        self.pass(fields, aux).run(outputs, Ghosts::AreExchanged)
    }

    fn pass<'a, T: Real, const N: usize, const AUX: usize>(
        &'a self,
        fields: [&'a Field<T, D>; N],
        aux: [&'a Field<T, D>; AUX],
    ) -> Pass<'a, E, T, D, N, AUX> {
        let Self {
            grid,
            equations,
            region,
            time,
        } = *self;
        let action = Purpose {
            name: "applied",
            update: Update::Store,
            memory: 0.0,
            weight: 0.0,
            time,
            clock: 0,
        };
        Pass {
            grid,
            equations,
            fields,
            aux,
            region,
            action,
        }
    }
}
