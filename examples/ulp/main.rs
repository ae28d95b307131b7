//! Measures the worst error of each maths function on a device, in units in the last place.
//!
//! ```sh
//! cargo run --release --example ulp
//! cargo run --release --example ulp -- --exhaustive exp ln
//! ```
//!
//! Prints a Markdown table, and exits non-zero if a function is past its limit.

mod functions;
mod measure;
mod reference;

use std::error::Error;

use clap::Parser;
use clap::builder::PossibleValuesParser;
use ferrogrid::prelude::*;
use indicatif::ProgressIterator;

use functions::{FUNCTIONS, Function};
use measure::{Precision, Worst, evaluate, sample, worst};

/// Measures the worst error of each maths function, in units in the last place.
#[derive(Parser)]
struct Options {
    /// The functions to measure [default: all]
    #[arg(value_parser = PossibleValuesParser::new(FUNCTIONS.iter().map(|f| f.name)))]
    functions: Vec<String>,
    /// cpu, cuda or cuda:N [default: a GPU if there is one]
    #[arg(long)]
    device: Option<Device>,
    /// How many f64 arguments to draw from all bit patterns, and again from the ordinary range.
    /// f32, whose reference is much faster, gets 100 times as many
    #[arg(long, default_value_t = 5000, value_parser = clap::value_parser!(u64).range(1..=1_000_000))]
    samples: u64,
    /// The seed of the sample
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// Try every f32 input of the functions of one argument
    #[arg(long)]
    exhaustive: bool,
}

fn main() -> Result<(), Box<dyn Error>> {
    let Options {
        functions,
        device,
        samples,
        seed,
        exhaustive,
    } = Options::parse();
    let device = device.map_or_else(Device::auto, Ok)?;
    println!("Worst errors in ULP on {device}\n");
    println!("| Function | Limit | f32 | at | f64 | at |\n|---|---|---|---|---|---|");

    let mut failures = Vec::new();
    let chosen = |f: &&Function| functions.is_empty() || functions.iter().any(|n| n == f.name);
    for function @ Function {
        name,
        limit,
        ranges,
        ..
    } in FUNCTIONS.iter().filter(chosen)
    {
        let single = if exhaustive && ranges.len() == 1 {
            measure_every_f32(&device, function)?
        } else {
            measure::<f32>(&device, function, &sample(function, 100 * samples, seed))?
        };
        let double = measure::<f64>(&device, function, &sample(function, samples, seed))?;
        let cells = [
            cells::<f32>(function, single),
            cells::<f64>(function, double),
        ];
        println!("| `{name}` | {limit} | {} |", cells.join(" | "));
        if single.max(double).error > *limit {
            failures.push(*name);
        }
    }
    if !failures.is_empty() {
        return Err(format!("past the limit: {}", failures.join(", ")).into());
    }
    Ok(())
}

fn measure<T: Precision>(
    device: &Device,
    function: &Function,
    arguments: &[[T; 2]],
) -> ferrogrid::Result<Worst> {
    Ok(worst(
        function,
        arguments,
        &evaluate(device, function, arguments)?,
    ))
}

fn measure_every_f32(device: &Device, function: &Function) -> ferrogrid::Result<Worst> {
    const BATCH: u32 = 1 << 22;
    let batches = 0..u32::MAX.div_ceil(BATCH);
    batches
        .progress()
        .try_fold(Worst::default(), |so_far, batch| {
            let arguments: Vec<_> = (0..BATCH)
                .map(|i| [f32::from_bits(batch * BATCH + i), 1.0])
                .collect();
            Ok(so_far.max(measure(device, function, &arguments)?))
        })
}

/// The error, and the arguments in the shortest form that names them exactly.
fn cells<T: Precision>(function: &Function, worst: Worst) -> String {
    if worst.error == 0.0 {
        return "0 |".into();
    }
    let arguments = worst.arguments[..function.ranges.len()].iter();
    let arguments: Vec<_> = arguments
        .map(|&x| format!("{:?}", T::from_f64(x)))
        .collect();
    format!("{:.2} | {}", worst.error, arguments.join(", "))
}
