//! Graphs with blanks, which are filled many times.

use smallvec::SmallVec;

use super::graph::Kind;
use super::{Node, Op, Value};
use crate::Result;
use crate::tensor::Type;

/// Functions of some [variables](Node::variable), as steps that each use earlier ones.
///
/// Above a variable, the only change of index may be the broadcast of a scalar, which is dropped.
pub(crate) struct Parametric {
    steps: Vec<Step>,
    results: Vec<usize>,
}

enum Step {
    /// A part in which there is no variable.
    Known(Node),
    Variable(usize, Type),
    Apply(Op, Type, [Option<usize>; 3]),
}

/// A node, while a graph is taken apart.
#[derive(Clone)]
enum Part {
    Known(Node),
    Step(usize),
}

impl Parametric {
    /// The parts of `value`.
    pub(crate) fn of(value: &Value) -> Self {
        let roots = Vec::from_iter(value.clone().parts());
        let mut this = Self {
            steps: Vec::new(),
            results: Vec::new(),
        };
        let parts = Node::fold(&roots, |node, operands: [Option<Part>; 3]| {
            let varies = (operands.iter().flatten()).any(|part| matches!(part, Part::Step(_)));
            let step = match (&node.0.kind, operands) {
                (&Kind::Variable(number), _) => Step::Variable(number, node.ty()),
                (Kind::Remap(..), [Some(operand), ..]) if varies => return operand,
                (&Kind::Apply(op, _), operands) if varies => {
                    let operands = operands.map(|part| Some(this.step_of(part?)));
                    Step::Apply(op, node.ty(), operands)
                }
                _ => return Part::Known(node.clone()),
            };
            Part::Step(this.push(step))
        });
        this.results = parts.into_iter().map(|part| this.step_of(part)).collect();
        this
    }

    fn step_of(&mut self, part: Part) -> usize {
        match part {
            Part::Known(node) => self.push(Step::Known(node)),
            Part::Step(step) => step,
        }
    }

    fn push(&mut self, step: Step) -> usize {
        self.steps.push(step);
        self.steps.len() - 1
    }

    /// The numbers of the variables that it uses.
    pub(crate) fn variables(&self) -> impl Iterator<Item = usize> {
        self.steps.iter().filter_map(|step| match step {
            Step::Variable(number, _) => Some(*number),
            _ => None,
        })
    }

    /// Whether it has a part with no variable that is no scalar.
    pub(crate) fn has_arrays(&self) -> bool {
        (self.steps.iter()).any(|step| matches!(step, Step::Known(node) if !node.is_scalar()))
    }

    /// Replaces each largest part that has no variable and is no scalar.
    pub(crate) fn replace_known(
        &mut self,
        mut by: impl FnMut(&Node) -> Result<Node>,
    ) -> Result<()> {
        for step in &mut self.steps {
            if let Step::Known(node) = step
                && !node.is_scalar()
            {
                *node = by(node)?;
            }
        }
        Ok(())
    }

    /// The graphs, with each of their known parts as `known` gives it, and each variable as
    /// `variable` gives it for its number and type.
    pub(crate) fn fill(
        &self,
        known: impl Fn(&Node) -> Node,
        variable: impl Fn(usize, Type) -> Node,
    ) -> impl Iterator<Item = Node> {
        let mut nodes = SmallVec::<[Node; 16]>::new();
        for step in &self.steps {
            nodes.push(match *step {
                Step::Known(ref node) => known(node),
                Step::Variable(number, ty) => variable(number, ty),
                Step::Apply(op, ty, operands) => {
                    let operands = operands.map(|step| Some(nodes[step?].clone()));
                    Node::new(Kind::Apply(op, operands), ty)
                }
            });
        }
        self.results.iter().map(move |&step| nodes[step].clone())
    }
}
