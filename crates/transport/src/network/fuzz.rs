//! What must hold of the wire parsers for any bytes. The fuzzer and the property tests share it.

use super::ofi::peer::{Numbers, WINDOW};
use super::ofi::wire::{Header, Note, put_remote, remotes};
use super::stream::address::Address;
use super::stream::handshake::{Handshake, Step};
use super::stream::wire::Decoder;
use crate::ProcessId;

pub fn wire(bytes: &[u8]) {
    let &[parser, cut, ref bytes @ ..] = bytes else { return };
    let cut = usize::from(cut) + 1;
    match parser % 6 {
        0 => assert_eq!(records(bytes, cut), records(bytes, usize::MAX), "the cuts between reads matter"),
        1 => stranger(bytes, cut),
        2 => tampering(bytes),
        3 => round_trips(bytes),
        4 => packets(bytes, cut),
        _ => reordering(bytes),
    }
}

fn records(bytes: &[u8], cut: usize) -> Vec<String> {
    let (mut decoder, mut seen) = (Decoder::default(), Vec::new());
    for mut input in bytes.chunks(cut) {
        while let Some(record) = decoder.next(&mut input).transpose() {
            seen.push(format!("{record:?}"));
            if record.is_err() {
                return seen;
            }
        }
    }
    seen
}

/// A caller and the one called. `flip` decides which has the lower name.
fn pair(flip: bool) -> [Handshake; 2] {
    let [caller, called] = [flip, !flip].map(|rank| ProcessId { job: 7, rank: rank.into() });
    [Handshake::caller(caller, called, [1; 32], [2; 16]), Handshake::called(called, [1; 32], [3; 16])]
}

fn feed(side: &mut Handshake, mut bytes: &[u8], cut: usize, reply: &mut Vec<u8>) -> Step {
    while let Some(part) =
        bytes.split_off(..bytes.len().min(cut).min(side.wanted())).filter(|it| !it.is_empty())
    {
        match side.hear(part, reply) {
            Step::More => {}
            end => return end,
        }
    }
    Step::More
}

/// Bytes from someone without the secret open nothing.
fn stranger(bytes: &[u8], cut: usize) {
    for mut side in pair(cut.is_multiple_of(2)) {
        let mut reply = Vec::new();
        assert_ne!(feed(&mut side, bytes, cut, &mut reply), Step::Open);
        assert!(reply.len() <= 64);
    }
}

/// A true conversation, XORed with `noise`, opens both sides only if it was left unchanged.
fn tampering(noise: &[u8]) {
    let (mut sides, mut noise) = (pair(noise.len().is_multiple_of(2)), noise.iter());
    let (mut said, mut steps, mut is_changed) = (sides[0].hello(), [Step::More, Step::More], false);
    for hearer in [1, 0, 1, 0] {
        for (byte, noise) in said.iter_mut().zip(&mut noise) {
            *byte ^= noise;
            is_changed |= *noise != 0;
        }
        let heard = std::mem::take(&mut said);
        if steps[hearer] == Step::More {
            steps[hearer] = feed(&mut sides[hearer], &heard, usize::MAX, &mut said);
        }
    }
    assert_eq!(steps == [Step::Open, Step::Open], !is_changed);
}

fn round_trips(bytes: &[u8]) {
    if let Some(address) = Address::decode(bytes) {
        assert_eq!(Address::decode(&address.encode()).map(|again| again.ports), Some(address.ports.clone()));
        assert!(address.places(0, &[], true).len() <= address.ports.len().max(1));
    }
    if let Some(note) = Note::decode(bytes).filter(|_| bytes.is_ascii()) {
        assert_eq!(note.encode(), bytes);
    }
    if let Some(remotes) = remotes(bytes) {
        let mut ticket = Default::default();
        remotes.into_iter().for_each(|remote| put_remote(&mut ticket, remote));
        assert_eq!(&ticket[..], bytes);
    }
}

/// Any packets yield no more than they hold, and never open the window past its size.
fn packets(bytes: &[u8], cut: usize) {
    let (mut numbers, mut delivered) = (Numbers::default(), 0);
    for (header, frames) in bytes.chunks(cut).filter_map(Header::decode) {
        let _ = numbers.take(header, frames.0, |frame| delivered += frame.len());
        let answer = numbers.header(0);
        numbers.note_sent(answer, numbers.has_window());
        assert!(numbers.unacknowledged() <= WINDOW);
    }
    assert!(delivered <= bytes.len());
}

/// True packets, arriving in the order that `choices` picks, deliver their frames in order.
fn reordering(choices: &[u8]) {
    let (mut sender, mut receiver) = (Numbers::default(), Numbers::default());
    let (mut in_flight, mut sent, mut delivered) = (Vec::new(), 0u8, 0u8);
    let mut choices = choices.iter().map(|&choice| usize::from(choice));
    loop {
        let choice = choices.next();
        if choice.is_some_and(|choice| choice % 4 > 0) && sender.has_window() {
            let header = sender.header(0);
            sender.note_sent(header, true);
            in_flight.push((header, [1, 0, sent]));
            sent = sent.wrapping_add(1);
        } else if !in_flight.is_empty() {
            let (header, frames) = in_flight.swap_remove(choice.unwrap_or(0) / 4 % in_flight.len());
            let check = |frame: &[u8]| {
                assert_eq!(frame, [delivered]);
                delivered = delivered.wrapping_add(1);
            };
            receiver.take(header, &frames, check).expect("a true packet makes sense");
            if receiver.owes_packet() {
                let answer = receiver.header(0);
                receiver.note_sent(answer, false);
                sender.take(answer, &[], |_| unreachable!()).expect("a true packet makes sense");
            }
        } else if choice.is_none() {
            break;
        }
    }
    assert!(delivered == sent && sender.has_window());
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::with_cases(300) })]

        /// Mostly small numbers, since lengths and kinds are.
        #[test]
        fn the_parsers_hold(parser in 0..6u8, bytes in prop::collection::vec(prop_oneof![4 => Just(0), 2 => 0..6u8, 1 => any::<u8>()], 0..600)) {
            super::wire(&[&[parser], &bytes[..]].concat());
        }
    }

    #[test]
    fn no_bit_of_a_handshake_goes_unchecked() {
        for len in [170, 171] {
            for at in 0..len {
                let mut noise = vec![0; len];
                noise[at] = 1 << (at % 8);
                super::tampering(&noise);
            }
        }
    }
}
