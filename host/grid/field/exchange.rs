//! Filling ghosts: from the neighbouring ranks, and then from the boundary conditions.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::panic::Location;

use rustc_hash::FxHasher;
use smallvec::SmallVec;

use super::Field;
use crate::comm::{Exchange, Identity, Member};
use crate::grid::{Grid, Lattice, MAX_AXES, Side, wall};
use crate::tensor::Block;
use crate::{Element, Result};

/// Slabs across the contiguous axis are widened to whole cache lines of this many bytes. Thinner
/// ones cost as much to read, and would leave the rows of the core unaligned.
const LINE_BYTES: usize = 128;

/// What happens to the ghosts of the fields that are written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::grid) enum Ghosts {
    GoStale,
    AreExchanged,
    /// The kernel that writes the points stores them too.
    AreStored,
}

/// An exchange in flight, from [`Grid::begin_exchange`]. If it is dropped, the ghosts stay as they
/// were.
#[must_use = "the ghosts are filled by `finish`"]
pub struct FieldExchange<'a, T: Element, const N: usize, const K: usize> {
    fields: [&'a mut Field<T, N>; K],
    messages: Exchange<T, N>,
}

impl<T: Element, const N: usize, const K: usize> FieldExchange<'_, T, N, K> {
    /// The fields, for work that needs none of the ghosts that are on their way.
    pub fn fields(&self) -> [&Field<T, N>; K] {
        self.fields.each_ref().map(|field| &**field)
    }

    /// Waits for the messages, and fills the ghosts. Collective.
    ///
    /// # Errors
    ///
    /// As for [`Field::exchange`].
    #[track_caller]
    pub fn finish(mut self) -> Result<()> {
        self.messages.finish_members(views(&mut self.fields))?;
        close_walls(&mut self.fields)
    }
}

impl<T: Element, const N: usize, const K: usize> fmt::Debug for FieldExchange<'_, T, N, K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("FieldExchange").field(&self.fields).finish()
    }
}

impl<T: Element, const N: usize> Field<T, N> {
    /// Fills the ghosts, edges and corners included, and applies the boundary conditions.
    /// Collective.
    ///
    /// # Errors
    ///
    /// If a neighbour is exchanging another field, or has given this one other boundary conditions,
    /// or if the device fails. Only the ranks that meet it learn of it, and they should leave.
    #[track_caller]
    pub fn exchange(&mut self) -> Result<()> {
        self.grid().clone().exchange([self])
    }
}

impl<const N: usize> Grid<N> {
    /// [Exchanges](Field::exchange) several fields, of any locations, with one message to each
    /// neighbour. Collective.
    ///
    /// # Errors
    ///
    /// As for [`Field::exchange`], and if a field is of another grid.
    #[track_caller]
    pub fn exchange<T: Element, const K: usize>(
        &self,
        mut fields: [&mut Field<T, N>; K],
    ) -> Result<()> {
        self.exchange_slice(&mut fields)
    }

