//! Finds out that a peer has died or is cut off, with no connection to tell.
//!
//! A quiet peer is probed with an RDMA read. An adapter answers that however long its rank computes or is stopped,
//! as a kernel answers TCP's keep-alives. A failure is proof; on mere silence a warning comes soon and the end late.

use std::time::{Duration, Instant};

use super::channel::{Channel, Doubt, Stage};
use super::manners::is_short_of_memory;
use super::table::Fabric;

const PERIOD: Duration = Duration::from_millis(200);
/// How many quiet peers one check turns to, of those that are awaited and of the others. So the cost does not
/// grow with the job, whose launcher or tree tells of most deaths.
const TURNS: [usize; 2] = [32, 8];
/// A probe that is refused at every try, for so many checks, shows a hidden connection to have broken.
const REFUSALS: u32 = 3;
/// How long the transfers of a lost peer get to fail.
const TRANSFER_LIMIT: Duration = Duration::from_secs(10);

impl Fabric {
    pub(super) fn check_peers(&mut self, now: Instant) {
        self.agenda.next_check = Some(now + PERIOD);
        let (count, limit) = (self.channels.len(), self.context.options.patience.min(TRANSFER_LIMIT));
        let is_stuck = |it: &Channel| {
            it.under_way.direct > 0 && matches!(it.stage, Stage::Lost(time) if now >= time + limit)
        };
        self.channels.iter().any(is_stuck).then(|| self.close());
        for (class, turns) in TURNS.into_iter().enumerate() {
            let first = self.agenda.turns[class];
            let is_due =
                |it: &Channel| !it.is_heard && it.doubt.is_none() && it.link.is_some() && !it.is_lost();
            let is_turn = |it: &Channel| is_due(it) && it.is_awaited() == (class == 0);
            let order = (first..count).chain(0..first).filter(|&index| is_turn(&self.channels[index]));
            for index in order.take(turns).collect::<Vec<_>>() {
                self.channels[index].doubt =
                    Some(Doubt { silence: os::Silence::new(now, 2 * PERIOD), refusals: None });
                self.agenda.turns[class] = index + 1;
            }
        }
        for index in 0..count {
            let channel = &mut self.channels[index];
            let is_heard = std::mem::take(&mut channel.is_heard);
            channel.doubt.take_if(|_| is_heard);
            let verdict = self.probe(index).and_then(|()| self.judge_silence(index, now));
            self.agenda.endings.extend(verdict.err().map(|reason| (index, reason)));
        }
    }

    fn probe(&mut self, index: usize) -> Result<(), String> {
        let (Some(endpoint), channel) = (&self.endpoint, &mut self.channels[index]) else {
            return Ok(());
        };
        let is_awaited = channel.is_awaited();
        let (Some(doubt), Stage::Open) = (&mut channel.doubt, channel.stage) else { return Ok(()) };
        // The question shows the peer any gap before it, and one that has given us up says so.
        is_awaited.then(|| channel.window.ask());
        self.agenda.listed.insert(index);
        // Whatever is under way would fail in its place, except an atomic that `ofi_rxm` awaits the answer to.
        let is_due = self.manners.takes_probes && channel.under_way.all() == channel.atomics.len();
        let is_unexplained = endpoint.under_way() < endpoint.offer.limits.transmits;
        doubt.refusals = is_due.then(|| doubt.refusals.map_or(0, |count| count + u32::from(is_unexplained)));
        match self.manners.has_connections && doubt.refusals >= Some(REFUSALS) {
            true if is_short_of_memory() => Err(self.out_of_memory()),
            true => Err(format!("{} has lost its connection", self.description)),
            false => Ok(()),
        }
    }

    fn judge_silence(&mut self, index: usize, now: Instant) -> Result<(), String> {
        let (channel, options) = (&mut self.channels[index], &self.context.options);
        let is_awaited = channel.is_awaited();
        let Some(doubt) = &mut channel.doubt else { return Ok(()) };
        if !is_awaited {
            // It may be computing with no session open.
            doubt.silence = os::Silence::new(now, 2 * PERIOD);
        }
        let (waited, device) = (doubt.silence.look(now), &self.description);
        let is_overdue = waited >= options.connect_timeout;
        if is_overdue
            && channel.stalled_since.is_some()
            && channel.under_way.all() == 0
            && is_short_of_memory()
        {
            return Err(self.out_of_memory());
        }
        // Two jobs can have one provider and no fabric in common, but they have met through sockets.
        if channel.stage == Stage::Calling && channel.id.job != self.context.config.me.job {
            let is_due = is_overdue || waited >= settings::warning_delay(options.patience);
            let reason = is_due.then(|| format!("another job does not answer on {device}"));
            self.agenda.detours.extend(reason.map(|reason| (index, Some(reason))));
            return Ok(());
        }
        if waited < settings::warning_delay(options.patience) {
            return Ok(());
        }
        let (host, seconds, setting) =
            (&channel.host, options.patience.as_secs(), settings::HOST_TIMEOUT.name);
        let remedy = match channel.stage {
            Stage::Open => String::new(),
            _ => format!(". If it is running, run `campion doctor`, or set {}=tcp", settings::TRANSPORT.name),
        };
        if waited >= options.patience {
            return Err(format!("its host, {host}, has not answered on {device} for {seconds} s{remedy}"));
        }
        let wait = format!("waiting up to {seconds} seconds (see {setting})");
        self.context.warn(format!("a rank on host {host} does not answer on {device}; {wait}{remedy}"));
        Ok(())
    }
}
