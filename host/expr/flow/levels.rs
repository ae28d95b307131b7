//! Writes the program of each level of a flow.

use std::array::from_fn;

use rustc_hash::FxHashMap;

use super::cuts::{self, Cut, Sharing};
use super::shifts::{Rule, ShiftGraph, Shifted};
use super::span::{AXES, Edge, Shift, Span, difference};
use super::staged::{Array, Body, Flow, Level, Port};
use crate::expr::{Code, Inst, Leaf, Op, Role, Source, Store};
use crate::tensor::{Type, reach};

/// The most levels in a flow, and the most instructions in all their bodies.
const MAX_LEVELS: usize = 24;
const MAX_INSTRUCTIONS: usize = 16_000;

/// The most arrays and scalars, which fit the parameters that every driver takes.
const MAX_ARGUMENTS: usize = 440;

/// The furthest position, which leaves 32 bits room for halos and tiles.
const MAX_POSITION: isize = 1 << 30;

impl Flow {
    /// The flow that stores each value at all `points`, unless it would be too large, or could reach
    /// outside a buffer. `edges` gives those of an array from its memory, if it is any. Along an axis with
    /// no edge, an array ends where the values stop reading it.
    pub fn new(
        graph: &ShiftGraph,
        stores: &[(Leaf, Shifted)],
        points: Span,
        edges: impl Fn(Option<&Leaf>) -> [Option<Edge>; AXES],
        sharing: Sharing,
    ) -> Option<Self> {
        let roots = Vec::from_iter(stores.iter().map(|&(_, value)| value));
        let mut writer = Writer {
            graph,
            cuts: cuts::choose(graph, &roots, sharing),
            inputs: Numbering::default(),
            stages: Numbering::default(),
            uniforms: Numbering::default(),
            room: MAX_INSTRUCTIONS,
        };
        let mut levels = writer.levels(&roots, points)?;
        let uniforms = writer.uniforms()?;
        let first_output = writer.inputs.vertices.len();
        let Level { body, at_walls, .. } = &mut levels[0];
        for body in at_walls.iter_mut().chain([body]) {
            for (number, store) in body.program.stores.iter().enumerate() {
                body.taps[store.tap].0 = Port::Array(first_output + number);
            }
        }

        let mut halos = vec![None; first_output];
        for level in &levels {
            for (port, shift) in level.reads() {
                if let Port::Array(input) = port {
                    level.halo.moved(shift).join(&mut halos[input]);
                }
            }
        }
        let array = |ty, strides: Shift, memory: Option<&Leaf>, reach: Span, halo| {
            let (read, edges) = (points.widened(reach), edges(memory));
            let edge = |axis: usize| match edges[axis] {
                _ if strides[axis] == 0 => Edge::Clamp(0, 0),
                edge => edge.unwrap_or(Edge::Clamp(read.low[axis], read.high[axis])),
            };
            Array {
                ty,
                strides,
                edges: from_fn(edge),
                is_memory: memory.is_some(),
                reach,
                halo,
            }
        };
        let (mut arrays, mut origins, reaches) = (Vec::new(), Vec::new(), graph.reaches(&roots));
        for (&vertex, halo) in writer.inputs.vertices.iter().zip(halos) {
            let Rule::Input(input) = graph.vertices[vertex].rule else {
                unreachable!("only inputs are numbered as such")
            };
            let (input, ty) = (&graph.inputs[input], graph.vertices[vertex].ty);
            let (reach, halo) = (reaches[vertex]?, halo.unwrap_or_default());
            let memory = input.leaf.as_ref().filter(|_| input.is_memory);
            arrays.push(array(ty, input.strides, memory, reach, halo));
            origins.push(input.leaf.clone().ok_or(input.first));
        }
        for (leaf, _) in stores {
            let (strides, here) = (graph.project(&leaf.strides), Span::default());
            let mut output = array(leaf.ty, strides, Some(leaf), here, here);
            // A ghost that is stored is not its image.
            for (axis, edge) in output.edges.iter_mut().enumerate() {
                let [first, last] = [points.low[axis], points.high[axis]];
                if [first, last].iter().any(|&end| edge.index(end) != end) {
                    *edge = Edge::Clamp(first, last);
                }
            }
            arrays.push(output);
            origins.push(Ok(leaf.clone()));
        }
        let stage = |&vertex: &usize| Some((writer.cuts[vertex]?.level, graph.vertices[vertex].ty));
        let flow = Self {
            axes: graph.axes(),
            arrays,
            first_output,
            stages: writer
                .stages
                .vertices
                .iter()
                .map(stage)
                .collect::<Option<_>>()?,
            uniforms,
            levels,
            origins,
            scalars: graph.scalars.clone(),
        };
        let is_sound = flow.arrays.iter().zip(&flow.origins).all(stays_within);
        (is_sound && flow.arrays.len() + flow.scalars.len() <= MAX_ARGUMENTS).then_some(flow)
    }
}

