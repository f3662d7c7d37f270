//! Choosing libfabric, meeting on it, and losing peers there.

use std::time::Duration;

use campion_transport::ProcessId;
use campion_transport::network::address::Address;
use campion_transport::network::record::encode;
use campion_transport::network::{Choice, Contact, Options};
use rustix::process::{Resource, Rlimit};

use crate::rig::{Book, Kind, Node, id, job, job_with, pattern, run, spans};

fn open(
    choice: Choice,
    library: Option<&str>,
    provider: &str,
    rank: u32,
    book: &Book,
) -> Result<Node, String> {
    let mut options = Options { choice, provider: provider.to_owned(), ..Kind::Ofi.options() };
    options.library = library.map_or(options.library, str::to_owned);
    let node = Node::open(&options, false, id(rank), book)?;
    book.lock().unwrap().insert(node.id, node.contact());
    Ok(node)
}

#[test]
fn falling_back_to_tcp_gives_the_reason_and_a_forced_fabric_is_an_error() {
    let book = Book::default();
    for (library, provider, reason) in [
        (Some("/nowhere/libfabric.so.1"), "verbs", "cannot be loaded (/nowhere/libfabric.so.1"),
        (None, "nonesuch", "none of nonesuch offers"),
    ] {
        let node = open(Choice::Auto, library, provider, 0, &book).unwrap();
        let warning = node.warnings.try_recv().unwrap();
        assert!(
            warning.starts_with(&format!("using TCP, not {provider}")) && warning.contains(reason),
            "{warning}"
        );
        assert_eq!(node.net.name(), "tcp");
        let error = open(Choice::Ofi, library, provider, 0, &book).err().unwrap();
        assert!(error.starts_with("CAMPION_TRANSPORT is ofi") && error.contains(reason), "{error}");
    }
}

#[test]
fn a_provider_that_works_is_chosen_without_a_word() {
    let node = open(Choice::Auto, None, "tcp;ofi_rxm", 0, &Book::default()).unwrap();
    assert_eq!(node.net.name(), "ofi (tcp;ofi_rxm)");
    assert!(node.warnings.try_recv().is_err());
}

#[test]
fn ranks_on_different_providers_talk_over_tcp_and_say_so() {
    let book = Book::default();
    let mut nodes = [(0, "tcp;ofi_rxm"), (1, "udp;ofi_rxd")]
        .map(|(rank, provider)| open(Choice::Auto, None, provider, rank, &book).unwrap());
    nodes[0].send(id(1), b"there");
    nodes[1].send(id(0), b"back");
    run(&mut nodes, |nodes| nodes.iter().all(|node| node.frames.len() == 1));
    let warning = nodes[0].warnings.try_recv().unwrap();
    assert!(warning.contains("talk over TCP") && warning.contains("udp;ofi_rxd"), "{warning}");
}

#[test]
fn a_forced_fabric_opens_no_port_and_does_not_fall_back() {
    let book = Book::default();
    let mut nodes = [(0, "tcp;ofi_rxm"), (1, "udp;ofi_rxd")]
        .map(|(rank, provider)| open(Choice::Ofi, None, provider, rank, &book).unwrap());
    assert_eq!(Address::decode(&nodes[0].net.address()), Some(Address::default()));
    nodes[0].send(id(1), b"there");
    run(&mut nodes, |nodes| !nodes[0].lost.is_empty());
    let reason = &nodes[0].lost[0].1;
    assert!(reason.starts_with("CAMPION_TRANSPORT is ofi, but one runs tcp;ofi_rxm"), "{reason}");
}

#[test]
fn a_rank_without_libfabric_is_reached_beside_those_with_it() {
    let book = Book::default();
    let mut nodes = [(0, Choice::Auto), (1, Choice::Auto), (2, Choice::Tcp)]
        .map(|(rank, choice)| open(choice, None, "tcp;ofi_rxm", rank, &book).unwrap());
    // With no sockets in its address, only the fabric reaches the second.
    let sockets = encode(&Address::decode(&nodes[1].net.address()).unwrap());
    let card = nodes[1].net.address().split_off(sockets.len());
    let address = [encode(&Address::default()), card].concat();
    book.lock().unwrap().insert(id(1), Contact { address, ..nodes[1].contact() });
    let (mut source, mut targets) = (pattern(1, 300_000), [vec![0; 300_000], vec![0; 300_000]]);
    for to in [1, 2] {
        // SAFETY: the buffers outlive the fetches.
        let ticket = unsafe { nodes[0].net.expose(id(to), to, &spans(&mut source, &[])) }.unwrap();
        nodes[0].send(id(to), &ticket);
    }
    run(&mut nodes, |nodes| nodes[1..].iter().all(|node| node.frames.len() == 1));
    for (node, target) in nodes[1..].iter_mut().zip(&mut targets) {
        // SAFETY: as above.
        assert!(unsafe { node.net.fetch(id(0), &node.frames[0].1, 9, &spans(target, &[])) });
    }
    run(&mut nodes, |nodes| nodes[1..].iter().all(|node| node.fetched == [(id(0), 9)]));
    assert!(targets.iter().all(|target| *target == source));
    assert!(nodes.iter().all(|node| node.warnings.try_recv().is_err()));
}

