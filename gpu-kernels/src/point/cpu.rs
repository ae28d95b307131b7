//! The CPU's loop over a row, written for the compiler to vectorise.

use core::mem::MaybeUninit;
use core::ops::Range;
use core::slice;

use super::Equations;
use super::direct::distance;
use super::launch::{Launch, Update};
use super::unroll::each;
use crate::Real;

/// How many points are computed before any is stored. Their results wait on the stack, where the
/// compiler can see that they overlap no input.
const STRIP: usize = 128;

/// Computes the points `xs` of the row at `y` and `z`.
///
/// # Safety
///
/// The launch must be valid, the points must be among its sweep's, and no other thread may be
/// computing them.
#[inline(always)]
pub unsafe fn sweep_row<T, E, const N: usize, const AUX: usize, const OUT: usize>(
    launch: &Launch<E, T, N, AUX, OUT>,
    xs: Range<u32>,
    [y, z]: [u32; 2],
) where
    T: Real,
    E: Equations<T, N, AUX, OUT>,
{
    let sweep = &launch.sweep;
    let mut results = [[MaybeUninit::<T>::uninit(); STRIP]; OUT];
    for x in xs.clone().step_by(STRIP) {
        let len = STRIP.min((xs.end - x) as usize);
        let first = distance([x as i32, y as i32, z as i32], sweep.strides);
        #[expect(clippy::needless_range_loop, reason = "`i` indexes the inner arrays")]
        for i in 0..len {
            let index = [x + i as u32, y, z];
            // SAFETY: the caller's promise.
            let site = unsafe { launch.direct_site(index, first + i as isize, sweep.strides) };
            let values = launch.equations.rhs(&site);
            each::<OUT>(
                #[inline(always)]
                |field| results[field][i] = MaybeUninit::new(values[field]),
            );
        }
        for (field, results) in results.iter().enumerate() {
            // SAFETY: `len` results were just written, and these points of the output are ours.
            let (results, output) = unsafe {
                (
                    results[..len].assume_init_ref(),
                    slice::from_raw_parts_mut(launch.outputs[field].offset(first), len),
                )
            };
            if sweep.update == Update::Store {
                output.copy_from_slice(results);
                continue;
            }
            // SAFETY: the points are in the field, which nothing writes.
            let values = unsafe { slice::from_raw_parts(launch.fields[field].offset(first), len) };
            let later = sweep.update == Update::LaterStage;
            for ((out, &value), &rate) in output.iter_mut().zip(values).zip(results) {
                *out = sweep.stage(value, if later { *out } else { T::ZERO }, rate);
            }
        }
    }
}
