//! The settings of a run. The keys are those of Astaroth's configuration, without their `AC_`.

use std::f64::consts::TAU;
use std::path::Path;

use ferrogrid::Axis;
use mhd_kernels::Parameters;
use serde::{Deserialize, Serialize};

use crate::common::Outcome;

#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Gauge {
    Diffusive,
    Weyl,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Rule {
    Stable,
    Astaroth,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub nx: usize,
    pub ny: usize,
    pub nz: usize,
    pub dsx: Option<f64>,
    pub dsy: Option<f64>,
    pub dsz: Option<f64>,

    pub dt: Option<f64>,
    pub time_step_rule: Rule,
    pub cdt: f64,
    pub cdtv: f64,

    pub cs_sound: f64,
    pub cp_sound: f64,
    pub gamma: f64,
    pub lnrho0: f64,
    #[serde(rename = "lnT0")]
    pub ln_t0: Option<f64>,
    pub nu_visc: f64,
    pub zeta: f64,
    pub eta: f64,
    pub mu0: f64,
    pub conductivity: f64,
    pub mean_field: [f64; 3],
    pub gauge: Gauge,
    pub upwind: bool,

    pub forcing_magnitude: f64,
    pub relhel: f64,
    pub kmin: f64,
    pub kmax: f64,
    pub seed: u64,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            nx: 64,
            ny: 64,
            nz: 64,
            dsx: None,
            dsy: None,
            dsz: None,
            dt: None,
            time_step_rule: Rule::Stable,
            cdt: 0.4,
            cdtv: 0.3,
            cs_sound: 1.0,
            cp_sound: 1.0,
            gamma: 5.0 / 3.0,
            lnrho0: 0.0,
            ln_t0: None,
            nu_visc: 0.005,
            zeta: 0.0,
            eta: 0.005,
            mu0: 1.0,
            conductivity: 0.001,
            mean_field: [0.0; 3],
            gauge: Gauge::Diffusive,
            upwind: false,
            forcing_magnitude: 0.0,
            relhel: 0.0,
            kmin: 0.8,
            kmax: 1.2,
            seed: 0,
        }
    }
}

impl Config {
    /// Reads a file in UTF-8, or in UTF-16 with a byte-order mark.
    pub fn read(path: &Path) -> Outcome<Self> {
        let origin = path.display().to_string();
        let bytes =
            std::fs::read(path).map_err(|cause| format!("cannot read {origin}: {cause}"))?;
        Self::parse(&encoding_rs::UTF_8.decode(&bytes).0, &origin)
    }

    /// `origin` names the text in errors.
    pub fn parse(text: &str, origin: &str) -> Outcome<Self> {
        let config = || {
            let keys: toml::Table = toml::from_str(text).map_err(|cause| cause.to_string())?;
            let config: Self = toml::from_str(text).map_err(|cause| cause.to_string())?;
            match ["nx", "ny", "nz"]
                .into_iter()
                .find(|&key| !keys.contains_key(key))
            {
                Some(key) => Err(format!(
                    "`{key}` is missing. Add a line such as `{key} = 64`"
                )),
                None => config.check().map(|()| config),
            }
        };
        config().map_err(|cause| format!("{origin}: {}", cause.trim_end()).into())
    }

