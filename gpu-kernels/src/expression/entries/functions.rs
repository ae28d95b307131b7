//! The functions that filled holes call, named `fg_<operation>_<operand type>_<result type>`.

use crate::expression::ops::{self, Lane};
use crate::{Real, device_function, random};

macro_rules! export {
    ($name:ident($($x:ident),+): $from:ident -> $to:ident = $body:expr) => {
        device_function!(
            concat!("fg_", stringify!($name), "_", stringify!($from), "_", stringify!($to)),
            fn($($x: $from),+) -> $to { $body }
        );
    };
}

macro_rules! methods {
    ($trait:ident for $type:ident: $($unary:ident)*; $($binary:ident)*) => {
        $(export!($unary(a): $type -> $type = $trait::$unary(a));)*
        $(export!($binary(a, b): $type -> $type = $trait::$binary(a, b));)*
    };
}

macro_rules! lanes {
    ($($type:ident)*) => {$(
        methods!(Lane for $type: neg magnitude sign; add sub mul div rem min max);
    )*};
}
lanes!(f32 f64 i32 i64 u8);

macro_rules! reals {
    (
        unary { $($(#[$unary_doc:meta])* $unary:ident,)* }
        binary { $($(#[$binary_doc:meta])* $binary:ident,)* }
    ) => {
        methods!(Real for f32: $($unary)*; $($binary)*);
        methods!(Real for f64: $($unary)*; $($binary)*);
    };
}
crate::real_functions!(reals);

export!(sort_key(a): f64 -> i64 = ops::sort_key(a));
export!(uniform(seed, at): i64 -> f32 = random::uniform_f32(seed as u64, at as u64));
export!(uniform(seed, at): i64 -> f64 = random::uniform_f64(seed as u64, at as u64));
export!(normal(seed, at): i64 -> f32 = random::normal_f32(seed as u64, at as u64));
export!(normal(seed, at): i64 -> f64 = random::normal_f64(seed as u64, at as u64));
