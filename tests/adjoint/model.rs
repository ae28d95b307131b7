//! A step whose gradient is checked against differences of plain runs.

use ferrogrid::ndarray::{Array1, Array2, Axis as Along};
use ferrogrid::prelude::*;
use ferrogrid::{Adjoint, History, Result, Seeds, Signals, Traces};

/// Repeatable numbers from -1 to 1.
pub fn noise(seed: usize, shape: (usize, usize)) -> Array2<f64> {
    Array2::from_shape_fn(shape, |(row, column)| {
        2.0 * ferrogrid_kernels::random::uniform_f64(seed as u64, (row * shape.1 + column) as u64)
            - 1.0
    })
}

pub fn column(seed: usize, len: usize) -> Array1<f64> {
    noise(seed, (len, 1)).remove_axis(Along(1))
}

/// The variables of a step, and its results. The misfit is a sum of all results, with random weights.
#[derive(Default)]
pub struct Model<const N: usize> {
    pub steps: usize,
    pub variables: Vec<StepField<f64, N>>,
    pub parameters: Vec<StepScalar<f64>>,
    pub series: Vec<(StepScalar<f64>, Array1<f64>)>,
    pub signals: Vec<(Signals<f64>, Array2<f64>)>,
    pub results: Vec<StepField<f64, N>>,
    pub traces: Vec<Traces<f64>>,
    pub histories: Vec<History<f64>>,
    pub scalars: Vec<StepScalar<f64>>,
}

pub type Built<const N: usize> = Result<(Step, Model<N>)>;

/// The distance of a difference, and how near it must come.
#[derive(Clone, Copy, PartialEq)]
pub struct Check(pub f64, pub f64);

/// For a step that is linear in its variables, a difference is the dot-product test.
pub const LINEAR: Check = Check(1.0, 1e-12);
pub const SMOOTH: Check = Check(2e-6, 3e-7);

fn pattern<const N: usize>(field: &Field<f64, N>, seed: usize) -> FieldExpr<'static, f64, N> {
    (field.grid().uniform::<f64>(seed as u64) - 0.5).within(field.region().map(Into::into))
}

fn dot<const N: usize>(field: &Field<f64, N>, seed: usize) -> Result<f64> {
    (field.within(field.region().map(Into::into)) * pattern(field, seed)).sum_reproducible()
}

impl<const N: usize> Model<N> {
    /// One whose variables and results are these fields.
    pub fn of(steps: usize, fields: &[StepField<f64, N>]) -> Self {
        Self {
            steps,
            variables: fields.to_vec(),
            results: fields.to_vec(),
            ..Self::default()
        }
    }

