//! Changes of index: slicing, permuting, broadcasting and their kin, for views and expressions
//! alike.

use super::slice::{Slice, from_either_end};
use crate::Result;
use crate::error::err;

pub(crate) const MAX_RANK: usize = 7;

/// A shape of any rank, padded with ones.
pub(crate) type Dims = [usize; MAX_RANK];

/// Strides of any rank, padded with zeros.
pub(crate) type Strides = [isize; MAX_RANK];

/// A map and the shape that it leads to, or why there is none.
pub(crate) type Change = Result<(Remap, Dims)>;

#[inline]
pub(crate) fn padded<T: Copy>(values: &[T], fill: T) -> [T; MAX_RANK] {
    std::array::from_fn(|axis| values.get(axis).copied().unwrap_or(fill))
}

/// A rank as a type, for [`Precedes`].
#[derive(Debug)]
pub struct Rank<const N: usize>(());

/// Seals the traits of ranks.
pub(crate) trait IsRank {}

impl<const N: usize> IsRank for Rank<N> {}

/// `Rank<M>: Precedes<N>` holds when `M + 1 == N`. It lets the compiler infer the rank after an
/// axis is added or removed.
#[diagnostic::on_unimplemented(message = "ranks run from 0 to 7, and this call changes one by 1")]
#[expect(private_bounds, reason = "sealed")]
pub trait Precedes<const N: usize>: IsRank {}

macro_rules! ranks {
    ($($rank:literal)*) => {$(impl Precedes<{ $rank + 1 }> for Rank<$rank> {})*};
}
ranks!(0 1 2 3 4 5 6);

/// Says that dropping `K` axes of this rank leaves `M`, so that the compiler can infer `M`.
#[diagnostic::on_unimplemented(
    message = "a grid must lose at least one axis, and keep at least one"
)]
#[expect(private_bounds, reason = "sealed")]
pub trait Drops<const K: usize, const M: usize>: IsRank {}

macro_rules! drops {
    ($($rank:literal: $($dropped:literal)*;)*) => {
        $($(impl Drops<$dropped, { $rank - $dropped }> for Rank<$rank> {})*)*
    };
}
drops!(2: 1; 3: 1 2; 4: 1 2 3; 5: 1 2 3 4; 6: 1 2 3 4 5;);

/// The number of elements, unless the non-zero lengths multiply to more than `isize` holds.
pub(crate) fn element_count(shape: &[usize]) -> Result<usize> {
    let mut lengths = shape.iter().filter(|&&len| len != 0);
    let count = lengths.try_fold(1isize, |count, &len| {
        count.checked_mul(len.try_into().ok()?)
    });
    match count {
        Some(_) => Ok(shape.iter().product()),
        None => Err(err!(
            Shape,
            "shape {shape:?} has more elements than can be addressed"
        )),
    }
}

#[inline]
pub(crate) fn check_axis(axis: usize, shape: &[usize]) -> Result<usize> {
    let len = shape.get(axis).copied();
    len.ok_or_else(|| err!(Shape, "there is no axis {axis} in shape {shape:?}"))
}

/// The slices that select the one element at `index`.
pub(crate) fn point<const N: usize>(index: [usize; N], shape: [usize; N]) -> Result<[Slice; N]> {
    if index.iter().zip(shape).any(|(&i, len)| i >= len) {
        return Err(err!(
            Shape,
            "there is no index {index:?} in shape {shape:?}"
        ));
    }
    Ok(index.map(|i| (i..=i).into()))
}

/// The shape that both broadcast to, if on each axis they agree or one has length 1.
#[inline]
pub(crate) fn broadcast_shapes(a: &Dims, b: &Dims) -> Option<Dims> {
    let fit = a.iter().zip(b).all(|(&a, &b)| a == b || a == 1 || b == 1);
    fit.then(|| std::array::from_fn(|axis| if a[axis] == 1 { b[axis] } else { a[axis] }))
}

