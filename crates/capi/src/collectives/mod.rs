//! Collective communication. Each operation reads its arguments once, for all three of its forms.

pub(crate) mod checked;
pub mod movement;
pub mod reductions;

use crate::args::fortran_array::{FortranArray, elements_in, touched};
use crate::comm::Communicator;
use crate::datatypes::Type;
use crate::prelude::*;
use datatype::{Buffer, Elements};
use engine::collective::{Blocks, Root};

/// Defines the blocking, non-blocking and persistent form of each operation. It is given the arguments that
/// come before the communicator, and a body that makes an `engine::collective::Collective` of them.
macro_rules! collectives {
    ($(
        fn $blocking:ident, fn $nonblocking:ident, fn $persistent:ident
        ($($argument:ident: $type:ty),*; $comm:ident) $body:block
    )*) => {$(
        pub fn $blocking($($argument: $type,)* $comm: Ref<Communicator>) -> Result {
            let mut operation = $body;
            if crate::check::is_on() {
                crate::collectives::checked::blocking(stringify!($blocking), &$comm, &mut operation)?;
            }
            Ok($comm.run(stringify!($blocking), &operation)?)
        }

        pub fn $nonblocking($($argument: $type,)* $comm: Ref<Communicator>, request: Out) -> Result {
            let (call, mut operation) = (stringify!($nonblocking), $body);
            match crate::collectives::checked::pending(call, &$comm, &mut operation)? {
                Some(loan) => crate::requests::give_lending(loan, request, || Ok($comm.start_as(call, operation))),
                None => crate::requests::give($comm.start_as(call, operation), request),
            }
        }

        pub fn $persistent(
            $($argument: $type,)*
            $comm: Ref<Communicator>,
            _hints: Option<Ref<crate::info::Info>>,
            request: Out,
        ) -> Result {
            let (call, mut operation) = (stringify!($persistent), $body);
            let loan = crate::collectives::checked::pending(call, &$comm, &mut operation)?;
            let operation = $comm.persistent_as(call, operation);
            let start = move || Ok(operation.start());
            match loan {
                Some(loan) => crate::requests::persistent_lending(loan, $comm.id(), start, request),
                None => crate::requests::persistent($comm.id(), start, request),
            }
        }
    )*};
}
pub(crate) use collectives;

#[inline]
fn root_of(comm: &Communicator, root: c_int) -> Result<Root> {
    match comm.local_side() {
        Some(_) if root == ABI.MPI_ROOT => Ok(Root::HERE),
        Some(_) if root == ABI.MPI_PROC_NULL => Ok(Root::BESIDE),
        _ => Ok(comm.root(root.into())?),
    }
}

#[inline]
fn is_in_place(comm: &Communicator, buf: Address) -> Result<bool> {
    if buf.0 == ABI.MPI_IN_PLACE && comm.local_side().is_some() {
        fail!(Buffer, "the buffer is MPI_IN_PLACE, which is not allowed on an intercommunicator");
    }
    Ok(buf.0 == ABI.MPI_IN_PLACE)
}

#[cold]
fn refuse_alias<T>() -> Result<T> {
    fail!(Buffer, "sendbuf and recvbuf are the same memory; to work in place, pass MPI_IN_PLACE")
}

/// The commonest overlap of the two buffers, which is also the only one that is cheap to find.
#[inline]
fn check_apart(one: &Buffer, other: &Buffer) -> Result {
    let start = |it: &Buffer| it.contiguous().map(<*mut u8>::addr).or_else(|| start_of_typed(it));
    let same = start(one).is_some_and(|first| Some(first) == start(other));
    if same && !one.is_empty() && !other.is_empty() { refuse_alias() } else { Ok(()) }
}

/// In check mode a buffer that is one run remembers its datatype too.
#[cold]
fn start_of_typed(buffer: &Buffer) -> Option<usize> {
    buffer.datatype().filter(|it| it.is_contiguous())?;
    Some(buffer.runs(0, buffer.len()).next()?.address)
}

