//! The collective in which each rank tells all others its contexts, colour and key.

use bytemuck::{Pod, Zeroable};
use coll::{Blocks, inter};
use datatype::Scratch;

use super::contexts::Contexts;
use crate::collective::{Collective, Link};
use crate::{Comm, Error, Group, PeerId, Result};

#[repr(C)]
#[derive(Clone, Copy, Default, Pod, Zeroable)]
pub struct Entry {
    pub colour: u64,
    pub has_no_colour: u16,
    /// The lane that the rank offers beside the first, or 0. Its context there is the second.
    pub lane: u16,
    pub key: i32,
    pub contexts: [u32; 2],
}

pub struct Census {
    /// The local and the remote group, and the entries of each.
    sides: [(Group, Scratch); 2],
    failure: Option<Error>,
}

const ENTRY: usize = size_of::<Entry>();

impl Census {
    /// A rank that has no context to spare still takes part, so that all hear of that.
    pub fn new(comm: &Comm, contexts: &Result<Contexts>, mut entry: Entry) -> Self {
        let [inner, outer] = contexts.as_ref().map_or([0; 2], Contexts::ids);
        entry.contexts = [inner, if entry.lane == 0 { outer } else { entry.contexts[1] }];
        let groups = [comm.group(), comm.remote_group().unwrap_or(const { &Group::EMPTY })];
        let sides = groups.map(|group| (group.clone(), Scratch::bytes(group.size() as usize * ENTRY)));
        sides[0].1.buffer().unpack(comm.rank() as usize * ENTRY, bytemuck::bytes_of(&entry));
        Self { sides, failure: contexts.as_ref().err().cloned() }
    }

    /// Once it has run without an error: each group's members of a colour.
    pub fn sides(&self, colour: u64) -> [Vec<(PeerId, Entry)>; 2] {
        self.sides.each_ref().map(|(group, table)| {
            let mut entries = vec![Entry::default(); group.size() as usize];
            table.buffer().pack(0, bytemuck::cast_slice_mut(&mut entries));
            group
                .peers()
                .zip(entries)
                .filter(|(_, it)| it.has_no_colour == 0 && it.colour == colour)
                .collect()
        })
    }
}

impl Collective for Census {
    async fn run(&self, link: &Link<'_>) {
        self.failure.iter().for_each(|error| link.fail(error.clone()));
        let [(_, local), (_, remote)] = &self.sides;
        coll::allgather(link, None, &Blocks::Regular { all: local.elements().clone(), each: ENTRY }).await;
        if link.is_inter() {
            inter::swap(link, &local.buffer(), &remote.buffer()).await;
            coll::bcast(link, &remote.buffer(), 0).await;
        }
    }
}
