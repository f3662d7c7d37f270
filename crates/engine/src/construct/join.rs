//! Joining two groups into an intercommunicator, through their leaders.

use std::collections::BTreeMap;
use std::hash::Hash;

use bootstrap::seal::{Recipient, Sealed, keyed_hash, seal};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::contexts::Contexts;
use super::groups::{check_tag, describe};
use crate::runs::Run;
use crate::{Comm, Contact, Error, Group, PeerId, ProcessId, Result, Session};

const OVERLAP: &str = "the two groups of an intercommunicator must have no process in common";

/// Gives bytes to the other leader, and returns that one's.
pub type Swap<'a> = Box<dyn FnMut(Vec<u8>) -> Result<Vec<u8>> + 'a>;

fn check_rank(name: &str, rank: u32, group: &Group) -> Result<PeerId> {
    ensure!(rank < group.size(), Rank, "{name} is {}, but its group has {} ranks", rank as i32, group.size());
    Ok(group.peer(rank))
}

fn failed(cause: impl std::fmt::Display) -> Error {
    error!(Other, "cannot meet the other group: {cause}")
}

/// Lets two leaders swap over a communicator for them alone.
fn bridge(call: &'static str, session: &Session, other: PeerId, purpose: impl Hash) -> Result<Swap<'static>> {
    let mut pair = [session.engine().me(), other];
    ensure!(pair[0] != other, Comm, "{OVERLAP}");
    pair.sort_by_key(|&peer| session.engine().process(peer));
    let bridge = Comm::meet(session, &pair.into_iter().collect(), ("bridge", purpose))?;
    Ok(Box::new(move |ours| Ok(bridge.allgather_lists(call, ours)?.swap_remove(1 - bridge.rank() as usize))))
}

/// One group's side of a join. Only its leader has a `swap`, or the reason why not.
struct Meeting<'a> {
    comm: &'a Comm,
    call: &'static str,
    leader: u32,
    swap: Option<Result<Swap<'a>>>,
}

impl Meeting<'_> {
    /// Gives all members what the other group's leader has given for this one's value. If any member of either
    /// group has an error in place of its value, all of both get one, so that nobody waits for the next trade.
    fn trade<T: Serialize + DeserializeOwned>(&mut self, ours: Result<T>) -> Result<T> {
        let ours = self.comm.all_succeed(self.call, ours);
        let theirs = self.swap.as_mut().map_or(Ok(Vec::new()), |swap| {
            let letter = postcard::to_allocvec(&ours.as_ref().map_err(Error::encode)).map_err(failed)?;
            swap.as_mut().map_err(|error| error.clone())?(letter)
        });
        let theirs = ours.and(self.comm.bcast_list(self.call, theirs, self.leader))?;
        postcard::from_bytes::<Result<T, Vec<u8>>>(&theirs).map_err(failed)?.map_err(|bytes| {
            let error = Error::decode(&bytes);
            Error::new(error.class(), format!("the other group cannot join this one: {error}"))
        })
    }

    /// Finds the other group's processes, of which those of different jobs may never have heard. Here and below,
    /// both groups know of the outer error, and the inner is for the next trade to tell.
    fn introduce(&mut self, ours: &[(u64, Run)], theirs: &[(u64, Run)]) -> Result<Result<Group>> {
        let (engine, own_job) = (self.comm.engine(), self.comm.engine().job().id);
        if ours.iter().chain(theirs).all(|&(job, _)| job == own_job) {
            return Ok(Ok(Group::of_runs(theirs.iter().map(|&(_, ranks)| ranks))));
        }
        let processes = |&(job, ranks): &(u64, Run)| ranks.iter().map(move |rank| ProcessId { job, rank });
        let others = Vec::from_iter(theirs.iter().flat_map(processes));
        let contacts = self.trade_contacts(&others)?;
        let introduce =
            |(it, contact): (ProcessId, _)| engine.introduce(it, Some(contact).filter(|_| it.job != own_job));
        Ok(contacts.map(|contacts| others.into_iter().zip(contacts).map(introduce).collect()))
    }

    /// Learns how to reach the other group's processes. No secret crosses a network in the clear: each is sealed for
    /// a key that is made from the leader's job's secret, which every member knows since it can reach the leader.
    fn trade_contacts(&mut self, theirs: &[ProcessId]) -> Result<Result<Vec<Contact>>> {
        let (comm, call, engine) = (self.comm, self.call, self.comm.engine());
        let nonce = bootstrap::random::<16>().map(Vec::from).map_err(failed);
        let (nonce, leader) = (comm.bcast_list(call, nonce, self.leader), comm.group().peer(self.leader));
        let is_ours = engine.process(leader).job == engine.job().id;
        let contact = if is_ours { engine.own_contact().map(Some) } else { engine.contact_of(leader) };
        let recipient = contact.and_then(|contact| {
            let secret = contact.ok_or_else(|| failed("the leader is unknown"))?.secret;
            Result::Ok(Recipient::from_seed(keyed_hash(&secret, &nonce?)))
        });
        let their_key = self.trade(recipient.as_ref().map(|it| it.key).map_err(Error::clone))?;
        let recipient = recipient?;
        let card = engine.own_contact().and_then(|Contact { address, secret }| {
            postcard::to_allocvec(&(address, seal(&secret, &their_key).map_err(failed)?)).map_err(failed)
        });
        let cards =
            self.trade(comm.all_succeed(call, card).and_then(|card| comm.allgather_lists(call, card)))?;
        let mut secrets = BTreeMap::new();
        let contact = |(process, card): (&ProcessId, Vec<u8>)| {
            let (address, sealed): (_, Sealed) = postcard::from_bytes(&card).map_err(failed)?;
            let secret =
                secrets.entry(process.job).or_insert_with(|| recipient.open(&sealed).map_err(failed));
            Ok(Contact { address, secret: secret.clone()? })
        };
        Ok(theirs.iter().zip(cards).map(contact).collect())
    }
}

