//! Functions that work element by element.

use num_complex::Complex;

use super::{AsExpr, BinaryFn, Expr, Node, Op, Operand, Space, UnaryFn, Value};
use crate::tensor::{Element, Inexact, Logical, Number, Ordered, Real};

/// A method for a row of the table of real functions, except for those written out below, which
/// take more types than the reals.
macro_rules! unary_method {
    (abs $($doc:tt)*) => {};
    (signum $($doc:tt)*) => {};
    (exp $($doc:tt)*) => {};
    ($name:ident $($doc:tt)*) => {
        $($doc)*
        fn $name(&'s self) -> Expr<'a, T, N, S>
        where
            T: Real,
        {
            self.expr().map(|x| x.re.unary(Op::Unary(UnaryFn::$name)).into())
        }
    };
}

macro_rules! binary_methods {
    ($($(#[$doc:meta])* $name:ident: $class:ident -> $out:ty = $body:expr;)*) => {$(
        $(#[$doc])*
        #[track_caller]
        fn $name(&'s self, other: impl Operand<'a, N, S, Element = T>) -> Expr<'a, $out, N, S>
        where
            T: $class,
        {
            self.expr().zip(other.into_expr(), $body)
        }
    )*};
}

macro_rules! real_methods {
    (
        unary { $($(#[$unary_doc:meta])* $unary:ident),* $(,)? }
        binary { $($(#[$binary_doc:meta])* $binary:ident),* $(,)? }
    ) => {
        $(unary_method!($unary $(#[$unary_doc])*);)*
        binary_methods! {$(
            $(#[$binary_doc])*
            $binary: Real -> T = |a, b| a.binary(Op::Binary(BinaryFn::$binary), b);
        )*}
    };
}

/// The elementwise functions of every tensor, view, field and expression. Each builds an
/// [`Expr`], and gives the same bits on every device.
///
/// ```
/// use ferrogrid::prelude::*;
///
/// let x = Tensor::from_vec(&Device::auto()?, [3], vec![-4.0, 0.0, 9.0])?;
/// let root = x.greater(0.0).select(x.sqrt(), -1.0);
/// assert_eq!(root.cast::<i32>().to_vec()?, [-1, -1, 3]);
/// # Ok::<(), ferrogrid::Error>(())
/// ```
pub trait Elementwise<'s, 'a, T: Element, const N: usize, S: Space>:
    AsExpr<'s, 'a, T, N, S>
{
    ferrogrid_kernels::real_functions!(real_methods);

    binary_methods! {
        /// The smaller value at each point, where [`min`](crate::Reduce::min) is the smallest of
        /// all. NaN wins, and −0 is smaller than +0.
        minimum: Ordered -> T = |a, b| a.binary(Op::Minimum, b);
        /// The larger value at each point, where [`max`](crate::Reduce::max) is the largest of
        /// all. NaN wins, and +0 is larger than −0.
        maximum: Ordered -> T = |a, b| a.binary(Op::Maximum, b);
        /// Where `self == other`.
        equal: Element -> bool = |a, b| a.equal(b).into();
        /// Where `self != other`.
        not_equal: Element -> bool = |a, b| a.not_equal(b).into();
        /// Where `self < other`.
        less: Ordered -> bool = |a, b| a.re.compare(Op::Less, b.re).into();
        /// Where `self <= other`.
        less_equal: Ordered -> bool = |a, b| a.re.compare(Op::LessEqual, b.re).into();
        /// Where `self > other`.
        greater: Ordered -> bool = |a, b| b.re.compare(Op::Less, a.re).into();
        /// Where `self >= other`.
        greater_equal: Ordered -> bool = |a, b| b.re.compare(Op::LessEqual, a.re).into();
    }

    /// The absolute value, which for a complex number is real. Integers wrap.
    fn abs(&'s self) -> Expr<'a, T::Abs, N, S>
    where
        T: Number,
    {
        self.expr().map(|x| x.abs().into())
    }

    /// The sign, as Rust's `signum`: ±1 or NaN for floats, zeros included, and −1, 0 or 1 for
    /// integers.
    fn signum(&'s self) -> Expr<'a, T, N, S>
    where
        T: Ordered,
    {
        self.expr().map(|x| x.re.unary(Op::Signum).into())
    }

    /// The exponential, of real or complex numbers.
    fn exp(&'s self) -> Expr<'a, T, N, S>
    where
        T: Inexact,
    {
        self.expr().map(Value::exp)
    }

    /// An integer power, by repeated multiplication.
    fn powi(&'s self, exponent: i32) -> Expr<'a, T, N, S>
    where
        T: Number,
    {
        self.expr().map(|x| x.powi(exponent))
    }

    /// `1 / self`.
    fn recip(&'s self) -> Expr<'a, T, N, S>
    where
        T: Inexact,
    {
        self.powi(-1)
    }

    /// `self * factor`, with the factor rounded to this precision. Code that is generic in `T`
    /// writes its literals so.
    fn scale(&'s self, factor: f64) -> Expr<'a, T, N, S>
    where
        T: Inexact,
    {
        self.expr()
            .map(|x| x.clone().binary(Op::Mul, x.constant(factor)))
    }

    /// `self * factor + addend` with one rounding. Nothing else is ever fused.
    #[track_caller]
    fn mul_add(
        &'s self,
        factor: impl Operand<'a, N, S, Element = T>,
        addend: impl Operand<'a, N, S, Element = T>,
    ) -> Expr<'a, T, N, S>
    where
        T: Real,
    {
        self.expr()
            .zip3(factor.into_expr(), addend.into_expr(), |a, b, c| {
                Node::apply(Op::MulAdd, a.re.ty(), [a.re, b.re, c.re]).into()
            })
    }

    /// `self.maximum(low).minimum(high)`.
    #[track_caller]
    fn clamp(
        &'s self,
        low: impl Operand<'a, N, S, Element = T>,
        high: impl Operand<'a, N, S, Element = T>,
    ) -> Expr<'a, T, N, S>
    where
        T: Ordered,
    {
        self.maximum(low).minimum(high)
    }

    /// `yes` where this is true, else `no`. Both are evaluated.
    #[doc(alias = "where")]
    #[track_caller]
    fn select<U: Element>(
        &'s self,
        yes: impl Operand<'a, N, S, Element = U>,
        no: impl Operand<'a, N, S, Element = U>,
    ) -> Expr<'a, U, N, S>
    where
        T: Logical,
    {
        self.expr()
            .zip3(yes.into_expr(), no.into_expr(), |mask, yes, no| {
                let parts = yes.parts().zip(no.parts());
                Value::from_parts(parts.map(|(yes, no)| mask.re.clone().select(yes, no)))
            })
    }

    /// The same values, which a [gradient](crate::Step::gradient) takes to be constants. It costs nothing.
    #[doc(alias = "detach")]
    fn stop_gradient(&'s self) -> Expr<'a, T, N, S> {
        self.expr().map(|x| x.map(Node::detached))
    }

    /// Where the value, or either part of it, is NaN.
    fn is_nan(&'s self) -> Expr<'a, bool, N, S>
    where
        T: Inexact,
    {
        self.expr().map(|x| x.clone().not_equal(x).into())
    }

    /// Where the value is neither infinite nor NaN.
    fn is_finite(&'s self) -> Expr<'a, bool, N, S>
    where
        T: Inexact,
    {
        self.expr().map(|x| {
            let zero_or_nan = x.map(|part| part.clone().binary(Op::Sub, part));
            zero_or_nan.clone().equal(zero_or_nan).into()
        })
    }

    /// Converts as Rust's `as` does: floats to integers saturate, and NaN gives 0. A cast to
    /// `bool` is `!= 0`.
    ///
    /// A cast from complex to real does not compile: take [`re`](Self::re) or
    /// [`abs`](Self::abs).
    fn cast<U: Element>(&'s self) -> Expr<'a, U, N, S> {
        const {
            let keeps_parts = U::PARTS >= T::PARTS || U::IS_BOOL;
            assert!(
                keeps_parts,
                "cannot cast complex to real: take `re()` or `abs()` first"
            );
        }
        self.expr().map(Value::cast::<U>)
    }

    /// The real part.
    fn re(&'s self) -> Expr<'a, T::Abs, N, S>
    where
        T: Inexact,
    {
        self.expr().map(|z| z.re.into())
    }

    /// The imaginary part, which for a real number is 0.
    fn im(&'s self) -> Expr<'a, T::Abs, N, S>
    where
        T: Inexact,
    {
        self.expr().map(|z| z.imaginary().into())
    }

    /// The complex conjugate.
    fn conj(&'s self) -> Expr<'a, T, N, S>
    where
        T: Inexact,
    {
        self.expr().map(|z| Value {
            im: z.im.map(|im| im.unary(Op::Neg)),
            ..z
        })
    }

    /// The modulus: [`abs`](Self::abs) under its name in `num-complex`.
    fn norm(&'s self) -> Expr<'a, T::Abs, N, S>
    where
        T: Inexact,
    {
        self.abs()
    }

    /// The square of the modulus.
    fn norm_sqr(&'s self) -> Expr<'a, T::Abs, N, S>
    where
        T: Inexact,
    {
        self.expr().map(|z| z.norm_sqr().into())
    }

    /// The angle in the complex plane, from −π to π.
    fn arg(&'s self) -> Expr<'a, T::Abs, N, S>
    where
        T: Inexact,
    {
        self.expr().map(|z| {
            z.clone()
                .imaginary()
                .binary(Op::Binary(BinaryFn::atan2), z.re)
                .into()
        })
    }

    /// The complex number with this real part and the imaginary part `im`.
    #[track_caller]
    fn with_im(&'s self, im: impl Operand<'a, N, S, Element = T>) -> Expr<'a, Complex<T>, N, S>
    where
        T: Real,
    {
        self.expr()
            .zip(im.into_expr(), |re, im| Value::complex(re.re, im.re))
    }
}

impl<'s, 'a, T: Element, const N: usize, S: Space, A> Elementwise<'s, 'a, T, N, S> for A where
    A: AsExpr<'s, 'a, T, N, S>
{
}
