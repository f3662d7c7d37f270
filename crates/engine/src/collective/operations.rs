//! The standard's collectives. Each serves intracommunicators and, where it is defined, intercommunicators.
//!
//! An argument that a rank does not use, such as a gather's blocks away from the root, may be empty.

use super::*;

/// Makes a collective of a type whose first field has a reduction's operands.
macro_rules! reduction {
    ($name:ident, |$this:ident, $link:ident| $body:expr) => {
        impl Collective for $name {
            fn operands(&self) -> Option<&Operands> {
                Some(&self.0)
            }

            async fn run(&$this, $link: &Link<'_>) {
                $link.demand_full_buffers();
                $body
            }
        }
    };
}

pub struct Barrier;

impl Collective for Barrier {
    async fn run(&self, link: &Link<'_>) {
        if link.is_inter() { inter::barrier(link).await } else { coll::barrier(link).await }
    }
}

pub struct Bcast {
    pub data: Buffer,
    pub root: Root,
}

impl Collective for Bcast {
    fn terms(&self) -> Terms {
        Terms::of_bytes(self.data.len()).rooted(self.root)
    }

    async fn run(&self, link: &Link<'_>) {
        link.demand_full_buffers();
        match self.root {
            Root::Within(root) => coll::bcast(link, &self.data, root).await,
            Root::Between(root) => inter::bcast(link, &self.data, root).await,
        }
    }
}

/// `mine` is absent in place. `all` has the same form on all ranks, even where it is empty.
pub struct Gather {
    pub mine: Option<Buffer>,
    pub all: Blocks,
    pub root: Root,
}

impl Collective for Gather {
    fn terms(&self) -> Terms {
        Terms::of_blocks(self.mine.as_ref(), &self.all).rooted(self.root)
    }

    async fn run(&self, link: &Link<'_>) {
        match self.root {
            Root::Within(root) => coll::gather(link, self.mine.as_ref(), &self.all, root).await,
            Root::Between(root) => {
                inter::gather(link, &self.mine.clone().unwrap_or_default(), &self.all, root).await
            }
        }
    }
}

/// The reverse of the gather that it holds.
pub struct Scatter(pub Gather);

impl Collective for Scatter {
    fn terms(&self) -> Terms {
        self.0.terms()
    }

    async fn run(&self, link: &Link<'_>) {
        let Gather { mine, all, root } = &self.0;
        match *root {
            Root::Within(root) => coll::scatter(link, all, mine.as_ref(), root).await,
            Root::Between(root) => inter::scatter(link, all, &mine.clone().unwrap_or_default(), root).await,
        }
    }
}

/// `mine` is absent in place.
pub struct Allgather {
    pub mine: Option<Buffer>,
    pub all: Blocks,
}

impl Collective for Allgather {
    fn terms(&self) -> Terms {
        Terms::of_blocks(self.mine.as_ref(), &self.all)
    }

    async fn run(&self, link: &Link<'_>) {
        match &self.mine {
            Some(mine) if link.is_inter() => inter::allgather(link, mine, &self.all).await,
            mine => coll::allgather(link, mine.as_ref(), &self.all).await,
        }
    }
}

/// `data` is absent in place.
pub struct Alltoall {
    pub data: Option<Blocks>,
    pub into: Blocks,
}

impl Collective for Alltoall {
    fn terms(&self) -> Terms {
        Terms::of_blocks(None, &self.into)
    }

    async fn run(&self, link: &Link<'_>) {
        match &self.data {
            Some(data) if link.is_inter() => inter::alltoall(link, data, &self.into).await,
            Some(data) => coll::alltoall(link, data, &self.into).await,
            None => coll::alltoall_in_place(link, &self.into).await,
        }
    }
}

pub struct Reduce(pub Operands, pub Root);

impl Collective for Reduce {
    fn operands(&self) -> Option<&Operands> {
        Some(&self.0)
    }

    fn terms(&self) -> Terms {
        Terms::of_reduction(&self.0).rooted(self.1)
    }

    async fn run(&self, link: &Link<'_>) {
        link.demand_full_buffers();
        match self.1 {
            Root::Within(root) => coll::reduce(link, &self.0, root).await,
            Root::Between(root) => inter::reduce(link, &self.0, root).await,
        }
    }
}

pub struct Allreduce(pub Operands);

// The rare case is boxed, so that the common one is a small future.
reduction!(Allreduce, |self, link| match link.is_inter() {
    true => Box::pin(inter::allreduce(link, &self.0)).await,
    false => coll::allreduce(link, &self.0).await,
});

pub struct ReduceScatter(pub Operands, pub Shares);

reduction!(ReduceScatter, |self, link| match link.is_inter() {
    true => inter::reduce_scatter(link, &self.0, &self.1).await,
    false => coll::reduce_scatter(link, &self.0, &self.1).await,
});

/// For intracommunicators only.
pub struct Scan(pub Operands);

reduction!(Scan, |self, link| coll::scan(link, &self.0).await);

/// For intracommunicators only.
pub struct Exscan(pub Operands);

reduction!(Exscan, |self, link| coll::exscan(link, &self.0).await);

pub struct NeighbourAllgather {
    pub topology: Arc<Topology>,
    pub mine: Buffer,
    pub into: Blocks,
}

impl Collective for NeighbourAllgather {
    async fn run(&self, link: &Link<'_>) {
        let neighbours = &self.topology.neighbours;
        coll::neighbour_exchange(link, neighbours, |_| self.mine.clone(), |index| self.into.get(index)).await;
    }
}

pub struct NeighbourAlltoall {
    pub topology: Arc<Topology>,
    pub data: Blocks,
    pub into: Blocks,
}

impl Collective for NeighbourAlltoall {
    async fn run(&self, link: &Link<'_>) {
        let Self { topology, data, into } = self;
        coll::neighbour_exchange(link, &topology.neighbours, |at| data.get(at), |at| into.get(at)).await;
    }
}
