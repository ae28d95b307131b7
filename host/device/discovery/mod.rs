//! Which devices there are, which one to use, and what it can do.

pub(super) mod choice;
pub(super) mod gpus;
pub(super) mod info;
