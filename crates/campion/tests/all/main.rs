//! The Rust API, through real processes.

mod arrays;
mod bools;
mod collectives;
mod departures;
mod dropped;
mod encoded;
mod features;
mod files;
mod first_programs;
mod frames;
mod futures;
mod launching;
mod messages;
mod pool;
mod requests;
mod traced;

/// Bytes that no protocol sends before the receive has matched.
const LARGE: usize = 1 << 20;

/// A struct with padding, whose fields the compiler reorders.
#[derive(Debug, Clone, Copy, PartialEq, campion::Data)]
struct Padded {
    kind: u8,
    weight: f64,
    cell: [u16; 2],
}

fn padded(seed: usize) -> Padded {
    Padded { kind: seed as u8, weight: seed as f64 / 2.0, cell: [seed as u16, !(seed as u16)] }
}
