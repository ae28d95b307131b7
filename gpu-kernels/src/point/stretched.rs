//! Points of a grid with a stretched axis, whose positions and weights come from a table for each axis.

use super::differences::WIDEST;
use super::direct::read;
use super::launch::Neighbourhood;
use super::local::{FieldReader, Probe, offset};
use super::sealed::Sealed;
use super::unroll::{array, each};
use super::{Direction, LocalField, Point, Vector, X, Y, Z};
use crate::Real;

/// Neighbouring columns of an axis's table. A stencil has one for the difference between each of its
/// points and the one before.
#[derive(Clone, Copy)]
pub enum Column {
    /// The coordinate.
    Position,
    /// The local spacing.
    Width,
    /// The first derivative of this half-width.
    First(usize),
    /// The second derivative of this half-width.
    Second(usize),
    /// [`UPWIND`](Self::UPWIND) over the width.
    Upwind,
}

impl Column {
    /// In the order of the table.
    pub const ALL: [Self; 11] = {
        use Column::*;
        [
            Position,
            Width,
            First(1),
            First(2),
            First(3),
            First(4),
            Second(1),
            Second(2),
            Second(3),
            Second(4),
            Upwind,
        ]
    };

    /// The sixth difference over 60.
    pub const UPWIND: [f64; 6] = [
        -1.0 / 60.0,
        5.0 / 60.0,
        -10.0 / 60.0,
        10.0 / 60.0,
        -5.0 / 60.0,
        1.0 / 60.0,
    ];

    /// The number of columns before it.
    #[inline(always)]
    const fn start(self) -> usize {
        const STENCILS: usize = WIDEST * (WIDEST + 1);
        match self {
            Self::Position => 0,
            Self::Width => 1,
            Self::First(width) => 2 + width * (width - 1),
            Self::Second(width) => 2 + STENCILS + width * (width - 1),
            Self::Upwind => 2 + 2 * STENCILS,
        }
    }
}

/// Where the table of one axis lies. It has a row for each of a rank's points.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct AxisTable<T> {
    /// The first value of the first column.
    pub first: *const T,
    /// From one column to the next.
    pub pitch: isize,
}

impl<T> AxisTable<T> {
    /// That of an axis which the grid lacks, or of any if none is stretched.
    pub const NONE: Self = Self {
        first: core::ptr::null(),
        pitch: 0,
    };
}

/// One row of each table.
#[derive(Clone, Copy)]
struct Rows<'a, T> {
    tables: &'a [AxisTable<T>; 3],
    index: [u32; 3],
}

impl<T: Real> Rows<'_, T> {
    /// Value `k` of `column`, which has that many, or `absent` along an axis that the grid lacks.
    #[inline(always)]
    fn get(self, axis: usize, column: Column, k: usize, absent: T) -> T {
        let AxisTable { first, pitch } = self.tables[axis];
        if first.is_null() {
            return absent;
        }
        // SAFETY: in a valid launch, a table has all columns, and a row for each point.
        unsafe {
            read(first.offset((column.start() + k) as isize * pitch + self.index[axis] as isize))
        }
    }
}

/// The [`Point`] on a stretched grid.
pub(super) struct Stretched<'a, T, S, const N: usize, const AUX: usize>(
    pub(super) &'a Neighbourhood<'a, T, S, N, AUX>,
);

impl<T: Real, S: FieldReader<T>, const N: usize, const AUX: usize> Stretched<'_, T, S, N, AUX> {
    #[inline(always)]
    fn rows(&self) -> Rows<'_, T> {
        Rows {
            tables: &self.0.sweep.tables,
            index: self.0.index,
        }
    }

    #[inline(always)]
    fn weighted<const K: usize>(&self, sources: &[S; K]) -> [Weighted<'_, T, S, 0>; K] {
        let probes = self.0.probes(sources);
        array(
            #[inline(always)]
            |index| Weighted {
                probe: probes[index],
                rows: self.rows(),
            },
        )
    }
}

impl<T, S, const N: usize, const AUX: usize> Sealed for Stretched<'_, T, S, N, AUX> {}

