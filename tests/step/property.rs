//! Random steps give the bits of the same statements, run one at a time on the CPU.

use ferrogrid::Result;
use ferrogrid::prelude::*;

use crate::bits;
use crate::collective::seeds;
use crate::random::{Dice, FIELDS, Operands, SCALARS, Scene, Statement, fields};

cases!(property: random_steps_have_the_bits_of_their_statements, every_plan_has_them, large_random_steps_have_them_too, so_have_steps_in_belts);

const FIRST_SCALARS: [f64; SCALARS] = [0.3, -0.6, 0.9];
const DT: f64 = 0.0625 / 3.0;

/// The condition that a [`Statement::Wall`] assigns, from a field at its own location.
fn wall_values<'a, const N: usize>(
    operands: &Operands<'a, N>,
    scene: &Scene<N>,
    field: usize,
    along: usize,
) -> Boundary<'a, f64, N> {
    let others = (1..=FIELDS).map(|k| (field + k) % FIELDS);
    let other = { others }
        .find(|&other| scene.locations[other] == scene.locations[field])
        .unwrap();
    let slope = operands.fields[other].d1(along, Accuracy::Second) * 0.1 + &operands.scalars[0];
    Boundary::neumann(slope)
}

struct Planned<const N: usize> {
    fields: Vec<StepField<f64, N>>,
    scalars: [StepScalar<f64>; SCALARS],
}

impl<const N: usize> Planned<N> {
    fn state(&self, b: &mut StepBuilder, scene: &Scene<N>, statement: &Statement<N>) {
        let (f, s) = (&self.fields, self.scalars);
        let operands = Operands {
            fields: f.iter().map(|field| field.expr()).collect(),
            scalars: s
                .iter()
                .map(|scalar| scalar.expr())
                .chain([b.time()])
                .map(|scalar| scalar.splat())
                .collect(),
        };
        match statement {
            Statement::Set(all) => {
                match &Vec::from_iter(all.iter().map(|(to, from)| (f[*to], from.of(&operands))))[..]
                {
                    [(a, x)] => b.set(*a, x),
                    [(a, x), (c, y)] => b.set_all([*a, *c], [x, y]),
                    [(a, x), (c, y), (d, z)] => b.set_all([*a, *c, *d], [x, y, z]),
                    _ => unreachable!(),
                }
            }
            Statement::Colour(colour, to, formula) => {
                b.set_colour(*colour, f[*to], formula.of(&operands))
            }
            Statement::Through(to, formula, axis) => {
                let stored = b.temporary(formula.of(&operands));
                b.set(
                    f[*to],
                    (stored.shift(*axis, 1) - stored.shift(*axis, -1))
                        .within(scene.clear_of_walls(*axis)),
                );
            }
            &Statement::Wall((to, axis, side), along) => {
                b.assign_wall(f[to], axis, side, wall_values(&operands, scene, to, along))
            }
            Statement::Reduce(to, formula, is_largest) => {
                let values = formula.of(&operands);
                let result = if *is_largest {
                    b.reduce(Reduction::max(values))
                } else {
                    b.integral(values)
                };
                b.set_scalar(s[*to], result);
            }
            &Statement::Mix([to, x, y]) => b.set_scalar(s[to], 0.5 - s[x] * s[y]),
            Statement::Repeat(times, body) => b.repeat(*times, |b| {
                body.iter().for_each(|inner| self.state(b, scene, inner))
            }),
        }
    }
}

/// The same run, with an exchange after every assignment.
struct Oracle<const N: usize> {
    fields: Vec<Field<f64, N>>,
    scalars: [f64; SCALARS],
    time: f64,
    /// The time at which a write leaves its walls.
    wall_time: f64,
}

