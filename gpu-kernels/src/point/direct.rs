//! Points that read their neighbours straight from the fields.

use core::marker::PhantomData;

use super::Equations;
use super::launch::{Launch, Site};
use super::local::Source;
use super::unroll::array;
use crate::Real;

/// The distance in elements to the point at `offset`.
#[inline(always)]
pub(super) fn distance(offset: [i32; 3], strides: [isize; 3]) -> isize {
    let [x, y, z] = offset;
    x as isize + y as isize * strides[1] + z as isize * strides[2]
}

/// Carries the radius of the equations `E` to a source.
pub(super) struct Reach<E, const N: usize, const AUX: usize, const OUT: usize>(PhantomData<E>);

/// A radius as a type.
pub(super) trait Radius<T> {
    const RADIUS: usize;
}

impl<T: Real, E: Equations<T, N, AUX, OUT>, const N: usize, const AUX: usize, const OUT: usize>
    Radius<T> for Reach<E, N, AUX, OUT>
{
    const RADIUS: usize = E::RADIUS;
}

/// A point of a field in memory that the launch does not write.
pub(super) struct Direct<T, R> {
    centre: *const T,
    strides: [isize; 3],
    radius: PhantomData<R>,
}

impl<T, R> Clone for Direct<T, R> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T, R> Copy for Direct<T, R> {}

impl<T: Real, R: Radius<T>> Source<T> for Direct<T, R> {
    const RADIUS: usize = R::RADIUS;

    #[inline(always)]
    unsafe fn load(self, offset: [i32; 3]) -> T {
        #[cfg(target_arch = "nvptx64")]
        use super::gpu::memory::load_constant as read;
        #[cfg(not(target_arch = "nvptx64"))]
        use core::ptr::read;

        // SAFETY: the launch is valid, and the offset is within the radius.
        unsafe { read(self.centre.offset(distance(offset, self.strides))) }
    }
}

impl<T: Real, E: Equations<T, N, AUX, OUT>, const N: usize, const AUX: usize, const OUT: usize>
    Launch<E, T, N, AUX, OUT>
{
    /// The point `index`, which lies `place` elements after the first interior point.
    ///
    /// # Safety
    ///
    /// The launch must be valid, `strides` must be its own, and the point one of its sweep.
    #[inline(always)]
    pub(super) unsafe fn direct_site(
        &self,
        index: [u32; 3],
        place: isize,
        strides: [isize; 3],
    ) -> Site<'_, T, Direct<T, Reach<E, N, AUX, OUT>>, N, AUX> {
        let source = |field: *const T| Direct {
            // SAFETY: the point is in the field.
            centre: unsafe { field.offset(place) },
            strides,
            radius: PhantomData,
        };
        Site {
            sweep: &self.sweep,
            index,
            fields: array(|field| source(self.fields[field])),
            aux: array(|field| source(self.aux[field])),
        }
    }
}
