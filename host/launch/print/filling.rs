//! What a program's kernel is printed from.

use ferrogrid_kernels::holes::Entry;

use crate::expr::{Code, Inst, Program};
use crate::tensor::Strides;

/// The widest access, in bytes.
pub(crate) const VECTOR: usize = 16;

/// The most elements in one access.
pub(crate) const MAX_LANES: usize = 4;

#[derive(Clone, Copy, Debug, Default, Hash)]
pub(crate) struct Tiling {
    pub(crate) tile: [u32; 3],
    /// Whether a thread takes several tiles along z.
    pub(crate) marches: bool,
    /// Whether some tile sticks out of its row.
    pub(crate) masked: bool,
    /// Whether some tile sticks out in y or z.
    pub(crate) edges: bool,
    /// Whether blocks are ordered in bands along y.
    pub(crate) banded: bool,
    /// Whether to prefetch the destination at the ends of rows.
    pub(crate) prefetch: bool,
    /// Whether accesses may be vectors.
    pub(crate) vectors: bool,
}

/// The layout that a specialised kernel has compiled in.
#[derive(Debug, Hash)]
pub(crate) struct Specialisation {
    pub(crate) tiling: Tiling,
    pub(crate) walks: Vec<Strides>,
    /// Each tap's offset from the first of its source.
    pub(crate) offsets: Vec<isize>,
    /// For each source, the elements by which the first tile lies past a vector boundary.
    pub(crate) phases: Vec<isize>,
    /// The taps that pass through shared memory, one in each word.
    pub(crate) staged: Vec<usize>,
}

/// A program in a built-in entry.
#[derive(Hash)]
pub(crate) struct ProgramFilling<'a> {
    pub entry: Entry,
    pub program: &'a Program,
    pub rank: usize,
    /// Without it the kernel is generic: it serves any strides, and a thread takes one point.
    pub special: Option<&'a Specialisation>,
}

impl ProgramFilling<'_> {
    pub(super) fn scalars(&self) -> usize {
        let is_scalar = |inst: &&Inst| matches!(inst.code, Code::Scalar(_));
        self.program.insts.iter().filter(is_scalar).count()
    }

    pub(super) fn tiling(&self) -> Tiling {
        let point = Tiling {
            tile: [1; 3],
            ..Tiling::default()
        };
        self.special.map_or(point, |special| special.tiling)
    }

    pub(super) fn staged(&self) -> &[usize] {
        self.special.map_or(&[], |special| &special.staged)
    }
}
