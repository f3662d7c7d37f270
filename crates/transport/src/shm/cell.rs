//! What a ring's cell holds after its mark: the start of a frame, or the name of the place where it lies.

use os::cache::LINE;

use super::ring::{CELL, MARK};

/// The first three words of a frame.
pub const CELL_HEAD: usize = size_of::<[u32; 3]>();
/// A cell that names a chunk or a shuttle repeats so many of the frame's bytes before the name.
pub const REPEATED: usize = 24;
/// A mark and three words.
pub const BEFORE_PAYLOAD: usize = MARK + CELL_HEAD;
/// What one cell holds after those.
pub const CELL_PAYLOAD: usize = CELL - BEFORE_PAYLOAD;
/// A reader that expects up to this much payload polls all of its lines, so that they cross together. With more,
/// it would take lines from a writer that is not done with them.
pub const POLLED_PAYLOAD: usize = 2 * LINE;
/// In a stream of cells, each end asks for the line this far on, so that several cross at once.
pub const READ_AHEAD: usize = 4 * LINE;
pub const WRITE_AHEAD: usize = 16 * LINE;