fn stays_within((array, origin): (&Array, &Result<Leaf, isize>)) -> bool {
    let ends = array.edges.map(Edge::ends);
    let in_buffer = |leaf: &Leaf| {
        let skipped: isize = (0..AXES).map(|a| ends[a][0] * array.strides[a]).sum();
        let shape = ends.map(|[first, last]| (last + 1 - first) as usize);
        let len = (leaf.buffer.len() / leaf.ty.size()) as isize;
        reach(leaf.offset + skipped, &shape, &array.strides)
            .is_some_and(|span| *span.start() >= 0 && *span.end() < len)
    };
    (ends.as_flattened().iter()).all(|end| end.abs() <= MAX_POSITION)
        && origin.iter().filter(|_| array.is_memory).all(in_buffer)
}

/// Numbers vertices in the order in which they are met.
#[derive(Default)]
struct Numbering {
    vertices: Vec<usize>,
    numbers: FxHashMap<usize, usize>,
}

impl Numbering {
    fn of(&mut self, vertex: usize) -> usize {
        *self.numbers.entry(vertex).or_insert_with(|| {
            self.vertices.push(vertex);
            self.vertices.len() - 1
        })
    }
}

struct Writer<'a> {
    graph: &'a ShiftGraph,
    cuts: Vec<Option<Cut>>,
    inputs: Numbering,
    stages: Numbering,
    uniforms: Numbering,
    /// The instructions that are left.
    room: usize,
}

/// Where a body runs.
#[derive(Clone, Copy)]
enum Place {
    Once,
    /// In this level, away from the walls.
    Inside(usize),
    /// In this level, at any of these positions.
    Anywhere(usize, Span),
}

