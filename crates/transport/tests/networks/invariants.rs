//! What must hold of the wire parsers for any bytes. The fuzzer and the property tests share it.

use std::collections::VecDeque;
use std::pin::pin;
use std::sync::Mutex;
use std::task::{Context, Poll, Waker};

use campion_transport::ProcessId;
use campion_transport::network::address::Address;
use campion_transport::network::greeting::{Card, Greeting};
use campion_transport::network::handshake::{self, Wire};
use campion_transport::network::packet::{self, WINDOW, Window};
use campion_transport::network::record::{self, FRAME, Record};
use encryption::{Handshake, OVERHEAD, Role};

pub fn wire(bytes: &[u8]) {
    let &[parser, cut, ref bytes @ ..] = bytes else { return };
    let cut = usize::from(cut) + 1;
    match parser % 7 {
        0 => assert_eq!(records(bytes, cut), records(bytes, usize::MAX), "the cuts between reads matter"),
        1 => stranger(bytes),
        2 => tampering(bytes),
        3 => round_trips(bytes),
        4 => packets(bytes, cut),
        5 => forgery(bytes, cut),
        _ => reordering(bytes),
    }
}

fn records(bytes: &[u8], cut: usize) -> Vec<String> {
    let (mut unparsed, mut seen) = (Vec::new(), Vec::new());
    for read in bytes.chunks(cut) {
        unparsed.extend_from_slice(read);
        let mut input = &unparsed[..];
        while let Some(record) = record::take(&mut input).transpose() {
            seen.push(format!("{record:?}"));
            if record.is_err() {
                return seen;
            }
        }
        unparsed = input.to_vec();
    }
    seen
}

/// One end of a connection in memory. What it writes is XORed with the `noise`, which that uses up.
struct End<'a> {
    input: &'a Mutex<VecDeque<u8>>,
    output: &'a Mutex<VecDeque<u8>>,
    noise: &'a Mutex<VecDeque<u8>>,
}

impl Wire for End<'_> {
    async fn read(&mut self, bytes: &mut [u8]) -> rustix::io::Result<()> {
        let has_come = || self.input.lock().unwrap().len() >= bytes.len();
        std::future::poll_fn(|_| if has_come() { Poll::Ready(()) } else { Poll::Pending }).await;
        bytes.fill_with(|| self.input.lock().unwrap().pop_front().unwrap());
        Ok(())
    }

    fn write(&mut self, bytes: &[u8]) -> rustix::io::Result<()> {
        let noisy = bytes.iter().map(|byte| byte ^ self.noise.lock().unwrap().pop_front().unwrap_or(0));
        self.output.lock().unwrap().extend(noisy);
        Ok(())
    }

    fn is_trusted(&self) -> bool {
        false
    }
}

/// Runs a caller and the one called for as long as they get on, and says which have been satisfied.
fn converse(mut caller: End<'_>, mut called: End<'_>) -> [bool; 2] {
    let ends = [0, 1].map(|rank| ProcessId { job: 7, rank });
    let mut call = pin!(handshake::call(&mut caller, ends, &[1; 32]));
    let mut answer = pin!(handshake::answer(&mut called, ends[1], &[1; 32]));
    let (mut results, context) = ([Poll::Pending, Poll::Pending], &mut Context::from_waker(Waker::noop()));
    for side in [0, 1, 0, 1] {
        if results[side].is_pending() {
            results[side] =
                if side == 0 { call.as_mut().poll(context) } else { answer.as_mut().poll(context) };
        }
    }
    results.map(|result| matches!(result, Poll::Ready(Ok(Some(_)))))
}

/// Bytes from someone without the secret open nothing.
fn stranger(bytes: &[u8]) {
    let inputs = [(); 2].map(|()| Mutex::new(VecDeque::from(bytes.to_vec())));
    let (outputs, noise): ([_; 2], _) = Default::default();
    let [caller, called] = [0, 1].map(|at| End { input: &inputs[at], output: &outputs[at], noise: &noise });
    assert_eq!(converse(caller, called), [false; 2]);
    assert!(outputs[1].lock().unwrap().len() <= 64);
}

/// The bytes of a whole handshake.
pub const HANDSHAKE: usize = 157;

