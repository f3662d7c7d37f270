//! Shows AddressSanitizer the memory of each message, which it would miss when that is copied in line or by
//! another process.

use crate::protocol::{Event, Observer, Protocol};

pub struct Overruns;

impl Observer for Overruns {
    fn see(&mut self, protocol: &mut Protocol, event: Event<'_>) {
        let (id, len, is_write) = match event {
            Event::Send(id) => (id, protocol.requests[id].buffer.len(), false),
            Event::Match(id, _) => (id, protocol.requests[id].status.len, true),
            _ => return,
        };
        protocol.requests[id].buffer.runs(0, len).for_each(|run| os::sanitizer::check(run, is_write));
    }
}
