//! The standard's collectives. Each serves intracommunicators and, where it is defined, intercommunicators.
//!
//! An argument that a rank does not use, such as a gather's blocks away from the root, may be empty.

use super::*;

/// Implements [`Collective`]. A reduction names its `operands`, and needs its buffers filled.
macro_rules! collective {
    ($name:ident($this:ident, $link:ident), $(operands: $of:expr,)? $(terms($comm:pat): $terms:expr,)? run: $run:expr) => {
        impl Collective for $name {
            $(fn operands(&$this) -> Option<&Operands> { Some(&$of) })?
            $(fn terms(&$this, $comm: &Comm) -> Terms { $terms })?

            async fn run(&$this, $link: &Link<'_>) {
                if $this.operands().is_some() {
                    $link.demand_full_buffers();
                }
                $run
            }
        }
    };
}

pub struct Barrier;

collective!(Barrier(self, link),
    run: if link.is_inter() { inter::barrier(link).await } else { coll::barrier(link).await }
);

pub struct Bcast {
    pub data: Buffer,
    pub root: Root,
}

collective!(Bcast(self, link),
    terms(comm): Terms::of_bcast(comm, &self.data, self.root),
    run: {
        link.demand_full_buffers();
        match self.root {
            Root::Within(root) => coll::bcast(link, &self.data, root).await,
            Root::Between(root) => inter::bcast(link, &self.data, root).await,
        }
    }
);

/// `mine` is absent in place. `all` has the same form on all ranks, even where it is empty.
pub struct Gather {
    pub mine: Option<Buffer>,
    pub all: Blocks,
    pub root: Root,
}

collective!(Gather(self, link),
    terms(comm): Terms::of_gather(comm, self.mine.as_ref(), &self.all, self.root),
    run: match self.root {
        Root::Within(root) => coll::gather(link, self.mine.as_ref(), &self.all, root).await,
        Root::Between(at) => inter::gather(link, &self.mine.clone().unwrap_or_default(), &self.all, at).await,
    }
);

/// The reverse of the gather that it holds.
pub struct Scatter(pub Gather);

collective!(Scatter(self, link),
    terms(comm): self.0.terms(comm).reversed(),
    run: {
        let Gather { mine, all, root } = &self.0;
        match *root {
            Root::Within(root) => coll::scatter(link, all, mine.as_ref(), root).await,
            Root::Between(root) => inter::scatter(link, all, &mine.clone().unwrap_or_default(), root).await,
        }
    }
);

/// `mine` is absent in place.
pub struct Allgather {
    pub mine: Option<Buffer>,
    pub all: Blocks,
}

collective!(Allgather(self, link),
    terms(comm): Terms::of_allgather(comm, self.mine.as_ref(), &self.all),
    run: match &self.mine {
        Some(mine) if link.is_inter() => inter::allgather(link, mine, &self.all).await,
        mine => coll::allgather(link, mine.as_ref(), &self.all).await,
    }
);

/// `data` is absent in place.
pub struct Alltoall {
    pub data: Option<Blocks>,
    pub into: Blocks,
}

collective!(Alltoall(self, link),
    terms(comm): Terms::of_alltoall(comm, self.data.as_ref(), &self.into),
    run: match &self.data {
        Some(data) if link.is_inter() => inter::alltoall(link, data, &self.into).await,
        Some(data) => coll::alltoall(link, data, &self.into).await,
        None => coll::alltoall_in_place(link, &self.into).await,
    }
);

pub struct Reduce(pub Operands, pub Root);

collective!(Reduce(self, link), operands: self.0,
    terms(comm): Terms::of_reduction(comm, &self.0, Some(self.1)),
    run: match self.1 {
        Root::Within(root) => coll::reduce(link, &self.0, root).await,
        Root::Between(root) => inter::reduce(link, &self.0, root).await,
    }
);

pub struct Allreduce(pub Operands);

// The rare case is boxed, so that the common one is a small future.
collective!(Allreduce(self, link), operands: self.0, run: match link.is_inter() {
    true => Box::pin(inter::allreduce(link, &self.0)).await,
    false => coll::allreduce(link, &self.0).await,
});

pub struct ReduceScatter(pub Operands, pub Shares);

collective!(ReduceScatter(self, link), operands: self.0,
    terms(comm): Terms::of_reduce_scatter(comm, &self.0, &self.1),
    run: match link.is_inter() {
        true => inter::reduce_scatter(link, &self.0, &self.1).await,
        false => coll::reduce_scatter(link, &self.0, &self.1).await,
    }
);

/// For intracommunicators only.
pub struct Scan(pub Operands);

collective!(Scan(self, link), operands: self.0, run: coll::scan(link, &self.0).await);

/// For intracommunicators only.
pub struct Exscan(pub Operands);

collective!(Exscan(self, link), operands: self.0, run: coll::exscan(link, &self.0).await);

pub struct NeighbourAllgather {
    pub topology: Arc<Topology>,
    pub mine: Buffer,
    pub into: Blocks,
}

collective!(NeighbourAllgather(self, link), terms(_): Terms::of_neighbour_allgather(&self.topology, &self.mine, &self.into), run: {
    let Self { topology, mine, into } = self;
    coll::neighbour_exchange(link, &topology.neighbours, |_| mine.clone(), |at| into.get(at)).await
});

pub struct NeighbourAlltoall {
    pub topology: Arc<Topology>,
    pub data: Blocks,
    pub into: Blocks,
}

collective!(NeighbourAlltoall(self, link), terms(_): Terms::of_neighbour_alltoall(&self.topology, &self.data, &self.into), run: {
    let Self { topology, data, into } = self;
    coll::neighbour_exchange(link, &topology.neighbours, |at| data.get(at), |at| into.get(at)).await
});
