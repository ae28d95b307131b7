//! Operations whose result IEEE 754 fixes, so that each target may use its own instruction.
//!
//! A processor that lacks one gets the platform's correctly rounded routine. The routines in
//! `libm` would be software on the GPU.

macro_rules! instructions {
    ($module:ident, $float:ident) => {
        pub(crate) mod $module {
            #[cfg(target_arch = "nvptx64")]
            use core::$float::math as native;
            #[cfg(not(target_arch = "nvptx64"))]
            use core::primitive::$float as native;

            instructions!($float: sqrt floor ceil trunc round_ties_even);

            #[inline(always)]
            pub(crate) fn mul_add(x: $float, a: $float, b: $float) -> $float {
                native::mul_add(x, a, b)
            }
        }
    };
    ($float:ident: $($name:ident)*) => {$(
        #[inline(always)]
        pub(crate) fn $name(x: $float) -> $float {
            native::$name(x)
        }
    )*};
}

instructions!(single, f32);
instructions!(double, f64);
