//! Agreement on one value, whichever ranks die meanwhile.
//!
//! The members take the chair in turn, each once all before it are out. The chair gathers votes
//! unless it already holds a proposal, hands its proposal to everyone, waits until each that remains
//! has said that it holds it, and only then lets them go. So once any rank has returned, all that
//! remain hold its value, and no later chair can propose another.
//!
//! A rank that has returned keeps nothing but the fact: its engine refuses further messages of that
//! agreement, and a refusal counts as being out, just as a death does.

use std::future::poll_fn;
use std::ops::Range;
use std::sync::atomic::Ordering;
use std::task::Poll;

use datatype::Buffer;
use node_table::State;

use super::tally::{Ballot, Tally, Vote};
use crate::ids::COLLECTIVE;
use crate::protocol::{FIRST_AGREEMENT, STEPS, is_agreement, number_of};
use crate::request::flag;
use crate::{Class, Comm, PeerId, RequestId, Result};

/// Each has a tag of its own.
#[derive(Clone, Copy)]
enum Step {
    Vote,
    Proposal,
    Receipt,
    Release,
}

/// The members of one agreement, in an order that all share.
pub struct Assembly {
    comm: Comm,
    number: u32,
    /// The communicator that reaches each side. An intracommunicator is one side.
    sides: Vec<Comm>,
}

/// A request, with the memory that it uses.
struct Letter<'a>(RequestId, Vec<u32>, &'a Comm);

/// An agreement may be dropped before its end. The id of a request that has been taken does no harm.
impl Drop for Letter<'_> {
    fn drop(&mut self) {
        self.2.engine().cancel(self.0);
        self.2.engine().detach_with(self.0, std::mem::take(&mut self.1));
    }
}

impl Assembly {
    pub fn convene(comm: &Comm) -> Self {
        let mut sides: Vec<Comm> = comm.local_side().into_iter().chain([comm]).cloned().collect();
        sides.sort_by_key(|side| comm.engine().process(side.addressed().peer(0)));
        let mut number = 0;
        for side in &sides {
            number = comm.lane().lock().contexts.get(side.id().context).map_or(0, |it| it.agreements.begin());
        }
        Self { comm: comm.clone(), number, sides }
    }

    pub fn comm(&self) -> &Comm {
        &self.comm
    }

    pub fn members(&self) -> Range<usize> {
        0..self.sides.iter().map(|side| side.addressed().size() as usize).sum()
    }

    pub fn side_of(&self, member: usize) -> usize {
        usize::from(member >= self.sides[0].addressed().size() as usize)
    }

    pub fn route(&self, member: usize) -> (&Comm, u32) {
        let side = self.side_of(member);
        (&self.sides[side], member as u32 - side as u32 * self.sides[0].addressed().size())
    }

    pub fn peer(&self, member: usize) -> PeerId {
        let (side, rank) = self.route(member);
        side.addressed().peer(rank)
    }

    fn index_of(&self, peer: PeerId) -> usize {
        let first = self.sides[0].addressed();
        let second = || Some(first.size() + self.sides[1].addressed().rank_of(peer)?);
        first.rank_of(peer).or_else(second).expect("the process is a member") as usize
    }

    pub fn own_index(&self) -> usize {
        self.index_of(self.comm.engine().me())
    }

    pub fn own_side(&self) -> usize {
        self.side_of(self.own_index())
    }

    /// The side that the communicator's ranks refer to.
    pub fn other_side(&self) -> usize {
        self.sides.len() - 1 - self.own_side()
    }

    pub async fn decide(&self, ballot: Ballot) -> Tally {
        let (vote, mut held) = (self.vote(ballot), None);
        let mut released = false;
        for chair in 0..self.own_index() {
            released = self.follow(chair, &vote, &mut held).await.is_ok();
            if released {
                break;
            }
        }
        let words = match held {
            Some(words) if released => words,
            held => self.preside(vote, held).await,
        };
        let tally = Tally::decode(words, self.members().len());
        self.adjourn(&tally);
        tally
    }

    fn vote(&self, ballot: Ballot) -> Vote {
        let members = self.comm.members();
        let acknowledged = members.acknowledged.load(Ordering::Relaxed) as usize;
        let dead: Vec<_> = self.comm.lane().lock().dead_of(members).collect();
        let dead =
            dead.into_iter().enumerate().map(|(place, peer)| (self.index_of(peer), place < acknowledged));
        Vote { ballot, dead: dead.collect() }
    }

