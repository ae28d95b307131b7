//! A model with its layers and receivers, as a step that fires shots.

use std::array::from_fn;
use std::f64::consts::PI;

use ferrogrid::ndarray::{Array2, ArrayD, Dim, Dimension, IxDyn};
use ferrogrid::prelude::*;
use ferrogrid::{Adjoint, Points, Traces};

use super::layers::{Layers, WIDTH};
use super::waves::{Rock, Source, acoustic, elastic};
use crate::common::Outcome;

const ACCURACY: Accuracy = Accuracy::Eighth;
/// The sum of the sizes of its weights, on one side.
const WEIGHTS: f64 = 1225.0 / 1024.0 + 245.0 / 3072.0 + 49.0 / 5120.0 + 5.0 / 7168.0;

/// Values at the points `[i H, k H]`, or `[i H, j H, k H]`.
#[derive(Clone)]
pub struct Model {
    pub spacing: f64,
    /// That of P waves.
    pub velocity: ArrayD<f64>,
    /// For elastic waves, the velocity of S waves and the density.
    pub rock: Option<[ArrayD<f64>; 2]>,
    pub has_free_surface: bool,
}

#[derive(Clone, Copy)]
pub struct Timing {
    /// At which the Ricker wavelet is strongest.
    pub frequency: f64,
    pub dt: f64,
    pub steps: usize,
}

pub struct Survey<T: Real, const N: usize> {
    step: Step,
    adjoint: Option<Adjoint>,
    /// That of the model, and the points of the layers before it.
    shape: [usize; N],
    before: [usize; N],
    spacing: f64,
    steps: usize,
    velocity: StepField<T, N>,
    /// All that a shot changes.
    waves: Vec<StepField<T, N>>,
    source: Points<N>,
    gather: Traces<T>,
}

impl Model {
    /// Refuses values that no rock has, and a time step that is unstable.
    fn check(&self, dt: f64) -> Outcome {
        let rock = self.rock.iter().flat_map(|[shear, density]| {
            [("S velocity", shear, true), ("density", density, false)]
        });
        for (name, values, may_be_zero) in [("velocity", &self.velocity, false)]
            .into_iter()
            .chain(rock)
        {
            if values.shape() != self.velocity.shape() {
                return Err(format!(
                    "the {name} has the shape {:?}, but the velocity {:?}",
                    values.shape(),
                    self.velocity.shape()
                )
                .into());
            }
            let is_bad =
                |value: f64| !((1e-9..1e9).contains(&value) || (may_be_zero && value == 0.0));
            if let Some((index, value)) = values.indexed_iter().find(|&(_, &value)| is_bad(value)) {
                return Err(format!(
                    "the {name} at {:?} is {value}: give positive numbers, from 1e-9 to 1e9",
                    index.slice()
                )
                .into());
            }
        }
        let (mut fastest, axes) = (largest(&self.velocity), self.velocity.ndim() as f64);
        if let Some([shear, density]) = &self.rock {
            if let Some((index, _)) = shear
                .indexed_iter()
                .find(|(index, shear)| 4.0 * *shear * *shear >= 3.0 * self.velocity[index].powi(2))
            {
                return Err(format!("the S velocity at {:?} is too high: it must stay below 0.866 of the P velocity", index.slice()).into());
            }
            // The stiffest rock may lie beside the lightest.
            fastest = (largest(&(density * &self.velocity * &self.velocity))
                * largest(&density.recip()))
            .sqrt();
        }
        let limit = self.spacing / (fastest * WEIGHTS * axes.sqrt());
        if dt > limit {
            // Rounding down keeps the figure that is shown stable.
            let unit = 10_f64.powf(limit.log10().floor() - 3.0);
            let shown: f64 = format!("{:.3e}", (limit / unit).floor() * unit).parse()?;
            return Err(format!("the time step {dt} is unstable: the limit is {shown}, for a spacing of {} and a velocity of {fastest}", self.spacing).into());
        }
        Ok(())
    }
}

fn largest(values: &ArrayD<f64>) -> f64 {
    values.fold(0.0, |most, &value| value.max(most))
}

