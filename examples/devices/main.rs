//! Lists the machine's devices, and reports the one that each rank would use.

use std::process::ExitCode;

use clap::Parser;
use ferrogrid::{Device, Result, World};

/// Lists the devices, and reports each rank's device and the MPI library.
#[derive(Parser)]
struct Flags {
    /// auto, cpu, cuda or cuda:N
    #[arg(long, default_value = "auto")]
    device: String,
}

fn report(flags: &Flags) -> Result<()> {
    let world = World::init()?;
    let device = world.device_named(&flags.device)?;
    let (list, info) = world.agree(Device::list().and_then(|list| Ok((list, device.info()?))))?;
    let mpi = world.describe_mpi(&device)?;

    let mut text = format!("rank {} of {} sees\n", world.rank(), world.size());
    for (index, entry) in list.iter().enumerate() {
        text += &format!("  {index}  {entry}\n");
    }
    text += &format!("and uses {info}\n");

    // One rank prints, since a launcher would mix the lines of several.
    if let Some(ranks) = world.gather(text.as_bytes(), 0)? {
        for text in ranks {
            println!("{}", String::from_utf8_lossy(&text));
        }
        println!("MPI: {mpi}");
    }
    Ok(())
}

fn main() -> ExitCode {
    match report(&Flags::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}
