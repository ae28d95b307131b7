//! The central difference formulas. Field expressions take their weights from here. Point kernels
//! take their sums too, in this order of operations, which is why all of them give the same bits.
//!
//! A formula of half-width `h` has order `2h`. Its weights are scaled to be exact in binary and,
//! where they can be, so that the outermost is 1, which saves a multiplication.
//!
//! The weights multiply differences, never values. Weighted values of a constant would leave a
//! rounding error that is the same at every point, and so acts as a source in every time step.

use crate::Real;

/// The half-width of the most accurate formulas.
pub(super) const WIDEST: usize = 4;

/// Weights for the distances 1, 2, …, and the number by which their sum is divided.
pub struct Formula {
    weights: [f64; WIDEST],
    width: usize,
    divisor: f64,
}

const fn formula<const WIDTH: usize>(given: [f64; WIDTH], divisor: f64) -> Formula {
    let mut weights = [0.0; WIDEST];
    weights.split_at_mut(WIDTH).0.copy_from_slice(&given);
    Formula {
        weights,
        width: WIDTH,
        divisor,
    }
}

/// The first derivative, from `f[m] - f[-m]`.
#[inline(always)]
pub const fn first(width: usize) -> Formula {
    match width {
        1 => const { formula([1.0], 2.0) },
        2 => const { formula([-8.0, 1.0], -12.0) },
        3 => const { formula([45.0, -9.0, 1.0], 60.0) },
        _ => const { formula([672.0, -168.0, 32.0, -3.0], 840.0) },
    }
}

/// The second derivative, from `f[m] + f[-m] - 2 f[0]`, and four times the mixed one, from the
/// diagonals.
#[inline(always)]
pub const fn second(width: usize) -> Formula {
    match width {
        1 => const { formula([1.0], 1.0) },
        2 => const { formula([-16.0, 1.0], -12.0) },
        3 => const { formula([135.0, -13.5, 1.0], 90.0) },
        _ => const { formula([8064.0, -1008.0, 128.0, -9.0], 5040.0) },
    }
}

/// What turns the sixth-order first derivative into the fifth-order upwind one.
pub(super) const UPWIND: Formula = formula([15.0, -6.0, 1.0], 60.0);

impl Formula {
    /// The weights for the distances 1, 2, …, on a unit spacing.
    pub fn weights(&self) -> impl Iterator<Item = f64> {
        self.weights[..self.width]
            .iter()
            .map(|weight| weight / self.divisor)
    }

    /// Adds the weighted `term` at distance `m` to `further`, the sum over the larger distances.
    #[inline]
    pub(super) fn accumulate<T: Real>(&self, m: usize, term: T, further: T) -> T {
        let weight = T::from_f64(self.weights[m - 1]);
        if m == self.width {
            weight * term
        } else {
            weight.mul_add(term, further)
        }
    }

    /// The weighted sum of `term(m)`, from the outermost inwards.
    #[inline(always)]
    pub(super) fn sum<T: Real>(&self, term: impl Fn(i32) -> T) -> T {
        let mut sum = T::ZERO;
        super::unroll::each::<WIDEST>(
            #[inline(always)]
            |index| {
                let m = WIDEST - index;
                if m <= self.width {
                    sum = self.accumulate(m, term(m as i32), sum);
                }
            },
        );
        sum
    }

    /// The weighted sum of `value(m) + value(-m) - 2 * value(0)`.
    #[inline(always)]
    pub(super) fn even_sum<T: Real>(&self, value: impl Fn(i32) -> T) -> T {
        // The product is exact, so fusing it changes no bit, and no register holds it.
        self.sum(
            #[inline(always)]
            |m| T::from_f64(-2.0).mul_add(value(0), value(m) + value(-m)),
        )
    }
}

/// The factors that turn the formulas' sums into derivatives, worked out once on the host.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Scales<T> {
    /// By half-width and axis.
    pub(super) first: [[T; 3]; WIDEST],
    /// By half-width and axis.
    pub(super) second: [[T; 3]; WIDEST],
    /// By half-width and pair of axes: xy, xz, yz.
    pub(super) mixed: [[T; 3]; WIDEST],
    /// By axis.
    pub(super) upwind: [T; 3],
}

impl<T: Real> Scales<T> {
    /// The factors for these spacings. An axis that is absent has an infinite one.
    pub fn new(spacing: [f64; 3]) -> Self {
        let [x, y, z] = spacing;
        let scales = |divisor: f64, lengths: [f64; 3]| {
            lengths.map(|length| T::from_f64(1.0 / (divisor * length)))
        };
        let table = |formula: fn(usize) -> Formula, lengths| {
            core::array::from_fn(|index| scales(formula(index + 1).divisor, lengths))
        };
        Self {
            first: table(first, spacing),
            second: table(second, [x * x, y * y, z * z]),
            mixed: table(second, [4.0 * x * y, 4.0 * x * z, 4.0 * y * z]),
            upwind: scales(UPWIND.divisor, spacing),
        }
    }
}
