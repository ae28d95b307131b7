//! A field as an operand of expressions and of point kernels.

use super::Field;
use crate::expr::{Leaf, Node, Value, operators};
use crate::grid::expression::{Caller, Reach, Site};
use crate::grid::{FieldExpr, OnGrid};
use crate::tensor::{Block, Type};
use crate::{AsExpr, Element, Expr, Operand, Result};

impl<T: Element, const N: usize> Field<T, N> {
    fn reach(&self) -> Reach {
        let open = |axis, side| self.patch.is_none() && self.walls.is_open(axis, side);
        Reach::operand(self.origin, self.stale_since, open)
    }

    /// Where an operand that reads it so is evaluated.
    pub(super) fn site(&self, reach: Reach) -> Site {
        Site {
            patch: self.patch.as_deref().map(|(patch, _)| patch.region.clone()),
            fields: 1 << (self.number % 64),
            ..Site::new(self.lattice(), reach).varying(0..N, self.origin)
        }
    }

    /// Its value at each point of the frame.
    pub(super) fn value(&self) -> Value {
        let Some((patch, outside)) = self.patch.as_deref() else {
            return Value::load(Leaf::parts::<T, N>(self.buffer(), self.layout()));
        };
        let strides = self
            .storage
            .strides()
            .map(|stride| stride * T::PARTS as isize);
        let place = patch.place(self.lattice(), &strides);
        let part = |(outside, part): (Node, u64)| {
            Node::fetch(
                self.buffer(),
                &(&place + &Node::scalar(Type::I64, part)),
                outside,
            )
        };
        Value::from_parts(Value::scalar(*outside).parts().zip(0..).map(part))
    }

    /// Checks that a stencil of this radius can be evaluated over a box of global indices.
    pub(crate) fn check_reach(&self, radius: [usize; N], region: Block, at: Caller) -> Result<()> {
        let mut reach = self.reach();
        for (axis, by) in radius.into_iter().enumerate() {
            reach.widen(axis, [by; 2], at);
        }
        reach.check(self.lattice(), region)
    }
}

impl<'a, T: Element, const N: usize> AsExpr<'a, 'a, T, N, OnGrid> for Field<T, N> {
    fn expr(&'a self) -> FieldExpr<'a, T, N> {
        let term = self.lattice().term(self.value());
        Expr::new(Ok(term), OnGrid::new(self.site(self.reach())))
    }
}

impl<'a, T: Element, const N: usize> Operand<'a, N, OnGrid> for &'a Field<T, N> {
    type Element = T;

    fn into_expr(self) -> FieldExpr<'a, T, N> {
        self.expr()
    }
}

crate::expr::array_type!([] Field<T, N>);
operators!([] &'a Field<T, N>, OnGrid);

/// Nothing implements this. It turns `field * 2.0` into a compiler error that names the cure.
#[diagnostic::on_unimplemented(
    message = "arithmetic takes a field by reference",
    label = "write `&field` to the left of this operator"
)]
trait BesideOwnedField {}

macro_rules! refuse_owned {
    ($($trait:ident $method:ident),*) => {$(
        #[doc(hidden)]
        impl<T: Element, R: BesideOwnedField, const N: usize> std::ops::$trait<R> for Field<T, N> {
            type Output = FieldExpr<'static, T, N>;

            fn $method(self, _: R) -> Self::Output {
                unreachable!("no type meets the bound")
            }
        }
    )*};
}
refuse_owned!(Add add, Sub sub, Mul mul, Div div);