#[test]
fn another_job_that_the_fabric_does_not_reach_is_called_on_a_socket() {
    let (book, other) = (Book::default(), ProcessId { job: 2, rank: 0 });
    let options = Options { connect_timeout: Duration::from_secs(1), ..Kind::Ofi.options() };
    let mut nodes = [id(0), other].map(|id| Node::open(&options, false, id, &book).unwrap());
    let own = nodes[1].net.address().len();
    nodes.iter_mut().for_each(|node| node.meet_other_jobs(&book));
    // Its card is swapped for that of an endpoint that has gone.
    let gone = Node::unlisted(Kind::Ofi, other, &book).net.address();
    let card = own - encode(&Address::default()).len();
    book.lock().unwrap().entry(other).and_modify(|Contact { address, .. }| {
        address.splice(address.len() - card.., gone[own - card..].iter().copied());
    });
    nodes[0].send(other, b"call");
    run(&mut nodes, |nodes| nodes[1].frames == [(id(0), b"call".to_vec())]);
    nodes[1].send(id(0), b"answer");
    run(&mut nodes, |nodes| nodes[0].frames == [(other, b"answer".to_vec())]);
    assert!(nodes[0].warnings.try_recv().unwrap().contains("another job does not answer"));
}

#[test]
fn a_greeting_without_the_secret_is_not_heard() {
    let (book, forged) = (Book::default(), Book::default());
    let mut nodes = Vec::from([0, 1].map(|rank| Node::new(Kind::Ofi, id(rank), &book)));
    forged.lock().unwrap().insert(id(1), Contact { secret: [9; 32], ..nodes[1].contact() });
    let brief = Options { patience: Duration::from_secs(1), ..Kind::Ofi.options() };
    nodes.push(Node::open(&brief, false, id(0), &forged).unwrap());
    nodes[2].send(id(1), b"forged");
    run(&mut nodes, |nodes| !nodes[2].lost.is_empty());
    nodes[0].send(id(1), b"ours");
    run(&mut nodes, |nodes| !nodes[1].frames.is_empty());
    assert_eq!((&nodes[1].frames, &nodes[1].lost), (&vec![(id(0), b"ours".to_vec())], &vec![]));
}

/// The first meets all the others, which need no directory for it.
fn meet<const N: usize>(mut nodes: [Node; N]) -> Vec<Node> {
    (1..N as u32).for_each(|rank| nodes[0].send(id(rank), b""));
    run(&mut nodes, |nodes| (1..N as u32).filter(|&rank| nodes[0].net.is_drained(id(rank))).count() == N - 1);
    nodes.iter_mut().for_each(|node| node.frames.clear());
    nodes.into()
}

/// `net`, which later releases take for `tcp`, is the one provider that is small enough to open so often.
#[test]
fn a_crowd_that_calls_at_once_is_heard_with_no_help_from_the_directory() {
    let count = std::env::var("TEST_CROWD").map_or(100, |count| count.parse().unwrap());
    let maximum = rustix::process::getrlimit(Resource::Nofile).maximum;
    rustix::process::setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }).unwrap();
    let (book, options) = (Book::default(), Options { provider: "net".to_owned(), ..Kind::Ofi.options() });
    let mut nodes: Vec<_> =
        (0..=count).map(|rank| Node::open(&options, false, id(rank), &book).unwrap()).collect();
    book.lock().unwrap().insert(id(0), nodes[0].contact());
    nodes[1..].iter_mut().for_each(|node| node.send(id(0), &node.id.rank.to_le_bytes()));
    run(&mut nodes, |nodes| {
        std::mem::take(&mut nodes[0].frames)
            .into_iter()
            .for_each(|(from, frame)| nodes[0].send(from, &frame));
        nodes[1..].iter().all(|node| node.frames == [(id(0), node.id.rank.to_le_bytes().to_vec())])
    });
    assert!(nodes.iter().all(|node| node.lost.is_empty()));
}

#[test]
fn the_end_of_an_idle_peer_is_noticed() {
    let mut nodes = meet(job::<2>(Kind::Ofi));
    nodes.pop();
    run(&mut nodes, |nodes| !nodes[0].lost.is_empty());
}

