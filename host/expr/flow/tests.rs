//! Which stages some formulas get.

use super::*;
use crate::prelude::*;
use crate::tensor::Block;

/// The stages and the halo of each level of a flow over a line, by each way of sharing.
fn outline(
    formula: impl for<'a> Fn(Expr<'a, f64, 1>) -> Expr<'a, f64, 1>,
) -> [Vec<(usize, [isize; 2])>; 2] {
    let line = Tensor::<f64, 1>::zeros(&Device::cpu(), [40]).unwrap();
    let (term, output) = (
        formula(line.expr()).term.unwrap(),
        line.expr().term.unwrap().value.re,
    );
    let mut graph = ShiftGraph::new(&[0]).unwrap();
    let stores = [(
        output.as_load().unwrap().clone(),
        graph.add(&[term.value.re], |_| None).unwrap()[0],
    )];
    let points = Span::of(Block::of_shape(&term.shape), graph.axes());
    [0, 1].map(|way| {
        let flow = Flow::new(&graph, &stores, points, |_| [None; AXES], Sharing::ALL[way]).unwrap();
        let level = |level: &Level| {
            (
                level.body.stores().count(),
                [level.halo.low[0], level.halo.high[0]],
            )
        };
        flow.levels.iter().map(level).collect()
    })
}

#[test]
fn what_is_cheap_is_computed_again() {
    assert_eq!(outline(|u| (2.0 * u).diff(0).diff(0)), [[(1, [0, 0])]; 2]);
}

#[test]
fn a_stage_takes_in_all_that_it_can_and_lies_amid_its_readers() {
    let found = outline(|u| (u.exp().slice(s![5..]) + 1.0).diff(0));
    assert_eq!(found, [[(1, [0, 0]), (1, [-1, 0])]; 2]);
}

#[test]
fn formulas_that_were_built_apart_are_one_stage_if_they_differ_by_a_shift() {
    let found = outline(|u| u.slice(s![2..]).exp() - u.slice(s![..-2]).exp());
    assert_eq!(found, [[(1, [0, 0]), (1, [-1, 1])]; 2]);
}

#[test]
fn the_price_decides_on_a_division() {
    assert_eq!(
        outline(|u| u.recip().diff(0)).map(|levels| levels.len()),
        [1, 2]
    );
}

#[test]
fn another_change_of_index_makes_no_flow() {
    let line = Tensor::<f64, 1>::zeros(&Device::cpu(), [40]).unwrap();
    let strided = line.exp().slice(s![..;2]).term.unwrap().value.re;
    assert!(
        ShiftGraph::new(&[0])
            .unwrap()
            .add(&[strided], |_| None)
            .is_none()
    );
}
