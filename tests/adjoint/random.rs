//! Random steps on random grids.

use std::array::from_fn;
use std::cell::Cell;

use ferrogrid::Result;
use ferrogrid::prelude::{Accuracy::*, *};
use ferrogrid_kernels::random::uniform_f64;

use crate::collective::seeds;
use crate::model::{Built, LINEAR, Model, SMOOTH, check, column, noise};
use crate::support::wavy;

cases!(random: linear_steps_pass_the_dot_product_test, smooth_steps_show_order_two);

const STEPS: usize = 5;

struct Dice(u64, Cell<u64>);

impl Dice {
    fn share(&self) -> f64 {
        uniform_f64(self.0, self.1.replace(self.1.get() + 1))
    }

    fn below(&self, count: usize) -> usize {
        (self.share() * count as f64) as usize
    }

    fn pick<T: Clone>(&self, all: &[T]) -> T {
        all[self.below(all.len())].clone()
    }
}

struct Author<const N: usize> {
    dice: Dice,
    is_linear: bool,
    /// Whether walls may have any rule. Nothing can be spread across those.
    has_rules: bool,
    grid: Grid<N>,
    b: StepBuilder,
    /// Each with the grid at its location.
    fields: Vec<(StepField<f64, N>, Grid<N>)>,
    coefficient: StepField<f64, N>,
    model: Model<N>,
}

type Formula<const N: usize> = FieldExpr<'static, f64, N>;

fn grid<const N: usize>(dice: &Dice, world: &World, device: &Device) -> Result<Grid<N>> {
    let long = dice.below(N);
    let axis = |axis: usize| {
        dice.pick(&[Axis::periodic, Axis::cells, Axis::nodes])(
            dice.below(3) + if axis == long { 26 } else { 9 },
            0.0..1.0,
        )
    };
    // Rank 1 gets the last part.
    let node = usize::from(world.rank() == 1);
    let mut builder = Grid::builder(from_fn(axis)).ghosts(2).node(node);
    for axis in (0..N).filter(|_| dice.below(3) == 0) {
        builder = builder.stretch_by(axis, wavy);
    }
    builder.build(world, device)
}

