//! The operator α u − ∇·(β ∇u), and its coefficients.

use crate::error::err;
use crate::grid::Caller;
use crate::{
    Accuracy::Second, AsExpr, Boundary, Derivatives, Elementwise, Field, FieldExpr, FieldOps, Grid,
    Real, Reduction, Result, reduce_all,
};

/// One number for all points, or a field. One that has been a field stays so, and so do its kernels.
pub(super) struct Coefficient<T: Real, const N: usize> {
    grid: Grid<N>,
    field: Option<Field<T, N>>,
    /// The least of its values, and the greatest.
    pub range: [f64; 2],
}

pub(super) struct Operator<T: Real, const N: usize> {
    pub alpha: Coefficient<T, N>,
    /// For each axis, between the points along that.
    pub beta: [Coefficient<T, N>; N],
}

/// Values that are fit for a coefficient.
pub(super) struct Checked<'a, T, const N: usize> {
    values: Option<FieldExpr<'a, T, N>>,
    pub range: [f64; 2],
}

impl<T, const N: usize> Checked<'_, T, N> {
    pub fn varies(&self) -> bool {
        self.values.is_some()
    }
}

impl<T: Real, const N: usize> Coefficient<T, N> {
    fn new(grid: Grid<N>, value: f64) -> Self {
        Self {
            grid,
            field: None,
            range: [value; 2],
        }
    }

    pub fn constant(&self) -> Option<f64> {
        self.field.is_none().then_some(self.range[0])
    }

    pub fn values(&self) -> FieldExpr<'_, T, N> {
        (self.field.as_ref()).map_or_else(
            || self.grid.constant(T::from_f64(self.range[0])),
            Field::expr,
        )
    }

    /// Refuses the `values` that the line `at` gives to the coefficient of this `name`, or else passes them on.
    /// Collective.
    pub fn check<'a>(
        &self,
        values: FieldExpr<'a, T, N>,
        name: &str,
        at: Caller,
    ) -> Result<Checked<'a, T, N>> {
        let is_scalar = values.space.is_scalar();
        let value = self
            .grid
            .operand(values, self.grid.lattice().whole(), name, at)?;
        let number = value.re.scalar_value();
        self.grid.world().require_same(name, &number)?;
        let values = self.grid.formula::<T>(value);
        let extremes = |values: FieldExpr<'_, f64, N>| {
            reduce_all([Reduction::min(&values), Reduction::max(&values)])
        };
        let range = match number {
            Some(number) => [number; 2],
            None if is_scalar => extremes(values.cast().within([(0..1).into(); N]))?,
            None => extremes(values.cast())?,
        };
        let unchanged = "The solver is as it was";
        if range.iter().any(|end| !end.is_finite()) {
            return Err(err!(
                NotFinite,
                "{name} at {at} holds a NaN or an infinity. {unchanged}"
            ));
        }
        if range[0] < 0.0 {
            return Err(err!(
                InvalidArgument,
                "{name} at {at} is negative, down to {:e}, so the problem is not elliptic and definite. {unchanged}. \
                 `Krylov::bicgstab` takes any operator",
                range[0]
            ));
        }
        Ok(Checked {
            values: (!is_scalar && number.is_none()).then_some(values),
            range,
        })
    }

    /// Collective.
    pub fn set(&mut self, Checked { values, range }: Checked<'_, T, N>) -> Result<()> {
        if values.is_some() && self.field.is_none() {
            // A point on a wall then has the same conductivity on both sides.
            self.field = Some(self.grid.field()?.with_boundaries(Boundary::symmetric())?);
        }
        self.range = range;
        let values = values.unwrap_or_else(|| self.grid.constant(T::from_f64(range[0])));
        self.field
            .iter_mut()
            .try_for_each(|field| field.assign_and_exchange(&values))
    }
}

impl<T: Real, const N: usize> Operator<T, N> {
    /// −∇² on `grid`.
    pub fn new(grid: &Grid<N>) -> Self {
        Self {
            alpha: Coefficient::new(grid.clone(), 0.0),
            beta: grid.staggered().map(|faces| Coefficient::new(faces, 1.0)),
        }
    }

    /// What flows into each point along `axis`.
    pub fn inflow<'a>(&'a self, u: &'a Field<T, N>, axis: usize) -> FieldExpr<'a, T, N> {
        (self.beta[axis].values() * u.d_staggered(axis, Second)).d_staggered(axis, Second)
    }

    /// Where no α or β reaches a point, unless that is sure to be nowhere.
    pub fn solids(&self) -> Option<FieldExpr<'_, bool, N>> {
        let location = self.alpha.grid.location();
        let around = self.beta.iter().map(|beta| beta.values().to(location));
        let can_be = self
            .beta
            .iter()
            .chain([&self.alpha])
            .all(|coefficient| coefficient.range[0] == 0.0);
        can_be.then(|| {
            around
                .fold(self.alpha.values(), |sum, beta| sum + beta)
                .equal(T::ZERO)
        })
    }

    pub fn of<'a>(&'a self, u: &'a Field<T, N>) -> FieldExpr<'a, T, N> {
        (0..N).fold(self.alpha.values() * u, |sum, axis| {
            sum - self.inflow(u, axis)
        })
    }
}
