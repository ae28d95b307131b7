//! A field that a step owns, and how it is saved.

use std::sync::Arc;

use super::script::Script;
use crate::device::Buffer;
use crate::files::Verified;
use crate::grid::{AnyField, Lattice, WallKind};
use crate::tensor::Block;
use crate::{Checkpoint, CheckpointBuilder, Element, Field, Result, Side};

/// A [`Field`] of any type.
pub(super) trait Member: AnyField {
    /// Adds it to a checkpoint, with the ghosts beyond its manual walls. Collective.
    fn save<'a>(
        &'a self,
        builder: CheckpointBuilder<'a>,
        name: &str,
    ) -> Result<CheckpointBuilder<'a>>;

    /// Checks what [`save`](Self::save) wrote, and changes nothing. Collective.
    fn verify<'a>(&self, checkpoint: &'a Checkpoint, name: &str) -> Result<Vec<Verified<'a>>>;

    /// Takes what [`verify`](Self::verify) gave. Collective.
    fn restore(&mut self, saved: &[Verified<'_>]) -> Result<()>;

    /// [`AnyField::over`], as a member.
    ///
    /// # Safety
    ///
    /// As for that.
    unsafe fn twin(&self, buffer: &Arc<Buffer>) -> Box<dyn Member>;

    /// See [`Field::zeros_on`].
    fn zeros(&self, lattice: &Lattice, points: Option<Block>) -> Result<Box<dyn Member>>;
}

/// A layer of ghosts beyond a manual wall, with a field of one plane that can hold it.
struct Layer<T: Element, const N: usize> {
    plane: Field<T, N>,
    /// This rank's share of it, among the points and ghosts of its own field.
    ghosts: Block,
}

fn manual_layers<T: Element, const N: usize>(field: &Field<T, N>) -> Result<Vec<Layer<T, N>>> {
    let (lattice, mut layers) = (field.lattice(), Vec::new());
    let walls = (0..N).flat_map(|axis| Side::BOTH.map(|side| (axis, side)));
    for (axis, side) in walls.filter(|&(axis, side)| field.wall(axis, side) == WallKind::Manual) {
        let mut outermost = lattice.whole();
        (outermost.start[axis], outermost.shape[axis]) =
            (lattice.index_at(axis, side, 0) as usize, 1);
        for depth in 1..=lattice.ghosts(axis) as isize {
            let mut ghosts = lattice.in_storage(lattice.own().share_of(outermost));
            ghosts.start[axis] = ghosts.start[axis].saturating_add_signed(side.outward() * depth);
            layers.push(Layer {
                plane: field
                    .grid()
                    .field_within(outermost.slices(), T::default())?,
                ghosts,
            });
        }
    }
    Ok(layers)
}

impl<T: Element, const N: usize> Member for Field<T, N> {
    unsafe fn twin(&self, buffer: &Arc<Buffer>) -> Box<dyn Member> {
        // SAFETY: the caller's promise.
        Box::new(unsafe { self.alias(buffer) })
    }

    fn zeros(&self, lattice: &Lattice, points: Option<Block>) -> Result<Box<dyn Member>> {
        Ok(Box::new(self.zeros_on(lattice, points)?))
    }

    fn save<'a>(
        &'a self,
        builder: CheckpointBuilder<'a>,
        name: &str,
    ) -> Result<CheckpointBuilder<'a>> {
        let mut builder = builder.field(name, self);
        for (number, Layer { mut plane, ghosts }) in manual_layers(self)?.into_iter().enumerate() {
            if !ghosts.is_empty() {
                plane.edit_own(|mut to| {
                    to.assign_as_is(self.with_all_ghosts().slice(ghosts.slices()))
                })?;
            }
            builder = builder.own_field(format!("{name}, ghosts {number}"), plane);
        }
        Ok(builder)
    }

    fn verify<'a>(&self, checkpoint: &'a Checkpoint, name: &str) -> Result<Vec<Verified<'a>>> {
        let mut saved = vec![checkpoint.verified(name, self)?];
        for (number, layer) in manual_layers(self)?.iter().enumerate() {
            saved.push(checkpoint.verified(&format!("{name}, ghosts {number}"), &layer.plane)?);
        }
        Ok(saved)
    }

    fn restore(&mut self, saved: &[Verified<'_>]) -> Result<()> {
        saved[0].restore(self)?;
        for (Layer { mut plane, ghosts }, saved) in
            manual_layers(self)?.into_iter().zip(&saved[1..])
        {
            saved.restore(&mut plane)?;
            self.edit_local_with_ghosts(|mut all| match ghosts.is_empty() {
                true => Ok(()),
                false => all.slice_mut(ghosts.slices()).assign_as_is(plane.local()),
            })?;
        }
        Ok(())
    }
}

/// Whether statements that were checked against the slot `number` hold for `field` too.
pub(super) fn fits(script: &Script, number: usize, field: &dyn AnyField) -> bool {
    let old = script.field(number);
    let has_its_walls = |axis: usize| {
        Side::BOTH
            .iter()
            .all(|&side| field.wall(axis, side) == old.wall(axis, side))
    };
    field.is_stored_like(old)
        && field.lattice() == old.lattice()
        && old.lattice().axes().all(has_its_walls)
}
