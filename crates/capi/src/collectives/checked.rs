//! The buffers of collectives, in check mode.

use crate::check::{check_readable, is_on};
use crate::comm::Communicator;
use crate::prelude::*;
use engine::collective::*;
use hazards::{Loan, Term};

pub(crate) trait Lends {
    /// Adds the buffers that this rank uses. The loan may put doubles in their place.
    fn lend(&mut self, comm: &Communicator, loan: &mut Loan);
}

#[cold]
#[inline(never)]
fn lend(call: &'static str, term: Term, comm: &Communicator, operation: &mut dyn Lends) -> Result<Loan> {
    let mut loan = Loan::new(call, None, term);
    operation.lend(comm, &mut loan);
    check_readable(&loan).map(|()| loan)
}

#[cold]
#[inline(never)]
pub(crate) fn blocking(call: &'static str, comm: &Communicator, operation: &mut dyn Lends) -> Result {
    lend(call, Term::Call, comm, operation).map(|loan| loan.begin_collective(comm))
}

/// In check mode, a loan that must outlive the operation.
#[inline(always)]
pub(crate) fn pending(
    call: &'static str,
    comm: &Communicator,
    operation: &mut dyn Lends,
) -> Result<Option<Loan>> {
    is_on().then(|| lend(call, Term::Pending, comm, operation)).transpose()
}

fn reads(loan: &mut Loan, blocks: &Blocks) {
    match blocks {
        Blocks::Regular { all, .. } => loan.reads(&all.typed_buffer()),
        Blocks::Listed(blocks) => blocks.iter().for_each(|block| loan.reads(block)),
    }
}

fn writes(loan: &mut Loan, blocks: &mut Blocks) {
    match blocks {
        Blocks::Regular { all, .. } => loan.writes_items(all, false),
        Blocks::Listed(blocks) => blocks.iter_mut().for_each(|block| loan.writes(block)),
    }
}

/// Only the blocks of neighbours that exist are used, and the others may lie anywhere.
fn lend_to_neighbours(loan: &mut Loan, blocks: &mut Blocks, neighbours: &[Option<usize>], is_written: bool) {
    if neighbours.contains(&None) {
        let typed = |at| match &*blocks {
            Blocks::Regular { all, each } => all.slice(at * each, *each).typed_buffer(),
            listed => listed.get(at),
        };
        let mut listed = Vec::from_iter((0..neighbours.len()).map(typed));
        for (block, _) in listed.iter_mut().zip(neighbours).filter(|(_, rank)| rank.is_some()) {
            if is_written { loan.writes(block) } else { loan.reads(block) }
        }
        (is_written && loan.has_doubles()).then(|| *blocks = Blocks::Listed(listed));
    } else if is_written {
        writes(loan, blocks)
    } else {
        reads(loan, blocks)
    }
}

fn reduces(loan: &mut Loan, Operands { input, output, .. }: &mut Operands) {
    if input.is_at(output) && (1..=input.count()).contains(&output.count()) {
        loan.writes_items(input, true);
        *output = input.slice(0, output.count());
    } else {
        loan.reads(&input.typed_buffer());
        loan.writes_items(output, true);
    }
}

macro_rules! lends {
    ($($($name:ident)|+ => |$this:ident, $comm:pat_param, $loan:pat_param| $body:expr;)*) => {$($(
        impl Lends for $name {
            fn lend(&mut self, $comm: &Communicator, $loan: &mut Loan) {
                let $this = self;
                $body
            }
        }
    )+)*};
}

lends! {
    Barrier => |_this, _, _| ();
    Bcast => |this, comm, loan| {
        if this.root.is_here(comm) { loan.reads(&this.data) } else { loan.writes(&mut this.data) }
    };
    Gather | Allgather => |this, _, loan| {
        this.mine.iter().for_each(|mine| loan.reads(mine));
        writes(loan, &mut this.all)
    };
    Scatter => |this, _, loan| {
        reads(loan, &this.0.all);
        this.0.mine.iter_mut().for_each(|mine| loan.writes(mine))
    };
    Alltoall => |this, _, loan| {
        this.data.iter().for_each(|data| reads(loan, data));
        writes(loan, &mut this.into)
    };
    Reduce | Allreduce | ReduceScatter | Scan | Exscan => |this, _, loan| reduces(loan, &mut this.0);
    NeighbourAllgather => |this, _, loan| {
        let neighbours = &this.topology.neighbours;
        neighbours.destinations.iter().any(Option::is_some).then(|| loan.reads(&this.mine));
        lend_to_neighbours(loan, &mut this.into, &neighbours.sources, true)
    };
    NeighbourAlltoall => |this, _, loan| {
        lend_to_neighbours(loan, &mut this.data, &this.topology.neighbours.destinations, false);
        lend_to_neighbours(loan, &mut this.into, &this.topology.neighbours.sources, true)
    };
}
