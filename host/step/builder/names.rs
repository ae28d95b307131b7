//! The names that a user gives to fields and scalars.

use std::panic::Location;

use super::StepBuilder;
use crate::error::err;
use crate::step::checkpoint::RESERVED;
use crate::step::handle::StepField;
use crate::step::scalar::StepScalar;
use crate::step::state::Saved;
use crate::{AsExpr, Element, Result};

impl StepBuilder {
    /// Names a field, for [`explain`](crate::Step::explain), for messages and for
    /// [checkpoints](crate::Step::checkpoint), which then match it by name and not by order.
    ///
    /// A name is any text that is not empty, does not start with `"step "`, and is not taken.
    ///
    /// ```
    /// # use ferrogrid::prelude::*;
    /// # let world = World::single();
    /// # let grid = Grid::builder([Axis::periodic(8, 0.0..1.0)]).build(&world, &world.device()?)?;
    /// let mut b = Step::builder(&world);
    /// let u = b.field(grid.field::<f64>()?);
    /// b.name(u, "heat");
    /// b.set(u, u + 1.0);
    /// assert!(b.build()?.explain().contains("writes heat"));
    /// # Ok::<(), ferrogrid::Error>(())
    /// ```
    #[track_caller]
    pub fn name<T: Element, const N: usize>(
        &mut self,
        field: StepField<T, N>,
        name: impl Into<String>,
    ) {
        let at = Location::caller();
        self.attempt(at, |this| {
            this.claim(&mut field.expr(), at)?;
            this.script.slots[field.number].name = Some(this.free_name(name.into())?);
            Ok(())
        });
    }

    /// [Names](Self::name) a scalar. A checkpoint then holds it, even if it is no parameter.
    #[track_caller]
    pub fn name_scalar<T: Element>(&mut self, scalar: StepScalar<T>, name: impl Into<String>) {
        let at = Location::caller();
        self.attempt(at, |this| {
            this.checked(scalar.expr(), at)?;
            let name = Some(this.free_name(name.into())?);
            this.saved.retain(|saved| saved.word != scalar.word);
            this.saved.push(Saved {
                name,
                ..Saved::new(scalar)
            });
            Ok(())
        });
    }

    /// The name of each slot and of each saved scalar.
    pub(super) fn names(&self) -> impl Iterator<Item = Option<&String>> {
        let fields = self.script.slots.iter().map(|slot| slot.name.as_ref());
        fields.chain(self.saved.iter().map(|saved| saved.name.as_ref()))
    }

    fn free_name(&self, name: String) -> Result<String> {
        let fault = if name.is_empty() {
            "is empty".into()
        } else if name.starts_with(RESERVED) {
            format!("starts with {RESERVED:?}, as a checkpoint's own entries do")
        } else if self.names().any(|taken| taken == Some(&name)) {
            "is taken".into()
        } else {
            return Ok(name);
        };
        Err(err!(
            InvalidArgument,
            "the name {name:?} {fault}. Choose another"
        ))
    }
}
