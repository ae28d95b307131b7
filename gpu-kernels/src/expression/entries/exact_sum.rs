//! The kernel that sums an expression exactly, in one pass, and the one that rounds the sum.
//!
//! Each thread keeps its sum in a few registers. What does not fit there goes into integer limbs
//! in shared memory, and at the end into the launch's own; integer addition commutes, so the
//! order of the atomic additions does not matter.

use super::hole::for_each_word;
use super::reduce::{place_in_block, visit_share};
use crate::exact::{ExactSum, Expansion, LIMBS, deposit};
use crate::expression::{ReduceArgs, RoundArgs, SHARED_SUM_WORDS, WORDS};
use crate::{arch, entry};

/// Copies of each limb, so that the lanes of a warp never contend.
const COPIES: usize = SHARED_SUM_WORDS / LIMBS;

/// The limbs that carry into the next: all but the top digit and the three counts.
const CARRYING: usize = LIMBS - 4;

entry!(exact_sum, |args: &ReduceArgs| {
    let (thread, threads) = place_in_block();
    let (thread, threads) = (thread as usize, threads as usize);
    let shared = arch::dynamic_shared().cast::<u64>();
    let mut word = thread;
    while word < SHARED_SUM_WORDS {
        // SAFETY: the launch has that much shared memory, and each word has one writer.
        unsafe { shared.add(word).write(0) };
        word += threads;
    }
    arch::barrier();

    let spill = |x: f64| {
        deposit(x, |limb, increment| {
            // SAFETY: `limb < LIMBS`, and until the next barrier all accesses are atomic.
            unsafe {
                arch::atomic_add(
                    shared.add(limb * COPIES + thread % COPIES),
                    increment as u64,
                )
            };
        });
    };
    let mut sum = Expansion::ZERO;
    // SAFETY: the host planned the traversal for this launch.
    unsafe {
        visit_share(args, &mut [0; WORDS], |values| {
            for_each_word!(|w| sum.push(f64::from_bits(values[w]), spill));
        });
    }
    sum.drain(spill);
    arch::barrier();

    let mut limb = thread;
    while limb < LIMBS {
        // SAFETY: the words are initialised, and no longer written.
        let copy = |k: usize| unsafe { shared.add(limb * COPIES + (k + thread) % COPIES).read() };
        let total = (0..COPIES).fold(0u64, |total, k| total.wrapping_add(copy(k))) as i64;
        // Carrying here leaves room in the launch's limbs for any number of blocks.
        let carry = if limb < CARRYING { total >> 32 } else { 0 };
        for (limb, increment) in [(limb, total - (carry << 32)), (limb + 1, carry)] {
            if increment != 0 {
                // SAFETY: `results` holds `LIMBS` words, and the last limb carries nothing.
                unsafe { arch::atomic_add(args.results.add(limb), increment as u64) };
            }
        }
        limb += threads;
    }
});

entry!(round_sum, |args: &RoundArgs| {
    // SAFETY: the launch has one thread, and both pointers are its own.
    unsafe {
        let sum = args.sum.replace(ExactSum::ZERO);
        args.result.write(sum.to_precision(args.is_single));
    }
});
