//! An agent's line to the ledger, whoever keeps it, and its own turn at keeping it.

use std::collections::{BTreeSet, VecDeque};

use super::lead::Lead;
use super::ledger::{KEEPERS, Ledger};
use super::message::{Effect, Message};
use super::orders::{Order, Request};
use crate::task::Who;

/// The ledger keeps orders until it hears that they were seen, which an agent that only listens must say too.
const UNREPORTED_ORDERS: u64 = 64;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    /// In good order.
    Retired,
    /// The pool has counted this agent as dead.
    Expelled,
    /// No coordinator has been heard of.
    Orphaned,
}

enum Role {
    Plain,
    Deputy(Ledger),
    Coordinator(Lead),
    /// It only answers with `Farewell`. A former keeper knows which agents could dismiss it.
    Retired {
        others: Option<Vec<Who>>,
    },
    Ended(Ending),
}

pub struct Node {
    me: Who,
    mortal: bool,
    role: Role,
    /// With its slot.
    coordinator: Option<(Who, u32)>,
    /// Processes that have died or said farewell.
    down: BTreeSet<Who>,
    /// The senior that this deputy waits for, and the juniors that wait for this agent.
    pinged: Option<Who>,
    pingers: Vec<Who>,
    unconfirmed: VecDeque<Request>,
    requests_confirmed: u64,
    requests_sent: u64,
    orders: VecDeque<Order>,
    orders_seen: u64,
    orders_reported: u64,
    pub effects: Vec<Effect>,
}

impl Node {
    /// `founders` are in the order of seniority, and none for an agent that joins later.
    pub fn new(me: Who, founders: &[Who], mortal: bool) -> Self {
        let role = match founders.iter().position(|&who| who == me) {
            Some(0) => Role::Coordinator(Lead::found(me, Ledger::new(founders), mortal)),
            Some(1..KEEPERS) => Role::Deputy(Ledger::new(founders)),
            _ => Role::Plain,
        };
        Self {
            me,
            mortal,
            role,
            coordinator: founders.first().map(|&who| (who, 0)),
            down: BTreeSet::new(),
            pinged: None,
            pingers: Vec::new(),
            unconfirmed: VecDeque::new(),
            requests_confirmed: 0,
            requests_sent: 0,
            orders: VecDeque::new(),
            orders_seen: 0,
            orders_reported: 0,
            effects: Vec::new(),
        }
    }

    pub fn send(&mut self, to: Who, message: Message) {
        self.effects.push(Effect::Send(to, message));
    }

    pub fn request(&mut self, request: Request) {
        self.unconfirmed.push_back(request);
    }

    pub fn has_unsent(&self) -> bool {
        self.requests_sent < self.requests_confirmed + self.unconfirmed.len() as u64
    }

    /// Whether it has pushed tasks that the ledger has not taken.
    pub fn has_untaken_tasks(&self) -> bool {
        self.unconfirmed.iter().any(|request| matches!(request, Request::Commit { .. }))
    }

    pub fn next_order(&mut self) -> Option<Order> {
        self.orders.pop_front().inspect(|_| self.orders_seen += 1)
    }

    pub fn orders_seen(&self) -> u64 {
        self.orders_seen
    }

    pub fn is_down(&self, who: Who) -> bool {
        self.down.contains(&who)
    }

    /// Handles a message, or gives it back if it is about payloads.
    pub fn receive(&mut self, from: Who, message: Message) -> Option<Message> {
        let from_coordinator = self.coordinator.is_some_and(|(who, _)| who == from);
        match (message, &mut self.role) {
            (_, Role::Ended(_)) => {}
            (Message::Dismissed, Role::Retired { .. }) => self.role = Role::Ended(Ending::Retired),
            (Message::Farewell, _) => self.lose(from),
            _ if self.down.contains(&from) => {}
            (_, Role::Retired { .. }) if from == self.me => {}
            (_, Role::Retired { .. }) => self.send(from, Message::Farewell),
            (Message::Dismissed, _) => self.role = Role::Ended(Ending::Expelled),
            (Message::Leading { slot }, _) => self.follow(from, slot),
            (Message::Ping, _) => self.pingers.push(from),
            (Message::Requests { first, requests }, Role::Coordinator(lead)) => {
                lead.enter(from, first, requests)
            }
            (Message::Logged { index }, Role::Coordinator(lead)) => lead.confirm(from, index),
            (message @ (Message::Fetch { .. } | Message::Absent { .. }), _) => return Some(message),
            _ if !from_coordinator => {}
            (Message::Orders { first, orders, taken }, _) => self.take_orders(first, orders, taken),
            (Message::Progress(progress), _) => self.effects.push(Effect::Progress(progress)),
            (Message::Snapshot { index, ledger }, _) => {
                self.role = Role::Deputy(*ledger);
                self.send(from, Message::Logged { index });
            }
            (Message::Log { index, entries }, Role::Deputy(ledger)) => {
                ledger.apply(&entries);
                self.send(from, Message::Logged { index });
            }
            _ => {}
        }
        None
    }

