//! The coordinator's part: it orders the entries, and holds back what follows from them until its
//! deputies have them too.

use std::collections::{BTreeSet, VecDeque};

use super::ledger::{KEEPERS, Ledger};
use super::message::{Effect, Message};
use super::orders::{Entry, Request};
use crate::task::Who;

struct Deputy {
    who: Who,
    /// How many batches it has confirmed, from the time that it is sent the ledger.
    confirmed: Option<u64>,
}

pub struct Lead {
    pub ledger: Ledger,
    me: Who,
    /// Otherwise it needs deputies only once it is leaving.
    mortal: bool,
    /// The number of batches so far.
    index: u64,
    /// The most senior first.
    deputies: Vec<Deputy>,
    entries: Vec<Entry>,
    held: VecDeque<(u64, Vec<(Who, Message)>)>,
    /// The agents that know who leads.
    told: BTreeSet<Who>,
    /// Agents may have gone. That cannot wait for a deputy, which may be one of them.
    roster_changed: bool,
    resending: bool,
}

impl Lead {
    /// The first coordinator. The founders know it, and its deputies start with the same ledger.
    pub fn found(me: Who, ledger: Ledger, mortal: bool) -> Self {
        let deputies = ledger.agents().take(KEEPERS).skip(1).filter(|_| mortal);
        let deputies = deputies.map(|who| Deputy { who, confirmed: Some(0) }).collect();
        let told = ledger.agents().collect();
        Self { deputies, told, resending: false, ..Self::take_over(me, ledger, mortal) }
    }

    pub fn take_over(me: Who, ledger: Ledger, mortal: bool) -> Self {
        Self {
            ledger,
            me,
            mortal,
            index: 0,
            deputies: Vec::new(),
            entries: Vec::new(),
            held: VecDeque::new(),
            told: BTreeSet::new(),
            roster_changed: true,
            resending: true,
        }
    }

    pub fn enter(&mut self, from: Who, first: u64, requests: Vec<Request>) {
        self.entries.push(Entry::Requests { from, first, requests });
    }

    pub fn notice_departure(&mut self) {
        self.roster_changed = true;
    }

    pub fn confirm(&mut self, deputy: Who, index: u64) {
        if let Some(Deputy { confirmed: Some(confirmed), .. }) =
            self.deputies.iter_mut().find(|it| it.who == deputy)
        {
            *confirmed = index;
        }
    }

    /// Entries that come while a batch is with the deputies make up the next one.
    pub fn advance(&mut self, down: &BTreeSet<Who>, effects: &mut Vec<Effect>) {
        self.release(effects);
        while self.roster_changed || (self.held.is_empty() && !self.entries.is_empty()) {
            if std::mem::take(&mut self.roster_changed) {
                self.entries.extend(self.ledger.agents().filter(|who| down.contains(who)).map(Entry::Gone));
            }
            if self.entries.is_empty() {
                break;
            }
            let slots = self.ledger.slots();
            self.log_batch(effects);
            // An agent may have died before it was admitted.
            self.roster_changed = self.ledger.slots() != slots;
            self.release(effects);
        }
        self.brief_next_deputy(effects);
    }

    /// A deputy gets the ledger only once its seniors have all that is in it. Otherwise one of them could
    /// take over without knowing of this deputy, whose ledger would go stale and still be taken over later.
    fn brief_next_deputy(&mut self, effects: &mut Vec<Effect>) {
        let index = self.index;
        if let Some(deputy) = self.deputies.iter_mut().find(|it| it.confirmed != Some(index))
            && deputy.confirmed.is_none()
        {
            deputy.confirmed = Some(0);
            let ledger = Box::new(self.ledger.clone());
            effects.push(Effect::Send(deputy.who, Message::Snapshot { index, ledger }));
        }
    }

    fn log_batch(&mut self, effects: &mut Vec<Effect>) {
        let entries: std::sync::Arc<[Entry]> = self.entries.drain(..).collect();
        let slots = self.ledger.slots();
        let mut notices = self.ledger.apply(&entries);
        if self.resending || self.ledger.slots() != slots {
            self.announce(effects);
        }
        if std::mem::take(&mut self.resending) {
            notices = self.ledger.unconfirmed();
        }
        self.index += 1;
        self.held.push_back((self.index, notices.into_iter().map(|(to, it)| (to, it.into())).collect()));
        let (index, before) = (self.index, std::mem::take(&mut self.deputies));
        let keepers = if self.mortal || !self.ledger.stays(self.me) { KEEPERS } else { 1 };
        for who in self.ledger.agents().take(keepers).filter(|&who| who != self.me) {
            let confirmed = before.iter().find(|it| it.who == who).and_then(|it| it.confirmed);
            effects.extend(
                confirmed.map(|_| Effect::Send(who, Message::Log { index, entries: entries.clone() })),
            );
            self.deputies.push(Deputy { who, confirmed });
        }
    }

    fn announce(&mut self, effects: &mut Vec<Effect>) {
        let slot = self.ledger.slot_of(self.me).expect("the coordinator is an agent");
        for who in self.ledger.agents().filter(|&who| self.told.insert(who)) {
            effects.extend(self.ledger.card_of(who).map(|card| Effect::Meet(who, card)));
            effects.push(Effect::Send(who, Message::Leading { slot }));
        }
    }

    fn release(&mut self, effects: &mut Vec<Effect>) {
        let confirmed = self.deputies.iter().map(|it| it.confirmed.unwrap_or(0)).min().unwrap_or(self.index);
        let ready = self.held.iter().take_while(|(index, _)| *index <= confirmed).count();
        let messages = self.held.drain(..ready).flat_map(|(_, messages)| messages);
        effects.extend(messages.map(|(who, message)| Effect::Send(who, message)));
    }
}
