//! The space of field expressions: which grid, which region of it, and how far they read.

use std::num::NonZeroU64;
use std::panic::Location;
use std::sync::Arc;

use super::{Caller, Reach, Site};
use crate::error::err;
use crate::expr::{Fold, Joiner, Placement, SpaceHooks, located};
use crate::grid::Lattice;
use crate::tensor::Dims;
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
    /// Whether it has [blanks](super::Blank), which only a boundary condition can fill.
    has_blanks: bool,
    /// The step whose handles it reads. Those stand for memory that only the step can supply.
    step: Option<NonZeroU64>,
}

impl OnGrid {
    pub(in crate::grid) fn new(site: Site) -> Self {
        Self {
            site: Some(Box::new(site)),
            ..Self::default()
        }
    }

    /// That of a formula over the whole of `lattice`.
    pub(crate) fn over(lattice: &Lattice) -> Self {
        Self::new(Site::new(lattice, Reach::everywhere()))
    }

    pub(super) fn with_blanks(self) -> Self {
        Self {
            has_blanks: true,
            ..self
        }
    }

    /// The same space, for a handle of `step`.
    pub(crate) fn in_step(self, step: NonZeroU64) -> Self {
        Self {
            step: Some(step),
            ..self
        }
    }

    /// Lets `step` plan with the expression at the line `at`, unless it is another step's.
    pub(crate) fn claim(&mut self, step: NonZeroU64, at: Caller) -> Result<()> {
        match self.step.take() {
            Some(other) if other != step => Err(two_steps(at)),
            _ => Ok(()),
        }
    }

    /// Refuses an expression of a step's handles.
    pub(in crate::grid) fn check_outside_steps(&self) -> Result<()> {
        self.step.map_or(Ok(()), |_| Err(outside_its_step()))
    }

    /// Refuses an expression that has blanks, or a step's handles.
    pub(crate) fn check_filled(&self) -> Result<()> {
        self.check_outside_steps()
            .and_then(|()| self.check_no_blanks())
    }

    pub(super) fn check_no_blanks(&self) -> Result<()> {
        if !self.has_blanks {
            return Ok(());
        }
        Err(err!(
            InvalidArgument,
            "a formula of `grid.time()` or of a `Ghost` has values only in a boundary condition, \
             and cannot be shifted. Elsewhere the time is a plain number, such as `stage.time()`, or \
             `b.time()` in a step"
        ))
    }

    /// The site, which a scalar lacks, or the error that was kept.
    pub(crate) fn site_if_any(&self) -> Result<Option<&Site>> {
        self.error.clone().map_or(Ok(self.site.as_deref()), Err)
    }

    pub(crate) fn site(&self) -> Result<&Site> {
        self.site_if_any()?.ok_or_else(|| {
            err!(
                InvalidArgument,
                "a scalar has no grid: write `grid.constant(value)` in its place"
            )
        })
    }

    pub(crate) fn is_scalar(&self) -> bool {
        self.site.is_none()
    }

    /// The space of the same values at another site, which `moved` gives for the line `at`.
    pub(super) fn moved(mut self, at: Caller, moved: impl FnOnce(&Site) -> Result<Site>) -> Self {
        if !self.is_scalar() {
            self.change(at, |site| moved(site).map(|new| *site = new));
        }
        self
    }

    /// Keeps an error of `outcome` as one of the line `at`, unless there is an earlier one.
    pub(super) fn note(&mut self, outcome: Result<()>, at: Caller) {
        if let (None, Err(error)) = (&self.error, outcome) {
            self.error = Some(located(&error, at));
        }
    }

    /// Applies `change` for the line `at`, and keeps its error for the evaluation.
    pub(super) fn change(&mut self, at: Caller, change: impl FnOnce(&mut Site) -> Result<()>) {
        match (self.site().err(), &mut self.site) {
            (None, Some(site)) => {
                let outcome = change(site);
                self.note(outcome, at);
            }
            (error, _) => self.error = error,
        }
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
}

impl Space for OnGrid {}

impl SpaceHooks for OnGrid {
    fn join(self, other: Self, at: &'static Location<'static>) -> Self {
        let (mut error, has_blanks) = (
            self.error.or(other.error),
            self.has_blanks | other.has_blanks,
        );
        if self.step.zip(other.step).is_some_and(|(a, b)| a != b) {
            error = error.or_else(|| Some(two_steps(at)));
        }
        let site = match (self.site, other.site) {
            (Some(mut site), Some(mut other)) => {
                error = error.or_else(|| site.join(&mut other, at).err());
                Some(site)
            }
            (site, other) => site.or(other),
        };
        Self {
            site,
            error,
            has_blanks,
            step: self.step.or(other.step),
        }
    }

    fn check(&self) -> Result<()> {
        let site = self.site_if_any()?;
        self.check_filled()?;
        site.map_or(Ok(()), |site| site.reach.check(&site.lattice, site.region))
    }

    fn placement(&self, shape: &Dims) -> Placement {
        let Some(site) = &self.site else {
            return Local.placement(shape);
        };
        let (region, own) = (
            site.points(),
            site.lattice.counted(site.lattice.world.rank()),
        );
        Placement {
            local: own.share_of(region),
            region,
            origin: region.share_of(own).start,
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

    fn joiner(&self) -> Option<Arc<dyn Joiner>> {
        self.site.as_ref()?.lattice.joiner.clone()
    }
}

fn two_steps(at: Caller) -> Error {
    err!(
        InvalidArgument,
        "a handle of another step is used at {at}. A step reads only what its own builder has given out"
    )
}

/// The error for a handle where values are needed.
pub(crate) fn outside_its_step() -> Error {
    err!(
        InvalidArgument,
        "a step's handle has values only in the statements of that step, such as `b.set` and `b.reduce`. \
         Elsewhere, read a field with `step.field(handle)`, and a scalar with `step.get(handle)`"
    )
}