    fn check(&self) -> Result<(), String> {
        let require = |what: &str, holds: fn(f64) -> bool, values: &[(&str, f64)]| match values
            .iter()
            .find(|(_, value)| !(value.is_finite() && holds(*value)))
        {
            Some((key, value)) => Err(format!("`{key}` is {value}, but must be {what}")),
            None => Ok(()),
        };
        macro_rules! keys {
            ($($key:ident),+) => { [$((stringify!($key), self.$key as f64)),+] };
        }
        require("at least 1", |n| n >= 1.0, &keys![nx, ny, nz])?;
        let optional = [
            ("dsx", self.dsx),
            ("dsy", self.dsy),
            ("dsz", self.dsz),
            ("dt", self.dt),
        ];
        let positive = [
            &optional.map(|(key, value)| (key, value.unwrap_or(1.0)))[..],
            &keys![cdt, cdtv, cs_sound, cp_sound, gamma, mu0],
        ];
        require("a positive number", |x| x > 0.0, &positive.concat())?;
        let rates = keys![
            nu_visc,
            zeta,
            eta,
            conductivity,
            forcing_magnitude,
            kmin,
            kmax
        ];
        require("0 or a positive number", |x| x >= 0.0, &rates)?;
        require("from -1 to 1", |x| x.abs() <= 1.0, &keys![relhel])?;
        if self.ln_t0.is_none() && self.gamma <= 1.0 {
            return Err(format!(
                "`lnT0` is missing, and no ideal gas with `gamma` = {} implies it",
                self.gamma
            ));
        }
        let logarithms = [("lnrho0", self.lnrho0), ("lnT0", self.parameters().ln_t0)];
        require(
            "a logarithm from -700 to 700",
            |x| x.abs() <= 700.0,
            &logarithms,
        )?;
        require(
            "finite",
            |_| true,
            &self.mean_field.map(|b| ("mean_field", b)),
        )?;
        if self.forcing_magnitude > 0.0 && self.kmax <= self.kmin.max(0.5) {
            return Err(format!(
                "`kmax` is {}, but must be above `kmin` and above 0.5, or the forcing would vanish",
                self.kmax
            ));
        }
        self.check_forcing_is_resolved()
    }

    /// A wave needs more than two points to its length. With fewer, the grid takes it for another
    /// one, to whose wave vector the kick is no longer at right angles.
    fn check_forcing_is_resolved(&self) -> Result<(), String> {
        // A component is rounded to whole waves, from less than `kmax`.
        let waves = (self.kmax - 0.5).ceil();
        let sides = [("nx", self.nx), ("ny", self.ny), ("nz", self.nz)];
        match sides.into_iter().find(|&(_, n)| n as f64 <= 2.0 * waves) {
            Some((key, n)) if self.forcing_magnitude > 0.0 => Err(format!(
                "`kmax` is {}, so the forcing has up to {waves} waves along an axis. They need at \
                 least {} points, but `{key}` is {n}. Use more points, a lower `kmax` or no forcing",
                self.kmax,
                2.0 * waves + 1.0
            )),
            _ => Ok(()),
        }
    }

    /// The points and the spacing along each axis. Without a spacing, a side is 2π.
    fn sides(&self) -> [(usize, f64); 3] {
        [
            (self.nx, self.dsx),
            (self.ny, self.dsy),
            (self.nz, self.dsz),
        ]
        .map(|(n, spacing)| (n, spacing.unwrap_or(TAU / n as f64)))
    }

    /// Covers the same box with `n` points along each axis.
    pub fn resize(&mut self, n: usize) -> Result<(), String> {
        let scale = |old: usize| move |spacing: f64| spacing * (old as f64 / n as f64);
        self.dsx = self.dsx.map(scale(self.nx));
        self.dsy = self.dsy.map(scale(self.ny));
        self.dsz = self.dsz.map(scale(self.nz));
        [self.nx, self.ny, self.nz] = [n; 3];
        self.check_forcing_is_resolved()
    }

    pub fn axes(&self) -> [Axis; 3] {
        self.sides()
            .map(|(n, spacing)| Axis::periodic(n, 0.0..n as f64 * spacing))
    }

    pub fn parameters(&self) -> Parameters {
        let ideal_gas = self.cs_sound * self.cs_sound / ((self.gamma - 1.0) * self.cp_sound);
        Parameters {
            cs0: self.cs_sound,
            cp: self.cp_sound,
            gamma: self.gamma,
            lnrho0: self.lnrho0,
            ln_t0: self.ln_t0.unwrap_or(ferrogrid_kernels::math::ln(ideal_gas)),
            nu: self.nu_visc,
            zeta: self.zeta,
            eta: self.eta,
            mu0: self.mu0,
            conductivity: self.conductivity,
            mean_field: self.mean_field,
            gauge: match self.gauge {
                Gauge::Diffusive => mhd_kernels::Gauge::Diffusive,
                Gauge::Weyl => mhd_kernels::Gauge::Weyl,
            },
        }
    }
}
