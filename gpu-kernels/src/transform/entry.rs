//! The kernel that transforms all lines along the first axis of a box.
//!
//! A block takes a *tile* of neighbouring lines, whose work rows it interleaves in shared memory. The rows
//! of *long* lines lie in global memory instead. Then many blocks share a tile, and each launch is one
//! *phase*: to clear the rows, to place the inputs, to run a stage, or to pick the results.

use super::lanes::{Complex, Lanes};
use super::stages::Recipe;
use crate::expression::{Divisor, RANK};

/// The names of the entries, for `f32` and for `f64`.
pub const ENTRIES: [&str; 2] = ["transform_f32", "transform_f64"];

/// The inputs or the results of all lines.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Side<T> {
    /// The first. Complex ones are aligned as a [`Complex`] is.
    pub origin: *mut T,
    /// In floats.
    pub strides: [i64; RANK],
    /// Those of one line.
    pub len: u32,
    /// The logarithm of the neighbouring threads that take neighbours in a line, before the next line.
    pub run: u32,
}

/// The parameter of the kernel.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Transform<T: Lanes> {
    /// What is done to each line.
    pub recipe: Recipe<T>,
    /// Its origin and its strides are unused if a hole computes the inputs.
    pub input: Side<T>,
    /// It may be where the inputs lie.
    pub output: Side<T>,
    /// The lines along each other axis. The first may be rounded up from `width`, so that tiles are aligned.
    pub lines: [Divisor; RANK - 1],
    /// The lines that the first of those axes has.
    pub width: u32,
    /// The logarithm of the lines in a tile.
    pub tile: u32,
    /// The work rows of long lines.
    pub rows: *mut Complex<T>,
    /// The phase that this launch of long lines runs.
    pub phase: u32,
    /// The address of a [`Clock`](crate::clock::Clock) that can halt it, or 0.
    pub clock: usize,
}

#[cfg(all(target_arch = "nvptx64", feature = "entries"))]
mod kernel {
    use super::{Complex, Lanes, RANK, Side, Transform};
    use crate::clock::Clock;
    use crate::holes::{TransformConstant, TransformPart, constant, hole_marker};
    use crate::transform::Place;
    use crate::transform::butterflies::each;
    use crate::{Real, arch, entry};

    /// The accesses to global memory that a thread has in flight.
    const BATCH: usize = 8;

    /// The threads that share a tile.
    #[derive(Clone, Copy)]
    struct Crew<T: Lanes> {
        thread: u32,
        threads: u32,
        rows: *mut Complex<T>,
    }

    /// What one thread reads or writes: every `step`-th value of one line, from the `first` on.
    struct Share<T: Lanes> {
        at: [i64; RANK],
        line: *mut T,
        row: *mut Complex<T>,
        first: u32,
        step: u32,
    }

    impl<T: Real + Lanes<Real = T>> Transform<T> {
        #[inline(always)]
        fn share(&self, side: &Side<T>, crew: Crew<T>) -> Share<T> {
            let low = |number: u32, bits: u32| number & ((1 << bits) - 1);
            let own = low(crew.thread >> side.run, self.tile);
            let (mut rest, mut at, mut line) = (
                (arch::block_idx()[0] << self.tile) + own,
                [0; RANK],
                side.origin,
            );
            each!(axis in 1..RANK => {
                let index;
                (rest, index) = self.lines[axis - 1].split(rest);
                at[axis] = index.into();
                line = line.wrapping_offset((at[axis] * side.strides[axis]) as isize);
            });
            let first =
                crew.thread >> (side.run + self.tile) << side.run | low(crew.thread, side.run);
            let exists = rest == 0 && at[1] < self.width.into();
            Share {
                at,
                line,
                row: crew.rows.wrapping_add(own as usize),
                first: if exists { first } else { side.len },
                step: crew.threads >> self.tile,
            }
        }

        #[inline(always)]
        unsafe fn input(&self, share: &Share<T>, index: u32, is_real: bool) -> Complex<T> {
            let address = share
                .line
                .wrapping_offset((i64::from(index) * self.input.strides[0]) as isize);
            let (at, mut parts) = (&share.at, [0.0_f64; 2]);
            // SAFETY: the index lies in a line that exists, and the host prints loads that are valid there.
            unsafe {
                if constant!(TransformConstant::IsComputed) == 0 {
                    return if is_real {
                        Complex::new(address.read(), T::ZERO)
                    } else {
                        address.cast::<Complex<T>>().read()
                    };
                }
                const _: TransformPart = TransformPart::Input;
                core::arch::asm!(
                    concat!(hole_marker!(), " Input {} {} {} {} {} {} {} {} {};"),
                    inout(reg64) parts[0],
                    inout(reg64) parts[1],
                    in(reg64) i64::from(index),
                    in(reg64) at[1],
                    in(reg64) at[2],
                    in(reg64) at[3],
                    in(reg64) at[4],
                    in(reg64) at[5],
                    in(reg64) at[6],
                    options(nostack),
                );
            }
            Complex::new(T::from_f64(parts[0]), T::from_f64(parts[1]))
        }

