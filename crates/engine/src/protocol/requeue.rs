//! Puts the message of a receive that has been given up back among the unmatched ones, in its old place.
//!
//! A transfer that has begun cannot be stopped, so the message may be back before its bytes are. A receive that
//! matches it meanwhile is done once they have come.

use super::*;

impl Protocol {
    /// `None` unless the request is a receive whose message another could take. Otherwise
    /// [`Self::finish_requeue`] must follow once the receive is done.
    pub fn requeue(&mut self, id: RequestId) -> Option<Arc<Mutex<Requeued>>> {
        let &Slot { work, status, arrival, posting, .. } = self.requests.get(id)?;
        let Posting { context, peer, .. } = posting;
        (work == Work::Receive && status.source != ANY && self.takes_messages(context)).then_some(())?;
        let (contents, key) = (Arc::<Mutex<Requeued>>::default(), Key::new(status.source, status.tag));
        let body = Body::Requeued(contents.clone());
        self.put_back(context, Message { peer, key, len: status.len, send: NO_TOKEN, arrival, body });
        Some(contents)
    }

    fn takes_messages(&mut self, context: u32) -> bool {
        self.contexts.if_open(context).is_some() && !self.is_revoked(context)
    }

    /// Undoes the match of a message that no receive has begun to take.
    pub fn put_back(&mut self, context: u32, message: Message) {
        if !self.takes_messages(context) {
            return self.refuse(&message, self.is_revoked(context));
        }
        while let Some(taker) = self.contexts.queues(context).posted.take_for(message.key) {
            if !self.steps_aside(taker, message.len) {
                return self.deliver(taker, message);
            }
        }
        self.enqueue(context, message);
    }

    /// Copies the message out of the buffer of the receive that was given up, and frees that receive.
    pub fn finish_requeue(&mut self, id: RequestId, contents: &Mutex<Requeued>) {
        let slot = &self.requests[id];
        // One that ended inside an element has still got all the bytes.
        let error = slot.error.clone().filter(|error| error.class() != Class::Type);
        contents.lock().unwrap().bytes =
            Some(error.map_or_else(|| Ok(slot.buffer.part(0..slot.status.len).to_vec()), Err));
        self.requests.discard(id);
        self.fill_from(contents);
        self.requests.wake_watchers();
    }

    /// The message was counted and traced when it was first matched. It needs nothing of its sender, who may leave.
    #[cold]
    pub(super) fn deliver_requeued(&mut self, id: RequestId, message: &Message, contents: &Mutex<Requeued>) {
        self.accept(id, message.peer, message.status(), message.arrival);
        self.requests[id].holds += 1;
        self.end(id, None);
        contents.lock().unwrap().receive = Some(id);
        self.fill_from(contents);
    }

    fn fill_from(&mut self, contents: &Mutex<Requeued>) {
        let Requeued { bytes: Some(bytes), receive: Some(id) } = &*contents.lock().unwrap() else { return };
        match bytes {
            Ok(bytes) => self.requests[*id].store(0, bytes),
            Err(error) => self.requests[*id].error = Some(error.clone()),
        }
        self.requests.release(*id);
    }
}
