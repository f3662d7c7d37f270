//! Little-endian fields from bytes that may be too short.

use crate::ProcessId;

pub struct Cursor<'a>(pub &'a [u8]);

impl<'a> Cursor<'a> {
    pub fn bytes(&mut self, len: usize) -> Option<&'a [u8]> {
        self.0.split_off(..len)
    }

    pub fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.bytes(N)?.try_into().ok()
    }

    pub fn u8(&mut self) -> Option<u8> {
        self.array().map(u8::from_le_bytes)
    }

    pub fn u16(&mut self) -> Option<u16> {
        self.array().map(u16::from_le_bytes)
    }

    pub fn u32(&mut self) -> Option<u32> {
        self.array().map(u32::from_le_bytes)
    }

    pub fn u64(&mut self) -> Option<u64> {
        self.array().map(u64::from_le_bytes)
    }

    pub fn size(&mut self) -> Option<usize> {
        self.u64()?.try_into().ok()
    }

    pub fn process(&mut self) -> Option<ProcessId> {
        Some(ProcessId { job: self.u64()?, rank: self.u32()? })
    }

    /// Text that [`put_text`] wrote.
    pub fn text(&mut self) -> Option<String> {
        let len = self.u8()?;
        Some(String::from_utf8_lossy(self.bytes(len.into())?).into_owned())
    }
}

/// Appends the first 255 bytes of `text`, after their count.
pub fn put_text(out: &mut Vec<u8>, text: &str) {
    let len = text.len().min(255);
    out.push(len as u8);
    out.extend_from_slice(&text.as_bytes()[..len]);
}
