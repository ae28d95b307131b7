//! The carrier for ranks that are threads of one process.
//!
//! Both ends of a message put its address on a board that all share. Whichever first waits for it
//! while both are there copies the bytes, straight from the one's memory to the other's. So no rank
//! depends on another to make progress, once that one has posted.

use std::fmt::Display;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};

use bytemuck::{bytes_of_mut, cast_slice, cast_slice_mut};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::interface::{AGREED, Carrier, Link, Message, SAME_CALLS, Transfers};
use super::stall::{Callers, GONE, STALL, report};
use super::stamp::Stamp;
use crate::comm::Partition;
use crate::device::Stream;
use crate::error::{Error, Result, err};

/// The messages of each rank that the board holds before it must grow.
const ROOM_PER_RANK: usize = 128;

const NO_PANIC: &str = "nothing panics while it holds the board";

/// What the ranks of one [`World::spawn`](crate::World::spawn) share.
pub(in crate::comm) struct Team {
    /// The standard lock, since a wait on that of `parking_lot` can allocate.
    board: Mutex<Board>,
    /// Each wakes one rank.
    bells: Vec<Condvar>,
    callers: Vec<Callers>,
    links: AtomicU64,
}

struct Board {
    meetings: FxHashMap<Address, Meeting>,
    has_left: Vec<bool>,
    /// The first rank to fail.
    failed: Option<usize>,
    /// For each rank that has waited long: the message, and the call that it belongs to.
    stalled: Vec<Option<(Address, String)>>,
    /// Set once no rank can go on.
    deadlock: Option<Error>,
}

/// Names one message.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Address {
    link: u64,
    round: u64,
    /// The sender, then the receiver.
    ranks: [usize; 2],
}

type End = (Message, Option<Stamp>);

#[derive(Default)]
struct Meeting {
    /// The sender's, then the receiver's, each from its posting to the end of its wait.
    ends: [Option<End>; 2],
    is_copying: bool,
    outcome: Option<Result<()>>,
}

impl Team {
    pub fn new(size: usize) -> Arc<Self> {
        let board = Board {
            meetings: FxHashMap::with_capacity_and_hasher(size * ROOM_PER_RANK, FxBuildHasher),
            has_left: vec![false; size],
            failed: None,
            stalled: vec![None; size],
            deadlock: None,
        };
        Arc::new(Self {
            board: Mutex::new(board),
            bells: Vec::from_iter((0..size).map(|_| Condvar::new())),
            callers: Vec::from_iter((0..size).map(|_| Callers::default())),
            links: AtomicU64::new(1),
        })
    }

    /// The first link of `rank`, or `None` if it is alone.
    pub fn link(self: &Arc<Self>, rank: usize) -> Option<Link> {
        Member::link(self, (0..self.bells.len()).collect(), rank, 0)
    }

    /// Says that `rank` makes no more calls, and ends the waits that are now in vain.
    pub fn leave(&self, rank: usize, has_failed: bool) {
        let mut board = self.board();
        board.has_left[rank] = true;
        board.failed = board.failed.or(has_failed.then_some(rank));
        self.bells.iter().for_each(Condvar::notify_all);
    }

    /// The first rank that left with a failure.
    pub fn failed(&self) -> Option<usize> {
        self.board().failed
    }

    fn board(&self) -> MutexGuard<'_, Board> {
        self.board.lock().expect(NO_PANIC)
    }
}

impl Board {
    /// Why it is of no use to wait for `peer` to post, if it is not.
    fn despair(&self, peer: usize) -> Option<Error> {
        match self.failed {
            _ if self.deadlock.is_some() => self.deadlock.clone(),
            Some(rank) => Some(err!(
                Communication,
                "rank {rank} has failed, which ends all ranks"
            )),
            None => self.has_left[peer].then(|| {
                err!(
                    Communication,
                    "rank {peer} left while others still need it: {SAME_CALLS}"
                )
            }),
        }
    }

    /// Notes a deadlock if each rank has left, or waits for a message that its peer has not posted.
    fn look_for_deadlock(&mut self) {
        let call = |(stalled, &has_left): (&Option<(Address, String)>, &bool)| match stalled {
            _ if has_left => Some(GONE.to_owned()),
            Some((address, call)) => {
                let meeting = self.meetings.get(address)?;
                let is_alone =
                    meeting.outcome.is_none() && meeting.ends.iter().any(Option::is_none);
                is_alone.then(|| call.clone())
            }
            None => None,
        };
        let calls: Option<Vec<_>> = self.stalled.iter().zip(&self.has_left).map(call).collect();
        if let Some(calls) = calls {
            self.deadlock = Some(err!(Communication, "{}", report(&calls)));
        }
    }
}

