//! Small operations on one target, written down so that they can travel and be done together.

use bytemuck::{Pod, Zeroable};
use datatype::{Buffer, Operator, Primitive};
use os::Span;

/// What an operation does to each of its runs. A put replaces, and a get fetches with no operation.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Effect {
    pub operator: Operator,
    pub primitive: Primitive,
    pub fetches: bool,
}

/// A record's start. Its data follows, unless the operator is `NoOp`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Header {
    address: u64,
    len: u32,
    effect: [u8; 4],
}

const HEADER: usize = size_of::<Header>();

/// One effect on one run of the target's memory.
pub(crate) struct Record<'a> {
    pub target: Span,
    pub effect: Effect,
    pub data: &'a [u8],
}

/// Records in the order of their operations.
#[derive(Default)]
pub(crate) struct Batch {
    pub records: Vec<u8>,
    /// Where the origin wants the fetched bytes.
    pub results: Vec<Span>,
    pub has_atomics: bool,
    /// The last record's offset and header.
    last: Option<(usize, Header)>,
    /// The bytes that the records reach in the target.
    reach: usize,
}

impl Batch {
    /// Adds an effect on one run, with the bytes of `data` from `offset` on. A run that continues the last is
    /// joined to it.
    #[inline]
    pub fn push(&mut self, effect: Effect, target: Span, data: &Buffer, offset: usize) {
        let code = [effect.operator as u8, effect.primitive as u8, effect.fetches.into(), 0];
        let (address, len) = (target.address as u64, target.len as u32);
        match &mut self.last {
            Some((at, last)) if last.effect == code && last.address + u64::from(last.len) == address => {
                last.len += len;
                self.records[*at..*at + HEADER].copy_from_slice(bytemuck::bytes_of(last));
            }
            last => {
                let (_, header) = last.insert((self.records.len(), Header { address, len, effect: code }));
                self.records.extend_from_slice(bytemuck::bytes_of(header));
            }
        }
        self.reach += target.len;
        if effect.operator != Operator::NoOp {
            let end = self.records.len();
            self.records.reserve(target.len);
            // SAFETY: the room is reserved, and is filled before it counts as length.
            unsafe {
                data.pack_raw(offset, self.records.as_mut_ptr().add(end), target.len);
                self.records.set_len(end + target.len);
            }
        }
    }

    /// Says where the bytes go that the last record has fetched.
    #[inline]
    pub fn push_result(&mut self, result: Span) {
        match self.results.last_mut() {
            Some(last) if last.address + last.len == result.address => last.len += result.len,
            _ => self.results.push(result),
        }
    }

    /// A bound on the memory that it takes to hold this or to deliver it.
    #[inline]
    pub fn weight(&self) -> usize {
        self.records.len().max(self.reach) + size_of_val(&self.results[..])
    }

    /// # Safety
    /// The results' memory is lent for this.
    pub unsafe fn store_results(&self, mut fetched: &[u8]) {
        for result in &self.results {
            let bytes = fetched.split_off(..result.len).expect("each result has been fetched");
            // SAFETY: passed on to the caller.
            unsafe { (result.address as *mut u8).copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        }
    }

    pub fn clear(&mut self) {
        self.records.clear();
        self.results.clear();
        (self.has_atomics, self.last, self.reach) = (false, None, 0);
    }
}

/// The records of one batch, or of several in a row.
pub(crate) fn records(mut bytes: &[u8]) -> impl Iterator<Item = Record<'_>> {
    std::iter::from_fn(move || {
        let Header { address, len, effect: [operator, primitive, fetches, _] } =
            bytemuck::pod_read_unaligned(bytes.split_off(..HEADER)?);
        let effect = Effect {
            operator: *Operator::ALL.get(usize::from(operator))?,
            primitive: *Primitive::ALL.get(usize::from(primitive))?,
            fetches: fetches != 0,
        };
        let target = Span { address: address as usize, len: len as usize };
        let data = bytes.split_off(..if effect.operator == Operator::NoOp { 0 } else { target.len })?;
        Some(Record { target, effect, data })
    })
}

impl Record<'_> {
    /// Does it to the target's bytes, or a copy of them, at `address`. What it fetches is appended to `fetched`.
    ///
    /// # Safety
    /// `address` is valid for the target's length, and is lent for this.
    #[inline]
    pub unsafe fn apply(&self, address: usize, fetched: &mut Vec<u8>) {
        let (target, len) = (address as *mut u8, self.target.len);
        // SAFETY: passed on to the caller. The data is only read.
        unsafe {
            if self.effect.fetches {
                fetched.extend_from_slice(std::slice::from_raw_parts(target, len));
            }
            match self.effect.operator {
                Operator::NoOp => {}
                Operator::Replace => target.copy_from_nonoverlapping(self.data.as_ptr(), len),
                operator => {
                    let [data, target] =
                        [self.data.as_ptr().cast_mut(), target].map(|at| Buffer::bytes(at, len));
                    operator.combine(self.effect.primitive, &data, &target, &target);
                }
            }
        }
    }
}