impl<const N: usize> Author<N> {
    fn condition(&self, grid: &Grid<N>) -> Boundary<'static, f64, N> {
        let value = self.dice.pick(&[
            grid.constant(0.3),
            grid.coords::<f64>()[0].cos(),
            (3.0 * grid.time::<f64>()).sin(),
        ]);
        let accuracy = self.dice.pick(&[Second, Second, Fourth]);
        match self.dice.below(if self.has_rules { 9 } else { 7 }) {
            0 => Boundary::symmetric(),
            1 => Boundary::antisymmetric(),
            2 | 3 => Boundary::dirichlet(value).with_accuracy(accuracy),
            4 => Boundary::neumann(value).with_accuracy(accuracy),
            5 => Boundary::robin(2.0, 0.5, value).with_accuracy(accuracy),
            6 => Boundary::outflow(),
            7 => Boundary::robin(2.0 + value, 0.5, 1.0),
            _ if self.is_linear => {
                Boundary::rule(|ghost| 0.5 * ghost.image() + value * ghost.inside(1))
            }
            _ => Boundary::rule(|ghost| ghost.image().sin() * ghost.inside(2) + value),
        }
    }

    fn add_field(&mut self) -> Result<()> {
        let grid = self.grid.at(from_fn(|_| self.dice.pick(&[Centre, Face])));
        let mut field = grid.field_from(grid.uniform::<f64>(self.fields.len() as u64 + 50))?;
        if self.fields.len() == 3 {
            field = grid.field_within(self.region(&grid), 0.25)?;
        }
        for axis in (0..N).filter(|&axis| !grid.axes()[axis].is_periodic() && self.fields.len() < 3)
        {
            for side in [Side::Low, Side::High] {
                field = field.with_boundary(axis, side, self.condition(&grid))?;
            }
        }
        self.fields.push((self.b.field(field), grid));
        Ok(())
    }

    fn region(&self, grid: &Grid<N>) -> [Slice; N] {
        grid.shape().map(|len| {
            self.dice
                .pick(&[0..len, 0..3, 1..len - 2, len - 4..len])
                .into()
        })
    }

    /// A stencil of one field, at the location of `grid`.
    fn stencil(&self, grid: &Grid<N>) -> Formula<N> {
        let (field, from) = self.dice.pick(&self.fields);
        let mut values = if self.is_linear || self.dice.below(3) > 0 {
            field.expr()
        } else {
            field.tanh()
        };
        for axis in 0..N {
            let (h, accuracy) = (
                0.3 / grid.shape()[axis] as f64,
                self.dice.pick(&[Second, Fourth]),
            );
            let location =
                from_fn(|other| if other <= axis { grid } else { &from }.location()[other]);
            values = match (
                from.location()[axis] == grid.location()[axis],
                self.dice.below(6),
            ) {
                (false, 0..3) => values.to(location),
                (false, _) => h * values.d_staggered(axis, accuracy),
                (true, 0) => values.shift(axis, self.dice.pick(&[-2, -1, 1, 2])),
                (true, 1) => h * values.d1(axis, accuracy),
                (true, 2) => h * h * values.d2(axis, accuracy),
                _ => values,
            };
        }
        values
    }

    fn formula(&self, grid: &Grid<N>) -> Formula<N> {
        let term = |_| {
            let values = self.stencil(grid);
            match self.dice.below(if self.is_linear { 4 } else { 8 }) {
                0 => self.coefficient.to(grid.location()) * values,
                1 => -values * self.b.time().cos(),
                2 => self
                    .model
                    .parameters
                    .iter()
                    .fold(values, |values, &factor| values * factor),
                3 => 0.5 * values,
                4 | 5 => values.sin() * self.stencil(grid).cos(),
                6 => values / (2.0 + self.stencil(grid).powi(2)),
                _ => values * self.model.series[0].0,
            }
        };
        (0..1 + self.dice.below(2)).map(term).sum()
    }

    fn points(&self) -> Result<ferrogrid::Points<N>> {
        let position = |_| {
            from_fn(|_| {
                self.dice
                    .pick(&[0.0, 0.01, 0.97, 1.0, self.dice.share(), self.dice.share()])
            })
        };
        self.grid.points(
            &Vec::from_iter((0..3).map(position)),
            self.dice
                .pick(&[Interpolation::Linear, Interpolation::Sinc(2)]),
        )
    }

    fn statement(&mut self) -> Result<()> {
        let (field, grid) = self.dice.pick(&self.fields);
        let values = self.formula(&grid);
        match self.dice.below(11) {
            0 | 1 => self.b.set(field, values),
            2 => self.b.set(field, field + values),
            3 => self
                .b
                .set(field, (field - values).within(self.region(&grid))),
            4 => self
                .b
                .set_colour(self.dice.pick(&[Colour::Red, Colour::Black]), field, values),
            5 => {
                let [(first, a), (second, b)] = [0, 1].map(|k| self.fields[k].clone());
                self.b.set_all(
                    [first, second],
                    [self.formula(&a), second + self.formula(&b)],
                );
            }
            6 => {
                let stored = self.b.temporary(values * grid.uniform::<f64>(7));
                let periodic = (0..N).filter(|&axis| grid.axes()[axis].is_periodic());
                self.b.set(
                    field,
                    periodic.fold(stored.clone(), |values, axis| values.shift(axis, 1))
                        - 0.5 * stored,
                );
            }
            7 => {
                let values = values * grid.uniform::<f64>(8);
                let scalar = match self.dice.below(if self.is_linear { 2 } else { 3 }) {
                    0 => self.b.integral(values),
                    1 => self
                        .b
                        .reduce(Reduction::mean(values.within(self.region(&grid)))),
                    _ => self.b.reduce(Reduction::rms(1.0 + values)),
                };
                self.b.set(field, field - 0.5 * scalar);
                self.model.histories.push(self.b.record(2.0 * scalar));
            }
            8 => {
                let factor = if self.is_linear {
                    grid.constant(0.5)
                } else {
                    field.cos() * self.model.parameters[0]
                };
                self.model
                    .traces
                    .push(self.b.record_at(&self.points()?, factor * field));
            }
            _ if self.has_rules => self.b.set(
                field,
                field + self.model.series[0].0 * grid.uniform::<f64>(9),
            ),
            choice => {
                let (points, rows) = (self.points()?, noise(3, (STEPS, 3)));
                let signals = self.b.signals(&rows);
                self.model.signals.push((signals, rows));
                let push = match choice {
                    9 => {
                        self.b.spread(&points, field, signals)
                            + self.b.spread(&points, field, self.model.series[0].0)
                    }
                    _ => {
                        self.b.spread_density(&points, field, signals)
                            / grid.shape().iter().product::<usize>() as f64
                    }
                };
                self.b
                    .set(field, field + push * self.coefficient.to(grid.location()));
            }
        }
        Ok(())
    }
}

