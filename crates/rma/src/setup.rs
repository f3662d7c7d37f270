//! Making a window: finding the way to each rank's memory.

use std::hash::{BuildHasher, DefaultHasher, Hash, Hasher, RandomState};
use std::os::fd::AsFd;
use std::sync::{Arc, Mutex};

use datatype::Operator;
use engine::{Class, Comm, Error, Result};
use os::{Mapping, Span, handover};

use crate::control::Control;
use crate::inbox::INBOX;
use crate::visitors::Fabric;
use crate::window::{Flavour, Home, Part, Reach, Window};

/// Parts that start at multiples of this do not contend for cache lines.
const LINE_PAIR: usize = 128;

/// Where a rank's part of a window comes from.
#[derive(Debug, Clone, Copy)]
pub enum Memory {
    Given(Span),
    /// The alignment is a power of two.
    Allocate {
        len: usize,
        alignment: usize,
    },
    /// Mapped by all ranks, which must be on one host. With `packed`, each part follows the last, so
    /// only the first is aligned.
    Shared {
        len: usize,
        alignment: usize,
        packed: bool,
    },
    Dynamic,
}

/// What each rank tells the others, as words.
#[derive(Clone, Copy)]
struct Card {
    host: u64,
    pid: u32,
    len: usize,
    unit: usize,
    alignment: usize,
    packed: bool,
    /// A word of the rank's memory that holds `nonce`, for testing single copy. In containers `pid` may lead
    /// to another rank, or to the tester itself.
    probe: usize,
    nonce: u64,
    /// Whether its job forces a network, which a connected job need not.
    is_networked: bool,
}

fn no_memory(len: usize, cause: std::io::Error) -> Error {
    Error::new(Class::NoMem, format!("cannot map {len} bytes for the window: {cause}"))
}

fn all_agree(call: &'static str, comm: &Comm, mine: bool) -> Result<bool> {
    let mut all = [i64::from(mine)];
    comm.allreduce_values(call, &mut all, Operator::Min)?;
    Ok(all[0] == 1)
}

/// One segment of `len` bytes in all ranks, unless one of them cannot have it. It has no name, so
/// rank 0 hands the others its descriptor.
fn share(call: &'static str, comm: &Comm, len: usize) -> Result<Option<Mapping>> {
    let own = (comm.rank() == 0).then(|| os::SharedMemory::create(c"campion-window", len).ok()).flatten();
    let receiver = (comm.rank() != 0).then(handover::Receiver::open).and_then(|opened| opened.ok());
    let addresses = comm.allgather_values(call, receiver.as_ref().map_or([0; 2], |it| it.address))?;
    let send =
        |own: &os::SharedMemory| addresses[1..].iter().all(|&to| handover::send(own.as_fd(), to).is_ok());
    let mut is_sent = [u64::from(own.as_ref().is_some_and(send))];
    comm.bcast_values(call, &mut is_sent, 0)?;
    let received = receiver.and_then(handover::Receiver::take);
    let file = own.as_ref().map(AsFd::as_fd).or(received.as_ref().map(AsFd::as_fd));
    let mapping = file.filter(|_| is_sent == [1]).and_then(|file| Mapping::sized(file, len).ok());
    Ok(if all_agree(call, comm, mapping.is_some())? { mapping } else { None })
}

/// Where each allocated part, or else each inbox, starts after the controls, and where the last ends.
fn offsets(cards: &[Card], allocated: bool, alignment: usize) -> Option<Vec<usize>> {
    let packed = cards.iter().all(|card| card.packed);
    let (mut offsets, mut end) =
        (Vec::new(), (cards.len() * size_of::<Control>()).next_multiple_of(alignment));
    for card in cards {
        let start = end.checked_next_multiple_of(if packed { 1 } else { card.alignment.max(LINE_PAIR) })?;
        offsets.push(start);
        end = start.checked_add(if allocated { card.len } else { INBOX })?;
    }
    offsets.push(end);
    Some(offsets)
}

