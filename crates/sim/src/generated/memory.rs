//! The buffers of messages. What they must hold is worked out without the datatype engine.

use std::sync::LazyLock;

use datatype::{Buffer, Datatype, Primitive};

const LONGEST: usize = 3 << 20;
const SALTS: usize = 1 << 16;
/// Bytes before, between and after a buffer's runs, which nothing may write.
const GAP: usize = 24;
const UNWRITTEN: u8 = 0xA5;

/// Random bytes that differ with the salt.
pub fn noise(salt: usize, len: usize) -> &'static [u8] {
    static NOISE: LazyLock<Vec<u8>> = LazyLock::new(|| {
        let mut bytes = vec![0; LONGEST + SALTS];
        fastrand::Rng::with_seed(0).fill(&mut bytes);
        bytes
    });
    &NOISE[salt % SALTS..][..len]
}

/// The most runs that a buffer is cut into.
#[derive(Debug, Clone, Copy)]
pub struct Layout(pub usize);

pub struct Memory {
    bytes: Vec<u8>,
    len: usize,
    run: usize,
}

impl Memory {
    /// A buffer of `len` bytes that starts with `contents`.
    pub fn new(Layout(runs): Layout, len: usize, contents: &[u8]) -> Self {
        let run = len.div_ceil(runs).max(1);
        let mut memory = Self { bytes: Vec::new(), len, run };
        memory.bytes = memory.image(contents);
        memory
    }

    /// Another buffer of the same shape.
    pub fn twin(&self) -> Self {
        Self { bytes: self.image(&[]), ..*self }
    }

    fn image(&self, contents: &[u8]) -> Vec<u8> {
        let mut image = vec![UNWRITTEN; GAP + (self.len / self.run + 1) * GAP + self.len];
        for (place, run) in contents.chunks(self.run).enumerate() {
            image[GAP + place * (self.run + GAP)..][..run.len()].copy_from_slice(run);
        }
        image
    }

    /// Whether the buffer starts with `contents`, and all else is as it was made.
    pub fn holds(&self, contents: &[u8]) -> bool {
        self.bytes == self.image(contents)
    }

    /// The memory must be kept until the engine is done with this.
    pub fn buffer(&mut self) -> Buffer {
        let (byte, base) = (Datatype::from(Primitive::Byte), self.bytes.as_mut_ptr().wrapping_add(GAP));
        let (whole, stride) = (self.len / self.run, (self.run + GAP) as isize);
        let strided = || {
            let runs = byte.vector(whole, self.run, stride)?;
            Datatype::structure([(1, 0, &runs), (self.len % self.run, whole as isize * stride, &byte)])
        };
        let (count, datatype) = if self.run >= self.len {
            (self.len, byte.clone())
        } else {
            (1, strided().expect("it is small"))
        };
        // SAFETY: the runs lie in `bytes`, which never moves, and the interpreter keeps it for long enough.
        unsafe { Buffer::new(base, count, &datatype) }
    }
}

impl Drop for Memory {
    /// A peer that reads a buffer too late gets wrong bytes.
    fn drop(&mut self) {
        // SAFETY: these are the vector's own bytes.
        unsafe { self.bytes.as_mut_ptr().write_bytes(!UNWRITTEN, self.bytes.len()) };
        std::hint::black_box(&self.bytes);
    }
}
