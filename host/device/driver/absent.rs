//! The driver's place in a build without the `cuda` feature: a machine with no GPU.

/// Defines `load`, which has no library to open, and each function as one that finds no device.
macro_rules! functions {
    ($($(#[$attribute:meta])* $name:ident($($argument:ident: $type:ty),*);)+) => {
        pub(super) fn load() -> Result<(), String> {
            Ok(())
        }

        $($(#[$attribute])* pub(super) unsafe fn $name($(_: $type),*) -> Status {
            Err(Failure { call: stringify!($name), code: CUDA_ERROR_NO_DEVICE })
        })+
    };
}
pub(super) use functions;