/// Says which old index a new index stands for: `old[a] = start[a] + step[a] * new[from[a]]`.
///
/// The constructors that return a [`Change`] map indices within the new shape to indices within
/// the old.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Remap {
    start: Strides,
    step: Strides,
    from: [u8; MAX_RANK],
}

impl Remap {
    pub(crate) const IDENTITY: Self = Self {
        start: [0; MAX_RANK],
        step: [1; MAX_RANK],
        from: [0, 1, 2, 3, 4, 5, 6],
    };

    #[inline]
    pub(crate) fn slice(shape: &[usize], slices: &[Slice]) -> Change {
        let mut result = (Self::IDENTITY, padded(shape, 1));
        for (axis, &slice) in slices.iter().enumerate() {
            Self::narrow(&mut result, shape, axis, slice)?;
        }
        Ok(result)
    }

    #[inline]
    pub(crate) fn slice_axis(shape: &[usize], axis: usize, slice: Slice) -> Change {
        let mut result = (Self::IDENTITY, padded(shape, 1));
        Self::narrow(&mut result, shape, axis, slice).map(|()| result)
    }

    #[inline]
    fn narrow(result: &mut (Self, Dims), shape: &[usize], axis: usize, slice: Slice) -> Result<()> {
        let len = check_axis(axis, shape)?;
        let (first, step, count) = slice.resolve(len).ok_or_else(|| {
            err!(
                Shape,
                "cannot take {slice} along axis {axis} of shape {shape:?}: bounds must lie within \
                 ±{len}, and the step must not be 0"
            )
        })?;
        (result.0.start[axis], result.0.step[axis]) = (first as isize, step);
        result.1[axis] = count;
        Ok(())
    }

    pub(crate) fn index_axis(shape: &[usize], axis: usize, index: isize) -> Change {
        let len = check_axis(axis, shape)?;
        let at = from_either_end(index, len).filter(|&at| at < len);
        let at = at.ok_or_else(|| {
            err!(
                Shape,
                "there is no index {index} along axis {axis} of shape {shape:?}"
            )
        })?;
        let (mut map, dims) =
            Self::arrange(shape, (0..shape.len()).filter(|&a| a != axis).map(Some));
        map.start[axis] = at as isize;
        Ok((map, dims))
    }

    pub(crate) fn insert_axis(shape: &[usize], axis: usize) -> Change {
        if axis > shape.len() {
            return Err(err!(
                Shape,
                "cannot insert axis {axis} into shape {shape:?}"
            ));
        }
        let (before, after) = ((0..axis).map(Some), (axis..shape.len()).map(Some));
        Ok(Self::arrange(shape, before.chain([None]).chain(after)))
    }

    pub(crate) fn permute(shape: &[usize], axes: &[usize]) -> Change {
        if !(0..shape.len()).all(|axis| axes.contains(&axis)) {
            return Err(err!(
                Shape,
                "{axes:?} must name each axis of shape {shape:?} once"
            ));
        }
        Ok(Self::arrange(shape, axes.iter().copied().map(Some)))
    }

    pub(crate) fn swap_axes(shape: &[usize], a: usize, b: usize) -> Change {
        check_axis(a.max(b), shape)?;
        let mut axes: Dims = std::array::from_fn(|axis| axis);
        axes.swap(a, b);
        Self::permute(shape, &axes[..shape.len()])
    }

    pub(crate) fn transpose(shape: &[usize]) -> Change {
        Ok(Self::arrange(shape, (0..shape.len()).rev().map(Some)))
    }

    /// Lines a 1-D shape up with one axis of `rank`.
    pub(crate) fn along(shape: &[usize], axis: usize, rank: usize) -> Change {
        if axis >= rank {
            return Err(err!(Shape, "there is no axis {axis} in rank {rank}"));
        }
        Ok(Self::arrange(
            shape,
            (0..rank).map(|a| (a == axis).then_some(0)),
        ))
    }

