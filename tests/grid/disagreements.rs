//! Ranks that make different calls, or give them different arguments, get an error and no wrong
//! values. On one rank there is nobody to disagree with, and the same calls succeed.

use ferrogrid::prelude::*;
use ferrogrid::{ErrorKind, Result};

use crate::support::{cells, grid, refused, ring};

cases!(disagreements:
    exchanges_of_other_fields,
    exchanges_of_other_types_and_counts,
    exchanges_may_stand_in_two_branches,
    threads_that_exchange_on_one_grid,
    reductions_of_other_fields_regions_and_kinds,
    profiles_and_gathers_in_two_branches,
    calls_with_a_root_may_stand_in_two_branches,
    calls_of_other_kinds_roots_and_types,
    other_boundary_conditions,
    the_setting_that_differs_is_named,
);

/// Asserts that some rank was refused with these words, unless there is only one.
#[track_caller]
fn disagree<T>(world: &World, outcome: Result<T>, phrases: &[&str]) {
    let outcome = world.agree(outcome.map(drop));
    match world.size() {
        1 => outcome.unwrap(),
        _ => _ = refused(outcome, ErrorKind::Communication, phrases),
    }
}

fn exchanges_of_other_fields(world: &World) -> Result<()> {
    let grid = grid(world, [ring(16)], 1)?;
    let (mut u, mut v) = (grid.field_from(1.0)?, grid.field_from(2.0)?);
    let line = line!();
    let swapped = match world.is_root() {
        true => grid.exchange([&mut v, &mut u]),
        false => grid.exchange([&mut u, &mut v]),
    };
    let [first, second] = [2, 3].map(|later| format!("disagreements.rs:{}", line + later));
    disagree(world, swapped, &[&first, &second, "same order"]);
    let (mine, value) = if world.is_root() {
        (&mut u, 1.0)
    } else {
        (&mut v, 2.0)
    };
    disagree(world, mine.assign_and_exchange(value), &["the same fields"]);

    // No ghost was given the other field's value, and the grid still works.
    for (field, value) in [(&mut u, 1.0), (&mut v, 2.0)] {
        field.edit_local_with_ghosts(|all| {
            assert_eq!((all.min()?, all.max()?), (value, value));
            Ok(())
        })?;
        field.exchange()?;
    }
    assert_eq!((u.shift(0, 1) + v.shift(0, -1)).sum()?, 48.0);
    Ok(())
}

fn exchanges_of_other_types_and_counts(world: &World) -> Result<()> {
    let ranks = Cartesian::new(world, [1, world.size()], [false, true])?;
    let device = world.device()?;
    // MPI sends short and long messages by different routes.
    for row in [3, 40_000] {
        let plan = HaloPlan::builder(&ranks, &device, [row, 2]).build()?;
        let real = || Tensor::<f64, 2>::full(&device, plan.shape(), 1.0);
        let (mut u, mut v) = (real()?, real()?);
        let (mut whole, mut short) = (u.cast::<i64>().to_tensor()?, u.cast::<f32>().to_tensor()?);
        for (case, phrase) in ["of i64", "of f32", "2 field(s)", "0 field(s)"]
            .into_iter()
            .enumerate()
        {
            let outcome = match case {
                _ if !world.is_root() => plan.exchange([&mut u]),
                0 => plan.exchange([&mut whole]),
                1 => plan.exchange([&mut short]),
                2 => plan.exchange([&mut u, &mut v]),
                _ => plan.exchange(Vec::<&mut Tensor<f64, 2>>::new()),
            };
            disagree(world, outcome, &[phrase, "1 field(s) of f64"]);
        }
        plan.exchange([&mut u])?;
        assert_eq!((u.min()?, u.max()?, whole.max()?), (1.0, 1.0, 1));
    }
    Ok(())
}

fn exchanges_may_stand_in_two_branches(world: &World) -> Result<()> {
    let mut u = grid(world, [ring(16)], 1)?.field::<f64>()?;
    if world.is_root() {
        u.assign_and_exchange(3.0)?;
    } else {
        u.assign(3.0)?;
        u.exchange()?;
    }
    assert_eq!(u.shift(0, 1).sum()?, 48.0);
    Ok(())
}

fn threads_that_exchange_on_one_grid(world: &World) -> Result<()> {
    let grid = grid(world, [ring(16)], 1)?;
    let mut fields = [grid.field_from(1.0)?, grid.field_from(2.0)?];
    std::thread::scope(|scope| {
        for (field, value) in fields.iter_mut().zip([1.0, 2.0]) {
            scope.spawn(move || {
                for _ in 0..100 {
                    match field.exchange() {
                        Ok(()) => assert_eq!(field.local_with_ghosts().mean().unwrap(), value),
                        outcome => {
                            assert!(world.size() > 1, "{outcome:?}");
                            refused(outcome, ErrorKind::Communication, &["Threads"]);
                        }
                    }
                }
            });
        }
    });
    Ok(())
}

