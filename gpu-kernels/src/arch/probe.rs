//! Functions whose PTX shows whether a compiler fuses multiply-adds that the source keeps apart.
//! Elsewhere an `fma` proves nothing, since the maths functions ask for it.

crate::device_function!("probe_unfused_f32", fn(a: f32, b: f32, c: f32) -> f32 { a * b + c });
crate::device_function!("probe_unfused_f64", fn(a: f64, b: f64, c: f64) -> f64 { a * b + c });