    /// Starts an exchange and returns, so that other work can run while its messages travel.
    /// Collective.
    ///
    /// ```
    /// # use ferrogrid::prelude::*;
    /// # let world = World::init()?;
    /// # let grid = Grid::builder([Axis::periodic(8, 0.0..1.0)]).build(&world, &world.device()?)?;
    /// let [mut u, mut energy] = grid.fields::<f64, _>()?;
    /// u.assign(3.0)?;
    /// let exchange = grid.begin_exchange([&mut u])?;
    /// let [speed] = exchange.fields();
    /// energy.assign(0.5 * speed * speed)?;
    /// exchange.finish()?;
    /// assert_eq!((u.shift(0, 1) + &energy).max()?, 7.5);
    /// # Ok::<(), ferrogrid::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As for [`exchange`](Self::exchange).
    #[track_caller]
    pub fn begin_exchange<'a, T: Element, const K: usize>(
        &self,
        mut fields: [&'a mut Field<T, N>; K],
    ) -> Result<FieldExchange<'a, T, N, K>> {
        self.check_owns_all(&fields)?;
        Ok(FieldExchange {
            messages: self
                .common
                .halos
                .begin_as(identity(&fields), views(&mut fields))?,
            fields,
        })
    }

    #[track_caller]
    pub(crate) fn exchange_slice<T: Element>(&self, fields: &mut [&mut Field<T, N>]) -> Result<()> {
        self.check_owns_all(fields)?;
        self.common
            .halos
            .exchange_as(identity(fields), views(fields))?;
        close_walls(fields)
    }

    /// Has `write` fill the frame of `outputs`, which are fields of this grid.
    ///
    /// `write` gets local blocks that are not empty and that cover the frame once, and queues
    /// its work on the current stream. For an exchange, those are first the slabs that other ranks
    /// wait for, and then, while those travel, the core.
    #[track_caller]
    pub(in crate::grid) fn write_blocks<T: Element>(
        &self,
        outputs: &mut [&mut Field<T, N>],
        ghosts: Ghosts,
        mut write: impl FnMut(&[&mut Field<T, N>], Block) -> Result<()>,
    ) -> Result<()> {
        for field in outputs.iter_mut() {
            field.invalidate_ghosts();
        }
        let frame = self.lattice().frame();
        if ghosts != Ghosts::AreExchanged {
            write(outputs, frame)?;
            if ghosts == Ghosts::AreStored {
                outputs
                    .iter_mut()
                    .for_each(|field| field.stale_since = None);
            }
            return Ok(());
        }
        let (slabs, core) = slabs(self.lattice(), size_of::<T>());
        if slabs.is_empty() {
            write(outputs, core)?;
            return self.exchange_slice(outputs);
        }
        slabs
            .into_iter()
            .try_for_each(|slab| write(outputs, slab))?;
        let messages = self
            .common
            .halos
            .begin_as(identity(outputs), views(outputs))?;
        if !core.is_empty() {
            write(outputs, core)?;
        }
        messages.finish_members(views(outputs))?;
        close_walls(outputs)
    }
}

/// The slabs of the frame that other ranks wait for, and the core within them.
fn slabs(lattice: &Lattice, element_bytes: usize) -> (Vec<Block>, Block) {
    let depths = lattice
        .axes()
        .map(|axis| slab_depths(lattice, axis, element_bytes));
    lattice
        .frame()
        .peel(&SmallVec::<[_; MAX_AXES]>::from_iter(depths))
}

/// How deep, from either end of `axis`, lie the points that other ranks need.
fn slab_depths(lattice: &Lattice, axis: usize, element_bytes: usize) -> [usize; 2] {
    let (width, len) = (lattice.ghosts(axis), lattice.frame().shape[axis]);
    let line = LINE_BYTES / element_bytes;
    Side::BOTH.map(|side| match side {
        _ if width == 0 || !lattice.is_split(axis) => 0,
        _ if lattice.neighbour(axis, side).is_none() => 0,
        _ if axis > 0 || len < 4 * line => width,
        Side::Low => width.next_multiple_of(line),
        Side::High => len - (len - width) / line * line,
    })
}

fn views<'a, T: Element, const N: usize>(
    fields: &'a mut [&mut Field<T, N>],
) -> impl Iterator<Item = Member<'a, T, N>> {
    fields.iter_mut().map(|field| {
        let routes = field.patch.as_deref().map(|(patch, _)| &patch.routes);
        (field.storage.view_mut(), routes)
    })
}

/// What neighbours must agree on, to be exchanging the same fields.
fn identity<T: Element, const N: usize>(fields: &[&mut Field<T, N>]) -> Identity {
    let [mut numbers, mut walls] = [(); 2].map(|()| FxHasher::default());
    for field in fields {
        // The hash of a run of zeros would be that of none.
        (field.number + 1).hash(&mut numbers);
        field.walls.hash(&mut walls);
    }
    Identity {
        fields: numbers.finish(),
        walls: walls.finish(),
    }
}

/// Completes an exchange.
#[track_caller]
fn close_walls<T: Element, const N: usize>(fields: &mut [&mut Field<T, N>]) -> Result<()> {
    let lattice = fields.first().map(|field| field.lattice());
    if lattice.is_some_and(|lattice| !lattice.axes().all(|axis| lattice.is_periodic(axis))) {
        let parts = fields.iter_mut().map(|field| {
            let Field {
                grid,
                walls,
                storage,
                ..
            } = &mut **field;
            (grid.lattice(), walls, storage)
        });
        wall::apply(&mut Vec::from_iter(parts), Location::caller())?;
    }
    fields.iter_mut().for_each(|field| field.stale_since = None);
    Ok(())
}
