//! Stacks that are kept, each once, and found again without unwinding.
//!
//! Unwinding takes a microsecond for every few frames. But a function's return address lies at a fixed distance
//! above its stack pointer. So a thread notes where it found each, and next time only reads those words: each
//! says where the next one is, until the last names the place.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::{Mutex, OnceLock};

use rustc_hash::FxHashMap;

use crate::frame::Frame;
use crate::stack::{self, Stack};
use crate::{python, unwind};

/// A recursive program can have no end of stacks. Those after so many are unknown.
const MOST_PLACES: usize = 50_000;
const MOST_STEPS: usize = 200_000;

/// Where a call was made. Those with the same stack are equal, and the default is unknown.
///
/// It is displayed as " at ring.c:12" where there is debug information, else as " in main", else as nothing. With
/// a library between that line and MPI, " via VecNorm" follows. The first display reads the program's files.
#[derive(Clone, Copy, Default)]
pub struct Place(Option<&'static Kept>);

struct Kept {
    stack: Stack,
    frames: OnceLock<Vec<Frame>>,
    users_frame: OnceLock<Option<Frame>>,
}

static KEPT: Mutex<BTreeMap<&Stack, Place>> = Mutex::new(BTreeMap::new());

#[derive(Clone, Copy)]
enum Step {
    /// The next return address is at `slot`.
    Read {
        number: usize,
        slot: usize,
    },
    Arrive(Place),
}

#[derive(Default)]
struct Paths {
    /// By the number of the step before and the word that it read; the first, by 0 and the stack pointer.
    steps: FxHashMap<(usize, usize), Step>,
    numbered: usize,
    with_python: FxHashMap<(Place, python::Lines), Place>,
}

thread_local!(static PATHS: RefCell<Paths> = RefCell::default());

impl Place {
    /// Takes about ten nanoseconds for each frame on x86-64, once this thread has been here.
    ///
    /// In a Python program it takes the GIL, so the caller should hold no lock that an MPI call takes.
    #[inline(never)]
    pub fn here() -> Self {
        let lines = python::lines();
        let bottom = (&raw const lines).addr();
        let found = PATHS.try_with(|paths| {
            let mut paths = paths.try_borrow_mut().ok()?;
            let native = paths.follow(bottom).unwrap_or_else(|| paths.explore(bottom));
            let Some(kept) = native.0.filter(|_| !lines.is_empty()) else { return Some(native) };
            let whole = || Self::of(Stack { addresses: kept.stack.addresses.clone(), lines: lines.clone() });
            Some(*paths.with_python.entry((native, lines.clone())).or_insert_with(whole))
        });
        found.ok().flatten().unwrap_or_default()
    }

    fn of(stack: Stack) -> Self {
        let mut all = KEPT.lock().unwrap();
        let known = all.get(&stack).copied();
        known.or((all.len() >= MOST_PLACES).then(Self::default)).unwrap_or_else(|| {
            let kept: &Kept =
                Box::leak(Box::new(Kept { stack, frames: OnceLock::new(), users_frame: OnceLock::new() }));
            *all.entry(&kept.stack).or_insert(Self(Some(kept)))
        })
    }

    /// The program's frames and its libraries', from the innermost.
    pub fn frames(self) -> &'static [Frame] {
        self.0.map_or(&[], |kept| kept.frames.get_or_init(|| kept.stack.frames()))
    }

    /// The one that is most likely the user's own line.
    pub fn users_frame(self) -> Option<&'static Frame> {
        self.0.and_then(|kept| kept.users_frame.get_or_init(|| kept.stack.users_frame()).as_ref())
    }

    /// As it is displayed, but with no word of libraries.
    pub fn headline(self) -> String {
        self.users_frame().map(stack::headline).unwrap_or_default()
    }

    fn address(self) -> usize {
        self.0.map_or(0, |kept| std::ptr::from_ref(kept).addr())
    }
}

impl Paths {
    fn follow(&self, bottom: usize) -> Option<Place> {
        let mut key = (0, bottom);
        loop {
            match *self.steps.get(&key)? {
                // SAFETY: the stack pointer and all calls within are as they were when this word was on the stack.
                Step::Read { number, slot } => key = (number, unsafe { word_at(slot) }),
                Step::Arrive(place) => return Some(place),
            }
        }
    }

    #[cold]
    fn explore(&mut self, bottom: usize) -> Place {
        let mut calls = Vec::new();
        unwind::walk(|call| calls.extend((call.stack > bottom).then_some(call)));
        let addresses = calls.iter().map(|call| call.address()).collect();
        let place = Place::of(Stack { addresses, ..Stack::default() });
        let slot_of = |call: &unwind::Call| call.stack - size_of::<usize>();
        // SAFETY: these are words of living frames.
        let is_plain =
            |it: &unwind::Call| !it.is_interrupted && unsafe { word_at(slot_of(it)) } == it.resumes_at;
        // Other processors have no fixed slot for the return address.
        if cfg!(target_arch = "x86_64") && calls.iter().all(is_plain) {
            if self.steps.len() + self.with_python.len() > MOST_STEPS {
                *self = Self::default();
            }
            let last =
                calls.iter().fold((0, bottom), |key, call| (self.lead(key, slot_of(call)), call.resumes_at));
            self.steps.insert(last, Step::Arrive(place));
        }
        place
    }

    /// The number of the step from `key` to `slot`. It replaces one to another, as after `alloca`.
    fn lead(&mut self, key: (usize, usize), slot: usize) -> usize {
        match self.steps.get(&key) {
            Some(&Step::Read { number, slot: known }) if known == slot => number,
            _ => {
                self.numbered += 1;
                self.steps.insert(key, Step::Read { number: self.numbered, slot });
                self.numbered
            }
        }
    }
}

/// # Safety
/// The word is on this thread's stack.
unsafe fn word_at(slot: usize) -> usize {
    // SAFETY: as the caller says.
    unsafe { std::ptr::with_exposed_provenance::<usize>(slot).read_volatile() }
}

impl fmt::Display for Place {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.headline())?;
        match self.frames() {
            [inner, ..] if stack::users(self.frames()) != Some(0) => {
                write!(out, " via {}", inner.line().as_deref().unwrap_or(inner.name()))
            }
            _ => Ok(()),
        }
    }
}

impl fmt::Debug for Place {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_list().entries(self.frames()).finish()
    }
}

impl PartialEq for Place {
    fn eq(&self, other: &Self) -> bool {
        self.address() == other.address()
    }
}

impl Eq for Place {}

impl Hash for Place {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.address().hash(state);
    }
}
