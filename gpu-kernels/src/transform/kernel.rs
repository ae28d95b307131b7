//! The threads of the kernel that `entry.rs` describes.

use super::butterflies::each;
use super::entry::{Side, Transform};
use super::lanes::{Complex, Lanes};
use super::row::{Pitched, Place, Row};
use super::stages::Stage;
use crate::clock::Clock;
use crate::expression::RANK;
use crate::holes::{TransformConstant, TransformPart, constant, hole_marker};
use crate::{Real, arch, entry};

/// The accesses to global memory that a thread has in flight.
const BATCH: usize = 8;

/// A row of a tile, which has 2 to the power of `transform.tile` of them.
trait TileRow<T: Lanes>: Row<T> {
    const IS_LONG: bool;

    fn of(transform: &Transform<T>, line: u32) -> Self;
}

/// A row in shared memory.
#[derive(Clone, Copy)]
struct Shared {
    line: u32,
    /// The logarithm of the lines in its tile.
    tile: u32,
}

impl Shared {
    /// Where a `T` lies that is this part of a point, or all of it.
    #[inline(always)]
    fn byte<V: Lanes, T>(self, point: u32, part: u32) -> u32 {
        let size = size_of::<Complex<V>>() as u32;
        let mut line = self.line;
        if constant!(TransformConstant::IsShuffled) != 0 {
            // Points that follow each other then lie in different banks, also with their digits reversed.
            line ^= (point ^ point >> 3 ^ point >> 6) & ((1 << self.tile) - 1);
        }
        point * (size << self.tile) + line * size + part * size_of::<T>() as u32
    }
}

impl<V: Lanes> Row<V> for Shared {
    #[inline(always)]
    unsafe fn read<T: Copy>(self, point: u32, part: u32) -> T {
        // SAFETY: the caller's promise.
        unsafe { arch::shared_value(self.byte::<V, T>(point, part)) }
    }

    #[inline(always)]
    unsafe fn write<T: Copy>(self, point: u32, part: u32, value: T) {
        // SAFETY: the caller's promise.
        unsafe { arch::set_shared_value(self.byte::<V, T>(point, part), value) }
    }
}

impl<T: Lanes> TileRow<T> for Shared {
    const IS_LONG: bool = false;

    #[inline(always)]
    fn of(transform: &Transform<T>, line: u32) -> Self {
        Self {
            line,
            tile: transform.tile,
        }
    }
}

impl<T: Lanes> TileRow<T> for Pitched<T> {
    const IS_LONG: bool = true;

    #[inline(always)]
    fn of(transform: &Transform<T>, line: u32) -> Self {
        let earlier =
            (arch::block_idx()[0] as usize * transform.recipe.points as usize) << transform.tile;
        Self(
            transform.rows.wrapping_add(earlier + line as usize),
            1 << transform.tile,
        )
    }
}

/// What one thread takes of a tile: every `step`-th value of one line, from the `first` on.
#[derive(Clone, Copy)]
struct Share {
    line: u32,
    first: u32,
    step: u32,
}

impl<T: Real + Lanes<Real = T>> Transform<T> {
    /// This thread's, if 2 to the power of `run` neighbours take one line.
    #[inline(always)]
    fn share(&self, run: u32) -> Share {
        let (threads, low) = (arch::block_dim()[0], |number: u32, bits: u32| {
            number & ((1 << bits) - 1)
        });
        let thread = arch::block_idx()[1] * threads + arch::thread_idx()[0];
        Share {
            line: low(thread >> run, self.tile),
            first: thread >> (run + self.tile) << run | low(thread, run),
            step: arch::grid_dim()[1] * threads >> self.tile,
        }
    }

    /// Its share of a side, with the index of its line and the address of that. The share is empty if the
    /// line only fills the tile.
    #[inline(always)]
    fn share_of(&self, side: &Side<T>) -> (Share, [i64; RANK], *mut T) {
        let share = self.share(side.run);
        let (mut rest, mut at, mut start) = (
            (arch::block_idx()[0] << self.tile) + share.line,
            [0; RANK],
            side.origin,
        );
        each!(axis in 1..RANK => if axis == 1 || rest != 0 {
            let index;
            (rest, index) = self.lines[axis - 1].split(rest);
            at[axis] = index.into();
            start = start.wrapping_offset((at[axis] * side.strides[axis]) as isize);
        });
        let first = if rest == 0 && at[1] < self.width.into() {
            share.first
        } else {
            side.len
        };
        (Share { first, ..share }, at, start)
    }

