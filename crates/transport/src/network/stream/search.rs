//! The search for a place at which one peer answers.

use std::collections::VecDeque;
use std::net::IpAddr;
use std::time::{Duration, Instant};

use os::Silence;
use rustix::io::Errno;

use super::address::{Address, Place};
use super::handshake::Secret;

/// How often a place is called again after it closed without a word, as an overloaded listener does.
const REDIALS: u32 = 8;
/// From the end of one round of calls to the next.
const REST: Duration = Duration::from_secs(1);

/// Why a call came to nothing.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Failure {
    /// It was closed without a word.
    Overload,
    /// Nothing came from the host, which proves nothing: it or the network may have paused.
    Silence,
    Final,
}

impl Failure {
    pub fn of(error: Errno) -> Self {
        match error {
            Errno::TIMEDOUT | Errno::HOSTUNREACH | Errno::HOSTDOWN | Errno::NETUNREACH | Errno::NETDOWN => {
                Self::Silence
            }
            _ => Self::Final,
        }
    }
}

pub struct Search {
    /// `None` until the peer has published it.
    pub contact: Option<(Address, Secret)>,
    pub untried: VecDeque<Place>,
    /// When to ask for the contact again, or to try one more place.
    pub next_step: Instant,
    /// How long to wait before asking for the contact again.
    pub pause: Duration,
    redials: u32,
    /// Those of this round.
    failures: Vec<(Place, Failure, String)>,
    silence: Silence,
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
            silence: Silence::new(now, REST),
        }
    }

    pub fn has_steps(&self) -> bool {
        self.contact.is_none() || !self.untried.is_empty()
    }

    pub fn note_failure(&mut self, place: Place, reason: &str, failure: Failure) {
        if failure == Failure::Overload && self.redials < REDIALS {
            self.redials += 1;
            self.untried.push_front(place);
        } else {
            self.failures.push((place, failure, reason.to_owned()));
        }
        self.next_step = Instant::now();
    }

    /// Only the time in which the host is being called counts against it.
    pub fn keep_time(&mut self, now: Instant) {
        if self.contact.is_some() {
            self.silence.look(now);
        }
    }

    /// Begins another round if the host was silent at all places, or at the one that is `proven` to be its own.
    pub fn start_again(&mut self, proven: Option<IpAddr>, patience: Duration) -> bool {
        let silent = || self.failures.iter().filter(|(_, failure, _)| *failure == Failure::Silence);
        let is_proven = |place| matches!(place, Place::Tcp(port) if Some(port.ip()) == proven);
        let is_silent = silent().count() == self.failures.len().max(1) || silent().any(|it| is_proven(it.0));
        let now = Instant::now();
        if !is_silent || self.silence.look(now) >= patience {
            return false;
        }
        self.untried = self.failures.drain(..).map(|(place, ..)| place).collect();
        self.next_step = now + REST;
        true
    }

    /// What to tell the user between rounds, once it is time. It is the same for all ranks of one host.
    pub fn warning(&mut self, patience: Duration) -> Option<String> {
        let is_due = self.silence.look(Instant::now()) >= settings::warning_delay(patience);
        let (theirs, _) = self.contact.as_ref().filter(|_| is_due)?;
        let offered: Vec<_> = theirs.ports.iter().map(|port| port.ip().to_string()).collect();
        Some(format!(
            "host {} does not answer calls at {}; trying for up to {} seconds (see {}). If it is running, check \
             the firewall, or name a network that all hosts are on in {}",
            theirs.host,
            offered.join(", "),
            patience.as_secs(),
            settings::HOST_TIMEOUT.name,
            settings::TCP_INTERFACES.name
        ))
    }

    /// Why the search from `ours` has come to nothing.
    pub fn verdict(&self, ours: &Address) -> String {
        let Some((theirs, _)) = &self.contact else { return "it has published no address".to_owned() };
        let tried: Vec<_> =
            self.failures.iter().map(|(place, _, reason)| format!("{place} ({reason})")).collect();
        let (from, to, tried) = (&ours.host, &theirs.host, tried.join(", "));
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
