//! Williamson's third-order Runge–Kutta scheme, in two buffers a field.

use std::array;
use std::marker::PhantomData;
use std::panic::Location;

use ferrogrid_kernels::point::internal::Update;

use super::pass::{Pass, Purpose};
use super::{Equations, Exported};
use crate::error::err;
use crate::grid::field::Ghosts;
use crate::grid::{Field, FieldExpr, Grid};
use crate::{Elementwise, Error, Real, Result, Slice};

/// With `w ← α w + dt R(f)` and then `f ← f + β w` in each stage, which is taken at `t + c dt`.
const ALPHA: [f64; 3] = [0.0, -5.0 / 9.0, -153.0 / 128.0];
const BETA: [f64; 3] = [1.0 / 3.0, 15.0 / 16.0, 8.0 / 15.0];
const C: [f64; 4] = [0.0, 1.0 / 3.0, 3.0 / 4.0, 1.0];
pub(crate) const WILLIAMSON: [&[f64]; 3] = [&ALPHA, &BETA, &C];

/// Steps `N` fields on a grid of `D` axes in time, with an error of third order.
///
/// It holds one more buffer for each field and nothing else: the scheme's increment is the
/// difference between the two buffers. Each stage is one kernel. Nothing carries over from one step
/// to the next, so the fields and the constants may be changed freely in between.
///
/// ```
/// use burgers_kernels::Burgers;
/// use ferrogrid::prelude::*;
///
/// let world = World::init()?;
/// let axis = Axis::periodic(64, 0.0..std::f64::consts::TAU);
/// let grid = Grid::builder([axis]).ghosts(3).build(&world, &world.device()?)?;
/// let [x] = grid.coords::<f64>();
///
/// let mut fields = [grid.field_from(x.sin())?];
/// let mut rk3 = Rk3::new(&grid)?;
/// for step in 0..100 {
///     rk3.step(&mut fields, [], &Burgers { nu: 0.1 }, step as f64 * 0.01, 0.01)?;
/// }
/// assert!(fields[0].max()? < 0.92);
/// # Ok::<(), ferrogrid::Error>(())
/// ```
#[derive(Debug)]
pub struct Rk3<T: Real, const D: usize, const N: usize> {
    grid: Grid<D>,
    /// Within a step, the stage before the one that the user's fields hold.
    spare: [Field<T, D>; N],
}

/// The `N` fields that [`Rk3`] steps: `&mut fields` for an array of them, or `[&mut u, &mut v]`.
#[expect(private_bounds, reason = "sealed")]
#[diagnostic::on_unimplemented(note = "write `&mut fields` for an array, or `[&mut u, &mut v]`")]
pub trait FieldArray<'f, T: Real, const D: usize, const N: usize>: EachMut<'f, T, D, N> {}

trait EachMut<'f, T: Real, const D: usize, const N: usize> {
    fn into_each(self) -> [&'f mut Field<T, D>; N];
}

impl<'f, T: Real, const D: usize, const N: usize> FieldArray<'f, T, D, N>
    for &'f mut [Field<T, D>; N]
{
}

impl<'f, T: Real, const D: usize, const N: usize> EachMut<'f, T, D, N>
    for &'f mut [Field<T, D>; N]
{
    fn into_each(self) -> [&'f mut Field<T, D>; N] {
        self.each_mut()
    }
}