/// A true conversation, XORed with `noise`, satisfies both sides only if it was left unchanged.
pub fn tampering(noise: &[u8]) {
    let is_changed = noise.iter().take(HANDSHAKE).any(|&byte| byte != 0);
    let (queues, noise): ([_; 2], _) = (Default::default(), Mutex::new(noise.to_vec().into()));
    let [caller, called] =
        [0, 1].map(|at| End { input: &queues[at], output: &queues[1 - at], noise: &noise });
    assert_eq!(converse(caller, called) == [true; 2], !is_changed);
}

/// True records of `len` bytes, XORed with `noise`, are taken up to the first that is changed, and no further.
fn forgery(noise: &[u8], len: usize) {
    const COUNT: usize = 4;
    let [mut ours, mut theirs] =
        [Role::Initiator, Role::Responder].map(|it| Handshake::with_secret(it, &[1; 32], &[]));
    theirs.read::<0>(&ours.write(&[]).unwrap()).unwrap();
    ours.read::<0>(&theirs.write(&[]).unwrap()).unwrap();
    let ((mut encryptor, _), (_, mut decryptor)) = (ours.finish(), theirs.finish());
    let mut stream: Vec<u8> = (0..COUNT).flat_map(|at| encryptor.records_of(&vec![at as u8; len])).collect();
    stream.iter_mut().zip(noise).for_each(|(byte, noise)| *byte ^= noise);
    let mut taken = 0;
    while let Ok(Some(plain)) = decryptor.decrypt(&mut stream[taken * (OVERHEAD + len)..]) {
        assert_eq!(plain, vec![taken as u8; len]);
        taken += 1;
    }
    let changed = noise.iter().position(|&byte| byte != 0);
    assert_eq!(taken, changed.map_or(COUNT, |at| COUNT.min(at / (OVERHEAD + len))));
}

fn round_trips(bytes: &[u8]) {
    if let Some(address) = Address::decode(bytes) {
        assert!(address.places(0, &[], true).len() <= address.ports.len().max(1));
        assert_eq!(Address::decode(&record::encode(&address)), Some(address));
    }
    if let Some(greeting) = Greeting::decode(bytes) {
        assert_eq!(Greeting::decode(&record::encode(&greeting)), Some(greeting));
    }
    assert!(Card::of(bytes).is_none_or(|card| card.name.len() < bytes.len()));
    let as_record = |body: &[u8]| [&record::header(record::CONTROL, body.len())[..], body].concat();
    if let Ok(Some(Record::Control(control))) = record::take(&mut &as_record(bytes)[..]) {
        let again = as_record(&record::encode(&control));
        assert_eq!(record::take(&mut &again[..]), Ok(Some(Record::Control(control))));
    }
}

/// Any packets yield no more than they hold, and never open the window past its size.
fn packets(bytes: &[u8], cut: usize) {
    let (mut window, mut delivered) = (Window::default(), 0);
    for (header, body) in bytes.chunks(cut).filter_map(packet::split) {
        let _ = window.take(header, body, |frame| delivered += frame.len());
        let has_frames = window.is_open();
        window.next(0, has_frames).inspect(|&answer| window.note_sent(answer, has_frames));
        assert!(window.unacknowledged() <= WINDOW);
    }
    assert!(delivered <= bytes.len());
}

/// True packets, arriving in the order that `choices` picks, deliver their frames in order.
fn reordering(choices: &[u8]) {
    let (mut sender, mut receiver) = (Window::default(), Window::default());
    let (mut in_flight, mut sent, mut delivered) = (Vec::new(), 0u8, 0u8);
    let mut choices = choices.iter().map(|&choice| usize::from(choice));
    loop {
        let choice = choices.next();
        if choice.is_some_and(|choice| choice % 4 > 0) && sender.is_open() {
            let header = sender.next(0, true).expect("frames are due");
            sender.note_sent(header, true);
            in_flight.push((header, [&record::header(FRAME, 1)[..], &[sent]].concat()));
            sent = sent.wrapping_add(1);
        } else if !in_flight.is_empty() {
            let (header, body) = in_flight.swap_remove(choice.unwrap_or(0) / 4 % in_flight.len());
            let check = |frame: &[u8]| {
                assert_eq!(frame, [delivered]);
                delivered = delivered.wrapping_add(1);
            };
            receiver.take(header, &body, check).expect("a true packet makes sense");
            if let Some(answer) = receiver.next(0, false) {
                receiver.note_sent(answer, false);
                sender.take(answer, &[], |_| unreachable!()).expect("a true packet makes sense");
            }
        } else if choice.is_none() {
            break;
        }
    }
    assert!(delivered == sent && sender.is_open());
}
