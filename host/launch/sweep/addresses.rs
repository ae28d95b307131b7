//! Prints where a thread of a sweep finds the values of arrays.
//!
//! An index is the sum of a term for each axis. Those of x and y are computed once, and kept.

use std::collections::BTreeMap;

use crate::expr::{AXES, Array, Edge, Flow, Shift};
use crate::launch::print::{Asm, Reg, argument};
use crate::tensor::Type;

/// What one axis adds to an index. Arrays that are laid out alike share it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Offset {
    pub axis: usize,
    /// From the thread's position.
    way: isize,
    stride: isize,
    edge: Edge,
    /// Whether the index takes 64 bits.
    is_wide: bool,
}

impl Offset {
    /// The terms of an array's index, `way` from the thread's position.
    pub fn all(array: &Array, way: Shift) -> impl Iterator<Item = Self> {
        let furthest = |axis: usize| {
            let [first, last] = array.edges[axis].ends().map(isize::unsigned_abs);
            first
                .max(last)
                .saturating_mul(array.strides[axis].unsigned_abs())
        };
        let is_wide = (0..AXES).map(furthest).fold(0, usize::saturating_add) > i32::MAX as usize
            || array
                .strides
                .iter()
                .any(|&stride| i32::try_from(stride).is_err());
        let offset = move |axis: usize| Self {
            axis,
            way: way[axis],
            stride: array.strides[axis],
            edge: array.edges[axis],
            is_wide,
        };
        (0..AXES).map(offset).filter(|offset| offset.stride != 0)
    }

    pub fn ty(self) -> Type {
        if self.is_wide { Type::I64 } else { Type::I32 }
    }

    /// Its value at `position`, which lies less than `overshoot` outside the array.
    pub fn print(self, asm: &mut Asm, position: &str, overshoot: isize) -> Reg {
        let mut set = |instruction: &str, a: &dyn std::fmt::Display, b: isize| {
            asm.set(Type::I32, instruction, format_args!("{a}, {b}"))
        };
        let at = set("add.s32", &position, self.way);
        let index = match self.edge {
            Edge::Clamp(first, last) => {
                let above = set("max.s32", &at, first);
                set("min.s32", &above, last)
            }
            Edge::Mirror(low, high) => {
                let mut fold = |choose: &str, at: Reg, wall: isize| {
                    let image = asm.set(Type::I32, "sub.s32", format_args!("{wall}, {at}"));
                    asm.set(Type::I32, choose, format_args!("{at}, {image}"))
                };
                let above = fold("max.s32", at, low);
                let (below, [first, _]) = (fold("min.s32", above, high), self.edge.ends());
                asm.set(Type::I32, "max.s32", format_args!("{below}, {first}"))
            }
            Edge::Wrap(period) => {
                let near = match overshoot + self.way.abs() <= period {
                    true => at,
                    false => set("rem.s32", &at, period),
                };
                // Of the position and its two images, only the one within is small with no sign.
                let images = [period, -period].map(|by| set("add.s32", &near, by));
                let least = |a, b| asm.set(Type::I32, "min.u32", format_args!("{a}, {b}"));
                images.into_iter().fold(near, least)
            }
        };
        let (index, multiply) = match self.is_wide {
            true => (asm.set(Type::I64, "cvt.s64.s32", index), "mul.lo.s64"),
            false => (index, "mul.lo.s32"),
        };
        asm.set(
            self.ty(),
            multiply,
            format_args!("{index}, {}", self.stride),
        )
    }
}

/// The indices of one hole.
#[derive(Clone, Default)]
pub(super) struct Addresses {
    /// By their terms, from the first on.
    sums: BTreeMap<Vec<Offset>, Reg>,
}

impl Addresses {
    /// The address of an array's value, or that value if it is no memory. `term` gives each offset.
    pub fn of(
        &mut self,
        asm: &mut Asm,
        (flow, number): (&Flow, usize),
        way: Shift,
        term: impl Fn(&mut Asm, Offset) -> Reg,
    ) -> Reg {
        let array = &flow.arrays[number];
        let (offsets, mut index) = (Vec::from_iter(Offset::all(array, way)), None);
        for (count, &offset) in offsets.iter().enumerate() {
            let mut sum = |offsets: &[Offset], make: &mut dyn FnMut() -> Reg| {
                *self.sums.entry(offsets.to_vec()).or_insert_with(make)
            };
            let own = sum(&[offset], &mut || term(asm, offset));
            let add = if offset.is_wide { "add.s64" } else { "add.s32" };
            index = Some(match index {
                None => own,
                Some(before) => sum(&offsets[..=count], &mut || {
                    asm.set(offset.ty(), add, format_args!("{before}, {own}"))
                }),
            });
        }
        let origin = argument(asm, Type::I64, flow.scalars.len() + number);
        let size = array.step();
        index.map_or(origin, |index| {
            let multiply = if offsets[0].is_wide {
                "mad.lo.s64"
            } else {
                "mad.wide.s32"
            };
            asm.set(
                Type::I64,
                multiply,
                format_args!("{index}, {size}, {origin}"),
            )
        })
    }
}
