//! A step's fields, and the statements that write them.

use std::panic::Location;
use std::sync::Arc;

use super::StepBuilder;
use crate::device::Buffer;
use crate::error::err;
use crate::eval::Assignment;
use crate::expr::{Node, Op, Value};
use crate::grid::{Caller, Lattice};
use crate::step::handle::StepField;
use crate::step::script::{Action, Meaning, Write};
use crate::step::words;
use crate::tensor::Type;
use crate::{
    AsExpr, Boundary, Element, Field, FieldExpr, Grid, Numeric, OnGrid, Operand, Result, Side,
};

/// Half of a grid's points, as on a chessboard.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Colour {
    /// Those whose global indices add up to an even number.
    Red,
    /// The others.
    Black,
}

impl StepBuilder {
    /// Takes a field, with its boundary conditions, and gives a handle on it.
    #[track_caller]
    pub fn field<T: Element, const N: usize>(&mut self, field: Field<T, N>) -> StepField<T, N> {
        self.attempt(Location::caller(), |this| this.check_home(field.lattice()));
        // SAFETY: the commands replace every placeholder, and all else refuses the handle.
        let stand_in = unsafe {
            field.alias(&Buffer::placeholder(
                field.grid().device(),
                field.buffer().len(),
            ))
        };
        let handle = self.registry.add(self.script.slots.len(), stand_in.expr());
        self.fields
            .resize_with(self.script.add_slot(Box::new(stand_in), false), || None);
        self.fields.push(Some(Box::new(field)));
        handle
    }

    /// Takes several [fields](Self::field), as in `let [p, vx, vy] = b.fields([p, vx, vy])`.
    #[track_caller]
    pub fn fields<T: Element, const N: usize, const K: usize>(
        &mut self,
        fields: [Field<T, N>; K],
    ) -> [StepField<T, N>; K] {
        let mut handles = Vec::with_capacity(K);
        // A closure would hide the caller's line.
        for field in fields {
            handles.push(self.field(field));
        }
        std::array::from_fn(|k| handles[k])
    }

    /// Refuses a grid of another world or device than the step's.
    pub(super) fn check_home(&self, lattice: &Lattice) -> Result<()> {
        let (own, given) = (&self.world, &lattice.world);
        if (own.rank(), own.size()) != (given.rank(), given.size()) {
            return Err(err!(
                InvalidArgument,
                "the field is spread over {} ranks, but the step's world has {}. Start the step with the world of its grids",
                given.size(),
                own.size()
            ));
        }
        match self
            .script
            .slots
            .first()
            .map(|slot| &slot.field.lattice().device)
        {
            Some(first) if *first != lattice.device => Err(err!(
                DeviceMismatch,
                "the field is on {}, but the step's first is on {first}. All grids of a step need one device",
                lattice.device
            )),
            _ => Ok(()),
        }
    }

    /// Gives a field new values, in their [region](crate::FieldOps::within) if they have one. They
    /// may read that field at any shift.
    #[track_caller]
    pub fn set<T: Element, const N: usize>(
        &mut self,
        field: StepField<T, N>,
        values: impl Operand<'static, N, OnGrid, Element = T>,
    ) {
        self.set_all([field], [values]);
    }

    /// [Sets](Self::set) several fields of one grid in one kernel, all from the old values. Their
    /// locations and regions may differ. A plain copy of a field that gets new values here, as in
    /// `b.set_all([before, now], [now.expr(), next])`, moves no memory.
    #[track_caller]
    pub fn set_all<T: Element, const N: usize, const K: usize>(
        &mut self,
        fields: [StepField<T, N>; K],
        values: [impl Operand<'static, N, OnGrid, Element = T>; K],
    ) {
        self.set_each(fields.into_iter().zip(values));
    }

    /// As [`set_all`](Self::set_all), for a number of fields that is known only when the program runs.
    #[track_caller]
    pub fn set_each<T: Element, const N: usize>(
        &mut self,
        pairs: impl IntoIterator<
            Item = (
                StepField<T, N>,
                impl Operand<'static, N, OnGrid, Element = T>,
            ),
        >,
    ) {
        let (at, pairs) = (
            Location::caller(),
            pairs
                .into_iter()
                .map(|(field, values)| (field, values.into_expr())),
        );
        let (fields, values): (Vec<_>, Vec<_>) = pairs.unzip();
        if let Some(writes) = self.attempt(at, |this| this.writes(&fields, values, at)) {
            self.push(Action::Set(writes), at);
        }
    }

    /// [Sets](Self::set) the points of one colour, and keeps the others. All read the old values,
    /// even where two of one colour are neighbours.
    #[track_caller]
    pub fn set_colour<T: Element, const N: usize>(
        &mut self,
        colour: Colour,
        field: StepField<T, N>,
        values: impl Operand<'static, N, OnGrid, Element = T>,
    ) {
        let at = Location::caller();
        let Some(mut writes) = self.attempt(at, |this| {
            this.writes(&[field], vec![values.into_expr()], at)
        }) else {
            return;
        };
        let (old, integer) = (self.script.field(field.number), |n: u64| {
            Node::scalar(Type::I64, n)
        });
        let indices = (0..N).map(|axis| old.lattice().written_index(axis));
        let sum = indices.reduce(|a, b| &a + &b).expect("a grid has an axis");
        let has_colour = sum
            .binary(Op::Rem, integer(2))
            .compare(Op::Equal, integer(colour as u64));
        let parts = writes[0].value.clone().parts().zip(old.value().parts());
        writes[0].value =
            Value::from_parts(parts.map(|(new, old)| has_colour.clone().select(new, old)));
        self.push(Action::Set(writes), at);
    }

    /// The writes of `values` to `fields`, which are checked as an assignment would be.
    pub(super) fn writes<T: Element, const N: usize>(
        &self,
        fields: &[StepField<T, N>],
        mut values: Vec<FieldExpr<'static, T, N>>,
        at: Caller,
    ) -> Result<Vec<Write>> {
        let numbers = self.numbers(fields, true, at)?;
        values
            .iter_mut()
            .try_for_each(|values| self.claim(values, at))?;
        let write = |(&number, source): (&usize, &FieldExpr<'static, T, N>)| {
            let (first, field) = (self.typed::<T, N>(numbers[0]), self.typed::<T, N>(number));
            if !first.lattice().shares_mesh(field.lattice()) {
                return Err(err!(
                    Shape,
                    "its fields are of two grids. Give each grid a statement of its own"
                ));
            }
            let region = field.region_among(source, &values, at)?;
            Ok(Write {
                field: number,
                region,
                value: source.term.clone()?.value,
            })
        };
        numbers.iter().zip(&values).map(write).collect()
    }

    /// Stores `values` as they are now, and gives them as an operand for later statements.
    ///
    /// It takes memory only until its last use. It can be shifted as far as the ghosts allow, but has
    /// no boundary conditions: for values that need those, [set](Self::set) a field.
    #[track_caller]
    pub fn temporary<T: Element, const N: usize>(
        &mut self,
        values: impl Operand<'static, N, OnGrid, Element = T>,
    ) -> FieldExpr<'static, T, N> {
        let [stored] = self.temporaries([values]);
        stored
    }

