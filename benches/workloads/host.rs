//! The workloads as hand-fused parallel loops and as plain `ndarray` operators: the baselines on
//! the CPU, and the reference for every result. Arrays are `[z, y, x]`, with x contiguous.

#![expect(
    clippy::reversed_empty_ranges,
    reason = "negative bounds count from the end"
)]

use ferrogrid::Real;
use ndarray::{Array3, ArrayView3, ScalarOperand, Zip, s};

/// The weights of the eighth-order second derivative, from the centre outwards.
pub const WAVE_WEIGHTS: [f64; 5] = [
    -205.0 / 72.0,
    8.0 / 5.0,
    -1.0 / 5.0,
    8.0 / 315.0,
    -1.0 / 560.0,
];

pub const HEAT_RATE: f64 = 0.1;

pub const DERIVATIVE_SCALE: f64 = 1024.0 / 12.0;

/// A float that `ndarray` computes with.
pub trait Float: Real + ScalarOperand {}
impl<T: Real + ScalarOperand> Float for T {}

/// A stencil on the host: its reach along z, y and x, and two ways to compute its interior.
pub struct Formula<T> {
    pub reach: [usize; 3],
    pub fused: fn(&mut Array3<T>, &[Array3<T>]),
    pub operators: fn(&[Array3<T>]) -> Array3<T>,
}

/// Calls `row` on each row of `out`, in parallel, with a function from an input and an offset to
/// the matching row of that input.
fn rows<'a, T: Float>(
    out: &mut Array3<T>,
    inputs: &'a [Array3<T>],
    reach: [usize; 3],
    row: impl Fn(&mut [T], &dyn Fn(usize, [isize; 3]) -> &'a [T]) + Sync,
) {
    let (_, ny, nx) = inputs[0].dim();
    let inputs: Vec<&[T]> = inputs
        .iter()
        .map(|input| input.as_slice().expect("dense"))
        .collect();
    Zip::indexed(out.rows_mut()).par_for_each(|(k, j), mut out| {
        let first = ((k + reach[0]) * ny + j + reach[1]) * nx + reach[2];
        let shifted = |input: usize, [z, y, x]: [isize; 3]| {
            &inputs[input][first.wrapping_add_signed((z * ny as isize + y) * nx as isize + x)..]
        };
        row(out.as_slice_mut().expect("dense"), &shifted);
    });
}

fn along(axis: usize, by: isize) -> [isize; 3] {
    std::array::from_fn(|a| if a == axis { by } else { 0 })
}

fn window<T>(a: &Array3<T>, reach: [usize; 3], by: [isize; 3]) -> ArrayView3<'_, T> {
    a.slice_each_axis(|axis| {
        let (r, by) = (reach[axis.axis.0] as isize, by[axis.axis.0]);
        (r + by..axis.len as isize - r + by).into()
    })
}

/// The five-point derivative along z (`AXIS` 0) or x (2).
pub fn derivative<const AXIS: usize>() -> Formula<f64> {
    fn reach(axis: usize) -> [usize; 3] {
        along(axis, 2).map(isize::unsigned_abs)
    }
    Formula {
        reach: reach(AXIS),
        fused: |out, inputs| {
            rows(out, inputs, reach(AXIS), |out, at| {
                let [a, b, c, d] = [1, -1, 2, -2].map(|by| &at(0, along(AXIS, by))[..out.len()]);
                for i in 0..out.len() {
                    out[i] = (8.0 * (a[i] - b[i]) - (c[i] - d[i])) * DERIVATIVE_SCALE;
                }
            });
        },
        operators: |inputs| {
            let [a, b, c, d] =
                [1, -1, 2, -2].map(|by| window(&inputs[0], reach(AXIS), along(AXIS, by)));
            (8.0 * (&a - &b) - (&c - &d)) * DERIVATIVE_SCALE
        },
    }
}

const NEIGHBOURS: [(usize, isize); 6] = [(2, 1), (2, -1), (1, 1), (1, -1), (0, 1), (0, -1)];

/// The heat step as it is written for tensors.
pub fn heat<T: Float>() -> Formula<T> {
    heat_step::<T, false>()
}

/// The heat step of a field, whose Laplacian first adds the two neighbours along each axis.
pub fn heat_of_field<T: Float>() -> Formula<T> {
    heat_step::<T, true>()
}

fn heat_step<T: Float, const IN_PAIRS: bool>() -> Formula<T> {
    Formula {
        reach: [1; 3],
        fused: |out, inputs| {
            rows(out, inputs, [1; 3], |out, at| {
                let [a, b, c, d, e, f] =
                    NEIGHBOURS.map(|(axis, by)| &at(0, along(axis, by))[..out.len()]);
                let u = &at(0, [0; 3])[..out.len()];
                for i in 0..out.len() {
                    let around = match IN_PAIRS {
                        true => (a[i] + b[i]) + (c[i] + d[i]) + (e[i] + f[i]),
                        false => a[i] + b[i] + c[i] + d[i] + e[i] + f[i],
                    };
                    out[i] = u[i] + (around - u[i] * T::from_f64(6.0)) * T::from_f64(HEAT_RATE);
                }
            });
        },
        operators: |inputs| {
            let [a, b, c, d, e, f] =
                NEIGHBOURS.map(|(axis, by)| window(&inputs[0], [1; 3], along(axis, by)));
            let u = inputs[0].slice(s![1..-1, 1..-1, 1..-1]);
            (&a + &b + c + d + e + f - &u * T::from_f64(6.0)) * T::from_f64(HEAT_RATE) + u
        },
    }
}

/// The inputs are `p`, `p_prev` and `c2`.
pub fn wave<T: Float>() -> Formula<T> {
    Formula {
        reach: [4; 3],
        fused: |out, inputs| {
            rows(out, inputs, [4; 3], |out, at| {
                let len = out.len();
                let [p, previous, c2] = [0, 1, 2].map(|input| &at(input, [0; 3])[..len]);
                let rings = [1, 2, 3, 4]
                    .map(|m| NEIGHBOURS.map(|(axis, by)| &at(0, along(axis, m * by))[..len]));
                for i in 0..len {
                    let mut laplacian = p[i] * T::from_f64(3.0 * WAVE_WEIGHTS[0]);
                    for ([a, b, c, d, e, f], weight) in rings.iter().zip(&WAVE_WEIGHTS[1..]) {
                        laplacian +=
                            (a[i] + b[i] + c[i] + d[i] + e[i] + f[i]) * T::from_f64(*weight);
                    }
                    out[i] = p[i] * T::from_f64(2.0) - previous[i] + c2[i] * laplacian;
                }
            });
        },
        operators: |inputs| {
            let [p, previous, c2] = [0, 1, 2].map(|input| window(&inputs[input], [4; 3], [0; 3]));
            let mut laplacian = &p * T::from_f64(3.0 * WAVE_WEIGHTS[0]);
            for m in 1..=4 {
                let [a, b, c, d, e, f] =
                    NEIGHBOURS.map(|(axis, by)| window(&inputs[0], [4; 3], along(axis, m * by)));
                laplacian =
                    laplacian + (&a + &b + c + d + e + f) * T::from_f64(WAVE_WEIGHTS[m as usize]);
            }
            &p * T::from_f64(2.0) - previous + laplacian * c2
        },
    }
}