impl<T: Real, S: FieldReader<T>, const N: usize, const AUX: usize> Point<T, N, AUX>
    for Stretched<'_, T, S, N, AUX>
{
    #[inline(always)]
    fn fields(&self) -> [impl LocalField<T>; N] {
        self.weighted(&self.0.fields)
    }

    #[inline(always)]
    fn aux(&self) -> [impl LocalField<T>; AUX] {
        self.weighted(&self.0.aux)
    }

    #[inline(always)]
    fn position(&self) -> Vector<T> {
        Vector(array(|axis| {
            self.rows().get(axis, Column::Position, 0, T::ZERO)
        }))
    }

    #[inline(always)]
    fn spacing(&self) -> Vector<T> {
        Vector(array(|axis| {
            self.rows().get(axis, Column::Width, 0, T::INFINITY)
        }))
    }

    #[inline(always)]
    fn global_index(&self) -> [usize; 3] {
        self.0.global_index()
    }

    #[inline(always)]
    fn time(&self) -> T {
        self.0.time()
    }
}

/// The [`LocalField`] on a stretched grid.
#[derive(Clone, Copy)]
struct Weighted<'a, T, S, const ORDER: usize> {
    probe: Probe<'a, T, S, ORDER>,
    rows: Rows<'a, T>,
}

impl<T: Real, S: FieldReader<T>, const ORDER: usize> Weighted<'_, T, S, ORDER> {
    const WIDTH: usize = Probe::<T, S, ORDER>::WIDTH;

    /// The stencil of `column` over the `value` of each point up to `width` away.
    #[inline(always)]
    fn sum(self, along: Direction, column: Column, width: usize, value: impl Fn(i32) -> T) -> T {
        let (mut sum, mut before) = (T::ZERO, value(-(width as i32)));
        each::<{ 2 * WIDEST }>(
            #[inline(always)]
            |k| {
                if k < 2 * width {
                    let next = value(k as i32 + 1 - width as i32);
                    let weight = self.rows.get(along as usize, column, k, T::ZERO);
                    (sum, before) = (weight.mul_add(next - before, sum), next);
                }
            },
        );
        sum
    }

    #[inline(always)]
    fn on_line(self, along: Direction, column: Column, width: usize) -> T {
        self.sum(
            along,
            column,
            width,
            #[inline(always)]
            |m| self.probe.along(along, m),
        )
    }

    /// The first derivative along `a` of that along `b`. The outer loop is left to the compiler, since
    /// unrolling it at every use makes large equations slow to compile.
    #[inline(always)]
    fn nested(self, [a, b]: [Direction; 2]) -> T {
        let (width, column) = (Self::WIDTH as i32, Column::First(Self::WIDTH));
        let mut sum = T::ZERO;
        for m in 0..2 * width {
            let inner = self.sum(
                b,
                column,
                Self::WIDTH,
                #[inline(always)]
                |n| {
                    // SAFETY: the directions differ, and no distance is larger than the width.
                    let at = |m| unsafe { self.probe.source.load(offset(a, m - width, b, n)) };
                    at(m + 1) - at(m)
                },
            );
            sum = self
                .rows
                .get(a as usize, column, m as usize, T::ZERO)
                .mul_add(inner, sum);
        }
        sum
    }
}

impl<T, S, const ORDER: usize> Sealed for Weighted<'_, T, S, ORDER> {}

impl<T: Real, S: FieldReader<T>, const ORDER: usize> LocalField<T> for Weighted<'_, T, S, ORDER> {
    #[inline(always)]
    fn value(self) -> T {
        self.probe.value()
    }

    #[inline(always)]
    #[cfg_attr(not(target_arch = "nvptx64"), track_caller)]
    fn at(self, offset: [i32; 3]) -> T {
        self.probe.at(offset)
    }

    #[inline(always)]
    fn d1(self, along: Direction) -> T {
        self.on_line(along, Column::First(Self::WIDTH), Self::WIDTH)
    }

    #[inline(always)]
    fn d2(self, along: Direction) -> T {
        self.on_line(along, Column::Second(Self::WIDTH), Self::WIDTH)
    }

    #[inline(always)]
    fn laplacian(self) -> T {
        self.d2(X) + self.d2(Y) + self.d2(Z)
    }

    #[inline(always)]
    fn d_mixed(self, a: Direction, b: Direction) -> T {
        if a == b {
            return self.d2(a);
        }
        self.nested(if (a as usize) < b as usize {
            [a, b]
        } else {
            [b, a]
        })
    }

    #[inline(always)]
    fn upwind(self, along: Direction) -> T {
        const { assert!(S::RADIUS >= 3, "upwinding needs a RADIUS of at least 3") };
        self.on_line(along, Column::Upwind, 3)
    }

    #[inline(always)]
    fn with_order<const NEW: usize>(self) -> impl LocalField<T> {
        Weighted {
            probe: self.probe.of_order::<NEW>(),
            rows: self.rows,
        }
    }
}
