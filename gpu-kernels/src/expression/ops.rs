//! What each operation means on each machine type.

use crate::Real;

/// A machine type. Integers wrap, and dividing one by zero gives 0.
#[expect(missing_docs, reason = "the names say it")]
pub trait Lane: Copy + Default + PartialOrd {
    fn add(self, other: Self) -> Self;
    fn sub(self, other: Self) -> Self;
    fn mul(self, other: Self) -> Self;
    fn div(self, other: Self) -> Self;
    fn rem(self, other: Self) -> Self;
    fn neg(self) -> Self;
    fn magnitude(self) -> Self;
    fn sign(self) -> Self;
    fn min(self, other: Self) -> Self;
    fn max(self, other: Self) -> Self;
}

macro_rules! lane {
    ($type:ty: $($name:ident($a:ident $(, $b:ident)?) = $body:expr;)*) => {
        impl Lane for $type {$(
            #[inline(always)]
            fn $name(self $(, $b: Self)?) -> Self {
                let $a = self;
                $body
            }
        )*}
    };
}

macro_rules! floats {
    ($($type:ty),*) => {$(
        lane! { $type:
            add(a, b) = a + b;
            sub(a, b) = a - b;
            mul(a, b) = a * b;
            div(a, b) = a / b;
            rem(a, b) = Real::remainder(a, b);
            neg(a) = -a;
            magnitude(a) = Real::abs(a);
            sign(a) = Real::signum(a);
            min(a, b) = Real::minimum(a, b);
            max(a, b) = Real::maximum(a, b);
        }
    )*};
}
floats!(f32, f64);

macro_rules! integers {
    ($($type:ty),*) => {$(
        lane! { $type:
            add(a, b) = a.wrapping_add(b);
            sub(a, b) = a.wrapping_sub(b);
            mul(a, b) = a.wrapping_mul(b);
            div(a, b) = if b == 0 { 0 } else { a.wrapping_div(b) };
            rem(a, b) = if b == 0 { 0 } else { a.wrapping_rem(b) };
            neg(a) = a.wrapping_neg();
            magnitude(a) = if a < Self::default() { a.wrapping_neg() } else { a };
            sign(a) = Self::from(a > 0).wrapping_sub(Self::from(a < Self::default()));
            min(a, b) = Ord::min(a, b);
            max(a, b) = Ord::max(a, b);
        }
    )*};
}
integers!(i32, i64, u8, u16);

/// An integer that sorts as `x` does, with −0 before +0 and every NaN last.
#[inline(always)]
pub fn sort_key(x: f64) -> i64 {
    let bits = x.to_bits() as i64;
    if x.is_nan() {
        i64::MAX
    } else {
        bits ^ ((bits >> 63) & i64::MAX)
    }
}
