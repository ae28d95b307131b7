//! What travels beside each message of a copy, so that its receiver can tell that the two ranks are
//! in the same one.

use std::borrow::Cow;
use std::fmt;
use std::panic::Location;

use bytemuck::{Pod, Zeroable};

use crate::error::{Result, err};

/// What the fields of a copy are, beyond their number and type. Both are 0 for plain tensors.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Identity {
    /// A hash of which fields they are, in their order.
    pub fields: u64,
    /// A hash of their boundary conditions.
    pub walls: u64,
}

/// One rank's account of a copy. The line is only for messages, since ranks may well reach one
/// exchange from the two branches of an `if`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(in crate::comm) struct Stamp {
    /// The length of its message, if the carrier needs that.
    pub bytes: u64,
    count: u64,
    identity: Identity,
    element: [u8; 16],
    line: u32,
    column: u32,
    /// The end of the file's path.
    file: [u8; 72],
}

impl Stamp {
    pub fn new(count: usize, element: &str, identity: Identity, at: &Location<'_>) -> Self {
        Self {
            bytes: 0,
            count: count as u64,
            identity,
            element: tail(element),
            line: at.line(),
            column: at.column(),
            file: tail(at.file()),
        }
    }

    /// Fails unless this stamp, of `rank`, and that of `peer` are of one copy.
    pub fn check(&self, rank: usize, other: &Self, peer: usize) -> Result<()> {
        let fault = if (self.count, self.element) != (other.count, other.element) {
            "as many fields, of the same type"
        } else if self.identity.fields != other.identity.fields {
            "the same fields in the same order, which these are not. Threads that exchange at the \
             same time each need a grid of their own"
        } else if self.identity.walls != other.identity.walls {
            "fields with the same kinds, constants and time in their boundary conditions, which these lack"
        } else {
            return Ok(());
        };
        Err(err!(
            Communication,
            "rank {rank} is in {self}, but rank {peer} is in {other}. All ranks must exchange {fault}"
        ))
    }
}

impl fmt::Display for Stamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            count,
            line,
            column,
            ..
        } = self;
        let (element, file) = (text(&self.element), text(&self.file));
        write!(
            f,
            "an exchange of {count} field(s) of {element} at {file}:{line}:{column}"
        )
    }
}

/// As much of the end of `text` as fits, followed by zeros.
fn tail<const N: usize>(text: &str) -> [u8; N] {
    let (mut room, tail) = ([0; N], &text.as_bytes()[text.len().saturating_sub(N)..]);
    room[..tail.len()].copy_from_slice(tail);
    room
}

/// The text that [`tail`] left.
fn text(bytes: &[u8]) -> Cow<'_, str> {
    String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next().unwrap_or_default())
}
