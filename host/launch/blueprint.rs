//! Names each kernel that Ferrogrid can compile, and prints it. That needs no GPU.

use ferrogrid_kernels::expression::ROUND_SUM;
use ferrogrid_kernels::holes::Entry;
use ferrogrid_kernels::{pack, sparse};

use super::point::PointFilling;
use super::print::{ProgramFilling, Specialisation};
use super::ptx::{Additions, Library, Printed};
use super::sweep::SweepFilling;
use super::transform::TransformFilling;
use crate::Result;
use crate::device::CudaVersion;
use crate::expr::Lowered;

/// An entry, and all that goes into its holes. Blueprints that hash alike print the same text.
#[derive(Hash)]
pub(crate) enum Blueprint<'a> {
    Program(ProgramFilling<'a>),
    Point(PointFilling),
    Sweep(SweepFilling<'a>),
    Transform(TransformFilling<'a>),
    /// The kernel of `ferrogrid_kernels::pack`, which has no holes.
    Pack,
    /// The kernel that rounds an exact sum, which has none either.
    RoundSum,
    /// That of `ferrogrid_kernels::sparse`.
    Sparse,
}

impl<'a> Blueprint<'a> {
    /// The program of `lowered` in `entry`. Its scalars and addresses are not compiled in.
    pub(crate) fn program(
        entry: Entry,
        lowered: &'a Lowered,
        special: &'a Option<Specialisation>,
    ) -> Self {
        Self::Program(ProgramFilling {
            entry,
            program: &lowered.program,
            rank: lowered.bindings.rank,
            special: special.as_ref(),
        })
    }

    /// The PTX for a driver that supports this version of CUDA.
    pub(super) fn print(&self, driver: CudaVersion) -> Result<Printed> {
        let whole = |entry| Library::builtin().fill(entry, &Additions::default(), |_, _| None);
        match self {
            Self::Program(filling) => filling.print(driver),
            Self::Point(filling) => filling.print(driver),
            Self::Sweep(filling) => filling.print(),
            Self::Transform(filling) => filling.print(driver),
            Self::Pack => whole(pack::ENTRY),
            Self::RoundSum => whole(ROUND_SUM),
            Self::Sparse => whole(sparse::ENTRY),
        }
    }
}
