//! What can stand in an expression.

use super::{Expr, Local, Space};
use crate::tensor::{Element, Tensor, View, ViewMut};

/// Keeps [`Operand`] and [`AsExpr`] to this crate's types.
pub(crate) trait Sealed {}

impl<T: Element> Sealed for T {}

/// Nothing implements this: it is the bound of impls that exist only to steer error messages.
pub(crate) trait Never {}

/// Declares a type of array, which may name the element type `T`, `N` and the listed generics.
///
/// The impls of `Operand` here never apply. Without them, the compiler takes an array of the wrong
/// rank or space for a scalar, since only that impl fits it, and blames the element types first.
macro_rules! array_type {
    ([$($generics:tt)*] $array:ty) => {
        $crate::expr::array_type!(@each [$($generics)*]
            $array, &$array, &mut $array, &&$array, &&mut $array);
    };
    (@each $generics:tt $($form:ty),*) => {
        $($crate::expr::array_type!(@one $generics $form);)*
    };
    (@one [$($generics:tt)*] $form:ty) => {
        impl<T: $crate::Element, const N: usize, $($generics)*> $crate::expr::Sealed for $form {}

        #[doc(hidden)]
        #[diagnostic::do_not_recommend]
        impl<'a, T: $crate::Element, const N: usize, const M: usize, R, $($generics)*>
            $crate::Operand<'a, M, R> for $form
        where
            Self: $crate::expr::Never,
        {
            type Element = T;

            fn into_expr(self) -> $crate::Expr<'a, T, M, R> {
                unreachable!("no type meets the bound")
            }
        }
    };
}
pub(crate) use array_type;

array_type!([] Tensor<T, N>);
array_type!([] View<'_, T, N>);
array_type!([] ViewMut<'_, T, N>);
array_type!([S] Expr<'_, T, N, S>);

/// An operand of rank `N`: a scalar; a tensor, view or expression, by value or by reference; or a
/// reference to a mutable view or a field.
///
/// ```
/// use ferrogrid::prelude::*;
///
/// fn squared<'a>(x: impl Operand<'a, 1, Element = f64>) -> Expr<'a, f64, 1> {
///     x.into_expr().powi(2)
/// }
/// let a = Tensor::from_vec(&Device::auto()?, [2], vec![1.0, 2.0])?;
/// assert_eq!((squared(&a) + squared(&a + 1.0) + squared(10.0)).to_vec()?, [105.0, 113.0]);
/// # Ok::<(), ferrogrid::Error>(())
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an operand of rank {N} in the space `{S}`",
    note = "operands have one rank: raise it with `along`, `insert_axis` or `splat`, or for a field with `grid.broadcast`",
    note = "fields do not mix with tensors: make a field's operand with `grid.profile(..)`, or take this rank's points alone with `.local()`",
    note = "fields and mutable views go by shared reference: `&u`, or `&*u` if `u` is a reference"
)]
#[expect(private_bounds, reason = "sealed")]
pub trait Operand<'a, const N: usize, S = Local>: Sealed {
    /// Its element type.
    type Element: Element;

    /// The operand as an expression. A scalar has length 1 on every axis.
    fn into_expr(self) -> Expr<'a, Self::Element, N, S>;
}

/// A tensor, view, field or expression: what the methods of [`Elementwise`](crate::Elementwise),
/// [`Stencil`](crate::Stencil) and [`Reduce`](crate::Reduce) are called on.
///
/// Borrowing it for `'s` gives an expression that lives for `'a`.
#[diagnostic::on_unimplemented(
    note = "this may be a method of tensors alone, or of fields alone",
    note = "fields have `shift` and `d1` in place of `diff`, `avg` and `stencil`",
    note = "fields have `mean_profile` in place of `sum_axis` and `mean_axis`, and `gather` brings all their points to one rank"
)]
#[expect(private_bounds, reason = "sealed")]
pub trait AsExpr<'s, 'a, T, const N: usize, S = Local>: Sealed {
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
    [S] T => |scalar| scalar.into();
    [S] Expr<'a, T, N, S> => |expr| expr;
    [S] &Expr<'a, T, N, S> => |expr| expr.clone();
    [] View<'a, T, N> => |view| view.into();
    [] &View<'a, T, N> => |view| (*view).into();
    [] &'a ViewMut<'_, T, N> => |view| view.view().into();
    [] &'a Tensor<T, N> => |tensor| tensor.view().into();
    // The graph keeps the buffer alive, and nothing else can reach it any more.
    [] Tensor<T, N> => |tensor| Expr::new(Expr::from(tensor.view()).term, Local);
}
