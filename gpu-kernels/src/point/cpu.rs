//! The CPU's loops over a box of points, written for the compiler to vectorise.
//!
//! It does so only if it can see that no store overlaps a load. For most equations it is enough to
//! keep the results on the stack. Past 250 loads a point it stops telling objects apart, so then the
//! inputs are *staged*: copied to one array, in which every distance is a constant.

use core::ops::Range;

use super::Equations;
use super::direct::distance;
use super::launch::{PointArgs, Update};
use super::unroll::{array, each};
use crate::Real;

/// How many points of a row are computed at a time.
const STRIP: usize = 64;

/// The rows and the planes of a box. Few rows keep the planes that it reads again in the cache.
const ROWS: usize = 8;
const PLANES: usize = 32;

/// The sweep of a launch on a grid of `D` axes.
pub struct CpuSweep<'a, L, const D: usize>(pub &'a L);

impl<T, E, const D: usize, const N: usize, const AUX: usize, const OUT: usize>
    CpuSweep<'_, PointArgs<E, T, N, AUX, OUT>, D>
where
    T: Real,
    E: Equations<T, N, AUX, OUT>,
{
    /// Derivatives read three axes and six diagonals.
    const STAGED: bool = D == 3 && (N + AUX) * (1 + 18 * E::RADIUS) + OUT > 240;

    /// The staged strip of one field, with its margins. A row has one for each field.
    const SLOT: usize = STRIP + 2 * E::RADIUS;
    const ROW: usize = Self::SLOT * if N + AUX > OUT { N + AUX } else { OUT };
    const PLANE: usize = Self::ROW * (ROWS + 2 * E::RADIUS);

    /// The most points along each axis that [`run`](Self::run) takes.
    pub const BOX: [usize; 3] = [if Self::STAGED { STRIP } else { 16 * STRIP }, ROWS, PLANES];

    /// The values of scratch space that it needs.
    pub const SCRATCH: usize = match Self::STAGED {
        true => Self::ROW + Self::PLANE * (PLANES + 2 * E::RADIUS),
        false => 0,
    };

    /// Computes a box of points, by the tables of the sweep if `STRETCHED`.
    ///
    /// # Safety
    ///
    /// The launch must be valid. The points must be among its sweep's and fit in [`Self::BOX`], and
    /// no other thread may be computing them.
    #[inline(always)]
    pub unsafe fn run<const STRETCHED: bool>(&self, points: [Range<u32>; 3], scratch: &mut [T]) {
        // No store can change a copy on the stack, so its constants are loaded before the loops.
        let launch = *self.0;
        let sweep = CpuSweep::<_, D>(&launch);
        // SAFETY: the caller's promise.
        unsafe {
            if const { Self::STAGED && !STRETCHED } {
                sweep.staged(points, scratch[..Self::SCRATCH].as_mut_ptr());
            } else {
                sweep.in_place::<STRETCHED>(points);
            }
        }
    }

    /// # Safety
    ///
    /// As for [`run`](Self::run).
    #[inline(always)]
    unsafe fn in_place<const STRETCHED: bool>(&self, [xs, ys, zs]: [Range<u32>; 3]) {
        let launch = self.0;
        // As constants, the strides of absent axes make the loads along them vanish.
        let strides = array(|axis| {
            if axis < D {
                launch.sweep.strides[axis]
            } else {
                0
            }
        });
        let mut strips = [[T::ZERO; STRIP]; OUT];
        let strips = strips.as_mut_ptr().cast::<T>();
        for z in zs {
            for y in ys.clone() {
                for x in xs.clone().step_by(STRIP) {
                    let place = distance([x as i32, y as i32, z as i32], strides);
                    let input = |index| launch.input(index).wrapping_offset(place);
                    let strip = |field| strips.wrapping_add(field * STRIP);
                    // SAFETY: the points are ours, and the strips are on the stack.
                    unsafe { self.strip::<STRETCHED>([x, y, z], xs.end, input, strides, strip) };
                }
            }
        }
    }

    /// # Safety
    ///
    /// As for [`run`](Self::run), and `scratch` must have room for [`Self::SCRATCH`] values.
    #[inline(always)]
    unsafe fn staged(&self, [xs, ys, zs]: [Range<u32>; 3], scratch: *mut T) {
        let (launch, radius) = (self.0, E::RADIUS);
        let row = |y: usize, z: usize| scratch.wrapping_add((1 + y) * Self::ROW + z * Self::PLANE);
        for plane in 0..zs.len() + 2 * radius {
            for index in 0..N + AUX {
                for y in 0..ys.len() + 2 * radius {
                    let first = [xs.start, ys.start + y as u32, zs.start + plane as u32];
                    let place = distance(
                        first.map(|at| at as i32 - radius as i32),
                        launch.sweep.strides,
                    );
                    // SAFETY: the values are within the radius of the box, and fit their slot.
                    unsafe {
                        let slot = row(y, plane).add(index * Self::SLOT);
                        slot.copy_from_nonoverlapping(
                            launch.input(index).offset(place),
                            xs.len() + 2 * radius,
                        );
                    }
                }
            }
            let Some(z) = plane.checked_sub(2 * radius) else {
                continue;
            };
            for y in 0..ys.len() {
                let corner = row(y, z);
                let centre = corner.wrapping_add(radius * (1 + Self::ROW + Self::PLANE));
                let input = |index| centre.wrapping_add(index * Self::SLOT).cast_const();
                // The row before the corner will not be read again, and is still in the cache.
                let strip = |field| {
                    corner
                        .wrapping_sub(Self::ROW)
                        .wrapping_add(field * Self::SLOT)
                };
                let first = [xs.start, ys.start + y as u32, zs.start + z as u32];
                let strides = [1, Self::ROW as isize, Self::PLANE as isize];
                // SAFETY: the points are ours, and all within the radius of them has been staged.
                unsafe { self.strip::<false>(first, xs.end, input, strides, strip) };
            }
        }
    }

    /// Computes up to [`STRIP`] points from `first` on, before `end` along x.
    ///
    /// The outputs' values pass through `strip`. They must get there and back by plain copies:
    /// after any other loop over them, the compiler no longer knows what they overlap.
    ///
    /// # Safety
    ///
    /// As for [`run`](Self::run). `input` must give each input's value at `first`, in an array of
    /// these `strides`, and `strip` room for each output that overlaps nothing else in use.
    #[inline(always)]
    unsafe fn strip<const STRETCHED: bool>(
        &self,
        first: [u32; 3],
        end: u32,
        input: impl Fn(usize) -> *const T,
        strides: [isize; 3],
        strip: impl Fn(usize) -> *mut T,
    ) {
        let (launch, [x, y, z]) = (self.0, first);
        let (len, update) = (STRIP.min((end - x) as usize), launch.sweep.update);
        let place = distance([x as i32, y as i32, z as i32], launch.sweep.strides);
        // SAFETY: the caller's promise. Zero bits are 0.
        unsafe {
            for field in 0..OUT {
                match update {
                    Update::Store => {}
                    Update::FirstStage => strip(field).write_bytes(0, len),
                    Update::LaterStage => strip(field)
                        .copy_from_nonoverlapping(launch.outputs[field].offset(place), len),
                }
            }
            for i in 0..len {
                let site =
                    launch.direct_site([x + i as u32, y, z], |index| input(index).add(i), strides);
                let previous = array(|field| strip(field).add(i).read());
                let results = launch.results::<STRETCHED>(&site, previous, update != Update::Store);
                each::<OUT>(|field| strip(field).add(i).write(results[field]));
            }
            for field in 0..OUT {
                strip(field).copy_to_nonoverlapping(launch.outputs[field].offset(place), len);
            }
        }
    }
}
