//! The simulator's commands, which docs/contributing/testing.md describes.

use std::process::ExitCode;

use campion_sim::{Summary, costs, generate, run, run_as_rank, scale};

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let number = |place: usize| arguments.get(place).and_then(|word| word.parse::<u64>().ok());
    match (arguments.first().map_or("", String::as_str), [0, 1, 2, 3].map(number)) {
        (_, [Some(first), count, ..]) => {
            println!("{:#?}", (first..first + count.unwrap_or(1)).map(run).sum::<Summary>());
        }
        ("rank", [_, Some(first), Some(count), threads]) => {
            run_as_rank(first..first + count, threads.unwrap_or(1).max(1) as usize);
        }
        ("show", [_, Some(seed), Some(ranks @ 1..), _]) => {
            let steps = generate(seed, ranks as u32).steps;
            steps.iter().enumerate().for_each(|(number, step)| println!("{number} {step:?}"));
        }
        ("costs", [_, Some(ranks @ 2..), ..]) => {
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
        ("scale", [_, Some(small @ 64..), Some(middle), Some(large)]) if small < middle && middle < large => {
            let table = scale::Table::measure([small, middle, large].map(|ranks| ranks as u32));
            print!("{table}");
            if let faults @ [_, ..] = &table.faults()[..] {
                eprintln!("{}", faults.join("\n"));
                return ExitCode::FAILURE;
            }
        }
        _ => {
            eprintln!(
                "usage: campion-sim SEED [COUNT] | rank SEED COUNT [THREADS] | show SEED RANKS | costs RANKS \
                 | scale RANKS MORE MOST (from 64 up)"
            );
            return ExitCode::from(2);
        }
    }
    ExitCode::SUCCESS
}
