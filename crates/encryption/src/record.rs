//! One direction of a stream, as Noise's transport messages. Each is numbered by its place, so one that is dropped,
//! repeated or moved fails as an altered one does.
//!
//! ```text
//! length (2 bytes), its complement (2), encrypted bytes (length), tag (16)
//! ```
//!
//! The complement shows a damaged length at once, where the reader would wait for bytes that never come.

use crate::gcm::Gcm;
use crate::{Forged, Key, TAG};

pub const HEADER: usize = 4;
pub const OVERHEAD: usize = HEADER + TAG;
/// The most plain bytes in a record.
pub const RECORD_LIMIT: usize = u16::MAX as usize - TAG;
/// A key encrypts at most 64 GiB, a fifth of what TLS 1.3 allows AES-GCM.
const RECORDS_PER_KEY: u64 = 1 << 20;

struct Cipher {
    key: Gcm,
    count: u64,
}

impl Cipher {
    fn new(key: &Key, count: u64) -> Self {
        Self { key: Gcm::new(key), count }
    }

    /// Now and then this is Noise's `Rekey`.
    fn advance(&mut self) {
        self.count += 1;
        if self.count.is_multiple_of(RECORDS_PER_KEY) {
            let mut next = Key::default();
            self.key.encrypt(u64::MAX, &mut next);
            *self = Self::new(&next, self.count);
        }
    }
}

pub struct Encryptor(Cipher);

impl Encryptor {
    pub(crate) fn new(key: &Key) -> Self {
        Self(Cipher::new(key, 0))
    }

    /// Makes a record of the plain bytes that start at [`HEADER`], and are [`OVERHEAD`] fewer than its own.
    pub fn encrypt(&mut self, record: &mut [u8]) {
        let len = record.len() - OVERHEAD;
        assert!(len <= RECORD_LIMIT);
        let [low, high] = (len as u16).to_le_bytes();
        record[..HEADER].copy_from_slice(&[low, high, !low, !high]);
        let (body, tag) = record[HEADER..].split_at_mut(len);
        tag.copy_from_slice(&self.0.key.encrypt(self.0.count, body));
        self.0.advance();
    }

    /// As many records as these bytes need.
    pub fn records_of(&mut self, plain: &[u8]) -> Vec<u8> {
        let mut records = Vec::with_capacity(plain.len() + plain.len().div_ceil(RECORD_LIMIT) * OVERHEAD);
        for part in plain.chunks(RECORD_LIMIT) {
            let start = records.len();
            [&[0; HEADER], part, &[0; TAG]].into_iter().for_each(|bytes| records.extend_from_slice(bytes));
            self.encrypt(&mut records[start..]);
        }
        records
    }
}

pub struct Decryptor(Cipher);

impl Decryptor {
    pub(crate) fn new(key: &Key) -> Self {
        Self(Cipher::new(key, 0))
    }

    /// The plain bytes of the first record of `input`, if all of it is there. The record is [`OVERHEAD`] longer.
    pub fn decrypt<'a>(&mut self, input: &'a mut [u8]) -> Result<Option<&'a [u8]>, Forged> {
        let Some((&mut [low, high, ref check @ ..], rest)) = input.split_first_chunk_mut::<HEADER>() else {
            return Ok(None);
        };
        (*check == [!low, !high]).then_some(()).ok_or(Forged)?;
        let message = rest.get_mut(..usize::from(u16::from_le_bytes([low, high])) + TAG);
        let Some((plain, tag)) = message.and_then(|it| it.split_last_chunk_mut()) else { return Ok(None) };
        self.0.key.decrypt(self.0.count, plain, tag)?;
        self.0.advance();
        Ok(Some(plain))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Handshake, Role};

    fn met() -> [Handshake; 2] {
        let [mut first, mut second] =
            [Role::Initiator, Role::Responder].map(|role| Handshake::with_secret(role, &[1; 32], &[]));
        second.read::<0>(&first.write(&[]).unwrap()).unwrap();
        first.read::<0>(&second.write(&[]).unwrap()).unwrap();
        [first, second]
    }

    #[test]
    fn records_are_snows_own_messages_before_and_after_a_change_of_key() {
        let [ours, theirs] = met();
        let ((mut encryptor, mut decryptor), mut snow) =
            (ours.finish(), theirs.0.into_transport_mode().unwrap());
        encryptor.0.count = RECORDS_PER_KEY - 1;
        snow.set_receiving_nonce(RECORDS_PER_KEY - 1);
        let mut room = vec![0; 1 << 16];
        for plain in [&[7; RECORD_LIMIT][..], b"under the next key"] {
            let len = snow.read_message(&encryptor.records_of(plain)[HEADER..], &mut room).unwrap();
            assert_eq!(&room[..len], plain);
            snow.rekey_incoming();
        }
        let len = snow.write_message(b"back", &mut room).unwrap();
        let mut record = [&[4, 0, !4, !0], &room[..len]].concat();
        assert_eq!(decryptor.decrypt(&mut record), Ok(Some(&b"back"[..])));
    }

    #[test]
    fn only_the_next_record_is_taken_and_only_unchanged() {
        let [(mut encryptor, mut echo), (_, mut decryptor)] = met().map(Handshake::finish);
        (encryptor.0.count, decryptor.0.count) = (RECORDS_PER_KEY - 1, RECORDS_PER_KEY - 1);
        echo.0.count = RECORDS_PER_KEY - 1;
        let [first, mut second] = [b"one", b"two"].map(|plain| encryptor.records_of(plain));
        for bit in 0..8 * first.len() {
            let mut altered = first.clone();
            altered[bit / 8] ^= 1 << (bit % 8);
            assert_eq!(decryptor.decrypt(&mut altered), Err(Forged));
            assert_eq!(decryptor.decrypt(&mut first.clone()[..bit / 8]), Ok(None));
        }
        assert_eq!(echo.decrypt(&mut first.clone()), Err(Forged));
        assert_eq!(decryptor.decrypt(&mut second.clone()), Err(Forged));
        assert_eq!(decryptor.decrypt(&mut first.clone()), Ok(Some(&b"one"[..])));
        assert_eq!(decryptor.decrypt(&mut first.clone()), Err(Forged));
        assert_eq!(decryptor.decrypt(&mut second), Ok(Some(&b"two"[..])));
    }
}
