//! A server for many clients, in three ways, timed side by side.
//!
//! Rank 0 squares the numbers that the other ranks send. Usage: `server [questions for each client]`.

use std::time::Instant;

use campion::{ANY_SOURCE, ANY_TAG, Comm, Error, Interrupt, Result};

const QUESTION: u32 = 0;
const ANSWER: u32 = 1;
const DONE: u32 = 2;

fn client(comm: &Comm, questions: u64) -> Result<()> {
    for number in (comm.rank() as u64..).take(questions as usize) {
        comm.send(number, 0, QUESTION)?;
        assert_eq!(comm.recv::<u64>(0, ANSWER)?.0, number * number);
    }
    comm.send(0u64, 0, DONE)
}

/// One receive for everyone. Each way gives the number of questions that it has answered.
fn wildcard(comm: &Comm) -> Result<u64> {
    let (mut clients, mut answered) = (comm.size() - 1, 0);
    while clients > 0 {
        let (number, status) = comm.recv::<u64>(ANY_SOURCE, ANY_TAG)?;
        if status.tag == DONE {
            clients -= 1;
        } else {
            comm.send(number * number, status.source, ANSWER)?;
            answered += 1;
        }
    }
    Ok(answered)
}

/// A receive for each client, and at index 0 one for their farewells.
fn wait_any(comm: &Comm) -> Result<u64> {
    let post = |index| match index {
        0 => comm.irecv(0u64, ANY_SOURCE, DONE).map(Some),
        client => comm.irecv(0u64, client, QUESTION).map(Some),
    };
    let mut receives = (0..comm.size()).map(post).collect::<Result<Vec<_>>>()?;
    let (mut clients, mut answered) = (comm.size() - 1, 0);
    while clients > 0 {
        let (index, received) = campion::wait_any(&mut receives).expect("each receive is posted again");
        let (number, _) = received?;
        if index == 0 {
            clients -= 1;
        } else {
            comm.send(number * number, index, ANSWER)?;
            answered += 1;
        }
        receives[index] = post(index)?;
    }
    for receive in receives.into_iter().flatten() {
        assert_eq!(receive.cancel()?, None);
    }
    Ok(answered)
}

/// A thread for each client. This one counts farewells, and then interrupts the others.
fn threads(comm: &Comm) -> Result<u64> {
    let stop = &Interrupt::new();
    let serve = move |client| {
        let (mut number, mut answered) = (0u64, 0);
        loop {
            match comm.recv_until(stop, &mut number, client, QUESTION) {
                Ok(_) => comm.send(number * number, client, ANSWER)?,
                Err(Error::Interrupted | Error::Finalized { .. }) => return Ok(answered),
                Err(error) => return Err(error),
            }
            answered += 1;
        }
    };
    std::thread::scope(|scope| {
        let servers: Vec<_> = (1..comm.size()).map(|client| scope.spawn(move || serve(client))).collect();
        let farewells = (1..comm.size()).try_for_each(|_| comm.recv::<u64>(ANY_SOURCE, DONE).map(drop));
        stop.raise();
        farewells.and(servers.into_iter().map(|server| server.join().unwrap()).sum())
    })
}

fn main() -> Result<()> {
    let world = campion::launch(4)?;
    let questions = std::env::args().nth(1).and_then(|text| text.parse().ok()).unwrap_or(200);
    let ways = [("wildcard", wildcard as fn(&Comm) -> _), ("wait_any", wait_any), ("threads", threads)];
    for (name, serve) in ways {
        world.barrier()?;
        let start = Instant::now();
        if world.rank() == 0 {
            let answered = serve(&world)?;
            assert_eq!(answered, questions * (world.size() as u64 - 1));
            println!("{name:>8}: {:9.0} answers a second", answered as f64 / start.elapsed().as_secs_f64());
        } else {
            client(&world, questions)?;
        }
    }
    Ok(())
}
