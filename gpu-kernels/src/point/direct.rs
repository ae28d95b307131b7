//! Points that read their neighbours straight from the fields.

use core::marker::PhantomData;

use super::Equations;
use super::launch::{Neighbourhood, PointArgs};
use super::local::FieldReader;
use super::unroll::array;
use crate::Real;

#[cfg(target_arch = "nvptx64")]
pub(super) use super::gpu::memory::load_constant as read;
#[cfg(not(target_arch = "nvptx64"))]
pub(super) use core::ptr::read;

/// The distance in elements to the point at `offset`.
#[inline]
pub(super) fn distance(offset: [i32; 3], strides: [isize; 3]) -> isize {
    let [x, y, z] = offset;
    x as isize + y as isize * strides[1] + z as isize * strides[2]
}

/// Carries the radius of the equations `E` to a source.
pub(super) struct RadiusOf<E, const N: usize, const AUX: usize, const OUT: usize>(PhantomData<E>);

/// A radius as a type.
pub(super) trait Radius<T> {
    const RADIUS: usize;
}

impl<T: Real, E: Equations<T, N, AUX, OUT>, const N: usize, const AUX: usize, const OUT: usize>
    Radius<T> for RadiusOf<E, N, AUX, OUT>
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

impl<T: Real, R: Radius<T>> FieldReader<T> for Direct<T, R> {
    const RADIUS: usize = R::RADIUS;

    #[inline]
    unsafe fn load(self, offset: [i32; 3]) -> T {
        // SAFETY: the launch is valid, and the offset is within the radius.
        unsafe { read(self.centre.offset(distance(offset, self.strides))) }
    }
}

impl<T: Real, E: Equations<T, N, AUX, OUT>, const N: usize, const AUX: usize, const OUT: usize>
    PointArgs<E, T, N, AUX, OUT>
{
    /// The first interior point of a field or, counting on, of a read-only one.
    #[inline(always)]
    pub(super) fn input(&self, index: usize) -> *const T {
        if index < N {
            self.fields[index]
        } else {
            self.aux[index - N]
        }
    }

    /// The point `index`, whose value in each input is at `centre` of that input's number.
    ///
    /// # Safety
    ///
    /// With these `strides`, it must be possible to read `RADIUS` points around each centre.
    #[inline(always)]
    pub(super) unsafe fn direct_site(
        &self,
        index: [u32; 3],
        centre: impl Fn(usize) -> *const T,
        strides: [isize; 3],
    ) -> Neighbourhood<'_, T, Direct<T, RadiusOf<E, N, AUX, OUT>>, N, AUX> {
        let source = |input| Direct {
            centre: centre(input),
            strides,
            radius: PhantomData,
        };
        Neighbourhood {
            sweep: &self.sweep,
            index,
            fields: array(source),
            aux: array(|field| source(N + field)),
        }
    }
}
