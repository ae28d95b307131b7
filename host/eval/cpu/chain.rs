//! Chains: runs of float arithmetic whose running value stays in vector registers.
//!
//! A chain takes a few cache lines through all its links before it moves on. So a stencil reads
//! all its operands side by side, as a hand-fused loop would, and choosing each link's code costs
//! little beside the eight vectors that it works on.

use bytemuck::Pod;
use pulp::{Simd, WithSimd};

use crate::tensor::Type;

/// An index into the table of strip pointers.
pub(super) type StripIndex = usize;

/// One operation on the running value `a`, with a strip `p` or the bits of a scalar `c`.
#[derive(Clone, Copy, Debug)]
pub(super) enum ChainLink {
    /// `a = p`
    Get(StripIndex),
    /// `p = a`
    Put(StripIndex),
    Add(StripIndex),
    Sub(StripIndex),
    /// `a = p - a`
    SubFrom(StripIndex),
    Mul(StripIndex),
    Div(StripIndex),
    /// `a = p / a`
    DivInto(StripIndex),
    /// `a = a + c * p`, rounded twice
    AddScaled(StripIndex, u64),
    /// `a = a + c * (p + q)`
    AddScaledSum(StripIndex, StripIndex, u64),
    /// `a = a + c * (p - q)`: one ring of a first derivative
    AddScaledDifference(StripIndex, StripIndex, u64),
    /// `a = a + c * (p + q - r)`: one ring of a second derivative
    AddScaledSumLess([StripIndex; 3], u64),
    AddScalar(u64),
    SubFromScalar(u64),
    MulScalar(u64),
    DivScalar(u64),
    DivIntoScalar(u64),
    Square,
    /// Slow enough to be worth overlapping with the loads of the next block.
    Sqrt,
}

trait Float: Pod {
    type Lanes<S: Simd>: Pod;

    fn splat<S: Simd>(simd: S, bits: u64) -> Self::Lanes<S>;
    fn load<S: Simd>(simd: S, first: &[Self]) -> Self::Lanes<S>;
    fn store<S: Simd>(simd: S, first: &mut [Self], a: Self::Lanes<S>);
    fn sqrt<S: Simd>(simd: S, a: Self::Lanes<S>) -> Self::Lanes<S>;
    fn add<S: Simd>(simd: S, a: Self::Lanes<S>, b: Self::Lanes<S>) -> Self::Lanes<S>;
    fn sub<S: Simd>(simd: S, a: Self::Lanes<S>, b: Self::Lanes<S>) -> Self::Lanes<S>;
    fn mul<S: Simd>(simd: S, a: Self::Lanes<S>, b: Self::Lanes<S>) -> Self::Lanes<S>;
    fn div<S: Simd>(simd: S, a: Self::Lanes<S>, b: Self::Lanes<S>) -> Self::Lanes<S>;
}

macro_rules! float {
    ($float:ty, $vector:ident, $splat:ident, $sqrt:ident, $load:ident, $store:ident; $($name:ident = $method:ident),*) => {
        impl Float for $float {
            type Lanes<S: Simd> = S::$vector;

            #[inline(always)]
            fn splat<S: Simd>(simd: S, bits: u64) -> S::$vector {
                simd.$splat(Self::from_bits(bits as _))
            }

            #[inline(always)]
            fn load<S: Simd>(simd: S, first: &[Self]) -> S::$vector {
                simd.$load(first)
            }

            #[inline(always)]
            fn store<S: Simd>(simd: S, first: &mut [Self], a: S::$vector) {
                simd.$store(first, a)
            }

            #[inline(always)]
            fn sqrt<S: Simd>(simd: S, a: S::$vector) -> S::$vector {
                simd.$sqrt(a)
            }

            $(#[inline(always)]
            fn $name<S: Simd>(simd: S, a: S::$vector, b: S::$vector) -> S::$vector {
                simd.$method(a, b)
            })*
        }
    };
}
float!(f32, f32s, splat_f32s, sqrt_f32s, partial_load_f32s, partial_store_f32s;
    add = add_f32s, sub = sub_f32s, mul = mul_f32s, div = div_f32s);
float!(f64, f64s, splat_f64s, sqrt_f64s, partial_load_f64s, partial_store_f64s;
    add = add_f64s, sub = sub_f64s, mul = mul_f64s, div = div_f64s);

struct Chain<'a> {
    ty: Type,
    links: &'a [ChainLink],
    strips: &'a [*mut u8],
    len: usize,
}

/// Runs `links` over `len` points.
///
/// # Safety
///
/// Each strip that the links name must hold `len` values of `ty`. One that they write may overlap
/// another only exactly.
pub(super) unsafe fn run(ty: Type, links: &[ChainLink], strips: &[*mut u8], len: usize) {
    pulp::Arch::new().dispatch(Chain {
        ty,
        links,
        strips,
        len,
    });
}

impl WithSimd for Chain<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        match self.ty {
            Type::F32 => self.all_blocks::<f32, S>(simd),
            _ => self.all_blocks::<f64, S>(simd),
        }
    }
}

