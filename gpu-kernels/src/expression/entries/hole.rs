//! The holes that take the parts of a program, as functions. [`crate::holes`] has their table.

use crate::expression::{RANK, WORDS};
use crate::holes::{ProgramPart, hole_marker};

/// An index along each axis.
pub type Indices = [i64; RANK];

/// The state of the folds, the values of a tile, or those of crossed inputs. Unused words cost nothing.
pub type Words = [u64; WORDS];

/// A hole whose registers are the words, which it may change, and then the inputs.
macro_rules! hole {
    ($name:ident, $words:expr $(, $input:expr => [$($k:literal)*])*) => {
        hole!(@ $name, $words, [0 1 2 3 4 5 6 7], [$($($input[$k],)*)*], [$($($k)*)*])
    };
    (@ $name:ident, $words:expr, [$($w:literal)*], [$($input:expr,)*], [$($k:literal)*]) => {{
        const _: ProgramPart = ProgramPart::$name;
        core::arch::asm!(
            concat!(hole_marker!(), " ", stringify!($name), $(hole!(@slot $w),)* $(hole!(@slot $k),)* ";"),
            $(inout(reg64) $words[$w],)*
            $(in(reg64) $input,)*
            options(nostack),
        )
    }};
    (@slot $k:literal) => { " {}" };
}

macro_rules! holes_at_a_point {
    ($($function:ident = $name:ident;)*) => {$(
        #[doc = concat!("The hole [`ProgramPart::", stringify!($name), "`].")]
        ///
        /// # Safety
        ///
        /// The points at `at`, in the range `lanes` of its tile's x, must lie within the launch's
        /// box, and no other thread may store to them.
        #[inline(always)]
        pub unsafe fn $function(words: &mut Words, at: &Indices, lanes: [i64; 2]) {
            // SAFETY: the host prints accesses that are valid at every point of the box.
            unsafe { hole!($name, words, at => [0 1 2 3 4 5 6], lanes => [0 1]) }
        }
    )*};
}

holes_at_a_point! {
    prime = Prime;
    tile = Tile;
    row = Row;
    fetch = Fetch;
    finish = Finish;
    store = Store;
}

/// The state of no points.
#[inline(always)]
pub fn identity() -> Words {
    let mut words = [0; WORDS];
    // SAFETY: the host prints only moves into the registers.
    unsafe { hole!(Identity, words) };
    words
}

/// Folds `other` into `words`.
#[inline(always)]
pub fn merge(words: &mut Words, other: &Words) {
    // SAFETY: the host prints only arithmetic on the registers.
    unsafe { hole!(Merge, words, other => [0 1 2 3 4 5 6 7]) };
}

/// Runs the body for each word in use. It is written out, so that the words stay in registers.
macro_rules! for_each_word {
    (|$w:ident| $body:expr) => {
        for_each_word!($w, $body, 0 1 2 3 4 5 6 7)
    };
    ($w:ident, $body:expr, $($k:literal)*) => {{
        use $crate::holes::ProgramConstant;
        let used = $crate::holes::constant!(ProgramConstant::Words);
        $(if $k < used {
            let $w: usize = $k;
            $body;
        })*
    }};
}
pub(super) use for_each_word;
