//! The conditions of one field, and the order in which they act.

use std::array;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use super::Wall;
use crate::grid::Side;
use crate::{Element, Result, Slice, Tensor};

/// Every rank knows of each condition, whether it touches that wall or not.
#[derive(Clone)]
pub(in crate::grid) struct Walls<T: Element, const N: usize> {
    /// By axis and side.
    all: [[Option<Arc<Wall<T, N>>>; 2]; N],
    /// Whether the user may have written the ghosts beyond a wall since a condition last did.
    are_edited: [[bool; 2]; N],
}

impl<T: Element, const N: usize> Walls<T, N> {
    pub fn none() -> Self {
        Self {
            all: array::from_fn(|_| [None, None]),
            are_edited: [[false; 2]; N],
        }
    }

    /// Whether `axis` is one of the field's, and has no condition on that side.
    pub fn is_open(&self, axis: usize, side: Side) -> bool {
        self.all
            .get(axis)
            .is_some_and(|walls| walls[side as usize].is_none())
    }

    /// Notes that the user has been given the ghosts to write.
    pub fn note_edit(&mut self) {
        self.are_edited = [[true; 2]; N];
    }

    /// A manual wall starts from 0, not from what other conditions have left in its ghosts.
    #[track_caller]
    pub fn set(
        &mut self,
        axis: usize,
        side: Side,
        wall: Wall<T, N>,
        storage: &mut Tensor<T, N>,
    ) -> Result<()> {
        if !self.are_edited[axis][side as usize] {
            wall.clear_manual(storage.slice_mut(self.window(axis)))?;
        }
        self.all[axis][side as usize] = Some(Arc::new(wall));
        Ok(())
    }

    /// Applies the conditions. Each wall spans the ghosts of the other axes, so that the later axes
    /// fill the edges and corners from what the earlier ones left.
    #[track_caller]
    pub fn apply(&mut self, storage: &mut Tensor<T, N>) -> Result<()> {
        for (axis, walls) in self
            .all
            .iter()
            .enumerate()
            .filter(|(_, walls)| walls.iter().any(Option::is_some))
        {
            let window = self.window(axis);
            // On a short axis, the image of a ghost can be the point on the opposite wall.
            for wall in walls.iter().flatten() {
                wall.pin(storage.view_mut(), window)?;
            }
            for (wall, is_edited) in walls.iter().zip(&mut self.are_edited[axis]) {
                let Some(wall) = wall else { continue };
                wall.mirror(storage.view_mut(), window)?;
                *is_edited &= wall.manual_layers() > 0;
            }
        }
        Ok(())
    }

    /// What the walls of `axis` may write: all but the ghosts beyond later axes' manual walls.
    fn window(&self, axis: usize) -> [Slice; N] {
        array::from_fn(|other| {
            let [low, high] = self.all[other].each_ref().map(|wall| match wall {
                Some(wall) if other > axis => wall.manual_layers() as isize,
                _ => 0,
            });
            Slice::new(low, (high > 0).then_some(-high), 1)
        })
    }

    /// Takes the conditions of `other`, and the ghosts beyond its manual walls. Says whether the
    /// conditions were others before.
    #[track_caller]
    pub fn adopt(
        &mut self,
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
        for wall in other.all.as_flattened().iter().flatten() {
            wall.copy_manual(from.view(), to.view_mut())?;
        }
        Ok(differ)
    }
}

/// Hashes what ranks can compare.
impl<T: Element, const N: usize> Hash for Walls<T, N> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        for wall in self.all.as_flattened() {
            wall.as_ref().map(|wall| wall.statement).hash(state);
        }
    }
}