impl Chain<'_> {
    #[inline(always)]
    fn all_blocks<T: Float, S: Simd>(&self, simd: S) {
        let done = self.blocks::<T, S, 8, false>(simd, 0);
        let done = self.blocks::<T, S, 3, false>(simd, done);
        let done = self.blocks::<T, S, 1, false>(simd, done);
        // A masked load is a call, which one or two values do not repay.
        match self.len - done {
            0 => done,
            1 => self.blocks::<T, _, 1, false>(pulp::Scalar, done),
            2 => self.blocks::<T, _, 2, false>(pulp::Scalar, done),
            _ => self.blocks::<T, S, 1, true>(simd, done),
        };
    }

    /// Runs as many blocks of `K` vectors as fit behind point `start`, and returns where they end. If
    /// `PARTIAL`, it runs the rest, which is less than one vector.
    #[inline(always)]
    fn blocks<T: Float, S: Simd, const K: usize, const PARTIAL: bool>(
        &self,
        simd: S,
        mut start: usize,
    ) -> usize {
        let whole = K * size_of::<T::Lanes<S>>() / size_of::<T>();
        let width = if PARTIAL {
            (self.len - start).max(1)
        } else {
            whole
        };
        while start + width <= self.len {
            let mut running: [T::Lanes<S>; K] = bytemuck::Zeroable::zeroed();
            let vectors = |p: StripIndex| {
                self.strips[p]
                    .cast::<T>()
                    .wrapping_add(start)
                    .cast::<T::Lanes<S>>()
            };
            macro_rules! read {
                ($vector:expr) => {
                    match PARTIAL {
                        true => T::load(simd, std::slice::from_raw_parts($vector.cast(), width)),
                        false => $vector.read_unaligned(),
                    }
                };
            }
            macro_rules! with_strip {
                ($p:expr, |$a:pat_param, $b:ident| $new:expr) => {{
                    let vectors = vectors($p);
                    for k in 0..K {
                        // SAFETY: the block lies within the strip, as `run` was promised.
                        let ($a, $b) = (running[k], unsafe { read!(vectors.add(k)) });
                        running[k] = $new;
                    }
                }};
            }
            macro_rules! with_scalar {
                ($c:expr, |$a:ident, $b:pat_param| $new:expr) => {{
                    let $b = T::splat(simd, $c);
                    for k in 0..K {
                        let $a = running[k];
                        running[k] = $new;
                    }
                }};
            }
            macro_rules! add_scaled {
                ($c:expr, |$($p:ident),+| $term:expr) => {{
                    let (c, $($p),+) = (T::splat(simd, $c), $(vectors($p)),+);
                    for k in 0..K {
                        // SAFETY: the block lies within the strips, as `run` was promised.
                        let [$($p),+] = unsafe { [$(read!($p.add(k))),+] };
                        running[k] = T::add(simd, running[k], T::mul(simd, c, $term));
                    }
                }};
            }
            for link in self.links {
                match *link {
                    ChainLink::Get(p) => with_strip!(p, |_, b| b),
                    ChainLink::Put(p) => {
                        let vectors = vectors(p);
                        for (k, value) in running.into_iter().enumerate() {
                            // SAFETY: the block lies within the strip, as `run` was promised.
                            unsafe {
                                match PARTIAL {
                                    true => T::store(
                                        simd,
                                        std::slice::from_raw_parts_mut(vectors.cast(), width),
                                        value,
                                    ),
                                    false => vectors.add(k).write_unaligned(value),
                                }
                            }
                        }
                    }
                    ChainLink::Add(p) => with_strip!(p, |a, b| T::add(simd, a, b)),
                    ChainLink::Sub(p) => with_strip!(p, |a, b| T::sub(simd, a, b)),
                    ChainLink::SubFrom(p) => with_strip!(p, |a, b| T::sub(simd, b, a)),
                    ChainLink::Mul(p) => with_strip!(p, |a, b| T::mul(simd, a, b)),
                    ChainLink::Div(p) => with_strip!(p, |a, b| T::div(simd, a, b)),
                    ChainLink::DivInto(p) => with_strip!(p, |a, b| T::div(simd, b, a)),
                    ChainLink::AddScaled(p, c) => add_scaled!(c, |p| p),
                    ChainLink::AddScaledSum(p, q, c) => add_scaled!(c, |p, q| T::add(simd, p, q)),
                    ChainLink::AddScaledDifference(p, q, c) => {
                        add_scaled!(c, |p, q| T::sub(simd, p, q))
                    }
                    ChainLink::AddScaledSumLess([p, q, r], c) => {
                        add_scaled!(c, |p, q, r| T::sub(simd, T::add(simd, p, q), r))
                    }
                    ChainLink::AddScalar(c) => with_scalar!(c, |a, b| T::add(simd, a, b)),
                    ChainLink::SubFromScalar(c) => with_scalar!(c, |a, b| T::sub(simd, b, a)),
                    ChainLink::MulScalar(c) => with_scalar!(c, |a, b| T::mul(simd, a, b)),
                    ChainLink::DivScalar(c) => with_scalar!(c, |a, b| T::div(simd, a, b)),
                    ChainLink::DivIntoScalar(c) => with_scalar!(c, |a, b| T::div(simd, b, a)),
                    ChainLink::Square => with_scalar!(0, |a, _| T::mul(simd, a, a)),
                    ChainLink::Sqrt => with_scalar!(0, |a, _| T::sqrt(simd, a)),
                }
            }
            start += width;
        }
        start
    }
}
