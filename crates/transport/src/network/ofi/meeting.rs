//! Looking a peer up, and exchanging greetings with it.

use super::channel::{Answer, Link, Stage};
use super::greeting::{Card, Greeting};
use super::table::Fabric;
use crate::ProcessId;
use crate::network::{Contact, Event, Trust, record::encode};

/// What has come of asking the directory.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Lookup {
    Asked,
    /// The peer has not published its address yet.
    TooEarly,
    Over,
}

impl Fabric {
    pub(super) fn look_up(&mut self, index: usize) -> Lookup {
        let channel = &mut self.channels[index];
        let answer = channel.answer.get_or_insert_with(|| {
            let (answer, directory, id) =
                (Answer::default(), self.context.config.directory.clone(), channel.id);
            let given = answer.clone();
            self.context.report(Event::Deferred(Box::new(move || _ = given.set(directory(id)))));
            answer
        });
        let Some(answer) = answer.get().cloned() else { return Lookup::Asked };
        channel.answer = None;
        match answer {
            Ok(None) => return Lookup::TooEarly,
            Ok(Some(contact)) => self.call(index, &contact),
            Err(reason) => self.agenda.endings.push((index, reason)),
        }
        self.channels[index].stage = Stage::Calling;
        Lookup::Over
    }

    /// The two addresses decide the route, and so both processes choose the same.
    fn call(&mut self, index: usize, Contact { address, secret }: &Contact) {
        match Card::of(address) {
            Some(card) if card.dialect == self.card.dialect => {
                let (greeting, id) = (self.greeting(index), self.channels[index].id);
                self.link(index, card, greeting.sign(id, secret));
            }
            // One with no fabric has warned of that, if it should.
            other => {
                let differ =
                    |card: Card| format!("one runs {}, and the other {}", self.card.dialect, card.dialect);
                self.agenda.detours.push((index, other.map(differ)));
            }
        }
    }

    fn greeting(&self, index: usize) -> Greeting {
        let (ProcessId { job, rank }, card) = (self.context.config.me, self.card.clone());
        let beacon = self.beacon.as_ref().map(|region| region.remote).unwrap_or_default();
        Greeting { from: (job, rank), card, pass: self.channels[index].pass, beacon }
    }

    /// Has a greeting go to a peer under this pass.
    fn link(&mut self, index: usize, Card { name, host, .. }: Card, pass: u64) {
        let (body, Some(endpoint)) = (encode(&self.greeting(index)), &self.endpoint) else { return };
        let (provider, trust) = (&endpoint.offer.provider, settings::TRUST.name);
        let is_exposed = host != self.card.host && self.context.options.trust != Trust::Network;
        if is_exposed && self.runs_over_sockets {
            self.context.warn(format!(
                "libfabric's {provider} carries messages between hosts unencrypted; \
                 set {}=tcp to encrypt them, or {trust}=network if that is not needed",
                settings::TRANSPORT.name
            ));
        }
        let known = self.channels[index].link.as_ref().map(|link| link.handle);
        match known.map_or_else(|| endpoint.domain.resolve(&name), Ok) {
            Ok(handle) => {
                let channel = &mut self.channels[index];
                channel.link = Some(Link { handle, name, pass, beacon: Default::default() });
                (channel.host, channel.greeting) = (host, Some(body));
            }
            Err(code) => self.agenda.endings.push((index, self.explain(code))),
        }
    }

    /// Takes a greeting, unless it is a stranger's.
    pub(super) fn take_greeting(&mut self, pass: u64, greeting: Greeting) {
        let (config, (job, rank)) = (&self.context.config, greeting.from);
        let id = ProcessId { job, rank };
        let is_answer = self.passes.get(&pass).is_some_and(|&index| self.channels[index].id == id);
        if !is_answer && pass != greeting.sign(config.me, &config.secret) {
            return;
        }
        let index = self.entry(id);
        let stage = self.channels[index].stage;
        if matches!(stage, Stage::LookingUp | Stage::Calling) {
            self.link(index, greeting.card, greeting.pass);
            let channel = &mut self.channels[index];
            channel.link.iter_mut().for_each(|link| link.beacon = greeting.beacon);
            // Whoever answers has had our greeting.
            channel.greeting.take_if(|_| is_answer);
            (channel.stage, channel.answer) = (Stage::Greeted, None);
        }
        let channel = &mut self.channels[index];
        if is_answer && channel.stage == Stage::Greeted {
            (channel.stage, channel.window.is_asked) = (Stage::Open, true);
        }
        channel.is_heard = true;
        self.agenda.listed.insert(index);
    }
}
