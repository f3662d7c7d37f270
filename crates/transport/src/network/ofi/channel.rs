//! What is kept for one peer on the fabric, and posting it.

use std::collections::VecDeque;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use super::libfabric::{Code, Endpoint, Job, Local, TRY_AGAIN, Transfer, Verb};
use super::packet::{Header, Window, first_body};
use crate::ProcessId;
use crate::network::{Contact, Event, context::Context, frames::Frames, queue::Queue, rdma::Remote};

/// Among packets that the peer has not acknowledged, one in so many is not injected. So if they fill a queue of the
/// provider's, one of them is under way, and its failure is heard of.
const TRACER_PERIOD: u16 = 8;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Stage {
    #[default]
    LookingUp,
    /// It has been sent a greeting, or is due one, and has sent none.
    Calling,
    /// It has greeted us, and has not shown yet that our packets reach it.
    Greeted,
    Open,
    /// Also if the sockets have taken over.
    Lost(Instant),
}

pub type Answer = Arc<OnceLock<Result<Option<Contact>, String>>>;

/// How a peer is reached.
pub struct Link {
    /// libfabric's, for the name.
    pub handle: u64,
    pub name: Vec<u8>,
    /// What packets to it carry.
    pub pass: u64,
    pub beacon: Remote,
}

/// Jobs that have not ended.
#[derive(Clone, Copy, Default)]
pub struct UnderWay {
    pub sends: usize,
    pub tracers: usize,
    pub probes: usize,
    /// Transfers that touch the user's memory, and those that do not.
    pub direct: usize,
    pub staged: usize,
}

impl UnderWay {
    pub fn of(&mut self, job: &Job) -> &mut usize {
        match job {
            Job::Send => &mut self.sends,
            Job::Tracer => &mut self.tracers,
            Job::Probe => &mut self.probes,
            Job::Transfer(Transfer { local: Local::Direct(..), .. }) => &mut self.direct,
            Job::Transfer(_) => &mut self.staged,
        }
    }

    pub fn all(self) -> usize {
        self.sends + self.tracers + self.probes + self.direct + self.staged
    }
}

/// A peer that has given no sign of life since it was checked on.
pub struct Doubt {
    pub silence: os::Silence,
    /// While a probe is due: the checks since the provider first refused it.
    pub refusals: Option<u32>,
}

#[derive(Default)]
pub struct Channel {
    pub id: ProcessId,
    pub stage: Stage,
    pub host: String,
    /// What packets from it carry.
    pub pass: u64,
    /// The directory's, while that is being asked.
    pub answer: Option<Answer>,
    pub link: Option<Link>,
    /// The body of a greeting that is due.
    pub greeting: Option<Vec<u8>>,
    pub frames: Frames,
    /// Frames that no packet has taken yet.
    pub backlog: Queue,
    pub window: Window,
    /// How many buffers it may fetch.
    pub exposed: usize,
    pub unposted: VecDeque<Transfer>,
    /// For each token, how many of its transfers have yet to succeed.
    pub unfinished: rustc_hash::FxHashMap<u32, usize>,
    /// What the atomics that are under way work on. No provider need keep their order.
    pub atomics: Vec<Remote>,
    pub under_way: UnderWay,
    /// Since when it has had something to post and got nowhere, and when it is to try again.
    pub stalled_since: Option<Instant>,
    pub retry_at: Option<Instant>,
    /// It has given a sign of life since the last check.
    pub is_heard: bool,
    pub doubt: Option<Doubt>,
}

impl Channel {
    pub fn is_lost(&self) -> bool {
        matches!(self.stage, Stage::Lost(_))
    }

    /// Whether anything here waits for the peer.
    pub fn is_awaited(&self) -> bool {
        let has_work = self.backlog.len() + self.unfinished.len() + self.exposed > 0;
        has_work || self.stage != Stage::Open || self.window.unacknowledged() > 0 || self.window.has_gap()
    }