/// The arguments that describe a buffer with a block for each peer. They are checked only where they count.
pub(crate) enum Layout {
    Regular(Address, i64, Lazy<Type>),
    /// Counts, and displacements in extents.
    Varying(Address, Array, Array, Lazy<Type>),
    /// Counts, displacements in bytes, and types.
    Typed(Address, Array, Array, Array),
}

impl Layout {
    #[inline]
    fn address(&self) -> Address {
        let (Self::Regular(buf, ..) | Self::Varying(buf, ..) | Self::Typed(buf, ..)) = self;
        *buf
    }

    #[inline(always)]
    pub fn blocks(&self, peers: usize) -> Result<Blocks> {
        match *self {
            Self::Regular(buf, each, ref datatype) => {
                let each = count(each, "the count of a block")?;
                let all =
                    datatype.get()?.elements(buf, each.saturating_mul(peers).min(isize::MAX as usize))?;
                Ok(Blocks::Regular { all, each })
            }
            Self::Varying(buf, counts, displacements, ref datatype) => {
                let datatype = datatype.get()?;
                listed(buf, counts.counts(peers)?, displacements, datatype.committed()?.extent(), |_| {
                    Ok(datatype)
                })
            }
            Self::Typed(buf, counts, displacements, types) => {
                listed(buf, counts.counts(peers)?, displacements, 1, |peer| types.object(peer))
            }
        }
    }

    /// What stands for the blocks on a rank that does not use them.
    fn unused(&self) -> Blocks {
        match self {
            Self::Regular(..) => Blocks::Regular { all: Elements::empty(), each: 0 },
            _ => Blocks::Listed(Vec::new()),
        }
    }
}

#[inline(never)]
fn listed(
    buf: Address,
    counts: Vec<usize>,
    displacements: Array,
    unit: isize,
    type_of: impl Fn(usize) -> Result<Ref<Type>>,
) -> Result<Blocks> {
    if let Some(array) = counts.iter().any(|&count| count > 0).then(|| buf.fortran_array()).flatten() {
        return listed_in_section(array, &counts, displacements, unit, &type_of);
    }
    let mut blocks = Vec::with_capacity(counts.len());
    for (peer, displacement) in displacements.slice(counts.len())?.iter().enumerate() {
        // Adding to MPI_IN_PLACE would hide it from the check.
        let offset =
            if buf.0 == ABI.MPI_IN_PLACE { 0 } else { displacement.get::<isize>().wrapping_mul(unit) };
        blocks.push(match counts[peer] {
            0 => Buffer::empty(),
            count => type_of(peer)?.block(Address(buf.0.wrapping_add_signed(offset)), count)?,
        });
    }
    Ok(Blocks::Listed(blocks))
}

#[cold]
fn listed_in_section(
    array: FortranArray,
    counts: &[usize],
    displacements: Array,
    unit: isize,
    type_of: &dyn Fn(usize) -> Result<Ref<Type>>,
) -> Result<Blocks> {
    let mut used = Vec::new();
    for (peer, displacement) in displacements.slice(counts.len())?.iter().enumerate() {
        if counts[peer] > 0 && type_of(peer)?.bytes(counts[peer])? > 0 {
            used.push((peer, displacement.get::<isize>().saturating_mul(unit), type_of(peer)?));
        }
    }
    let mut blocks = vec![Buffer::empty(); counts.len()];
    let ends =
        used.iter().map(|(peer, at, datatype)| (touched(*at, counts[*peer], datatype.map()).end, datatype));
    if let Some((reach, last)) = ends.max_by_key(|&(end, _)| end) {
        let section = array.section(reach as usize, last.map())?;
        for &(peer, at, datatype) in &used {
            blocks[peer] = elements_in(&section, at, counts[peer], datatype.map())?.buffer();
        }
    }
    Ok(Blocks::Listed(blocks))
}
