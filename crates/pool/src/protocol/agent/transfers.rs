//! Payloads and results on their way between agents.

use super::Agent;
use crate::protocol::message::Message;
use crate::protocol::orders::{Request, Transfer};
use crate::task::{Payload, Who};

/// Fetches that nobody waits for, at one time. Their bytes are outside the budget until they arrive.
const BACKGROUND_FETCHES: usize = 2;
const TICKETS: u32 = 1 << 30;

impl Agent {
    pub fn receive_payload(&mut self, ticket: u32, payload: Payload) {
        self.traffic.fetched += payload.len() as u64;
        let Some(Transfer { key, urgent, .. }) = self.fetching.remove(&ticket) else { return };
        let kept = self.store.put(key, &payload, urgent);
        let seen = self.node.orders_seen();
        self.node.request(if kept { Request::Holds(key) } else { Request::Refused { key, seen } });
    }

    pub(super) fn fetch(&mut self) {
        let orphans: Vec<_> = self.fetching.iter().filter(|(_, it)| self.node.is_down(it.from)).collect();
        for ticket in orphans.into_iter().map(|(&ticket, _)| ticket).collect::<Vec<_>>() {
            self.fetching.remove(&ticket).into_iter().for_each(|transfer| self.to_fetch.push_front(transfer));
        }
        while let Some(&transfer) = self.to_fetch.front() {
            let Transfer { key, from, len, urgent } = transfer;
            if self.node.is_down(from) {
                self.node.request(Request::Missed { key, from });
            } else if !urgent && !key.is_result() && (!self.blocked.is_empty() || !self.store.has_room(len)) {
                self.node.request(Request::Refused { key, seen: self.node.orders_seen() });
            } else if urgent || self.fetching.len() < BACKGROUND_FETCHES {
                self.next_ticket = (self.next_ticket + 1) % TICKETS;
                self.fetching.insert(self.next_ticket, transfer);
                self.node.send(from, Message::Fetch { key, ticket: self.next_ticket });
            } else {
                return;
            }
            self.to_fetch.pop_front();
        }
    }

    /// The next payload that another agent has asked for, with its ticket.
    pub fn next_to_serve(&mut self) -> Option<(Who, u32, Payload)> {
        while let Some((to, ticket, key)) = self.to_serve.pop_front() {
            if let Some(payload) = self.store.get(key) {
                self.traffic.served += payload.len() as u64;
                return Some((to, ticket, payload));
            }
            self.node.send(to, Message::Absent { ticket });
        }
        None
    }
}
