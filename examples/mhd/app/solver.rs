//! The state of a run, and its time step.

use std::path::Path;

use ferrogrid::prelude::*;
use ferrogrid::{Checkpoint, Exported};
use mhd_kernels::{Mhd, Upwinded};

use super::config::{Config, Rule};
use super::forcing::Kick;
use super::time_step;
use crate::common::{Failure, Outcome};

/// The fields, in their order everywhere.
pub const NAMES: [&str; 8] = ["lnrho", "ux", "uy", "uz", "ax", "ay", "az", "ss"];

pub struct Solver<T: Real> {
    pub grid: Grid<3>,
    pub config: Config,
    pub fields: [Field<T, 3>; 8],
    pub step: u64,
    pub time: f64,
    /// The length of the next step.
    pub dt: f64,
    rk3: Rk3<T, 3, 8>,
}

impl<T: Real> Solver<T> {
    /// Takes one step, and fails if the run has blown up in it.
    pub fn advance(&mut self) -> Outcome
    where
        Mhd: Exported<T>,
        Upwinded: Exported<T>,
    {
        let (mhd, t, dt) = (Mhd::new(&self.config.parameters()), self.time, self.dt);
        if self.config.upwind {
            self.rk3.step(&mut self.fields, [], &Upwinded(mhd), t, dt)?;
        } else {
            self.rk3.step(&mut self.fields, [], &mhd, t, dt)?;
        }
        if let Some(kick) = Kick::random(&self.config, self.step) {
            kick.give(self)?;
        }
        self.step += 1;
        self.time += dt;
        self.choose_dt().map_err(|cause| self.blown_up(&cause))
    }

    /// A uniform gas at rest.
    pub fn new(grid: &Grid<3>, config: Config) -> Outcome<Self> {
        let mut fields = grid.fields()?;
        fields[0].assign_and_exchange(grid.constant(T::from_f64(config.lnrho0)))?;
        let rk3 = Rk3::new(grid)?;
        let mut solver = Self {
            grid: grid.clone(),
            config,
            fields,
            step: 0,
            time: 0.0,
            dt: 0.0,
            rk3,
        };
        solver.start("the gas at rest")?;
        Ok(solver)
    }

    /// Takes the fields from a `.npy` file.
    pub fn load(&mut self, path: &Path) -> Outcome {
        self.grid.read_npy_stack(path, &mut self.fields)?;
        self.start(&path.display().to_string())
    }

    /// Call this after changing the fields. `origin` names them in errors.
    pub fn start(&mut self, origin: &str) -> Outcome {
        self.grid.exchange(self.fields.each_mut())?;
        let checked = self.check_finite().and_then(|()| self.choose_dt());
        checked.map_err(|cause| format!("cannot start from {origin}: {cause}").into())
    }

    /// Writes all that a restart needs. The old file stays until the new one is whole.
    pub fn save(&self, path: &Path) -> Outcome {
        self.check_finite().map_err(|cause| self.blown_up(&cause))?;
        let checkpoint = Checkpoint::builder(self.grid.world())
            .value("config", toml::to_string(&self.config)?)
            .value("precision", std::any::type_name::<T>())
            .value("step", self.step)
            .value("time", self.time);
        let named = NAMES.into_iter().zip(&self.fields);
        Ok(named
            .fold(checkpoint, |checkpoint, (name, field)| {
                checkpoint.field(name, field)
            })
            .write(path)?)
    }

    pub fn restore(&mut self, saved: &Checkpoint) -> Outcome {
        for (name, field) in NAMES.into_iter().zip(&mut self.fields) {
            saved.restore(name, field)?;
        }
        (self.step, self.time) = (saved.value("step")?, saved.value("time")?);
        self.start("the checkpoint")
    }

    pub fn velocity(&self) -> [FieldExpr<'_, T, 3>; 3] {
        [1, 2, 3].map(|index| self.fields[index].expr())
    }

    pub fn potential(&self) -> [FieldExpr<'_, T, 3>; 3] {
        [4, 5, 6].map(|index| self.fields[index].expr())
    }

    /// ∇ × A, and the mean field.
    pub fn magnetic_field(&self) -> [FieldExpr<'_, T, 3>; 3] {
        let b = curl(self.potential(), Accuracy::Sixth);
        [0, 1, 2].map(|axis| &b[axis] + T::from_f64(self.config.mean_field[axis]))
    }

    fn choose_dt(&mut self) -> Outcome {
        // The stable rule reads every field, so that a NaN shows in its result.
        if self.config.dt.is_some() || self.config.time_step_rule != Rule::Stable {
            self.check_finite()?;
        }
        self.dt = match (self.config.dt, self.config.time_step_rule) {
            (Some(dt), _) => dt,
            (None, Rule::Stable) => time_step::stable(self)?.least(),
            (None, Rule::Astaroth) => time_step::astaroth(self)?.least(),
        };
        if self.time + self.dt > self.time && self.dt.is_finite() {
            return Ok(());
        }
        self.check_finite()?;
        let named = NAMES.into_iter().zip(self.magnitudes()?);
        let (name, size) = named.fold(("", -1.0), |a, b| if b.1 > a.1 { b } else { a });
        Err(format!(
            "the time step is {:e}, and |{name}| reaches {size:e}",
            self.dt
        )
        .into())
    }

    fn magnitudes(&self) -> Outcome<[f64; 8]> {
        let largest = self
            .fields
            .each_ref()
            .map(|field| Reduction::max(field.cast::<f64>().abs()));
        Ok(reduce_all(largest)?)
    }

    fn check_finite(&self) -> Outcome {
        let named = NAMES.into_iter().zip(self.magnitudes()?);
        let bad: Vec<_> = named
            .filter(|(_, size)| !size.is_finite())
            .map(|(name, _)| name)
            .collect();
        match bad[..] {
            [] => Ok(()),
            _ => Err(format!("there are NaNs or infinities in {}", bad.join(", ")).into()),
        }
    }

    fn blown_up(&self, cause: &dyn std::fmt::Display) -> Failure {
        let (step, time) = (self.step, self.time);
        let key = if self.config.dt.is_some() {
            "dt"
        } else {
            "cdt"
        };
        format!(
            "the run blew up in step {step}, at t = {time:.6}: {cause}. Try a smaller `{key}`, or \
             a larger `nu_visc` and `eta`"
        )
        .into()
    }
}

/// The square of the length of a vector field.
pub fn squared<T: Real>([x, y, z]: [FieldExpr<'_, T, 3>; 3]) -> FieldExpr<'_, T, 3> {
    &x * &x + &y * &y + &z * &z
}
