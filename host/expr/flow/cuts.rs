//! Picks the vertices that become stages. All others are computed again wherever they are read.

use std::array::from_fn;

use rustc_hash::FxHashSet;

use super::shifts::{Rule, ShiftGraph, Shifted};
use super::span::{AXES, Shift};

/// A vertex that is read in more ways than this is a stage, however cheap it is.
const MOST_READINGS: usize = 256;

/// What is shared between points, besides the results of statements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Sharing {
    /// The least work that is worth a stage, in simple operations.
    pub price: usize,
    /// Whether each input that is read at several shifts within a plane is a stage too.
    pub inputs: bool,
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
            Rule::Apply(_) => own.len() > 1 && is_costly(graph, number, sharing.price),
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

/// Whether a vertex takes this much work, from the results of earlier statements.
fn is_costly(graph: &ShiftGraph, vertex: usize, price: usize) -> bool {
    let shift = [0; AXES];
    let (mut pending, mut seen, mut work) =
        (vec![Shifted { vertex, shift }], FxHashSet::default(), 0);
    while let Some(value) = pending.pop().filter(|_| work < price) {
        let vertex = &graph.vertices[value.vertex];
        if let Rule::Apply(op) = vertex.rule
            && !vertex.is_uniform()
            && seen.insert(value)
        {
            work += op.work();
            pending
                .extend((vertex.operands.iter()).map(|&operand| graph.moved(operand, value.shift)));
        }
    }
    work >= price
}
