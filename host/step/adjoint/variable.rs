//! What a gradient can be taken with respect to, and the line along which a Taylor test moves each.

use ferrogrid_kernels::random::uniform_f64;
use ndarray::Array2;

use super::activity::Source;
use super::gradient::Gradient;
use crate::step::handle::StepId;
use crate::step::records::table;
use crate::step::rows::Rows;
use crate::{Elementwise, Inexact, Real, Reduce, Result, Signals, Step, StepField, StepScalar};

/// Each value moves by a random share of itself, plus this share of a typical one.
const FLOOR: f64 = 0.1;

/// A handle that an [adjoint](crate::AdjointBuilder::with_respect_to) takes: that of a field of floats, of a real parameter or
/// series, or of signals.
#[expect(private_bounds, reason = "sealed")]
pub trait Variable: Line + 'static {}

/// Gives a step's variable the values that lie so far along a line. At 0 they are its own again, bit for bit.
pub(super) type Move = Box<dyn Fn(&mut Step, f64) -> Result<()>>;

pub(super) trait Line: Send + Sync {
    fn source(&self) -> (StepId, Source);

    /// A random line through its values in `step`, with the slope that `gradient` gives along that. Collective.
    fn line(&self, step: &Step, gradient: &Gradient<'_>, seed: u64) -> Result<(f64, Move)>;
}

/// What is added to each value, for values that have this mean square.
fn floor(mean_square: f64) -> f64 {
    if mean_square > 0.0 {
        FLOOR * mean_square.sqrt()
    } else {
        1.0
    }
}

impl<T: Inexact, const N: usize> Variable for StepField<T, N> {}

impl<T: Inexact, const N: usize> Line for StepField<T, N> {
    fn source(&self) -> (StepId, Source) {
        (self.step, Source::Slot(self.number))
    }

    fn line(&self, step: &Step, gradient: &Gradient<'_>, seed: u64) -> Result<(f64, Move)> {
        let (handle, start) = (*self, step.field(*self).try_clone()?);
        let (grid, points) = (start.grid(), start.points().len().max(1) as f64);
        let floor = grid.constant(floor(
            start.norm_sqr().cast::<f64>().sum_reproducible()? / points,
        ));
        let mut direction = start.try_clone()?;
        direction.update(|values| {
            (values + floor.cast::<T>()) * grid.uniform::<f64>(seed).cast::<T>()
        })?;
        let slope = (gradient.field(handle).conj() * &direction)
            .re()
            .cast::<f64>()
            .sum_reproducible()?;
        let go = move |step: &mut Step, far: f64| match far {
            0.0 => step.field_mut(handle).assign(&start),
            _ => step.field_mut(handle).assign(&start + direction.scale(far)),
        };
        Ok((slope, Box::new(go)))
    }
}

/// A line through `start`, whose rows from `first` on have these `derivatives`. `set` gives a step other values.
fn of_table<T: Real>(
    start: Array2<T>,
    (first, derivatives): (usize, Array2<T>),
    seed: u64,
    set: impl Fn(&mut Step, Array2<T>) -> Result<()> + 'static,
) -> (f64, Move) {
    let floor = floor(
        start
            .iter()
            .map(|value| value.to_f64() * value.to_f64())
            .sum::<f64>()
            / start.len() as f64,
    );
    let random =
        |(row, column)| 0.5 + 0.5 * uniform_f64(seed, (row * start.ncols() + column) as u64);
    let direction =
        Array2::from_shape_fn(start.dim(), |at| random(at) * (start[at].to_f64() + floor));
    let slope = derivatives
        .iter()
        .zip(direction.iter().skip(first * start.ncols()))
        .map(|(slope, way)| slope.to_f64() * way)
        .sum();
    let go = move |step: &mut Step, far: f64| {
        let moved = |at: (usize, usize)| {
            if far == 0.0 {
                start[at]
            } else {
                T::from_f64(start[at].to_f64() + far * direction[at])
            }
        };
        set(step, Array2::from_shape_fn(start.dim(), moved))
    };
    (slope, Box::new(go))
}

fn values<T: Real>(step: &Step, rows: Rows) -> Result<Array2<T>> {
    Ok(table(
        &rows.download(&step.memory, 0, rows.len)?,
        rows.width,
    ))
}

impl<T: Real> Variable for StepScalar<T> {}

impl<T: Real> Line for StepScalar<T> {
    fn source(&self) -> (StepId, Source) {
        (self.step, Source::Word(self.word))
    }

    fn line(&self, step: &Step, gradient: &Gradient<'_>, seed: u64) -> Result<(f64, Move)> {
        let (handle, column) = (*self, |values: Vec<T>| {
            ndarray::Array1::from(values).insert_axis(ndarray::Axis(1))
        });
        Ok(match step.rows_of(self.word) {
            Some(rows) => of_table(
                values(step, rows)?,
                (step.count(), column(gradient.series(handle)?)),
                seed,
                move |step, values| step.set_series(handle, &Vec::from_iter(values)),
            ),
            None => of_table(
                column(vec![step.get(handle)?]),
                (0, column(vec![gradient.scalar(handle)?])),
                seed,
                move |step, values| step.set(handle, values[[0, 0]]),
            ),
        })
    }
}

impl<T: Real> Variable for Signals<T> {}

impl<T: Real> Line for Signals<T> {
    fn source(&self) -> (StepId, Source) {
        (self.step, Source::Signals(self.number))
    }

    fn line(&self, step: &Step, gradient: &Gradient<'_>, seed: u64) -> Result<(f64, Move)> {
        let (handle, start) = (*self, values(step, step.series[self.number].rows)?);
        Ok(of_table(
            start,
            (step.count(), gradient.signals(handle)?),
            seed,
            move |step, values| step.set_signals(handle, &values),
        ))
    }
}
