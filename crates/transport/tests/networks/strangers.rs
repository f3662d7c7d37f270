//! Garbage, silence and other jobs, on our port and at the addresses that we call.

use std::io::{ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::time::{Duration, Instant};

use campion_transport::ProcessId;
use campion_transport::network::address::Address;
use campion_transport::network::handshake::MAGIC;
use campion_transport::network::record::encode;
use campion_transport::network::{Contact, Options};

use crate::rig::{Book, Kind, Node, id, job, pattern, run};

fn address_of(node: &Node) -> Address {
    Address::decode(&node.net.address()).unwrap()
}

pub fn port_of(node: &Node) -> SocketAddr {
    address_of(node).ports[0]
}

/// The node's contact, with these places in place of its own.
pub fn contact_via(node: &Node, places: &[SocketAddr]) -> Contact {
    Contact { address: encode(&Address { ports: places.to_vec(), ..address_of(node) }), ..node.contact() }
}

pub fn listener() -> (TcpListener, SocketAddr) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let address = listener.local_addr().unwrap();
    (listener, address)
}

fn is_closed(mut stream: &TcpStream) -> bool {
    stream.set_nonblocking(true).unwrap();
    !matches!(stream.read_to_end(&mut Vec::new()), Err(error) if error.kind() == ErrorKind::WouldBlock)
}

#[test]
fn garbage_and_silence_on_our_port_change_nothing() {
    let mut nodes: [_; 2] = job(Kind::Tcp);
    let call = || TcpStream::connect(port_of(&nodes[1])).unwrap();
    let silent: Vec<_> = (0..100).map(|_| call()).collect();
    let signed_wrongly = [&MAGIC[..], &pattern(0, 200)].concat();
    let garbage = [&b"GET / HTTP/1.1\r\n\r\n"[..], &[0], &pattern(1, 5000), &signed_wrongly].map(|bytes| {
        let mut stream = call();
        stream.write_all(bytes).unwrap();
        stream
    });
    nodes[0].send(id(1), b"ours");
    run(&mut nodes, |nodes| !nodes[1].frames.is_empty() && garbage.iter().all(is_closed));
    assert_eq!(nodes[1].frames, [(id(0), b"ours".to_vec())]);
    assert!(nodes.iter().all(|node| node.lost.is_empty()));
    assert!(is_closed(&silent[0]), "silent callers hold descriptors without bound");
}

#[test]
fn a_caller_without_the_secret_is_not_heard() {
    let (book, forged) = (Book::default(), Book::default());
    let mut nodes = [0, 1].map(|rank| Node::new(Kind::Tcp, id(rank), &book)).into_iter().collect::<Vec<_>>();
    forged.lock().unwrap().insert(id(1), Contact { secret: [9; 32], ..nodes[1].contact() });
    nodes.push(Node::unlisted(Kind::Tcp, id(0), &forged));
    nodes[2].send(id(1), b"forged");
    run(&mut nodes, |nodes| !nodes[2].lost.is_empty());
    nodes[0].send(id(1), b"ours");
    run(&mut nodes, |nodes| !nodes[1].frames.is_empty());
    assert_eq!(nodes[1].frames, [(id(0), b"ours".to_vec())]);
    assert_eq!(nodes[1].lost, []);
}

#[test]
fn the_secret_stays_off_the_wire_and_a_recorded_call_cannot_be_replayed() {
    let (book, (relay, relay_address)) = (Book::default(), listener());
    let mut nodes = [0, 1].map(|rank| Node::new(Kind::Tcp, id(rank), &book));
    book.lock().unwrap().insert(id(1), contact_via(&nodes[1], &[relay_address]));
    nodes[0].send(id(1), b"recorded");
    let mut near = None;
    run(&mut nodes, |_| relay.accept().map(|(stream, _)| near = Some(stream)).is_ok());
    let ends = [near.unwrap(), TcpStream::connect(port_of(&nodes[1])).unwrap()];
    let mut said = [Vec::new(), Vec::new()];
    run(&mut nodes, |nodes| {
        for side in 0..2 {
            let before = said[side].len();
            ends[side].set_nonblocking(true).unwrap();
            let _would_block = (&ends[side]).read_to_end(&mut said[side]);
            (&ends[1 - side]).write_all(&said[side][before..]).unwrap();
        }
        !nodes[1].frames.is_empty()
    });
    assert!(said.iter().all(|bytes| bytes.windows(32).all(|run| run != nodes[1].contact().secret)));

    let mut twin = [Node::unlisted(Kind::Tcp, id(1), &book)];
    let mut replay = TcpStream::connect(port_of(&twin[0])).unwrap();
    replay.write_all(&said[0]).unwrap();
    run(&mut twin, |_| is_closed(&replay));
    assert!(twin[0].frames.is_empty() && twin[0].lost.is_empty());
}

