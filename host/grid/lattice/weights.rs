//! The weights of stencils over points that need not be evenly spaced.

use super::Metric;

/// For each of `positions`, its weight in the value and in the first two derivatives, at 0, of the
/// polynomial through them all.
pub(in crate::grid) fn polynomial(positions: &[f64]) -> Vec<[f64; 3]> {
    let basis = |(own, &here): (usize, &f64)| {
        let others = positions
            .iter()
            .enumerate()
            .filter(|&(other, _)| other != own);
        others.fold([1.0, 0.0, 0.0], |[value, slope, curvature], (_, &root)| {
            // The product rule, for one more factor `x − root`.
            let product = [
                -root * value,
                value - root * slope,
                2.0 * slope - root * curvature,
            ];
            product.map(|term| term / (here - root))
        })
    };
    positions.iter().enumerate().map(basis).collect()
}

/// A derivative from `points` neighbouring points that lie evenly on both sides. So an even number
/// of them lies at the other location than the result.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(in crate::grid) struct Difference {
    /// 1 or 2, or 0 for the value.
    pub derivative: usize,
    pub points: usize,
}

impl Difference {
    /// How many half cells each point lies beyond the result.
    pub fn steps(self) -> impl Iterator<Item = isize> {
        let furthest = self.points as isize - 1;
        (-furthest..=furthest).step_by(2)
    }

    /// The point to whose value an interpolation adds its weighted differences.
    pub fn base(self) -> usize {
        self.points / 2 - 1
    }

    /// At `mark`, the weight of the difference between each point and the one before it. In this
    /// form a constant has no derivative, however the weights are rounded.
    pub fn weights(self, metric: &Metric, mark: isize) -> Vec<f64> {
        let positions = Vec::from_iter(self.steps().map(|step| metric.distance(mark, mark + step)));
        if let (2, &[behind, _, ahead]) = (self.derivative, &positions[..]) {
            // A difference of two fluxes, which conserves. On centres the parabola does not.
            return [behind, ahead]
                .map(|gap| 1.0 / (gap * metric.width(mark)))
                .into();
        }
        let weights = polynomial(&positions);
        let total = |some: &[[f64; 3]]| some.iter().map(|w| w[self.derivative]).sum::<f64>();
        let of_difference = |upper: usize| match upper > self.base() {
            true => total(&weights[upper..]),
            false => -total(&weights[..upper]),
        };
        (1..self.points).map(of_difference).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn three_even_points_give_the_textbook_weights() {
        let expected = [[0.0, -1.0, 4.0], [1.0, 0.0, -8.0], [0.0, 1.0, 4.0]];
        assert_eq!(polynomial(&[-0.5, 0.0, 0.5]), expected);
    }
}
