//! Statements that the host carries out, with fields and formulas like any others.

use std::any::Any;
use std::sync::Arc;

use super::StepBuilder;
use crate::expr::Value;
use crate::grid::{AnyField, Caller};
use crate::step::handle::StepField;
use crate::step::script::{Action, HostCall, Read};
use crate::{Element, Field, FieldExpr, Grid, Result};

impl StepBuilder {
    /// States a call of `run` with `operands` as they are here. It may change `field` where that lies, and is
    /// given it with stale ghosts. `check` refuses what `run` would, and else gives the grid of each operand.
    pub(crate) fn call<T: Element, const N: usize, const K: usize>(
        &mut self,
        (name, at): (&'static str, Caller),
        field: Option<StepField<T, N>>,
        mut operands: [FieldExpr<'static, T, N>; K],
        check: impl FnOnce(Option<&Field<T, N>>, [FieldExpr<'static, T, N>; K]) -> Result<[Grid<N>; K]>,
        run: impl Fn(Option<&mut Field<T, N>>, [FieldExpr<'_, T, N>; K]) -> Result<()>
        + Send
        + Sync
        + 'static,
    ) {
        self.attempt(at, |this| {
            let field = this.numbers(field.as_slice(), true, at)?.pop();
            operands
                .iter_mut()
                .try_for_each(|operand| this.claim(operand, at))?;
            let grids = check(field.map(|number| this.typed(number)), operands.clone())?;
            let read = |(operand, grid): (&FieldExpr<'static, T, N>, Grid<N>)| {
                Ok((operand.term.clone()?.value, grid.lattice().clone()))
            };
            let values = operands
                .iter()
                .zip(grids)
                .map(read)
                .collect::<Result<_>>()?;
            let run = move |field: Option<&mut dyn AnyField>, values: &[Value]| {
                let field = field.and_then(|field| (field as &mut dyn Any).downcast_mut());
                run(
                    field,
                    std::array::from_fn(|k| operands[k].clone().map(|_| values[k].clone())),
                )
            };
            let action = Action::Call(Arc::new(HostCall {
                name,
                operands: values,
                field,
                run: Box::new(run),
            }));
            let mut reads = this.script.statement(action.clone(), at, 0.0).reads;
            reads.extend(field.map(Read::of_the_point));
            this.push_reading(action, reads, at);
            Ok(())
        });
    }
}
