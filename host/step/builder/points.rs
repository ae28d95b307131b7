//! Statements on points: receivers and sources.

use std::marker::PhantomData;
use std::panic::Location;
use std::sync::Arc;

use ndarray::ArrayRef2;

use super::StepBuilder;
use crate::error::err;
use crate::expr::Node;
use crate::grid::{Caller, Sampler, Spreading};
use crate::step::handle::{Signals, StepField, Traces};
use crate::step::probe::Probe;
use crate::step::rows::count;
use crate::step::scalar::{ScalarExpr, StepScalar};
use crate::step::script::{Action, Meaning};
use crate::tensor::Type;
use crate::{AsExpr, FieldExpr, OnGrid, Operand, Points, Real};

/// What a step [spreads](StepBuilder::spread): a number, a scalar or a formula of scalars for all points alike, or
/// [`Signals`] with a value for each. All of those convert to it.
#[derive(Clone, Debug)]
pub struct Amplitudes<T: Real>(Source<T>);

#[derive(Clone, Debug)]
enum Source<T: Real> {
    Alike(ScalarExpr<T>),
    Each(Signals<T>),
}

macro_rules! alike {
    ($($scalar:ty),*) => {$(
        impl<T: Real> From<$scalar> for Amplitudes<T> {
            fn from(scalar: $scalar) -> Self {
                Self(Source::Alike(scalar.into_expr()))
            }
        }
    )*};
}
alike!(T, StepScalar<T>, ScalarExpr<T>, &ScalarExpr<T>);

impl<T: Real> From<Signals<T>> for Amplitudes<T> {
    fn from(signals: Signals<T>) -> Self {
        Self(Source::Each(signals))
    }
}

impl StepBuilder {
    /// Keeps the [samples](Points::sample) that `values` have here, in each step, for [`Step::traces`](crate::Step::traces).
    /// That sends no message.
    ///
    /// ```
    /// # use ferrogrid::prelude::*;
    /// # let world = World::init()?;
    /// let grid = Grid::builder([Axis::periodic(8, 0.0..8.0)]).build(&world, &world.device()?)?;
    /// let source = grid.points(&[[2.0]], Interpolation::Linear)?;
    /// let receivers = grid.points(&[[3.0], [3.5]], Interpolation::Linear)?;
    /// let mut b = Step::builder(&world);
    /// let (u, wavelet) = (b.field(grid.field::<f64>()?), b.series(&[4.0, 0.0, 0.0]));
    /// let push = b.spread(&source, u, wavelet);
    /// b.set(u, u.shift(0, -1) + push);
    /// let gather = b.record_at(&receivers, u);
    /// let mut step = b.build()?;
    /// step.advance(3)?;
    /// assert_eq!(step.traces(gather)?, ferrogrid::ndarray::array![[0.0, 0.0], [4.0, 2.0], [0.0, 2.0]]);
    /// # Ok::<(), ferrogrid::Error>(())
    /// ```
    #[track_caller]
    pub fn record_at<T: Real, const N: usize>(
        &mut self,
        points: &Points<N>,
        values: impl Operand<'static, N, OnGrid, Element = T>,
    ) -> Traces<T> {
        let (at, mut values) = (Location::caller(), values.into_expr());
        let source = self.attempt(at, |this| {
            this.claim(&mut values, at)?;
            let (sampler, value) = Sampler::of(&points.0, values, at)?;
            this.check_home(&sampler.lattice)?;
            let sampler = Arc::new(sampler);
            this.probes.push(Probe::Sampler(sampler.clone()));
            Ok((value.into(), Some(sampler)))
        });
        Traces(self.add_history(points.0.len(), source, at))
    }

    /// A [series](Self::series) for each of some points, to be [spread](Self::spread). `values` has a row for each step, and a
    /// column for each point.
    #[track_caller]
    pub fn signals<T: Real>(&mut self, values: &ArrayRef2<T>) -> Signals<T> {
        let (at, number) = (Location::caller(), self.series.len());
        self.attempt(at, |this| match values.ncols() {
            0 => Err(err!(
                Shape,
                "the signals have no column. Give one for each point"
            )),
            _ => Ok(this.add_series(values.dim().into(), values, None, at)),
        });
        Signals {
            step: self.registry.0,
            number,
            element: PhantomData,
        }
    }

    /// An operand that holds `amplitudes`, [spread](Points::spread) from the points as for `field`.
    #[track_caller]
    pub fn spread<T: Real, const N: usize>(
        &mut self,
        points: &Points<N>,
        field: StepField<T, N>,
        amplitudes: impl Into<Amplitudes<T>>,
    ) -> FieldExpr<'static, T, N> {
        self.spread_as(false, points, field, amplitudes.into(), Location::caller())
    }

    /// The same as a [density](Points::spread_density): a delta function at each point, times its amplitude.
    #[track_caller]
    pub fn spread_density<T: Real, const N: usize>(
        &mut self,
        points: &Points<N>,
        field: StepField<T, N>,
        amplitudes: impl Into<Amplitudes<T>>,
    ) -> FieldExpr<'static, T, N> {
        self.spread_as(true, points, field, amplitudes.into(), Location::caller())
    }

    fn spread_as<T: Real, const N: usize>(
        &mut self,
        is_density: bool,
        points: &Points<N>,
        field: StepField<T, N>,
        Amplitudes(source): Amplitudes<T>,
        at: Caller,
    ) -> FieldExpr<'static, T, N> {
        let spread = self.attempt(at, |this| {
            let (number, is_unit) = (
                this.numbers(&[field], false, at)?[0],
                matches!(source, Source::Alike(_)),
            );
            let like = this.typed::<T, N>(number);
            let spreader = Arc::new(points.spreader(
                like,
                Spreading {
                    is_density,
                    is_unit,
                },
                at,
            )?);
            let mut values = like.grid().formula::<T>(spreader.value().into());
            values.space = values.space.in_step(this.registry.0);
            this.probes
                .push(Probe::Spreader(spreader.clone(), Some(number)));
            let signals = match source {
                Source::Alike(scalar) => return Ok(values * scalar),
                Source::Each(signals) => signals,
            };
            OnGrid::default()
                .in_step(signals.step)
                .claim(this.registry.0, at)?;
            let rows = this.series[signals.number].rows;
            points.check_count(rows.width, at)?;
            let amplitudes = rows.read(&count(), &Node::index_along(0, 0), T::TYPE);
            this.push(Action::Spread(spreader, amplitudes.cast(Type::F64)), at);
            this.note(Meaning::Signals {
                series: signals.number,
                field: number,
            });
            Ok(values)
        });
        spread.unwrap_or_else(|| field.expr())
    }
}
