//! From a graph to a program: index changes sink to the leaves, and equal subexpressions merge.

use std::collections::hash_map::Entry;
use std::sync::Arc;

use smallvec::SmallVec;

use super::graph::{Kind, NodeData};
use super::seen::{Reference, Seen};
use super::{
    Bindings, Code, Fold, Inst, Leaf, Lowered, Node, Op, Program, Role, Source, Store, nest,
};
use crate::device::Buffer;
use crate::error::err;
use crate::tensor::{Dims, Strides, Type, reach};
use crate::{Error, Result};

/// The most instructions in a program. Compiling that many for a GPU takes seconds.
const MAX_INSTRUCTIONS: usize = 16_384;

/// The most 8-byte arguments in a program: a kernel's parameters hold 32 KB.
pub(super) const MAX_ARGUMENTS: usize = 4_000;

/// The most nodes visited, which bounds the time that an expression too large takes to refuse.
pub(super) const MAX_VISITS: usize = 1 << 20;

/// Tables that grew past this many visits are not recycled: clearing them would slow small launches.
const FEW_VISITS: usize = 256;

/// What to evaluate over one shape.
#[derive(Clone, Copy)]
pub(crate) struct Work<'g> {
    pub(crate) shape: Dims,
    /// Each destination with its value. With folds, the values are functions of their state.
    pub(crate) stores: &'g [(Leaf, Node)],
    pub(crate) folds: &'g [Fold],
    pub(crate) terms: &'g [Node],
    /// The one axis to fold along, which becomes the first. Without it, folds span all axes.
    pub(crate) axis: Option<usize>,
}

pub(crate) fn lower(work: Work<'_>) -> Result<Lowered<'_>> {
    let mut lowering = Lowering::new(work);
    for (leaf, _) in work.stores {
        let (offset, strides) = lowering.position(0, leaf.offset, &leaf.strides);
        let tap = lowering.tap(Some(&leaf.buffer), leaf.ty, offset, strides).0;
        lowering.program.stores.push(Store {
            tap,
            value: 0,
            mask: None,
            slide: None,
        });
    }
    for term in work.terms {
        let value = lowering.root(term)?;
        lowering.program.terms.push(value);
    }
    for (store, (_, node)) in work.stores.iter().enumerate() {
        let root = lowering.root(node)?;
        let Program { insts, stores, .. } = &mut lowering.program;
        let store = &mut stores[store];
        store.value = root;
        if let Code::Apply(op @ (Op::StoreIf | Op::StoreAt), [first, value, _]) = insts[root].code {
            store.value = value.into();
            *(if op == Op::StoreIf {
                &mut store.mask
            } else {
                &mut store.slide
            }) = Some(first.into());
        }
    }
    lowering.check_limits()?;
    let Lowering {
        program,
        bindings,
        seen,
        visits,
        ..
    } = lowering;
    if visits < FEW_VISITS {
        seen.recycle();
    }
    Ok(nest::simplify(program, bindings, work.axis))
}

/// A node on the way down, under map number `map`.
struct Frame<'g> {
    node: &'g Node,
    map: usize,
    /// The results of the node's operands, of which the first `lowered` are known.
    operands: [Reference; 3],
    lowered: usize,
}

impl<'g> Frame<'g> {
    fn new(node: &'g Node, map: usize) -> Self {
        Self {
            node,
            map,
            operands: [Reference::Value(0); 3],
            lowered: 0,
        }
    }

    fn accept(&mut self, operand: Reference) {
        self.operands[self.lowered] = operand;
        self.lowered += 1;
    }
}

struct Lowering<'g> {
    work: Work<'g>,
    program: Program,
    bindings: Bindings<'g>,
    seen: Box<Seen>,
    visits: usize,
    /// The axes up to the last whose length is not 1.
    rank: usize,
    is_empty: bool,
}

impl<'g> Lowering<'g> {
    fn new(work: Work<'g>) -> Self {
        Self {
            work,
            program: Program {
                folds: work.folds.to_vec(),
                ..Program::default()
            },
            bindings: Bindings {
                shape: work.shape,
                ..Bindings::default()
            },
            seen: Seen::empty(),
            visits: 0,
            rank: work
                .shape
                .iter()
                .rposition(|&len| len != 1)
                .map_or(0, |last| last + 1),
            is_empty: work.shape.contains(&0),
        }
    }

