//! The messages by which two ends come to keys.

use snow::params::DHChoice;
use snow::resolvers::{CryptoResolver, DefaultResolver};
use snow::{Builder, HandshakeState};

use crate::{Decryptor, Encryptor, Forged, Key, TAG};

#[derive(Clone, Copy)]
pub enum Role {
    /// It writes the first message.
    Initiator,
    Responder,
}

pub struct Handshake(pub(crate) Box<HandshakeState>);

fn builder<'a>(pattern: &str) -> Builder<'a> {
    let name = format!("Noise_{pattern}_25519_AESGCM_SHA256");
    Builder::new(name.parse().expect("snow knows the pattern"))
}

pub fn public_key(private: &Key) -> Key {
    let mut pair = DefaultResolver.resolve_dh(&DHChoice::Curve25519).expect("snow has X25519");
    pair.set(private);
    pair.pubkey().try_into().expect("X25519's keys have 32 bytes")
}

impl Handshake {
    /// What a message adds to its payload.
    pub const OVERHEAD: usize = size_of::<Key>() + TAG;

    /// A message each way, between ends that have the same `secret` and `prologue`. The first may be a recording, so
    /// the responder knows that the initiator is there only from its first record.
    pub fn with_secret(role: Role, secret: &Key, prologue: &[u8]) -> Self {
        Self::build(role, builder("NNpsk0").psk(0, secret).and_then(|it| it.prologue(prologue)))
    }

    /// One message to the owner of a key pair. The initiator gives its public half, and the responder the private.
    pub fn one_way(role: Role, key: &Key) -> Self {
        match role {
            Role::Initiator => Self::build(role, builder("N").remote_public_key(key)),
            Role::Responder => Self::build(role, builder("N").local_private_key(key)),
        }
    }

    fn build(role: Role, builder: Result<Builder<'_>, snow::Error>) -> Self {
        let state = builder.and_then(|builder| match role {
            Role::Initiator => builder.build_initiator(),
            Role::Responder => builder.build_responder(),
        });
        Self(Box::new(state.expect("the pattern has all its keys")))
    }

    /// It fails if the other end's key is no key.
    pub fn write(&mut self, payload: &[u8]) -> Result<Vec<u8>, Forged> {
        let mut message = vec![0; Self::OVERHEAD + payload.len()];
        let len = self.0.write_message(payload, &mut message).map_err(|_| Forged)?;
        message.truncate(len);
        Ok(message)
    }

    /// Gives the payload.
    pub fn read<const N: usize>(&mut self, message: &[u8]) -> Result<[u8; N], Forged> {
        let mut payload = [0; N];
        (self.0.read_message(message, &mut payload) == Ok(N)).then_some(payload).ok_or(Forged)
    }

    /// The keys of the records, which unlike snow's own are encrypted in place.
    pub fn finish(mut self) -> (Encryptor, Decryptor) {
        assert!(self.0.is_handshake_finished());
        let (first, second) = self.0.dangerously_get_raw_split();
        let (ours, theirs) = if self.0.is_initiator() { (first, second) } else { (second, first) };
        (Encryptor::new(&ours), Decryptor::new(&theirs))
    }
}
