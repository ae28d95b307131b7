//! Reverse differentiation of the formulas of one point.
//!
//! The *cotangent* of a value is the derivative of a misfit with respect to it.

use std::f64::consts::{FRAC_2_SQRT_PI, LN_2, LN_10};
use std::sync::Arc;

use super::graph::Kind;
use super::{BinaryFn, Leaf, Node, Op, UnaryFn};
use crate::tensor::Remap;

/// One value that a formula reads, with what the formula adds to its cotangent.
#[derive(Clone)]
pub(crate) struct Tap {
    pub leaf: Leaf,
    pub map: Remap,
    pub cotangent: Node,
}

#[derive(Clone)]
struct Cotangent {
    value: Node,
    /// Whether it may be 0 because a branch was not taken. A factor must then leave it at 0, even a NaN.
    is_gated: bool,
}

impl Node {
    /// For [flattened](Self::flattened) formulas, each with its cotangent: that of each value which they read and which
    /// `is_active`. `are_gated` says that a cotangent may be 0 because of a branch.
    pub(crate) fn pull_back(
        results: &[[Self; 2]],
        is_active: impl Fn(&Leaf) -> bool,
        are_gated: bool,
    ) -> Vec<Tap> {
        let (all, roots) = Self::listed(&Vec::from_iter(
            results.iter().map(|[root, _]| root.clone()),
        ));
        let mut varies = Vec::new();
        for (node, operands) in &all {
            let passes_on = !matches!(node.op(), None | Some(Op::Detach | Op::Fetch));
            varies.push(
                node.ty().is_float()
                    && match node.as_tap() {
                        Some((leaf, _)) => is_active(&leaf),
                        None => {
                            passes_on && operands.iter().flatten().any(|&operand| varies[operand])
                        }
                    },
            );
        }
        let mut cotangents: Vec<Option<Cotangent>> = vec![None; all.len()];
        let add = |sum: &mut Option<Cotangent>, term: Cotangent| {
            *sum = Some(match sum.take() {
                None => term,
                Some(sum) => Cotangent {
                    value: sum.value.plus(&term.value),
                    is_gated: sum.is_gated || term.is_gated,
                },
            });
        };
        for (&root, [node, seed]) in roots.iter().zip(results).filter(|&(&root, _)| varies[root]) {
            add(
                &mut cotangents[root],
                Cotangent {
                    value: seed.clone().cast(node.ty()),
                    is_gated: are_gated,
                },
            );
        }
        let mut taps: Vec<Tap> = Vec::new();
        for (number, (node, operands)) in all.iter().enumerate().rev() {
            let Some(cotangent) = cotangents[number].take() else {
                continue;
            };
            if let Some((leaf, map)) = node.as_tap() {
                let key = |leaf: &Leaf| (Arc::as_ptr(&leaf.buffer), leaf.byte());
                match taps
                    .iter_mut()
                    .find(|tap| (key(&tap.leaf), tap.map) == (key(&leaf), map))
                {
                    Some(tap) => tap.cotangent = tap.cotangent.plus(&cotangent.value),
                    None => taps.push(Tap {
                        leaf,
                        map,
                        cotangent: cotangent.value,
                    }),
                }
                continue;
            }
            for (place, operand) in operands.iter().enumerate() {
                if let Some(operand) = operand.filter(|&operand| varies[operand])
                    && let Some(share) = cotangent.of_operand(node, place)
                {
                    add(&mut cotangents[operand], share);
                }
            }
        }
        taps
    }

    /// Whether the graphs choose between floats anywhere.
    pub(crate) fn have_branches(roots: &[Self]) -> bool {
        let is_branch = |node: &Self| {
            node.ty().is_float()
                && matches!(node.op(), Some(Op::Select | Op::Minimum | Op::Maximum))
        };
        Self::listed(roots)
            .0
            .iter()
            .any(|(node, _)| is_branch(node))
    }

