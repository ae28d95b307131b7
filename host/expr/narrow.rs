//! Formulas without the tests of the index whose outcome is known over a block.

use super::graph::Kind;
use super::{Node, Op};
use crate::tensor::{Block, MAX_RANK, Type};

/// The least and the greatest value of an integer or a truth, where those are known.
type Bounds = Option<[i128; 2]>;

fn truth(is_sure: bool, is_possible: bool) -> Bounds {
    Some([is_sure.into(), is_possible.into()])
}

fn bounds_of(op: Op, [a, b, c]: [Bounds; 3]) -> Bounds {
    let ends = match (op, a, b) {
        (Op::Select, ..) => [b?[0].min(c?[0]), b?[1].max(c?[1])],
        (Op::And, Some([0, 0]), _) | (Op::And, _, Some([0, 0])) => [0, 0],
        (Op::And, Some(a), Some(b)) => [a[0].min(b[0]), a[1].min(b[1])],
        (Op::Add, Some(a), Some(b)) => [a[0] + b[0], a[1] + b[1]],
        (Op::Sub, Some(a), Some(b)) => [a[0] - b[1], a[1] - b[0]],
        (Op::Less, Some(a), Some(b)) => return truth(a[1] < b[0], a[0] < b[1]),
        (Op::LessEqual, Some(a), Some(b)) => return truth(a[1] <= b[0], a[0] <= b[1]),
        (Op::Within, Some(a), Some(b)) => {
            return truth(a[0] >= 0 && a[1] < b[0], a[1] >= 0 && a[0] < b[1]);
        }
        _ => return None,
    };
    Some(ends).filter(|ends| ends.iter().all(|&end| i64::try_from(end).is_ok()))
}

impl Node {
    /// Graphs that have the same values at the indices of `block`, which is not empty.
    pub(crate) fn narrowed(roots: &[Self], block: Block) -> Vec<Self> {
        let visit = |node: &Self, operands: [Option<(Self, Bounds)>; 3]| {
            let bounds = operands
                .each_ref()
                .map(|operand| operand.as_ref().and_then(|(_, bounds)| *bounds));
            let branch = |k: usize| operands[k].clone().expect("the operation has it");
            match (&node.0.kind, bounds[0]) {
                (Kind::Apply(Op::Select | Op::Fetch, _), Some([0, 0])) => branch(2),
                (Kind::Apply(Op::Select, _), Some([1, 1])) => branch(1),
                (&Kind::Apply(op, _), _) => {
                    let is_tracked = node.ty() == Type::I64
                        || (node.ty() == Type::U8 && !matches!(op, Op::Add | Op::Sub));
                    let copy = Self::new(
                        Kind::Apply(op, operands.map(|operand| Some(operand?.0))),
                        node.ty(),
                    );
                    (copy, bounds_of(op, bounds).filter(|_| is_tracked))
                }
                (&Kind::Scalar(bits), _) if node.ty() == Type::I64 => {
                    (node.clone(), Some([bits.cast_signed().into(); 2]))
                }
                (Kind::Remap(map, Some(end)), _)
                    if let Kind::Index { offset, strides } = &end.0.kind =>
                {
                    let (first, strides) = map.apply(*offset, strides);
                    let ends = |axis: usize| {
                        [block.start[axis], block.end(axis) - 1]
                            .map(|index| index as i128 * strides[axis] as i128)
                    };
                    let widen = |[low, high]: [i128; 2], [a, b]: [i128; 2]| {
                        [low + a.min(b), high + a.max(b)]
                    };
                    (
                        node.clone(),
                        Some((0..MAX_RANK).map(ends).fold([first as i128; 2], widen)),
                    )
                }
                _ => (node.clone(), None),
            }
        };
        Self::fold(&Self::flattened(roots, |_| false), visit)
            .into_iter()
            .map(|(node, _)| node)
            .collect()
    }
}
