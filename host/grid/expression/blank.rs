//! What a formula leaves open, for each exchange to fill in at a wall.

use super::{FieldExpr, OnGrid};
use crate::expr::{Node, Term, Value};
use crate::tensor::Type;
use crate::{Element, Expr};

/// The meaning of a [variable](Node::variable).
#[derive(Clone, Copy)]
pub(in crate::grid) enum Blank {
    Time,
    /// From the wall to the ghost.
    Distance,
    /// From the wall to the point that has this many before it.
    Depth(usize),
    /// One part of the value at the ghost's mirror image.
    Image {
        part: usize,
    },
    /// One part of the value at the point that has `depth` before it.
    Inside {
        depth: usize,
        part: usize,
    },
}

impl Blank {
    /// How many kinds there are, with each part as a kind.
    const KINDS: usize = 7;

    pub fn node(self, ty: Type) -> Node {
        let (kind, depth) = match self {
            Self::Time => (0, 0),
            Self::Distance => (1, 0),
            Self::Depth(depth) => (2, depth),
            Self::Image { part } => (3 + part, 0),
            Self::Inside { depth, part } => (5 + part, depth),
        };
        // No grid has room for the depth at which this is cut off.
        Node::variable(ty, kind + Self::KINDS * depth.min(1 << 24))
    }

    pub fn of(variable: usize) -> Self {
        match (variable % Self::KINDS, variable / Self::KINDS) {
            (0, _) => Self::Time,
            (1, _) => Self::Distance,
            (2, depth) => Self::Depth(depth),
            (kind @ (3 | 4), _) => Self::Image { part: kind - 3 },
            (kind, depth) => Self::Inside {
                depth,
                part: kind - 5,
            },
        }
    }

    /// An element whose parts are these blanks.
    pub fn value<T: Element>(part: impl Fn(usize) -> Self) -> Value {
        Value::from_parts((0..T::PARTS).map(|number| part(number).node(T::TYPE)))
    }

    /// An operand that fits any grid, of a `value` that has blanks.
    pub fn operand<T: Element, const N: usize>(value: Value) -> FieldExpr<'static, T, N> {
        Expr::new(Ok(Term::scalar(value)), OnGrid::default().with_blanks())
    }
}
