//! The conditions of fields, and the order in which they act.

use std::array;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use super::stroke::{Canvas, Stroke, paint};
use super::{Constraint, InlineLayer, Wall};
use crate::expr::Node;
use crate::grid::expression::Caller;
use crate::grid::{Lattice, Side};
use crate::tensor::{Block, Type};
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

    /// Whether the condition on that side sets the points on the wall.
    pub fn pins(&self, axis: usize, side: Side) -> bool {
        self.get(axis, side).is_some_and(|wall| wall.pins)
    }

    pub fn constraint(&self, axis: usize, side: Side) -> Constraint {
        let wall = self.all[axis][side as usize].as_ref();
        wall.map_or(Constraint::Absent, |wall| Constraint::of(wall, self.time))
    }

    /// The same conditions, with 0 for each value that they prescribe.
    pub fn homogeneous(&self) -> Self {
        let mut walls = self.clone();
        for wall in walls.all.as_flattened_mut().iter_mut().flatten() {
            *wall = wall.homogeneous.as_ref().unwrap_or(wall).clone();
        }
        walls
    }

    /// The [homogeneous](Self::homogeneous) ones of those that are known to be linear.
    pub fn linear(&self) -> Self {
        let mut walls = self.homogeneous();
        for wall in walls.all.as_flattened_mut() {
            wall.take_if(|wall| matches!(Constraint::of(wall, 0.0), Constraint::Unknown(_)));
        }
        walls
    }

    pub fn depend_on_time(&self) -> bool {
        let mut walls = self.all.as_flattened().iter().flatten();
        walls.any(|wall| wall.depends_on_time)
    }

    /// The global indices of all points but those that a condition sets.
    pub fn free_points(&self, lattice: &Lattice) -> Block {
        let pinned = |axis, side| usize::from(self.pins(axis, side));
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
        time: &Node,
        at: Caller,
    ) -> Result<()> {
        self.are_edited[axis][side as usize] = true;
        let canvas = Canvas::new(lattice, axis, storage, self.window(lattice, axis), time);
        paint(canvas.strokes(side, wall, wall.own_layers()).collect(), at)
    }

    /// What the walls of `axis` write at `time`, in two rounds. The caller borrows `storage` mutably.
    pub fn strokes<T: Element>(
        &self,
        lattice: &Lattice,
        axis: usize,
        storage: &Tensor<T, N>,
        (time, within): (&Node, Block),
        [early, rest]: &mut [Vec<Stroke>; 2],
    ) {
        let both = Side::BOTH
            .into_iter()
            .filter_map(|side| Some((side, self.get(axis, side)?)));
        let are_close = both.clone().any(|(_, wall)| wall.reads_across);
        for (side, wall) in both {
            let canvas = Canvas::new(
                lattice,
                axis,
                storage,
                self.window(lattice, axis).intersect(within),
                time,
            );
            let layers = wall.own_layers();
            let pins = usize::from(are_close && wall.pins).min(layers.len());
            early.extend(canvas.strokes(side, wall, &layers[..pins]));
            rest.extend(canvas.strokes(side, wall, &layers[pins..]));
        }
    }

    /// The layers of the walls of `axis` at `time`, as formulas of `inside`. The second round reads the first.
    /// A rank that does not write a layer has its formula too, but not its tables.
    pub fn inline(
        &self,
        lattice: &Lattice,
        axis: usize,
        inside: &[Node],
        time: &Node,
    ) -> [Vec<InlineLayer>; 2] {
        let mut rounds = [Vec::new(), Vec::new()];
        for side in Side::BOTH {
            if let Some(wall) = self.get(axis, side) {
                wall.inline(lattice, (axis, side), (inside, time), &mut rounds);
            }
        }
        rounds
    }

    /// Twice the positions of the walls of `axis`, if each ghost follows from its image alone. In a corner
    /// the image is an earlier axis's ghost, so those must be the same all along their walls.
    pub fn mirrors(&self, lattice: &Lattice, axis: usize) -> Option<[isize; 2]> {
        let mut earlier = self.all[..axis].as_flattened().iter().flatten();
        let [low, high] = Side::BOTH.map(|side| self.get(axis, side)?.mirror(lattice, axis, side));
        Some([low?, high?]).filter(|_| !earlier.any(|wall| wall.varies()))
    }

    /// Notes that the conditions of `axis` have written its ghosts.
    pub fn note_applied(&mut self, axis: usize) {
        for side in Side::BOTH {
            self.are_edited[axis][side as usize] &=
                self.is_open(axis, side) || self.is_manual(axis, side);
        }
    }

    /// Their time, as an `f64`.
    pub fn now(&self) -> Node {
        Node::constant(Type::F64, self.time)
    }

    /// Whether both have the very same conditions.
    pub fn are(&self, other: &Self) -> bool {
        let address = |wall: &Option<Arc<Wall>>| wall.as_ref().map(Arc::as_ptr);
        let [mine, others] =
            [self, other].map(|walls| walls.all.as_flattened().iter().map(address));
        mine.eq(others)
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
        let differ = !self.are(other);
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
        let mut rounds = [Vec::new(), Vec::new()];
        for (lattice, walls, storage) in fields.iter() {
            walls.strokes(
                lattice,
                axis,
                storage,
                (&walls.now(), Block::of_shape(&storage.shape())),
                &mut rounds,
            );
        }
        rounds.into_iter().try_for_each(|round| paint(round, at))?;
        fields
            .iter_mut()
            .for_each(|(_, walls, _)| walls.note_applied(axis));
    }
    Ok(())
}
