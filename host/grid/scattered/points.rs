//! The points that users hold.

use std::fmt;
use std::panic::Location;
use std::sync::Arc;

use super::{Cloud, Interpolation, Sampler, Spreader, Spreading, join_samples};
use crate::error::err;
use crate::expr::Node;
use crate::grid::Caller;
use crate::tensor::{Type, padded};
use crate::{Field, FieldExpr, Grid, OnGrid, Operand, Real, Result};

/// Positions anywhere in a grid, such as those of sources and receivers. They serve fields of every location.
///
/// ```
/// use ferrogrid::prelude::*;
///
/// # let world = World::init()?;
/// let grid = Grid::builder([Axis::nodes(9, 0.0..8.0); 2]).build(&world, &world.device()?)?;
/// let [x, y] = grid.coords::<f64>();
/// let u = grid.field_from(x * y)?;
/// let points = grid.points(&[[2.5, 4.0], [8.0, 0.25]], Interpolation::Linear)?;
/// assert_eq!(points.sample(&u)?, [10.0, 2.0]);
/// assert_eq!((points.spread(&u, &[1.0, 3.0])? * &u).sum()?, 16.0);
/// # Ok::<(), ferrogrid::Error>(())
/// ```
#[derive(Clone)]
pub struct Points<const N: usize>(pub(crate) Arc<Cloud>);

impl<const N: usize> Grid<N> {
    /// [`Points`] at these positions. Every rank gives all of them. Collective.
    ///
    /// # Errors
    ///
    /// On every rank, if a position lies outside the grid, there is none, the radius is not from 1 to 8, or the ranks
    /// give different ones. All together take at most 2²⁸ values of a field.
    #[track_caller]
    pub fn points(
        &self,
        positions: &[[f64; N]],
        interpolation: Interpolation,
    ) -> Result<Points<N>> {
        let cloud = Cloud::new(
            self.lattice(),
            positions.as_flattened(),
            interpolation,
            Location::caller(),
        )?;
        Ok(Points(Arc::new(cloud)))
    }
}

impl<const N: usize> Points<N> {
    /// Those that it was given.
    pub fn positions(&self) -> &[[f64; N]] {
        self.0.positions.as_chunks().0
    }

    /// The value of a field or a formula at each point, on every rank. Collective.
    ///
    /// Beyond a wall it reads the ghosts. The bits are the same on any device and any ranks.
    ///
    /// # Errors
    ///
    /// On every rank, if the ghosts do not cover the [radius](Interpolation::radius) plus the formula's reach, or are
    /// stale, or if a point's weights cross a wall that has no condition.
    #[track_caller]
    pub fn sample<'a, T: Real>(
        &self,
        values: impl Operand<'a, N, OnGrid, Element = T>,
    ) -> Result<Vec<T>> {
        let (at, lattice, count) = (Location::caller(), &self.0.lattice, self.0.len());
        let own = || {
            let (sampler, value) = Sampler::of(&self.0, values.into_expr(), at)?;
            let (mut list, shape) = (
                sampler.spares.list(&lattice.device, 0, at),
                padded(&[count], 1),
            );
            // SAFETY: the values are borrowed, and the array is the list's own.
            let results = unsafe {
                let (samples, results): (Node, _) = (
                    sampler.sample(&mut list, &value)?,
                    list.array(Type::F64, 1, &shape)?,
                );
                list.assign(shape, &results, [samples.cast(Type::F64)])
                    .map(|()| results)
            }?;
            let (stream, mut words) = (lattice.device.current_stream(), vec![0_u64; count]);
            list.tasks.iter_mut().try_for_each(|task| task(&stream))?;
            results[0].buffer.read(0, &mut words).map(|()| words)
        };
        let mut words = lattice.world.agree(own())?;
        join_samples(&lattice.world, &mut words)?;
        Ok(words
            .into_iter()
            .map(|word| T::from_f64(f64::from_bits(word)))
            .collect())
    }

    /// An operand that holds one value from each point, spread over the grid. It is the transpose of
    /// [sampling](Self::sample) `field`, so it lies at the field's location, and weights beyond a wall fold back by the
    /// field's condition. Collective.
    ///
    /// # Errors
    ///
    /// On every rank, if the number of values is another, the field is of another grid, or a point's weights cross a wall
    /// that has no condition, or one whose factors vary.
    #[track_caller]
    pub fn spread<T: Real>(
        &self,
        field: &Field<T, N>,
        values: &[T],
    ) -> Result<FieldExpr<'static, T, N>> {
        self.spread_as(false, field, values, Location::caller())
    }

    /// As [`spread`](Self::spread), over the volume round each point of the grid. So it is a sum of delta functions.
    ///
    /// # Errors
    ///
    /// As for that.
    #[track_caller]
    pub fn spread_density<T: Real>(
        &self,
        field: &Field<T, N>,
        values: &[T],
    ) -> Result<FieldExpr<'static, T, N>> {
        self.spread_as(true, field, values, Location::caller())
    }

    fn spread_as<T: Real>(
        &self,
        is_density: bool,
        field: &Field<T, N>,
        values: &[T],
        at: Caller,
    ) -> Result<FieldExpr<'static, T, N>> {
        let values = Vec::from_iter(values.iter().map(|value| value.to_f64()));
        let own = || {
            self.check_count(values.len(), at)?;
            let spreader = self.spreader(
                field,
                Spreading {
                    is_density,
                    is_unit: false,
                },
                at,
            )?;
            // SAFETY: it is new.
            unsafe { spreader.multiply(&values) }.map(|()| spreader.value())
        };
        Ok(field
            .grid()
            .formula(field.grid().world().agree(own())?.into()))
    }

    pub(crate) fn spreader<T: Real>(
        &self,
        field: &Field<T, N>,
        how: Spreading,
        at: Caller,
    ) -> Result<Spreader> {
        Grid::of(&self.0.lattice).check_owns_at(field, at)?;
        Spreader::new(&self.0, (field.lattice(), T::TYPE), Some(field), how)
    }

    /// Refuses any number of values but one for each point.
    pub(crate) fn check_count(&self, values: usize, at: Caller) -> Result<()> {
        match self.0.len() {
            count if count == values => Ok(()),
            count => Err(err!(
                Shape,
                "{values} value(s) are spread at {at} from {count} point(s). Give one for each"
            )),
        }
    }
}

impl<const N: usize> fmt::Debug for Points<N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Points({}, {:?})", self.0.len(), self.0.interpolation)
    }
}
