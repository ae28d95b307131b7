//! The space of field expressions: which grid, which region of it, and how far they read.

use std::panic::Location;
use std::sync::Arc;

use super::MAX_AXES;
use super::geometry::{Geometry, Region};
use super::lockstep::all_gather_from;
use super::reach::Reach;
use crate::error::err;
use crate::expr::{Placement, SpaceHooks, located};
use crate::tensor::{Dims, padded};
use crate::{Error, Expr, Local, Result, Space};

/// A lazy field: a formula over the fields and coordinates of one [`Grid`](crate::Grid).
///
/// It has every operator, [function](crate::Elementwise) and [reduction](crate::Reduce) of an
/// [`Expr`]. Reductions are collective: all ranks call them, each point counts once, and all get
/// the result. In place of slices it has [shifts and regions](crate::FieldOps), and
/// [derivatives](crate::Derivatives).
///
/// ```
/// use ferrogrid::prelude::*;
///
/// fn advection<'a>(u: &'a Field<f64, 1>) -> FieldExpr<'a, f64, 1> {
///     -u * u.d1(0, Accuracy::Second)
/// }
/// let world = World::init()?;
/// let grid = Grid::builder([Axis::periodic(64, 0.0..1.0)]).build(&world, &world.device()?)?;
/// let u = grid.field_from(grid.uniform(1))?;
/// assert!(advection(&u).sum()?.abs() < 1e-12);
/// # Ok::<(), ferrogrid::Error>(())
/// ```
pub type FieldExpr<'a, T, const N: usize> = Expr<'a, T, N, OnGrid>;

/// The [`Space`] of fields, whose points are spread over the ranks of a grid.
#[derive(Clone, Debug, Default)]
pub struct OnGrid {
    /// Absent in a scalar, which fits any grid and region. Boxed, since every operator moves it.
    site: Option<Box<Site>>,
    error: Option<Error>,
}

/// Where an expression is evaluated, and what it reads around each point.
#[derive(Clone, Debug)]
pub(super) struct Site {
    pub grid: Arc<Geometry>,
    pub region: Region,
    pub reach: Reach,
}

impl Site {
    /// This rank's share of the region, counted from its first point.
    pub fn local(&self) -> Region {
        self.grid.to_local(self.region)
    }

    fn check_same(&self, other: &Self, at: &Location<'_>) -> Result<()> {
        let [here, there] = [self, other].map(|site| move || site.grid.ranges(site.region));
        if !Arc::ptr_eq(&self.grid, &other.grid) {
            return Err(different_grids(&self.grid, &other.grid, at));
        }
        if self.region != other.region {
            return Err(err!(
                Shape,
                "the regions {:?} and {:?} met at {at}: call `within` last, on the whole formula, \
                 and give all outputs of one call the same region",
                here(),
                there()
            ));
        }
        Ok(())
    }
}

pub(super) fn different_grids(a: &Geometry, b: &Geometry, at: &Location<'_>) -> Error {
    let [a, b] = [a, b].map(|grid| grid.whole().shape[..grid.axes.len()].to_vec());
    err!(
        Shape,
        "two grids, of shapes {a:?} and {b:?}, met at {at}: fields combine only with those of the \
         same `Grid` or of a clone of it, even if the shapes are equal"
    )
}

impl OnGrid {
    /// The space of an operand over the whole of `grid`.
    pub(super) fn new(grid: &Arc<Geometry>, reach: Reach) -> Self {
        let site = Site {
            grid: grid.clone(),
            region: grid.whole(),
            reach,
        };
        Self {
            site: Some(Box::new(site)),
            error: None,
        }
    }

    pub(super) fn site(&self) -> Result<&Site> {
        self.error.clone().map_or(Ok(()), Err)?;
        self.site.as_deref().ok_or_else(|| {
            err!(
                InvalidArgument,
                "a scalar has no grid: write `grid.constant(value)` in its place"
            )
        })
    }

    pub(super) fn is_scalar(&self) -> bool {
        self.site.is_none()
    }

    /// Applies `change`, and keeps its error for the evaluation.
    #[track_caller]
    pub(super) fn change(&mut self, change: impl FnOnce(&mut Site) -> Result<()>) {
        let at = Location::caller();
        self.error = match (self.site().err(), &mut self.site) {
            (None, Some(site)) => change(site).err().map(|error| located(&error, at)),
            (error, _) => error,
        };
    }
}

impl Space for OnGrid {}

impl SpaceHooks for OnGrid {
    fn join(self, other: Self, at: &'static Location<'static>) -> Self {
        let error = self.error.or(other.error);
        match (self.site, other.site) {
            (Some(mut site), Some(other)) => {
                site.reach.join(&other.reach);
                Self {
                    error: error.or_else(|| site.check_same(&other, at).err()),
                    site: Some(site),
                }
            }
            (site, other) => Self {
                site: site.or(other),
                error,
            },
        }
    }

    fn check(&self) -> Result<()> {
        self.error.clone().map_or(Ok(()), Err)?;
        self.site
            .iter()
            .try_for_each(|site| site.grid.check(&site.reach, site.region))
    }

    fn placement(&self, shape: &Dims) -> Placement {
        let dims = |values: [usize; MAX_AXES], fill| padded(&values, fill);
        let Some(site) = &self.site else {
            return Local.placement(shape);
        };
        let (local, own) = (site.local(), site.region.intersect(site.grid.own));
        Placement {
            start: dims(local.start, 0),
            shape: dims(local.shape, 1),
            origin: dims(own.relative_to(site.region.start).start, 0),
            whole: dims(site.region.shape, 1),
            first: dims(site.region.start, 0),
        }
    }

    fn is_distributed(&self) -> bool {
        self.site
            .as_ref()
            .is_some_and(|site| site.grid.world.size() > 1)
    }

    fn gather(&self, words: &[u64], at: &Location<'_>) -> Result<Vec<u64>> {
        match &self.site {
            Some(site) => all_gather_from(&site.grid.world, words, at),
            None => Ok(words.to_vec()),
        }
    }

    #[track_caller]
    fn add_up(&self, words: &mut [i64]) -> Result<()> {
        let Some(site) = &self.site else {
            return Ok(());
        };
        all_gather_from(&site.grid.world, &[], Location::caller())?;
        site.grid.world.all_sum_i64(words)
    }
}
