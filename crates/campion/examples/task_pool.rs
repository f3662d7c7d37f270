//! A task pool: counts the primes in an array by splitting it until the pieces are small.

use campion::pool::{Options, Progress};

const NUMBERS: u32 = 1 << 19;
const PRIMES: u32 = 43_390;
const PIECE_BYTES: usize = 32 << 10;
const TASKS: u64 = 2 * 4 * NUMBERS as u64 / PIECE_BYTES as u64 - 1;

fn is_prime(number: u32) -> bool {
    number >= 2 && (2..=number.isqrt()).all(|divisor| !number.is_multiple_of(divisor))
}

fn numbers(bytes: &[u8]) -> impl Iterator<Item = u32> {
    bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word))
}

fn draw(progress: Progress) {
    let bar = "#".repeat((40 * progress.done / TASKS) as usize);
    let end = if progress.done == TASKS { "\n" } else { "" };
    eprint!("\r[{bar:40}] {} of {TASKS} done, {:2} running{end}", progress.done, progress.running);
}

fn main() -> campion::Result<()> {
    let world = campion::launch(4)?;
    let mut pool = Options::new().results(world.rank() == 0).create(&world)?;
    if world.rank() == 0 {
        // A rank writes to a pipe, so the launcher says when that leads to a terminal.
        if std::env::var_os("CAMPION_TERMINAL").is_some() {
            pool.on_progress(draw);
        }
        pool.push(1, (0..NUMBERS).flat_map(u32::to_le_bytes).collect::<Vec<_>>())?;
    }

    while let Some(mut task) = pool.take()? {
        if task.payload().len() > PIECE_BYTES {
            let (left, right) = task.payload().split_at(task.payload().len() / 2);
            let (left, right) = (left.to_vec(), right.to_vec());
            task.push(2 * task.id(), left)?;
            task.push(2 * task.id() + 1, right)?;
            task.finish([])?;
        } else {
            let primes = numbers(task.payload()).filter(|&number| is_prime(number)).count() as u32;
            task.finish(primes.to_le_bytes())?;
        }
    }

    let summary = pool.summary().expect("the pool has ended");
    assert_eq!(summary.done, TASKS);
    if world.rank() == 0 {
        let primes: u32 = summary.results.iter().flat_map(|(_, result)| numbers(result)).sum();
        assert_eq!(primes, PRIMES);
        println!("{TASKS} tasks found {primes} primes below {NUMBERS}");
    }
    Ok(())
}
