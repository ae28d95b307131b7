//! The MHD solver against Astaroth's results, which astaroth/README.md describes.

use ferrogrid::prelude::*;
use ferrogrid::{Exported, Result};
use ferrogrid_kernels::point::Vector;
use mhd_kernels::{Mhd, Upwinded};
use toml::{Table, Value};

use crate::app::config::Config;
use crate::app::forcing::Kick;
use crate::app::reductions::{KINDS, reduce, subjects};
use crate::app::solver::{NAMES, Solver};
use crate::app::time_step;
use crate::support::{self, AFTER_1_STEP, AFTER_10_STEPS, assert_close, config, field_of, state};

cases!(reference:
    steps_match_in_f64, steps_match_in_f32, reductions_match, astaroths_rule_matches,
    the_weyl_gauge_matches, upwinding_matches, forcing_matches, random_kicks_are_solenoidal,
    the_stable_rule_holds_where_astaroths_fails,
);

fn solver(world: &World, config: Config) -> Result<Solver<f64>> {
    support::solver(world, &world.device()?, config)
}

fn steps_match<T: Real>(world: &World, tolerance: f64) -> Result<()>
where
    Mhd: Exported<T>,
    Upwinded: Exported<T>,
{
    let mut solver = support::solver::<T>(world, &world.device()?, config(""))?;
    for (steps, expected) in [(1, AFTER_1_STEP), (10, AFTER_10_STEPS)] {
        while solver.step < steps {
            solver.advance().unwrap();
        }
        for (index, name) in NAMES.into_iter().enumerate() {
            let expected = field_of(&solver.grid, &state(expected), index)?;
            let error = (solver.fields[index].cast::<f64>() - &expected)
                .abs()
                .max()?;
            assert_close(
                error,
                0.0,
                tolerance,
                &format!("the error of {name} after {steps} steps"),
            );
        }
    }
    Ok(())
}

fn steps_match_in_f64(world: &World) -> Result<()> {
    steps_match::<f64>(world, 1e-13)
}

fn steps_match_in_f32(world: &World) -> Result<()> {
    steps_match::<f32>(world, 2e-6)
}

fn reductions() -> Table {
    include_str!("astaroth/reductions.toml").parse().unwrap()
}

fn variant(name: &str) -> Value {
    include_str!("astaroth/variants.toml")
        .parse::<Table>()
        .unwrap()[name]
        .clone()
}

fn number(value: &Value) -> f64 {
    value.clone().try_into().unwrap()
}

fn reductions_match(world: &World) -> Result<()> {
    let expected = reductions();
    for (name, found) in subjects().zip(reduce(&solver(world, config(""))?)?) {
        let table = &expected[if NAMES.contains(&name) {
            "scalar"
        } else {
            "vector"
        }][name];
        for (kind, found) in KINDS.into_iter().zip(found) {
            let expected = number(&table[kind]);
            assert_close(
                found,
                expected,
                1e-14 * expected.abs(),
                &format!("{kind} of {name}"),
            );
        }
    }
    Ok(())
}

fn astaroths_rule_matches(world: &World) -> Result<()> {
    let solver = solver(
        world,
        Config {
            dt: None,
            ..config("time_step_rule = 'astaroth'")
        },
    )?;
    let expected = &reductions()["time_step"];
    assert_close(solver.dt, number(&expected["stable_dt"]), 1e-16, "dt");
    assert_close(
        time_step::astaroth(&solver)?.advective,
        number(&expected["advective_limit"]),
        1e-16,
        "its limit",
    );
    Ok(())
}

fn variant_matches(mut solver: Solver<f64>, expected: &Value, kick: Option<Kick>) -> Result<()> {
    for _ in 0..10 {
        solver.advance().unwrap();
        if let Some(kick) = &kick {
            // Only now, so that `advance` draws no kicks of its own.
            solver.config.forcing_magnitude = number(&expected["forcing_magnitude"]);
            kick.give(&mut solver)?;
            solver.config.forcing_magnitude = 0.0;
        }
    }
    for (index, (field, [_, _, rms, ..])) in solver.fields.iter().zip(reduce(&solver)?).enumerate()
    {
        let probe = field.within(s![15..16, 0..1, 4..5]).sum()?;
        assert_close(
            probe,
            number(&expected["probe"][index]),
            1e-13,
            NAMES[index],
        );
        assert_close(rms, number(&expected["rms"][index]), 1e-13, NAMES[index]);
    }
    Ok(())
}

fn the_weyl_gauge_matches(world: &World) -> Result<()> {
    variant_matches(
        solver(world, config("gauge = 'weyl'"))?,
        &variant("weyl_gauge"),
        None,
    )
}

fn upwinding_matches(world: &World) -> Result<()> {
    variant_matches(
        solver(world, config("upwind = true"))?,
        &variant("upwind"),
        None,
    )
}

fn forcing_matches(world: &World) -> Result<()> {
    let expected = variant("forcing");
    let vector = |key: &str| Vector([0, 1, 2].map(|axis| number(&expected[key][axis])));
    let kick = Kick::new(
        vector("k"),
        vector("e"),
        number(&expected["phase"]),
        number(&expected["relhel"]),
    );
    assert!((kick.re - vector("f_re")).norm() < 1e-15 && (kick.im - vector("f_im")).norm() < 1e-15);
    let band = format!("kmin = 0\nkmax = {}", 2.0 * number(&expected["kaver"]));
    variant_matches(solver(world, config(&band))?, &expected, Some(kick))
}

fn random_kicks_are_solenoidal(_: &World) -> Result<()> {
    let band = "forcing_magnitude = 1\nrelhel = 0.5\nkmin = 2\nkmax = 4";
    let (config, reseeded) = (config(band), config(&format!("{band}\nseed = 1")));
    let mut waves = std::collections::BTreeSet::new();
    for step in 0..500 {
        let Kick { k, re, im, phase } = Kick::random(&config, step).unwrap();
        assert!((2.0 - 0.87..4.0 + 0.87).contains(&k.norm()), "{k:?}");
        assert!(k.dot(re).abs() < 1e-14 && k.dot(im).abs() < 1e-14);
        assert_close(re.norm() / im.norm(), 0.5, 1e-14, "the helicity parameter");
        assert_ne!(phase, Kick::random(&reseeded, step).unwrap().phase);
        waves.insert(k.0.map(|part| part as i32));
    }
    assert!(waves.len() > 150, "{} different wave vectors", waves.len());
    Ok(())
}

fn the_stable_rule_holds_where_astaroths_fails(world: &World) -> Result<()> {
    let base = Config {
        dt: None,
        ..config("")
    };
    let hard_cases = [
        Config {
            zeta: 20.0,
            ..base.clone()
        },
        Config {
            conductivity: 50.0,
            ..base.clone()
        },
        Config {
            mean_field: [200.0, 0.0, 0.0],
            ..base.clone()
        },
    ];
    for hard in hard_cases {
        let run = |config| {
            solver(world, config).map(|mut solver| (0..40).try_for_each(|_| solver.advance()))
        };
        run(hard.clone())?.unwrap();
        run(Config {
            time_step_rule: crate::app::config::Rule::Astaroth,
            ..hard
        })?
        .unwrap_err();
    }
    Ok(())
}
