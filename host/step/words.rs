//! The one buffer of 64-bit words that holds a step's clock, scalars, series and histories.
//!
//! Each part of a value takes a word, whatever its type.

use std::sync::{Arc, LazyLock};

use crate::device::{Buffer, Device};
use crate::expr::{Leaf, Node, Term, Value};
use crate::tensor::{Element, MAX_RANK, Type};
use crate::{Expr, Local, Result};

pub(super) const WORD: usize = size_of::<u64>();

/// The first words are a `ferrogrid_kernels::clock::Clock`.
pub(super) const HALT: usize = 0;
pub(super) const TIME: usize = 1;
pub(super) const DT: usize = 2;
/// The steps taken so far, an `i64`.
pub(super) const COUNT: usize = 3;
/// The time at which to halt.
pub(super) const END: usize = 4;
pub(super) const CLOCK_WORDS: usize = 5;

/// Stands for the buffer in the formulas of every step.
pub(super) static NAME: LazyLock<Arc<Buffer>> =
    // SAFETY: a step replaces it before it runs anything, and all else refuses its handles.
    LazyLock::new(|| unsafe { Buffer::placeholder(&Device::cpu(), 1 << 60) });

/// Stands for the time of whichever statement reads it.
static NOW: LazyLock<Arc<Buffer>> =
    // SAFETY: the builder replaces it in each statement, and all else refuses a step's formulas.
    LazyLock::new(|| unsafe { Buffer::placeholder(&Device::cpu(), WORD) });

/// How many values of a type fill a word.
pub(super) fn per_word(ty: Type) -> usize {
    WORD / ty.size()
}

/// The value of type `ty` in the low bits of a word.
pub(super) fn leaf(word: usize, ty: Type) -> Leaf {
    let low_end = if cfg!(target_endian = "big") {
        per_word(ty) - 1
    } else {
        0
    };
    let offset = (word * per_word(ty) + low_end) as isize;
    Leaf {
        buffer: NAME.clone(),
        ty,
        offset,
        strides: [0; MAX_RANK],
        update: None,
    }
}

/// The word that `leaf` reads, if it is one of these.
pub(super) fn word_of(leaf: &Leaf) -> Option<usize> {
    Arc::ptr_eq(&leaf.buffer, &NAME).then(|| leaf.byte() as usize / WORD)
}

pub(super) fn load(word: usize, ty: Type) -> Node {
    Node::load(leaf(word, ty))
}

/// The element that starts at `word`.
pub(super) fn value<T: Element>(word: usize) -> Value {
    Value::load((0..T::PARTS).map(|part| leaf(word + part, T::TYPE)))
}

/// The time that lies this share of the time step after the start of the step.
pub(super) fn time_at(share: f64) -> Node {
    let [time, dt] = [TIME, DT].map(|word| load(word, Type::F64));
    match share {
        0.0 => time,
        _ => &time + &(&Node::constant(Type::F64, share) * &dt),
    }
}

/// A blank for the time, which [`fix_time`] fills.
pub(super) fn now() -> Node {
    Node::load(Leaf {
        buffer: NOW.clone(),
        ..leaf(0, Type::F64)
    })
}

/// Makes each [`now`] in `value` the [time at](time_at) `share`.
pub(super) fn fix_time(value: &mut Value, share: f64) {
    let is_now = |buffer: &Arc<Buffer>| Arc::ptr_eq(buffer, &NOW);
    let parts = Vec::from_iter(value.clone().parts());
    if Node::buffers(&parts).iter().any(is_now) {
        let fixed = Node::rebuilt(&parts, |end| match end.as_load() {
            Some(leaf) if is_now(&leaf.buffer) => time_at(share),
            _ => end.clone(),
        });
        *value = Value::from_parts(fixed.into_iter());
    }
}

/// The value of a formula of `f64` scalars that are in real memory. It waits for the device.
pub(super) fn evaluate(value: &Value, device: &Device) -> Result<f64> {
    let term = Term {
        device: Some(device.clone()),
        ..Term::scalar(value.clone())
    };
    Ok(Expr::<f64, 1>::new(Ok(term), Local).to_vec()?[0])
}

/// The words of an element.
pub(super) fn encode<T: Element>(value: T) -> impl Iterator<Item = u64> {
    value.to_words().into_iter().take(T::PARTS)
}

/// The element in the first of `words`.
pub(super) fn decode<T: Element>(words: &[u64]) -> T {
    T::from_wide([0, T::PARTS - 1].map(|part| widened(words[part], T::TYPE)))
}

/// The bits of the `f64` or `i64` that equals the `ty` in a word.
pub(super) fn widened(word: u64, ty: Type) -> u64 {
    match ty {
        Type::F16 => f64::from(half::f16::from_bits(word as u16)).to_bits(),
        Type::F32 => f64::from(f32::from_bits(word as u32)).to_bits(),
        Type::I32 => i64::from(word as i32).cast_unsigned(),
        Type::U8 => (word as u8).into(),
        Type::F64 | Type::I64 => word,
    }
}
