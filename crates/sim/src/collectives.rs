//! Collectives on known values. One that succeeds on a rank must give that rank the right result.

use datatype::{Operator, Primitive, Scratch};
use engine::collective::{self as op, Blocks, Collective, Operands, Shares};
use engine::{Comm, RequestId, Result};
use fastrand::Rng;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kind {
    Barrier,
    Bcast,
    Gather,
    Scatter,
    Allgather,
    Alltoall,
    Reduce,
    Allreduce,
    ReduceScatter,
    Scan,
}
use Kind::*;

pub const KINDS: [Kind; 10] =
    [Barrier, Bcast, Gather, Scatter, Allgather, Alltoall, Reduce, Allreduce, ReduceScatter, Scan];

/// A rank's input at a place.
fn value(rank: usize, place: usize) -> i64 {
    (rank as i64 + 1) * 1_000_003 + place as i64
}

/// The sum of the inputs of the first ranks.
fn sum(ranks: usize, place: usize) -> i64 {
    (ranks * (ranks + 1) / 2 * 1_000_003 + ranks * place) as i64
}

pub async fn any(comm: &Comm, mut script: Rng) -> Result<()> {
    let count = [1, 3, 200, 2500][script.usize(..4)];
    run(comm, KINDS[script.usize(..KINDS.len())], count, script.usize(..comm.size() as usize)).await
}

pub async fn run(comm: &Comm, kind: Kind, count: usize, root: usize) -> Result<()> {
    begin(comm, kind, count, root, Form::Awaited).await.map(Call::check)
}

#[derive(Clone, Copy)]
pub enum Form {
    Awaited,
    Blocking,
    Started,
}

impl Form {
    async fn of(self, comm: &Comm, operation: impl Collective + 'static) -> Result<Option<RequestId>> {
        match self {
            Self::Awaited => comm.later(operation).await.map(|_| None),
            Self::Blocking => comm.run("a collective", &operation).map(|()| None),
            Self::Started => Ok(Some(comm.start(operation))),
        }
    }
}

/// A collective that has ended, or will with its request.
pub struct Call {
    pub request: Option<RequestId>,
    kind: Kind,
    count: usize,
    /// This rank, the root, and the number of ranks.
    ranks: [usize; 3],
    /// The input and the output.
    memory: [Scratch; 2],
}

/// `count` is the number of 8-byte values: in each block, where there are blocks.
pub async fn begin(comm: &Comm, kind: Kind, count: usize, root: usize, form: Form) -> Result<Call> {
    let (me, size) = (comm.rank() as usize, comm.size() as usize);
    let blocks = |many: bool| count * if many { size } else { 1 };
    let given = blocks(matches!(kind, Alltoall | ReduceScatter) || (kind == Scatter && me == root));
    let taken = blocks(matches!(kind, Allgather | Alltoall) || (kind == Gather && me == root));
    let memory = [given, taken].map(|count| Scratch::new(count, &Primitive::Int64.into()));
    let [input, output] = memory.each_ref().map(|memory| memory.elements().clone());
    let values: Vec<_> = (0..given).map(|place| value(me, place)).collect();
    input.buffer().unpack(0, bytemuck::cast_slice(&values));
    drop(values);
    output.buffer().unpack(0, &vec![0; 8 * taken]);

    let [data, into] = [&input, &output].map(|all| Blocks::Regular { all: all.clone(), each: count });
    let (operands, at) = (
        Operands { input: input.clone(), output: output.clone(), op: Operator::Sum.into() },
        comm.root(root as i64)?,
    );
    let (mine, result) = (Some(input.buffer()), output.buffer());
    let request = match kind {
        Barrier => form.of(comm, op::Barrier).await,
        Bcast => {
            result.copy_from(&input.buffer());
            form.of(comm, op::Bcast { data: result, root: at }).await
        }
        Gather => form.of(comm, op::Gather { mine, all: into, root: at }).await,
        Scatter => form.of(comm, op::Scatter(op::Gather { mine: Some(result), all: data, root: at })).await,
        Allgather => form.of(comm, op::Allgather { mine, all: into }).await,
        Alltoall => form.of(comm, op::Alltoall { data: Some(data), into }).await,
        Reduce => form.of(comm, op::Reduce(operands, at)).await,
        Allreduce => form.of(comm, op::Allreduce(operands)).await,
        ReduceScatter => form.of(comm, op::ReduceScatter(operands, Shares::Equal(count))).await,
        Scan => form.of(comm, op::Scan(operands)).await,
    }?;
    Ok(Call { request, kind, count, ranks: [me, root, size], memory })
}

impl Call {
    pub fn check(self) {
        let Self { kind, count, ranks: [me, root, size], memory: [_, output], .. } = self;
        let expected = |place: usize| match kind {
            Barrier | Bcast => value(root, place),
            Gather | Allgather => value(place / count, place % count),
            Scatter => value(root, me * count + place),
            Alltoall => value(place / count, me * count + place % count),
            Reduce | Allreduce => sum(size, place),
            ReduceScatter => sum(size, me * count + place),
            Scan => sum(me + 1, place),
        };
        if kind != Barrier && (me == root || !matches!(kind, Gather | Reduce)) {
            let right: Vec<_> = (0..output.elements().count()).map(expected).collect();
            assert!(
                output.buffer().to_vec() == bytemuck::cast_slice::<_, u8>(&right),
                "{kind:?} of {count} is wrong on rank {me} of {size}"
            );
        }
    }
}