        #[inline(always)]
        unsafe fn place(&self, crew: Crew<T>) {
            let (share, len, pitch) = (
                self.share(&self.input, crew),
                self.input.len,
                1 << self.tile,
            );
            let (mut first, is_real) = (share.first, constant!(TransformConstant::TakesReals) != 0);
            while first < len {
                // Past the end a thread takes its first value again, which costs less than a branch.
                let index = |k: usize| {
                    Some(first + k as u32 * share.step)
                        .filter(|&index| index < len)
                        .unwrap_or(first)
                };
                let (mut values, mut places) = (
                    [Complex::new(T::ZERO, T::ZERO); BATCH],
                    [[Place::new(0, 0); 2]; BATCH],
                );
                // SAFETY: each input is this thread's alone, as are its places.
                unsafe {
                    each!(k in 0..BATCH => values[k] = self.input(&share, index(k), is_real));
                    if is_real {
                        each!(k in 0..BATCH => places[k] = self.recipe.sources.add(index(k) as usize).read());
                        each!(k in 0..BATCH => {
                            places[k][0].put(share.row, pitch, values[k].0);
                            if places[k][1] != places[k][0] {
                                places[k][1].put(share.row, pitch, values[k].0);
                            }
                        });
                    } else {
                        each!(k in 0..BATCH => share.row.add((index(k) * pitch) as usize).write(values[k]));
                    }
                }
                first += BATCH as u32 * share.step;
            }
        }

        #[inline(always)]
        unsafe fn pick(&self, crew: Crew<T>) {
            let (share, recipe, pitch) =
                (self.share(&self.output, crew), &self.recipe, 1 << self.tile);
            let (mut first, len) = (share.first, self.output.len);
            while first < len {
                let (index, mut places) = (
                    |k: usize| first + k as u32 * share.step,
                    [Place::new(0, 0); BATCH],
                );
                // SAFETY: the recipe has a place for each result, and each result is this thread's alone.
                unsafe {
                    each!(k in 0..BATCH => places[k] = recipe.results.add(index(k).min(len - 1) as usize).read());
                    each!(k in 0..BATCH => if index(k) < len {
                        let to = share.line.offset((i64::from(index(k)) * self.output.strides[0]) as isize);
                        if recipe.gives_reals != 0 {
                            to.write(places[k].get(share.row, pitch) * recipe.scale);
                        } else {
                            let value = share.row.add((places[k].point() * pitch) as usize).read();
                            to.cast::<Complex<T>>().write(value.scaled(recipe.scale));
                        }
                    });
                }
                first += BATCH as u32 * share.step;
            }
        }

        #[inline(always)]
        unsafe fn run(&self) {
            // SAFETY: the host gives the address of a clock, or 0.
            if unsafe { Clock::is_halted(self.clock) } {
                return;
            }
            let ([tile, part, _], points) = (arch::block_idx(), self.recipe.points << self.tile);
            let is_long = constant!(TransformConstant::IsLong) != 0;
            let crew = Crew {
                thread: part * arch::block_dim()[0] + arch::thread_idx()[0],
                threads: arch::grid_dim()[1] * arch::block_dim()[0],
                rows: match is_long {
                    true => self.rows.wrapping_add(tile as usize * points as usize),
                    false => arch::dynamic_shared().cast(),
                },
            };
            let is_due = |phase: u32| !is_long || phase == self.phase;
            let end_phase = || {
                if !is_long {
                    arch::barrier()
                }
            };
            // SAFETY: the rows have room for the tile, and a barrier or a launch ends each phase.
            unsafe {
                if self.recipe.clears != 0 && is_due(0) {
                    let mut point = crew.thread;
                    while point < points {
                        crew.rows
                            .add(point as usize)
                            .write(Complex::new(T::ZERO, T::ZERO));
                        point += crew.threads;
                    }
                    end_phase();
                }
                if is_due(1) {
                    self.place(crew);
                }
                end_phase();
                let pitch = 1 << self.tile;
                let (row, parts) = (
                    crew.rows.add((crew.thread & (pitch - 1)) as usize),
                    [crew.thread >> self.tile, crew.threads >> self.tile],
                );
                for stage in 0..self.recipe.stage_count {
                    if is_due(2 + stage) {
                        self.recipe.run(stage, row, pitch, parts);
                    }
                    end_phase();
                }
                if is_due(2 + self.recipe.stage_count) {
                    self.pick(crew);
                }
            }
        }
    }

    // SAFETY: the launch passes whole tables, and memory for all that they and the sides address.
    entry!(transform_f32, |transform: &Transform<f32>| unsafe {
        transform.run()
    });
    // SAFETY: as above.
    entry!(transform_f64, |transform: &Transform<f64>| unsafe {
        transform.run()
    });
}