impl Writer<'_> {
    /// Each level follows all that read it, and so knows where it is needed.
    fn levels(&mut self, outputs: &[Shifted], points: Span) -> Option<Vec<Level>> {
        let mut levels: Vec<Level> = Vec::new();
        // The outputs are numbered later, once the inputs are counted.
        let mut stores = Vec::from_iter(outputs.iter().map(|&value| (Port::Array(0), value)));
        let mut needs = vec![[None; 2]; MAX_LEVELS];
        needs[0] = [Span::default(), points].map(Some);
        while !stores.is_empty() {
            let (number, [halo, points]) = (levels.len(), needs[levels.len()]);
            let (halo, points) = halo.zip(points)?;
            let body = self.body(&stores, Place::Inside(number))?;
            let room = self.room;
            let at_walls = Some(self.body(&stores, Place::Anywhere(number, points))?)
                .filter(|body| body.reads().any(|(port, _)| matches!(port, Port::IsAt(..))));
            if at_walls.is_none() {
                self.room = room;
            }
            let level = Level {
                body,
                at_walls,
                halo,
                points,
            };
            for (port, shift) in level.reads() {
                let Port::Stage(stage) = port else { continue };
                let vertex = self.stages.vertices[stage];
                let wanted = match self.graph.vertices[vertex].rule {
                    Rule::Result(wanted) => wanted,
                    _ => Span::ALL,
                };
                let [halos, positions] = needs.get_mut(self.cuts[vertex]?.level)?;
                halo.moved(shift).join(halos);
                points.moved(shift).intersect(wanted).join(positions);
            }
            levels.push(level);
            stores = self.stages_of(levels.len());
        }
        Some(levels)
    }

    /// Those that read alike are neighbours, so that what they share does not live long.
    fn stages_of(&self, level: usize) -> Vec<(Port, Shifted)> {
        let store = |(stage, &vertex): (usize, &usize)| {
            let shift = self.cuts[vertex].filter(|cut| cut.level == level)?.anchor;
            Some((Port::Stage(stage), Shifted { vertex, shift }))
        };
        let mut stores = Vec::from_iter(self.stages.vertices.iter().enumerate().filter_map(store));
        stores.sort_by_cached_key(|&(_, value)| {
            let reaches = self.graph.reaches(&[value]).into_iter().flatten();
            reaches.reduce(Span::hull).map(|reach| reach.shape())
        });
        stores
    }

    fn uniforms(&mut self) -> Option<Body> {
        let shift = [0; AXES];
        let store = |(number, &vertex)| (Port::Uniform(number), Shifted { vertex, shift });
        let stores = Vec::from_iter(self.uniforms.vertices.iter().enumerate().map(store));
        self.body(&stores, Place::Once)
    }

    /// The port from which `value` is read at this place, unless it is computed there.
    fn port(&mut self, value: Shifted, place: Place) -> Option<(Port, Shift)> {
        let (Shifted { vertex, shift }, own) = (value, &self.graph.vertices[value.vertex]);
        if let Place::Inside(level) | Place::Anywhere(level, _) = place {
            if own.is_uniform() && !matches!(own.rule, Rule::Scalar(_)) {
                return Some((Port::Uniform(self.uniforms.of(vertex)), shift));
            }
            if let Some(cut) = self.cuts[vertex].filter(|cut| cut.level > level) {
                let stage = Port::Stage(self.stages.of(vertex));
                return Some((stage, difference(shift, cut.anchor)));
            }
        }
        matches!(own.rule, Rule::Input(_)).then(|| (Port::Array(self.inputs.of(vertex)), shift))
    }

    /// It has a stack of its own, since graphs can be very deep.
    fn body(&mut self, stores: &[(Port, Shifted)], place: Place) -> Option<Body> {
        let (graph, mut body) = (self.graph, Body::default());
        let mut values: FxHashMap<Shifted, u16> = FxHashMap::default();
        let mut pending = Vec::from_iter(stores.iter().rev().map(|&(_, value)| value));
        while let Some(&value) = pending.last() {
            if values.contains_key(&value) {
                pending.pop();
                continue;
            }
            let vertex = &graph.vertices[value.vertex];
            let meets_wall = matches!((vertex.rule, place), (Rule::Wall(axis, index), Place::Anywhere(_, points))
                if points.along(axis).contains(&(index - value.shift[axis])));
            let port = self.port(value, place);
            let operands = match port {
                Some(_) => &[],
                None if meets_wall => &vertex.operands[..],
                None => vertex.usual_operands(),
            };
            let operands = || {
                operands
                    .iter()
                    .map(|&operand| graph.moved(operand, value.shift))
            };
            if let Some(operand) = operands().find(|operand| !values.contains_key(operand)) {
                pending.push(operand);
                continue;
            }
            let mut known = operands().map(|operand| values[&operand]);
            let [a, b, c] = from_fn(|_| known.next().unwrap_or(0));
            let result = match (port, vertex.rule) {
                (Some(tap), _) => body.read(tap, vertex.ty),
                (_, Rule::Scalar(slot)) => body.emit(Code::Scalar(slot as u16), vertex.ty),
                (_, Rule::Apply(op)) => body.emit(Code::Apply(op, [a, b, c]), vertex.ty),
                (_, Rule::Wall(axis, index)) if meets_wall => {
                    let is_at = body.read((Port::IsAt(axis, index), value.shift), Type::U8);
                    body.emit(Code::Apply(Op::Select, [is_at, b, a]), vertex.ty)
                }
                _ => a,
            };
            values.insert(value, result);
            self.room.checked_sub(body.program.insts.len())?;
        }
        for &(port, value) in stores {
            let tap = body.tap(
                (port, [0; AXES]),
                graph.vertices[value.vertex].ty,
                Role::Output,
            );
            body.program.stores.push(Store {
                tap,
                value: values[&value].into(),
                mask: None,
                slide: None,
            });
        }
        self.room -= body.program.insts.len();
        Some(body)
    }
}

impl Body {
    fn emit(&mut self, code: Code, ty: Type) -> u16 {
        self.program.insts.push(Inst { code, ty });
        self.program.insts.len() as u16 - 1
    }

    fn read(&mut self, tap: (Port, Shift), ty: Type) -> u16 {
        let tap = self.tap(tap, ty, Role::Input);
        self.emit(Code::Read(tap as u16), ty)
    }

    /// Each tap is a source of its own, since each wraps round at another position. A back end gives the walks.
    fn tap(&mut self, tap: (Port, Shift), ty: Type, role: Role) -> usize {
        let number = self.taps.len();
        self.taps.push(tap);
        self.program.taps.push(number);
        self.program.sources.push(Source {
            role,
            ty,
            walk: 0,
            base: number,
        });
        number
    }
}
