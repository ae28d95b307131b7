//! A vectorised loop over strips for each operation that chains do not cover.

use ferrogrid_kernels::expression::ops::{self, Lane};
use ferrogrid_kernels::{Real, random};
use half::f16;

use crate::expr::{BinaryFn, Op, UnaryFn};
use crate::tensor::{Type, nearest_f16};

/// Computes `len` results from the strips of up to three operands.
///
/// # Safety
///
/// Each strip must hold `len` values of its type, and the results must overlap no operand. The
/// addresses that are fetched from must be readable.
pub(super) type Loop = unsafe fn(operands: [*mut u8; 3], results: *mut u8, len: usize);

macro_rules! strip_loop {
    (|$($x:ident: $type:ty),+| $body:expr) => {
        |operands: [*mut u8; 3], results: *mut u8, len: usize| {
            let [$($x,)+ ..] = operands;
            with_vectors(
                #[inline(always)]
                move || {
                    for i in 0..len {
                        // SAFETY: the contract of `Loop`.
                        let ($($x,)+) = unsafe { ($($x.cast::<$type>().add(i).read(),)+) };
                        let result = $body;
                        // SAFETY: the contract of `Loop`.
                        unsafe { write(results, i, result) };
                    }
                },
            )
        }
    };
}

/// # Safety
///
/// `strip` must have room for more than `i` values of `T`.
#[inline(always)]
unsafe fn write<T>(strip: *mut u8, i: usize, value: T) {
    // SAFETY: the caller's promise.
    unsafe { strip.cast::<T>().add(i).write(value) }
}

/// Evaluates `$body` with `$T` as the Rust type of `$type`, or as the bits of an `f16`.
macro_rules! with_type {
    ($type:expr, $T:ident => $body:expr) => {
        with_type!($type, $T => $body; F16 u16, F32 f32, F64 f64, I32 i32, I64 i64, U8 u8)
    };
    ($type:expr, $T:ident => $body:expr; $($variant:ident $rust:ty),*) => {
        match $type {$(
            Type::$variant => {
                type $T = $rust;
                $body
            }
        )*}
    };
}

/// The loop for `op`, whose last operand has type `from`, with results of type `to`.
pub(super) fn select(op: Op, from: Type, to: Type) -> Loop {
    match (op, to) {
        (Op::Cast, _) if from == Type::F16 => strip_loop!(|a: f16| a.to_f32()),
        (Op::Cast, Type::F16) if from == Type::F32 => strip_loop!(|a: f32| f16::from_f32(a)),
        (Op::Cast, Type::F16) => strip_loop!(|a: f64| nearest_f16(a)),
        (Op::Cast, _) => with_type!(from, A => with_type!(to, B => strip_loop!(|a: A| a as B))),
        (Op::And, _) => strip_loop!(|a: u8, b: u8| a & b),
        (Op::Or, _) => strip_loop!(|a: u8, b: u8| a | b),
        (Op::Xor, _) => strip_loop!(|a: u8, b: u8| a ^ b),
        (Op::Within, _) => strip_loop!(|a: u64, b: u64| a < b),
        (Op::SortKey, _) => strip_loop!(|a: f64| ops::sort_key(a)),
        (Op::Uniform, Type::F32) => strip_loop!(|seed: u64, at: u64| random::uniform_f32(seed, at)),
        (Op::Uniform, _) => strip_loop!(|seed: u64, at: u64| random::uniform_f64(seed, at)),
        (Op::Normal, Type::F32) => strip_loop!(|seed: u64, at: u64| random::normal_f32(seed, at)),
        (Op::Normal, _) => strip_loop!(|seed: u64, at: u64| random::normal_f64(seed, at)),
        (Op::MulAdd | Op::Unary(_) | Op::Binary(_), Type::F32) => of_reals::<f32>(op),
        (Op::MulAdd | Op::Unary(_) | Op::Binary(_), _) => of_reals::<f64>(op),
        _ => with_type!(from, T => of_lanes::<T>(op)),
    }
}