/// For each step, the integral of the wavelet up to its middle.
fn strengths<T: Real>(
    Timing {
        frequency,
        dt,
        steps,
    }: Timing,
) -> Vec<T> {
    let add = |sum: &mut f64, step: usize| {
        let square = (PI * (frequency * step as f64 * dt - 1.0)).powi(2);
        *sum += if step == 0 { 0.5 } else { 1.0 } * dt * (1.0 - 2.0 * square) * libm::exp(-square);
        Some(T::from_f64(*sum))
    };
    (0..steps).scan(0.0, add).collect()
}

/// The values of a model all over `grid`. An index beyond the model takes its edge.
pub fn padded<T: Real, const N: usize>(
    grid: &Grid<N>,
    before: [usize; N],
    values: &ArrayD<f64>,
) -> Outcome<Field<T, N>> {
    let shape: [usize; N] = values.shape().try_into()?;
    let table = Tensor::from_vec(
        grid.device(),
        shape,
        values.t().iter().map(|&value| T::from_f64(value)).collect(),
    )?;
    let indices = grid.indices();
    let field =
        grid.field_from(table.take(from_fn(|axis| &indices[axis] - before[axis] as i64)))?;
    Ok(field.with_boundaries(Boundary::symmetric())?)
}

impl<T: Real, const N: usize> Survey<T, N>
where
    Dim<[usize; N]>: Dimension,
{
    pub fn new(
        world: &World,
        (device, transport): (&Device, Transport),
        model: &Model,
        receivers: &[[f64; N]],
        timing: Timing,
    ) -> Outcome<Self> {
        model.check(timing.dt)?;
        let (shape, h): ([usize; N], _) = (model.velocity.shape().try_into()?, model.spacing);
        receivers
            .iter()
            .enumerate()
            .try_for_each(|(number, &position)| {
                check_inside(&format!("receiver {}", number + 1), position, shape, h)
            })?;
        let before = from_fn(|axis| {
            if model.has_free_surface && axis == N - 1 {
                0
            } else {
                WIDTH
            }
        });
        let axis = |a: usize| {
            Axis::nodes(
                before[a] + shape[a] + WIDTH,
                -(before[a] as f64) * h..(shape[a] + WIDTH - 1) as f64 * h,
            )
        };
        let grid = Grid::builder(from_fn(axis))
            .ghosts(ACCURACY.radius())
            .transport(transport)
            .build(world, device)?;

        let (mut b, sinc) = (Step::builder(world), Interpolation::Sinc(ACCURACY.radius()));
        let velocity = b.field(padded(&grid, before, &model.velocity)?);
        let source = Source {
            points: grid.points(&receivers[..1], sinc)?,
            strength: b.series(&strengths(timing)),
        };
        let walls = (0..N).flat_map(|axis| [(axis, Side::Low), (axis, Side::High)]);
        let mut layers = Layers {
            b: &mut b,
            grid: grid.clone(),
            accuracy: ACCURACY,
            dt: timing.dt,
            walls: walls
                .filter(|&(axis, side)| side == Side::High || before[axis] > 0)
                .collect(),
            // The nearest power of two, so that the layers do not depend on small changes of the model.
            speed: largest(&model.velocity).log2().round().exp2(),
            frequency: timing.frequency,
            unknowns: Vec::new(),
            memories: Vec::new(),
        };
        let pressure = match &model.rock {
            None => acoustic(&mut layers, velocity, &source)?,
            Some([shear, density]) => {
                let [density, mu] = layers.b.fields([
                    padded(&grid, before, density)?,
                    padded(&grid, before, &(density * shear * shear))?,
                ]);
                let surface = grid.indices()[N - 1].less(i64::from(model.has_free_surface));
                elastic(
                    &mut layers,
                    velocity,
                    Rock {
                        density,
                        mu,
                        surface,
                    },
                    &source,
                )?
            }
        };
        let waves = layers
            .unknowns
            .iter()
            .map(|unknown| unknown.field)
            .chain(layers.memories)
            .collect();
        let gather = b.record_at(&grid.points(receivers, sinc)?, pressure);
        Ok(Self {
            step: b.build()?,
            adjoint: None,
            shape,
            before,
            spacing: h,
            steps: timing.steps,
            velocity,
            waves,
            source: source.points,
            gather,
        })
    }

    pub fn set_velocity(&mut self, values: &ArrayD<f64>) -> Outcome {
        let new = padded(self.step.field(self.velocity).grid(), self.before, values)?;
        Ok(self.step.field_mut(self.velocity).assign(&new)?)
    }

    /// Brings all to rest, with the source at `position`.
    fn load(&mut self, position: [f64; N]) -> Outcome {
        check_inside("the source", position, self.shape, self.spacing)?;
        self.step.move_points(&self.source, &[position])?;
        self.step.set_count(0);
        Ok(self
            .waves
            .iter()
            .try_for_each(|&field| self.step.field_mut(field).assign(T::ZERO))?)
    }

    /// The gather of a shot. `show` is called with the count of the steps now and then.
    pub fn shoot(
        &mut self,
        position: [f64; N],
        mut show: impl FnMut(usize) + Send + 'static,
    ) -> Outcome<Array2<f64>> {
        self.load(position)?;
        self.step.on_progress(120, move |count, _| show(count));
        self.step.advance(self.steps)?;
        Ok(from_time_zero(&self.step.traces(self.gather)?))
    }

    /// ½ Σ (gather − observed)² of a shot, and on the first rank its derivative with respect to each velocity of the model.
    pub fn gradient(
        &mut self,
        position: [f64; N],
        observed: &Array2<f64>,
    ) -> Outcome<(f64, Option<ArrayD<f64>>)> {
        self.load(position)?;
        let adjoint = self.adjoint.take().map_or_else(
            || {
                self.step
                    .adjoint(self.steps)
                    .with_respect_to(self.velocity)
                    .build()
            },
            Ok,
        )?;
        let gradient = self
            .step
            .gradient(self.adjoint.insert(adjoint), |step, seeds| {
                let residual = from_time_zero(&step.traces(self.gather)?) - observed;
                let of_step = |(row, receiver): (usize, usize)| {
                    residual
                        .get((row + 1, receiver))
                        .map_or(T::ZERO, |&value| T::from_f64(value))
                };
                seeds.add_traces(self.gather, &Array2::from_shape_fn(residual.dim(), of_step))?;
                Ok(0.5 * residual.powi(2).sum())
            })?;
        let fold = |all: ArrayD<f64>| {
            let mut folded = ArrayD::zeros(&self.shape[..]);
            for (index, value) in all.indexed_iter() {
                let edge: [usize; N] = from_fn(|axis| {
                    index[axis]
                        .saturating_sub(self.before[axis])
                        .min(self.shape[axis] - 1)
                });
                folded[IxDyn(&edge)] += value;
            }
            folded
        };
        Ok((
            gradient.misfit(),
            gradient
                .field(self.velocity)
                .cast::<f64>()
                .gather(0)?
                .map(|all| fold(all.into_dyn())),
        ))
    }
}

/// A step records its end, but the first row of a gather is the start.
fn from_time_zero<T: Real>(traces: &Array2<T>) -> Array2<f64> {
    Array2::from_shape_fn(traces.dim(), |(row, receiver)| {
        row.checked_sub(1)
            .map_or(0.0, |row| traces[[row, receiver]].to_f64())
    })
}

fn check_inside<const N: usize>(
    what: &str,
    position: [f64; N],
    shape: [usize; N],
    spacing: f64,
) -> Outcome {
    let (ends, slack) = (shape.map(|len| (len - 1) as f64 * spacing), 1e-12 * spacing);
    match (0..N).all(|axis| (-slack..=ends[axis] * (1.0 + 1e-12) + slack).contains(&position[axis]))
    {
        true => Ok(()),
        false => Err(format!(
            "{what} at {position:?} lies outside the model, which reaches from 0 to {ends:?}"
        )
        .into()),
    }
}
