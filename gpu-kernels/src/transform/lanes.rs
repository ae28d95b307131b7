//! Complex numbers whose parts are one float on a GPU, and a vector of floats on the CPU.

use core::ops::{Add, Sub};

use crate::Real;

/// A float of each of several lines, which all go through the same operations.
#[expect(missing_docs, reason = "the names say it")]
pub trait Lanes: Copy {
    type Real: Real + Lanes<Real = Self::Real>;
    /// Has the alignment by which a complex number is one access.
    type Alignment: Copy;
    fn zero() -> Self;
    fn plus(self, other: Self) -> Self;
    fn minus(self, other: Self) -> Self;
    /// Negated if `is_negated`, with no branch.
    fn signed(self, is_negated: bool) -> Self;
    fn times(self, factor: Self::Real) -> Self;
}

#[derive(Clone, Copy)]
#[repr(align(16))]
pub struct Wide;

macro_rules! floats {
    ($($type:ty: $bits:ty, $alignment:ty),*) => {$(
        impl Lanes for $type {
            type Real = Self;
            type Alignment = $alignment;

            #[inline(always)]
            fn zero() -> Self { 0.0 }
            #[inline(always)]
            fn plus(self, other: Self) -> Self { self + other }
            #[inline(always)]
            fn minus(self, other: Self) -> Self { self - other }
            #[inline(always)]
            fn signed(self, is_negated: bool) -> Self {
                Self::from_bits(self.to_bits() ^ <$bits>::from(is_negated) << (<$bits>::BITS - 1))
            }
            #[inline(always)]
            fn times(self, factor: Self) -> Self { self * factor }
        }
    )*};
}
floats!(f32: u32, u64, f64: u64, Wide);

/// A loop, since `array::map` is not always inlined, and would then lose the caller's instruction set.
macro_rules! each_lane {
    ($lanes:ident[$k:ident] = $value:expr) => {{
        let mut $lanes = $lanes;
        for $k in 0..$lanes.len() {
            $lanes[$k] = $value;
        }
        $lanes
    }};
}

impl<T: Lanes, const K: usize> Lanes for [T; K] {
    type Real = T::Real;
    type Alignment = T;

    #[inline(always)]
    fn zero() -> Self {
        [T::zero(); K]
    }

    #[inline(always)]
    fn plus(self, other: Self) -> Self {
        let own = self;
        each_lane!(own[k] = own[k].plus(other[k]))
    }

    #[inline(always)]
    fn minus(self, other: Self) -> Self {
        let own = self;
        each_lane!(own[k] = own[k].minus(other[k]))
    }

    #[inline(always)]
    fn signed(self, is_negated: bool) -> Self {
        let own = self;
        each_lane!(own[k] = own[k].signed(is_negated))
    }

    #[inline(always)]
    fn times(self, factor: T::Real) -> Self {
        let own = self;
        each_lane!(own[k] = own[k].times(factor))
    }
}

/// The real part, and then the imaginary one.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Complex<V: Lanes>(pub V, pub V, [V::Alignment; 0]);

impl<V: Lanes> Complex<V> {
    /// `re + i im`.
    #[inline(always)]
    pub fn new(re: V, im: V) -> Self {
        Self(re, im, [])
    }

    /// Both parts times a real number.
    #[inline(always)]
    pub fn scaled(self, factor: V::Real) -> Self {
        Self::new(self.0.times(factor), self.1.times(factor))
    }

    /// `self * factor`.
    #[inline(always)]
    pub(super) fn turned(self, Complex(re, im, _): Complex<V::Real>) -> Self {
        Self::new(
            self.0.times(re).minus(self.1.times(im)),
            self.0.times(im).plus(self.1.times(re)),
        )
    }

    #[inline(always)]
    pub(super) fn conjugate(self) -> Self {
        Self::new(self.0, self.1.signed(true))
    }

    /// `self − i other`, and `self + i other`.
    #[inline(always)]
    pub(super) fn around(self, other: Self) -> [Self; 2] {
        [
            Self::new(self.0.plus(other.1), self.1.minus(other.0)),
            Self::new(self.0.minus(other.1), self.1.plus(other.0)),
        ]
    }
}

impl<V: Lanes> Add for Complex<V> {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self::new(self.0.plus(other.0), self.1.plus(other.1))
    }
}

impl<V: Lanes> Sub for Complex<V> {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self::new(self.0.minus(other.0), self.1.minus(other.1))
    }
}
