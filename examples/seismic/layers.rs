//! Convolutional perfectly matched layers, after Komatitsch and Martin (2007, Geophysics 72, SM155).
//!
//! In a layer, each derivative across it gains a memory of its past. Each memory stores only its layer's box.

use std::array::from_fn;

use std::collections::BTreeMap;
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

/// The derivatives of one update.
pub struct Slopes<'a, 'b, T: Real, const N: usize> {
    layers: &'a mut Layers<'b, T, N>,
    /// By unknown and axis.
    known: BTreeMap<[usize; 2], Formula<T, N>>,
    /// The new value of each memory.
    writes: Vec<(StepField<T, N>, Formula<T, N>)>,
}

impl<T: Real, const N: usize> Slopes<'_, '_, T, N> {
    /// The derivative of an unknown, as the layers of that axis stretch it.
    pub fn along(&mut self, of: &Unknown<T, N>, axis: usize) -> Result<Formula<T, N>> {
        if let Some(known) = self.known.get(&[of.number, axis]) {
            return Ok(known.clone());
        }
        let layers = &mut *self.layers;
        let plain = of.field.d_staggered(axis, layers.accuracy);
        let (grid, mut stretched) = (
            layers.grid.at(of.location).staggered()[axis].clone(),
            plain.clone(),
        );
        for &(_, side) in layers.walls.iter().filter(|(own, _)| *own == axis) {
            let (index, first) = (&grid.indices()[axis], grid.shape()[axis] - WIDTH);
            let (range, is_inside) = match side {
                Side::Low => (0..WIDTH, index.less(WIDTH as i64)),
                Side::High => (first..first + WIDTH, index.greater_equal(first as i64)),
            };
            let region = from_fn(|other| {
                if other == axis {
                    range.clone().into()
                } else {
                    Slice::from(..)
                }
            });
            let (memory, [decay, gain]) = (
                layers.b.field(grid.field_within(region, T::ZERO)?),
                layers.profiles(&grid, axis, side)?,
            );
            let new = decay * memory + gain * &plain;
            stretched = is_inside.select(&plain + &new, stretched);
            layers.memories.push(memory);
            self.writes.push((memory, new));
        }
        Ok(self
            .known
            .entry([of.number, axis])
            .or_insert(stretched)
            .clone())
    }

    /// The sum of the derivative along each axis of what `of` gives for that.
    pub fn divergence<'u>(
        &mut self,
        of: impl Fn(usize) -> &'u Unknown<T, N>,
    ) -> Result<Formula<T, N>> {
        (0..N).map(|axis| self.along(of(axis), axis)).sum()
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

    /// Moves each of `fields` on by one time step, at the rate that `rate` gives for its place. It is one statement.
    pub fn update(
        &mut self,
        fields: &[Unknown<T, N>],
        rate: impl Fn(usize, &mut Slopes<'_, '_, T, N>) -> Result<Formula<T, N>>,
    ) -> Result<()> {
        let (dt, mut slopes) = (
            self.dt,
            Slopes {
                layers: self,
                known: BTreeMap::new(),
                writes: Vec::new(),
            },
        );
        for (k, own) in fields.iter().enumerate() {
            let new = own.field + rate(k, &mut slopes)?.scale(dt);
            slopes.writes.push((own.field, new));
        }
        slopes.layers.b.set_each(slopes.writes);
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
