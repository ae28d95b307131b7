//! Picks the vertices that become stages. All others are computed again wherever they are read.

use std::array::from_fn;

use rustc_hash::FxHashMap;

use super::shifts::{Rule, ShiftGraph, Shifted};
use super::span::{AXES, Shift};

/// A vertex that is read in more ways than this is a stage, however cheap it is.
const MOST_READINGS: usize = 256;

/// What is shared between points, besides the results of statements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Sharing {
    /// The least work that is worth a stage, in simple operations.
    price: usize,
    /// Whether each input that is read at several shifts within a plane is a stage too.
    inputs: bool,
}

impl Sharing {
    /// Those that are worth trying. A stage costs registers, shared memory and a wider rim, so the few
    /// costliest are often best.
    pub const ALL: [Self; 4] = [
        Self::new(48, false),
        Self::new(8, false),
        Self::new(48, true),
        Self::new(8, true),
    ];

    const fn new(price: usize, inputs: bool) -> Self {
        Self { price, inputs }
    }
}

/// A stage is computed by the level after the last that reads it. Level 0 computes the outputs.
#[derive(Clone, Copy)]
pub(super) struct Cut {
    pub level: usize,
    /// The shift of its vertex that it holds at each position.
    pub anchor: Shift,
}

/// The stage of each vertex that is one. It goes from the roots down, so that a stage takes in as
/// much as it can, and what lies within is then read in only one way.
pub(super) fn choose(graph: &ShiftGraph, roots: &[Shifted], sharing: Sharing) -> Vec<Option<Cut>> {
    let mut cuts = vec![None; graph.vertices.len()];
    // The levels that read each vertex, and at which shifts.
    let mut readings: Vec<Vec<(usize, Shift)>> = vec![Vec::new(); cuts.len()];
    let users = users(graph, roots);
    for root in roots {
        readings[root.vertex].push((0, root.shift));
    }
    for (number, vertex) in graph.vertices.iter().enumerate().rev() {
        let mut own = std::mem::take(&mut readings[number]);
        own.sort_unstable();
        own.dedup();
        let Some(&(last_level, shift)) = own.last().filter(|_| !vertex.is_uniform()) else {
            continue;
        };
        let is_cut = match vertex.rule {
            Rule::Result(_) => own.len() > 1 || shift != [0; AXES],
            Rule::Apply(_) if own.len() > MOST_READINGS => true,
            Rule::Apply(_) => own.len() > 1 && is_costly(graph, &users, number, sharing.price),
            Rule::Input(input) if sharing.inputs && graph.inputs[input].is_memory => {
                vertex.varies[0]
                    && vertex.varies[2]
                    && own.iter().any(|(_, other)| other[..2] != shift[..2])
            }
            _ => false,
        };
        if is_cut {
            let nearest_middle = |axis: usize| {
                let shifts = || own.iter().map(|(_, shift)| shift[axis]);
                (shifts().min().unwrap_or(0) + shifts().max().unwrap_or(0) + 1).div_euclid(2)
            };
            let anchor = match vertex.rule {
                Rule::Result(_) => [0; AXES],
                _ => from_fn(nearest_middle),
            };
            let level = last_level + 1;
            (cuts[number], own) = (Some(Cut { level, anchor }), vec![(level, anchor)]);
        }
        for &operand in vertex.usual_operands() {
            let moved = |&(level, shift)| (level, graph.moved(operand, shift).shift);
            readings[operand.vertex].extend(own.iter().map(moved));
        }
    }
    cuts
}

/// How often each vertex is an operand, away from the walls.
fn users(graph: &ShiftGraph, roots: &[Shifted]) -> Vec<usize> {
    let mut users = vec![0; graph.vertices.len()];
    roots.iter().for_each(|root| users[root.vertex] += 1);
    for (number, vertex) in graph.vertices.iter().enumerate().rev() {
        if users[number] > 0 {
            vertex
                .usual_operands()
                .iter()
                .for_each(|operand| users[operand.vertex] += 1);
        }
    }
    users
}

/// Whether a vertex takes this much work, with those that only it needs. What others need too would be
/// computed all the same.
fn is_costly(graph: &ShiftGraph, users: &[usize], vertex: usize, price: usize) -> bool {
    let (mut pending, mut met, mut work) = (vec![vertex], FxHashMap::<usize, usize>::default(), 0);
    while let Some(number) = pending.pop().filter(|_| work < price) {
        let vertex = &graph.vertices[number];
        if let (Rule::Apply(op), false) = (vertex.rule, vertex.is_uniform()) {
            work += op.work();
            for operand in &vertex.operands {
                let count = met.entry(operand.vertex).or_default();
                *count += 1;
                pending.extend((*count == users[operand.vertex]).then_some(operand.vertex));
            }
        }
    }
    work >= price
}
