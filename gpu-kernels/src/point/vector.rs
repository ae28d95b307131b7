//! Vectors and matrices in three dimensions.

use core::ops::{Add, AddAssign, Div, Index, IndexMut, Mul, Neg, Sub, SubAssign};

use super::unroll::array;
use crate::Real;

/// An axis of the grid. `X` is the contiguous one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Direction {
    /// The first axis.
    X,
    /// The second axis.
    Y,
    /// The third axis.
    Z,
}

impl Direction {
    /// The three axes in order.
    pub const ALL: [Self; 3] = [Self::X, Self::Y, Self::Z];

    /// The number of the axis: 0, 1 or 2.
    #[inline(always)]
    pub const fn index(self) -> usize {
        self as usize
    }
}

/// A vector of three components.
///
/// ```
/// use ferrogrid_kernels::point::*;
///
/// let (u, b) = (Vector([1.0, 0.0, 0.0]), Vector([0.0, 2.0, 0.0]));
/// assert_eq!(u.cross(b) * 0.5 + u, Vector([1.0, 0.0, 1.0]));
/// assert_eq!((b.dot(b), b[Y]), (4.0, 2.0));
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Vector<T>(pub [T; 3]);

/// A 3 × 3 matrix, as its rows. `m[X][Y]` is in the first row and the second column.
///
/// ```
/// use ferrogrid_kernels::point::*;
///
/// let shear = Matrix::from_fn(|i, j| if (i, j) == (X, Y) { 2.0 } else { 0.0 });
/// assert_eq!(shear * Vector([0.0, 3.0, 0.0]), Vector([6.0, 0.0, 0.0]));
/// assert_eq!(shear.symmetric_part()[Y][X], 1.0);
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Matrix<T>(pub [Vector<T>; 3]);

impl<T: Real> Vector<T> {
    /// The vector whose components `component` gives.
    #[inline(always)]
    pub fn from_fn(mut component: impl FnMut(Direction) -> T) -> Self {
        Self(array(
            #[inline(always)]
            |index| component(Direction::ALL[index]),
        ))
    }

    /// The scalar product.
    #[inline(always)]
    pub fn dot(self, other: Self) -> T {
        let ([a, b, c], [x, y, z]) = (self.0, other.0);
        c.mul_add(z, b.mul_add(y, a * x))
    }

    /// The vector product.
    #[inline(always)]
    pub fn cross(self, other: Self) -> Self {
        let ([a, b, c], [x, y, z]) = (self.0, other.0);
        Self([
            b.mul_add(z, -(c * y)),
            c.mul_add(x, -(a * z)),
            a.mul_add(y, -(b * x)),
        ])
    }

    /// The square of the length.
    #[inline(always)]
    pub fn norm_squared(self) -> T {
        self.dot(self)
    }

    /// The length, with no overflow or underflow on the way.
    #[inline(always)]
    pub fn norm(self) -> T {
        // Powers of two, which change no digit, and bring any component's square into range.
        let far = match size_of::<T>() {
            4 => const { (1_u128 << 100) as f64 },
            _ => const { f64::from_bits((1023 + 600) << 52) },
        };
        let (up, down, plain) = (
            T::from_f64(far),
            T::from_f64(1.0 / far),
            self.norm_squared(),
        );
        let (factor, back) = if plain > T::MAX {
            (down, up)
        } else if plain < T::MIN_POSITIVE {
            (up, down)
        } else {
            (T::ONE, T::ONE)
        };
        (self * factor).norm_squared().sqrt() * back
    }

    /// The magnitude of each component.
    #[inline(always)]
    pub fn abs(self) -> Self {
        Self::from_fn(|i| self[i].abs())
    }

    /// `self * factor + other`, with one rounding a component.
    #[inline(always)]
    pub fn mul_add(self, factor: T, other: Self) -> Self {
        Self::from_fn(|i| self[i].mul_add(factor, other[i]))
    }
}

