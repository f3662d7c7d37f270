//! Lets a sender fill a large receive while the receiver computes.
//!
//! The receiver advertises a receive that no older one competes with, together with how far it has
//! read the sender's ring. The sender replays the ring from there: if the first envelope that the
//! receive accepts is its offer, then that is the match which the receiver will make too.

use std::time::{Duration, Instant};

use os::Span;
use transport::network::SPAN_LIMIT;
use transport::shm::Words;

use super::contexts::COLLECTIVE;
use super::slots::{Phase, Token, Work, flag};
use super::wire::{Frame, HEADER, Kind};
use super::{Core, PeerId, RequestId, Route};
use crate::ANY;
use crate::matching::Key;

const SENDER: usize = 0;
const CONTEXT: usize = 1;
const TAG: usize = 2;
const POSITION: usize = 3;
const RECEIVE: usize = 4;
const LEN: usize = 5;
const SPANS: usize = 7;
/// Bounds the search for competing receives, and the offers tried in one look.
const SEARCH_LIMIT: usize = 64;
/// A receiver that is in MPI answers an offer within this, and may know a better way to move it.
pub const ANSWER_TIME: Duration = Duration::from_micros(5);

impl Core {
    #[inline(never)]
    pub(super) fn advertise(&mut self, id: RequestId) {
        // An offer that is already here is answered at once.
        self.poll_rings();
        let Some((local, words)) = self.advert_for(id) else { return };
        let (Some(free), Some(shm)) =
            (self.bulk.advertised.iter().position(Option::is_none), &self.links.shm)
        else {
            return;
        };
        self.bulk.advertised[free] = Some(id);
        self.slots[id].flags |= flag::ADVERTISED;
        shm.adverts(shm.me())[free].open(&words);
        self.job.board.ring(local);
    }

    fn advert_for(&mut self, id: RequestId) -> Option<(usize, Words)> {
        let slot = &self.slots[id];
        let plain = slot.context & COLLECTIVE == 0 && self.contexts.members(slot.context)?.derived == 0;
        if slot.phase != Phase::Waiting
            || slot.peer == ANY
            || !plain
            || !self.links.shm.as_ref()?.allows_single_copy()
        {
            return None;
        }
        let peer = self.links.peer(slot.peer);
        let (Route::Shm(local), None) = (peer.route, &peer.partial) else { return None };
        let (key, posted) =
            (Key::new(slot.rank, slot.envelope.tag), &self.contexts.matcher(slot.context).posted);
        if posted.len() > SEARCH_LIMIT
            || posted.iter().any(|(_, other, &it)| it != id && key.overlaps(Key(other)))
        {
            return None;
        }
        let mut words = Words::default();
        (words[SENDER], words[CONTEXT], words[TAG]) =
            (slot.peer.into(), slot.context.into(), key.tag().into());
        words[POSITION] = peer.inbound.map_or(0, |ring| self.inbound[ring].1.position());
        (words[RECEIVE], words[LEN]) = (self.slots.token(id), slot.buffer.len() as u64);
        for (pair, span) in words[SPANS..].chunks_mut(2).zip(slot.buffer.spans(SPAN_LIMIT)?) {
            pair.copy_from_slice(&[span.address as u64, span.len as u64]);
        }
        Some((local, words))
    }

    /// Takes a receive's advert down. Says no if its sender has claimed it, and so is sure to match.
    pub(super) fn withdraw_advert(&mut self, id: RequestId) -> bool {
        let slot = &mut self.slots[id];
        if !slot.has(flag::ADVERTISED) {
            return true;
        }
        let place = self.bulk.advertised.iter().position(|&advertised| advertised == Some(id));
        let (Some(place), Some(shm)) = (place, &self.links.shm) else { return true };
        let withdrawn = shm.adverts(shm.me())[place].withdraw();
        // A dead sender's claim means nothing.
        let void = self.links.states[slot.peer as usize] == board::State::Failed;
        if withdrawn || void || slot.phase != Phase::Waiting {
            slot.flags &= !flag::ADVERTISED;
            self.bulk.advertised[place] = None;
        }
        withdrawn || void
    }

    pub(super) fn note_offer(&mut self, id: RequestId) {
        let Self { bulk, slots, .. } = self;
        while bulk
            .offered
            .front()
            .is_some_and(|&(token, peer, _)| slots.active(token, Work::Send, peer).is_none())
        {
            bulk.offered.pop_front();
        }
        if bulk.offered.len() > 4 * transport::shm::CURSORS {
            bulk.offered.retain(|&(token, peer, _)| slots.active(token, Work::Send, peer).is_some());
        }
        bulk.offered.push_back((slots.token(id), slots[id].peer, Instant::now()));
    }

    /// Starts those offers that have had no answer for `age`, but whose receive is advertised.
    pub fn look_for_adverts(&mut self, age: Duration) -> bool {
        let mut found = false;
        for _ in 0..self.bulk.offered.len().min(SEARCH_LIMIT) {
            let Some((token, peer, made)) = self.bulk.offered.pop_front() else { break };
            let Some(id) = self.slots.active(token, Work::Send, peer) else { continue };
            if self.slots[id].phase > Phase::Offered || self.slots[id].has(flag::RETRACTING) {
            } else if made.elapsed() >= age
                && let Some(words) = self.claim_advert(token, peer)
            {
                let spans =
                    words[SPANS..].chunks(2).map(|pair| Span { address: pair[0] as _, len: pair[1] as _ });
                self.join_copy(id, words[RECEIVE], words[LEN] as usize, spans.collect());
                found = true;
            } else {
                self.bulk.offered.push_back((token, peer, made));
            }
        }
        found
    }

    fn claim_advert(&mut self, offer: Token, peer: PeerId) -> Option<Words> {
        let Route::Shm(local) = self.links.peer(peer).route else { return None };
        let shm = self.links.shm.clone()?;
        let is_mine = |words: &Words| words[SENDER] == u64::from(self.job.rank);
        let mut wanted = |words: &Words| {
            is_mine(words) && self.links.single_copy_pid(peer).is_some() && {
                let mut first = None;
                let sender = self.links.peer(peer).sender.iter();
                sender.for_each(|it| {
                    it.replay(words[POSITION], |frame| keeps_looking(frame, words, &mut first))
                });
                first == Some(offer)
            }
        };
        shm.adverts(local).iter().find_map(|advert| advert.claim(&mut wanted))
    }
}

/// Passes over frames until one is an envelope that the advertised receive accepts.
fn keeps_looking(frame: &[u8], advert: &Words, offer: &mut Option<Token>) -> bool {
    let accepted = |context: u32, tag: u32| {
        u64::from(context) == advert[CONTEXT] && [tag, ANY].contains(&(advert[TAG] as u32))
    };
    // What a replay shows of a long frame always includes its envelope.
    let (mut header, len) = ([0; HEADER], frame.len().min(HEADER));
    header[..len].copy_from_slice(&frame[..len]);
    match Frame::parse(&header) {
        Some(Frame::Short([context, _, tag], _)) => !accepted(context, tag),
        Some(Frame::Long(kind @ (Kind::Eager | Kind::Offer | Kind::Poison | Kind::Proposal), header, _))
            if header.derived == 0 && accepted(header.context, header.tag) =>
        {
            *offer = (kind == Kind::Offer).then_some(header.send);
            false
        }
        Some(_) => true,
        None => false,
    }
}
