//! Sums of floats that do not depend on their order, in a few words for each result.
//!
//! A first pass finds the range of the terms. The second cuts each into *digits*, at places that follow
//! from that range, and adds those as integers. What lies below the last digit is dropped.

use crate::expr::{Fold, Node, Op, UnaryFn};
use crate::tensor::Type;

/// All that is dropped lies this many bits below the largest term, up to 2⁴⁸ terms.
const ACCURACY: u32 = 64;

/// The folds of the first pass. Each takes the terms as they are.
pub(super) const RANGE: [Fold; 2] = [
    Fold::Plain(Op::Minimum, Type::F64),
    Fold::Plain(Op::Maximum, Type::F64),
];

/// How the terms of a sum are cut.
#[derive(Clone, Copy)]
pub(super) struct Digits {
    bits: u32,
    count: usize,
}

fn float(value: f64) -> Node {
    Node::constant(Type::F64, value)
}

/// The power of two that brings all terms of this range below 1.
pub(super) fn scale([least, most]: &[Node; 2]) -> Node {
    let size = |x: &Node| x.clone().unary(Op::Abs);
    let bits = Node::apply(
        Op::SortKey,
        Type::I64,
        [size(least).binary(Op::Maximum, size(most))],
    );
    let exponent = &bits / &Node::scalar(Type::I64, 1 << 52);
    (&float(1022.0) - &exponent.cast(Type::F64)).unary(Op::Unary(UnaryFn::exp2))
}

impl Digits {
    /// Those whose sums over so many terms cannot overflow.
    pub fn for_terms(terms: usize) -> Self {
        let carries = terms.next_power_of_two().ilog2();
        let bits = (62 - carries).min(52);
        let count = (ACCURACY + 1 + carries).div_ceil(bits) as usize;
        Self {
            bits,
            count: count.min(ferrogrid_kernels::expression::WORDS),
        }
    }

    /// The folds of the second pass, with what a `term` gives to each.
    pub fn of(self, term: &Node, scale: &Node) -> (Vec<Fold>, Vec<Node>) {
        let mut rest = term * scale;
        let digit = |_| {
            let raised = &rest * &float((1_u64 << self.bits) as f64);
            let whole = raised.clone().cast(Type::I64);
            rest = &raised - &whole.clone().cast(Type::F64);
            whole
        };
        (
            vec![Fold::Plain(Op::Add, Type::I64); self.count],
            (0..self.count).map(digit).collect(),
        )
    }

    /// The sum over `divisor`, from the sums of the digits.
    pub fn total(
        self,
        sums: Vec<Node>,
        divisor: usize,
        [least, most]: &[Node; 2],
        scale: &Node,
    ) -> Node {
        let lowered = |below: Node, digit: Node| {
            &(&digit.cast(Type::F64) + &below) / &float((1_u64 << self.bits) as f64)
        };
        let scaled = sums.into_iter().rev().fold(float(0.0), lowered);
        let total = &(&scaled / &float(divisor as f64)) / scale;
        // With an infinity or a NaN among the terms, the two ends decide.
        let size = least
            .clone()
            .unary(Op::Abs)
            .binary(Op::Maximum, most.clone().unary(Op::Abs));
        size.compare(Op::Less, float(f64::INFINITY))
            .select(total, least + most)
    }
}
