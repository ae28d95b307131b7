//! The driver, opened at run time so that a program starts on a machine that has none.

use libloading::{Error, Library};

const LIBRARY: &str = if cfg!(windows) {
    "nvcuda.dll"
} else {
    "libcuda.so.1"
};

/// Opens the driver's library, never to close it, and has `find` look its functions up.
pub(super) fn open<F>(find: fn(&'static Library) -> Result<F, Error>) -> Result<F, String> {
    // SAFETY: the driver's library is made to be opened at any time, on any thread.
    let library = unsafe { Library::new(LIBRARY) }
        .map_err(|why| format!("the NVIDIA driver cannot be loaded ({why})"))?;
    find(Box::leak(Box::new(library)))
        .map_err(|why| format!("the NVIDIA driver is older than CUDA 11.3 ({why})"))
}

/// Defines `load`, and for each entry a function that returns a `Status`. The `cust` feature checks
/// each signature against cust's bindings.
macro_rules! functions {
    ($($(#[$attribute:meta])* $name:ident($($argument:ident: $type:ty),*);)+) => {
        struct Functions {
            $($name: unsafe extern "C" fn($($type),*) -> u32,)+
        }

        /// The outcome of the one attempt to open the library.
        static FUNCTIONS: std::sync::LazyLock<Result<Functions, String>> =
            std::sync::LazyLock::new(|| form::open(|library| Ok(Functions {$(
                // SAFETY: this is the function's signature in C, where enums are integers and
                // handles are pointers. The library stays open.
                $name: *unsafe { library.get(stringify!($name).as_bytes()) }?,
            )+})));

        /// Opens the driver's library, or says why that cannot be done.
        pub(super) fn load() -> Result<(), String> {
            FUNCTIONS.as_ref().map(drop).map_err(String::clone)
        }

        $(
            #[cfg(feature = "cust")]
            cust::check_signature!($name($($argument: $type),*));

            #[inline]
            $(#[$attribute])*
            pub(super) unsafe fn $name($($argument: $type),*) -> Status {
                let code = match &*FUNCTIONS {
                    // SAFETY: the caller keeps the function's own contract.
                    Ok(functions) => unsafe { (functions.$name)($($argument),*) },
                    Err(_) => CUDA_ERROR_NO_DEVICE,
                };
                Failure::check(stringify!($name), code)
            }
        )+
    };
}
pub(super) use functions;
