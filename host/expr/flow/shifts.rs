//! A graph in which formulas that differ only by a shift are one vertex.

use std::array::from_fn;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::span::{AXES, Shift, Span, difference, sum};
use crate::expr::graph::Kind;
use crate::expr::{Leaf, Node, Op};
use crate::tensor::{MAX_RANK, Remap, Strides, Type};

/// The value of a vertex, `shift` away from the point that is computed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Shifted {
    pub(super) vertex: usize,
    pub(super) shift: Shift,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Rule {
    Input(usize),
    Scalar(usize),
    Apply(Op),
    /// Its operand, which is the result of a statement, and is wanted only at these positions.
    Result(Span),
    /// Its first operand, or its second where the position along the axis is the given one.
    Wall(usize, isize),
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Vertex {
    pub rule: Rule,
    pub ty: Type,
    pub operands: SmallVec<[Shifted; 3]>,
    /// The axes along which it varies. Shifts along the others are always 0.
    pub varies: [bool; AXES],
}

/// An array in memory, or one whose values are its positions.
#[derive(Clone)]
pub(super) struct Input {
    /// What it reads, or has the address of.
    pub leaf: Option<Leaf>,
    pub is_memory: bool,
    /// The value at position 0, if there is no leaf.
    pub first: isize,
    pub strides: Shift,
}

#[derive(Clone)]
pub(crate) struct ShiftGraph {
    /// The axis of the formulas that each axis of the flow is, if it is any.
    axes: [Option<usize>; AXES],
    /// Each comes after its operands.
    pub(super) vertices: Vec<Vertex>,
    pub(super) inputs: Vec<Input>,
    pub(super) scalars: Vec<u64>,
    known_vertices: FxHashMap<Vertex, usize>,
    known_inputs: FxHashMap<(usize, bool, isize, Shift, Type), usize>,
    known_scalars: FxHashMap<u64, usize>,
}

impl Vertex {
    pub fn is_uniform(&self) -> bool {
        self.varies == [false; AXES]
    }

    /// The operands that it has away from the walls.
    pub fn usual_operands(&self) -> &[Shifted] {
        match self.rule {
            Rule::Wall(..) => &self.operands[..1],
            _ => &self.operands,
        }
    }
}

impl ShiftGraph {
    /// For formulas of these axes, of which the first is contiguous. The last is swept along.
    pub fn new(axes: &[usize]) -> Option<Self> {
        let axes = match *axes {
            [x] => [Some(x), None, None],
            [x, z] => [Some(x), None, Some(z)],
            [x, y, z] => [x, y, z].map(Some),
            _ => return None,
        };
        let (vertices, inputs, scalars) = Default::default();
        let (known_vertices, known_inputs, known_scalars) = Default::default();
        Some(Self {
            axes,
            vertices,
            inputs,
            scalars,
            known_vertices,
            known_inputs,
            known_scalars,
        })
    }

    /// The axis of the formulas that each axis of the flow is.
    pub fn axes(&self) -> [Option<usize>; AXES] {
        self.axes
    }

    pub(super) fn project(&self, strides: &Strides) -> Shift {
        self.axes.map(|axis| axis.map_or(0, |axis| strides[axis]))
    }

    /// Adds formulas, in which `replace` may give a load another value. There is no result if one
    /// changes its indices by more than a shift.
    pub fn add(
        &mut self,
        roots: &[Node],
        replace: impl Fn(&Leaf) -> Option<Shifted>,
    ) -> Option<Vec<Shifted>> {
        let added = Node::fold(roots, |node, operands: [Option<Option<Shifted>>; 3]| {
            let (ty, operands) = (node.ty(), operands.into_iter().flatten());
            let operands: SmallVec<[Shifted; 3]> = operands.collect::<Option<_>>()?;
            Some(match &node.0.kind {
                Kind::Load(leaf) => replace(leaf).unwrap_or_else(|| {
                    self.input(ty, Some(leaf), true, leaf.offset, &leaf.strides)
                }),
                Kind::Address(leaf) => {
                    self.input(ty, Some(leaf), false, leaf.offset, &leaf.strides)
                }
                Kind::Index { offset, strides } => self.input(ty, None, false, *offset, strides),
                &Kind::Scalar(bits) => self.scalar(ty, bits),
                Kind::Variable(_) | Kind::State(_) | Kind::Apply(Op::StoreIf | Op::StoreAt, _) => {
                    return None;
                }
                Kind::Apply(Op::Detach, _) => operands[0],
                &Kind::Apply(op, _) => self.apply(op, ty, operands),
                Kind::Remap(map, _) => self.moved(operands[0], self.as_shift(map, operands[0])?),
            })
        });
        added.into_iter().collect()
    }

    /// Marks `value` as the result of a statement, which nothing reads outside `points`.
    pub fn result(&mut self, value: Shifted, points: Span) -> Shifted {
        let vertex = &self.vertices[value.vertex];
        match vertex.rule {
            Rule::Apply(_) if !vertex.is_uniform() => self.placed(Rule::Result(points), [value]),
            _ => value,
        }
    }

    /// `value`, but for `layer` where the position along the formulas' `axis` is `index`.
    pub fn wall(&mut self, value: Shifted, axis: usize, index: isize, layer: Shifted) -> Shifted {
        match layer == value {
            true => value,
            false => self.placed(Rule::Wall(self.own_axis(axis), index), [value, layer]),
        }
    }

    /// `value`, so many points further along the formulas' `axis`.
    pub fn shifted(&self, value: Shifted, axis: usize, by: isize) -> Shifted {
        let axis = self.own_axis(axis);
        self.moved(value, from_fn(|own| by * isize::from(own == axis)))
    }

    fn own_axis(&self, axis: usize) -> usize {
        let own = self.axes.iter().position(|&own| own == Some(axis));
        own.expect("the flow has that axis")
    }

    /// A vertex that depends on its position, and so equals no shift of another.
    fn placed<const K: usize>(&mut self, rule: Rule, operands: [Shifted; K]) -> Shifted {
        self.intern(Vertex {
            rule,
            ty: self.vertices[operands[0].vertex].ty,
            operands: SmallVec::from_slice(&operands),
            varies: self.axes.map(|axis| axis.is_some()),
        })
    }

    pub(super) fn moved(&self, value: Shifted, by: Shift) -> Shifted {
        let varies = self.vertices[value.vertex].varies;
        let by = from_fn(|axis| by[axis] * isize::from(varies[axis]));
        Shifted {
            shift: sum(value.shift, by),
            ..value
        }
    }

    /// The shift that `map` amounts to for `value`, if it amounts to one.
    fn as_shift(&self, map: &Remap, value: Shifted) -> Option<Shift> {
        let varies = self.vertices[value.vertex].varies;
        let is_shift = |axis: usize| match self.axes.iter().position(|&own| own == Some(axis)) {
            None => map.start()[axis] == 0 && map.keeps(axis),
            Some(own) => !varies[own] || map.keeps(axis),
        };
        (0..MAX_RANK)
            .all(is_shift)
            .then(|| self.project(map.start()))
    }

    fn input(
        &mut self,
        ty: Type,
        leaf: Option<&Leaf>,
        is_memory: bool,
        first: isize,
        strides: &Strides,
    ) -> Shifted {
        let (strides, next) = (self.project(strides), self.inputs.len());
        let buffer = leaf.map_or(0, |leaf| Arc::as_ptr(&leaf.buffer).addr());
        let key = (buffer, is_memory, first, strides, ty);
        let number = *self.known_inputs.entry(key).or_insert(next);
        self.inputs.extend((number == next).then(|| Input {
            leaf: leaf.cloned(),
            is_memory,
            first,
            strides,
        }));
        self.source(Rule::Input(number), ty, strides.map(|stride| stride != 0))
    }

    fn scalar(&mut self, ty: Type, bits: u64) -> Shifted {
        let next = self.scalars.len();
        let slot = *self.known_scalars.entry(bits).or_insert(next);
        self.scalars.extend((slot == next).then_some(bits));
        self.source(Rule::Scalar(slot), ty, [false; AXES])
    }

    fn source(&mut self, rule: Rule, ty: Type, varies: [bool; AXES]) -> Shifted {
        self.intern(Vertex {
            rule,
            ty,
            operands: SmallVec::new(),
            varies,
        })
    }

    /// Along each axis, the first operand that varies is left at no shift, and the result takes that.
    fn apply(&mut self, op: Op, ty: Type, operands: SmallVec<[Shifted; 3]>) -> Shifted {
        let firsts: [_; AXES] = from_fn(|axis| {
            let varies = |operand: &&Shifted| self.vertices[operand.vertex].varies[axis];
            Some(operands.iter().find(varies)?.shift[axis])
        });
        let shift = firsts.map(Option::unwrap_or_default);
        let back = |&operand: &Shifted| self.moved(operand, difference([0; AXES], shift));
        let vertex = Vertex {
            rule: Rule::Apply(op),
            ty,
            operands: operands.iter().map(back).collect(),
            varies: firsts.map(|first| first.is_some()),
        };
        Shifted {
            shift,
            ..self.intern(vertex)
        }
    }

    fn intern(&mut self, vertex: Vertex) -> Shifted {
        let add = |vertex: &Vertex| {
            self.vertices.push(vertex.clone());
            self.vertices.len() - 1
        };
        Shifted {
            vertex: *self.known_vertices.entry(vertex).or_insert_with_key(add),
            shift: [0; AXES],
        }
    }

    /// For each vertex that `roots` depend on, the shifts at which they do.
    pub(super) fn reaches(&self, roots: &[Shifted]) -> Vec<Option<Span>> {
        let mut reaches = vec![None; self.vertices.len()];
        for root in roots {
            Span::point(root.shift).join(&mut reaches[root.vertex]);
        }
        for (number, vertex) in self.vertices.iter().enumerate().rev() {
            for (operand, reach) in vertex.operands.iter().zip([reaches[number]; 3]) {
                let corners = reach.into_iter().flat_map(|reach| [reach.low, reach.high]);
                for corner in corners {
                    let read = self.moved(*operand, corner);
                    Span::point(read.shift).join(&mut reaches[read.vertex]);
                }
            }
        }
        reaches
    }
}
