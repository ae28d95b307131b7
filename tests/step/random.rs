//! Random grids, fields and statements, which every rank draws alike.

use std::array::from_fn;

use ferrogrid::Result;
use ferrogrid::prelude::*;

use crate::support::wavy;

pub const FIELDS: usize = 5;
pub const SCALARS: usize = 3;

/// SplitMix64.
#[derive(Clone, Debug)]
pub struct Dice(pub u64);

impl Dice {
    pub fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((mixed ^ (mixed >> 31)) % bound as u64) as usize
    }

    pub fn one_in(&mut self, times: usize) -> bool {
        self.below(times) == 0
    }

    fn side(&mut self) -> Side {
        [Side::Low, Side::High][self.below(2)]
    }
}

/// What statements need to know of the fields.
#[derive(Debug)]
pub struct Scene<const N: usize> {
    pub axes: [Axis; N],
    pub locations: [[Location; N]; FIELDS],
    /// Each manual wall: its field, its axis and its side.
    pub manual: Vec<(usize, usize, Side)>,
}

/// Fields of random values, at two locations, of which the last may cover only a box.
/// `is_plain` leaves out boxes and manual walls, which no sweep writes. With `is_far` the ranks
/// are on two nodes in turn, or a lone one loops back.
pub fn fields<const N: usize>(
    world: &World,
    device: &Device,
    mut dice: Dice,
    size: usize,
    is_plain: bool,
    is_far: bool,
) -> Result<(Vec<Field<f64, N>>, Scene<N>)> {
    let is_periodic = dice.one_in(4);
    let axes = from_fn(|_| {
        let kind = if is_periodic { 0 } else { dice.below(3) };
        [Axis::periodic, Axis::cells, Axis::nodes][kind](size + dice.below(4), 0.0..1.0)
    });
    let mut builder = Grid::builder(axes).ghosts(2);
    if dice.one_in(3) {
        builder = builder.stretch_by(dice.below(N), wavy);
    }
    if is_far {
        builder = if world.size() == 1 {
            builder.loop_back()
        } else {
            builder.node(world.rank() % 2)
        };
    }
    let grid = builder.build(world, device)?;
    let two: [[Location; N]; 2] = from_fn(|_| from_fn(|_| [Centre, Face][dice.below(2)]));
    let mut scene = Scene {
        axes,
        locations: from_fn(|_| two[dice.below(2)]),
        manual: Vec::new(),
    };
    let mut fields = Vec::new();
    for (number, location) in scene.locations.into_iter().enumerate() {
        let (grid, is_boxed) = (
            grid.at(location),
            number == FIELDS - 1 && dice.one_in(2) && !is_plain,
        );
        let mut field = match is_boxed {
            true => grid.field_within(
                from_fn(|_| Slice::from(dice.below(3)..3 + dice.below(size - 3))),
                0.25,
            )?,
            false => grid.field()?,
        };
        for axis in (0..N).filter(|&axis| !axes[axis].is_periodic() && !is_boxed) {
            for side in [Side::Low, Side::High] {
                let moving = (3.0 * grid.time::<f64>() + &grid.coords::<f64>()[N - 1]).sin();
                let condition = match dice.below(12) {
                    0 | 1 => Boundary::antisymmetric(),
                    2 | 3 => Boundary::dirichlet(moving),
                    4 => Boundary::neumann(moving),
                    5 => Boundary::robin(1.0, 0.5, 0.3),
                    6 => Boundary::outflow(),
                    7 => Boundary::dirichlet(0.7).with_accuracy(Accuracy::Fourth),
                    8 if !is_plain => {
                        scene.manual.push((number, axis, side));
                        Boundary::manual()
                    }
                    _ => Boundary::symmetric(),
                };
                field.set_boundary(axis, side, condition)?;
            }
        }
        field.assign_and_exchange(grid.uniform::<f64>(number as u64))?;
        fields.push(field);
    }
    Ok((fields, scene))
}

/// What a formula can read.
pub struct Operands<'a, const N: usize> {
    pub fields: Vec<FieldExpr<'a, f64, N>>,
    /// The scalars, and then the time.
    pub scalars: Vec<FieldExpr<'a, f64, N>>,
}

/// A formula is its dice, and where it lies.
#[derive(Clone, Debug)]
pub struct Formula<const N: usize> {
    dice: Dice,
    location: [Location; N],
}