fn reductions_of_other_fields_regions_and_kinds(world: &World) -> Result<()> {
    let (grid, root) = (grid(world, [ring(16)], 1)?, world.is_root());
    let (u, v) = (grid.field_from(1.0)?, grid.field_from(2.0)?);
    disagree(
        world,
        if root { &u } else { &v }.sum(),
        &["fields [0]", "fields [1]"],
    );
    disagree(
        world,
        u.within(s![usize::from(root)..]).sum_reproducible(),
        &["[1..16]", "[0..16]"],
    );
    let either = if root {
        Reduction::min(&u)
    } else {
        Reduction::max(&u)
    };
    disagree(world, either.eval(), &["Minimum", "Maximum"]);
    Ok(())
}

fn profiles_and_gathers_in_two_branches(world: &World) -> Result<()> {
    let (grid, root) = (grid(world, [ring(12); 2], 1)?, world.is_root());
    let (u, line) = (grid.field_from(1.0)?, line!());
    let profile = if root {
        u.mean_profile(0)
    } else {
        (&u + 1.0).mean_profile(0)
    };
    disagree(
        world,
        profile,
        &[
            "`mean_profile`",
            &format!("disagreements.rs:{}", line + 2),
            "is_root",
        ],
    );
    disagree(
        world,
        u.mean_profile(usize::from(root)),
        &["axis 1", "axis 0"],
    );
    let whole = if root {
        u.gather(0)
    } else {
        (&u + 1.0).gather(0)
    };
    disagree(world, whole, &["`gather`", "is_root"]);
    disagree(
        world,
        u.within(s![..3 + world.rank(), ..]).gather(0),
        &["0..3", "0..4"],
    );
    disagree(world, u.gather(world.rank()), &["root 0", "root 1"]);
    let mixed = if root {
        u.gather(0).map(drop)
    } else {
        u.sum().map(drop)
    };
    disagree(world, mixed, &["`gather`", "the reduction"]);
    assert_eq!(u.mean_profile(1)?, [1.0; 12]);
    Ok(())
}

fn calls_with_a_root_may_stand_in_two_branches(world: &World) -> Result<()> {
    let mut u = grid(world, [ring(16)], 1)?.field::<f64>()?;
    let mut values = vec![];
    if world.is_root() {
        u.scatter(Some(ndarray::arr1(&[2.0]).broadcast(16).unwrap()), 0)?;
        values.push(7_u8);
        world.broadcast(&mut values, 0)?;
        world.barrier()?;
    } else {
        u.scatter(None, 0)?;
        world.broadcast(&mut values, 0)?;
        world.barrier()?;
    }
    assert_eq!((u.sum()?, values), (32.0, vec![7]));
    Ok(())
}

fn calls_of_other_kinds_roots_and_types(world: &World) -> Result<()> {
    let root = world.is_root();
    let kinds = if root {
        world.broadcast(&mut vec![1.0], 0)
    } else {
        world.gather(&[1.0], 0).map(drop)
    };
    disagree(world, kinds, &["`broadcast`", "`gather`"]);
    let types = if root {
        world.broadcast(&mut vec![1_i64], 0)
    } else {
        world.broadcast(&mut vec![1.0], 0)
    };
    disagree(world, types, &["i64", "f64"]);
    let barrier = if root {
        world.barrier()
    } else {
        world.all_gather(&[0_u8]).map(drop)
    };
    disagree(world, barrier, &["`barrier`", "`all_gather`"]);

    let mut u = grid(world, [ring(16)], 1)?.field::<f64>()?;
    let whole = ndarray::Array1::ones(16);
    disagree(
        world,
        u.scatter(Some(whole.view()), world.rank()),
        &["`scatter`", "root 1"],
    );
    Ok(())
}

fn other_boundary_conditions(world: &World) -> Result<()> {
    let (grid, root) = (grid(world, [cells(16)], 1)?, world.is_root());
    let kind = || {
        if root {
            Boundary::symmetric()
        } else {
            Boundary::manual()
        }
    };
    let constant = || Boundary::dirichlet(if root { 5.0 } else { 6.0 });
    disagree(
        world,
        grid.field::<f64>()?.with_boundaries(kind()),
        &["symmetric", "manual"],
    );
    let set = grid.field::<f64>()?.with_boundary(0, Side::Low, constant());
    disagree(world, set, &["dirichlet(5.0)", "dirichlet(6.0)"]);
    let side = if root { Side::Low } else { Side::High };
    disagree(
        world,
        grid.field::<f64>()?
            .with_boundary(0, side, Boundary::symmetric()),
        &["Low", "High"],
    );

    let mut u = grid.field::<f64>()?;
    u.set_boundary(0, Side::High, constant())?;
    disagree(world, u.exchange(), &["boundary conditions"]);
    Ok(())
}

fn the_setting_that_differs_is_named(world: &World) -> Result<()> {
    let (builder, root) = (Grid::builder([ring(16); 2]), world.is_root());
    let builder = if root { builder.loop_back() } else { builder };
    disagree(
        world,
        builder.build(world, &world.device()?),
        &["call `loop_back`: rank 0 has true, but rank 1 has false"],
    );
    let positions = [[1.0, 2.0], [if root { 3.0 } else { 3.5 }, 4.0]];
    disagree(
        world,
        grid(world, [ring(16); 2], 1)?.points(&positions, Interpolation::Linear),
        &["point 1 along axis 0: rank 0 has 3.0, but rank 1 has 3.5"],
    );
    Ok(())
}