    fn follow(&mut self, who: Who, slot: u32) {
        if self.coordinator.is_some_and(|(_, known)| slot <= known) {
            return;
        }
        self.coordinator = Some((who, slot));
        self.requests_sent = self.requests_confirmed;
        if who != self.me && matches!(self.role, Role::Coordinator(_)) {
            self.role = Role::Ended(Ending::Expelled);
        }
    }

    fn take_orders(&mut self, first: u64, orders: Vec<Order>, taken: u64) {
        let Some(repeated) = (self.orders_seen + self.orders.len() as u64).checked_sub(first) else { return };
        self.orders.extend(orders.into_iter().skip(repeated as usize));
        self.unconfirmed.drain(..taken.saturating_sub(self.requests_confirmed) as usize);
        self.requests_confirmed = self.requests_confirmed.max(taken);
        self.requests_sent = self.requests_sent.max(taken);
    }

    /// Notes that a process has died or left.
    pub fn lose(&mut self, who: Who) {
        if self.down.insert(who)
            && let Role::Coordinator(lead) = &mut self.role
        {
            lead.notice_departure();
        }
    }

    /// Sends what has gathered, and takes over if it is this agent's turn.
    pub fn flush(&mut self) {
        self.consider_succession();
        self.send_requests();
        match &mut self.role {
            Role::Coordinator(lead) => lead.advance(&self.down, &mut self.effects),
            Role::Retired { others: Some(others) } if others.iter().all(|who| self.down.contains(who)) => {
                self.role = Role::Ended(Ending::Retired);
            }
            _ => {}
        }
    }

    fn send_requests(&mut self) {
        let sent = (self.requests_sent - self.requests_confirmed) as usize;
        let Some((coordinator, _)) = self.coordinator.filter(|_| self.is_active()) else { return };
        if !self.has_unsent() && self.orders_seen - self.orders_reported < UNREPORTED_ORDERS {
            return;
        }
        if std::mem::replace(&mut self.orders_reported, self.orders_seen) != self.orders_seen {
            self.request(Request::Seen(self.orders_seen));
        }
        let requests: Vec<_> = self.unconfirmed.range(sent..).cloned().collect();
        let first = self.requests_sent;
        self.requests_sent += requests.len() as u64;
        match &mut self.role {
            Role::Coordinator(lead) if coordinator == self.me => lead.enter(self.me, first, requests),
            _ => self.send(coordinator, Message::Requests { first, requests }),
        }
    }

    fn consider_succession(&mut self) {
        let Role::Deputy(ledger) = &self.role else { return };
        let Some(heir) = ledger.agents().find(|who| !self.down.contains(who)) else { return };
        if heir == self.me {
            if let Role::Deputy(ledger) = std::mem::replace(&mut self.role, Role::Plain) {
                self.role = Role::Coordinator(Lead::take_over(self.me, ledger, self.mortal));
            }
        } else if self.is_orphaned() && self.pinged.replace(heir) != Some(heir) {
            self.effects.extend(ledger.card_of(heir).map(|card| Effect::Meet(heir, card)));
            self.send(heir, Message::Ping);
        }
    }

    /// Stops taking part. To the others that is a death.
    pub fn retire(&mut self) {
        let others: Option<Vec<_>> = match &self.role {
            Role::Plain => None,
            Role::Deputy(ledger) | Role::Coordinator(Lead { ledger, .. }) => {
                Some(ledger.agents().filter(|&who| who != self.me).collect())
            }
            Role::Retired { .. } | Role::Ended(_) => return,
        };
        self.coordinator = self.coordinator.filter(|&(who, _)| who != self.me);
        let mut hearers: BTreeSet<_> = others.iter().flatten().take(KEEPERS - 1).copied().collect();
        hearers.extend(self.pingers.drain(..).chain(self.coordinator.map(|(who, _)| who)));
        hearers.into_iter().for_each(|who| self.send(who, Message::Farewell));
        self.role = Role::Retired { others };
    }

    /// Whether it waits to hear from a new coordinator. Only a clock can end that wait.
    pub fn is_orphaned(&self) -> bool {
        !matches!(self.role, Role::Coordinator(_))
            && self.coordinator.is_none_or(|(who, _)| self.is_down(who))
    }

    pub fn stop_waiting(&mut self) {
        self.role = Role::Ended(if self.is_active() { Ending::Orphaned } else { Ending::Retired });
    }

    pub fn is_active(&self) -> bool {
        !matches!(self.role, Role::Retired { .. } | Role::Ended(_))
    }

    pub fn ending(&self) -> Option<Ending> {
        if let Role::Ended(ending) = self.role { Some(ending) } else { None }
    }

    /// The ledger, while this agent is the coordinator.
    pub fn ledger(&self) -> Option<&Ledger> {
        if let Role::Coordinator(lead) = &self.role { Some(&lead.ledger) } else { None }
    }
}
