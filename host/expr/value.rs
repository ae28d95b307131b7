//! Real and complex values as graph nodes. Complex arithmetic is spelled out here, once for every
//! back end.

use super::graph::arithmetic;
use super::{BinaryFn, Leaf, Node, Op, UnaryFn};
use crate::tensor::{Element, Remap, Type};

/// One node, or two for a complex number.
#[derive(Clone)]
pub(crate) struct Value {
    pub(crate) re: Node,
    pub(crate) im: Option<Node>,
}

impl From<Node> for Value {
    fn from(re: Node) -> Self {
        Self { re, im: None }
    }
}

impl Value {
    pub(crate) fn complex(re: Node, im: Node) -> Self {
        Self { re, im: Some(im) }
    }

    pub(crate) fn from_parts(mut parts: impl Iterator<Item = Node>) -> Self {
        let re = parts.next().expect("a value has a part");
        Self {
            re,
            im: parts.next(),
        }
    }

    /// Gives the parts of all `values` to `change` at once, so that they go on sharing what they share.
    pub(crate) fn change_all<'a>(
        values: impl IntoIterator<Item = &'a mut Self>,
        change: impl FnOnce(&[Node]) -> Vec<Node>,
    ) {
        let values = Vec::from_iter(values);
        let mut parts = change(&Vec::from_iter(
            values.iter().flat_map(|value| (**value).clone().parts()),
        ))
        .into_iter();
        values.into_iter().for_each(|value| {
            *value = value
                .clone()
                .map(|_| parts.next().expect("each part has a copy"))
        });
    }

    pub(crate) fn scalar<T: Element>(value: T) -> Self {
        let words = value.to_words().into_iter().take(T::PARTS);
        Self::from_parts(words.map(|bits| Node::scalar(T::TYPE, bits)))
    }

    pub(crate) fn load(leaves: impl Iterator<Item = Leaf>) -> Self {
        Self::from_parts(leaves.map(Node::load))
    }

    #[inline]
    pub(crate) fn is_real_scalar(&self) -> bool {
        self.re.is_scalar() && self.im.is_none()
    }

    pub(crate) fn parts(self) -> impl Iterator<Item = Node> {
        std::iter::once(self.re).chain(self.im)
    }

    pub(crate) fn map(self, mut f: impl FnMut(Node) -> Node) -> Self {
        Self {
            re: f(self.re),
            im: self.im.map(f),
        }
    }

    pub(crate) fn remapped(self, map: &Remap) -> Self {
        self.map(|node| node.remapped(map))
    }

    /// A real number of this value's precision.
    pub(crate) fn constant(&self, value: f64) -> Self {
        Node::constant(self.re.ty(), value).into()
    }

    pub(crate) fn imaginary(self) -> Node {
        self.im.unwrap_or_else(|| Node::constant(self.re.ty(), 0.0))
    }

    /// Any binary operation on reals, or one of the four of arithmetic.
    pub(crate) fn binary(self, op: Op, other: Self) -> Self {
        let (a, c) = (self.re, other.re);
        match (op, self.im, other.im) {
            (_, None, None) => a.binary(op, c).into(),
            (Op::Add | Op::Sub, Some(b), Some(d)) => {
                Self::complex(a.binary(op, c), b.binary(op, d))
            }
            (Op::Add | Op::Sub, Some(b), None) | (Op::Add, None, Some(b)) => {
                Self::complex(a.binary(op, c), b)
            }
            (Op::Sub, None, Some(d)) => Self::complex(&a - &c, d.unary(Op::Neg)),
            (Op::Mul | Op::Div, Some(b), None) => {
                Self::complex(a.binary(op, c.clone()), b.binary(op, c))
            }
            (Op::Mul, None, Some(d)) => Self::complex(&a * &c, &a * &d),
            (Op::Mul, Some(b), Some(d)) => {
                Self::complex(&(&a * &c) - &(&b * &d), &(&a * &d) + &(&b * &c))
            }
            (Op::Div, b, Some(d)) => {
                let b = b.unwrap_or_else(|| Node::constant(a.ty(), 0.0));
                Self::divide([a, b], [c, d])
            }
            _ => unreachable!("{op:?} is not defined on complex numbers"),
        }
    }

    /// Smith's division, which divides through by the larger part of the divisor. Powers of two,
    /// which change no digit, keep its steps in range wherever the quotient is.
    fn divide([a, b]: [Node; 2], [c, d]: [Node; 2]) -> Self {
        let ty = a.ty();
        let (least, most) = match ty {
            Type::F32 => (f32::MIN_POSITIVE.into(), f32::MAX.into()),
            _ => (f64::MIN_POSITIVE, f64::MAX),
        };
        let number = |value: f64| Node::constant(ty, value);
        let size = |x: &Node| x.clone().unary(Op::Abs);
        let less = |x: &Node, y: &Node| x.clone().compare(Op::Less, y.clone());

        // Both sides are halved if a sum of two parts could overflow, and raised if there is room.
        let larger = |x: Node, y: Node| x.binary(Op::Maximum, y);
        let largest = larger(larger(size(&a), size(&b)), larger(size(&c), size(&d)));
        let raised = less(&largest, &number(2.0)).select(number(1.0 / least), number(1.0));
        let factor = less(&number(most / 2.0), &largest).select(number(0.5), raised);
        let swap = less(&size(&c), &size(&d));
        let either = |x: &Node, y: &Node| swap.clone().select(x.clone(), y.clone());
        let [large, small, p, q] =
            [(&d, &c), (&c, &d), (&b, &a), (&a, &b)].map(|(x, y)| &either(x, y) * &factor);

        // A ratio that would underflow is raised, and each product with it is lowered again.
        let lifted = &small * &number(1.0 / least);
        let underflows = less(&size(&lifted), &size(&large));
        let ratio = &underflows.clone().select(lifted, small.clone()) / &large;
        let back = underflows.select(number(least), number(1.0));
        let times_ratio = |x: &Node| &(x * &ratio) * &back;

        let scale = &large + &times_ratio(&small);
        let turned = times_ratio(&p);
        let im = either(&(&turned - &q), &(&q - &turned));
        Self::complex(&(&p + &times_ratio(&q)) / &scale, &im / &scale)
    }

    pub(crate) fn equal(self, other: Self) -> Node {
        self.compare_parts(Op::Equal, other, Op::And)
    }

    pub(crate) fn not_equal(self, other: Self) -> Node {
        self.compare_parts(Op::NotEqual, other, Op::Or)
    }

    fn compare_parts(self, op: Op, other: Self, join: Op) -> Node {
        let re = self.re.compare(op, other.re);
        let im = self.im.zip(other.im).map(|(a, b)| a.compare(op, b));
        im.into_iter().fold(re, |re, im| re.binary(join, im))
    }

    pub(crate) fn abs(self) -> Node {
        match self.im {
            None => self.re.unary(Op::Abs),
            Some(im) => self.re.binary(Op::Binary(BinaryFn::hypot), im),
        }
    }

    /// The square of the absolute value.
    pub(crate) fn norm_sqr(self) -> Node {
        let square = &self.re * &self.re;
        self.im
            .iter()
            .fold(square, |square, im| &square + &(im * im))
    }

    pub(crate) fn exp(self) -> Self {
        let modulus = self.re.unary(Op::Unary(UnaryFn::exp));
        let Some(angle) = self.im else {
            return modulus.into();
        };
        let part = |function| &modulus * &angle.clone().unary(Op::Unary(function));
        // A real argument gives a real result, even where the modulus is infinite.
        let is_real = angle
            .clone()
            .compare(Op::Equal, Node::constant(angle.ty(), 0.0));
        Self::complex(
            part(UnaryFn::cos),
            is_real.select(angle.clone(), part(UnaryFn::sin)),
        )
    }

    /// Repeated squaring, then a reciprocal if the exponent is negative.
    pub(crate) fn powi(self, exponent: i32) -> Self {
        let one = self.constant(1.0);
        if exponent == 0 {
            return Self {
                im: self.im.map(|im| Node::constant(im.ty(), 0.0)),
                ..one
            };
        }
        let squares =
            std::iter::successors(Some(self), |x| Some(x.clone().binary(Op::Mul, x.clone())));
        let bits = exponent.unsigned_abs();
        let power = (0..=bits.ilog2())
            .zip(squares)
            .filter_map(|(bit, square)| (bits >> bit & 1 == 1).then_some(square))
            .reduce(|product, square| product.binary(Op::Mul, square))
            .expect("some bit is set");
        if exponent < 0 {
            one.binary(Op::Div, power)
        } else {
            power
        }
    }

    pub(crate) fn cast<T: Element>(self) -> Self {
        if T::IS_BOOL {
            let zero = self.clone().map(|part| Node::constant(part.ty(), 0.0));
            return self.not_equal(zero).into();
        }
        let value = self.map(|part| part.cast(T::TYPE));
        match T::PARTS {
            1 => value,
            _ => Self::complex(value.re.clone(), value.imaginary()),
        }
    }
}

arithmetic!(Value);
