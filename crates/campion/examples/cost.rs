//! What the Rust API costs over C, with 8-byte messages. `benchmarks/rust-cost/run` runs it and its twin.

use std::time::{Duration, Instant};

use campion::{Comm, Result};

const WINDOW: usize = 64;
type Window = [u64; WINDOW];
type Step = fn(&Comm, &mut Window) -> Result<()>;

// The four steps keep their plain names, by which callgrind finds them.

#[inline(never)]
#[unsafe(no_mangle)]
fn step_send(comm: &Comm, window: &mut Window) -> Result<()> {
    window.iter().try_for_each(|value| comm.send(value, 1, 0))
}

#[inline(never)]
#[unsafe(no_mangle)]
fn step_recv(comm: &Comm, window: &mut Window) -> Result<()> {
    window.iter_mut().try_for_each(|value| comm.recv_into(value, 0, 0).map(drop))
}

#[inline(never)]
#[unsafe(no_mangle)]
fn step_isend(comm: &Comm, window: &mut Window) -> Result<()> {
    comm.scope(|scope| window.iter().try_for_each(|value| scope.isend(value, 1, 0).map(drop)))
}

#[inline(never)]
#[unsafe(no_mangle)]
fn step_irecv(comm: &Comm, window: &mut Window) -> Result<()> {
    comm.scope(|scope| window.iter_mut().try_for_each(|value| scope.irecv(value, 0, 0).map(drop)))
}

fn ping_pong(comm: &Comm, rounds: u64) -> Result<()> {
    let other = 1 - comm.rank();
    for round in 0..rounds {
        if other == 1 {
            comm.send(round, other, 0)?;
        }
        assert_eq!(comm.recv::<u64>(other, 0)?.0, round);
        if other == 0 {
            comm.send(round, other, 0)?;
        }
    }
    Ok(())
}

/// Sends windows one way. With a `pause`, each has arrived before it is received, so that nobody spins.
fn stream(comm: &Comm, send: Step, receive: Step, rounds: u64, pause: Duration) -> Result<()> {
    let mut window = [0; WINDOW];
    for round in 0..rounds {
        if comm.rank() == 0 {
            window[WINDOW - 1] = round;
            send(comm, &mut window)?;
            comm.recv_into(&mut (), 1, 1)?;
        } else {
            if !pause.is_zero() {
                std::thread::sleep(pause);
            }
            receive(comm, &mut window)?;
            assert_eq!(window[WINDOW - 1], round);
            comm.send((), 0, 1)?;
        }
    }
    Ok(())
}

fn main() -> Result<()> {
    let world = campion::launch(2)?;
    ping_pong(&world, 1000)?;
    if std::env::args().nth(1).as_deref() == Some("count") {
        stream(&world, step_send, step_recv, 100, Duration::from_millis(20))?;
        return stream(&world, step_isend, step_irecv, 100, Duration::from_millis(20));
    }
    let start = Instant::now();
    ping_pong(&world, 500_000)?;
    let middle = Instant::now();
    stream(&world, step_isend, step_irecv, 50_000, Duration::ZERO)?;
    if world.rank() == 0 {
        println!("ping-pong {:.1}", (middle - start).as_nanos() as f64 / 1e6);
        println!("stream {:.1}", middle.elapsed().as_nanos() as f64 / (50_000 * WINDOW) as f64);
    }
    Ok(())
}
