//! Spreads the points of a kernel over the CPU's threads.

use std::cell::RefCell;
use std::ops::Range;

use ferrogrid_kernels::Real;
use ferrogrid_kernels::point::internal::{CpuSweep, Launch};
use pulp::{Simd, WithSimd};
use rayon::prelude::*;

use super::Equations;

thread_local! {
    /// Kept, since fresh pages would cost a large part of a sweep.
    static SCRATCH: RefCell<Vec<u64>> = RefCell::default();
}

type Points = [Range<u32>; 3];

/// A box of points, to be compiled once for each instruction set.
struct Task<'a, L, T, const D: usize>(CpuSweep<'a, L, D>, Points, &'a mut [T]);

impl<T, E, const D: usize, const N: usize, const AUX: usize, const OUT: usize> WithSimd
    for Task<'_, Launch<E, T, N, AUX, OUT>, T, D>
where
    T: Real,
    E: Equations<T, N, AUX, OUT>,
{
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, _: S) {
        // SAFETY: only `run` makes tasks, of a valid launch and each box once.
        unsafe { self.0.run(self.1, self.2) }
    }
}

/// # Safety
///
/// The launch must be valid, on a grid of `D` axes.
pub(super) unsafe fn run<T, E, const D: usize, const N: usize, const AUX: usize, const OUT: usize>(
    launch: &Launch<E, T, N, AUX, OUT>,
) where
    T: Real,
    E: Equations<T, N, AUX, OUT>,
{
    let most = CpuSweep::<Launch<E, T, N, AUX, OUT>, D>::BOX;
    let words = (CpuSweep::<Launch<E, T, N, AUX, OUT>, D>::SCRATCH * size_of::<T>()).div_ceil(8);
    each_box(
        launch.sweep.start,
        launch.sweep.end,
        most,
        words,
        &|points, scratch| {
            let sweep = CpuSweep::<_, D>(launch);
            pulp::Arch::new().dispatch(Task(sweep, points, bytemuck::cast_slice_mut(scratch)));
        },
    );
}

/// Calls `compute` with disjoint boxes that cover the points, and `words` of scratch space.
fn each_box(
    start: [u32; 3],
    end: [u32; 3],
    most: [usize; 3],
    words: usize,
    compute: &(dyn Fn(Points, &mut [u64]) + Sync),
) {
    let counts = [0, 1, 2].map(|axis| ((end[axis] - start[axis]) as usize).div_ceil(most[axis]));
    let task = |task: usize| {
        let index = [
            task % counts[0],
            task / counts[0] % counts[1],
            task / counts[0] / counts[1],
        ];
        let points = [0, 1, 2].map(|axis| {
            let first = start[axis] + (index[axis] * most[axis]) as u32;
            first..end[axis].min(first + most[axis] as u32)
        });
        let mut scratch = SCRATCH.take();
        scratch.resize(words.max(scratch.len()), 0);
        compute(points, &mut scratch);
        SCRATCH.set(scratch);
    };
    match counts.iter().product() {
        1 => task(0),
        tasks => (0..tasks).into_par_iter().for_each(task),
    }
}