/// One rank's end of a link.
#[derive(Clone)]
struct Member {
    team: Arc<Team>,
    /// The number in the team of each rank of the link.
    ranks: Arc<[usize]>,
    rank: usize,
    link: u64,
    /// Counts the rounds that this rank has posted on the link.
    rounds: Arc<AtomicU64>,
}

impl Member {
    fn link(team: &Arc<Team>, ranks: Arc<[usize]>, rank: usize, link: u64) -> Option<Link> {
        let (team, rounds) = (team.clone(), Arc::default());
        (ranks.len() > 1).then(|| {
            Arc::new(Self {
                team,
                ranks,
                rank,
                link,
                rounds,
            }) as Link
        })
    }

    fn gather(&self, mine: &[u8], all: &mut [u8], call: &dyn Display) -> Result<()> {
        if self.rank > 0 {
            return self.trade(vec![], vec![(0, mine)], call);
        }
        all[..mine.len()].copy_from_slice(mine);
        let others = all.chunks_mut(mine.len().max(1)).enumerate().skip(1);
        self.trade(others.collect(), vec![], call)
    }

    /// Every rank's `data` gets that of `root`.
    fn spread(&self, data: &mut [u8], root: usize, call: &dyn Display) -> Result<()> {
        if self.rank != root {
            return self.trade(vec![(root, data)], vec![], call);
        }
        let others = (0..self.size()).filter(|&rank| rank != root);
        self.trade(vec![], others.map(|rank| (rank, &*data)).collect(), call)
    }
}

impl Carrier for Member {
    fn rank(&self) -> usize {
        self.rank
    }

    fn size(&self) -> usize {
        self.ranks.len()
    }

    fn is_in_process(&self) -> bool {
        true
    }

    fn duplicate(&self, _: Option<&Partition>) -> Result<Link> {
        let link = self.split(&Vec::from_iter(0..self.size()))?;
        Ok(link.expect("a link has several ranks"))
    }

    fn split(&self, group: &[usize]) -> Result<Option<Link>> {
        let mut link = self.team.links.fetch_add(1, Ordering::Relaxed);
        self.broadcast(bytes_of_mut(&mut link), 0)?;
        let ranks = group.iter().map(|&rank| self.ranks[rank]).collect();
        let rank = group.partition_point(|&rank| rank < self.rank);
        Ok(Self::link(&self.team, ranks, rank, link))
    }

    fn node(&self) -> Result<usize> {
        Ok(0)
    }

    fn broadcast(&self, data: &mut [u8], root: usize) -> Result<()> {
        self.spread(data, root, AGREED)
    }

    fn all_gather(&self, mine: &[u8], all: &mut [u8], call: &dyn Display) -> Result<()> {
        self.gather(mine, all, call)?;
        self.spread(all, 0, call)
    }

    fn all_sum(&self, values: &mut [i64]) -> Result<()> {
        let mut all = vec![0_i64; values.len() * if self.rank == 0 { self.size() } else { 0 }];
        self.gather(cast_slice(values), cast_slice_mut(&mut all), AGREED)?;
        for (index, term) in all.into_iter().enumerate().skip(values.len()) {
            let sum = &mut values[index % values.len()];
            *sum = sum.wrapping_add(term);
        }
        self.broadcast(cast_slice_mut(values), 0)
    }

    fn transfers(&self, stream: &Stream) -> Box<dyn Transfers> {
        Box::new(Posted {
            member: self.clone(),
            stream: stream.clone(),
            pending: Vec::new(),
            claimed: Vec::new(),
        })
    }
}

/// The messages that one rank has on the board, each with the end of it that is this rank's.
struct Posted {
    member: Member,
    /// Makes the copies.
    stream: Stream,
    pending: Vec<(Address, usize)>,
    /// Those that it is copying, each with its two ends. Kept for its capacity.
    claimed: Vec<(Address, [End; 2], Result<()>)>,
}

