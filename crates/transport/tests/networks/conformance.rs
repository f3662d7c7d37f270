//! What every network must do.

use std::os::fd::BorrowedFd;

use campion_transport::ProcessId;
use campion_transport::network::{Event, Options};
use campion_transport::{SPAN_LIMIT, TICKET_LIMIT};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use crate::rig::{Book, Kind, Node, connected, id, job, job_with, pattern, run, spans, unlocked};

macro_rules! on_every_network {
    ($($test:ident),* $(,)?) => {
        on_every_network!(@ unix Unix $($test)*);
        on_every_network!(@ tcp Tcp $($test)*);
        on_every_network!(@ encrypted Encrypted $($test)*);
        on_every_network!(@ ofi Ofi $($test)*);
        on_every_network!(@ strict_ofi StrictOfi $($test)*);
    };
    (@ $module:ident $kind:ident $($test:ident)*) => {
        mod $module {
            $(#[test] fn $test() { super::$test(super::Kind::$kind) })*
        }
    };
}

on_every_network![
    frames_keep_their_order_when_all_call_at_once,
    a_full_queue_refuses_and_then_recovers,
    a_flushed_burst_needs_no_more_calls,
    fetches_fill_any_spans,
    a_fetch_reads_what_is_mapped_now,
    what_is_drained_outlives_the_sender,
    an_abandoned_fetch_is_left_alone,
    a_fetch_from_the_dead_ends,
    a_peer_may_publish_late,
    a_slow_directory_is_asked_once,
    a_peer_that_has_gone_is_reported,
    other_jobs_are_reachable,
    a_sleeper_is_woken,
];

fn frames_keep_their_order_when_all_call_at_once(kind: Kind) {
    const COUNT: usize = 300;
    let mut nodes: [_; 3] = job(kind);
    let limit = nodes[0].net.frame_limit();
    let frame =
        |from: u32, n: usize| pattern(n + from as usize, [0, 1, 8, 63, 200, 2048, n, limit][n * 5 % 8]);
    let mut sent = [[0; 3]; 3];
    run(&mut nodes, |nodes| {
        for (from, to) in (0..3).flat_map(|from| [(from, (from + 1) % 3), (from, (from + 2) % 3)]) {
            let n = &mut sent[from][to];
            while *n < COUNT && nodes[from].try_send(id(to as u32), &frame(from as u32, *n), *n % 7 > 0) {
                *n += 1;
            }
        }
        nodes.iter().all(|node| node.frames.len() == 2 * COUNT)
    });
    for node in &nodes {
        let mut seen = [0; 3];
        for (from, got) in &node.frames {
            assert!(*got == frame(from.rank, seen[from.rank as usize]));
            seen[from.rank as usize] += 1;
        }
        assert_eq!(node.lost, []);
    }
}

fn a_full_queue_refuses_and_then_recovers(kind: Kind) {
    let mut nodes = connected(kind);
    let mut count = 0;
    while nodes[0].try_send(id(1), &pattern(count, 2000), false) {
        count += 1;
        assert!(count < 50_000, "the queue has no bound");
    }
    assert!(!nodes[0].net.is_flushed(id(1)) && !nodes[0].net.is_drained(id(1)));
    run(&mut nodes, |nodes| nodes[1].frames.len() == count && nodes[0].net.is_drained(id(1)));
    assert!(nodes[0].net.is_flushed(id(1)));
    assert!(nodes[1].frames.iter().enumerate().all(|(n, (_, got))| *got == pattern(n, 2000)));
}

fn a_flushed_burst_needs_no_more_calls(kind: Kind) {
    let mut nodes = connected(kind);
    assert!(nodes[0].try_send(id(1), b"alone", true));
    // The strict mode refuses some posts.
    assert!(nodes[0].net.is_flushed(id(1)) || kind == Kind::StrictOfi, "a lone frame was held back");
    for n in 0..10 {
        assert!(nodes[0].try_send(id(1), &[n], true));
    }
    run(&mut nodes[..1], |sender| sender[0].net.is_flushed(id(1)));
    run(&mut nodes[1..], |receiver| receiver[0].frames.len() == 11);
}

/// Has node `to` start to fetch from the other node.
fn start_fetch(nodes: &mut [Node], to: usize, token: u32, source: &[os::Span], target: &[os::Span]) {
    // SAFETY: each test keeps its buffers until the fetch has ended.
    unsafe {
        let ticket = nodes[1 - to].net.expose(id(to as u32), token + 1000, source).unwrap();
        assert!(ticket.len() <= TICKET_LIMIT);
        assert!(nodes[to].net.fetch(id(1 - to as u32), &ticket, token, target));
    }
}

fn fetches_fill_any_spans(kind: Kind) {
    let mut nodes = connected(kind);
    let many = [1000; SPAN_LIMIT - 1];
    // The source's length and cuts, then the target's.
    let cases: [(usize, &[usize], usize, &[usize]); 7] = [
        (1, &[], 1, &[]),
        (5 << 20, &[], 5 << 20, &[]),
        (4 + (512 << 10), &[4], 4 + (512 << 10), &[4]),
        (100_000, &many, 100_000, &[1, 0, 70_001]),
        (3_000_000, &[1 << 20], 2_500_001, &many),
        (100, &[], 0, &[]),
        (70_000, &[0, 3], 70_000, &[]),
    ];
    let staged = nodes[0].net.traffic().staged_bytes;
    let mut buffers = Vec::new();
    for (token, (exposed, cuts, wanted, target_cuts)) in (0..).zip(cases.repeat(2)) {
        let (mut source, mut target) = (pattern(token as usize, exposed), vec![0xee; wanted + 1]);
        let (to, into) = (token as usize % 2, spans(&mut target[..wanted], target_cuts));
        start_fetch(&mut nodes, to, token, &spans(&mut source, cuts), &into);
        nodes[1 - to].send(id(to as u32), &[token as u8]);
        buffers.push((source, target));
    }
    run(&mut nodes, |nodes| nodes.iter().all(|node| node.fetched.len() == 7 && node.frames.len() == 7));
    for (token, (source, target)) in (0..).zip(&buffers) {
        let to = token as usize % 2;
        assert!(nodes[to].fetched.contains(&(id(1 - to as u32), token)));
        assert!(target.split_last() == Some((&0xee, &source[..target.len() - 1])), "fetch {token}");
        nodes[1 - to].net.withdraw(token + 1000);
    }
    let traffic = nodes[0].net.traffic();
    assert_eq!(traffic.staged_bytes - staged, 7);
    assert_eq!(traffic.fetched_bytes, cases.iter().map(|case| case.2 as u64).sum());
}

fn a_fetch_reads_what_is_mapped_now(kind: Kind) {
    const LEN: usize = 256 << 10;
    let mut nodes = connected(kind);
    let mut address = std::ptr::null_mut();
    for round in 0..4 {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | if round > 0 { libc::MAP_FIXED } else { 0 };
        // SAFETY: new pages, in place of this test's own.
        let source = unsafe {
            address = libc::mmap(address, LEN, libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0);
            std::slice::from_raw_parts_mut(address.cast::<u8>(), LEN)
        };
        source.copy_from_slice(&pattern(round, LEN));
        let mut target = vec![0; LEN];
        start_fetch(&mut nodes, 1, 0, &spans(source, &[]), &spans(&mut target, &[]));
        run(&mut nodes, |nodes| nodes[1].fetched.len() > round);
        nodes[0].net.withdraw(1000);
        assert!(target == pattern(round, LEN));
    }
}

fn what_is_drained_outlives_the_sender(kind: Kind) {
    let mut nodes = Vec::from(connected(kind));
    (0..20).for_each(|n| nodes[0].send(id(1), &pattern(n, 1000)));
    // On a stream it is the receiver's kernel that acknowledges.
    let polled = if matches!(kind, Kind::Unix | Kind::Tcp | Kind::Encrypted) { 1 } else { 2 };
    run(&mut nodes[..polled], |nodes| nodes[0].net.is_drained(id(1)));
    // Closing with input unread resets the connection, and the next writes to it fail.
    nodes[1].send(id(0), b"unread");
    nodes.remove(0);
    (0..3).for_each(|_| nodes[0].send(id(0), b"too late"));
    run(&mut nodes, |nodes| !nodes[0].lost.is_empty());
    assert!(nodes[0].frames == (0..20).map(|n| (id(0), pattern(n, 1000))).collect::<Vec<_>>());
    nodes[0].send(id(0), b"dropped");
    assert!(nodes[0].net.is_flushed(id(0)) && nodes[0].net.is_drained(id(0)));
    nodes[0].poll();
    assert_eq!(nodes[0].lost.len(), 1);
}

fn an_abandoned_fetch_is_left_alone(kind: Kind) {
    let mut nodes = connected(kind);
    let (mut source, mut target) = (vec![1; 32 << 20], vec![0; 32 << 20]);
    start_fetch(&mut nodes, 1, 0, &spans(&mut source, &[]), &spans(&mut target, &[]));
    nodes[0].poll();
    nodes[1].poll();
    nodes[1].net.abandon(id(0));
    run(&mut nodes, |nodes| nodes[1].aborted == [0]);
    let zeros = vec![0; target.len()];
    target.copy_from_slice(&zeros);
    run(&mut nodes, |nodes| !nodes[0].lost.is_empty());
    let mut polls = 0..100;
    run(&mut nodes, |_| polls.next().is_none());
    nodes[0].net.withdraw(1000);
    assert!(target == zeros);
    assert!(nodes[1].fetched.is_empty() && nodes[1].lost.is_empty());
}

fn a_fetch_from_the_dead_ends(kind: Kind) {
    let mut nodes = Vec::from(connected(kind));
    let (mut source, mut target) = (vec![1; 32 << 20], vec![0; 32 << 20]);
    start_fetch(&mut nodes, 1, 0, &spans(&mut source, &[]), &spans(&mut target, &[]));
    nodes.remove(0);
    run(&mut nodes, |nodes| !nodes[0].lost.is_empty() && nodes[0].aborted == [0]);
    assert_eq!(nodes[0].fetched, []);
}

fn a_peer_may_publish_late(kind: Kind) {
    let book = Book::default();
    let mut nodes = [Node::new(kind, id(0), &book), Node::unlisted(kind, id(1), &book)];
    nodes[0].send(id(1), b"early");
    let mut polls = 0..20;
    run(&mut nodes, |_| polls.next().is_none());
    assert!(!nodes[0].net.is_flushed(id(1)));
    book.lock().unwrap().insert(id(1), nodes[1].contact());
    run(&mut nodes, |nodes| nodes[1].frames == [(id(0), b"early".to_vec())]);
}

/// As when one thread waits for a busy launcher while another polls.
fn a_slow_directory_is_asked_once(kind: Kind) {
    let (mut nodes, mut questions) = (job::<2>(kind), Vec::new());
    nodes[0].send(id(1), b"late");
    for _ in 0..15 {
        nodes[0].net.poll(&mut |event| match event {
            Event::Deferred(question) => questions.push(question),
            _ => panic!("nothing can happen before the answer"),
        });
        std::thread::sleep(std::time::Duration::from_millis(100));
    }
    assert_eq!(questions.len(), 1);
    unlocked(questions);
    run(&mut nodes, |nodes| nodes[1].frames == [(id(0), b"late".to_vec())]);
}

fn a_peer_that_has_gone_is_reported(kind: Kind) {
    // On a fabric, nothing tells a peer that has never answered from one that is slow to.
    let is_fabric = matches!(kind, Kind::Ofi | Kind::StrictOfi);
    let brief = Options { patience: std::time::Duration::from_secs(1), ..kind.options() };
    let [mut node, gone] = if is_fabric { job_with(&brief) } else { job(kind) };
    drop(gone);
    node.send(id(1), b"anyone?");
    run(std::slice::from_mut(&mut node), |nodes| !nodes[0].lost.is_empty());
    let (peer, reason) = &node.lost[0];
    let place = if kind == Kind::Unix { "tried @campion-" } else { "tried 127.0.0.1:" };
    let place = if is_fabric { "has not answered on tcp;ofi_rxm on lo for 1 s" } else { place };
    assert!(*peer == id(1) && reason.contains(place), "{reason}");
    assert!(node.net.is_drained(id(1)));
}

fn other_jobs_are_reachable(kind: Kind) {
    for (their_kind, they_call) in [(Kind::Unix, true), (Kind::Unix, false), (Kind::Tcp, true), (kind, false)]
    {
        let (book, other) = (Book::default(), ProcessId { job: 2, rank: 0 });
        let mut nodes = [Node::new(kind, id(0), &book), Node::new(their_kind, other, &book)];
        nodes.iter_mut().for_each(|node| node.meet_other_jobs(&book));
        nodes.rotate_left(they_call.into());
        let (first, second) = (nodes[0].id, nodes[1].id);
        nodes[0].send(second, b"call");
        run(&mut nodes, |nodes| nodes[1].frames == [(first, b"call".to_vec())]);
        nodes[1].send(first, b"answer");
        run(&mut nodes, |nodes| nodes[0].frames == [(second, b"answer".to_vec())]);

        let (mut source, mut target) = (pattern(1, 300_000), vec![0; 300_000]);
        // SAFETY: the buffers outlive the fetch.
        unsafe {
            let ticket = nodes[0].net.expose(second, 5, &spans(&mut source, &[])).unwrap();
            assert!(nodes[1].net.fetch(first, &ticket, 6, &spans(&mut target, &[])));
        }
        run(&mut nodes, |nodes| nodes[1].fetched == [(first, 6)]);
        assert!(source == target);
    }
}

fn a_sleeper_is_woken(kind: Kind) {
    let mut nodes = connected(kind);
    for round in 0..3 {
        // A lively exchange first, so that whatever shortcut it earns is in force.
        for _ in 0..10 {
            nodes[0].send(id(1), b"chatter");
            run(&mut nodes, |nodes| nodes[1].frames.pop().is_some());
        }
        let mut descriptor = None;
        run(&mut nodes, |nodes| {
            descriptor = nodes[1].net.prepare_sleep();
            descriptor.is_some()
        });
        nodes[0].send(id(1), &[round]);
        run(&mut nodes[..1], |sender| sender[0].net.is_flushed(id(1)));
        // SAFETY: the network keeps its descriptor open.
        let descriptor = unsafe { BorrowedFd::borrow_raw(descriptor.unwrap()) };
        let limit = Timespec { tv_sec: 60, tv_nsec: 0 };
        assert_eq!(poll(&mut [PollFd::new(&descriptor, PollFlags::IN)], Some(&limit)), Ok(1));
        run(&mut nodes[1..], |sleeper| sleeper[0].frames.pop() == Some((id(0), vec![round])));
    }
}
