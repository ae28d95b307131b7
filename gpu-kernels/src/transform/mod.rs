//! Fourier, cosine and sine transforms of lines, with the same arithmetic on the CPU and a GPU.
//!
//! A line is placed in a *work row* of complex numbers, goes through [`Stage`]s in place, and its results
//! are picked from there. All that tells one kind or length from another is in the tables of a [`Recipe`].

mod butterflies;
mod entry;
#[cfg(all(target_arch = "nvptx64", feature = "entries"))]
mod kernel;
mod lanes;
mod row;
mod stages;

pub use entry::{ENTRIES, MAX_STAGES, Side, Transform};
pub use lanes::{Complex, Lanes};
pub use row::{Pitched, Place, Row};
pub use stages::{MIX, Recipe, Stage};
