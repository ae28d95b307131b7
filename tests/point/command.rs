//! The `mhd` example from its command line: files in, files out, and its messages.

use std::fs;
use std::path::PathBuf;

use clap::Parser;
use ferrogrid::prelude::*;
use ferrogrid::{Checkpoint, Result};
use ndarray::{Array4, ShapeBuilder};
use ndarray_npy::{WritableElement, WriteNpyExt};

use crate::app::config::Config;
use crate::app::{self, Args};
use crate::collective::SharedFolder;
use crate::support::{AFTER_10_STEPS, INITIAL, PARAMS, config, solver, state};

cases!(command:
    the_reference_files_work_as_they_are, any_order_and_float_type_is_read, windows_configs_are_read,
    a_restart_gives_the_same_bits, a_run_writes_what_is_asked, bad_keys_are_named,
    bad_files_are_named, a_blow_up_keeps_the_last_checkpoint, unresolved_forcing_is_refused,
    spectra_add_up_to_the_energies,
);

/// A folder that holds the reference run's input.
struct Folder<'a> {
    world: &'a World,
    shared: SharedFolder,
}

impl<'a> Folder<'a> {
    fn new(world: &'a World) -> Result<Self> {
        let folder = Self {
            world,
            shared: SharedFolder::new(world)?,
        };
        folder.write("params.toml", PARAMS)?;
        folder.write("initial.npy", INITIAL)?;
        Ok(folder)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.shared.join(name)
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> Result<()> {
        crate::collective::put(self.world, &self.path(name), bytes.as_ref())
    }

    fn read(&self, name: &str) -> Vec<u8> {
        self.world.barrier().unwrap();
        fs::read(self.path(name)).unwrap()
    }

    /// Runs the example. A word that starts with `@` is a file in this folder.
    fn run(&self, flags: &str) -> std::result::Result<(), String> {
        let word = |word: &str| {
            word.strip_prefix('@')
                .map_or(word.into(), |name| self.path(name))
        };
        let args = Args::try_parse_from(format!("mhd {flags}").split(' ').map(word)).unwrap();
        app::run(self.world, &args).map_err(|error| error.to_string())
    }

    fn error_after_10_steps(&self, flags: &str) -> f64 {
        self.run(&format!("{flags} --steps 10 --out @out.npy"))
            .unwrap();
        let difference = state(&self.read("out.npy")) - state(AFTER_10_STEPS);
        difference
            .iter()
            .map(|error| error.abs())
            .max_by(f64::total_cmp)
            .unwrap()
    }
}

fn npy<T: WritableElement>(array: &Array4<T>) -> Vec<u8> {
    let mut bytes = Vec::new();
    array.write_npy(&mut bytes).unwrap();
    bytes
}

#[track_caller]
fn assert_says(message: &str, parts: &[&str]) {
    assert!(
        parts.iter().all(|part| message.contains(part)),
        "{parts:?} are not all in: {message}"
    );
}

fn the_reference_files_work_as_they_are(world: &World) -> Result<()> {
    assert!(
        Folder::new(world)?.error_after_10_steps("--config @params.toml --init @initial.npy")
            < 1e-13
    );
    Ok(())
}

fn any_order_and_float_type_is_read(world: &World) -> Result<()> {
    let (folder, initial) = (Folder::new(world)?, state(INITIAL));
    let mut fortran = Array4::zeros(initial.dim().f());
    fortran.assign(&initial);
    for (bytes, tolerance) in [
        (npy(&fortran), 1e-13),
        (npy(&initial.mapv(|x| x as f32)), 2e-6),
    ] {
        folder.write("other.npy", bytes)?;
        assert!(folder.error_after_10_steps("--config @params.toml --init @other.npy") < tolerance);
    }
    Ok(())
}

fn windows_configs_are_read(world: &World) -> Result<()> {
    let (folder, text) = (
        Folder::new(world)?,
        format!("\u{feff}{}", PARAMS.replace('\n', "\r\n")),
    );
    let utf16 = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let latin1 = [b"# \xb50 is mu0\r\n", PARAMS.as_bytes()].concat();
    for bytes in [text.into_bytes(), utf16, latin1] {
        folder.write("windows.toml", bytes)?;
        let found = Config::read(&folder.path("windows.toml")).unwrap();
        assert_eq!((found.nx, found.dt, found.cdtv), (16, Some(0.021), 0.3));
    }
    Ok(())
}

fn a_restart_gives_the_same_bits(world: &World) -> Result<()> {
    let folder = Folder::new(world)?;
    for precision in ["f64", "f32"] {
        let start = format!("--n 12 --precision {precision} --csv-every 2");
        folder
            .run(&format!(
                "{start} --steps 7 --out @whole.npy --csv @whole.csv"
            ))
            .unwrap();
        folder
            .run(&format!(
                "{start} --steps 4 --checkpoint @saved --csv @parts.csv"
            ))
            .unwrap();
        // The first restart stands for a run that was lost: its rows must give way.
        folder
            .run("--restart @saved --steps 6 --csv @parts.csv --csv-every 1")
            .unwrap();
        folder
            .run("--restart @saved --steps 7 --out @parts.npy --csv @parts.csv --csv-every 2")
            .unwrap();
        assert!(folder.read("whole.npy") == folder.read("parts.npy"));
        assert!(folder.read("whole.csv") == folder.read("parts.csv"));
    }
    assert_says(
        &folder.run("--restart @saved --steps 3").unwrap_err(),
        &["step 4", "--steps 3"],
    );
    Ok(())
}

fn a_run_writes_what_is_asked(world: &World) -> Result<()> {
    let folder = Folder::new(world)?;
    let outputs =
        "--csv @series.csv --csv-every 2 --png @pictures --vtk @volumes --snapshot-every 2";
    folder
        .run(&format!(
            "--config @params.toml --init @initial.npy --steps 3 {outputs}"
        ))
        .unwrap();

    let series = String::from_utf8(folder.read("series.csv")).unwrap();
    let rows: Vec<Vec<&str>> = series.lines().map(|row| row.split(',').collect()).collect();
    assert_eq!(
        rows.iter().map(|row| row[0]).collect::<Vec<_>>(),
        ["step", "0", "2", "3"]
    );
    let column = rows[0].iter().position(|&name| name == "uy_min").unwrap();
    assert_eq!(rows[1][column].parse(), Ok(-0.721_010_758_387_057_5));
    for step in ["000000", "000002", "000003"] {
        assert!(
            folder
                .read(&format!("pictures/magnetic-{step}.png"))
                .starts_with(b"\x89PNG")
        );
        assert_says(
            &String::from_utf8_lossy(&folder.read(&format!("volumes/mhd-{step}.vti"))),
            &["lnrho", "ss"],
        );
    }
    Ok(())
}

fn bad_keys_are_named(_: &World) -> Result<()> {
    let cases = [
        (
            "nu_visc = 0.031",
            "nu_vsic = 0.031",
            ["`nu_vsic`", "unknown"],
        ),
        ("nx = 16", "", ["`nx`", "missing"]),
        ("nx = 16", "nx = 0", ["`nx`", "at least 1"]),
        ("ny = 12", "ny = -12", ["ny = -12", "invalid value"]),
        ("nz = 10", "nz = 10.5", ["nz = 10.5", "invalid type"]),
        ("dsy = 0.43", "dsy = 0,43", ["dsy = 0,43", "line 7"]),
        ("dt = 0.021", "dt = nan", ["`dt`", "positive"]),
        ("eta = 0.023", "eta = -0.023", ["`eta`", "positive"]),
        ("mu0 = 1.27", "mu0 = 0", ["`mu0`", "positive"]),
        ("cdt = 0.4", "cdt = 0.4\ncdt = 0.5", ["cdt", "duplicate"]),
        ("cdt = 0.4", "gauge = 'coulomb'", ["coulomb", "weyl"]),
        ("cdt = 0.4", "relhel = 2", ["`relhel`", "-1 to 1"]),
        (
            "cdt = 0.4",
            "forcing_magnitude = 1\nkmin = 3",
            ["`kmax`", "`kmin`"],
        ),
    ];
    for (good, bad, parts) in cases {
        let message = Config::parse(&PARAMS.replace(good, bad), "run.toml")
            .unwrap_err()
            .to_string();
        assert_says(&message, &parts);
        assert!(message.starts_with("run.toml: "));
    }
    Ok(())
}

fn unresolved_forcing_is_refused(world: &World) -> Result<()> {
    // The ten points along z hold four waves. Five would be sampled at their nodes.
    let parse = |keys: &str| Config::parse(&format!("{PARAMS}\n{keys}"), "run.toml");
    parse("forcing_magnitude = 1\nkmax = 4.5").unwrap();
    parse("kmax = 100").unwrap();
    let message = parse("forcing_magnitude = 1\nkmax = 4.6").unwrap_err();
    assert_says(
        &message.to_string(),
        &["`kmax` is 4.6", "11 points", "`nz` is 10"],
    );

    let message = Folder::new(world)?.run("--n 6 --steps 1").unwrap_err();
    assert_says(&message, &["--n 6", "`kmax` is 3", "7 points"]);
    Ok(())
}

fn bad_files_are_named(world: &World) -> Result<()> {
    let (folder, mut poisoned) = (Folder::new(world)?, state(INITIAL));
    poisoned[[5, 1, 2, 3]] = f64::NAN;
    folder.write("nan.npy", npy(&poisoned))?;
    folder.write("short.npy", &INITIAL[..5000])?;
    folder.write("small.npy", npy(&Array4::<f64>::zeros([8, 16, 12, 10])))?;
    let cases = [
        ("--config @absent.toml", ["absent.toml", "No such file"]),
        (
            "--config @params.toml --init @nan.npy",
            ["nan.npy", "infinities in ay"],
        ),
        (
            "--config @params.toml --init @short.npy",
            ["short.npy", "cut short"],
        ),
        (
            "--config @params.toml --init @small.npy",
            ["small.npy", "[8, 10, 12, 16]"],
        ),
        ("--init @params.toml", ["params.toml", "npy"]),
        (
            "--config @params.toml --csv @params.toml",
            ["--config and --csv", "params.toml"],
        ),
        (
            "--out @run --checkpoint @run",
            ["--out and --checkpoint", "its own file"],
        ),
        (
            "--restart @initial.npy",
            ["initial.npy", "not a Ferrogrid checkpoint"],
        ),
        (
            "--config @params.toml --out @absent/out.npy",
            ["out.npy", "No such file"],
        ),
    ];
    for (flags, parts) in cases {
        assert_says(&folder.run(flags).unwrap_err(), &parts);
    }
    Ok(())
}

fn a_blow_up_keeps_the_last_checkpoint(world: &World) -> Result<()> {
    let folder = Folder::new(world)?;
    folder.write("wild.toml", PARAMS.replace("dt = 0.021", "dt = 0.4"))?;
    let flags = "--config @wild.toml --init @initial.npy --checkpoint @saved --checkpoint-every 1";
    let message = folder.run(&format!("{flags} --out @out.npy")).unwrap_err();
    let step: u64 = Checkpoint::open(world, folder.path("saved"))?.value("step")?;
    assert_says(
        &message,
        &[
            &format!("blew up in step {},", step + 1),
            "ux",
            &format!("holds step {step}"),
        ],
    );
    assert!(!folder.path("out.npy").exists());
    folder
        .run(&format!("--restart @saved --steps {step}"))
        .unwrap();
    Ok(())
}

fn spectra_add_up_to_the_energies(world: &World) -> Result<()> {
    let folder = Folder::new(world)?;
    folder.run("--config @params.toml --init @initial.npy --steps 0 --spectra @spectra --csv @series.csv").unwrap();
    let column = |file: &str, name: &str| -> Vec<f64> {
        let text = String::from_utf8(folder.read(file)).unwrap();
        let place = text
            .lines()
            .next()
            .unwrap()
            .split(',')
            .position(|own| own == name)
            .unwrap();
        text.lines()
            .skip(1)
            .map(|row| row.split(',').nth(place).unwrap().parse().unwrap())
            .collect()
    };
    let total = |energy| {
        column("spectra/spectra-000000.csv", energy)
            .iter()
            .sum::<f64>()
    };
    let kinetic = 0.5 * column("series.csv", "u_rms")[0].powi(2);
    assert!((total("kinetic") / kinetic - 1.0).abs() < 1e-12);

    let solver = solver::<f64>(world, &world.device()?, config(""))?;
    let squares: FieldExpr<f64, 3> = solver.magnetic_field().iter().map(|b| b * b).sum();
    assert!((total("magnetic") / (0.5 * squares.mean()? / solver.config.mu0) - 1.0).abs() < 1e-12);
    Ok(())
}
