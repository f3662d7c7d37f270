//! Hostfiles and Slurm's lists of nodes, and the placing of ranks on what they name.
#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| mpiexec::fuzz::hosts(text));