impl Window {
    /// Makes a window together with all ranks of `comm`.
    ///
    /// # Safety
    /// Given memory stays valid, for other ranks to read and write, until the window is freed or
    /// this rank has withdrawn.
    pub unsafe fn new(call: &'static str, comm: &Comm, memory: Memory, unit: usize) -> Result<Self> {
        if comm.remote_group().is_some() {
            return Err(Error::new(
                Class::Comm,
                "comm is an intercommunicator, and a window needs one group",
            ));
        }
        let (flavour, given, alignment, packed) = match memory {
            Memory::Given(span) => (Flavour::Create, span, 1, false),
            Memory::Allocate { len, alignment } => {
                (Flavour::Allocate, Span { address: 0, len }, alignment, false)
            }
            Memory::Shared { len, alignment, packed } => {
                (Flavour::Shared, Span { address: 0, len }, alignment, packed)
            }
            Memory::Dynamic => (Flavour::Dynamic, Span::default(), 1, false),
        };
        let (comm, allocated) = (comm.dup(call)?, matches!(flavour, Flavour::Allocate | Flavour::Shared));
        comm.set_name("a window");
        comm.mark_internal();
        let job = comm.engine().job();
        let mut hasher = DefaultHasher::new();
        job.host_name.hash(&mut hasher);
        let (host, nonce) = (hasher.finish(), Box::new(RandomState::new().hash_one(job.rank)));
        let probe = (&raw const *nonce).expose_provenance();
        let words = [
            host,
            std::process::id().into(),
            given.len as u64,
            unit as u64,
            alignment as u64,
            packed.into(),
            probe as u64,
            *nonce,
            (settings::TRANSPORT.text() != "auto").into(),
        ];
        let card = |[host, pid, len, unit, alignment, packed, probe, nonce, is_networked]: [u64; 9]| Card {
            host,
            pid: pid as u32,
            len: len as usize,
            unit: unit as usize,
            alignment: alignment as usize,
            packed: packed != 0,
            probe: probe as usize,
            nonce,
            is_networked: is_networked != 0,
        };
        let cards: Vec<Card> = comm.allgather_values(call, words)?.into_iter().map(card).collect();
        let rank = comm.rank() as usize;

        let mut together = cards.len() > 1 && cards.iter().all(|card| card.host == host);
        together &= flavour == Flavour::Shared || !cards.iter().any(|card| card.is_networked);
        if together && !allocated {
            let reaches = |card: &Card| {
                os::remote_memory::peek(card.pid, card.probe).is_ok_and(|word| word == card.nonce)
            };
            together = all_agree(call, &comm, settings::SINGLE_COPY.is_on() && cards.iter().all(reaches))?;
        }
        let too_large =
            || Error::new(Class::NoMem, "the window's parts add up to more than the address space");
        let alignment = cards.iter().map(|card| card.alignment).fold(os::memory::page_size(), usize::max);
        let mut starts = offsets(&cards, allocated, alignment).ok_or_else(too_large)?;
        let shared = if together { share(call, &comm, starts[cards.len()])? } else { None };
        let by_requests = shared.is_none() && cards.len() > 1;
        if by_requests && flavour == Flavour::Shared {
            let text = "the ranks cannot map one memory: it is too large, or they are not on one host; \
                        MPI_Comm_split_type with MPI_COMM_TYPE_SHARED groups those that are";
            return Err(Error::new(Class::RmaShared, text));
        }
        let inboxes = (shared.is_some() && !allocated).then_some(starts[0]);
        let own_len = alignment.saturating_add(if allocated { given.len } else { 0 });
        if shared.is_none() {
            starts[rank] = alignment;
        }
        let segment =
            shared.map_or_else(|| Mapping::private(own_len), Ok).and_then(|it| it.aligned(alignment));
        let segment = comm.all_succeed(call, segment.map_err(|cause| no_memory(own_len, cause)))?;
        // An empty part has a place only where parts follow each other.
        let is_packed = cards.iter().all(|card| card.packed);
        let mapped_at = |rank: usize| {
            if is_packed || cards[rank].len > 0 {
                segment.base().expose_provenance() + starts[rank]
            } else {
                0
            }
        };
        let own_address = if allocated { mapped_at(rank) } else { given.address };
        // No rank touches a part before the next step. A shared window that some ranks add nothing to is
        // usually one array, whose users should each get the pages that they touch first.
        let has_own_parts = flavour == Flavour::Allocate || cards.iter().all(|card| card.len > 0);
        if allocated
            && has_own_parts
            && !by_requests
            && let Some(node) = job.localities.node_to_ask_for(job.rank)
        {
            os::numa::prefer_node(Span { address: own_address, len: given.len }, node);
        }
        let own = Some(Span { address: own_address, len: given.len })
            .filter(|_| by_requests && flavour != Flavour::Dynamic);
        // SAFETY: as the caller promises; the registration ends when this rank leaves the window.
        let ([a, b, c, d], registration) =
            own.and_then(|own| unsafe { Fabric::offer(&comm, own) }).unwrap_or_default();
        let addresses = comm.allgather_values(call, [own_address as u64, a, b, c, d])?;
        let fabric = Fabric::agreed(addresses.iter().map(|&[_, pass @ ..]| pass), registration);
        let has_fabric_atomics = fabric.as_ref().is_some_and(|it| it.has_atomics);

        let part = |(other, card): (usize, &Card)| {
            let (reach, address) = match () {
                () if other == rank => (Reach::Mapped, own_address),
                () if by_requests => (Reach::Requests, addresses[other][0] as usize),
                () if allocated => (Reach::Mapped, mapped_at(other)),
                () => (Reach::Process(card.pid), addresses[other][0] as usize),
            };
            Part {
                memory: Span { address, len: card.len },
                unit: card.unit,
                reach,
                epoch: 0.into(),
                outstanding: Mutex::default(),
                found: Mutex::default(),
            }
        };
        let parts = cards.iter().enumerate().map(part).collect();
        let (attached, gathered, has_gathered, has_courier) = Default::default();
        let home = Arc::new(Home {
            comm,
            segment,
            inboxes,
            by_requests,
            fabric,
            flavour,
            attached,
            gathered,
            has_gathered,
            has_courier,
        });
        let server =
            Mutex::new(by_requests.then(|| home.comm.start_task(crate::server::serve(home.clone()))));
        let (epoch, locks, active, unfenced, next_tag, burst, courier) = Default::default();
        // In a job that survives deaths, each operation on a dead rank fails by itself.
        let gathers = (by_requests || inboxes.is_some()) && !home.comm.engine().job().survive;
        let is_watched =
            home.comm.engine().job().survive || home.comm.engine().is_watched() || has_fabric_atomics;
        let is_under_valgrind = os::valgrind::is_running();
        let window = Self {
            home,
            parts,
            is_fenced: false.into(),
            epoch,
            locks,
            active,
            unfenced,
            next_tag,
            is_watched,
            is_under_valgrind,
            server,
            gathers,
            burst,
            courier,
        };
        window.define_own_part();
        Ok(window)
    }
}
