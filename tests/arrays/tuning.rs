//! What a GPU compiles, and the kernels that it tries while tuning.

use ferrogrid::Result;
use ferrogrid::prelude::*;

use crate::kernels::{moved, star};
use crate::support::*;

/// Runs the calling test in a process of its own, since all threads share the kernel counts.
#[track_caller]
fn alone(test: impl FnOnce() -> Result<()>) -> Result<()> {
    crate::isolation::isolated(&[], test);
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn a_thousand_small_shapes_need_a_handful_of_compilations() -> Result<()> {
    alone(|| {
        let before = device().kernel_stats().compilations;
        for n in 0..1000 {
            let (a, x) = pair::<f64, 2>([2 + n % 40, 1 + n / 40], n as u64);
            let expected = x.diff(1, ndarray::Axis(0)) * n as f64;
            assert_is(a.diff(0) * n as f64, &expected);
            assert_eq!(a.max()?, crate::reduce::largest(&x));
        }
        let compilations = device().kernel_stats().compilations - before;
        assert!(
            (1..=10).contains(&compilations),
            "{compilations} compilations on {}",
            device()
        );
        Ok(())
    })
}

/// Adds `formula(source)` to a tensor until tuning has come and gone. The values are small whole
/// numbers, so one wrong, missed or repeated point in any launch stays in the total.
fn accumulate_through_tuning<T: Real + Sample>(
    shape: [usize; 3],
    formula: for<'a> fn(&'a Tensor<T, 3>) -> Expr<'a, T, 3>,
) -> Result<()> {
    let (gpu, cpu) = (Device::cuda(0)?, Device::cpu());
    let values: Vec<T> = noise::<u8>(shape.iter().product(), 2)
        .iter()
        .map(|x| T::from_f64((x % 8).into()))
        .collect();
    let (source, on_cpu) = (
        Tensor::from_slice(&gpu, shape, &values)?,
        Tensor::from_slice(&cpu, shape, &values)?,
    );
    let step = formula(&source);
    let mut total = Tensor::zeros(&gpu, step.shape()?)?;

    let tuned = || gpu.kernel_stats().tuning_launches;
    let (start, mut launches) = (tuned(), 0);
    loop {
        let before = tuned();
        (0..100).try_for_each(|_| total.add_assign(&step))?;
        gpu.synchronize()?;
        launches += 100;
        if before > start && tuned() == before {
            break;
        }
        assert!(
            launches < 20_000,
            "tuning has not settled after {} trials",
            tuned() - start
        );
    }
    assert_same(
        &total.to_vec()?,
        &formula(&on_cpu).scale(launches.into()).to_vec()?,
    );
    Ok(())
}

fn star_sum<T: Real, const RADIUS: isize>(u: &Tensor<T, 3>) -> Expr<'_, T, 3> {
    star(RADIUS)
        .map(|offset| u.slice(moved(RADIUS, offset)))
        .sum()
}

macro_rules! tuned {
    ($($name:ident: $element:ty, $shape:expr, $formula:expr;)*) => {$(
        #[test]
        #[ignore = "needs a GPU"]
        fn $name() -> Result<()> {
            alone(|| accumulate_through_tuning::<$element>($shape, $formula))
        }
    )*};
}

tuned! {
    every_candidate_for_one_long_axis: f32, [9_000_011, 1, 1], |u| u.diff(0);
    every_candidate_for_a_strided_stencil: f64, [3001, 2999, 1], |u| u.diff(1).diff(1);
    every_candidate_for_a_transpose: f64, [2051, 3001, 1], |u| u.expr().swap_axes(0, 1);
    every_candidate_for_two_transposes_in_planes: f32, [331, 67, 331], |u| u.transpose() - 2.0 * u.slice(s![..;-1, .., ..]).transpose() + u;
    every_candidate_for_seven_points: f64, [261, 255, 269], star_sum::<_, 1>;
    every_candidate_for_twenty_five_points: f32, [277, 271, 263], star_sum::<_, 4>;
}