impl<const N: usize> Oracle<N> {
    fn operands(&self) -> Operands<'_, N> {
        let scalars = self
            .scalars
            .iter()
            .chain([&self.time])
            .map(|&scalar| scalar.into_expr());
        Operands {
            fields: self.fields.iter().map(|field| field.expr()).collect(),
            scalars: scalars.collect(),
        }
    }

    fn assigned(&self, to: usize, values: FieldExpr<'_, f64, N>) -> Result<Field<f64, N>> {
        let mut next = self.fields[to].try_clone()?;
        next.set_time(self.wall_time);
        next.assign_and_exchange(values).map(|()| next)
    }

    fn run(&mut self, scene: &Scene<N>, statement: &Statement<N>) -> Result<()> {
        match statement {
            Statement::Set(all) => {
                let next = all
                    .iter()
                    .map(|(to, from)| Ok((*to, self.assigned(*to, from.of(&self.operands()))?)));
                for (to, next) in next.collect::<Result<Vec<_>>>()? {
                    self.fields[to] = next;
                }
            }
            Statement::Colour(colour, to, formula) => {
                let sum: FieldExpr<i64, N> = self.fields[*to].grid().indices().into_iter().sum();
                let has_colour = (sum % 2).equal(i64::from(*colour == Colour::Black));
                self.fields[*to] = self.assigned(
                    *to,
                    has_colour.select(formula.of(&self.operands()), &self.fields[*to]),
                )?;
            }
            Statement::Through(to, formula, axis) => {
                let stored = self.fields[*to]
                    .grid()
                    .field_from(formula.of(&self.operands()))?;
                let difference = stored.shift(*axis, 1) - stored.shift(*axis, -1);
                self.fields[*to] =
                    self.assigned(*to, difference.within(scene.clear_of_walls(*axis)))?;
            }
            &Statement::Wall((to, axis, side), along) => {
                self.fields[to].set_time(self.wall_time);
                self.fields[to].exchange()?;
                let mut next = self.fields[to].try_clone()?;
                next.assign_wall(axis, side, wall_values(&self.operands(), scene, to, along))?;
                self.fields[to] = next;
            }
            Statement::Reduce(to, formula, is_largest) => {
                let values = formula.of(&self.operands());
                self.scalars[*to] = if *is_largest {
                    values.max()?
                } else {
                    values.integral()?
                };
            }
            &Statement::Mix([to, x, y]) => {
                self.scalars[to] = 0.5 - self.scalars[x] * self.scalars[y]
            }
            Statement::Repeat(times, body) => {
                (0..*times)
                    .flat_map(|_| body)
                    .try_for_each(|inner| self.run(scene, inner))?;
            }
        }
        Ok(())
    }

    /// `after` follows the statement of the time step, which is computed if `is_computed`.
    fn step(
        &mut self,
        scene: &Scene<N>,
        [before, after]: [&[Statement<N>]; 2],
        is_computed: bool,
    ) -> Result<()> {
        before
            .iter()
            .try_for_each(|statement| self.run(scene, statement))?;
        self.wall_time += if is_computed {
            DT / (1.0 + self.fields[0].norm_max()?)
        } else {
            DT
        };
        after
            .iter()
            .try_for_each(|statement| self.run(scene, statement))?;
        self.time = self.wall_time;
        self.fields.iter_mut().try_for_each(|field| {
            field.set_time(self.time);
            field.exchange()
        })
    }
}

