//! Untyped slots that map handles to pointers, with lookups that take no lock.
//!
//! A handle is 4 bits of kind, 4 of generation and 24 of index. A slot holds the whole handle, so
//! one comparison refuses both stale handles and those of another kind. The predefined handles of
//! all ABIs have indexes below [`RESERVED`], and live in the same slots.

use crate::abi::{Handle, INDEX, Kind, RESERVED};
use crate::lock;
use std::alloc::{Layout, alloc_zeroed, handle_alloc_error};
use std::ptr::null_mut;
use std::sync::Mutex;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU32};

const GENERATION: u32 = 0xf << 24;
const CHUNK: usize = 1 << 12;
const CHUNKS: usize = (INDEX as usize + 1) / CHUNK;
/// Freed slots wait until there are this many, so that a stale handle stays stale for long.
const QUARANTINE: usize = 64;

struct Slot {
    /// The handle that is valid here. In a vacant slot it has another index, and so never matches.
    handle: AtomicU32,
    /// How often the handle must be freed. Changed only under the lock.
    holds: AtomicU32,
    object: AtomicPtr<()>,
}

type Chunk = [Slot; CHUNK];

/// All zeros at first, so that a table takes no room in the library's file.
pub struct Slots {
    /// The first chunks, which need no pointer to be found.
    predefined: [Chunk; RESERVED as usize / CHUNK],
    chunks: [AtomicPtr<Chunk>; CHUNKS],
    vacancies: Mutex<Vacancies>,
}

/// The freed slots form a queue, each holding the next one's last handle in `holds`.
struct Vacancies {
    first: Handle,
    last: Handle,
    len: usize,
    ever_used: u32,
}

impl Slots {
    pub const fn new() -> Self {
        let vacancies = Vacancies { first: Handle(0), last: Handle(0), len: 0, ever_used: 0 };
        Self {
            predefined: [const {
                [const {
                    Slot {
                        handle: AtomicU32::new(0),
                        holds: AtomicU32::new(0),
                        object: AtomicPtr::new(null_mut()),
                    }
                }; CHUNK]
            }; RESERVED as usize / CHUNK],
            chunks: [const { AtomicPtr::new(null_mut()) }; CHUNKS],
            vacancies: Mutex::new(vacancies),
        }
    }

    #[inline]
    fn slot(&self, handle: Handle) -> Option<&Slot> {
        let index = (handle.0 & INDEX) as usize;
        // SAFETY: a chunk is published once it is initialised, and is never freed.
        unsafe { self.chunks[index / CHUNK].load(Acquire).as_ref() }.map(|chunk| &chunk[index % CHUNK])
    }

    #[inline]
    fn live(&self, handle: Handle) -> Option<&Slot> {
        self.slot(handle).filter(|slot| slot.handle.load(Acquire) == handle.0)
    }

    #[inline(always)]
    pub fn get(&self, handle: Handle) -> Option<*const ()> {
        let guess = &self.predefined.as_flattened()[(handle.0 % RESERVED) as usize];
        let slot = if guess.handle.load(Acquire) == handle.0 {
            guess
        } else {
            os::rarely();
            self.live(handle)?
        };
        // An untouched slot looks like that of the handle zero.
        Some(slot.object.load(Relaxed).cast_const()).filter(|object| !object.is_null())
    }

    /// The slot for `handle`, made if need be. The caller holds the lock.
    fn reach(&self, handle: Handle) -> &Slot {
        let chunk = &self.chunks[(handle.0 & INDEX) as usize / CHUNK];
        if chunk.load(Relaxed).is_null() {
            let layout = Layout::new::<Chunk>();
            let fresh = self.predefined.get((handle.0 & INDEX) as usize / CHUNK).unwrap_or_else(|| {
                // SAFETY: the layout is not empty, and zeros are valid slots.
                unsafe { alloc_zeroed(layout).cast::<Chunk>().as_ref() }
                    .unwrap_or_else(|| handle_alloc_error(layout))
            });
            // Zero is a vacant mark everywhere but at index 0.
            fresh[0].handle.store(1, Relaxed);
            chunk.store(std::ptr::from_ref(fresh).cast_mut(), Release);
        }
        self.slot(handle).expect("its chunk exists")
    }

    fn fill(&self, handle: Handle, object: *const ()) {
        let slot = self.reach(handle);
        slot.holds.store(1, Relaxed);
        slot.object.store(object.cast_mut(), Relaxed);
        slot.handle.store(handle.0, Release);
    }

    /// Gives `object` a new handle, unless all are taken.
    pub fn insert(&self, kind: Kind, object: *const ()) -> Option<Handle> {
        let mut vacancies = lock(&self.vacancies);
        let handle = if vacancies.len > QUARANTINE {
            let old = vacancies.first;
            vacancies.first = Handle(self.reach(old).holds.load(Relaxed));
            vacancies.len -= 1;
            Handle(old.0 & !GENERATION | old.0.wrapping_add(1 << 24) & GENERATION)
        } else if RESERVED + vacancies.ever_used < INDEX {
            vacancies.ever_used += 1;
            Handle((kind as u32) << 28 | (RESERVED + vacancies.ever_used - 1))
        } else {
            return None;
        };
        self.fill(handle, object);
        Some(handle)
    }

    /// Puts `object` under a predefined handle, unless one is there.
    pub fn define(&self, handle: Handle, object: *const ()) -> bool {
        let _guard = lock(&self.vacancies);
        self.live(handle).is_none().then(|| self.fill(handle, object)).is_some()
    }

    /// Makes `handle` need one more release.
    pub fn retain(&self, handle: Handle) {
        let _guard = lock(&self.vacancies);
        self.live(handle).map(|slot| slot.holds.fetch_add(1, Relaxed));
    }

    /// Gives the object back if this was the handle's last hold.
    pub fn release(&self, handle: Handle) -> Option<*const ()> {
        let mut vacancies = lock(&self.vacancies);
        let slot = self.live(handle).filter(|slot| slot.holds.fetch_sub(1, Relaxed) == 1)?;
        slot.handle.store(!handle.0, Release);
        if !handle.is_predefined() {
            match vacancies.len {
                0 => vacancies.first = handle,
                _ => self.reach(vacancies.last).holds.store(handle.0, Relaxed),
            }
            vacancies.last = handle;
            vacancies.len += 1;
        }
        Some(slot.object.load(Relaxed))
    }

    /// The handles of the user's objects.
    pub fn handles(&self) -> Vec<Handle> {
        let vacancies = lock(&self.vacancies);
        let valid =
            |index| Some(self.slot(Handle(index))?.handle.load(Relaxed)).filter(|it| it & INDEX == index);
        (RESERVED..RESERVED + vacancies.ever_used).filter_map(valid).map(Handle).collect()
    }
}
