//! Traces against Green's functions, and gradients against differences.

use std::f64::consts::PI;

use ferrogrid::Transport;
use ferrogrid::ndarray::{Array2, ArrayD, Dim, Dimension, IxDyn, s};
use ferrogrid::prelude::{Device, World};

use crate::common::Outcome;
use crate::example::inversion::invert;
use crate::example::survey::{Model, Survey, Timing};

const SPEED: f64 = 2000.0;
const FREQUENCY: f64 = 20.0;

fn uniform(shape: &[usize]) -> Model {
    Model {
        spacing: 10.0,
        velocity: ArrayD::from_elem(shape, SPEED),
        rock: None,
        has_free_surface: false,
    }
}

fn elastic(model: Model, share: f64) -> Model {
    Model {
        rock: Some([
            &model.velocity * share,
            ArrayD::ones(model.velocity.shape()),
        ]),
        ..model
    }
}

fn timing(dt: f64, steps: usize) -> Timing {
    Timing {
        frequency: FREQUENCY,
        dt,
        steps,
    }
}

fn shoot<const N: usize>(
    model: &Model,
    source: [f64; N],
    receivers: &[[f64; N]],
    timing: Timing,
) -> Array2<f64>
where
    Dim<[usize; N]>: Dimension,
{
    let survey = Survey::<f64, N>::new(
        &World::single(),
        (&Device::auto().unwrap(), Transport::Auto),
        model,
        receivers,
        timing,
    );
    survey.unwrap().shoot(source, drop).unwrap()
}

fn ricker(time: f64) -> f64 {
    let square = (PI * (FREQUENCY * time - 1.0)).powi(2);
    if time < 0.0 {
        0.0
    } else {
        (1.0 - 2.0 * square) * (-square).exp()
    }
}

/// The pressure at this distance from a source, in a space of two or three axes.
fn green(axes: usize, distance: f64, time: f64) -> f64 {
    let along_line =
        |k: u32| ricker(time - distance / SPEED * ((f64::from(k) + 0.5) * 1e-3).cosh());
    match axes {
        2 => (0..5000).map(along_line).sum::<f64>() * 1e-3 / (2.0 * PI),
        _ => ricker(time - distance / SPEED) / (4.0 * PI * distance),
    }
}

fn distance<const N: usize>(a: [f64; N], b: [f64; N]) -> f64 {
    a.iter()
        .zip(b)
        .map(|(a, b)| (a - b).powi(2))
        .sum::<f64>()
        .sqrt()
}

fn largest(values: &Array2<f64>) -> f64 {
    assert!(values.iter().all(|value| value.is_finite()));
    values.fold(0.0, |most, value| value.abs().max(most))
}

#[track_caller]
fn assert_near(found: &Array2<f64>, wanted: &Array2<f64>, share: f64) {
    let error = largest(&(found - wanted)) / largest(wanted);
    assert!(error < share, "they differ by {error:e}");
}

#[test]
fn traces_match_the_greens_function_in_two_axes() {
    let (source, receivers, dt) = (
        [103.0, 207.5],
        [[400.0, 200.0], [271.3, 44.4], [0.0, 390.0]],
        2.5e-4,
    );
    let wanted = Array2::from_shape_fn((1200, 3), |(row, k)| {
        green(2, distance(source, receivers[k]), row as f64 * dt)
    });
    assert_near(
        &shoot(&uniform(&[41, 40]), source, &receivers, timing(dt, 1200)),
        &wanted,
        4e-3,
    );
}

#[test]
fn traces_match_the_greens_function_in_three_axes() {
    let (source, receivers, dt) = ([13.0, 20.0, 7.5], [[100.0, 45.0, 33.3]], 1e-3);
    let wanted = Array2::from_shape_fn((150, 1), |(row, k)| {
        green(3, distance(source, receivers[k]), row as f64 * dt)
    });
    assert_near(
        &shoot(&uniform(&[11, 6, 5]), source, &receivers, timing(dt, 150)),
        &wanted,
        1.5e-2,
    );
}

#[test]
fn a_free_surface_is_a_source_of_the_other_sign() {
    let (source, receivers, dt) = ([103.0, 17.5], [[250.0, 120.0], [200.0, 8.0]], 2.5e-4);
    let from = |source, (row, k): (usize, usize)| {
        green(2, distance(source, receivers[k]), row as f64 * dt)
    };
    let wanted = Array2::from_shape_fn((900, 2), |at| {
        from(source, at) - from([source[0], -source[1]], at)
    });
    let model = Model {
        has_free_surface: true,
        ..uniform(&[31, 20])
    };
    let found = shoot(&model, source, &receivers, timing(dt, 900));
    assert_near(&found, &wanted, 5e-3);
    // A rock with no shear is a fluid.
    assert_near(
        &shoot(&elastic(model, 0.0), source, &receivers, timing(dt, 900)),
        &found,
        1e-10,
    );
}

/// In the wider model, no echo comes back in time.
#[test]
fn the_layers_reflect_less_than_a_ten_thousandth() {
    let (source, receivers) = (
        [50.0, 30.0],
        [
            [0.0, 0.0],
            [500.0, 0.0],
            [500.0, 400.0],
            [20.0, 400.0],
            [250.0, 200.0],
        ],
    );
    for (speed, share) in [
        (SPEED, None),
        (2850.0, None),
        (2900.0, None),
        (2850.0, Some(0.58)),
    ] {
        let run = |margin: usize| {
            let mut model = uniform(&[51 + 2 * margin, 41 + 2 * margin]);
            model.velocity.fill(speed);
            let model = share.into_iter().fold(model, elastic);
            let moved = |position: [f64; 2]| position.map(|x| x + 10.0 * margin as f64);
            shoot(
                &model,
                moved(source),
                &receivers.map(moved),
                timing(1.5e-3, 400),
            )
        };
        let (found, wanted) = (run(0), run(85));
        (0..5).for_each(|k| {
            assert_near(
                &found.slice(s![.., k..=k]).to_owned(),
                &wanted.slice(s![.., k..=k]).to_owned(),
                1e-4,
            )
        });
    }
}

