//! A quick sample of what `examples/ulp` measures.

#[path = "../../examples/ulp/functions.rs"]
mod functions;
#[path = "../../examples/ulp/measure.rs"]
mod measure;
#[path = "../../examples/ulp/reference.rs"]
mod reference;

use ferrogrid::Result;
use ferrogrid::prelude::*;

use functions::FUNCTIONS;
use measure::{Precision, Worst, evaluate, sample, worst};

fn within_limits<T: Precision>(count: u64) -> Result<()> {
    let device = Device::auto()?;
    for function in FUNCTIONS {
        let arguments = sample::<T>(function, count, 7);
        let results = evaluate(&device, function, &arguments)?;
        let Worst { error, arguments } = worst(function, &arguments, &results);
        assert!(
            error <= function.limit,
            "{}{arguments:?} is {error} ULP off",
            function.name
        );
    }
    Ok(())
}

#[test]
fn f32_functions_are_within_their_limits() -> Result<()> {
    within_limits::<f32>(10_000)
}

#[test]
fn f64_functions_are_within_their_limits() -> Result<()> {
    within_limits::<f64>(100)
}

macro_rules! scalar_functions {
    (
        unary { $($(#[$_u:meta])* $unary:ident,)* }
        binary { $($(#[$_b:meta])* $binary:ident,)* }
    ) => {
        fn scalar_functions<T: Real>() -> Vec<(&'static str, fn(T, T) -> T)> {
            vec![
                $((stringify!($unary), |x, _| x.$unary()),)*
                $((stringify!($binary), |x, y| x.$binary(y)),)*
            ]
        }
    };
}
ferrogrid_kernels::real_functions!(scalar_functions);

/// Also fails when a function in the library's table has no row in the example.
fn same_bits_as_scalar_code<T: Precision>() -> Result<()> {
    let device = Device::auto()?;
    for (name, scalar) in scalar_functions::<T>() {
        let function = FUNCTIONS
            .iter()
            .find(|function| function.name == name)
            .expect(name);
        let arguments = sample::<T>(function, 10_000, 8);
        for (&[x, y], found) in arguments
            .iter()
            .zip(evaluate(&device, function, &arguments)?)
        {
            let [found, expected] = [found, scalar(x, y)].map(T::to_f64);
            assert!(
                found.to_bits() == expected.to_bits() || (found.is_nan() && expected.is_nan()),
                "{name}({x:?}, {y:?}) is {found:?} on {device}, and {expected:?} in scalar code"
            );
        }
    }
    Ok(())
}

#[test]
fn f32_arrays_get_the_bits_of_scalar_code() -> Result<()> {
    same_bits_as_scalar_code::<f32>()
}

#[test]
fn f64_arrays_get_the_bits_of_scalar_code() -> Result<()> {
    same_bits_as_scalar_code::<f64>()
}

#[test]
fn the_measure_sees_errors_of_known_size() {
    let sqrt = &FUNCTIONS
        .iter()
        .find(|function| function.name == "sqrt")
        .unwrap()
        .reference;
    assert_eq!(sqrt.error([9.0, 1.0], 3_f32.next_up().next_up()), 2.0);
    assert_eq!(sqrt.error([9.0, 1.0], 3_f64.next_down()), 1.0);
    // √2 = 1.41421356237309504880…, and the nearest f64 is 9.667e-17 above it.
    let rounding = sqrt.error([2.0, 1.0], std::f64::consts::SQRT_2);
    assert!((rounding - 9.667e-17 / f64::EPSILON).abs() < 1e-4);
    assert_eq!(sqrt.error([-0.0, 1.0], 0.0), f64::INFINITY);
    assert_eq!(sqrt.error([-1.0, 1.0], 1.0), f64::INFINITY);
    assert_eq!(sqrt.error([1.0, 1.0], f64::NAN), f64::INFINITY);
}