    fn as_tap(&self) -> Option<(Leaf, Remap)> {
        match &self.0.kind {
            Kind::Load(leaf) => Some((leaf.clone(), Remap::IDENTITY)),
            Kind::Remap(map, Some(end)) => {
                Some((end.as_load().cloned().or_else(|| end.as_fetch())?, **map))
            }
            _ => None,
        }
    }

    /// `change` of itself, for a change that commutes with the sign. That stays outermost, so that a sum can subtract.
    pub(crate) fn under_sign(&self, change: impl FnOnce(Self) -> Self) -> Self {
        match self.negated() {
            Some(inner) => change(inner.clone()).minus(),
            None => change(self.clone()),
        }
    }

    /// Itself but for a last factor that is a plain number, and that number.
    pub(crate) fn without_factor(self) -> (Self, Option<f64>) {
        match &self.0.kind {
            Kind::Apply(Op::Mul, [Some(rest), Some(factor), _]) if factor.is_scalar() => {
                (rest.clone(), factor.scalar_value())
            }
            _ => (self, None),
        }
    }

    /// What it is the negation of, if it is one.
    pub(crate) fn negated(&self) -> Option<&Self> {
        self.0.operand(0).filter(|_| self.op() == Some(Op::Neg))
    }

    pub(crate) fn minus(self) -> Self {
        self.negated()
            .cloned()
            .unwrap_or_else(|| self.unary(Op::Neg))
    }

    /// The sum, with no negation inside.
    pub(crate) fn plus(&self, other: &Self) -> Self {
        match (self.negated(), other.negated()) {
            (None, None) => self + other,
            (None, Some(b)) => self - b,
            (Some(a), None) => other - a,
            (Some(a), Some(b)) => (a + b).minus(),
        }
    }
}

impl Cotangent {
    /// What it passes on to one operand of `node`, unless that is nothing.
    fn of_operand(&self, node: &Node, place: usize) -> Option<Self> {
        let operand = |k: usize| node.0.operand(k).expect("the operation has it").clone();
        let with = |value: Node| Self { value, ..*self };
        let branch = |change: &dyn Fn(Node) -> Node| Self {
            value: self.value.under_sign(change),
            is_gated: true,
        };
        let zero = || Node::constant(node.ty(), 0.0);
        // A slope may be infinite where the function is not, and must not spoil a cotangent of 0.
        let steep = Self {
            is_gated: true,
            ..self.clone()
        };
        Some(match (node.op()?, place) {
            (Op::Add, _) | (Op::Sub | Op::Rem, 0) | (Op::MulAdd, 2) => self.clone(),
            (Op::Sub | Op::Neg, _) => with(self.value.clone().minus()),
            (Op::Cast, _) => with(self.value.under_sign(|value| value.cast(operand(0).ty()))),
            (Op::Mul | Op::MulAdd, _) => with(self.scaled(Op::Mul, operand(1 - place))),
            (Op::Div, 0) => with(self.scaled(Op::Div, operand(1))),
            (Op::Div, _) => with(steep.scaled(Op::Mul, node / &operand(1)).minus()),
            (Op::Rem, _) => with(
                steep
                    .scaled(Op::Mul, function(UnaryFn::trunc, &operand(0) / &operand(1)))
                    .minus(),
            ),
            (Op::Select, 1) => branch(&|value| value.only_if(operand(0))),
            (Op::Select, _) => branch(&|value| operand(0).select(zero(), value)),
            (op @ (Op::Minimum | Op::Maximum), _) => branch(&|value| {
                let [own, other] = [place, 1 - place].map(operand);
                let is_tie = own.clone().compare(Op::Equal, other.clone());
                let [low, high] = if op == Op::Minimum {
                    [own, other]
                } else {
                    [other, own]
                };
                let half = &value * &Node::constant(node.ty(), 0.5);
                is_tie.select(half, value.only_if(low.compare(Op::Less, high)))
            }),
            (Op::Abs, _) => {
                with(self.scaled(Op::Mul, unary_slope(UnaryFn::abs, operand(0), node)?))
            }
            (Op::Unary(kind), _) => {
                with(steep.scaled(Op::Mul, unary_slope(kind, operand(0), node)?))
            }
            (Op::Binary(kind), _) => with(steep.scaled(
                Op::Mul,
                binary_slope(kind, [0, 1].map(operand), node, place),
            )),
            _ => return None,
        })
    }

