//! Loops that are always unrolled. An array that a real loop indexes cannot stay in registers, and
//! the optimiser gives up on long bodies.

macro_rules! repeat {
    ($count:ident, $body:ident: $($index:literal)+) => {$(
        if const { $index < $count } {
            $body($index);
        }
    )+};
}

/// Calls `body` with 0 to `COUNT - 1`. The first 32 calls are straight-line code.
#[inline(always)]
pub(super) fn each<const COUNT: usize>(mut body: impl FnMut(usize)) {
    repeat!(COUNT, body: 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15);
    repeat!(COUNT, body: 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31);
    for index in 32..COUNT {
        body(index);
    }
}

/// As `core::array::from_fn`.
#[inline(always)]
pub(super) fn array<V: Copy, const COUNT: usize>(mut item: impl FnMut(usize) -> V) -> [V; COUNT] {
    let mut items = [const { core::mem::MaybeUninit::<V>::uninit() }; COUNT];
    each::<COUNT>(
        #[inline(always)]
        |index| items[index] = core::mem::MaybeUninit::new(item(index)),
    );
    // SAFETY: every item was just written, and `MaybeUninit<V>` has the layout of `V`.
    unsafe { items.as_ptr().cast::<[V; COUNT]>().read() }
}
