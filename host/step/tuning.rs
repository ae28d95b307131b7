//! What users can see and choose of a step's plans.

use super::pilot::Candidate;
use super::state::Step;
use crate::Result;
use crate::comm::Call;
use crate::error::err;

impl Step {
    /// A line on each plan that it could run by, with the time that a step is likely to take, and what
    /// one has taken. One is marked as chosen. All plans give the same bits. Collective.
    ///
    /// Plan 0 has a kernel for each statement. The others fuse statements or steps into *sweeps*.
    ///
    /// ```
    /// # use ferrogrid::prelude::*;
    /// # let world = World::single();
    /// # let grid = Grid::builder([Axis::periodic(32, 0.0..32.0); 2]).build(&world, &world.device()?)?;
    /// let mut b = Step::builder(&world);
    /// let u = b.field(grid.field_from(grid.uniform::<f64>(0))?);
    /// b.set(u, u + 0.1 * u.laplacian(Accuracy::Second));
    /// let mut step = b.build()?;
    ///
    /// let plans = step.plans()?;
    /// let deep = plans.iter().position(|plan| plan.starts_with("4 step(s) a pass"));
    /// step.fix_plan(deep.expect("heat allows it"))?;
    /// step.advance(8)?;
    /// assert!(step.explain().contains("each pass of 4 steps"));
    /// # Ok::<(), ferrogrid::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As for [`advance`](Self::advance) before any step.
    #[track_caller]
    pub fn plans(&mut self) -> Result<Vec<String>> {
        self.world.meet::<u8>(Call::new("`plans`"), &[])?;
        let device = self.memory.device().clone();
        let pilot = self.ready_pilot()?;
        pilot.survey()?;
        let chosen = pilot.best(usize::MAX);
        let line = |(number, one): (usize, &Candidate)| {
            Ok(one.describe(&device)? + if number == chosen { "; chosen" } else { "" })
        };
        pilot.candidates.iter().enumerate().map(line).collect()
    }

    /// Runs by one of the [plans](Self::plans) from now on, and times none. Steps that do not fill one of
    /// its passes take another. So do all steps if its buffers do not fit in memory. Collective.
    ///
    /// # Errors
    ///
    /// As for [`plans`](Self::plans), and if there is no such plan or the ranks name different ones.
    #[track_caller]
    pub fn fix_plan(&mut self, number: usize) -> Result<()> {
        self.world.require_same("the number of the plan", &number)?;
        let pilot = self.ready_pilot()?;
        if !pilot.fix(number)? {
            let count = pilot.candidates.len();
            return Err(err!(
                InvalidArgument,
                "there is no plan {number}: the step has {count}, counted from 0. `plans()` lists them"
            ));
        }
        self.fixed_plan = Some(number);
        Ok(())
    }

    /// Whether it has timed all the plans that it is going to, or has been [given](Self::fix_plan) one.
    /// Plans whose passes are longer than any call so far do not count.
    pub fn is_tuned(&self) -> bool {
        self.pilot.as_ref().is_some_and(|pilot| pilot.is_tuned())
    }
}
