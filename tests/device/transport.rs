//! `FERROGRID_TRANSPORT`, which each case sets in a process of its own.

use ferrogrid::prelude::*;
use ferrogrid::{ErrorKind, Result};

use crate::support::{device, isolated, refused};

fn chosen(asked: Transport) -> Result<Transport> {
    let builder = Grid::builder([Axis::periodic(8, 0.0..1.0)]).transport(asked);
    let grid = builder.loop_back().build(&World::single(), &device())?;
    Ok(grid.transport())
}

#[test]
fn the_variable_steers_only_auto_on_a_gpu() {
    isolated(&[("FERROGRID_TRANSPORT", " Staged ")], || {
        let expected = match device().is_cpu() {
            true => Transport::Direct,
            false => Transport::Staged,
        };
        assert_eq!(chosen(Transport::Auto)?, expected);
        assert_eq!(chosen(Transport::Direct)?, Transport::Direct);
        Ok(())
    });
}

/// So a job script's typing error shows before the job has waited for its GPUs.
#[test]
fn an_unknown_name_is_refused_even_where_it_would_not_count() {
    isolated(&[("FERROGRID_TRANSPORT", "ncl")], || {
        let words = ["FERROGRID_TRANSPORT", "\"ncl\"", "staged, direct or nccl"];
        for asked in [Transport::Auto, Transport::Staged] {
            refused(chosen(asked), ErrorKind::InvalidArgument, &words);
        }
        Ok(())
    });
}
