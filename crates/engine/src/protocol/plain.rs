//! Receives that need no request: those of a plain message, which is whole and whose sender awaits no answer.

use super::*;

impl Protocol {
    /// Whether nothing wants to see each receive.
    pub fn needs_no_requests(&self) -> bool {
        self.observers.len() | self.damage.revoked.len() | self.flow.paused.len() == 0
    }

    /// The message in a frame, if it is plain, and a new receive would be the one to take it.
    #[inline(always)]
    pub fn plain_message<'a>(&mut self, posting: &Posting, frame: &'a [u8]) -> Option<(Key, &'a [u8])> {
        let (envelope, bytes) = parse_short(frame)?;
        self.contexts.is_for(envelope.context, posting.context).then_some(())?;
        let (key, posted) = (envelope.key(), &mut self.contexts.queues(posting.context).posted);
        let is_first = posting.key.accepts(key) && (posted.len() == 0 || posted.find(key).is_none());
        is_first.then_some((key, bytes))
    }

    /// Does nothing unless the message fits.
    #[inline(always)]
    pub fn receive_bytes(&mut self, key: Key, bytes: &[u8], buffer: &Buffer) -> Option<Status> {
        fits(buffer, bytes.len()).then_some(())?;
        buffer.unpack(0, bytes);
        self.count_received(bytes.len());
        Some(key.status(bytes.len()))
    }

    /// Receives an unexpected message, if it is plain and fits.
    #[inline(never)]
    pub fn receive_waiting(&mut self, context: u32, place: Place, buffer: &Buffer) -> Option<Status> {
        self.needs_no_requests().then_some(())?;
        self.contexts.queues(context).unexpected.get(place).filter(|it| it.is_plain_for(buffer))?;
        self.remove_message(context, place).map(|message| self.receive_plain(message, buffer))
    }

    #[inline(always)]
    pub(super) fn receive_plain(&mut self, message: Message, buffer: &Buffer) -> Status {
        let status = message.status();
        if let Body::Bytes(bytes) = message.body {
            self.receive_bytes(message.key, &bytes, buffer);
            self.spares.keep(bytes);
        }
        status
    }
}

impl Message {
    pub(super) fn is_plain(&self) -> bool {
        matches!(self.body, Body::Bytes(_)) && self.send == NO_TOKEN
    }

    pub(super) fn is_plain_for(&self, buffer: &Buffer) -> bool {
        self.is_plain() && fits(buffer, self.len)
    }
}
