//! The conditions of fields, and the order in which they act.

use std::array;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use super::Wall;
use super::stroke::{Canvas, paint};
use crate::grid::expression::Caller;
use crate::grid::{Lattice, Side};
use crate::tensor::Block;
use crate::{Element, Result, Tensor};

/// The conditions of one field. Every rank knows of each, whether it touches that wall or not.
#[derive(Clone)]
pub(in crate::grid) struct Walls<const N: usize> {
    /// By axis and side.
    all: [[Option<Arc<Wall>>; 2]; N],
    /// Whether the user may have written the ghosts beyond a wall since a condition last did.
    are_edited: [[bool; 2]; N],
    pub time: f64,
}

impl<const N: usize> Walls<N> {
    pub fn none() -> Self {
        Self {
            all: array::from_fn(|_| [None, None]),
            are_edited: [[false; 2]; N],
            time: 0.0,
        }
    }

    fn get(&self, axis: usize, side: Side) -> Option<&Wall> {
        self.all.get(axis)?[side as usize].as_deref()
    }

    /// Whether `axis` is one of the field's, and has no condition on that side.
    pub fn is_open(&self, axis: usize, side: Side) -> bool {
        axis < N && self.get(axis, side).is_none()
    }

    pub fn is_manual(&self, axis: usize, side: Side) -> bool {
        self.get(axis, side).is_some_and(Wall::is_manual)
    }

    pub fn depend_on_time(&self) -> bool {
        let mut walls = self.all.as_flattened().iter().flatten();
        walls.any(|wall| wall.depends_on_time)
    }

    /// The global indices of all points but those that a condition sets.
    pub fn free_points(&self, lattice: &Lattice) -> Block {
        let pinned = |axis, side| usize::from(self.get(axis, side).is_some_and(|wall| wall.pins));
        let depths: [_; N] = array::from_fn(|axis| Side::BOTH.map(|side| pinned(axis, side)));
        lattice.whole().peel(&depths).1
    }

    /// The global indices that a write of `region` must cover, and those that it may, if an exchange
    /// follows. That replaces the points on a high wall, or the ghost in their place, and so fields of
    /// several locations can often be written over one box with no masks.
    pub fn leeway(&self, lattice: &Lattice, region: Block) -> [Block; 2] {
        let (free, [mut must, mut may]) = (self.free_points(lattice), [region; 2]);
        if region.intersect(free).is_empty() {
            return [must, may];
        }
        for axis in 0..N {
            if region.start[axis] <= free.start[axis] {
                (may.start[axis], may.shape[axis]) = (0, region.end(axis));
            }
            let is_refilled = self
                .get(axis, Side::High)
                .is_some_and(|wall| !wall.is_manual());
            if is_refilled && region.end(axis) >= free.end(axis) {
                must.shape[axis] = free.end(axis) - must.start[axis];
                may.shape[axis] = lattice.axis(axis).cell_count() + 1 - may.start[axis];
            }
        }
        [must, may]
    }

    /// Notes that the user has been given the ghosts to write.
    pub fn note_edit(&mut self) {
        self.are_edited = [[true; 2]; N];
    }

    /// A manual wall starts from 0, not from what other conditions have left in its ghosts.
    #[track_caller]
    pub fn set<T: Element>(
        &mut self,
        lattice: &Lattice,
        (axis, side): (usize, Side),
        wall: Wall,
        storage: &mut Tensor<T, N>,
    ) -> Result<()> {
        if wall.is_manual() && !self.are_edited[axis][side as usize] {
            let ghosts = lattice
                .beyond(axis, side)
                .intersect(self.window(lattice, axis));
            storage.slice_mut(ghosts.slices()).assign(T::default())?;
        }
        self.all[axis][side as usize] = Some(Arc::new(wall));
        Ok(())
    }

