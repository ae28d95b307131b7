//! The coefficients of explicit Runge–Kutta schemes.

use crate::Result;
use crate::error::err;
use crate::grid::WILLIAMSON;

/// An explicit Runge–Kutta scheme, for [`StepBuilder::integrate`](crate::StepBuilder::integrate).
///
/// | Scheme | Order | Stages | Buffers a field |
/// |---|---|---|---|
/// | [`euler`](Self::euler) | 1 | 1 | 2 |
/// | [`ssp_rk2`](Self::ssp_rk2) | 2 | 2 | 2 |
/// | [`ssp_rk3`](Self::ssp_rk3) | 3 | 3 | 3 |
/// | [`rk3`](Self::rk3) | 3 | 3 | 2 |
/// | [`rk4`](Self::rk4) | 4 | 4 | 4 |
/// | [`low_storage_rk4`](Self::low_storage_rk4) | 4 | 5 | 2 |
#[derive(Clone, Debug, PartialEq)]
pub struct Scheme {
    pub(super) form: Form,
    /// The time of each stage as a share of the time step, and then 1.
    pub(super) shares: Vec<f64>,
}

/// How a stage follows from the one before, `u`, and its rates, `r`.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Form {
    /// For each stage, the share of the way back from `u + dt r` to the start of the step.
    Convex(Vec<f64>),
    /// `w ← α w + dt r`, and then `u ← u + β w`.
    LowStorage { alpha: Vec<f64>, beta: Vec<f64> },
    /// For each later stage and then for the result, the weight of the rates of each stage before it.
    Butcher(Vec<Vec<f64>>),
}

impl Scheme {
    /// Forward Euler: `u + dt * rate`.
    pub fn euler() -> Self {
        Self {
            form: Form::Convex(vec![0.0]),
            shares: vec![0.0, 1.0],
        }
    }

    /// Heun's scheme, in the form that preserves strong stability.
    pub fn ssp_rk2() -> Self {
        Self {
            form: Form::Convex(vec![0.0, 0.5]),
            shares: vec![0.0, 1.0, 1.0],
        }
    }

    /// The scheme of Shu and Osher (1988), which preserves strong stability, as shocks need.
    pub fn ssp_rk3() -> Self {
        Self {
            form: Form::Convex(vec![0.0, 0.75, 1.0 / 3.0]),
            shares: vec![0.0, 1.0, 0.5, 1.0],
        }
    }

    /// The scheme of Williamson (1980), with the bits of [`Rk3`](crate::Rk3).
    pub fn rk3() -> Self {
        let [alpha, beta, shares] = WILLIAMSON.map(<[f64]>::to_vec);
        Self {
            form: Form::LowStorage { alpha, beta },
            shares,
        }
    }

    /// The classical scheme of fourth order.
    pub fn rk4() -> Self {
        let weights = [1.0 / 6.0, 1.0 / 3.0, 1.0 / 3.0, 1.0 / 6.0];
        Self::tableau(&[&[0.5], &[0.0, 0.5], &[0.0, 0.0, 1.0]], &weights)
            .expect("the tableau is valid")
    }

    /// The five-stage scheme of Carpenter and Kennedy (1994).
    pub fn low_storage_rk4() -> Self {
        let alpha = vec![
            0.0,
            -567301805773.0 / 1357537059087.0,
            -2404267990393.0 / 2016746695238.0,
            -3550918686646.0 / 2091501179385.0,
            -1275806237668.0 / 842570457699.0,
        ];
        let beta = vec![
            1432997174477.0 / 9575080441755.0,
            5161836677717.0 / 13612068292357.0,
            1720146321549.0 / 2090206949498.0,
            3134564353537.0 / 4481467310338.0,
            2277821191437.0 / 14882151754819.0,
        ];
        let shares = vec![
            0.0,
            beta[0],
            2526269341429.0 / 6820363962896.0,
            2006345519317.0 / 3224310063776.0,
            2802321613138.0 / 2924317926251.0,
            1.0,
        ];
        Self {
            form: Form::LowStorage { alpha, beta },
            shares,
        }
    }

    /// Your own scheme, from its Butcher tableau. `a` has a row for each stage after the first, with
    /// a weight for each stage before it. `b` has the weights of the result. The time of a stage is
    /// the sum of its row.
    ///
    /// ```
    /// let midpoint = ferrogrid::Scheme::tableau(&[&[0.5]], &[0.0, 1.0])?;
    /// # Ok::<(), ferrogrid::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If a row has another length, a weight is not finite, or `b` does not add up to 1.
    pub fn tableau(a: &[&[f64]], b: &[f64]) -> Result<Self> {
        let rows = Vec::from_iter(a.iter().chain([&b]).map(|row| row.to_vec()));
        let lengths = Vec::from_iter(rows.iter().map(Vec::len));
        if !lengths.iter().copied().eq(1..=rows.len()) {
            return Err(err!(
                InvalidArgument,
                "the rows of the tableau and then its weights have the lengths {lengths:?}, but need 1, 2, 3 \
                 and so on. Leave out the first stage's empty row, the diagonal, and all above it"
            ));
        }
        let sum: f64 = b.iter().sum();
        if rows.iter().flatten().any(|weight| !weight.is_finite()) || (sum - 1.0).abs() > 1e-6 {
            return Err(err!(
                InvalidArgument,
                "a tableau needs finite numbers and weights that add up to 1, but it is {a:?} with the weights {b:?}"
            ));
        }
        let shares = [0.0]
            .into_iter()
            .chain(a.iter().map(|row| row.iter().sum()))
            .chain([1.0])
            .collect();
        Ok(Self {
            form: Form::Butcher(rows),
            shares,
        })
    }
}
