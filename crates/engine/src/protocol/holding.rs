//! Flow control at a sender that is paused: it holds its envelopes, and proposes those that are wanted.

use super::*;

fn key_of(holding: &mut Holding, envelope: &Envelope) -> Key {
    let next = holding.contexts.len() as u32;
    Key::new(*holding.contexts.entry((envelope.context, envelope.derived)).or_insert(next), envelope.tag)
}

impl Protocol {
    /// Proposals that were not accepted before are void. With `number` 0, the held sends go back in line.
    pub(super) fn on_pause(&mut self, peer: PeerId, number: u64) {
        let mut holding = self.freshen(peer).holding.take().unwrap_or_default();
        (holding.number, holding.wants) = (number, Default::default());
        for token in take(&mut holding.proposed).into_keys() {
            match self.requests.active(token, Work::Send, peer) {
                Some(id) if self.requests[id].has(flag::RETRACTING) => self.end_cancelled(id),
                Some(id) => self.requests[id].phase = Phase::Waiting,
                None => {}
            }
        }
        let link = self.peers.entry(peer);
        if number == 0 {
            let places = holding.sends.places().into_iter();
            return link.envelopes.extend(places.filter_map(|it| holding.sends.get(it).copied()));
        }
        (link.holding, link.clear) = (Some(holding), 0);
        for token in take(&mut link.envelopes) {
            match self.requests.active(token, Work::Send, peer) {
                Some(id) if self.requests[id].phase == Phase::Waiting => self.hold(id),
                Some(_) => self.peers.entry(peer).envelopes.push_back(token),
                None => {}
            }
        }
    }

    #[cold]
    pub(super) fn hold(&mut self, id: RequestId) {
        let slot = &self.requests[id];
        let (peer, envelope) = (slot.peer, slot.envelope);
        let Some(holding) = &mut self.peers.entry(peer).holding else { return };
        let key = key_of(holding, &envelope);
        self.arrivals += 1;
        holding.sends.insert(key, self.arrivals, slot.token);
        self.serve_wants(peer, &envelope);
    }

    pub(super) fn on_want(&mut self, peer: PeerId, envelope: &Envelope) {
        let Some(holding) = &mut self.peers.entry(peer).holding else { return };
        let key = key_of(holding, envelope);
        holding.wants.insert(key);
        self.serve_wants(peer, envelope);
    }

    pub(super) fn on_accept(&mut self, peer: PeerId, envelope: &Envelope, send: Token, ends_want: bool) {
        let Some(holding) = &mut self.peers.entry(peer).holding else { return };
        let key = key_of(holding, envelope);
        ends_want.then(|| holding.wants.remove(&key));
        let oldest = holding.sends.find(key).filter(|&place| holding.sends.get(place).copied() == Some(send));
        oldest.and_then(|place| holding.sends.take(place));
        holding.proposed.remove(&send);
        let id = self.requests.active(send, Work::Send, peer);
        id.filter(|&id| self.requests[id].has(flag::POISON)).inspect(|&id| self.end(id, None));
        self.serve_wants(peer, envelope);
    }

    /// Sees that the oldest send is proposed for each want that sends like this one could serve.
    pub(super) fn serve_wants(&mut self, peer: PeerId, like: &Envelope) {
        for tag in [like.tag, ANY] {
            let Some(holding) = &mut self.peers.entry(peer).holding else { return };
            let (want, number) = (key_of(holding, &Envelope { tag, ..*like }), holding.number);
            while holding.wants.contains(&want)
                && let Some(place) = holding.sends.find(want)
                && let Some(&mut token) = holding.sends.get(place)
            {
                let before = holding.proposed.remove(&token);
                let Some(id) = self.requests.active(token, Work::Send, peer) else {
                    holding.sends.take(place);
                    continue;
                };
                holding.proposed.insert(token, tag == ANY || before == Some(true));
                if before.is_none() {
                    self.requests[id].rendezvous.get_or_insert_default();
                    self.requests[id].phase = Phase::Unmatched;
                    // It may be sent more than once.
                    self.requests[id].flags &= !flag::SEALED;
                    let (mut header, body) = self.rts(id, token);
                    header.receive = number;
                    self.tell(peer, header, &body, None);
                }
                if tag == ANY && before != Some(true) {
                    self.tell_about(peer, Kind::Oldest, token, NO_TOKEN, 0);
                }
                break;
            }
        }
    }
}
