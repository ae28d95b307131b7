//! What each kind of condition makes of a ghost, and of a point on the wall.

use super::boundary::Kind;
use crate::error::err;
use crate::expr::{Node, Op, Parametric, Value};
use crate::grid::expression::Blank;
use crate::grid::lattice::polynomial;
use crate::grid::{Accuracy, Lattice, Location, Side};
use crate::{Element, Result};

/// A condition at one wall of one lattice. Its formulas have blanks for the time and for the values
/// inside, and no others.
///
/// *Depths* count points inwards from 0 at the outermost, so ghosts have negative ones.
pub(super) struct Condition<'a> {
    pub lattice: &'a Lattice,
    pub axis: usize,
    pub side: Side,
    pub kind: Kind,
    pub accuracy: Accuracy,
    pub values: Vec<Value>,
}

fn is_zero(value: &Value) -> bool {
    value
        .clone()
        .parts()
        .all(|part| part.scalar_value() == Some(0.0))
}

impl Condition<'_> {
    fn is_on_faces(&self) -> bool {
        self.lattice.location(self.axis) == Location::Face
    }

    /// How far the point at `depth` lies beyond the wall, and so less than 0 inside.
    fn beyond(&self, depth: isize) -> f64 {
        let (metric, location) = (
            self.lattice.metric(self.axis),
            self.lattice.location(self.axis),
        );
        let mark = location.mark(self.lattice.index_at(self.axis, self.side, depth));
        match self.side {
            Side::Low => metric.distance(mark, 0),
            Side::High => metric.distance(2 * metric.axis.cell_count() as isize, mark),
        }
    }

    /// Turns a Robin condition with no derivative into a Dirichlet one, which can set a wall's point.
    pub fn simplify(&mut self) -> Result<()> {
        let (Kind::Robin, [a, b, value]) = (self.kind, &self.values[..]) else {
            return Ok(());
        };
        if is_zero(a) && is_zero(b) {
            return Err(err!(
                InvalidArgument,
                "a Robin condition whose two factors are 0 says nothing about the field"
            ));
        }
        if is_zero(b) {
            (self.kind, self.values) = (Kind::Dirichlet, vec![value / a]);
        }
        Ok(())
    }

    /// The same with 0 for the value that it prescribes, if it has another.
    pub fn homogeneous<T: Element>(&self) -> Option<Self> {
        let (value, factors) = self
            .values
            .split_last()
            .filter(|_| self.kind != Kind::Rule)?;
        let values = [factors, &[Value::scalar(T::default())]].concat();
        (!is_zero(value)).then_some(Self { values, ..*self })
    }

    /// What the point on the wall is set to, if there is one and the condition sets it.
    pub fn pinned<T: Element>(&self) -> Option<Value> {
        let value = match self.kind {
            Kind::Antisymmetric => Value::scalar(T::default()),
            Kind::Dirichlet => self.resolved(&self.values[0], 0, Self::stored::<T>),
            _ => return None,
        };
        self.is_on_faces().then_some(value)
    }

    /// The ghost at `depth`, unless the condition leaves it alone.
    pub fn ghost<T: Element>(&self, depth: isize) -> Option<Value> {
        let image = Blank::value::<T>(|part| Blank::Image { part });
        let gap = Value::from(Node::constant(T::TYPE, 2.0 * self.beyond(depth)));
        let formula = match (self.kind, self.accuracy, &self.values[..]) {
            (Kind::Manual, ..) => return None,
            (Kind::Symmetric, ..) => image,
            (Kind::Antisymmetric, ..) => image.map(|part| part.unary(Op::Neg)),
            (Kind::Rule, _, [rule]) => rule.clone(),
            (Kind::Dirichlet, Accuracy::Second, [value]) => &(value + value) - &image,
            (Kind::Neumann, Accuracy::Second, [slope]) => &(slope * &gap) + &image,
            (Kind::Robin, Accuracy::Second, [a, b, value]) => {
                // On centres, the wall has the mean of the ghost and its image.
                let (near, divisor) = match self.is_on_faces() {
                    true => (Self::stored::<T>(0), b.clone()),
                    false => (image.clone(), b + &(a * &gap.constant(self.beyond(depth)))),
                };
                &(&(&(value - &(a * &near)) / &divisor) * &gap) + &image
            }
            _ => self.on_polynomial::<T>(depth),
        };
        // One kernel writes the wall's point and the ghosts, so these cannot read that.
        let pinned = self.pinned::<T>();
        let inside = |k| {
            pinned
                .clone()
                .filter(|_| k == 0)
                .unwrap_or_else(|| Self::stored::<T>(k))
        };
        Some(self.resolved(&formula, depth, inside))
    }

    /// The ghost at `depth` as `Q + c W`. `Q` is the polynomial through the outermost points, `W` the
    /// lowest that vanishes at them, and `c` what makes their sum meet the condition.
    fn on_polynomial<T: Element>(&self, depth: isize) -> Value {
        let is_dirichlet_on_centres = self.kind == Kind::Dirichlet && !self.is_on_faces();
        let count = 2 * self.accuracy.radius() - usize::from(is_dirichlet_on_centres);
        // In units of the ghost's distance, so that no power of a length leaves the range of `T`.
        let unit = self.beyond(depth);
        let points = Vec::from_iter((0..count).map(|k| self.beyond(k as isize) / unit));
        let (first, number) = (Self::stored::<T>(0), |x: f64| {
            Value::from(Node::constant(T::TYPE, x))
        });
        let change_of_q = |at: f64, derivative: usize| {
            let weights = polynomial(&Vec::from_iter(points.iter().map(|x| x - at)));
            let term = |k| &(&Self::stored::<T>(k) - &first) * &number(weights[k][derivative]);
            (2..count).fold(term(1), |sum, k| &sum + &term(k))
        };
        let extrapolated = &first + &change_of_q(1.0, 0);

        let (zero, one) = (number(0.0), number(1.0));
        let [a, b, value] = match (self.kind, &self.values[..]) {
            (Kind::Dirichlet, [value]) if is_dirichlet_on_centres => [&one, &zero, value],
            (Kind::Neumann, [slope]) => [&zero, &one, slope],
            (Kind::Robin, [a, b, value]) => [a, b, value],
            _ => return extrapolated,
        };
        let b = b / &number(unit);
        let condition = |value: &Value, slope: &Value| &(a * value) + &(&b * slope);
        // The value and the slope on the wall of a `W` that is 1 at the ghost.
        let [w, w_slope, _] = polynomial(&[&points[..], &[1.0]].concat())[count].map(number);
        let missing = value - &condition(&(&first + &change_of_q(0.0, 0)), &change_of_q(0.0, 1));
        &extrapolated + &(&missing / &condition(&w, &w_slope))
    }

    fn stored<T: Element>(depth: usize) -> Value {
        Blank::value::<T>(|part| Blank::Inside { depth, part })
    }

    /// `formula` for the point at `depth`, with `inside` for the value at each depth inside.
    fn resolved(&self, formula: &Value, depth: isize, inside: impl Fn(usize) -> Value) -> Value {
        let image = (-depth - isize::from(!self.is_on_faces())).unsigned_abs();
        let part_at = |depth, part| match part {
            0 => inside(depth).re,
            _ => inside(depth).imaginary(),
        };
        let fill = |variable, ty| match Blank::of(variable) {
            Blank::Time => Blank::Time.node(ty),
            Blank::Distance => Node::constant(ty, self.beyond(depth)),
            Blank::Depth(k) => Node::constant(ty, self.beyond(k as isize).abs()),
            Blank::Image { part } => part_at(image, part).cast(ty),
            Blank::Inside { depth, part } => part_at(depth, part).cast(ty),
        };
        Value::from_parts(Parametric::of(formula).fill(Node::clone, fill))
    }
}