/// An explosion sends out only P waves, whose mean stress is 1 − μ / (ρ v²) of a fluid's pressure, in a plane.
#[test]
fn an_explosion_in_rock_matches_that_in_a_fluid() {
    let (model, receivers) = (uniform(&[31, 20]), [[250.0, 120.0]]);
    let [fluid, rock] = [model.clone(), elastic(model, 0.5)]
        .map(|model| shoot(&model, [60.0, 50.0], &receivers, timing(1e-3, 250)));
    assert_near(&rock, &(0.75 * fluid), 1e-4);
}

/// Where λ = μ it travels at 0.9194 of the S velocity.
#[test]
fn a_rayleigh_wave_runs_along_a_free_surface() {
    let model = Model {
        has_free_surface: true,
        spacing: 2.5,
        ..elastic(uniform(&[201, 40]), 3_f64.sqrt().recip())
    };
    let gather = shoot(
        &model,
        [10.0, 5.0],
        &[[300.0, 0.0], [500.0, 0.0]],
        timing(5e-4, 1250),
    );
    let overlap = |lag: usize| {
        (lag..1250)
            .map(|row| gather[[row - lag, 0]] * gather[[row, 1]])
            .sum::<f64>()
    };
    let lag = (1..600)
        .max_by(|&a, &b| overlap(a).total_cmp(&overlap(b)))
        .unwrap();
    let share = 200.0 / (lag as f64 * 5e-4) / (SPEED / 3_f64.sqrt());
    assert!((share - 0.9194).abs() < 0.005, "{share}");
}

fn rough(shape: &[usize], seed: u64) -> ArrayD<f64> {
    let mut count = 0..;
    ArrayD::from_shape_simple_fn(IxDyn(shape), || {
        ferrogrid_kernels::random::uniform_f64(seed, count.next().unwrap())
    })
}

#[test]
fn gradients_match_differences_and_keep_their_bits() {
    let (source, receivers, timing) = (
        [33.0, 12.0],
        [[110.0, 4.0], [0.0, 80.0], [71.0, 50.0]],
        timing(1.5e-3, 90),
    );
    let (way, observed) = (rough(&[12, 9], 1), Array2::from_elem((90, 3), 0.01));
    for (is_elastic, has_free_surface) in [(false, false), (false, true), (true, true)] {
        let model = Model {
            velocity: SPEED + 300.0 * rough(&[12, 9], 0),
            has_free_surface,
            ..uniform(&[12, 9])
        };
        let model = if is_elastic {
            elastic(model, 0.5)
        } else {
            model
        };
        let gradient = |world: &World, device: &Device| -> Outcome<_> {
            Survey::<f64, 2>::new(world, (device, Transport::Auto), &model, &receivers, timing)?
                .gradient(source, &observed)
        };
        let alone = gradient(&World::single(), &Device::cpu()).unwrap();
        let misfit = |far: f64| {
            let moved = Model {
                velocity: &model.velocity + far * &way,
                ..model.clone()
            };
            0.5 * (shoot(&moved, source, &receivers, timing) - &observed)
                .powi(2)
                .sum()
        };
        let (slope, wanted) = (
            (alone.1.as_ref().unwrap() * &way).sum(),
            (misfit(0.01) - misfit(-0.01)) / 0.02,
        );
        assert!(
            alone.0 == misfit(0.0) && (slope / wanted - 1.0).abs() < 1e-7,
            "{slope}, and not {wanted}"
        );
        for ranks in [1, 4] {
            assert_eq!(
                World::spawn(ranks, |world| gradient(world, &world.device()?)).unwrap()[0],
                alone
            );
        }
    }
}

#[test]
fn bad_models_are_refused() {
    let refusal = |model: &Model, receiver: [f64; 2], dt: f64| {
        let survey = Survey::<f32, 2>::new(
            &World::single(),
            (&Device::cpu(), Transport::Auto),
            model,
            &[receiver],
            timing(dt, 9),
        );
        survey
            .err()
            .map_or(String::new(), |error| error.to_string())
    };
    let mut model = uniform(&[5, 5]);
    assert!(refusal(&model, [0.0; 2], 2.75e-3).contains("the limit is 0.002748"));
    assert_eq!(refusal(&model, [40.0; 2], 2.748e-3), "");
    assert!(refusal(&model, [0.0, -1.0], 1e-3).contains("receiver 1 at [0.0, -1.0] lies outside"));
    assert!(refusal(&elastic(model.clone(), 0.9), [0.0; 2], 1e-3).contains("S velocity"));
    model.velocity[[3, 1]] = f64::NAN;
    assert!(refusal(&model, [0.0; 2], 1e-3).contains("velocity at [3, 1] is NaN"));
}

#[test]
fn an_inversion_descends_alike_in_any_groups() {
    let run = |ranks| {
        World::spawn(ranks, |world| {
            invert(world, (&world.device()?, Transport::Auto), 2)
        })
        .unwrap()
        .remove(0)
    };
    let [alone, grouped] = [1, 4].map(run);
    assert!(
        alone.misfits[2] < 0.5 * alone.misfits[0],
        "{:?}",
        alone.misfits
    );
    assert_eq!(
        (alone.misfits, alone.models),
        (grouped.misfits, grouped.models)
    );
}
