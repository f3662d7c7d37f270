//! Posting what is due, and taking what has come.

use std::mem::take;
use std::time::{Duration, Instant};

use super::channel::{Channel, Stage};
use super::greeting::Greeting;
use super::libfabric::{Code, Completion, Job, TRY_AGAIN};
use super::meeting::Lookup;
use super::packet::{self, FAREWELL, GREETING, Header};
use super::table::{CLOSED, Fabric};
use crate::network::{Event, Sink};

/// Empty looks at the completion queue, in a row, that show it to be dry. A provider may spend
/// a look on a packet of its own.
const DRY_LOOKS: usize = 8;
/// Bounds the search for a peer's last packets while others keep sending.
const LOOK_LIMIT: usize = 4096;
/// The pause before asking the launcher again is at least the first, and no pause is longer than the second.
const PAUSES: (Duration, Duration) = (Duration::from_micros(200), Duration::from_millis(50));

impl Fabric {
    pub(super) fn progress(&mut self, sink: Sink) -> bool {
        self.agenda.polls += 1;
        let mut moved = self.post_listed() | self.take_completions(sink).1;
        let now = Instant::now();
        while self.agenda.retries.first().is_some_and(|&(time, _)| time <= now) {
            self.agenda.listed.extend(self.agenda.retries.pop_first().map(|(_, index)| index));
        }
        (Some(now) >= self.agenda.next_check).then(|| self.check_peers(now));
        moved |= self.post_listed();
        if !self.agenda.endings.is_empty() {
            (0..LOOK_LIMIT).find(|_| !(0..DRY_LOOKS).any(|_| self.take_completions(sink).0));
            take(&mut self.agenda.endings).into_iter().for_each(|it| self.lose(it.0, Some(it.1)));
        }
        let events = take(&mut *self.context.events.lock().unwrap());
        moved |= !events.is_empty();
        events.into_iter().for_each(sink);
        self.agenda.idle_since.take_if(|_| moved);
        moved
    }

    pub(super) fn post_listed(&mut self) -> bool {
        let mut moved = false;
        while let Some(index) = self.agenda.listed.pop_first() {
            moved |= self.post(index);
        }
        moved
    }

    /// Posts all that can be posted for a peer, and says whether that was any of the engine's.
    pub(super) fn post(&mut self, index: usize) -> bool {
        let stage = self.channels[index].stage;
        let lookup = if stage == Stage::LookingUp { self.look_up(index) } else { Lookup::Over };
        let Some(channel) = Some(&mut self.channels[index]).filter(|it| !it.is_lost()) else { return false };
        let Some(endpoint) = &mut self.endpoint else {
            self.agenda.endings.push((index, CLOSED.to_owned()));
            return false;
        };
        let before = (channel.backlog.len(), channel.unposted.len());
        let packets = channel.post_probe(index, endpoint).and(channel.post_packets(index, endpoint));
        // SAFETY: no token is given back while any of its direct transfers is under way.
        let posted = packets.and(unsafe { channel.post_transfers(index, endpoint) });
        let moved = before != (channel.backlog.len(), channel.unposted.len());
        let is_stalled = lookup != Lookup::Over || posted == Err(TRY_AGAIN);
        channel.retry_at.take().inspect(|&time| _ = self.agenda.retries.remove(&(time, index)));
        channel
            .stalled_since
            .take_if(|_| moved || !is_stalled || (stage, lookup) == (Stage::LookingUp, Lookup::Over));
        self.agenda.idle_since.take_if(|_| moved);
        if is_stalled {
            // Each try may have the provider call the peer, or us the launcher, so they get rarer.
            let now = Instant::now();
            let waited = now - *channel.stalled_since.get_or_insert(now);
            let pause = if lookup == Lookup::TooEarly { waited.max(PAUSES.0) } else { waited / 8 };
            self.agenda.retries.insert((*channel.retry_at.insert(now + pause.min(PAUSES.1)), index));
        } else if let Err(code) = posted {
            self.agenda.endings.push((index, self.explain(code)));
        }
        moved
    }

    /// Says whether there were any, and whether they concern the engine.
    fn take_completions(&mut self, sink: Sink) -> (bool, bool) {
        let Self { endpoint: Some(endpoint), channels, passes, agenda, context, .. } = self else {
            return (false, false);
        };
        let (mut failures, mut greetings, mut unwelcome, mut moved) =
            (Vec::new(), Vec::new(), Vec::new(), false);
        let mut broken = None;
        let has_any = endpoint.poll(|completion| match completion {
            Completion::Broken(code) => broken = Some(code),
            Completion::Packet(packet) => {
                let Some((header, body)) = packet::split(packet) else { return };
                if header.kind == GREETING {
                    return greetings.extend(Greeting::decode(body).map(|it| (header.pass, it)));
                }
                // A packet without a pass that we gave out is a stranger's.
                let Some(&index) = passes.get(&{ header.pass }) else { return };
                let channel = &mut channels[index];
                if channel.is_lost() {
                    return unwelcome.extend((header.kind != FAREWELL).then_some(index));
                }
                agenda.endings.extend(take_packet(channel, header, body, sink).err().map(|why| (index, why)));
                moved |= !body.is_empty();
                agenda.listed.insert(index);
            }
            Completion::Ended(index, job, result) => {
                let channel = &mut channels[index];
                *channel.under_way.of(&job) -= 1;
                moved |= !matches!(job, Job::Probe);
                match (job, result) {
                    _ if channel.is_lost() => {
                        _ = (channel.under_way.direct == 0).then(|| channel.abort(context))
                    }
                    (_, Err(code)) => failures.push((index, code)),
                    // A send may have got no further than this host.
                    (Job::Send | Job::Tracer, Ok(_)) => {}
                    (Job::Probe, Ok(_)) => channel.is_heard |= !channel.window.has_gap(),
                    (Job::Transfer(transfer), Ok(packet)) => {
                        channel.is_heard = true;
                        // SAFETY: its token has not been given back, since the peer is not lost.
                        if unsafe { channel.finish(&transfer, packet) } {
                            sink(Event::Fetched(channel.id, transfer.token));
                        }
                    }
                }
                (channel.retry_at.is_some() || !channel.unposted.is_empty())
                    .then(|| agenda.listed.insert(index));
            }
        });
        let deafness: Option<Code> =
            endpoint.post_receives().err().filter(|&code| code != TRY_AGAIN).or(broken);
        failures.extend(deafness.into_iter().flat_map(|code| (0..channels.len()).map(move |it| (it, code))));
        for (index, code) in failures {
            let reason = (!self.channels[index].is_lost()).then(|| self.explain(code));
            self.agenda.endings.extend(reason.map(|reason| (index, reason)));
        }
        moved |= !greetings.is_empty();
        greetings.into_iter().for_each(|(pass, greeting)| self.take_greeting(pass, greeting));
        unwelcome.into_iter().for_each(|index| self.bid_farewell(index));
        (has_any, moved)
    }
}

/// An error is the reason to give the peer up.
fn take_packet(channel: &mut Channel, header: Header, body: &[u8], sink: Sink) -> Result<(), String> {
    if header.kind == FAREWELL {
        return Err("it has given this process up".to_owned());
    }
    // It has our pass, so our greeting has reached it.
    if channel.stage == Stage::Greeted {
        channel.stage = Stage::Open;
    }
    let (id, before) = (channel.id, channel.window.taken());
    channel.window.take(header, body, |frame| sink(Event::Frame(id, frame)))?;
    channel.is_heard |= !channel.window.has_gap() || channel.window.taken() != before;
    Ok(())
}
