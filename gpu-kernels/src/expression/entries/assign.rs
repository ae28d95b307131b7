//! The kernel that stores an expression at every point.

use super::traverse::visit;
use crate::clock::Clock;
use crate::expression::{Traversal, WORDS};
use crate::{arch, entry};

entry!(assign, |traversal: &Traversal| {
    // SAFETY: the host gives the address of a clock, or 0.
    if unsafe { Clock::is_halted(traversal.clock) } {
        return;
    }
    // SAFETY: the host launches one block for each block of the traversal.
    unsafe { visit(traversal, arch::block_idx()[0], &mut [0; WORDS], |_| {}) }
});
