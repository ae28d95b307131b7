//! The reductions of every tensor, view, field and expression.

use super::dispatch::CallSite;
use super::fold::exact_sum;
use super::numerics::check_reduced;
use super::reduction::Reduction;
use crate::Result;
use crate::expr::{AsExpr, Expr, Operand, Space, home};
use crate::tensor::{Element, Inexact, Logical, Number, Ordered, Precedes, Rank, Tensor, Type};

macro_rules! to_values {
    ($($(#[$doc:meta])* $name:ident: $class:ident -> $result:ty;)*) => {$(
        $(#[$doc])*
        #[track_caller]
        fn $name(&'s self) -> Result<$result>
        where
            T: $class,
        {
            Reduction::$name(self.expr()).eval()
        }
    )*};
}

macro_rules! along_axes {
    ($($name:ident = $reduction:ident: $class:ident;)*) => {$(
        #[doc = concat!("[`", stringify!($reduction), "`](Reduce::", stringify!($reduction), ") along `axis`.")]
        #[track_caller]
        fn $name<const M: usize>(&'s self, axis: usize) -> Result<Tensor<T, M>>
        where
            T: $class,
            Rank<M>: Precedes<N>,
        {
            Reduction::$reduction(self.expr()).eval_axis(axis)
        }
    )*};
}

/// Reductions to one value on the host. Each evaluates its expression in the same pass, with no
/// temporary, and waits for the device.
///
/// Floats accumulate in `f64`, and integers wrap. A result is the same from run to run, but a
/// sum's last bits may depend on the layout, the device and the number of ranks, unless it is
/// [`sum_reproducible`](Self::sum_reproducible). On a grid, every rank must make the call, and
/// each gets the value over all ranks.
///
/// ```
/// use ferrogrid::prelude::*;
///
/// let a = Tensor::from_vec(&Device::auto()?, [2, 2], vec![1.0, -7.0, 3.0, 2.0])?;
/// assert_eq!((&a + 1.0).sum_squares()?, 65.0);
/// assert_eq!(a.abs().argmax()?, [1, 0]);
/// # Ok::<(), ferrogrid::Error>(())
/// ```
///
/// # Errors
///
/// Each returns the error that its expression [kept](Expr). With no points, the extremes, `mean`,
/// `rms` and `norm_max` have no value, and fail too.
pub trait Reduce<'s, 'a, T: Element, const N: usize, S: Space>: AsExpr<'s, 'a, T, N, S> {
    to_values! {
        /// The sum.
        sum: Number -> T;
        /// The product.
        product: Number -> T;
        /// The smallest value, or NaN if there is one.
        min: Ordered -> T;
        /// The largest value, or NaN if there is one.
        max: Ordered -> T;
        /// The sum over the number of points.
        mean: Inexact -> T;
        /// The square root of the mean of `|x|²`.
        rms: Inexact -> T::Abs;
        /// The sum of `|x|²`.
        sum_squares: Number -> T::Abs;
        /// The sum of `|x|`.
        norm_l1: Number -> T::Abs;
        /// The square root of the sum of `|x|²`. Like `rms` and `mean`, it neither overflows nor
        /// underflows on the way to a result that fits.
        norm_l2: Inexact -> T::Abs;
        /// The largest `|x|`: the infinity norm.
        norm_max: Number -> T::Abs;
        /// Whether any value is true.
        any: Logical -> bool;
        /// Whether every value is true.
        all: Logical -> bool;
    }

    /// The number of true values.
    #[track_caller]
    fn count(&'s self) -> Result<usize>
    where
        T: Logical,
    {
        Reduction::count(self.expr())
            .eval()
            .map(|count| count as usize)
    }

    /// The sum of `self * other`. Neither is conjugated.
    #[track_caller]
    fn dot(&'s self, other: impl Operand<'a, N, S, Element = T>) -> Result<T>
    where
        T: Number,
    {
        Reduction::dot(self.expr(), other).eval()
    }

    /// The index of the smallest value, or of a NaN. Of several, it is the first when the first
    /// axis counts fastest.
    #[track_caller]
    fn argmin(&'s self) -> Result<[usize; N]>
    where
        T: Ordered,
    {
        let all = self.expr();
        let position = Reduction::argmin(&all).eval()?;
        unravel(all, position)
    }

    /// The index of the largest value, or of a NaN. Of several, it is the first when the first
    /// axis counts fastest.
    #[track_caller]
    fn argmax(&'s self) -> Result<[usize; N]>
    where
        T: Ordered,
    {
        let all = self.expr();
        let position = Reduction::argmax(&all).eval()?;
        unravel(all, position)
    }

    /// The exact sum, rounded once. So it has the same bits for any order, layout, device and
    /// number of ranks.
    ///
    /// ```
    /// use ferrogrid::prelude::*;
    ///
    /// let a = Tensor::from_vec(&Device::auto()?, [3], vec![1e300, 1.0, -1e300])?;
    /// assert_eq!(a.sum_reproducible()?, 1.0);
    /// # Ok::<(), ferrogrid::Error>(())
    /// ```
    #[track_caller]
    fn sum_reproducible(&'s self) -> Result<T>
    where
        T: Inexact,
    {
        let (term, space) = self.expr().checked()?;
        let site = CallSite::new(&home([&term]));
        let place = space.placement(&term.shape);
        let (mut words, mut checked) = ([0; 2], Ok(()));
        for (word, part) in words.iter_mut().zip(term.block(&place.local).value.parts()) {
            let part = part.cast(Type::F64);
            let mut sum = exact_sum(&site, place.local.shape, &part)?;
            // The other ranks wait for this one, whatever it has found.
            checked = checked.and_then(|()| check_reduced(&site, &place, &part, || sum.to_f64()));
            space.add_up(&mut sum.limbs)?;
            let rounded = match T::TYPE {
                Type::F32 => sum.to_f32().into(),
                _ => sum.to_f64(),
            };
            *word = rounded.to_bits();
        }
        checked.map(|()| T::from_wide(words))
    }
}

impl<'s, 'a, T: Element, const N: usize, S: Space, A: AsExpr<'s, 'a, T, N, S>>
    Reduce<'s, 'a, T, N, S> for A
{
}

fn unravel<T: Element, const N: usize, S: Space>(
    all: Expr<'_, T, N, S>,
    position: i64,
) -> Result<[usize; N]> {
    let (term, space) = all.checked()?;
    let (place, mut rest) = (space.placement(&term.shape), position as usize);
    Ok(std::array::from_fn(|axis| {
        let index = rest % place.region.shape[axis];
        rest /= place.region.shape[axis];
        place.region.start[axis] + index
    }))
}

/// Reductions along one axis of a tensor, view or expression, into a new tensor. For the others,
/// see [`Reduction::eval_axis`].
///
/// ```
/// use ferrogrid::prelude::*;
///
/// let a = Tensor::from_vec(&Device::auto()?, [3, 2], vec![1, 2, 3, 10, 20, 30])?;
/// assert_eq!(a.sum_axis(1)?.to_vec()?, [11, 22, 33]);
/// # Ok::<(), ferrogrid::Error>(())
/// ```
pub trait ReduceAxis<'s, 'a, T: Element, const N: usize>: AsExpr<'s, 'a, T, N> {
    along_axes! {
        sum_axis = sum: Number;
        min_axis = min: Ordered;
        max_axis = max: Ordered;
        mean_axis = mean: Inexact;
    }
}

impl<'s, 'a, T: Element, const N: usize, A: AsExpr<'s, 'a, T, N>> ReduceAxis<'s, 'a, T, N> for A {}