    /// Posts the packets that are due.
    pub fn post_packets(&mut self, peer: usize, endpoint: &mut Endpoint) -> Result<(), Code> {
        let Some(Link { handle, pass, .. }) = self.link else { return Ok(()) };
        if let Some(body) = &self.greeting {
            let header = Header::bare(pass, super::packet::GREETING);
            endpoint.send(handle, [bytemuck::bytes_of(&header), body], (peer, Job::Send))?;
            (self.greeting, self.under_way.sends) = (None, self.under_way.sends + 1);
        }
        while self.stage == Stage::Open {
            let body = if self.window.is_open() { first_body(&self.backlog) } else { &[] };
            let Some(header) = self.window.next(pass, !body.is_empty()) else { break };
            let parts = [bytemuck::bytes_of(&header), body];
            let is_traced =
                !body.is_empty() && (self.window.unacknowledged() + 1).is_multiple_of(TRACER_PERIOD);
            let is_short = endpoint.can_inject(size_of::<Header>() + body.len());
            if is_short && !is_traced {
                endpoint.inject(handle, parts)?;
            } else {
                let job = if is_short { Job::Tracer } else { Job::Send };
                let count = self.under_way.of(&job);
                endpoint.has_room(*count).then_some(()).ok_or(TRY_AGAIN)?;
                endpoint.send(handle, parts, (peer, job))?;
                *count += 1;
            }
            self.window.note_sent(header, !body.is_empty());
            self.backlog.consume(body.len());
        }
        Ok(())
    }

    pub fn post_probe(&mut self, peer: usize, endpoint: &mut Endpoint) -> Result<(), Code> {
        if let (Some(link), Some(Doubt { refusals: due @ Some(_), .. })) = (&self.link, &mut self.doubt) {
            endpoint.probe(link.handle, peer, link.beacon)?;
            (*due, self.under_way.probes) = (None, self.under_way.probes + 1);
        }
        Ok(())
    }

    /// # Safety
    /// The local spans of the transfers stay valid until those have ended.
    pub unsafe fn post_transfers(&mut self, peer: usize, endpoint: &mut Endpoint) -> Result<(), Code> {
        let Some(Link { handle, .. }) = self.link else { return Ok(()) };
        while let Some(next) = self.unposted.front().filter(|_| self.stage == Stage::Open) {
            let (remote, is_direct) = (next.remote, matches!(next.local, Local::Direct(..)));
            let atomic = next.is_atomic().then_some(remote);
            let end = |it: &Remote| it.base + it.len as u64;
            let overlaps =
                |it: &Remote| it.key == remote.key && it.base < end(&remote) && remote.base < end(it);
            if atomic.is_some() && self.atomics.iter().any(overlaps) {
                break;
            }
            endpoint
                .has_room(self.under_way.direct + self.under_way.staged)
                .then_some(())
                .ok_or(TRY_AGAIN)?;
            // SAFETY: as the caller promises.
            unsafe { endpoint.transfer(handle, peer, &mut self.unposted) }?;
            *if is_direct { &mut self.under_way.direct } else { &mut self.under_way.staged } += 1;
            self.atomics.extend(atomic);
        }
        Ok(())
    }

    /// Ends the fetches and actions, once no adapter can touch their buffers any more.
    pub fn abort(&mut self, context: &Context) {
        self.unfinished.drain().for_each(|(token, _)| context.report(Event::Aborted(token)));
    }

    /// Takes a transfer that has succeeded, with its packet, and says whether it was the last of its token.
    ///
    /// # Safety
    /// Its spans are valid.
    pub unsafe fn finish(&mut self, transfer: &Transfer, mut packet: &[u8]) -> bool {
        let Transfer { token, remote, ref local, .. } = *transfer;
        match *local {
            Local::Direct(span, _) => _ = (transfer.verb == Verb::Read).then(|| os::valgrind::define(span)),
            Local::Staged { ref results, .. } => results.iter().for_each(|&span| {
                // SAFETY: as the caller promises.
                unsafe {
                    (span.address as *mut u8).copy_from_nonoverlapping(packet[..span.len].as_ptr(), span.len)
                };
                os::valgrind::define(span);
                packet = &packet[span.len..];
            }),
        }
        self.atomics.retain(|it| !transfer.is_atomic() || *it != remote);
        self.unfinished.entry(token).and_modify(|left| *left -= 1);
        self.unfinished.get(&token) == Some(&0) && self.unfinished.remove(&token).is_some()
    }
}