fn build<const N: usize>(seed: u64, is_linear: bool, world: &World, device: &Device) -> Built<N> {
    let dice = Dice(seed, Cell::new(0));
    let (grid, mut b) = (grid::<N>(&dice, world, device)?, Step::builder(world));
    let coefficient = b.field(
        grid.field_from(0.5 + grid.uniform::<f64>(1))?
            .with_boundaries(Boundary::symmetric())?,
    );
    let (rows, has_rules) = (column(2, STEPS), dice.below(2) == 0);
    let mut model = Model {
        steps: STEPS,
        series: vec![(b.series(&rows.to_vec()), rows)],
        ..Model::default()
    };
    let dt = b.time_step(0.2);
    if !is_linear {
        model.parameters = vec![b.parameter(0.8), dt];
        model.variables.push(coefficient);
    }
    let mut author = Author {
        dice,
        is_linear,
        has_rules,
        grid,
        b,
        fields: Vec::new(),
        coefficient,
        model,
    };
    (0..4).try_for_each(|_| author.add_field())?;
    (0..3).try_for_each(|_| author.statement())?;
    if author.dice.below(3) == 0 {
        let (field, grid) = author.fields[0].clone();
        let (rates, scheme) = (
            author.formula(&grid),
            author
                .dice
                .pick(&[Scheme::ssp_rk3, Scheme::rk3, Scheme::rk4])(),
        );
        author.b.integrate(&scheme, [field], |_| [&rates]);
    }
    (0..2).try_for_each(|_| author.statement())?;
    let Author {
        b,
        mut model,
        fields,
        ..
    } = author;
    model.results = fields.iter().map(|&(field, _)| field).collect();
    model.variables.extend(&model.results);
    Ok((b.build()?, model))
}

fn run(world: &World, is_linear: bool) -> Result<()> {
    for seed in seeds(world, 24, 3)?.map(|seed| 2 * seed + u64::from(is_linear)) {
        let (what, how) = (
            format!("seed {seed}"),
            if is_linear { LINEAR } else { SMOOTH },
        );
        let outcome = match seed / 2 % 4 {
            0 => check(world, &what, how, |world, device| {
                build::<1>(seed, is_linear, world, device)
            }),
            2 => check(world, &what, how, |world, device| {
                build::<3>(seed, is_linear, world, device)
            }),
            _ => check(world, &what, how, |world, device| {
                build::<2>(seed, is_linear, world, device)
            }),
        };
        outcome.map_err(|error| ferrogrid::Error::other(format!("{what}: {error}")))?;
    }
    Ok(())
}

fn linear_steps_pass_the_dot_product_test(world: &World) -> Result<()> {
    run(world, true)
}

fn smooth_steps_show_order_two(world: &World) -> Result<()> {
    run(world, false)
}
