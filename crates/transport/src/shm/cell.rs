//! What a ring's cell holds after its mark: the start of a frame, or the name of the place where it lies.

use os::cache::LINE;

use super::ring::{CELL, MARK};

/// The first three words of a frame. A cell that names a chunk or a shuttle repeats them before the name.
pub const CELL_HEAD: usize = size_of::<[u32; 3]>();
/// What one cell holds after its mark and three words.
pub const CELL_PAYLOAD: usize = CELL - MARK - CELL_HEAD;
/// In a stream of cells, each end asks for the line this far on, so that several cross at once.
pub const READ_AHEAD: usize = 4 * LINE;
pub const WRITE_AHEAD: usize = 16 * LINE;
