//! Macros that declare a module's entries and functions. Natively they expand to nothing.

/// Declares a kernel with one parameter, a `#[repr(C)]` struct that is `Copy`, passed by value.
///
/// The name is an identifier, or an expression such as `concat!(…)` that gives a string. The body
/// is compiled only for the GPU.
///
/// ```
/// use ferrogrid_kernels::{arch, entry};
///
/// #[derive(Clone, Copy)]
/// #[repr(C)]
/// pub struct Fill {
///     pub values: *mut f64,
///     pub len: u32,
/// }
///
/// entry!(fill, |args: &Fill| {
///     let index = arch::block_idx()[0] * arch::block_dim()[0] + arch::thread_idx()[0];
///     if index < args.len {
///         // SAFETY: the launch passes `len` values, and each thread writes its own.
///         unsafe { args.values.add(index as usize).write(1.0) };
///     }
/// });
/// ```
#[doc(hidden)]
#[macro_export]
macro_rules! entry {
    ($name:ident, $($kernel:tt)+) => {
        $crate::entry!(::core::stringify!($name), $($kernel)+);
    };
    ($name:expr, |$args:ident: &$Args:ty| $body:expr $(,)?) => {
        #[cfg(target_arch = "nvptx64")]
        const _: () = {
            $crate::__kernel! {
                $name, fn __entry(parameter: $Args) {
                    let $args = &parameter;
                    $body
                }
            }
        };
    };
}

/// Declares a PTX `.func` of exactly the given name, for text that is printed at run time to call.
///
/// ```
/// ferrogrid_kernels::device_function!("mean_f64", fn(a: f64, b: f64) -> f64 { 0.5 * (a + b) });
/// ```
#[doc(hidden)]
#[macro_export]
macro_rules! device_function {
    ($name:expr, fn($($arg:ident: $Arg:ty),* $(,)?) $(-> $Output:ty)? $body:block $(,)?) => {
        #[cfg(target_arch = "nvptx64")]
        const _: () = {
            $crate::__function! { $name, fn __function($($arg: $Arg),*) $(-> $Output)? $body }
        };
    };
}