    /// The stage of this number. To index the parameter itself would copy all of it to local memory.
    #[inline(always)]
    unsafe fn stage(number: u32) -> Stage {
        let (mut words, byte) = (
            [0_u32; 8],
            core::mem::offset_of!(Self, stages) + number as usize * size_of::<Stage>(),
        );
        const _: TransformPart = TransformPart::Words;
        // SAFETY: the caller gives the number of a stage, and all of a stage is `u32`s.
        unsafe {
            core::arch::asm!(
                concat!(hole_marker!(), " Words {} {} {} {} {} {} {} {} {};"),
                out(reg32) words[0],
                out(reg32) words[1],
                out(reg32) words[2],
                out(reg32) words[3],
                out(reg32) words[4],
                out(reg32) words[5],
                out(reg32) words[6],
                out(reg32) words[7],
                in(reg64) byte,
                options(nostack),
            );
            core::mem::transmute::<[u32; 8], Stage>(words)
        }
    }

    /// The host's formula at these indices of the line at `at`.
    #[inline(always)]
    unsafe fn computed(at: &[i64; RANK], indices: [u32; 4]) -> [[f64; 2]; 4] {
        let mut parts = [[0.0_f64; 2]; 4];
        const _: TransformPart = TransformPart::Values;
        // SAFETY: the indices lie in a line that exists, and the host prints loads that are valid there.
        unsafe {
            core::arch::asm!(
                concat!(hole_marker!(), " Values {} {} {} {} {} {} {} {} {} {} {} {} {} {} {} {} {} {};"),
                inout(reg64) parts[0][0],
                inout(reg64) parts[0][1],
                inout(reg64) parts[1][0],
                inout(reg64) parts[1][1],
                inout(reg64) parts[2][0],
                inout(reg64) parts[2][1],
                inout(reg64) parts[3][0],
                inout(reg64) parts[3][1],
                in(reg64) i64::from(indices[0]),
                in(reg64) i64::from(indices[1]),
                in(reg64) i64::from(indices[2]),
                in(reg64) i64::from(indices[3]),
                in(reg64) at[1],
                in(reg64) at[2],
                in(reg64) at[3],
                in(reg64) at[4],
                in(reg64) at[5],
                in(reg64) at[6],
                options(nostack),
            );
        }
        parts
    }

    #[inline(always)]
    unsafe fn place<R: TileRow<T>>(&self) {
        let (
            Share {
                line,
                mut first,
                step,
            },
            at,
            start,
        ) = self.share_of(&self.input);
        let (row, len, is_real) = (
            R::of(self, line),
            self.input.len,
            constant!(TransformConstant::TakesReals) != 0,
        );
        while first < len {
            // Past the end a thread takes its first value again, which costs less than a branch.
            let index = |k: usize| {
                Some(first + k as u32 * step)
                    .filter(|&index| index < len)
                    .unwrap_or(first)
            };
            let from = |k: usize| {
                start.wrapping_offset((i64::from(index(k)) * self.input.strides[0]) as isize)
            };
            let (mut values, mut places) = (
                [Complex::new(T::ZERO, T::ZERO); BATCH],
                [[Place::new(0, 0); 2]; BATCH],
            );
            // SAFETY: each input is this thread's alone, as are its places.
            unsafe {
                if constant!(TransformConstant::IsComputed) != 0 {
                    each!(half in 0..2 => {
                        let k = 4 * half;
                        let parts = Self::computed(&at, [index(k), index(k + 1), index(k + 2), index(k + 3)]);
                        each!(j in 0..4 => values[k + j] = Complex::new(T::from_f64(parts[j][0]), T::from_f64(parts[j][1])));
                    });
                } else if is_real {
                    each!(k in 0..BATCH => values[k].0 = from(k).read());
                } else {
                    each!(k in 0..BATCH => values[k] = from(k).cast::<Complex<T>>().read());
                }
                if is_real {
                    each!(k in 0..BATCH => places[k] = self.recipe.sources.add(index(k) as usize).read());
                    each!(k in 0..BATCH => {
                        row.put(places[k][0], values[k].0);
                        if places[k][1] != places[k][0] {
                            row.put(places[k][1], values[k].0);
                        }
                    });
                } else {
                    each!(k in 0..BATCH => row.set(index(k), values[k]));
                }
            }
            first += BATCH as u32 * step;
        }
    }

