//! The streams are a promise: a failure here must never be mended by changing the numbers.

use ferrogrid_kernels::random::{normal_f32, normal_f64, uniform_f32, uniform_f64};

/// Seed, index, uniform and normal value, from the documented definition in Python and mpmath.
const KNOWN: [(u64, u64, f64, f64); 4] = [
    (0x0, 0x0, 0.3990464708489645, -1.1852349277907588),
    (0x2a, 0x7, 0.3583605106473168, -0.7990761308085514),
    (
        0xffffffffffffffff,
        0x100000000,
        0.5222049713928888,
        0.694324655320831,
    ),
    (
        0x123456789abcdef,
        0xffffffffffffffff,
        0.4304456834712814,
        1.3365920992439033,
    ),
];

#[test]
fn values_follow_the_documented_definition() {
    for (seed, index, uniform, normal) in KNOWN {
        assert_eq!(uniform_f64(seed, index), uniform);
        let cut = (uniform * 2f64.powi(24)).floor() / 2f64.powi(24);
        assert_eq!(f64::from(uniform_f32(seed, index)), cut);
        assert!((normal_f64(seed, index) / normal - 1.0).abs() < 4.0 * f64::EPSILON);
        assert_eq!(normal_f32(seed, index), normal as f32);
    }
}

/// The definition leaves the last bits to `ln` and the sine series. This pins those too.
#[test]
fn the_normal_stream_keeps_the_bits_of_the_first_release() {
    let bits = (0..100_000).map(|index| normal_f64(1, index).to_bits());
    let digest = bits.fold(0_u64, |digest, bits| {
        digest.rotate_left(7).wrapping_add(bits)
    });
    assert_eq!(digest, 15472857766076759149);
}

const COUNT: u64 = 100_000;

/// The Kolmogorov–Smirnov statistic, which exceeds 1.95 for one true sample in a thousand.
fn distance_from_uniform(value: impl Fn(u64) -> f64) -> f64 {
    let mut values: Vec<f64> = (0..COUNT).map(value).collect();
    values.sort_by(f64::total_cmp);
    let gaps = values
        .iter()
        .zip(0..)
        .map(|(x, rank)| (x - f64::from(rank) / COUNT as f64).abs());
    gaps.fold(0.0, f64::max) * (COUNT as f64).sqrt()
}

#[test]
fn distributions_are_right_along_indices_and_along_seeds() {
    let normal_cdf = |x: f64| 0.5 * libm::erfc(-x / 2f64.sqrt());
    assert!(distance_from_uniform(|i| uniform_f64(3, i)) < 1.95);
    assert!(distance_from_uniform(|i| uniform_f64(i, 3)) < 1.95);
    assert!(distance_from_uniform(|i| normal_cdf(normal_f64(3, i))) < 1.95);
    assert!(distance_from_uniform(|i| normal_cdf(normal_f64(i, 3))) < 1.95);
}

#[test]
fn uniform_and_normal_values_of_one_seed_are_independent() {
    let products = (0..COUNT).map(|i| (uniform_f64(5, i) - 0.5) * normal_f64(5, i).powi(2));
    // Each product has variance 3/12.
    assert!(products.sum::<f64>().abs() < 4.0 * 0.5 * (COUNT as f64).sqrt());
}