impl Comm {
    /// Joins this communicator's group with another. On the leader alone, `far` gives a communicator in
    /// which it can reach the other leader, and that one's rank there.
    pub fn intercomm(
        &self,
        call: &'static str,
        leader: u32,
        far: impl FnOnce() -> Result<(Self, u32)>,
        tag: u32,
    ) -> Result<Self> {
        self.join(call, leader, || {
            let (common, rank) = far()?;
            let other = check_tag(tag).and(check_rank("remote_leader", rank, common.addressed()))?;
            bridge(call, self.session(), other, (common.members().key, tag))
        })
    }

    /// Joins two groups that need have no communicator. Each is given with the rank of its leader.
    pub fn intercomm_from_groups(
        call: &'static str,
        session: &Session,
        (group, leader): (&Group, u32),
        (others, their_leader): (&Group, u32),
        tag: &str,
    ) -> Result<Self> {
        ensure!(group.contains(session.engine().me()), Group, "the calling process is not in local_group");
        let open = || bridge(call, session, check_rank("remote_leader", their_leader, others)?, tag);
        Self::meet(session, group, ("side", tag))?.join(call, leader, open)
    }

    /// Joins this communicator's group with another that does the same. `open` is called on the leader alone.
    pub(crate) fn join<'a>(
        &self,
        call: &'static str,
        leader: u32,
        open: impl FnOnce() -> Result<Swap<'a>>,
    ) -> Result<Self> {
        self.check_intra().and(check_rank("local_leader", leader, self.group()))?;
        let mut meeting = Meeting { comm: self, call, leader, swap: (self.rank() == leader).then(open) };
        let (engine, own_key) = (self.engine(), self.fresh_key(call));
        let ours = describe(engine, self.group());
        let card = own_key.clone().map(|key| (engine.is_checking(), key, ours.clone()));
        let (they_check, their_key, theirs) = meeting.trade(card)?;
        // Check mode adds messages to collectives, which a job without it would take for data.
        let (is_alike, check) = (they_check == engine.is_checking(), settings::CHECK.name);
        ensure!(is_alike, Other, "{check} is on in only one of the two jobs; give both one value");

        let key = own_key? ^ their_key;
        let reserved = meeting.introduce(&ours, &theirs)?.and_then(|others| {
            ensure!(!others.contains(engine.me()), Comm, "{OVERLAP}");
            Ok((Contexts::bid(engine, true, key)?, others))
        });
        let total =
            self.count(call, reserved.as_ref().map(|((bid, _), _)| bid.ballot()).map_err(Error::clone));
        let total = meeting.trade(total.clone())?.with(total?);
        let ((bid, contexts), others) = reserved?;
        let joined = contexts.assemble(self, key, [self.group(), &others]);
        bid.settle(&total, &joined)?;
        // Each rank has a partner in the other group, and is one.
        let step = self.size().min(others.size());
        let partners =
            (self.rank() % step..others.size()).step_by(step as usize).map(|rank| others.peer(rank));
        partners.for_each(|peer| engine.connections.add_partner(engine.process(peer).job, peer));
        Ok(joined)
    }
}
