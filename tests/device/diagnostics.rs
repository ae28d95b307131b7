//! The trace, the profile, the numerics check and the PTX dump, from code and from the environment.

use std::fmt::{Debug, Write};
use std::sync::{Arc, Mutex};

use ferrogrid::prelude::*;
use ferrogrid::{Diagnostics, ErrorKind, Module, NumericsCheck, Result};
use tracing::field::Field;
use tracing::{Event, Metadata, Subscriber, span};

use crate::support::{device, gpu, isolated, refused};

/// Collects events as lines of text.
#[derive(Clone, Default)]
struct Log(Arc<Mutex<Vec<String>>>);

impl Subscriber for Log {
    fn event(&self, event: &Event<'_>) {
        let mut line = format!("{} {}", event.metadata().level(), event.metadata().target());
        event.record(&mut |field: &Field, value: &dyn Debug| {
            write!(line, " {field}={value:?}").unwrap()
        });
        self.0.lock().unwrap().push(line);
    }
    fn enabled(&self, _: &Metadata<'_>) -> bool {
        true
    }
    fn new_span(&self, _: &span::Attributes<'_>) -> span::Id {
        span::Id::from_u64(1)
    }
    fn record(&self, _: &span::Id, _: &span::Record<'_>) {}
    fn record_follows_from(&self, _: &span::Id, _: &span::Id) {}
    fn enter(&self, _: &span::Id) {}
    fn exit(&self, _: &span::Id) {}
}

fn logged(diagnostics: Diagnostics, work: impl FnOnce() -> Result<()>) -> Result<Vec<String>> {
    let log = Log::default();
    tracing::subscriber::with_default(log.clone(), || diagnostics.scope(work))?;
    Ok(std::mem::take(&mut log.0.lock().unwrap()))
}

/// The result of a call, and the start of the text that names its line.
macro_rules! located {
    ($call:expr) => {
        ($call, format!("{}:{}:", file!(), line!()))
    };
}

#[test]
fn the_trace_gives_the_line_the_expression_the_shape_and_the_launch() -> Result<()> {
    let device = device();
    let x = Tensor::<f64, 2>::zeros(&device, [7, 5])?;
    let (mut y, mut line) = (x.zeros_like()?, String::new());
    let mut work = || {
        for _ in 0..2 {
            let (result, at) = located!(y.assign(x.cosh() * 3.0 - x.cbrt()));
            line = result.map(|()| at)?;
        }
        y.max().map(drop)
    };
    let lines = logged(Diagnostics::new().trace(), &mut work)?;
    assert!(logged(Diagnostics::new(), work)?.is_empty());

    let [first, second, reduction] = &lines[..] else {
        panic!("{lines:#?}")
    };
    for word in [
        "INFO ferrogrid::trace",
        &line,
        "cosh(a) * s0 - cbrt(a)",
        "[7, 5]",
        &device.to_string(),
    ] {
        assert!(first.contains(word), "{word:?} is not in {first}");
    }
    assert!(
        reduction.contains("max") && reduction.contains(file!()),
        "{reduction}"
    );
    if !device.is_cpu() {
        assert!(
            first.contains("compiled") && first.contains("grid ["),
            "{first}"
        );
        assert!(second.contains("cache hit"), "{second}");
    }
    Ok(())
}

#[test]
fn the_profile_counts_calls_time_and_bytes_by_line() -> Result<()> {
    let x = Tensor::<f32, 1>::zeros(&device(), [100_002])?;
    let mut y = Tensor::zeros(&device(), [100_000])?;
    let diagnostics = Diagnostics::new().profile();
    let (result, line) =
        located!(diagnostics.scope(|| (0..5).try_for_each(|_| y.assign(x.diff(0).diff(0)))));
    result?;
    diagnostics.scope(|| {
        Diagnostics::new().scope(|| y.assign(1.0))?;
        y.sum()
    })?;
    y.assign(2.0)?;

    let profile = diagnostics.report()?;
    assert!(profile.rows().is_sorted_by(|a, b| a.time >= b.time));
    let mut rows: Vec<_> = profile
        .rows()
        .iter()
        .map(|row| (row.calls, row.bytes))
        .collect();
    rows.sort();
    assert_eq!(rows, [(1, 400_000), (5, 5 * 800_000)]);
    for row in profile.rows() {
        assert_eq!(row.location.to_string().starts_with(&line), row.calls == 5);
        assert_eq!(row.bandwidth(), row.bytes as f64 / row.time.as_secs_f64());
    }
    assert!(profile.to_string().contains(&line) && profile.to_string().contains("GB/s"));
    Ok(())
}

fn strictly<R>(work: impl FnOnce() -> R) -> R {
    Diagnostics::new()
        .check_numerics(NumericsCheck::Fail)
        .scope(work)
}

#[test]
fn the_numerics_check_names_the_line_and_the_first_bad_index() -> Result<()> {
    let device = device();
    let mut values = vec![1.0; 40 * 30];
    (values[5 + 40 * 20], values[3 + 40 * 21]) = (0.0, -1.0);
    let x = Tensor::<f64, 2>::from_vec(&device, [40, 30], values)?;
    for order in [Order::ColumnMajor, Order::RowMajor] {
        let mut y = Tensor::builder(&device, [40, 30]).order(order).zeros()?;
        strictly(|| y.assign(x.exp()))?;
        let (result, line) = located!(strictly(|| y.assign(x.ln())));
        refused(
            result,
            ErrorKind::NotFinite,
            &[&line, "-inf at index [5, 20]"],
        );
        refused(
            strictly(|| y.assign(x.sqrt())),
            ErrorKind::NotFinite,
            &["NaN at index [3, 21]"],
        );
        strictly(|| y.slice_mut(s![.., ..20]).update(|y| y + 1.0))?;
        strictly(|| y.slice_mut(s![..0, ..]).assign(f64::NAN))?;
    }
    let (mut y, mut z) = (x.zeros_like()?, x.zeros_like()?);
    refused(
        strictly(|| assign_all([&mut y, &mut z], [x.exp(), x.sqrt()])),
        ErrorKind::NotFinite,
        &["output 1 holds NaN at index [3, 21]"],
    );
    let (result, line) = located!(strictly(|| x.sqrt().sum()));
    refused(
        result,
        ErrorKind::NotFinite,
        &[&line, "NaN at index [3, 21]"],
    );
    Ok(())
}

#[test]
fn the_numerics_check_covers_f32_complex_and_overflowing_sums() -> Result<()> {
    let device = device();
    let big = Tensor::from_vec(&device, [3], vec![1.0, f32::MAX, f32::MAX])?;
    refused(
        strictly(|| (&big * 2.0).to_tensor()),
        ErrorKind::NotFinite,
        &["inf at index [1]"],
    );
    let big = Tensor::from_vec(&device, [2], vec![f64::MAX; 2])?;
    refused(
        strictly(|| big.sum()),
        ErrorKind::NotFinite,
        &["inf", "every operand is finite"],
    );
    // Only a result counts, and not the sums on the way to it.
    assert_eq!(
        strictly(|| reduce_all((Reduction::mean(&big), Reduction::rms(&big))))?,
        (f64::MAX, f64::MAX)
    );
    refused(
        strictly(|| big.norm_l2()),
        ErrorKind::NotFinite,
        &["inf", "every operand is finite"],
    );
    let z = Tensor::from_vec(
        &device,
        [2],
        vec![Complex::new(1.0, 1.0), Complex::new(1.0, f64::NAN)],
    )?;
    refused(
        strictly(|| z.conj().to_tensor()),
        ErrorKind::NotFinite,
        &["NaN at index [1]"],
    );
    assert_eq!(
        strictly(|| Tensor::from_vec(&device, [1], vec![i64::MAX])?.sum())?,
        i64::MAX
    );
    Ok(())
}

#[test]
fn a_warning_comes_once_for_each_line_and_stops_nothing() -> Result<()> {
    let mut x = Tensor::from_vec(&device(), [2], vec![4.0_f64, -1.0])?;
    let lines = logged(
        Diagnostics::new().check_numerics(NumericsCheck::Warn),
        || (0..2).try_for_each(|_| x.update(|x| x.sqrt())),
    )?;
    let [warning] = &lines[..] else {
        panic!("{lines:#?}")
    };
    assert!(
        warning.starts_with("WARN") && warning.contains("NaN at index [1]"),
        "{warning}"
    );
    assert_eq!(x.to_vec()?[0], 2.0_f64.sqrt());
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn dumped_ptx_is_what_the_driver_compiles() -> Result<()> {
    let (gpu, folder) = (gpu(), tempfile::tempdir().unwrap());
    let x = Tensor::<f32, 1>::zeros(&gpu, [9])?;
    Diagnostics::new()
        .dump_ptx(folder.path())
        .scope(|| (x.tanh() / x.erf()).to_tensor())?;
    let file = std::fs::read_dir(&folder)
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
        .path();
    assert!(
        std::fs::read_to_string(&file)
            .unwrap()
            .contains("div.rn.f32")
    );
    Module::load_file(&gpu, file).map(drop)
}

fn square_root_of_minus_one() -> Result<Tensor<f64, 1>> {
    Tensor::from_vec(&device(), [2], vec![1.0, -1.0])?
        .sqrt()
        .to_tensor()
}

#[test]
fn the_environment_turns_each_diagnostic_on() {
    let folder = tempfile::tempdir().unwrap();
    let variables = [
        ("FERROGRID_TRACE", "1"),
        ("FERROGRID_PROFILE", "on"),
        ("FERROGRID_CHECK_NUMERICS", "Warn"),
        ("FERROGRID_DUMP_PTX", folder.path().to_str().unwrap()),
    ];
    if let Some(log) = isolated(&variables, || square_root_of_minus_one().map(drop)) {
        let has = |words: &[&str]| {
            log.lines()
                .any(|line| words.iter().all(|word| line.contains(word)))
        };
        assert!(has(&[file!(), "sqrt(a); shape [2]"]), "{log}");
        assert!(has(&["warning", file!(), "NaN at index [1]"]), "{log}");
        assert!(
            has(&["calls", "GB/s"]) && has(&["100%", file!(), "sqrt(a)"]),
            "{log}"
        );
        assert_eq!(
            std::fs::read_dir(&folder).unwrap().count() > 0,
            !device().is_cpu()
        );
    }
}

#[test]
fn the_environment_can_fail_a_check_and_is_itself_checked() {
    isolated(&[("FERROGRID_CHECK_NUMERICS", "fail")], || {
        refused(square_root_of_minus_one(), ErrorKind::NotFinite, &["[1]"]);
        Diagnostics::new().scope(square_root_of_minus_one).map(drop)
    });
    isolated(&[("FERROGRID_CHECK_NUMERICS", "yes")], || {
        let words = ["FERROGRID_CHECK_NUMERICS", "\"yes\"", "warn, fail"];
        refused(
            square_root_of_minus_one(),
            ErrorKind::InvalidArgument,
            &words,
        );
        Ok(())
    });
}
