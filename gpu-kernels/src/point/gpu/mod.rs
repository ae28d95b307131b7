//! The two GPU kernels. [`direct`] runs any equations on any grid and GPU; [`tiled`] is faster for
//! heavy ones on three-dimensional grids.

mod history;
pub(super) mod memory;
mod ring;
mod tiled;

use super::Equations;
use super::direct::distance;
use super::launch::{PointArgs, Sweep, Update};
use super::unroll::{array, each};
use crate::clock::Clock;
use crate::holes::{PointConstant, constant};
use crate::{Real, arch};

pub use tiled::tiled;

/// Whether the launch makes this update, as a constant.
#[inline(always)]
fn does(update: Update) -> bool {
    constant!(PointConstant::Update) == update as u32
}

/// Whether the launch has a clock, and that has stopped.
#[inline(always)]
fn is_halted<T>(sweep: &Sweep<T>) -> bool {
    // SAFETY: a valid launch has the address of a clock, or 0.
    constant!(PointConstant::Clocked) != 0 && unsafe { Clock::is_halted(sweep.clock) }
}

/// The sweep's strides, as constants if the host knows them.
#[inline(always)]
fn strides<T>(sweep: &Sweep<T>) -> [isize; 3] {
    let fixed = constant!(PointConstant::FixedStrides) != 0;
    let known = [
        1,
        constant!(PointConstant::StrideY, reg64: isize),
        constant!(PointConstant::StrideZ, reg64: isize),
    ];
    if fixed { known } else { sweep.strides }
}

/// The first point of this block, whose threads cover `width` by `height` points. Blocks start at
/// multiples of the width, which keeps their rows aligned, so this may lie before the sweep's start.
#[inline(always)]
fn corner<T>(sweep: &Sweep<T>, width: u32, height: u32) -> [u32; 3] {
    let block = arch::block_idx()[0];
    // SAFETY: a launch has at least one block along each axis, and at least one thread.
    unsafe {
        core::hint::assert_unchecked(sweep.blocks[0] > 0 && sweep.blocks[1] > 0 && width > 0)
    };
    let row = block / sweep.blocks[0];
    [
        (sweep.start[0] / width + block % sweep.blocks[0]) * width,
        sweep.start[1] + row % sweep.blocks[1] * height,
        sweep.start[2] + row / sweep.blocks[1] * sweep.march,
    ]
}

/// Whether the column at `x` and `y`, which is not before the sweep's first row, is in the sweep.
#[inline(always)]
fn in_sweep<T>(sweep: &Sweep<T>, x: u32, y: u32) -> bool {
    sweep.start[0] <= x && x < sweep.end[0] && y < sweep.end[1]
}

impl<T: Real, E: Equations<T, N, AUX, OUT>, const N: usize, const AUX: usize, const OUT: usize>
    PointArgs<E, T, N, AUX, OUT>
{
    /// What the outputs hold at `place`, if this stage needs that.
    ///
    /// # Safety
    ///
    /// The launch must be valid, and the place that of one of this thread's points.
    #[inline(always)]
    unsafe fn previous(&self, place: isize) -> [T; OUT] {
        if does(Update::LaterStage) {
            // SAFETY: the caller's promise.
            array(|field| unsafe { memory::load_last(self.outputs[field].offset(place)) })
        } else {
            [T::ZERO; OUT]
        }
    }

    /// # Safety
    ///
    /// As for [`previous`](Self::previous).
    #[inline(always)]
    unsafe fn store(&self, place: isize, results: [T; OUT]) {
        // SAFETY: the caller's promise.
        each::<OUT>(|field| unsafe {
            memory::store(self.outputs[field].offset(place), results[field]);
        });
    }
}

/// Each thread marches along z and reads what it needs through the caches.
///
/// # Safety
///
/// The launch must be valid, and have the blocks that its sweep says.
#[inline(always)]
pub unsafe fn direct<
    T,
    E,
    const STRETCHED: bool,
    const N: usize,
    const AUX: usize,
    const OUT: usize,
>(
    launch: &PointArgs<E, T, N, AUX, OUT>,
) where
    T: Real,
    E: Equations<T, N, AUX, OUT>,
{
    let sweep = &launch.sweep;
    let strides = strides(sweep);
    let [width, height, depth] = arch::block_dim();
    let (corner, thread) = (corner(sweep, width, height), arch::thread_idx());
    let [x, y, mut z] = array(|axis| corner[axis] + thread[axis]);
    if !in_sweep(sweep, x, y) || is_halted(sweep) {
        return;
    }
    let end = sweep.end[2].min(corner[2] + sweep.march);
    while z < end {
        let place = distance([x as i32, y as i32, z as i32], strides);
        // SAFETY: the point is in the sweep, and no other thread has it.
        unsafe {
            let previous = launch.previous(place);
            let site = launch.direct_site(
                [x, y, z],
                |input| launch.input(input).offset(place),
                strides,
            );
            launch.store(
                place,
                launch.results::<STRETCHED>(&site, previous, !does(Update::Store)),
            );
        }
        z += depth;
    }
}
