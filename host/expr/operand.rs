//! What can stand in an expression.

use super::{Expr, Local, Space, Term, Value};
use crate::tensor::{Element, Tensor, View, ViewMut};

/// An operand of rank `N`: a tensor, view, field, expression or scalar, by value or by reference.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an operand of rank {N} in the space `{S}`",
    note = "operands have one rank: raise it with `along`, `insert_axis` or `splat`",
    note = "fields do not mix with tensors: cross over with `.local()` or `grid.profile(..)`"
)]
pub trait Operand<'a, const N: usize, S = Local> {
    /// Its element type.
    type Element: Element;

    /// The operand as an expression. A scalar has length 1 on every axis.
    fn into_expr(self) -> Expr<'a, Self::Element, N, S>;
}

/// A tensor, view, field or expression: what the methods of [`Elementwise`](crate::Elementwise),
/// [`Stencil`](crate::Stencil) and [`Reduce`](crate::Reduce) are called on.
///
/// Borrowing it for `'s` gives an expression that lives for `'a`.
pub trait AsExpr<'s, 'a, T, const N: usize, S = Local> {
    /// Its elements as an expression.
    fn expr(&'s self) -> Expr<'a, T, N, S>;
}

impl<'a, T: Element, const N: usize> AsExpr<'a, 'a, T, N> for Tensor<T, N> {
    fn expr(&'a self) -> Expr<'a, T, N> {
        self.view().into()
    }
}

impl<'a, T: Element, const N: usize> AsExpr<'a, 'a, T, N> for ViewMut<'_, T, N> {
    fn expr(&'a self) -> Expr<'a, T, N> {
        self.view().into()
    }
}

impl<'a, T: Element, const N: usize> AsExpr<'_, 'a, T, N> for View<'a, T, N> {
    fn expr(&self) -> Expr<'a, T, N> {
        (*self).into()
    }
}

impl<'a, T: Element, const N: usize, S: Space> AsExpr<'_, 'a, T, N, S> for Expr<'a, T, N, S> {
    fn expr(&self) -> Self {
        self.clone()
    }
}

macro_rules! operands {
    ($([$($space:ident)?] $operand:ty => |$this:ident| $expr:expr;)*) => {$(
        impl<'a, T: Element, const N: usize $(, $space: Space)?> Operand<'a, N $(, $space)?>
            for $operand
        {
            type Element = T;

            fn into_expr(self) -> Expr<'a, T, N $(, $space)?> {
                let $this = self;
                $expr
            }
        }
    )*};
}

operands! {
    [S] T => |scalar| Expr::new(Ok(Term::scalar(Value::scalar(scalar))), S::default());
    [S] Expr<'a, T, N, S> => |expr| expr;
    [S] &Expr<'a, T, N, S> => |expr| expr.clone();
    [] View<'a, T, N> => |view| view.into();
    [] &View<'a, T, N> => |view| (*view).into();
    [] &'a ViewMut<'_, T, N> => |view| view.view().into();
    [] &'a Tensor<T, N> => |tensor| tensor.view().into();
    // The graph keeps the buffer alive, and nothing else can reach it any more.
    [] Tensor<T, N> => |tensor| Expr::new(Expr::from(tensor.view()).term, Local);
}
