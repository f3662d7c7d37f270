//! What is kept for one peer on the fabric, and posting it.

use std::collections::VecDeque;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use os::Span;

use super::libfabric::{Code, Endpoint, Job, Region, Remote, TRY_AGAIN, Transfer};
use super::packet::{Header, Window, first_body};
use crate::ProcessId;
use crate::network::{Contact, Event, context::Context, frames::Frames, queue::Queue};

/// Among packets that the peer has not acknowledged, one in so many is not injected. So if they fill a queue of the
/// provider's, one of them is under way, and its failure is heard of.
const TRACER_PERIOD: u16 = 8;

/// Cuts a fetch into reads, wherever a span ends on either side. `None` if the source is too short.
pub fn cut(
    token: u32,
    from: &[Remote],
    to: &[Span],
    regions: Vec<Region>,
    most: usize,
) -> Option<Vec<Transfer>> {
    let (mut reads, mut sources, mut source) = (Vec::new(), from.iter(), Remote::default());
    let mut regions = regions.into_iter().map(Arc::new);
    for (mut target, region) in to.iter().map(|&target| (target, regions.next())) {
        while target.len > 0 {
            source = if source.len > 0 { source } else { *sources.next().filter(|it| it.len > 0)? };
            let len = target.len.min(source.len).min(most);
            let (remote, local) = (Remote { len, ..source }, Span { len, ..target });
            reads.push(Transfer { token, remote, local, region: region.clone() });
            target = Span { address: target.address + len, len: target.len - len };
            (source.base, source.len) = (source.base.checked_add(len as u64)?, source.len - len);
        }
    }
    Some(reads)
}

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
    pub transfers: usize,
}

impl UnderWay {
    pub fn of(&mut self, job: &Job) -> &mut usize {
        match job {
            Job::Send => &mut self.sends,
            Job::Tracer => &mut self.tracers,
            Job::Probe => &mut self.probes,
            Job::Transfer(_) => &mut self.transfers,
        }
    }

    pub fn all(self) -> usize {
        self.sends + self.tracers + self.probes + self.transfers
    }
}

/// A peer that has given no sign of life since it was checked on.
pub struct Doubt {
    pub silence: os::Silence,
    /// Checks in a row at which the provider has refused a probe.
    pub refusals: u32,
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
    /// For each fetch's token, how many of its reads have yet to succeed.
    pub fetches: rustc_hash::FxHashMap<u32, usize>,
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
        let has_work = self.backlog.len() + self.fetches.len() + self.exposed > 0;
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

    /// # Safety
    /// The local spans of the transfers stay valid until those have ended.
    pub unsafe fn post_transfers(&mut self, peer: usize, endpoint: &mut Endpoint) -> Result<(), Code> {
        let Some(Link { handle, .. }) = self.link else { return Ok(()) };
        while self.stage == Stage::Open && !self.unposted.is_empty() {
            endpoint.has_room(self.under_way.transfers).then_some(()).ok_or(TRY_AGAIN)?;
            // SAFETY: as the caller promises.
            unsafe { endpoint.transfer(handle, peer, &mut self.unposted) }?;
            self.under_way.transfers += 1;
        }
        Ok(())
    }

    /// Ends the fetches, once no adapter can write to their buffers any more.
    pub fn abort(&mut self, context: &Context) {
        self.fetches.drain().for_each(|(token, _)| context.report(Event::Aborted(token)));
    }

    /// Notes that a read has succeeded, and says whether it was the last of its fetch.
    pub fn finish(&mut self, token: u32) -> bool {
        self.fetches.entry(token).and_modify(|left| *left -= 1);
        self.fetches.get(&token) == Some(&0) && self.fetches.remove(&token).is_some()
    }
}