impl<'f, T: Real, const D: usize, const N: usize> FieldArray<'f, T, D, N>
    for [&'f mut Field<T, D>; N]
{
}

impl<'f, T: Real, const D: usize, const N: usize> EachMut<'f, T, D, N>
    for [&'f mut Field<T, D>; N]
{
    fn into_each(self) -> Self {
        self
    }
}

/// The state at which [`Rk3::step_expr`] asks for the rates of change.
///
/// Expressions may borrow it for `'s`, along with anything else that lives for `'env`.
#[derive(Clone, Copy, Debug)]
pub struct Stage<'s, 'env: 's, T: Real, const D: usize, const N: usize> {
    fields: [&'s Field<T, D>; N],
    time: f64,
    env: PhantomData<&'s &'env ()>,
}

impl<'s, T: Real, const D: usize, const N: usize> Stage<'s, '_, T, D, N> {
    /// The fields, with their ghosts filled.
    pub fn fields(&self) -> [&'s Field<T, D>; N] {
        self.fields
    }

    /// The time of this stage.
    pub fn time(&self) -> f64 {
        self.time
    }
}

impl<T: Real, const D: usize, const N: usize> Rk3<T, D, N> {
    /// Allocates the second buffers. Collective.
    ///
    /// # Errors
    ///
    /// On every rank, if one of them is out of memory.
    pub fn new(grid: &Grid<D>) -> Result<Self> {
        Ok(Self {
            grid: grid.clone(),
            spare: grid.fields()?,
        })
    }

    /// Advances `fields` from the time `t` by `dt`, with a point kernel as their rates of change.
    /// Collective.
    ///
    /// Stale ghosts of `fields` are filled first, and the step leaves them filled. The boundary
    /// conditions are applied after each stage, at its [time](Field::set_time), which ends as `t + dt`.
    ///
    /// # Errors
    ///
    /// If `t` or `dt` is not finite, a field is of another grid, the grid has fewer ghost layers
    /// than `RADIUS`, a wall has no boundary condition, or the ghosts of `aux` are stale. The
    /// fields then keep their values. If the device or the numerics check fails in a later stage,
    /// they hold the stage before it.
    ///
    /// # Panics
    ///
    /// If the equations panic on the CPU. On a GPU, that is a fault.
    #[track_caller]
    pub fn step<'f, E, const AUX: usize>(
        &mut self,
        fields: impl FieldArray<'f, T, D, N>,
        aux: [&Field<T, D>; AUX],
        equations: &E,
        t: f64,
        dt: f64,
    ) -> Result<()>
    where
        E: Equations<T, N, AUX> + Exported<T>,
    {
        let fields = &mut fields.into_each();
        self.begin(fields, t, dt)?;
        for stage in 0..3 {
            let action = self.begin_stage(stage, t, dt);
            let pass = Pass {
                grid: &self.grid,
                equations,
                fields: fields.each_ref().map(|field| &**field),
                aux,
                region: [Slice::from(..); D],
                action,
            };
            pass.run(self.spare.each_mut(), Ghosts::AreExchanged)?;
            self.swap(fields);
        }
        Ok(())
    }

    /// As [`step`](Self::step), with the rates of change as field expressions, which need no kernel
    /// crate. `rates` is called once for each stage, and must cover the whole grid. The fields may
    /// differ in location.
    ///
    /// ```
    /// use ferrogrid::prelude::*;
    ///
    /// let world = World::init()?;
    /// let axis = Axis::periodic(64, 0.0..std::f64::consts::TAU);
    /// let grid = Grid::builder([axis]).ghosts(3).build(&world, &world.device()?)?;
    /// let [x] = grid.coords::<f64>();
    /// let speed = grid.field_from(grid.constant(2.0))?;
    ///
    /// let mut u = grid.field_from(x.sin())?;
    /// Rk3::new(&grid)?.step_expr([&mut u], 0.0, 0.01, |stage| {
    ///     let [u] = stage.fields();
    ///     [-(&speed * u.d1(0, Accuracy::Sixth))]
    /// })?;
    /// assert!((&u - (x - 0.02).sin()).abs().max()? < 1e-8);
    /// # Ok::<(), ferrogrid::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If `t` or `dt` is not finite, a field is of another grid, or a rate has a region or could
    /// not be [assigned](Field::assign). The fields then hold the state that `rates` was last
    /// given: their old values, unless an earlier stage went through.
    #[track_caller]
    pub fn step_expr<'f, 'env>(
        &mut self,
        fields: impl FieldArray<'f, T, D, N>,
        t: f64,
        dt: f64,
        mut rates: impl for<'s> FnMut(Stage<'s, 'env, T, D, N>) -> [FieldExpr<'s, T, D>; N],
    ) -> Result<()> {
        self.try_step_expr(fields, t, dt, |stage| Ok(rates(stage)))
    }

    /// As [`step_expr`](Self::step_expr), for rates that can fail, such as those with a reduction.
    ///
    /// ```
    /// # use ferrogrid::prelude::*;
    /// # let world = World::init()?;
    /// # let grid = Grid::builder([Axis::periodic(8, 0.0..1.0)]).build(&world, &world.device()?)?;
    /// let mut u = grid.field_from(grid.uniform::<f64>(1))?;
    /// let before = u.integral()?;
    /// Rk3::new(&grid)?.try_step_expr([&mut u], 0.0, 0.1, |stage| {
    ///     let [u] = stage.fields();
    ///     Ok([u.integral()? - u])
    /// })?;
    /// assert!((u.integral()? - before).abs() < 1e-15);
    /// # Ok::<(), ferrogrid::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As for [`step_expr`](Self::step_expr), and that of `rates`, which must fail on all ranks or
    /// on none. [`Error::other`](crate::Error::other) makes one of your own.
    #[track_caller]
    pub fn try_step_expr<'f, 'env>(
        &mut self,
        fields: impl FieldArray<'f, T, D, N>,
        t: f64,
        dt: f64,
        mut rates: impl for<'s> FnMut(Stage<'s, 'env, T, D, N>) -> Result<[FieldExpr<'s, T, D>; N]>,
    ) -> Result<()> {
        let fields = &mut fields.into_each();
        self.begin(fields, t, dt)?;
        for stage in 0..3 {
            let action = self.begin_stage(stage, t, dt);
            let values = fields.each_ref().map(|field| &**field);
            let rates = rates(Stage {
                fields: values,
                time: action.time,
                env: PhantomData,
            });
            let rates = rates.map_err(|error| midway(error, stage, action.time))?;
            // A closure would hide the caller's line.
            for (rate, field) in rates.iter().zip(values) {
                check_rate(rate, field)?;
            }
            let [memory, weight] = [action.memory, action.weight].map(T::from_f64);
            self.grid
                .update_all_and_exchange(self.spare.each_mut(), |previous| {
                    array::from_fn(|index| {
                        let value = values[index];
                        match action.update {
                            Update::LaterStage => {
                                let carried = (value - &previous[index]).mul_add(memory, value);
                                rates[index].mul_add(weight, carried)
                            }
                            _ => rates[index].mul_add(weight, value),
                        }
                    })
                })?;
            drop(rates);
            self.swap(fields);
        }
        Ok(())
    }

    /// Readies both buffers for a step.
    #[track_caller]
    fn begin(&mut self, fields: &mut [&mut Field<T, D>; N], t: f64, dt: f64) -> Result<()> {
        if !(t.is_finite() && dt.is_finite()) {
            return Err(err!(
                InvalidArgument,
                "a time step needs a finite t and dt, but they are {t} and {dt}"
            ));
        }
        self.grid.check_owns_all(fields)?;
        for field in fields.iter_mut() {
            field.set_time(t);
        }
        let mut stale: Vec<_> = fields
            .iter_mut()
            .map(|field| &mut **field)
            .filter(|field| field.stale_since.is_some())
            .collect();
        if !stale.is_empty() {
            self.grid.exchange_slice(&mut stale)?;
        }
        for (spare, field) in self.spare.iter_mut().zip(fields) {
            spare.imitate(field)?;
        }
        Ok(())
    }

    /// Gives the second buffers the time of the state that `stage` writes to them.
    #[track_caller]
    fn begin_stage(&mut self, stage: usize, t: f64, dt: f64) -> Purpose {
        for spare in &mut self.spare {
            spare.set_time(t + C[stage + 1] * dt);
        }
        action(stage, t, dt)
    }

    fn swap(&mut self, fields: &mut [&mut Field<T, D>; N]) {
        for (spare, field) in self.spare.iter_mut().zip(fields) {
            field.swap_values(spare);
        }
    }
}

