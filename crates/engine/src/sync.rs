//! What the biased lock and the sleepers are built on. `tests/loom_*.rs` compile them with loom's in its place.

pub use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, compiler_fence};
pub use std::sync::{Mutex, MutexGuard};
pub use std::thread;
