//! Choosing libfabric, and falling back from it.

use std::time::Duration;

use campion_transport::network::{Choice, Options};

use crate::rig::{Book, Kind, Node, id, run, spans};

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
        .map(|(rank, provider)| open(Choice::Ofi, None, provider, rank, &book).unwrap());
    nodes[0].send(id(1), b"there");
    nodes[1].send(id(0), b"back");
    run(&mut nodes, |nodes| nodes.iter().all(|node| node.frames.len() == 1));
    let warning = nodes[0].warnings.try_recv().unwrap();
    assert!(warning.contains("talk over TCP") && warning.contains("udp;ofi_rxd"), "{warning}");
}

/// Two nodes, of which the second has given up the first in the middle of a fetch into `target`.
fn abandoned_in_a_fetch(options: &Options, source: &mut [u8], target: &mut [u8]) -> [Node; 2] {
    let book = Book::default();
    let mut nodes = [0, 1].map(|rank| Node::open(options, false, id(rank), &book).unwrap());
    book.lock().unwrap().extend(nodes.iter().map(|node| (node.id, node.contact())));
    nodes[0].send(id(1), b"");
    nodes[1].send(id(0), b"");
    run(&mut nodes, |nodes| nodes.iter().all(|node| node.frames.len() == 1));
    // SAFETY: each test's buffers outlive all polling.
    unsafe {
        let ticket = nodes[0].net.expose(id(1), 7, &spans(source, &[])).unwrap();
        assert!(nodes[1].net.fetch(id(0), &ticket, 7, &spans(target, &[])));
    }
    nodes[1].net.abandon(id(0));
    nodes
}

#[test]
fn a_silent_peer_that_comes_back_cannot_write_to_a_survivors_buffer() {
    let (mut source, mut target) = (vec![1; 1 << 20], vec![0; 1 << 20]);
    let mut nodes =
        abandoned_in_a_fetch(&Options { survive: true, ..Kind::Ofi.options() }, &mut source, &mut target);
    let mut polls = 0..200;
    run(&mut nodes, |_| polls.next().is_none());
    assert!(target.iter().all(|&byte| byte == 0));
    assert_eq!(nodes[1].aborted, [7]);
}

#[test]
fn a_read_that_never_ends_keeps_its_buffer_until_the_endpoint_is_closed() {
    let (mut source, mut target) = (vec![1; 1 << 20], vec![0; 1 << 20]);
    let options = Options { patience: Duration::from_secs(1), ..Kind::Ofi.options() };
    let mut nodes = abandoned_in_a_fetch(&options, &mut source, &mut target);
    run(&mut nodes[1..], |survivor| survivor[0].aborted == [7]);
    let mut polls = 0..200;
    run(&mut nodes, |_| polls.next().is_none());
    assert!(target.iter().all(|&byte| byte == 0));
    assert_eq!((nodes[1].fetched.len(), nodes[1].aborted.len()), (0, 1));
}
