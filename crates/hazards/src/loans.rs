//! The buffers that a program lends to an operation. None that is written may overlap another, and none may change
//! until the program has completed the operation.
//!
//! A pending operation writes into a double, which is copied out on completion. So any change to the buffer
//! itself is the program's, whenever the data has arrived.

use std::fmt;
use std::hash::Hasher;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use callers::Place;
use datatype::{Buffer, Elements, Scratch};
use engine::Comm;
use engine::check::Mistake;
use os::{Span, valgrind};
use rustc_hash::FxHasher;

use crate::fit::Claim;
use crate::footprint::Footprint;
use crate::index::Index;
use crate::memory::is_mapped;
use crate::report::{is_suppressed, report};
use crate::windows::timeline;

/// Longer buffers are written directly, so that a job still fits its memory.
const LONGEST_DOUBLE: usize = 16 << 20;
/// So are all, while the doubles take so much.
const MOST_DOUBLED: usize = 256 << 20;
const PIECE: usize = 4096;
/// A receive's buffer may be far longer than its message, so only so many pieces of it are hashed.
const MOST_PIECES_WRITTEN: usize = 64;
/// A buffer is compared with so many of those that it is interleaved with.
const MOST_NEIGHBOURS: usize = 64;
/// From this length on, freeing a buffer may unmap it.
const LEAST_UNMAPPED: usize = 128 << 10;

/// How long an operation has its buffers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Term {
    /// Until the call returns.
    Call,
    /// Until the program completes it.
    Pending,
}

#[derive(Clone, Copy)]
struct Borrower {
    call: &'static str,
    /// "to" or "from", and a rank.
    peer: Option<(&'static str, u32)>,
    place: Place,
}

impl fmt::Display for Borrower {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.call)?;
        self.peer.map_or(Ok(()), |(way, rank)| write!(f, " {way} rank {rank}"))
    }
}

struct Part {
    buffer: Buffer,
    footprint: Arc<Footprint>,
    is_written: bool,
    double: Option<(Buffer, Scratch)>,
}

static DOUBLED: AtomicUsize = AtomicUsize::new(0);

impl Drop for Part {
    fn drop(&mut self) {
        DOUBLED.fetch_sub(self.doubled(), Relaxed);
    }
}

impl Part {
    fn doubled(&self) -> usize {
        self.double.as_ref().map_or(0, |(double, _)| double.len())
    }

    /// `None` if a change would not show that the program has made it.
    fn digest(&self) -> Option<u64> {
        let (len, pieces) = (self.buffer.len(), self.buffer.len().div_ceil(PIECE));
        let step = match self.is_written {
            true => self.double.as_ref().map(|_| pieces.div_ceil(MOST_PIECES_WRITTEN))?,
            false => 1,
        };
        let (mut hasher, mut piece) = (FxHasher::default(), [0; PIECE]);
        for offset in (0..pieces - 1).step_by(step).chain([pieces - 1]).map(|at| at * PIECE) {
            let piece = &mut piece[..PIECE.min(len - offset)];
            self.buffer.pack(offset, piece);
            valgrind::define(Span { address: piece.as_mut_ptr().expose_provenance(), len: piece.len() });
            hasher.write(piece);
        }
        Some(hasher.finish())
    }

    fn is_gone(&self) -> bool {
        let is_long = |run: &Range<usize>| run.len() >= LEAST_UNMAPPED;
        self.footprint.runs().next().filter(is_long).is_some_and(|run| !is_mapped(&run))
    }
}

struct Entry {
    borrower: Borrower,
    number: u64,
    footprint: Arc<Footprint>,
}

/// The buffers of all pending operations.
struct Register {
    /// Those that are read, and those that are written.
    indexes: [Index<Entry>; 2],
    numbered: u64,
}

static REGISTER: Mutex<Register> =
    Mutex::new(Register { indexes: [Index::new(), Index::new()], numbered: 0 });

impl Register {
    /// Numbers a loan's parts from the first number that it returns, and gives an entry that one of them clashes with.
    fn enter(&mut self, loan: &Loan) -> (u64, Option<(Borrower, u64)>) {
        let (first, mut clash) = (self.numbered, None);
        for Part { footprint, is_written, .. } in &loan.parts {
            let (hull, number) = (footprint.hull(), self.numbered);
            let rivals = self.indexes[usize::from(!is_written)..].iter();
            let mut near = rivals.flat_map(|index| index.meeting(&hull).take(MOST_NEIGHBOURS));
            clash = clash
                .or_else(|| near.find(|it| it.footprint.meets(footprint)).map(|it| (it.borrower, it.number)));
            drop(near);
            let entry = Entry { borrower: loan.borrower, number, footprint: footprint.clone() };
            self.indexes[usize::from(*is_written)].insert(&hull, number, entry);
            self.numbered += 1;
        }
        (first, clash)
    }

