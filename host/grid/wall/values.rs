//! The values of a condition: their checks, and the tables that keep them.

use std::array;

use crate::error::err;
use crate::expr::{Leaf, Node, Parametric, Term, Value};
use crate::grid::expression::Caller;
use crate::grid::{FieldExpr, Lattice, Side};
use crate::tensor::{Block, Remap, Type, leading};
use crate::{Element, Elementwise, Expr, Local, Number, Result, Slice, Tensor};

/// When a condition acts.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::grid) enum Use {
    /// After the messages of every exchange. So its values must cover the ghosts of the other axes.
    Always,
    /// Before an exchange, which fills those. So its values may read along the wall.
    Once,
    /// Never: it tells a gradient what `Once` does. Its values stay formulas, of the outermost points.
    Traced,
}

/// One wall of a field.
#[derive(Clone, Copy)]
pub(in crate::grid) struct Border<'a> {
    pub lattice: &'a Lattice,
    /// The line that made the field.
    pub origin: Caller,
    pub axis: usize,
    pub side: Side,
}

impl Border<'_> {
    /// Refuses, on every rank alike, values that [`keep`](Self::keep) could not compute. Gives the
    /// global index, along the normal, of the points at which they are read.
    pub(super) fn check<T: Element, const N: usize>(
        self,
        values: &FieldExpr<'_, T, N>,
        when: Use,
        at: Caller,
    ) -> Result<isize> {
        let (mut lattice, site) = (self.lattice.clone(), values.space.site_if_any()?);
        values.term.as_ref().map_err(Clone::clone)?;
        values.space.check_outside_steps()?;
        let Some(site) = site else {
            return Ok(lattice.index_at(self.axis, self.side, 0));
        };
        // Both locations along the normal have a point that is nearest to the wall.
        if site.placed[self.axis].is_some() {
            lattice.move_to(self.axis, site.lattice.location(self.axis));
        }
        let mut layer = site.region_on(&lattice, self.origin, at)?;
        if layer != lattice.whole() {
            return Err(err!(
                Shape,
                "the values for a wall at {at} have the region {:?}, but they take no regions. \
                 `select` gives other values to a part of a wall",
                lattice.ranges(layer)
            ));
        }
        let nearest = lattice.index_at(self.axis, self.side, 0);
        (layer.start[self.axis], layer.shape[self.axis]) = (nearest as usize, 1);
        if when == Use::Always {
            site.reach.check_along_wall(self.lattice, self.axis)?;
        }
        site.reach.check(&lattice, layer)?;
        Ok(nearest)
    }

    /// `value` at the global `index` along the normal, with all that it reads moved to tables. These
    /// are indexed like the field's storage. A rank that never `writes` the wall gets a NaN for each.
    pub(super) fn keep<const N: usize>(
        self,
        value: &Value,
        index: isize,
        (when, writes): (Use, bool),
    ) -> Result<Value> {
        let mut formula = Parametric::of(value);
        formula.replace_known(|node| match node.ty() {
            _ if when == Use::Traced => {
                let further = Remap::shift(
                    self.axis,
                    index - self.lattice.index_at(self.axis, self.side, 0),
                );
                Ok(self
                    .lattice
                    .onto_faces(node, self.axis, self.side)
                    .remapped(&further))
            }
            ty if !writes => Ok(Node::constant(ty, f64::NAN)),
            Type::F16 => Ok(self
                .tabulate::<f32, N>(&node.clone().cast(Type::F32), index, when)?
                .cast(Type::F16)),
            Type::F32 => self.tabulate::<f32, N>(node, index, when),
            Type::F64 => self.tabulate::<f64, N>(node, index, when),
            Type::I32 => self.tabulate::<i32, N>(node, index, when),
            Type::I64 => self.tabulate::<i64, N>(node, index, when),
            Type::U8 => self.tabulate::<u8, N>(node, index, when),
        })?;
        let blank = |variable, ty| Node::variable(ty, variable);
        Ok(Value::from_parts(formula.fill(Node::clone, blank)))
    }

    fn tabulate<T: Number, const N: usize>(
        self,
        node: &Node,
        index: isize,
        when: Use,
    ) -> Result<Node> {
        let (lattice, normal) = (self.lattice, self.axis);
        let (mut whole, own) = (
            Block::of_shape(&lattice.storage_shape()),
            lattice.in_storage(lattice.interior()),
        );
        whole.shape[normal] = 1;
        let mut computed = if when == Use::Always { whole } else { own };
        (computed.start[normal], computed.shape[normal]) = (0, 1);

        let mut node = lattice.onto_faces(node, normal, self.side);
        for axis in 0..N {
            let first = match axis == normal {
                true => index - lattice.own().start[axis] as isize,
                false => computed.start[axis] as isize - lattice.ghosts(axis) as isize,
            };
            node = node.remapped(&Remap::shift(axis, first));
        }
        let term = Term {
            shape: computed.shape,
            ..lattice.term(node)
        };
        let mut table = Tensor::<T, N>::zeros(&lattice.device, leading(&whole.shape))?;
        table
            .slice_mut(computed.slices())
            .assign(Expr::new(Ok(term), Local))?;

        let others = (0..N).filter(|&axis| axis != normal);
        for (axis, side) in others.flat_map(|axis| Side::BOTH.map(|side| (axis, side))) {
            let beyond = lattice.beyond(axis, side).shape[axis];
            if beyond > 0 && lattice.ghosts(axis) > 0 {
                // A truth value has no slope, and a rank may not have computed a second point.
                let is_sloped =
                    T::TYPE != Type::U8 && when == Use::Always && lattice.axis(axis).len() > 1;
                extend(&mut table, axis, side, beyond, is_sloped)?;
            }
        }
        let leaf = Leaf::parts::<T, N>(table.buffer(), table.layout()).next();
        Ok(Node::load(leaf.expect("a real number has a part")))
    }
}

/// Past another wall an operand may have no values, so the table goes on in a straight line over the
/// outer `layers` on that side.
fn extend<T: Number, const N: usize>(
    table: &mut Tensor<T, N>,
    axis: usize,
    side: Side,
    layers: usize,
    is_sloped: bool,
) -> Result<()> {
    let inwards = table.slice_axis_mut(axis, Slice::new(0, None, -side.outward()));
    let (mut beyond, inside) = inwards.split_at(axis, layers);
    let [last, before] = [0, usize::from(is_sloped)].map(|i| inside.slice_axis(axis, i..=i));
    let shape = array::from_fn(|other| if other == axis { layers } else { 1 });
    let steps = Expr::affine(
        shape,
        layers as isize,
        array::from_fn(|other| -isize::from(other == axis)),
    );
    beyond.assign(last + (last - before) * steps.cast::<T>())
}