    /// Its product with `by`, or its quotient.
    fn scaled(&self, op: Op, by: Node) -> Node {
        self.value.under_sign(|value| {
            let is_gated = self.is_gated && !by.scalar_value().is_some_and(f64::is_normal);
            let counts = value
                .clone()
                .compare(Op::NotEqual, Node::constant(value.ty(), 0.0));
            let product = value.binary(op, by);
            if is_gated {
                product.only_if(counts)
            } else {
                product
            }
        })
    }
}

fn function(kind: UnaryFn, x: Node) -> Node {
    x.unary(Op::Unary(kind))
}

/// The derivative of `y = kind(x)`, unless that is 0 wherever there is one.
fn unary_slope(kind: UnaryFn, x: Node, y: &Node) -> Option<Node> {
    use UnaryFn::*;
    let number = |value: f64| Node::constant(x.ty(), value);
    let (one, square) = (number(1.0), &x * &x);
    let over_root = |of: Node| &one / &function(sqrt, of);
    let one_less_square = || &(&one - &x) * &(&one + &x);
    Some(match kind {
        floor | ceil | round | round_ties_even | trunc | signum => return None,
        abs => x
            .clone()
            .unary(Op::Signum)
            .only_if(x.clone().compare(Op::NotEqual, number(0.0))),
        sqrt => &number(0.5) / y,
        exp => y.clone(),
        exp2 => y * &number(LN_2),
        exp10 => y * &number(LN_10),
        exp_m1 => function(exp, x),
        ln => &one / &x,
        log2 => &number(1.0 / LN_2) / &x,
        log10 => &number(1.0 / LN_10) / &x,
        ln_1p => &one / &(&one + &x),
        cbrt => &number(1.0 / 3.0) / &(y * y),
        erf => &number(FRAC_2_SQRT_PI) * &function(exp, square.minus()),
        sin => function(cos, x),
        cos => function(sin, x).minus(),
        tan => &one + &(y * y),
        asin => over_root(one_less_square()),
        acos => over_root(one_less_square()).minus(),
        atan => &one / &(&one + &square),
        sinh => function(cosh, x),
        cosh => function(sinh, x),
        tanh => &(&one - y) * &(&one + y),
        asinh => &one / &x.clone().binary(Op::Binary(BinaryFn::hypot), one.clone()),
        acosh => over_root(one_less_square().minus()),
        atanh => &one / &one_less_square(),
    })
}

/// The derivative of `y = kind(a, b)` with respect to the operand at `place`.
fn binary_slope(kind: BinaryFn, [a, b]: [Node; 2], y: &Node, place: usize) -> Node {
    let number = |value: f64| Node::constant(y.ty(), value);
    let unless_zero =
        |slope: Node, x: &Node| slope.only_if(x.clone().compare(Op::NotEqual, number(0.0)));
    match (kind, place) {
        (BinaryFn::powf, 0) => unless_zero(&b * &a.binary(Op::Binary(kind), &b - &number(1.0)), &b),
        (BinaryFn::powf, _) => unless_zero(y * &function(UnaryFn::ln, a.clone()), &a),
        (BinaryFn::atan2, _) => {
            let length = a.clone().binary(Op::Binary(BinaryFn::hypot), b.clone());
            &(&if place == 0 { b } else { a.minus() } / &length) / &length
        }
        (BinaryFn::hypot, _) => unless_zero([&a, &b][place] / y, y),
    }
}
