//! The search for a place at which one peer answers.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use super::address::{Address, Place};
use super::handshake::Secret;

/// How often a place is called again after it closed without a word, as a crowded listener does.
const REDIALS: u32 = 8;

pub struct Search {
    /// `None` until the peer has published it.
    pub contact: Option<(Address, Secret)>,
    pub untried: VecDeque<Place>,
    /// When to ask for the contact again, or to try one more place.
    pub next_step: Instant,
    /// How long to wait before asking for the contact again.
    pub pause: Duration,
    redials: u32,
    failures: Vec<String>,
}

impl Search {
    pub fn new(now: Instant) -> Self {
        let pause = Duration::from_micros(200);
        Self {
            contact: None,
            untried: VecDeque::new(),
            next_step: now,
            pause,
            redials: 0,
            failures: Vec::new(),
        }
    }

    pub fn has_steps(&self) -> bool {
        self.contact.is_none() || !self.untried.is_empty()
    }

    pub fn note_failure(&mut self, place: Place, reason: &str, worth_repeating: bool) {
        if worth_repeating && self.redials < REDIALS {
            self.redials += 1;
            self.untried.push_front(place);
        } else {
            self.failures.push(format!("{place} ({reason})"));
        }
        self.next_step = Instant::now();
    }

    /// Why the search from `ours` has come to nothing.
    pub fn verdict(&self, ours: &Address) -> String {
        let Some((theirs, _)) = &self.contact else { return "it has published no address".to_owned() };
        let (from, to, tried) = (&ours.host, &theirs.host, self.failures.join(", "));
        let setting = settings::TCP_INTERFACES.name;
        if theirs.stack == ours.stack {
            format!("it cannot be reached on this host, {from}: tried {tried}")
        } else if theirs.ports.is_empty() {
            format!(
                "{from} cannot reach it on {to}: its job runs on that one host and opened no network port; \
                 start that job with {}=1",
                settings::REMOTE_PEERS.name
            )
        } else if tried.is_empty() {
            let offered: Vec<_> = theirs.ports.iter().map(|port| port.ip().to_string()).collect();
            format!(
                "{from} cannot reach it on {to}: all its addresses ({}) lead back to {from}; \
                 give the hosts a network in common, and check {setting}",
                offered.join(", ")
            )
        } else {
            format!(
                "{from} cannot reach it on {to}: tried {tried}; if it is still running, \
                 check the firewall, or name a network that both hosts are on in {setting}"
            )
        }
    }
}