impl Posted {
    /// Sees one message through, and takes this rank's `end` of it off the board.
    fn complete(&mut self, address: Address, end: usize, call: &dyn Display) -> Result<()> {
        let (team, [rank, peer]) = (
            &*self.member.team.clone(),
            [end, 1 - end].map(|end| address.ranks[end]),
        );
        let mut board = team.board();
        let outcome = loop {
            let meeting = board.meetings.entry(address).or_default();
            match (&meeting.outcome, meeting.ends) {
                (Some(outcome), _) => break outcome.clone(),
                _ if meeting.is_copying => {}
                (None, [Some(_), Some(_)]) => {
                    board = self.copy_all(team, board);
                    continue;
                }
                _ => {
                    if let Some(error) = board.despair(peer) {
                        break Err(error);
                    }
                }
            }
            let wait;
            (board, wait) = team.bells[rank].wait_timeout(board, STALL).expect(NO_PANIC);
            if wait.timed_out() && team.callers[rank].are_one() {
                board.stalled[rank] = Some((address, call.to_string()));
                board.look_for_deadlock();
            }
        };
        board.stalled[rank] = None;
        let meeting = board.meetings.entry(address).or_default();
        meeting.ends[end] = None;
        if meeting.ends[1 - end].is_none() {
            board.meetings.remove(&address);
        }
        outcome
    }

    /// Copies all its messages whose two ends are on the board, and waits for the device once.
    fn copy_all<'t>(
        &mut self,
        team: &'t Team,
        mut board: MutexGuard<'t, Board>,
    ) -> MutexGuard<'t, Board> {
        for (address, _) in &self.pending {
            if let Some(meeting) = board.meetings.get_mut(address)
                && let ([Some(from), Some(to)], false) = (meeting.ends, meeting.is_copying)
            {
                meeting.is_copying = true;
                self.claimed.push((*address, [from, to], Ok(())));
            }
        }
        drop(board);
        self.claimed
            .iter_mut()
            .for_each(|(_, ends, outcome)| *outcome = Self::copy(&self.stream, *ends));
        let (done, mut board) = (self.stream.synchronize(), team.board());
        for (address, _, outcome) in self.claimed.drain(..) {
            board.meetings.entry(address).or_default().outcome = Some(outcome.and(done.clone()));
            address
                .ranks
                .iter()
                .for_each(|&rank| team.bells[rank].notify_all());
        }
        board
    }

    fn copy(stream: &Stream, [(from, sent), (to, expected)]: [End; 2]) -> Result<()> {
        if let Some((sent, expected)) = sent.zip(expected) {
            expected.check(from.peer, &sent, to.peer)?;
        }
        if from.bytes != to.bytes {
            let (sender, receiver) = (to.peer, from.peer);
            return Err(err!(
                Communication,
                "rank {receiver} expected {} bytes from rank {sender}, but got {}: {SAME_CALLS}",
                to.bytes,
                from.bytes
            ));
        }
        // SAFETY: both ranks leave their memory alone until they have taken their ends off the
        // board, which neither does between `is_copying` and the outcome.
        unsafe { stream.copy(to.data, from.data, to.bytes) }
    }
}

impl Transfers for Posted {
    unsafe fn post(
        &mut self,
        stamp: Option<Stamp>,
        messages: &mut dyn Iterator<Item = Message>,
    ) -> Result<()> {
        let Member {
            team,
            ranks,
            rank,
            link,
            rounds,
        } = &self.member;
        let rank = ranks[*rank];
        team.callers[rank].note();
        let round = rounds.fetch_add(1, Ordering::Relaxed);
        for message in messages.filter(|message| message.bytes > 0 || stamp.is_some()) {
            let (end, peer) = (usize::from(message.incoming), ranks[message.peer]);
            let mut ranks = [peer; 2];
            ranks[end] = rank;
            let address = Address {
                link: *link,
                round,
                ranks,
            };
            team.board().meetings.entry(address).or_default().ends[end] = Some((message, stamp));
            team.bells[peer].notify_all();
            self.pending.push((address, end));
        }
        Ok(())
    }

    fn wait(&mut self, call: &dyn Display) -> Result<()> {
        // Every message leaves the board, even after one has failed.
        self.claimed.reserve(self.pending.len());
        let outcomes = (0..self.pending.len()).map(|place| {
            let (address, end) = self.pending[place];
            self.complete(address, end, call)
        });
        let outcome = outcomes.fold(Ok(()), Result::and);
        self.pending.clear();
        outcome
    }

    fn in_flight(&self) -> bool {
        !self.pending.is_empty()
    }
}