/// Has the first node fetch from another, and says no if the bytes would have to go in frames.
fn fetch(nodes: &mut [Node], from: u32, source: &mut [u8], target: &mut [u8]) -> bool {
    // SAFETY: each test's buffers outlive all polling.
    unsafe {
        let ticket = nodes[from as usize].net.expose(id(0), 1, &spans(source, &[]));
        ticket.is_some_and(|ticket| nodes[0].net.fetch(id(from), &ticket, from, &spans(target, &[])))
    }
}

#[test]
fn silent_peers_hold_up_nobody_else_and_are_given_up_late() {
    let options = Options { patience: Duration::from_secs(2), survive: true, ..Kind::StrictOfi.options() };
    let mut nodes = meet(job_with::<7>(&options));
    let (mut source, mut target, mut fetches) = (pattern(0, 4 << 20), vec![0; 4 << 20], 0);
    for rank in 2..7 {
        fetches += usize::from(fetch(&mut nodes, rank, &mut source, &mut target));
        while nodes[0].try_send(id(rank), &source[..8000], false) {}
    }
    (0..20).for_each(|n| nodes[0].send(id(1), &pattern(n, 8000)));
    run(&mut nodes[..2], |nodes| nodes[1].frames.len() == 20);
    assert_eq!(nodes[0].lost, [], "the one that answers has had to wait for the others' end");
    run(&mut nodes[..2], |nodes| nodes[0].lost.len() == 5 && nodes[0].aborted.len() == fetches);
    assert!(nodes[0].lost.iter().all(|(peer, why)| peer.rank > 1 && why.contains("has not answered")));
    assert!(nodes[0].warnings.try_recv().unwrap().contains("waiting up to 2 seconds"));
}

/// Three nodes, of which the first has given up the second in the middle of a fetch, if the options allow one.
/// The second then comes back.
fn abandoned_in_a_fetch(options: &Options) -> Vec<Node> {
    let (mut source, mut target) = (vec![1; 32 << 20], vec![0; 32 << 20]);
    let mut nodes = meet(job_with::<3>(options));
    let fetches = usize::from(fetch(&mut nodes, 1, &mut source, &mut target));
    // SAFETY: the provider writes it only inside a poll.
    run(&mut nodes, |_| fetches == 0 || unsafe { target.as_ptr().read_volatile() } == 1);
    nodes[0].net.abandon(id(1));
    run(&mut nodes[..1], |survivor| survivor[0].aborted.len() == fetches);
    let zeros = vec![0; target.len()];
    target.copy_from_slice(&zeros);
    let mut polls = 0..200;
    run(&mut nodes, |_| polls.next().is_none());
    assert!(target == zeros);
    assert_eq!((nodes[0].fetched.len(), nodes[0].aborted.len()), (0, fetches));
    nodes
}

#[test]
fn a_survivor_gives_up_one_peer_alone() {
    let mut nodes = abandoned_in_a_fetch(&Options { survive: true, ..Kind::Ofi.options() });
    nodes[0].send(id(2), b"still here");
    nodes[1].send(id(0), b"back");
    run(&mut nodes, |nodes| nodes[2].frames.len() == 1 && !nodes[1].lost.is_empty());
    assert_eq!((nodes[0].lost.len(), nodes[0].frames.len()), (0, 0));
}

#[test]
fn a_silent_peer_that_comes_back_cannot_write_to_a_buffer_that_was_given_back() {
    let nodes = abandoned_in_a_fetch(&Options { patience: Duration::from_secs(1), ..Kind::Ofi.options() });
    assert_eq!(nodes[0].aborted, [1]);
}

#[test]
fn a_read_that_cannot_be_severed_keeps_its_buffer_until_the_endpoint_is_closed() {
    let (provider, patience) = ("udp;ofi_rxd".to_owned(), Duration::from_secs(1));
    let nodes = abandoned_in_a_fetch(&Options { provider, patience, ..Kind::Ofi.options() });
    assert!(nodes[0].lost[0].1.contains("had to be closed"), "{:?}", nodes[0].lost);
}

#[test]
fn a_buffer_is_not_read_once_its_reader_is_given_up() {
    let mut nodes = meet(job::<2>(Kind::Ofi));
    let (mut source, mut target) = (vec![1; 64 << 20], vec![0; 64 << 20]);
    // SAFETY: the buffers outlive all polling.
    unsafe {
        let ticket = nodes[0].net.expose(id(1), 7, &spans(&mut source, &[])).unwrap();
        assert!(nodes[1].net.fetch(id(0), &ticket, 7, &spans(&mut target, &[])));
    }
    // SAFETY: the provider writes it only inside a poll.
    run(&mut nodes, |_| unsafe { target.as_ptr().read_volatile() } == 1);
    nodes[0].net.abandon(id(1));
    source.copy_from_slice(&vec![2; 64 << 20]);
    run(&mut nodes, |nodes| nodes[1].aborted == [7]);
    assert!(!target.contains(&2));
}
