//! W4: reductions, by the wall clock, with the result on the host.

use ferrogrid::prelude::*;
use ndarray::Zip;

use crate::harness::{Bench, Outcome, time_host};
use crate::stencils::download;
use crate::table::{Row, Target};

/// Times `reduce`, and checks it against `fused`, the same on the host.
fn measure(
    bench: &mut Bench,
    (id, what, bytes, target): (&str, String, usize, Target),
    reduce: impl Fn() -> ferrogrid::Result<f64>,
    [fused, operators]: [&dyn Fn() -> f64; 2],
) -> Outcome<f64> {
    let seconds = bench.wall(|| reduce().map(drop))?;
    let (found, expected) = (reduce()?, fused());
    if !approx::relative_eq!(found, expected, max_relative = 1e-10) {
        return Err(format!("{id} gave {found}, not {expected}").into());
    }
    let mut row = Row::new(id, what, seconds)
        .bytes(bytes)
        .target(bench.on_gpu(target));
    if bench.device.is_cpu() {
        let [fused, operators] =
            [fused, operators].map(|f| time_host(|| _ = std::hint::black_box(f())));
        row = row
            .beside("a parallel fold", fused)
            .beside("ndarray's operators", operators);
    }
    bench.report(row).map(|()| seconds)
}

fn sum(bench: &mut Bench) -> Outcome {
    let power = bench.pick(28, 25);
    let a = Tensor::<f64, 1>::uniform(&bench.device, [1 << power], 7)?;
    let host = ndarray::Array1::from(a.to_vec()?);
    let fused = || Zip::from(&host).par_fold(|| 0.0, |sum, x| sum + x, |a, b| a + b);
    let case = (
        "W4a",
        format!("sum of 2^{power} f64"),
        8 << power,
        Target::PercentOfCopy(101.0),
    );
    let plain = measure(bench, case, || a.sum(), [&fused, &|| host.sum()])?;

    let seconds = bench.wall(|| a.sum_reproducible().map(drop))?;
    if !approx::relative_eq!(a.sum_reproducible()?, fused(), max_relative = 1e-10) {
        return Err("wrong reproducible sum".into());
    }
    let row = Row::new("W4a/exact", "the reproducible sum of the same", seconds).bytes(8 << power);
    let target = bench.on_gpu(Target::Beside {
        times: 2.2,
        seconds: plain,
    });
    bench.report(row.beside("W4a", plain).target(target))
}

fn squared_distance(bench: &mut Bench) -> Outcome {
    let n = bench.pick(8192, 4096);
    let (a, b) = (
        Tensor::<f64, 2>::uniform(&bench.device, [n, n], 8)?,
        Tensor::<f64, 2>::uniform(&bench.device, [n, n], 9)?,
    );
    let (x, y) = (download(a.insert_axis(1))?, download(b.insert_axis(1))?);
    let fused = || {
        Zip::from(&x)
            .and(&y)
            .par_fold(|| 0.0, |sum, x, y| sum + (x - y) * (x - y), |a, b| a + b)
    };
    let case = (
        "W4b",
        format!("sum_squares(a − b), {n}², f64"),
        16 * n * n,
        Target::PercentOfCopy(97.0),
    );
    measure(
        bench,
        case,
        || (&a - &b).sum_squares(),
        [&fused, &|| (&x - &y).pow2().sum()],
    )
    .map(drop)
}

fn largest_length(bench: &mut Bench) -> Outcome {
    let random = |seed| Tensor::<f64, 3>::normal(&bench.device, [262; 3], seed);
    let parts = [random(10)?, random(11)?, random(12)?];
    let [a, b, c] = parts
        .each_ref()
        .map(|part| part.slice(s![3..-3, 3..-3, 3..-3]));
    let whole = parts
        .iter()
        .map(|part| download(part.view()))
        .collect::<Outcome<Vec<_>>>()?;
    let [x, y, z] = [0, 1, 2].map(|k| whole[k].slice(ndarray::s![3..259, 3..259, 3..259]));
    let longer = |most: f64, x: &f64, y: &f64, z: &f64| most.max((x * x + y * y + z * z).sqrt());
    let fused = || {
        Zip::from(&x)
            .and(&y)
            .and(&z)
            .par_fold(|| 0.0, longer, f64::max)
    };
    let operators = || {
        (x.pow2() + y.pow2() + z.pow2())
            .sqrt()
            .fold(0.0, |most: f64, &x| most.max(x))
    };
    let case = (
        "W4c",
        "largest vector length, 256³ of 262³, f64".into(),
        24 * a.len(),
        Target::PercentOfCopy(82.0),
    );
    measure(
        bench,
        case,
        || (a * a + b * b + c * c).sqrt().max(),
        [&fused, &operators],
    )
    .map(drop)
}

pub fn run(bench: &mut Bench) -> Outcome {
    let workloads: [fn(&mut Bench) -> Outcome; 3] = [sum, squared_distance, largest_length];
    for (id, workload) in ["W4a", "W4b", "W4c"].into_iter().zip(workloads) {
        if bench.wants(id) {
            workload(bench)?;
        }
    }
    Ok(())
}
