//! Turning equations into GPU entries.

use super::Equations;
use crate::Real;

/// Equations that [`export_kernels!`](crate::export_kernels) has named in the precision `T`, so
/// that Ferrogrid can run them.
///
/// # Safety
///
/// Only that macro may implement this trait.
#[diagnostic::on_unimplemented(
    message = "`{Self}` has no kernels in `{T}`",
    note = "add `export_kernels!({Self}: {T});` to the crate that defines it"
)]
pub unsafe trait Exported<T: Real> {
    /// The module that holds the entries, or nothing.
    #[doc(hidden)]
    const PTX: &'static str;
    /// The end of the entries' names.
    #[doc(hidden)]
    const NAME: &'static str;
}

/// The parameters of an implementation of [`Equations`], as values.
pub struct Arity {
    /// The size of `T`.
    pub bytes: usize,
    /// `N`.
    pub fields: usize,
    /// `AUX`.
    pub aux: usize,
    /// `OUT`.
    pub outputs: usize,
}

/// Lets the compiler infer the parameters with which `E` implements [`Equations`].
pub const fn arity<E, T, const N: usize, const AUX: usize, const OUT: usize>() -> Arity
where
    T: Real,
    E: Equations<T, N, AUX, OUT>,
{
    Arity {
        bytes: size_of::<T>(),
        fields: N,
        aux: AUX,
        outputs: OUT,
    }
}

/// The size of a floating-point type.
pub struct RealOfSize<const SIZE: usize>;

/// Leads from a size back to the type.
pub trait Precision {
    /// The type of that size.
    type Real: Real;
}

impl Precision for RealOfSize<4> {
    type Real = f32;
}

impl Precision for RealOfSize<8> {
    type Real = f64;
}

/// Makes kernels of types that implement [`Equations`](crate::point::Equations).
///
/// | Form | For |
/// |---|---|
/// | `export_kernels!(Burgers)` | equations of one precision |
/// | `export_kernels!(Mhd: f32, Mhd: f64)` | equations that are generic in their precision |
/// | `export_kernels!(cpu_only Burgers)` | a crate with no build script; a GPU refuses these |
///
/// But for the last form, the crate's `build.rs` must call `ferrogrid_build::compile_kernels()`.
/// A type is given by a plain name, which no other exported type of the crate has: give a generic
/// one an alias first. It must implement `Equations` once in each precision.
#[macro_export]
macro_rules! export_kernels {
    ($($name:ident $(: $real:ident)?),+ $(,)?) => {
        const _: () = {
            #[cfg(not(target_arch = "nvptx64"))]
            static PTX: &str = include_str!(concat!(env!("OUT_DIR"), "/kernels.ptx"));
            #[cfg(target_arch = "nvptx64")]
            static PTX: &str = "";
            $($crate::__export_kernel!(PTX, $name, [$($real)?]);)+
        };
    };
    (cpu_only $($name:ident $(: $real:ident)?),+ $(,)?) => {
        $($crate::__export_kernel!("", $name, [$($real)?]);)+
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __export_kernel {
    ($ptx:expr, $name:ident, []) => {
        $crate::__export_kernel!($ptx, $name, _, __Real);
    };
    // The precision is spelt out, since two inferred ones would look like conflicting impls.
    ($ptx:expr, $name:ident, [$real:ident]) => {
        $crate::__export_kernel!($ptx, $name, $real, $real, $real);
    };
    ($ptx:expr, $name:ident, $given:tt, $real:ty $(, $label:ident)?) => {
        const _: () = {
            use $crate::point::internal as __internal;

            const __ARITY: __internal::Arity = __internal::arity::<$name, $given, _, _, _>();
            type __Real = <__internal::RealOfSize<{ __ARITY.bytes }> as __internal::Precision>::Real;
            #[cfg(target_arch = "nvptx64")]
            type __Args = __internal::PointArgs<
                $name,
                __Real,
                { __ARITY.fields },
                { __ARITY.aux },
                { __ARITY.outputs },
            >;

            // SAFETY: the entries below are these equations', under this name.
            unsafe impl $crate::point::Exported<$real> for $name {
                const PTX: &'static str = $ptx;
                const NAME: &'static str = concat!(stringify!($name) $(, "_", stringify!($label))?);
            }

            $crate::entry!(
                concat!("point_direct_", stringify!($name) $(, "_", stringify!($label))?),
                // SAFETY: the host makes valid launches.
                |launch: &__Args| unsafe { __internal::direct::<_, _, false, _, _, _>(launch) }
            );
            $crate::entry!(
                concat!("point_stretched_", stringify!($name) $(, "_", stringify!($label))?),
                // SAFETY: the host makes valid launches.
                |launch: &__Args| unsafe { __internal::direct::<_, _, true, _, _, _>(launch) }
            );
            $crate::entry!(
                concat!("point_tiled_", stringify!($name) $(, "_", stringify!($label))?),
                // SAFETY: the host makes valid launches, of tiles that fit the shared memory.
                |launch: &__Args| unsafe { __internal::tiled(launch) }
            );
        };
    };
}
