//! What a thread that marches along z remembers of the planes behind it.

use crate::Real;
use crate::point::differences::{self, WIDEST};
use crate::point::local::{FieldReader, offset};
use crate::point::unroll::{array, each};
use crate::point::{Direction, Z};

/// One field's past, in registers.
///
/// It is written for every derivative of every order. The compiler drops what the equations never
/// ask for.
#[derive(Clone, Copy)]
pub(super) struct History<T> {
    /// The values 1, 2, … planes behind.
    pub(super) values: [T; WIDEST],
    /// The trailing halves of the mixed derivatives with z, by half-width and by x or y. The first
    /// is complete and belongs to this plane; the others are partial sums for the planes ahead.
    /// Their terms are the differences that the first derivative needs anyway, so they cost no load.
    pub(super) diagonals: [[[T; WIDEST]; 2]; WIDEST],
}

impl<T: Real> History<T> {
    pub(super) const EMPTY: Self = Self {
        values: [T::ZERO; WIDEST],
        diagonals: [[[T::ZERO; WIDEST]; 2]; WIDEST],
    };

    /// The history one plane further on, where `source` is the present point.
    #[inline(always)]
    pub(super) fn next<S: FieldReader<T>>(&self, source: S) -> Self {
        let mut next = *self;
        next.values = array(
            #[inline(always)]
            |m| match m {
                // SAFETY: the offset is 0.
                0 => unsafe { source.load([0; 3]) },
                _ => self.values[m - 1],
            },
        );
        each::<WIDEST>(
            #[inline(always)]
            |order| {
                if order < S::RADIUS {
                    next.diagonals[order] = array(
                        #[inline(always)]
                        |axis| {
                            let sums = &self.diagonals[order][axis];
                            // SAFETY: the half-width is at most the radius.
                            unsafe { add_plane(sums, source, order + 1, Direction::ALL[axis]) }
                        },
                    );
                }
            },
        );
        next
    }
}

/// Gives each plane ahead this plane's term, and moves the sums up by one.
///
/// # Safety
///
/// `width` may be at most the source's radius.
#[inline(always)]
unsafe fn add_plane<T: Real>(
    sums: &[T; WIDEST],
    source: impl FieldReader<T>,
    width: usize,
    along: Direction,
) -> [T; WIDEST] {
    array(
        #[inline(always)]
        |index| {
            let m = index + 1;
            if m > width {
                return T::ZERO;
            }
            // SAFETY: `m` is at most the width.
            let term = unsafe {
                source.load(offset(along, m as i32, Z, 0))
                    - source.load(offset(along, -(m as i32), Z, 0))
            };
            differences::second(width).accumulate(m, term, sums[m % WIDEST])
        },
    )
}