fn of_lanes<T: Lane>(op: Op) -> Loop {
    match op {
        Op::Add => strip_loop!(|a: T, b: T| a.add(b)),
        Op::Sub => strip_loop!(|a: T, b: T| a.sub(b)),
        Op::Mul => strip_loop!(|a: T, b: T| a.mul(b)),
        Op::Div => strip_loop!(|a: T, b: T| a.div(b)),
        Op::Rem => strip_loop!(|a: T, b: T| a.rem(b)),
        Op::Neg => strip_loop!(|a: T| a.neg()),
        Op::Abs => strip_loop!(|a: T| a.magnitude()),
        Op::Signum => strip_loop!(|a: T| a.sign()),
        Op::Minimum => strip_loop!(|a: T, b: T| a.min(b)),
        Op::Maximum => strip_loop!(|a: T, b: T| a.max(b)),
        Op::Equal => strip_loop!(|a: T, b: T| a == b),
        Op::NotEqual => strip_loop!(|a: T, b: T| a != b),
        Op::Less => strip_loop!(|a: T, b: T| a < b),
        Op::LessEqual => strip_loop!(|a: T, b: T| a <= b),
        Op::Select => strip_loop!(|mask: u8, a: T, b: T| if mask != 0 { a } else { b }),
        Op::Fetch => fetch::<T>,
        _ => unreachable!("{op:?} is not an operation on every type"),
    }
}

/// Most strips have nothing to fetch from a box or a source.
///
/// # Safety
///
/// As for a [`Loop`].
unsafe fn fetch<T: Lane>(operands: [*mut u8; 3], results: *mut u8, len: usize) {
    let each: Loop = strip_loop!(|exists: u8, address: i64, otherwise: T| match exists {
        0 => otherwise,
        // SAFETY: the contract of `Loop`, which `Node::fetch` keeps by its test of the index.
        _ => unsafe { std::ptr::with_exposed_provenance::<T>(address as usize).read() },
    });
    // SAFETY: the caller's promise.
    unsafe {
        match std::slice::from_raw_parts(operands[0], len)
            .iter()
            .fold(0, |any, exists| any | exists)
        {
            0 => operands[2].cast::<T>().copy_to(results.cast(), len),
            _ => each(operands, results, len),
        }
    }
}

macro_rules! of_reals {
    (
        unary { $($(#[$unary_doc:meta])* $unary:ident,)* }
        binary { $($(#[$binary_doc:meta])* $binary:ident,)* }
    ) => {
        fn of_reals<T: Real>(op: Op) -> Loop {
            match op {
                $(Op::Unary(UnaryFn::$unary) => strip_loop!(|a: T| a.$unary()),)*
                $(Op::Binary(BinaryFn::$binary) => strip_loop!(|a: T, b: T| a.$binary(b)),)*
                _ => strip_loop!(|a: T, b: T, c: T| a.mul_add(b, c)),
            }
        }
    };
}
ferrogrid_kernels::real_functions!(of_reals);

/// Copies `len` values of `ty` between places that are the given numbers of values apart.
///
/// # Safety
///
/// Both must be valid at all `len` positions.
pub(super) unsafe fn copy(ty: Type, from: (*const u8, isize), to: (*mut u8, isize), len: usize) {
    with_type!(ty, T => {
        let (source, target) = (from.0.cast::<T>(), to.0.cast::<T>());
        // SAFETY: the caller's promise; a strip is aligned, and the source is read before it is
        // overwritten.
        unsafe {
            match (from.1, to.1) {
                (1, 1) => source.copy_to(target, len),
                (0, 1) => {
                    let value = source.read();
                    with_vectors(#[inline(always)] move || (0..len).for_each(|i| target.add(i).write(value)));
                }
                _ => (0..len as isize).for_each(|i| target.offset(i * to.1).write(source.offset(i * from.1).read())),
            }
        }
    });
}

/// As [`copy`] from a strip, for the places at which the strip `mask` is true, which are
/// one run.
///
/// # Safety
///
/// Both strips must hold `len` values, and `to` must be valid at those places.
pub(super) unsafe fn copy_where(
    ty: Type,
    mask: *const u8,
    from: *const u8,
    to: (*mut u8, isize),
    len: usize,
) {
    // SAFETY: the caller's promise.
    let mask = unsafe { std::slice::from_raw_parts(mask, len) };
    let Some(first) = mask.iter().position(|&wanted| wanted != 0) else {
        return;
    };
    let end = len - mask.iter().rev().take_while(|&&wanted| wanted == 0).count();
    debug_assert!(!mask[first..end].contains(&0));
    let skipped = (first * ty.size()) as isize;
    let target = to.0.wrapping_offset(skipped * to.1);
    // SAFETY: the caller's promise.
    unsafe { copy(ty, (from.offset(skipped), 1), (target, to.1), end - first) }
}

/// Runs `work`, which must be `#[inline(always)]`, with the widest vectors that the CPU has.
///
/// The bound makes the closure a `FnOnce`. Any other is called through a shim, which loses those vectors
/// whenever it is too large to inline.
#[inline(always)]
pub(super) fn with_vectors<R>(work: impl FnOnce() -> R) -> R {
    pulp::Arch::new().dispatch(work)
}