    /// Applies a `wall` that is not one of these.
    pub fn apply_once<T: Element>(
        &mut self,
        lattice: &Lattice,
        (axis, side): (usize, Side),
        wall: &Wall,
        storage: &mut Tensor<T, N>,
        at: Caller,
    ) -> Result<()> {
        self.are_edited[axis][side as usize] = true;
        let canvas = self.canvas(lattice, axis, storage);
        paint(canvas.strokes(side, wall, &wall.layers).collect(), at)
    }

    fn canvas<'a, T: Element>(
        &self,
        lattice: &Lattice,
        axis: usize,
        storage: &'a Tensor<T, N>,
    ) -> Canvas<'a, T, N> {
        Canvas::new(
            lattice,
            axis,
            storage,
            self.window(lattice, axis),
            self.time,
        )
    }

    /// What the walls of `axis` may write: all but the ghosts beyond later axes' manual walls.
    fn window(&self, lattice: &Lattice, axis: usize) -> Block {
        let kept = |other: usize, side| match other > axis && self.is_manual(other, side) {
            true => lattice.beyond(other, side).shape[other],
            false => 0,
        };
        let range = |other: usize| {
            kept(other, Side::Low)..lattice.storage_shape()[other] - kept(other, Side::High)
        };
        (0..N).map(range).collect()
    }

    /// Takes the conditions of `other`, and the ghosts beyond its manual walls. Says whether the
    /// conditions were others before.
    #[track_caller]
    pub fn adopt<T: Element>(
        &mut self,
        lattice: &Lattice,
        other: &Self,
        from: &Tensor<T, N>,
        to: &mut Tensor<T, N>,
    ) -> Result<bool> {
        let addresses = |walls: &Self| {
            let address = |wall: &Option<Arc<_>>| wall.as_ref().map(Arc::as_ptr);
            walls
                .all
                .each_ref()
                .map(|walls| walls.each_ref().map(address))
        };
        let differ = addresses(self) != addresses(other);
        if differ {
            *self = other.clone();
        }
        for (axis, side) in (0..N).flat_map(|axis| Side::BOTH.map(|side| (axis, side))) {
            if other.is_manual(axis, side) {
                let ghosts = lattice.beyond(axis, side).slices();
                to.slice_mut(ghosts).assign_as_is(from.slice(ghosts))?;
            }
        }
        Ok(differ)
    }
}

/// Hashes what ranks can compare.
impl<const N: usize> Hash for Walls<N> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        for wall in self.all.as_flattened() {
            wall.as_ref().map(|wall| wall.statement).hash(state);
        }
        self.depend_on_time()
            .then_some(self.time.to_bits())
            .hash(state);
    }
}

/// Applies the conditions of several fields of one grid, with one kernel for each axis as a rule.
/// Each wall spans the ghosts of the other axes, so that the later axes fill the edges and corners
/// from what the earlier ones left.
pub(in crate::grid) fn apply<T: Element, const N: usize>(
    fields: &mut [(&Lattice, &mut Walls<N>, &mut Tensor<T, N>)],
    at: Caller,
) -> Result<()> {
    for axis in 0..N {
        let (mut early, mut rest) = (Vec::new(), Vec::new());
        for (lattice, walls, storage) in fields.iter() {
            let both = Side::BOTH
                .into_iter()
                .filter_map(|side| Some((side, walls.get(axis, side)?)));
            let are_close = both.clone().any(|(_, wall)| wall.reads_across);
            for (side, wall) in both {
                let canvas = walls.canvas(lattice, axis, storage);
                let pins = usize::from(are_close && wall.pins).min(wall.layers.len());
                early.extend(canvas.strokes(side, wall, &wall.layers[..pins]));
                rest.extend(canvas.strokes(side, wall, &wall.layers[pins..]));
            }
        }
        paint(early, at)?;
        paint(rest, at)?;
        for (_, walls, _) in fields.iter_mut() {
            for side in Side::BOTH {
                walls.are_edited[axis][side as usize] &=
                    walls.is_open(axis, side) || walls.is_manual(axis, side);
            }
        }
    }
    Ok(())
}
