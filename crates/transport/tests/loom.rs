//! Checks the shared-memory ring, buffers and arrivals, in every interleaving that loom can find.

#[path = "../src/shm/arrivals.rs"]
mod arrivals;
#[path = "../src/shm/claim.rs"]
mod claim;
#[allow(dead_code)]
#[path = "../src/shm/ring.rs"]
mod ring;

use arrivals::Arrivals;
use claim::Claim;
use loom::cell::UnsafeCell;
use loom::sync::Arc;
use loom::sync::atomic::{self, AtomicU32, AtomicU64, Ordering};
use loom::thread;
use ring::{CELL, Consumer, MARK, Memory, Producer, footprint};

const CELLS: usize = 8;

/// Loom reports any access to a cell's `bytes` that the ring's own words do not order.
#[derive(Default)]
struct Cells {
    first_words: [AtomicU32; CELLS],
    bytes: [UnsafeCell<usize>; CELLS],
    consumed: AtomicU64,
}

impl Memory for Arc<Cells> {
    fn mark(&self, offset: usize) -> u32 {
        self.first_words[offset / CELL].load(Ordering::Acquire)
    }

    fn set_mark(&self, offset: usize, mark: u32) {
        self.first_words[offset / CELL].store(mark, Ordering::Release);
    }

    fn consumed(&self) -> u64 {
        self.consumed.load(Ordering::Acquire)
    }

    fn set_consumed(&self, position: u64) {
        self.consumed.store(position, Ordering::Release);
    }
}

fn length(cells: usize) -> usize {
    cells * CELL - MARK
}

fn try_send(producer: &mut Producer<Arc<Cells>>, number: usize, cells: usize) -> bool {
    let Some(offset) = producer.room(footprint(length(cells))) else { return false };
    let (memory, first) = (&producer.memory, offset / CELL);
    // SAFETY: loom checks the access.
    (first..first + cells).for_each(|cell| memory.bytes[cell].with_mut(|bytes| unsafe { *bytes = number }));
    // The worst payload: it looks like a frame of the next lap.
    let next_lap =
        if (producer.position() as usize / (CELLS * CELL)).is_multiple_of(2) { 2 << 30 } else { 1 << 30 };
    (first + 1..first + cells)
        .for_each(|cell| memory.first_words[cell].store(next_lap | 1, Ordering::Relaxed));
    producer.publish(offset, cells * CELL, length(cells) as u32);
    true
}

fn try_receive(consumer: &mut Consumer<Arc<Cells>>, number: usize, cells: usize) -> bool {
    let Some((offset, content)) = consumer.peek() else { return false };
    assert_eq!(content as usize, length(cells));
    for cell in offset / CELL..offset / CELL + cells {
        // SAFETY: loom checks the access.
        assert_eq!(consumer.memory.bytes[cell].with(|bytes| unsafe { *bytes }), number);
    }
    if consumer.advance(cells * CELL) {
        consumer.report();
    }
    true
}

/// The first `ahead` frames are sent before the two ends run side by side.
fn check(frames: &'static [usize], ahead: usize) {
    let mut model = loom::model::Builder::new();
    model.preemption_bound = Some(2);
    model.check(move || {
        let memory = Arc::new(Cells::default());
        let mut producer = Producer::new(memory.clone(), CELLS * CELL);
        let mut consumer = Consumer::new(memory, CELLS * CELL);
        (0..ahead).for_each(|number| assert!(try_send(&mut producer, number, frames[number])));
        let sender = thread::spawn(move || {
            let sent =
                (ahead..frames.len()).take_while(|&number| try_send(&mut producer, number, frames[number]));
            (ahead + sent.count(), producer)
        });
        let got = (0..frames.len())
            .take_while(|&number| try_receive(&mut consumer, number, frames[number]))
            .count();
        // Whatever the two ends left undone must be possible now.
        let (sent, mut producer) = sender.join().unwrap();
        for (number, &cells) in frames.iter().enumerate().skip(got) {
            assert!(number < sent || try_send(&mut producer, number, cells));
            assert!(try_receive(&mut consumer, number, cells));
        }
        assert_eq!(consumer.peek(), None);
    });
}

#[test]
fn frames_arrive_whole_and_in_order() {
    check(&[1, 2, 1], 0);
}

#[test]
fn a_full_ring_is_not_overwritten_and_old_payload_is_no_frame() {
    check(&[2, 2, 2, 2, 1, 1, 1], 3);
}

#[test]
fn a_lap_that_fills_the_ring_wraps() {
    check(&[2, 2, 2, 1, 1, 1, 2], 4);
}

#[test]
fn a_buffer_has_one_writer_and_only_after_its_reader_is_done() {
    loom::model(|| {
        let shared = Arc::new((Claim::default(), UnsafeCell::new(0)));
        assert!(shared.0.take(0, 1));
        let try_write = |shared: &(Claim, UnsafeCell<usize>), from| {
            // SAFETY: loom checks the access.
            shared.0.take(from, 0).then(|| shared.1.with_mut(|bytes| unsafe { *bytes = from })).is_some()
        };
        let rival = thread::spawn({
            let shared = shared.clone();
            move || try_write(&shared, 2)
        });
        // SAFETY: as above.
        assert_eq!(shared.1.with(|bytes| unsafe { *bytes }), 0);
        shared.0.release();
        let (own, other) = (try_write(&shared, 1), rival.join().unwrap());
        assert!(own != other && shared.0.is_unread(if own { 1 } else { 2 }, 0));
    });
}

#[test]
fn no_arrival_is_lost_or_seen_before_its_frame() {
    loom::model(|| {
        let set = Arrivals::<2> { summary: AtomicU64::new(0), words: Default::default() };
        let shared = Arc::new((set, [UnsafeCell::new(false), UnsafeCell::new(false)]));
        let senders = [3, 70].map(|sender| {
            let shared = shared.clone();
            thread::spawn(move || {
                // SAFETY: loom checks the access.
                shared.1[sender / 64].with_mut(|frame| unsafe { *frame = true });
                shared.0.add(sender);
            })
        });
        let mut heard = Vec::new();
        let mut poll = || {
            // SAFETY: as above.
            let read =
                |sender: usize| heard.push((sender, shared.1[sender / 64].with(|frame| unsafe { *frame })));
            (!shared.0.is_empty()).then(|| shared.0.take(read));
        };
        poll();
        senders.into_iter().for_each(|sender| sender.join().unwrap());
        poll();
        heard.sort_unstable();
        assert_eq!(heard, [(3, true), (70, true)]);
    });
}
