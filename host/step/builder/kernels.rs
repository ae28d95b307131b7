//! Point kernels as statements.

use std::array;
use std::panic::Location;

use ferrogrid_kernels::point::internal::Update;

use super::StepBuilder;
use super::integrate::{Registers, memory};
use crate::grid::{Caller, Purpose, erase};
use crate::step::handle::StepField;
use crate::step::scheme::{Form, Scheme};
use crate::step::script::{Action, Read, Write};
use crate::{Equations, Exported, Real, Result};

const APPLIED: Purpose = Purpose {
    name: "applied",
    update: Update::Store,
    memory: 0.0,
    weight: 0.0,
    time: 0.0,
    clock: 0,
};

impl StepBuilder {
    /// Writes the right-hand side of a point kernel to `outputs`, which may be among its inputs. The
    /// step keeps a copy of `equations`, and `Point::time` is [`time`](Self::time).
    #[track_caller]
    pub fn apply<E, T: Real, const D: usize, const N: usize, const AUX: usize, const OUT: usize>(
        &mut self,
        equations: &E,
        outputs: [StepField<T, D>; OUT],
        fields: [StepField<T, D>; N],
        aux: [StepField<T, D>; AUX],
    ) where
        E: Equations<T, N, AUX, OUT> + Exported<T>,
    {
        let at = Location::caller();
        self.attempt(at, |this| {
            let outputs = this.numbers(&outputs, true, at)?;
            let inputs = this.numbers(&[&fields[..], &aux[..]].concat(), false, at)?;
            let distinct = |&output: &usize| {
                if inputs.contains(&output) {
                    this.script.add_scratch(output)
                } else {
                    output
                }
            };
            let results = Vec::from_iter(outputs.iter().map(distinct));
            this.kernel::<E, T, D, N, AUX, OUT>(equations, &results, &inputs, APPLIED, at)?;
            let copies = outputs
                .into_iter()
                .zip(results)
                .filter(|(to, from)| to != from);
            let copies = this.copies(copies);
            this.push(Action::Set(copies), at);
            Ok(())
        });
    }

    /// As [`integrate`](Self::integrate), with a point kernel as the rates of change. A stage of
    /// [`Scheme::rk3`] or [`Scheme::low_storage_rk4`] is one kernel, and one of the others is two.
    #[track_caller]
    pub fn integrate_kernel<E, T: Real, const D: usize, const N: usize, const AUX: usize>(
        &mut self,
        scheme: &Scheme,
        fields: [StepField<T, D>; N],
        aux: [StepField<T, D>; AUX],
        equations: &E,
    ) where
        E: Equations<T, N, AUX> + Exported<T>,
    {
        let (at, mut results) = (Location::caller(), Vec::new());
        let mut registers = [(); N].map(|()| Registers::new(scheme, false));
        self.each_stage(scheme, at, |this, stage| {
            let own = this.numbers(&fields, true, at)?;
            let inputs = [own.clone(), this.numbers(&aux, false, at)?].concat();
            if stage == 0 {
                results.extend(own.iter().map(|&field| this.script.add_scratch(field)));
            }
            let pairs = own.iter().copied().zip(results.iter().copied());
            let Form::LowStorage { alpha, beta } = &scheme.form else {
                this.kernel::<E, T, D, N, AUX, N>(equations, &results, &inputs, APPLIED, at)?;
                return this.end_stage(scheme, stage, &mut registers, this.copies(pairs), at);
            };
            let (name, update, memory) = match stage {
                0 => ("first stage", Update::FirstStage, 0.0),
                _ => (
                    "later stage",
                    Update::LaterStage,
                    memory(alpha, beta, stage),
                ),
            };
            let purpose = Purpose {
                name,
                update,
                memory,
                weight: beta[stage],
                ..APPLIED
            };
            this.kernel::<E, T, D, N, AUX, N>(equations, &results, &inputs, purpose, at)?;
            // The results and the fields change places, and the next stage reads both.
            this.stage = Some(scheme.shares[stage + 1]);
            this.push(
                Action::Set(this.copies(pairs.flat_map(|(a, b)| [(a, b), (b, a)]))),
                at,
            );
            Ok(())
        });
    }

    /// The writes that copy the second of each pair to the first.
    fn copies(&self, pairs: impl Iterator<Item = (usize, usize)>) -> Vec<Write> {
        let copy = |(to, from)| Write {
            field: to,
            region: self.script.field(to).points(),
            value: self.script.field(from).value(),
        };
        pairs.map(copy).collect()
    }

    fn kernel<E, T: Real, const D: usize, const N: usize, const AUX: usize, const OUT: usize>(
        &mut self,
        equations: &E,
        outputs: &[usize],
        inputs: &[usize],
        purpose: Purpose,
        at: Caller,
    ) -> Result<()>
    where
        E: Equations<T, N, AUX, OUT> + Exported<T>,
    {
        let typed = |number: usize| self.typed::<T, D>(number);
        let (fields, aux) = (
            array::from_fn(|k| typed(inputs[k])),
            array::from_fn(|k| typed(inputs[N + k])),
        );
        let kernel = erase::<E, T, D, N, AUX, OUT>(
            equations,
            array::from_fn(|k| typed(outputs[k])),
            fields,
            aux,
            at,
        )?;
        let lattice = typed(outputs[0]).lattice();
        let earlier = outputs
            .iter()
            .filter(|_| purpose.update == Update::LaterStage);
        let reaches = inputs
            .iter()
            .map(|&field| (field, E::RADIUS))
            .chain(earlier.map(|&field| (field, 0)));
        let reads = reaches
            .flat_map(|(field, radius)| Read::around(field, lattice, |_| radius))
            .collect();
        let purpose = Purpose {
            time: self.stage.unwrap_or(0.0),
            ..purpose
        };
        self.push_reading(
            Action::Kernel {
                kernel,
                inputs: inputs.to_vec(),
                outputs: outputs.to_vec(),
                purpose,
            },
            reads,
            at,
        );
        Ok(())
    }
}
