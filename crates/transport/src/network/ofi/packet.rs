//! Packets, and the sliding window that orders and bounds those of one pair.

use bytemuck::{Pod, Zeroable, pod_read_unaligned};

use super::libfabric::PACKET_LIMIT;
use crate::network::record::{self, MALFORMED, Record};

/// The most packets that a peer has not acknowledged. It bounds what a provider must buffer.
pub const WINDOW: u16 = 128;
const BODY_LIMIT: usize = PACKET_LIMIT - size_of::<Header>();
pub const FRAME_LIMIT: usize = BODY_LIMIT - record::HEADER;

/// Frames follow it, as records. A numbered packet with none asks for an acknowledgement at once.
#[repr(C, packed)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Header {
    pub pass: u64,
    number: u16,
    /// How many numbered packets the sender has taken from the receiver.
    taken: u16,
    is_numbered: u8,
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
    pub must_ask: bool,
    is_asked: bool,
}

impl Window {
    pub fn unacknowledged(&self) -> u16 {
        self.sent.wrapping_sub(self.acknowledged)
    }

    pub fn is_open(&self) -> bool {
        self.unacknowledged() < WINDOW
    }

    /// The header of the next packet, if one is due. It may have frames only while the window is open.
    pub fn next(&self, pass: u64, has_frames: bool) -> Option<Header> {
        let is_numbered = has_frames || (self.must_ask && self.is_open());
        let is_due = is_numbered || self.is_asked || self.taken.wrapping_sub(self.reported) >= WINDOW / 2;
        let Self { sent: number, taken, .. } = *self;
        is_due.then_some(Header { pass, number, taken, is_numbered: is_numbered.into() })
    }

    pub fn note_sent(&mut self, header: Header, has_frames: bool) {
        (self.reported, self.is_asked) = (header.taken, false);
        if header.is_numbered != 0 {
            self.sent = self.sent.wrapping_add(1);
            self.must_ask &= has_frames;
        }
    }

    /// Takes a packet, hands over the frames whose turn has come, and says whether it acknowledges anything new.
    pub fn take(&mut self, header: Header, body: &[u8], mut sink: impl FnMut(&[u8])) -> Result<bool, String> {
        // An acknowledgement that a later one has overtaken falls outside the range.
        let has_news = (1..=self.unacknowledged()).contains(&header.taken.wrapping_sub(self.acknowledged));
        self.acknowledged = if has_news { header.taken } else { self.acknowledged };
        match header.number.wrapping_sub(self.taken) {
            _ if header.is_numbered == 0 => {}
            0 => self.deliver(body, &mut sink)?,
            1..WINDOW => _ = self.early.insert(header.number, body.to_vec()),
            _ => return Err(MALFORMED.into()),
        }
        while let Some(body) = self.early.remove(&self.taken) {
            self.deliver(&body, &mut sink)?;
        }
        Ok(has_news)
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
