//! Models and gathers as `.npy` or SEG-Y, and receivers as CSV. Every error names its file.

mod arrays;
mod receivers;
mod segy;

use std::fs::{self, File};
use std::io::{BufReader, BufWriter};
use std::path::{Path, PathBuf};

use ndarray::{Array2, ArrayD, ArrayView2, ArrayViewD};
use tempfile::NamedTempFile;

use crate::common::Outcome;
use segy::Interval;

/// Reads 2 or 3 axes, in C order. In SEG-Y, sample `k` of trace `i` is value `[i, k]`.
pub fn read_model(path: &Path) -> Outcome<ArrayD<f64>> {
    naming("read", path, || {
        let values = read(path)?;
        match values.shape() {
            [_, _] | [_, _, _] => Ok(in_c_order(values)),
            shape => Err(format!("a model has 2 or 3 axes, not the shape {shape:?}").into()),
        }
    })
}

/// Reads the shape (steps, receivers), in C order. In SEG-Y, each trace is a receiver.
pub fn read_gather(path: &Path) -> Outcome<Array2<f64>> {
    naming("read", path, || {
        let values = match Format::of(path)? {
            Format::Npy => read(path)?,
            Format::Segy => read(path)?.reversed_axes(),
        };
        match values.shape() {
            [_, _] => Ok(in_c_order(values).into_dimensionality()?),
            shape => Err(format!("a gather is (steps, receivers), not {shape:?}").into()),
        }
    })
}

/// Reads positions in metres, as `[x, z]` for 2 axes and `[x, y, z]` for 3.
pub fn read_receivers(path: &Path, axes: usize) -> Outcome<Vec<Vec<f64>>> {
    naming("read", path, || receivers::read(path, axes))
}

/// `spacing` is in metres. `single` chooses `f32` for `.npy`: SEG-Y is always that.
pub fn write_model(path: &Path, values: ArrayViewD<f64>, spacing: f64, single: bool) -> Outcome {
    replace(path, |file| match Format::of(path)? {
        Format::Npy => arrays::write(file, values, single),
        Format::Segy => segy::write(file, values, Interval::Metres(spacing)),
    })
}

/// `values` has the shape (steps, receivers), and `dt` is in seconds.
pub fn write_gather(path: &Path, values: ArrayView2<f64>, dt: f64, single: bool) -> Outcome {
    let values = values.into_dyn();
    replace(path, |file| match Format::of(path)? {
        Format::Npy => arrays::write(file, values, single),
        Format::Segy => segy::write(file, values.t(), Interval::Seconds(dt)),
    })
}

/// Refuses before a long run what [`write_model`] would refuse after it.
pub fn check_model_output(path: &Path, shape: &[usize]) -> Outcome {
    naming("write", path, || {
        if let Format::Segy = Format::of(path)? {
            segy::dimensions(shape)?;
        }
        // Only a trial tells whether a folder takes new files.
        draft(path).map(drop)
    })
}

/// Refuses before a long run what [`write_gather`] would refuse after it.
pub fn check_gather_output(path: &Path, [steps, receivers]: [usize; 2]) -> Outcome {
    check_model_output(path, &[receivers, steps])
}

enum Format {
    Npy,
    Segy,
}

impl Format {
    fn of(path: &Path) -> Outcome<Self> {
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        match extension.to_str() {
            Some("npy") => Ok(Self::Npy),
            Some("sgy" | "segy") => Ok(Self::Segy),
            _ => Err("the name must end in .npy, .sgy or .segy".into()),
        }
    }
}

fn naming<T>(verb: &str, path: &Path, action: impl FnOnce() -> Outcome<T>) -> Outcome<T> {
    action().map_err(|cause| format!("cannot {verb} {}: {cause}", path.display()).into())
}

fn read(path: &Path) -> Outcome<ArrayD<f64>> {
    let format = Format::of(path)?;
    let file = File::open(path)?;
    let about = file.metadata()?;
    match format {
        _ if about.is_dir() => Err("it is a folder".into()),
        _ if about.len() == 0 => Err("it is empty".into()),
        Format::Npy => arrays::read(BufReader::new(file), about.len()),
        Format::Segy => segy::read(BufReader::new(file), about.len()),
    }
}

fn in_c_order(values: ArrayD<f64>) -> ArrayD<f64> {
    match values.is_standard_layout() {
        true => values,
        false => values.as_standard_layout().into_owned(),
    }
}

/// Writes beside `path` and then renames, so that a failure leaves an old file whole.
fn replace(path: &Path, write: impl FnOnce(&mut BufWriter<&File>) -> Outcome) -> Outcome {
    naming("write", path, || {
        let (draft, target) = draft(path)?;
        let mut file = BufWriter::new(draft.as_file());
        write(&mut file)?;
        file.into_inner().map_err(|e| e.into_error())?.sync_all()?;
        draft.persist(target)?;
        Ok(())
    })
}

/// A temporary file, and the name that it is to get.
fn draft(path: &Path) -> Outcome<(NamedTempFile, PathBuf)> {
    // A link keeps pointing to its file, which is the one replaced.
    let target = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    let folder = target.parent().unwrap_or(&target);
    if !folder.is_dir() {
        return Err(format!("there is no folder {}", folder.display()).into());
    }
    if target.exists() && !target.is_file() {
        return Err("it is a folder or a device".into());
    }
    // Left to itself, `tempfile` makes files that only their owner can read.
    let draft = tempfile::Builder::new().make_in(folder, |name| File::create_new(name))?;
    Ok((draft, target))
}