    pub(crate) fn broadcast(shape: &[usize], target: &[usize]) -> Change {
        let (from, to) = (padded(shape, 1), padded(target, 1));
        if broadcast_shapes(&from, &to) != Some(to) {
            return Err(err!(
                Shape,
                "cannot broadcast shape {shape:?} to {target:?}: only axes of length 1 stretch"
            ));
        }
        element_count(target)?;
        Ok((Self::stretch(&from, &to), to))
    }

    /// Broadcasts between shapes that are known to allow it.
    pub(crate) fn stretch(from: &Dims, to: &Dims) -> Self {
        Self {
            step: std::array::from_fn(|axis| (from[axis] == to[axis]).into()),
            ..Self::IDENTITY
        }
    }

    /// Reads `by` points further along `axis`, which may leave the old shape.
    pub(crate) fn shift(axis: usize, by: isize) -> Self {
        let mut map = Self::IDENTITY;
        map.start[axis] = by;
        map
    }

    /// Moves the origin to `start`.
    pub(crate) fn block(start: &Dims) -> Self {
        Self {
            start: start.map(|index| index as isize),
            ..Self::IDENTITY
        }
    }

    /// Each new axis is the named old one, or a new one of length 1. Old axes left out stay at 0.
    pub(crate) fn arrange(
        shape: &[usize],
        axes: impl Iterator<Item = Option<usize>>,
    ) -> (Self, Dims) {
        let mut map = Self {
            step: [0; MAX_RANK],
            ..Self::IDENTITY
        };
        let mut dims = [1; MAX_RANK];
        for (new, old) in axes.enumerate() {
            if let Some(old) = old {
                (map.from[old], map.step[old], dims[new]) = (new as u8, 1, shape[old]);
            }
        }
        (map, dims)
    }

    /// The old index that the new origin stands for.
    pub(crate) fn start(&self) -> &Strides {
        &self.start
    }

    /// The new axis that the old `axis` follows.
    pub(crate) fn leader(&self, axis: usize) -> usize {
        self.from[axis].into()
    }

    /// Whether the old `axis` moves with a new one at all.
    pub(crate) fn follows(&self, axis: usize) -> bool {
        self.step[axis] != 0
    }

    /// Holds `axis` at `index`.
    pub(crate) fn fixed(axis: usize, index: usize) -> Self {
        let mut map = Self::shift(axis, index as isize);
        map.step[axis] = 0;
        map
    }

    /// Reads so many points further along each axis.
    pub(crate) fn shifts(start: Strides) -> Self {
        Self {
            start,
            ..Self::IDENTITY
        }
    }

    /// Whether it does no more than shift along `axis`.
    pub(crate) fn keeps(&self, axis: usize) -> bool {
        (usize::from(self.from[axis]), self.step[axis]) == (axis, 1)
    }

    /// The map that applies this one and then `outer`.
    pub(crate) fn then(&self, outer: &Self) -> Self {
        let mut map = *self;
        for axis in 0..MAX_RANK {
            let (middle, step) = (usize::from(self.from[axis]), self.step[axis]);
            map.start[axis] = self.start[axis].wrapping_add(step.wrapping_mul(outer.start[middle]));
            map.step[axis] = step.wrapping_mul(outer.step[middle]);
            map.from[axis] = outer.from[middle];
        }
        map
    }

    /// The offset and strides for new indices, from those for old ones.
    #[inline]
    pub(crate) fn apply(&self, mut offset: isize, old: &[isize]) -> (isize, Strides) {
        let mut new: Strides = [0; MAX_RANK];
        for (axis, &stride) in old.iter().enumerate() {
            offset = offset.wrapping_add(self.start[axis].wrapping_mul(stride));
            let new = &mut new[usize::from(self.from[axis])];
            *new = new.wrapping_add(self.step[axis].wrapping_mul(stride));
        }
        (offset, new)
    }
}
