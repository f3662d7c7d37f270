//! The main loop of an agent on another host than the root's.

use std::ffi::OsString;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};

use libc::{SIGTSTP, SIGUSR1, SIGUSR2};

use crate::node::Node;
use crate::protocol::{Down, Order, Up};
use crate::source::Source;
use crate::system::{Signals, Watch};
use crate::tree::link::{FromAbove, FromBelow, Link, Setup};
use crate::tree::{Branches, door};

/// Serves the process at the other end of standard input and output or, given the root's key, the one that calls.
pub fn serve_parent(key: Option<&OsString>) -> io::Result<()> {
    let Some(key) = key else { return serve([rustix::stdio::stdin(), rustix::stdio::stdout()], [0; 32]) };
    let key = hex::FromHex::from_hex(key.as_encoded_bytes()).map_err(io::Error::other)?;
    door::await_parent(&key)?.map_or(Ok(()), |(socket, password)| serve([socket.as_fd(); 2], password))
}

/// However this ends, the host's ranks end with it.
fn serve(ends: [BorrowedFd<'_>; 2], password: [u8; 32]) -> io::Result<()> {
    let mut link = Link::to_parent(ends, password)?;
    let Some(Setup { host, below, route, secret }) = await_setup(&mut link)? else { return Ok(()) };
    // Shorter than the parent's limit: by the time the job goes on without these ranks, they are gone.
    let limit = route.patience * 7 / 10;
    link.set_patience(route.patience);
    // A scheduler signals agents too, and an agent that died of that would take its ranks along.
    let signals = Signals::take_over()?;
    let mut node = Node::new(host, secret, Branches::new(route, secret));
    node.branches.grow(below, &mut node.outbox);

    let mut finishing = false;
    loop {
        let open = link.fill();
        if link.silence() >= limit {
            return Err(io::Error::other("cut off from mpiexec; ending this host's ranks"));
        }
        while let Some(message) = link.take()? {
            if let FromAbove::Down(down) = message {
                link.observe(&down.order);
                finishing |= matches!(down.order, Order::Finish);
                node.deliver(down);
            }
        }
        node.tick();
        if !open || (finishing && node.branches.is_bare()) {
            return Ok(());
        }
        node.outbox.drain(..).for_each(|up| link.send(&FromBelow::Up(up)));
        link.keep_alive(&FromBelow::Beat);
        link.flush();

        let mut watch = Watch::new();
        link.watch(&mut watch, Source::Above);
        watch.readable(&signals, Source::Signals);
        node.watch(&mut watch);
        watch.until(link.next_beat());
        watch.until(link.next_look(limit));
        for source in watch.wait() {
            match source {
                Source::Signals => match signals.take() {
                    // Nothing would tell the agent to let its ranks go on.
                    None | Some(SIGTSTP) => {}
                    Some(signal @ (SIGUSR1 | SIGUSR2)) => {
                        node.deliver(Down { host: Some(host), order: Order::Signal(signal) })
                    }
                    Some(signal) => node.outbox.push_back(Up::Signalled(host, signal)),
                },
                source => node.serve(source),
            }
        }
    }
}

/// `None` if the parent hangs up first: the job has ended without this host, and the root has said why.
fn await_setup(link: &mut Link) -> io::Result<Option<Setup>> {
    let limit = settings::START_TIMEOUT.seconds();
    while link.silence() < limit {
        if !link.fill() {
            return Ok(None);
        }
        if let Some(FromAbove::Setup(setup)) = link.take()? {
            return Ok(Some(setup));
        }
        link.flush();
        let mut watch = Watch::<Source>::new();
        link.watch(&mut watch, Source::Above);
        watch.until(link.next_look(limit));
        watch.wait();
    }
    Err(io::Error::other("no orders came from mpiexec"))
}
