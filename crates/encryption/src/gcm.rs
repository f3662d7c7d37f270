//! AES-256-GCM in place. `graviola` is the faster by far, but needs an x86-64 or Arm processor of about 2014 or later.

use aes_gcm::{AeadInOut, Aes256Gcm, KeyInit};

use crate::{Forged, Key, TAG};

pub enum Gcm {
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    Fast(Box<graviola::aead::AesGcm>),
    Portable(Box<Aes256Gcm>),
}

fn nonce(count: u64) -> [u8; 12] {
    let mut bytes = [0; 12];
    bytes[4..].copy_from_slice(&count.to_be_bytes());
    bytes
}

impl Gcm {
    pub fn new(key: &Key) -> Self {
        #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
        if graviola::util::is_cpu_supported() {
            return Self::Fast(Box::new(graviola::aead::AesGcm::new(key)));
        }
        Self::portable(key)
    }

    fn portable(key: &Key) -> Self {
        Self::Portable(Box::new(Aes256Gcm::new(key.into())))
    }

    pub fn encrypt(&self, count: u64, bytes: &mut [u8]) -> [u8; TAG] {
        match self {
            #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
            Self::Fast(key) => {
                let mut tag = [0; TAG];
                key.encrypt(&nonce(count), &[], bytes, &mut tag);
                tag
            }
            Self::Portable(key) => {
                let tag = key.encrypt_inout_detached(&nonce(count).into(), &[], bytes.into());
                tag.expect("a record is short").into()
            }
        }
    }

    pub fn decrypt(&self, count: u64, bytes: &mut [u8], tag: &[u8; TAG]) -> Result<(), Forged> {
        match self {
            #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
            Self::Fast(key) => key.decrypt(&nonce(count), &[], bytes, tag).or(Err(Forged)),
            Self::Portable(key) => key
                .decrypt_inout_detached(&nonce(count).into(), &[], bytes.into(), tag.into())
                .or(Err(Forged)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn old_and_new_processors_understand_each_other() {
        let ends = [Gcm::new(&[3; 32]), Gcm::portable(&[3; 32])];
        for (from, len) in [0, 1].into_iter().flat_map(|from| [0, 1, 100, 5000].map(|len| (from, len))) {
            let mut bytes = vec![9; len];
            let tag = ends[from].encrypt(5, &mut bytes);
            assert_eq!(ends[1 - from].decrypt(6, &mut bytes.clone(), &tag), Err(Forged));
            assert_eq!(ends[1 - from].decrypt(5, &mut bytes, &tag), Ok(()));
            assert_eq!(bytes, vec![9; len]);
        }
    }
}
