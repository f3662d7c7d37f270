//! Puts the message of a receive that has been given up back among the unmatched ones, in its old place.
//!
//! A transfer that has begun cannot be stopped, so the message may be back before its bytes are. A receive that
//! matches it meanwhile is done once they have come.

use std::sync::{Arc, Mutex};

use super::receive::Body;
use super::slots::NO_TOKEN;
use super::{Core, Message, RequestId};
use crate::matching::Key;
use crate::{ANY, Class, Result};

/// Only locked under the engine's lock.
pub type Requeued = Arc<Mutex<Contents>>;

#[derive(Default)]
pub struct Contents {
    /// An error stands for a message that was cut short.
    pub bytes: Option<Result<Vec<u8>>>,
    /// The receive that waits for them.
    receive: Option<RequestId>,
}

impl Core {
    /// `None` if the receive has matched nothing, or no other could take its message. Otherwise
    /// [`Self::finish_requeue`] must follow once the receive is done.
    pub fn requeue(&mut self, id: RequestId) -> Option<Requeued> {
        let slot = &self.slots[id];
        let (context, peer, status, arrival) = (slot.context, slot.peer, slot.status, slot.arrival());
        if status.source == ANY || !self.takes_messages(context) {
            return None;
        }
        let contents = Requeued::default();
        let (source, tag, len, body) =
            (status.source, status.tag, status.len, Body::Requeued(contents.clone()));
        self.put_back(context, Message { peer, source, tag, len, send: NO_TOKEN, arrival, body });
        Some(contents)
    }

    fn takes_messages(&mut self, context: u32) -> bool {
        self.contexts.get(context).is_some_and(|it| !it.closed) && !self.is_revoked(context)
    }

    /// Undoes the match of a message that no receive has begun to take.
    pub fn put_back(&mut self, context: u32, mut message: Message) {
        if !self.takes_messages(context) {
            return self.refuse(&message);
        }
        // One that was taken from a paused sender has never been in the queue.
        if message.arrival == 0 {
            message.arrival = self.slots.next_arrival();
        }
        // A receive that its sender has begun to fill stays with that message.
        let posted = self.contexts.matcher(context).posted.iter();
        let takers: Vec<_> = posted.filter(|it| Key(it.1).accepts(message.key())).map(|it| *it.2).collect();
        if let Some(taker) = takers.into_iter().find(|&taker| self.unpost(taker)) {
            self.deliver(taker, message);
        } else {
            self.charge(message.peer, message.memory());
            let (unexpected, arrival) = (&mut self.contexts.matcher(context).unexpected, message.arrival);
            unexpected.insert(message.key().0, message, |other| other.arrival > arrival);
            self.slots.wake_watchers();
        }
    }

    /// Copies the message out of the buffer of the receive that was given up, and frees that receive.
    pub fn finish_requeue(&mut self, id: RequestId, contents: &Requeued) {
        let slot = &self.slots[id];
        // One that ended inside an element has still got all the bytes.
        let bytes = slot.error.clone().filter(|error| error.class() != Class::Type).map_or_else(
            || {
                let mut bytes = vec![0; slot.status.len];
                slot.buffer.pack(0, &mut bytes);
                Ok(bytes)
            },
            Err,
        );
        self.slots.discard(id);
        contents.lock().unwrap().bytes = Some(bytes);
        self.fill_from(contents);
        self.slots.wake_watchers();
    }

    pub(super) fn deliver_requeued(&mut self, id: RequestId, message: &Message, contents: &Requeued) {
        // It was counted and traced when it was first matched.
        let (counters, tracer) = (self.counters, self.tracer.take());
        self.accept(id, message.peer, message.status());
        (self.counters, self.tracer) = (counters, tracer);
        // From here on it needs nothing of its sender, who may leave.
        self.slots[id].arrival = message.arrival;
        self.slots[id].holds += 1;
        self.end(id, None);
        contents.lock().unwrap().receive = Some(id);
        self.fill_from(contents);
    }

    fn fill_from(&mut self, contents: &Requeued) {
        let Contents { bytes: Some(bytes), receive: Some(id) } = &*contents.lock().unwrap() else { return };
        let slot = &mut self.slots[*id];
        match bytes {
            Ok(bytes) => slot.buffer.unpack(0, &bytes[..slot.status.len]),
            Err(error) => slot.error = Some(error.clone()),
        }
        self.slots.release(*id);
    }
}
