//! The Fourier transforms of a few points, from which all others are built.

use core::f64::consts::FRAC_1_SQRT_2;

use super::lanes::{Complex, Lanes};
use crate::Real;

/// Runs the body for each index from the first to below the second, of at most 8. It is written out, so
/// that arrays stay in registers.
macro_rules! each {
    ($k:ident in $first:literal..$end:expr => $body:expr) => {
        each!($k, $first, $end, $body, 0 1 2 3 4 5 6 7)
    };
    ($k:ident, $first:literal, $end:expr, $body:expr, $($index:literal)*) => {$(
        if ($first..$end).contains(&$index) {
            // By way of a call, the compiler does not lint the copies that never run.
            let $k: usize = core::convert::identity($index);
            $body;
        }
    )*};
}
pub(super) use each;

/// The cosine and the sine of 2πk/n, for each k from 1 to below n/2.
const THIRDS: [[f64; 2]; 1] = [[-0.5, 0.8660254037844386]];
const FIFTHS: [[f64; 2]; 2] = [
    [0.30901699437494745, 0.9510565162951535],
    [-0.8090169943749475, 0.5877852522924731],
];
const SEVENTHS: [[f64; 2]; 3] = [
    [0.6234898018587335, 0.7818314824680298],
    [-0.2225209339563144, 0.9749279121818236],
    [-0.9009688679024191, 0.4338837391175581],
];

/// The points of a butterfly. Only the first few are in use.
pub(super) type Points<V> = [Complex<V>; 8];

/// Transforms the first `R` points, for `R` among 2, 3, 4, 5, 7 and 8.
#[inline(always)]
pub(super) fn butterfly<V: Lanes, const R: usize>(x: &mut Points<V>) {
    match R {
        2 => [x[0], x[1]] = [x[0] + x[1], x[0] - x[1]],
        3 => odd(x, THIRDS),
        4 => [x[0], x[1], x[2], x[3]] = four([x[0], x[1], x[2], x[3]]),
        5 => odd(x, FIFTHS),
        7 => odd(x, SEVENTHS),
        _ => {
            let [a0, a1, a2, a3] = four([x[0], x[2], x[4], x[6]]);
            let [b0, b1, b2, b3] = four([x[1], x[3], x[5], x[7]]);
            let half = V::Real::from_f64(FRAC_1_SQRT_2);
            let (b1, b3) = (b1.around(b1)[0].scaled(half), b3.around(b3)[0].scaled(half));
            let ([y2, y6], [y3, y7]) = (a2.around(b2), a3.around(b3));
            *x = [a0 + b0, a1 + b1, y2, y3, a0 - b0, a1 - b1, y6, y7];
        }
    }
}

#[inline(always)]
fn four<V: Lanes>([a, b, c, d]: [Complex<V>; 4]) -> [Complex<V>; 4] {
    let (even, odd, [first, third]) = (a + c, b + d, (a - c).around(b - d));
    [even + odd, first, even - odd, third]
}

/// Of `2 H + 1` points. Those at equal distances from the first share their cosines and their sines.
#[inline(always)]
fn odd<V: Lanes, const H: usize>(x: &mut Points<V>, roots: [[f64; 2]; H]) {
    let (n, first) = (2 * H + 1, x[0]);
    let (mut sums, mut differences) = (*x, *x);
    each!(j in 1..H + 1 => {
        (sums[j], differences[j]) = (x[j] + x[n - j], x[j] - x[n - j]);
        x[0] = x[0] + sums[j];
    });
    each!(k in 1..H + 1 => {
        let [cosine, sine] = roots[k - 1];
        let mut even = first + sums[1].scaled(V::Real::from_f64(cosine));
        let mut odd = differences[1].scaled(V::Real::from_f64(sine));
        each!(j in 2..H + 1 => {
            let turn = j * k % n;
            let [cosine, sine] = roots[turn.min(n - turn) - 1];
            even = even + sums[j].scaled(V::Real::from_f64(cosine));
            odd = odd + differences[j].scaled(V::Real::from_f64(if turn > H { -sine } else { sine }));
        });
        [x[k], x[n - k]] = even.around(odd);
    });
}
