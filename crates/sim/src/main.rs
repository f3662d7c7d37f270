//! `campion-sim FIRST [COUNT]` runs schedules, and `campion-sim costs RANKS` prints a table of collectives.

use std::process::ExitCode;

use campion_sim::{Summary, costs, run};

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let number = |place: usize| arguments.get(place).and_then(|word| word.parse::<u64>().ok());
    match (number(0), number(1)) {
        (Some(first), count) => {
            let mut total = Summary::default();
            (first..first + count.unwrap_or(1)).for_each(|seed| total += run(seed));
            println!("{total:#?}");
        }
        (None, Some(ranks @ 2..)) if arguments[0] == "costs" => {
            println!(
                "| Collective | Bytes | Rounds | Bound | Most bytes through a rank | Bound | Messages |"
            );
            println!("|---|---|---|---|---|---|---|");
            for costs::Cost { name, len, rounds, least_rounds, bytes, least_bytes, messages } in
                costs::measure(ranks as u32)
            {
                println!(
                    "| {name} | {len} | {rounds} | {least_rounds} | {bytes} | {least_bytes} | {messages} |"
                );
            }
        }
        _ => {
            eprintln!("usage: campion-sim FIRST_SEED [COUNT] | campion-sim costs RANKS");
            return ExitCode::from(2);
        }
    }
    ExitCode::SUCCESS
}
