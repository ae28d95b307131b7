//! The layers of a wall as formulas over the frame, for a kernel that finds ghosts as it reads them.

use super::Wall;
use super::prepared::Layer;
use crate::expr::{Leaf, Node, Value};
use crate::grid::expression::Blank;
use crate::grid::{Lattice, Location, Side};
use crate::tensor::Remap;

/// What a field is wherever its global index along an axis is this one.
pub(crate) type InlineLayer = (isize, Value);

impl Wall {
    /// Whether its values differ along it.
    pub(super) fn varies(&self) -> bool {
        self.own_layers()
            .iter()
            .any(|layer| layer.formula.has_arrays())
    }

    /// Twice its position, if each layer reads nothing of the field but its own image.
    pub(super) fn mirror(&self, lattice: &Lattice, axis: usize, side: Side) -> Option<isize> {
        let is_between = lattice.location(axis) == Location::Centre;
        let twice = 2 * self.outermost + side.outward() * isize::from(is_between);
        let reads_image = |layer: &Layer| {
            layer
                .formula
                .variables()
                .all(|variable| match Blank::of(variable) {
                    Blank::Inside { depth, .. } => layer.index + self.inside(side, depth) == twice,
                    _ => true,
                })
        };
        let is_mirror =
            !self.is_manual() && !self.reads_across && self.own_layers().iter().all(reads_image);
        is_mirror.then(|| twice - 2 * lattice.ghosts(axis) as isize)
    }

    /// Adds the points on the wall to the first round, and the ghosts to the second. Their formulas
    /// read `inside`, which is the field.
    pub(super) fn inline(
        &self,
        lattice: &Lattice,
        (axis, side): (usize, Side),
        (inside, time): (&[Node], &Node),
        rounds: &mut [Vec<InlineLayer>; 2],
    ) {
        // A table is indexed like the storage, and has one layer.
        let over_frame = |table: &mut Leaf| {
            table.strides[axis] = 0;
            let ghosts = lattice
                .axes()
                .map(|other| lattice.ghosts(other) as isize * table.strides[other]);
            table.offset += ghosts.sum::<isize>();
        };
        let known =
            |node: &Node| Node::with_leaves(std::slice::from_ref(node), over_frame).remove(0);
        for layer in &self.layers {
            let value = self.formula(layer, layer.index, (axis, side), (inside, time), known);
            let index =
                layer.index + lattice.own().start[axis] as isize - lattice.ghosts(axis) as isize;
            rounds[usize::from(layer.index != self.outermost)].push((index, value));
        }
    }

    /// The layers of a [traced](super::Use::Traced) wall, each as a formula of the outermost points.
    pub(in crate::grid) fn traced(
        &self,
        lattice: &Lattice,
        (axis, side): (usize, Side),
        blanks: (&[Node], &Node),
    ) -> Vec<InlineLayer> {
        let traced = |layer: &Layer| {
            let index = lattice.index_at(axis, side, 0) + layer.index - self.outermost;
            (
                index,
                self.formula(layer, self.outermost, (axis, side), blanks, Node::clone),
            )
        };
        self.layers.iter().map(traced).collect()
    }

    /// That of `layer`, to be evaluated at the index `at` of the storage.
    fn formula(
        &self,
        layer: &Layer,
        at: isize,
        (axis, side): (usize, Side),
        (inside, time): (&[Node], &Node),
        known: impl Fn(&Node) -> Node,
    ) -> Value {
        let fill = |variable, _| match Blank::of(variable) {
            Blank::Inside { depth, part } => inside[part]
                .clone()
                .remapped(&Remap::shift(axis, self.inside(side, depth) - at)),
            _ => time.clone(),
        };
        Value::from_parts(layer.formula.fill(known, fill))
    }
}