    /// Lowers a graph in post-order, with a stack of its own since graphs can be very deep.
    fn root(&mut self, root: &'g Node) -> Result<usize> {
        let mut parents: SmallVec<[Frame<'g>; 16]> = SmallVec::new();
        let mut frame = Frame::new(root, 0);
        loop {
            self.check_limits()?;
            let data = &*frame.node.0;
            let shared = frame.node.is_shared();
            let key = (Arc::as_ptr(&frame.node.0), frame.map);
            let known = (shared && frame.lowered == 0).then(|| self.seen.done.get(&key));
            let result = if let Some(&result) = known.flatten() {
                result
            } else if let Some(operand) = data.operand(frame.lowered) {
                self.visits += 1;
                let map = match &data.kind {
                    Kind::Remap(inner, _) => self.seen.compose(inner, frame.map),
                    _ => frame.map,
                };
                if operand.0.operand(0).is_some() {
                    parents.push(std::mem::replace(&mut frame, Frame::new(operand, map)));
                } else {
                    frame.accept(self.define(&operand.0, map, &frame.operands)?);
                }
                continue;
            } else {
                let result = self.define(data, frame.map, &frame.operands)?;
                if shared {
                    self.seen.done.insert(key, result);
                }
                result
            };
            let Some(parent) = parents.pop() else {
                return Ok(self.value(result).into());
            };
            frame = parent;
            frame.accept(result);
        }
    }

    /// The offset and strides under a map. Axes of length 1 get stride 0, so that views which
    /// differ only there are equal.
    fn position(&self, map: usize, offset: isize, strides: &Strides) -> (isize, Strides) {
        let (offset, strides) = match map.checked_sub(1) {
            Some(map) => self.seen.maps[map].apply(offset, strides),
            None => (offset, *strides),
        };
        let moves = |axis: usize| isize::from(self.work.shape[axis] != 1);
        (offset, std::array::from_fn(|a| strides[a] * moves(a)))
    }

    fn define(
        &mut self,
        node: &'g NodeData,
        map: usize,
        operands: &[Reference; 3],
    ) -> Result<Reference> {
        let next = self.program.insts.len() as u16;
        let (tap, read) = match &node.kind {
            Kind::Remap(..) | Kind::Apply(Op::Detach, _) => return Ok(operands[0]),
            &Kind::Scalar(bits) => return Ok(Reference::Scalar(node.ty, bits)),
            &Kind::State(word) => {
                return Ok(Reference::Value(
                    self.emit(Code::State(word as u16), node.ty),
                ));
            }
            Kind::Variable(_) => unreachable!("a space refuses to evaluate its blanks"),
            Kind::Address(leaf) => {
                let tap = self
                    .tap(Some(&leaf.buffer), leaf.ty, leaf.offset, leaf.strides)
                    .0;
                return Ok(Reference::Value(
                    self.emit(Code::Address(tap as u16), node.ty),
                ));
            }
            &Kind::Apply(op, _) => return Ok(Reference::Value(self.apply(op, node.ty, *operands))),
            Kind::Index { offset, strides } => {
                let (offset, strides) = self.position(map, *offset, strides);
                self.tap(None, node.ty, offset, strides)
            }
            Kind::Load(leaf) => {
                let (offset, strides) = self.position(map, leaf.offset, &leaf.strides);
                self.check_read(leaf, offset, &strides)?;
                self.tap(Some(&leaf.buffer), leaf.ty, offset, strides)
            }
        };
        let (tap, value) = (*tap, *read.get_or_insert(next));
        if value == next {
            self.emit(Code::Read(tap as u16), node.ty);
        }
        Ok(Reference::Value(value))
    }

    fn apply(&mut self, op: Op, ty: Type, operands: [Reference; 3]) -> u16 {
        let scalars = operands
            .iter()
            .filter(|operand| matches!(operand, Reference::Scalar(..)));
        let next = (self.program.insts.len() + scalars.count()) as u16;
        match self.seen.operations.entry((op, ty, operands)) {
            Entry::Occupied(known) => return *known.get(),
            Entry::Vacant(new) => new.insert(next),
        };
        let [a, b, c] = operands;
        let values = [self.value(a), self.value(b), self.value(c)];
        self.emit(Code::Apply(op, values), ty)
    }

    fn value(&mut self, operand: Reference) -> u16 {
        match operand {
            Reference::Value(value) => value,
            Reference::Scalar(ty, bits) => {
                self.bindings.scalars.push(bits);
                self.emit(Code::Scalar(self.bindings.scalars.len() as u16 - 1), ty)
            }
        }
    }

    fn emit(&mut self, code: Code, ty: Type) -> u16 {
        self.program.insts.push(Inst { code, ty });
        self.program.insts.len() as u16 - 1
    }

    /// Finds or adds the tap, with its source and walk. Gives its number, and its value once read.
    fn tap(
        &mut self,
        buffer: Option<&'g Arc<Buffer>>,
        ty: Type,
        offset: isize,
        strides: Strides,
    ) -> &mut (usize, Option<u16>) {
        let (program, bindings) = (&mut self.program, &mut self.bindings);
        let walk = bindings
            .walks
            .iter()
            .position(|walk| (0..self.rank).all(|axis| walk[axis] == strides[axis]))
            .unwrap_or_else(|| {
                bindings.walks.push(strides);
                bindings.walks.len() - 1
            });
        let address = buffer.map(Arc::as_ptr);
        let same = |(source, other): (&Source, &Option<&Buffer>)| {
            (other.map(std::ptr::from_ref), source.walk, source.ty) == (address, walk, ty)
        };
        let known = program.sources.iter().zip(&bindings.buffers).position(same);
        let source = known.unwrap_or_else(|| {
            let mut written = self
                .work
                .stores
                .iter()
                .map(|(leaf, _)| Arc::as_ptr(&leaf.buffer));
            let role = match address {
                None => Role::Index,
                Some(address) if written.any(|other| other == address) => Role::Output,
                Some(_) => Role::Input,
            };
            program.sources.push(Source {
                role,
                ty,
                walk,
                base: program.taps.len(),
            });
            bindings.buffers.push(buffer.map(Arc::as_ref));
            program.sources.len() - 1
        });
        self.seen.taps.entry((source, offset)).or_insert_with(|| {
            program.taps.push(source);
            bindings.offsets.push(offset);
            (program.taps.len() - 1, None)
        })
    }

    fn check_read(&self, leaf: &Leaf, offset: isize, strides: &Strides) -> Result<()> {
        let at_own_point = |(output, _): &(Leaf, Node)| {
            let place = self.position(0, output.offset, &output.strides);
            output.update == leaf.update && place == (offset, *strides)
        };
        if self.is_empty {
            return Ok(());
        }
        if leaf.update.is_some() && !self.work.stores.iter().any(at_own_point) {
            return Err(err!(
                Aliasing,
                "the argument of `update` stands for the point being written, and cannot be read \
                 at another point or outside that call: read a copy (`to_tensor`), or assign to a \
                 second tensor and swap the two"
            ));
        }
        let len = (leaf.buffer.len() >> leaf.ty.size().ilog2()) as isize;
        match reach(offset, &self.work.shape[..self.rank], strides) {
            Some(span) if *span.start() >= 0 && *span.end() < len => Ok(()),
            _ => Err(err!(Shape, "a shifted operand reaches outside its memory")),
        }
    }

    #[inline]
    fn check_limits(&self) -> Result<()> {
        let bindings = &self.bindings;
        let arguments = bindings.offsets.len()
            + bindings.scalars.len()
            + bindings.walks.len() * bindings.shape.len();
        if self.program.insts.len() <= MAX_INSTRUCTIONS
            && arguments <= MAX_ARGUMENTS
            && self.visits <= MAX_VISITS
        {
            return Ok(());
        }
        Err(too_large())
    }
}

#[cold]
pub(super) fn too_large() -> Error {
    err!(
        Limit,
        "the expression is too large for one kernel, whose limit is {MAX_INSTRUCTIONS} operations \
         and {MAX_ARGUMENTS} arguments (1 for each view or scalar, and 7 for each distinct set of \
         strides): evaluate a part of it into a tensor first"
    )
}