    /// Multiplies the modes by the formula.
    #[inline(always)]
    unsafe fn filter<R: TileRow<T>>(&self) {
        let (
            Share {
                line,
                mut first,
                step,
            },
            at,
            _,
        ) = self.share_of(&self.output);
        let (row, len) = (R::of(self, line), self.output.len);
        let is_real = constant!(TransformConstant::TakesReals) != 0;
        while first < len {
            let index = |k: usize| first + k as u32 * step;
            let (mut indices, mut places) = ([0; 4], [Place::new(0, 0); 4]);
            each!(k in 0..4 => indices[k] = index(k).min(len - 1));
            // SAFETY: the recipe has a place for each mode, and each mode is this thread's alone.
            unsafe {
                each!(k in 0..4 => places[k] = self.recipe.results.add((len + indices[k]) as usize).read());
                let factors = Self::computed(&at, indices);
                each!(k in 0..4 => if index(k) < len {
                    row.scale(places[k], is_real, |mode| mode * T::from_f64(factors[k][0]));
                });
            }
            first += 4 * step;
        }
    }

    #[inline(always)]
    unsafe fn pick<R: TileRow<T>>(&self) {
        let (
            Share {
                line,
                mut first,
                step,
            },
            _,
            start,
        ) = self.share_of(&self.output);
        let (row, len, recipe) = (R::of(self, line), self.output.len, &self.recipe);
        while first < len {
            let index = |k: usize| first + k as u32 * step;
            let to = |k: usize| {
                start.wrapping_offset((i64::from(index(k)) * self.output.strides[0]) as isize)
            };
            let (mut values, mut places) = (
                [Complex::new(T::ZERO, T::ZERO); BATCH],
                [Place::new(0, 0); BATCH],
            );
            // SAFETY: the recipe has a place for each result, and each result is this thread's alone.
            unsafe {
                each!(k in 0..BATCH => places[k] = recipe.results.add(index(k).min(len - 1) as usize).read());
                if recipe.gives_reals != 0 {
                    each!(k in 0..BATCH => values[k].0 = row.pick(places[k]) * recipe.scale);
                    each!(k in 0..BATCH => if index(k) < len { to(k).write(values[k].0) });
                } else {
                    each!(k in 0..BATCH => values[k] = row.get(places[k].point()).scaled(recipe.scale));
                    each!(k in 0..BATCH => if index(k) < len { to(k).cast::<Complex<T>>().write(values[k]) });
                }
            }
            first += BATCH as u32 * step;
        }
    }

    #[inline(always)]
    unsafe fn run<R: TileRow<T>>(&self) {
        // SAFETY: the host gives the address of a clock, or 0.
        if unsafe { Clock::is_halted(self.clock) } {
            return;
        }
        let (Share { line, first, step }, recipe) = (self.share(0), &self.recipe);
        let (row, is_due) = (R::of(self, line), |phase: u32| {
            !R::IS_LONG || phase == self.phase
        });
        let end_phase = || {
            if !R::IS_LONG {
                arch::barrier()
            }
        };
        // SAFETY: the rows have room for the tile, and a barrier or a launch ends each phase.
        unsafe {
            if recipe.clears != 0 && is_due(0) {
                let mut point = first;
                while point < recipe.points {
                    row.set(point, Complex::new(T::ZERO, T::ZERO));
                    point += step;
                }
                end_phase();
            }
            if is_due(1) {
                self.place::<R>();
            }
            end_phase();
            for stage in 0..self.stage_count {
                let filters = constant!(TransformConstant::IsFilter) != 0 && stage == recipe.filter;
                if is_due(2 + stage) {
                    if filters {
                        self.filter::<R>()
                    } else {
                        recipe.run(&Self::stage(stage), row, [first, step])
                    }
                }
                end_phase();
            }
            if is_due(2 + self.stage_count) {
                self.pick::<R>();
            }
        }
    }
}

macro_rules! entries {
    ($($name:ident: $T:ty, $Row:ty;)*) => {$(
        // SAFETY: the launch passes whole tables, and memory for all that they and the sides address.
        entry!($name, |transform: &Transform<$T>| unsafe { transform.run::<$Row>() });
    )*};
}

entries! {
    transform_f32: f32, Shared;
    transform_long_f32: f32, Pitched<f32>;
    transform_f64: f64, Shared;
    transform_long_f64: f64, Pitched<f64>;
}
