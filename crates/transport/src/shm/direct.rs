//! Direct access to another rank's buffer: by single copy, in pieces that either rank takes when it is there, or
//! in place, if the bytes lie on the sender's stage.

use std::collections::VecDeque;
use std::ops::Range;

use os::remote_memory::{self, Direction};

use super::*;

const PIECE_SIZES: Range<usize> = 16 << 10..512 << 10;
/// A ticket's first word is the serial number and index of the sender's cursor, or one of these.
const NO_CURSOR: u64 = 0;
const ON_STAGE: u64 = u64::MAX;

/// One rank's part in a single copy.
pub struct Transfer {
    /// The caller's name for it.
    pub token: u64,
    pub peer: usize,
    pub direction: Direction,
    pub len: usize,
    pub local: Spans,
    /// The peer's memory, and the cursor if both ranks take pieces.
    pub ticket: Ticket,
    pub is_shared: bool,
}

struct Active {
    transfer: Transfer,
    pid: u32,
    remote: Spans,
    pieces_taken: usize,
}

/// A piece of a single copy, which needs no lock.
pub struct Piece {
    pub token: u64,
    pub peer: usize,
    pub bytes: Range<usize>,
    direction: Direction,
    pid: u32,
    local: Spans,
    remote: Spans,
}

impl Piece {
    /// Says whether the kernel allowed it.
    ///
    /// # Safety
    /// Neither rank's request is done before it has been told of these bytes.
    pub unsafe fn copy(&self) -> bool {
        // SAFETY: so both buffers are still lent.
        unsafe { remote_memory::copy(self.direction, self.pid, &self.local, &self.remote) }.is_ok()
    }
}

pub struct Direct {
    segment: Arc<Segment>,
    node_table: NodeTable,
    me: usize,
    /// The private word that peers read to test single copy; `None` when that is turned off.
    probe: Option<Box<u64>>,
    /// For each rank, once tested: the pid through which its memory can be reached.
    pids: Vec<Option<Option<u32>>>,
    free_cursors: Vec<u32>,
    cursor_serial: u32,
    /// Reads, which come first, and writes.
    active: [VecDeque<Active>; 2],
    pub is_stage_taken: bool,
}

fn encode(first: u64, spans: &[Span]) -> Ticket {
    let spans = spans.iter().flat_map(|span| [span.address as u64, span.len as u64]);
    [first].into_iter().chain(spans).flat_map(u64::to_ne_bytes).collect()
}

fn first_word(ticket: &[u8]) -> u64 {
    ticket.first_chunk().copied().map_or(NO_CURSOR, u64::from_ne_bytes)
}

fn spans_of(ticket: &[u8]) -> Spans {
    let span = |[address, len]: [u64; 2]| Span { address: address as usize, len: len as usize };
    ticket.get(8..).unwrap_or_default().chunks_exact(16).map(bytemuck::pod_read_unaligned).map(span).collect()
}

impl Direct {
    /// `nonce` is a value that only this job's ranks hold. Without one there is no single copy.
    pub fn new(segment: Arc<Segment>, node_table: NodeTable, me: usize, nonce: Option<u64>) -> Self {
        let probe = nonce.map(|nonce| Box::new(nonce ^ me as u64));
        if let Some(word) = &probe {
            let front = segment.front(me);
            front.probe_value.store(**word, Ordering::Relaxed);
            front.probe_address.store((&raw const **word).expose_provenance() as u64, Ordering::Release);
        }
        Self {
            pids: vec![None; segment.ranks],
            segment,
            node_table,
            me,
            probe,
            free_cursors: (0..CURSORS as u32).rev().collect(),
            cursor_serial: 0,
            active: Default::default(),
            is_stage_taken: false,
        }
    }

    /// Reading a known word tests the kernel's permission, and tells a pid of another namespace from the rank's own.
    fn pid_of(&mut self, rank: usize) -> Option<u32> {
        *self.pids[rank].get_or_insert_with(|| {
            let front = self.segment.front(rank);
            let address = front.probe_address.load(Ordering::Acquire) as usize;
            let pid = self.node_table.local_ranks()[rank].pid.load(Ordering::Relaxed);
            let expected = front.probe_value.load(Ordering::Relaxed);
            (self.probe.is_some() && address != 0 && remote_memory::peek(pid, address).ok()? == expected)
                .then_some(pid)
        })
    }

    /// For a rank whose memory the kernel has refused.
    pub fn forbid(&mut self, rank: usize) {
        self.pids[rank] = Some(None);
    }

    /// This rank's [`STAGE`] bytes, which the others read in place.
    pub fn stage(&self) -> *mut u8 {
        self.segment.stage(self.me)
    }

    /// Whether memory starts on this rank's stage.
    pub fn is_on_stage(&self, start: Option<*mut u8>) -> bool {
        self.is_stage_taken
            && start.is_some_and(|start| start.addr().wrapping_sub(self.stage().addr()) < STAGE)
    }

