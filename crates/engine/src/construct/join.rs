//! Joining two groups into an intercommunicator, through their leaders.

use std::hash::Hash;

use super::groups::check_tag;
use crate::{Class, Comm, Contact, Error, Group, PeerId, ProcessId, Reserved, Result, Session};

fn check_rank(name: &str, rank: u32, group: &Group) -> Result<PeerId> {
    if rank < group.size() {
        return Ok(group.peer(rank));
    }
    Err(Error::new(
        Class::Rank,
        format!("{name} is {}, but its group has {} ranks", rank as i32, group.size()),
    ))
}

fn overlap() -> Error {
    Error::new(Class::Comm, "the two groups of an intercommunicator must have no process in common")
}

/// Check mode adds messages to collectives, which a job without it would take for data.
fn swap_if_alike(
    is_checking: bool,
    mut ours: Vec<u8>,
    swap: impl FnOnce(Vec<u8>) -> Result<Vec<u8>>,
) -> Result<Vec<u8>> {
    ours.push(is_checking.into());
    let mut theirs = swap(ours)?;
    if theirs.pop() == Some((!is_checking).into()) {
        let text = format!("{} is on in only one of the two jobs; give both one value", settings::CHECK.name);
        return Err(Error::new(Class::Other, text));
    }
    Ok(theirs)
}

/// A communicator for two leaders alone.
fn bridge(session: &Session, other: PeerId, purpose: impl Hash) -> Result<Comm> {
    let engine = session.engine();
    let mut pair = [engine.me(), other];
    pair.sort_by_key(|&peer| engine.process(peer));
    if other == engine.me() {
        Err(overlap())
    } else {
        Comm::meet(session, &pair.into_iter().collect(), ("bridge", purpose))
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
        self.check_intra()?;
        self.join_over(call, leader, || {
            let (common, rank) = far()?;
            let other =
                check_tag(tag).and_then(|()| check_rank("remote_leader", rank, common.addressed()))?;
            let (lane, theirs, derived) = common.known_to(rank);
            let ours = if derived == 0 { common.id().context } else { theirs };
            bridge(self.session(), other, (lane, ours.min(theirs), ours.max(theirs), derived, tag))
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
        if !group.contains(session.engine().me()) {
            return Err(Error::new(Class::Group, "the calling process is not in local_group"));
        }
        let connect = || bridge(session, check_rank("remote_leader", their_leader, others)?, tag);
        Self::meet(session, group, ("side", tag))?.join_over(call, leader, connect)
    }

    fn join_over(
        &self,
        call: &'static str,
        leader: u32,
        connect: impl FnOnce() -> Result<Self>,
    ) -> Result<Self> {
        let bridge = (self.rank() == leader).then(connect);
        self.join(call, leader, |ours| {
            let bridge = bridge.clone().expect("only the leader swaps")?;
            Ok(bridge.allgather_lists(call, ours)?.swap_remove(1 - bridge.rank() as usize))
        })
    }

    /// Joins this communicator's group with another that does the same. On the leader alone, `swap` is
    /// called a few times, to give bytes to the other leader and to return that one's.
    pub fn join(
        &self,
        call: &'static str,
        leader: u32,
        mut swap: impl FnMut(Vec<u8>) -> Result<Vec<u8>>,
    ) -> Result<Self> {
        let mut swap = |ours| swap_if_alike(self.engine().is_checking(), ours, &mut swap);
        check_rank("local_leader", leader, self.group())?;
        let engine = self.engine();
        // Nothing is sent on this yet, since a rank that is done first may revoke it.
        let side = self.dup(call)?;
        let own = self.all_succeed(call, Reserved::new(engine))?;
        let trade = |swap: &mut dyn FnMut(Vec<u8>) -> Result<Vec<u8>>, ours: Vec<u8>| {
            self.bcast_list(call, if self.rank() == leader { swap(ours) } else { Ok(ours) }, leader)
        };

        let ProcessId { job, rank } = engine.process(engine.me());
        let ours = self.allgather_values(call, [job, rank.into(), own.id().into()])?;
        let theirs = trade(&mut swap, bytemuck::cast_slice(&ours).to_vec())?;
        let theirs: Vec<[u64; 3]> = theirs.chunks_exact(24).map(bytemuck::pod_read_unaligned).collect();

        // Processes of different jobs may never have heard of each other.
        let mut contacts = Vec::new();
        if ours.iter().chain(&theirs).any(|member| member[0] != job) {
            let contact = self.all_succeed(call, engine.own_contact())?;
            let addresses = trade(&mut swap, self.allgather_lists(call, encode(&contact.address))?.concat())?;
            let secrets = self.trade_secrets(call, leader, swap)?;
            let contact =
                |(address, [job, ..]): (_, &[u64; 3])| Some(Contact { address, secret: *secrets.get(job)? });
            contacts = decode(&addresses).into_iter().zip(&theirs).map(contact).collect();
        }
        let mut contacts = contacts.into_iter();
        let process = |&[job, rank, _]: &[u64; 3]| ProcessId { job, rank: rank as u32 };
        let others: Group = (theirs.iter().map(process))
            .map(|other| engine.introduce(other, contacts.next().flatten().filter(|_| other.job != job)))
            .collect();
        if others.peers().any(|peer| self.group().contains(peer)) {
            return Err(overlap());
        }
        let ids: Vec<u32> = theirs.iter().map(|member| member[2] as u32).collect();
        let joined = Self::assemble(self.session(), own, others, &ids, Some(side));
        // Each rank has a partner in the other group, and is one.
        let step = self.size().min(joined.addressed().size());
        let partners = joined.addressed().peers().skip((self.rank() % step) as usize).step_by(step as usize);
        partners.for_each(|peer| engine.connections.add_partner(engine.process(peer).job, peer));
        Ok(joined)
    }
}

fn encode(address: &[u8]) -> Vec<u8> {
    [&(address.len() as u32).to_ne_bytes(), address].concat()
}

fn decode(mut bytes: &[u8]) -> Vec<Vec<u8>> {
    let next = || {
        let (&len, rest) = bytes.split_first_chunk()?;
        let (address, rest) = rest.split_at_checked(u32::from_ne_bytes(len) as usize)?;
        bytes = rest;
        Some(address.to_vec())
    };
    std::iter::from_fn(next).collect()
}