/// After the `calls` come as many as `plans` more, each by another plan. With `is_far`, messages are sent in belts
/// wherever they can be. It tells how many calls had those.
fn check<const N: usize>(
    world: &World,
    seed: u64,
    size: usize,
    calls: &[usize],
    plans: usize,
    is_far: bool,
) -> Result<usize> {
    let mut dice = Dice(seed);
    let (is_plain, count) = (dice.one_in(3), 1 + dice.below(6));
    let is_sweepable = is_plain || dice.one_in(2);
    let (own, scene) = fields::<N>(
        world,
        &world.device()?,
        Dice(!seed),
        size,
        is_sweepable,
        is_far,
    )?;
    let statements = scene.statements(&mut dice, count, is_plain);
    let (before, after) = statements.split_at(dice.below(count.min(3)));
    let is_computed = !is_plain && dice.one_in(2);

    let (mut b, mut belted) = (Step::builder(world), 0);
    b.overlap(is_far);
    let planned = Planned {
        fields: own.into_iter().map(|field| b.field(field)).collect(),
        scalars: FIRST_SCALARS.map(|value| b.parameter(value)),
    };
    before
        .iter()
        .for_each(|statement| planned.state(&mut b, &scene, statement));
    if is_computed {
        let largest = b.reduce(Reduction::norm_max(planned.fields[0]));
        b.time_step(DT / (1.0 + largest));
    } else {
        b.time_step(DT);
    }
    after
        .iter()
        .for_each(|statement| planned.state(&mut b, &scene, statement));
    let mut step = b.build()?;

    let fields = fields(
        world,
        &Device::cpu(),
        Dice(!seed),
        size,
        is_sweepable,
        is_far && world.size() > 1,
    )?
    .0;
    let mut oracle = Oracle {
        fields,
        scalars: FIRST_SCALARS,
        time: 0.0,
        wall_time: 0.0,
    };
    let mut others = Vec::from_iter(step.plans()?.into_iter().enumerate().skip(1));
    while others.len() > plans {
        others.remove(dice.below(others.len()));
    }
    // One step more than a pass, which no pass of several divides.
    let others = others
        .iter()
        .map(|(plan, text)| (*plan, 1 + text[..1].parse::<usize>().unwrap()));
    for (plan, steps) in calls.iter().map(|&steps| (0, steps)).chain(others) {
        step.fix_plan(plan)?;
        step.advance(steps)?;
        belted += usize::from(step.explain().contains("in belts"));
        (0..steps).try_for_each(|_| oracle.step(&scene, [before, after], is_computed))?;
        let case = || {
            format!(
                "seed {seed} in {N}-D: {scene:?}\n{statements:?}\n{}",
                step.explain()
            )
        };
        assert_eq!(step.time(), oracle.time, "{}", case());
        for (number, (&found, wanted)) in planned.fields.iter().zip(&oracle.fields).enumerate() {
            assert!(
                bits(step.field(found))? == bits(wanted)?,
                "f{number} at step {}, {}",
                step.count(),
                case()
            );
        }
        for (&found, wanted) in planned.scalars.iter().zip(oracle.scalars) {
            assert_eq!(step.get(found)?, wanted, "{}", case());
        }
    }
    Ok(belted)
}

fn check_each_rank(world: &World, seed: u64, calls: &[usize], plans: usize) -> Result<()> {
    let size = 7.max(2 * world.size() + 2);
    check::<1>(world, 3 * seed, size + 3, calls, plans, false)?;
    check::<2>(world, 3 * seed + 1, size, calls, plans, false)?;
    check::<3>(world, 3 * seed + 2, size, calls, plans, false).map(drop)
}

fn random_steps_have_the_bits_of_their_statements(world: &World) -> Result<()> {
    seeds(world, 40, 6)?.try_for_each(|seed| check_each_rank(world, seed, &[1, 2, 7], 3))
}

fn every_plan_has_them(world: &World) -> Result<()> {
    seeds(world, 8, 1)?.try_for_each(|seed| check_each_rank(world, 500 + seed, &[], usize::MAX))
}

/// These are large enough for a GPU's specialised kernels, and for several tiles and tasks.
fn large_random_steps_have_them_too(world: &World) -> Result<()> {
    for seed in seeds(world, 4, 3)? {
        check::<2>(world, 1000 + seed, 730, &[1, 4], 2, false)?;
        check::<3>(world, 2000 + seed, 82, &[1, 4], 2, seed % 2 == 1)?;
    }
    Ok(())
}

fn so_have_steps_in_belts(world: &World) -> Result<()> {
    let (size, mut belted) = (13 * world.size().min(2), 0);
    for seed in seeds(world, 12, 3)? {
        belted += check::<1>(world, 3000 + seed, 13 * world.size(), &[1, 5], 2, true)?;
        belted += check::<2>(world, 4000 + seed, size, &[1, 5], 2, true)?;
        belted += check::<3>(world, 5000 + seed, size, &[1, 5], 2, true)?;
    }
    assert!(belted > 0);
    Ok(())
}
