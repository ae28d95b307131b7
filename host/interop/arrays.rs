//! Copies to and from `ndarray`. An element has the same index on both sides.

use ndarray::{Array, ArrayRef, Dim, Dimension, IxDyn, ShapeBuilder};

use crate::error::err;
use crate::tensor::IsRank;
use crate::{Device, Element, Order, Rank, Result, Tensor, View, ViewMut};

/// The `ndarray` dimension type of a rank: `Ix0` to `Ix6`, and `IxDyn` for 7.
///
/// Code that is generic in the rank writes `where Rank<N>: NdarrayRank`.
#[expect(private_bounds, reason = "sealed")]
pub trait NdarrayRank: IsRank {
    /// The dimension type.
    type Dim: Dimension;
}

/// An `ndarray` dimension type that can have rank `N`: the fixed one, or `IxDyn`.
pub trait NdarrayDim<const N: usize>: Dimension {}

macro_rules! fixed_ranks {
    ($($rank:literal)*) => {$(
        impl NdarrayRank for Rank<$rank> {
            type Dim = Dim<[usize; $rank]>;
        }
    )*};
}
fixed_ranks!(0 1 2 3 4 5 6);

impl NdarrayRank for Rank<7> {
    type Dim = IxDyn;
}

impl<const N: usize> NdarrayDim<N> for Dim<[usize; N]> where Self: Dimension {}
impl<const N: usize> NdarrayDim<N> for IxDyn {}

pub(super) type DimOf<const N: usize> = <Rank<N> as NdarrayRank>::Dim;

pub(super) fn dimension<D: Dimension>(values: &[usize]) -> D {
    let mut dimension = D::zeros(values.len());
    dimension
        .as_array_view_mut()
        .iter_mut()
        .zip(values)
        .for_each(|(slot, &value)| *slot = value);
    dimension
}

impl<T: Element, const N: usize> Tensor<T, N> {
    /// Copies an `ndarray` array or view to `device`. Whatever its layout, the tensor has the
    /// default order.
    ///
    /// ```
    /// use ferrogrid::prelude::*;
    ///
    /// let host = ndarray::array![[11, 12, 13], [21, 22, 23]];
    /// let a = Tensor::from_ndarray(&Device::auto()?, &host)?;
    /// assert_eq!(a.shape(), [2, 3]);
    /// assert_eq!(a.transpose().to_ndarray()?, host.t());
    /// # Ok::<(), ferrogrid::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If an array of dynamic rank does not have rank `N`.
    pub fn from_ndarray<D: NdarrayDim<N>>(device: &Device, array: &ArrayRef<T, D>) -> Result<Self> {
        let found = array.shape();
        let shape = found.try_into().map_err(|_| {
            err!(
                Shape,
                "cannot make a tensor of rank {N} from an array of shape {found:?}"
            )
        })?;
        let reversed = array.t();
        let packed = reversed.as_standard_layout();
        Self::from_slice(
            device,
            shape,
            packed.as_slice().expect("the layout is standard"),
        )
    }
}

macro_rules! sources {
    ($($source:ty),*) => {$(
        impl<T: Element, const N: usize> $source {
            /// Copies the elements to a new `ndarray` array, in the order nearest to their own.
            pub fn to_ndarray(&self) -> Result<Array<T, DimOf<N>>>
            where
                Rank<N>: NdarrayRank,
            {
                let order = self.layout().order();
                let shape = dimension::<DimOf<N>>(&self.shape()).set_f(order == Order::ColumnMajor);
                let array = Array::from_shape_vec(shape, self.to_vec_in(order)?);
                Ok(array.expect("there is a value for each index"))
            }
        }
    )*};
}
sources!(Tensor<T, N>, View<'_, T, N>, ViewMut<'_, T, N>);
