//! The tables of a transform, and the loops that follow them.

use core::ptr::null;

use super::butterflies::{butterfly, each};
use super::lanes::{Complex, Lanes};
use crate::expression::Divisor;

/// The radix of a stage that mixes pairs.
pub const MIX: u32 = 1;

/// One pass over a work row, whose parts touch different points.
///
/// A part is a *butterfly* of `radix` points that lie `span` apart, with a factor for each but the first.
/// Or it is a *mix*, with four factors `a` to `d`: it reads the points `x` and `y` at its first two places,
/// and writes `a x + b ȳ` and `c x̄ + d y` at the other two.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Stage {
    /// 2, 3, 4, 5, 7, 8 or [`MIX`].
    pub radix: u32,
    /// Its parts.
    pub count: u32,
    /// Butterflies that are this many apart have the same factors, which are 1 if this is.
    pub span: Divisor,
    /// Not 0 if the factors go before the butterflies, which undoes the order that the usual stages leave.
    pub is_reversed: u32,
    /// The first of its factors.
    pub factors: u32,
    /// The first of its mixes.
    pub mixes: u32,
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

    /// The same, with the other sign if `flips`.
    #[inline(always)]
    pub fn negated(self, flips: bool) -> Self {
        Self(self.0 ^ u32::from(flips) << 1)
    }

    /// The point.
    #[inline(always)]
    pub fn point(self) -> u32 {
        self.0 >> 2
    }

    /// The address of its part, in a row whose points lie `pitch` apart.
    #[inline(always)]
    fn in_row<V: Lanes>(self, row: *mut Complex<V>, pitch: u32) -> *mut V {
        row.cast::<V>()
            .wrapping_add((2 * self.point() * pitch + (self.0 & 1)) as usize)
    }

    #[inline(always)]
    fn signed<V: Lanes>(self, value: V) -> V {
        if self.0 & 2 == 0 {
            value
        } else {
            value.negated()
        }
    }

    /// # Safety
    ///
    /// The row has its point, which nothing else touches meanwhile.
    #[inline(always)]
    pub unsafe fn put<V: Lanes>(self, row: *mut Complex<V>, pitch: u32, value: V) {
        // SAFETY: the caller's promise.
        unsafe { self.in_row(row, pitch).write(self.signed(value)) }
    }

    /// # Safety
    ///
    /// The row has its point, which nothing writes meanwhile.
    #[inline(always)]
    pub unsafe fn get<V: Lanes>(self, row: *mut Complex<V>, pitch: u32) -> V {
        // SAFETY: the caller's promise.
        self.signed(unsafe { self.in_row(row, pitch).read() })
    }
}

/// One kind of transform at one length.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Recipe<T: Lanes> {
    /// In their order.
    pub stages: *const Stage,
    /// Those of all stages.
    pub factors: *const Complex<T>,
    /// The places of each mix.
    pub mixes: *const [u32; 4],
    /// The two places of each real input, which may be the same. A complex input goes to the point of its
    /// index.
    pub sources: *const [Place; 2],
    /// The place of each result.
    pub results: *const Place,
    /// Multiplies each result.
    pub scale: T,
    /// How many stages there are.
    pub stage_count: u32,
    /// The points of a work row.
    pub points: u32,
    /// Not 0 if those must be 0 before the inputs are placed.
    pub clears: u32,
    /// Not 0 if the results are real, and else they are whole points.
    pub gives_reals: u32,
}

impl<T: Lanes> Recipe<T> {
    /// One with no tables.
    pub fn empty() -> Self {
        Self {
            stages: null(),
            factors: null(),
            mixes: null(),
            sources: null(),
            results: null(),
            scale: T::zero(),
            stage_count: 0,
            points: 0,
            clears: 0,
            gives_reals: 0,
        }
    }

    /// Runs every `step`-th part of a stage from the `first` on, in a row whose points lie `pitch` apart.
    ///
    /// # Safety
    ///
    /// The tables are whole, the stage is among them, and nothing else touches the points of those parts.
    #[inline(always)]
    pub unsafe fn run<V: Lanes<Real = T>>(
        &self,
        stage: u32,
        row: *mut Complex<V>,
        pitch: u32,
        parts: [u32; 2],
    ) {
        // SAFETY: the caller's promise.
        unsafe {
            let stage = self.stages.add(stage as usize).read();
            let factors = self.factors.add(stage.factors as usize);
            match stage.radix {
                8 => butterflies::<V, 8>(&stage, factors, row, pitch, parts),
                4 => butterflies::<V, 4>(&stage, factors, row, pitch, parts),
                2 => butterflies::<V, 2>(&stage, factors, row, pitch, parts),
                3 => butterflies::<V, 3>(&stage, factors, row, pitch, parts),
                5 => butterflies::<V, 5>(&stage, factors, row, pitch, parts),
                7 => butterflies::<V, 7>(&stage, factors, row, pitch, parts),
                _ => mix(
                    &stage,
                    (factors, self.mixes.wrapping_add(stage.mixes as usize)),
                    row,
                    pitch,
                    parts,
                ),
            }
        }
    }
}

#[inline(always)]
unsafe fn butterflies<V: Lanes, const R: usize>(
    stage: &Stage,
    factors: *const Complex<V::Real>,
    row: *mut Complex<V>,
    pitch: u32,
    [mut number, step]: [u32; 2],
) {
    let span = stage.span.get();
    while number < stage.count {
        let (group, within) = stage.span.split(number);
        let first = (group * span * R as u32 + within) * pitch;
        let point = |k: usize| row.wrapping_add((first + k as u32 * span * pitch) as usize);
        let own = factors.wrapping_add(within as usize * (R - 1));
        let mut x = [Complex::new(V::zero(), V::zero()); 8];
        // SAFETY: the promise to `run`.
        unsafe {
            each!(k in 0..R => x[k] = point(k).read());
            if span > 1 && stage.is_reversed != 0 {
                each!(k in 1..R => x[k] = x[k].turned(own.add(k - 1).read()));
            }
            butterfly::<V, R>(&mut x);
            if span > 1 && stage.is_reversed == 0 {
                each!(k in 1..R => x[k] = x[k].turned(own.add(k - 1).read()));
            }
            each!(k in 0..R => point(k).write(x[k]));
        }
        number += step;
    }
}

#[inline(always)]
unsafe fn mix<V: Lanes>(
    stage: &Stage,
    (factors, mixes): (*const Complex<V::Real>, *const [u32; 4]),
    row: *mut Complex<V>,
    pitch: u32,
    [mut number, step]: [u32; 2],
) {
    while number < stage.count {
        // SAFETY: the promise to `run`.
        unsafe {
            let places = mixes.add(number as usize).read();
            let point = |k: usize| row.add((places[k] * pitch) as usize);
            let [a, b, c, d] = factors
                .cast::<[Complex<V::Real>; 4]>()
                .add(number as usize)
                .read();
            let (x, y) = (point(0).read(), point(1).read());
            point(3).write(x.conjugate().turned(c) + y.turned(d));
            point(2).write(x.turned(a) + y.conjugate().turned(b));
        }
        number += step;
    }
}
