//! The layers of a wall as formulas over the frame, for a kernel that finds ghosts as it reads them.

use super::Wall;
use crate::expr::{Leaf, Node, Value};
use crate::grid::expression::Blank;
use crate::grid::{Lattice, Side};
use crate::tensor::Remap;

/// What a field is wherever its local index along an axis is this one.
pub(crate) type InlineLayer = (isize, Value);

impl Wall {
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
            let fill = |variable, _| match Blank::of(variable) {
                Blank::Inside { depth, part } => {
                    let index = self.outermost - side.outward() * depth as isize;
                    inside[part]
                        .clone()
                        .remapped(&Remap::shift(axis, index - layer.index))
                }
                _ => time.clone(),
            };
            let value = Value::from_parts(layer.formula.fill(known, fill));
            let index = layer.index - lattice.ghosts(axis) as isize;
            rounds[usize::from(layer.index != self.outermost)].push((index, value));
        }
    }
}
