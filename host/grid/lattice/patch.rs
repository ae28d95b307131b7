//! A box of a lattice, for a field that stores no more than that.

use std::ops::Range;
use std::sync::Arc;

use super::Lattice;
use crate::comm::{Halo, Routes};
use crate::expr::{Node, Op};
use crate::tensor::{Block, Dims, Type};

/// Between walls, what is stored of a box starts and ends at multiples of this index. On a GPU, long rows are then whole lines of
/// its cache.
pub(crate) fn alignment(lattice: &Lattice, axis: usize) -> usize {
    const LINE: usize = 32;
    if axis == 0 && !lattice.device.is_cpu() && lattice.frame.shape[0] > 4 * LINE {
        LINE
    } else {
        1
    }
}

/// What this rank stores of a box: its own points in it, and those that are its neighbours' ghosts.
/// Along an axis that is not split it has no ghosts, and reads wrap round by themselves.
pub(in crate::grid) struct Patch {
    /// The global indices of the box.
    pub region: Arc<Block>,
    /// The local indices that are stored. On a periodic axis they can span a gap between two images
    /// of the box, which no exchange writes. Between walls they have at least one more on each side, which nothing writes either.
    /// So a kernel over boxes of several locations can load them all with no test.
    stored: Vec<Range<isize>>,
    pub routes: Arc<Routes>,
}

impl Patch {
    pub fn new(lattice: &Lattice, region: Block) -> Self {
        let ghosts = |axis: usize| lattice.ghosts(axis) * usize::from(lattice.is_split(axis));
        // The local indices of each image of the box, as far as they lie in `span`, which counts
        // from the first ghost.
        let images = |axis: usize, span: Range<usize>| {
            let [first, end] = [span.start, span.end].map(|i| i as isize - ghosts(axis) as isize);
            let period = lattice.axis(axis).len() as isize * isize::from(lattice.is_periodic(axis));
            let start = region.start[axis] as isize - lattice.frame.start[axis] as isize;
            let starts = [start - period, start, start + period].into_iter();
            let image = move |at: isize| first.max(at)..end.min(at + region.shape[axis] as isize);
            starts.map(image).filter(|image| !image.is_empty())
        };
        let stored = Vec::from_iter(lattice.axes().map(|axis| {
            let near = images(axis, 0..lattice.frame.shape[axis] + 2 * ghosts(axis));
            let margin = isize::from(!lattice.is_periodic(axis));
            let hull = near.reduce(|first, last| first.start..last.end);
            let unit = if margin > 0 {
                alignment(lattice, axis) as isize
            } else {
                1
            };
            let rounded = |index: isize| index.div_euclid(unit) * unit;
            hull.map_or(0..0, |hull| {
                rounded(hull.start - margin)..-rounded(-hull.end - margin)
            })
        }));

        let halo = Halo {
            ghosts: lattice.axes().map(|axis| [ghosts(axis); 2]).collect(),
            corners: true,
        };
        let routes = halo.routes(
            &lattice.partition,
            lattice.world.rank(),
            &lattice.frame.shape,
        );
        let routes = routes.cut(|block| {
            let kept = |axis: usize| images(axis, block.range(axis)).next().unwrap_or_default();
            [lattice
                .axes()
                .map(|axis| counted_in(&stored[axis], kept(axis)))
                .collect()]
        });
        Self {
            region: Arc::new(region),
            stored,
            routes: Arc::new(routes),
        }
    }

    pub fn storage_shape(&self) -> Dims {
        Block::from_iter(self.stored.iter().map(|stored| 0..stored.len())).shape
    }

    /// Whether it stores all of a block of local indices, when that is moved by `shift`.
    pub fn holds(&self, block: Block, shift: &[isize]) -> bool {
        let along = |(axis, stored): (usize, &Range<isize>)| {
            stored.start <= block.start[axis] as isize + shift[axis]
                && block.end(axis) as isize + shift[axis] <= stored.end
        };
        self.stored.iter().enumerate().all(along)
    }

    /// The local index of the first value that it stores, along `axis`.
    pub fn first(&self, axis: usize) -> isize {
        self.stored[axis].start
    }

    /// Where a block of the box's local indices lies in the storage.
    pub fn in_storage(&self, block: Block) -> Block {
        let along = |(axis, stored)| {
            counted_in(stored, block.start[axis] as isize..block.end(axis) as isize)
        };
        self.stored.iter().enumerate().map(along).collect()
    }

    /// The place of each point in a storage of these `strides`, or a large negative number if it has
    /// none.
    pub fn place(&self, lattice: &Lattice, strides: &[isize]) -> Node {
        let integer = |value: isize| Node::scalar(Type::I64, value as u64);
        let along = |axis: usize| {
            let stored = &self.stored[axis];
            let index = match !lattice.is_split(axis) && lattice.is_periodic(axis) {
                true => &lattice.index(axis) - &integer(stored.start),
                false => Node::index_along(axis, -stored.start),
            };
            (
                &index * &integer(strides[axis]),
                index.lies_in(0..stored.len() as isize),
            )
        };
        let both = |a: (Node, Node), b: (Node, Node)| (&a.0 + &b.0, a.1.binary(Op::And, b.1));
        let (place, exists) = lattice
            .axes()
            .map(along)
            .reduce(both)
            .expect("a grid has an axis");
        exists.select(place, integer(i32::MIN as isize))
    }
}

/// `part`, which is empty or lies in `whole`, counted from the start of that.
fn counted_in(whole: &Range<isize>, part: Range<isize>) -> Range<usize> {
    match part.is_empty() {
        true => 0..0,
        false => part.start.abs_diff(whole.start)..part.end.abs_diff(whole.start),
    }
}
