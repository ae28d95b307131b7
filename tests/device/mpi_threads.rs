//! The level of thread support that MPI is started with.

use ferrogrid::{ErrorKind, World};
use mpi::Threading;
use mpi::environment::{is_initialized, threading_support};

use crate::support::{isolated, refused};

const VARIABLE: &str = "FERROGRID_MPI_THREADS";

#[test]
fn the_environment_chooses_the_level() {
    let starts_with = |level| {
        World::init()?;
        assert_eq!(threading_support(), level);
        Ok(())
    };
    isolated(&[(VARIABLE, "")], || starts_with(Threading::Multiple));
    isolated(&[(VARIABLE, "Funneled")], || {
        starts_with(Threading::Funneled)
    });
    isolated(&[(VARIABLE, "single")], || {
        refused(
            World::init(),
            ErrorKind::InvalidArgument,
            &[VARIABLE, "funneled"],
        );
        assert!(!is_initialized());
        Ok(())
    });
}