    /// Fails if the chair is out before it has let this rank go.
    async fn follow(&self, chair: usize, vote: &Vote, held: &mut Option<Vec<u32>>) -> Result<()> {
        let engine = self.comm.engine();
        let proposal = self.post(chair, Step::Proposal, Tally::most_words(self.members().len()));
        let vote = self.send(chair, Step::Vote, vote.encode(), flag::SYNCHRONOUS);
        // A chair that holds a proposal takes no vote, and one that has returned proposes nothing.
        let mut voted = false;
        let outcome = poll_fn(|context| {
            if !voted && let Poll::Ready(sent) = engine.poll_request(vote.0, context) {
                voted = true;
                sent.error.inspect(|_| engine.cancel(proposal.0));
            }
            engine.poll_request(proposal.0, context)
        })
        .await;
        let result = async {
            let status = outcome.into_result()?;
            if status.cancelled {
                return Err(crate::Error::new(Class::Other, "the chair has returned"));
            }
            *held = Some(proposal.1[..status.len / 4].to_vec());
            self.finish(self.send(chair, Step::Receipt, Vec::new(), 0)).await?;
            self.finish(self.post(chair, Step::Release, 0)).await.map(drop)
        }
        .await;
        if !voted {
            // The chair refuses it on returning, if not before.
            let _ = self.finish(vote).await;
        }
        result
    }

    async fn preside(&self, vote: Vote, held: Option<Vec<u32>>) -> Vec<u32> {
        let words = match held {
            Some(words) => words,
            None => self.gather(vote).await.encode(),
        };
        let others = self.own_index() + 1..self.members().end;
        let proposals = others
            .map(|member| (member, self.send(member, Step::Proposal, words.clone(), flag::SYNCHRONOUS)));
        let mut holders = Vec::new();
        for (member, proposal) in proposals.collect::<Vec<_>>() {
            if self.finish(proposal).await.is_ok()
                && self.finish(self.post(member, Step::Receipt, 0)).await.is_ok()
            {
                holders.push(member);
            }
        }
        let releases = holders.into_iter().map(|member| self.send(member, Step::Release, Vec::new(), 0));
        for release in releases.collect::<Vec<_>>() {
            let _ = self.finish(release).await;
        }
        words
    }

    /// Nobody has returned, or this rank would hold a proposal. So each later rank votes here or departs.
    async fn gather(&self, own: Vote) -> Tally {
        let state = |member| self.comm.state_of(self.peer(member));
        let mut votes: Vec<_> =
            (0..self.own_index()).map(|member| (self.side_of(member), Err(state(member)))).collect();
        votes.push((self.own_side(), Ok(own)));
        for member in votes.len()..self.members().end {
            let words =
                self.finish(self.post(member, Step::Vote, Vote::most_words(self.members().len()))).await;
            let vote = words.ok().and_then(|words| Vote::decode(&words));
            votes.push((self.side_of(member), vote.ok_or_else(|| state(member))));
        }
        Tally::count(&votes)
    }

    /// Refuses what else comes for this agreement, and adopts the deaths that others knew of first.
    fn adjourn(&self, tally: &Tally) {
        let mut state = self.comm.lane().lock();
        for side in &self.sides {
            let context = side.id().context;
            state
                .contexts
                .get(context)
                .into_iter()
                .for_each(|it| it.agreements.open.retain(|&it| it != self.number));
            state.turn_away(context | COLLECTIVE, |tag| is_agreement(tag) && number_of(tag) == self.number);
        }
        for member in self.members().filter(|&member| tally.is_dead(member) && member != self.own_index()) {
            state.adopt_state(self.peer(member), State::Failed);
        }
    }

    fn tag(&self, step: Step) -> u32 {
        FIRST_AGREEMENT + self.number * STEPS + step as u32
    }

    fn send(&self, member: usize, step: Step, mut words: Vec<u32>, flags: u16) -> Letter<'_> {
        let (side, rank) = self.route(member);
        let sending = side.sending(COLLECTIVE, rank, self.tag(step));
        Letter(side.lane().start_send(&sending, &buffer_of(&mut words), flags, None), words, side)
    }

    fn post(&self, member: usize, step: Step, most_words: usize) -> Letter<'_> {
        let ((side, rank), mut words) = (self.route(member), vec![0; most_words]);
        let posting = side.posting(COLLECTIVE, rank, self.tag(step));
        Letter(side.lane().start_receive(&posting, &buffer_of(&mut words), 0, None), words, side)
    }

    async fn finish(&self, letter: Letter<'_>) -> Result<Vec<u32>> {
        let status = self.comm.engine().completion(letter.0).await.into_result()?;
        Ok(letter.1[..status.len / 4].to_vec())
    }
}

fn buffer_of(words: &mut [u32]) -> Buffer {
    // SAFETY: a `Letter` keeps the words until its request is done.
    unsafe { Buffer::bytes(words.as_mut_ptr().cast(), size_of_val(words)) }
}
