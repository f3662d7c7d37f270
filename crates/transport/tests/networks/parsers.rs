//! The wire parsers, on random bytes.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::invariants::{HANDSHAKE, tampering, wire};

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::with_cases(300) })]

    /// Mostly small numbers, since lengths and kinds are.
    #[test]
    fn the_parsers_hold(parser in 0..7u8, bytes in prop::collection::vec(prop_oneof![4 => Just(0), 2 => 0..6u8, 1 => any::<u8>()], 0..600)) {
        wire(&[&[parser], &bytes[..]].concat());
    }
}

#[test]
fn no_bit_of_a_handshake_goes_unchecked() {
    for at in 0..HANDSHAKE + 10 {
        let mut noise = vec![0; HANDSHAKE + 10];
        noise[at] = 1 << (at % 8);
        tampering(&noise);
    }
}
