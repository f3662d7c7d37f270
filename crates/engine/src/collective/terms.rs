//! What one rank's arguments to a collective demand of the others', for check mode.

use datatype::Datatype;

use super::*;

/// Data that goes to a rank, or is expected from one.
#[derive(Clone)]
pub(super) struct Block {
    pub peer: usize,
    pub len: usize,
    /// `None` for bytes, which match any type.
    pub signature: Option<u64>,
    pub datatype: Option<Datatype>,
}

impl Block {
    fn new(len: usize, datatype: Option<&Datatype>) -> Self {
        let signature = datatype.and_then(|datatype| signature(datatype, len));
        Self { peer: 0, len, signature, datatype: datatype.cloned() }
    }

    fn of(buffer: &Buffer) -> Self {
        Self::new(buffer.len(), buffer.datatype())
    }

    fn among(blocks: &Blocks, index: usize) -> Self {
        match blocks {
            Blocks::Regular { all, each } => Self::new(each * all.datatype().size(), Some(all.datatype())),
            Blocks::Listed(blocks) => Self::of(&blocks[index]),
        }
    }

    fn with(&self, peers: impl IntoIterator<Item = usize>) -> List {
        peers.into_iter().map(|peer| Self { peer, ..self.clone() }).collect()
    }
}

pub(super) type List = SmallVec<[Block; 1]>;

/// The blocks that have a peer.
fn listed(blocks: &Blocks, peers: impl IntoIterator<Item = Option<usize>>) -> List {
    let common = matches!(blocks, Blocks::Regular { .. }).then(|| Block::among(blocks, 0));
    let block = |index| common.clone().unwrap_or_else(|| Block::among(blocks, index));
    peers.into_iter().enumerate().filter_map(|(at, peer)| Some(Block { peer: peer?, ..block(at) })).collect()
}

fn everyone(comm: &Comm) -> Range<usize> {
    0..comm.addressed().size() as usize
}

fn root_rank(root: Root) -> Option<usize> {
    if let Root::Within(rank) | Root::Between(inter::Root::Across(rank)) = root { Some(rank) } else { None }
}

#[derive(Default)]
pub struct Terms {
    /// What all ranks must give alike. `shares` is a digest of a reduce-scatter's counts.
    pub(super) is_ragged: bool,
    pub(super) root: Option<usize>,
    pub(super) operation: Option<&'static str>,
    pub(super) shares: u64,
    /// Each block that a rank sends must be one that its peer receives.
    pub(super) sends: List,
    pub(super) receives: List,
    /// The blocks only stand for a count and a datatype that all ranks must give alike.
    pub(super) is_common: bool,
}

impl Terms {
    fn common(comm: &Comm, block: &Block) -> Self {
        let (rank, size) = (comm.rank() as usize, comm.size() as usize);
        let (sends, receives) = match comm.local_side() {
            None => (block.with([(rank + 1) % size]), block.with([(rank + size - 1) % size])),
            Some(_) => (block.with([0]), block.with(everyone(comm).filter(|_| rank == 0))),
        };
        Self { sends, receives, is_common: true, ..Self::default() }
    }

    /// For a reduction to a root, or a broadcast from one.
    fn common_at(comm: &Comm, block: &Block, root: Root) -> Self {
        match root {
            Root::Within(root) => Self { root: Some(root), ..Self::common(comm, block) },
            _ => {
                let receives = block.with(everyone(comm).filter(|_| root == Root::HERE));
                Self { sends: block.with(root_rank(root)), receives, is_common: true, ..Self::default() }
            }
        }
    }

    pub(super) fn of_bcast(comm: &Comm, data: &Buffer, root: Root) -> Self {
        Self::common_at(comm, &Block::of(data), root)
    }

    pub(super) fn of_reduction(
        comm: &Comm,
        Operands { input, output, op }: &Operands,
        root: Option<Root>,
    ) -> Self {
        let data = if root == Some(Root::HERE) { output } else { input };
        let block = Block::new(data.size(), Some(data.datatype()));
        let terms = root.map_or_else(|| Self::common(comm, &block), |it| Self::common_at(comm, &block, it));
        // Beside the root of an intercommunicator, the operation does not count.
        let operation = (!matches!(root, Some(Root::Between(_))))
            .then(|| op.operator().map_or("a user's operation", |operator| operator.name()));
        Self { operation, ..terms }
    }

    pub(super) fn of_reduce_scatter(comm: &Comm, operands: &Operands, shares: &Shares) -> Self {
        let (is_ragged, is_one_group) = (matches!(shares, Shares::Bounded(_)), comm.local_side().is_none());
        let each = |rank| shares.of(rank).len() * operands.input.datatype().size();
        let shares =
            if is_ragged && is_one_group { digest(Vec::from_iter(everyone(comm).map(each))) } else { 0 };
        Self { is_ragged, shares, ..Self::of_reduction(comm, operands, None) }
    }

    pub(super) fn of_gather(comm: &Comm, mine: Option<&Buffer>, all: &Blocks, root: Root) -> Self {
        let in_place = if let (Root::Within(rank), None) = (root, mine) { Some(rank) } else { None };
        let senders = everyone(comm).filter(|_| root.is_here(comm));
        Self {
            is_ragged: matches!(all, Blocks::Listed(_)),
            root: root_rank(root).filter(|_| comm.local_side().is_none()),
            sends: mine.map(|mine| Block::of(mine).with(root_rank(root))).unwrap_or_default(),
            receives: listed(all, senders.map(|rank| Some(rank).filter(|_| Some(rank) != in_place))),
            ..Self::default()
        }
    }

    pub(super) fn reversed(self) -> Self {
        Self { sends: self.receives, receives: self.sends, ..self }
    }

    fn of_exchange(comm: &Comm, sends: List, into: &Blocks) -> Self {
        let is_ragged = matches!(into, Blocks::Listed(_));
        Self { is_ragged, sends, receives: listed(into, everyone(comm).map(Some)), ..Self::default() }
    }

    pub(super) fn of_allgather(comm: &Comm, mine: Option<&Buffer>, all: &Blocks) -> Self {
        let mine = mine.map_or_else(|| Block::among(all, comm.rank() as usize), Block::of);
        Self::of_exchange(comm, mine.with(everyone(comm)), all)
    }

    pub(super) fn of_alltoall(comm: &Comm, data: Option<&Blocks>, into: &Blocks) -> Self {
        let sends = listed(data.unwrap_or(into), everyone(comm).map(Some));
        Self::of_exchange(comm, sends, into)
    }

    pub(super) fn of_neighbour_allgather(topology: &Topology, mine: &Buffer, into: &Blocks) -> Self {
        let sends = Block::of(mine).with(topology.neighbours.destinations.iter().flatten().copied());
        Self { sends, receives: listed(into, topology.neighbours.sources.iter().copied()), ..Self::default() }
    }

    pub(super) fn of_neighbour_alltoall(topology: &Topology, data: &Blocks, into: &Blocks) -> Self {
        let sends = listed(data, topology.neighbours.destinations.iter().copied());
        Self { sends, receives: listed(into, topology.neighbours.sources.iter().copied()), ..Self::default() }
    }
}
