//! What a ring's cell holds after its mark: the start of a frame, or the name of the place where it lies.

use os::cache::LINE;

use super::ring::{CELL, MARK};

/// The first three words of a frame.
pub const CELL_HEAD: usize = size_of::<[u32; 3]>();
/// A cell that names a chunk or a shuttle repeats so many of the frame's bytes before the name.
pub const REPEATED: usize = 24;
/// What one cell holds after its mark and three words.
pub const CELL_PAYLOAD: usize = CELL - MARK - CELL_HEAD;
/// In a stream of cells, each end asks for the line this far on, so that several cross at once.
pub const READ_AHEAD: usize = 4 * LINE;
pub const WRITE_AHEAD: usize = 16 * LINE;
