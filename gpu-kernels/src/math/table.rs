//! The table of elementwise functions. A new function is one row here.

/// Hands the list of elementwise functions to another macro.
///
/// `real_functions!(consumer)` expands to
/// `consumer! { unary { $(#[doc = …])* name, … } binary { $(#[doc = …])* name, … } }`.
///
/// A row gives the function's implementation for `f32` and for `f64`, as paths that
/// `real.rs` can see. Only the `@rows` form passes those on.
#[doc(hidden)]
#[macro_export]
macro_rules! real_functions {
    ($consumer:path) => {
        $crate::real_functions! { @rows $crate::real_functions, @names $consumer; }
    };
    (@names $consumer:path;
        $($arity:ident { $($(#[doc = $doc:tt])* $name:ident: $single:path, $double:path;)* })*
    ) => {
        $consumer! { $($arity { $($(#[doc = $doc])* $name,)* })* }
    };
    (@rows $consumer:path, $($prefix:tt)*) => {
        $consumer! {
            $($prefix)*
            unary {
                /// The absolute value.
                abs: f32::abs, f64::abs;
                /// The square root, correctly rounded.
                sqrt: single::sqrt, double::sqrt;
                /// Rounds to an integer, towards −∞.
                floor: single::floor, double::floor;
                /// Rounds to an integer, towards +∞.
                ceil: single::ceil, double::ceil;
                /// Rounds to the nearest integer, and halves away from zero.
                round: basic::round, basic::round;
                /// Rounds to the nearest integer, and halves to the even one.
                round_ties_even: single::round_ties_even, double::round_ties_even;
                /// Rounds to an integer, towards zero.
                trunc: single::trunc, double::trunc;
                /// 1 with the sign of the value, for ±0 too. NaN stays NaN.
                signum: f32::signum, f64::signum;
                /// eˣ.
                exp: exponential::exp, exponential::exp;
                /// 2ˣ.
                exp2: exponential::exp2, exponential::exp2;
                /// 10ˣ.
                exp10: exponential::exp10_single, exponential::exp10_double;
                /// eˣ − 1, accurate near zero.
                exp_m1: libm::expm1f, libm::expm1;
                /// The natural logarithm.
                ln: logarithm::ln, logarithm::ln;
                /// The logarithm to base 2.
                log2: logarithm::log2, logarithm::log2;
                /// The logarithm to base 10.
                log10: libm::log10f, libm::log10;
                /// ln(1 + x), accurate near zero.
                ln_1p: libm::log1pf, libm::log1p;
                /// The cube root.
                cbrt: libm::cbrtf, basic::cbrt_double;
                /// The error function.
                erf: libm::erff, libm::erf;
                /// The sine of an angle in radians.
                sin: libm::sinf, libm::sin;
                /// The cosine of an angle in radians.
                cos: libm::cosf, libm::cos;
                /// The tangent of an angle in radians.
                tan: libm::tanf, libm::tan;
                /// The inverse sine, in [−π/2, π/2].
                asin: libm::asinf, libm::asin;
                /// The inverse cosine, in [0, π].
                acos: libm::acosf, libm::acos;
                /// The inverse tangent, in [−π/2, π/2].
                atan: libm::atanf, libm::atan;
                /// The hyperbolic sine.
                sinh: libm::sinhf, libm::sinh;
                /// The hyperbolic cosine.
                cosh: libm::coshf, libm::cosh;
                /// The hyperbolic tangent.
                tanh: libm::tanhf, libm::tanh;
                /// The inverse hyperbolic sine.
                asinh: libm::asinhf, libm::asinh;
                /// The inverse hyperbolic cosine.
                acosh: basic::acosh_single, basic::acosh_double;
                /// The inverse hyperbolic tangent.
                atanh: libm::atanhf, libm::atanh;
            }
            binary {
                /// The first value to the power of the second.
                powf: libm::powf, libm::pow;
                /// The angle of the point (second value, first value), in [−π, π].
                atan2: libm::atan2f, libm::atan2;
                /// √(x² + y²), with no overflow or underflow on the way.
                hypot: libm::hypotf, libm::hypot;
            }
        }
    };
}
