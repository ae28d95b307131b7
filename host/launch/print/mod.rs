//! Prints a program into the holes of a built-in entry: loads, arithmetic and stores, but no loop
//! and no thread index.

mod asm;
mod filling;
mod footprint;
mod holes;
mod memory;

pub(crate) use filling::{MAX_LANES, ProgramFilling, Specialisation, Tiling, VECTOR};

pub(super) use asm::{Asm, Reg, bits, emit, stored_bits};
pub(super) use memory::{ARGUMENTS, argument};
