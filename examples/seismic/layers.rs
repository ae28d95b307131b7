//! Convolutional perfectly matched layers, after Komatitsch and Martin (2007, Geophysics 72, SM155).
//!
//! In a layer, each derivative across it gains a memory of its past. The equations are linear in their derivatives, so the
//! same rates of those memories are what the layer adds. Each memory stores only its layer's box.

use std::array::from_fn;
use std::cell::RefCell;
use std::f64::consts::PI;

use ferrogrid::Result;
use ferrogrid::prelude::*;

/// The points of a layer.
pub const WIDTH: usize = 20;

/// What a layer would reflect of a wave that meets it head on, if its cells were fine. It is this small for the sake of
/// waves that graze it.
const REFLECTION: f64 = 1e-12;

pub type Formula<T, const N: usize> = FieldExpr<'static, T, N>;

/// A field of the step.
#[derive(Clone, Copy)]
pub struct Unknown<T, const N: usize> {
    pub field: StepField<T, N>,
    pub location: [Location; N],
    number: usize,
}

/// Writes equations into a step, on a grid whose outer points absorb.
pub struct Layers<'a, T, const N: usize> {
    pub b: &'a mut StepBuilder,
    pub grid: Grid<N>,
    pub accuracy: Accuracy,
    pub dt: f64,
    /// The walls that have a layer.
    pub walls: Vec<(usize, Side)>,
    /// Of the waves for which they are made.
    pub speed: f64,
    pub frequency: f64,
    pub unknowns: Vec<Unknown<T, N>>,
    pub memories: Vec<StepField<T, N>>,
}

/// What a rate is made of: the derivatives themselves, or what one layer adds to them.
pub struct Parts<T: Real, const N: usize> {
    accuracy: Accuracy,
    /// The axis of the layer, and its memory of each unknown so far.
    layer: Option<(usize, Vec<Option<Formula<T, N>>>)>,
    /// The derivatives that a rate has asked for.
    asked: RefCell<Vec<(Unknown<T, N>, usize)>>,
}

impl<T: Real, const N: usize> Parts<T, N> {
    pub fn along(&self, of: &Unknown<T, N>, axis: usize) -> Formula<T, N> {
        self.asked.borrow_mut().push((*of, axis));
        match &self.layer {
            None => of.field.d_staggered(axis, self.accuracy),
            Some((own, memories)) => memories[of.number]
                .clone()
                .filter(|_| *own == axis)
                .unwrap_or(T::ZERO.into()),
        }
    }

    /// A term that is no derivative.
    pub fn source(&self, values: &Formula<T, N>) -> Formula<T, N> {
        if self.layer.is_none() {
            values.clone()
        } else {
            T::ZERO.into()
        }
    }
}

impl<T: Real, const N: usize> Layers<'_, T, N> {
    /// Adds a field of zeros that lies between the grid's points along the axes `staggered`, with a condition for each axis.
    pub fn unknown(
        &mut self,
        staggered: &[usize],
        wall: impl Fn(usize) -> Boundary<'static, T, N>,
    ) -> Result<Unknown<T, N>> {
        let grid = staggered.iter().fold(self.grid.clone(), |grid, &axis| {
            grid.staggered()[axis].clone()
        });
        let mut walls = (0..N).flat_map(|axis| [Side::Low, Side::High].map(|side| (axis, side)));
        let field = walls.try_fold(grid.field()?, |field, (axis, side)| {
            field.with_boundary(axis, side, wall(axis))
        })?;
        Ok(self.adopt(field))
    }

    /// Adds a field as it is.
    pub fn adopt(&mut self, field: Field<T, N>) -> Unknown<T, N> {
        let (location, number) = (field.grid().location(), self.unknowns.len());
        self.unknowns.push(Unknown {
            field: self.b.field(field),
            location,
            number,
        });
        self.unknowns[number]
    }

    /// Moves each of `fields` on by one time step, at the rate that `rate` gives for its place.
    pub fn update(
        &mut self,
        fields: &[Unknown<T, N>],
        rate: impl Fn(usize, &Parts<T, N>) -> Formula<T, N>,
    ) -> Result<()> {
        let (accuracy, dt) = (self.accuracy, self.dt);
        let parts = |layer| Parts {
            accuracy,
            layer,
            asked: RefCell::default(),
        };
        let (all, mut asked) = (parts(None), Vec::new());
        self.b.set_each(fields.iter().enumerate().map(|(k, own)| {
            let change = rate(k, &all).scale(dt);
            asked.push(all.asked.take());
            (own.field, own.field + change)
        }));
        for (axis, side) in self.walls.clone() {
            let outer = if side == Side::Low {
                Slice::from(..WIDTH)
            } else {
                Slice::from(-(WIDTH as isize)..)
            };
            let region = from_fn(|other| {
                if other == axis {
                    outer
                } else {
                    Slice::from(..)
                }
            });
            let (mut writes, mut memories) = (Vec::new(), vec![None; self.unknowns.len()]);
            for (of, _) in asked.iter().flatten().filter(|(_, own)| *own == axis) {
                if memories[of.number].is_none() {
                    let grid = self.grid.at(of.location).staggered()[axis].clone();
                    let (memory, [decay, gain]) = (
                        self.b.field(grid.field_within(region, T::ZERO)?),
                        self.profiles(&grid, axis, side)?,
                    );
                    let new = decay * memory + gain * of.field.d_staggered(axis, accuracy);
                    writes.push((memory, new.clone()));
                    memories[of.number] = Some(new);
                    self.memories.push(memory);
                }
            }
            let own = parts(Some((axis, memories)));
            let reached = fields
                .iter()
                .enumerate()
                .filter(|&(k, _)| asked[k].iter().any(|(_, own)| *own == axis));
            writes.extend(reached.map(|(k, target)| {
                (
                    target.field,
                    (target.field + rate(k, &own).scale(dt)).within(region),
                )
            }));
            self.b.set_each(writes);
        }
        Ok(())
    }

    /// How much of a memory is left after a step, and what it takes of the derivative.
    fn profiles(&self, grid: &Grid<N>, axis: usize, side: Side) -> Result<[Formula<T, N>; 2]> {
        let (extent, thickness) = (
            grid.axes()[axis].extent(),
            WIDTH as f64 * grid.spacing()[axis],
        );
        let factors = |&position: &f64| {
            let to_wall = if side == Side::Low {
                position - extent.start
            } else {
                extent.end - position
            };
            let depth = (1.0 - to_wall / thickness).max(0.0);
            let damping =
                -2.0 * self.speed * libm::log(REFLECTION) / thickness * depth * depth * depth;
            // This keeps slow and grazing waves from lingering.
            let shift = 0.5 * PI * self.frequency * (1.0 - depth);
            let decay = libm::exp(-(damping + shift) * self.dt);
            (
                T::from_f64(decay),
                T::from_f64((decay - 1.0) * damping / (damping + shift)),
            )
        };
        let (decay, gain): (Vec<T>, Vec<T>) = grid.positions()[axis].iter().map(factors).unzip();
        Ok([grid.profile(axis, &decay)?, grid.profile(axis, &gain)?])
    }
}
