//! Simplifies a program's loop nest: drops, reverses, sorts and merges axes.

use smallvec::SmallVec;

use super::{Bindings, Lowered, Program, Role};
use crate::tensor::{MAX_RANK, Strides};

/// Rows at least this long stay apart under a stencil that spans them, so that a back end can
/// reuse what neighbouring rows load.
const STENCIL_ROW: usize = 32;

/// Orders the axes for the memory of the leading source. A `pinned` axis becomes the first, and is
/// otherwise left alone.
pub(super) fn simplify(
    program: Program,
    mut bindings: Bindings<'_>,
    pinned: Option<usize>,
) -> Lowered<'_> {
    let lead = leading_source(&program, &bindings);
    let order: Strides = lead.map_or([0; MAX_RANK], |lead| {
        bindings.walks[program.sources[lead].walk]
    });
    let free = (0..MAX_RANK).filter(|&axis| bindings.shape[axis] != 1 && Some(axis) != pinned);
    let mut free: SmallVec<[usize; MAX_RANK]> = free.collect();
    // Subtracting 1 sends broadcast axes, of stride 0, to the end.
    free.sort_by_key(|&axis| order[axis].unsigned_abs().wrapping_sub(1));

    let mut kept: SmallVec<[usize; MAX_RANK]> = pinned.into_iter().collect();
    for axis in free {
        if order[axis] < 0 {
            reverse(&program, &mut bindings, axis);
        }
        match kept.last() {
            Some(&inner)
                if Some(inner) != pinned && can_merge(&program, &bindings, inner, axis) =>
            {
                bindings.shape[inner] *= bindings.shape[axis];
            }
            _ => kept.push(axis),
        }
    }
    bindings.select_axes(kept.into_iter().map(Some));
    Lowered {
        program,
        bindings,
        lead,
    }
}

/// The first output or, in a reduction, the input that moves along the most axes. In a transform that may be
/// the output too.
fn leading_source(program: &Program, bindings: &Bindings<'_>) -> Option<usize> {
    let inputs = (0..program.sources.len()).filter(|&s| program.sources[s].role == Role::Input);
    let still = |&source: &usize| {
        bindings.walks[program.sources[source].walk]
            .iter()
            .filter(|&&stride| stride == 0)
            .count()
    };
    let output = program.stores.first().map(|store| program.taps[store.tap]);
    if program.terms.is_empty() {
        output
    } else if program.folds.is_empty() {
        inputs.chain(output).min_by_key(still)
    } else {
        inputs.min_by_key(still).or(output)
    }
}

fn reverse(program: &Program, bindings: &mut Bindings<'_>, axis: usize) {
    let last = bindings.shape[axis] as isize - 1;
    for (tap, offset) in bindings.offsets.iter_mut().enumerate() {
        let stride = bindings.walks[program.source_of(tap).walk][axis];
        *offset = offset.wrapping_add(stride.wrapping_mul(last));
    }
    bindings
        .walks
        .iter_mut()
        .for_each(|walk| walk[axis] = walk[axis].wrapping_neg());
}

fn can_merge(program: &Program, bindings: &Bindings<'_>, inner: usize, outer: usize) -> bool {
    let len = bindings.shape[inner];
    let continues = |walk: &Strides| walk[inner].checked_mul(len as isize) == Some(walk[outer]);
    let spans_rows = |tap: usize| {
        let source = program.source_of(tap);
        let distance = bindings.offsets[tap].abs_diff(bindings.offsets[source.base]);
        let row = bindings.walks[source.walk][outer].unsigned_abs();
        source.role == Role::Input && row != 0 && distance >= row
    };
    bindings.walks.iter().all(continues)
        && (len < STENCIL_ROW || !(0..program.taps.len()).any(spans_rows))
}

impl Bindings<'_> {
    /// Makes each axis the named old one, or a new one of length 1.
    pub(crate) fn select_axes(&mut self, axes: impl Iterator<Item = Option<usize>>) {
        let mut chosen = [None; MAX_RANK];
        self.rank = chosen
            .iter_mut()
            .zip(axes)
            .map(|(slot, axis)| *slot = axis)
            .count();
        self.shape = std::array::from_fn(|k| chosen[k].map_or(1, |axis| self.shape[axis]));
        for walk in &mut self.walks {
            *walk = std::array::from_fn(|k| chosen[k].map_or(0, |axis| walk[axis]));
        }
    }
}
