//! Work rows, and the places in them.

use super::lanes::{Complex, Lanes};

/// The memory of a work row. All its functions need the point to exist, and no other thread to write it meanwhile.
#[expect(missing_docs, reason = "the trait says it")]
pub trait Row<V: Lanes>: Copy {
    /// Reads a whole point, or one part of it.
    unsafe fn read<T: Copy>(self, point: u32, part: u32) -> T;
    unsafe fn write<T: Copy>(self, point: u32, part: u32, value: T);

    #[inline(always)]
    unsafe fn get(self, point: u32) -> Complex<V> {
        // SAFETY: the caller's promise.
        unsafe { self.read(point, 0) }
    }

    #[inline(always)]
    unsafe fn set(self, point: u32, value: Complex<V>) {
        // SAFETY: the caller's promise.
        unsafe { self.write(point, 0, value) }
    }

    #[inline(always)]
    unsafe fn pick(self, place: Place) -> V {
        // SAFETY: the caller's promise.
        place.signed(unsafe { self.read(place.point(), place.0 & 1) })
    }

    #[inline(always)]
    unsafe fn put(self, place: Place, value: V) {
        // SAFETY: the caller's promise.
        unsafe { self.write(place.point(), place.0 & 1, place.signed(value)) }
    }

    /// Applies a product to the real number at `place`, or else to both parts of its point.
    #[inline(always)]
    unsafe fn scale(self, place: Place, is_real: bool, product: impl Fn(V) -> V) {
        // SAFETY: the caller's promise.
        unsafe {
            if is_real {
                self.write(
                    place.point(),
                    place.0 & 1,
                    product(self.read(place.point(), place.0 & 1)),
                );
            } else {
                let value = self.get(place.point());
                self.set(
                    place.point(),
                    Complex::new(product(value.0), product(value.1)),
                );
            }
        }
    }
}

/// The first point of a row, and how far apart its points lie.
#[derive(Clone, Copy)]
pub struct Pitched<V: Lanes>(pub *mut Complex<V>, pub usize);

impl<V: Lanes> Row<V> for Pitched<V> {
    #[inline(always)]
    unsafe fn read<T: Copy>(self, point: u32, part: u32) -> T {
        // SAFETY: the caller's promise.
        unsafe {
            self.0
                .add(point as usize * self.1)
                .cast::<T>()
                .add(part as usize)
                .read()
        }
    }

    #[inline(always)]
    unsafe fn write<T: Copy>(self, point: u32, part: u32, value: T) {
        // SAFETY: the caller's promise.
        unsafe {
            self.0
                .add(point as usize * self.1)
                .cast::<T>()
                .add(part as usize)
                .write(value)
        }
    }
}

/// A part of a point of a work row, and whether a real number is negated on its way there or from there.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(transparent)]
pub struct Place(u32);

impl Place {
    /// Part 0 or 1 of a point.
    #[inline(always)]
    pub fn new(point: u32, part: u32) -> Self {
        Self(point << 2 | part)
    }

    /// The same, with the other sign.
    #[inline(always)]
    pub fn negated(self) -> Self {
        Self(self.0 ^ 2)
    }

    /// The point.
    #[inline(always)]
    pub fn point(self) -> u32 {
        self.0 >> 2
    }

    #[inline(always)]
    fn signed<V: Lanes>(self, value: V) -> V {
        value.signed(self.0 & 2 != 0)
    }
}
