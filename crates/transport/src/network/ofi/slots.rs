//! Operations that the provider is working on, in memory that never moves.

use std::cell::UnsafeCell;

use os::Span;

use super::fabric::{Access, Code, Context, Endpoint, Post, Region};
use super::wire::PACKET_LIMIT;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Free,
    Receive,
    Send { peer: u32 },
    Read { peer: u32, token: u32 },
}

/// The provider's scratch space, and the way back from it to the slot.
#[repr(C)]
struct Tag {
    context: UnsafeCell<Context>,
    index: u32,
}

pub struct Slot {
    pub purpose: Purpose,
    tag: std::rc::Rc<Tag>,
    /// Declared before the packet, which must outlive it.
    region: Option<Region>,
    /// Empty in a slot for reads.
    pub packet: Vec<u8>,
}

impl Slot {
    pub fn context(&self) -> *mut Context {
        std::rc::Rc::as_ptr(&self.tag).cast_mut().cast()
    }

    /// The first `len` bytes of the packet.
    pub fn post(&mut self, len: usize) -> Post<'_> {
        let span = Span { address: self.packet.as_mut_ptr() as usize, len };
        Post { span, region: self.region.as_ref(), context: self.context() }
    }
}

#[derive(Default)]
pub struct Slots {
    all: Vec<Slot>,
    /// The free ones without a packet, and with one.
    free: [Vec<u32>; 2],
    /// Sends and reads under way.
    pub transmits: usize,
}

impl Slots {
    pub fn take(&mut self, purpose: Purpose, endpoint: &mut Endpoint) -> Result<u32, Code> {
        let has_packet = !matches!(purpose, Purpose::Read { .. });
        let index = match self.free[usize::from(has_packet)].pop() {
            Some(index) => index,
            None => self.add(has_packet, endpoint)?,
        };
        self[index].purpose = purpose;
        self.transmits += usize::from(purpose != Purpose::Receive);
        Ok(index)
    }

    fn add(&mut self, has_packet: bool, endpoint: &mut Endpoint) -> Result<u32, Code> {
        let mut packet = vec![0; if has_packet { PACKET_LIMIT } else { 0 }];
        let span = Span { address: packet.as_mut_ptr() as usize, len: packet.len() };
        let region = if has_packet { endpoint.register_local(span, Access::Messages)? } else { None };
        let index = self.all.len() as u32;
        let tag = Tag { context: UnsafeCell::new(Context { internal: [0; 8] }), index }.into();
        self.all.push(Slot { purpose: Purpose::Free, tag, region, packet });
        Ok(index)
    }

    /// Frees the slot of a send or a read.
    pub fn release(&mut self, index: u32) {
        self[index].purpose = Purpose::Free;
        self.transmits -= 1;
        let has_packet = !self[index].packet.is_empty();
        self.free[usize::from(has_packet)].push(index);
    }

    /// # Safety
    /// `context` is that of one of these slots.
    pub unsafe fn index_of(context: *mut Context) -> u32 {
        // SAFETY: a context is the start of its tag, and the provider leaves the rest alone.
        unsafe { (*context.cast::<Tag>()).index }
    }

    pub fn unregister(&mut self) {
        self.all.iter_mut().for_each(|slot| slot.region = None);
    }
}

impl std::ops::Index<u32> for Slots {
    type Output = Slot;

    fn index(&self, index: u32) -> &Slot {
        &self.all[index as usize]
    }
}

impl std::ops::IndexMut<u32> for Slots {
    fn index_mut(&mut self, index: u32) -> &mut Slot {
        &mut self.all[index as usize]
    }
}