    fn strike(&mut self, loan: &Loan, first: u64) {
        for (number, part) in (first..).zip(&loan.parts) {
            self.indexes[usize::from(part.is_written)].remove(&part.footprint.hull(), number);
        }
    }
}

struct Begun {
    first_number: u64,
    digests: Vec<Option<u64>>,
}

/// One operation's buffers. That of a persistent request begins and ends many times.
pub struct Loan {
    borrower: Borrower,
    term: Term,
    parts: Vec<Part>,
    /// It is a receive, whose status says how much it has written.
    is_receive: bool,
    is_readable: bool,
    /// The next buffer's datatype, even if derived, has not been built from the addresses of several objects.
    pub is_array: bool,
    begun: Mutex<Option<Begun>>,
}

impl Loan {
    pub fn new(call: &'static str, peer: Option<(&'static str, u32)>, term: Term) -> Self {
        let place = if term == Term::Pending { Place::here() } else { Place::default() };
        let borrower = Borrower { call, peer, place };
        let (parts, begun) = Default::default();
        Self { borrower, term, parts, is_receive: false, is_readable: true, is_array: false, begun }
    }

    /// Reports a buffer that does not fit its memory, and says whether it can be touched.
    fn examine(&self, buffer: &Buffer) -> bool {
        let Some((base, count, datatype)) = buffer.items() else { return true };
        let is_array = self.is_array || datatype.as_predefined().is_some();
        Claim { call: self.borrower.call, base, count, datatype, is_array }.examine()
    }

    /// Says no if the operation would crash in reading.
    pub fn is_readable(&self) -> bool {
        self.is_readable
    }

    fn add(&mut self, buffer: Buffer, is_written: bool, double: Option<(Buffer, Scratch)>) {
        let footprint = Footprint::new(buffer.strides()).map(Arc::new);
        let buffer = if self.is_receive { buffer } else { buffer.untyped() };
        let part = footprint.map(|footprint| Part { buffer, footprint, is_written, double });
        self.parts.extend(part.inspect(|part| _ = DOUBLED.fetch_add(part.doubled(), Relaxed)));
    }

    fn doubles(&self, len: usize) -> bool {
        self.term == Term::Pending
            && (1..=LONGEST_DOUBLE).contains(&len)
            && DOUBLED.load(Relaxed) < MOST_DOUBLED
    }

    pub fn reads(&mut self, buffer: &Buffer) {
        if self.examine(buffer) { self.add(buffer.clone(), false, None) } else { self.is_readable = false }
    }

    /// For an operation that must have the program's own buffer.
    pub fn writes_directly(&mut self, buffer: &Buffer) {
        self.examine(buffer).then(|| self.add(buffer.clone(), true, None));
    }

    /// Leaves in `buffer` what the operation is to write to, which lives as long as this loan.
    pub fn writes(&mut self, buffer: &mut Buffer) {
        if !self.examine(buffer) {
            return;
        }
        let (own, double) = (buffer.clone(), self.doubles(buffer.len()).then(|| buffer.packed_room()));
        double.iter().for_each(|(double, _)| *buffer = double.clone());
        self.add(own, true, double);
    }

    /// As [`Self::writes`], for the one buffer of a receive.
    pub fn receives(&mut self, buffer: &mut Buffer) {
        self.is_receive = true;
        self.writes(buffer);
    }

    /// As [`Self::writes`]. Only items that are `reduced` need to keep their layout.
    pub fn writes_items(&mut self, items: &mut Elements, reduced: bool) {
        if !self.examine(&items.typed_buffer()) {
            return;
        }
        let datatype = if reduced { items.datatype().clone() } else { items.datatype().packed() };
        let room = datatype.footprint(items.count()).filter(|it| items.size() > 0 && self.doubles(it.len()));
        let (own, double) = (items.buffer(), room.map(|_| Scratch::new(items.count(), &datatype)));
        double.iter().for_each(|double| *items = double.elements().clone());
        self.add(own, true, double.map(|double| (double.buffer(), double)));
    }

    pub fn call(&self) -> &'static str {
        self.borrower.call
    }

    /// Each with whether it is written.
    pub(crate) fn footprints(&self) -> impl Iterator<Item = (&Footprint, bool)> + Clone {
        self.parts.iter().map(|part| (&*part.footprint, part.is_written))
    }

    pub fn has_doubles(&self) -> bool {
        self.parts.iter().any(|part| part.double.is_some())
    }

    /// The program's buffer, if this is a receive into a double.
    pub fn receives_for(&self) -> Option<&Buffer> {
        self.parts.first().filter(|part| self.is_receive && part.double.is_some()).map(|part| &part.buffer)
    }

    pub(crate) fn is_pending(&self) -> bool {
        self.term == Term::Pending
    }

    /// Just before a message or a non-blocking collective starts.
    pub fn begin(&self) {
        self.begin_access();
        timeline::converse();
        timeline::touch(self.call(), self.footprints());
    }

    /// Just before a blocking collective.
    pub fn begin_collective(&self, comm: &Comm) {
        self.begin_access();
        timeline::meet(comm);
    }

    /// Just before a one-sided operation, which its window is told of afterwards.
    pub fn begin_access(&self) {
        let mut register = REGISTER.lock().unwrap();
        let (first_number, clash) = register.enter(self);
        if self.term == Term::Call {
            register.strike(self, first_number);
        }
        drop(register);
        let own = self.borrower;
        let text = match clash {
            Some((_, number)) if number >= first_number => Some(format!("two buffers of {own} overlap")),
            Some((other, _)) if is_suppressed(other.place, Mistake::BufferOverlap) => None,
            Some((other, _)) => Some(format!(
                "the buffer of {own} overlaps that of {other}{}, which is not completed",
                other.place
            )),
            None => {
                (self.footprints().any(|(footprint, is_written)| is_written && footprint.overlaps_itself()))
                    .then(|| format!("the datatype of {own} overlaps itself"))
            }
        };
        text.into_iter().for_each(|text| report(Mistake::BufferOverlap, text));
        if self.term == Term::Pending {
            for part in self.parts.iter().filter(|_| !self.is_receive) {
                part.double.as_ref().map(|(double, _)| double.untyped().copy_from(&part.buffer));
            }
            let digests = self.parts.iter().map(Part::digest).collect();
            *self.begun.lock().unwrap() = Some(Begun { first_number, digests });
        }
    }

    /// For an operation that has not started after all, or that the program gives up.
    pub fn abandon(&self) {
        let begun = self.begun.lock().unwrap().take();
        begun.inspect(|begun| REGISTER.lock().unwrap().strike(self, begun.first_number));
    }

    /// For an operation that writes to doubles, and whose request is freed. A window ends the loans of its
    /// operations. A collective's must not be freed, and keeps its doubles for ever.
    pub fn leave_running(self: &Arc<Self>) {
        if self.borrower.peer.is_none() {
            self.abandon();
            std::mem::forget(self.clone());
        }
    }

    /// That of the first buffer, while the loan lasts.
    pub(crate) fn digest(&self) -> Option<u64> {
        *self.begun.lock().unwrap().as_ref()?.digests.first()?
    }

    pub(crate) fn has_ended(&self) -> bool {
        self.begun.lock().unwrap().is_none()
    }

    /// Gives the program its buffers back, unless it has them already. A receive has got `received` bytes.
    pub fn end(&self, completion: &str, received: usize) {
        // Another thread that completes the same operation must wait for its data.
        let mut state = self.begun.lock().unwrap();
        let Some(Begun { first_number, digests }) = state.take() else { return };
        REGISTER.lock().unwrap().strike(self, first_number);
        let mut fate = None;
        for (part, digest) in self.parts.iter().zip(digests) {
            if part.is_gone() {
                fate = Some((Mistake::BufferFreed, "freed"));
                continue;
            }
            fate = fate.or((part.digest() != digest).then_some((Mistake::BufferChanged, "changed")));
            let len = if self.is_receive { received } else { usize::MAX };
            part.double
                .as_ref()
                .map(|(double, _)| part.buffer.untyped().copy_from(&double.untyped().truncated(len)));
        }
        drop(state);
        if let Some((mistake, fate)) = fate {
            let (own, place) = (self.borrower, self.borrower.place);
            report(
                mistake,
                format!("the buffer of {own}{place} was {fate} before {completion} completed it"),
            );
        }
    }
}