impl<T: Real> Matrix<T> {
    /// The matrix whose entries `entry` gives for a row and a column.
    #[inline(always)]
    pub fn from_fn(mut entry: impl FnMut(Direction, Direction) -> T) -> Self {
        Self(array(
            #[inline(always)]
            |row| {
                Vector::from_fn(
                    #[inline(always)]
                    |column| entry(Direction::ALL[row], column),
                )
            },
        ))
    }

    /// Rows and columns exchanged.
    #[inline(always)]
    pub fn transpose(self) -> Self {
        Self::from_fn(|i, j| self[j][i])
    }

    /// The sum of the diagonal.
    #[inline(always)]
    pub fn trace(self) -> T {
        self[Direction::X].0[0] + self[Direction::Y].0[1] + self[Direction::Z].0[2]
    }

    /// The mean of the matrix and its transpose.
    #[inline(always)]
    pub fn symmetric_part(self) -> Self {
        Self::from_fn(|i, j| {
            if i == j {
                self[i][i]
            } else {
                (self[i][j] + self[j][i]) * T::from_f64(0.5)
            }
        })
    }

    /// The matrix with a third of its trace taken off the diagonal.
    #[inline(always)]
    pub fn traceless_part(self) -> Self {
        let mean = self.trace() * T::from_f64(1.0 / 3.0);
        Self::from_fn(|i, j| self[i][j] - if i == j { mean } else { T::ZERO })
    }

    /// The sum of the squares of all nine entries.
    #[inline(always)]
    pub fn norm_squared(self) -> T {
        let [x, y, z] = self.0;
        x.norm_squared() + y.norm_squared() + z.norm_squared()
    }
}

impl<T: Real> Mul<Vector<T>> for Matrix<T> {
    type Output = Vector<T>;

    #[inline(always)]
    fn mul(self, vector: Vector<T>) -> Vector<T> {
        Vector::from_fn(|i| self[i].dot(vector))
    }
}

macro_rules! linear {
    ($($Type:ident of $Item:ty;)+) => {$(
        impl<T> Index<Direction> for $Type<T> {
            type Output = $Item;

            #[inline(always)]
            fn index(&self, direction: Direction) -> &$Item {
                &self.0[direction as usize]
            }
        }

        impl<T> IndexMut<Direction> for $Type<T> {
            #[inline(always)]
            fn index_mut(&mut self, direction: Direction) -> &mut $Item {
                &mut self.0[direction as usize]
            }
        }

        impl<T: Real> Neg for $Type<T> {
            type Output = Self;

            #[inline(always)]
            fn neg(self) -> Self {
                Self(array(|i| -self.0[i]))
            }
        }

        linear!(@pair $Type: Add add AddAssign add_assign, Sub sub SubAssign sub_assign);
        linear!(@scale $Type: Mul mul, Div div);
        linear!(@left $Type: f32, f64);
    )+};
    (@pair $Type:ident: $($Op:ident $op:ident $Assign:ident $assign:ident),+) => {$(
        impl<T: Real> $Op for $Type<T> {
            type Output = Self;

            #[inline(always)]
            fn $op(self, other: Self) -> Self {
                Self(array(|i| self.0[i].$op(other.0[i])))
            }
        }

        impl<T: Real> $Assign for $Type<T> {
            #[inline(always)]
            fn $assign(&mut self, other: Self) {
                *self = self.$op(other);
            }
        }
    )+};
    (@scale $Type:ident: $($Op:ident $op:ident),+) => {$(
        impl<T: Real> $Op<T> for $Type<T> {
            type Output = Self;

            #[inline(always)]
            fn $op(self, scalar: T) -> Self {
                Self(array(|i| self.0[i].$op(scalar)))
            }
        }
    )+};
    (@left $Type:ident: $($float:ty),+) => {$(
        impl Mul<$Type<$float>> for $float {
            type Output = $Type<$float>;

            #[inline(always)]
            fn mul(self, other: $Type<$float>) -> $Type<$float> {
                other * self
            }
        }
    )+};
}

linear! {
    Vector of T;
    Matrix of Vector<T>;
}
