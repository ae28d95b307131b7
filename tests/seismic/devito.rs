//! Devito's elastic example, against the norms that Devito 4.8.23 gives.

#[path = "../../benches/workloads/solvers/devito.rs"]
mod example;

use ferrogrid::World;

#[test]
fn the_elastic_example_has_devitos_norms() {
    let run = |world: &World| {
        let (mut step, gathers) = example::build(world, &world.device()?)?;
        step.advance(example::STEPS)?;
        example::norms(&step, gathers)
    };
    let [alone, split] = [1, 4].map(|ranks| World::spawn(ranks, run).unwrap()[0]);
    assert_eq!(alone, split);
    assert!(
        alone
            .iter()
            .zip(example::NORMS)
            .all(|(found, wanted)| (found / wanted - 1.0).abs() < 1e-9),
        "{alone:?}"
    );
}
