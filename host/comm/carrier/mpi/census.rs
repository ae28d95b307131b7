//! Finds out whether all ranks wait for each other, and never mistakes a slow one for that.
//!
//! Once rank 0 has waited for a while, it sends a token round the ring of ranks. Only a rank that
//! has waited for a while too, or has left, passes it on. So a slow rank holds it up.
//!
//! All ranks make the same calls in the same order, and count them. So the call with the lowest
//! count that any rank waits in has been begun by all, and will end. The first lap finds that call,
//! and the second asks each rank whether it has begun it. If one has not, and none has moved
//! between the laps, then none ever will. A third lap has each tell rank 0 where it is.

use std::fmt::Display;
use std::num::NonZeroUsize;
use std::time::Instant;

use bytemuck::{Pod, Zeroable, bytes_of, pod_read_unaligned};
use lru::LruCache;
use rustc_hash::FxBuildHasher;

use super::ring::{Ring, Topic};
use crate::comm::carrier::stall::{STALL, report};

/// The channels whose latest calls are remembered. No rank is this many ahead of another.
const CHANNELS: NonZeroUsize = NonZeroUsize::new(4096).unwrap();

/// The laps of a token. One that has found a rank to have moved is void.
const SURVEY: u64 = 0;
const CHECK: u64 = 1;
const STUCK: u64 = 2;
const VOID: u64 = 3;
const REPORT: u64 = 4;
/// Not passed on: its sender sends no more.
const LAST: u64 = 5;

/// Names one call.
#[derive(Clone, Copy, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Ticket {
    /// Its place among all calls of the rank.
    pub count: u64,
    /// Names the collective calls of one communicator, or its rounds of messages.
    pub channel: u64,
    /// Its place among the calls of that channel.
    pub number: u64,
}

impl Ticket {
    /// That of a rank that has left.
    pub const NONE: Self = Self {
        count: u64::MAX,
        channel: 0,
        number: 0,
    };
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Token {
    lap: u64,
    earliest: Ticket,
}

/// One rank's part in it.
pub(super) struct Census {
    /// The number of the latest call that this rank has begun on each channel.
    begun: LruCache<u64, u64, FxBuildHasher>,
    /// The call that this rank was in when the first lap passed.
    surveyed: Option<Ticket>,
    /// On rank 0, when the token came back, or `None` while it is on its way.
    idle_since: Option<Instant>,
    has_sent_last: bool,
    has_heard_last: bool,
}

impl Census {
    pub fn new() -> Self {
        Self {
            begun: LruCache::with_hasher(CHANNELS, FxBuildHasher),
            surveyed: None,
            idle_since: Some(Instant::now()),
            has_sent_last: false,
            has_heard_last: false,
        }
    }

    pub fn begin(&mut self, ticket: Ticket) {
        self.begun.put(ticket.channel, ticket.number);
    }

    /// Does this rank's part, while it is stalled in `call`. On rank 0 it may return the report of
    /// a deadlock.
    pub fn serve(&mut self, ring: &Ring, ticket: Ticket, call: &dyn Display) -> Option<String> {
        let is_first = ring.rank == 0;
        let token = match self.idle_since {
            Some(since) if is_first && since.elapsed() > STALL => {
                self.idle_since = None;
                Token {
                    lap: SURVEY,
                    earliest: ticket,
                }
            }
            _ => {
                let mut token = self.receive(ring)?;
                if is_first {
                    token.lap = match token.lap {
                        SURVEY if self.surveyed == Some(ticket) => CHECK,
                        STUCK if self.surveyed == Some(ticket) => REPORT,
                        _ => {
                            self.idle_since = Some(Instant::now());
                            return None;
                        }
                    };
                }
                token
            }
        };
        ring.send(
            ring.next,
            Topic::Token,
            bytes_of(&self.visited(token, ticket)),
        );
        if token.lap != REPORT {
            return None;
        }
        if !is_first {
            ring.send(0, Topic::Whereabouts, call.to_string().as_bytes());
            return None;
        }
        let others = (1..ring.size).map(|rank| ring.receive(rank, Topic::Whereabouts));
        let others = others.map(|text| String::from_utf8_lossy(&text).into_owned());
        Some(report(&Vec::from_iter(
            [call.to_string()].into_iter().chain(others),
        )))
    }

    /// The token as this rank passes it on.
    fn visited(&mut self, mut token: Token, ticket: Ticket) -> Token {
        let Ticket {
            count,
            channel,
            number,
        } = token.earliest;
        match token.lap {
            SURVEY => {
                self.surveyed = Some(ticket);
                if ticket.count < count {
                    token.earliest = ticket;
                }
            }
            CHECK | STUCK if self.surveyed != Some(ticket) => token.lap = VOID,
            CHECK if self.begun.peek(&channel).copied().unwrap_or(0) < number => token.lap = STUCK,
            _ => {}
        }
        token
    }

    /// Stops passing tokens on, and says whether none can come any more. All ranks must have left.
    pub fn close(&mut self, ring: &Ring) -> bool {
        if !std::mem::replace(&mut self.has_sent_last, true) {
            let last = Token {
                lap: LAST,
                earliest: Ticket::NONE,
            };
            ring.send(ring.next, Topic::Token, bytes_of(&last));
        }
        while self.receive(ring).is_some() {}
        self.has_heard_last
    }

    fn receive(&mut self, ring: &Ring) -> Option<Token> {
        let token: Token = pod_read_unaligned(&ring.try_receive(ring.previous, Topic::Token)?);
        self.has_heard_last |= token.lap == LAST;
        (token.lap != LAST).then_some(token)
    }
}