    /// Several [temporaries](Self::temporary) of one grid, from one kernel.
    #[track_caller]
    pub fn temporaries<T: Element, const N: usize, const K: usize>(
        &mut self,
        values: [impl Operand<'static, N, OnGrid, Element = T>; K],
    ) -> [FieldExpr<'static, T, N>; K] {
        let (at, values) = (Location::caller(), values.map(Operand::into_expr));
        let stored = self.attempt(at, |this| {
            let handles = values
                .iter()
                .map(|values| this.new_temporary(values, at))
                .collect::<Result<Vec<_>>>()?;
            let writes = this.writes(&handles, values.to_vec(), at)?;
            this.push(Action::Set(writes), at);
            Ok(std::array::from_fn(|k| handles[k].expr()))
        });
        stored.unwrap_or(values)
    }

    fn new_temporary<T: Element, const N: usize>(
        &mut self,
        values: &FieldExpr<'static, T, N>,
        at: Caller,
    ) -> Result<StepField<T, N>> {
        let site = values.space.site()?;
        if site.region != site.lattice.whole() {
            return Err(err!(
                Shape,
                "a temporary covers the whole grid, but its values have the region {:?}. Leave out `within`, or set a field",
                site.lattice.ranges(site.region)
            ));
        }
        self.temporary_on(&Grid::of(&site.lattice), at)
    }

    pub(super) fn temporary_on<T: Element, const N: usize>(
        &mut self,
        grid: &Grid<N>,
        at: Caller,
    ) -> Result<StepField<T, N>> {
        self.check_home(grid.lattice())?;
        // SAFETY: the commands replace every placeholder, and all else refuses the handle.
        let field = unsafe { Field::unallocated(grid, at) }?;
        let handle = self.registry.add(self.script.slots.len(), field.expr());
        self.script.add_slot(Box::new(field), true);
        Ok(handle)
    }

    /// Applies a condition once to a [manual](Boundary::manual) wall, as [`Field::assign_wall`] does.
    /// Its values may read the step's fields and scalars, as they are at this statement.
    #[track_caller]
    pub fn assign_wall<T: Numeric, const N: usize>(
        &mut self,
        field: StepField<T, N>,
        axis: usize,
        side: Side,
        mut boundary: Boundary<'static, T, N>,
    ) {
        let at = Location::caller();
        self.attempt(at, |this| {
            let number = this.numbers(&[field], true, at)?[0];
            boundary
                .values_mut()
                .try_for_each(|values| this.claim(values, at))?;
            let buffers = Node::buffers(&Vec::from_iter(boundary.parts()));
            let others = buffers
                .iter()
                .filter_map(|buffer| this.script.number_of(Arc::as_ptr(buffer)));
            let own = this.typed::<T, N>(number);
            let reads = others
                .chain([number])
                .flat_map(|field| this.script.everywhere(field))
                .collect();
            // SAFETY: the buffer is its own placeholder, and its assignments are deferred.
            let mut stand_in = unsafe { own.alias(own.buffer()) };
            let time = words::time_at(this.share());
            let mut assignments = Assignment::deferred(|| {
                stand_in.paint_wall(axis, side, boundary.clone(), &time, at)
            })?;
            let layers = own.trace_wall((axis, side), boundary, &time, at)?;
            assignments
                .iter_mut()
                .for_each(|assignment| assignment.at = at);
            this.push(Action::Retime(Some(number)), at);
            this.push_reading(
                Action::Patch {
                    assignments,
                    field: Some(number),
                },
                reads,
                at,
            );
            this.note(Meaning::Wall(axis, side, layers));
            Ok(())
        });
    }
}
