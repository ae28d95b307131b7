//! Where an expression lives: on one rank, or spread over many.

use std::panic::Location;
use std::sync::Arc;

use super::Fold;
use crate::Result;
use crate::device::{Buffer, Stream};
use crate::tensor::{Block, Dims};

/// What an [`Expr`](crate::Expr) ranges over: [`Local`] tensors, or the fields of a grid.
/// Operands of different spaces do not mix.
#[expect(private_bounds, reason = "sealed")]
pub trait Space: SpaceHooks + Clone + Default + Send + Sync + 'static {}

/// What a space adds to expressions. Its `Default` is the space of a scalar.
pub(crate) trait SpaceHooks: Sized {
    /// The space of an operation on two operands. A mismatch is kept for [`check`](Self::check).
    fn join(self, other: Self, at: &'static Location<'static>) -> Self;

    /// Returns the kept error, if any. Every evaluation calls this first.
    fn check(&self) -> Result<()> {
        Ok(())
    }

    /// What this rank reduces of an expression of `shape`, and where that lies in the whole.
    fn placement(&self, shape: &Dims) -> Placement {
        let all = Block::of_shape(shape);
        Placement {
            local: all,
            region: all,
            origin: all.start,
            grid_axes: 0,
        }
    }

    /// Whether other ranks hold parts of it.
    fn is_distributed(&self) -> bool {
        false
    }

    /// The `words` of every rank, one rank after another, which are the state of `folds` in the
    /// reduction at `at`. Collective.
    fn gather(
        &self,
        words: &[u64],
        _folds: &[Fold],
        _at: &'static Location<'static>,
    ) -> Result<Vec<u64>> {
        Ok(words.to_vec())
    }

    /// Adds up `words` over all ranks, in place. Collective.
    fn add_up(&self, _words: &mut [i64]) -> Result<()> {
        Ok(())
    }

    /// What does both of those on the device, if anything can.
    fn joiner(&self) -> Option<Arc<dyn Joiner>> {
        None
    }
}

/// Joins the 64-bit words of all ranks on their GPUs, in the order of a stream. Its calls are collective.
pub(crate) trait Joiner: Send + Sync {
    fn ranks(&self) -> usize;

    /// Gives `all` so many `words` of every rank's `own`, one rank after another.
    ///
    /// # Safety
    ///
    /// Both are that long and on the stream's device, and the caller may write `all`.
    unsafe fn gather(
        &self,
        stream: &Stream,
        own: &Buffer,
        all: &Buffer,
        words: usize,
    ) -> Result<()>;

    /// Adds up the first `words` of `sums` over all ranks, as integers and in place.
    ///
    /// # Safety
    ///
    /// As for [`gather`](Self::gather).
    unsafe fn add_up(&self, stream: &Stream, sums: &Buffer, words: usize) -> Result<()>;
}

/// One rank's share of a reduction.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Placement {
    /// The block of the expression to reduce, which may be empty.
    pub(crate) local: Block,
    /// All that is reduced, by the indices that users know it by.
    pub(crate) region: Block,
    /// The place of the local block's first point, counted from the region's.
    pub(crate) origin: Dims,
    /// The axes of the grid, or 0 for tensors.
    pub(crate) grid_axes: usize,
}

/// The [`Space`] of tensors and views, which belong to one process.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Local;

impl Space for Local {}

impl SpaceHooks for Local {
    fn join(self, _: Self, _: &'static Location<'static>) -> Self {
        self
    }
}
