//! Statements that hold fields of boxes, such as the memories of absorbing layers.
//!
//! Such a field is fetched with a test at each point, and stored with another. So a large statement is cut where the boxes at
//! its walls end. Its core then has none of them, and each face, edge and corner loads its own with no test.

use std::sync::Arc;

use super::script::{Read, Script, Statement};
use crate::expr::{Node, Value};
use crate::grid::{Lattice, alignment};
use crate::tensor::Block;

/// The fewest points that repay more kernels, on the CPU and on a GPU.
const WORTH_CUTTING: [usize; 2] = [1 << 11, 1 << 22];

/// The blocks in which a statement on `lattice` takes `block`, whose indices are local.
pub(super) fn pieces(
    script: &Script,
    statement: &Statement,
    lattice: &Lattice,
    block: Block,
) -> Vec<Block> {
    let fields = statement
        .reads
        .iter()
        .map(|read| read.field)
        .chain(statement.written())
        .map(|field| script.field(field));
    let boxes = fields.filter(|field| field.is_boxed() && field.lattice().shares_mesh(lattice));
    let mut depths = vec![[0; 2]; lattice.axes().len()];
    for share in boxes
        .map(|field| lattice.share_of(field.points()).intersect(block))
        .filter(|share| !share.is_empty())
    {
        for (axis, depths) in depths.iter_mut().enumerate() {
            let (unit, half) = (alignment(lattice, axis), block.shape[axis] / 2);
            let ends = [
                share.end(axis).next_multiple_of(unit) - block.start[axis],
                block.end(axis) - share.start[axis] / unit * unit,
            ];
            for (depth, end) in depths.iter_mut().zip(ends).filter(|&(_, end)| end < half) {
                *depth = end.max(*depth);
            }
        }
    }
    if block.len() < WORTH_CUTTING[usize::from(!lattice.device.is_cpu())] {
        return vec![block];
    }
    // The faces on a high wall would make the short rows beside it one point longer than whole lines of the cache.
    let has_stray_plane = depths[0][1] > 1 && depths[0][1] % alignment(lattice, 0) == 1;
    let (stray, block) = block.peel(&[[0, has_stray_plane.into()]]);
    depths[0][1] -= stray.len();
    let cut = |all: Vec<Block>, (axis, own): (usize, &[usize; 2])| {
        let only = [vec![[0; 2]; axis], vec![*own]].concat();
        all.into_iter()
            .map(|block| block.peel(&only))
            .flat_map(|(slabs, rest)| [rest].into_iter().chain(slabs))
            .collect()
    };
    [depths.iter().enumerate().fold(vec![block], cut), stray].concat()
}

/// Lets formulas of a statement that are evaluated over `block` load from the boxes that hold all of it, and leave out those
/// that hold none.
pub(super) fn simplify<'a>(
    script: &Script,
    statement: &Statement,
    block: Block,
    values: impl IntoIterator<Item = &'a mut Value>,
) {
    if !statement
        .reads
        .iter()
        .any(|read| script.field(read.field).is_boxed())
    {
        return;
    }
    let of_field = |reads: &[Read]| {
        let (field, shifts) = (
            script.field(reads[0].field),
            Vec::from_iter(reads.iter().map(|read| &read.shift[..])),
        );
        // A field of another grid is broadcast, and has other indices.
        field.loads(block, &shifts).filter(|_| {
            field
                .lattice()
                .shares_mesh(script.field(statement.written()[0]).lattice())
        })
    };
    let boxes = Vec::from_iter(
        statement
            .reads
            .chunk_by(|a, b| a.field == b.field)
            .filter_map(of_field),
    );
    let load = |node: &Node| {
        let fetched = node.as_fetch()?;
        let parts = boxes
            .iter()
            .find(|parts| Arc::ptr_eq(&parts[0].buffer, &fetched.buffer))?;
        Some(Node::load(parts[fetched.offset as usize].clone()))
    };
    Value::change_all(values, |parts| {
        Node::narrowed(&Node::replaced(parts, load), block)
    });
}