    pub fn adjoint<'a>(&self, step: &'a mut Step) -> ferrogrid::AdjointBuilder<'a> {
        let builder = self
            .variables
            .iter()
            .fold(step.adjoint(self.steps), |builder, &field| {
                builder.with_respect_to(field)
            });
        let scalars = self
            .parameters
            .iter()
            .chain(self.series.iter().map(|(series, _)| series));
        let builder = scalars.fold(builder, |builder, &scalar| builder.with_respect_to(scalar));
        self.signals.iter().fold(builder, |builder, &(signals, _)| {
            builder.with_respect_to(signals)
        })
    }

    pub fn misfit(&self, step: &Step, mut seeds: Option<&mut Seeds<'_>>) -> Result<f64> {
        let mut sum = 0.0;
        for (k, &field) in self.results.iter().enumerate() {
            sum += dot(step.field(field), 100 + k)?;
            seeds.iter_mut().try_for_each(|seeds| {
                seeds.add_field(field, pattern(step.field(field), 100 + k))
            })?;
        }
        for (k, &traces) in self.traces.iter().enumerate() {
            let found = step.traces(traces)?;
            let weights = noise(200 + k, found.dim());
            sum += (found * &weights).sum();
            seeds
                .iter_mut()
                .try_for_each(|seeds| seeds.add_traces(traces, &weights))?;
        }
        for (k, &history) in self.histories.iter().enumerate() {
            let weights = column(300 + k, self.steps);
            sum += weights.dot(&Array1::from(step.history(history)?));
            seeds
                .iter_mut()
                .try_for_each(|seeds| seeds.add_history(history, &weights.to_vec()))?;
        }
        for &scalar in &self.scalars {
            sum += 0.7 * step.get(scalar)?;
            seeds
                .iter_mut()
                .try_for_each(|seeds| seeds.add_scalar(scalar, 0.7))?;
        }
        Ok(sum)
    }

    /// The misfit of a plain run, with the variables so far along a fixed line.
    fn moved(&self, mut step: Step, far: f64) -> Result<f64> {
        for (k, &field) in self.variables.iter().enumerate() {
            let (way, region) = (
                pattern(step.field(field), k),
                step.field(field).region().map(Into::into),
            );
            step.field_mut(field)
                .update(|values| values.within(region) + far * way)?;
        }
        for (&scalar, way) in self.parameters.iter().zip(column(1, 99)) {
            step.set(scalar, step.get(scalar)? * (1.0 + far * way))?;
        }
        for (k, (series, values)) in self.series.iter().enumerate() {
            step.set_series(
                *series,
                &(values + far * column(10 + k, self.steps)).to_vec(),
            )?;
        }
        for (k, (signals, values)) in self.signals.iter().enumerate() {
            step.set_signals(*signals, &(values + far * noise(20 + k, values.dim())))?;
        }
        step.advance(self.steps)?;
        self.misfit(&step, None)
    }

    /// The misfit, and then the slope along that line which each variable gives.
    pub fn slopes(&self, step: &mut Step, adjoint: &mut Adjoint) -> Result<Vec<f64>> {
        let gradient = step.gradient(adjoint, |step, seeds| self.misfit(step, Some(seeds)))?;
        let mut all = vec![gradient.misfit()];
        for (k, &field) in self.variables.iter().enumerate() {
            all.push(dot(gradient.field(field), k)?);
        }
        for (&scalar, way) in self.parameters.iter().zip(column(1, 99)) {
            all.push(gradient.scalar(scalar)? * step.get(scalar)? * way);
        }
        for (k, (series, _)) in self.series.iter().enumerate() {
            all.push(column(10 + k, self.steps).dot(&Array1::from(gradient.series(*series)?)));
        }
        for (k, (signals, values)) in self.signals.iter().enumerate() {
            all.push((gradient.signals(*signals)? * noise(20 + k, values.dim())).sum());
        }
        Ok(all)
    }
}

/// The least memory that works, as the error for too little gives it.
pub fn least_memory<const N: usize>(step: &mut Step, model: &Model<N>) -> usize {
    let Err(error) = model.adjoint(step).memory(0).build() else {
        return 0;
    };
    let text = error.to_string();
    let number = text
        .split("one step needs ")
        .nth(1)
        .and_then(|rest| rest.split(' ').next()?.parse().ok());
    number.unwrap_or_else(|| panic!("{text}"))
}

/// Checks a gradient against a central difference. Then checks that it has the bits of one rank on the CPU with little memory.
#[track_caller]
pub fn check<const N: usize>(
    world: &World,
    what: &str,
    Check(far, tolerance): Check,
    build: impl Fn(&World, &Device) -> Built<N>,
) -> Result<()> {
    let device = world.device()?;
    let (mut step, model) = build(world, &device)?;
    let mut adjoint = model.adjoint(&mut step).build()?;
    let found = model.slopes(&mut step, &mut adjoint)?;
    if Check(far, tolerance) == SMOOTH {
        let test = step.taylor_test(&mut adjoint, |step, seeds| model.misfit(step, Some(seeds)))?;
        assert!(test.order() > 1.8, "{what}: {test}");
    }
    assert_eq!(model.moved(step, 0.0)?, found[0], "{what}: the misfit");

    let (mut alone, own) = build(&World::single(), &Device::cpu())?;
    let memory = least_memory(&mut alone, &own) * 5 / 2;
    let mut small = own
        .adjoint(&mut alone)
        .memory(memory)
        .pinned_memory(2 * memory)
        .build()?;
    assert_eq!(
        own.slopes(&mut alone, &mut small)?,
        found,
        "{what}: the bits"
    );

    if world.size() == 1 {
        let ahead = own.moved(alone, far)?;
        let behind =
            build(world, &Device::cpu()).and_then(|(step, model)| model.moved(step, -far))?;
        let (wanted, slope) = (
            (ahead - behind) / (2.0 * far),
            found[1..].iter().sum::<f64>(),
        );
        let size = found.iter().map(|term| term.abs()).sum::<f64>();
        assert!(
            slope != 0.0 && (slope - wanted).abs() <= tolerance * size,
            "{what}: {slope}, and not {wanted}\n{}",
            adjoint.explain()
        );
    }
    Ok(())
}
