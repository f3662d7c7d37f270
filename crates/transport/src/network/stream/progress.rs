//! Polling the streams with as few system calls as can be.
//!
//! While one peer does all the talking its link is *hot*: it is read directly and taken out of the
//! epoll set, which saves a system call for each message here and a wake-up call at the sender.

use std::time::{Duration, Instant};

use os::window;

use super::Streams;
use super::connector::Outcome;
use super::inbox::{Arrival, Read};
use super::link::{Link, State, TURNS};
use super::socket::explain;
use super::watcher::Key;
use super::wire::{Kind, Record};
use crate::network::interface::Event;

/// Reads in a row from one link that make it hot.
const STREAK: u32 = 4;
/// How long the epoll set may go unseen while a link is hot, or while all are quiet.
const GLANCE: Duration = Duration::from_micros(20);
/// And for how many reads in a row from the hot link.
const UNCLOCKED: u32 = 4;
/// Silence for this long counts as quiet: the traffic is in shared memory, or there is none.
const QUIET: Duration = Duration::from_millis(2);
const TICK: Duration = Duration::from_micros(200);
const HEALTH_CHECK: Duration = Duration::from_millis(500);
/// Writes that find no room, after which the epoll set is asked to report some.
const REFUSALS: u32 = 64;

impl Streams {
    #[inline]
    pub(super) fn progress(&mut self, sink: &mut dyn FnMut(Event<'_>)) -> bool {
        self.pace.round += 1;
        let mut moved = self.write_listed(false);
        let heard = self.pace.hot.is_some_and(|hot| self.read(hot, sink));
        // A message that has just arrived goes up first, unless the others have waited for several.
        if heard && self.pace.unclocked < UNCLOCKED && !self.pace.must_look && self.deferred.is_empty() {
            self.pace.unclocked += 1;
            return true;
        }
        let now = Instant::now();
        if std::mem::take(&mut self.pace.unclocked) > 0 || heard {
            self.pace.heard = now;
        }
        moved |= heard;
        let is_quiet = now - self.pace.heard > QUIET;
        if is_quiet {
            self.cool();
        }
        let may_skip = self.pace.hot.is_some() || is_quiet;
        if self.pace.must_look || !may_skip || now - self.pace.looked >= GLANCE {
            moved |= self.look(now, sink);
        }
        if !self.deferred.is_empty() {
            self.deferred.drain(..).for_each(sink);
            moved = true;
        }
        moved
    }

    /// Gives each link with something to write a turn.
    #[inline]
    pub(super) fn write_listed(&mut self, before_sleep: bool) -> bool {
        let (mut moved, mut at) = (false, 0);
        while let Some(&index) = self.writers.get(at) {
            let link = &mut self.links[index as usize];
            moved |= link.write(&mut self.stock);
            if !link.outbox.is_empty() && !before_sleep && link.refusals < REFUSALS {
                at += 1;
                continue;
            }
            link.is_listed = false;
            self.writers.swap_remove(at);
            if !link.outbox.is_empty() {
                self.await_room(index, true);
            }
        }
        moved
    }

    pub(super) fn await_room(&mut self, index: u32, wanted: bool) {
        if self.pace.hot == Some(index) {
            self.cool();
        }
        let link = &mut self.links[index as usize];
        (link.awaits_room, link.refusals) = (wanted, 0);
        let Some(socket) = &link.socket else { return };
        if let Err(error) = self.watcher.change(&socket.fd, Key::Link(index), wanted) {
            self.lose(index, format!("its connection cannot be watched: {}", explain(error)));
        }
    }

    /// Puts the hot link back in the epoll set.
    pub(super) fn cool(&mut self) {
        let Some(index) = self.pace.hot.take() else { return };
        self.pace.streak.1 = 0;
        let Some(socket) = &self.links[index as usize].socket else { return };
        if let Err(error) = self.watcher.add(&socket.fd, Key::Link(index), false) {
            self.lose(index, format!("its connection cannot be watched: {}", explain(error)));
        }
    }

    /// Notes that the epoll set had input on a link. `while_awake` is false just after a sleep:
    /// a process that sleeps between messages would only move its link in and out of the set.
    fn warm(&mut self, index: u32, while_awake: bool) {
        self.cool();
        let (last, count) = self.pace.streak;
        self.pace.streak = (index, if last == index && while_awake { count + 1 } else { 1 });
        if let Link { socket: Some(socket), awaits_room: false, .. } = &self.links[index as usize]
            && self.pace.streak.1 >= STREAK
            && !self.pace.has_sleeper
        {
            self.watcher.remove(&socket.fd);
            self.pace.hot = Some(index);
        }
    }

    /// Attends to all that the epoll set reports, and to what has fallen due.
    fn look(&mut self, now: Instant, sink: &mut dyn FnMut(Event<'_>)) -> bool {
        let while_awake = !std::mem::take(&mut self.pace.must_look);
        self.pace.looked = now;
        let mut moved = false;
        for ready in self.watcher.ready() {
            match ready.key {
                Key::Link(index) => {
                    if self.links[index as usize].awaits_room
                        && (self.links[index as usize].write(&mut self.stock) || !ready.readable)
                    {
                        self.await_room(index, false);
                        self.write(index);
                        moved = true;
                    }
                    if ready.readable && self.read(index, sink) {
                        self.warm(index, while_awake);
                        (self.pace.heard, moved) = (now, true);
                    }
                }
                Key::Listener(listener) => self.connector.accept(listener, &self.watcher),
                Key::Attempt(attempt) => self.connector.attend(attempt, &self.watcher),
                Key::Guest => {}
            }
        }
        if self.connector.is_searching() && now - self.pace.ticked >= TICK {
            self.pace.ticked = now;
            self.connector.tick(now, &self.watcher);
        }
        if !self.connector.outcomes.is_empty() {
            self.take_outcomes();
            (self.pace.heard, moved) = (now, true);
        }
        if now - self.pace.checked >= HEALTH_CHECK {
            self.pace.checked = now;
            self.check_health(now);
        }
        moved
    }

    fn take_outcomes(&mut self) {
        for outcome in std::mem::take(&mut self.connector.outcomes) {
            match outcome {
                Outcome::Open(peer, socket) => {
                    let index = self.entry(peer);
                    let link = &mut self.links[index as usize];
                    if link.state == State::Connecting {
                        (link.state, link.socket) = (State::Open, Some(socket));
                        self.await_room(index, false);
                        self.write(index);
                    } else {
                        self.watcher.remove(&socket.fd);
                    }
                }
                Outcome::Unreachable(peer, reason) => {
                    let index = self.entry(peer);
                    self.lose(index, reason);
                }
            }
        }
    }

    fn check_health(&mut self, now: Instant) {
        self.connector.check_health(now, &mut self.sentry, &self.watcher);
        for index in 0..self.links.len() {
            let Link { peer, socket: Some(socket), .. } = &mut self.links[index] else { continue };
            if let Err(reason) = self.sentry.examine(*peer, socket, now) {
                self.lose(index as u32, reason);
            }
        }
    }

    /// Reads a bounded share from one link, and says whether anything moved.
    #[inline]
    fn read(&mut self, index: u32, sink: &mut dyn FnMut(Event<'_>)) -> bool {
        let Link { peer, state, socket: Some(socket), inbox, outbox, .. } = &mut self.links[index as usize]
        else {
            return false;
        };
        let mut must_answer = false;
        let mut take = |arrival: Arrival<'_>| {
            match arrival {
                Arrival::Record(Record::Frame(frame)) => sink(Event::Frame(*peer, frame)),
                Arrival::Fetched(token) => sink(Event::Fetched(*peer, token)),
                Arrival::Record(Record::Request { token, len }) if *state == State::Open => {
                    let exposed = self.exposed.get(&token).filter(|(link, _)| *link == index);
                    let spans = exposed.map(|(_, spans)| window(spans, 0, len)).unwrap_or_default();
                    if len == 0 || spans.iter().map(|span| span.len).sum::<usize>() != len {
                        return Err("it asked for memory that is not exposed to it".to_owned());
                    }
                    // SAFETY: exposed memory is readable until `withdraw`, which asks the outbox.
                    unsafe { outbox.answer(token, spans) };
                    must_answer = true;
                }
                Arrival::Record(Record::Note(note)) => match &mut self.notes {
                    Some(notes) => notes.push((*peer, note.to_vec())),
                    None if note.is_empty() => {}
                    None => {
                        outbox.push(Kind::Note, &[], &mut self.stock.spares);
                        must_answer = true;
                    }
                },
                Arrival::Record(Record::Hurry) => socket.acknowledge(),
                Arrival::Record(Record::Request { .. } | Record::Piece(_)) => {}
            }
            Ok(())
        };
        let mut moved = false;
        for _ in 0..TURNS {
            match inbox.read(socket, &mut self.buffer, &mut take) {
                Ok(read) => {
                    moved |= read != Read::Nothing;
                    if read != Read::Some {
                        break;
                    }
                }
                Err(reason) => {
                    self.lose(index, reason);
                    return true;
                }
            }
        }
        if must_answer {
            self.write(index);
        }
        moved
    }
}