/// What one stage does in the step from `t` to `t + dt`.
fn action(stage: usize, t: f64, dt: f64) -> Purpose {
    let (update, memory) = match stage {
        0 => (Update::FirstStage, 0.0),
        // The last change of the fields was the earlier β times w.
        _ => (
            Update::LaterStage,
            BETA[stage] * ALPHA[stage] / BETA[stage - 1],
        ),
    };
    Purpose {
        name: ["RK3 stage 0", "RK3 stage 1", "RK3 stage 2"][stage],
        update,
        memory,
        weight: BETA[stage] * dt,
        time: t + C[stage] * dt,
        clock: 0,
    }
}

/// Tells what an error of `stage`, which is at `time`, has left behind.
fn midway(error: Error, stage: usize, time: f64) -> Error {
    if stage == 0 {
        return error;
    }
    let message = format!(
        "{error}. That was midway through a step, so the fields hold its stage at t = {time}"
    );
    Error::new(error.kind(), message)
}

/// A stage that wrote only a region would leave the rest of the second buffer as it found it.
#[track_caller]
fn check_rate<T: Real, const D: usize>(
    rate: &FieldExpr<'_, T, D>,
    field: &Field<T, D>,
) -> Result<()> {
    let Some(site) = rate.space.site_if_any()? else {
        return Ok(());
    };
    if site.region_on(field.lattice(), field.origin, Location::caller())? == field.lattice().whole()
    {
        return Ok(());
    }
    Err(err!(
        Shape,
        "a time step needs rates at every point, but one covers only {:?}. Give the fields \
         boundary conditions, and use `select` with a mask where a rate is to be 0",
        site.lattice.ranges(site.region)
    ))
}