    /// Lets the host's other ranks read `spans`, until [`Self::withdraw`].
    pub fn expose(&mut self, spans: &[Span]) -> Option<Ticket> {
        if let [Span { address, len }] = *spans
            && self.is_on_stage(Some(address as *mut u8))
        {
            return Some(encode(ON_STAGE, &[Span { address: address - self.stage().addr(), len }]));
        }
        self.probe.as_ref()?;
        let cursor = self.free_cursors.pop().map_or(NO_CURSOR, |index| {
            self.cursor_serial = self.cursor_serial.checked_add(1).unwrap_or(1);
            u64::from(self.cursor_serial) << 32 | u64::from(index)
        });
        self.cursor(self.me, cursor).inspect(Cursor::reset);
        Some(encode(cursor, spans))
    }

    pub fn withdraw(&mut self, ticket: &[u8]) {
        let cursor = first_word(ticket);
        self.free_cursors.extend((![NO_CURSOR, ON_STAGE].contains(&cursor)).then_some(cursor as u32));
    }

    /// A word of a rank's that holds the name of a frame until its receiver reads it or its sender recalls it.
    pub fn seal(&self, sender: usize, number: usize) -> &AtomicU64 {
        &self.segment.front(sender).seals[number % SEALS]
    }

    /// Whether this rank has buffers of its own exposed, and so a busy peer.
    pub fn is_sending(&self) -> bool {
        self.free_cursors.len() < CURSORS
    }

    fn cursor(&self, owner: usize, name: u64) -> Option<Cursor<'_>> {
        let word = &self.segment.front(owner).cursors[name as u32 as usize % CURSORS];
        (name != NO_CURSOR).then_some(Cursor { word, serial: (name >> 32) as u32 })
    }

    /// The bytes that a ticket names, if they lie on the stage of the rank that gave it.
    ///
    /// # Safety
    /// That rank's send is not done while they are borrowed.
    pub unsafe fn staged(&self, owner: usize, ticket: &[u8]) -> Option<&[u8]> {
        let Span { address, len } = *spans_of(ticket).first().filter(|_| first_word(ticket) == ON_STAGE)?;
        assert!(address <= STAGE && len <= STAGE - address, "a message runs off its sender's stage");
        // SAFETY: the bytes are on the stage, and stay as they are until the send is done.
        Some(unsafe { std::slice::from_raw_parts(self.segment.stage(owner).add(address), len) })
    }

    /// The ticket with which the giver of `theirs` can take pieces too, if it has a cursor for that.
    pub fn invitation(theirs: &[u8], spans: &[Span]) -> Option<Ticket> {
        Some(first_word(theirs)).filter(|&cursor| cursor != NO_CURSOR).map(|cursor| encode(cursor, spans))
    }

    /// Says no if the peer's memory cannot be reached.
    pub fn start(&mut self, transfer: Transfer) -> bool {
        let Some(pid) = self.pid_of(transfer.peer) else { return false };
        let queue = &mut self.active[usize::from(transfer.direction == Direction::Write)];
        queue.push_back(Active { remote: spans_of(&transfer.ticket), transfer, pid, pieces_taken: 0 });
        true
    }

    pub fn has_pieces(&self) -> bool {
        !(self.active[0].is_empty() && self.active[1].is_empty())
    }

    /// Claims the next piece of a transfer that `is_wanted`, by its token.
    pub fn next_piece(&mut self, is_wanted: impl Fn(u64) -> bool) -> Option<Piece> {
        for queue in 0..self.active.len() {
            while let Some(active) = self.active[queue].front() {
                if let Some(piece) = is_wanted(active.transfer.token).then(|| self.claim(active)).flatten() {
                    self.active[queue][0].pieces_taken += 1;
                    return Some(piece);
                }
                self.active[queue].pop_front();
            }
        }
        None
    }

    fn claim(&self, active: &Active) -> Option<Piece> {
        let &Transfer { token, peer, direction, len, is_shared, .. } = &active.transfer;
        let share = len.div_ceil(1 + usize::from(is_shared)).next_multiple_of(4096);
        let size = share.clamp(PIECE_SIZES.start, PIECE_SIZES.end).max(len.div_ceil(PIECE_LIMIT));
        let number = if is_shared {
            let sender = if direction == Direction::Read { peer } else { self.me };
            self.cursor(sender, first_word(&active.transfer.ticket))?
                .claim(self.me < peer, len.div_ceil(size))?
        } else {
            Some(active.pieces_taken).filter(|&number| number < len.div_ceil(size))?
        };
        let bytes = number * size..len.min((number + 1) * size);
        let [local, remote] =
            [&active.transfer.local, &active.remote].map(|it| window(it, bytes.start, bytes.len()));
        Some(Piece { token, peer, bytes, direction, pid: active.pid, local, remote })
    }
}