#[test]
fn the_search_passes_silence_and_another_job() {
    let (book, (_silent, silent_address)) = (Book::default(), listener());
    let mut nodes = [id(0), id(1), ProcessId { job: 2, rank: 1 }].map(|id| Node::new(Kind::Tcp, id, &book));
    let places = [port_of(&nodes[2]), silent_address, port_of(&nodes[1])];
    book.lock().unwrap().insert(id(1), contact_via(&nodes[1], &places));
    nodes[0].send(id(1), b"found");
    run(&mut nodes, |nodes| !nodes[1].frames.is_empty());
    assert!(nodes[2].frames.is_empty() && nodes.iter().all(|node| node.lost.is_empty()));
}

#[test]
fn a_failed_search_names_each_place_and_its_fault() {
    let (book, (rude, rude_address)) = (Book::default(), listener());
    let mut nodes = [id(0), ProcessId { job: 2, rank: 1 }].map(|id| Node::new(Kind::Tcp, id, &book));
    let other_job = port_of(&nodes[1]);
    book.lock().unwrap().insert(id(1), contact_via(&nodes[0], &[other_job, rude_address]));
    nodes[0].send(id(1), b"lost");
    run(&mut nodes, |nodes| {
        drop(rude.accept());
        !nodes[0].lost.is_empty()
    });
    let reason = &nodes[0].lost[0].1;
    assert!(reason.contains(&format!("{other_job} (something else answers there)")), "{reason}");
    assert!(reason.contains(&format!("{rude_address} (it closed the connection)")), "{reason}");
}

#[test]
fn a_caller_that_is_pushed_out_calls_again_as_often_as_it_takes() {
    let (book, (relay, relay_address)) = (Book::default(), listener());
    let mut nodes = [0, 1].map(|rank| Node::new(Kind::Tcp, id(rank), &book));
    book.lock().unwrap().insert(id(1), contact_via(&nodes[1], &[relay_address]));
    nodes[0].send(id(1), b"late");
    // Each call's hello is held up, while the next one's crowd comes.
    let port = port_of(&nodes[1]);
    for _ in 0..12 {
        let mut near = None;
        run(&mut nodes, |nodes| {
            assert_eq!(nodes[0].lost, []);
            relay.accept().map(|(stream, _)| near = Some(stream)).is_ok()
        });
        let crowd: Vec<_> = (0..65).map(|_| TcpStream::connect(port).unwrap()).collect();
        let mut answer = Vec::new();
        crowd[0].set_nonblocking(true).unwrap();
        run(&mut nodes, |_| (&crowd[0]).read_to_end(&mut answer).is_ok());
        near.unwrap().write_all(&answer).unwrap();
    }
    run(&mut nodes, |_| relay.accept().is_ok());
    assert_eq!(nodes[0].lost, []);
}

#[test]
fn a_rank_with_a_full_backlog_is_called_again_though_its_other_address_refuses() {
    let (book, (full, full_address), (_, refusing)) = (Book::default(), listener(), listener());
    rustix::net::listen(&full, 0).unwrap();
    let _waiting = TcpStream::connect(full_address).unwrap();
    let options = Options { connect_timeout: Duration::from_millis(300), ..Kind::Tcp.options() };
    let mut nodes = [Node::open(&options, false, id(0), &book).unwrap()];
    book.lock().unwrap().insert(id(1), contact_via(&nodes[0], &[full_address, refusing]));
    nodes[0].send(id(1), b"patient");
    let start = Instant::now();
    run(&mut nodes, |_| start.elapsed() > 3 * options.connect_timeout);
    full.accept().unwrap();
    run(&mut nodes, |nodes| !nodes[0].lost.is_empty() || full.accept().is_ok());
    assert_eq!(nodes[0].lost, []);
}

#[test]
fn a_job_on_one_host_announces_no_port() {
    let ([unix], [tcp]) = (job(Kind::Unix), job(Kind::Tcp));
    assert_eq!([unix, tcp].map(|node| address_of(&node).ports.len()), [0, 1]);
}
