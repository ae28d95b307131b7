//! Writing the layers of walls, many to a kernel.

use super::Wall;
use super::prepared::Layer;
use crate::eval::{Output, assign_terms};
use crate::expr::{Leaf, Node, Op, Term, Value};
use crate::grid::expression::{Blank, Caller};
use crate::grid::{Lattice, Side};
use crate::tensor::{Block, Layout, Remap, SECTOR_BYTES, Type};
use crate::{Element, Result, Tensor};

/// This keeps a kernel within the limits of an expression.
const STROKES_PER_KERNEL: usize = 24;

/// The part of a field's storage that the walls of one axis write. Only a caller that has borrowed
/// the storage mutably makes one.
#[derive(Clone, Copy)]
pub(super) struct Canvas<'a, T: Element, const N: usize> {
    storage: &'a Tensor<T, N>,
    axis: usize,
    /// Along `axis`, it is one stroke, and starts at the first point that is no ghost.
    window: Block,
    /// An `f64`.
    time: &'a Node,
}

/// Neighbouring layers of a wall, which are written as one box.
pub(crate) struct Stroke {
    output: Output,
    term: Term,
}

/// What a stroke is made from.
struct Layers<'a, T: Element, const N: usize> {
    canvas: Canvas<'a, T, N>,
    side: Side,
    wall: &'a Wall,
    layers: &'a [Layer],
}

impl<'a, T: Element, const N: usize> Canvas<'a, T, N> {
    /// A stroke is one layer as a rule. But a GPU's memory must read a sector before it can write a
    /// part of it. So across the contiguous axis a stroke is a whole sector, padding included, if the
    /// rows have room for that.
    pub fn new(
        lattice: &Lattice,
        axis: usize,
        storage: &'a Tensor<T, N>,
        mut window: Block,
        time: &'a Node,
    ) -> Self {
        let (sector, ghosts, layout) = (
            SECTOR_BYTES / size_of::<T>(),
            lattice.ghosts(axis),
            storage.layout(),
        );
        let [before, after] = [ghosts, layout.shape[0].saturating_sub(ghosts)]
            .map(|len| len.next_multiple_of(sector));
        // Rows are aligned at their first point, so the first and the last have this room too.
        let has_room = layout
            .strides
            .get(1)
            .is_some_and(|&pitch| before + after <= pitch as usize);
        // A kernel has one store to a place, so the two walls must not share a sector.
        let are_apart = lattice.interior().shape[0] > sector;
        let is_wide = axis == 0 && has_room && are_apart && !lattice.device.is_cpu();
        (window.start[axis], window.shape[axis]) = (ghosts, if is_wide { sector } else { 1 });
        Self {
            storage,
            axis,
            window,
            time,
        }
    }

    /// `layers` are neighbours, from the inside outwards.
    pub fn strokes(
        self,
        side: Side,
        wall: &'a Wall,
        layers: &'a [Layer],
    ) -> impl Iterator<Item = Stroke> {
        let together = layers.chunk_by(move |a, b| self.start(a) == self.start(b));
        together.map(move |layers| {
            let layout = self.layout(self.start(&layers[0]), 1);
            Stroke {
                // SAFETY: the storage is borrowed mutably until the strokes are painted, and has room for
                // this one. That stores only to its own layers and to padding, which no other touches.
                output: unsafe { Output::new::<T, N>(self.storage.buffer(), layout) },
                term: Layers {
                    canvas: self,
                    side,
                    wall,
                    layers,
                }
                .term(),
            }
        })
    }

    /// The index at which the stroke of `layer` starts, which may lie in the padding.
    fn start(&self, layer: &Layer) -> isize {
        let [first, width] =
            [self.window.start, self.window.shape].map(|all| all[self.axis] as isize);
        layer.index - (layer.index - first).rem_euclid(width)
    }

    /// The window, from `index` on and in steps of `step` along the axis.
    fn layout(&self, index: isize, step: isize) -> Layout<N> {
        let (mut layout, axis) = (self.storage.layout(), self.axis);
        let start = |a: usize| {
            if a == axis {
                index
            } else {
                self.window.start[a] as isize
            }
        };
        let skipped = (0..N).map(|a| start(a) * layout.strides[a]).sum();
        layout.offset = layout.offset.wrapping_add_signed(skipped);
        layout.shape.copy_from_slice(&self.window.shape[..N]);
        layout.strides[axis] *= step;
        layout
    }
}

impl<T: Element, const N: usize> Layers<'_, T, N> {
    /// The formula of `layer`, all across the stroke.
    fn value(&self, layer: &Layer) -> Value {
        let Canvas {
            storage,
            axis,
            mut window,
            time,
        } = self.canvas;
        let fill = |variable, _| match Blank::of(variable) {
            Blank::Inside { depth, part } => {
                let index = self.wall.inside(self.side, depth);
                let leaf =
                    Leaf::parts::<T, N>(storage.buffer(), self.canvas.layout(index, 0)).nth(part);
                Node::load(leaf.expect("the formula is for this element"))
            }
            _ => time.clone(),
        };
        (window.start[axis], window.shape[axis]) = (0, 1);
        let in_window = |table: &Node| {
            let across = Remap::stretch(&window.shape, &self.canvas.window.shape);
            table
                .clone()
                .remapped(&Remap::block(&window.start))
                .remapped(&across)
        };
        Value::from_parts(layer.formula.fill(in_window, fill))
    }

    fn term(&self) -> Term {
        let (Canvas { axis, window, .. }, start) =
            (self.canvas, self.canvas.start(&self.layers[0]));
        let choose = |others: Value, layer: &Layer| {
            let is_here = Node::index_along(axis, start - layer.index)
                .compare(Op::Equal, Node::scalar(Type::I64, 0));
            let parts = self.value(layer).parts().zip(others.parts());
            Value::from_parts(parts.map(|(own, other)| is_here.clone().select(own, other)))
        };
        let value = self.layers[1..]
            .iter()
            .fold(self.value(&self.layers[0]), choose);

        // Beyond the layers there is only padding, unless they end at the wall's own points.
        let [inner, outer] = [0, self.layers.len() - 1].map(|k| self.layers[k].index);
        let (lane, mut stored) = (inner.abs_diff(start), Block::of_shape(&window.shape));
        (stored.start[axis], stored.shape[axis]) = match self.side {
            _ if outer == self.wall.outermost => (lane, 1),
            Side::Low => (0, lane + 1),
            Side::High => (lane, window.shape[axis] - lane),
        };
        Term {
            value,
            shape: window.shape,
            device: None,
        }
        .stored_only_in(stored)
    }
}

/// Writes strokes, of which none reads what another writes.
pub(crate) fn paint(mut strokes: Vec<Stroke>, at: Caller) -> Result<()> {
    strokes.sort_by_key(|stroke| stroke.term.shape);
    let alike = strokes.chunk_by(|a, b| a.term.shape == b.term.shape);
    for strokes in alike.flat_map(|alike| alike.chunks(STROKES_PER_KERNEL)) {
        let outputs = Vec::from_iter(strokes.iter().map(|stroke| stroke.output.clone()));
        assign_terms(
            &outputs,
            &mut strokes.iter().map(|stroke| Ok(stroke.term.clone())),
            at,
        )?;
    }
    Ok(())
}
