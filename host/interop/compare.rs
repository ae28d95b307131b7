//! `==` and the traits of `approx`, for tests. They copy both sides to the host, so the two may
//! be on different devices.

use approx::{AbsDiffEq, RelativeEq, UlpsEq};

use crate::{Element, Tensor, View};

/// Whether the shapes are equal and every pair of elements is `alike`.
fn all_pairs<T: Element, const N: usize>(
    left: View<'_, T, N>,
    right: View<'_, T, N>,
    alike: impl Fn(&T, &T) -> bool,
) -> bool {
    let fetch = |view: View<'_, T, N>| {
        view.to_vec()
            .unwrap_or_else(|error| panic!("cannot compare tensors: {error}"))
    };
    left.shape() == right.shape()
        && fetch(left)
            .iter()
            .zip(&fetch(right))
            .all(|(a, b)| alike(a, b))
}

macro_rules! comparisons {
    ($($left:ty, $right:ty;)*) => {$(
        /// Compares shapes, and values on the host. Panics if the device has failed.
        impl<T: Element, const N: usize> PartialEq<$right> for $left {
            fn eq(&self, other: &$right) -> bool {
                all_pairs(self.into(), other.into(), T::eq)
            }
        }

        impl<T: Element + AbsDiffEq<Epsilon: Copy>, const N: usize> AbsDiffEq<$right> for $left {
            type Epsilon = T::Epsilon;

            fn default_epsilon() -> T::Epsilon {
                T::default_epsilon()
            }

            fn abs_diff_eq(&self, other: &$right, epsilon: T::Epsilon) -> bool {
                all_pairs(self.into(), other.into(), |a: &T, b| a.abs_diff_eq(b, epsilon))
            }
        }

        impl<T: Element + RelativeEq<Epsilon: Copy>, const N: usize> RelativeEq<$right> for $left {
            fn default_max_relative() -> T::Epsilon {
                T::default_max_relative()
            }

            fn relative_eq(&self, other: &$right, epsilon: T::Epsilon, relative: T::Epsilon) -> bool {
                all_pairs(self.into(), other.into(), |a: &T, b| a.relative_eq(b, epsilon, relative))
            }
        }

        impl<T: Element + UlpsEq<Epsilon: Copy>, const N: usize> UlpsEq<$right> for $left {
            fn default_max_ulps() -> u32 {
                T::default_max_ulps()
            }

            fn ulps_eq(&self, other: &$right, epsilon: T::Epsilon, max_ulps: u32) -> bool {
                all_pairs(self.into(), other.into(), |a: &T, b| a.ulps_eq(b, epsilon, max_ulps))
            }
        }
    )*};
}

comparisons! {
    Tensor<T, N>, Tensor<T, N>;
    Tensor<T, N>, View<'_, T, N>;
    View<'_, T, N>, Tensor<T, N>;
    View<'_, T, N>, View<'_, T, N>;
}