impl<const N: usize> Formula<N> {
    /// A sum of a few stencils, which stays bounded.
    pub fn of<'a>(&self, operands: &Operands<'a, N>) -> FieldExpr<'a, f64, N> {
        let mut dice = self.dice.clone();
        let mut term = |_| {
            let (field, axis) = (
                operands.fields[dice.below(FIELDS)].to(self.location),
                dice.below(N),
            );
            let by = dice.below(3) as isize - 1;
            let stencil = match dice.below(7) {
                0 => field,
                1 => field
                    .shift(axis, by)
                    .shift((axis + 1) % N, -by.abs() * (N > 1) as isize),
                2 => field.d1(axis, Accuracy::Second) * 0.01,
                3 => {
                    let flux = &field / (2.0 + &field * &field);
                    flux.shift(axis, 1) - flux.shift(axis, by.min(0))
                }
                _ => field.shift(axis, by),
            };
            match dice.one_in(3) {
                true => stencil * &operands.scalars[dice.below(SCALARS + 1)],
                false => stencil * (0.1 * (1 + dice.below(9)) as f64),
            }
        };
        let sum: FieldExpr<f64, N> = (0..1 + self.dice.clone().below(3)).map(&mut term).sum();
        &sum / (1.0 + sum.abs())
    }
}

#[derive(Clone, Debug)]
pub enum Statement<const N: usize> {
    /// Each field, from a formula in a region or else from another field.
    Set(Vec<(usize, Source<N>)>),
    Colour(Colour, usize, Formula<N>),
    /// A field, from the difference of a temporary along an axis, away from the walls.
    Through(usize, Formula<N>, usize),
    Wall((usize, usize, Side), usize),
    /// A scalar, from the largest value or from the integral.
    Reduce(usize, Formula<N>, bool),
    /// A scalar, from two others.
    Mix([usize; 3]),
    Repeat(usize, Vec<Self>),
}

#[derive(Clone, Debug)]
pub enum Source<const N: usize> {
    Formula(Formula<N>, [Slice; N]),
    Copy(usize),
}

impl<const N: usize> Source<N> {
    pub fn of<'a>(&self, operands: &Operands<'a, N>) -> FieldExpr<'a, f64, N> {
        match self {
            Self::Formula(formula, region) => formula.of(operands).within(*region),
            Self::Copy(field) => operands.fields[*field].clone(),
        }
    }
}

impl<const N: usize> Scene<N> {
    /// `is_plain` leaves out all but whole assignments.
    pub fn statements(&self, dice: &mut Dice, count: usize, is_plain: bool) -> Vec<Statement<N>> {
        (0..count)
            .map(|_| self.statement(dice, count > 2, is_plain))
            .collect()
    }

    fn statement(&self, dice: &mut Dice, may_repeat: bool, is_plain: bool) -> Statement<N> {
        let (field, scalar) = (dice.below(FIELDS), dice.below(SCALARS));
        match dice.below(if is_plain { 6 } else { 13 }) {
            4 => Statement::Through(field, self.formula(dice, field), dice.below(N)),
            5 if may_repeat => Statement::Repeat(dice.below(4), self.statements(dice, 2, is_plain)),
            6 => Statement::Colour(
                [Colour::Red, Colour::Black][dice.below(2)],
                field,
                self.formula(dice, field),
            ),
            7 | 8 if !self.manual.is_empty() => {
                Statement::Wall(self.manual[dice.below(self.manual.len())], dice.below(N))
            }
            9 => Statement::Reduce(scalar, self.formula(dice, field), dice.side() == Side::Low),
            10 => Statement::Mix([scalar, dice.below(SCALARS), dice.below(SCALARS)]),
            _ => {
                let fields = Vec::from_iter((0..1 + dice.below(3)).map(|k| (field + k) % FIELDS));
                Statement::Set(
                    fields
                        .iter()
                        .map(|&field| (field, self.source(dice, field, &fields, is_plain)))
                        .collect(),
                )
            }
        }
    }

    fn formula(&self, dice: &mut Dice, field: usize) -> Formula<N> {
        Formula {
            dice: Dice(dice.below(usize::MAX) as u64),
            location: self.locations[field],
        }
    }

    fn source(
        &self,
        dice: &mut Dice,
        field: usize,
        written: &[usize],
        is_plain: bool,
    ) -> Source<N> {
        let other = written[dice.below(written.len())];
        if self.locations[other] == self.locations[field] && dice.one_in(2) && other != field {
            return Source::Copy(other);
        }
        let region = match dice.below(6) {
            0 if !is_plain => from_fn(|_| Slice::from(dice.below(2) as isize..-1)),
            1 if !is_plain => from_fn(|_| Slice::from(dice.below(3)..3 + dice.below(3))),
            _ => [Slice::from(..); N],
        };
        Source::Formula(self.formula(dice, field), region)
    }

    /// The points from which a shift along `axis` stays within the walls.
    pub fn clear_of_walls(&self, axis: usize) -> [Slice; N] {
        from_fn(
            |other| match other == axis && !self.axes[axis].is_periodic() {
                true => s![1..-1][0],
                false => Slice::from(..),
            },
        )
    }
}
