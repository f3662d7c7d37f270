//! Polling with as few system calls as can be. While one peer does all the talking, its socket is read directly,
//! and is out of the epoll set, which saves the sender a wake-up call for each message. The set then only gets a
//! glance now and then, as it does while the sockets are quiet.

use std::mem::{MaybeUninit, take};
use std::time::{Duration, Instant};

use rustix::event::epoll::{self, EventFlags};
use rustix::net::sockopt::set_tcp_quickack;

use super::{peer::Peer, table::Transport};
use crate::network::{Sink, connect::HEALTH_CHECK, record::Control, socket::Socket};

/// Reads in a row from one socket, after which it is read directly.
const STREAK: u32 = 4;
const GLANCE: Duration = Duration::from_micros(20);
/// After this the traffic is in shared memory or on the fabric, or there is none.
const QUIET: Duration = Duration::from_millis(2);

impl Transport {
    pub(super) fn progress(&mut self, sink: Sink) -> bool {
        self.agenda.polls += 1;
        let moved = self.write_listed();
        let (now, (speaker, streak)) = (Instant::now(), self.agenda.streak);
        let is_heard = streak >= STREAK && self.read(speaker, sink);
        is_heard.then(|| self.agenda.quiet_from = Some(now + QUIET));
        // What has just arrived goes up first, but not every time.
        let is_due = Some(now) >= self.agenda.next_look && (!is_heard || self.agenda.polls.is_multiple_of(4));
        ((is_due || !self.agenda.endings.is_empty()) && self.look(now, sink)) || moved || is_heard
    }

    /// Attends to all that the epoll set reports, and to what has fallen due.
    fn look(&mut self, now: Instant, sink: Sink) -> bool {
        let (mut moved, mut room) = (self.attend_alarms(now), [const { MaybeUninit::uninit() }; 64]);
        // rustix leaves the size of the absent signal mask unset, which Valgrind would blame on the program.
        let (set, room) = (&self.context.epoll, &mut room);
        let ready = os::valgrind::sending(&[], move || epoll::wait(set, room, Some(&Default::default())));
        for &epoll::Event { flags, data, .. } in ready.map_or(&[][..], |(events, _)| events) {
            match data.u64() as usize {
                index if index < self.peers.len() => self.serve(index, flags, sink),
                _ => _ = self.attend(data.u64()),
            }
            (self.agenda.quiet_from, moved) = (Some(now + QUIET), true);
        }
        if Some(now) >= self.agenda.next_check {
            self.agenda.next_check = Some(now + HEALTH_CHECK);
            for index in 0..self.peers.len() {
                let health = self.peers[index].socket.as_mut().map(|socket| socket.check_health());
                self.agenda.endings.extend(health.and_then(Result::err).map(|reason| (index, reason)));
            }
        }
        take(&mut self.agenda.endings).into_iter().for_each(|it| self.lose(it.0, Some(it.1)));
        let is_quiet = Some(now) >= self.agenda.quiet_from;
        is_quiet.then(|| self.end_streak());
        self.agenda.next_look = (is_quiet || self.agenda.streak.1 >= STREAK).then(|| now + GLANCE);
        let events = take(&mut *self.context.events.lock().unwrap());
        moved |= !events.is_empty();
        events.into_iter().for_each(sink);
        moved
    }

    fn serve(&mut self, index: usize, flags: EventFlags, sink: Sink) {
        (flags != EventFlags::IN).then(|| self.write_socket(index));
        let is_heard = flags != EventFlags::OUT && self.read(index, sink);
        if self.agenda.streak.0 != index || self.peers[index].awaits_room || self.agenda.has_sleeper {
            self.end_streak();
        }
        self.agenda.streak = (index, self.agenda.streak.1 + u32::from(is_heard));
        self.peers[index].socket.iter().filter(|_| self.agenda.streak.1 >= STREAK).for_each(Socket::unwatch);
    }

    pub(super) fn end_streak(&mut self) {
        (take(&mut self.agenda.streak.1) >= STREAK).then(|| self.watch(self.agenda.streak.0));
    }

    pub(super) fn attend_alarms(&mut self, now: Instant) -> bool {
        std::iter::from_fn(|| self.connector.due(now).map(|key| self.attend(key))).fold(false, |a, b| a | b)
    }

    /// Lets the connector attend to one of its keys, and says whether that has had an outcome.
    fn attend(&mut self, key: u64) -> bool {
        let Some((id, outcome)) = self.connector.attend(key) else { return false };
        let index = self.entry(id);
        match (&mut self.peers[index], outcome) {
            // There is never a second connection.
            (peer, _) if peer.socket.is_some() || peer.is_lost => return false,
            (peer, Ok(socket)) => peer.socket = Some(socket),
            (_, Err(reason)) => self.agenda.endings.push((index, reason)),
        }
        self.watch(index);
        self.write(index);
        true
    }

    fn read(&mut self, index: usize, sink: Sink) -> bool {
        let Peer { id, socket: Some(socket), inbox, .. } = &mut self.peers[index] else { return false };
        // SAFETY: the caller of `fetch` keeps the spans writable for as long as the inbox has them.
        let read = unsafe { inbox.read(*id, socket, sink) };
        let obeyed = take(&mut inbox.controls).into_iter().try_for_each(|it| self.obey(index, it));
        obeyed.and(read).map_err(|reason| self.agenda.endings.push((index, reason))).unwrap_or(true)
    }

    fn obey(&mut self, index: usize, control: Control) -> Result<(), String> {
        let peer = &mut self.peers[index];
        match control {
            Control::Greeting(host) => peer.socket.iter_mut().for_each(|it| it.host.clone_from(&host)),
            Control::Request(token, len) => {
                let exposed = self.exposed.get(&token).filter(|(to, ..)| *to == index && len > 0);
                let spans = exposed.map(|(_, spans)| os::window(spans, 0, len));
                let spans = spans.filter(|spans| spans.iter().map(|span| span.len).sum::<usize>() == len);
                let spans = spans.ok_or("it asked for memory that is not exposed to it")?;
                peer.outbox.transfers.push_back((token, spans));
            }
            // If this fails, the kernel's own timer sends the acknowledgement.
            Control::Hurry => peer.socket.iter().for_each(|socket| _ = set_tcp_quickack(&socket.fd, true)),
        }
        self.write(index);
        Ok(())
    }
}
