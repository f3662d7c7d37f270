//! Correct programs made from a seed, each with the results that it must get. They use nothing of the
//! simulator, and so run on real processes too.

mod generator;
mod interpreter;
mod memory;
mod script;

pub use generator::generate;
pub use interpreter::interpret;
pub use memory::noise;
pub use script::{Op, Script};
