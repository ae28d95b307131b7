//! The space of field expressions: which grid, which region of it, and how far they read.

use std::fmt;
use std::panic::Location;
use std::sync::Arc;

use super::Reach;
use crate::comm::Call;
use crate::error::err;
use crate::expr::{Fold, Placement, SpaceHooks, located};
use crate::grid::Lattice;
use crate::tensor::{Block, Dims};
use crate::{Element, Error, Expr, Local, Result, Space};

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
#[derive(Clone)]
pub(in crate::grid) struct Site {
    pub lattice: Arc<Lattice>,
    /// The global indices of the points.
    pub region: Block,
    pub reach: Reach,
    /// The fields that it reads: bit `n % 64` for the grid's field number `n`.
    fields: u64,
}

impl Site {
    /// This rank's share of the region, counted from its first point.
    pub fn local(&self) -> Block {
        self.lattice.own().share_of(self.region)
    }

    /// The `words` of every rank, or an error on all unless each is in the call of this `name` at
    /// the line `at`, for the same points and fields and with the same `details`. Collective.
    pub fn meet(
        &self,
        name: &str,
        details: fmt::Arguments<'_>,
        at: &'static Location<'static>,
        words: &[u64],
    ) -> Result<Vec<u64>> {
        let fields = fmt::from_fn(|f| {
            let numbers = (0..64).filter(|number| self.fields >> number & 1 == 1);
            f.debug_list().entries(numbers).finish()
        });
        let arguments = format_args!("{details}, over {self:?} of the grid's fields {fields}");
        self.lattice
            .world
            .meet(Call::new(name).with(arguments).only_at(at), words)
    }

    fn check_same(&self, other: &Self, at: &Location<'_>) -> Result<()> {
        let [here, there] = [self, other].map(|site| move || site.lattice.ranges(site.region));
        if !Arc::ptr_eq(&self.lattice, &other.lattice) {
            return Err(different_grids(&self.lattice, &other.lattice, at));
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

impl fmt::Debug for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.lattice.ranges(self.region).fmt(f)
    }
}

pub(in crate::grid) fn different_grids(a: &Lattice, b: &Lattice, at: &Location<'_>) -> Error {
    let [a, b] = [a.shape(), b.shape()];
    err!(
        Shape,
        "two grids, of shapes {a:?} and {b:?}, met at {at}: fields combine only with those of the \
         same `Grid` or of a clone of it, even if the shapes are equal"
    )
}

impl OnGrid {
    /// The space of an operand over the whole of `lattice`.
    pub(in crate::grid) fn new(lattice: &Arc<Lattice>, reach: Reach) -> Self {
        let site = Site {
            lattice: lattice.clone(),
            region: lattice.whole(),
            reach,
            fields: 0,
        };
        Self {
            site: Some(Box::new(site)),
            error: None,
        }
    }

    /// The space of the grid's field of this `number`.
    pub(in crate::grid) fn of_field(lattice: &Arc<Lattice>, reach: Reach, number: u64) -> Self {
        let mut space = Self::new(lattice, reach);
        space
            .site
            .iter_mut()
            .for_each(|site| site.fields = 1 << (number % 64));
        space
    }

    /// The space of an operand that has values in all ghosts.
    pub(in crate::grid) fn everywhere(lattice: &Arc<Lattice>) -> Self {
        Self::new(lattice, Reach::everywhere())
    }

    pub(in crate::grid) fn site(&self) -> Result<&Site> {
        self.error.clone().map_or(Ok(()), Err)?;
        self.site.as_deref().ok_or_else(|| {
            err!(
                InvalidArgument,
                "a scalar has no grid: write `grid.constant(value)` in its place"
            )
        })
    }

    pub(in crate::grid) fn is_scalar(&self) -> bool {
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

impl<'a, T: Element, const N: usize> FieldExpr<'a, T, N> {
    /// The values at this rank's points (those in its region, if it has one), as an expression
    /// that mixes with tensors and whose reductions are this rank's alone.
    pub fn local(&self) -> Expr<'a, T, N> {
        let values = self.clone().into_space(Local);
        match self.space.site() {
            Ok(site) => values.slice(site.local().slices()),
            Err(_) => values,
        }
    }

    /// Names the line `at` in errors of its stencil, in place of the library's own lines.
    pub(super) fn blamed(mut self, at: &'static Location<'static>) -> Self {
        if let Some(site) = &mut self.space.site {
            site.reach.blame(at);
        }
        self
    }
}

impl Space for OnGrid {}

impl SpaceHooks for OnGrid {
    fn join(self, other: Self, at: &'static Location<'static>) -> Self {
        let error = self.error.or(other.error);
        match (self.site, other.site) {
            (Some(mut site), Some(other)) => {
                site.reach.join(&other.reach);
                site.fields |= other.fields;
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
            .try_for_each(|site| site.reach.check(&site.lattice, site.region))
    }

    fn placement(&self, shape: &Dims) -> Placement {
        let Some(site) = &self.site else {
            return Local.placement(shape);
        };
        Placement {
            local: site.local(),
            region: site.region,
            origin: site.region.share_of(site.lattice.own()).start,
            grid_axes: site.lattice.axes().len(),
        }
    }

    fn is_distributed(&self) -> bool {
        self.site
            .as_ref()
            .is_some_and(|site| site.lattice.world.size() > 1)
    }

    fn gather(
        &self,
        words: &[u64],
        folds: &[Fold],
        at: &'static Location<'static>,
    ) -> Result<Vec<u64>> {
        match &self.site {
            Some(site) => site.meet(
                "the reduction",
                format_args!("the folds {folds:?}"),
                at,
                words,
            ),
            None => Ok(words.to_vec()),
        }
    }

    #[track_caller]
    fn add_up(&self, words: &mut [i64]) -> Result<()> {
        let Some(site) = &self.site else {
            return Ok(());
        };
        site.meet(
            "the reduction",
            format_args!("an exact sum"),
            Location::caller(),
            &[],
        )?;
        site.lattice.world.all_sum(words)
    }
}
