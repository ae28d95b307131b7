//! Tuples and arrays of reductions, which are evaluated in one pass.

use super::reduction::Reduction;
use super::to_host::evaluate;
use crate::Result;
use crate::expr::Space;
use crate::tensor::Element;

/// Evaluates a tuple or an array of [reductions](Reduction) of one shape, reading what they share
/// once.
///
/// One pass holds 8 of them, counting twice those with a complex result and `argmin` and `argmax`.
/// In double precision, `mean` counts twice again, and `rms` and `norm_l2` three times. More take
/// further passes.
///
/// ```
/// use ferrogrid::prelude::*;
///
/// let a = Tensor::from_vec(&Device::auto()?, [3], vec![2.0, -1.0, 5.0])?;
/// let (low, mean, positive) =
///     reduce_all((Reduction::min(&a), Reduction::mean(&a), Reduction::count(a.greater(0.0))))?;
/// assert_eq!((low, mean, positive), (-1.0, 2.0, 2));
/// # Ok::<(), ferrogrid::Error>(())
/// ```
///
/// # Errors
///
/// If one of them [would fail](crate::Reduce#errors), or their shapes or devices differ.
#[track_caller]
pub fn reduce_all<L: Reductions>(reductions: L) -> Result<L::Output> {
    reductions.evaluate()
}

/// What [`reduce_all`] takes: an array of [reductions](Reduction), or a tuple of up to 8.
#[expect(private_bounds, reason = "sealed")]
pub trait Reductions: Evaluate<Self::Output> {
    /// An array or tuple of their values.
    type Output;
}

trait Evaluate<Output> {
    #[track_caller]
    fn evaluate(self) -> Result<Output>;
}

impl<R: Element, const N: usize, S: Space, const K: usize> Reductions
    for [Reduction<'_, R, N, S>; K]
{
    type Output = [R; K];
}

impl<R: Element, const N: usize, S: Space, const K: usize> Evaluate<[R; K]>
    for [Reduction<'_, R, N, S>; K]
{
    fn evaluate(self) -> Result<[R; K]> {
        let values = evaluate(self.map(Reduction::request))?;
        Ok(std::array::from_fn(|k| R::from_wide(values[k])))
    }
}

macro_rules! tuples {
    ($(($($result:ident $k:tt),+))*) => {$(
        impl<$($result: Element,)+ const N: usize, S: Space> Reductions
            for ($(Reduction<'_, $result, N, S>,)+)
        {
            type Output = ($($result,)+);
        }

        impl<$($result: Element,)+ const N: usize, S: Space> Evaluate<($($result,)+)>
            for ($(Reduction<'_, $result, N, S>,)+)
        {
            fn evaluate(self) -> Result<($($result,)+)> {
                let values = evaluate([$(self.$k.request()),+])?;
                Ok(($($result::from_wide(values[$k]),)+))
            }
        }
    )*};
}

tuples! {
    (A 0, B 1)
    (A 0, B 1, C 2)
    (A 0, B 1, C 2, D 3)
    (A 0, B 1, C 2, D 3, E 4)
    (A 0, B 1, C 2, D 3, E 4, F 5)
    (A 0, B 1, C 2, D 3, E 4, F 5, G 6)
    (A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7)
}
