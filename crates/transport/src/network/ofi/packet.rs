//! Packets, and the sliding window that orders and bounds those of one pair.

use bytemuck::{Pod, Zeroable, pod_read_unaligned};

use super::libfabric::PACKET_LIMIT;
use crate::network::record::{self, MALFORMED, Record};

/// The most packets that a peer has not acknowledged. It bounds what a provider must buffer.
pub const WINDOW: u16 = 128;
const BODY_LIMIT: usize = PACKET_LIMIT - size_of::<Header>();
pub const FRAME_LIMIT: usize = BODY_LIMIT - record::HEADER;

/// The kinds of packets. Frames follow the header of a numbered one, as records. If none do, it asks for an
/// acknowledgement at once.
pub const NUMBERED: u8 = 0;
pub const ACKNOWLEDGEMENT: u8 = 1;
pub const GREETING: u8 = 2;
/// Its sender has given the receiver up.
pub const FAREWELL: u8 = 3;

#[repr(C, packed)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Header {
    pub pass: u64,
    number: u16,
    /// How many numbered packets the sender has taken from the receiver.
    taken: u16,
    pub kind: u8,
}

impl Header {
    /// For a packet that has no part in the window.
    pub fn bare(pass: u64, kind: u8) -> Self {
        Self { pass, number: 0, taken: 0, kind }
    }
}

pub fn split(packet: &[u8]) -> Option<(Header, &[u8])> {
    packet.split_at_checked(size_of::<Header>()).map(|(header, body)| (pod_read_unaligned(header), body))
}

/// The first whole records that fit in a packet.
pub fn first_body(records: &[u8]) -> &[u8] {
    let Some(mut rest) = records.get(..BODY_LIMIT) else { return records };
    while let Ok(Some(_)) = record::take(&mut rest) {}
    &records[..BODY_LIMIT - rest.len()]
}

#[derive(Default)]
pub struct Window {
    sent: u16,
    acknowledged: u16,
    taken: u16,
    /// The value of `taken` that the peer was last told.
    reported: u16,
    /// The bodies of packets that came before their turn.
    early: rustc_hash::FxHashMap<u16, Vec<u8>>,
    /// The peer is to be asked to acknowledge all packets so far.
    must_ask: bool,
    /// The last numbered packet has asked.
    has_asked: bool,
    /// The peer waits to be told.
    pub is_asked: bool,
}

impl Window {
    pub fn unacknowledged(&self) -> u16 {
        self.sent.wrapping_sub(self.acknowledged)
    }

    pub fn is_open(&self) -> bool {
        self.unacknowledged() < WINDOW
    }

    /// Has the peer asked for an acknowledgement, unless it owes an answer already. Says whether that is new.
    pub fn ask(&mut self) -> bool {
        let is_owed = self.has_asked && self.unacknowledged() > 0;
        !is_owed && !std::mem::replace(&mut self.must_ask, true)
    }

    pub fn taken(&self) -> u16 {
        self.taken
    }

    /// Whether a packet is missing that later ones have overtaken.
    pub fn has_gap(&self) -> bool {
        !self.early.is_empty()
    }

    /// The header of the next packet, if one is due. It may have frames only while the window is open.
    pub fn next(&self, pass: u64, has_frames: bool) -> Option<Header> {
        let is_numbered = has_frames || (self.must_ask && self.is_open());
        let is_due = is_numbered || self.is_asked || self.taken.wrapping_sub(self.reported) >= WINDOW / 2;
        let Self { sent: number, taken, .. } = *self;
        let kind = if is_numbered { NUMBERED } else { ACKNOWLEDGEMENT };
        is_due.then_some(Header { pass, number, taken, kind })
    }

    pub fn note_sent(&mut self, header: Header, has_frames: bool) {
        (self.reported, self.is_asked) = (header.taken, false);
        if header.kind == NUMBERED {
            self.sent = self.sent.wrapping_add(1);
            (self.must_ask, self.has_asked) = (self.must_ask && has_frames, !has_frames);
        }
    }

    /// Takes a packet, and hands over the frames whose turn has come.
    pub fn take(&mut self, header: Header, body: &[u8], mut sink: impl FnMut(&[u8])) -> Result<(), String> {
        // An acknowledgement that a later one has overtaken falls outside the range.
        let has_news = (1..=self.unacknowledged()).contains(&header.taken.wrapping_sub(self.acknowledged));
        self.acknowledged = if has_news { header.taken } else { self.acknowledged };
        match header.number.wrapping_sub(self.taken) {
            _ if header.kind != NUMBERED => {}
            0 => self.deliver(body, &mut sink)?,
            1..WINDOW => _ = self.early.insert(header.number, body.to_vec()),
            _ => return Err(MALFORMED.into()),
        }
        while let Some(body) = self.early.remove(&self.taken) {
            self.deliver(&body, &mut sink)?;
        }
        Ok(())
    }

    fn deliver(&mut self, mut body: &[u8], sink: &mut impl FnMut(&[u8])) -> Result<(), &'static str> {
        (self.taken, self.is_asked) = (self.taken.wrapping_add(1), self.is_asked || body.is_empty());
        while !body.is_empty() {
            let Some(Record::Frame(frame)) = record::take(&mut body)? else { return Err(MALFORMED) };
            sink(frame);
        }
        Ok(())
    }
}
