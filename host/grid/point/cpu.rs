//! Spreads the points of a kernel over the CPU's threads.

use std::cell::RefCell;

use ferrogrid_kernels::Real;
use ferrogrid_kernels::point::internal::{CpuSweep, PointArgs};
use pulp::{Simd, WithSimd};
use rayon::prelude::*;

use super::Equations;
use super::boxes::Boxes;
use crate::tensor::Block;

thread_local! {
    /// Kept, since fresh pages would cost a large part of a sweep.
    static SCRATCH: RefCell<Vec<u64>> = RefCell::default();
}

/// A box of points, to be compiled once for each instruction set.
struct Task<'a, L, T, const D: usize, const STRETCHED: bool>(
    CpuSweep<'a, L, D>,
    Block,
    &'a mut [T],
);

impl<
    T,
    E,
    const D: usize,
    const STRETCHED: bool,
    const N: usize,
    const AUX: usize,
    const OUT: usize,
> WithSimd for Task<'_, PointArgs<E, T, N, AUX, OUT>, T, D, STRETCHED>
where
    T: Real,
    E: Equations<T, N, AUX, OUT>,
{
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, _: S) {
        let indices = [0, 1, 2].map(|axis| self.1.start[axis] as u32..self.1.end(axis) as u32);
        // SAFETY: only `run` makes tasks, of a valid launch and each box once.
        unsafe { self.0.run::<STRETCHED>(indices, self.2) }
    }
}

/// # Safety
///
/// The launch must be valid, on a grid of `D` axes.
pub(super) unsafe fn run<T, E, const D: usize, const N: usize, const AUX: usize, const OUT: usize>(
    launch: &PointArgs<E, T, N, AUX, OUT>,
) where
    T: Real,
    E: Equations<T, N, AUX, OUT>,
{
    let most = CpuSweep::<PointArgs<E, T, N, AUX, OUT>, D>::BOX;
    let scratch_bytes = CpuSweep::<PointArgs<E, T, N, AUX, OUT>, D>::SCRATCH * size_of::<T>();
    let (start, end) = (launch.sweep.start, launch.sweep.end);
    let points = Block::from_iter((0..3).map(|axis| start[axis] as usize..end[axis] as usize));
    let boxes = Boxes::new(points, most, N + AUX + OUT, rayon::current_num_threads());
    each_box(&boxes, scratch_bytes, &|points, scratch| {
        let sweep = CpuSweep::<_, D>(launch);
        let (arch, scratch) = (pulp::Arch::new(), bytemuck::cast_slice_mut(scratch));
        match launch.sweep.is_stretched() {
            true => arch.dispatch(Task::<_, _, D, true>(sweep, points, scratch)),
            false => arch.dispatch(Task::<_, _, D, false>(sweep, points, scratch)),
        }
    });
}

/// Calls `compute` with each box, and with scratch space of at least `scratch_bytes`.
fn each_box(boxes: &Boxes, scratch_bytes: usize, compute: &(dyn Fn(Block, &mut [u64]) + Sync)) {
    let words = scratch_bytes.div_ceil(size_of::<u64>());
    let task = |index: usize| {
        let mut scratch = SCRATCH.take();
        scratch.resize(words.max(scratch.len()), 0);
        compute(boxes.get(index), &mut scratch);
        SCRATCH.set(scratch);
    };
    match boxes.count() {
        1 => task(0),
        count => (0..count).into_par_iter().for_each(task),
    }
}
