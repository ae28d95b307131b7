//! Holes: lines that hold only a marker and registers, and do not assemble until the host has put
//! the expression's code in their place.

use crate::expression::{RANK, WORDS};

/// An index along each axis.
pub type Point = [i64; RANK];

/// The state of the folds, the values of a tile, or those of crossed inputs. Unused words cost nothing.
pub type Words = [u64; WORDS];

/// A `u32` that the host fixes when it compiles the kernel, so that branches on it vanish.
macro_rules! constant {
    ($name:literal) => {{
        let value: u32;
        // SAFETY: the host fills this hole with one move into the register.
        unsafe {
            core::arch::asm!(
                concat!("ferrogrid.hole ", $name, " {};"),
                out(reg32) value,
                options(pure, nomem, nostack),
            );
        }
        value
    }};
}
pub(super) use constant;

/// A hole whose registers are the words, which it may change, and then the inputs.
macro_rules! hole {
    ($name:literal, $words:expr $(, $input:expr => [$($k:literal)*])*) => {
        hole!(@ $name, $words, [0 1 2 3 4 5 6 7], [$($($input[$k],)*)*], [$($($k)*)*])
    };
    (@ $name:literal, $words:expr, [$($w:literal)*], [$($input:expr,)*], [$($k:literal)*]) => {
        core::arch::asm!(
            concat!("ferrogrid.hole ", $name, $(hole!(@slot $w),)* $(hole!(@slot $k),)* ";"),
            $(inout(reg64) $words[$w],)*
            $(in(reg64) $input,)*
            options(nostack),
        )
    };
    (@slot $k:literal) => { " {}" };
}

macro_rules! holes_at_a_point {
    ($($(#[$doc:meta])* $function:ident = $name:literal;)*) => {$(
        $(#[$doc])*
        ///
        /// # Safety
        ///
        /// The points at `at`, in the range `lanes` of its tile's x, must lie within the launch's
        /// box, and no other thread may store to them.
        #[inline(always)]
        pub unsafe fn $function(words: &mut Words, at: &Point, lanes: [i64; 2]) {
            // SAFETY: the host prints accesses that are valid at every point of the box.
            unsafe { hole!($name, words, at => [0 1 2 3 4 5 6], lanes => [0 1]) }
        }
    )*};
}

holes_at_a_point! {
    /// Loads the registers that successive tiles of a march hand on.
    prime = "prime";
    /// Evaluates a whole tile.
    tile = "tile";
    /// Evaluates one row of a tile.
    row = "row";
    /// Loads the crossed inputs at one point into the words.
    fetch = "fetch";
    /// Evaluates one point, whose crossed inputs are in the words.
    finish = "finish";
    /// Stores what follows from the folds' result.
    store = "store";
}

/// The state of no points.
#[inline(always)]
pub fn identity() -> Words {
    let mut words = [0; WORDS];
    // SAFETY: the host prints only moves into the registers.
    unsafe { hole!("identity", words) };
    words
}

/// Folds `other` into `words`.
#[inline(always)]
pub fn merge(words: &mut Words, other: &Words) {
    // SAFETY: the host prints only arithmetic on the registers.
    unsafe { hole!("merge", words, other => [0 1 2 3 4 5 6 7]) };
}

/// Runs the body for each word in use. It is written out, so that the words stay in registers.
macro_rules! for_each_word {
    (|$w:ident| $body:expr) => {
        for_each_word!($w, $body, 0 1 2 3 4 5 6 7)
    };
    ($w:ident, $body:expr, $($k:literal)*) => {{
        let used = $crate::expression::entries::hole::constant!("words");
        $(if $k < used {
            let $w: usize = $k;
            $body;
        })*
    }};
}
pub(super) use for_each_word;
