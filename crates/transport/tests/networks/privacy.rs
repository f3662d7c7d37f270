//! What shows on the wire, and what comes of changing it, in a relay between two processes.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};

use campion_transport::network::{Options, Trust};

use crate::rig::{Book, Kind, Node, id, pattern, run, spans};
use crate::strangers::{contact_via, listener, port_of};

const MARKER: &[u8] = b"a marker in the payload. ";

/// Rank 0's connection to rank 1 passes through it.
struct Relay {
    listener: TcpListener,
    ends: Option<[TcpStream; 2]>,
    /// What each rank has sent, and how much of that has been passed on.
    said: [(Vec<u8>, usize); 2],
}

impl Relay {
    /// Two processes of which the second has heard from the first.
    fn between(trusts: [Trust; 2]) -> ([Node; 2], Self) {
        let (book, (listener, address)) = (Book::default(), listener());
        let open = |rank: usize| {
            let options = Options { trust: trusts[rank], ..Kind::Tcp.options() };
            Node::open(&options, false, id(rank as u32), &book).unwrap()
        };
        let (mut nodes, mut relay) =
            ([0, 1].map(open), Self { listener, ends: None, said: Default::default() });
        book.lock().unwrap().insert(id(1), contact_via(&nodes[1], &[address]));
        nodes[0].send(id(1), b"");
        relay.until(&mut nodes, |nodes| nodes[1].frames.pop().is_some());
        (nodes, relay)
    }

    /// Lets the processes run and records what they say, but passes nothing on.
    fn listen(&mut self, nodes: &[Node]) {
        if let Ok((near, _)) = self.listener.accept() {
            self.ends = Some([near, TcpStream::connect(port_of(&nodes[1])).unwrap()]);
        }
        for (mut end, (said, _)) in self.ends.iter().flatten().zip(&mut self.said) {
            end.set_nonblocking(true).unwrap();
            let _would_block = end.read_to_end(said);
        }
    }

    fn until(&mut self, nodes: &mut [Node], mut done: impl FnMut(&mut [Node]) -> bool) {
        run(nodes, |nodes| {
            self.listen(nodes);
            for (mut end, (said, passed)) in self.ends.iter().flatten().rev().zip(&mut self.said) {
                *passed += end.write(&said[*passed..]).unwrap_or(0);
            }
            done(nodes)
        });
    }

    /// Waits until so many bytes from rank 0 are held, and gives the place of the first.
    fn hold(&mut self, nodes: &mut [Node], len: usize) -> usize {
        run(nodes, |nodes| (self.listen(nodes), self.said[0].0.len() >= self.said[0].1 + len).1);
        self.said[0].1
    }
}

fn start_fetch(nodes: &mut [Node; 2], source: &mut [u8], target: &mut [u8]) {
    // SAFETY: each test keeps its buffers until the fetch has ended.
    unsafe {
        let ticket = nodes[0].net.expose(id(1), 1, &spans(source, &[])).unwrap();
        assert!(nodes[1].net.fetch(id(0), &ticket, 2, &spans(target, &[])));
    }
}

#[test]
fn payloads_show_only_where_both_ends_trust_the_way() {
    use Trust::{Loopback, Network, Nothing};
    for trusts in [[Nothing; 2], [Nothing, Network], [Network, Nothing], [Loopback; 2], [Network; 2]] {
        let (mut nodes, mut relay) = Relay::between(trusts);
        let (mut source, mut target) = (MARKER.repeat(3000), vec![0; MARKER.len() * 3000]);
        start_fetch(&mut nodes, &mut source, &mut target);
        nodes[1].send(id(0), MARKER);
        relay.until(&mut nodes, |nodes| nodes[0].frames.len() + nodes[1].fetched.len() == 2);
        assert!(target == source && nodes[0].frames[0].1 == MARKER);
        let shows = relay.said.map(|(said, _)| said.windows(MARKER.len()).any(|run| run == MARKER));
        assert_eq!(shows, [!trusts.contains(&Nothing); 2], "{trusts:?}");
    }
}

fn assert_forgery_is_named(node: &Node) {
    assert_eq!(node.lost, [(id(0), "its bytes were altered or replayed on the way".to_owned())]);
    assert!(node.warnings.try_iter().any(|it| it.contains("was closed, since bytes were altered")));
}

#[test]
fn an_altered_replayed_or_dropped_frame_ends_the_connection() {
    // One byte of a frame, with its header, a record's, and the tag.
    const RECORD: usize = 25;
    for change in 0..RECORD + 2 {
        let (mut nodes, mut relay) = Relay::between([Trust::Nothing; 2]);
        [b"1", b"2", b"3"].into_iter().for_each(|frame| nodes[0].send(id(1), frame));
        let (second, said) = (relay.hold(&mut nodes, 3 * RECORD) + RECORD, &mut relay.said[0].0);
        match change {
            0..RECORD => said[second + change] ^= 0x10,
            RECORD => said.copy_within(second - RECORD..second, second),
            _ => drop(said.drain(second..second + RECORD)),
        }
        relay.until(&mut nodes, |nodes| !nodes[1].lost.is_empty());
        assert_eq!(nodes[1].frames, [(id(0), b"1".to_vec())]);
        assert_forgery_is_named(&nodes[1]);
    }
}

#[test]
fn an_altered_fetch_stores_no_wrong_byte() {
    const LEN: usize = 300_000;
    let (mut nodes, mut relay) = Relay::between([Trust::Nothing; 2]);
    let (mut source, mut target) = (pattern(1, LEN), vec![0xee; LEN]);
    start_fetch(&mut nodes, &mut source, &mut target);
    // The request is passed on while rank 0 stands still.
    run(&mut nodes[1..], |nodes| nodes[0].net.is_drained(id(0)));
    relay.until(&mut nodes, |_| true);
    let start = relay.hold(&mut nodes, LEN);
    relay.said[0].0[start + LEN / 2] ^= 1;
    relay.until(&mut nodes, |nodes| !nodes[1].aborted.is_empty());
    assert_forgery_is_named(&nodes[1]);
    assert!(nodes[1].fetched.is_empty());
    let stored = target.iter().rposition(|&byte| byte != 0xee).unwrap() + 1;
    assert!(stored <= LEN / 2 && target[..stored] == source[..stored]);
}
