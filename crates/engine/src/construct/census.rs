//! The one collective behind every constructor: each rank tells all others its contexts, colour and key.

use bytemuck::{Pod, Zeroable};
use coll::{Blocks, inter};
use datatype::Scratch;

use crate::collective::{Collective, Link};
use crate::{Comm, Error, Group, Reserved, Result};

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Entry {
    colour: u64,
    has_colour: u16,
    /// The lane that the rank offers beside the first, or 0.
    lane: u16,
    pub key: i32,
    context: u32,
    /// For an intercommunicator, the context of the rank's own side. Otherwise, that on the lane.
    side: u32,
}

impl Entry {
    pub fn has(&self, colour: u64) -> bool {
        self.has_colour != 0 && self.colour == colour
    }
}

pub struct Census {
    /// The entries of the local group, and then those of the remote one.
    table: Scratch,
    size: usize,
    failure: Option<Error>,
}

/// This rank's contexts for the communicator that is being made.
pub struct Contexts {
    own: Reserved,
    side: Option<Reserved>,
    on_lane: Option<Reserved>,
}

const ENTRY: usize = size_of::<Entry>();

impl Census {
    /// A rank that has no context to spare still takes part, so that all hear of that.
    /// Only ranks that share memory can have a lane to themselves, so `is_local` says whether they may.
    pub fn new(comm: &Comm, colour: Option<u64>, key: i32, is_local: bool) -> (Self, Result<Contexts>) {
        let reserve = || Reserved::new(comm.engine());
        let on_lane =
            (is_local && comm.local_side().is_none()).then(|| Reserved::on_next_lane(comm)).flatten();
        let contexts = reserve().and_then(|own| {
            Ok(Contexts { own, side: comm.local_side().map(|_| reserve()).transpose()?, on_lane })
        });
        let mut entry = Entry {
            colour: colour.unwrap_or(0),
            has_colour: colour.is_some().into(),
            key,
            ..Entry::zeroed()
        };
        if let Ok(Contexts { own, side, on_lane }) = &contexts {
            (entry.context, entry.side) =
                (own.id(), side.as_ref().or(on_lane.as_ref()).map_or(0, Reserved::id));
            entry.lane = on_lane.as_ref().map_or(0, Reserved::lane) as u16;
        }
        let (rank, size) = (comm.rank() as usize, comm.size() as usize);
        let table = Scratch::bytes((size + comm.remote_group().map_or(0, Group::size) as usize) * ENTRY);
        table.buffer().unpack(rank * ENTRY, bytemuck::bytes_of(&entry));
        (Self { table, size, failure: contexts.as_ref().err().cloned() }, contexts)
    }

    /// Once it has run without an error: the entries of the local and of the remote group.
    pub fn entries(&self) -> (Vec<Entry>, Vec<Entry>) {
        let mut local: Vec<Entry> = vec![Entry::zeroed(); self.table.buffer().len() / ENTRY];
        self.table.buffer().pack(0, bytemuck::cast_slice_mut(&mut local));
        let remote = local.split_off(self.size);
        (local, remote)
    }
}

impl Collective for Census {
    async fn run(&self, link: &Link<'_>) {
        self.failure.iter().for_each(|error| link.fail(error.clone()));
        let table = self.table.elements();
        let (local, remote) =
            (table.part(0..self.size * ENTRY), table.part(self.size * ENTRY..table.count()));
        coll::allgather(link, None, &Blocks::Regular { all: local.clone(), each: ENTRY }).await;
        if link.is_inter() {
            inter::swap(link, &local.buffer(), &remote.buffer()).await;
            coll::bcast(link, &remote.buffer(), 0).await;
        }
    }
}

fn ids(entries: &[Entry], id: fn(&Entry) -> u32) -> Vec<u32> {
    entries.iter().map(id).collect()
}

impl Contexts {
    /// Makes the communicator of `group`, or with `others` the intercommunicator between the two.
    pub fn assemble(
        self,
        parent: &Comm,
        group: Group,
        local: &[Entry],
        others: Option<Group>,
        remote: &[Entry],
    ) -> Comm {
        let session = parent.session();
        let is_agreed = |own: &Reserved| local.iter().all(|entry| usize::from(entry.lane) == own.lane());
        if let Some(own) = self.on_lane.filter(|own| is_agreed(own) && parent.engine().shares_memory(&group))
        {
            return Comm::assemble(session, own, group, &ids(local, |entry| entry.side), None);
        }
        let Some((others, side)) = others.zip(self.side) else {
            return Comm::assemble(session, self.own, group, &ids(local, |entry| entry.context), None);
        };
        let side = Comm::assemble(session, side, group, &ids(local, |entry| entry.side), None);
        Comm::assemble(session, self.own, others, &ids(remote, |entry| entry.context), Some(side))
    }

    /// A duplicate that can send nothing until [`complete`] has been called.
    pub fn early_copy_of(self, parent: &Comm) -> Comm {
        let session = parent.session();
        let side = self.side.map(|side| Comm::assemble_early(session, side, parent.group().clone(), None));
        let duplicate = Comm::assemble_early(session, self.own, parent.addressed().clone(), side);
        duplicate.share_plan(parent);
        duplicate
    }
}

pub fn complete(early: &Comm, local: &[Entry], remote: &[Entry]) {
    let addressed = early.local_side().map_or(local, |side| {
        side.learn_contexts(ids(local, |entry| entry.side));
        remote
    });
    early.learn_contexts(ids(addressed, |entry| entry.context));
}
