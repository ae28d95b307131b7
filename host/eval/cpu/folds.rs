//! Merging the states of folds: one pair, a strip into one state, or strip with strip.

use ferrogrid_kernels::expression::ops::Lane;

use crate::expr::{Fold, Op};
use crate::tensor::Type;

/// A fold's state. Of a one-word fold, the second word means nothing.
pub(super) type FoldState = [u64; 2];

/// The strips of a state's words; a one-word fold has the same strip twice.
pub(super) type Strips = [*mut u64; 2];

/// Independent running states, enough to hide the latency of vector additions.
const LANES: usize = 16;

/// Evaluates `$body`, vectorised, with `$merge` as the fold's merging function.
macro_rules! with_merge {
    ($fold:expr, |$merge:ident| $body:expr) => {
        match $fold {
            Fold::Plain(op, Type::F64) => with_merge!(@plain op, f64, $merge, $body),
            Fold::Plain(op, _) => with_merge!(@plain op, i64, $merge, $body),
            Fold::ArgMax => with_merge!(@run first_largest, $merge, $body),
            Fold::ComplexProduct => with_merge!(@run complex_product, $merge, $body),
        }
    };
    (@plain $op:ident, $type:ty, $merge:ident, $body:expr) => {
        match $op {
            Op::Add => with_merge!(@run plain(<$type as Lane>::add), $merge, $body),
            Op::Mul => with_merge!(@run plain(<$type as Lane>::mul), $merge, $body),
            Op::Minimum => with_merge!(@run plain(<$type as Lane>::min), $merge, $body),
            _ => with_merge!(@run plain(<$type as Lane>::max), $merge, $body),
        }
    };
    (@run $function:expr, $merge:ident, $body:expr) => {
        super::loops::with_vectors(
            #[inline(always)]
            move || {
                let $merge = $function;
                $body
            },
        )
    };
}

#[inline(always)]
fn plain<T: bytemuck::Pod>(op: impl Fn(T, T) -> T) -> impl Fn(FoldState, FoldState) -> FoldState {
    #[inline(always)]
    move |a, b| [bytemuck::cast(op(bytemuck::cast(a[0]), bytemuck::cast(b[0]))); 2]
}

#[inline(always)]
fn first_largest(a: FoldState, b: FoldState) -> FoldState {
    let ([a_key, a_at], [b_key, b_at]) = (a.map(u64::cast_signed), b.map(u64::cast_signed));
    if a_key < b_key || (a_key == b_key && b_at < a_at) {
        b
    } else {
        a
    }
}

#[inline(always)]
fn complex_product(x: FoldState, y: FoldState) -> FoldState {
    let ([a, b], [c, d]) = (x.map(f64::from_bits), y.map(f64::from_bits));
    [a * c - b * d, a * d + b * c].map(f64::to_bits)
}

pub(in crate::eval) fn merge(fold: Fold, a: FoldState, b: FoldState) -> FoldState {
    with_merge!(fold, |merge| merge(a, b))
}

/// # Safety
///
/// The strips must hold more than `i` words.
#[inline(always)]
unsafe fn read(strips: Strips, i: usize) -> FoldState {
    // SAFETY: the caller's promise.
    unsafe { [strips[0].add(i).read(), strips[1].add(i).read()] }
}

/// Writes state `i`. The first word goes last, so that it stands where both strips are one.
///
/// # Safety
///
/// The strips must have room for more than `i` words.
#[inline(always)]
pub(super) unsafe fn write(strips: Strips, i: usize, state: FoldState) {
    // SAFETY: the caller's promise.
    unsafe {
        strips[1].add(i).write(state[1]);
        strips[0].add(i).write(state[0]);
    }
}

/// Merges `len` states into `total`.
///
/// # Safety
///
/// The strips must hold `len` words.
pub(super) unsafe fn merge_strip(
    fold: Fold,
    total: FoldState,
    strips: Strips,
    len: usize,
) -> FoldState {
    let identity = fold.identity();
    with_merge!(fold, |merge| {
        let (mut first, mut second) = ([identity[0]; LANES], [identity[1]; LANES]);
        for row in 0..len / LANES {
            for lane in 0..LANES {
                // SAFETY: the position is below `len`.
                let next = unsafe { read(strips, row * LANES + lane) };
                [first[lane], second[lane]] = merge([first[lane], second[lane]], next);
            }
        }
        let lanes = (0..LANES).map(|lane| [first[lane], second[lane]]);
        // SAFETY: the position is below `len`.
        let rest = (len / LANES * LANES..len).map(|i| unsafe { read(strips, i) });
        merge(total, rest.fold(lanes.fold(identity, &merge), &merge))
    })
}

/// Merges each of `len` states into its own total.
///
/// # Safety
///
/// All strips must hold `len` words, and the totals overlap no others.
pub(super) unsafe fn merge_each(fold: Fold, totals: Strips, strips: Strips, len: usize) {
    let pair = fold.words() == 2;
    with_merge!(fold, |merge| {
        for i in 0..len {
            // SAFETY: the position is below `len`.
            unsafe {
                let [first, second] = merge(read(totals, i), read(strips, i));
                totals[0].add(i).write(first);
                if pair {
                    totals[1].add(i).write(second);
                }
            }
        }
    });
}
